//! Replacing a user's file so that neither a failure nor a change of mind loses the old one.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// Claude Code's file, which holds its history, is the longest that we read.
const LONGEST_FILE: u64 = 64 << 20;

/// A file's bytes, or nothing if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let (mut bytes, cannot) = (Vec::new(), || format!("Cannot read {}", path.display()));
    // Looked at first, since opening a pipe would wait for a writer.
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.with_context(cannot)?,
    };
    ensure!(metadata.is_file(), "{} is a folder or a device, not a file.", path.display());
    ensure!(metadata.len() <= LONGEST_FILE, "{} is longer than {LONGEST_FILE} bytes.", path.display());
    fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)).with_context(cannot)?;
    Ok(Some(bytes))
}

/// The new content, complete and beside the old. Only its owner can read it.
pub struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let stage = || {
            // A link is written through.
            let not_yet_there =
                |_| std::path::absolute(fs::read_link(path).map_or(path.into(), |to| path.with_file_name(to)));
            let destination = fs::canonicalize(path).or_else(not_yet_there)?;
            let file = neighbour(&destination, bytes)?;
            io::Result::Ok(Self { file, destination })
        };
        stage().with_context(|| format!("Cannot write {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Takes the place of `old`, what the file held when it was read, and says where the copy of that is.
    pub fn commit(self, old: Option<&[u8]>) -> Result<()> {
        let shown = self.destination.display();
        ensure!(read(&self.destination)?.as_deref() == old, "{shown} has changed meanwhile. Run --init again.");
        if let Some(old) = old {
            let copy = keep_copy(&self.destination, old).with_context(|| format!("Cannot keep a copy of {shown}"))?;
            say!("The earlier file is kept as {}.", copy.display());
        }
        self.file.persist(&self.destination).map(drop).with_context(|| format!("Cannot replace {shown}"))
    }
}

fn neighbour(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| file)
}

/// An earlier copy may hold the only record of a key, so none is replaced.
fn keep_copy(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let copy = names.find(|name| fs::symlink_metadata(name).is_err()).unwrap_or_default();
    neighbour(path, bytes)?.persist_noclobber(&copy)?;
    Ok(copy)
}
