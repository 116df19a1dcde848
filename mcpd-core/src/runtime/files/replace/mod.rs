//! Replacing a file so that its old content survives any failure.
//!
//! AmigaDOS cannot rename onto an existing name. So the new content is written to a `.new` file and flushed, the old
//! file is renamed to `.old`, the new one is renamed into its place, and only then is the old one deleted. The name is
//! missing between the two renames. If the power fails there, a note in [`pending`] lets the next start put the old
//! file back.

mod batch;

use alloc::boxed::Box;
use alloc::ffi::CString;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use data_encoding::HEXLOWER;
use protocol::amiga::charset;
use protocol::messages::fs::Stamp;
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

pub use self::batch::{ReplacementBatch, WriteLocks};
use protocol::amiga::date::DateStamp;
use protocol::amiga::protection::{EXDF_ARCHIVE, EXDF_NO_DELETE, EXDF_NO_WRITE};

use super::pending::{self, Note};
use super::{capacity, flush, resolve};
use crate::base::dos_error::{DosError, DosResult, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{File, FileInfo, FileOpenMode, Files};

/// The most old versions of one file that can wait to be closed. They are numbered `.000` to `.999`.
const OPEN_OLD_VERSIONS: u32 = 1000;
/// The start of the name of each temporary file that the daemon puts beside a user's file.
pub(super) const PREFIX: &str = ".mcpd-";

/// A hash of a name that ignores letter case, as sixteen hexadecimal digits.
pub(super) fn fingerprint(name: &[u8]) -> String {
    let folded: Vec<u8> = name.iter().copied().map(charset::fold).collect();
    HEXLOWER.encode(&Sha256::digest(folded)[..8])
}

/// The two temporary files beside a file that is being replaced. Their names fit the 30 characters of the oldest file
/// systems.
pub struct Neighbours {
    /// Where the new content is written.
    pub new: Path,
    /// What the old file is renamed to.
    pub old: Path,
}

impl Neighbours {
    pub fn of(target: &Path) -> DosResult<Self> {
        let (_, name) = target.split_bytes().ok_or(DosError::OBJECT_WRONG_TYPE)?;
        Self::with_fingerprint(target, &fingerprint(name))
    }

    fn with_fingerprint(target: &Path, fingerprint: &str) -> DosResult<Self> {
        let (drawer, _) = target.split().ok_or(DosError::OBJECT_WRONG_TYPE)?;
        let mut neighbour = [PREFIX, fingerprint, ".new"].concat();
        let new = drawer.join(neighbour.as_bytes());
        neighbour.truncate(neighbour.len() - ".new".len());
        neighbour.push_str(".old");
        Ok(Self { new, old: drawer.join(neighbour.as_bytes()) })
    }

    /// Finishes or undoes an interrupted swap, so that `target` is whole and the `.old` file is gone.
    pub(super) fn recover(&self, files: &dyn Files, target: &Path) -> DosResult<()> {
        if files.examine(&self.old).found()?.is_none() {
            return Ok(());
        }
        let is_new_in_place = files.examine(target).found()?.is_some();
        if is_new_in_place { self.dispose_of_old(files) } else { files.rename(&self.old, target) }
    }

    /// Deletes the `.old` file or, if a program still has it open, gives it a numbered name to be deleted later.
    ///
    /// Left as `.old`, it would look like an interrupted swap and might one day be put back.
    fn dispose_of_old(&self, files: &dyn Files) -> DosResult<()> {
        let Err(mut error) = discard(files, &self.old) else { return Ok(()) };
        let stem = self.old.as_bytes().strip_suffix(b"old").unwrap_or_default();
        for number in 0..OPEN_OLD_VERSIONS {
            let litter = Path::from_bytes(&[stem, format!("{number:03}").as_bytes()].concat());
            // An earlier old version may have been closed by now.
            let _ = discard(files, &litter);
            match files.rename(&self.old, &litter) {
                Ok(()) => {
                    pending::add(files, &Note::Litter(litter));
                    return Ok(());
                }
                Err(DosError::OBJECT_EXISTS) => error = DosError::OBJECT_IN_USE,
                Err(other) => return Err(other),
            }
        }
        Err(error)
    }
}

/// The metadata of a file or drawer.
#[derive(Clone, Default)]
pub struct FileAttributes {
    pub protection: u32,
    pub comment: Vec<u8>,
    /// The date to set, or `None` to leave it alone.
    pub date: Option<DateStamp>,
}

impl FileAttributes {
    pub fn of(info: &FileInfo) -> Self {
        Self { protection: info.protection, comment: info.comment.clone(), date: Some(info.date) }
    }

    /// Converts the attributes in a request.
    pub fn from_wire(bits: u32, date: Option<&Stamp>, comment: &str) -> Result<Self> {
        let date = date.map(DateStamp::from);
        let comment = if comment.is_empty() { Vec::new() } else { text::encode_c("comment", comment)?.into_bytes() };
        Ok(Self { protection: bits, comment, date })
    }

    /// Sets the attributes, skipping those that the file system lacks. FAT and some network volumes have no comments or
    /// protection bits.
    pub fn apply(&self, files: &dyn Files, path: &Path) -> DosResult<()> {
        let ignore_unsupported = |result| match result {
            Err(DosError::ACTION_NOT_KNOWN | DosError::NOT_IMPLEMENTED) => Ok(()),
            other => other,
        };
        if !self.comment.is_empty() {
            let comment = CString::new(self.comment.clone()).unwrap_or_default();
            ignore_unsupported(files.set_comment(path, &comment))?;
        }
        if let Some(date) = self.date {
            ignore_unsupported(files.set_date(path, date))?;
        }
        ignore_unsupported(files.set_protection(path, self.protection))
    }
}

/// A replacement in progress. Dropping it before the commit deletes the new content and leaves the old.
pub struct Replacement<'a> {
    files: &'a dyn Files,
    target: Path,
    neighbours: Neighbours,
    /// The file that is being replaced, or `None` if the target does not exist yet.
    previous: Option<Box<FileInfo>>,
    /// The protection bits of the new content.
    protection: u32,
    /// Whether dropping this leaves the `.new` file alone.
    keep_new: bool,
    /// Whether dropping this leaves the note, because there is work left for the next start.
    keep_note: bool,
    /// Whether a note in [`pending`] has been written.
    has_note: bool,
}

