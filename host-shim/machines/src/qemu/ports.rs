//! Finding the endpoints of a guest's monitor and GDB stub.

use fleet_client::config;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result};

use super::address::Address;
use super::guest::is_guest;
use super::socket;
use super::store::{GuestRecord, GuestStore};

/// One of the two ways to control a guest that a config can name.
#[derive(Clone, Copy)]
pub enum ControlPort {
    /// The monitor.
    Qmp,
    /// The GDB stub.
    Gdb,
}

impl ControlPort {
    fn in_config(self, target: &FleetTarget) -> Option<&String> {
        match self {
            Self::Qmp => target.config.qemu.qmp.as_ref(),
            Self::Gdb => target.config.qemu.gdb.as_ref(),
        }
    }

    fn in_record(self, started: GuestRecord) -> Option<String> {
        match self {
            Self::Qmp => Some(started.qmp),
            Self::Gdb => started.gdb,
        }
    }
}

/// The port's endpoint: that of the running guest from `qemu_start`, or else the one in the config.
pub fn endpoint(fleet: &Fleet, target: &FleetTarget, port: ControlPort) -> Option<String> {
    let started = if is_guest(target) { GuestStore::of(fleet, target).running() } else { None };
    started.and_then(|started| port.in_record(started)).or_else(|| port.in_config(target).cloned())
}

/// Fails if this target is not running and its configured endpoint leads to another target's guest.
pub fn require_own_endpoint(fleet: &Fleet, target: &FleetTarget, port: ControlPort) -> Result<()> {
    let is_running = |target| is_guest(target) && GuestStore::of(fleet, target).running().is_some();
    let Some(named) = port.in_config(target).filter(|_| !is_running(target)) else { return Ok(()) };
    let address = Address::of(named).endpoint();
    let is_there = |found: &String| found == named || (socket::is_local(named) && *found == address);

    let in_this_config = fleet
        .targets()
        .iter()
        .find(|other| is_running(other) && endpoint(fleet, other, port).is_some_and(|found| is_there(&found)));
    let mut holder = in_this_config.map(|other| other.config.name.clone());
    // Also check the guests of other configs, unless this target is meant for a guest that something else has started.
    if holder.is_none() && target.config.qemu.is_described() {
        let holds = |store: &GuestStore| {
            store.running().and_then(|started| port.in_record(started)).is_some_and(|found| is_there(&found))
        };
        holder =
            GuestStore::all(fleet).into_iter().find(holds).map(|store| format!("{} of another config", store.name()));
    }

    let Some(holder) = holder else { return Ok(()) };
    let message = format!("{} is not running; {named} leads to {holder}", target.config.name);
    Err(Error::new(ErrorCode::UNREACHABLE, message).hint("Give each guest ports of its own, or name no endpoints"))
}

/// The problem and its fix, if the config opens a guest's monitor or stub to the other users of this computer.
pub fn open_ports_warning(target: &config::TargetConfig) -> Option<(String, String)> {
    let channels = [("qmp", target.qemu.names_qmp), ("gdb", target.qemu.names_gdb)];
    let tables: Vec<String> = channels
        .iter()
        .filter(|(_, is_named)| *is_named && cfg!(unix))
        .map(|(channel, _)| format!("[targets.{}.channels.{channel}]", target.name))
        .collect();
    if tables.is_empty() {
        return None;
    }
    let problem = format!("Every user of this computer can control the guest {} through its TCP ports", target.name);
    Some((problem, format!("Remove `endpoint` from {} to get private sockets", tables.join(" and "))))
}
