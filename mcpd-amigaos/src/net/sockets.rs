//! Sockets through bsdsocket.library. Its state belongs to the process that opened it, which is only ever the hub.

use core::cell::Cell;
use core::net::SocketAddrV4;
use core::ptr;

use mcpd_core::platform::{NetError, Socket, SocketWatch, Sockets};

use crate::abi::*;
use crate::daemon::event_loop::HubProcess;
use crate::runtime::ports::MessagePort;
use crate::runtime::process::exec;
use crate::runtime::resource::OpenLibrary;

/// How many connections may wait to be accepted. A stack lowers this to its own maximum.
const BACKLOG: i32 = 128;
const ADDRESS_LENGTH: u32 = sockaddr_in::SIZE as u32;

/// An `fd_set`, with one bit for each descriptor.
type SocketSet = [u32; fd_set::SIZE / 4];

/// A `sockaddr_in`.
struct SocketAddress(OsBuffer<{ sockaddr_in::SIZE }>);

impl SocketAddress {
    fn new(address: SocketAddrV4) -> Self {
        let mut block = OsBuffer::zeroed();
        // SAFETY: the block has the size of a sockaddr_in. The CPU's byte order is the network's.
        unsafe {
            sockaddr_in::sin_len.write(block.address(), ADDRESS_LENGTH as u8);
            sockaddr_in::sin_family.write(block.address(), AF_INET as u8);
            sockaddr_in::sin_port.write(block.address(), address.port());
            sockaddr_in::sin_addr.write(block.address(), address.ip().to_bits());
        }
        Self(block)
    }

    fn any(port: u16) -> Self {
        Self::new(SocketAddrV4::new(core::net::Ipv4Addr::UNSPECIFIED, port))
    }

    fn get(&mut self) -> SocketAddrV4 {
        let block = self.0.address();
        // SAFETY: the block has the size of a sockaddr_in.
        unsafe { SocketAddrV4::new(sockaddr_in::sin_addr.read(block).into(), sockaddr_in::sin_port.read(block)) }
    }
}

/// The open bsdsocket.library. It checks descriptors, so using a stale one gives an error and is not unsafe.
pub struct Stack {
    library: OpenLibrary,
    /// Set when a call has failed for a reason that a socket's readiness does not show, such as a lack of buffers. A
    /// wait for the socket could then return at once.
    needs_backoff: Cell<bool>,
    /// Provides the signal for the break mask, by which `NetShutdown` asks us to close the library. It is dropped after
    /// the library.
    shutdown: MessagePort<()>,
}

impl Stack {
    fn open() -> Option<Self> {
        let shutdown = MessagePort::new()?;
        let stack =
            Self { library: OpenLibrary::new(c"bsdsocket.library", 4)?, needs_backoff: Cell::new(false), shutdown };
        // CTRL-C is left out of the break mask, where it would make calls fail; we wait for it ourselves. The
        // descriptor table is made as large as an `fd_set`. If a stack keeps it smaller, clients wait to be accepted.
        let mut tags =
            [[SBTM_SETVAL_BREAKMASK, stack.shutdown.signal()], [SBTM_SETVAL_DTABLESIZE, FD_SETSIZE as u32], TAG_END];
        // SAFETY: the tag list is complete.
        unsafe { stack.calls().SocketBaseTagList(tags.as_mut_ptr()) };
        Some(stack)
    }

    fn calls(&self) -> BsdSocket {
        BsdSocket(self.library.interface.address())
    }

    /// Turns the result of a socket call into a `Result`. Call it straight after that call, since it reads `Errno`.
    fn checked(&self, result: i32) -> Result<usize, NetError> {
        // SAFETY: the library is open.
        result.try_into().map_err(|_| self.error(unsafe { self.calls().Errno() }))
    }

    /// Translates an `errno`. A transient failure counts as `WouldBlock`, and asks for a back-off.
    fn error(&self, number: i32) -> NetError {
        match number {
            EWOULDBLOCK => NetError::WouldBlock,
            EINTR | ENOBUFS | ENOMEM | EMFILE | ENFILE => {
                self.needs_backoff.set(true);
                NetError::WouldBlock
            }
            EADDRINUSE => NetError::AddressInUse,
            ECONNREFUSED => NetError::Refused,
            ENETUNREACH | EHOSTUNREACH | ETIMEDOUT => NetError::NoRoute,
            other => NetError::Other(other),
        }
    }

    /// Whether the next wait should leave the sockets alone. Calling this clears the flag.
    ///
    /// The stack runs at a lower priority than the hub, and needs the CPU to recover.
    pub fn take_needs_backoff(&self) -> bool {
        self.needs_backoff.take()
    }

