//! Changes to a volume's host folder, with a record of how to undo those made since the last flush.
//!
//! Every change goes straight to the folder, so a person sees it at once. Its undo record is written first, so
//! that the next start can undo the change, as a power cut would, even if this process is killed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use filetime::FileTime;
use serde::{Deserialize, Serialize};

const UNDO_LOG: &str = "log-1.jsonl";

/// One line of the undo log: a change, with what is needed to undo it. `saved` is the number of the file in the undo
/// folder that holds the old data.
#[derive(Serialize, Deserialize)]
enum UndoRecord {
    Created { path: PathBuf },
    Removed { path: PathBuf, saved: u64 },
    Renamed { from: PathBuf, to: PathBuf },
    Written { path: PathBuf, offset: u64, old_size: u64, saved: Option<u64> },
    Dated { path: PathBuf, seconds: i64, nanos: u32 },
}

/// The host folder of a volume. The paths that its methods take are relative to that folder.
pub(crate) struct Disk {
    folder: PathBuf,
    /// The folder that holds the undo log and the old data. Without one, every change is final.
    undo_folder: Option<PathBuf>,
    /// The undo log, which is created at the first change after a flush.
    log: Option<File>,
    /// The number of the latest file of old data.
    saved_count: u64,
}

impl Disk {
    pub fn new(folder: PathBuf, undo_folder: Option<PathBuf>) -> Self {
        Self { folder, undo_folder, log: None, saved_count: 0 }
    }

    /// The full host path of `path`.
    pub fn host(&self, path: &Path) -> PathBuf {
        self.folder.join(path)
    }

    pub fn create_file(&mut self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.record_creation(path)?;
        File::create_new(self.host(path))?.write_all(content)
    }

    pub fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        self.record_creation(path)?;
        fs::create_dir(self.host(path))
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        let Some((saved, save_file)) = self.next_save_file() else { return remove(&self.host(path)) };
        self.record(&UndoRecord::Removed { path: path.into(), saved })?;
        // The object is moved into the undo folder, from where it can be restored.
        fs::rename(self.host(path), save_file)
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.record(&UndoRecord::Renamed { from: from.into(), to: to.into() })?;
        fs::rename(self.host(from), self.host(to))
    }

    pub fn write(&mut self, path: &Path, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut file = OpenOptions::new().read(true).write(true).open(self.host(path))?;
        let old_size = file.metadata()?.len();
        let saved = if offset < old_size { self.next_save_file() } else { None };
        // This also creates the undo folder, which `save_file` needs.
        self.record_date(path)?;
        if let Some((_, save_file)) = &saved {
            file.seek(SeekFrom::Start(offset))?;
            io::copy(&mut (&file).take(data.len() as u64), &mut File::create(save_file)?)?;
        }
        self.record(&UndoRecord::Written {
            path: path.into(),
            offset,
            old_size,
            saved: saved.map(|(number, _)| number),
        })?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(data)
    }

    pub fn set_date(&mut self, path: &Path, date: FileTime) -> io::Result<()> {
        self.record_date(path)?;
        filetime::set_file_mtime(self.host(path), date)
    }

    /// Makes every change so far final.
    pub fn flush(&mut self) -> io::Result<()> {
        self.log = None;
        let Some(undo_folder) = self.undo_folder.as_ref().filter(|folder| folder.exists()) else { return Ok(()) };
        // Remove the log first: a log that outlived its saved data would undo only a part.
        ignore_missing(fs::remove_file(undo_folder.join(UNDO_LOG)))?;
        fs::remove_dir_all(undo_folder)
    }

    /// Undoes every change since the last flush, whichever process made it.
    pub fn lose_unflushed(&mut self) -> io::Result<()> {
        self.log = None;
        let Some(undo_folder) = self.undo_folder.as_ref().filter(|folder| folder.join(UNDO_LOG).exists()) else {
            return self.flush();
        };

        let records = fs::read(undo_folder.join(UNDO_LOG))?;
        let log = OpenOptions::new().write(true).open(undo_folder.join(UNDO_LOG))?;
        let mut remaining = records.len();
        for line in records.split_inclusive(|&byte| byte == b'\n').rev() {
            // A truncated last line, or a missing object, means that the change itself never happened.
            if let Ok(change) = serde_json::from_slice(line) {
                ignore_missing(self.undo(change, undo_folder))?;
            }
            remaining -= line.len();
            log.set_len(remaining as u64)?;
        }
        drop(log);
        self.flush()
    }

    /// Flushes, and makes every later change final.
    pub fn stop_recording(&mut self) -> io::Result<()> {
        self.flush()?;
        self.undo_folder = None;
        Ok(())
    }

    fn undo(&self, change: UndoRecord, undo_folder: &Path) -> io::Result<()> {
        match change {
            UndoRecord::Created { path } => remove(&self.host(&path)),
            UndoRecord::Removed { path, saved } => fs::rename(undo_folder.join(saved.to_string()), self.host(&path)),
            UndoRecord::Renamed { from, to } => fs::rename(self.host(&to), self.host(&from)),
            UndoRecord::Written { path, offset, old_size, saved } => {
                let mut file = OpenOptions::new().write(true).open(self.host(&path))?;
                if let Some(saved) = saved {
                    file.seek(SeekFrom::Start(offset))?;
                    io::copy(&mut File::open(undo_folder.join(saved.to_string()))?, &mut file)?;
                }
                file.set_len(old_size)
            }
            UndoRecord::Dated { path, seconds, nanos } => {
                filetime::set_file_mtime(self.host(&path), FileTime::from_unix_time(seconds, nanos))
            }
        }
    }

    /// The number and the path of a new file for old data. `None` if changes are not being recorded.
    fn next_save_file(&mut self) -> Option<(u64, PathBuf)> {
        self.saved_count += 1;
        Some((self.saved_count, self.undo_folder.as_ref()?.join(self.saved_count.to_string())))
    }

    fn record_creation(&mut self, path: &Path) -> io::Result<()> {
        // Otherwise undoing a failed creation would remove what was in its way.
        if self.host(path).symlink_metadata().is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.record(&UndoRecord::Created { path: path.into() })
    }

    fn record_date(&mut self, path: &Path) -> io::Result<()> {
        if self.undo_folder.is_none() {
            return Ok(());
        }
        let date = FileTime::from_last_modification_time(&self.host(path).metadata()?);
        self.record(&UndoRecord::Dated { path: path.into(), seconds: date.unix_seconds(), nanos: date.nanoseconds() })
    }

    /// Appends a record to the undo log, if changes are being recorded.
    fn record(&mut self, change: &UndoRecord) -> io::Result<()> {
        let Some(undo_folder) = &self.undo_folder else { return Ok(()) };
        let log = match &mut self.log {
            Some(log) => log,
            closed => {
                fs::create_dir_all(undo_folder)?;
                closed.insert(File::create(undo_folder.join(UNDO_LOG))?)
            }
        };
        let mut line = serde_json::to_vec(change)?;
        line.push(b'\n');
        log.write_all(&line)
    }
}

fn remove(host: &Path) -> io::Result<()> {
    if host.symlink_metadata()?.is_dir() { fs::remove_dir_all(host) } else { fs::remove_file(host) }
}

/// Treats "not found" as success.
pub(crate) fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
