//! Steps that several `qemu_` tools share.

use fleet_client::tool::ToolContext;
use protocol::{Error, Result};

use crate::daemon::{self, FlushOutcome};
use crate::qemu::monitor::Monitor;

pub async fn open_monitor(call: ToolContext<'_>) -> Result<Monitor<'_>> {
    Monitor::open(call.fleet, call.target()?).await
}

/// Flushes a guest that is about to be reset in place, if its daemon answers. Unless `force` is set, a failed flush is
/// an error whose hint names `tool`.
pub async fn flush_before_reset(call: ToolContext<'_>, force: bool, tool: &str) -> Result<FlushOutcome> {
    let target = call.target()?;
    // A halted guest cannot answer, and is not resumed for this.
    if open_monitor(call).await?.run_state().await? != "running" {
        return Ok(FlushOutcome::unanswered());
    }
    let flush = call.watcher.cancel.run_until_cancelled(daemon::flush_if_answering(target)).await;
    let flush = flush.ok_or_else(Error::cancelled)?;
    flush.require_safe(target, force, tool)?;
    Ok(flush)
}
