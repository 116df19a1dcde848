//! A small AmigaDOS shell. It never reaches the host's shell, and never waits: its driver steps it.

mod builtins;
mod call;
mod command;
mod command_path;
mod discs;
mod file_commands;
mod flow;
mod launch;
mod line;
mod list_format;
mod listing;
mod process;
mod sandbox;
mod search;
mod system_commands;
mod version;
mod walk;

pub use self::command::ShellOutcome;
pub use self::process::{BREAK_C, BREAK_D, BREAK_F, BREAKS, ElfProgram, ShellProcess, ShellSetup, ShellStep};
pub use self::sandbox::{GuestEnd, SandboxStandIn, StandInGuest};
