//! The state of a recovery in progress, which all of its steps share.

use std::time::Duration;

use fleet_client::fleet::FleetTarget;
use fleet_client::tool::ToolContext;
use protocol::wire::Millis;
use protocol::{Error, Result};
use tokio::time::Instant;

use super::messages::{Level, Recover, Recovered, RecoveryAction, RecoveryStep};

/// Why a recovery ends early.
pub enum RecoveryStop {
    /// It is not allowed or not safe to go on. The text says what is still wrong, and what to do.
    Remains(String),
    Failed(Error),
}

impl From<Error> for RecoveryStop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A recovery in progress.
pub struct Recovery<'a> {
    pub call: ToolContext<'a>,
    pub target: &'a FleetTarget,
    pub request: Recover,
    pub started: Instant,
    /// The reply, which each step adds to.
    pub report: Recovered,
}

impl Recovery<'_> {
    /// Adds a step to the report. Returns whether to carry it out, which is false in a dry run.
    pub fn begin_step(&mut self, action: RecoveryAction, why: impl Into<String>) -> bool {
        self.report.steps.push(RecoveryStep { action, why: why.into(), outcome: None });
        self.report_progress();
        !self.request.dry_run
    }

    /// Records the outcome of the latest step, unless it has one already.
    pub fn record_outcome(&mut self, outcome: impl Into<String>) {
        if let Some(step) = self.report.steps.last_mut() {
            step.outcome.get_or_insert(outcome.into());
        }
    }

    /// Reports the elapsed seconds to the client as progress.
    pub fn report_progress(&self) {
        self.call.watcher.report(self.started.elapsed().as_secs(), None);
    }

    /// Whether the call's `up_to` allows steps of this level.
    pub fn allows(&self, level: Level) -> bool {
        self.request.up_to.0 >= level.0
    }

    /// Ends the recovery unless `up_to` allows this level. `why` is the problem, and `remedy` what that level would do.
    pub fn require(&self, level: Level, why: &str, remedy: &str) -> Result<(), RecoveryStop> {
        if !self.allows(level) {
            return Err(RecoveryStop::Remains(format!("{why} To {remedy}, pass up_to: {:?}.", level.name())));
        }
        Ok(())
    }

    /// Runs `work`, and fails if the call is cancelled before it has ended.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let cancel = &self.call.watcher.cancel;
        match cancel.run_until_cancelled(work).await {
            Some(value) if !cancel.is_cancelled() => Ok(value),
            _ => Err(Error::cancelled()),
        }
    }
}

pub fn duration(time: Millis) -> Duration {
    Duration::from_millis(time.0)
}
