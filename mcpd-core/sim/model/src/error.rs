//! DOS error numbers.

use std::{fmt, io};

/// A DOS error number, as `IoErr` returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IoErr(pub i32);

/// The result of a DOS operation.
pub type Result<T> = std::result::Result<T, IoErr>;

/// Declares a constant and a message for each error.
macro_rules! errors {
    ($($name:ident = $number:literal, $text:literal;)*) => {
        impl IoErr {
            $(#[doc = $text] pub const $name: Self = Self($number);)*

            /// Every error that the model knows, by its SDK name without `ERROR_`.
            pub const ALL: &[(&str, Self)] = &[$((stringify!($name), Self::$name)),*];

            /// The message for a known error.
            pub fn text(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    NO_FREE_STORE = 103, "not enough memory available";
    BAD_TEMPLATE = 114, "bad template";
    BAD_NUMBER = 115, "bad number";
    REQUIRED_ARG_MISSING = 116, "required argument missing";
    KEY_NEEDS_ARG = 117, "value after keyword missing";
    TOO_MANY_ARGS = 118, "wrong number of arguments";
    UNMATCHED_QUOTES = 119, "unmatched quotes";
    LINE_TOO_LONG = 120, "argument line invalid or too long";
    OBJECT_IN_USE = 202, "object is in use";
    OBJECT_EXISTS = 203, "object already exists";
    DIR_NOT_FOUND = 204, "directory not found";
    OBJECT_NOT_FOUND = 205, "object not found";
    OBJECT_TOO_LARGE = 207, "object is too large";
    ACTION_NOT_KNOWN = 209, "packet request type unknown";
    INVALID_COMPONENT_NAME = 210, "object name invalid";
    INVALID_LOCK = 211, "invalid object lock";
    OBJECT_WRONG_TYPE = 212, "object is not of required type";
    DISK_NOT_VALIDATED = 213, "disk not validated";
    DISK_WRITE_PROTECTED = 214, "disk is write-protected";
    RENAME_ACROSS_DEVICES = 215, "rename across devices attempted";
    DIRECTORY_NOT_EMPTY = 216, "directory not empty";
    TOO_MANY_LEVELS = 217, "too many levels";
    DEVICE_NOT_MOUNTED = 218, "device (or volume) is not mounted";
    SEEK_ERROR = 219, "seek failure";
    COMMENT_TOO_BIG = 220, "comment is too long";
    DISK_FULL = 221, "disk is full";
    DELETE_PROTECTED = 222, "object is protected from deletion";
    WRITE_PROTECTED = 223, "file is write protected";
    READ_PROTECTED = 224, "file is read protected";
    NO_DISK = 226, "no disk in drive";
    NO_MORE_ENTRIES = 232, "no more entries in directory";
    NOT_IMPLEMENTED = 236, "function not implemented";
    BUFFER_OVERFLOW = 303, "buffer overflow";
    BREAK = 304, "***Break";
    NOT_EXECUTABLE = 305, "file is not executable";
    WOULD_BLOCK = 308, "operation would block";
}

impl fmt::Display for IoErr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Some(text) => f.write_str(text),
            None => write!(f, "Error {}", self.0),
        }
    }
}

impl std::error::Error for IoErr {}

impl From<io::Error> for IoErr {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::OBJECT_NOT_FOUND,
            io::ErrorKind::AlreadyExists => Self::OBJECT_EXISTS,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DISK_FULL,
            io::ErrorKind::ReadOnlyFilesystem => Self::DISK_WRITE_PROTECTED,
            io::ErrorKind::PermissionDenied => Self::WRITE_PROTECTED,
            io::ErrorKind::InvalidFilename => Self::INVALID_COMPONENT_NAME,
            _ => Self::DISK_NOT_VALIDATED,
        }
    }
}
