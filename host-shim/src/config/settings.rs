//! `[server]` and `[paths]`.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::reader::Table;

/// What holds for all targets.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The folder of serial captures.
    pub log_dir: PathBuf,
    /// The folder of the run archive and of the guests' serial logs.
    pub archive_root: PathBuf,
    /// How many runs are kept.
    pub archive_keep_runs: u64,
    /// How many serial logs are kept for a target, or 0 for any number.
    pub serial_log_keep: u64,
    /// The MiB that a target's serial logs may take together.
    pub serial_log_max_total_mb: u64,
    /// `qemu-system-ppc`, if it is not the one on the search path.
    pub qemu_binary: Option<PathBuf>,
}

/// An MCP client starts its servers in any folder, often one that cannot be written.
fn state_folder() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = env::home_dir().unwrap_or_default();
    let folder = match cfg!(windows) {
        true => variable("LOCALAPPDATA").unwrap_or_else(|| home.join("AppData").join("Local")),
        false => variable("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local").join("state")),
    };
    variable("AMIGA_FLEET_STATE").unwrap_or_else(|| folder.join("amiga-fleet-mcp"))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log_dir: state_folder().join("logs"),
            archive_root: state_folder().join("archive"),
            archive_keep_runs: 50,
            serial_log_keep: 20,
            serial_log_max_total_mb: 512,
            qemu_binary: None,
        }
    }
}

impl Settings {
    pub(super) fn read(root: Table<'_>) -> Result<Self> {
        let path = |table: Table<'_>, key| table.text(key).filter(|it| !it.value.is_empty()).map(|it| it.value.into());
        let usual = Self { qemu_binary: root.table("paths").and_then(|it| path(it, "qemu_binary")), ..Self::default() };
        let Some(server) = root.table("server") else { return Ok(usual) };
        let count = |key, least, usual| anyhow::Ok(server.number(key, least, 1_000_000)?.unwrap_or(usual));
        Ok(Self {
            log_dir: path(server, "log_dir").unwrap_or(usual.log_dir),
            archive_root: path(server, "archive_root").unwrap_or(usual.archive_root),
            archive_keep_runs: count("archive_keep_runs", 0, usual.archive_keep_runs)?,
            serial_log_keep: count("serial_log_keep", 0, usual.serial_log_keep)?,
            serial_log_max_total_mb: count("serial_log_max_total_mb", 1, usual.serial_log_max_total_mb)?,
            qemu_binary: usual.qemu_binary,
        })
    }
}
