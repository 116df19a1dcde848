//! Stopping jobs on a daemon that can only send single signals.
//!
//! This host runs our daemon's stop sequence in its place, so a time limit holds only while the host process lives.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mcpd_core::jobs::{Force, StopSequence};
use protocol::Result;
use protocol::messages::exec::{GetStatus, Job, JobState, Stop, Stopped};
use protocol::wire::Millis;
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};

use super::exchange::Exchange;
use super::kept_jobs::LateJobs;
use super::mutex::locked;
use super::pool::ConnectionPool;

/// How many late jobs are remembered. The latest are enough, as the daemon keeps only 32 jobs.
const MAX_LATE_JOBS: usize = 64;

/// A running job. Job ids start again when the daemon restarts, so the job is also recognised by its first status.
struct WatchedJob {
    pool: Arc<ConnectionPool>,
    id: u32,
    first_status: Value,
}

impl WatchedJob {
    async fn new(pool: &Arc<ConnectionPool>, id: u32) -> Result<Self> {
        let first_status = pool.ask("exec.status", &json!({"job_id": id})).await?;
        Ok(Self { pool: pool.clone(), id, first_status })
    }

    async fn is_running(&self) -> bool {
        let Ok(status) = self.pool.ask("exec.status", &json!({"job_id": self.id})).await else { return false };
        let is_same = ["command", "mem_free_before"].iter().all(|name| status[name] == self.first_status[name]);
        is_same && status["state"] == "running"
    }

    /// Sends the signals that are due, and returns the time until the next round, if there is one.
    async fn send_round(&self, sequence: &mut StopSequence, now_ms: u64) -> Result<Option<Duration>> {
        for signal in sequence.poll(now_ms) {
            self.pool.ask("exec.kill", &json!({"job_id": self.id, "signal": signal.name(), "wait_ms": 0})).await?;
        }
        Ok(sequence.deadline_ms().map(|deadline_ms| Duration::from_millis(deadline_ms - now_ms)))
    }

    /// Runs the stop sequence. The first round is sent before this returns, since a host that makes a single call may
    /// exit then. The others follow in the background.
    async fn stop(self) -> Result<()> {
        let mut sequence = StopSequence::begin(0, Force::Never);
        let mut pause = self.send_round(&mut sequence, 0).await?;
        tokio::spawn(async move {
            while let Some(duration) = pause
                && let Some(now_ms) = sequence.deadline_ms()
            {
                sleep(duration).await;
                if !self.is_running().await {
                    return;
                }
                pause = self.send_round(&mut sequence, now_ms).await.unwrap_or(None);
            }
        });
        Ok(())
    }
}

fn note_late(late_jobs: &LateJobs, id: u32) {
    let mut late_jobs = locked(late_jobs);
    if late_jobs.len() == MAX_LATE_JOBS {
        late_jobs.remove(0);
    }
    late_jobs.push(id);
}

impl Exchange<'_> {
    pub async fn stop(&self, Stop { job_id, wait_s }: Stop) -> Result<Stopped> {
        self.daemon.require("exec.kill")?;
        let watched = WatchedJob::new(self.pool, job_id).await?;
        if watched.first_status["state"] == "running" {
            watched.stop().await?;
        }
        let job = self.status(GetStatus { job_id, wait_s }).await?.job;
        Ok(Stopped { stopped: job.0.state == JobState::EXITED, forced: false, job })
    }

    /// Stops the job in the background once its time is up. Before 2.0 it can only be marked as late.
    pub(super) async fn enforce_time_limit(&self, id: u32, started: Instant, limit: Millis) -> Result<()> {
        let Some(deadline) = started.checked_add(Duration::from_millis(limit.0)) else { return Ok(()) };
        let late_jobs = self.late_jobs.clone();
        if !self.daemon.has_jobs() {
            let kept = self.kept(id)?;
            tokio::spawn(async move {
                sleep_until(deadline.into()).await;
                if kept.is_running() {
                    note_late(&late_jobs, id);
                }
            });
            return Ok(());
        }
        let watched = WatchedJob::new(self.pool, id).await?;
        tokio::spawn(async move {
            sleep_until(deadline.into()).await;
            if watched.is_running().await {
                note_late(&late_jobs, id);
                // Whoever waits for the job sees that it still runs.
                let _ = watched.stop().await;
            }
        });
        Ok(())
    }

    /// Sets `time_limit_reached`, which only this host knows.
    pub(super) fn mark_if_late(&self, job: &mut Job) {
        job.time_limit_reached |= locked(self.late_jobs).contains(&job.job_id);
    }
}
