//! Detecting the board, and the differences between the X5000 and the A1222.

pub mod chips;
pub(crate) mod handlers;
pub(crate) mod mcu;

use alloc::format;
use core::ops::RangeInclusive;

use protocol::messages::sys::Board;
use protocol::{Error, ErrorCode, Result};

use crate::base::facts::*;
use crate::base::text;
use crate::platform::Platform;

/// The names of the CPU families, in the order of their ids.
const FAMILIES: &str = "unknown 60X 7X0 74XX 4XX PA6T E300 E5500 E500";
/// The names of the CPU models, in the order of their ids.
const MODELS: &str = "unknown PPC603E PPC604E PPC750CXE PPC750FX PPC750GX PPC7410 PPC74XX_VGER PPC74XX_APOLLO PPC405LP \
    PPC405EP PPC405GP PPC405GPR PPC440EP PPC440GP PPC440GX PPC440SX PPC440SP PA6T_1682M PPC460EX PPC5121E P50XX P10XX";

pub fn family_name(id: u32) -> &'static str {
    FAMILIES.split(' ').nth(id as usize).unwrap_or("unknown")
}

pub fn model_name(id: u32) -> &'static str {
    MODELS.split(' ').nth(id as usize).unwrap_or("unknown")
}

/// Identifies the board by expansion.library's machine id, or else guesses it from the CPU.
pub fn detect(os: &dyn Platform) -> Board {
    let (machine_id, name) = os.machine().filter(|(id, _)| *id != 0).unzip();
    let detected = match machine_id {
        Some(MACHINETYPE_BLIZZARDPPC | MACHINETYPE_CYBERSTORMPPC) => "classic",
        Some(MACHINETYPE_AMIGAONE) => "amigaone",
        Some(MACHINETYPE_SAM440) => "sam440",
        Some(MACHINETYPE_PEGASOS2) => "pegasos2",
        Some(MACHINETYPE_X1000) => "x1000",
        Some(MACHINETYPE_SAM460) => "sam460",
        Some(MACHINETYPE_X5000_20 | MACHINETYPE_X5000_40) => "x5000",
        Some(MACHINETYPE_A1222) => "a1222",
        Some(_) => "unknown",
        None => guess_from_cpu(os),
    };
    Board { detected: detected.into(), machine_id, machine: name.map(|name| text::decode(&name)) }
}

fn guess_from_cpu(os: &dyn Platform) -> &'static str {
    let cpu = os.cpu();
    match (family_name(cpu.family_id), model_name(cpu.model_id)) {
        (_, "P50XX") => "x5000",
        (_, "P10XX") => "a1222",
        (_, "PA6T_1682M") => "x1000",
        (_, "PPC460EX") => "sam460",
        (_, "PPC440EP") => "sam440",
        ("7X0" | "74XX", _) => "amigaone-or-pegasos2",
        _ => "unknown",
    }
}

/// A board with a system on a chip whose registers and controller the daemon can use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SocBoard {
    X5000,
    A1222,
}

impl SocBoard {
    /// The board as expansion.library reports it. It is never guessed from the CPU.
    pub fn of(os: &dyn Platform) -> Option<Self> {
        match os.machine()?.0 {
            MACHINETYPE_X5000_20 | MACHINETYPE_X5000_40 => Some(Self::X5000),
            MACHINETYPE_A1222 => Some(Self::A1222),
            _ => None,
        }
    }

    /// Like [`Self::of`], but on any other board it fails with an error saying that the board lacks `what`.
    pub fn needed_for(os: &dyn Platform, what: &str) -> Result<Self> {
        let board = detect(os);
        Self::named(if board.machine_id.is_some() { &board.detected } else { "not identified" }, what)
    }

    /// The board with this name, or an error saying that the board lacks `what`.
    pub fn named(name: &str, what: &str) -> Result<Self> {
        [Self::X5000, Self::A1222].into_iter().find(|soc| soc.name() == name).ok_or_else(|| {
            let message = format!("Only an X5000 or an A1222 has {what}, and this board is {name}");
            Error::new(ErrorCode::NOT_CAPABLE, message).hint("sys_hardware and sys_pci work on every board")
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X5000 => "x5000",
            Self::A1222 => "a1222",
        }
    }

    /// The addresses of the chip's configuration, control and status registers (CCSR).
    pub fn ccsr(self) -> RangeInclusive<u32> {
        match self {
            Self::X5000 => 0xfe00_0000..=0xfeff_ffff,
            Self::A1222 => 0xffe0_0000..=0xffef_ffff,
        }
    }

    pub fn tlb_entries(self) -> u32 {
        match self {
            Self::X5000 => 64,
            Self::A1222 => 16,
        }
    }

    /// The chip expected at an I2C address. The bus is ignored, since AmigaOS's bus numbers are not known.
    pub fn chip_at(self, address: u32) -> Option<&'static str> {
        Some(match (self, address) {
            (Self::X5000, 0x50) | (Self::A1222, 0x57) => "MAC address EEPROM",
            (Self::X5000, 0x51 | 0x52) | (Self::A1222, 0x51) => "memory SPD",
            (Self::X5000, 0x57) => "board or MAC address EEPROM",
            (_, 0x6f) => "real-time clock",
            (Self::A1222, 0x1a) => "audio codec",
            (Self::A1222, 0x38) => "DVI encoder",
            (Self::A1222, 0x50) => "board EEPROM",
            (Self::A1222, 0x53) => "configuration EEPROM",
            (Self::A1222, 0x5b) => "unique id",
            (Self::A1222, 0x6e) => "PCIe clock",
            _ => return None,
        })
    }
}
