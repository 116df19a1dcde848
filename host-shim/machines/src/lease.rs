//! Respecting a lease in the tools that bypass the daemon: those that use QEMU, its GDB stub or a cable.

use std::time::{Duration, Instant};

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::tool::ToolContext;
use protocol::Result;
use protocol::messages::lease::{GetStatus, Status};
use tokio::time::timeout;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to skip the check after a daemon has not answered, so that typing at U-Boot does not wait at each line.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// When a target's daemon last failed to say whether it is leased.
#[derive(Default)]
struct Unanswered(tokio::sync::Mutex<Option<Instant>>);

/// Fails if the daemon says that another caller has leased the machine. Without an answer, it counts as free.
pub async fn require_free(call: ToolContext<'_>) -> Result<()> {
    let target = call.target()?;
    let mut unanswered = target.state::<Unanswered>().0.lock().await;
    let is_halted = crate::gdb::require_running(call.fleet, target).await.is_err();
    if is_halted || !target.has_key() || unanswered.is_some_and(|since| since.elapsed() < RETRY_AFTER) {
        return Ok(());
    }
    match timeout(ANSWER_TIMEOUT, status(target)).await {
        Ok(Ok(Status { lease: Some(lease) })) if !lease.yours => return Err(lease.refusal()),
        Ok(_) => {}
        Err(_) => *unanswered = Some(Instant::now()),
    }
    Ok(())
}

/// Asks for the lease over a separate connection, so that a frozen machine does not block the target's own link.
async fn status(target: &FleetTarget) -> Result<Status> {
    let DaemonLocation::Remote(channel) = &target.config.daemon else {
        return target.link().await?.call(&GetStatus {}, &Watcher::default()).await;
    };
    let link = DaemonLink::new(channel.clone())?;
    let status = link.call(&GetStatus {}, &Watcher::default()).await;
    link.close().await;
    status
}
