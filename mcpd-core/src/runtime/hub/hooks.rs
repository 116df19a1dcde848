//! The callbacks through which the hub calls the layers above it.

use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::Error;

use super::housekeeping::HousekeepingTask;
use crate::platform::Command;
use crate::runtime::worker::unframed::{LegacyArrival, LegacyClientState};
use crate::runtime::worker::{Context, Finish};

/// The callbacks that the hub is started with.
///
/// Those that return a [`Finish`] or take a [`Context`] run on a worker. The others run in the hub, and must be short.
pub struct Hooks {
    /// Does one housekeeping task.
    pub run_housekeeping: fn(&mut Context<'_>, HousekeepingTask),
    /// Parses a command from a script or the Shell.
    pub prepare_command: fn(Arc<dyn Command>) -> Finish,
    /// Answers a command with its encoded outcome.
    pub conclude_command: fn(&dyn Command, &[u8]),
    /// Answers a command with an error.
    pub fail_command: fn(&dyn Command, &Error),
    /// Whether the file that opens the legacy wire exists.
    pub has_legacy_gate_file: fn(&Context<'_>) -> bool,
    /// Parses a legacy request. The `bool` says whether the legacy gate is open for this run, and so needs no file.
    pub prepare_legacy: fn(&mut Context<'_>, LegacyArrival, bool, LegacyClientState) -> Finish,
    /// Sends new events to a legacy client that has subscribed. The `bool` is the same as for `prepare_legacy`.
    pub announce_legacy: fn(&mut Context<'_>, bool, LegacyClientState) -> Finish,
    /// Builds the error frame for a legacy request. The `&str` is the request's id as JSON.
    pub legacy_failure: fn(&str, &Error) -> Vec<u8>,
}
