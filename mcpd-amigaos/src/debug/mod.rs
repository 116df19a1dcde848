//! Inspecting other programs: their memory, exec's lists, stack traces and the crash hook.

pub mod crash_hook;
pub mod debugger;
pub mod exec_lists;
pub mod peek;
pub mod tasks;
