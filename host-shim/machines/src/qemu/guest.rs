//! Which targets are QEMU guests, and what this process keeps in memory about each.

use std::sync::Mutex;
use std::time::Duration;

use fleet_client::fleet::Target;
use protocol::{Error, ErrorCode, Result};
use tokio::task::JoinHandle;

use super::process;

/// How often we look while we wait for QEMU.
pub const PAUSE: Duration = Duration::from_millis(25);

/// What this process knows of a target's guest.
#[derive(Default)]
pub struct Guest {
    /// QEMU's monitor takes one client at a time.
    pub monitor_turn: tokio::sync::Mutex<()>,
    /// The QEMU that this process started last.
    pub child: Mutex<Option<process::Child>>,
    pub listener: Listener,
}

/// The task that keeps the second monitor of the QEMU with this process id talking.
#[derive(Default)]
pub struct Listener(pub Mutex<Option<(u32, JoinHandle<()>)>>);

/// Whether the target is a QEMU guest.
pub fn is_guest(target: &Target) -> bool {
    target.config.kind == "qemu"
}

/// Refuses a target that is not.
pub fn require_guest(target: &Target) -> Result<()> {
    let message = || format!("The target {} is no QEMU guest", target.config.name);
    match is_guest(target) {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::NOT_CAPABLE, message()).hint("Name a target that has type = \"qemu\"")),
    }
}

/// The daemon's end of the connection has gone without a word, so no call may wait for it.
pub async fn sever_link(target: &Target, reason: &str) {
    if let Ok(link) = target.link().await {
        link.sever(reason);
    }
}
