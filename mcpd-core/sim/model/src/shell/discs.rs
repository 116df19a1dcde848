//! Stand-ins for `MountDiskImage` and `Mount`, with their bad habits. A disc has its image's name, but not its files.

use std::io::SeekFrom;
use std::time::{Duration, Instant};

use super::call::Call;
use super::process::{OK, Progress};
use crate::disk::Disk;
use crate::place::split_last;
use crate::volume::Volume;
use crate::{DosError, Machine, OpenMode, Result, from_latin1, same_name};

const PRIMARY_DESCRIPTOR: u64 = 16 * 2048;
const LONGEST_MOUNTFILE: u64 = 64 << 10;
/// Nobody clicks.
const UNTIL_A_CLICK: Duration = Duration::from_secs(24 * 3600);

pub(super) fn mount_disk_image(call: &mut Call) -> Result<Progress> {
    for path in [&b"C:MountDiskImage"[..], b"DEVS:diskimage.device"] {
        call.machine.examine(None, path)?;
    }
    let unit = call.number("UNIT").ok_or(DosError::REQUIRED_ARG_MISSING)?;
    // Inserting into a full unit only ejects.
    if call.machine.disc_images.remove(&unit).is_none() && call.has("INSERT") {
        let name = volume_name(call)?;
        call.machine.disc_images.insert(unit, name);
    }
    call.machine.notice_discs();
    Ok(OK)
}

/// Empty for what is no ISO image, which goes in all the same.
fn volume_name(call: &mut Call) -> Result<Vec<u8>> {
    let (file, mut descriptor) = (call.machine.open(call.dir, &call.text("INSERT"), OpenMode::Old)?, [0; 72]);
    let read = call
        .machine
        .seek(file, SeekFrom::Start(PRIMARY_DESCRIPTOR))
        .and_then(|_| call.machine.read(file, &mut descriptor));
    call.machine.close(file)?;
    let is_image = read.is_ok() && descriptor.starts_with(b"\x01CD001");
    Ok(if is_image { descriptor[40..].trim_ascii_end().into() } else { Vec::new() })
}

pub(super) fn mount(call: &mut Call) -> Result<Progress> {
    let path = call.text("FILE");
    let mountfile = from_latin1(&call.machine.read_file(call.dir, &path, LONGEST_MOUNTFILE)?);
    let value = |keyword: &str| {
        let mut pairs = mountfile.lines().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(keyword))?;
        value.split_whitespace().next()
    };
    let fixed = [("FileSystem", "L:CDFileSystem"), ("Device", "diskimage.device"), ("BlockSize", "2048")];
    if fixed.iter().any(|(keyword, known)| value(keyword) != Some(known)) {
        return Err(DosError::NOT_IMPLEMENTED);
    }
    let unit = value("Unit").and_then(|unit| unit.parse().ok()).ok_or(DosError::BAD_NUMBER)?;
    call.machine.examine(None, b"L:CDFileSystem")?;
    let device = split_last(&path).1;
    if call.machine.volumes.iter().any(|volume| same_name(&volume.device, device)) {
        return Ok(Progress::Sleep(Instant::now() + UNTIL_A_CLICK));
    }
    call.machine.add_drive(device, unit).map(|()| OK)
}

impl Machine {
    /// The mounted devices that hold no disc, without their colons.
    pub fn empty_drives(&self) -> Vec<Vec<u8>> {
        self.volumes.iter().filter(|volume| volume.name.is_empty()).map(|volume| volume.device.clone()).collect()
    }

    fn add_drive(&mut self, device: &[u8], unit: i32) -> Result<()> {
        std::fs::create_dir_all(&self.blank_disc)?;
        self.volumes.push(Volume {
            flush_error: None,
            name: Vec::new(),
            device: device.into(),
            disk: Disk::new(self.blank_disc.clone(), None),
            capacity: 0,
            write_protected: true,
            file_system: crate::FileSystem::Modern,
            largest_file: u32::MAX.into(),
            hides_limits: false,
            used: None,
        });
        self.drives.push((self.volumes.len() - 1, unit));
        self.notice_discs();
        Ok(())
    }

    fn notice_discs(&mut self) {
        for (volume, unit) in &self.drives {
            self.volumes[*volume].name = self.disc_images.get(unit).cloned().unwrap_or_default();
        }
    }
}
