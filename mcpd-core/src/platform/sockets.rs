//! The TCP/IP stack as the hub uses it, and the reasons for which the hub's wait can end.

/// A non-blocking socket, owned by the hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Socket(pub u32);

/// An IPv4 address and port.
pub type Address = core::net::SocketAddrV4;

/// Why a socket call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetError {
    /// Wait until the socket is ready.
    WouldBlock,
    /// Another program has the port.
    AddressInUse,
    /// Nothing listens at the other end.
    Refused,
    /// The other end's machine cannot be reached.
    NoRoute,
    /// Any other error number of the stack.
    Other(i32),
}

/// The TCP/IP stack.
pub trait Sockets {
    /// Opens the TCP/IP stack. Returns false if it is not running yet.
    fn open_stack(&mut self) -> bool;
    /// Closes the stack, once every socket is closed.
    fn close_stack(&mut self);
    /// Listens on a TCP port, or on any free one if `port` is 0. Returns the socket and its port.
    fn listen(&mut self, port: u16) -> Result<(Socket, u16), NetError>;
    /// Binds a UDP port, or any free one if `port` is 0. Returns the socket and its port.
    fn bind_datagrams(&mut self, port: u16) -> Result<(Socket, u16), NetError>;
    /// Lets a UDP socket send to broadcast addresses, if the stack supports that.
    fn allow_broadcast(&mut self, socket: Socket);
    /// Begins to connect. The socket becomes writable when that has succeeded or failed.
    fn connect(&mut self, to: Address) -> Result<Socket, NetError>;
    /// Returns the result of [`connect`](Self::connect), once the socket is writable.
    fn finish_connecting(&mut self, socket: Socket) -> Result<(), NetError>;
    /// Takes a waiting connection.
    fn accept(&mut self, listener: Socket) -> Result<(Socket, Address), NetError>;
    /// Receives some bytes; 0 means that the other end has closed.
    fn receive(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<usize, NetError>;
    /// Sends as many of the bytes as the socket takes, and returns their number.
    fn send(&mut self, socket: Socket, bytes: &[u8]) -> Result<usize, NetError>;
    /// Receives one datagram.
    fn receive_from(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<(usize, Address), NetError>;
    /// Sends one datagram, if it can.
    fn send_to(&mut self, socket: Socket, bytes: &[u8], to: Address);
    /// Sets `TCP_NODELAY`, if the stack has it.
    fn set_no_delay(&mut self, socket: Socket, on: bool);
    /// Closes a socket.
    fn close(&mut self, socket: Socket);
}

/// A socket to wait for.
#[derive(Clone, Copy, Debug)]
pub struct SocketWatch {
    /// The socket.
    pub socket: Socket,
    /// Whether to wake when it can be read.
    pub wants_to_read: bool,
    /// Whether to wake when it can be written.
    pub wants_to_write: bool,
    /// Set by the wait when there may be something to read.
    pub readable: bool,
    /// Set by the wait when the socket may have room for more bytes.
    pub writable: bool,
}

impl SocketWatch {
    /// At least one of `wants_to_read` and `wants_to_write` must be true.
    pub fn new(socket: Socket, wants_to_read: bool, wants_to_write: bool) -> Self {
        Self { socket, wants_to_read, wants_to_write, readable: false, writable: false }
    }
}

/// The signals and failures that ended a wait. Ready sockets, messages and timeouts are not reported here.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wakeup {
    /// Somebody sent CTRL-C.
    pub stop: bool,
    /// An `MCPd` shell command has changed the stored keys.
    pub new_keys: bool,
    /// An `MCPd` shell command wants the gate for input shut.
    pub shut_gate: bool,
    /// The crash hook has recorded a trap for [`Debugger::take_trap`](super::Debugger::take_trap).
    pub trapped: bool,
    /// The TCP/IP stack's wait call failed, or the stack is shutting down.
    pub stack_failed: bool,
}
