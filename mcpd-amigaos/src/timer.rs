//! timer.device: the clock, an alarm and the entropy unit.

use crate::abi::{
    ASOIOR_ReplyPort, ASOIOR_Size, ASOT_IOREQUEST, Address, IORequest, IOStdReq, TAG_END, TR_ADDREQUEST,
    TR_READENTROPY, TimeRequest, UNIT_ENTROPY, UNIT_MICROHZ, address_of,
};
use crate::ports::{self, Port};
use crate::process::exec;
use crate::resource::{Held, Kind, main_interface};

/// An open unit with one request, which is idle between our calls.
struct Unit {
    // Fields are dropped in this order.
    _device: Held,
    request: Held,
    /// Replies are taken by `WaitIO`, never as envelopes.
    port: Port<()>,
}

impl Unit {
    fn open(unit: u32, request_size: usize) -> Option<Self> {
        let port = Port::new()?;
        let tags = [[ASOIOR_Size, request_size as u32], [ASOIOR_ReplyPort, port.address()], TAG_END];
        // SAFETY: the tag list is complete, the request is of the size that this unit wants, and both results are ours.
        unsafe {
            let request = exec().AllocSysObject(ASOT_IOREQUEST, tags.as_ptr());
            let request = Held::new(Kind::SystemObject(ASOT_IOREQUEST), request)?;
            let is_open = exec().OpenDevice(c"timer.device".as_ptr(), unit, request.address(), 0) == 0;
            let device = Held::new(Kind::Device, if is_open { request.address() } else { 0 })?;
            Some(Self { _device: device, request, port })
        }
    }
}

/// The main process's timer. Its interface serves every process.
pub struct Alarm {
    interface: Held,
    unit: Unit,
}

impl Alarm {
    pub fn open() -> Option<Self> {
        let unit = Unit::open(UNIT_MICROHZ, TimeRequest::SIZE)?;
        // SAFETY: the request is open, and is dropped after the interface.
        let interface = unsafe { main_interface(IORequest::io_Device.read(unit.request.address())) }?;
        Some(Self { interface, unit })
    }

    pub fn interface(&self) -> Address {
        self.interface.address()
    }

    /// Sleeps until one of the signals comes or the time is up, and returns those that came.
    pub fn wait(&self, signals: u32, seconds: u32, microseconds: u32) -> u32 {
        let (request, ring) = (self.unit.request.address(), self.unit.port.signal());
        // SAFETY: the request is ours and idle, and it is idle again after `WaitIO`.
        unsafe {
            IORequest::io_Command.write(request, TR_ADDREQUEST);
            TimeRequest::Time.write(request, [seconds, microseconds]);
            exec().SendIO(request);
            let received = ports::wait(signals | ring);
            if exec().CheckIO(request) == 0 {
                exec().AbortIO(request);
            }
            exec().WaitIO(request);
            // Left set, it would end the next wait at once.
            exec().SetSignal(0, ring);
            received & signals
        }
    }
}

pub fn read_entropy(buffer: &mut [u8]) -> bool {
    // The device may fill it from an interrupt, so it has to be in the shared heap.
    let mut shared = buffer.to_vec();
    let Some(unit) = Unit::open(UNIT_ENTROPY, IOStdReq::SIZE) else { return false };
    let request = unit.request.address();
    let mut filled = 0;
    while filled < shared.len() {
        let rest = &mut shared[filled..];
        // SAFETY: the request is ours and idle, and `DoIO` returns only when the device has finished with the buffer.
        let count = unsafe {
            IORequest::io_Command.write(request, TR_READENTROPY);
            IOStdReq::io_Data.write(request, address_of(rest.as_mut_ptr()));
            IOStdReq::io_Length.write(request, rest.len() as u32);
            if exec().DoIO(request) == 0 { IOStdReq::io_Actual.read(request) } else { 0 }
        };
        if count == 0 {
            return false;
        }
        filled += count as usize;
    }
    buffer.copy_from_slice(&shared);
    true
}
