//! config.toml as it is written: a struct for each table, with a field for each key.
//! docs/reference/configuration.md explains them.
//!
//! A `Spanned` value is validated later, and knows its line for the error message.
//! An `IgnoredAny` field is a key of MCP-AmigaOS4 that is accepted and not used.

use protocol::messages::sandbox::MAX_MEMORY_MB;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::values::{Bounded, EndpointText, LenientLevel, NamedTables, PathText, TextOrList};

/// The top level of the file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RootTable {
    pub server: ServerTable,
    pub paths: PathsTable,
    pub defaults: DefaultsTable,
    pub relays: NamedTables<RelayTable>,
    pub targets: NamedTables<TargetTable>,
}

/// `[server]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ServerTable {
    pub default_target: Option<Spanned<String>>,
    pub mcp_transport: Option<Spanned<McpTransport>>,
    pub mcp_http_addr: EndpointText,
    pub mcp_http_token: Option<Spanned<String>>,
    pub toolset: Option<Spanned<TextOrList>>,
    pub max_result_chars: Bounded<0, 1_000_000_000>,
    pub read_only: bool,
    pub local_roots: Option<Spanned<TextOrList>>,
    pub log_level: Option<Spanned<LenientLevel>>,
    pub log_dir: Option<PathText>,
    pub archive_root: Option<PathText>,
    pub archive_keep_runs: Bounded<0, 1_000_000>,
    pub serial_log_keep: Bounded<0, 1_000_000>,
    pub serial_log_max_total_mb: Bounded<1, 1_000_000>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum McpTransport {
    Stdio,
    StreamableHttp,
    /// Recognised only so that the error can name its replacement.
    Sse,
}

/// `[paths]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PathsTable {
    pub qemu_binary: Option<PathText>,
    pub amiga_qemu_tests: Option<PathText>,
    pub sandboxvm: Option<PathText>,
    #[serde(rename = "qemu_runner")]
    _qemu_runner: IgnoredAny,
    #[serde(rename = "combi_installer")]
    _combi_installer: IgnoredAny,
    #[serde(rename = "spe_tests")]
    _spe_tests: IgnoredAny,
    #[serde(rename = "adtools_gdb")]
    _adtools_gdb: IgnoredAny,
}

/// `[defaults]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DefaultsTable {
    pub exec_priority: Option<i64>,
    pub dest_volume: Option<String>,
    pub sources_dir: Option<PathText>,
    pub machine: Option<String>,
    pub iso_filename: Option<String>,
    #[serde(rename = "bootstrap_dir")]
    _bootstrap_dir: IgnoredAny,
}

/// `[relays.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RelayTable {
    pub endpoint: EndpointText,
    pub listen: EndpointText,
    pub certificate: Option<Spanned<String>>,
    pub key: Option<Spanned<String>>,
}

/// `[targets.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TargetTable {
    #[serde(rename = "type")]
    pub kind: Option<TargetType>,
    pub root: Option<PathText>,
    pub via: Option<Spanned<String>>,
    pub relay: Option<Spanned<String>>,
    pub relay_target: Option<String>,
    pub channels: ChannelsTable,
    pub display_name: Option<String>,
    pub machine: Option<String>,
    pub qemu_config: Option<Spanned<PathText>>,
    pub qemu: Option<Spanned<QemuTable>>,
    pub headless: bool,
    pub tags: Vec<String>,
    pub input: InputTable,
    pub sandbox: SandboxTable,
    #[serde(rename = "master_image")]
    _master_image: IgnoredAny,
    #[serde(rename = "idle_timeout_s")]
    _idle_timeout_s: IgnoredAny,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetType {
    Qemu,
    Remote,
    Sim,
}

