//! Flushing every volume, as before a restart.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::{Error, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::platform::{DosListEntry, DosListKind, Platform};

/// The result of flushing every volume.
#[derive(Default)]
pub struct VolumeFlushReport {
    /// The names of the volumes that were flushed.
    pub done: Vec<String>,
    /// The names of the volumes that were not.
    pub not_done: Vec<String>,
    /// A message for each volume in `not_done` that may hold unwritten data.
    pub problems: Vec<String>,
    /// The first error on such a volume, other than that its file system cannot flush on request.
    pub failure: Option<Error>,
}

/// Flushes each mounted volume. It fails only if the DOS list cannot be read.
pub fn flush_every_volume(os: &dyn Platform) -> Result<VolumeFlushReport> {
    let list = |kind| os.dos_list(kind).or_cannot("read", &Path::from_bytes(b"the DOS list"));
    let root_of = |entry: &DosListEntry| Path::from_bytes(&[&entry.name[..], b":"].concat());
    let devices = list(DosListKind::Devices)?;
    let mut flushed = VolumeFlushReport::default();
    for volume in list(DosListKind::Volumes)?.iter().filter(|volume| volume.port != 0) {
        // Flush by the device's name: if two volumes share a name, that name reaches only the first.
        let device = devices.iter().find(|device| device.port == volume.port).unwrap_or(volume);
        let root = root_of(device);
        let name = root_of(volume).to_string();
        let Err(refusal) = os.flush(&root) else {
            flushed.done.push(name);
            continue;
        };

        let is_persistent = !device.name.eq_ignore_ascii_case(b"RAM");
        if is_persistent && !os.disk_space(&root).is_ok_and(|space| space.read_only) {
            if matches!(refusal, DosError::ACTION_NOT_KNOWN | DosError::NOT_IMPLEMENTED) {
                flushed.problems.push(format!("{name} cannot flush on request"));
            } else {
                let error = refusal.while_trying("flush", &root);
                flushed.problems.push(error.message.clone());
                flushed.failure.get_or_insert(error);
            }
        }
        flushed.not_done.push(name);
    }
    Ok(flushed)
}
