//! The state of a recovery in progress, which all of its steps share.

use std::time::Duration;

use fleet_client::fleet::Target;
use fleet_client::tool::Call;
use protocol::wire::Millis;
use protocol::{Error, Result};
use tokio::time::Instant;

use super::messages::{Action, Level, Recover, Recovered, Step};

/// Why a recovery ends early.
pub enum Halt {
    /// It may not or must not go on.
    Remains(String),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A recovery that is under way.
pub struct Rescue<'a> {
    pub call: Call<'a>,
    pub target: &'a Target,
    pub request: Recover,
    pub started: Instant,
    pub report: Recovered,
}

impl Rescue<'_> {
    /// Notes a step, and says whether to take it.
    pub fn begin(&mut self, action: Action, why: impl Into<String>) -> bool {
        self.report.steps.push(Step { action, why: why.into(), outcome: None });
        self.show_life();
        !self.request.dry_run
    }

    pub fn came_of_it(&mut self, outcome: impl Into<String>) {
        if let Some(step) = self.report.steps.last_mut() {
            step.outcome.get_or_insert(outcome.into());
        }
    }

    pub fn show_life(&self) {
        self.call.watcher.report(self.started.elapsed().as_secs(), None);
    }

    pub fn allows(&self, level: Level) -> bool {
        self.request.up_to.0 >= level.0
    }

    pub fn require(&self, level: Level, why: &str, remedy: &str) -> Result<(), Halt> {
        match self.allows(level) {
            true => Ok(()),
            false => Err(Halt::Remains(format!("{why} To {remedy}, pass up_to: {:?}.", level.name()))),
        }
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let cancel = &self.call.watcher.cancel;
        cancel.run_until_cancelled(work).await.filter(|_| !cancel.is_cancelled()).ok_or_else(Error::cancelled)
    }
}

pub fn duration(time: Millis) -> Duration {
    Duration::from_millis(time.0)
}
