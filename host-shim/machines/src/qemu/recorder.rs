//! The process that writes a guest's serial log and event log, and keeps both within their limits.
//!
//! QEMU could write them itself, but without any limit, and a guest outlives the host that started it. So the host
//! starts itself once more, as a recorder. That reads the console's output from a named pipe, listens to QEMU's second
//! monitor, and ends when QEMU closes the pipe.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{env, thread};

use protocol::Result;
use rustix::fs::{Mode, OFlags};
use tokio::signal::unix::{SignalKind, signal};

use super::guest::POLL_INTERVAL;
use super::logs::Logs;
use super::paths::file_error;
use super::private;
use crate::serial_log::{RotatingLog, SerialLogWriter};

/// The first argument of a recorder. It is internal, and not part of the documented command line.
const FLAG: &str = "--record-guest";
const EVENT_LOG_BYTES: u64 = 16 << 20;
/// The older logs are pruned each time that the current one has grown by this fraction of the limit.
const PRUNING_STEPS: u64 = 16;

/// A recorder's configuration.
pub struct RecorderConfig {
    /// The log for the console's output.
    pub serial_log: RotatingLog,
    /// The log for the monitor's events.
    pub event_log: RotatingLog,
    /// The guest's private folder.
    pub sockets: PathBuf,
    /// The size limit for all the guest's serial logs together.
    pub max_bytes: u64,
}

impl RecorderConfig {
    /// Starts the recorder, and returns the writing end of its pipe. Keep that open until QEMU has opened the pipe,
    /// since the recorder ends when the last writer closes it.
    pub fn spawn(&self) -> Result<File> {
        let pipe = self.sockets.join(private::OUTPUT);
        let (output, writer) = open_pipe(&pipe).map_err(|error| file_error("make", &pipe, &error))?;
        let program = own_program().map_err(|error| file_error("find", Path::new("this program"), &error))?;
        let mut command = Command::new(&program);
        command.arg0("amiga-fleet-mcp").arg(FLAG).args([self.serial_log.path(), self.event_log.path(), &self.sockets]);
        command.arg(self.max_bytes.to_string()).current_dir("/").process_group(0);
        command.stdin(output).stdout(Stdio::null()).stderr(Stdio::null());
        let mut process = command.spawn().map_err(|error| file_error("run", &program, &error))?;
        thread::spawn(move || process.wait());
        Ok(writer)
    }

    fn from_arguments(arguments: &[OsString]) -> Option<Self> {
        let [flag, serial_log, event_log, sockets, max_bytes] = arguments else { return None };
        if flag != FLAG {
            return None;
        }
        Some(Self {
            serial_log: RotatingLog::at(serial_log.into()),
            event_log: RotatingLog::at(event_log.into()),
            sockets: sockets.into(),
            max_bytes: max_bytes.to_str()?.parse().ok()?,
        })
    }

    fn run(&self) {
        // Nothing is sent on this channel. Dropping the sender stops the event thread.
        let (is_running, has_ended) = mpsc::channel::<()>();
        // This is held to the end, so that whoever waits for the serial log's writer has all the events too.
        let mut serial_log = self.serial_log.writer(self.max_bytes).ok();
        thread::scope(|scope| {
            scope.spawn(move || self.record_events(&has_ended));
            self.record_console(&mut serial_log);
            drop(is_running);
        });
    }

    fn record_console(&self, log: &mut Option<SerialLogWriter>) {
        let logs = Logs(self.serial_log.path().parent().unwrap_or(Path::new("/")).into());
        let step = self.max_bytes / PRUNING_STEPS;
        let mut since_pruning = 0;
        copy(io::stdin().lock(), log, |count| {
            since_pruning += count;
            if since_pruning >= step {
                logs.prune(0, self.max_bytes - step);
                since_pruning = 0;
            }
        });
    }

