//! Learning about a board without a word to its controller.

use std::time::Duration;

use protocol::messages::proto::GetVersion;
use protocol::messages::{fs, sys};
use protocol::{ErrorCode, Result};
use tokio::time::timeout;

use super::memory::{Memory, Power};
use crate::fleet::{Fleet, Target};
use crate::link::Watcher;
use crate::serial;

const ANSWER_WAIT: Duration = Duration::from_secs(5);
const FLUSH_WAIT: Duration = Duration::from_secs(10);
/// Debug output counts as a sign of life for so long.
const RECENT: Duration = Duration::from_secs(10);
/// A port may print noise for so long while its supply falls.
const FALLING: Duration = Duration::from_secs(5);

/// The only proof that the board is on. An open TCP port is none, since it may be a tunnel's.
pub async fn daemon_answers(target: &Target) -> bool {
    if target.is_simulated() {
        return false;
    }
    let Ok(link) = target.link().await else { return false };
    let watcher = Watcher::default();
    let ask = async || link.call(&GetVersion {}, &watcher).await.map(drop).map_err(|error| error.code);
    let asking = async {
        match ask().await {
            // A daemon that has restarted does not know the session.
            Err(ErrorCode::MAY_HAVE_RUN) => ask().await,
            outcome => outcome,
        }
    };
    // Only a running daemon can refuse a key.
    matches!(timeout(ANSWER_WAIT, asking).await, Ok(Ok(()) | Err(ErrorCode::DENIED | ErrorCode::BUSY)))
}

/// Whether a recording of the debug port has just grown.
pub fn is_printing(fleet: &Fleet, target: &Target, memory: &Memory) -> bool {
    serial::recent_output(fleet, target, 1).is_some_and(|(_, when)| {
        let is_since_switch_off = when.duration_since(memory.since).is_ok_and(|after| after > FALLING);
        when.elapsed().unwrap_or_default() < RECENT && (memory.power != Power::Off || is_since_switch_off)
    })
}

/// Flushes every volume that can be written. The error says what was not flushed.
pub async fn flush(target: &Target) -> Result<(), String> {
    let flushing = async {
        let (link, watcher) = (target.link().await.map_err(|error| error.message)?, Watcher::default());
        let listed = link.call(&sys::GetVolumes {}, &watcher).await.map_err(|error| error.message)?;
        let mut failures = Vec::new();
        for volume in listed.volumes.iter().filter(|volume| volume.port != 0 && volume.read_only != Some(true)) {
            // What is in memory is lost anyway.
            if volume.device.as_deref().is_some_and(|device| device == "RAM") {
                continue;
            }
            match link.call(&fs::Sync { path: format!("{}:", volume.name) }, &watcher).await {
                Ok(synced) if synced.flushed => {}
                Ok(_) => failures.push(format!("{}: cannot flush on request", volume.name)),
                Err(error) => failures.push(format!("{}: {}", volume.name, error.message)),
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(failures.join("; ")) }
    };
    timeout(FLUSH_WAIT, flushing).await.unwrap_or_else(|_| Err(format!("it took over {} s", FLUSH_WAIT.as_secs())))
}
