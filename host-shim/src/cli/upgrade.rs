//! `upgrade`: a new MCPd for a machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use fleet_client::config::HostConfig;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use fleet_workflows::upgrade::{self, Executable, Migration, rotation};
use protocol::messages::proto::GetCapabilities;
use protocol::messages::upgrade::{ORIGINAL, TRIAL_SECONDS};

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

/// Prints a line of progress. The upgrade goes on if the reader has gone.
fn say(line: String) {
    print_or_ignore(&(line + "\n"));
}

/// Replaces the key that was sent unencrypted. That changes the config, so it returns the reloaded fleet.
async fn rotate(config: &Path, name: &str) -> Result<Fleet> {
    let reloaded = || HostConfig::load(config).map(Fleet::new);
    let rotated = rotation::rotate(config, reloaded()?.target(Some(name))?).await;
    rotated.context("It is paired, but with the key that went in clear. Run `amiga-fleet-mcp rotate-key`")?;
    say(format!("{name} is paired. Restart any MCP server that has read the old config."));
    reloaded()
}

impl UpgradeCommand {
    pub async fn run(&self, session: &mut CliSession, config: &Path) -> Result<()> {
        ensure!(!session.fleet.settings.read_only, "An upgrade changes the machine, and read_only is set.");
        let new = match &self.file {
            Some(file) => Executable::read(file)?,
            None => Executable::read(&upgrade::bundled()?)?,
        };
        let target = session.fleet.target(self.machine.target.as_deref())?;
        let steps = async {
            let link = target.link().await?;
            if link.channel().key.is_none() {
                return self.migrate(target, &new, config).await;
            }
            if !rotation::is_overdue(&link.call(&GetCapabilities {}, &Watcher::default()).await?) {
                return self.replace(target, &new).await;
            }
            let fleet = rotate(config, &target.config.name).await?;
            self.replace(fleet.target(Some(&target.config.name))?, &new).await
        };
        tokio::select! {
            outcome = steps => outcome,
            () = session.interrupts.next() => {
                bail!("Interrupted. Unless the new MCPd was confirmed already, the old one stays or comes back. \
                       `amiga-fleet-mcp --doctor` says what is left to do.")
            }
        }
    }

    /// Upgrades a daemon that is paired.
    async fn replace(&self, target: &FleetTarget, new: &Executable) -> Result<()> {
        let (name, trial, watcher) = (&target.config.name, Duration::from_secs(self.timeout), Watcher::default());
        say(format!("Staging MCPd {} on {name}.", new.version));
        upgrade::stage(target, new, &watcher).await?;
        let link = target.link().await?;
        let attempt = upgrade::switch(link, trial, &watcher).await?;
        say(format!("It is on trial for at most {} s.", self.timeout));
        upgrade::follow(link, new, attempt, trial, &watcher).await?;
        say(format!("{name} runs MCPd {}.", new.version));
        Ok(())
    }

    /// Pairs and upgrades a daemon that has no key: that of MCP-AmigaOS4, or ours on the legacy wire.
    async fn migrate(&self, target: &FleetTarget, new: &Executable, config: &Path) -> Result<()> {
        let (name, trial) = (&target.config.name, Duration::from_secs(self.timeout));
        let is_original = target.link().await?.reaches_original().await?;
        let migration = Migration::prepare(config, target).await?;
        warn(format_args!(
            "{name} has no key, so its first one crosses the network in clear. It is replaced at once, but whoever can \
             read that network can take the machine meanwhile. Where that matters, run MCPd-Install on the Amiga."
        ));
        if is_original {
            say(format!("Staging MCPd {} on {name}, beside the MCPd of MCP-AmigaOS4.", new.version));
            migration.stage(new).await?;
            migration.switch(trial).await?;
            say(format!("It is on trial for at most {} s.", self.timeout));
            migration.follow(trial).await?;
        } else {
            migration.pair().await?;
        }
        let fleet = rotate(config, name).await?;
        if !is_original {
            say("Its legacy wire is still open; MCPd --disable-legacy shuts it.".into());
            return self.replace(fleet.target(Some(name))?, new).await;
        }
        say(format!("{name} runs MCPd {}. The original is kept as {ORIGINAL}.", new.version));
        Ok(())
    }
}
