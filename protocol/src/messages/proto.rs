//! The `proto` messages about the daemon itself: its version, capabilities and limits.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::wire::Inline;
use crate::{named, record};

named! {
    /// What a key may do.
    pub enum Role {
        /// It may call only methods that change nothing.
        READ_ONLY = 0 "read-only",
        /// It may call everything. It can run commands, so it has full control of the machine.
        FULL = 1 "full",
    }

    /// Why a daemon that still answers is about to stop.
    pub enum Departure {
        /// The machine will restart.
        REBOOT = 0 "reboot",
        /// The machine will switch itself off.
        POWER_OFF = 1 "power_off",
        /// The daemon has been told to stop, and waits for its jobs.
        STOP = 2 "stop",
        /// The daemon is being replaced, or is a new one on trial.
        UPGRADE = 3 "upgrade",
    }
}

record! {
    /// Who makes a call. The daemon verifies the key, but not the other fields.
    pub struct Caller {
        /// The name of the caller's key; empty for calls on the Amiga itself, and over MCP-AmigaOS4's protocol.
        key: String = String::new(),
        /// The MCP client, or the user who types commands.
        client: String = String::new(),
        /// This machine's name in that client's config.
        target: String = String::new(),
    }

    /// Asks for [`Version`].
    pub struct GetVersion {}

    /// The daemon's version.
    pub struct Version {
        /// Name and version, such as mcpd/0.1.
        server: String,
        /// The version of the link protocol.
        protocol: String,
        /// The date of this version, as DD.MM.YYYY.
        build_date: String,
        /// Whether the machine is the simulator and not AmigaOS.
        simulated: bool,
    }

    /// Asks for [`StatusText`].
    pub struct GetStatusText {}

    /// What `MCPd STATUS` prints.
    pub struct StatusText {
        /// The lines.
        text: String,
    }

    /// Makes the daemon panic, to test its recovery.
    pub struct Drill {
        /// A file that exists.
        path: String,
        /// Hold the shift key and the left mouse button too.
        hold_input: bool = false,
    }

    /// Asks for [`Capabilities`].
    pub struct GetCapabilities {}

    /// What a daemon can do.
    pub struct Capabilities {
        /// Which daemon this is.
        version: Inline<Version>,
        /// The dotted names of its methods.
        method_names: Vec<String>,
        /// The name under which the daemon knows the caller's key.
        key_name: String,
        /// What that key may do: full or read-only.
        role: Role,
        /// The daemon's limits.
        limits: Limits,
        /// Whether the gate for the input_ tools is open.
        input_enabled: bool = false,
        /// Which board it is.
        board: Option<super::sys::Board> = None,
        /// Why the daemon is about to stop, if it is: reboot, power_off, stop or upgrade.
        departure: Option<Departure> = None,
    }

    /// A daemon's limits.
    pub struct Limits {
        /// The most connections at one time.
        max_concurrent_clients: u32,
        /// The most calls at one time on one connection.
        max_in_flight_per_client: u32,
        /// The most bytes in one request, not counting file data.
        max_request_bytes: u32,
        /// The most jobs running at one time.
        max_running_jobs: u32,
    }
}

impl Caller {
    /// Whether both are the same caller. `target` is not compared.
    pub fn is_same(&self, other: &Self) -> bool {
        self.key == other.key && self.client == other.client
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.client.as_str(), self.key.as_str()) {
            (client, "") => f.write_str(client),
            ("", key) => write!(f, "a caller with the key {key}"),
            (client, key) => write!(f, "{client} with the key {key}"),
        }
    }
}