    /// Sets a boolean option and ignores failure: stacks differ in the options that they honour, so none is relied on.
    fn set_option(&self, socket: i32, level: i32, option: i32, on: bool) {
        // SAFETY: the value is 4 bytes long, as stated.
        unsafe { self.calls().setsockopt(socket, level, option, &i32::from(on), 4) };
    }

    fn close(&self, socket: i32) {
        // SAFETY: the library is open.
        unsafe { self.calls().CloseSocket(socket) };
    }

    /// Makes a new descriptor non-blocking and runs `prepare` on it. After any failure it is closed.
    fn adopt<T>(&self, socket: i32, prepare: impl FnOnce() -> Result<T, NetError>) -> Result<(Socket, T), NetError> {
        self.checked(socket)?;
        let set_up = || {
            if socket >= FD_SETSIZE {
                return Err(NetError::Other(EMFILE));
            }
            // SAFETY: FIONBIO reads one 32-bit number.
            self.checked(unsafe { self.calls().IoctlSocket(socket, FIONBIO, &1) })?;
            prepare()
        };
        match set_up() {
            Ok(prepared) => Ok((Socket(socket as u32), prepared)),
            Err(error) => {
                self.close(socket);
                Err(error)
            }
        }
    }

    /// Creates a socket on `port`, listening if it is a stream. Returns it with the port that it got.
    fn bind(&self, kind: i32, port: u16) -> Result<(Socket, u16), NetError> {
        let calls = self.calls();
        let mut address = SocketAddress::any(port);
        let mut length = ADDRESS_LENGTH;
        // SAFETY: the address is of the stated length.
        unsafe {
            let socket = calls.socket(AF_INET, kind, 0);
            self.adopt(socket, || {
                // Without it, connections of an earlier run would keep the port for minutes.
                self.set_option(socket, SOL_SOCKET, SO_REUSEADDR, kind == SOCK_STREAM);
                self.checked(calls.bind(socket, address.0.address(), length))?;
                self.checked(calls.getsockname(socket, address.0.address(), &mut length))?;
                if kind == SOCK_STREAM {
                    self.checked(calls.listen(socket, BACKLOG))?;
                }
                Ok(address.get().port())
            })
        }
    }

    /// Sleeps until a socket is ready, one of the signals comes, or the time is up.
    ///
    /// Returns the signals that came, or `None` if the stack failed or is shutting down.
    pub fn wait(&self, sockets: &mut [SocketWatch], timeout_ms: Option<u32>, mut signals: u32) -> Option<u32> {
        let word_and_bit = |watch: &SocketWatch| (watch.socket.0 as usize / 32, 1u32 << (watch.socket.0 % 32));
        let (mut readable, mut writable) = (SocketSet::default(), SocketSet::default());
        for watch in sockets.iter() {
            let (word, bit) = word_and_bit(watch);
            readable[word] |= if watch.wants_to_read { bit } else { 0 };
            writable[word] |= if watch.wants_to_write { bit } else { 0 };
        }
        let count = sockets.iter().map(|watch| watch.socket.0 as i32 + 1).max().unwrap_or(0);

        let mut time = OsBuffer::<{ timeval::SIZE }>::zeroed();
        // SAFETY: the sets and the block are of the sizes that the stack expects, and outlive the call.
        let ready = self.checked(unsafe {
            let time = match timeout_ms {
                Some(ms) => {
                    timeval::tv_sec.write(time.address(), ms / 1000);
                    timeval::tv_usec.write(time.address(), ms % 1000 * 1000);
                    time.address()
                }
                None => 0,
            };
            self.calls().WaitSelect(
                count,
                readable.as_mut_ptr(),
                writable.as_mut_ptr(),
                ptr::null_mut(),
                time,
                &mut signals,
            )
        });
        let Ok(ready) = ready else {
            // SAFETY: the signal is our own. WaitSelect leaves it set.
            let is_shutdown = unsafe { exec().SetSignal(0, self.shutdown.signal()) } & self.shutdown.signal() != 0;
            // After an error `signals` is undefined, so none is reported.
            return (ready == Err(NetError::WouldBlock) && !is_shutdown).then_some(0);
        };

        for watch in sockets {
            let (word, bit) = word_and_bit(watch);
            watch.readable = ready > 0 && readable[word] & bit != 0;
            watch.writable = ready > 0 && writable[word] & bit != 0;
        }
        Some(signals)
    }
}

