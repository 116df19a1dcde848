//! Typing on a console.

use std::io;
use std::time::Duration;

use protocol::{Error, ErrorCode, Result};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::console::SerialConsole;
use crate::qemu::{self, socket};

/// How long QEMU may take to accept a connection or text, and the guest to read it.
const GUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The input side of a console.
pub struct Keyboard<'a> {
    console: SerialConsole<'a>,
    /// The connection to a guest's console. QEMU takes one client at a time, so it is closed as early as possible.
    socket: Option<socket::Sender>,
    /// The task that discards the output on that connection, which would otherwise stall the guest. It ends when QEMU
    /// hangs up.
    drain: JoinSet<io::Result<u64>>,
}

impl<'a> Keyboard<'a> {
    pub(super) fn new(console: SerialConsole<'a>) -> Self {
        Self { console, socket: None, drain: JoinSet::new() }
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(port) = self.console.port else { return self.send_to_guest(bytes).await };
        let cable = self.console.line().hold(port, self.console.cancel).await?;
        let bytes = bytes.to_vec();
        cable.finish_with(move |cable| cable.write(&bytes)).await
    }

    async fn send_to_guest(&mut self, bytes: &[u8]) -> Result<()> {
        let has_hung_up = self.drain.try_join_next().is_some();
        let mut socket = match self.socket.take().filter(|_| !has_hung_up) {
            Some(socket) => socket,
            None => {
                let endpoint = qemu::console(self.console.fleet, self.console.target).await?.endpoint;
                let (mut output, socket) = with_timeout(socket::connect(&endpoint)).await?;
                self.drain = JoinSet::new();
                self.drain.spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
                socket
            }
        };
        with_timeout(socket.write_all(bytes)).await?;
        self.socket = Some(socket);
        Ok(())
    }

    /// Closes the sending side. QEMU hangs up once the guest has read everything that was typed.
    pub fn end_input(&mut self) {
        self.socket = None;
    }

    /// Ends the input, and returns whether all of it was read within the timeout.
    pub async fn finish(mut self) -> bool {
        self.end_input();
        timeout(GUEST_TIMEOUT, self.drain.join_next()).await.is_ok()
    }
}

async fn with_timeout<T>(work: impl Future<Output = io::Result<T>>) -> Result<T> {
    timeout(GUEST_TIMEOUT, work).await.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
        Error::new(ErrorCode::UNREACHABLE, format!("QEMU's console does not accept input: {error}"))
            .hint("The guest may be paused, or not reading its serial port. See qemu_status")
    })
}
