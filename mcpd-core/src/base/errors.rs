//! Errors that many parts of the daemon return, and a range check for parameters.

use alloc::format;
use core::fmt::Display;
use core::ops::RangeInclusive;

use protocol::{Error, ErrorCode, Result};

/// The error for a failed allocation, or for a call that needs more memory than is free.
pub fn short_of_memory() -> Error {
    Error::new(ErrorCode::BUSY, "The Amiga is short of memory")
        .hint("Free some, for example with fs_delete in RAM: or exec_stop, and try again")
}

/// The error for new work that arrives after the daemon was asked to stop.
pub fn stopping() -> Error {
    Error::new(ErrorCode::BUSY, "The daemon is stopping").hint("Start MCPd again on the Amiga")
}

/// Returns `value` if it is in `range`, and otherwise an error that names `parameter`.
pub fn check_range<T: PartialOrd + Display>(parameter: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(Error::invalid(parameter, format!("`{parameter}` must be from {min} to {max}, not {value}")))
}

/// The error for an address at which a read has trapped, or would trap.
pub fn unreadable(address: u32) -> Error {
    let place = format!("{address:#010x}");
    Error::new(ErrorCode::NOT_FOUND, format!("There is no readable memory at {place}"))
        .about(place)
        .hint("Check the address")
}
