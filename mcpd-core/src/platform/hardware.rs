//! The processor, the buses and the board's own chips.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;

use protocol::messages::sys::{Counters, Cpu, PciRange};

/// One function of a PCI card.
#[derive(Clone, Debug)]
pub struct PciFunction {
    /// Bus, device and function.
    pub address: [u8; 3],
    /// The vendor id.
    pub vendor: u16,
    /// The device id.
    pub device: u16,
    /// Class, subclass, interface and revision, from the top byte down.
    pub class_and_revision: u32,
    /// Its address ranges.
    pub ranges: Vec<PciRange>,
}

/// An open serial unit, set up for the board's controller chip.
pub trait SerialLine {
    /// Sends the bytes. Returns whether they were all sent before the uptime reached `deadline_ms`.
    fn write(&mut self, bytes: &[u8], deadline_ms: u64) -> bool;
    /// Receives a byte, if one arrives before the uptime reaches `deadline_ms`.
    fn read(&mut self, deadline_ms: u64) -> Option<u8>;
}

/// One I2C bus.
pub trait I2cBus {
    /// Its name.
    fn name(&self) -> Option<Vec<u8>>;
    /// If a chip answers at this address, its device id.
    fn probe(&self, address: u32) -> Option<u32>;
}

/// Access to the hardware. The methods marked "privileged" crash any machine other than an X5000 or A1222, so check the
/// model before calling them.
pub trait Hardware {
    /// What exec reports about the CPU. The names of the family and the model are left for the caller to fill in.
    fn cpu(&self) -> Cpu;
    /// ExecBase's `AttnFlags`.
    fn attention_flags(&self) -> u16;
    /// The machine's type number and name, if expansion.library reports them.
    fn machine(&self) -> Option<(u32, Vec<u8>)>;
    /// Whether a resource opens.
    fn has_resource(&self, name: &CStr) -> bool;
    /// At most `limit` PCI functions, if the machine has PCI.
    fn pci_functions(&self, limit: usize) -> Option<Vec<PciFunction>>;
    /// Privileged: reads into the buffer with accesses of `width` bytes. Returns the number of bytes read, which is
    /// short if an access trapped.
    fn read_privileged(&self, address: u32, width: u32, buffer: &mut [u8]) -> usize;
    /// Privileged: reads MAS1, MAS2, MAS3 and MAS7 of an entry in TLB1. The entry must exist.
    fn tlb_entry(&self, index: u32) -> [u32; 4];
    /// Opens a unit of serial.device, 8N1 without flow control.
    fn open_serial(&self, unit: u32, baud: u32) -> Option<Box<dyn SerialLine + '_>>;
    /// The I2C bus with this number.
    fn i2c_bus(&self, number: u32) -> Option<Box<dyn I2cBus + '_>>;
    /// Reads at most `limit` performance counters, starting at counter 1, with their overflow bits. Returns `None` if
    /// their resource does not open.
    fn counters(&self, limit: u32) -> Option<Counters>;
    /// Restarts the machine without flushing any volume.
    fn reboot(&self, reset: ResetKind);
}

/// One of exec's two ways to restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetKind {
    /// `IceColdReboot`, which tries to reach the state after power-on.
    Hard,
    /// `ColdReboot`, which has hung an X5000 and QEMU guests.
    Soft,
}
