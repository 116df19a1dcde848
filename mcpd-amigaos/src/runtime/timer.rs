//! timer.device: the clock, an alarm and the entropy unit.

use crate::abi::{
    Address, IORequest, IOStdReq, TR_ADDREQUEST, TR_READENTROPY, TimeRequest, UNIT_ENTROPY, UNIT_MICROHZ, address_of,
};
use crate::runtime::device::Unit;
use crate::runtime::ports;
use crate::runtime::process::exec;
use crate::runtime::resource::{OsResource, main_interface};

const DEVICE: &core::ffi::CStr = c"timer.device";

/// One process's timer for timeouts. All processes read the clock through the main process's `interface`.
pub struct Alarm {
    interface: OsResource,
    unit: Unit,
}

impl Alarm {
    pub fn open() -> Option<Self> {
        let unit = Unit::open(DEVICE, UNIT_MICROHZ, TimeRequest::SIZE)?;
        // SAFETY: the request is open, and is dropped after the interface.
        let interface = unsafe { main_interface(IORequest::io_Device.read(unit.request())) }?;
        Some(Self { interface, unit })
    }

    pub fn interface(&self) -> Address {
        self.interface.address()
    }

    /// Sleeps until one of the signals comes or the time is up, and returns those that came.
    pub fn wait(&self, signals: u32, milliseconds: u32) -> u32 {
        let request = self.unit.request();
        // A request for no time at all is not safe on every timer.device.
        let milliseconds = milliseconds.max(1);
        // SAFETY: the request is ours and idle, and it is idle again after `finish`.
        unsafe {
            IORequest::io_Command.write(request, TR_ADDREQUEST);
            TimeRequest::Time.write(request, [milliseconds / 1000, milliseconds % 1000 * 1000]);
            exec().SendIO(request);
            let received = ports::wait(signals | self.unit.signal());
            self.unit.finish();
            received & signals
        }
    }
}

/// Fills the buffer with random bytes. Returns false if the entropy unit fails.
pub fn read_entropy(buffer: &mut [u8]) -> bool {
    // The device may fill it from an interrupt, so it has to be in the shared heap.
    let mut shared = buffer.to_vec();
    let Some(unit) = Unit::open(DEVICE, UNIT_ENTROPY, IOStdReq::SIZE) else { return false };
    let mut filled = 0;
    while filled < shared.len() {
        let rest = &mut shared[filled..];
        // SAFETY: the request is ours and idle, and `DoIO` returns only when the device has finished with the buffer.
        let count = unsafe {
            let request = unit.prepare(TR_READENTROPY, address_of(rest.as_mut_ptr()), rest.len());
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
