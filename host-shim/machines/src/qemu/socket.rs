//! Connecting to QEMU. An endpoint is `HOST:PORT`, or `unix:PATH` for a socket in the guest's private folder.

use std::io;
use std::net::ToSocketAddrs;
use std::time::Duration;

use socket2::{SockAddr, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub const UNIX_PREFIX: &str = "unix:";

pub type Receiver = Box<dyn AsyncRead + Send + Sync + Unpin>;
/// The sending half of a connection. Dropping it tells QEMU that no more will be sent.
pub type Sender = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// Whether the endpoint is on this computer.
pub fn is_local(endpoint: &str) -> bool {
    endpoint.starts_with(UNIX_PREFIX) || fleet_client::config::is_loopback(endpoint)
}

/// Connects to an endpoint. This can hang on a suspended QEMU, so the caller must set a timeout.
pub async fn connect(endpoint: &str) -> io::Result<(Receiver, Sender)> {
    #[cfg(unix)]
    if let Some(path) = endpoint.strip_prefix(UNIX_PREFIX) {
        let (receiver, sender) = connect_unix(path).await?.into_split();
        return Ok((Box::new(receiver), Box::new(sender)));
    }
    let stream = TcpStream::connect(endpoint).await?;
    stream.set_nodelay(true)?;
    let (receiver, sender) = stream.into_split();
    Ok((Box::new(receiver), Box::new(sender)))
}

/// Connects, and retries while the listener's queue is full. TCP would wait there, but a Unix socket fails at once.
#[cfg(unix)]
async fn connect_unix(path: &str) -> io::Result<tokio::net::UnixStream> {
    loop {
        match tokio::net::UnixStream::connect(path).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                tokio::time::sleep(super::guest::POLL_INTERVAL).await
            }
            outcome => return outcome,
        }
    }
}

/// A blocking [`connect`], which tries each of the endpoint's addresses in turn.
pub fn connect_blocking(endpoint: &str, timeout: Duration) -> io::Result<Socket> {
    let addresses = match endpoint.strip_prefix(UNIX_PREFIX) {
        Some(path) => vec![SockAddr::unix(path)?],
        None => endpoint.to_socket_addrs()?.map(SockAddr::from).collect(),
    };
    let connect = |address: &SockAddr| {
        let socket = Socket::new(address.domain(), Type::STREAM, None)?;
        socket.set_write_timeout(Some(timeout))?;
        if address.is_unix() {
            // The write timeout also applies to connecting.
            socket.connect(address)?;
        } else {
            socket.connect_timeout(address, timeout)?;
            socket.set_tcp_nodelay(true)?;
        }
        Ok(socket)
    };
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for address in &addresses {
        outcome = connect(address);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
