//! Steps that several `qemu_` tools share.

use fleet_client::tool::Call;
use protocol::{Error, Result};

use crate::daemon::{self, Flush};
use crate::qemu::monitor::Monitor;

pub async fn open_monitor(call: Call<'_>) -> Result<Monitor<'_>> {
    Monitor::open(call.fleet, call.target()?).await
}

/// Flushes a guest that is about to be reset in place, if its daemon answers. `tool` takes `force` for a failure.
pub async fn flush_before_reset(call: Call<'_>, force: bool, tool: &str) -> Result<Flush> {
    let target = call.target()?;
    // A guest that is halted stays so, and cannot answer.
    if open_monitor(call).await?.run_state().await? != "running" {
        return Ok(Flush::unanswered());
    }
    let flush = call.watcher.cancel.run_until_cancelled(daemon::flush_if_answering(target)).await;
    let flush = flush.ok_or_else(Error::cancelled)?;
    flush.require_safe(target, force, tool)?;
    Ok(flush)
}
