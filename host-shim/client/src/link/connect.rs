//! Connecting to a daemon, and the handshake.

use std::io;
use std::time::{Duration, Instant};

use mcpd_relay::host::RelayLine;
use protocol::link::cipher::ConnectionKeys;
use protocol::link::handshake::{self, Initiator, PREFIX, Welcome};
use protocol::{Error, ErrorCode, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::relays;
use crate::config::DaemonChannel;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A daemon or a tunnel that hangs up after this long has timed out waiting for a hello that the network delayed.
const LATE_HANG_UP: Duration = Duration::from_secs(10);

/// A byte stream in both directions.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

/// The byte stream to a daemon, whether direct or forwarded.
pub struct Pipe {
    pub stream: Box<dyn Duplex>,
    /// Set if the stream goes through a relay.
    pub line: Option<RelayLine>,
}

/// A connection whose handshake is complete.
pub struct Connected {
    pub pipe: Pipe,
    pub keys: ConnectionKeys,
    pub welcome: Welcome,
}

/// Why an attempt to connect has failed.
pub struct ConnectFailure {
    pub error: Error,
    /// Whether it was not refused but went unanswered, which may be a transient outage.
    pub is_silence: bool,
}

impl From<Error> for ConnectFailure {
    fn from(error: Error) -> Self {
        Self { error, is_silence: false }
    }
}

/// Opens a stream to the daemon by whatever hops the channel has, and makes the handshake.
pub async fn connect(channel: &DaemonChannel) -> Result<Connected, ConnectFailure> {
    let pipe = match &channel.via {
        Some(via) if relays::has_amiga_hop(channel) => super::via::open(via).await?,
        _ => dial(channel).await?,
    };
    pair(pipe, channel).await
}

/// The error for a daemon that cannot be reached.
pub fn unreachable(channel: &DaemonChannel, problem: &str, hint: &str) -> Error {
    let endpoint = &channel.endpoint;
    Error::new(ErrorCode::UNREACHABLE, format!("Cannot reach MCPd at {endpoint}: {problem}")).about(endpoint).hint(hint)
}

/// Opens a stream directly or through a relay. Not for a channel that another Amiga forwards.
pub async fn dial(channel: &DaemonChannel) -> Result<Pipe, ConnectFailure> {
    if let Some(via) = &channel.via
        && let Some(relay) = relays::of(via)
    {
        return match relay.open(&via.peer).await {
            Ok((stream, line)) => Ok(Pipe { stream: Box::new(stream), line: Some(line) }),
            Err(error) => {
                let is_silence = error.code == ErrorCode::UNREACHABLE && error.object.as_ref() == Some(&via.name);
                Err(ConnectFailure { error, is_silence })
            }
        };
    }

    let connected = timeout(CONNECT_TIMEOUT.min(channel.timeout), TcpStream::connect(&channel.endpoint)).await;
    let stream = connected.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error: io::Error| {
        let hint = "Check that the Amiga is on, that MCPd runs there, and the endpoint in the config";
        let is_silence = error.kind() != io::ErrorKind::ConnectionRefused;
        ConnectFailure { error: unreachable(channel, &error.to_string(), hint), is_silence }
    })?;
    let _ = stream.set_nodelay(true);
    Ok(Pipe { stream: Box::new(stream), line: None })
}

/// Makes the handshake with the channel's key.
pub async fn pair(mut pipe: Pipe, channel: &DaemonChannel) -> Result<Connected, ConnectFailure> {
    let unreachable = |problem, hint| unreachable(channel, problem, hint);
    let key = channel.key.as_ref().ok_or_else(|| Error::new(ErrorCode::DENIED, "The channel has no key"))?;
    let (initiator, hello) = Initiator::start(key, crate::random()?)?;
    let began = Instant::now();
    let answer = match timeout(channel.timeout, exchange_hellos(&mut *pipe.stream, &hello)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
            return Err(unreachable("another kind of server answers there", "Check the port in the config").into());
        }
        Ok(Err(_)) if pipe.line.as_ref().is_some_and(RelayLine::is_lost) => {
            let error = unreachable("the connection to its relay has ended", "Try again");
            return Err(ConnectFailure { error, is_silence: true });
        }
        Ok(Err(_)) => {
            let hint = "A QEMU guest may still be booting. A daemon of MCP-AmigaOS4 does this too, and is driven only \
                        for a target that has no key in the config";
            let is_silence = began.elapsed() >= LATE_HANG_UP;
            return Err(ConnectFailure { error: unreachable("it hung up without answering", hint), is_silence });
        }
        Err(_) => {
            let error =
                unreachable("it does not answer", "The Amiga may be booting, frozen, or busy at a high priority");
            return Err(ConnectFailure { error, is_silence: true });
        }
    };
    let (keys, welcome) = initiator.finish(&answer).map_err(|error| error.about(&channel.endpoint))?;
    Ok(Connected { pipe, keys, welcome })
}

/// Sends our hello and reads the daemon's whole answer.
async fn exchange_hellos(stream: &mut dyn Duplex, hello: &[u8]) -> io::Result<Vec<u8>> {
    stream.write_all(hello).await?;
    let mut prefix = [0; PREFIX];
    stream.read_exact(&mut prefix).await?;
    let mut answer = prefix.to_vec();
    answer.resize(handshake::message_length(&prefix).map_err(|_| io::ErrorKind::InvalidData)?, 0);
    stream.read_exact(&mut answer[PREFIX..]).await?;
    Ok(answer)
}
