//! `upgrade`: a new MCPd for a machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use fleet_workflows::upgrade::{self, DaemonUpgrade, Executable};
use protocol::messages::upgrade::TRIAL_SECONDS;

use super::output::{print_or_ignore, warn};
use super::session::{CliSession, TargetFlag};

#[derive(Args)]
pub struct UpgradeCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// How long the new MCPd has to answer before the old one is restored
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(TRIAL_SECONDS))]
    timeout: u64,
    /// A release archive or an MCPd [default: the archive beside this program]
    file: Option<PathBuf>,
}

impl UpgradeCommand {
    pub async fn run(&self, session: &mut CliSession, config: &Path) -> Result<()> {
        ensure!(!session.fleet.settings.read_only, "An upgrade changes the machine, and read_only is set.");
        let new = match &self.file {
            Some(file) => Executable::read(file)?,
            None => Executable::read(&upgrade::bundled()?)?,
        };
        let target = session.fleet.target(self.machine.target.as_deref())?;
        let upgrade = DaemonUpgrade {
            new: &new,
            config,
            trial: Duration::from_secs(self.timeout),
            // The upgrade goes on even if standard output is a closed pipe.
            say: |line| print_or_ignore(&(line + "\n")),
            warn,
        };
        tokio::select! {
            outcome = upgrade.run(target) => outcome,
            () = session.interrupts.next() => {
                bail!("Interrupted. Unless the new MCPd was confirmed already, the old one stays or comes back. \
                       `amiga-fleet-mcp --doctor` says what is left to do.")
            }
        }
    }
}
