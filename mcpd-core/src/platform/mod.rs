//! What the daemon needs from an operating system. Each method is one OS operation and holds no policy.

mod commands;
mod debugger;
mod desktop;
mod files;
mod hardware;
mod rexx;
mod scene;
mod sockets;

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

pub use self::sockets::{Address, NetError, Socket, SocketWatch, Sockets, Wakeup};
pub use commands::{Command, CommandSender, OpenedPorts};
pub use debugger::{Debugger, Register, StackFrame, TaskCapture, Trapped};
pub use desktop::{
    Desktop, Detail, InjectedEvent, InputDevice, MenuPreferences, PixelError, PixelFormat, PublicScreenEntry,
    Registration, Stroke,
};
pub use files::{DiskSpace, DosListEntry, DosListKind, Drawer, File, FileInfo, FileKind, FileOpenMode, Files};
pub use hardware::{Hardware, I2cBus, PciFunction, ResetKind, SerialLine};
use protocol::messages::exec::Signal;
use protocol::messages::sys::{Memory, TaskKind, TaskState};
pub use rexx::{NotSent, RexxReply, ScriptLaunch};
pub use scene::{
    Area, MenuEntry, Point, Scene, SceneGadget, SceneGadgetKind, SceneRequester, SceneScreen, SceneWindow,
};

use crate::base::dos_error::DosResult;
use crate::base::path::Path;

/// All the OS operations that a worker can call. Each process has its own instance.
pub trait Platform: Files + Processes + System + Variables + Locale + Desktop + Hardware + Debugger {}

impl<T: Files + Processes + System + Variables + Locale + Desktop + Hardware + Debugger> Platform for T {}

/// A command to start in a shell of its own.
pub struct CommandLaunch<'a> {
    /// The job's id, which is passed back in `Message::JobEnded`.
    pub job: u32,
    /// The command line.
    pub line: &'a CStr,
    /// The file that is its input.
    pub input: Option<&'a Path>,
    /// The file for its output. It is opened shared, so that it can be read meanwhile.
    pub output: &'a Path,
    /// The file for its errors, also opened shared. It is a separate file, since two handles on one file would
    /// overwrite each other's text.
    pub errors: &'a Path,
    /// Its current directory.
    pub drawer: Option<&'a Path>,
    /// Its priority.
    pub priority: i8,
    /// Its stack size.
    pub stack: u32,
    /// Receives its process id when it first runs.
    pub pid: Arc<AtomicU32>,
}

/// Starting, signalling and listing other processes.
pub trait Processes {
    /// Starts a command without waiting for it.
    fn start_command(&self, launch: CommandLaunch<'_>) -> DosResult<()>;
    /// Starts an ARexx script without waiting for it.
    fn start_script(&self, launch: ScriptLaunch<'_>) -> DosResult<()>;
    /// Sends a break signal. Returns whether the process exists.
    fn send_break(&self, pid: u32, signal: Signal) -> bool;
    /// Lets other processes run for a fiftieth of a second.
    fn pause(&self);
    /// Lists at most `limit` processes, in any state.
    fn processes(&self, limit: usize) -> Vec<ExecNode>;
    /// Calls `visitor` once for each task, with its address and its process id or 0. This is much quicker than listing
    /// them. The visitor runs under the system's locks, so it must neither allocate, wait nor panic.
    fn visit_tasks(&self, visitor: &mut dyn FnMut(u32, u32));
    /// The ids of the shells whose latest command is a file of this name, in any drawer and letter case.
    fn shells_running(&self, _name: &[u8]) -> Vec<u32> {
        Vec::new()
    }
    /// Removes any debug hook from the process `first_pid`, from all that may descend from it, and from all tasks that
    /// are not processes.
    fn remove_crash_hooks(&self, _first_pid: u32) {}
    /// Sends a signal to every running daemon. Returns whether there was one.
    fn announce(&self, news: DaemonSignal) -> bool;
    /// Sends a command to the running daemon, if there is one, and waits for its answer. CTRL-C cancels the command.
    fn send_command(&self, line: &[u8]) -> Option<Vec<u8>>;
}

/// A signal from an `MCPd` shell command to a daemon that is already running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DaemonSignal {
    /// The keys have changed.
    Keys,
    /// The daemon should shut the gate for input.
    ShutGate,
    /// The daemon should stop, as on CTRL-C.
    Stop,
}

/// Global environment variables. DOS treats their names as paths, so check a name as you would a path.
pub trait Variables {
    /// Reads a variable, or as much as fits, and returns its length. The buffer's last byte never holds content.
    fn read_variable(&self, name: &CStr, buffer: &mut [u8]) -> DosResult<usize>;
    /// Sets a variable, or with `None` removes it. `save` does the same in `ENVARC:`.
    fn write_variable(&self, name: &CStr, value: Option<&[u8]>, save: bool) -> DosResult<()>;
}

/// Character sets, by their IANA numbers.
pub trait Locale {
    /// The number of the current locale's character set. 0 stands for Latin-1.
    fn code_set(&self) -> Option<u32>;
    /// Loads a character set's table from the disk. It has the Unicode value of each byte.
    fn charset_table(&self, number: u32) -> Option<[u32; 256]>;
}

/// The version and revision of a library.
pub type LibraryVersion = (u16, u16);

/// One of exec's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecList {
    /// The ready tasks, and then the waiting ones.
    Tasks,
    /// Libraries.
    Libraries,
    /// Devices.
    Devices,
    /// Resources.
    Resources,
    /// Public ports.
    Ports,
}

