//! The last known power state of a board. It is kept in a file, because each `amiga-fleet-mcp call` is a new process.
//!
//! Each target has its own file, which names the controller's port. Several targets, in one config or in many, may
//! have the same port, so the newest file that names it counts.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use fleet_client::config::serial::SerialPortConfig;
use protocol::{Error, ErrorCode, Result};
use serde_json::{Value, json};

use crate::serial::is_same_port;

const VERSION: u64 = 1;
const FILE_ENDING: &str = "_mcu.json";

#[derive(Clone, Copy, PartialEq)]
pub enum PowerState {
    Unknown,
    On,
    Off,
    /// A command to switch it got no reply, so it may be on or off.
    InDoubt,
}

/// The stored state of a board and its controller. Only the process that holds the controller's port writes it.
pub struct PowerRecord {
    path: PathBuf,
    port: String,
    pub power: PowerState,
    /// When `power` was set.
    pub since: SystemTime,
    /// Whether the controller's stream of readings may have been left on.
    pub may_be_streaming: bool,
}

impl PowerRecord {
    /// Loads the state for this port. A missing or damaged file gives [`PowerState::Unknown`].
    pub fn load(path: PathBuf, port: &SerialPortConfig) -> Self {
        let stored = newest_about(port, &path).unwrap_or_default();
        let power = match stored["power"].as_str() {
            Some("on") => PowerState::On,
            Some("off") => PowerState::Off,
            Some("in_doubt") => PowerState::InDoubt,
            _ => PowerState::Unknown,
        };
        let since = UNIX_EPOCH.checked_add(Duration::from_millis(stored["since_ms"].as_u64().unwrap_or(0)));
        Self {
            path,
            port: port.name.clone(),
            power,
            since: since.unwrap_or(UNIX_EPOCH),
            may_be_streaming: stored["streaming"] == true,
        }
    }

    /// The time since `power` was set.
    pub fn age(&self) -> Duration {
        self.since.elapsed().unwrap_or_default()
    }

    pub fn set_power(&mut self, power: PowerState) -> Result<()> {
        self.power = power;
        self.since = SystemTime::now();
        self.save()
    }

    pub fn set_streaming(&mut self, may_be_streaming: bool) -> Result<()> {
        self.may_be_streaming = may_be_streaming;
        self.save()
    }

    fn save(&self) -> Result<()> {
        let power = match self.power {
            PowerState::Unknown => "unknown",
            PowerState::On => "on",
            PowerState::Off => "off",
            PowerState::InDoubt => "in_doubt",
        };
        let since_ms = self.since.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let stored = json!({
            "version": VERSION,
            "power": power,
            "since_ms": since_ms,
            "streaming": self.may_be_streaming,
            "port": self.port,
        });
        replace(&self.path, &format!("{stored}\n")).map_err(|error| {
            Error::new(ErrorCode::FAILED, format!("Cannot save the board's state in {}: {error}", self.path.display()))
                .hint("Set log_dir under [server] to a folder that can be written")
        })
    }
}

/// The newest record about the controller at this port, among the target's own file and those beside it.
fn newest_about(port: &SerialPortConfig, own_file: &Path) -> Option<Value> {
    let mut records = Vec::new();
    for entry in fs::read_dir(own_file.parent()?).ok()?.flatten() {
        let path = entry.path();
        let Some(record) = read_record(&path) else { continue };
        let is_about_port = match record["port"].as_str() {
            Some(name) => is_same_port(&SerialPortConfig { name: name.into(), ..port.clone() }, port),
            // The first release did not name the port.
            None => path == own_file,
        };
        if is_about_port {
            let written = entry.metadata().and_then(|file| file.modified()).ok();
            records.push(((record["since_ms"].as_u64(), written), record));
        }
    }
    records.into_iter().max_by_key(|(times, _)| *times).map(|(_, record)| record)
}

fn read_record(path: &Path) -> Option<Value> {
    if !path.file_name()?.to_str()?.ends_with(FILE_ENDING) {
        return None;
    }
    let record: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (record["version"] == VERSION).then_some(record)
}

/// Writes a file atomically.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fleet_client::private_folders::create_all(folder)?;
    }
    let fresh = path.with_extension("new");
    fs::write(&fresh, content)?;
    fs::rename(fresh, path)
}
