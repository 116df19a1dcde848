//! The daemon from its start to its end.
//!
//! `program` is the `MCPd` command. It either starts the daemon, or runs `setup` (install and uninstall), the
//! `selftest` or a step of an `upgrade`. The daemon gets its `settings`, its table of `methods` and its `housekeeping`
//! from here. `shutdown` reboots the machine or turns it off.

mod housekeeping;
mod methods;
pub mod program;
mod selftest;
mod settings;
pub(crate) mod setup;
mod shutdown;
mod upgrade;
