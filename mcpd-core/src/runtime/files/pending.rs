//! A journal of file replacements in progress, so that a crash leaves neither a missing file nor stray temporary files.
//!
//! Each note is a small file: a header line with its kind and the format's version, then a line with a path.

use alloc::vec::Vec;

use super::leftovers;
use super::replace::{Neighbours, discard, fingerprint};
use crate::base::dos_error::{DosResult, Explain};
use crate::base::path::{MAX_DOS_PATH, Path};
use crate::base::places::config_drawer;
use crate::platform::Files;

/// The header line of a [`Note::Replacing`].
const REPLACING: &[u8] = b"MCPd pending 1\n";
/// The header line of a [`Note::Litter`].
const LITTER: &[u8] = b"MCPd litter 1\n";
/// The start of a note's file name. The fingerprint of its path follows.
const NOTE_PREFIX: &[u8] = b"MCPd-note-";
/// The most notes that [`notes`] reads from one drawer.
const NOTES_PER_SWEEP: usize = 1024;

/// A record of unfinished work on one file.
pub enum Note {
    /// This file is being replaced.
    Replacing(Path),
    /// This file is to be deleted once nothing has it open.
    Litter(Path),
}

/// The drawer for notes that must survive a restart.
fn on_disk() -> Path {
    config_drawer().join(b"Pending")
}

/// The drawer for notes about files in `RAM:`.
fn in_memory() -> Path {
    Path::from_bytes(b"T:")
}

impl Note {
    /// The file that the note is about.
    pub fn path(&self) -> &Path {
        let (Self::Replacing(path) | Self::Litter(path)) = self;
        path
    }

    /// The file that stores the note. A note about `RAM:` is kept in memory too: the file does not survive a power cut
    /// anyway, and deploying there should not cost a write to the boot disk.
    fn file(&self) -> Path {
        let drawer = if self.path().is_within(&Path::from_bytes(b"RAM:")) { in_memory() } else { on_disk() };
        drawer.join(&[NOTE_PREFIX, fingerprint(self.path().as_bytes()).as_bytes()].concat())
    }

    /// Reads a note. Returns `None` if the file is not a valid and trustworthy note.
    fn read(files: &dyn Files, file: &Path) -> Option<Self> {
        let text = super::read_whole(files, file, (REPLACING.len() + MAX_DOS_PATH) as u64).ok()?;
        if text.is_empty() {
            // The power failed while it was being written, which is before anything was renamed.
            let _ = files.delete(file);
        }
        let path_after = |header| Some(Path::from_bytes(text.strip_prefix(header)?.strip_suffix(b"\n")?));
        let note = match path_after(REPLACING) {
            Some(path) => Self::Replacing(path),
            None => Self::Litter(path_after(LITTER)?),
        };
        if note.file() != *file {
            return None;
        }

        // Anyone can write to T:, so a note there counts only if its path really leads into RAM:.
        let is_trusted = file.is_within(&on_disk())
            || super::resolve(files, note.path()).is_ok_and(|real| real.is_same(note.path()));
        is_trusted.then_some(note)
    }
}

/// Writes a note and flushes it.
///
/// Failure is ignored, since a full or write-protected `SYS:` must not stop work on other volumes. Without a note, the
/// old file still survives a crash under its `.old` name, and the next write to the file puts it back.
pub(super) fn add(files: &dyn Files, note: &Note) {
    if write(files, note) {
        flush(files, note);
    }
}

/// Writes a note without flushing it. Returns whether that worked.
pub(super) fn write(files: &dyn Files, note: &Note) -> bool {
    let file = note.file();
    let header = match note {
        Note::Replacing(_) => REPLACING,
        Note::Litter(_) => LITTER,
    };
    let write = || super::write_scratch(files, &file, &[header, note.path().as_bytes(), b"\n"].concat());
    if write().is_ok() {
        return true;
    }
    // The drawer for notes may not exist yet.
    files.make_drawer(&on_disk()).is_ok() && write().is_ok()
}

/// Flushes the volume that stores `note`. One flush covers all notes about files on the same volume.
pub(super) fn flush(files: &dyn Files, note: &Note) {
    let _ = super::flush(files, &note.file());
}

pub(super) fn remove(files: &dyn Files, note: &Note) {
    let _ = files.delete(&note.file());
}

/// Reads the stored notes.
pub fn notes(files: &dyn Files) -> Vec<Note> {
    let mut found = Vec::new();
    for drawer in [on_disk(), in_memory()] {
        let Ok(entries) = files.list(&drawer) else { continue };
        let entries = entries.map_while(Result::ok);
        let notes = entries.filter(|entry| entry.name.starts_with(NOTE_PREFIX)).take(NOTES_PER_SWEEP);
        found.extend(notes.map(|entry| drawer.join(&entry.name)));
    }
    found.iter().filter_map(|file| Note::read(files, file)).collect()
}

/// Updates the notes about files in a drawer that has been renamed. `from` and `to` are real paths.
pub fn follow_rename(files: &dyn Files, notes: Vec<Note>, from: &Path, to: &Path) {
    for note in notes {
        if note.path().is_within(from) {
            let below_drawer = &note.path().as_bytes()[from.as_bytes().len()..];
            let path = Path::from_bytes(&[to.as_bytes(), below_drawer].concat());
            let moved = match note {
                Note::Replacing(_) => Note::Replacing(path),
                Note::Litter(_) => Note::Litter(path),
            };
            remove(files, &note);
            add(files, &moved);
        }
    }
}

/// Finishes or undoes the work that a note records, and removes the note once nothing is left to do.
///
/// Partial content is kept for resuming until it expires, and so is its note. The note also stays on failure, such as a
/// disk that is not inserted. Nobody may be replacing the file meanwhile.
pub fn recover(files: &dyn Files, note: &Note) -> DosResult<()> {
    let to_delete = match note {
        Note::Litter(litter) => Some(litter.clone()),
        Note::Replacing(target) => {
            let neighbours = Neighbours::of(target)?;
            neighbours.recover(files, target)?;
            match files.examine(&neighbours.new).found()? {
                Some(partial) if !leftovers::has_expired(files, &partial) => None,
                _ => Some(neighbours.new),
            }
        }
    };
    if let Some(path) = &to_delete {
        discard(files, path)?;
    }
    let is_flushed = super::flush(files, note.path()).is_ok();
    if is_flushed && to_delete.is_some() {
        remove(files, note);
    }
    Ok(())
}
