//! What begins a stream: the host's request and the relay's outcome, each behind its length in 16 bits.

use std::io;

use protocol::record;
use protocol::wire::Blob;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

record! {
    pub struct Request {
        /// The target to connect the rest of the stream to.
        target: Option<String> = None,
        /// Or a search.
        search: Option<Search> = None,
    }

    pub struct Search {
        /// The tag of the discovery probe.
        tag: String,
        /// How long to listen.
        timeout_ms: u64,
        /// Whether to ask the whole network, and not only the targets.
        broadcast: bool,
    }

    pub struct Outcome {
        /// For a search.
        answers: Vec<Answer> = Vec::new(),
    }

    /// What a daemon said to the relay's probe.
    pub struct Answer {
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
    stream.read_exact(&mut message).await.map(|_| message)
}
