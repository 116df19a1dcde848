//! Time limits, and the jobs that are being stopped. Housekeeping sends the signals that are due.

use alloc::vec::Vec;

use protocol::messages::exec::Signal;

use super::{JobRecord, JobTable};
use crate::runtime::jobs::{Force, StopSequence};

impl JobRecord {
    /// Begins an attempt to stop the job, unless one is in progress. `force` applies only to a sandbox that supports
    /// it.
    pub(super) fn begin_stop(&mut self, now_ms: u64, force: Force) {
        if self.stop.is_none_or(|stop| stop.has_given_up(now_ms)) {
            let force = if self.can_be_forced() { force } else { Force::Never };
            self.stop = Some(StopSequence::begin(now_ms, force));
        }
    }

    /// When the job's time limit expires. It is `None` once that has been acted on, and while the job is crashed.
    fn pending_limit_ms(&self) -> Option<u64> {
        self.time_limit_at_ms.filter(|_| !self.time_limit_reached && !self.is_crashed())
    }

    /// Whether there is a process, or work of the daemon's own, to send a signal to.
    fn can_be_signalled(&self) -> bool {
        self.starter.is_none() && self.ending.is_none()
    }
}

impl JobTable {
    /// Begins to stop a job, if it has not ended.
    pub fn stop(&mut self, id: u32) {
        let now_ms = self.now_ms;
        if let Ok(job) = self.get(id) {
            job.begin_stop(now_ms, Force::AfterGrace);
        }
    }

    pub fn stop_all(&mut self) {
        for job in &mut self.all {
            job.begin_stop(self.now_ms, Force::AfterGrace);
        }
    }

    /// When [`take_due_signals`](Self::take_due_signals) next has something to do.
    pub(in crate::runtime) fn next_signal_ms(&self) -> Option<u64> {
        let jobs = self.running().filter(|job| job.can_be_signalled());
        jobs.flat_map(|job| [job.pending_limit_ms(), job.stop.and_then(|stop| stop.deadline_ms())]).flatten().min()
    }

    /// Returns the signals to send now, by job.
    pub fn take_due_signals(&mut self) -> Vec<(u32, &'static [Signal])> {
        let now_ms = self.now_ms;
        let mut due = Vec::new();
        for job in self.all.iter_mut().filter(|job| job.can_be_signalled()) {
            if job.pending_limit_ms().is_some_and(|limit_ms| limit_ms <= now_ms) {
                job.time_limit_reached = true;
                job.begin_stop(now_ms, Force::AfterGrace);
            }
            let Some(stop) = &mut job.stop else { continue };
            let signals = stop.poll(now_ms);
            if !signals.is_empty() {
                due.push((job.id, signals));
            }
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use core::sync::atomic::Ordering;

    use protocol::messages::debug::Crash;
    use protocol::messages::exec::JobState;
    use protocol::wire::Millis;

    use super::*;
    use crate::runtime::jobs::table::NewJob;

    const OUTPUT_LIMIT: u64 = 1000;
    const PID: u32 = 7;
    const BREAKS: &[Signal] = &[Signal::D, Signal::C];

    /// A table whose one job started at 1000 ms.
    fn one_job(time_limit: Option<Millis>) -> (JobTable, u32) {
        let mut jobs = JobTable::new(1000, OUTPUT_LIMIT, 0);
        let reserved = jobs.reserve(NewJob::for_test(time_limit)).unwrap();
        reserved.pid.store(PID, Ordering::Relaxed);
        jobs.mark_started(reserved.id);
        (jobs, reserved.id)
    }

    fn signals_at(jobs: &mut JobTable, now_ms: u64) -> Vec<(u32, &'static [Signal])> {
        jobs.now_ms = now_ms;
        jobs.take_due_signals()
    }

    #[test]
    fn a_job_is_stopped_at_its_time_limit_and_not_before() {
        let (mut jobs, id) = one_job(Some(Millis(5000)));
        assert_eq!(jobs.next_signal_ms(), Some(6000));
        assert_eq!(signals_at(&mut jobs, 5999), []);
        assert!(!jobs.status(id).unwrap().job.0.time_limit_reached);
        assert_eq!(signals_at(&mut jobs, 6000), [(id, BREAKS)]);
        assert!(jobs.status(id).unwrap().job.0.time_limit_reached);
        jobs.end(id, 10, 304, 0);
        assert_eq!(jobs.next_signal_ms(), None);
    }

    #[test]
    fn a_job_that_ends_or_crashes_in_time_has_not_reached_its_limit() {
        let (mut ended, id) = one_job(Some(Millis(5000)));
        ended.end(id, 0, 0, 0);
        let (mut crashed, _) = one_job(Some(Millis(5000)));
        crashed.note_crash(Some((PID, 0)), Crash::default());
        for mut jobs in [ended, crashed] {
            assert_eq!(jobs.next_signal_ms(), None);
            assert_eq!(signals_at(&mut jobs, 60_000), []);
            assert!(!jobs.status(id).unwrap().job.0.time_limit_reached);
        }
    }

    #[test]
    fn a_second_request_does_not_hurry_the_first_but_follows_one_that_failed() {
        let (mut jobs, id) = one_job(None);
        let mut rounds = Vec::new();
        for now_ms in (1000..12_000).step_by(500) {
            jobs.now_ms = now_ms;
            jobs.stop(id);
            if !jobs.take_due_signals().is_empty() {
                rounds.push(now_ms);
            }
        }
        assert_eq!(rounds, [1000, 3000, 5000, 7000, 9000, 11_000]);
    }

    #[test]
    fn a_job_that_goes_on_after_a_crash_runs_again_and_keeps_its_limits() {
        let (mut jobs, id) = one_job(Some(Millis(5000)));
        jobs.note_crash(Some((PID, 0)), Crash::default());
        // Just after the trap its process may still look alive.
        jobs.note_process_states(&[(PID, false)]);
        assert_eq!(jobs.status(id).unwrap().job.0.state, JobState::CRASHED);
        jobs.note_process_states(&[(PID, true)]);
        jobs.note_process_states(&[(PID, false)]);
        let job = jobs.status(id).unwrap().job.0;
        assert!(job.state == JobState::RUNNING && job.crash.is_some());
        assert_eq!(jobs.next_signal_ms(), Some(6000));

        let output = jobs.unmeasured().remove(0);
        jobs.note_output_size(&output, OUTPUT_LIMIT);
        assert_eq!(jobs.take_due_signals(), []);
        jobs.note_output_size(&output, OUTPUT_LIMIT + 1);
        assert_eq!(jobs.take_due_signals(), [(id, BREAKS)]);
    }
}
