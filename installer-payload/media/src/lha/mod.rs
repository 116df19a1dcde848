//! Listing LHA archives. The headers are parsed here, since `delharc` would alter names.

mod header;
mod unpacking;

use alloc::format;
use alloc::vec::Vec;

use header::{LhaHeader, LhaMethod};
pub use unpacking::extract;

use crate::listing::{EntryValidator, display_path, entry_error, with_entry_name};
use crate::window::{self, ReadCache};
use crate::{ContentLayout, ContentLocation, Error, MediaEntry, MediaEntryKind, MediaSource, bad};

/// The most bytes allowed after the end marker. Transfer programs and tape blocks add less padding than this.
const MAX_PADDING: u64 = 1 << 10;

/// Whether the source starts with an LHA header.
pub fn has_signature(source: &mut dyn MediaSource) -> Result<bool, Error> {
    header::has_signature(source, &mut ReadCache::default(), 0)
}

pub fn list(source: &mut dyn MediaSource, validator: &mut EntryValidator<'_>) -> Result<(), Error> {
    let mut cache = ReadCache::default();
    let mut position = 0;
    let mut previous = Vec::new();
    while header::has_signature(source, &mut cache, position)? {
        validator.count_record()?;
        let header = LhaHeader::read(source, &mut cache, position).map_err(|error| after_entry(&previous, error))?;
        window::check_bounds(source, header.data_offset, header.compressed_size)
            .map_err(|error| with_entry_name(&header.path, error))?;
        previous.clone_from(&header.path);
        let next = header.data_offset + header.compressed_size;
        add(validator, header, position)?;
        position = next;
    }
    check_end(source, &mut cache, position, &previous, validator)
}

/// Says after which entry an error was found, if there was one. This is for errors that have no entry of their own.
fn after_entry(previous: &[u8], error: Error) -> Error {
    match error {
        Error::Bad(problem) if !previous.is_empty() => {
            Error::Bad(format!("{problem} after the entry \"{}\"", display_path(previous)))
        }
        other => other,
    }
}

/// Checks what follows the last member: it must be the end marker, a zero byte, and at most some padding.
fn check_end(
    source: &mut dyn MediaSource,
    cache: &mut ReadCache,
    position: u64,
    previous: &[u8],
    validator: &mut EntryValidator<'_>,
) -> Result<(), Error> {
    let remaining = source.size() - position;
    let has_end_marker = remaining > 0 && cache.get(source, position, 1)? == [0];
    let is_empty_archive = has_end_marker && remaining == 1;
    if position == 0 && !is_empty_archive {
        return Err(bad("it is not an LHA archive"));
    }
    if !has_end_marker {
        let problem = if remaining < header::COMMON_LENGTH as u64 { window::CUT_SHORT } else { header::DAMAGED };
        return Err(after_entry(previous, bad(problem)));
    }
    // A hole of zeros looks like the end marker.
    if remaining - 1 > MAX_PADDING {
        return Err(after_entry(previous, bad("it has an end marker long before its end,")));
    }
    if remaining > 1 {
        validator.warn(format!("{} bytes after its end marker were skipped", remaining - 1));
    }
    Ok(())
}

/// Turns the header at `position` into an entry, and passes it to the validator.
fn add(validator: &mut EntryValidator<'_>, header: LhaHeader, position: u64) -> Result<(), Error> {
    let LhaHeader { path, method, size, .. } = &header;
    let is_named = path.last().is_some_and(|last| *last != b'/');
    // A link is stored as `path|target`.
    let bar = path.iter().position(|byte| *byte == b'|').filter(|_| header.is_link);
    let (path, kind) = match (bar, method) {
        (Some(bar), _) => (&path[..bar], MediaEntryKind::Link(path[bar + 1..].into())),
        (_, LhaMethod::Drawer) if is_named => (&path[..], MediaEntryKind::Drawer),
        _ if !is_named && path.len() > 1 && *size == 0 => (&path[..path.len() - 1], MediaEntryKind::Drawer),
        _ if !is_named => {
            validator.warn(format!("an entry without a name, at byte {position}, was skipped"));
            return Ok(());
        }
        (_, LhaMethod::Other(name)) => {
            return Err(entry_error(
                path,
                &format!("it is compressed with {}, which is not supported", display_path(name)),
            ));
        }
        (_, LhaMethod::Stored) if *size != header.compressed_size => return Err(entry_error(path, header::DAMAGED)),
        _ => (
            &path[..],
            MediaEntryKind::File(ContentLocation { position, size: *size, layout: ContentLayout::LhaHeader }),
        ),
    };
    let LhaHeader { protection, date, .. } = header;
    validator.add(MediaEntry { path: path.into(), kind, protection, comment: header.comment.into(), date })
}
