//! A volume: its names, its folder and its space.

use std::fs;
use std::path::Path;

use crate::disk::Disk;
use crate::{FileSystemKind, attributes};

/// A mounted volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeInfo {
    /// Its name, without the colon.
    pub name: Vec<u8>,
    /// The name of its device, without the colon.
    pub device: Vec<u8>,
    /// Its size in bytes.
    pub capacity: u64,
    /// The bytes that its files hold.
    pub used: u64,
    /// Whether every change is refused.
    pub write_protected: bool,
    /// Its file system.
    pub file_system: FileSystemKind,
    /// The maximum size of a file, if the file system reports it.
    pub largest_file: Option<u64>,
}

impl VolumeInfo {
    /// The size of a block in bytes.
    pub const BLOCK_SIZE: u32 = 512;
}

/// The model's state of a volume, or of a disc drive.
pub(crate) struct MountedVolume {
    pub name: Vec<u8>,
    pub device: Vec<u8>,
    pub disk: Disk,
    pub capacity: u64,
    pub write_protected: bool,
    /// The DOS error with which every flush fails.
    pub flush_error: Option<i32>,
    pub file_system: FileSystemKind,
    /// The maximum size of a file. A larger size is reported wrapped around.
    pub largest_file: u64,
    /// Whether the file system does not report `largest_file`.
    pub hides_limits: bool,
    /// The bytes that its files hold. It is measured when first needed, then kept up to date.
    pub used: Option<u64>,
}

impl MountedVolume {
    pub fn used(&mut self) -> u64 {
        *self.used.get_or_insert_with(|| bytes_in(&self.disk.host(Path::new(""))))
    }

    pub fn free(&mut self) -> u64 {
        self.capacity.saturating_sub(self.used())
    }

    /// Updates the used space after a file has changed its size.
    pub fn account(&mut self, old_size: u64, new_size: u64) {
        self.used = self.used.map(|used| (used + new_size).saturating_sub(old_size));
    }

    pub fn info(&mut self) -> VolumeInfo {
        VolumeInfo {
            name: self.name.clone(),
            device: self.device.clone(),
            capacity: self.capacity,
            used: self.used().min(self.capacity),
            write_protected: self.write_protected,
            file_system: self.file_system,
            largest_file: if self.hides_limits { None } else { Some(self.largest_file) },
        }
    }
}

/// The total size of the files in a host folder and below it, without the attribute files.
fn bytes_in(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != attributes::FOLDER)
        .map(|entry| match entry.metadata() {
            Ok(found) if found.is_dir() => bytes_in(&entry.path()),
            Ok(found) if found.is_file() => found.len(),
            _ => 0,
        })
        .sum()
}
