//! `dev_recover`: as much as it takes to get a machine back, and no more than was allowed.

mod context;
mod diagnosis;
mod jobs;
mod messages;
mod restart;

use fleet_client::tool::{Call, HostTool, Tool};
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};
use tokio::time::Instant;

use self::context::{Halt, Rescue};
use self::diagnosis::Condition;
use self::jobs::Stuck;
use self::messages::{Recover, Recovered};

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

    async fn run(self, call: Call<'_>) -> Result<Recovered> {
        let limits =
            [("patience_s", self.patience_s, 600), ("boot_s", self.boot_s, 3600), ("min_off_s", self.min_off_s, 30)];
        if let Some((name, _, most)) = limits.iter().find(|(_, time, most)| !(1..=most * 1000).contains(&time.0)) {
            return Err(Error::invalid(name, format!("`{name}` must be above 0 and at most {most}")));
        }
        let report = Recovered { dry_run: self.dry_run, ..Recovered::default() };
        let mut rescue = Rescue { call, target: call.target()?, request: self, started: Instant::now(), report };
        let outcome = rescue.run().await;
        let Rescue { mut report, started, .. } = rescue;
        report.remains = match outcome {
            Ok(()) => None,
            Err(Halt::Remains(what)) => Some(what),
            Err(Halt::Failed(error)) if report.steps.is_empty() => return Err(error),
            // An error would hide what was done before it.
            Err(Halt::Failed(error)) => {
                if let Some(step) = report.steps.last_mut().filter(|_| !report.dry_run) {
                    step.outcome.get_or_insert_with(|| format!("It failed: {}.", error.message));
                }
                Some(error.to_string())
            }
        };
        report.recovered = report.remains.is_none() && (!report.dry_run || report.steps.is_empty());
        Ok(Recovered { elapsed_s: Millis(started.elapsed().as_millis() as u64), ..report })
    }
}

impl Rescue<'_> {
    async fn run(&mut self) -> Result<(), Halt> {
        let mut condition = self.diagnose().await?;
        if let Condition::Answers(board) = condition {
            match self.end_jobs().await {
                Ok(None) => return Ok(()),
                Ok(Some(Stuck { why, others: Some(others), .. })) => {
                    let advice = "A restart would end those too. To allow that, pass all_jobs: true.";
                    return Err(Halt::Remains(format!("{why} Other callers have jobs. {others} {advice}")));
                }
                Ok(Some(stuck)) => return self.restart_in_order(board, &stuck).await,
                // A break can take the whole machine down.
                Err(error) if [ErrorCode::UNREACHABLE, ErrorCode::MAY_HAVE_RUN].contains(&error.code) => {
                    self.came_of_it(format!("The daemon stopped answering: {}.", error.message));
                    condition = self.diagnose().await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        match condition {
            Condition::Answers(_) => Err(Halt::Remains("The link broke and is back. Repeat the call.".into())),
            Condition::Dead(why) => self.restart(&why, None).await,
        }
    }
}
