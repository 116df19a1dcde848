//! The libraries and devices that `machine.toml` calls loaded, and their removal.

use amiga_model::VersionNumber;

use super::libraries::{BASE, make_base};
use crate::abi::*;
use crate::calls::{Flow, Result, methods, violation};
use crate::os::Os;

const VERSION: VersionNumber = VersionNumber { version: 1, revision: 0 };

methods! {
    436 RemLibrary [] |os, call| remove(os, call.args[0], NT_LIBRARY);
    444 RemDevice [] |os, call| remove(os, call.args[0], NT_DEVICE);
}

pub fn boot(os: &mut Os) -> Result<()> {
    for module in os.machine.kernel().loaded.clone() {
        let (node_type, list) =
            if module.is_device() { (NT_DEVICE, ExecBase::DeviceList) } else { (NT_LIBRARY, ExecBase::LibList) };
        let base = make_base(os, module.name.leak(), VERSION, node_type, Library::SIZE)?;
        os.memory.set(base, Library::lib_OpenCnt, module.open_count.into())?;
        os.memory.add_tail(list.at(os.exec.base), base)?;
    }
    Ok(())
}

/// The system's own refuse to go, and so does one that is open.
fn remove(os: &mut Os, base: u32, node_type: u32) -> Result<Flow> {
    if os.task().forbids + os.task().disables == 0 {
        return violation!("removing a library or device needs Forbid, or it may vanish or be opened meanwhile");
    }
    if os.memory.get(base, Node::ln_Type)? != node_type {
        return violation!("{} is of the wrong kind for this call", os.memory.describe(base));
    }
    let is_loaded = |name: &&str| os.machine.kernel().loaded.iter().any(|module| module.name == *name);
    if os.exec.bases.get(&base).is_some_and(is_loaded) && os.memory.get(base, Library::lib_OpenCnt)? == 0 {
        os.memory.remove_node(base)?;
        os.exec.bases.remove(&base);
        os.memory.reclaim(base, BASE)?;
    }
    Ok(Flow::Return(0))
}
