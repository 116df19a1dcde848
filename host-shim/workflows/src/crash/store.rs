//! Stores crash reports on this computer, so that they survive the machine's next boot.
//!
//! Nothing is written on the Amiga: a crashed program may have damaged the file system's memory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, time};

use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::record;

use super::report::CrashDetails;

/// The version of the file format. Version 1 differs only in lacking the report's `code`.
const FORMAT: u32 = 2;
/// The most reports that are kept for one target. The oldest are deleted.
const MAX_REPORTS: usize = 100;

record! {
    /// A crash report as it is stored.
    pub struct SavedCrash {
        /// The version of this file's format.
        format: u32,
        /// When it was first saved, in UTC.
        saved_at: String,
        /// The crash.
        report: CrashDetails,
        /// The end of the debug buffer then.
        debug_ring: Vec<String> = Vec::new(),
        /// The end of the serial log then.
        serial_tail: Vec<String> = Vec::new(),
    }
}

/// When crashes happened. Saving a known crash again makes it the newest only if it is from this boot.
#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// Since the machine last started.
    ThisBoot,
    /// Before that.
    Earlier,
}

/// The ends of the two logs, which are saved with a report.
#[derive(Clone, Copy, Default)]
pub struct LogTails<'a> {
    /// The last lines of the kernel's debug buffer.
    pub debug_ring: &'a [String],
    /// The last lines of the serial log.
    pub serial: &'a [String],
}

/// The folder of one target's saved crash reports. Each is a file `NUMBER-ID.json`, and the numbers give their order.
pub struct CrashStore(PathBuf);

impl CrashStore {
    /// The store of this target.
    pub fn of(fleet: &Fleet, target: &FleetTarget) -> Self {
        Self(fleet.archive.root().join("crashes").join(fleet_machines::qemu::store::archive_name(fleet, target)))
    }

    /// The paths of the latest reports, newest first.
    pub fn latest_files(&self, count: usize) -> Vec<PathBuf> {
        self.files().into_iter().rev().take(count).map(|(_, path)| path).collect()
    }

    /// The number and the path of each file, oldest first.
    fn files(&self) -> Vec<(u64, PathBuf)> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?, path));
        let mut files: Vec<_> = paths.filter_map(numbered).collect();
        files.sort();
        files
    }

    /// Reads each file, oldest first, and skips those that are damaged or have an unknown format.
    fn entries(&self) -> impl Iterator<Item = (PathBuf, SavedCrash)> {
        self.files().into_iter().filter_map(|(_, path)| {
            let object = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            let saved: SavedCrash = fleet_client::objects::from_object(&object).ok()?;
            (1..=FORMAT).contains(&saved.format).then_some((path, saved))
        })
    }

    /// All saved reports, oldest first.
    pub fn all(&self) -> Vec<SavedCrash> {
        self.entries().map(|(_, saved)| saved).collect()
    }

    /// Saves the reports, and deletes the oldest files beyond the limit.
    ///
    /// What was saved of the same crash before is merged into each report, even if writing fails.
    pub fn save(&self, reports: &mut [CrashDetails], age: Age, logs: LogTails<'_>) -> io::Result<()> {
        let mut stored: Vec<_> = self.entries().collect();
        let mut number = self.files().last().map_or(0, |(number, _)| *number);
        let mut outcome = Ok(());
        for report in reports {
            let mut saved = SavedCrash { format: FORMAT, saved_at: now(), ..SavedCrash::default() };
            let mut old_path = None;
            if let Some(index) = stored.iter().position(|(_, old)| old.report.is_same_crash(report)) {
                let (path, old) = stored.remove(index);
                report.merge(CrashDetails { notes: Vec::new(), ..old.report.clone() });
                report.id.clone_from(&old.report.id);
                old_path = Some(path);
                saved = SavedCrash { format: FORMAT, ..old };
            }
            report.summarize();
            saved.report.clone_from(report);
            if saved.debug_ring.is_empty() {
                saved.debug_ring = logs.debug_ring.into();
            }
            if saved.serial_tail.is_empty() {
                saved.serial_tail = logs.serial.into();
            }

            number += 1;
            let path = match &old_path {
                Some(old_path) if age == Age::Earlier => old_path.clone(),
                _ => self.0.join(format!("{number}-{}.json", report.id)),
            };
            // After one error nothing more is written.
            outcome = outcome.and_then(|()| {
                self.write(&path, &saved)?;
                match old_path {
                    Some(old_path) if old_path != path => fs::remove_file(old_path),
                    _ => Ok(()),
                }
            });
        }

        for (_, path) in self.files().iter().rev().skip(MAX_REPORTS) {
            let _ = fs::remove_file(path);
        }
        outcome
    }

    /// Writes one file atomically.
    fn write(&self, path: &Path, saved: &SavedCrash) -> io::Result<()> {
        fleet_client::private_folders::create_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        let object = fleet_client::objects::to_object(saved).map_err(|error| io::Error::other(error.message))?;
        writeln!(file, "{}", serde_json::Value::Object(object))?;
        Ok(file.persist(path).map(drop)?)
    }
}

fn now() -> String {
    jiff::Timestamp::try_from(time::SystemTime::now()).map(|now| format!("{now:.0}")).unwrap_or_default()
}