impl<'a> Replacement<'a> {
    /// Starts to replace or create `target`. It must be a real path, and nobody else may be replacing it.
    pub fn begin(files: &'a dyn Files, target: &Path) -> Result<Self> {
        Self::begin_with(files, target, false)
    }

    /// Like [`begin`](Self::begin). With `force`, the old file is replaced even if its w or d bit forbids that.
    pub fn begin_with(files: &'a dyn Files, target: &Path, force: bool) -> Result<Self> {
        let prepare = || {
            let neighbours = Neighbours::of(target)?;
            neighbours.recover(files, target)?;
            match files.examine(target).found()? {
                Some(info) if info.is_drawer() => Err(DosError::OBJECT_WRONG_TYPE),
                previous if force => Ok((neighbours, previous)),
                Some(info) if info.protection & EXDF_NO_WRITE != 0 => Err(DosError::WRITE_PROTECTED),
                Some(info) if info.protection & EXDF_NO_DELETE != 0 => Err(DosError::DELETE_PROTECTED),
                previous => Ok((neighbours, previous)),
            }
        };
        let (neighbours, previous) = prepare().or_cannot("write", target)?;
        Ok(Self::new(files, target, neighbours, previous.map(Box::new)))
    }

    /// Starts to create `target`, which does not exist, in a drawer where no other call is writing. One `fingerprint`
    /// serves all such files, and saves hashing their names.
    pub fn begin_alone_in_drawer(files: &'a dyn Files, target: &Path, fingerprint: &str) -> Result<Self> {
        let neighbours = Neighbours::with_fingerprint(target, fingerprint).or_cannot("write", target)?;
        Ok(Self::new(files, target, neighbours, None))
    }

    fn new(files: &'a dyn Files, target: &Path, neighbours: Neighbours, previous: Option<Box<FileInfo>>) -> Self {
        Self {
            files,
            target: target.clone(),
            neighbours,
            previous,
            protection: 0,
            keep_new: false,
            keep_note: false,
            has_note: false,
        }
    }

    /// The file that is being replaced.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Where the new content goes.
    pub fn new_path(&self) -> &Path {
        &self.neighbours.new
    }

