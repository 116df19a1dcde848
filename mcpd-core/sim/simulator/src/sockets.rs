//! The `Sockets` trait, with the host's loopback sockets as the machine's TCP/IP stack.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};

use mcpd_core::platform::{Address, NetError, Socket, Sockets};
use mio::event::Source;
use mio::net::{TcpListener, TcpStream, UdpSocket};
use mio::{Interest, Token};

use crate::event_loop::SimulatedHub;

enum OpenSocket {
    Listener(TcpListener),
    Stream(TcpStream),
    Datagrams(UdpSocket),
}

/// The open sockets of one hub, by id.
#[derive(Default)]
pub struct SocketTable {
    open: HashMap<u32, OpenSocket>,
    last_id: u32,
}

impl SocketTable {
    /// A socket in the form that mio's registry takes.
    pub fn source(&mut self, socket: Socket) -> io::Result<&mut dyn Source> {
        Ok(match self.open.get_mut(&socket.0).ok_or(io::ErrorKind::NotConnected)? {
            OpenSocket::Listener(listener) => listener,
            OpenSocket::Stream(stream) => stream,
            OpenSocket::Datagrams(datagrams) => datagrams,
        })
    }

    fn stream(&self, socket: Socket) -> Result<&TcpStream, NetError> {
        if let Some(OpenSocket::Stream(stream)) = self.open.get(&socket.0) {
            Ok(stream)
        } else {
            Err(NetError::Other(0))
        }
    }

    fn datagrams(&self, socket: Socket) -> Result<&UdpSocket, NetError> {
        if let Some(OpenSocket::Datagrams(datagrams)) = self.open.get(&socket.0) {
            Ok(datagrams)
        } else {
            Err(NetError::Other(0))
        }
    }
}

fn net_error(error: io::Error) -> NetError {
    match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => NetError::WouldBlock,
        io::ErrorKind::AddrInUse => NetError::AddressInUse,
        io::ErrorKind::ConnectionRefused => NetError::Refused,
        _ => NetError::Other(error.raw_os_error().unwrap_or(0)),
    }
}

impl SimulatedHub {
    /// Gives a socket an id, and registers it with the hub's poller.
    fn add(&mut self, open: OpenSocket) -> Result<Socket, NetError> {
        self.sockets.last_id = self.sockets.last_id.wrapping_add(1);
        let socket = Socket(self.sockets.last_id);
        self.sockets.open.insert(socket.0, open);
        let source = self.sockets.source(socket).map_err(net_error)?;
        let registered = self.os.inbox.poll().registry().register(source, Token(socket.0 as usize), Interest::READABLE);
        if let Err(error) = registered {
            self.close(socket);
            return Err(net_error(error));
        }
        Ok(socket)
    }
}

impl Sockets for SimulatedHub {
    fn open_stack(&mut self) -> bool {
        true
    }

    fn close_stack(&mut self) {
        self.sockets.open.clear();
    }

    fn listen(&mut self, port: u16) -> Result<(Socket, u16), NetError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port).into()).map_err(net_error)?;
        let port = listener.local_addr().map_err(net_error)?.port();
        Ok((self.add(OpenSocket::Listener(listener))?, port))
    }

    fn bind_datagrams(&mut self, port: u16) -> Result<(Socket, u16), NetError> {
        let datagrams = UdpSocket::bind((Ipv4Addr::LOCALHOST, port).into()).map_err(net_error)?;
        let port = datagrams.local_addr().map_err(net_error)?.port();
        Ok((self.add(OpenSocket::Datagrams(datagrams))?, port))
    }

    /// Does nothing, since no packet leaves the loopback interface.
    fn allow_broadcast(&mut self, _: Socket) {}

    fn connect(&mut self, to: Address) -> Result<Socket, NetError> {
        if !to.ip().is_loopback() {
            return Err(NetError::NoRoute);
        }
        self.add(OpenSocket::Stream(TcpStream::connect(to.into()).map_err(net_error)?))
    }

    fn finish_connecting(&mut self, socket: Socket) -> Result<(), NetError> {
        let stream = self.sockets.stream(socket)?;
        match stream.take_error().map_err(net_error)? {
            Some(error) => Err(net_error(error)),
            None => stream.peer_addr().map(drop).map_err(|_| NetError::WouldBlock),
        }
    }

    fn accept(&mut self, listener: Socket) -> Result<(Socket, Address), NetError> {
        let Some(OpenSocket::Listener(listener)) = self.sockets.open.get(&listener.0) else {
            return Err(NetError::Other(0));
        };
        match listener.accept().map_err(net_error)? {
            (stream, SocketAddr::V4(from)) => Ok((self.add(OpenSocket::Stream(stream))?, from)),
            _ => Err(NetError::Other(0)),
        }
    }

    fn receive(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<usize, NetError> {
        self.sockets.stream(socket)?.read(buffer).map_err(net_error)
    }

    fn send(&mut self, socket: Socket, bytes: &[u8]) -> Result<usize, NetError> {
        self.sockets.stream(socket)?.write(bytes).map_err(net_error)
    }

    fn receive_from(&mut self, socket: Socket, buffer: &mut [u8]) -> Result<(usize, Address), NetError> {
        match self.sockets.datagrams(socket)?.recv_from(buffer).map_err(net_error)? {
            (count, SocketAddr::V4(from)) => Ok((count, from)),
            (_, SocketAddr::V6(_)) => Err(NetError::Other(0)),
        }
    }

    fn send_to(&mut self, socket: Socket, bytes: &[u8], to: Address) {
        if to.ip().is_loopback()
            && let Ok(datagrams) = self.sockets.datagrams(socket)
        {
            let _ = datagrams.send_to(bytes, to.into());
        }
    }

    fn set_no_delay(&mut self, socket: Socket, on: bool) {
        if let Ok(stream) = self.sockets.stream(socket) {
            let _ = stream.set_nodelay(on);
        }
    }

    fn close(&mut self, socket: Socket) {
        self.sockets.open.remove(&socket.0);
    }
}
