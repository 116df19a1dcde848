//! Ctrl-C, and the signal with which MCP clients and CI runners end a program.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

/// A listener for interrupts. One that comes while nobody waits is kept for the next call of `next`.
#[cfg(unix)]
pub struct Interrupts(Signal, Signal);
#[cfg(windows)]
pub struct Interrupts(CtrlC, CtrlBreak);

impl Interrupts {
    #[cfg(unix)]
    pub fn listen() -> io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    #[cfg(windows)]
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
