//! An install that has passed its first checks, and the disk space that it needs.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use amiga_media::{MediaEntryKind, MediaFormat};
use installer_payload::recipes::{DAEMON, MachineRecipe, OPTIONAL_FILES};
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::Xxh32;

use super::plan::room_for;
use super::staged_media::{StagedFile, StagedMedia};
use super::{Checkpoint, Destination};
use crate::base::dos_error::Explain;
use crate::platform::Files;
use crate::services::fs::medium::OpenMedium;

/// An install that has passed all the checks that can be made without reading the media.
pub struct ClearedInstall {
    pub destination: Destination,
    pub machine: &'static MachineRecipe,
    pub(super) serial_shell: bool,
    pub(super) disc: StagedFile,
    pub(super) staged_media: StagedMedia,
    /// Whether it continues an install that was cut short.
    pub(super) resumes: bool,
    /// Bytes that an earlier run has written.
    pub(super) written: u64,
}

/// Formats a size as MiB with one decimal place, rounded down.
fn mib(bytes: u64) -> String {
    format!("{}.{} MiB", bytes >> 20, ((bytes % (1 << 20)) * 10) >> 20)
}

impl ClearedInstall {
    /// The staged files that the install uses, besides the disc.
    fn other_files(&self) -> impl Iterator<Item = &StagedFile> {
        let names = self.machine.archives.iter().map(|archive| archive.name).chain([DAEMON]).chain(OPTIONAL_FILES);
        names.filter_map(|name| self.staged_media.find(name))
    }

    /// A hash of the staged files' sizes and dates, which changes when one of them is staged again.
    pub(super) fn stamp(&self) -> u32 {
        let mut hash = Xxh32::new(0);
        for info in self.other_files().chain([&self.disc]).filter_map(|file| file.info.as_ref()) {
            hash.update(format!("{} {} {} ", info.size, info.date.minutes(), info.date.tick).as_bytes());
        }
        hash.digest()
    }

    /// Makes an error name the staged archive, which the user knows, instead of the image unpacked from it.
    pub(super) fn with_staged_disc_name(&self, mut error: Error) -> Error {
        let [image, staged] =
            [self.disc.image(&self.destination), self.disc.path(&self.destination)].map(|path| path.to_string());
        error.message = error.message.replace(&image, &staged);
        if error.object.as_ref() == Some(&image) { error.about(staged) } else { error }
    }

    /// An upper bound on the space needed, for when the disc cannot be listed yet. It counts everything in all media.
    pub(super) fn max_room_needed(&self, files: &dyn Files, checkpoint: Checkpoint<'_>) -> Result<u64> {
        let mut unpacked = |file: &StagedFile| match file.promised {
            _ if !file.is_packed() => Ok(file.size),
            Some(promised) => Ok(promised),
            None => {
                let mut room = 0u64;
                OpenMedium::open(files, &file.path(&self.destination), MediaFormat::Lha)?.list(&mut |entry| {
                    let size = if let MediaEntryKind::File(content) = entry.kind { content.size } else { 0 };
                    room = room.saturating_add(room_for(size, 1));
                    checkpoint()
                })?;
                Ok::<_, Error>(room)
            }
        };
        let image = unpacked(&self.disc)?;
        let is_unpacked = self.disc.promised.is_none() && files.examine(&self.disc.image(&self.destination)).is_ok();
        // The disc's files take up to the image's size, and an image that is still to be unpacked takes that again.
        let scratch = if self.disc.is_packed() && !is_unpacked { image } else { 0 };
        let mut parts = Vec::from([image, scratch]);
        for file in self.other_files() {
            parts.push(unpacked(file)?);
        }
        // Files that are still to be sent count in full, since an old copy stays until the new one is complete.
        let to_send = self.staged_media.0.iter().filter(|file| file.promised.is_some());
        Ok(parts.into_iter().chain(to_send.map(|file| file.size)).fold(0, u64::saturating_add))
    }

    /// Fails unless the volume has room for `needed` bytes, less what is written already. Returns a sentence with the
    /// figures.
    pub(super) fn require_room(&self, files: &dyn Files, needed: u64, is_exact: bool) -> Result<String> {
        let Destination { name, root } = &self.destination;
        let free = files.disk_space(root).or_cannot("examine", root)?.free;
        let needed = needed.saturating_sub(self.written);
        let bound = if is_exact { "" } else { "up to " };
        let figures = format!("{name} has {} free, and the install needs {bound}{}", mib(free), mib(needed));
        match free >= needed {
            true => Ok(figures + "."),
            false => Err(Error::new(ErrorCode::DISK_FULL, figures).about(name).hint("Use a larger volume")),
        }
    }
}
