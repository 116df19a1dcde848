//! The first upgrade of a target that has no key: from the daemon of MCP-AmigaOS4, "the original", to ours.
//!
//! Our daemon is paired on the way.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fleet_client::config::{DaemonChannel, StagedConfig};
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{DaemonLink, StreamData, TransferState, Watcher};
use protocol::messages::exec::{self, JobState, Run};
use protocol::messages::fs::{Delete, Read};
use protocol::messages::upgrade::{Confirm, GetStatus, INSTALLED, STAGED, Stage, TAKEOVER_FAILURE, TAKEOVER_KEY};
use protocol::{ErrorCode, SecretKey};
use tokio::time::{Instant, sleep, timeout};

use super::{CALL_TIMEOUT, Executable, POLL_INTERVAL, RETURN_TIMEOUT};

/// The least time between calls to the original, since it is not known how well it copes with callers while it stops.
const ORIGINAL_POLL_INTERVAL: Duration = Duration::from_secs(4);
/// The most bytes that are read of the file in which a failed takeover leaves its reason.
const MAX_FAILURE_BYTES: u64 = 4096;

/// The replacement of the original daemon by ours on one target.
pub struct Migration<'a> {
    /// The path of the config file, which gets the key.
    config: &'a Path,
    target: &'a FleetTarget,
    /// The link without a key, which uses the legacy wire.
    keyless: &'a DaemonLink,
    /// The key that the daemon is paired with. It crosses the network unencrypted, so it is rotated afterwards.
    first_key: SecretKey,
    watcher: Watcher,
}

impl<'a> Migration<'a> {
    /// Makes a key, and checks that the config can take it, before anything is changed.
    pub async fn prepare(config: &'a Path, target: &'a FleetTarget) -> Result<Self> {
        let first_key = SecretKey::new(fleet_client::random()?);
        StagedConfig::with_key(config, &target.config.name, &first_key)?;
        Ok(Self { config, target, keyless: target.link().await?, first_key, watcher: Watcher::default() })
    }

    fn store_key(&self) -> Result<()> {
        StagedConfig::with_key(self.config, &self.target.config.name, &self.first_key)?.commit()
    }

    /// Runs a command over the keyless link, and fails unless it returns 0.
    async fn run(&self, command: String) -> Result<()> {
        let ran = self.keyless.call(&Run { command, ..Run::default() }, &self.watcher).await?;
        ensure!(ran.job.0.exit_code == Some(0), "{}", ran.output.trim());
        Ok(())
    }

    /// Pairs a daemon that is ours already and has its legacy wire open, and stores the key.
    pub async fn pair(&self) -> Result<()> {
        let command = format!("{INSTALLED} --name {TAKEOVER_KEY} --pair {}", self.first_key.reveal());
        self.run(command).await.context("The daemon was not paired")?;
        self.store_key()
    }

    /// Puts our daemon beside the original, and has it check that it could take over.
    pub async fn stage(&self, new: &Executable) -> Result<()> {
        let jobs = self.keyless.call(&exec::List {}, &self.watcher).await?.jobs;
        if let Some(running) = jobs.iter().find(|status| status.job.0.state == JobState::RUNNING) {
            let (id, command) = (running.job.0.job_id, &running.command);
            bail!("MCPd cannot stop before job {id}, `{command}`. Wait for that to end, or use exec_kill.");
        }
        super::upload_staged(self.target, new, &self.watcher).await?;
        let checked = self.run(format!("{STAGED} --take-over check")).await;
        checked.context("The new MCPd cannot take over, so the original stays")
    }

