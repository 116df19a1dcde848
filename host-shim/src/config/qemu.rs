//! What a target says about QEMU.

use std::path::PathBuf;

use anyhow::Result;

use super::keys::Expected::{Flag, Text};
use super::keys::Keys;
use super::reader::Table;

pub(super) const GUEST: Keys = &[];
pub(super) const CHANNEL: Keys = &[("enabled", Flag), ("endpoint", Text)];

/// How a guest is started and reached.
#[derive(Clone, Debug, Default)]
pub struct Qemu {
    /// The config.json that Kyvos wrote.
    pub kyvos_file: Option<PathBuf>,
    /// Whether it opens no window.
    pub headless: bool,
    /// The endpoint of its QMP channel.
    pub qmp: Option<String>,
    /// The endpoint of its GDB stub.
    pub gdb: Option<String>,
    /// The UDP port on this computer that leads to the daemon's discovery.
    pub discovery_port: Option<u16>,
}

impl Qemu {
    pub(super) fn read(target: Table<'_>) -> Result<Self> {
        let endpoint = |name: &str, usual: &str| {
            target
                .channel(name)
                .map(|channel| anyhow::Ok(channel.endpoint("endpoint")?.unwrap_or(usual.into())))
                .transpose()
        };
        let discovery_port = target.channel("mcpd").map_or(Ok(None), |it| it.number("discovery_port", 1, 65535))?;
        Ok(Self {
            kyvos_file: target.text("qemu_config").map(|path| path.value.into()),
            headless: target.flag("headless").unwrap_or(false),
            qmp: endpoint("qmp", "127.0.0.1:14422")?,
            gdb: endpoint("gdb", "127.0.0.1:1234")?,
            discovery_port: discovery_port.map(|port| port as u16),
        })
    }
}
