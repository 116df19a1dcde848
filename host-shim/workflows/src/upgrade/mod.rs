//! Replaces a machine's daemon, in three steps: [`stage`], [`switch`] and [`follow`]. [`DaemonUpgrade`] takes them in turn.

mod executable;
mod migration;
mod procedure;
pub mod rotation;

use std::io::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use data_encoding::HEXLOWER;
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{DaemonLink, Watcher};
use protocol::ErrorCode;
use protocol::messages::exec::{JobState, Run};
use protocol::messages::fs::{Delete, Hash, Protect};
use protocol::messages::upgrade::{Check, Confirm, GetStatus, INSTALLED, STAGED, Stage, Status, Switch};
use protocol::wire::Millis;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout};

pub use self::executable::Executable;
pub use self::migration::Migration;
pub use self::procedure::DaemonUpgrade;
use crate::transfer::upload::{UploadFile, upload};
use crate::transfer::verify;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The timeout for each poll, since a daemon that has crashed still accepts connections.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to go on waiting after the trial, which leaves time for the new daemon to stop and for a reboot.
const RETURN_TIMEOUT: Duration = Duration::from_secs(180);

/// The path of the daemon's release archive next to this program, where the host's own release puts it.
pub fn bundled() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let archive = program.with_file_name(format!("MCPd-{}.lha", fleet_client::VERSION));
    ensure!(archive.exists(), "Name a release archive or an MCPd: there is no {}", archive.display());
    Ok(archive)
}

/// Puts the new daemon beside the installed one, and checks that both are there and run.
pub async fn stage(target: &FleetTarget, new: &Executable, watcher: &Watcher) -> Result<()> {
    target.link().await?.call(&Check {}, watcher).await?;
    upload_staged(target, new, watcher).await
}

/// Uploads the new daemon next to the installed one, and checks that both run.
async fn upload_staged(target: &FleetTarget, new: &Executable, watcher: &Watcher) -> Result<()> {
    let link = target.link().await?;
    require_runnable(link, INSTALLED, watcher).await.context("There would be no MCPd to go back to")?;

    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&new.bytes)?;
    let local_path = file.path().display().to_string();
    upload(target, UploadFile { local_path, remote_path: STAGED.into(), ..UploadFile::default() }, watcher).await?;
    // Verifying in a separate step works with every version of the daemon, and the upload replaced nothing of value.
    verify(link, file.path(), STAGED, None, watcher).await?;
    // Reset the protection bits, since an upload keeps those of the file that it replaces.
    link.call(&Protect { path: STAGED.into(), bits: 0 }, watcher).await?;

    let outcome = require_runnable(link, STAGED, watcher).await;
    if outcome.is_err() {
        let _ = link.call(&Delete { path: STAGED.into(), ..Delete::default() }, watcher).await;
    }
    outcome.context("The new MCPd does not run, so the old one stays")
}

/// Checks that the daemon at `path` runs, with `--version`.
///
/// Only the return code counts, since a program's output has been seen to go missing.
async fn require_runnable(link: &DaemonLink, path: &str, watcher: &Watcher) -> Result<()> {
    let ran = link.call(&Run { command: format!("{path} --version"), ..Run::default() }, watcher).await?;
    let job = ran.job.0;
    match job.exit_code {
        Some(0) => Ok(()),
        Some(code) => bail!("`{path} --version` gave return code {code}. {}", ran.output.trim()),
        None if job.state == JobState::CRASHED => bail!("`{path} --version` crashed, as job {}", job.job_id),
        None => bail!("`{path} --version` has not ended, as job {}", job.job_id),
    }
}

/// Starts the trial, and returns the attempt's number.
pub async fn switch(link: &DaemonLink, trial: Duration, watcher: &Watcher) -> Result<u32> {
    let attempt = u32::from_be_bytes(fleet_client::random()?);
    match link.call(&Switch { attempt, trial_s: Millis(trial.as_millis() as u64) }, watcher).await {
        // MAY_HAVE_RUN is no failure: the daemon may have exited before it could reply.
        Err(error) if error.code != ErrorCode::MAY_HAVE_RUN => Err(error.into()),
        _ => Ok(attempt),
    }
}

/// Confirms the new daemon when it answers, and waits until a daemon is installed and running. Fails if that is the old
/// one.
pub async fn follow(
    link: &DaemonLink,
    new: &Executable,
    attempt: u32,
    trial: Duration,
    watcher: &Watcher,
) -> Result<()> {
    let deadline = Instant::now() + trial + RETURN_TIMEOUT;
    let new_hash = HEXLOWER.encode(&Sha256::digest(&new.bytes));
    let mut last_error = String::from("it has not finished");
    while Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        match timeout(CALL_TIMEOUT, poll(link, attempt, watcher)).await {
            Ok(Ok(None)) => {}
            Ok(Ok(Some((status, installed_hash)))) => {
                ensure!(
                    status.attempt == Some(attempt),
                    "The switch did not reach MCPd, or another upgrade followed it"
                );
                let problem = match status.problem {
                    Some(problem) => problem,
                    None if installed_hash == new_hash => return Ok(()),
                    None => "the new one failed its first start, or the machine restarted before the end".into(),
                };
                bail!("The upgrade was rolled back: {problem}. The old MCPd is running.");
            }
            Ok(Err(error)) => last_error = error.message,
            Err(_) => link.sever("MCPd did not answer"),
        }
    }
    bail!("MCPd has not come back: {last_error}. Restart the machine, which starts the last MCPd that worked.")
}

/// Polls the daemon once, and confirms it if it is on trial.
///
/// Once the upgrade has settled, returns its status and the hash of the installed file.
async fn poll(link: &DaemonLink, attempt: u32, watcher: &Watcher) -> protocol::Result<Option<(Status, String)>> {
    let status = link.call(&GetStatus {}, watcher).await?;
    if status.stage == Stage::TRIAL {
        link.call(&Confirm { attempt }, watcher).await?;
    }
    if status.stage != Stage::SETTLED {
        return Ok(None);
    }
    let installed = link.call(&Hash { path: INSTALLED.into(), ..Hash::default() }, watcher).await?;
    Ok(Some((status, installed.hash)))
}
