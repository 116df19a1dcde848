//! One connection on the legacy wire, whose frames are a length and a JSON-RPC message.

use std::io;
use std::time::Duration;

use protocol::legacy::{HEADER, MAX_BODY};
use protocol::{Error, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::link::connect::Duplex;

/// Data is written in pieces of this size, each with its own timeout, so that a slow line does not time out.
const WRITE_PIECE: usize = 64 << 10;
/// A daemon that sends this many notifications before a reply is taken not to answer.
const MAX_NOTIFICATIONS_BEFORE_REPLY: usize = 1000;

pub struct LegacyConnection {
    stream: BufReader<Box<dyn Duplex>>,
    /// The JSON-RPC id of the latest request.
    last_id: u64,
    silence_timeout: Duration,
    /// Whether text is in the Amiga's character set and not in UTF-8. The original passes a request's bytes to AmigaOS
    /// unconverted, and returns names the same way.
    pub uses_amiga_charset: bool,
}

async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer")))
}

fn not_this_wire() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "another kind of server answers there")
}

impl LegacyConnection {
    pub fn new(stream: Box<dyn Duplex>, silence_timeout: Duration) -> Self {
        Self { stream: BufReader::new(stream), last_id: 0, silence_timeout, uses_amiga_charset: true }
    }

    /// Whether the daemon is known to have closed it.
    pub async fn has_ended(&mut self) -> bool {
        matches!(timeout(Duration::ZERO, self.stream.fill_buf()).await, Ok(Ok([]) | Err(_)))
    }

    /// Builds the frame for the next request.
    pub fn frame(&mut self, method: &str, parameters: &Value) -> Result<Vec<u8>> {
        self.last_id += 1;
        let text = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": parameters}).to_string();
        // The text of `input.type` is never converted.
        let body = match self.uses_amiga_charset && !text.is_ascii() && method != "input.type" {
            true => mcpd_core::text::encode(method, &text)?,
            false => text.into_bytes(),
        };
        if body.len() > MAX_BODY {
            return Err(Error::invalid(method, format!("The request has more than the {MAX_BODY} bytes of a frame")));
        }
        Ok([&(body.len() as u32).to_be_bytes()[..], &body].concat())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(WRITE_PIECE) {
            within(self.silence_timeout, self.stream.write_all(piece)).await?;
        }
        Ok(())
    }

    /// Reads into the start of the buffer, and returns the count. The end of the stream is an error.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match within(self.silence_timeout, self.stream.read(buffer)).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it hung up")),
            count => Ok(count),
        }
    }

    async fn read_exact(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut filled = 0;
        while filled < length {
            filled += self.read(&mut bytes[filled..]).await?;
        }
        Ok(bytes)
    }

    /// Waits up to `limit` until there is something to read, and returns whether there is. Nothing is consumed.
    pub async fn wait_readable(&mut self, limit: Duration) -> bool {
        timeout(limit, self.stream.fill_buf()).await.is_ok()
    }

    /// Reads a frame that has begun to arrive. Returns the reply to the last request, or `None` if the frame was a
    /// notification, which is appended to `notifications`.
    pub async fn receive(&mut self, method: &str, notifications: &mut Vec<Value>) -> io::Result<Option<Value>> {
        let header = self.read_exact(HEADER).await?;
        let length = header.iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
        if !(1..=MAX_BODY).contains(&length) || notifications.len() >= MAX_NOTIFICATIONS_BEFORE_REPLY {
            return Err(not_this_wire());
        }
        let body = self.read_exact(length).await?;
        // A name that happens to be valid UTF-8 must still come back as the same bytes.
        let text = if self.uses_amiga_charset && method.starts_with("fs.") {
            mcpd_core::text::decode(&body)
        } else {
            decode_mixed(&body)
        };
        let mut message: Value = serde_json::from_str(&text).ok().filter(Value::is_object).ok_or_else(not_this_wire)?;
        if message.get("id").is_none() {
            notifications.push(message["params"].take());
            return Ok(None);
        }
        if message["id"].as_f64() == Some(self.last_id as f64) { Ok(Some(message)) } else { Err(not_this_wire()) }
    }
}

/// Decodes UTF-8, and takes invalid bytes as Latin-1. One frame can have command output in UTF-8 and names in Latin-1.
pub fn decode_mixed(bytes: &[u8]) -> String {
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid().into(), mcpd_core::text::decode(chunk.invalid())]).collect()
}
