//! The daemon's settings, as the hub gets them. `lifecycle::settings` reads them from their file.

use alloc::string::String;
use alloc::vec::Vec;

use crate::runtime::ids::Topic;

/// The state of a gate when the daemon starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Shut.
    Shut,
    /// Open until the daemon stops, because of a command-line argument.
    OpenForThisRun,
    /// Open for as long as its file exists.
    OpenByFile,
}

/// Who started the daemon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Starter {
    /// A user or a script, which will not restart it.
    #[default]
    User,
    /// The watchdog.
    Watchdog,
    /// The daemon that this one is to replace, for the trial run of an upgrade.
    Trial,
}

/// The daemon's settings. `input` and the fields after it do not come from the settings file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonSettings {
    /// The TCP port; 0 takes any free one.
    pub port: u16,
    /// The UDP port for discovery, if it is on; 0 takes any free one.
    pub discovery_port: Option<u16>,
    /// The most bytes that one job may print, and the most that are kept for all finished jobs together.
    pub job_output_limit: u64,
    /// How long a transfer or a frame may make no progress before its connection is dropped.
    pub stall_ms: u64,
    /// How long after a transfer the screen blanker is still held off.
    pub blanker_hold_ms: u64,
    /// The ARexx script to start for each event of a topic.
    pub(crate) event_scripts: Vec<(Topic, String)>,
    /// The gate for input.
    pub input: Gate,
    /// The gate for the legacy wire.
    pub legacy: Gate,
    /// Who started the daemon.
    pub starter: Starter,
    /// Whether each step is written to the debug output before it is taken (`--trace`).
    pub is_traced: bool,
    /// The name that discovery announces.
    pub(crate) host_name: String,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        Self {
            port: protocol::DEFAULT_PORT,
            discovery_port: Some(protocol::DEFAULT_DISCOVERY_PORT),
            job_output_limit: 16 << 20,
            stall_ms: 120_000,
            blanker_hold_ms: 30_000,
            event_scripts: Vec::new(),
            input: Gate::Shut,
            legacy: Gate::Shut,
            starter: Starter::User,
            is_traced: false,
            host_name: String::new(),
        }
    }
}
