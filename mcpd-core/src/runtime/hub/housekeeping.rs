//! Scheduling the daemon's background tasks. They need DOS, so they run on a worker. An idle daemon runs none.

use alloc::boxed::Box;

use protocol::methods::Queue;

use crate::platform::Platform;
use crate::runtime::tables::watches::{task_digest, window_digest};
use crate::runtime::worker::{Body, Context, Finish};

/// The least time between two runs of [`HousekeepingTask::SettleFiles`] that new connections trigger.
const SETTLE_FILES_MS: u64 = 60 * 60 * 1000;

/// A background task. `lifecycle::housekeeping` implements them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HousekeepingTask {
    /// Stop jobs that print too much, and delete the files of old ones.
    SweepJobs,
    /// Signal the jobs that are being stopped, or whose time is up.
    StopJobs,
    /// End the sessions of revoked keys, and those of legacy clients if their gate is to be shut.
    CheckKeys,
    /// Delete partial files that nobody resumed, old versions that were still open, and expired history.
    SettleFiles,
    /// Poll the crash hook and exec's alert record for events.
    LookForCrashes,
    /// Request that poll if the alert record has changed. The hub does this itself.
    CompareAlertRecord,
    /// Poll for tasks that have started or ended.
    LookAtTasks,
    /// Poll for windows that have opened or closed.
    LookAtWindows,
    /// Release the keys and buttons that a call was holding down when it panicked.
    ReleaseInput,
    /// Restart or power off the machine.
    ShutDown,
    /// Start an ARexx script that the settings name for an event.
    StartEventScript,
}

const ALL: [HousekeepingTask; 11] = {
    use HousekeepingTask::*;
    [
        SweepJobs,
        StopJobs,
        CheckKeys,
        SettleFiles,
        LookForCrashes,
        CompareAlertRecord,
        LookAtTasks,
        LookAtWindows,
        ReleaseInput,
        ShutDown,
        StartEventScript,
    ]
};

/// The schedule of the background tasks. A task never runs twice at the same time.
pub struct Housekeeping {
    /// When each task is due, if it has been requested. Both arrays are indexed by the task.
    due_ms: [Option<u64>; ALL.len()],
    running: [bool; ALL.len()],
    /// The result of [`Self::deadline`], which the hub needs in every turn.
    earliest_ms: Option<u64>,
    files_settled_ms: u64,
}

impl Housekeeping {
    pub fn new(now_ms: u64) -> Self {
        Self { due_ms: Default::default(), running: Default::default(), earliest_ms: None, files_settled_ms: now_ms }
    }

    /// Makes a task due at once.
    pub fn request(&mut self, task: HousekeepingTask) {
        self.request_by(task, 0);
    }

    /// Requests [`HousekeepingTask::SettleFiles`], at most once an hour.
    pub fn settle_files_hourly(&mut self, now_ms: u64) {
        if now_ms >= self.files_settled_ms + SETTLE_FILES_MS {
            self.files_settled_ms = now_ms;
            self.request(HousekeepingTask::SettleFiles);
        }
    }

    /// Makes a task due at `due_ms`, unless it is due earlier already.
    pub fn request_by(&mut self, task: HousekeepingTask, due_ms: u64) {
        let planned_ms = &mut self.due_ms[task as usize];
        *planned_ms = Some(planned_ms.map_or(due_ms, |planned_ms| planned_ms.min(due_ms)));
        if !self.running[task as usize] {
            self.earliest_ms = Some(self.earliest_ms.map_or(due_ms, |earliest_ms| earliest_ms.min(due_ms)));
        }
    }

    /// Makes a task due at the next multiple of `period_ms`, so that tasks with one period wake the hub only once.
    pub fn request_periodically(&mut self, task: HousekeepingTask, period_ms: u32, now_ms: u64) {
        // The low bits of the time are enough, and save a division of 64 bits.
        self.request_by(task, now_ms + u64::from(period_ms - now_ms as u32 % period_ms));
    }

    /// The earliest time at which a task that is not running is due.
    pub fn deadline(&self) -> Option<u64> {
        self.earliest_ms
    }

    /// Takes a task that is due, and marks it as running.
    pub fn next_due(&mut self, now_ms: u64) -> Option<HousekeepingTask> {
        if self.earliest_ms? > now_ms {
            return None;
        }
        let (task, _) = self.waiting().find(|(_, due_ms)| *due_ms <= now_ms)?;
        self.due_ms[task as usize] = None;
        self.running[task as usize] = true;
        self.earliest_ms = self.waiting().map(|(_, due_ms)| due_ms).min();
        Some(task)
    }

    /// The tasks that are requested and not running, each with its due time.
    fn waiting(&self) -> impl Iterator<Item = (HousekeepingTask, u64)> {
        let not_running = ALL.iter().copied().filter(|task| !self.running[*task as usize]);
        not_running.filter_map(|task| Some((task, self.due_ms[task as usize]?)))
    }

    pub fn finished(&mut self, task: HousekeepingTask) {
        self.running[task as usize] = false;
        if let Some(due_ms) = self.due_ms[task as usize] {
            self.request_by(task, due_ms);
        }
    }
}

impl HousekeepingTask {
    /// The queue that the task shares with calls, if it uses a part of the machine that serves one at a time.
    pub fn queue(self) -> Option<Queue> {
        match self {
            Self::LookAtWindows => Some(Queue::Desktop),
            Self::ReleaseInput => Some(Queue::Input),
            _ => None,
        }
    }

    /// Wraps the task as a piece of work for a worker. A poll is skipped if what it looks at has `unchanged_digest`.
    pub fn body(self, run: fn(&mut Context<'_>, Self), unchanged_digest: Option<u32>) -> Body {
        Box::new(move |context| {
            if unchanged_digest.is_none() || self.digest(context.os) != unchanged_digest {
                run(context, self);
            }
            Finish::Nothing
        })
    }

    /// The present digest of what this task polls.
    fn digest(self, os: &dyn Platform) -> Option<u32> {
        let mut sum = 0_u32;
        match self {
            Self::LookAtTasks => os.visit_tasks(&mut |address, pid| sum = sum.wrapping_add(task_digest(address, pid))),
            Self::LookAtWindows => {
                os.visit_windows(&mut |id, title| sum = sum.wrapping_add(window_digest(id, title)))?
            }
            _ => return None,
        }
        Some(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_have_partial_files_swept_at_most_hourly() {
        let mut housekeeping = Housekeeping::new(0);
        let is_swept = [3_599_999, 3_600_000, 7_199_999, 7_200_000].map(|now_ms| {
            housekeeping.settle_files_hourly(now_ms);
            let is_due = housekeeping.next_due(now_ms) == Some(HousekeepingTask::SettleFiles);
            housekeeping.finished(HousekeepingTask::SettleFiles);
            is_due
        });
        assert_eq!(is_swept, [false, true, false, true]);
    }
}
