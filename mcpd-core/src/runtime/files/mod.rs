//! File operations that take several DOS calls, shared by the services and the daemon's own storage.
//!
//! Which paths a caller may touch is decided in `services::fs`.

pub(crate) mod capacity;
pub(crate) mod leftovers;
pub(crate) mod pending;
pub(crate) mod replace;
pub(crate) mod volumes;

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, DosResult, Explain};
use crate::base::errors::short_of_memory;
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{File, FileInfo, FileOpenMode, Files};

/// Allocates a zeroed buffer. Fails with `BUSY` if there is no memory for it.
pub fn buffer(length: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(length).map_err(|_| short_of_memory())?;
    amiga_bulk::resize(&mut buffer, length);
    Ok(buffer)
}

/// Reads until the buffer is full or the file ends. Returns the number of bytes read.
pub fn fill(file: &mut dyn File, buffer: &mut [u8]) -> DosResult<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read(&mut buffer[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// Reads at most `length` bytes from `offset` on. Also returns the size of the whole file.
pub fn read_range(files: &dyn Files, path: &Path, offset: u64, length: u64) -> Result<(Vec<u8>, u64)> {
    let mut file = files.open(path, FileOpenMode::Existing).or_cannot("open", path)?;
    let size = file.size().or_cannot("measure", path)?;
    let mut bytes = buffer(size.saturating_sub(offset).min(length) as usize)?;
    // Seeking past the end fails.
    if !bytes.is_empty() {
        let count = file.seek(offset).and_then(|()| fill(&mut *file, &mut bytes)).or_cannot("read", path)?;
        bytes.truncate(count);
    }
    Ok((bytes, size))
}

/// Reads a whole file. Fails if it has more than `max_size` bytes.
pub fn read_whole(files: &dyn Files, path: &Path, max_size: u64) -> Result<Vec<u8>> {
    let (bytes, size) = read_range(files, path, 0, max_size)?;
    if size > max_size {
        let message = format!("{path} has {size} bytes, and the limit is {max_size}");
        return Err(Error::new(ErrorCode::FAILED, message).about(path.to_string()));
    }
    Ok(bytes)
}

/// Creates or overwrites a file whose old content does not matter.
pub fn write_scratch(files: &dyn Files, path: &Path, bytes: &[u8]) -> DosResult<()> {
    // Delete first: if the name were a link, opening it would overwrite the link's target.
    files.delete(path).found()?;
    let mut file = files.open(path, FileOpenMode::New)?;
    file.write(bytes)?;
    file.close()
}

/// Makes one drawer, as `----rwed`. With the bits that it inherits from its parent, it might refuse to be deleted.
pub fn make_drawer(files: &dyn Files, path: &Path) -> DosResult<()> {
    files.make_drawer(path)?;
    // Not every file system has protection bits.
    let _ = files.set_protection(path, 0);
    Ok(())
}

/// Makes a drawer and its missing parents.
pub fn make_drawers(files: &dyn Files, path: &Path) -> Result<()> {
    let mut missing = Vec::new();
    let mut drawer = path.clone();
    loop {
        match (files.examine(&drawer).found().or_cannot("examine", &drawer)?, drawer.split()) {
            (Some(info), _) if info.is_drawer() => break,
            (None, Some((parent, _))) => {
                missing.push(drawer);
                drawer = parent;
            }
            _ => return Err(DosError::OBJECT_WRONG_TYPE.while_trying("make a drawer at", &drawer)),
        }
    }

    for drawer in missing.iter().rev() {
        match make_drawer(files, drawer) {
            // Another call got there first.
            Err(DosError::OBJECT_EXISTS) if files.examine(drawer).is_ok_and(|info| info.is_drawer()) => {}
            made => made.or_cannot("make the drawer", drawer)?,
        }
    }
    Ok(())
}

/// Flushes the volume that `path` is on. Returns false if its file system does not support flushing.
pub fn flush(files: &dyn Files, path: &Path) -> Result<bool> {
    match files.flush(&path.root()) {
        Ok(()) => Ok(true),
        Err(DosError::ACTION_NOT_KNOWN | DosError::NOT_IMPLEMENTED | DosError(0)) => Ok(false),
        Err(error) => Err(error.while_trying("flush the volume of", path)),
    }
}

/// Finds an object's entry by listing its drawer. Unlike `examine`, this shows a link as a link.
pub fn entry_of(files: &dyn Files, path: &Path) -> Option<FileInfo> {
    let (drawer, name) = path.split()?;
    files.list(&drawer).ok()?.map_while(DosResult::ok).find(|entry| text::same_name(&entry.name, name))
}

/// Whether anything has this name, even a link whose target is missing.
pub fn name_exists(files: &dyn Files, path: &Path) -> bool {
    files.examine(path).is_ok() || entry_of(files, path).is_some()
}

/// The real path of an object. The handler of `ENV:` may be unable to name a lock, and a path there is then returned as
/// it is.
pub fn real_path(files: &dyn Files, path: &Path) -> DosResult<Path> {
    match files.real_path(path) {
        Err(_) if path.root().is_same(&Path::from_bytes(b"ENV:")) => files.examine(path).map(|_| path.clone()),
        named => named,
    }
}

/// The real path of an object that need not exist: that of its nearest existing drawer, and then the rest.
pub fn resolve(files: &dyn Files, path: &Path) -> DosResult<Path> {
    // The names below `existing`, the last one first.
    let mut names: Vec<Vec<u8>> = Vec::new();
    let mut existing = path.clone();
    loop {
        match (real_path(files, &existing), existing.split()) {
            (Ok(real), _) => return Ok(names.iter().rev().fold(real, |path, name| path.join(name))),
            (Err(error), Some((parent, name))) if error.is_not_found() || error == DosError::OBJECT_IN_USE => {
                names.push(name.to_vec());
                existing = parent;
            }
            (Err(error), _) => return Err(error),
        }
    }
}