    /// Starts the staged daemon, which takes the original's place for a trial of this length.
    pub async fn switch(&self, trial: Duration) -> Result<()> {
        match self.keyless.call(&Delete { path: TAKEOVER_FAILURE.into(), ..Delete::default() }, &self.watcher).await {
            Err(error) if error.code != ErrorCode::NOT_FOUND => return Err(error.into()),
            _ => {}
        }
        let (seconds, key) = (trial.as_secs(), self.first_key.reveal());
        let started = self.run(format!("Run >NIL: <NIL: {STAGED} --take-over {seconds} --pair {key}")).await;
        self.keyless.sever("MCPd is making way");
        let may_have_run = |error: &anyhow::Error| {
            error.downcast_ref::<protocol::Error>().is_some_and(|error| error.code == ErrorCode::MAY_HAVE_RUN)
        };
        match started {
            // The original may have exited before it could reply.
            Err(error) if may_have_run(&error) => Ok(()),
            started => started,
        }
    }

    /// Confirms our daemon when it answers, and waits until it is installed.
    ///
    /// The key is stored in the config on the way, and removed again if the upgrade is rolled back.
    pub async fn follow(&self, trial: Duration) -> Result<()> {
        let paired =
            DaemonLink::new(DaemonChannel { key: Some(self.first_key.clone()), ..self.keyless.channel().clone() })?;
        let deadline = Instant::now() + trial + RETURN_TIMEOUT;
        let mut is_key_stored = false;
        let mut next_rollback_check = Instant::now() + ORIGINAL_POLL_INTERVAL;
        sleep(ORIGINAL_POLL_INTERVAL).await;
        while Instant::now() < deadline {
            match timeout(CALL_TIMEOUT, paired.call(&GetStatus {}, &self.watcher)).await {
                Ok(Ok(status)) if status.stage == Stage::SETTLED => {
                    paired.close().await;
                    return if is_key_stored { Ok(()) } else { self.store_key() };
                }
                Ok(Ok(status)) => {
                    // The key is stored first, since after the confirmation the daemon accepts nothing else.
                    if !is_key_stored {
                        self.store_key()?;
                        is_key_stored = true;
                    }
                    let confirm = Confirm { attempt: status.attempt.unwrap_or_default() };
                    let _ = timeout(CALL_TIMEOUT, paired.call(&confirm, &self.watcher)).await;
                    next_rollback_check = Instant::now() + ORIGINAL_POLL_INTERVAL;
                }
                Ok(Err(_)) => {}
                Err(_) => paired.sever("MCPd did not answer"),
            }

            if Instant::now() >= next_rollback_check {
                if let Ok(Some(problem)) = timeout(CALL_TIMEOUT, self.rollback_reason(is_key_stored)).await {
                    if is_key_stored {
                        StagedConfig::without_key(self.config, &self.target.config.name, &self.first_key)?.commit()?;
                    }
                    bail!("The upgrade was rolled back: {problem}. The original MCPd is running.");
                }
                self.keyless.sever("MCPd is making way");
                next_rollback_check = Instant::now() + ORIGINAL_POLL_INTERVAL;
            }
            sleep(POLL_INTERVAL).await;
        }
        let advice =
            if is_key_stored { " If that is the original, remove the target's key from the config." } else { "" };
        bail!(
            "The new MCPd has not taken over. If none answers, restart the machine, which starts the last one that worked.{advice}"
        )
    }

    /// Checks whether the takeover has failed and the original is running, and if so returns the reason.
    ///
    /// `ours_has_answered` says that our daemon was seen, so that the original must have come back since.
    async fn rollback_reason(&self, ours_has_answered: bool) -> Option<String> {
        if !self.keyless.reaches_original().await.ok()? {
            return None;
        }
        let read = Read { path: TAKEOVER_FAILURE.into(), max_bytes: Some(MAX_FAILURE_BYTES), ..Read::default() };
        let mut reason = Vec::new();
        match self
            .keyless
            .transfer(&read, StreamData::Into(&mut reason), &mut TransferState::default(), &self.watcher)
            .await
        {
            // Without its line end, the file may still be being written.
            Ok(_) if reason.ends_with(b"\n") => Some(String::from_utf8_lossy(&reason).trim().into()),
            Err(error) if error.code == ErrorCode::NOT_FOUND && ours_has_answered => {
                Some("the new one failed its first start, or the machine restarted before the end".into())
            }
            _ => None,
        }
    }
}
