//! MCP's stdio transport: one message a line. Unlike rmcp's own, it screens each and answers those that it refuses.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, Empty};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::budget::Budget;
use super::screening::Outline;

const READ_BUFFER: usize = 64 << 10;

/// A line from the client, after screening.
enum ClientLine {
    Message(Box<ClientJsonRpcMessage>),
    /// It was refused, and this is the answer to send.
    Refused(Box<ServerJsonRpcMessage>),
}

pub struct StdioTransport<W: AsyncWrite> {
    incoming: mpsc::Receiver<ClientLine>,
    /// rmcp's transport, of which only the writing half is used.
    writer: AsyncRwTransport<RoleServer, Empty, W>,
    /// The answer to a refused line that is being written. It is kept here since `receive` can be dropped at any time.
    answering: Option<JoinHandle<io::Result<()>>>,
}

impl<W: AsyncWrite + Send + Unpin + 'static> StdioTransport<W> {
    pub fn new(input: impl AsyncRead + Send + Unpin + 'static, output: W) -> Self {
        let (sender, incoming) = mpsc::channel(1);
        tokio::spawn(read_messages(BufReader::with_capacity(READ_BUFFER, input), sender));
        Self { incoming, writer: AsyncRwTransport::new_server(tokio::io::empty(), output), answering: None }
    }
}

impl<W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer> for StdioTransport<W> {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.writer.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(answering) = &mut self.answering {
                let written = answering.await;
                self.answering = None;
                written.ok()?.ok()?;
            }
            match self.incoming.recv().await? {
                ClientLine::Message(message) => return Some(*message),
                ClientLine::Refused(answer) => self.answering = Some(tokio::spawn(self.writer.send(*answer))),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}

/// Reads and screens lines and passes them to the server, until the input or the server ends.
async fn read_messages(mut input: BufReader<impl AsyncRead + Unpin>, server: mpsc::Sender<ClientLine>) {
    let budget = Budget::default();
    while let Some((line, outline)) = read_line(&mut input).await {
        if line.trim_ascii().is_empty() && !outline.is_too_long() {
            continue;
        }
        let share = budget.reserve(line.len()).await;
        let incoming = match outline.parse(&line) {
            Ok(mut message) => {
                if let ClientJsonRpcMessage::Request(call) = &mut message {
                    call.request.extensions_mut().insert(Arc::new(share));
                }
                ClientLine::Message(Box::new(message))
            }
            Err(error) if outline.expects_answer() => ClientLine::Refused(Box::new(outline.answer(error))),
            Err(_) => continue,
        };
        if server.send(incoming).await.is_err() {
            return;
        }
    }
}

/// The next whole line. One that is too long is read to its end, but only its start is kept.
async fn read_line(input: &mut BufReader<impl AsyncRead + Unpin>) -> Option<(Vec<u8>, Outline)> {
    let (mut line, mut outline) = (Vec::new(), Outline::default());
    loop {
        let available = input.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
        let end = memchr::memchr(b'\n', available);
        let part = end.map_or(available, |end| &available[..=end]);
        outline.read(part);
        if !outline.is_too_long() {
            line.extend_from_slice(part);
        }
        let length = part.len();
        input.consume(length);
        if end.is_some() {
            return Some((line, outline));
        }
    }
}