/// `[targets.NAME.qemu]`. A new key that describes the guest also goes into [`QemuTable::describes_guest`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct QemuTable {
    pub bboot: Option<PathText>,
    pub kickstart: Option<Spanned<PathText>>,
    pub kernel_args: Option<Spanned<String>>,
    pub rom: Option<PathText>,
    pub firmware: Option<PathText>,
    pub memory_mb: Bounded<64, 2048>,
    pub disks: Option<Vec<String>>,
    pub scsi_disks: Option<Spanned<Vec<String>>>,
    pub cd: Option<PathText>,
    pub share: Option<PathText>,
    pub share_tag: Option<String>,

    // These also apply to a guest that a Kyvos file describes.
    pub extra_args: Vec<String>,
    pub qmp_timeout_s: Bounded<1, 86_400>,
    pub debug_hold_s: Bounded<1, 86_400>,
}

impl QemuTable {
    /// Whether the table has a key that describes the guest, as a Kyvos file would.
    pub fn describes_guest(&self) -> bool {
        let has_boot_file = self.bboot.is_some() || self.rom.is_some() || self.firmware.is_some();
        let has_kernel_options = self.kickstart.is_some() || self.kernel_args.is_some();
        let has_drives = self.disks.is_some() || self.scsi_disks.is_some() || self.cd.is_some();
        let has_share = self.share.is_some() || self.share_tag.is_some();
        has_boot_file || has_kernel_options || has_drives || has_share || self.memory_mb.is_given()
    }
}

/// `[targets.NAME.input]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InputTable {
    pub enabled: Option<bool>,
    pub max_text_len: Bounded<1, 1_000_000>,
    pub max_events: Bounded<1, 1_000_000>,
    pub default_delay_ms: Bounded<0, 1000>,
    pub allow_drag: Option<bool>,
}

/// `[targets.NAME.sandbox]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SandboxTable {
    pub path: Option<Spanned<String>>,
    pub default_extmem_mb: Bounded<1, { MAX_MEMORY_MB as i64 }>,
    pub default_window_mb: Bounded<1, { MAX_MEMORY_MB as i64 }>,
    pub deny_libs: Vec<String>,
}

/// `[targets.NAME.channels]`. Its methods return a channel only if it is there and not switched off.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChannelsTable {
    mcpd: Option<McpdTable>,
    qmp: Option<QemuChannelTable>,
    gdb: Option<QemuChannelTable>,
    uboot: Option<SerialChannelTable>,
    mcu: Option<SerialChannelTable>,
    #[serde(rename = "serialshell")]
    _serialshell: IgnoredAny,
}

impl ChannelsTable {
    pub fn mcpd(&self) -> Option<&McpdTable> {
        self.mcpd.as_ref().filter(|channel| channel.enabled != Some(false))
    }

    pub fn qmp(&self) -> Option<&QemuChannelTable> {
        self.qmp.as_ref().filter(|channel| channel.enabled != Some(false))
    }

    pub fn gdb(&self) -> Option<&QemuChannelTable> {
        self.gdb.as_ref().filter(|channel| channel.enabled != Some(false))
    }

    pub fn uboot(&self) -> Option<&SerialChannelTable> {
        self.uboot.as_ref().filter(|channel| channel.enabled != Some(false))
    }

    pub fn mcu(&self) -> Option<&SerialChannelTable> {
        self.mcu.as_ref().filter(|channel| channel.enabled != Some(false))
    }
}

/// `[targets.NAME.channels.mcpd]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct McpdTable {
    enabled: Option<bool>,
    pub endpoint: EndpointText,
    pub key: Option<Spanned<String>>,
    pub bulk: Option<BulkChoice>,
    pub timeout_s: Bounded<1, 3600>,
    pub discovery_port: Bounded<1, 65_535>,
}

/// How file data is sent.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BulkChoice {
    Encrypted,
    Clear,
}

/// `[targets.NAME.channels.qmp]` and `[targets.NAME.channels.gdb]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct QemuChannelTable {
    enabled: Option<bool>,
    pub endpoint: EndpointText,
}

/// `[targets.NAME.channels.uboot]` and `[targets.NAME.channels.mcu]`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SerialChannelTable {
    enabled: Option<bool>,
    pub port: Option<PathText>,
    pub baud: Bounded<50, 12_000_000>,
}
