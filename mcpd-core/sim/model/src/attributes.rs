//! Storage for the attributes that a host file cannot hold: protection bits, comment and link target.
//!
//! They are kept in a small JSON file of the same name in the drawer's `%attributes` folder, so they move with the
//! drawer.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::disk::Disk;

/// Protection bits. Each of the low four forbids something when it is set.
pub mod protection {
    /// May not be deleted or replaced.
    pub const NO_DELETE: u32 = 1;
    /// May not be run.
    pub const NO_EXECUTE: u32 = 2;
    /// May not be written.
    pub const NO_WRITE: u32 = 4;
    /// May not be read.
    pub const NO_READ: u32 = 8;
    /// Unchanged since the last backup.
    pub const ARCHIVE: u32 = 16;
    /// May be made resident.
    pub const PURE: u32 = 32;
    /// Is an AmigaDOS script.
    pub const SCRIPT: u32 = 64;
    /// Is kept resident once run.
    pub const HOLD: u32 = 128;
}

/// The host folder, in each drawer, that holds the attribute files. It cannot clash with an Amiga name, because `%` in
/// those is always escaped.
pub(crate) const FOLDER: &str = "%attributes";
/// The version of the format of an attribute file.
const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ObjectAttributes {
    pub protection: u32,
    pub comment: String,
    /// The target, if the object is a soft link.
    pub link: Option<String>,
}

/// The content of an attribute file.
#[derive(Serialize, Deserialize)]
struct AttributesFile {
    format: u32,
    #[serde(flatten)]
    attributes: ObjectAttributes,
}

/// The path of an object's attribute file. A volume's root has none.
pub(crate) fn attributes_path(object: &Path) -> Option<PathBuf> {
    Some(object.parent()?.join(FOLDER).join(object.file_name()?))
}

impl ObjectAttributes {
    /// Reads an object's attributes. An object without an attribute file has the defaults.
    pub fn load(disk: &Disk, object: &Path) -> io::Result<Self> {
        let Some(path) = attributes_path(object) else { return Ok(Self::default()) };
        match fs::read(disk.host(&path)) {
            // The file is empty if the host process was killed between creating and writing it.
            Ok(bytes) if bytes.is_empty() => Ok(Self::default()),
            Ok(bytes) => match serde_json::from_slice(&bytes)? {
                AttributesFile { format: FORMAT, attributes } => Ok(attributes),
                _ => Err(io::ErrorKind::InvalidData.into()),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    /// Replaces an object's attribute file. The defaults need no file.
    pub fn store(self, disk: &mut Disk, object: &Path) -> io::Result<()> {
        let Some(path) = attributes_path(object) else { return Ok(()) };
        if disk.host(&path).exists() {
            disk.remove(&path)?;
        }
        if self == Self::default() {
            return Ok(());
        }
        let folder = object.with_file_name(FOLDER);
        if !disk.host(&folder).exists() {
            disk.create_dir(&folder)?;
        }
        disk.create_file(&path, &serde_json::to_vec(&AttributesFile { format: FORMAT, attributes: self })?)
    }
}
