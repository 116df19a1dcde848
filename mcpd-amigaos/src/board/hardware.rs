//! The processor, expansion.library and the board's resources.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::platform::{Hardware, I2cBus, PciFunction, ResetKind, SerialLine};
use mcpd_core::text;
use protocol::messages::sys::{Counter, Counters, Cpu, PciRange};

use crate::Amiga;
use crate::abi::*;
use crate::board::serial::SerialDevice;
use crate::debug::peek::{Peek, foreign_text};
use crate::runtime::process::{EXEC_BASE, exec};
use crate::runtime::resource::{OpenLibrary, OsResource, ResourceKind, main_interface};

const EXPANSION: &CStr = c"expansion.library";
const BASE_ADDRESS_REGISTERS: u8 = 6;
/// The bits of the register MAS0 that select TLB1.
const SELECT_TLB1: u32 = 0x1000_0000;
/// The position of the entry's index in MAS0.
const TLB_INDEX_SHIFT: u32 = 16;

// Reads the TLB entry that `mas0` selects, and stores MAS1, MAS2, MAS3 and MAS7 in four words. The `.long` is `tlbre`,
// which the assembler does not know.
#[cfg(target_arch = "powerpc")]
core::arch::global_asm!(
    ".section .text.mcpd_read_tlb,\"ax\",@progbits",
    ".p2align 2",
    ".globl mcpd_read_tlb",
    "mcpd_read_tlb:",
    "    mtspr 624, 3",
    "    isync",
    "    .long 0x7c000764",
    "    isync",
    "    mfspr 5, 625",
    "    mfspr 6, 626",
    "    mfspr 7, 627",
    "    mfspr 8, 944",
    "    stw 5, 0(4)",
    "    stw 6, 4(4)",
    "    stw 7, 8(4)",
    "    stw 8, 12(4)",
    "    blr",
);

unsafe extern "C" {
    fn mcpd_read_tlb(mas0: u32, registers: *mut u32);
}

/// The argument and result of `read_tlb`, since `Supervisor` passes neither. MAS0 goes in the first word, and the entry
/// comes back in all four.
static TLB_ENTRY: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];

unsafe extern "C" fn read_tlb(_exec: Address) -> u32 {
    // SAFETY: this runs in supervisor mode, while nobody else uses the four words.
    unsafe { mcpd_read_tlb(TLB_ENTRY[0].load(Relaxed), TLB_ENTRY.as_ptr().cast_mut().cast()) };
    0
}

/// The main interface of an exec resource.
fn resource_interface(name: &CStr) -> Option<OsResource> {
    // SAFETY: a resource is never closed.
    unsafe {
        let base = exec().OpenResource(name.as_ptr());
        if base == 0 { None } else { main_interface(base) }
    }
}

/// Reads a PCI device's address, ids and resource ranges.
///
/// # Safety
///
/// `device` must be a PCI device that the caller holds.
unsafe fn describe(device: PciDevice) -> PciFunction {
    let [mut bus, mut slot, mut function] = [0; 3];
    // SAFETY: the caller's promise. These registers are in every header, and each range is ours until its guard goes.
    unsafe {
        device.GetAddress(&raw mut bus, &raw mut slot, &raw mut function);
        let range = |bar: u8| {
            let held = OsResource::new(ResourceKind::PciRange(device), device.GetResourceRange(bar))?;
            let [flags, base, size] = [PCIResourceRange::Flags, PCIResourceRange::BaseAddress, PCIResourceRange::Size]
                .map(|field| field.read(held.address()));
            (size != 0).then_some(PciRange { bar: bar.into(), io: flags & PCI_RANGE_IO != 0, base, size })
        };
        PciFunction {
            address: [bus, slot, function],
            vendor: device.ReadConfigWord(PCI_VENDOR_ID),
            device: device.ReadConfigWord(PCI_DEVICE_ID),
            class_and_revision: device.ReadConfigLong(PCI_CLASS_REVISION),
            ranges: (0..BASE_ADDRESS_REGISTERS).filter_map(range).collect(),
        }
    }
}

struct OpenI2cBus {
    // Fields are dropped in this order.
    bus: OsResource,
    _resource: OsResource,
}

impl I2cBus for OpenI2cBus {
    fn name(&self) -> Option<Vec<u8>> {
        // SAFETY: we hold the bus.
        foreign_text(unsafe { I2c(self.bus.address()).GetName() })
    }

    fn probe(&self, address: u32) -> Option<u32> {
        let bus = I2c(self.bus.address());
        // SAFETY: we hold the bus, and nothing under its lock can panic.
        unsafe {
            bus.Lock();
            let id = (bus.Probe(address) != 0).then(|| bus.GetDeviceId(address));
            bus.Unlock();
            id
        }
    }
}

