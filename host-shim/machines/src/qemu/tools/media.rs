//! CDs and new disks.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_client::local_files::local_error;
use fleet_client::tool::{Call, HostTool, Scope};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, named, record};
use qapi::qmp;
use serde_json::{Value, json};

use super::common::open_monitor;
use crate::qemu::absolute;
use crate::qemu::disk::{self, Partition};

/// The table counts blocks of 512 bytes in 32 bits.
const LARGEST_DISK_MB: u32 = (1 << 21) - 1;
const LONGEST_DRIVE_NAME: usize = 31;

named! {
    pub enum Format {
        QCOW2 = 0 "qcow2",
        RAW = 1 "raw",
    }

    /// The numbers are the DOS types.
    pub enum FileSystem {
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
        /// Only qcow2 holds snapshots. Unless given, it is raw for a name in .img, .raw or .hdf, and else qcow2.
        format: Option<Format> = None,
        /// The partition's drive name, which no other in the guest may have.
        name: String = String::from("DH1"),
        /// Its DOS type. DOS7 is FFS with long names.
        dos_type: FileSystem = FileSystem::FFS_LONG_NAMES,
        /// Whether the guest may boot from it.
        bootable: bool = false,
    }

    pub struct DiskCreated {
        /// The file.
        path: String,
        /// Its format.
        format: Format,
        /// Its size as the guest sees it.
        size_bytes: u64,
        /// The partition's drive name.
        name: String,
    }
}

impl HostTool for ChangeCd {
    type Reply = CdChanged;
    const TITLE: &str = "qemu.change_cd";
    const DESCRIPTION: &str = "Puts an ISO image into a running guest's CD drive, or empties it, until QEMU ends.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<CdChanged> {
        let path = self.path.map(|path| absolute(Path::new(&path)));
        if let Some(path) = path.as_deref().map(Path::new) {
            let is_folder = fs::metadata(path).map_err(|error| local_error("read", path, &error))?.is_dir();
            if is_folder {
                return Err(Error::invalid("path", format!("{} is a folder", path.display())).hint("Name an ISO image"));
            }
        }
        let mut monitor = open_monitor(call).await?;
        let blocks = monitor.run(qmp::query_block {}).await?;
        let name_of = |drive: &Value| {
            let names = [&drive["device"], &drive["qdev"]].into_iter().filter_map(Value::as_str);
            names.into_iter().find(|name| !name.is_empty()).unwrap_or_default().to_owned()
        };
        let drives: Vec<&Value> =
            blocks.as_array().into_iter().flatten().filter(|it| it["tray_open"].is_boolean()).collect();
        let is_meant = |drive: &&&Value| self.drive.as_ref().is_none_or(|name| *name == name_of(drive));
        let drive = match drives.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [drive] => drive,
            _ if drives.is_empty() => {
                return Err(Error::new(ErrorCode::NOT_CAPABLE, "The guest has no CD drive")
                    .hint("Add one to its config, and start it afresh"));
            }
            _ => {
                let names: Vec<String> = drives.iter().map(|drive| name_of(drive)).collect();
                return Err(Error::invalid("drive", format!("`drive` must be one of: {}", names.join(", "))));
            }
        };
        // The guest may have locked the tray.
        let id = &drive["qdev"];
        match &path {
            Some(path) => {
                let medium = json!({"id": id, "filename": path, "format": "raw", "force": true});
                monitor.run_named("blockdev-change-medium", medium).await?
            }
            None => monitor.run_named("eject", json!({"id": id, "force": true})).await?,
        };
        Ok(CdChanged { drive: name_of(drive), previous: drive["inserted"]["file"].as_str().map(String::from), path })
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

    async fn run(self, call: Call<'_>) -> Result<DiskCreated> {
        let (path, name) = (PathBuf::from(absolute(Path::new(&self.path))), self.name.trim_end_matches(':'));
        if !(1..=LARGEST_DISK_MB).contains(&self.size_mb) {
            return Err(Error::invalid("size_mb", format!("size_mb must be from 1 to {LARGEST_DISK_MB}")));
        }
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        if !is_plain || !(1..=LONGEST_DRIVE_NAME).contains(&name.len()) {
            let rule = format!("A drive name has 1 to {LONGEST_DRIVE_NAME} letters and digits, such as DH1");
            return Err(Error::invalid("name", rule));
        }
        let format = self.format.unwrap_or(if disk::is_named_raw(&path) { Format::RAW } else { Format::QCOW2 });
        disk::check_name(&path, format.name())?;
        let partition = Partition { name, dos_type: self.dos_type.0, is_bootable: self.bootable };
        disk::create(&call.fleet.settings, &path, format.name(), self.size_mb, &partition).await?;
        Ok(DiskCreated { path: absolute(&path), format, size_bytes: u64::from(self.size_mb) << 20, name: name.into() })
    }
}
