//! The two files that capture a job's output and errors: reading them as one text, and keeping them from growing.

use alloc::vec::Vec;

use protocol::Result;
use protocol::amiga::protection::EXDF_NO_WRITE;

use super::streams::{Interleaving, JobStream, Sizes};
use crate::base::dos_error::{DosResult, Explain};
use crate::base::path::Path;
use crate::platform::Files;
use crate::runtime::files;
use crate::runtime::worker::Context;

/// The files that a job prints to. Scripts and the daemon's own work never create the one for errors.
#[derive(Clone)]
pub struct JobFiles {
    pub job: u32,
    pub output: Path,
    pub errors: Path,
}

/// A snapshot of how much a job has printed, from which its text can be read.
pub struct Printed {
    files: JobFiles,
    order: Interleaving,
}

impl JobFiles {
    /// Tries to delete both files. One that cannot be deleted now is deleted with the job's record.
    pub fn delete(&self, os: &dyn Files) {
        let _ = os.delete(&self.output);
        let _ = os.delete(&self.errors);
    }

    /// Takes a snapshot of the files' sizes. If there are errors, the hub decides where they go in the text.
    pub fn measure(self, context: &mut Context<'_>, has_ended: bool) -> Result<Printed> {
        let os = context.os;
        let output_size = || os.examine(&self.output).map(|info| info.size).or_cannot("read", &self.output);
        let mut sizes = Sizes { output: output_size()?, errors: os.examine(&self.errors).map_or(0, |info| info.size) };
        let mut order = Interleaving::default();
        if sizes.errors == 0 {
            order.extend(sizes, has_ended);
        } else {
            // Measure again: another call may have read more output meanwhile, and no error may be placed before that.
            sizes.output = output_size()?;
            let job = self.job;
            order = context.tables(move |tables| tables.jobs.interleave(job, sizes, has_ended))?;
        }
        Ok(Printed { files: self, order })
    }
}

impl Printed {
    pub fn sizes(&self) -> Sizes {
        self.order.placed()
    }

    /// Reads at most `length` bytes of the combined text, from `offset` on.
    pub fn read(&self, os: &dyn Files, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for (stream, part) in self.order.parts(offset..offset.saturating_add(length)) {
            let file = if stream == JobStream::Output { &self.files.output } else { &self.files.errors };
            let (mut bytes, _) = files::read_range(os, file, part.start, part.end - part.start)?;
            if text.is_empty() {
                text = bytes;
            } else {
                text.append(&mut bytes);
            }
        }
        Ok(text)
    }
}

/// Makes every further write to the file fail, even through a handle that is already open.
///
/// A program cannot be forced to stop, and its open file can be neither deleted nor safely truncated. But a file system
/// checks the file's protection at each write, so this limits even a program that ignores every break.
pub fn forbid_writes(files: &dyn Files, output: &Path) -> DosResult<()> {
    files.set_protection(output, EXDF_NO_WRITE)
}

/// Undoes [`forbid_writes`].
pub fn allow_writes(files: &dyn Files, output: &Path) -> DosResult<()> {
    files.set_protection(output, 0)
}
