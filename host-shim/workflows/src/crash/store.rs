//! The reports that this computer keeps, so that they outlast the machine's next start.
//!
//! Nothing is written on the Amiga: a crashed program may have damaged the file system's memory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, time};

use fleet_client::fleet::{Fleet, Target};
use protocol::record;

use super::report::Report;

/// Format 1 is the same without the report's `code`.
const FORMAT: u32 = 2;
const KEPT: usize = 100;

record! {
    /// A crash report as it is stored.
    pub struct Saved {
        /// The version of this file's format.
        format: u32,
        /// When it was first saved, in UTC.
        saved_at: String,
        /// The crash.
        report: Report,
        /// The end of the debug buffer then.
        debug_ring: Vec<String> = Vec::new(),
        /// The end of the serial log then.
        serial_tail: Vec<String> = Vec::new(),
    }
}

/// When crashes happened. One that is known already counts as the newest again only if it is of this boot.
#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// Since the machine last started.
    ThisBoot,
    /// Before that.
    Earlier,
}

/// The folder of one target's saved crash reports.
pub struct Store(PathBuf);

impl Store {
    /// That of a target.
    pub fn of(fleet: &Fleet, target: &Target) -> Self {
        Self(fleet.archive.root().join("crashes").join(fleet_machines::qemu::store::archive_name(fleet, target)))
    }

    /// The files of the latest reports.
    pub fn latest_files(&self, count: usize) -> Vec<PathBuf> {
        self.files().into_iter().rev().take(count).map(|(_, path)| path).collect()
    }

    /// Oldest first.
    fn files(&self) -> Vec<(u64, PathBuf)> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?, path));
        let mut files: Vec<_> = paths.filter_map(numbered).collect();
        files.sort();
        files
    }

    fn entries(&self) -> impl Iterator<Item = (PathBuf, Saved)> {
        self.files().into_iter().filter_map(|(_, path)| {
            let object = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            fleet_client::objects::from_object::<Saved>(&object)
                .ok()
                .filter(|saved| (1..=FORMAT).contains(&saved.format))
                .map(|saved| (path, saved))
        })
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Saved> {
        self.entries().map(|(_, saved)| saved).collect()
    }

    /// Each report also gets what was saved of it before, even if saving then fails.
    pub fn save(&self, reports: &mut [Report], age: Age, [debug_ring, serial_tail]: [&[String]; 2]) -> io::Result<()> {
        let (mut earlier, mut outcome) = (self.entries().collect::<Vec<_>>(), Ok(()));
        let mut number = self.files().last().map_or(0, |(number, _)| *number);
        for report in reports {
            let mut saved = Saved { format: FORMAT, saved_at: now(), ..Saved::default() };
            let mut old_path = None;
            if let Some(index) = earlier.iter().position(|(_, it)| it.report.is_same_crash(report)) {
                let (path, before) = earlier.remove(index);
                report.absorb(Report { notes: Vec::new(), ..before.report.clone() });
                report.id.clone_from(&before.report.id);
                (old_path, saved) = (Some(path), Saved { format: FORMAT, ..before });
            }
            report.sum_up();
            saved.report.clone_from(report);
            for (kept, new) in [(&mut saved.debug_ring, debug_ring), (&mut saved.serial_tail, serial_tail)] {
                if kept.is_empty() {
                    *kept = new.into();
                }
            }
            number += 1;
            let new_path = self.0.join(format!("{number}-{}.json", report.id));
            let path = old_path.clone().filter(|_| age == Age::Earlier).unwrap_or(new_path);
            outcome = outcome.and_then(|()| {
                self.write(&path, &saved)?;
                old_path.filter(|old| *old != path).map_or(Ok(()), fs::remove_file)
            });
        }
        self.files().iter().rev().skip(KEPT).for_each(|(_, path)| _ = fs::remove_file(path));
        outcome
    }

    fn write(&self, path: &Path, saved: &Saved) -> io::Result<()> {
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
