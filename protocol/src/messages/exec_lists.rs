//! Exec's own lists, and its alerts. These belong to the `sys` namespace.

use alloc::string::String;
use alloc::vec::Vec;

use crate::{named, record};

named! {
    /// Whether a task can call DOS.
    pub enum TaskKind {
        /// Neither of the two.
        UNKNOWN = 0 "unknown",
        /// It cannot.
        TASK = 1 "task",
        /// It can.
        PROCESS = 2 "process",
    }

    /// Which list a task is on.
    pub enum TaskState {
        /// It wants the CPU.
        READY = 0 "ready",
        /// It waits for a signal.
        WAITING = 1 "waiting",
    }
}

record! {
    /// Asks for [`Tasks`].
    pub struct GetTasks {}

    /// The tasks at one moment.
    pub struct Tasks {
        /// Those that want the CPU.
        ready: Vec<Task>,
        /// Those that wait for a signal.
        waiting: Vec<Task>,
        /// Whether the list was longer than the 1024 entries that are read.
        truncated: bool,
    }

    /// One task.
    pub struct Task {
        /// Its name, cut to 64 characters.
        name: String,
        /// task or process.
        r#type: TaskKind,
        /// Its priority.
        priority: i32,
        /// ready or waiting.
        state: TaskState,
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
        /// The part of its version before the dot.
        version: u32,
        /// The part after it.
        revision: u32,
        /// How many have it open. While any do, a newer file on the disk is not loaded.
        open_count: u32,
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

    /// What exec keeps of the last alert.
    pub struct LastAlert {
        /// Its number; 4294967295 if there has been none.
        alert_code: u32,
        /// All four words. A second crash can repeat the first of them, so compare them all.
        values: Vec<u32>,
        /// Whether there has been none.
        no_alert_recorded: bool,
        /// Its number, taken apart.
        decoded: Option<Alert>,
    }

    /// Asks for a [`DecodedAlert`].
    pub struct DecodeAlert {
        /// The alert's number, such as 2147483651 for 0x80000003.
        code: u32,
    }

    /// A number and its meaning.
    pub struct DecodedAlert {
        /// The number.
        code: u32,
        /// Its parts.
        decoded: Alert,
    }

    /// The parts of an alert's number.
    pub struct Alert {
        /// The whole number.
        code: u32,
        /// Whether the system could not go on.
        dead_end: bool,
        /// Who raised it.
        subsystem_id: u32,
        /// The same by name, or unknown.
        subsystem: String,
        /// The general cause.
        general_id: u32,
        /// The same by name.
        general: Option<String>,
        /// The subsystem's own number.
        specific: u32,
        /// The SDK's name for the whole, such as AN_MemCorrupt.
        name: Option<String>,
    }
}
