//! The Amiga's character sets, dates, paths and protection bits, for both the host and the daemon.

pub mod charset;
pub mod date;
pub mod path;
pub mod protection;
