//! serial.device. Each request has a timeout, since it may never finish by itself.

use alloc::vec::Vec;

use mcpd_core::platform::{SerialLine, System};

use crate::Amiga;
use crate::abi::{CMD_READ, CMD_WRITE, IOExtSer, IOStdReq, SDCMD_SETPARAMS, SERF_XDISABLED, address_of};
use crate::runtime::device::Unit;
use crate::runtime::process::exec;
use crate::runtime::timer::Alarm;

pub struct SerialDevice {
    unit: Unit,
    alarm: Alarm,
}

impl SerialDevice {
    /// Opens a unit with 8 data bits, no parity and 1 stop bit.
    pub fn open(unit: u32, baud: u32) -> Option<Self> {
        let alarm = Alarm::open()?;
        let unit = Unit::open(c"serial.device", unit, IOExtSer::SIZE)?;
        // SAFETY: the request is an idle IOExtSer of ours, which the device has filled with its defaults.
        let is_configured = unsafe {
            let request = unit.prepare(SDCMD_SETPARAMS, 0, 0);
            IOExtSer::io_Baud.write(request, baud);
            IOExtSer::io_ReadLen.write(request, 8);
            IOExtSer::io_WriteLen.write(request, 8);
            IOExtSer::io_StopBits.write(request, 1);
            // XON/XOFF is disabled, since with it a write waits for ever. With the other flags clear, there is no
            // parity and no hardware handshake.
            IOExtSer::io_SerFlags.write(request, SERF_XDISABLED);
            exec().DoIO(request) == 0
        };
        is_configured.then_some(Self { unit, alarm })
    }

    /// Reads or writes the whole buffer, and returns it. `None` after an error or a timeout.
    ///
    /// The buffer is a `Vec` since it has to be in the shared heap.
    fn transfer(&self, command: u16, mut buffer: Vec<u8>, deadline_ms: u64) -> Option<Vec<u8>> {
        // SAFETY: the request is idle before and after, and nothing in between can panic and abandon the buffer.
        unsafe {
            let request = self.unit.prepare(command, address_of(buffer.as_mut_ptr()), buffer.len());
            exec().SendIO(request);
            while let Some(left_ms) = deadline_ms.checked_sub(Amiga.uptime_ms()) {
                if exec().CheckIO(request) != 0 {
                    break;
                }
                self.alarm.wait(self.unit.signal(), left_ms as u32);
            }
            let is_complete = self.unit.finish() == 0 && IOStdReq::io_Actual.read(request) as usize == buffer.len();
            is_complete.then_some(buffer)
        }
    }
}

impl SerialLine for SerialDevice {
    fn write(&mut self, bytes: &[u8], deadline_ms: u64) -> bool {
        self.transfer(CMD_WRITE, bytes.into(), deadline_ms).is_some()
    }

    fn read(&mut self, deadline_ms: u64) -> Option<u8> {
        self.transfer(CMD_READ, [0].into(), deadline_ms)?.pop()
    }
}
