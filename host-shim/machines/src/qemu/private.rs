//! The folder for a guest's sockets. They have no passwords, so only this user may enter it.

use std::fs;
use std::path::{Path, PathBuf};

use protocol::Result;
use tempfile::TempDir;

pub const QMP: &str = "qmp";
pub const GDB: &str = "gdb";
pub const CONSOLE: &str = "console";
pub const EVENTS: &str = "events";
pub const VNC: &str = "vnc";
/// The named pipe through which QEMU hands the console's output to the recorder.
pub const OUTPUT: &str = "output";

/// Makes a new folder, inside `preferred` if sockets work there. `None` on a system without Unix sockets.
#[cfg(unix)]
pub fn create(preferred: &Path) -> Result<Option<TempDir>> {
    use protocol::{Error, ErrorCode};

    let parents = [preferred.into(), std::env::temp_dir(), PathBuf::from("/tmp")];
    let folder = parents.iter().find_map(|parent| create_in(parent)).ok_or_else(|| {
        Error::new(ErrorCode::FAILED, "There is no private folder that can hold the guest's sockets")
            .hint("Set TMPDIR to a folder on a local disk that has a short path")
    })?;
    Ok(Some(folder))
}

#[cfg(not(unix))]
pub fn create(_: &Path) -> Result<Option<TempDir>> {
    Ok(None)
}

/// Makes a folder in `parent`, and returns it if it is private and a trial socket can be bound in it.
///
/// A socket's path can have only about 100 bytes, and some file systems have no sockets or ignore permissions.
#[cfg(unix)]
fn create_in(parent: &Path) -> Option<TempDir> {
    use std::os::unix::fs::PermissionsExt;

    const ONLY_OWNER: u32 = 0o700;
    let mut builder = tempfile::Builder::new();
    builder.prefix("amiga-").permissions(fs::Permissions::from_mode(ONLY_OWNER));
    let folder = builder.tempdir_in(std::path::absolute(parent).ok()?).ok()?;
    let is_private = folder.path().metadata().ok()?.permissions().mode() & 0o777 == ONLY_OWNER;
    // The console's socket has the longest name.
    let longest: PathBuf = folder.path().join(CONSOLE);
    std::os::unix::net::UnixListener::bind(longest.to_str()?).ok()?;
    fs::remove_file(longest).ok()?;
    is_private.then_some(folder)
}

/// Removes the sockets and the pipe, and then the folder unless something else is in it.
pub fn remove(folder: &Path) {
    let files: [PathBuf; 6] = [QMP, GDB, CONSOLE, EVENTS, VNC, OUTPUT].map(|name| folder.join(name));
    for file in files {
        let _ = fs::remove_file(file);
    }
    let _ = fs::remove_dir(folder);
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_is_too_long_for_a_socket_is_passed_over() {
        let short = tempfile::tempdir_in("/tmp").unwrap();
        let long = short.path().join("x".repeat(100));
        fs::create_dir(&long).unwrap();
        assert_eq!(create(short.path()).unwrap().unwrap().path().parent(), Some(short.path()));
        assert!(!create(&long).unwrap().unwrap().path().starts_with(&long));
        assert_eq!(fs::read_dir(&long).unwrap().count(), 0);
    }
}
