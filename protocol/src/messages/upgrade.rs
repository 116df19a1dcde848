//! Replacing the daemon. The new one runs on trial from a file of its own, and is installed once it is confirmed.

use alloc::string::String;
use core::ops::RangeInclusive;

use crate::wire::Millis;
use crate::{named, record};

/// The daemon that starts at boot.
pub const INSTALLED: &str = "SYS:System/MCPd/MCPd";
/// Where a new one waits for its trial.
pub const STAGED: &str = "SYS:System/MCPd/MCPd.new";
/// Where the daemon of MCP-AmigaOS4 is kept once ours has taken over from it.
pub const ORIGINAL: &str = "SYS:System/MCPd/MCPd.original";
/// Says why a take-over failed, for a host that can then reach only that daemon.
pub const TAKEOVER_FAILURE: &str = "T:MCPd-TakeOver.failed";
/// The name of a key that has crossed the network in clear, until it has been rotated.
pub const TAKEOVER_KEY: &str = "sent-in-clear";
/// In the argument template of every release of ours. The MCPd of MCP-AmigaOS4 has the same cookie, but not this.
pub const MARK: &[u8] = b"--pair=PAIR/K";
/// How long a new one can be given to be confirmed.
pub const TRIAL_SECONDS: RangeInclusive<u64> = 1..=3600;

named! {
    /// Where the daemon that answers stands.
    pub enum Stage {
        /// It is the installed one.
        SETTLED = 0 "settled",
        /// It is the installed one, and is about to make way.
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
        /// A number of the caller's, by which it knows this upgrade again.
        attempt: u32,
        /// How long the new daemon has to be confirmed, from 1 to 3600 seconds.
        trial_s: Millis,
    }

    /// Accepts the daemon that is on trial.
    pub struct Confirm {
        /// The number that the switch was given.
        attempt: u32,
    }

    /// The latest upgrade.
    pub struct Status {
        /// settled, leaving or trial.
        stage: Stage,
        /// The number that its switch was given.
        attempt: Option<u32>,
        /// Why it was rolled back. This counts only once the daemon is settled.
        problem: Option<String>,
    }
}
