//! Paths as QEMU is given them, and errors about them.

use std::io;
use std::path::Path;

use protocol::{Error, ErrorCode};

/// The error "Cannot VERB PATH: CAUSE".
pub fn file_error(verb: &str, path: &Path, error: &io::Error) -> Error {
    let code = if error.kind() == io::ErrorKind::NotFound { ErrorCode::NOT_FOUND } else { ErrorCode::FAILED };
    Error::new(code, format!("Cannot {verb} {}: {error}", path.display())).about(path.display().to_string())
}

/// Makes a path absolute, so that it works from QEMU's working folder and QEMU cannot take it for a protocol or an
/// option.
pub fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string()
}
