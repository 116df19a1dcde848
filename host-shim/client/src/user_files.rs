//! Replacing a user's file atomically, with a backup of the old one.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// The longest file that is read. Claude Code's can be large, since it holds its history.
const LONGEST_FILE: u64 = 64 << 20;

/// A file's bytes, or nothing if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let cannot = || format!("Cannot read {}", path.display());
    // The kind is checked first, since opening a pipe would wait for a writer.
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.with_context(cannot)?,
    };
    ensure!(metadata.is_file(), "{} is a folder or a device, not a file.", path.display());
    ensure!(metadata.len() <= LONGEST_FILE, "{} is longer than {LONGEST_FILE} bytes.", path.display());
    let mut bytes = Vec::new();
    fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)).with_context(cannot)?;
    Ok(Some(bytes))
}

/// A complete temporary file beside the file that it is to replace. Only its owner can read it.
pub struct PendingFile {
    file: NamedTempFile,
    destination: PathBuf,
}

impl PendingFile {
    /// Writes the new content of the file at `path`.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let stage = || {
            let destination = follow_link(path)?;
            let file = write_beside(&destination, bytes)?;
            io::Result::Ok(Self { file, destination })
        };
        stage().with_context(|| format!("Cannot write {}", path.display()))
    }

    /// The temporary file's path.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Replaces the file, and returns the path of its backup. It fails if the file no longer holds `old`, the content that was read.
    pub fn commit(self, old: Option<&[u8]>) -> Result<Option<PathBuf>> {
        let shown = self.destination.display();
        ensure!(read(&self.destination)?.as_deref() == old, "{shown} has changed meanwhile. Run --init again.");
        let backup = old.map(|old| keep_copy(&self.destination, old)).transpose();
        let backup = backup.with_context(|| format!("Cannot keep a copy of {shown}"))?;
        self.file.persist(&self.destination).with_context(|| format!("Cannot replace {shown}"))?;
        Ok(backup)
    }
}

/// The file that `path` leads to, even if it does not exist yet. A link is kept, and its target is replaced.
fn follow_link(path: &Path) -> io::Result<PathBuf> {
    if let Ok(existing) = fs::canonicalize(path) {
        return Ok(existing);
    }
    match fs::read_link(path) {
        Ok(target) => std::path::absolute(path.with_file_name(target)),
        Err(_) => std::path::absolute(path),
    }
}

/// Writes a temporary file in the folder of `path`.
fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Writes a backup under the first free number. An earlier one may hold the only copy of a key, so none is replaced.
fn keep_copy(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let copy = names.find(|name| fs::symlink_metadata(name).is_err()).unwrap_or_default();
    write_beside(path, bytes)?.persist_noclobber(&copy)?;
    Ok(copy)
}
