//! Folders that other users of this computer cannot enter.
//!
//! On Windows the user's profile, which holds the state and temporary folders, is private already.

use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

#[cfg(unix)]
const ONLY_OWNER: u32 = 0o700;

fn builder() -> fs::DirBuilder {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, ONLY_OWNER);
    builder
}

/// Makes a folder that must not exist yet.
pub fn create(path: &Path) -> io::Result<()> {
    builder().create(path)
}

/// Makes a folder and those above it, as far as they are missing.
pub fn create_all(path: &Path) -> io::Result<()> {
    builder().recursive(true).create(path)
}

/// Creates a folder if it is missing, and in any case closes it to other users.
pub fn ensure(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(ONLY_OWNER))?;
    Ok(())
}

/// A private temporary folder. Those that `tempfile` makes by default are readable by everybody.
pub fn temporary() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(ONLY_OWNER));
    builder.prefix("amiga-fleet-").tempdir()
}

/// Whether a file's mode gives its group or everybody any right.
#[cfg(unix)]
pub fn is_open_to_others(path: &Path) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & 0o077 != 0)
}

/// Always false here, since a file has no mode to check.
#[cfg(not(unix))]
pub fn is_open_to_others(_: &Path) -> io::Result<bool> {
    Ok(false)
}