impl Hardware for Amiga {
    fn cpu(&self) -> Cpu {
        let mut cpu = Cpu::default();
        let mut name = 0;
        let tags = [
            [GCIT_NumberOfCPUs, address_of(&raw mut cpu.count)],
            [GCIT_Family, address_of(&raw mut cpu.family_id)],
            [GCIT_Model, address_of(&raw mut cpu.model_id)],
            [GCIT_ModelString, address_of::<Address>(&raw mut name)],
            [GCIT_ProcessorSpeed, address_of::<u64>(&raw mut cpu.speed_hz)],
            [GCIT_FrontsideSpeed, address_of::<u64>(&raw mut cpu.fsb_hz)],
            [GCIT_TimeBaseSpeed, address_of::<u64>(&raw mut cpu.timebase_hz)],
            [GCIT_L1CacheSize, address_of(&raw mut cpu.l1_cache)],
            [GCIT_L2CacheSize, address_of(&raw mut cpu.l2_cache)],
            [GCIT_L3CacheSize, address_of(&raw mut cpu.l3_cache)],
            [GCIT_VectorUnit, address_of(&raw mut cpu.vector_unit)],
            [GCIT_ExecPageSize, address_of(&raw mut cpu.page_size)],
            [GCIT_CacheLineSize, address_of(&raw mut cpu.cache_line)],
            TAG_END,
        ];
        // SAFETY: the tag list is complete. The three speeds have 64 bits, and the rest 32.
        unsafe { exec().GetCPUInfo(tags.as_ptr()) };
        Cpu { model_string: foreign_text(name).map(|name| text::decode(&name)), ..cpu }
    }

    fn attention_flags(&self) -> u16 {
        // SAFETY: ExecBase is always there.
        unsafe { ExecBase::AttnFlags.read(EXEC_BASE.load(Relaxed)) }
    }

    fn machine(&self) -> Option<(u32, Vec<u8>)> {
        let library = OpenLibrary::new(EXPANSION, 50)?;
        let (mut id, mut name) = (0u32, 0u32);
        let tags = [[GMIT_Machine, address_of(&raw mut id)], [GMIT_MachineString, address_of(&raw mut name)], TAG_END];
        // SAFETY: the library is open, the tag list is complete, and both results have 32 bits.
        unsafe { Expansion(library.interface.address()).GetMachineInfo(tags.as_ptr()) };
        Some((id, foreign_text(name).unwrap_or_default()))
    }

    fn has_resource(&self, name: &CStr) -> bool {
        // SAFETY: the name is a C string, and a resource is never closed.
        unsafe { exec().OpenResource(name.as_ptr()) != 0 }
    }

    fn pci_functions(&self, limit: usize) -> Option<Vec<PciFunction>> {
        let library = OpenLibrary::with_interface(EXPANSION, 50, c"pci")?;
        let pci = Pci(library.interface.address());
        // SAFETY: the library is open, the tag list is complete, and the device is ours until its guard goes.
        let function = |index| unsafe {
            let device =
                OsResource::new(ResourceKind::PciDevice(pci), pci.FindDevice([[FDT_Index, index], TAG_END].as_ptr()))?;
            Some(describe(PciDevice(device.address())))
        };
        Some((0..limit as u32).map_while(function).collect())
    }

    fn read_privileged(&self, address: u32, width: u32, buffer: &mut [u8]) -> usize {
        // SAFETY: the trait's caller has checked the board and the range.
        Peek::new().map_or(0, |peek| unsafe { peek.read_privileged(address, width, buffer) })
    }

    fn tlb_entry(&self, index: u32) -> [u32; 4] {
        // SAFETY: the trait's caller has checked the board and the index. A TLB miss in an interrupt would overwrite
        // the MAS registers, so this needs `Disable` besides `Forbid`.
        unsafe {
            exec().Forbid();
            exec().Disable();
            TLB_ENTRY[0].store(SELECT_TLB1 | index << TLB_INDEX_SHIFT, Relaxed);
            exec().Supervisor(address_of(read_tlb as *const ()));
            let entry = TLB_ENTRY.each_ref().map(|register| register.load(Relaxed));
            exec().Enable();
            exec().Permit();
            entry
        }
    }

    fn open_serial(&self, unit: u32, baud: u32) -> Option<Box<dyn SerialLine + '_>> {
        Some(Box::new(SerialDevice::open(unit, baud)?))
    }

    fn i2c_bus(&self, number: u32) -> Option<Box<dyn I2cBus + '_>> {
        let resource = resource_interface(c"i2c.resource")?;
        // SAFETY: we hold the interface, and the result is ours.
        let bus =
            unsafe { OsResource::new(ResourceKind::I2cBus, I2cResource(resource.address()).GetBusByNumber(number)) }?;
        Some(Box::new(OpenI2cBus { bus, _resource: resource }))
    }

    fn counters(&self, limit: u32) -> Option<Counters> {
        let interface = resource_interface(c"performancemonitor.resource")?;
        let monitor = PerformanceMonitor(interface.address());
        // SAFETY: we hold the interface, and read only counters that it says it has.
        unsafe {
            let counter_count = monitor.Query(PMQI_NumCounters);
            let counter = |index| Counter { index, value: monitor.CounterGet(index), ..Counter::default() };
            Some(Counters {
                available: true,
                error: None,
                counter_count,
                instr_breakpoint: monitor.Query(PMQI_IBreakPoint) != 0,
                breakpoint_mask: monitor.Query(PMQI_BreakPointMask) != 0,
                counters: (1..=counter_count.min(limit)).map(counter).collect(),
            })
        }
    }

    fn reboot(&self, reset: ResetKind) {
        // SAFETY: both take nothing, and do not return.
        unsafe {
            match reset {
                ResetKind::Hard => exec().IceColdReboot(),
                ResetKind::Soft => exec().ColdReboot(),
            }
        }
    }
}
