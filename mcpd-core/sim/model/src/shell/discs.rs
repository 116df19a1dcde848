//! Stand-ins for `MountDiskImage` and `Mount`, with their quirks. A disc has the volume name of its image, but none of
//! its files.

use std::io::SeekFrom;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::call::BuiltinCall;
use super::process::{CommandProgress, OK};
use crate::disk::Disk;
use crate::place::split_last;
use crate::volume::MountedVolume;
use crate::{DosOpenMode, IoErr, MachineModel, Result, from_latin1, same_name};

/// The position of the primary volume descriptor in an ISO image.
const PRIMARY_DESCRIPTOR_OFFSET: u64 = 16 * 2048;
/// Where the volume's name is in that descriptor.
const VOLUME_NAME: Range<usize> = 40..72;
const MAX_MOUNTFILE_SIZE: u64 = 64 << 10;
/// How long a command waits for a click in its requester. Nobody clicks here, so in effect it hangs.
const REQUESTER_WAIT: Duration = Duration::from_secs(24 * 3600);

pub(super) fn mount_disk_image(call: &mut BuiltinCall) -> Result<CommandProgress> {
    for path in [&b"C:MountDiskImage"[..], b"DEVS:diskimage.device"] {
        call.machine.examine(None, path)?;
    }
    let unit = call.number("UNIT").ok_or(IoErr::REQUIRED_ARG_MISSING)?;
    // Inserting into a full unit only ejects.
    let was_empty = call.machine.disc_images.remove(&unit).is_none();
    if was_empty && call.has("INSERT") {
        let name = volume_name(call)?;
        call.machine.disc_images.insert(unit, name);
    }
    call.machine.update_drive_names();
    Ok(OK)
}

/// The volume name in the image to insert. It is empty if the file is not an ISO image, which is inserted all the same.
fn volume_name(call: &mut BuiltinCall) -> Result<Vec<u8>> {
    let file = call.machine.open(call.dir, &call.text("INSERT"), DosOpenMode::Old)?;
    let mut descriptor = [0; VOLUME_NAME.end];
    let read = call
        .machine
        .seek(file, SeekFrom::Start(PRIMARY_DESCRIPTOR_OFFSET))
        .and_then(|_| call.machine.read(file, &mut descriptor));
    call.machine.close(file)?;
    let is_image = read.is_ok() && descriptor.starts_with(b"\x01CD001");
    Ok(if is_image { descriptor[VOLUME_NAME].trim_ascii_end().into() } else { Vec::new() })
}

/// `Mount`, for the mountfile of a CD drive on diskimage.device only.
pub(super) fn mount(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let path = call.text("FILE");
    let mountfile = from_latin1(&call.machine.read_file(call.dir, &path, MAX_MOUNTFILE_SIZE)?);
    let value = |keyword: &str| {
        let mut pairs = mountfile.lines().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(keyword))?;
        value.split_whitespace().next()
    };

    let required = [("FileSystem", "L:CDFileSystem"), ("Device", "diskimage.device"), ("BlockSize", "2048")];
    if required.iter().any(|(keyword, known)| value(keyword) != Some(known)) {
        return Err(IoErr::NOT_IMPLEMENTED);
    }
    let unit = value("Unit").and_then(|unit| unit.parse().ok()).ok_or(IoErr::BAD_NUMBER)?;
    call.machine.examine(None, b"L:CDFileSystem")?;

    let device = split_last(&path).1;
    if call.machine.volumes.iter().any(|volume| same_name(&volume.device, device)) {
        // Mounting a device twice opens a requester.
        return Ok(CommandProgress::Sleep(Instant::now() + REQUESTER_WAIT));
    }
    call.machine.add_drive(device, unit).map(|()| OK)
}

impl MachineModel {
    /// The mounted devices that hold no disc, without their colons.
    pub fn empty_drives(&self) -> Vec<Vec<u8>> {
        self.volumes.iter().filter(|volume| volume.name.is_empty()).map(|volume| volume.device.clone()).collect()
    }

    fn add_drive(&mut self, device: &[u8], unit: i32) -> Result<()> {
        std::fs::create_dir_all(&self.empty_disc_folder)?;
        self.volumes.push(MountedVolume {
            flush_error: None,
            name: Vec::new(),
            device: device.into(),
            disk: Disk::new(self.empty_disc_folder.clone(), None),
            capacity: 0,
            write_protected: true,
            file_system: crate::FileSystemKind::Modern,
            largest_file: u32::MAX.into(),
            hides_limits: false,
            used: None,
        });
        self.drives.push((self.volumes.len() - 1, unit));
        self.update_drive_names();
        Ok(())
    }

    /// Gives each drive the volume name of the disc that is in its unit.
    fn update_drive_names(&mut self) {
        for (volume, unit) in &self.drives {
            self.volumes[*volume].name = self.disc_images.get(unit).cloned().unwrap_or_default();
        }
    }
}
