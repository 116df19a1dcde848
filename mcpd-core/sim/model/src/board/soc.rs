//! The P5020 and the P1022: their registers, TLB1, I2C buses and sensors.

use std::ops::Range;

use super::cpu;

/// The addresses at which the kernel can be read, on a board with a [`SocModel`]. Any other access below `0x4000_0000`
/// traps.
pub const KERNEL_RANGE: Range<u32> = 0x0100_0000..0x0247_0000;

// The offsets of the two version registers in `SocModel::ccsr`.
const PVR_OFFSET: u32 = 0xE_00A0;
const SVR_OFFSET: u32 = 0xE_00A4;

/// The byte at an address in [`KERNEL_RANGE`], where each aligned word holds its own address.
pub fn kernel_byte(address: u32) -> u8 {
    (address & !3).to_be_bytes()[address as usize % 4]
}

/// A system on a chip, with the sensors of its board.
#[derive(Debug)]
pub struct SocModel {
    /// The addresses of its configuration, control and status registers. Only supervisor mode can read them.
    pub ccsr: Range<u32>,
    /// The processor version register.
    pub pvr: u32,
    /// The system version register.
    pub svr: u32,
    /// The number of entries in TLB1.
    pub tlb_size: u32,
    /// The first entries of TLB1. The rest are invalid.
    pub valid_tlb_entries: &'static [MasRegisters],
    /// Its I2C buses, by number.
    pub i2c_buses: &'static [SocI2cBus],
    /// The value of each performance counter.
    pub counters: &'static [u32],
    /// The temperatures in degrees Celsius, in the order in which the MCU reports them.
    pub temperatures: [i8; 3],
    /// The voltage of each rail in hundredths of a volt, in the order in which the MCU reports them.
    pub centivolts: &'static [u16],
    /// The fan's duty cycle, out of 255.
    pub fan_pwm: u8,
    /// The fan's speed.
    pub fan_rpm: u16,
}

/// A TLB entry, as the MAS registers hold it after `tlbre`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the core's manual names them")]
pub struct MasRegisters {
    pub mas1: u32,
    pub mas2: u32,
    pub mas3: u32,
    pub mas7: u32,
}

/// An I2C bus.
#[derive(Debug)]
pub struct SocI2cBus {
    /// The name that `GetName` returns.
    pub name: &'static str,
    /// The devices on the bus.
    pub chips: &'static [I2cChip],
}

/// A device on an I2C bus.
#[derive(Debug)]
pub struct I2cChip {
    /// Its 7-bit address.
    pub address: u8,
    /// The id that `GetDeviceId` returns. It is 0 for the many chips that have none.
    pub device_id: u32,
}

impl SocModel {
    /// The register at an address, or `None` if that is unaligned or outside [`Self::ccsr`].
    /// All but PVR and SVR read 0.
    pub fn read_ccsr(&self, address: u32) -> Option<u32> {
        if !self.ccsr.contains(&address) || !address.is_multiple_of(4) {
            return None;
        }
        Some(match address - self.ccsr.start {
            PVR_OFFSET => self.pvr,
            SVR_OFFSET => self.svr,
            _ => 0,
        })
    }

    /// An entry of TLB1, or `None` past its end.
    pub fn tlb_entry(&self, index: u32) -> Option<MasRegisters> {
        (index < self.tlb_size).then(|| self.valid_tlb_entries.get(index as usize).copied().unwrap_or_default())
    }
}

const fn chip(address: u8) -> I2cChip {
    I2cChip { address, device_id: 0 }
}

/// The first GiB of memory.
const LOW_MEMORY: MasRegisters = MasRegisters { mas1: 0xC000_0A00, mas2: 0x0000_0004, mas3: 0x0000_0015, mas7: 0 };
/// 256 MiB of PCIe memory.
const PCIE_WINDOW: MasRegisters = MasRegisters { mas1: 0xC000_0900, mas2: 0x8000_000A, mas3: 0x0000_000F, mas7: 0xC };

pub(super) static P5020: SocModel = SocModel {
    ccsr: 0xFE00_0000..0xFF00_0000,
    pvr: cpu::P5020.pvr,
    svr: 0x8220_0020,
    tlb_size: 64,
    valid_tlb_entries: &[
        // Maps `ccsr`.
        MasRegisters { mas1: 0xC000_0700, mas2: 0xFE00_000A, mas3: 0xFE00_0005, mas7: 0xF },
        LOW_MEMORY,
        PCIE_WINDOW,
    ],
    i2c_buses: &[
        SocI2cBus { name: "I2C 0", chips: &[chip(0x50), chip(0x57)] },
        SocI2cBus { name: "I2C 1", chips: &[chip(0x51), chip(0x52)] },
        SocI2cBus { name: "I2C 2", chips: &[] },
        SocI2cBus { name: "I2C 3", chips: &[chip(0x57), I2cChip { address: 0x6F, device_id: 0x00_A510 }] },
    ],
    counters: &[1_000_000, 750_000, 4096, 0x8000_0000],
    temperatures: [37, 53, 61],
    centivolts: &[330, 330, 100, 100, 330, 250, 120, 100, 110, 110, 150, 180],
    fan_pwm: 128,
    fan_rpm: 1500,
};

pub(super) static P1022: SocModel = SocModel {
    ccsr: 0xFFE0_0000..0xFFF0_0000,
    pvr: cpu::P1022.pvr,
    svr: 0x80E6_0011,
    tlb_size: 16,
    valid_tlb_entries: &[
        // Maps `ccsr`.
        MasRegisters { mas1: 0xC000_0500, mas2: 0xFFE0_000A, mas3: 0xFFE0_0005, mas7: 0xF },
        LOW_MEMORY,
        PCIE_WINDOW,
    ],
    i2c_buses: &[
        SocI2cBus { name: "I2C 0", chips: &[] },
        SocI2cBus {
            name: "I2C 1",
            chips: &[
                chip(0x1A),
                chip(0x38),
                chip(0x50),
                chip(0x51),
                chip(0x53),
                chip(0x57),
                chip(0x5B),
                chip(0x6E),
                chip(0x6F),
            ],
        },
    ],
    counters: &[600_000, 450_000, 2048, 0x8000_0000],
    temperatures: [34, 48, 36],
    centivolts: &[330, 330, 250, 180, 150, 120, 105, 100, 100, 500, 1200],
    fan_pwm: 96,
    fan_rpm: 2400,
};
