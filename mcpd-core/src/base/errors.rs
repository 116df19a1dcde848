//! Errors that many parts of the daemon return, and a range check for parameters.

use alloc::format;

pub use protocol::check_range;
use protocol::{Error, ErrorCode};

/// The error for a failed allocation, or for a call that needs more memory than is free.
pub fn short_of_memory() -> Error {
    Error::new(ErrorCode::BUSY, "The Amiga is short of memory")
        .hint("Free some, for example with fs_delete in RAM: or exec_stop, and try again")
}

/// The error for new work that arrives after the daemon was asked to stop.
pub fn stopping() -> Error {
    Error::new(ErrorCode::BUSY, "The daemon is stopping").hint("Start MCPd again on the Amiga")
}

/// The error for an address at which a read has trapped, or would trap.
pub fn unreadable(address: u32) -> Error {
    let place = format!("{address:#010x}");
    Error::new(ErrorCode::NOT_FOUND, format!("There is no readable memory at {place}"))
        .about(place)
        .hint("Check the address")
}