    /// Logs the monitor's events. It retries the connection, since QEMU creates the socket some time after its start,
    /// or never if it fails.
    fn record_events(&self, has_ended: &mpsc::Receiver<()>) {
        while has_ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let Ok(mut monitor) = UnixStream::connect(self.sockets.join(private::EVENTS)) else { continue };
            if monitor.write_all(b"{\"execute\": \"qmp_capabilities\"}\n").is_ok() {
                copy(monitor, &mut self.event_log.writer(EVENT_LOG_BYTES).ok(), |_| ());
            }
        }
    }
}

/// Runs this process as a recorder, if its arguments say so.
pub fn run_if_asked() -> Option<ExitCode> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let task = RecorderConfig::from_arguments(&arguments)?;
    // The recorder still works if this fails.
    let _ = ignore_termination();
    task.run();
    Some(ExitCode::SUCCESS)
}

/// Ignores SIGTERM, SIGHUP and SIGINT. The recorder has the server's name and is easily stopped along with it, but must
/// last as long as its guest.
fn ignore_termination() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _entered = runtime.enter();
    // tokio's handlers stay in place for the life of the process.
    for kind in [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt()] {
        drop(signal(kind)?);
    }
    Ok(())
}

/// Copies `source` to the log, and passes each read's length to `after_each`. It reads to the end even if the log
/// cannot be written, since the guest would stall otherwise.
fn copy(mut source: impl Read, log: &mut Option<SerialLogWriter>, mut after_each: impl FnMut(u64)) {
    let mut buffer = [0; 8192];
    loop {
        match source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(count) => {
                if let Some(log) = log {
                    let _ = log.append(&buffer[..count]);
                }
                after_each(count as u64);
            }
        }
    }
}

/// The path of this executable. On Linux it works even after the file has been replaced.
fn own_program() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.into()) } else { env::current_exe() }
}

/// Makes a named pipe unless it is there, and opens its reading end and its writing end.
fn open_pipe(path: &Path) -> io::Result<(File, File)> {
    if !path.exists() {
        make_pipe(path)?;
    }
    // Opening one end waits for the other, unless it is the reading end and does not block.
    let reader = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let writer = File::options().write(true).open(path)?;
    rustix::fs::fcntl_setfl(&reader, OFlags::empty())?;
    Ok((reader.into(), writer))
}

#[cfg(not(target_vendor = "apple"))]
fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR | Mode::WUSR)?)
}

/// Runs `mkfifo`, since rustix has no call for this on macOS.
#[cfg(target_vendor = "apple")]
fn make_pipe(path: &Path) -> io::Result<()> {
    match Command::new("/usr/bin/mkfifo").arg(path).status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other("mkfifo failed")),
    }
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;
    use std::os::unix::net::UnixListener;

    use super::*;

    /// The first offset and the size of the event log, after QEMU has sent this many bytes.
    fn event_log_after(bytes: usize) -> (u64, u64) {
        let folder = tempfile::tempdir().unwrap();
        let monitor = UnixListener::bind(folder.path().join(private::EVENTS)).unwrap();
        let event_log = RotatingLog::at(folder.path().join("events.log"));
        let task = RecorderConfig {
            serial_log: RotatingLog::default(),
            event_log: event_log.clone(),
            sockets: folder.path().into(),
            max_bytes: 0,
        };
        let (is_running, has_ended) = mpsc::channel();
        let recorder = thread::spawn(move || task.record_events(&has_ended));

        let (mut connection, _) = monitor.accept().unwrap();
        drop(is_running);
        connection.write_all(&vec![b' '; bytes]).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        recorder.join().unwrap();
        (event_log.read(0, 0).unwrap().first, event_log.size())
    }

    #[test]
    fn the_event_log_stays_within_16_mib() {
        // Each of the four files may lack less than one read of being full.
        let nearly_full = (16 << 20) - 4 * 8192;
        assert_eq!(event_log_after(nearly_full), (0, nearly_full as u64));
        let (first, size) = event_log_after((16 << 20) + 1);
        assert!((1..=4 << 20).contains(&first) && first + size == (16 << 20) + 1, "{first} {size}");
    }
}
