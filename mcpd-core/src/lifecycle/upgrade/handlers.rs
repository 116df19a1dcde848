//! The daemon's side of `amiga-fleet-mcp upgrade`.

use alloc::format;

use protocol::messages::upgrade::{Check, Confirm, GetStatus, INSTALLED, STAGED, Stage, Status, Switch, TRIAL_SECONDS};
use protocol::{Error, ErrorCode, Result};

use super::UpgradeRecord;
use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::lifecycle::{setup, upgrade};
use crate::runtime::config::keys::KeyStore;
use crate::runtime::config::settings::{DaemonSettings, Starter};
use crate::runtime::files;
use crate::runtime::tables::Tables;
use crate::runtime::worker::Context;

pub fn status(context: &mut Context<'_>, _: GetStatus) -> Result<Status> {
    let state = context.tables(|tables| tables.upgrade.clone());
    let record = UpgradeRecord::load(context.os)?;
    let problem = if state.was_held_up { Some("other calls kept the old one busy".into()) } else { record.problem() };
    Ok(Status { stage: state.stage(), attempt: record.attempt(), problem })
}

/// Fails if an upgrade could not succeed now. It changes nothing.
pub fn check(context: &mut Context<'_>, _: Check) -> Result<Status> {
    let port = context.tables(|tables| require_ready(tables).map(|()| tables.upgrade.port))?;
    // Both the new daemon and, after a rollback, the old one will start from the stored keys and settings.
    KeyStore::load(context.os)?;
    if port == 0 || DaemonSettings::load(context.os)?.port != port {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "After a restart MCPd would be on another port")
            .hint("Store its current port with MCPd --port N --save, and restart it"));
    }
    let stop = setup::stop_marker();
    if context.os.examine(&stop).is_ok() {
        return Err(
            Error::new(ErrorCode::NOT_CAPABLE, "The watchdog has been told to end").hint(format!("Delete {stop}"))
        );
    }
    status(context, GetStatus {})
}

/// Fails unless this daemon can exit now, and has a watchdog to start it again.
fn require_ready(tables: &Tables) -> Result<()> {
    tables.upgrade.require_settled()?;
    if tables.upgrade.starter != Starter::Watchdog {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "No watchdog runs this MCPd, so nothing would start it again")
            .hint("Run MCPd-Install from the release archive on the Amiga, and restart the machine"));
    }
    if tables.jobs.any_running() {
        return Err(Error::new(ErrorCode::BUSY, format!("MCPd cannot stop before {}", tables.jobs.describe_running()))
            .hint("Wait for that to end, or use exec_stop. A crashed job ends only with sys_cold_reboot"));
    }
    if tables.rexx.any_outstanding() {
        let message = format!("MCPd cannot stop before {}", tables.rexx.describe_outstanding());
        return Err(Error::new(ErrorCode::BUSY, message).hint("Let the application answer, or use sys_cold_reboot"));
    }
    Ok(())
}

/// Schedules this daemon to stop serving and to put the staged one on trial.
pub fn switch(context: &mut Context<'_>, request: Switch) -> Result<Status> {
    let trial_ms = 1000 * check_range("trial_s", request.trial_s.0 / 1000, TRIAL_SECONDS)?;
    // Two switches must not both write the record.
    context.claim(&upgrade::previous())?;
    check(context, Check {})?;
    for path in [INSTALLED, STAGED].map(|path| Path::from_bytes(path.as_bytes())) {
        context.os.examine(&path).or_cannot("find", &path)?;
    }
    // Record the worst case first. It is overwritten when the trial ends, and so stays only if the machine restarts.
    UpgradeRecord::load(context.os)?.save(
        context.os,
        Some(request.attempt),
        Some("the machine restarted during the trial"),
    )?;
    context.tables(move |tables| {
        require_ready(tables)?;
        tables.upgrade.plan_to_leave(tables.events.now_ms(), trial_ms);
        Ok::<(), Error>(())
    })?;
    Ok(Status { stage: Stage::LEAVING, attempt: Some(request.attempt), problem: None })
}

/// Runs in the daemon on trial, and creates the file that makes the old daemon install it.
pub fn confirm(context: &mut Context<'_>, request: Confirm) -> Result<Status> {
    let status = status(context, GetStatus {})?;
    let path = upgrade::confirmation();
    if status.stage != Stage::TRIAL || status.attempt != Some(request.attempt) {
        return Err(Error::invalid("attempt", "This daemon is not on that trial").hint("Run the upgrade again"));
    }
    if context.os.examine(&path).is_err() {
        files::write_scratch(context.os, &path, b"version = 1\n").or_cannot("write", &path)?;
    }
    Ok(status)
}
