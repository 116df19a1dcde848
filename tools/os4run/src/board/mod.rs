//! The board's hardware: what it says of itself, its buses, and supervisor mode.

mod counters;
mod facts;
mod i2c;
mod pci;
mod serial;
pub mod supervisor;

use amiga_model::VersionNumber;

use crate::abi::*;
use crate::calls::{Call, Flow, Library, Method, Result, methods};
use crate::exec::libraries::make_base;
use crate::memory::Request;
use crate::os::{Ending, Os};
use crate::report;

const EXPANSION: &str = "expansion.library";
const EXPANSION_VERSION: VersionNumber = VersionNumber { version: 54, revision: 50 };
/// FileSystem.resource is no library.
const FILE_SYS_RESOURCE_SIZE: u32 = 32;
const RESOURCE_VERSION: VersionNumber = VersionNumber { version: 53, revision: 1 };

pub const INTERFACES: &[&Library] =
    &[&facts::EXPANSION_MAIN, &pci::BUS, &pci::DEVICE, &i2c::RESOURCE, &i2c::BUS, &counters::RESOURCE];
pub const CPU_METHODS: &[Method] = facts::cpu::METHODS;

methods! {
    492 CacheClearE [] clear_caches;
    552 OpenResource [] open_resource;
    732 ColdReboot [] |os, _| reboot(os, "the machine was rebooted by a soft reset");
    824 IceColdReboot [] |os, _| reboot(os, "the machine was rebooted");
}

#[derive(Default)]
pub struct State {
    strings: facts::Strings,
    i2c: i2c::State,
    pci: pci::State,
    serial: serial::State,
    pub supervisor: supervisor::State,
}

pub fn boot(os: &mut Os) -> Result<()> {
    let hardware = os.machine.hardware().clone();
    os.memory.set(os.exec.base, ExecBase::AttnFlags, hardware.board.attn_flags().into())?;
    for name in hardware.resources {
        let base = make_base(os, name, RESOURCE_VERSION, NT_RESOURCE, crate::abi::Library::SIZE)?;
        os.memory.add_tail(ExecBase::ResourceList.at(os.exec.base), base)?;
    }
    let request = Request::junk("FileSysResource", FILE_SYS_RESOURCE_SIZE).lent();
    let (node, [name]) = os.memory.allocate_with_strings(request, [b"FileSystem.resource"])?;
    os.memory.set_all(node, &[(Node::ln_Type, NT_RESOURCE), (Node::ln_Name, name)])?;
    os.memory.add_tail(ExecBase::ResourceList.at(os.exec.base), node)?;
    if hardware.board.soc().is_some() {
        os.memory.pages.map_kernel();
    }
    os.add_library(EXPANSION, EXPANSION_VERSION, crate::abi::Library::SIZE)?;
    os.add_device(&serial::DEVICE)?;
    facts::boot(os)?;
    i2c::boot(os)
}

fn clear_caches(os: &mut Os, _: &Call) -> Result<Flow> {
    os.memory.pages.stale_code.set(true);
    Ok(Flow::ReturnNothing)
}

fn open_resource(os: &mut Os, call: &Call) -> Result<Flow> {
    let name = os.memory.string(call.args[0])?;
    Ok(Flow::Return(os.memory.find_name(ExecBase::ResourceList.at(os.exec.base), &name)?.unwrap_or(0)))
}

fn reboot(os: &mut Os, message: &str) -> Result<Flow> {
    stop(os, Ending::Reboot, message);
    Ok(Flow::ReturnNothing)
}

/// Ends the run at once, with no flush.
fn stop(os: &mut Os, ending: Ending, message: &str) {
    if let Err(error) = os.machine.cold_reboot() {
        report::note(&format!("cannot undo what was not flushed: {error}"));
    }
    report::note(message);
    os.ending = Some(ending);
}
