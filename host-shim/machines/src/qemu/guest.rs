//! Which targets are QEMU guests, and what this process keeps in memory about each.

use std::sync::Mutex;
use std::time::Duration;

use fleet_client::fleet::FleetTarget;
use protocol::{Error, ErrorCode, Result};
use tokio::task::JoinHandle;

use super::process;

/// The polling interval while we wait for QEMU.
pub const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// What this process knows of a target's guest.
#[derive(Default)]
pub struct GuestHandles {
    /// Held while the monitor is in use, since it takes one client at a time.
    pub monitor_turn: tokio::sync::Mutex<()>,
    /// The QEMU that this process started last.
    pub child: Mutex<Option<process::QemuProcess>>,
    pub listener: EventListenerTask,
}

/// QEMU's process id, and the task that keeps its second monitor connected.
#[derive(Default)]
pub struct EventListenerTask(pub Mutex<Option<(u32, JoinHandle<()>)>>);

/// Whether the target is a QEMU guest.
pub fn is_guest(target: &FleetTarget) -> bool {
    target.config.kind == "qemu"
}

/// Fails unless the target is a QEMU guest.
pub fn require_guest(target: &FleetTarget) -> Result<()> {
    if is_guest(target) {
        return Ok(());
    }
    let message = format!("The target {} is not a QEMU guest", target.config.name);
    Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint("Name a target that has type = \"qemu\""))
}

/// Breaks the link to a daemon that has vanished without closing its connection, so that no call waits for it.
pub async fn sever_link(target: &FleetTarget, reason: &str) {
    if let Ok(link) = target.link().await {
        link.sever(reason);
    }
}
