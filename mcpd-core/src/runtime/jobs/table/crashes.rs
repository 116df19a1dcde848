//! The job table's record of crashed jobs, and of those that the user has resumed from the crash window.

use alloc::boxed::Box;
use core::sync::atomic::Ordering;

use protocol::messages::debug::Crash;
use protocol::messages::events::Action;

use super::{JobRecord, JobTable};

/// A job's latest trap.
pub(super) struct Crashed {
    pub at_ms: u64,
    pub crash: Box<Crash>,
    process: TrapState,
}

/// The state of a job's process since its trap. It is found by polling, since AmigaOS does not announce a resume.
#[derive(Clone, Copy, PartialEq)]
enum TrapState {
    /// It has just trapped. The kernel may still be busy with it, so it can look alive.
    Trapped,
    /// It has been seen suspended.
    Stopped,
    /// It has been seen running again after that.
    Resumed,
}

impl JobRecord {
    /// Whether the job has trapped and has not been resumed.
    pub(super) fn is_crashed(&self) -> bool {
        self.crash.as_ref().is_some_and(|crashed| crashed.process != TrapState::Resumed)
    }
}

impl JobTable {
    /// Fills in the `job_id` of a crash, given the ids of the crashed process and of its parent.
    ///
    /// The job counts as crashed only if the crash was in its own process, and not in a child.
    pub fn note_crash(&mut self, pids: Option<(u32, u32)>, mut crash: Crash) -> Crash {
        let job_of = |pid: u32| {
            let job = self.all.iter().find(|job| pid != 0 && job.pid.load(Ordering::Relaxed) == pid)?;
            Some(job.id)
        };
        let own_job = pids.and_then(|(pid, _)| job_of(pid));
        crash.job_id = own_job.or_else(|| pids.and_then(|(_, parent)| job_of(parent)));

        if let Some(id) = own_job
            && self.running().any(|job| job.id == id)
        {
            self.mark_started(id);
            let crashed = Crashed { at_ms: self.now_ms, crash: Box::new(crash.clone()), process: TrapState::Trapped };
            if let Ok(job) = self.get(id) {
                job.crash = Some(crashed);
            }
            self.milestones.push((id, super::Milestone::Crashed));
            self.announce(id, Action::CRASHED);
        }
        crash
    }

    pub fn any_crashed(&self) -> bool {
        self.running().any(JobRecord::is_crashed)
    }

    /// Updates the state of crashed jobs, given the id of each process and whether it is suspended.
    pub fn note_process_states(&mut self, processes: &[(u32, bool)]) {
        for job in &mut self.all {
            let Some(crashed) = &mut job.crash else { continue };
            let pid = job.pid.load(Ordering::Relaxed);
            let is_suspended = processes.iter().find(|(other, _)| *other == pid).map(|(_, is_suspended)| *is_suspended);
            crashed.process = match (crashed.process, is_suspended) {
                (TrapState::Trapped, Some(true)) => TrapState::Stopped,
                (TrapState::Stopped, Some(false)) => TrapState::Resumed,
                (unchanged, _) => unchanged,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use protocol::ErrorCode;

    use super::*;
    use crate::runtime::jobs::table::NewJob;

    #[test]
    fn no_job_starts_once_256_have_crashed() {
        let mut jobs = JobTable::new(0, 1000, 0);
        let job = || NewJob::for_test(None);
        for pid in 1..=256 {
            jobs.reserve(job()).unwrap().pid.store(pid, Ordering::Relaxed);
            jobs.note_crash(Some((pid, 0)), Crash::default());
        }
        let refusal = jobs.reserve(job()).err().unwrap();
        assert!(refusal.code == ErrorCode::BUSY && refusal.message.contains("256 jobs have crashed"), "{refusal}");
        assert_eq!(jobs.all().len(), 256);
    }
}
