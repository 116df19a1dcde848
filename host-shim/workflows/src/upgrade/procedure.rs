//! A whole upgrade, from whichever daemon and key a machine has now.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use fleet_client::config::HostConfig;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use protocol::messages::proto::GetCapabilities;
use protocol::messages::upgrade::ORIGINAL;

use super::executable::Executable;
use super::migration::Migration;
use super::{follow, rotation, stage, switch};

/// What to upgrade a machine to, and where to report the steps.
#[derive(Clone, Copy)]
pub struct DaemonUpgrade<'a> {
    /// The new daemon.
    pub new: &'a Executable,
    /// The config file, in which a new key is stored.
    pub config: &'a Path,
    /// How long the new daemon has to answer before the old one is restored.
    pub trial: Duration,
    /// Takes a line about each step.
    pub say: fn(String),
    /// Takes a warning.
    pub warn: fn(String),
}

impl DaemonUpgrade<'_> {
    /// Upgrades the machine. One that has no key, or still has the key of an earlier migration, gets a new key first.
    pub async fn run(&self, target: &FleetTarget) -> Result<()> {
        let link = target.link().await?;
        if link.channel().key.is_none() {
            return self.migrate(target).await;
        }
        if !rotation::is_overdue(&link.call(&GetCapabilities {}, &Watcher::default()).await?) {
            return self.replace(target).await;
        }
        let fleet = self.rotate(&target.config.name).await?;
        self.replace(fleet.target(Some(&target.config.name))?).await
    }

    /// Upgrades a daemon that is paired.
    async fn replace(&self, target: &FleetTarget) -> Result<()> {
        let Self { new, trial, say, .. } = *self;
        let name = &target.config.name;
        let watcher = Watcher::default();
        say(format!("Staging MCPd {} on {name}.", new.version));
        stage(target, new, &watcher).await?;
        let link = target.link().await?;
        let attempt = switch(link, trial, &watcher).await?;
        say(format!("It is on trial for at most {} s.", trial.as_secs()));
        follow(link, new, attempt, trial, &watcher).await?;
        say(format!("{name} runs MCPd {}.", new.version));
        Ok(())
    }

    /// Pairs and upgrades a daemon that has no key: that of MCP-AmigaOS4, or ours on the legacy wire.
    async fn migrate(&self, target: &FleetTarget) -> Result<()> {
        let Self { new, config, trial, say, warn } = *self;
        let name = &target.config.name;
        let is_original = target.link().await?.reaches_original().await?;
        let migration = Migration::prepare(config, target).await?;
        warn(format!(
            "{name} has no key, so its first one crosses the network in clear. It is replaced at once, but whoever can \
             read that network can take the machine meanwhile. Where that matters, run MCPd-Install on the Amiga."
        ));
        if is_original {
            say(format!("Staging MCPd {} on {name}, beside the MCPd of MCP-AmigaOS4.", new.version));
            migration.stage(new).await?;
            migration.switch(trial).await?;
            say(format!("It is on trial for at most {} s.", trial.as_secs()));
            migration.follow(trial).await?;
        } else {
            migration.pair().await?;
        }
        let fleet = self.rotate(name).await?;
        if !is_original {
            say("Its legacy wire is still open; MCPd --disable-legacy shuts it.".into());
            return self.replace(fleet.target(Some(name))?).await;
        }
        say(format!("{name} runs MCPd {}. The original is kept as {ORIGINAL}.", new.version));
        Ok(())
    }

    /// Replaces the key that was sent unencrypted. That changes the config, so it returns the reloaded fleet.
    async fn rotate(&self, name: &str) -> Result<Fleet> {
        let reloaded = || HostConfig::load(self.config).map(Fleet::new);
        let rotated = rotation::rotate(self.config, reloaded()?.target(Some(name))?).await;
        rotated.context("It is paired, but with the key that went in clear. Run `amiga-fleet-mcp rotate-key`")?;
        (self.say)(format!("{name} is paired. Restart any MCP server that has read the old config."));
        reloaded()
    }
}
