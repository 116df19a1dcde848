//! i2c.resource and its buses.

use std::collections::HashMap;

use amiga_model::board::{I2C_RESOURCE, I2cChip, SocI2cBus};

use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::exclusion;
use crate::exec::libraries::{self, interface};
use crate::memory::Request;
use crate::os::Os;

const HIGHEST_ADDRESS: u32 = 0x7F;

pub static RESOURCE: Library = Library {
    key: "i2c_resource",
    name: I2C_RESOURCE,
    interface_name: "main",
    version: 1,
    kind: "the i2c interface",
    tables: &[interface::METHODS, METHODS],
};

pub static BUS: Library = Library {
    key: "i2c_bus",
    name: Library::NO_OWNER,
    interface_name: "i2c",
    version: 1,
    kind: "an I2C bus",
    tables: &[interface::METHODS, bus::METHODS],
};

methods! {
    76 GetBusByNumber [WAITS] get_bus_by_number;
}

mod bus {
    use super::{Flow, bus_of, chip, exclusion};

    crate::calls::methods! {
        76 Probe [WAITS] |os, call| Ok(Flow::Return(chip(os, call)?.is_some().into()));
        108 GetName [] |os, call| Ok(Flow::Return(bus_of(os, call).name));
        112 GetDeviceId [WAITS] |os, call| Ok(Flow::Return(chip(os, call)?.map_or(0, |chip| chip.device_id)));
        116 Lock [WAITS] |os, call| exclusion::obtain(os, call, bus_of(os, call).name, false);
        120 Unlock [] |os, call| exclusion::release(os, bus_of(os, call).name);
    }
}

#[derive(Default)]
pub struct State {
    buses: Vec<Bus>,
    by_interface: HashMap<u32, Bus>,
}

#[derive(Clone, Copy)]
struct Bus {
    model: &'static SocI2cBus,
    /// The address of its name, which also stands for its lock.
    name: u32,
}

pub fn boot(os: &mut Os) -> Result<()> {
    for model in os.machine.hardware().i2c_buses().unwrap_or_default() {
        let request = Request::zeroed("the name of an I2C bus", 0).lent();
        let (name, _) = os.memory.allocate_with_strings(request, [model.name.as_bytes()])?;
        os.add_lock(name);
        os.board.i2c.buses.push(Bus { model, name });
    }
    Ok(())
}

fn get_bus_by_number(os: &mut Os, call: &Call) -> Result<Flow> {
    let Some(&bus) = os.board.i2c.buses.get(call.args[0] as usize) else { return Ok(Flow::Return(0)) };
    let interface = libraries::hand_out(os, &BUS, call.interface)?;
    os.board.i2c.by_interface.insert(interface, bus);
    Ok(Flow::Return(interface))
}

fn bus_of(os: &Os, call: &Call) -> Bus {
    os.board.i2c.by_interface[&call.interface]
}

fn chip(os: &Os, call: &Call) -> Result<Option<&'static I2cChip>> {
    let (bus, address) = (bus_of(os, call), call.args[0]);
    if !os.holds_lock(bus.name) {
        return violation!("lock the I2C bus before using it");
    }
    if address > HIGHEST_ADDRESS {
        return violation!("the I2C address {address:#x} has more than 7 bits");
    }
    Ok(bus.model.chips.iter().find(|chip| u32::from(chip.address) == address))
}
