//! The motherboard: its CPU, resources and buses.

mod cpu;
mod mcu;
mod pci;
mod soc;

use std::str::FromStr;

use serde::Deserialize;

pub use self::cpu::CpuFacts;
pub use self::mcu::{MCU_BAUD, MCU_UNIT, McuAnswer};
pub use self::pci::{BoardPciDevice, PciResourceRange};
pub use self::soc::{I2cChip, KERNEL_RANGE, MasRegisters, SocI2cBus, SocModel, kernel_byte};

/// The name of the resource that has the I2C buses.
pub const I2C_RESOURCE: &str = "i2c.resource";
/// The name of the resource that has the performance counters.
pub const PERFORMANCE_RESOURCE: &str = "performancemonitor.resource";

const AFF_OTHER: u16 = 1 << 14;
const AFF_PRIVATE: u16 = 1 << 15;

/// A model of Amiga motherboard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum BoardModel {
    /// Pegasos II, with a G4.
    #[default]
    Pegasos2,
    /// AmigaOne, with a G4.
    Amigaone,
    /// Sam460, with a 460EX.
    Sam460,
    /// X5000/20, with a P5020.
    X5000,
    /// A1222, with a P1022.
    A1222,
}

/// How a board is identified in `machine.toml`, and by `GetMachineInfo`.
struct BoardNames {
    config_name: &'static str,
    machine_id: u32,
    machine_string: &'static str,
}

impl BoardModel {
    /// Every board.
    pub const ALL: [Self; 5] = [Self::Pegasos2, Self::Amigaone, Self::Sam460, Self::X5000, Self::A1222];

    /// Its name in `machine.toml`.
    pub fn name(self) -> &'static str {
        self.names().config_name
    }

    /// `GMIT_Machine`.
    pub fn machine_id(self) -> u32 {
        self.names().machine_id
    }

    /// `GMIT_MachineString`.
    pub fn machine_string(self) -> &'static str {
        self.names().machine_string
    }

    fn names(self) -> BoardNames {
        let (config_name, machine_id, machine_string) = match self {
            Self::Pegasos2 => ("pegasos2", 5, "Pegasos II"),
            Self::Amigaone => ("amigaone", 3, "AmigaOne"),
            Self::Sam460 => ("sam460", 7, "Sam460ex"),
            Self::X5000 => ("x5000", 9, "AmigaOne X5000/20"),
            Self::A1222 => ("a1222", 11, "AmigaOne A1222"),
        };
        BoardNames { config_name, machine_id, machine_string }
    }

    /// Its processor.
    pub fn cpu(self) -> &'static CpuFacts {
        match self {
            Self::Pegasos2 | Self::Amigaone => &cpu::G4,
            Self::Sam460 => &cpu::PPC460EX,
            Self::X5000 => &cpu::P5020,
            Self::A1222 => &cpu::P1022,
        }
    }

    /// `AttnFlags` in `ExecBase`. As on AmigaOS 4, they are the same for every processor.
    pub fn attn_flags(self) -> u16 {
        AFF_OTHER | AFF_PRIVATE
    }

    /// Its PCI devices, in the order of `FDT_Index`.
    pub fn pci_devices(self) -> &'static [BoardPciDevice] {
        match self {
            Self::Pegasos2 => &pci::PEGASOS2,
            Self::Amigaone => &pci::AMIGAONE,
            Self::Sam460 => &pci::SAM460,
            Self::X5000 => &pci::X5000,
            Self::A1222 => &pci::A1222,
        }
    }

    /// Its system on a chip. Only the X5000 and the A1222 have one that is modelled, and only they have an MCU.
    pub fn soc(self) -> Option<&'static SocModel> {
        match self {
            Self::X5000 => Some(&soc::P5020),
            Self::A1222 => Some(&soc::P1022),
            _ => None,
        }
    }

    /// The names of the exec resources that the board normally has.
    pub(crate) fn resources(self) -> &'static [&'static str] {
        match self {
            Self::Pegasos2 | Self::Amigaone | Self::Sam460 => &["FileSystem.resource"],
            Self::X5000 => {
                &["FileSystem.resource", I2C_RESOURCE, PERFORMANCE_RESOURCE, "fsldma.resource", "xena.resource"]
            }
            Self::A1222 => &["FileSystem.resource", I2C_RESOURCE, PERFORMANCE_RESOURCE, "fsldma.resource"],
        }
    }
}

impl FromStr for BoardModel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|board| board.name() == name);
        found.ok_or_else(|| format!("there is no board \"{name}\": use {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl TryFrom<String> for BoardModel {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

/// A board as `machine.toml` has set it up.
#[derive(Clone, Debug)]
pub struct BoardSetup {
    /// The model of board.
    pub board: BoardModel,
    /// The names of the resources that `OpenResource` finds.
    pub resources: Vec<&'static str>,
    /// Whether the MCU ignores all commands.
    pub mcu_silent: bool,
}

impl BoardSetup {
    /// The I2C buses by number, or `None` without the resource.
    pub fn i2c_buses(&self) -> Option<&'static [SocI2cBus]> {
        let soc = self.board.soc()?;
        self.resources.contains(&I2C_RESOURCE).then_some(soc.i2c_buses)
    }

    /// The values of the performance counters, or `None` without the resource. The counters are stopped.
    pub fn performance_counters(&self) -> Option<&'static [u32]> {
        let soc = self.board.soc()?;
        self.resources.contains(&PERFORMANCE_RESOURCE).then_some(soc.counters)
    }
}
