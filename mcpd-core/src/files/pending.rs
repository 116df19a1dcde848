//! Notes of replacements under way, so that a crash leaves neither a missing file nor litter.
//!
//! Each is a small file in the daemon's drawer: a line with the format's version, then the path being replaced.

use alloc::vec::Vec;

use super::replace::{Neighbours, discard, fingerprint};
use crate::dos_error::{DosResult, Explain};
use crate::path::{MAX_DOS_PATH, Path};
use crate::platform::Files;
use crate::{config, limits};

const HEADER: &[u8] = b"MCPd pending 1\n";
const NOTES_PER_SWEEP: usize = 1024;

fn drawer() -> Path {
    config::drawer().join(b"Pending")
}

fn note_for(target: &Path) -> Path {
    drawer().join(fingerprint(target.as_bytes()).as_bytes())
}

/// A full or write-protected `SYS:` must not stop work on other volumes, so failure is not an error. The old file
/// then still survives a crash beside its name, and the next write to that name puts it back.
pub(super) fn add(files: &dyn Files, target: &Path) {
    let note = note_for(target);
    let write = || super::write_scratch(files, &note, &[HEADER, target.as_bytes(), b"\n"].concat());
    if write().or_else(|_| files.make_drawer(&drawer()).and_then(|()| write())).is_ok() {
        let _ = super::flush(files, &note);
    }
}

pub(super) fn remove(files: &dyn Files, target: &Path) {
    let _ = files.delete(&note_for(target));
}

/// The files that have a note.
pub fn targets(files: &dyn Files) -> Vec<Path> {
    let notes = files.list(&drawer()).into_iter().flatten().map_while(Result::ok).take(NOTES_PER_SWEEP);
    let notes: Vec<Path> = notes.map(|note| drawer().join(&note.name)).collect();
    let target_of = |note: &Path| {
        let text = super::read_whole(files, note, (HEADER.len() + MAX_DOS_PATH) as u64).ok()?;
        if HEADER.starts_with(&text) {
            // It was cut short while being written, which is before anything was renamed.
            let _ = files.delete(note);
        }
        Some(Path::from_latin1(text.strip_prefix(HEADER)?.strip_suffix(b"\n")?))
    };
    notes.iter().filter_map(target_of).collect()
}

/// Puts right what a crash left of replacing `target`, and deletes its partial content once that is old.
/// Nobody may be replacing it now. On failure, such as a disk that is not inserted, the note stays.
pub fn settle(files: &dyn Files, target: &Path) -> DosResult<()> {
    let neighbours = Neighbours::of(target)?;
    neighbours.recover(files, target)?;
    let age = |date: crate::date::DateStamp| (files.now().minutes() - date.minutes()).abs();
    let is_fresh = files.examine(&neighbours.new).found()?.is_some_and(|new| age(new.date) < limits::PARTIAL_MINUTES);
    if !is_fresh {
        discard(files, &neighbours.new)?;
    }
    if super::flush(files, target).is_ok() && !is_fresh {
        remove(files, target);
    }
    Ok(())
}
