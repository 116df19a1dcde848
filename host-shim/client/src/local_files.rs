//! Saving a file on this computer, so that an old one stays until the new one is complete.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use protocol::{Error, ErrorCode, Result};

/// How much of a file's name goes into the name of its partial file.
const MAX_NAME_CHARS: usize = 100;

/// The error for a file of this computer. `verb` is what could not be done to it.
pub fn local_error(verb: &str, path: &Path, error: &io::Error) -> Error {
    let code = match error.kind() {
        io::ErrorKind::NotFound => ErrorCode::NOT_FOUND,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => ErrorCode::PROTECTED,
        io::ErrorKind::StorageFull => ErrorCode::DISK_FULL,
        _ => ErrorCode::FAILED,
    };
    let folder = std::env::current_dir().unwrap_or_default();
    Error::new(code, format!("Cannot {verb} {} on this computer: {error}", path.display()))
        .about(path.display().to_string())
        .hint(format!("Check local_path; a relative one starts in {}", folder.display()))
}

/// The file that a download is saved as. If `local_path` is a folder, the name from the Amiga is appended, provided
/// that it is a plain file name on this computer too.
pub fn destination(local_path: &str, remote_name: &str) -> Result<PathBuf> {
    let path = Path::new(local_path);
    if !path.is_dir() && !local_path.ends_with(std::path::is_separator) {
        return Ok(path.into());
    }
    let is_plain = Path::new(remote_name).components().eq([Component::Normal(remote_name.as_ref())]);
    if !is_plain || remote_name.contains(['\\', ':']) {
        let message = format!(
            "The Amiga's name {remote_name:?} is not a plain file name, and would lead to another place on this computer"
        );
        return Err(Error::invalid("local_path", message).hint("Give local_path a file name"));
    }
    let file = path.join(remote_name);
    crate::local_access::check(&file)?;
    Ok(file)
}

/// Writes a whole file.
pub fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut partial = PartialDownload::open(path, false)?;
    partial.file.write_all(bytes)?;
    partial.finish()
}

/// A hidden file beside the target, which the data goes into until it is complete.
pub struct PartialDownload {
    /// The open file, which is locked against other downloads.
    pub file: File,
    /// The path of the hidden file.
    pub path: PathBuf,
    /// The file that it is to replace.
    pub target: PathBuf,
}

impl PartialDownload {
    /// Opens the partial file for `target`, which starts empty without `resume`.
    /// With `resume` it keeps what an earlier call left, or if that is nothing, starts as a copy of `target`.
    pub fn open(target: &Path, resume: bool) -> io::Result<Self> {
        // A link is written through, and a device must never be renamed over.
        let target = fs::canonicalize(target).or_else(|_| std::path::absolute(target))?;
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not an ordinary file"));
        }

        let (folder, name) = target.parent().zip(target.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
        fs::create_dir_all(folder)?;
        let short_name: String = name.to_string_lossy().chars().take(MAX_NAME_CHARS).collect();
        let path = folder.join(format!(".{short_name}.amiga-fleet-part"));
        if path.is_symlink() {
            return Err(io::Error::other(format!("{} is a link; remove it", path.display())));
        }
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another download is writing it"));
        }

        if !resume {
            file.set_len(0)?;
        } else if existing.is_some() && file.metadata()?.len() == 0 {
            io::copy(&mut File::open(&target)?, &mut file)?;
        }
        Ok(Self { file, path, target })
    }

    /// Puts it in the place of its target.
    pub fn finish(self) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.target) {
            self.file.set_permissions(old.permissions())?;
        }
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_the_amiga_cannot_leave_the_folder() {
        assert_eq!(destination("out/", "a b.info").unwrap(), Path::new("out/a b.info"));
        for name in ["..", ".", "", "../x", "/etc/x", "a/b", "..\\x", "C:x"] {
            assert!(destination("out/", name).is_err(), "{name}");
        }
    }
}
