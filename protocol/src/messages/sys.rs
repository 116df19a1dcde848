//! The `sys` messages for the OS version, uptime, memory, volumes, variables and assigns. It re-exports the other `sys`
//! messages.

use alloc::string::String;
use alloc::vec::Vec;

pub use super::board::*;
pub use super::exec_lists::*;
pub use super::log::*;
pub use super::machine::*;
use crate::record;
use crate::wire::Millis;

record! {
    /// Asks for [`Version`].
    pub struct GetVersion {}

    /// The version of AmigaOS.
    pub struct Version {
        /// The Kickstart and Workbench versions in one line.
        raw: String,
        /// The version of exec.library.
        kickstart: Option<String>,
        /// The version of version.library.
        workbench: Option<String>,
        /// Whether the machine is the simulator and not AmigaOS.
        simulated: bool = false,
    }

    /// Asks for [`Uptime`].
    pub struct GetUptime {}

    /// How long the machine has run.
    pub struct Uptime {
        /// Seconds since it started.
        seconds: Millis,
        /// Ticks of the E-clock in one second.
        eclock_freq: u32,
    }

    /// Asks for [`Memory`].
    pub struct GetMemory {}

    /// Memory by class.
    pub struct Memory {
        /// All memory.
        any: MemoryClass,
        /// Memory that tasks can share.
        shared: MemoryClass,
        /// Virtual memory.
        r#virtual: MemoryClass,
        /// A note on how to interpret `largest`.
        note: String = String::new(),
    }

    /// One class of memory.
    pub struct MemoryClass {
        /// Free bytes.
        free: u64,
        /// The largest free block of physical memory, in bytes. A larger allocation can still succeed.
        largest: u64,
        /// Total bytes.
        total: u64,
    }

    /// Asks for [`Volumes`].
    pub struct GetVolumes {}

    /// The mounted volumes.
    pub struct Volumes {
        /// One entry for each volume.
        volumes: Vec<Volume>,
    }

    /// One volume.
    pub struct Volume {
        /// Its name, without the colon.
        name: String,
        /// The kind of entry in DOS's list: 2 for a volume.
        r#type: i32,
        /// The address of its handler's port; 0 when the disk is not in a drive.
        port: u32 as hex,
        /// The device that holds it, such as DH0.
        device: Option<String> = None,
        /// Its size.
        total_bytes: Option<u64> = None,
        /// Its free space. A RAM disk may report 0 and still grow.
        free_bytes: Option<u64> = None,
        /// Whether it is write-protected.
        read_only: Option<bool> = None,
    }

    /// Asks for a [`Variable`].
    pub struct GetVariable {
        /// The variable's name, which may include drawers, as in Sys/Editor.
        name: String,
    }

    /// Sets a variable.
    pub struct SetVariable {
        /// The variable's name, which may include drawers, as in Sys/Editor.
        name: String,
        /// Its text.
        value: String,
        /// Also write it to ENVARC:, so that it survives a reboot.
        save: bool = false,
    }

    /// Removes a variable.
    pub struct UnsetVariable {
        /// The variable's name.
        name: String,
        /// Also remove it from ENVARC:, so that a reboot does not bring it back.
        save: bool = false,
    }

    /// A variable as it is now.
    pub struct Variable {
        /// Its name.
        name: String,
        /// Its text; null if it is not set.
        value: Option<String>,
        /// Whether the value was cut at 65535 bytes. fs_read can read all of it from ENV:.
        truncated: bool,
    }

    /// Asks for [`Assigns`].
    pub struct GetAssigns {}

    /// The assigns.
    pub struct Assigns {
        /// One entry for each assign.
        assigns: Vec<Assign>,
    }

    /// One assign.
    pub struct Assign {
        /// Its name, without the colon.
        name: String,
        /// 1 for an ordinary assign, 3 for a deferred one, 4 for a path assign.
        r#type: i32,
        /// The first drawer that an ordinary assign points at.
        path: Option<String> = None,
    }
}
