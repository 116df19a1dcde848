//! The options that all links of a host share.

use std::time::Duration;

use protocol::Error;

/// How a link behaves, whichever daemon it leads to.
#[derive(Clone, Copy)]
pub struct LinkOptions {
    /// Whether the daemon must refuse a read that has side effects, such as reading `SER:`.
    pub read_only: bool,
    /// How long a call is retried while the daemon has no room for it.
    pub busy_timeout: Duration,
    /// Called once for a call, with the daemon's reason, if those retries take more than a few seconds.
    pub on_long_wait: fn(&Error),
}

impl Default for LinkOptions {
    /// The timeout outlasts a burst of calls. It is short because an MCP client can make room in a full table.
    fn default() -> Self {
        Self { read_only: false, busy_timeout: Duration::from_millis(500), on_long_wait: |_| () }
    }
}
