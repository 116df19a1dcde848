//! The `sys` messages for exec's lists of tasks, libraries, devices and ports, and for its alerts.

use alloc::string::String;
use alloc::vec::Vec;

use crate::{named, record};

named! {
    /// The result of trying to expunge a library or device.
    pub enum Expunging {
        /// It was not in memory.
        NOT_LOADED = 0 "not_loaded",
        /// It was removed from memory.
        REMOVED = 1 "removed",
        /// It stays, since it is still open.
        IN_USE = 2 "in_use",
        /// It declined to be removed, as the modules of Kickstart do.
        REFUSED = 3 "refused",
    }

    /// The type of a task's node.
    pub enum TaskKind {
        /// Neither a task nor a process.
        UNKNOWN = 0 "unknown",
        /// A plain task, which cannot call DOS.
        TASK = 1 "task",
        /// A process, which can call DOS.
        PROCESS = 2 "process",
    }

    /// What a task is doing.
    pub enum TaskState {
        /// It is ready to run.
        READY = 0 "ready",
        /// It waits for a signal.
        WAITING = 1 "waiting",
        /// It is running.
        RUNNING = 2 "running",
        /// It has trapped.
        CRASHED = 3 "crashed",
        /// Another task has stopped it.
        SUSPENDED = 4 "suspended",
        /// It is starting, ending or in an exception.
        OTHER = 5 "other",
    }

    /// Which of exec's lists a module is on.
    pub enum ModuleKind {
        /// A library.
        LIBRARY = 0 "library",
        /// A device.
        DEVICE = 1 "device",
        /// A resource.
        RESOURCE = 2 "resource",
    }
}

record! {
    /// Removes an unused library or device from memory.
    pub struct Expunge {
        /// The library's or device's name in memory, such as demo.library.
        name: String,
    }

    /// The result of an [`Expunge`].
    pub struct Expunged {
        /// Its name.
        name: String,
        /// not_loaded, removed, in_use or refused.
        state: Expunging,
        /// Its open count.
        open_count: u32,
    }

    /// Asks for [`Tasks`].
    pub struct GetTasks {}

    /// The tasks at one moment.
    pub struct Tasks {
        /// The tasks that are ready to run.
        ready: Vec<Task>,
        /// The tasks that wait for a signal.
        waiting: Vec<Task>,
        /// Whether the list was longer than the 1024 entries that are read.
        truncated: bool,
        /// The processes that have crashed or are suspended.
        stopped: Vec<Task> = Vec::new(),
    }

    /// One task.
    pub struct Task {
        /// Its name, cut to 64 characters.
        name: String,
        /// task or process.
        r#type: TaskKind,
        /// Its priority.
        priority: i32,
        /// ready, waiting, crashed or suspended.
        state: TaskState,
        /// Its address, which distinguishes tasks with the same name.
        address: u32 as hex = 0,
        /// Its process id.
        pid: Option<u32> = None,
    }

    /// Asks for [`Libraries`].
    pub struct GetLibraries {}

    /// The libraries in memory.
    pub struct Libraries {
        /// One entry for each.
        libraries: Vec<Library>,
        /// Whether the list was longer than the 1024 entries that are read.
        truncated: bool,
    }

    /// Asks for [`Devices`].
    pub struct GetDevices {}

    /// The devices in memory.
    pub struct Devices {
        /// One entry for each.
        devices: Vec<Library>,
        /// Whether the list was longer than the 1024 entries that are read.
        truncated: bool,
    }

    /// A library or a device.
    pub struct Library {
        /// Its name, cut to 64 characters.
        name: String,
        /// Its version, the number before the dot.
        version: u32,
        /// Its revision, the number after the dot.
        revision: u32,
        /// Its open count. While that is above 0, a newer file on the disk is not loaded.
        open_count: u32,
    }

    /// Asks for [`Modules`].
    pub struct GetModules {}

    /// The libraries, devices and resources in memory.
    pub struct Modules {
        /// One entry for each.
        modules: Vec<Module>,
        /// Whether a list was longer than the 1024 entries that are read.
        truncated: bool,
    }

    /// The location of a module's base. Its code is elsewhere; debug_symbol finds that.
    pub struct Module {
        /// Its name and version.
        library: crate::wire::Inline<Library>,
        /// library, device or resource.
        kind: ModuleKind,
        /// The start of its jump table.
        base: u32 as hex,
        /// Its base pointer, as programs use it.
        lib_base: u32 as hex,
        /// The size in bytes before lib_base.
        neg_size: u32,
        /// The size in bytes from lib_base on.
        pos_size: u32,
        /// neg_size plus pos_size.
        size: u32,
    }

    /// Asks for [`Ports`].
    pub struct GetPorts {}

    /// The public ports.
    pub struct Ports {
        /// One entry for each.
        ports: Vec<Port>,
        /// Whether the list was longer than the 1024 entries that are read.
        truncated: bool,
    }

    /// One port.
    pub struct Port {
        /// Its name, cut to 64 characters.
        name: String,
        /// Its priority in the list.
        priority: i32,
        /// Its mp_Flags.
        flags: u32,
    }

    /// Asks for [`LastAlert`].
    pub struct GetLastAlert {}

    /// Exec's record of the last alert.
    pub struct LastAlert {
        /// The alert's number; 4294967295 if there has been none.
        alert_code: u32 as hex,
        /// All four words of the record. A second crash can have the same first word, so compare them all.
        values: Vec<u32> as hex,
        /// Whether there has been no alert.
        no_alert_recorded: bool,
        /// The alert's number, decoded.
        decoded: Option<Alert>,
    }

    /// Asks for a [`DecodedAlert`].
    pub struct DecodeAlert {
        /// The alert's number, such as 2147483651 for 0x80000003.
        code: u32 as hex,
    }

    /// An alert's number and its meaning.
    pub struct DecodedAlert {
        /// The number.
        code: u32 as hex,
        /// Its parts.
        decoded: Alert,
    }

    /// The parts of an alert's number.
    pub struct Alert {
        /// The whole number.
        code: u32 as hex,
        /// Whether it is a dead-end alert, from which the system cannot recover.
        dead_end: bool,
        /// The id of the subsystem that raised it.
        subsystem_id: u32,
        /// That subsystem's name, or unknown.
        subsystem: String,
        /// The id of the general cause.
        general_id: u32,
        /// The general cause's name.
        general: Option<String>,
        /// The subsystem's own error number.
        specific: u32,
        /// The SDK's name for the alert, such as AN_MemCorrupt.
        name: Option<String>,
    }
}
