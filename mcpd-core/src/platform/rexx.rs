//! Types for running ARexx scripts, and for sending ARexx commands to other programs.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

use crate::base::path::Path;

/// A script to start through RexxMast. A process of the daemon's waits for it, and forwards CTRL-C to it.
pub struct ScriptLaunch<'a> {
    /// The job's id, which is passed back in `Message::JobEnded`. That message's `io_error` may be ARexx's error
    /// number.
    pub job: u32,
    /// The script's name, and after a space its argument.
    pub line: &'a [u8],
    /// The port that the script addresses by default.
    pub host: &'a CStr,
    /// The file for its output. It must exist already.
    pub output: &'a Path,
    /// Receives the id of the process that waits for the script.
    pub pid: Arc<AtomicU32>,
}

/// An ARexx host's reply to a command.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RexxReply {
    /// The return code, `RC`.
    pub code: i32,
    /// The result string, `RESULT`. There can be one only if the return code is 0.
    pub result: Option<Vec<u8>>,
    /// The host's own error number if the return code is not 0, or 0 if it gave none.
    pub error: i32,
}

/// Why a command was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotSent {
    /// rexxsyslib.library does not open.
    NoLibrary,
    /// No public port has the name.
    NoPort,
    /// There is no memory for the message.
    NoMemory,
}
