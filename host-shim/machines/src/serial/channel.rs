//! A board's two serial channels: their names, ports and files.

use std::path::PathBuf;

use fleet_client::config::serial::SerialPortConfig;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result};

use super::line::SharedCable;
use crate::serial_log::RotatingLog;

/// One of a board's two cables.
#[derive(Clone, Copy, PartialEq)]
pub enum SerialChannel {
    /// The debug port, with U-Boot and the kernel's output.
    Uboot,
    /// The controller's shell.
    Mcu,
}

impl SerialChannel {
    /// Both cables.
    pub const ALL: [Self; 2] = [Self::Uboot, Self::Mcu];

    /// Parses a channel's name.
    pub fn parse(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|channel| channel.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            Error::invalid("channel", format!("There is no serial channel {name:?}"))
                .hint("Use uboot for the debug port, or mcu for the board's controller")
        })
    }

    /// Its name in the config and in calls.
    pub fn name(self) -> &'static str {
        match self {
            Self::Uboot => "uboot",
            Self::Mcu => "mcu",
        }
    }

    /// Its port in the target's config.
    pub fn port(self, target: &FleetTarget) -> Result<&SerialPortConfig> {
        let port = match self {
            Self::Uboot => &target.config.serial.uboot,
            Self::Mcu => &target.config.serial.mcu,
        };
        let (target, channel) = (&target.config.name, self.name());
        port.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::NOT_CAPABLE, format!("The target {target} has no {channel} cable")).hint(format!(
                "Add [targets.{target}.channels.{channel}] with a port, such as \"/dev/ttyUSB0\" or \"COM7\", to the config"
            ))
        })
    }

    /// The path of this channel's file with this extension, under `log_dir`.
    pub fn file(self, fleet: &Fleet, target: &FleetTarget, extension: &str) -> PathBuf {
        let escape = |character: char| match character.is_alphanumeric() || "-_. ".contains(character) {
            true => character.to_string(),
            false => format!("%{:02X}", u32::from(character)),
        };
        let name: String = target.config.name.chars().map(escape).collect();
        let folder = fleet.settings.log_dir.join("serial");
        let suffix = crate::owners::cable_suffix(fleet, target, &folder);
        let path = folder.join(format!("{name}{suffix}_{}.{extension}", self.name()));
        std::path::absolute(&path).unwrap_or(path)
    }

    /// The log of this channel's output.
    pub fn log(self, fleet: &Fleet, target: &FleetTarget) -> RotatingLog {
        RotatingLog::at(self.file(fleet, target, "log"))
    }

    /// This process's shared access to the channel's port.
    pub fn line(self, target: &FleetTarget) -> &SharedCable {
        &target.state::<SharedCables>().0[self as usize]
    }
}

/// A target's two serial lines, in the order of the channels.
#[derive(Default)]
struct SharedCables([SharedCable; 2]);
