//! Each board's PCI devices: a bridge, a graphics card and a few more.

/// One function of a PCI device.
#[derive(Debug)]
pub struct BoardPciDevice {
    /// Its bus, device and function numbers.
    pub address: [u8; 3],
    /// The id of its vendor.
    pub vendor_id: u16,
    /// The vendor's id for the device.
    pub device_id: u16,
    /// Class, subclass and programming interface, as 24 bits.
    pub class: u32,
    /// Its revision.
    pub revision: u8,
    /// The base address registers that are in use.
    pub ranges: &'static [PciResourceRange],
}

/// The addresses that a base address register claims.
#[derive(Debug)]
pub struct PciResourceRange {
    /// The number of the register, from 0 to 5.
    pub index: u8,
    /// The first address.
    pub base: u32,
    /// The size in bytes.
    pub size: u32,
    /// [`Self::IO`], or [`Self::MEMORY`] with or without [`Self::PREFETCH`].
    pub flags: u32,
}

impl PciResourceRange {
    /// `PCI_RANGE_IO`.
    pub const IO: u32 = 1;
    /// `PCI_RANGE_MEMORY`.
    pub const MEMORY: u32 = 2;
    /// `PCI_RANGE_PREFETCH`.
    pub const PREFETCH: u32 = 4;

    /// The value of the base address register: bit 0 marks I/O space, and bit 3 prefetchable memory.
    fn register(&self) -> u32 {
        self.base | u32::from(self.flags & Self::IO != 0) | u32::from(self.flags & Self::PREFETCH != 0) << 3
    }
}

impl BoardPciDevice {
    /// Its configuration space, which is little-endian. A device with ranges has interrupt pin A on line 9, and
    /// repeats its own ids as its subsystem's.
    pub fn config_space(&self) -> [u8; 256] {
        // The indexes of the header's 32-bit words.
        const IDS: usize = 0;
        const STATUS_AND_COMMAND: usize = 1;
        const CLASS_AND_REVISION: usize = 2;
        const HEADER_TYPE: usize = 3;
        const FIRST_BASE_ADDRESS: usize = 4;
        const SUBSYSTEM_IDS: usize = 11;
        const INTERRUPT: usize = 15;

        let ids = u32::from(self.device_id) << 16 | u32::from(self.vendor_id);
        let is_bridge = self.class >> 8 == PCI_BRIDGE >> 8;
        let mut words = [0; 64];
        words[IDS] = ids;
        words[STATUS_AND_COMMAND] = 0x0200_0007;
        words[CLASS_AND_REVISION] = self.class << 8 | u32::from(self.revision);
        words[HEADER_TYPE] = u32::from(is_bridge) << 16;
        for range in self.ranges {
            words[FIRST_BASE_ADDRESS + usize::from(range.index)] = range.register();
            words[SUBSYSTEM_IDS] = ids;
            words[INTERRUPT] = 0x0109;
        }
        std::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4])
    }

    /// The value of `size` bytes of the configuration space, or `None` unless they are aligned and inside it.
    pub fn read_config(&self, offset: u32, size: u32) -> Option<u32> {
        let space = self.config_space();
        let bytes = space.get(offset as usize..)?.get(..size as usize)?;
        if !matches!(size, 1 | 2 | 4) || !offset.is_multiple_of(size) {
            return None;
        }
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }
}

// Values of `PciDevice::class`.
const HOST_BRIDGE: u32 = 0x06_0000;
const PCI_BRIDGE: u32 = 0x06_0400;

/// A device with this vendor id and device id.
const fn device(address: [u8; 3], ids: (u16, u16), class: u32, ranges: &'static [PciResourceRange]) -> BoardPciDevice {
    BoardPciDevice { address, vendor_id: ids.0, device_id: ids.1, class, revision: 0x10, ranges }
}

const GRAPHICS: &[PciResourceRange] = &[
    PciResourceRange {
        index: 0,
        base: 0x8000_0000,
        size: 64 << 20,
        flags: PciResourceRange::MEMORY | PciResourceRange::PREFETCH,
    },
    PciResourceRange { index: 2, base: 0x8400_0000, size: 2 << 20, flags: PciResourceRange::MEMORY },
];
const NETWORK: &[PciResourceRange] = &[
    PciResourceRange { index: 0, base: 0x1200, size: 256, flags: PciResourceRange::IO },
    PciResourceRange { index: 1, base: 0x8420_0000, size: 256, flags: PciResourceRange::MEMORY },
];
const DISKS: &[PciResourceRange] =
    &[PciResourceRange { index: 4, base: 0x1000, size: 16, flags: PciResourceRange::IO }];

const SM501: BoardPciDevice = device([0, 6, 0], (0x126F, 0x0501), 0x03_8000, GRAPHICS);
const RADEON: BoardPciDevice = device([1, 0, 0], (0x1002, 0x683F), 0x03_0000, GRAPHICS);
const RTL8139: BoardPciDevice = device([0, 2, 0], (0x10EC, 0x8139), 0x02_0000, NETWORK);

pub(super) static PEGASOS2: [BoardPciDevice; 5] = [
    device([0, 0, 0], (0x11AB, 0x6460), HOST_BRIDGE, &[]),
    RTL8139,
    SM501,
    device([0, 12, 0], (0x1106, 0x8231), 0x06_0100, &[]),
    device([0, 12, 1], (0x1106, 0x0571), 0x01_018F, DISKS),
];
pub(super) static AMIGAONE: [BoardPciDevice; 5] = [
    device([0, 0, 0], (0x10CC, 0x0660), HOST_BRIDGE, &[]),
    RTL8139,
    SM501,
    device([0, 7, 0], (0x1106, 0x0686), 0x06_0100, &[]),
    device([0, 7, 1], (0x1106, 0x0571), 0x01_018A, DISKS),
];
pub(super) static SAM460: [BoardPciDevice; 3] = [device([0, 1, 0], (0x1095, 0x3112), 0x01_0400, DISKS), RTL8139, SM501];
pub(super) static X5000: [BoardPciDevice; 3] =
    [device([0, 0, 0], (0x1957, 0x0421), PCI_BRIDGE, &[]), RADEON, BoardPciDevice { address: [2, 5, 0], ..RTL8139 }];
pub(super) static A1222: [BoardPciDevice; 2] = [device([0, 0, 0], (0x1957, 0x0111), PCI_BRIDGE, &[]), RADEON];
