//! A target's QEMU settings: `[targets.NAME.qemu]`, `qemu_config`, and the channels `qmp` and `gdb`.

use std::path::{self, PathBuf};
use std::time::Duration;

use toml::Spanned;

use super::error::{ConfigError, Result};
use super::schema::{QemuChannelTable, QemuTable, TargetTable};
use super::values::non_empty_path;

const MAX_SCSI_DISKS: usize = 8;
const DEFAULT_QMP_ENDPOINT: &str = "127.0.0.1:14422";
const DEFAULT_GDB_ENDPOINT: &str = "127.0.0.1:1234";
const DEFAULT_QMP_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_DEBUG_HOLD: Duration = Duration::from_secs(300);
const DEFAULT_SHARE_TAG: &str = "SHARED";

/// How a guest is started and reached.
#[derive(Clone, Debug, Default)]
pub struct Qemu {
    /// The config.json written by Kyvos, a front end for QEMU.
    pub kyvos_file: Option<PathBuf>,
    /// Both candidates for each file that the config names: beside the config, and as written.
    pub places: Vec<PathBuf>,
    /// The guest, if config.toml describes it instead of a Kyvos file.
    pub plain: Option<PlainGuest>,
    /// Further arguments for QEMU's command line.
    pub extra_args: Vec<String>,
    /// Whether it opens no window.
    pub headless: bool,
    /// The endpoint of its QMP channel, if that is enabled.
    pub qmp: Option<String>,
    /// The endpoint of its GDB stub, if that channel is enabled.
    pub gdb: Option<String>,
    /// Whether `qmp` was written in the config. If it is only the default, a guest that we start gets a private socket.
    pub names_qmp: bool,
    /// Like `names_qmp`, for `gdb`.
    pub names_gdb: bool,
    /// The UDP port on this computer that is forwarded to the daemon's discovery port.
    pub discovery_port: Option<u16>,
    /// How long QEMU may take to answer.
    pub timeout: Duration,
    /// How long the debugger keeps a guest halted while nobody inspects it.
    pub debug_hold: Duration,
}

/// What starts AmigaOS.
#[derive(Clone, Debug)]
pub enum Boot {
    /// The firmware that QEMU has for the board.
    BuiltIn,
    /// BBoot's executable.
    BBoot(PathBuf),
    /// The vendor's ROM.
    Rom(PathBuf),
    /// The clean-room firmware for the Pegasos II.
    Firmware(PathBuf),
}

/// A guest as `[targets.NAME.qemu]` describes it.
#[derive(Clone, Debug)]
pub struct PlainGuest {
    /// What starts AmigaOS.
    pub boot: Boot,
    /// The kickstart.zip for BBoot.
    pub kickstart: Option<PathBuf>,
    /// The arguments that BBoot passes to the kernel.
    pub kernel_args: Option<String>,
    /// Its memory, in MiB.
    pub memory_mb: Option<u64>,
    /// Its IDE disks.
    pub disks: Vec<PathBuf>,
    /// Its virtio SCSI disks.
    pub scsi_disks: Vec<PathBuf>,
    /// The image in its CD drive.
    pub cd: Option<PathBuf>,
    /// The folder that it sees through 9p.
    pub share: Option<PathBuf>,
    /// That folder's name in the guest.
    pub share_tag: String,
}

impl Qemu {
    /// Whether the config says how to start the guest.
    pub fn is_described(&self) -> bool {
        self.kyvos_file.is_some() || self.plain.is_some()
    }

    /// Resolves each relative path against the config's folder if the file exists there.
    /// The working folder comes second, since an MCP client chooses it.
    pub(super) fn find_files_in(&mut self, config_folder: &path::Path) {
        let mut paths: Vec<&mut PathBuf> = self.kyvos_file.iter_mut().collect();
        if let Some(PlainGuest { boot, kickstart, disks, scsi_disks, cd, share, .. }) = &mut self.plain {
            if let Boot::BBoot(file) | Boot::Rom(file) | Boot::Firmware(file) = boot {
                paths.push(file);
            }
            paths.extend(kickstart.iter_mut().chain(disks).chain(scsi_disks).chain(cd).chain(share));
        }
        for path in paths {
            let beside_config = config_folder.join(&path);
            self.places.extend([beside_config.clone(), path.clone()]);
            if beside_config.exists() {
                *path = beside_config;
            }
        }
    }

