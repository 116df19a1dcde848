//! Stops jobs without a restart, and recognises a daemon that has restarted.

use std::time::Duration;

use fleet_machines::daemon;
use futures_util::future::try_join_all;
use protocol::Result;
use protocol::messages::exec::{GetStatus, JobState, List, Status, Stop};
use protocol::messages::sys::GetUptime;
use tokio::time::{Instant, timeout};

use super::context::{Recovery, duration};
use super::messages::RecoveryAction;

/// The most jobs that a message describes one by one.
const MAX_JOBS_NAMED: usize = 8;
/// The most characters of a job's command that a message shows.
const MAX_COMMAND_CHARS: usize = 40;

/// A machine whose daemon answers, but that needs a restart.
pub struct Stuck {
    /// Why it needs one, in full sentences.
    pub why: String,
    /// Describes the running jobs of other callers, if there are any that may not be ended.
    pub others: Option<String>,
    /// A job that would not end. A daemon that still lists it has not restarted.
    stuck_job: Option<Status>,
    /// When the old daemon was last known to be running.
    last_seen: Instant,
}

fn has_exited(job: &Status) -> bool {
    job.job.0.state == JobState::EXITED
}

fn is_running(job: &Status) -> bool {
    job.job.0.state == JobState::RUNNING
}

/// Writes a sentence for each job, such as `Job 3 (Wait 100) is running.` `running` is the wording for a running job.
fn describe<'a>(jobs: impl IntoIterator<Item = &'a Status>, running: &str) -> String {
    let sentence = |job: &Status| {
        let command: String = job.command.lines().next().unwrap_or_default().chars().take(MAX_COMMAND_CHARS).collect();
        let state = match job.job.0.state {
            JobState::EXITED => "has ended",
            JobState::CRASHED => "has crashed, and keeps its memory and locks",
            _ => running,
        };
        let owner = job.started_by.as_ref().filter(|_| job.foreign).map(|caller| format!(" of {caller}"));
        format!("Job {} ({command}){} {state}.", job.job.0.job_id, owner.unwrap_or_default())
    };
    let mut sentences: Vec<String> = jobs.into_iter().map(sentence).collect();
    if sentences.len() > MAX_JOBS_NAMED {
        let more = sentences.len() - MAX_JOBS_NAMED;
        sentences.truncate(MAX_JOBS_NAMED);
        sentences.push(format!("There are {more} more."));
    }
    sentences.join(" ")
}

impl Recovery<'_> {
    /// Stops the jobs that the call covers. Returns `None` if no restart is needed afterwards.
    pub(super) async fn end_jobs(&mut self) -> Result<Option<Stuck>> {
        let (link, watcher) = (self.target.link().await?, &self.call.watcher.quiet());
        let mut all = daemon::call_with_retry(link, &List {}, watcher).await?.jobs;
        all.reverse();
        let is_spared =
            |job: &Status| job.foreign && !self.request.all_jobs && self.request.job_id != Some(job.job.0.job_id);
        let (mut spared, mut jobs): (Vec<Status>, Vec<Status>) = all.into_iter().partition(is_spared);
        if let Some(job_id) = self.request.job_id {
            jobs = vec![link.call(&GetStatus { job_id, ..Default::default() }, watcher).await?];
        }
        jobs.retain(|job| !has_exited(job));
        spared.retain(|job| !has_exited(job));
        self.report_jobs(&jobs, &spared);
        let others = describe(spared.iter().filter(|job| is_running(job)), "is running");
        let others = (!others.is_empty()).then_some(others);

        let ignoring = if self.request.dry_run { "may ignore the breaks" } else { "ignores the breaks" };
        self.stop_running(&mut jobs).await?;
        jobs.retain(|job| !has_exited(job));
        let why = match (jobs.is_empty(), self.request.anyway) {
            (false, _) => describe(&jobs, ignoring),
            (true, true) => "A fresh start was asked for.".into(),
            (true, false) => return Ok(None),
        };
        Ok(Some(Stuck { why, others, stuck_job: jobs.pop(), last_seen: Instant::now() }))
    }

    /// Adds to the report's `found` which jobs will be stopped, and which are spared because others started them.
    fn report_jobs(&mut self, jobs: &[Status], spared: &[Status]) {
        self.report.found += &match (jobs.is_empty(), self.request.job_id) {
            (true, Some(job_id)) => format!(" Job {job_id} has ended."),
            (true, None) if !spared.is_empty() => " No job of yours is running or has crashed.".into(),
            (true, None) => " No job is running or has crashed.".into(),
            (false, _) => format!(" {}", describe(jobs, "is running")),
        };
        if !spared.is_empty() {
            let left = describe(spared, "is running");
            self.report.found += &format!(" Without all_jobs, other callers' jobs are left alone. {left}");
        }
    }

    /// Has the daemon stop those of the jobs that are running, and updates their states.
    async fn stop_running(&mut self, jobs: &mut [Status]) -> Result<()> {
        let mut running: Vec<&mut Status> = jobs.iter_mut().filter(|job| is_running(job)).collect();
        if running.is_empty()
            || !self.begin_step(RecoveryAction::CTRL_C, describe(running.iter().map(|job| &**job), "is running"))
        {
            return Ok(());
        }
        let (link, watcher) = (self.target.link().await?, &self.call.watcher.quiet());
        let wait_s = self.request.patience_s;
        let requests: Vec<Stop> = running.iter().map(|job| Stop { job_id: job.job.0.job_id, wait_s }).collect();
        let replies =
            try_join_all(requests.iter().map(|request| link.call(request, watcher)).collect::<Vec<_>>()).await?;

        let mut forced = Vec::new();
        for (job, reply) in running.iter_mut().zip(replies) {
            job.job = reply.job;
            if reply.forced {
                forced.push(job.clone());
            }
        }
        self.record_outcome(describe(running.iter().map(|job| &**job), "is still running"));
        if !forced.is_empty() {
            self.begin_step(RecoveryAction::FORCE, "A program in the sandbox ignored the breaks.");
            self.record_outcome(describe(&forced, "is still running"));
        }
        Ok(())
    }

    /// Whether the daemon answers on the link that later calls will use, and is not the old run.
    pub(super) async fn is_new_run(&self, old: Option<&Stuck>) -> Result<bool> {
        let (link, watcher) = (self.target.link().await?, self.call.watcher.quiet());
        let asking = async {
            let Some(stuck_job) = old.and_then(|old| old.stuck_job.as_ref()) else {
                // Measured before the call, so that a slow answer cannot make the old run's uptime seem short enough.
                let since = old.map_or(Duration::MAX, |old| old.last_seen.elapsed());
                return link.call(&GetUptime {}, &watcher).await.map(|uptime| duration(uptime.seconds) < since);
            };
            // MCP-AmigaOS4's daemon reuses job ids after a restart, so another client's new job may have the same id.
            let identity = |job: &Status| (job.job.0.job_id, job.command.clone(), job.mem_free_before);
            let is_stuck_job = |job: &Status| {
                identity(job) == identity(stuck_job) && job.job.0.elapsed_ms >= stuck_job.job.0.elapsed_ms
            };
            link.call(&List {}, &watcher).await.map(|listed| !listed.jobs.iter().any(is_stuck_job))
        };
        let answer = self.unless_cancelled(timeout(duration(self.request.patience_s), asking)).await?;
        // A timeout or an error counts as no.
        Ok(matches!(answer, Ok(Ok(true))))
    }
}
