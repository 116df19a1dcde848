//! A model of an AmigaOS 4 machine, shared by the simulator and by `os4run`.
//!
//! A [`MachineModel`] keeps its volumes in host folders and answers in the manner of dos.library: paths and text are
//! Latin-1 bytes, and errors are DOS error numbers. Nothing here waits. A read that would block fails, and a
//! [`ShellProcess`] returns what it needs next to its driver, which is the simulator or `os4run`.
//!
//! Wherever a call takes `dir: Option<Lock>`, that is the current directory; `None` is the root of `SYS:`.
//!
//! ```
//! use amiga_model::{DosOpenMode, MachineModel, MachineOptions};
//!
//! let root = tempfile::tempdir()?;
//! let mut machine = MachineModel::start(root.path(), MachineOptions::default())?;
//! let file = machine.open(None, b"Work:Hello", DosOpenMode::New)?;
//! machine.write(file, b"text")?;
//! machine.close(file)?;
//! assert_eq!(machine.read_file(None, b"WORK:hello", 100)?, b"text");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod attributes;
pub mod board;
mod charset;
mod config;
mod console;
mod date;
mod disk;
mod error;
mod file_system;
mod files;
mod handlers;
mod handles;
mod index;
pub mod kernel;
mod machine;
mod mounting;
mod names;
mod objects;
mod paths;
mod pattern;
mod place;
mod read_args;
pub mod rexx;
mod shell;
mod volume;

pub use attributes::protection;
pub use board::BoardModel;
pub use charset::charset_table;
pub use config::{MachineIdentity, VersionNumber};
pub use date::DateStamp;
pub use error::{IoErr, Result};
pub use file_system::FileSystemKind;
pub use handles::{DosOpenMode, FileHandle, Lock, LockSharing};
pub use machine::{AssignInfo, MachineModel, MachineOptions, StackUse, Unflushed};
pub use names::{MAX_NAME, from_latin1, same_name, to_latin1};
pub use objects::{LockComparison, ObjectInfo, ObjectKind};
pub use pattern::Pattern;
pub use read_args::{Template, Value};
pub use shell::{
    BREAK_C, BREAK_D, BREAK_F, BREAKS, ElfProgram, GuestEnd, SandboxStandIn, ShellOutcome, ShellProcess, ShellSetup,
    ShellStep, StandInGuest,
};
pub use volume::VolumeInfo;
