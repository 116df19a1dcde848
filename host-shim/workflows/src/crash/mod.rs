//! Crash reports: gathering them from the daemon and from logs, adding source lines, and storing them.

mod display;
pub(crate) mod evidence;
mod folding;
mod identity;
mod inference;
mod instruction;
pub(crate) mod log;
pub(crate) mod program;
mod report;
mod sources;
pub(crate) mod stabs;
pub mod store;
pub(crate) mod tool;

pub use self::evidence::{before_call, crash_of, keep_crash_in};
pub(crate) use self::report::{CrashDetails, merge_reports};
pub(crate) use self::sources::{DebugSources, is_elf};
pub use self::tool::{CrashReport, GetCrashReport};
