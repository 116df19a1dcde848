//! The cached result of probing the installed SandboxVM.

use protocol::amiga::date::DateStamp;
use protocol::messages::sandbox::Probe;

/// The last probe that succeeded.
#[derive(Clone)]
pub struct CachedProbe {
    /// The uptime at which it ran.
    pub at_ms: u64,
    /// The size, date and protection bits that SandboxVM's file had then.
    pub file: (u64, DateStamp, u32),
    pub probe: Probe,
}
