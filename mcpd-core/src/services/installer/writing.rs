//! Writing the plan's files to the volume, and unpacking the disc's image.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use amiga_media::{MediaEntryKind, MediaFormat};
use protocol::Result;
use protocol::amiga::date::DateStamp;
use xxhash_rust::xxh32::{Xxh32, xxh32};

use super::Destination;
use super::journal::JournalLine;
use super::plan::{InstallPlan, NodeContent, PlanNode};
use super::staged_media::SCRATCH;
use crate::base::dos_error::{DosError, DosResult, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{FileInfo, FileKind, FileOpenMode, Files};
use crate::runtime::files::replace::{FileAttributes, discard};
use crate::runtime::files::{self, capacity};
use crate::services::fs::medium::OpenMedium;

const BUFFER_BYTES: usize = 128 << 10;
const SET_ASIDE_DRAWERS: u32 = 100;
/// The name of a disc's image while it is being unpacked.
const PART: &[u8] = b"part.iso";

/// A callback that gets the length of each write. If it fails, the work stops.
pub type Progress<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// Writes the files and links of a plan.
pub struct PlanWriter<'a> {
    files: &'a dyn Files,
    destination: &'a Destination,
    plan: &'a InstallPlan,
    /// The medium that was used last, with its index in [`InstallPlan::media`].
    open: Option<(u8, OpenMedium<'a>)>,
}

pub fn set_attributes(files: &dyn Files, path: &Path, node: &PlanNode) -> Result<()> {
    let attributes = FileAttributes { protection: node.protection, comment: node.comment.to_vec(), date: node.date };
    attributes.apply(files, path).or_cannot("set the attributes of", path)
}

/// Moves an existing file out of the way into the staging drawer, since the user may have changed it after the install
/// was cut short. A file that is empty, or has the planned size and date, is left to be overwritten. Returns a message
/// for the user if a file was moved.
pub fn set_aside_if_changed(
    files: &dyn Files,
    destination: &Destination,
    name: &[u8],
    node: &PlanNode,
) -> Result<Option<String>> {
    let path = destination.at(name);
    let found = match node.what {
        NodeContent::Link(_) => files::entry_of(files, &path).filter(|entry| entry.kind != FileKind::SoftLink),
        _ => files.examine(&path).found().or_cannot("examine", &path)?,
    };
    let is_ours =
        |info: &FileInfo| info.size == node.size() && node.date.map(DateStamp::minutes) == Some(info.date.minutes());
    if found.is_none_or(|info| is_ours(&info) || (info.kind == FileKind::File && info.size == 0)) {
        return Ok(None);
    }
    for attempt in 1..=SET_ASIDE_DRAWERS {
        let mut drawer = destination.staged(format!("replaced-{attempt}").as_bytes());
        let place = drawer.join(name);
        if files.examine(&place).is_ok() {
            continue;
        }
        // Make the parents of `place`.
        for part in name.split(|byte| *byte == b'/') {
            destination.make_drawer(files, &drawer)?;
            drawer = drawer.join(part);
        }
        files.rename(&path, &place).or_cannot("set aside", &path)?;
        return Ok(Some(format!("{path} was changed or half written, and is now {place}.")));
    }
    Err(DosError::OBJECT_EXISTS.while_trying("set aside", &path).hint("Delete the drawers tmp/replaced-*"))
}

impl<'a> PlanWriter<'a> {
    pub fn new(files: &'a dyn Files, destination: &'a Destination, plan: &'a InstallPlan) -> Self {
        Self { files, destination, plan, open: None }
    }

    /// Writes one file or link, and returns its line for the journal.
    pub fn write<'p>(&mut self, name: &'p [u8], node: &PlanNode, progress: Progress<'_>) -> Result<JournalLine<'p>> {
        let (files, path) = (self.files, self.destination.at(name));
        capacity::require_whole_names(files, &path)?;
        // Delete what is there. An earlier run may have left half a file, and opening a link would write elsewhere.
        discard(files, &path).or_cannot("replace", &path)?;
        if let NodeContent::Link(target) = &node.what {
            files
                .make_soft_link(&path, &CString::new(&**target).unwrap_or_default())
                .or_cannot("make the link", &path)?;
            return Ok(JournalLine {
                kind: FileKind::SoftLink,
                size: 0,
                hash: xxh32(target, 0),
                protection: 0,
                path: name,
            });
        }

        let mut file = capacity::open(files, &path, FileOpenMode::New).or_cannot("write", &path)?;
        let mut hash = Xxh32::new(0);
        let mut size = 0;
        let written = self.read(node, &mut |piece| {
            file.write(piece).or_cannot("write", &path)?;
            hash.update(piece);
            size += piece.len() as u64;
            progress(piece.len())
        });
        let closed = file.close().or_cannot("write", &path);
        if let Err(error) = written.and(closed) {
            let _ = files.delete(&path);
            return Err(error);
        }

        set_attributes(files, &path, node)?;
        // Read the protection back, since not every file system keeps every bit.
        let protection = files.examine(&path).or_cannot("examine", &path)?.protection;
        Ok(JournalLine { kind: FileKind::File, size, hash: hash.digest(), protection, path: name })
    }

    /// Passes a node's content to `sink`, piece by piece.
    fn read(&mut self, node: &PlanNode, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match &node.what {
            NodeContent::Drawer | NodeContent::Link(_) => Ok(()),
            NodeContent::Bytes(bytes) => sink(bytes),
            NodeContent::Copied(path, _) => {
                let mut file = self.files.open(path, FileOpenMode::Existing).or_cannot("open", path)?;
                let mut piece = files::buffer(BUFFER_BYTES)?;
                while let count @ 1.. = file.read(&mut piece).or_cannot("read", path)? {
                    sink(&piece[..count])?;
                }
                Ok(())
            }
            NodeContent::Packed(number, content) => {
                let medium = match self.open.take().filter(|(open, _)| open == number) {
                    Some((_, medium)) => medium,
                    None => {
                        let (path, format) = &self.plan.media[usize::from(*number)];
                        OpenMedium::open(self.files, path, *format)?
                    }
                };
                let (_, medium) = self.open.insert((*number, medium));
                medium.extract(*content, sink)
            }
        }
    }
}

/// Opens an archive and finds the one .iso file in it.
pub fn packed_image<'a>(
    files: &'a dyn Files,
    archive: &Path,
) -> Result<(OpenMedium<'a>, amiga_media::ContentLocation)> {
    let mut medium = OpenMedium::open(files, archive, MediaFormat::Lha)?;
    let mut images = Vec::new();
    medium.list(&mut |entry| {
        let is_image = entry.path.last_chunk::<4>().is_some_and(|ending| text::same_name(ending, b".iso"));
        // Two are enough to know that there is more than one.
        if let MediaEntryKind::File(content) = entry.kind
            && is_image
            && images.len() < 2
        {
            images.push(content);
        }
        Ok(())
    })?;
    match images[..] {
        [only] => Ok((medium, only)),
        _ => Err(medium.bad(&format!("it holds {} .iso file", if images.is_empty() { "no" } else { "more than one" }))),
    }
}

