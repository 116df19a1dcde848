//! What this host remembers about jobs, because the daemon does not.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use protocol::Result;
use protocol::messages::exec::{Job, JobState, Output, Ran, Status};
use protocol::wire::Inline;
use tokio::sync::watch;

/// The ids of the jobs that have reached their time limit.
pub type LateJobs = Arc<Mutex<Vec<u32>>>;

/// A job whose output only this host has.
#[derive(Clone)]
pub struct KeptJob {
    pub id: u32,
    pub command: String,
    pub started: Instant,
    /// `None` while the command runs.
    pub outcome: watch::Receiver<Option<Result<Ran>>>,
}

impl KeptJob {
    pub fn is_running(&self) -> bool {
        self.outcome.borrow().is_none()
    }

    /// The job's current state and its output, which is empty until it has ended.
    fn snapshot(&self) -> Result<(Job, String)> {
        let running = Job { elapsed_ms: self.started.elapsed().as_millis() as u64, ..Job::default() };
        let Some(ran) = self.outcome.borrow().clone().transpose()? else {
            return Ok((Job { job_id: self.id, ..running }, String::new()));
        };
        // The daemon cuts the output at its size limit or at the first NUL, and deletes the rest.
        let output_limit_reached = ran.truncated || (ran.output.chars().count() as u64) < ran.output_bytes;
        Ok((Job { job_id: self.id, output_limit_reached, ..ran.job.0 }, ran.output))
    }

    pub fn status(&self) -> Result<Status> {
        let (job, _) = self.snapshot()?;
        Ok(Status { job: Inline(job), command: self.command.clone(), output_available: true, ..Status::default() })
    }

    /// A range of the job's output.
    pub fn output(&self, offset: u64, max_bytes: u32) -> Result<Output> {
        let (job, all) = self.snapshot()?;
        // Each character was one byte on the Amiga.
        let output: String =
            all.chars().skip(offset.try_into().unwrap_or(usize::MAX)).take(max_bytes as usize).collect();
        let bytes = output.chars().count() as u32;
        let total_bytes = all.chars().count() as u64;
        let eof = job.state != JobState::RUNNING && offset.saturating_add(bytes.into()) >= total_bytes;
        Ok(Output { job: Inline(job), output, offset, bytes, total_bytes, eof })
    }
}
