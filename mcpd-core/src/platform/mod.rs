//! What the daemon needs from an operating system. Each method is one OS operation and holds no policy.

mod event_loop;
mod files;

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

pub use event_loop::{Address, EventLoop, Mailbox, Message, NetError, Socket, Sockets, Wakeup, Watch};
pub use files::{DiskSpace, DosListEntry, DosListKind, Drawer, File, FileInfo, FileKind, Files, OpenMode};
use protocol::messages::exec::Signal;
use protocol::messages::sys::Memory;

use crate::dos_error::DosResult;
use crate::path::Path;

/// All that a worker can call. One value belongs to one process.
pub trait Platform: Files + Processes + System {}

impl<T: Files + Processes + System> Platform for T {}

/// A command to start in a shell of its own.
pub struct Launch<'a> {
    /// Comes back in [`Message::JobEnded`].
    pub job: u32,
    /// The command line.
    pub line: &'a CStr,
    /// The file that is its input.
    pub input: Option<&'a Path>,
    /// The file for its output. It is opened shared, so that it can be read meanwhile.
    pub output: &'a Path,
    /// Its current directory.
    pub drawer: Option<&'a Path>,
    /// Its priority.
    pub priority: i8,
    /// Its stack size.
    pub stack: u32,
    /// Receives its process id when it first runs.
    pub pid: Arc<AtomicU32>,
}

/// Other processes.
pub trait Processes {
    /// Starts a command without waiting for it.
    fn start_command(&self, launch: Launch<'_>) -> DosResult<()>;
    /// Sends a break signal, and says whether the process was there.
    fn send_break(&self, pid: u32, signal: Signal) -> bool;
    /// Lets other processes run for a fiftieth of a second.
    fn pause(&self);
    /// Tells every running daemon that the keys have changed, and says whether there was one.
    fn announce_new_keys(&self) -> bool;
}

/// The version and revision of a library.
pub type LibraryVersion = (u16, u16);

/// The machine. None of this is a DOS call, so the hub may use it too.
pub trait System {
    /// Whether this is the simulator.
    fn is_simulated(&self) -> bool;
    /// The version of the named library, if it opens.
    fn library_version(&self, name: &CStr) -> Option<LibraryVersion>;
    /// Milliseconds since the machine started.
    fn uptime_ms(&self) -> u64;
    /// Ticks of the E-clock in a second.
    fn eclock_frequency(&self) -> u32;
    /// Free bytes of any class. It is cheaper than [`memory`](Self::memory).
    fn free_memory(&self) -> u64;
    /// Memory by class.
    fn memory(&self) -> Memory;
    /// Fills the buffer with unpredictable bytes, or says that it could not. Hash them before use.
    fn entropy(&self, buffer: &mut [u8]) -> bool;
    /// Writes a line to the kernel's debug output.
    fn debug_line(&self, line: &str);
}

/// The shell that started the daemon.
pub trait Console {
    /// Parses the command line with a `ReadArgs` template of `/K` and `/S` items. A switch that is set is empty text.
    /// The error is DOS's own description.
    fn read_arguments(&self, template: &CStr) -> Result<Vec<Option<Vec<u8>>>, String>;
    /// Prints a line.
    fn print(&self, line: &str);
}
