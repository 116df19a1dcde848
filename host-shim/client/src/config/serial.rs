//! A target's serial cables: `[targets.NAME.channels.uboot]` and `[targets.NAME.channels.mcu]`.

use super::error::Result;
use super::schema::{ChannelsTable, SerialChannelTable};

/// The only speed at which the board's controller talks.
pub const CONTROLLER_BAUD: u32 = 38_400;
const DEBUG_PORT_BAUD: u32 = 115_200;

/// The cables of one machine.
#[derive(Clone, Debug, Default)]
pub struct SerialCables {
    /// The cable to the rear debug port.
    pub uboot: Option<SerialPortConfig>,
    /// The cable to the board's controller.
    pub mcu: Option<SerialPortConfig>,
}

/// A serial port of this computer.
#[derive(Clone, Debug)]
pub struct SerialPortConfig {
    /// The device's name, such as `/dev/ttyUSB0` or `COM7`.
    pub name: String,
    /// Its speed.
    pub baud: u32,
}

impl SerialCables {
    pub(super) fn read(channels: &ChannelsTable) -> Result<Self> {
        Ok(Self {
            uboot: read_port(channels.uboot(), DEBUG_PORT_BAUD)?,
            mcu: read_port(channels.mcu(), CONTROLLER_BAUD)?,
        })
    }
}

/// The port of a channel. An empty port name, which MCP-AmigaOS4's config files have, means that there is no cable.
fn read_port(channel: Option<&SerialChannelTable>, default_baud: u32) -> Result<Option<SerialPortConfig>> {
    let Some(channel) = channel else { return Ok(None) };
    let baud = channel.baud.validated()?.map_or(default_baud, |baud| baud as u32);
    let name = channel.port.as_ref().map(|port| port.0.trim()).filter(|name| !name.is_empty());
    Ok(name.map(|name| SerialPortConfig { name: name.into(), baud }))
}
