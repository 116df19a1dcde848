//! A relay beside some Amigas, and the host's side of it.
//!
//! One QUIC connection joins a host and a relay, whichever of them dialled. The host opens a stream for each
//! connection to a daemon, and names the target; the relay then only moves bytes. The session inside is the host's own,
//! so the relay holds no key of an Amiga's and reads nothing.

#![forbid(unsafe_code)]

pub mod config;
mod discovery;
mod endpoint;
pub mod host;
mod identity;
mod messages;
pub mod server;

pub use identity::{Certificate, Identity};
pub use messages::Answer;

/// The UDP port of a side that was not told otherwise.
pub const DEFAULT_PORT: u16 = 4324;

/// The bound of everything that another computer can make one side hold. `docs/relay.md` lists them for users.
pub mod limits {
    use std::time::Duration;

    /// Connections of hosts.
    pub const HOSTS: usize = 16;
    /// Connections that have yet to prove their certificate.
    pub const HANDSHAKES: usize = 16;
    /// Streams on one connection.
    pub const STREAMS: u32 = 64;
    /// Bytes that one stream may have on their way.
    pub const STREAM_WINDOW: u32 = 512 << 10;
    /// The same for one connection, each way.
    pub const CONNECTION_WINDOW: u32 = 4 << 20;
    /// How long a handshake, a stream's first message, or an Amiga's answer to a connection may take.
    pub const GREETING: Duration = Duration::from_secs(15);
    /// The silence that a connection outlasts. After a longer one QUIC would repeat itself so rarely that a new
    /// connection is quicker.
    pub const OUTAGE: Duration = Duration::from_secs(20);
    /// The longest search for daemons.
    pub const SEARCH: Duration = Duration::from_secs(60);
    /// The answers that one passes on.
    pub const ANSWERS: usize = 64;
}
