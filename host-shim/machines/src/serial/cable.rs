//! An open serial port. Everything here blocks, for a bounded time.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use fleet_client::config::serial::SerialPortConfig;
use protocol::{Error, ErrorCode, Result};
use serialport::{ErrorKind, SerialPort};

use crate::serial_log::SerialLogWriter;

/// The timeout of one read, and so the longest that the recording thread makes a call wait for the cable.
const READ_TIMEOUT: Duration = Duration::from_millis(20);
/// How long a port may accept no bytes before it counts as lost.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// The size of one write. A port that is ready has room for this much, so the write does not block.
const WRITE_BYTES: usize = 128;

/// The status of a recording.
#[derive(Clone)]
pub struct RecordingProgress {
    pub started: SystemTime,
    pub bytes: u64,
    pub is_connected: bool,
    pub last_error: Option<String>,
}

/// The status of the recording, if there is one. It has its own lock, so it can be read while a call holds the cable.
#[derive(Clone, Default)]
pub struct SharedProgress(Arc<Mutex<Option<RecordingProgress>>>);

impl SharedProgress {
    pub fn lock(&self) -> MutexGuard<'_, Option<RecordingProgress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut RecordingProgress)) {
        if let Some(progress) = self.lock().as_mut() {
            change(progress);
        }
    }
}

/// A serial port and its recording. Every read is also appended to the recording, so the two never compete for bytes.
pub struct Cable {
    name: String,
    port: Option<Box<dyn SerialPort>>,
    recording: Option<SerialLogWriter>,
    progress: SharedProgress,
}

impl Cable {
    pub(super) fn new(progress: SharedProgress) -> Self {
        Self { name: String::new(), port: None, recording: None, progress }
    }

    /// Opens the port, unless it is open. No other program can then have it.
    pub(super) fn connect(&mut self, port: &SerialPortConfig) -> Result<()> {
        if self.port.is_none() {
            let opened = serialport::new(&port.name, port.baud).timeout(READ_TIMEOUT).open();
            self.port = Some(opened.map_err(|error| cannot_open(&port.name, &error))?);
            self.name.clone_from(&port.name);
            self.progress.update(|progress| progress.is_connected = true);
        }
        Ok(())
    }

    pub(super) fn disconnect_unless_recording(&mut self) {
        if !self.is_recording() {
            self.port = None;
        }
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub(super) fn start_recording(&mut self, writer: SerialLogWriter) {
        self.recording = Some(writer);
        *self.progress.lock() =
            Some(RecordingProgress { started: SystemTime::now(), bytes: 0, is_connected: true, last_error: None });
    }

    pub(super) fn stop_recording(&mut self) -> Option<RecordingProgress> {
        self.port = None;
        self.recording = None;
        self.progress.lock().take()
    }

    /// Returns the bytes that arrive within [`READ_TIMEOUT`], which may be none.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; 4096];
        match self.port().and_then(|port| port.read(&mut bytes)) {
            Ok(0) => return Err(self.lose(&io::ErrorKind::UnexpectedEof.into())),
            Ok(count) => bytes.truncate(count),
            Err(error) if is_transient(&error) => return Ok(Vec::new()),
            Err(error) => return Err(self.lose(&error)),
        }
        if let Some(writer) = &mut self.recording {
            let stored = writer.append(&bytes);
            self.progress.update(|progress| match stored {
                Ok(()) => progress.bytes += bytes.len() as u64,
                Err(error) => progress.last_error = Some(error.to_string()),
            });
        }
        Ok(bytes)
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        let mut last_taken = Instant::now();
        while !bytes.is_empty() {
            match self.port().and_then(|port| port.write(&bytes[..bytes.len().min(WRITE_BYTES)])) {
                Ok(count @ 1..) => {
                    bytes = &bytes[count..];
                    last_taken = Instant::now();
                }
                Err(error) if !is_transient(&error) => return Err(self.lose(&error)),
                _ if last_taken.elapsed() > WRITE_TIMEOUT => return Err(self.lose(&io::ErrorKind::TimedOut.into())),
                _ => {}
            }
        }
        Ok(())
    }

    fn port(&mut self) -> io::Result<&mut Box<dyn SerialPort>> {
        self.port.as_mut().ok_or(io::ErrorKind::NotConnected.into())
    }

    /// Closes a port that has failed, and returns the error. Closing at once lets the adapter get its old device name
    /// back when it is plugged in again.
    fn lose(&mut self, cause: &io::Error) -> Error {
        self.port = None;
        let error = Error::new(ErrorCode::INTERRUPTED, format!("The serial port {} was lost: {cause}", self.name));
        self.progress.update(|progress| {
            progress.is_connected = false;
            progress.last_error = Some(error.to_string());
        });
        error.about(&self.name).hint("Check that its adapter is plugged in")
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock)
}

pub(super) const IF_MISSING: &str = "\
    Plug the adapter in, and check the port in the config. On Linux a name in /dev/serial/by-id stays the same";
pub(super) const IF_DENIED: &str = "\
    Join the group that owns the port, usually dialout or uucp, and log in again";

fn cannot_open(name: &str, error: &serialport::Error) -> Error {
    let (code, hint) = match error.kind() {
        ErrorKind::Io(io::ErrorKind::NotFound) => (ErrorCode::NOT_FOUND, IF_MISSING),
        ErrorKind::Io(io::ErrorKind::PermissionDenied) => (ErrorCode::DENIED, IF_DENIED),
        // On Windows this stands for a missing port as well.
        ErrorKind::NoDevice => (
            ErrorCode::IN_USE,
            "Close the terminal program or the other amiga-fleet-mcp that has it, and check that it is plugged in",
        ),
        _ => (ErrorCode::FAILED, "Check that the config names a serial port, and a baud that its adapter has"),
    };
    Error::new(code, format!("Cannot open the serial port {name}: {error}")).about(name).hint(hint)
}
