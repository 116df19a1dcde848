//! Devices and I/O requests.

use std::collections::{HashMap, HashSet};

use amiga_model::VersionNumber;

use super::libraries::make_base;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::debug::hook;
use crate::memory::Request;
use crate::os::Os;
use crate::task::{Event, Wake};

const UNIT: &str = "open device";
const PENDING: &str = "an I/O request in progress";

methods! {
    504 OpenDevice [WAITS FAILS_NEGATIVE] open_and_announce;
    508 CloseDevice [] announce_and_close;
    520 AbortIO [] abort_io;
    524 CheckIO [] check_io;
    528 DoIO [WAITS] |os, call| send(os, call.args[0]).and_then(|()| wait_io(os, call.args[0]));
    532 SendIO [] |os, call| send(os, call.args[0]).map(|()| Flow::ReturnNothing);
    540 WaitIO [WAITS] |os, call| wait_io(os, call.args[0]);
}

pub struct Device {
    pub name: &'static str,
    pub version: u16,
    /// Whether a request may open a unit.
    pub open: fn(&mut Os, u32, u32) -> Result<bool>,
    /// Starts a request on a unit. The device calls [`Os::complete_io`], now or later.
    pub begin: fn(&mut Os, u32, u32) -> Result<()>,
    /// Completes a request that is in progress.
    pub abort: fn(&mut Os, u32) -> Result<()>,
}

#[derive(Default)]
pub struct State {
    known: Vec<&'static Device>,
    /// The device and unit number behind each `io_Unit`.
    units: HashMap<u32, (&'static Device, u32)>,
    ever_sent: HashSet<u32>,
}

impl Os {
    /// Lets a device be opened, and returns its base.
    pub fn add_device(&mut self, device: &'static Device) -> Result<u32> {
        let base = make_base(
            self,
            device.name,
            VersionNumber { version: device.version, revision: 1 },
            NT_DEVICE,
            Library::SIZE,
        )?;
        self.memory.add_tail(ExecBase::DeviceList.at(self.exec.base), base)?;
        self.exec.devices.known.push(device);
        Ok(base)
    }

    pub fn complete_io(&mut self, request: u32, error: u32) -> Result<()> {
        self.memory.pins.remove(&request);
        self.memory.set(request, IORequest::io_Error, error)?;
        self.wake(Event::Completed(request));
        self.reply_message(request)
    }

    pub fn is_device_open(&self, name: &str) -> bool {
        self.exec.devices.units.values().any(|(device, _)| device.name == name)
    }

    fn is_pending(&self, request: u32) -> bool {
        self.memory.pins.get(&request) == Some(&PENDING)
    }
}

fn unit_of(os: &Os, request: u32) -> Result<(&'static Device, u32)> {
    let unit = os.exec.devices.units.get(&os.memory.get(request, IORequest::io_Unit)?).copied();
    unit.map_or_else(|| violation!("the I/O request belongs to no open device"), Ok)
}

fn require_idle(os: &Os, request: u32) -> Result<()> {
    os.memory.pins.get(&request).map_or(Ok(()), |role| violation!("the request is still {role}: finish it with WaitIO"))
}

fn require_sent(os: &Os, request: u32) -> Result<()> {
    if os.exec.devices.ever_sent.contains(&request) { Ok(()) } else { violation!("the I/O request was never sent") }
}

fn open_and_announce(os: &mut Os, call: &Call) -> Result<Flow> {
    let flow = open_device(os, call)?;
    hook::announce(os, hook::Event::Opened(os.memory.get(call.args[2], IORequest::io_Device)?), |_| Ok(flow))
}

fn announce_and_close(os: &mut Os, &call: &Call) -> Result<Flow> {
    let base = os.memory.get(call.args[0], IORequest::io_Device)?;
    hook::announce(os, hook::Event::Closing(base), move |os| close_device(os, &call))
}

fn open_device(os: &mut Os, call: &Call) -> Result<Flow> {
    let [name, number, request, ..] = call.args;
    let name = os.memory.string(name)?;
    os.memory.require_shared(request, IORequest::SIZE, "an I/O request")?;
    os.memory.set_all(request, &[(IORequest::io_Error, IOERR_OPENFAIL), (IORequest::io_Device, 0)])?;
    let device = os.exec.devices.known.iter().copied().find(|device| device.name.as_bytes() == name);
    let (Some(device), Some(base)) = (device, os.memory.find_name(ExecBase::DeviceList.at(os.exec.base), &name)?)
    else {
        return Ok(Flow::Return(IOERR_OPENFAIL));
    };
    if !(device.open)(os, request, number)? {
        return Ok(Flow::Return(IOERR_OPENFAIL));
    }
    let unit = os.memory.allocate(Request::opaque(UNIT))?;
    os.memory.expect(unit, UNIT)?.label = device.name.into();
    os.exec.devices.units.insert(unit, (device, number));
    os.exec.devices.ever_sent.remove(&request);
    os.memory
        .set_all(request, &[(IORequest::io_Error, 0), (IORequest::io_Device, base), (IORequest::io_Unit, unit)])?;
    Ok(Flow::Return(0))
}

fn close_device(os: &mut Os, call: &Call) -> Result<Flow> {
    let request = call.args[0];
    require_idle(os, request)?;
    if os.memory.update(request, IORequest::io_Device, |_| 0)? != 0 {
        let unit = os.memory.get(request, IORequest::io_Unit)?;
        os.memory.free(unit, UNIT)?;
        os.exec.devices.units.remove(&unit);
        os.exec.devices.ever_sent.remove(&request);
    }
    Ok(Flow::ReturnNothing)
}

fn send(os: &mut Os, request: u32) -> Result<()> {
    os.memory.require_shared(request, IORequest::SIZE, "an I/O request")?;
    require_idle(os, request)?;
    let (device, unit) = unit_of(os, request)?;
    os.memory.require_shared(os.memory.get(request, Message::mn_ReplyPort)?, MsgPort::SIZE, "a reply port")?;
    os.memory.set_all(request, &[(Node::ln_Type, NT_MESSAGE), (IORequest::io_Flags, 0)])?;
    os.memory.pins.insert(request, PENDING);
    os.exec.devices.ever_sent.insert(request);
    (device.begin)(os, request, unit)
}

/// The port's signal stays set, as it may on the OS.
fn wait_io(os: &mut Os, request: u32) -> Result<Flow> {
    require_sent(os, request)?;
    if os.is_pending(request) {
        os.own_port_signal(os.memory.get(request, Message::mn_ReplyPort)?)?;
        return Ok(Flow::Wait(Wake::event(Event::Completed(request)), Box::new(move |os| wait_io(os, request))));
    }
    if os.is_queued(request) {
        os.dequeue(request)?;
    }
    Ok(Flow::Return(os.memory.get(request, IORequest::io_Error)? as i8 as u32))
}

fn abort_io(os: &mut Os, call: &Call) -> Result<Flow> {
    let request = call.args[0];
    require_sent(os, request)?;
    if os.is_pending(request) {
        (unit_of(os, request)?.0.abort)(os, request)?;
    }
    Ok(Flow::ReturnNothing)
}

fn check_io(os: &mut Os, call: &Call) -> Result<Flow> {
    os.memory.check(call.args[0], IORequest::SIZE, false)?;
    Ok(Flow::Return(if os.is_pending(call.args[0]) { 0 } else { call.args[0] }))
}
