//! Running a guest under QEMU. A guest outlives the process that started it, so its state is kept on disk, in
//! [`store`].

mod address;
mod arguments;
mod boards;
pub(crate) mod channels;
mod diagnosis;
pub(crate) mod disk;
pub(crate) mod events;
mod finding;
mod guest;
pub(crate) mod keyboard;
mod kickstart;
pub(crate) mod kyvos;
pub mod lifecycle;
mod logs;
pub(crate) mod monitor;
mod paths;
pub(crate) mod plan;
mod ports;
mod private;
mod process;
pub(crate) mod rdb;
#[cfg(unix)]
pub mod recorder;
pub(crate) mod socket;
pub mod store;
pub(crate) mod tools;
mod version;

use std::path::PathBuf;
use std::time::Duration;

use fleet_client::config;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{ErrorCode, Result};
use tokio::time::timeout;

pub use self::diagnosis::{diagnose, missing_files};
pub use self::finding::SetupFinding;
pub use self::guest::{POLL_INTERVAL, is_guest, require_guest, sever_link};
use self::monitor::Monitor;
pub use self::paths::absolute;
pub use self::ports::{ControlPort, endpoint, open_ports_warning, require_own_endpoint};
use self::store::GuestStore;
use crate::serial_log::RotatingLog;

/// How long [`state`] waits for QEMU's monitor.
const STATE_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether a guest's QEMU exists, and what its CPU is doing.
pub struct GuestState {
    /// Whether a QEMU exists.
    pub is_running: bool,
    /// Whether its monitor answered; none if there is no QEMU or no monitor.
    pub qmp_answers: Option<bool>,
    /// The monitor's status, such as `running`, `paused` or `debug`.
    pub run_state: Option<String>,
}

/// A guest's first serial port.
pub struct GuestConsole {
    /// The socket that takes its input, from one client at a time. Its output is in [`serial_log`].
    pub endpoint: String,
}

/// The guest's state, or `None` if the target is not a QEMU guest.
pub async fn state(fleet: &Fleet, target: &FleetTarget) -> Option<GuestState> {
    if !is_guest(target) {
        return None;
    }
    let is_ours = GuestStore::of(fleet, target).running().is_some();
    let silent = GuestState { is_running: is_ours, qmp_answers: is_ours.then_some(false), run_state: None };
    let Ok(endpoint) = monitor::endpoint(fleet, target) else { return Some(silent) };
    let asked = timeout(STATE_TIMEOUT, async { Monitor::open(fleet, target).await?.run_state().await }).await;
    Some(match asked {
        Ok(Ok(status)) => GuestState { is_running: true, qmp_answers: Some(true), run_state: Some(status) },
        Ok(Err(error)) if error.code != ErrorCode::BUSY => silent,
        // The monitor timed out. A closed local port refuses at once, so QEMU must be there. A remote computer may just
        // be off.
        _ if socket::is_local(&endpoint) => GuestState { is_running: true, qmp_answers: Some(false), ..silent },
        _ => silent,
    })
}

/// The guest's newest serial log.
pub fn serial_log(fleet: &Fleet, target: &FleetTarget) -> Option<RotatingLog> {
    if is_guest(target) { GuestStore::of(fleet, target).serial_logs().newest() } else { None }
}

/// The console of a guest that `qemu_start` has started.
pub async fn console(fleet: &Fleet, target: &FleetTarget) -> Result<GuestConsole> {
    store::started(fleet, target, "console")?;
    Ok(GuestConsole { endpoint: monitor::socket(fleet, target, plan::CONSOLE).await? })
}

/// The files that QEMU may open for a guest, whether they exist or not.
pub fn files_of(target: &config::TargetConfig) -> Vec<PathBuf> {
    let config = &target.qemu;
    let from_kyvos = config.kyvos_file.as_deref().and_then(|file| kyvos::arguments(file).ok());
    let mut arguments = from_kyvos.unwrap_or_default();
    arguments.add_words(config.extra_args.iter().cloned());
    let mut files = config.places.clone();
    for argument in arguments.0 {
        let value = argument.value.unwrap_or_default();
        if ["-bios", "-cdrom", "-hda", "-hdb", "-hdc", "-hdd", "-initrd", "-kernel"].contains(&argument.name.as_str()) {
            files.push(value.into());
        } else {
            files.extend(
                ["file", "filename"].iter().filter_map(|key| arguments::property(&value, key)).map(PathBuf::from),
            );
        }
    }
    // Leave out folders, since a shared folder is meant to be written to.
    files.retain(|file| !file.as_os_str().is_empty() && !file.is_dir());
    files
}
