//! Replacing many files on one volume together. The steps are those for a single file, but each flush covers them all.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::fs::TreeFailure;

use super::{FileAttributes, Replacement};
use crate::base::path::Path;
use crate::platform::Platform;
use crate::runtime::files::flush;
use crate::runtime::files::pending::{self, Note};

/// The most files in a batch.
const MAX_FILES: usize = 64;
/// The most bytes in a batch. Old and new content both take disk space until the batch is committed.
const MAX_BYTES: u64 = 4 << 20;
/// A generous guess at the room that a file takes on a disk besides its content.
const FILE_OVERHEAD: u64 = 4096;

/// The file locks that a batch needs. A worker's context implements them; see `worker::file_locks` for each method.
pub trait WriteLocks {
    fn claim(&mut self, real: &Path) -> Result<()>;
    fn try_claim_more(&mut self, real: &Path) -> bool;
    fn begin_swap(&mut self);
    fn release_claims(&mut self);
}

/// New content that is complete, and waits to be swapped in.
struct StagedReplacement<'a> {
    /// The file's name for the report of failures.
    name: String,
    replacement: Replacement<'a>,
}

/// Replacements that are committed together.
#[derive(Default)]
pub struct ReplacementBatch<'a> {
    staged: Vec<StagedReplacement<'a>>,
    /// The number of files written since the first one was staged, including files that replace nothing.
    files: usize,
    /// The bytes that further files may take before the batch must be committed, which frees the old versions.
    room: u64,
    /// The replacements that failed after they were added.
    pub failures: Vec<TreeFailure>,
}

impl<'a> ReplacementBatch<'a> {
    /// Claims the path of the next file. The batch is committed first if that file does not fit into it, or if
    /// another call waits for one of its files.
    pub fn claim(&mut self, locks: &mut impl WriteLocks, path: &Path, size: u64) -> Result<()> {
        if self.has_room_for(path, size) && locks.try_claim_more(path) {
            self.files += 1;
            self.room -= size + FILE_OVERHEAD;
            return Ok(());
        }
        self.commit(locks);
        locks.claim(path)
    }

    /// Whether no replacement waits to be swapped in.
    pub fn is_empty(&self) -> bool {
        self.staged.is_empty()
    }

    fn has_room_for(&self, path: &Path, size: u64) -> bool {
        let is_on_volume = |first: &StagedReplacement<'_>| first.replacement.target.root().is_same(&path.root());
        self.files < MAX_FILES
            && size.saturating_add(FILE_OVERHEAD) <= self.room
            && self.staged.first().is_some_and(is_on_volume)
    }

    /// Stages a replacement whose new content is closed and whose target has been claimed. A file that replaces nothing
    /// is put in place at once.
    pub fn add(
        &mut self,
        os: &dyn Platform,
        name: &str,
        mut replacement: Replacement<'a>,
        attributes: &FileAttributes,
    ) -> Result<()> {
        if replacement.previous.is_none() {
            return replacement.commit_lazily(attributes);
        }
        replacement.set_attributes(attributes)?;
        let target = &replacement.target;
        pending::write(os, &Note::Replacing(target.clone()));
        replacement.has_note = true;
        if self.staged.is_empty() {
            // Half of what is free leaves a margin for large blocks and for other programs. The volume may be RAM:.
            let free = os.disk_space(&target.root()).map_or(0, |space| space.free).min(os.free_memory());
            self.files = 1;
            self.room = MAX_BYTES.min(free / 2);
        }
        self.staged.push(StagedReplacement { name: name.into(), replacement });
        Ok(())
    }

    /// Swaps the staged files in, deletes their old versions, and ends their claims.
    pub fn commit(&mut self, locks: &mut impl WriteLocks) {
        let Some(first) = self.staged.first() else { return };
        let files = first.replacement.files;
        // Any path on the volume will do for flushing it.
        let volume = first.replacement.target.clone();

        // The notes and the new content must be on the disk before anything is renamed.
        pending::flush(files, &Note::Replacing(volume.clone()));
        let flushed = flush(files, &volume);

        locks.begin_swap();
        let mut exchanged = Vec::new();
        for StagedReplacement { name, mut replacement } in self.staged.drain(..) {
            match flushed.clone().and_then(|_| replacement.exchange()) {
                Ok(()) => exchanged.push(replacement),
                Err(error) => self.failures.push(TreeFailure { path: name, error }),
            }
        }

        // If a flush fails, the notes stay and the next start finishes the work.
        if flush(files, &volume).is_ok() {
            // A replacement whose old version cannot be disposed of drops out here, and so keeps its note.
            exchanged.retain(|replacement| replacement.neighbours.dispose_of_old(files).is_ok());
            if flush(files, &volume).is_ok() {
                for replacement in &mut exchanged {
                    replacement.keep_note = false;
                }
            }
        }

        // Dropping them removes their notes, which has to happen while the claims last.
        drop(exchanged);
        locks.release_claims();
    }
}
