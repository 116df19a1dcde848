//! The tools that change a guest's CD and create a disk image.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, named, record};
use qapi::qmp;
use serde_json::{Value, json};

use super::common::open_monitor;
use crate::qemu::absolute;
use crate::qemu::disk::{self, Partition};

/// The largest disk that a partition table can describe, since it counts 512-byte blocks in 32 bits.
const MAX_DISK_MB: u32 = (1 << 21) - 1;
const MAX_DRIVE_NAME_BYTES: usize = 31;

named! {
    pub enum DiskFormat {
        QCOW2 = 0 "qcow2",
        RAW = 1 "raw",
    }

    /// The file system of a new partition. The numbers are the DOS types.
    pub enum PartitionFileSystem {
        FFS = 0x444f_5303 "DOS3",
        FFS_LONG_NAMES = 0x444f_5307 "DOS7",
        SFS = 0x5346_5300 "SFS0",
        SFS2 = 0x5346_5302 "SFS2",
        NGFS = 0x4e47_4600 "NGF0",
        NGFS1 = 0x4e47_4601 "NGF1",
    }
}

record! {
    pub struct ChangeCd {
        /// An ISO image on this computer. Without one the drive is emptied.
        path: Option<String> = None,
        /// The drive's id, if the guest has several.
        drive: Option<String> = None,
    }

    pub struct CdChanged {
        /// The drive.
        drive: String,
        /// The image that was in it.
        previous: Option<String>,
        /// The image that is in it.
        path: Option<String>,
    }

    pub struct CreateDisk {
        /// The new file on this computer.
        path: String,
        /// Its size in MiB, below 2 TiB.
        size_mb: u32,
        /// Only qcow2 holds snapshots. Unless given, it is raw for a name ending in .img, .raw or .hdf, else qcow2.
        format: Option<DiskFormat> = None,
        /// The partition's drive name, which must be unique in the guest.
        name: String = String::from("DH1"),
        /// Its DOS type. DOS7 is FFS with long names.
        dos_type: PartitionFileSystem = PartitionFileSystem::FFS_LONG_NAMES,
        /// Whether the guest may boot from it.
        bootable: bool = false,
    }

    pub struct DiskCreated {
        /// The file.
        path: String,
        /// Its format.
        format: DiskFormat,
        /// Its size as the guest sees it.
        size_bytes: u64,
        /// The partition's drive name.
        name: String,
    }
}

/// The name of a drive in the reply to `query-block`.
fn drive_name(drive: &Value) -> String {
    let mut names = [&drive["device"], &drive["qdev"]].into_iter().filter_map(Value::as_str);
    names.find(|name| !name.is_empty()).unwrap_or_default().to_owned()
}

/// Finds the CD drive named `wanted`, or else the only one, in the reply to `query-block`.
fn find_cd_drive<'a>(blocks: &'a Value, wanted: Option<&str>) -> Result<&'a Value> {
    let has_tray = |drive: &&Value| drive["tray_open"].is_boolean();
    let drives: Vec<&Value> = blocks.as_array().into_iter().flatten().filter(has_tray).collect();
    if drives.is_empty() {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "The guest has no CD drive")
            .hint("Add one to its config, and restart it"));
    }
    let is_wanted = |drive: &&Value| wanted.is_none_or(|name| name == drive_name(drive));
    if let [drive] = drives.iter().copied().filter(is_wanted).collect::<Vec<_>>()[..] {
        return Ok(drive);
    }
    let names: Vec<String> = drives.into_iter().map(drive_name).collect();
    Err(Error::invalid("drive", format!("`drive` must be one of: {}", names.join(", "))))
}

impl HostTool for ChangeCd {
    type Reply = CdChanged;
    const TITLE: &str = "qemu.change_cd";
    const DESCRIPTION: &str = "Puts an ISO image into a running guest's CD drive, or empties it, until QEMU ends.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<CdChanged> {
        let path = self.path.map(|path| absolute(Path::new(&path)));
        if let Some(path) = path.as_deref().map(Path::new) {
            let is_folder = fs::metadata(path).map_err(|error| local_error("read", path, &error))?.is_dir();
            if is_folder {
                return Err(Error::invalid("path", format!("{} is a folder", path.display())).hint("Name an ISO image"));
            }
        }
        let mut monitor = open_monitor(call).await?;
        let blocks = monitor.run(qmp::query_block {}).await?;
        let drive = find_cd_drive(&blocks, self.drive.as_deref())?;
        // Both commands use `force`, since the guest may have locked the tray.
        let id = &drive["qdev"];
        match &path {
            Some(path) => {
                let medium = json!({"id": id, "filename": path, "format": "raw", "force": true});
                monitor.run_named("blockdev-change-medium", medium).await?
            }
            None => monitor.run_named("eject", json!({"id": id, "force": true})).await?,
        };
        Ok(CdChanged { drive: drive_name(drive), previous: drive["inserted"]["file"].as_str().map(String::from), path })
    }
}

impl HostTool for CreateDisk {
    type Reply = DiskCreated;
    const TITLE: &str = "qemu.create_disk";
    const DESCRIPTION: &str = "\
        Makes a new disk image with a partition table (RDB) and one partition, which the guest must still format. It \
        never overwrites a file.";
    const TRAITS: Traits = Traits::WRITE;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<DiskCreated> {
        let path = PathBuf::from(absolute(Path::new(&self.path)));
        let name = self.name.trim_end_matches(':');
        if !(1..=MAX_DISK_MB).contains(&self.size_mb) {
            return Err(Error::invalid("size_mb", format!("size_mb must be from 1 to {MAX_DISK_MB}")));
        }
        let is_plain = name.chars().all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character));
        if !is_plain || !(1..=MAX_DRIVE_NAME_BYTES).contains(&name.len()) {
            let rule = format!("A drive name has 1 to {MAX_DRIVE_NAME_BYTES} letters and digits, such as DH1");
            return Err(Error::invalid("name", rule));
        }
        let format = self.format.unwrap_or(if disk::is_named_raw(&path) { DiskFormat::RAW } else { DiskFormat::QCOW2 });
        disk::check_name(&path, format.name())?;
        let partition = Partition { name, dos_type: self.dos_type.0, is_bootable: self.bootable };
        disk::create(&call.fleet.settings, &path, format.name(), self.size_mb, &partition).await?;
        Ok(DiskCreated { path: absolute(&path), format, size_bytes: u64::from(self.size_mb) << 20, name: name.into() })
    }
}
