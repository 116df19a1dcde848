//! Errors that calls on either wire can end with.

use protocol::{Error, ErrorCode, MethodInfo};

/// The error for a reply that cannot be decoded.
pub fn bad_reply(method: &MethodInfo, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::INTERNAL, format!("{} ran, but its reply cannot be read: {problem}", method.name))
        .hint("Please report this, with the versions of the host and the daemon")
}

/// The error for something that failed on this computer.
pub fn local_error(what: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::FAILED, format!("Cannot {what} on this computer: {problem}"))
}
