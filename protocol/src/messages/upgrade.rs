//! The `upgrade` messages, which replace the daemon. The new one first runs on trial from a file of its own, and is
//! installed once it is confirmed.

use alloc::string::String;
use core::ops::RangeInclusive;

use crate::wire::Millis;
use crate::{named, record};

/// The path of the daemon that starts at boot.
pub const INSTALLED: &str = "SYS:System/MCPd/MCPd";
/// The path of a new daemon before and during its trial.
pub const STAGED: &str = "SYS:System/MCPd/MCPd.new";
/// Where the daemon of MCP-AmigaOS4 is kept once ours has taken over from it.
pub const ORIGINAL: &str = "SYS:System/MCPd/MCPd.original";
/// The file that says why a take-over failed. A host reads it through the daemon of MCP-AmigaOS4.
pub const TAKEOVER_FAILURE: &str = "T:MCPd-TakeOver.failed";
/// The name of a key that has crossed the network unencrypted. It has that name until it is rotated.
pub const TAKEOVER_KEY: &str = "sent-in-clear";
/// Bytes from the argument template, which identify an executable as ours. The version cookie cannot, since the MCPd of
/// MCP-AmigaOS4 has the same one.
pub const MARK: &[u8] = b"--pair=PAIR/K";
/// The allowed lengths of a trial.
pub const TRIAL_SECONDS: RangeInclusive<u64> = 1..=3600;

named! {
    /// The answering daemon's part in an upgrade.
    pub enum Stage {
        /// It is the installed one.
        SETTLED = 0 "settled",
        /// It is the installed one, and is about to stop so that a new one can start.
        LEAVING = 1 "leaving",
        /// It is a new one on trial.
        TRIAL = 2 "trial",
    }
}

record! {
    /// Asks for [`Status`].
    pub struct GetStatus {}

    /// Asks whether a switch would be accepted.
    pub struct Check {}

    /// Starts the staged daemon's trial.
    pub struct Switch {
        /// An id for this upgrade, chosen by the caller.
        attempt: u32,
        /// The time within which the new daemon must be confirmed, from 1 to 3600 seconds.
        trial_s: Millis,
    }

    /// Accepts the daemon that is on trial.
    pub struct Confirm {
        /// The id that the switch was given.
        attempt: u32,
    }

    /// The state of the latest upgrade.
    pub struct Status {
        /// settled, leaving or trial.
        stage: Stage,
        /// The id that its switch was given.
        attempt: Option<u32>,
        /// Why it was rolled back. This is valid only once the stage is settled.
        problem: Option<String>,
    }
}
