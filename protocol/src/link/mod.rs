//! The link, which carries many calls and streams on one paired connection. `docs/internals/protocol.md` describes the bytes.
//!
//! A connection starts with the [`handshake`], and then carries [`frame`]s. Each frame belongs to a lane, which has its
//! own nonces: one lane for [`control`] messages, and one for each stream or long reply. So a daemon's workers can
//! encrypt [`chunk`]s while its network process goes on answering.
//!
//! [`caller`] is the calling side. The answering side is in the daemon.

pub mod caller;
pub mod choice;
pub mod chunk;
pub mod cipher;
pub mod codec;
pub mod control;
pub mod frame;
pub mod handshake;
pub mod outbox;
pub mod stream;

use core::fmt;

/// The most calls of one session that may be running or unacknowledged.
pub const MAX_CALLS: usize = 64;
/// The longest encoded request. File data travels as a stream and does not count.
pub const MAX_REQUEST: usize = 60 * 1024;
/// The longest encoded reply.
pub const MAX_REPLY: usize = 4 << 20;
/// The most data in one chunk, compressed or not.
pub const MAX_CHUNK: usize = 64 * 1024;
/// The bytes that a caller may stream before it hears from the daemon, so that a small write takes one round trip.
pub const INITIAL_CREDIT: u32 = 16 * 1024;
/// The flow-control window: how many bytes of one stream may be in flight.
pub const WINDOW: u32 = 256 * 1024;

/// Why a connection cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// A frame is of no known kind, or longer than its kind allows.
    BadFrame,
    /// A frame failed authentication: it was damaged, forged, repeated or out of order.
    BadSeal,
    /// A message is malformed, or not allowed at this point.
    BadMessage,
    /// There is no memory for a frame.
    NoMemory,
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BadFrame => "a frame is oversized or of an unknown kind",
            Self::BadSeal => "a frame was damaged on its way",
            Self::BadMessage => "the other end broke the protocol",
            Self::NoMemory => "there is no memory for a frame",
        })
    }
}

impl From<crate::wire::WireError> for LinkError {
    fn from(_: crate::wire::WireError) -> Self {
        Self::BadMessage
    }
}
