//! The daemon's own code as a native program, with the model of an Amiga in place of AmigaOS.
//!
//! Threads stand in for processes and loopback sockets for the TCP/IP stack. It runs shell commands and scripts, but
//! no PowerPC programs: `os4run` does that.

#![forbid(unsafe_code)]

mod clock;
mod commands;
mod debugger;
mod desktop;
mod embedded;
mod event_loop;
mod files;
mod hardware;
mod inbox;
mod jobs;
mod mcpd_command;
mod process_table;
mod rexx;
mod scene;
mod simulator;
mod sockets;
mod system;

pub use crate::embedded::Embedded;
pub use crate::mcpd_command::McpdProcess;
pub use crate::simulator::Simulator;
