//! Getting rid of jobs without a restart, and knowing a daemon that has had one.

use std::time::Duration;

use fleet_machines::daemon;
use futures_util::future::try_join_all;
use protocol::Result;
use protocol::messages::exec::{GetStatus, JobState, List, Status, Stop};
use protocol::messages::sys::GetUptime;
use tokio::time::{Instant, timeout};

use super::context::{Rescue, duration};
use super::messages::Action;

const MOST_NAMED: usize = 8;
const COMMAND_SHOWN: usize = 40;

/// A machine whose daemon answers, and that only a restart helps.
pub struct Stuck {
    /// As sentences.
    pub why: String,
    /// The running jobs of other callers, as sentences, if those may not be ended.
    pub others: Option<String>,
    /// A job that will not end. A daemon that knows it is the old one.
    witness: Option<Status>,
    /// When the old daemon was still up.
    seen: Instant,
}

fn has_exited(job: &Status) -> bool {
    job.job.0.state == JobState::EXITED
}

fn is_running(job: &Status) -> bool {
    job.job.0.state == JobState::RUNNING
}

/// A sentence for each job, such as `Job 3 (Wait 100) is running.`
fn describe<'a>(jobs: impl IntoIterator<Item = &'a Status>, running: &str) -> String {
    let sentence = |job: &Status| {
        let command: String = job.command.lines().next().unwrap_or_default().chars().take(COMMAND_SHOWN).collect();
        let state = match job.job.0.state {
            JobState::EXITED => "has ended",
            JobState::CRASHED => "has crashed, and keeps its memory and locks",
            _ => running,
        };
        let owner = job.started_by.as_ref().filter(|_| job.foreign).map(|caller| format!(" of {caller}"));
        format!("Job {} ({command}){} {state}.", job.job.0.job_id, owner.unwrap_or_default())
    };
    let mut sentences: Vec<String> = jobs.into_iter().map(sentence).collect();
    if let more @ 1.. = sentences.len().saturating_sub(MOST_NAMED) {
        sentences.truncate(MOST_NAMED);
        sentences.push(format!("There are {more} more."));
    }
    sentences.join(" ")
}

impl Rescue<'_> {
    /// None if nothing more is needed.
    pub(super) async fn end_jobs(&mut self) -> Result<Option<Stuck>> {
        let (link, watcher) = (self.target.link().await?, &self.call.watcher.quiet());
        let mut all = daemon::call_afresh(link, &List {}, watcher).await?.jobs;
        all.reverse();
        let is_spared =
            |job: &Status| job.foreign && !self.request.all_jobs && self.request.job_id != Some(job.job.0.job_id);
        let (spared, mut jobs): (Vec<Status>, Vec<Status>) = all.into_iter().partition(is_spared);
        if let Some(job_id) = self.request.job_id {
            jobs = vec![link.call(&GetStatus { job_id, ..Default::default() }, watcher).await?];
        }
        jobs.retain(|job| !has_exited(job));
        self.report.found += &match (jobs.is_empty(), self.request.job_id) {
            (true, Some(job_id)) => format!(" Job {job_id} has ended."),
            (true, None) if spared.iter().any(|job| !has_exited(job)) => {
                " No job of yours is running or has crashed.".into()
            }
            (true, None) => " No job is running or has crashed.".into(),
            (false, _) => format!(" {}", describe(&jobs, "is running")),
        };
        if spared.iter().any(|job| !has_exited(job)) {
            let left = describe(spared.iter().filter(|job| !has_exited(job)), "is running");
            self.report.found += &format!(" Without all_jobs, other callers' jobs are left alone. {left}");
        }
        let others =
            Some(describe(spared.iter().filter(|job| is_running(job)), "is running")).filter(|it| !it.is_empty());

        let ignoring = if self.request.dry_run { "may ignore the breaks" } else { "ignores the breaks" };
        self.stop_running(&mut jobs).await?;
        jobs.retain(|job| !has_exited(job));
        let why = match (jobs.is_empty(), self.request.anyway) {
            (false, _) => describe(&jobs, ignoring),
            (true, true) => "A fresh start was asked for.".into(),
            (true, false) => return Ok(None),
        };
        Ok(Some(Stuck { why, others, witness: jobs.pop(), seen: Instant::now() }))
    }

    /// Has the daemon stop those of the jobs that run, and brings their states up to date.
    async fn stop_running(&mut self, jobs: &mut [Status]) -> Result<()> {
        let mut running: Vec<&mut Status> = jobs.iter_mut().filter(|job| is_running(job)).collect();
        if running.is_empty() || !self.begin(Action::CTRL_C, describe(running.iter().map(|job| &**job), "is running")) {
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
        self.came_of_it(describe(running.iter().map(|job| &**job), "is still running"));
        if !forced.is_empty() {
            self.begin(Action::FORCE, "A program in the sandbox ignored the breaks.");
            self.came_of_it(describe(&forced, "is still running"));
        }
        Ok(())
    }

    /// Whether the daemon answers on the link that later calls will use, and is not the old run.
    pub(super) async fn is_new_run(&self, old: Option<&Stuck>) -> Result<bool> {
        let (link, watcher) = (self.target.link().await?, self.call.watcher.quiet());
        let asking = async {
            let Some(witness) = old.and_then(|old| old.witness.as_ref()) else {
                // Taken first, so that a slow answer cannot make the old run look young.
                let since = old.map_or(Duration::MAX, |old| old.seen.elapsed());
                return link.call(&GetUptime {}, &watcher).await.map(|uptime| duration(uptime.seconds) < since);
            };
            // The ids of MCP-AmigaOS4's daemon start again with it, so another client's new job may have the same.
            let identity = |it: &Status| (it.job.0.job_id, it.command.clone(), it.mem_free_before);
            let is_witness =
                |job: &Status| identity(job) == identity(witness) && job.job.0.elapsed_ms >= witness.job.0.elapsed_ms;
            link.call(&List {}, &watcher).await.map(|listed| !listed.jobs.iter().any(is_witness))
        };
        Ok(matches!(self.unless_cancelled(timeout(duration(self.request.patience_s), asking)).await?, Ok(Ok(true))))
    }
}
