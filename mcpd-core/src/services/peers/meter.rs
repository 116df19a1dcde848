//! Reporting the progress of work with a peer, and checking whether it should stop.

use alloc::string::String;

use protocol::Result;

use crate::runtime::jobs::own_job::Reporter;
use crate::runtime::worker::Context;

/// The progress of the current step, in bytes.
#[derive(Default)]
pub struct Meter {
    /// The reporter of the job that the work runs as. Without one, progress goes to the caller of the current call.
    pub job: Option<Reporter>,
    pub step: String,
    pub done: u64,
    pub total: u64,
}

impl Meter {
    /// Starts a new step.
    pub fn begin(&mut self, step: &str, done: u64, total: u64) {
        self.step = step.into();
        self.done = done;
        self.total = total;
    }

    /// Reports progress, and fails if the work should stop.
    pub fn check(&mut self, context: &mut Context<'_>) -> Result<()> {
        match &mut self.job {
            Some(job) => job.progress(context, &self.step, self.done, self.total),
            None if self.total == 0 => context.check_abort(),
            None => context.checkpoint(self.done, Some(self.total)),
        }
    }
}
