//! The options that all links of a host share.

use std::time::Duration;

use protocol::Error;

/// How a link behaves, whichever daemon it leads to.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether the daemon is to refuse a read that changes something, as one of `SER:` does.
    pub read_only: bool,
    /// How long a call is repeated while the daemon has no room for it.
    pub turn_timeout: Duration,
    /// Is told once, with the daemon's reason, if that takes a while.
    pub on_long_wait: fn(&Error),
}

impl Default for Options {
    /// It outlasts a burst. An MCP client is soon told of a full table, since it can make room.
    fn default() -> Self {
        Self { read_only: false, turn_timeout: Duration::from_millis(500), on_long_wait: |_| () }
    }
}
