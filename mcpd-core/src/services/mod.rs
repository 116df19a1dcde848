//! The subjects of the daemon's methods, each with its handlers.
//!
//! A handler is a function named after its row of the method table. A large service keeps them in its module `handlers`.
//! `lifecycle::methods` says which module serves which namespace. What a service keeps between calls is in
//! `runtime::tables`, since the hub alone owns state.

pub(crate) mod board;
pub(crate) mod daemon;
pub(crate) mod debug;
pub(crate) mod desktop;
pub(crate) mod dev;
pub(crate) mod events;
pub(crate) mod exec;
pub(crate) mod fs;
pub(crate) mod installer;
pub(crate) mod peers;
pub(crate) mod rexx;
pub(crate) mod sandbox;
pub(crate) mod system;
