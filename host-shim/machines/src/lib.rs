//! Controlling a machine from the host without its daemon, and the tools for that.
//!
//! - [`qemu`] runs guests, and [`gdb`] debugs them through QEMU's GDB stub.
//! - [`serial`] records a debug port into a `serial_log`, and types on it.
//! - [`power`] switches a board on and off through its controller.
//! - [`health`] works out a machine's state from all of those.
//! - [`daemon`] flushes a machine's volumes before it is stopped, and [`lease`] checks that nobody else has reserved it.
//! - `owners` keeps apart the files of targets that have the same name.

#![forbid(unsafe_code)]

pub mod daemon;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod gdb;
pub mod health;
pub mod lease;
mod owners;
pub mod power;
pub mod qemu;
pub mod serial;
mod serial_log;

use fleet_client::fleet::Fleet;
use fleet_client::tool::Tool;
use futures_util::future::{join, join_all};

/// The tools of this crate.
pub fn tools() -> impl Iterator<Item = Tool> {
    let all = [qemu::tools::all(), gdb::tools::all(), serial::tools::all(), power::tools::all()];
    all.into_iter().flatten().map(|tool| Tool { bypasses_daemon: true, ..tool })
}

/// Closes every serial port, debug session and daemon link. Jobs keep running.
pub async fn release(fleet: &Fleet) {
    let of_target = |target| join(serial::release(target), gdb::release(target));
    join_all(fleet.targets().iter().map(of_target)).await;
    fleet.close_links().await;
}
