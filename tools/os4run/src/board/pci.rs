//! expansion.library's `pci` interface, and the devices that it finds.

use std::collections::HashMap;

use amiga_model::board::BoardPciDevice;

use super::EXPANSION;
use crate::abi::*;
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::{self, interface};
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;

const RANGE: &str = "PCI resource range";
const BASE_CLASS: u32 = 0x00FF_0000;

pub static BUS: Library = Library {
    key: "expansion_pci",
    name: EXPANSION,
    interface_name: "pci",
    version: 1,
    kind: "the pci interface",
    tables: &[interface::METHODS, METHODS],
};

pub static DEVICE: Library = Library {
    key: "pci_device",
    name: Library::NO_OWNER,
    interface_name: "pci_device",
    version: 1,
    kind: "a PCI device",
    tables: &[interface::METHODS, device::METHODS],
};

methods! {
    76 FindDevice [WAITS] find_device;
    80 FindDeviceTags [WAITS VARARGS] find_device;
    84 FreeDevice [] free_device;
}

mod device {
    use super::{Flow, RANGE, get_address, get_resource_range, read_config};

    crate::calls::methods! {
        76 ReadConfigByte [] |os, call| read_config(os, call, 1);
        80 ReadConfigWord [] |os, call| read_config(os, call, 2);
        84 ReadConfigLong [] |os, call| read_config(os, call, 4);
        124 GetResourceRange [WAITS] get_resource_range;
        128 FreeResourceRange [] |os, call| os.memory.free(call.args[0], RANGE).map(|()| Flow::ReturnNothing);
        160 GetAddress [] get_address;
    }
}

#[derive(Default)]
pub struct State {
    /// By interface.
    found: HashMap<u32, &'static BoardPciDevice>,
}

fn find_device(os: &mut Os, call: &Call) -> Result<Flow> {
    let known = [FDT_VendorID, FDT_DeviceID, FDT_Index, FDT_Class, FDT_ClassMask];
    let tags = Tags::read(&os.memory, call.array(0), &known)?;
    let same_id =
        |tag, id: u16| tags.get(tag).is_none_or(|wanted| wanted as u16 == PCI_ANY_ID as u16 || wanted == u32::from(id));
    let same_class = |class| match (tags.get(FDT_Class), tags.get(FDT_ClassMask)) {
        (Some(wanted), mask) => class & mask.unwrap_or(BASE_CLASS) == wanted,
        (None, mask) => mask.is_none(),
    };
    let mut matches = os.machine.hardware().board.pci_devices().iter().filter(|device| {
        same_id(FDT_VendorID, device.vendor_id) && same_id(FDT_DeviceID, device.device_id) && same_class(device.class)
    });
    let Some(device) = matches.nth(tags.value(FDT_Index) as usize) else { return Ok(Flow::Return(0)) };
    let interface = libraries::hand_out(os, &DEVICE, call.interface)?;
    os.board.pci.found.insert(interface, device);
    Ok(Flow::Return(interface))
}

fn free_device(os: &mut Os, call: &Call) -> Result<Flow> {
    os.memory.expect(call.args[0], DEVICE.kind)?;
    if libraries::release(os, call.args[0], &DEVICE)? == 0 {
        os.board.pci.found.remove(&call.args[0]);
    }
    Ok(Flow::ReturnNothing)
}

fn read_config(os: &mut Os, call: &Call, size: u32) -> Result<Flow> {
    match os.board.pci.found[&call.interface].read_config(call.args[0], size) {
        Some(value) => Ok(Flow::Return(value)),
        None => violation!("the offset {} is unaligned, or outside the configuration space", call.args[0]),
    }
}

fn get_address(os: &mut Os, call: &Call) -> Result<Flow> {
    for (place, number) in call.args.into_iter().zip(os.board.pci.found[&call.interface].address) {
        if place != 0 {
            os.memory.write(place, &[number])?;
        }
    }
    Ok(Flow::ReturnNothing)
}

fn get_resource_range(os: &mut Os, call: &Call) -> Result<Flow> {
    let ranges = os.board.pci.found[&call.interface].ranges;
    let Some(range) = ranges.iter().find(|range| range.index == call.args[0] as u8) else { return Ok(Flow::Return(0)) };
    let address = os.memory.allocate(Request::zeroed(RANGE, PCIResourceRange::SIZE))?;
    os.memory.set_all(
        address,
        &[
            (PCIResourceRange::BaseAddress, range.base),
            (PCIResourceRange::Size, range.size),
            (PCIResourceRange::Physical, range.base),
            (PCIResourceRange::Flags, range.flags),
        ],
    )?;
    Ok(Flow::Return(address))
}
