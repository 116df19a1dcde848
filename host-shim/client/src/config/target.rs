//! The configuration of one machine: `[targets.NAME]`.

use std::path::PathBuf;

use toml::Spanned;

use super::channel::DaemonChannel;
use super::error::{ConfigError, Result};
use super::input::InputLimits;
use super::qemu::Qemu;
use super::sandbox::SandboxConfig;
use super::schema::{TargetTable, TargetType};
use super::serial::SerialCables;

/// The configuration of one machine.
#[derive(Debug, Default)]
pub struct TargetConfig {
    /// The name that calls use.
    pub name: String,
    /// `qemu`, `remote` or `sim`.
    pub kind: String,
    /// How its daemon is reached.
    pub daemon: DaemonLocation,
    /// The limits on keyboard and mouse input that this host sends to it.
    pub input: InputLimits,
    /// A name to show to people.
    pub display_name: Option<String>,
    /// Its board, such as `pegasos2`.
    pub machine: Option<String>,
    /// The tags by which the `fleet_` tools select it.
    pub tags: Vec<String>,
    /// How it is started and reached, if it is a QEMU guest.
    pub qemu: Qemu,
    /// How programs are sandboxed on it.
    pub sandbox: SandboxConfig,
    /// Its serial cables.
    pub serial: SerialCables,
}

/// Where a target's daemon is.
#[derive(Debug, Default)]
pub enum DaemonLocation {
    /// The target has no enabled `mcpd` channel.
    #[default]
    None,
    /// The daemon is reached over the network.
    Remote(DaemonChannel),
    /// The daemon is simulated in this process, with its volumes in this folder or in a temporary one.
    Simulated(Option<PathBuf>),
}

impl TargetConfig {
    pub(super) fn read(name: &str, table: &Spanned<TargetTable>) -> Result<Self> {
        let Some(kind) = table.get_ref().kind else {
            let message = format!("the target {name} has no type. Add type = \"remote\", \"qemu\" or \"sim\"");
            return Err(ConfigError::at(table, message));
        };
        let table = table.get_ref();

        let qemu = Qemu::read(table)?;
        let daemon = if kind == TargetType::Sim {
            DaemonLocation::Simulated(table.root.as_ref().map(|root| PathBuf::from(&root.0)))
        } else if let Some(mcpd) = table.channels.mcpd() {
            let is_started_here = kind == TargetType::Qemu && qemu.is_described();
            DaemonLocation::Remote(DaemonChannel::read(mcpd, is_started_here)?)
        } else {
            DaemonLocation::None
        };
        let kind = match kind {
            TargetType::Qemu => "qemu",
            TargetType::Remote => "remote",
            TargetType::Sim => "sim",
        };

        Ok(Self {
            name: name.into(),
            kind: kind.into(),
            daemon,
            input: InputLimits::read(&table.input)?,
            display_name: table.display_name.clone(),
            machine: table.machine.clone(),
            tags: table.tags.clone(),
            qemu,
            sandbox: SandboxConfig::read(&table.sandbox)?,
            serial: SerialCables::read(&table.channels)?,
        })
    }

    /// The `mcpd` channel, if this target has one and is of the type `remote`. Only such a target may have a hop.
    pub(super) fn remote_channel_mut(&mut self) -> Option<&mut DaemonChannel> {
        match &mut self.daemon {
            DaemonLocation::Remote(channel) if self.kind == "remote" => Some(channel),
            _ => None,
        }
    }
}
