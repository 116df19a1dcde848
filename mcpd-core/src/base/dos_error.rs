//! AmigaDOS error numbers, with a message and a hint for each.

use alloc::format;
use alloc::string::ToString;

use protocol::{Error, ErrorCode};

use super::path::Path;
use super::unix_habits;

/// A value of `IoErr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DosError(pub i32);

/// The outcome of a DOS call.
pub type DosResult<T> = Result<T, DosError>;

/// Declares the known errors. A row is `NAME = number, protocol error code, reason, hint;`.
macro_rules! dos_errors {
    ($($name:ident = $number:literal, $code:ident, $reason:literal, $hint:literal;)*) => {
        impl DosError {
            $(#[doc = concat!("The call failed because ", $reason, ".")] pub const $name: Self = Self($number);)*

            /// Each known error with the SDK's name for it.
            pub const NAMED: &[(&str, Self)] = &[$((concat!("ERROR_", stringify!($name)), Self::$name)),*];

            /// The protocol's error code, the reason and the hint for this error.
            fn explanation(self) -> (ErrorCode, &'static str, &'static str) {
                match self {
                    $(Self::$name => (ErrorCode::$code, $reason, $hint),)*
                    _ => (ErrorCode::FAILED, "AmigaDOS reported an error", "Run `Fault` with its number"),
                }
            }
        }
    };
}

dos_errors! {
    NO_FREE_STORE = 103, BUSY, "the Amiga is out of memory", "Free some, for example in RAM:, and try again";
    OBJECT_IN_USE = 202, IN_USE, "it is in use", "Wait for the program, shell or assign that holds it to release it";
    OBJECT_EXISTS = 203, EXISTS, "the name is taken", "Choose another name, or delete the existing object";
    DIR_NOT_FOUND = 204, NOT_FOUND, "its drawer does not exist", "Make the drawer with fs_makedir";
    OBJECT_NOT_FOUND = 205, NOT_FOUND, "it, or a drawer on its path, does not exist", "Check the path with fs_list";
    OBJECT_TOO_LARGE = 207, FAILED, "it is too large for this file system", "Use another volume";
    ACTION_NOT_KNOWN = 209, NOT_CAPABLE, "this file system or handler cannot do that", "Use another volume";
    INVALID_COMPONENT_NAME = 210, INVALID_PARAMS, "the file system does not allow the name", "Use a shorter name";
    OBJECT_WRONG_TYPE = 212, INVALID_PARAMS, "a file is where a drawer must be, or the reverse", "Check with fs_stat";
    DISK_NOT_VALIDATED = 213, BUSY, "the disk is not validated", "Wait for validation to end, or repair the disk";
    DISK_WRITE_PROTECTED = 214, PROTECTED, "the disk is write-protected", "Use another volume";
    RENAME_ACROSS_DEVICES = 215, INVALID_PARAMS, "a rename cannot leave its volume", "Use fs_copy, then fs_delete";
    DIRECTORY_NOT_EMPTY = 216, FAILED, "the drawer is not empty", "Pass recursive: true to delete all that it holds";
    TOO_MANY_LEVELS = 217, FAILED, "there are too many levels of drawers or links", "Check for a loop of links";
    DEVICE_NOT_MOUNTED = 218, NOT_FOUND, "there is no such volume", "sys_volumes and sys_assigns list what there is";
    SEEK_ERROR = 219, INVALID_PARAMS, "the offset is past the end", "Check the size with fs_stat";
    COMMENT_TOO_BIG = 220, INVALID_PARAMS, "the comment is too long", "Most file systems allow 79 characters";
    DISK_FULL = 221, DISK_FULL, "the disk is full", "Make room or use another volume; sys_volumes shows free space";
    DELETE_PROTECTED = 222, PROTECTED, "its d bit is off", "Allow deleting with fs_protect";
    WRITE_PROTECTED = 223, PROTECTED, "its w bit is off", "Allow writing with fs_protect";
    READ_PROTECTED = 224, PROTECTED, "its r bit is off", "Allow reading with fs_protect";
    NOT_A_DOS_DISK = 225, NOT_FOUND, "the disk holds no file system", "sys_volumes lists the usable volumes";
    NO_DISK = 226, NOT_FOUND, "there is no disk in the drive", "Insert one";
    NO_MORE_ENTRIES = 232, FAILED, "the drawer has no more entries", "List it again";
    BUFFER_OVERFLOW = 303, FAILED, "it is longer than the daemon has room for", "Please report this";
    NOT_IMPLEMENTED = 236, NOT_CAPABLE, "this file system does not have that function", "Use another volume";
}

impl DosError {
    /// Builds the error that a user sees: "Cannot `verb` `path` because ...".
    pub fn while_trying(self, verb: &str, path: &Path) -> Error {
        let (code, reason, hint) = self.explanation();
        let spelling = path.to_string();
        let hint = match unix_habits::path_hint(&spelling) {
            Some(unix_hint) if self.is_not_found() => unix_hint,
            _ => hint,
        };
        let error = Error::new(code, format!("Cannot {verb} {path} because {reason} (DOS error {})", self.0));
        Error { dos_error: Some(self.0), ..error.hint(hint).about(spelling) }
    }

    /// Whether a delete failed because of the file's own protection bits. Deleting counts as writing, so the w bit can
    /// forbid it as well as the d bit.
    pub fn is_protection(self) -> bool {
        self == Self::DELETE_PROTECTED || self == Self::WRITE_PROTECTED
    }

    /// Whether the object is missing from a volume that exists.
    pub fn is_not_found(self) -> bool {
        self == Self::OBJECT_NOT_FOUND || self == Self::DIR_NOT_FOUND
    }
}

/// Converts the result of a DOS call into the result of a handler.
pub(crate) trait Explain<T> {
    /// Turns a DOS error into "Cannot `verb` `path` because ...". See [`DosError::while_trying`].
    fn or_cannot(self, verb: &str, path: &Path) -> protocol::Result<T>;
    /// Turns a "not found" error into `Ok(None)`.
    fn found(self) -> DosResult<Option<T>>;
}

impl<T> Explain<T> for DosResult<T> {
    fn or_cannot(self, verb: &str, path: &Path) -> protocol::Result<T> {
        self.map_err(|error| error.while_trying(verb, path))
    }

    fn found(self) -> DosResult<Option<T>> {
        match self {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }
}
