//! Checks for names and files that are too long for their file system. Older file systems accept both without an error.
//!
//! SFS truncates a long name, which may then name another file. FFS and SFS let a size wrap around at 2 or 4 GiB.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::ToString;

use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, DosResult};
use crate::base::path::Path;
use crate::platform::{File, FileInfo, FileOpenMode, Files};

/// A name length that every writable file system supports.
const SHORT_NAME: usize = 30;

/// Fails if a name on the path is longer than its file system allows.
pub fn require_whole_names(files: &dyn Files, path: &Path) -> Result<()> {
    let bytes = path.split_root().1;
    if bytes.len() <= SHORT_NAME || bytes.split(|byte| *byte == b'/').all(|name| name.len() <= SHORT_NAME) {
        return Ok(());
    }
    let mut rest = path.clone();
    while let Some((drawer, name)) = rest.split() {
        if name.len() > SHORT_NAME {
            // A link or an assign may lead to another volume.
            let volume = super::resolve(files, &drawer).unwrap_or_else(|_| drawer.clone()).root();
            if let Some(longest) = files.longest_name(&volume)
                && name.len() > longest as usize
            {
                let message =
                    format!("{path} has a name of {} characters, and its volume allows {longest}", name.len());
                return Err(Error::new(ErrorCode::INVALID_PARAMS, message)
                    .about(path.to_string())
                    .hint("Use a shorter name, or another volume"));
            }
        }
        rest = drawer;
    }
    Ok(())
}

/// Opens a file for writing, with size checks. `OBJECT_TOO_LARGE` is returned by a write that would exceed the file
/// system's stated limit, and by `close` if the file ends up shorter than what was written.
pub fn open<'a>(files: &'a dyn Files, real: &Path, mode: FileOpenMode) -> DosResult<Box<dyn File + 'a>> {
    let file = files.open(real, mode)?;
    Ok(Box::new(SizeChecked { files, path: real.clone(), file, position: 0, largest: None }))
}

/// The file that [`open`] returns.
struct SizeChecked<'a> {
    files: &'a dyn Files,
    path: Path,
    file: Box<dyn File + 'a>,
    position: u64,
    /// The file system's limit on a file's size, cached after the first query.
    largest: Option<u64>,
}

/// A size that every file system supports. Files up to this size are not checked, which saves DOS calls.
const SMALL_FILE: u64 = 64 << 10;

impl File for SizeChecked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> DosResult<usize> {
        let count = self.file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }

    fn write(&mut self, bytes: &[u8]) -> DosResult<()> {
        let end = self.position + bytes.len() as u64;
        if end > SMALL_FILE {
            let query_limit = || self.files.largest_file(&self.path.root()).unwrap_or(u64::MAX);
            if end > *self.largest.get_or_insert_with(query_limit) {
                return Err(DosError::OBJECT_TOO_LARGE);
            }
        }
        self.file.write(bytes)?;
        self.position = end;
        Ok(())
    }

    fn seek(&mut self, position: u64) -> DosResult<()> {
        self.file.seek(position)?;
        self.position = position;
        Ok(())
    }

    fn size(&mut self) -> DosResult<u64> {
        self.file.size()
    }

    fn examine(&mut self) -> DosResult<FileInfo> {
        self.file.examine()
    }

    fn close(self: Box<Self>) -> DosResult<()> {
        self.file.close()?;
        if self.position > SMALL_FILE && self.files.examine(&self.path)?.size < self.position {
            return Err(DosError::OBJECT_TOO_LARGE);
        }
        Ok(())
    }
}
