//! The counts and failures that a copy has accumulated.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::fs::TreeEntry;
use protocol::{Error, Result};

/// The most failures, and the most left-out objects, that are kept in detail. Further ones are only counted.
const MAX_FAILURES_KEPT: usize = 100;
const MAX_LEFT_OUT_KEPT: usize = 10;

#[derive(Default)]
pub struct CopyOutcome {
    /// Files whose content was written.
    pub written: u64,
    /// Files whose content was right already.
    pub unchanged: u64,
    /// The total size of the written and the unchanged files.
    pub bytes: u64,
    /// How many paths to keep in `names`.
    pub names_wanted: usize,
    /// The paths of the first written or unchanged files.
    pub names: Vec<String>,
    /// The number of objects that were skipped.
    pub left_out: u64,
    /// The paths of the first skipped objects, each with its reason.
    pub left_out_names: Vec<String>,
    pub failure_count: u64,
    /// The first failures.
    pub failures: Vec<Error>,
}

impl CopyOutcome {
    pub(super) fn count_written(&mut self, file: &TreeEntry) {
        self.written += 1;
        self.count(file);
    }

    pub(super) fn count_unchanged(&mut self, file: &TreeEntry) {
        self.unchanged += 1;
        self.count(file);
    }

    fn count(&mut self, file: &TreeEntry) {
        self.bytes += file.size;
        if self.names.len() < self.names_wanted {
            self.names.push(file.path.clone());
        }
    }

    pub(super) fn leave_out(&mut self, path: &str, reason: &str) {
        self.left_out += 1;
        if self.left_out_names.len() < MAX_LEFT_OUT_KEPT {
            self.left_out_names.push(format!("{path} ({reason})"));
        }
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.failure_count += 1;
        if self.failures.len() < MAX_FAILURES_KEPT {
            self.failures.push(error);
        }
    }

    pub(super) fn take_first_failure(&mut self) -> Option<Error> {
        self.failure_count = 0;
        core::mem::take(&mut self.failures).into_iter().next()
    }

    /// The number of files that now match the source.
    pub fn files(&self) -> u64 {
        self.written + self.unchanged
    }

    /// Fails if any entry has failed, with the first failure's code.
    pub fn check(&self) -> Result<()> {
        let Some(first) = self.failures.first() else { return Ok(()) };
        let message =
            format!("All was copied except {} of the entries. The first: {}", self.failure_count, first.message);
        Err(Error { message, ..first.clone() })
    }
}
