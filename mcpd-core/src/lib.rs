//! All of the MCPd daemon's logic, independent of any operating system.
//!
//! The folders, from the bottom up. Each uses only those before it.
//!
//! - `base` is the shared vocabulary: limits, paths, text, DOS errors and return codes.
//! - [`platform`] has the traits that an operating system implements. Each method is one OS operation.
//! - `runtime` runs calls, whatever their method. One process, the hub, owns the sockets and the tables and does only
//!   short work. Each call runs on a [`worker`], as a plain blocking function.
//! - `services` has a folder for each subject, such as files, commands or the desktop, with its handlers.
//! - `frontends` has the other ways to call handlers, besides a paired host's link: ARexx and Shell commands, and the
//!   legacy wire.
//! - `lifecycle` starts, installs, upgrades and stops the daemon. It also joins the layers: it hands the runtime the
//!   table of handlers, and the hooks by which the hub reaches the frontends and the housekeeping.
//!
//! A platform calls [`program::run`], and that process becomes the hub. Each worker that the hub starts calls
//! [`program::serve_as_worker`].
//!
//! An `fs.list` from a host goes like this. `runtime::hub::links` reads its frame, and `runtime::hub::calls` checks the
//! caller's key and queues it. `runtime::hub::scheduling` posts it to a free worker. There `lifecycle::methods` decodes
//! the request and calls `services::fs::handlers::list`, which reads the drawer through [`platform::Files`]. The worker
//! reports the encoded reply. The hub sends it, and keeps it until the host is known to have it.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod base;
mod frontends;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod lifecycle;
pub mod platform;
mod runtime;
mod services;

// All that the executable, the simulator and the host use, besides the platform's traits.
pub use self::base::version::{BUILD_DATE, BUILD_TIME, VERSION};
pub use self::base::{dos_error, facts, limits, path, return_codes, text};
pub use self::frontends::commands::reference as command_reference;
pub use self::lifecycle::program;
pub use self::runtime::hub::Notice;
pub use self::runtime::log::trace::is_asked_for as is_trace_asked_for;
pub use self::runtime::{config, event_loop, jobs, worker};
pub use self::services::board::chips;
pub use self::services::debug::alert;
pub use self::services::desktop::pictures;
pub use self::services::dev::outcome::judge_job;
