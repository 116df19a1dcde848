//! A guest's files under `archive_root`, by which any process finds it again.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::private_folders;
use protocol::json::{self, Json};
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Record, Result, record};

use super::address::Address;
use super::arguments::escape;
use super::guest::{is_guest, require_guest};
use super::logs::Logs;
use super::paths::{absolute, file_error};
use super::{private, process};
use crate::owners;
use crate::serial_log::RotatingLog;

/// The file that describes a running guest.
pub const RECORD: &str = "guest.json";
/// The file of the breakpoints and watchpoints that calls from the command line have set.
pub const POINTS: &str = "breakpoints.json";
const GUESTS: &str = "guests";
/// How much of the end of QEMU's output is shown.
const OUTPUT_TAIL_BYTES: u64 = 4000;

record! {
    /// The content of guest.json. A later version may add fields, but must not change these.
    pub struct GuestRecord {
        /// The version of this format. Since 2, an endpoint can be `unix:PATH`.
        version: u32 = 2,
        /// QEMU's process id.
        pid: u32,
        /// The endpoint of its monitor.
        qmp: String,
        /// The log of its console.
        serial_log: String,
        /// The endpoints of its console and its second monitor, by the name of their device.
        sockets: Json = Json::default(),
        /// The endpoint of its GDB stub.
        gdb: Option<String> = None,
        /// The private folder of its sockets. A guest that has one also has a recorder.
        socket_folder: Option<String> = None,
    }
}

/// One guest's files under `archive_root`.
#[derive(PartialEq)]
pub struct GuestStore {
    root: PathBuf,
    /// The name of its folders.
    name: String,
}

/// Whether a target may take over the files under its plain name, which the first release shared among all configs.
///
/// It may not if they belong to a running guest that is evidently a different machine.
fn may_adopt_unowned(fleet: &Fleet, target: &FleetTarget) -> bool {
    let Some(started) = GuestStore::named(fleet, target.folder_name()).running() else { return true };
    let config = &target.config.qemu;
    if config.qmp.as_deref().is_some_and(|endpoint| Address::of(endpoint).endpoint() != started.qmp) {
        return false;
    }
    let Some(line) = process::command_line(started.pid) else { return is_guest(target) };
    // A relative path may have meant another folder when the guest was started.
    let mut files = config.files().into_iter().filter(|file| file.is_absolute()).map(absolute);
    let has_files = files.all(|file| line.contains(&file) || line.contains(&escape(&file)));
    let has_forward = match &target.config.daemon {
        DaemonLocation::Remote(channel) if line.contains("hostfwd=") => {
            line.contains(&format!(":{}-", Address::of(&channel.endpoint).port))
        }
        _ => true,
    };
    is_guest(target) && has_files && has_forward
}

/// The name of a target's folders under `archive_root`.
pub fn archive_name(fleet: &Fleet, target: &FleetTarget) -> String {
    owners::archive_name(fleet, target, || may_adopt_unowned(fleet, target))
}

/// The record of the running guest from `qemu_start`. `what` names what the caller needs it for, for the error.
pub(super) fn started(fleet: &Fleet, target: &FleetTarget, what: &str) -> Result<GuestRecord> {
    require_guest(target)?;
    GuestStore::of(fleet, target).running().ok_or_else(|| {
        let message = format!("{} has no {what}: no guest from qemu_start is running", target.config.name);
        Error::new(ErrorCode::UNREACHABLE, message).hint("Start the guest with qemu_start")
    })
}

impl GuestStore {
    /// The store of a target.
    pub fn of(fleet: &Fleet, target: &FleetTarget) -> Self {
        Self::named(fleet, archive_name(fleet, target))
    }

    fn named(fleet: &Fleet, name: String) -> Self {
        Self { root: absolute(&fleet.settings.archive_root).into(), name }
    }

    /// The stores of all guests under this `archive_root`, whichever config they belong to.
    pub fn all(fleet: &Fleet) -> Vec<Self> {
        let entries = fs::read_dir(fleet.settings.archive_root.join(GUESTS)).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(Self::named(fleet, entry.file_name().into_string().ok()?))).collect()
    }

    /// The name of its folders.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder of its state.
    pub fn folder(&self) -> PathBuf {
        self.root.join(GUESTS).join(&self.name)
    }

    /// Its serial logs.
    pub fn serial_logs(&self) -> Logs {
        Logs(self.root.join("serial-logs").join(&self.name))
    }

    /// One of the guest's files.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// The file that takes QEMU's own stdout and stderr.
    pub fn output(&self) -> PathBuf {
        self.file("qemu.log")
    }

    /// The log of its monitor's events.
    pub fn events(&self) -> RotatingLog {
        RotatingLog::at(self.file("events.log"))
    }

    /// Locks out other starts and stops until the returned file is dropped.
    pub fn lock(&self) -> Result<File> {
        let path = self.file("lock");
        let file = private_folders::create_all(&self.folder()).and_then(|()| File::create(&path));
        let file = file.map_err(|error| file_error("write", &path, &error).hint("Check archive_root in the config"))?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::new(ErrorCode::BUSY, "Another call is starting or stopping this guest")
                .hint("Wait for it to end"));
        }
        Ok(file)
    }

    /// The guest's record, if its QEMU is still running.
    pub fn running(&self) -> Option<GuestRecord> {
        self.read(RECORD).filter(|_| process::is_alive(&self.output()))
    }

    /// Removes the sockets of a QEMU that has ended.
    pub fn remove_sockets(&self) {
        if let Some(folder) = self.read::<GuestRecord>(RECORD).and_then(|started| started.socket_folder) {
            private::remove(Path::new(&folder));
        }
    }

    /// Saves the record of a started guest.
    pub fn save(&self, started: &GuestRecord) -> Result<()> {
        self.write(RECORD, started)
    }

    /// Reads a record from a JSON file, ignoring any fields that a later version has added.
    pub fn read<R: Record>(&self, name: &str) -> Option<R> {
        let mut object: json::Object = serde_json::from_slice(&fs::read(self.file(name)).ok()?).ok()?;
        object.retain(|name, _| R::FIELDS.iter().any(|field| field.name == name));
        R::decode(&json::to_message(R::FIELDS, &object).ok()?, Unknown::Skip).ok()
    }

    /// Stores a record as a JSON file of this name.
    pub fn write<R: Record>(&self, name: &str, record: &R) -> Result<()> {
        let write = || {
            let object =
                json::from_message(R::FIELDS, &record.encode()).map_err(|error| io::Error::other(error.to_string()))?;
            private_folders::create_all(&self.folder())?;
            let mut file = tempfile::NamedTempFile::new_in(self.folder())?;
            writeln!(file, "{}", serde_json::Value::Object(object))?;
            Ok(file.persist(self.file(name)).map(drop)?)
        };
        write().map_err(|error| file_error("write", &self.file(name), &error))
    }

    /// The end of what QEMU has printed.
    pub fn output_tail(&self) -> String {
        let mut bytes = Vec::new();
        let _ = File::open(self.output()).and_then(|mut file| {
            let start = file.metadata()?.len().saturating_sub(OUTPUT_TAIL_BYTES);
            if start > 0 {
                bytes.extend(b"...");
            }
            file.seek(io::SeekFrom::Start(start))?;
            file.take(OUTPUT_TAIL_BYTES).read_to_end(&mut bytes)
        });
        String::from_utf8_lossy(&bytes).trim().into()
    }
}