impl HubProcess<'_> {
    fn stack(&self) -> Result<&Stack, NetError> {
        self.stack.as_ref().ok_or(NetError::Other(0))
    }
}

impl Sockets for HubProcess<'_> {
    fn open_stack(&mut self) -> bool {
        if self.stack.is_none() {
            self.stack = Stack::open();
        }
        self.stack.is_some()
    }

    fn close_stack(&mut self) {
        self.stack = None;
    }

    fn listen(&mut self, port: u16) -> Result<(Socket, u16), NetError> {
        self.stack()?.bind(SOCK_STREAM, port)
    }

    fn bind_datagrams(&mut self, port: u16) -> Result<(Socket, u16), NetError> {
        self.stack()?.bind(SOCK_DGRAM, port)
    }

    fn allow_broadcast(&mut self, socket: Socket) {
        if let Some(stack) = &self.stack {
            stack.set_option(socket.0 as i32, SOL_SOCKET, SO_BROADCAST, true);
        }
    }

    fn connect(&mut self, to: SocketAddrV4) -> Result<Socket, NetError> {
        let stack = self.stack()?;
        let mut to = SocketAddress::new(to);
        // SAFETY: the library is open.
        let socket = unsafe { stack.calls().socket(AF_INET, SOCK_STREAM, 0) };
        // SAFETY: the address is of the stated length.
        let begin = || match stack.checked(unsafe { stack.calls().connect(socket, to.0.address(), ADDRESS_LENGTH) }) {
            Err(NetError::Other(EINPROGRESS)) => Ok(0),
            other => other,
        };
        stack.adopt(socket, begin).map(|(socket, _)| socket)
    }

    fn finish_connecting(&mut self, socket: Socket) -> Result<(), NetError> {
        let stack = self.stack()?;
        let mut error = 0;
        let mut length = 4;
        // SAFETY: the value is 4 bytes long, as stated. A stack without the option leaves it 0, and the first send
        // fails.
        unsafe { stack.calls().getsockopt(socket.0 as i32, SOL_SOCKET, SO_ERROR, &mut error, &mut length) };
        if error == 0 { Ok(()) } else { Err(stack.error(error)) }
    }

    fn accept(&mut self, listener: Socket) -> Result<(Socket, SocketAddrV4), NetError> {
        let stack = self.stack()?;
        let mut peer = SocketAddress::any(0);
        let mut length = ADDRESS_LENGTH;
        // SAFETY: the address is of the stated length.
        let socket = unsafe { stack.calls().accept(listener.0 as i32, peer.0.address(), &mut length) };
        stack.adopt(socket, || Ok(peer.get()))
    }

    fn receive(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<usize, NetError> {
        let stack = self.stack()?;
        // SAFETY: the length is the buffer's.
        stack.checked(unsafe { stack.calls().recv(socket.0 as i32, buffer.as_mut_ptr(), buffer.len() as i32, 0) })
    }

    fn send(&mut self, socket: Socket, bytes: &[u8]) -> Result<usize, NetError> {
        let stack = self.stack()?;
        // SAFETY: the length is the buffer's.
        stack.checked(unsafe { stack.calls().send(socket.0 as i32, bytes.as_ptr(), bytes.len() as i32, 0) })
    }

    fn receive_from(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<(usize, SocketAddrV4), NetError> {
        let stack = self.stack()?;
        let mut from = SocketAddress::any(0);
        let mut length = ADDRESS_LENGTH;
        let (start, size) = (buffer.as_mut_ptr(), buffer.len() as i32);
        // SAFETY: the buffer and the address are of the stated lengths.
        let count = unsafe { stack.calls().recvfrom(socket.0 as i32, start, size, 0, from.0.address(), &mut length) };
        Ok((stack.checked(count)?.min(buffer.len()), from.get()))
    }

    fn send_to(&mut self, socket: Socket, bytes: &[u8], to: SocketAddrV4) {
        let Ok(stack) = self.stack() else { return };
        let mut to = SocketAddress::new(to);
        // SAFETY: the bytes and the address are of the stated lengths.
        unsafe {
            stack.calls().sendto(socket.0 as i32, bytes.as_ptr(), bytes.len() as i32, 0, to.0.address(), ADDRESS_LENGTH)
        };
    }

    fn set_no_delay(&mut self, socket: Socket, on: bool) {
        if let Some(stack) = &self.stack {
            stack.set_option(socket.0 as i32, IPPROTO_TCP, TCP_NODELAY, on);
        }
    }

    fn close(&mut self, socket: Socket) {
        if let Some(stack) = &self.stack {
            stack.close(socket.0 as i32);
        }
    }
}
