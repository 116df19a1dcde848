//! The machinery that runs calls, whatever their method. Its modules, from the bottom up:
//!
//! - `ids`, `charsets`, `files` and `config` are what the daemon needs for itself. `files` replaces a file safely.
//! - `log`, `jobs` and `tables` are the state that the hub owns.
//! - `worker` runs handlers, which reach that state through a `Context`. A job can itself be work for a worker, so `jobs`,
//!   `tables` and `worker` know each other.
//! - `dispatch` is what happens around every handler.
//! - `hub` admits calls and schedules work, and sleeps on the `event_loop`.
//!
//! Nothing here names a service or a frontend. See `hub::hooks` and `worker::RunMethod` for how they are called.

pub(crate) mod charsets;
pub mod config;
pub(crate) mod dispatch;
pub mod event_loop;
pub(crate) mod files;
pub(crate) mod hub;
pub(crate) mod ids;
pub mod jobs;
pub(crate) mod log;
pub(crate) mod tables;
pub mod worker;
