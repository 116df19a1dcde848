//! A guest under QEMU. It outlives the process that started it, so what must be found again is in [`store`].

mod arguments;
mod boards;
mod diagnosis;
pub mod disk;
pub mod events;
pub mod keyboard;
mod kickstart;
pub(crate) mod kyvos;
pub mod lifecycle;
pub mod monitor;
pub mod plan;
mod process;
pub(crate) mod rdb;
pub mod store;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use protocol::{Error, ErrorCode, Result};
use tokio::time::timeout;

pub use self::diagnosis::{Finding, diagnose, missing_files};
use self::monitor::Monitor;
use self::store::Store;
use crate::config::qemu::Qemu;
use crate::fleet::{Fleet, Target};

/// How long a look at a guest may take.
const GLANCE: Duration = Duration::from_secs(2);
/// How often we look while we wait for QEMU.
pub const PAUSE: Duration = Duration::from_millis(25);

/// What this process knows of a target's guest.
#[derive(Default)]
pub struct Guest {
    /// QEMU's monitor takes one client at a time.
    monitor_turn: tokio::sync::Mutex<()>,
    /// The QEMU that this process started last.
    child: Mutex<Option<process::Child>>,
    listener: events::Listener,
    pub debugger: crate::gdb::Debugger,
}

/// A guest at a glance.
pub struct State {
    /// Whether a QEMU exists.
    pub is_running: bool,
    /// Whether its monitor answered; none if there is no QEMU or no monitor.
    pub qmp_answers: Option<bool>,
    /// The monitor's status, such as `running`, `paused` or `debug`.
    pub run_state: Option<String>,
}

/// A guest's first serial port.
pub struct Console {
    /// The TCP socket that takes its input, from one client at a time. Its output is in [`serial_log`].
    pub endpoint: String,
}

/// None if the target is no QEMU guest.
pub async fn state(fleet: &Fleet, target: &Target) -> Option<State> {
    if !is_guest(target) {
        return None;
    }
    let is_ours = Store::of(fleet, target).running().is_some();
    let silent = State { is_running: is_ours, qmp_answers: is_ours.then_some(false), run_state: None };
    let Ok(endpoint) = monitor::endpoint(fleet, target) else { return Some(silent) };
    let asked = timeout(GLANCE, async { Monitor::open(fleet, target).await?.run_state().await }).await;
    Some(match asked {
        Ok(Ok(status)) => State { is_running: true, qmp_answers: Some(true), run_state: Some(status) },
        Ok(Err(error)) if error.code != ErrorCode::BUSY => silent,
        // Another computer may be silent because it is off, but here a port that nobody holds refuses at once.
        _ if crate::link::is_loopback(&endpoint) => State { is_running: true, qmp_answers: Some(false), ..silent },
        _ => silent,
    })
}

/// The guest's newest serial log.
pub fn serial_log(fleet: &Fleet, target: &Target) -> Option<PathBuf> {
    Store::of(fleet, target).serial_logs().pop().filter(|_| is_guest(target))
}

/// The console of a guest that `qemu_start` has started.
pub async fn console(fleet: &Fleet, target: &Target) -> Result<Console> {
    started(fleet, target, "console")?;
    Ok(Console { endpoint: monitor::socket(fleet, target, plan::CONSOLE).await? })
}

/// The record of a running guest, for what only our own command line gives it.
fn started(fleet: &Fleet, target: &Target, what: &str) -> Result<store::Started> {
    require_guest(target)?;
    Store::of(fleet, target).running().ok_or_else(|| {
        let message = format!("{} has no {what}: no guest from qemu_start is running", target.config.name);
        Error::new(ErrorCode::UNREACHABLE, message).hint("Start the guest with qemu_start")
    })
}

/// Two targets may have one endpoint, as the defaults give them. A call must not then reach the other's guest.
pub fn refuse_anothers(fleet: &Fleet, target: &Target, channel: fn(&Qemu) -> &Option<String>) -> Result<()> {
    let is_running = |target| Store::of(fleet, target).running().is_some();
    let Some(endpoint) = channel(&target.config.qemu).as_ref().filter(|_| !is_running(target)) else { return Ok(()) };
    let shares = |other: &&Target| channel(&other.config.qemu).as_ref() == Some(endpoint);
    fleet.targets().iter().filter(shares).find(|other| is_running(other)).map_or(Ok(()), |other| {
        let message = format!("{} is not running; {endpoint} leads to {}", target.config.name, other.config.name);
        Err(Error::new(ErrorCode::UNREACHABLE, message).hint("Give each guest ports of its own"))
    })
}

fn is_guest(target: &Target) -> bool {
    target.config.kind == "qemu"
}

pub fn require_guest(target: &Target) -> Result<()> {
    let message = || format!("The target {} is no QEMU guest", target.config.name);
    match is_guest(target) {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::NOT_CAPABLE, message()).hint("Name a target that has type = \"qemu\"")),
    }
}

/// The daemon's end of the connection has gone without a word, so no call may wait for it.
pub async fn sever_link(target: &Target, reason: &str) {
    if let Ok(link) = target.link().await {
        link.sever(reason);
    }
}

fn file_error(verb: &str, path: &Path, error: &io::Error) -> Error {
    let code = if error.kind() == io::ErrorKind::NotFound { ErrorCode::NOT_FOUND } else { ErrorCode::FAILED };
    Error::new(code, format!("Cannot {verb} {}: {error}", path.display())).about(path.display().to_string())
}

/// A path that means the same in QEMU's folder, and that QEMU cannot take for a protocol or an option.
pub fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string()
}
