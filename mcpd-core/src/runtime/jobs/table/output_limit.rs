//! The limit on jobs' output: stopping a job that prints too much, and deleting the output of old ones.

use alloc::vec::Vec;

use super::{JobRecord, JobTable, OutputState, Purpose};
use crate::base::limits;
use crate::runtime::jobs::Force;
use crate::runtime::jobs::output::JobFiles;

/// A job whose output has to be measured.
pub struct Unmeasured {
    pub files: JobFiles,
    pub has_ended: bool,
}

impl JobTable {
    /// The started jobs whose output has no final size yet.
    pub fn unmeasured(&self) -> Vec<Unmeasured> {
        let growing = self.all.iter().filter(|job| job.output == OutputState::Growing && job.starter.is_none());
        growing.map(|job| Unmeasured { files: self.files(job.id), has_ended: job.ending.is_some() }).collect()
    }

    /// Records the size of a job's output. Returns true if the job is still running and has printed too much, so that
    /// its files must be write-protected. Such a job is also stopped, again and again until it ends.
    pub fn note_output_size(&mut self, which: &Unmeasured, size: u64) -> bool {
        let Self { output_limit, now_ms, .. } = *self;
        let Ok(job) = self.get(which.files.job) else { return false };
        if !which.has_ended {
            let is_over_limit = size > output_limit;
            if is_over_limit {
                job.output_limit_reached = true;
                job.begin_stop(now_ms, Force::AtOnce);
            }
            return is_over_limit;
        }

        job.output = OutputState::Kept(size);
        // The daemon's own job is removed soon, and may be serving a reply about the very job that it would evict.
        if job.purpose != Purpose::Own {
            self.evict_old_output(which.files.job);
        }
        false
    }

    /// Deletes the output of finished jobs, oldest first, until the total is within the limit.
    ///
    /// The job `latest` is spared, since its output has yet to be read. So are small outputs, whose total is bounded by
    /// the number of job records.
    fn evict_old_output(&mut self, latest: u32) {
        let limit = self.output_limit;
        let small_output = limit / limits::JOB_RECORDS as u64;
        let kept_bytes = |job: &JobRecord| if let OutputState::Kept(size) = job.output { size } else { 0 };
        while self.all.iter().map(kept_bytes).sum::<u64>() > limit {
            let Some(id) = self.first_ended(|job| job.id != latest && kept_bytes(job) > small_output) else { break };
            if let Ok(job) = self.get(id) {
                job.output = OutputState::Deleted;
            }
            self.discard_output(id);
        }
    }
}
