//! The relay, which runs on the Amigas' network, and the client through which a host uses it.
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

pub use identity::{Certificate, RelayIdentity};
pub use messages::RelayedAnswer;

/// The default UDP port of a relay, and of a host that listens for one.
pub const DEFAULT_PORT: u16 = 4324;

/// Limits on the memory and time that another computer can make one side spend. `docs/reference/limits.md` lists them for users.
pub mod limits {
    use std::time::Duration;

    /// Hosts connected at one time.
    pub const HOSTS: usize = 16;
    /// Connections that have yet to prove their certificate.
    pub const HANDSHAKES: usize = 16;
    /// Streams on one connection.
    pub const STREAMS: u32 = 64;
    /// Bytes in flight on one stream.
    pub const STREAM_WINDOW: u32 = 512 << 10;
    /// Bytes in flight on one connection, in each direction.
    pub const CONNECTION_WINDOW: u32 = 4 << 20;
    /// How long a handshake, a stream's first message, or an Amiga's answer to a connection may take.
    pub const SETUP_TIMEOUT: Duration = Duration::from_secs(15);
    /// How long a connection survives silence. After a longer outage QUIC would retransmit so rarely that a new
    /// connection is quicker.
    pub const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
    /// The longest search for daemons.
    pub const SEARCH_TIME: Duration = Duration::from_secs(60);
    /// The most answers that one search returns.
    pub const ANSWERS: usize = 64;
}