    /// The boot files and disks of a guest that config.toml describes.
    pub fn files(&self) -> Vec<&path::Path> {
        let Some(guest) = &self.plain else { return Vec::new() };
        let loader = match &guest.boot {
            Boot::BuiltIn => None,
            Boot::BBoot(file) | Boot::Rom(file) | Boot::Firmware(file) => Some(file),
        };
        let files = loader.into_iter().chain(&guest.kickstart).chain(&guest.disks).chain(&guest.scsi_disks);
        files.map(PathBuf::as_path).collect()
    }

    pub(super) fn read(target: &TargetTable) -> Result<Self> {
        let channels = &target.channels;
        let discovery_port = match channels.mcpd() {
            Some(mcpd) => mcpd.discovery_port.validated()?.map(|port| port as u16),
            None => None,
        };

        let description = target.qemu.as_ref().filter(|table| table.get_ref().describes_guest());
        if let (Some(file), Some(_)) = (&target.qemu_config, description) {
            return Err(ConfigError::at(file, "the table `qemu` describes this guest too. Keep one of the two"));
        }

        let empty_table = QemuTable::default();
        let options = target.qemu.as_ref().map_or(&empty_table, Spanned::get_ref);
        Ok(Self {
            places: Vec::new(),
            kyvos_file: target.qemu_config.as_ref().map(|path| PathBuf::from(&path.get_ref().0)),
            plain: description.map(PlainGuest::read).transpose()?,
            extra_args: options.extra_args.clone(),
            timeout: options.qmp_timeout_s.validated()?.map_or(DEFAULT_QMP_TIMEOUT, Duration::from_secs),
            debug_hold: options.debug_hold_s.validated()?.map_or(DEFAULT_DEBUG_HOLD, Duration::from_secs),
            headless: target.headless,
            qmp: read_endpoint(channels.qmp(), DEFAULT_QMP_ENDPOINT)?,
            gdb: read_endpoint(channels.gdb(), DEFAULT_GDB_ENDPOINT)?,
            names_qmp: channels.qmp().is_some_and(|channel| channel.endpoint.is_given()),
            names_gdb: channels.gdb().is_some_and(|channel| channel.endpoint.is_given()),
            discovery_port,
        })
    }
}

/// The endpoint of a channel, or `default` if the channel names none.
fn read_endpoint(channel: Option<&QemuChannelTable>, default: &str) -> Result<Option<String>> {
    let Some(channel) = channel else { return Ok(None) };
    Ok(Some(channel.endpoint.validated()?.unwrap_or(default.into())))
}

impl PlainGuest {
    fn read(table: &Spanned<QemuTable>) -> Result<Self> {
        let boot = Boot::read(table)?;
        let guest = table.get_ref();

        let scsi_disks = match &guest.scsi_disks {
            Some(disks) if disks.get_ref().len() > MAX_SCSI_DISKS => {
                let message = format!("the guest's driver sees at most {MAX_SCSI_DISKS} SCSI disks");
                return Err(ConfigError::at(disks, message));
            }
            Some(disks) => disks.get_ref().iter().map(PathBuf::from).collect(),
            None => Vec::new(),
        };
        let kickstart = guest.kickstart.as_ref().map(|path| &path.get_ref().0);

        Ok(Self {
            boot,
            kickstart: kickstart.filter(|path| !path.is_empty()).map(PathBuf::from),
            kernel_args: guest.kernel_args.clone().map(Spanned::into_inner),
            memory_mb: guest.memory_mb.validated()?,
            disks: guest.disks.iter().flatten().map(PathBuf::from).collect(),
            scsi_disks,
            cd: non_empty_path(&guest.cd),
            share: non_empty_path(&guest.share),
            share_tag: guest.share_tag.clone().unwrap_or(DEFAULT_SHARE_TAG.into()),
        })
    }
}

impl Boot {
    fn read(table: &Spanned<QemuTable>) -> Result<Self> {
        let guest = table.get_ref();
        let boot = match (non_empty_path(&guest.bboot), non_empty_path(&guest.rom), non_empty_path(&guest.firmware)) {
            (None, None, None) => Self::BuiltIn,
            (Some(file), None, None) => Self::BBoot(file),
            (None, Some(file), None) => Self::Rom(file),
            (None, None, Some(file)) => Self::Firmware(file),
            _ => return Err(ConfigError::at(table, "only one of bboot, rom and firmware may be set. Keep one")),
        };

        if !matches!(boot, Self::BBoot(_)) {
            let message = "only BBoot takes kickstart and kernel_args. Add bboot = \"FILE\", or remove them";
            if let Some(kickstart) = &guest.kickstart {
                return Err(ConfigError::at(kickstart, message));
            }
            if let Some(kernel_args) = &guest.kernel_args {
                return Err(ConfigError::at(kernel_args, message));
            }
        }
        Ok(boot)
    }
}
