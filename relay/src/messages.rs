//! The messages that begin a stream: the host's request and the relay's reply, each after its 16-bit length.

use std::io;

use protocol::record;
use protocol::wire::Blob;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

record! {
    /// What a host opens a stream for. One of the two fields is set.
    pub struct RelayRequest {
        /// The target to connect the rest of the stream to.
        target: Option<String> = None,
        /// The search for daemons to run.
        search: Option<DiscoveryRequest> = None,
    }

    /// Asks the relay to search its network for daemons.
    pub struct DiscoveryRequest {
        /// The tag of the discovery probe.
        tag: String,
        /// How long to listen.
        timeout_ms: u64,
        /// Whether to ask the whole network, and not only the targets.
        broadcast: bool,
    }

    /// The reply to a request that succeeded.
    pub struct RelayReply {
        /// The daemons that a search found.
        answers: Vec<RelayedAnswer> = Vec::new(),
    }

    /// A daemon's answer to the relay's discovery probe.
    pub struct RelayedAnswer {
        /// Its address on the relay's network.
        source: String,
        /// The relay's name for it, if it is a target.
        target: Option<String>,
        /// The datagram.
        datagram: Blob,
    }
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}

pub async fn receive(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}
