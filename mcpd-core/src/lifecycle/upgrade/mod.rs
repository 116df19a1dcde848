//! Replacing the daemon without the risk of losing access to the machine.
//!
//! The installed daemon stops serving, starts the staged file on trial, and stays to watch it. The installed file is
//! not touched until the host has confirmed the new daemon. So a rollback is simply the watchdog's next start, or any
//! boot.
//!
//! Daemons of different releases work together here, so these must never change: `--trial`, the stop signal, the
//! [`confirmation`] file, the watchdog's markers, and version 1 of the [`UpgradeRecord`].

pub(crate) mod handlers;
pub(crate) mod takeover;
pub(crate) mod trial;

use alloc::format;
use alloc::string::String;

use protocol::Result;

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::places::{config_drawer, home_drawer};
use crate::platform::Files;
use crate::runtime::config::document::Document;
use crate::runtime::files;

/// The file that the daemon on trial creates when the host confirms it. Only its existence counts.
pub fn confirmation() -> Path {
    Path::from_bytes(b"T:MCPd-Trial.confirmed")
}

/// The daemon that the last upgrade replaced.
pub fn previous() -> Path {
    home_drawer().join(b"MCPd.old")
}

/// The watchdog's two marker files.
///
/// `MCPd.untried` is created when a new daemon is installed. The watchdog renames it to `MCPd.tried` as it starts that
/// daemon, and goes back to the previous daemon if it later still finds `MCPd.tried`.
fn markers() -> [Path; 2] {
    [&b"MCPd.untried"[..], b"MCPd.tried"].map(|name| home_drawer().join(name))
}

/// Makes the watchdog go back to the previous daemon unless the installed one starts.
fn mark_untried(files: &dyn Files) -> Result<()> {
    let [untried, _] = markers();
    files::write_scratch(files, &untried, b"").or_cannot("write", &untried)
}

/// Deletes the markers, so that the watchdog keeps the installed daemon.
pub fn accept_installed(files: &dyn Files) {
    for marker in &markers() {
        if files.delete(marker).is_ok() {
            let _ = files::flush(files, marker);
        }
    }
}

/// The record of the latest upgrade. It is kept on the disk, since a rollback can take a reboot.
pub struct UpgradeRecord(Document);

impl UpgradeRecord {
    pub fn load(files: &dyn Files) -> Result<Self> {
        Document::load(files, config_drawer().join(b"Upgrade")).map(Self)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.lines().find(|line| line.name == name).map(|line| line.value)
    }

    /// The number that the host gave the upgrade.
    pub fn attempt(&self) -> Option<u32> {
        self.value("attempt")?.parse().ok()
    }

    /// Why the upgrade failed, if it did.
    pub fn problem(&self) -> Option<String> {
        self.value("problem").map(String::from)
    }

    /// Writes the record. `None` keeps the stored attempt, but clears the stored problem.
    pub fn save(mut self, files: &dyn Files, attempt: Option<u32>, problem: Option<&str>) -> Result<()> {
        if let Some(attempt) = attempt {
            self.0.set("attempt", Some(&format!("{attempt}")));
        }
        self.0.set("problem", problem);
        self.0.save(files)
    }
}
