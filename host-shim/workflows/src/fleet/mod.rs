//! The tools that span machines.

pub mod fan_out;
mod notify;
pub mod outcome;
mod relay;
mod status;
mod waiting;

use fleet_client::tool::Tool;

pub use self::status::summaries;

/// The tools that report the state of machines.
pub fn status_tools() -> Vec<Tool> {
    vec![
        Tool::of::<status::ListTargets>(),
        Tool::of::<status::GetTargetStatus>(),
        Tool::of::<status::TakeSnapshot>(),
        Tool::of::<waiting::WaitReady>(),
    ]
}

/// The tools that send machines a file or a message.
pub fn action_tools() -> Vec<Tool> {
    vec![Tool::of::<relay::RelayFile>(), Tool::of::<notify::NotifyFleet>()]
}
