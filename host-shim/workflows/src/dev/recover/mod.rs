//! The tool `dev_recover`, which gets a hung or crashed machine back with the mildest steps that work and are allowed.

mod context;
mod diagnosis;
mod jobs;
mod messages;
mod restart;

use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};
use tokio::time::Instant;

use self::context::{Recovery, RecoveryStop};
use self::diagnosis::Condition;
use self::jobs::Stuck;
use self::messages::{Recover, Recovered};

/// The tool `dev_recover`.
pub fn tools() -> Vec<Tool> {
    vec![Tool::of::<Recover>()]
}

impl HostTool for Recover {
    type Reply = Recovered;
    const TITLE: &str = "dev.recover";
    const DESCRIPTION: &str = "\
        Gets a machine back after a hang or a crash, going only as far as needed and as up_to allows: it breaks your jobs, \
        flushes and reboots, or restarts QEMU or cycles the power, and then waits for the daemon. The result lists \
        each step and what remains. A machine that is booting, halted in the debugger or unpaired is never restarted.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();
    const BYPASSES_DAEMON: bool = true;

    async fn run(self, call: ToolContext<'_>) -> Result<Recovered> {
        require_seconds_up_to("patience_s", self.patience_s, 600)?;
        require_seconds_up_to("boot_s", self.boot_s, 3600)?;
        require_seconds_up_to("min_off_s", self.min_off_s, 30)?;

        let report = Recovered { dry_run: self.dry_run, ..Recovered::default() };
        let mut recovery = Recovery { call, target: call.target()?, request: self, started: Instant::now(), report };
        let outcome = recovery.run().await;

        let Recovery { mut report, started, .. } = recovery;
        report.remains = match outcome {
            Ok(()) => None,
            Err(RecoveryStop::Remains(what)) => Some(what),
            Err(RecoveryStop::Failed(error)) if report.steps.is_empty() => return Err(error),
            // Returning the error would hide the steps that were taken before it.
            Err(RecoveryStop::Failed(error)) => {
                if !report.dry_run
                    && let Some(step) = report.steps.last_mut()
                {
                    step.outcome.get_or_insert_with(|| format!("It failed: {}.", error.message));
                }
                Some(error.to_string())
            }
        };
        report.recovered = report.remains.is_none() && (!report.dry_run || report.steps.is_empty());
        Ok(Recovered { elapsed_s: Millis(started.elapsed().as_millis() as u64), ..report })
    }
}

/// Validates a time parameter.
fn require_seconds_up_to(name: &str, time: Millis, max_s: u64) -> Result<()> {
    if !(1..=max_s * 1000).contains(&time.0) {
        return Err(Error::invalid(name, format!("`{name}` must be above 0 and at most {max_s}")));
    }
    Ok(())
}

impl Recovery<'_> {
    /// Diagnoses the machine, stops its jobs if the daemon answers, and restarts it if that is not enough.
    async fn run(&mut self) -> Result<(), RecoveryStop> {
        let mut condition = self.diagnose().await?;
        if let Condition::Answers(board) = condition {
            match self.end_jobs().await {
                Ok(None) => return Ok(()),
                Ok(Some(Stuck { why, others: Some(others), .. })) => {
                    let advice = "A restart would end those too. To allow that, pass all_jobs: true.";
                    return Err(RecoveryStop::Remains(format!("{why} Other callers have jobs. {others} {advice}")));
                }
                Ok(Some(stuck)) => return self.restart_gracefully(board, &stuck).await,
                // A break can take the whole machine down.
                Err(error) if [ErrorCode::UNREACHABLE, ErrorCode::MAY_HAVE_RUN].contains(&error.code) => {
                    self.record_outcome(format!("The daemon stopped answering: {}.", error.message));
                    condition = self.diagnose().await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        match condition {
            Condition::Answers(_) => Err(RecoveryStop::Remains("The link broke and is back. Repeat the call.".into())),
            Condition::Dead(why) => self.restart(&why, None).await,
        }
    }
}