    /// Creates an empty file for the new content, in place of any earlier one.
    pub fn create(&self) -> Result<Box<dyn File + 'a>> {
        // Delete first: if the name were a link, opening it would overwrite the link's target.
        let new = &self.neighbours.new;
        discard(self.files, new)
            .and_then(|()| capacity::open(self.files, new, FileOpenMode::New))
            .or_cannot("write", &self.target)
    }

    /// The attributes that new content inherits: the old file's bits and comment, or `----rwed` for a new file.
    pub fn inherited(&self) -> FileAttributes {
        let Some(old) = &self.previous else { return FileAttributes::default() };
        FileAttributes { protection: old.protection & !EXDF_ARCHIVE, date: None, ..FileAttributes::of(old) }
    }

    /// The error for new content that has the wrong hash.
    pub fn mismatch(&self) -> Error {
        let message = format!("The new content of {} does not match its source when read back", self.target);
        let hint = "The file is unchanged. Repeat the copy when nothing writes the source, or check the disk";
        Error::new(ErrorCode::MISMATCH, message).about(self.target.to_string()).hint(hint)
    }

    /// Records the replacement in [`pending`], so that the next start can recover it.
    pub fn note(&mut self) {
        if !self.has_note {
            pending::add(self.files, &Note::Replacing(self.target.clone()));
            self.has_note = true;
        }
    }

    /// Leaves the partial content for a later write to resume.
    pub fn suspend(mut self) {
        self.note();
        let _ = flush(self.files, &self.target);
        self.keep_new = true;
        self.keep_note = true;
    }

    /// Puts the new content in place and flushes it. Close its file first. A handler also calls `Context::begin_swap`
    /// before this.
    pub fn commit(mut self, attributes: &FileAttributes) -> Result<()> {
        self.swap(attributes, true)
    }

    /// Like [`commit`](Self::commit), but flushes only if an old file is at risk. It is for one of many files, whose
    /// caller flushes at the end.
    fn commit_lazily(mut self, attributes: &FileAttributes) -> Result<()> {
        self.swap(attributes, self.previous.is_some())
    }

    /// Puts the new content in place and disposes of the old. With `durable`, the volume is flushed around the renames.
    fn swap(&mut self, attributes: &FileAttributes, durable: bool) -> Result<()> {
        if self.previous.is_some() {
            self.note();
        }
        let files = self.files;
        self.set_attributes(attributes)?;
        if durable {
            flush(files, &self.target)?;
        }
        self.exchange()?;
        if durable {
            flush(files, &self.target)?;
        }

        // The note is needed until the old file is gone from the disk.
        if self.keep_note && self.neighbours.dispose_of_old(files).is_ok() && flush(files, &self.target).is_ok() {
            self.keep_note = false;
        }
        Ok(())
    }

    fn set_attributes(&mut self, attributes: &FileAttributes) -> Result<()> {
        self.protection = attributes.protection;
        attributes.apply(self.files, &self.neighbours.new).or_cannot("set the attributes of", &self.target)
    }

    /// Renames the old file to `.old`, and the `.new` file to the target.
    fn exchange(&mut self) -> Result<()> {
        let files = self.files;
        let target = &self.target;
        let Neighbours { new, old } = &self.neighbours;
        if self.previous.is_some() {
            files.rename(target, old).or_cannot("replace", target)?;
            self.keep_note = true;
        }
        if let Err(error) = files.rename(new, target) {
            // Put the old file back. If that fails too, the note stays for the next start.
            if self.keep_note && files.rename(old, target).is_ok() {
                self.keep_note = false;
            }
            return Err(error.while_trying("write", target));
        }
        if self.protection & EXDF_ARCHIVE != 0 {
            // Renaming clears the archive bit. If setting it again fails, the only harm is one more backup.
            let _ = files.set_protection(target, self.protection);
        }
        // The `.new` file is gone, and another call may soon use its name, so `drop` must not delete it.
        self.keep_new = true;
        Ok(())
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        if !self.keep_new {
            let _ = discard(self.files, &self.neighbours.new);
        }
        if self.has_note && !self.keep_note {
            pending::remove(self.files, &Note::Replacing(self.target.clone()));
        }
    }
}

/// Deletes a file if it exists, whatever its protection bits. New content may already have those of a protected file.
pub fn discard(files: &dyn Files, path: &Path) -> DosResult<()> {
    match files.delete(path) {
        Err(error) if error.is_protection() => files.set_protection(path, 0).and_then(|()| files.delete(path)),
        deleted => deleted.found().map(drop),
    }
}

/// Replaces or creates a small file in one go.
pub fn with_bytes(files: &dyn Files, path: &Path, bytes: &[u8]) -> Result<()> {
    let replacement = Replacement::begin(files, &resolve(files, path).or_cannot("write", path)?)?;
    let mut file = replacement.create()?;
    file.write(bytes).and_then(|()| file.close()).or_cannot("write", path)?;
    let attributes = replacement.inherited();
    replacement.commit(&attributes)
}
