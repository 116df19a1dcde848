//! The archive of tool calls: a line of JSON for each call, in a folder for each run of the server.

mod reading;
mod record;
mod secrets;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

pub use self::record::CallRecord;
pub use self::secrets::without_keys;
use crate::config::HostSettings;
use crate::private_folders;

/// The file with a line for each call that has ended.
const CALLS_FILE: &str = "tool-calls.ndjson";
/// The file with a line for each call as it begins, so that a call that never ends leaves a trace.
const BEGUN_FILE: &str = "calls-begun.ndjson";
/// A server holds a shared lock on this file, so that no other server prunes its run.
const LOCK_FILE: &str = ".in-use";
/// A run that has grown this large is followed by a new one.
const MAX_RUN_BYTES: u64 = 32 << 20;
/// A run is named by its time. If that name is taken, up to this many following seconds are tried.
const NAME_TRIES: i64 = 1000;
const SECONDS_PER_DAY: i64 = 86_400;

/// The record of every call, in one folder for each run of the program.
pub struct CallArchive {
    root: PathBuf,
    /// How many runs are kept. With 0, nothing is archived.
    runs_kept: usize,
    state: Mutex<ArchiveState>,
    _temporary: Option<TempDir>,
}

#[derive(Default)]
struct ArchiveState {
    run: Option<Arc<ArchiveRun>>,
    has_warned: bool,
}

/// The open files of one run.
pub struct ArchiveRun {
    calls: File,
    begun: File,
    _in_use: File,
}

impl CallArchive {
    /// An archive as the settings describe it. Nothing is written before the first call.
    pub fn new(settings: &HostSettings) -> Self {
        let mut root = settings.archive_root.clone();
        let mut runs_kept = settings.archive_keep_runs as usize;
        let mut temporary = None;
        if settings.is_archive_temporary {
            match private_folders::temporary() {
                Ok(folder) => {
                    root = folder.path().into();
                    temporary = Some(folder);
                }
                Err(_) => runs_kept = 0,
            }
        }
        Self { root, runs_kept, state: Mutex::default(), _temporary: temporary }
    }

    /// The folder that holds the runs, and other files that this host stores.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Records that a call begins, and returns the run to pass to [`CallArchive::end`].
    ///
    /// Shell commands share one run a day. Otherwise a build's many commands would push all other runs out.
    pub fn begin(&self, record: &CallRecord<'_>, is_from_shell: bool) -> Option<Arc<ArchiveRun>> {
        if self.runs_kept == 0 {
            return None;
        }
        let write_line = || -> io::Result<Arc<ArchiveRun>> {
            let run = self.current_run(is_from_shell)?;
            append(&run.begun, &record.so_far())?;
            Ok(run)
        };
        match write_line() {
            Ok(run) => Some(run),
            Err(error) => {
                self.warn_once(&error);
                None
            }
        }
    }

    /// Writes the line of a call that has ended.
    pub fn end(&self, run: &ArchiveRun, line: &str) {
        if let Err(error) = append(&run.calls, line) {
            self.warn_once(&error);
        }
    }

    /// Prints the first error of the archive. A call never fails because it could not be archived.
    fn warn_once(&self, error: &io::Error) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first_error = !state.has_warned;
        state.has_warned = true;
        drop(state);
        if is_first_error {
            let _ = writeln!(
                io::stderr(),
                "amiga-fleet-mcp: calls are not archived in {}: {error}. Set archive_root under [server].",
                self.root.display()
            );
        }
    }

    /// The run to write to. A new one is begun if there is none, or if it is full.
    fn current_run(&self, is_from_shell: bool) -> io::Result<Arc<ArchiveRun>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = |run: &Arc<ArchiveRun>| run.calls.metadata().is_ok_and(|file| file.len() < MAX_RUN_BYTES);
        let run = match state.run.take().filter(has_room) {
            Some(run) => run,
            None => Arc::new(self.begin_run(is_from_shell)?),
        };
        Ok(state.run.insert(run).clone())
    }

    /// Opens a run's files. A shared run is named by the day and may exist already; any other gets a new folder.
    fn begin_run(&self, is_shared: bool) -> io::Result<ArchiveRun> {
        private_folders::create_all(&self.root)?;
        let now = Timestamp::now();
        let midnight = now - SignedDuration::from_secs(now.as_second() % SECONDS_PER_DAY);
        let first = if is_shared { midnight } else { now };
        for later in 0..NAME_TRIES {
            let name = (first + SignedDuration::from_secs(later)).strftime("%Y%m%dT%H%M%SZ").to_string();
            let folder = self.root.join(name);
            let is_full = || fs::metadata(folder.join(CALLS_FILE)).is_ok_and(|file| file.len() >= MAX_RUN_BYTES);
            let is_new = match private_folders::create(&folder) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) if !is_shared || is_full() => continue,
                made => made.is_ok(),
            };

            let open = |name| File::options().read(true).append(true).create(true).open(folder.join(name));
            let in_use = open(LOCK_FILE)?;
            // Some network file systems have no locks, and there the run is archived without one.
            let _ = in_use.try_lock_shared();
            if is_new {
                self.prune(&folder);
            }
            return Ok(ArchiveRun { calls: open(CALLS_FILE)?, begun: open(BEGUN_FILE)?, _in_use: in_use });
        }
        Err(io::Error::other("no name is free for a new run"))
    }

    /// Deletes the oldest runs that are not in use.
    /// It removes only our own files, and a folder only if it is then empty.
    fn prune(&self, new_run: &Path) {
        let mut others: Vec<PathBuf> = self.run_ids().iter().map(|id| self.root.join(id)).collect();
        others.retain(|folder| folder != new_run);
        for folder in others.iter().rev().skip(self.runs_kept - 1) {
            let is_held = |file: File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
            if !File::open(folder.join(LOCK_FILE)).is_ok_and(is_held) {
                for name in [CALLS_FILE, BEGUN_FILE, LOCK_FILE] {
                    let _ = fs::remove_file(folder.join(name));
                }
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

/// Appends a line in a single write, so that the lines of processes that share a run do not mix.
fn append(mut file: &File, line: &str) -> io::Result<()> {
    file.write_all(format!("{line}\n").as_bytes())
}
