//! What the installer's tools share.

use fleet_client::link::DaemonLink;
use fleet_client::tool::ToolContext;
use protocol::Result;

/// The call's own value, or else the config's. An empty value means none, even if the config has one.
pub fn own_or_default(own: Option<String>, defaults: &Option<String>) -> Option<String> {
    own.or_else(|| defaults.clone()).filter(|value| !value.trim().is_empty())
}

/// The link to the call's target. It fails at once for a guest that the debugger has halted.
pub async fn link(call: ToolContext<'_>) -> Result<&DaemonLink> {
    fleet_machines::gdb::require_running(call.fleet, call.target()?).await?;
    call.target()?.link().await
}
