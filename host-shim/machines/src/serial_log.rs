//! A log of raw bytes whose offsets stay valid when its oldest part is dropped.
//!
//! A full `NAME.log` is renamed to `NAME.log.v1-END`, where END is the offset after its last byte. So the names alone
//! say where every file starts, and any process can read while another one writes.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use protocol::{Error, ErrorCode, Result};

const PART_MARK: &str = ".v1-";
/// The maximum number of files in a log, including the growing one.
const PARTS: usize = 4;
/// How many attempts are made to take the lock, or to open the files while they are being renamed.
const MAX_ATTEMPTS: usize = 10;

/// A rotating log on disk. The default value has no file, and reads as empty.
#[derive(Clone, Default, PartialEq)]
pub struct RotatingLog {
    path: PathBuf,
}

/// Some bytes of a log.
#[derive(Default)]
pub struct LogExcerpt {
    pub bytes: Vec<u8>,
    /// Where they start.
    pub offset: u64,
    /// The oldest offset that the log still has.
    pub first: u64,
    /// The offset of the next byte to arrive.
    pub end: u64,
}

impl LogExcerpt {
    pub fn next_offset(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

/// One open file of a log, with the offsets of its first byte and of the byte after its last.
struct LogPart {
    file: File,
    start: u64,
    end: u64,
}

/// Turns a "not found" error into `None`.
fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl RotatingLog {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    /// Whether `ending`, appended to a log's file name, names one of its full parts.
    pub fn is_part_ending(ending: &str) -> bool {
        ending.strip_prefix(PART_MARK).is_some_and(|end| end.parse::<u64>().is_ok())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The log's path with `ending` appended.
    fn beside(&self, ending: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(ending);
        path.into()
    }

    fn part(&self, end: u64) -> PathBuf {
        self.beside(&format!("{PART_MARK}{end}"))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    /// Where the full parts end, oldest first.
    fn part_ends(&self) -> io::Result<Vec<u64>> {
        let Some(name) = self.path.file_name() else { return Ok(Vec::new()) };
        let prefix = format!("{}{PART_MARK}", name.display());
        let entries = unless_missing(fs::read_dir(self.folder()))?.into_iter().flatten().flatten();
        let mut ends: Vec<u64> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(&prefix)?.parse().ok()).collect();
        ends.sort_unstable();
        Ok(ends)
    }

    /// Opens all the log's files, oldest first. It starts again if the log is rotated meanwhile.
    fn open_files(&self) -> io::Result<Vec<LogPart>> {
        for _ in 0..MAX_ATTEMPTS {
            let ends = self.part_ends()?;
            let mut files = Vec::new();
            for &end in &ends {
                if let Some(file) = unless_missing(File::open(self.part(end)))? {
                    let start = end.saturating_sub(file.metadata()?.len());
                    files.push(LogPart { file, start, end });
                }
            }
            if let Some(file) = unless_missing(File::open(&self.path))? {
                let start = ends.last().copied().unwrap_or(0);
                let end = start.saturating_add(file.metadata()?.len());
                files.push(LogPart { file, start, end });
            }
            if self.part_ends()? == ends {
                return Ok(files);
            }
        }
        Err(io::Error::other("it keeps changing"))
    }

    /// Reads up to `max_bytes`. `start_for_end` is given the log's end, and returns the offset to start at.
    fn excerpt(&self, start_for_end: impl FnOnce(u64) -> u64, max_bytes: u64) -> io::Result<LogExcerpt> {
        let files = self.open_files()?;
        let (Some(oldest), Some(newest)) = (files.first(), files.last()) else {
            return Ok(LogExcerpt::default());
        };
        let (first, end) = (oldest.start, newest.end);
        let mut excerpt = LogExcerpt { bytes: Vec::new(), offset: start_for_end(end).max(first).min(end), first, end };
        for LogPart { mut file, start, end } in files {
            if excerpt.bytes.is_empty() {
                excerpt.offset = excerpt.offset.max(start);
            }
            let next = excerpt.next_offset();
            if (start..end).contains(&next) {
                file.seek(SeekFrom::Start(next - start))?;
                file.take((end - next).min(max_bytes - excerpt.bytes.len() as u64)).read_to_end(&mut excerpt.bytes)?;
            }
        }
        Ok(excerpt)
    }

    /// Reads from this offset, or from the nearest one that the log still has.
    pub fn read(&self, offset: u64, max_bytes: u64) -> Result<LogExcerpt> {
        self.excerpt(|_| offset, max_bytes).map_err(|error| self.failure("read", &error))
    }

    pub fn tail(&self, max_bytes: u64) -> Result<LogExcerpt> {
        self.excerpt(|end| end.saturating_sub(max_bytes), max_bytes).map_err(|error| self.failure("read", &error))
    }

    /// The offset of the next byte to arrive.
    pub fn end(&self) -> Result<u64> {
        Ok(self.tail(0)?.end)
    }

    /// When bytes were last appended.
    pub fn last_growth(&self) -> Option<SystemTime> {
        let newest = self.open_files().ok()?.into_iter().rfind(|part| part.end > part.start)?;
        newest.file.metadata().ok()?.modified().ok()
    }

    /// Whether any process has a [`SerialLogWriter`].
    pub fn has_writer(&self) -> bool {
        File::open(self.beside(".lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Opens the log for writing, within a size limit. Fails if another writer has it.
    pub fn writer(&self, max_bytes: u64) -> Result<SerialLogWriter> {
        let lock =
            fleet_client::private_folders::create_all(self.folder()).and_then(|()| File::create(self.beside(".lock")));
        let lock = lock.map_err(|error| self.failure("write", &error))?;
        for _ in 0..MAX_ATTEMPTS {
            // On a file system without locks, we rely on the serial port's own lock.
            if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
                let file = self.open_to_append().map_err(|error| self.failure("write", &error))?;
                return Ok(SerialLogWriter {
                    log: self.clone(),
                    file,
                    part_bytes: max_bytes / PARTS as u64,
                    _lock: lock,
                });
            }
            // `has_writer` holds the lock for a moment.
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::new(ErrorCode::IN_USE, format!("Another amiga-fleet-mcp is recording to {}", self.path.display()))
            .hint("Make the call through that one, or stop its recording. Reading the log works from here"))
    }

    fn open_to_append(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(&self.path)
    }

    /// Empties the log, so that offsets start at 0 again.
    pub fn empty(&self) -> Result<()> {
        let empty = || {
            self.part_ends()?.into_iter().try_for_each(|end| fs::remove_file(self.part(end)))?;
            unless_missing(File::options().write(true).truncate(true).open(&self.path)).map(drop)
        };
        empty().map_err(|error| self.failure("empty", &error))
    }

    /// The bytes that its files take.
    pub fn size(&self) -> u64 {
        self.open_files().into_iter().flatten().map(|part| part.end - part.start).sum()
    }

    /// Deletes all its files, as far as that is possible.
    pub fn remove(&self) {
        let parts = self.part_ends().into_iter().flatten().map(|end| self.part(end));
        for file in parts.chain([self.path.clone(), self.beside(".lock")]) {
            let _ = fs::remove_file(file);
        }
    }

    fn failure(&self, verb: &str, error: &io::Error) -> Error {
        let path = self.path.display().to_string();
        Error::new(ErrorCode::FAILED, format!("Cannot {verb} the serial log {path}: {error}"))
            .about(path)
            .hint("Check the folder and its free space; log_dir under [server] names another")
    }
}

/// The only writer of a log. It holds the log's lock until it is dropped.
pub struct SerialLogWriter {
    log: RotatingLog,
    file: File,
    part_bytes: u64,
    _lock: File,
}

impl SerialLogWriter {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.make_room(bytes.len() as u64).and_then(|()| self.file.write_all(bytes));
        written.map_err(|error| self.log.failure("write", &error))
    }

    /// Rotates the log if `needed` more bytes would overfill the growing file.
    fn make_room(&mut self, needed: u64) -> io::Result<()> {
        // Someone may have deleted the file, which would then grow unseen.
        if !self.log.path.exists() {
            fleet_client::private_folders::create_all(self.log.folder())?;
            self.file = self.log.open_to_append()?;
        }
        let length = self.file.metadata()?.len();
        if length == 0 || length + needed <= self.part_bytes {
            return Ok(());
        }
        let ends = self.log.part_ends()?;
        fs::rename(&self.log.path, self.log.part(ends.last().unwrap_or(&0).saturating_add(length)))?;
        self.file = self.log.open_to_append()?;
        // Delete the oldest parts. The one just renamed and the new file count as two of the `PARTS`.
        ends.iter().rev().skip(PARTS - 2).rev().try_for_each(|end| fs::remove_file(self.log.part(*end)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_fills_four_files_and_then_drops_the_oldest() {
        let folder = tempfile::tempdir().unwrap();
        let log = RotatingLog::at(folder.path().join("a.log"));
        let mut writer = log.writer(4000).unwrap();
        let kept = || (log.read(0, 0).unwrap().first, log.size(), log.open_files().unwrap().len());
        for _ in 0..40 {
            writer.append(&[0; 100]).unwrap();
        }
        assert_eq!(kept(), (0, 4000, 4));
        writer.append(&[0]).unwrap();
        assert_eq!(kept(), (1000, 3001, 4));
    }
}