/// Unpacks a disc's image to `image`. It gets that name only once it is complete and flushed.
pub fn unpack_image(
    files: &dyn Files,
    destination: &Destination,
    (mut medium, content): (OpenMedium<'_>, amiga_media::ContentLocation),
    image: &Path,
    progress: Progress<'_>,
) -> Result<()> {
    let drawer = destination.staged(SCRATCH);
    destination.make_drawer(files, &drawer)?;
    let part = drawer.join(PART);
    let mut file = capacity::open(files, &part, FileOpenMode::New).or_cannot("write", &part)?;
    let written = medium.extract(content, &mut |piece| {
        file.write(piece).or_cannot("write", &part).and_then(|()| progress(piece.len()))
    });
    let closed = file.close().or_cannot("write", &part);
    if let Err(error) = written.and(closed) {
        let _ = files.delete(&part);
        return Err(error);
    }
    files::flush(files, &part)?;
    files.rename(&part, image).or_cannot("write", image)?;
    files::flush(files, image).map(drop)
}

/// Whether a name is one that we give an unpacked image: `part.iso`, or three hex numbers as in `1f-2a-3.iso`.
fn is_unpacked_image(name: &[u8]) -> bool {
    let is_hex = |number: &[u8]| !number.is_empty() && number.iter().all(u8::is_ascii_hexdigit);
    let mut numbers = name.strip_suffix(b".iso").unwrap_or_default().split(|byte| *byte == b'-');
    name == PART || (numbers.clone().count() == 3 && numbers.all(is_hex))
}

/// Deletes the unpacked images, and their drawer unless something else is in it.
pub fn clear_scratch(files: &dyn Files, destination: &Destination) -> Result<()> {
    let drawer = destination.staged(SCRATCH);
    // Do nothing if the drawer is missing, or is a link to somewhere else.
    if !files.real_path(&drawer).is_ok_and(|real| real.is_same(&drawer)) {
        return Ok(());
    }
    let entries = files.list(&drawer).and_then(Iterator::collect::<DosResult<Vec<_>>>).or_cannot("list", &drawer)?;
    for image in entries.iter().filter(|entry| is_unpacked_image(&entry.name)).map(|entry| drawer.join(&entry.name)) {
        discard(files, &image).or_cannot("delete", &image)?;
    }
    let _ = files.delete(&drawer);
    Ok(())
}