/// A copy of one node of an exec list.
#[derive(Clone, Debug)]
pub struct ExecNode {
    /// Its address.
    pub address: u32,
    /// The start of its name, in the Amiga's character set.
    pub name: Vec<u8>,
    /// Its priority.
    pub priority: i8,
    /// The fields that depend on the node's type.
    pub details: NodeDetails,
}

impl ExecNode {
    /// Its process id, or 0 if it is no process.
    pub fn pid(&self) -> u32 {
        if let NodeDetails::Task { pid: Some(pid), .. } = self.details { pid } else { 0 }
    }
}

/// The fields that only one type of exec node has.
#[derive(Clone, Copy, Debug)]
pub enum NodeDetails {
    /// A task.
    Task {
        /// Whether it is a process.
        kind: TaskKind,
        /// What it is doing.
        state: TaskState,
        /// A process's id.
        pid: Option<u32>,
    },
    /// A library, a device or a resource.
    Library {
        /// Its version.
        version: LibraryVersion,
        /// How many have it open.
        open_count: u16,
        /// Its negative and positive size: the bytes before its base address, and the bytes from there on.
        sizes: (u16, u16),
    },
    /// A port, with its flags.
    Port(u8),
}

/// Information about the machine. None of these methods is a DOS call, so the hub may use them too.
pub trait System {
    /// Whether this is the simulator.
    fn is_simulated(&self) -> bool;
    /// The version of the named library, if it opens.
    fn library_version(&self, name: &CStr) -> Option<LibraryVersion>;
    /// Takes a snapshot of at most `limit` nodes of a list.
    fn exec_list(&self, list: ExecList, limit: usize) -> Vec<ExecNode>;
    /// Asks the library or device at `base` to unload itself, if it is still on `list` and nobody has it open.
    fn expunge(&self, list: ExecList, base: u32);
    /// The four words that exec keeps of the last alert.
    fn last_alert(&self) -> [u32; 4];
    /// Milliseconds since the machine started.
    fn uptime_ms(&self) -> u64;
    /// The same clock in microseconds, for timing short work. It wraps around.
    fn uptime_us(&self) -> u32;
    /// Ticks of the E-clock in a second.
    fn eclock_frequency(&self) -> u32;
    /// Free bytes of any class. It is cheaper than [`memory`](Self::memory).
    fn free_memory(&self) -> u64;
    /// The free and total memory of each class.
    fn memory(&self) -> Memory;
    /// Fills the buffer with unpredictable bytes, and returns false if it could not. Hash the bytes before use.
    fn entropy(&self, buffer: &mut [u8]) -> bool;
    /// Writes a line to the kernel's debug output.
    fn debug_line(&self, line: &str);
}

/// One of a shell's two outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConsoleStream {
    /// What `>` redirects.
    Output,
    /// The stream for errors, or the output if there is none.
    Errors,
}

/// The shell that started the daemon.
pub trait Console {
    /// Parses the command line with a `ReadArgs` template of `/K` and `/S` items. A switch that is set is empty text.
    /// The error is DOS's own description.
    fn read_arguments(&self, template: &CStr) -> Result<Vec<Option<Vec<u8>>>, String>;
    /// The command line as it was typed, without the command's name.
    fn raw_arguments(&self) -> Vec<u8>;
    /// Sets a local variable of the shell. Returns whether that worked.
    fn set_variable(&self, name: &CStr, value: &[u8]) -> bool;
    /// Writes bytes as they are.
    fn write(&self, stream: ConsoleStream, bytes: &[u8]);
    /// Prints a line.
    fn print(&self, line: &str);
    /// Reads a line, or its start if it is long. `None` at the end of the input.
    fn read_line(&self) -> Option<Vec<u8>>;
}
