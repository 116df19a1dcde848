//! The one error type of every call.

use alloc::string::String;
use core::fmt;

use crate::{named, record};

/// The outcome of a call.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// How long a caller is told to wait when a table is full.
const RETRY_AFTER_MS: u32 = 100;

named! {
    /// What kind of failure it was. The names and numbers never change.
    pub enum ErrorCode {
        /// The operation failed for a reason that has no code of its own.
        FAILED = 0 "failed",
        /// A parameter is wrong. Nothing was done.
        INVALID_PARAMS = 1 "invalid_params",
        /// There is no such method or tool.
        UNKNOWN_METHOD = 2 "unknown_method",
        /// This machine, or this version, cannot do it.
        NOT_CAPABLE = 3 "not_capable",
        /// Memory or a table is full for now.
        BUSY = 4 "busy",
        /// The caller cancelled.
        CANCELLED = 5 "cancelled",
        /// The key is missing or wrong, or may not do this.
        DENIED = 6 "denied",
        /// The daemon could not be reached. Nothing was done.
        UNREACHABLE = 7 "unreachable",
        /// The link broke during a transfer, which can be repeated or resumed.
        INTERRUPTED = 8 "interrupted",
        /// The call was sent and its outcome is lost.
        MAY_HAVE_RUN = 9 "may_have_run",
        /// A bug in the daemon or the host.
        INTERNAL = 10 "internal",
        /// No such file, drawer, volume, job or key.
        NOT_FOUND = 11 "not_found",
        /// The name is taken.
        EXISTS = 12 "exists",
        /// Something else holds the object.
        IN_USE = 13 "in_use",
        /// The volume has no room.
        DISK_FULL = 14 "disk_full",
        /// A protection bit or a write-protected disk forbids it.
        PROTECTED = 15 "protected",
        /// The data is not what the caller expected.
        MISMATCH = 16 "mismatch",
        /// No answer came in the time allowed. The work may still go on.
        TIMEOUT = 17 "timeout",
        /// The call has run to its end, but its reply is too large to be returned.
        REPLY_TOO_LARGE = 18 "reply_too_large",
    }
}

record! {
    /// Why a call failed, and what to do next.
    pub struct Error {
        /// The stable kind of failure.
        code: ErrorCode,
        /// What went wrong.
        message: String,
        /// What to do next.
        hint: Option<String> = None,
        /// The file, job or parameter concerned.
        object: Option<String> = None,
        /// AmigaDOS's error number (IoErr), where there is one.
        dos_error: Option<i32> = None,
        /// Set if nothing was done because a table is full for now: the call can be repeated after this long.
        retry_after_ms: Option<u32> = None,
    }
}

impl Error {
    /// An error with no hint yet.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), ..Self::default() }
    }

    /// An error in the named parameter.
    pub fn invalid(parameter: &str, message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_PARAMS, message).about(parameter)
    }

    /// Adds what to do next.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds the object concerned.
    #[must_use]
    pub fn about(self, object: impl Into<String>) -> Self {
        Self { object: Some(object.into()), ..self }
    }

    /// The error for a call that was sent and whose outcome is lost, for the given reason.
    pub fn may_have_run(reason: &str) -> Self {
        Self::new(ErrorCode::MAY_HAVE_RUN, alloc::format!("The call may have run: {reason}"))
            .hint("Check its effect on the Amiga before repeating it")
    }

    /// The error for a call that did nothing because a table is full, and can be retried. The message names the table.
    pub fn table_full(message: impl Into<String>) -> Self {
        Self { retry_after_ms: Some(RETRY_AFTER_MS), ..Self::new(ErrorCode::BUSY, message) }
    }

    /// The error for a call that has run, but whose reply would have more than `limit` bytes.
    pub fn reply_too_large(limit: usize) -> Self {
        Self::new(ErrorCode::REPLY_TOO_LARGE, alloc::format!("The call has run, but its reply is over {limit} bytes"))
            .hint("Do not repeat a change. To read, ask for less at a time")
    }

    /// The error for a stream that was cut off by a broken link.
    pub fn interrupted() -> Self {
        Self::new(ErrorCode::INTERRUPTED, "The link broke during the transfer").hint("Repeat the call")
    }

    /// The error for a call that its caller cancelled.
    pub fn cancelled() -> Self {
        Self::new(ErrorCode::CANCELLED, "The call was cancelled")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, " {hint}.")?;
        }
        Ok(())
    }
}

impl core::error::Error for Error {}

/// Returns `value` if it is in `range`, and otherwise an error that names `parameter`.
pub fn check_range<T: PartialOrd + core::fmt::Display>(
    parameter: &str,
    value: T,
    range: core::ops::RangeInclusive<T>,
) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(Error::invalid(parameter, alloc::format!("`{parameter}` must be from {min} to {max}, not {value}")))
}
