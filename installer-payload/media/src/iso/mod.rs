//! ISO 9660 images: choosing between the Rock Ridge, Joliet and plain trees, and reading a file that has several
//! extents.
//!
//! The reader is our own, because `cdfs`, `iso9660` and `hadris-iso` do not read the Amiga's `AS` entries.

mod record;
mod rock_ridge;
mod walk;

use core::ops::Range;

use record::{DAMAGED, IsoRecord, SECTOR};
use rock_ridge::RockRidgeAttributes;
use walk::{IsoWalker, NameFormat};

use crate::listing::EntryValidator;
use crate::window::{self, ReadCache, little_endian};
use crate::{ContentLocation, Error, MediaSource, Sink, bad};

/// The sectors that are searched for volume descriptors.
const DESCRIPTOR_SECTORS: Range<u64> = 16..80;
const SIGNATURE: &[u8] = b"CD001";

// The fields of a volume descriptor.
const SIGNATURE_FIELD: Range<usize> = 1..6;
const ESCAPE_SEQUENCE_FIELD: Range<usize> = 88..91;
const BLOCK_SIZE_OFFSET: usize = 128;
const ROOT_RECORD_FIELD: Range<usize> = 156..190;

// The types of volume descriptors.
const PRIMARY: u8 = 1;
const SUPPLEMENTARY: u8 = 2;
const TERMINATOR: u8 = 255;

/// Whether the source has an ISO 9660 volume descriptor in the usual place.
pub fn has_signature(source: &mut dyn MediaSource) -> Result<bool, Error> {
    let offset = DESCRIPTOR_SECTORS.start * SECTOR + SIGNATURE_FIELD.start as u64;
    if offset + SIGNATURE.len() as u64 > source.size() {
        return Ok(false);
    }
    Ok(ReadCache::default().get(source, offset, SIGNATURE.len())? == SIGNATURE)
}

pub fn list(source: &mut dyn MediaSource, validator: &mut EntryValidator<'_>) -> Result<(), Error> {
    if !has_signature(source)? {
        return Err(bad("it is not an ISO 9660 image"));
    }
    let mut cache = ReadCache::default();
    let RootDirectories { primary, joliet } = find_roots(source, &mut cache)?;

    let (root, names) = if let Some(names) = detect_rock_ridge(source, &mut cache, primary.clone())? {
        (primary, names)
    } else if let Some(joliet) = joliet {
        (joliet, NameFormat::Joliet)
    } else {
        (primary, NameFormat::Plain)
    };
    IsoWalker::new(source, names).list(root, validator)
}

/// The extents of the root directories of an image's trees.
struct RootDirectories {
    primary: Range<u64>,
    joliet: Option<Range<u64>>,
}

/// Reads the volume descriptors. The first of each type counts.
fn find_roots(source: &mut dyn MediaSource, cache: &mut ReadCache) -> Result<RootDirectories, Error> {
    let mut primary = None;
    let mut joliet = None;
    for sector in DESCRIPTOR_SECTORS {
        let descriptor = cache.get(source, sector * SECTOR, SECTOR as usize)?;
        let kind = descriptor[0];
        if kind == TERMINATOR || &descriptor[SIGNATURE_FIELD] != SIGNATURE {
            break;
        }
        let is_joliet = matches!(&descriptor[ESCAPE_SEQUENCE_FIELD], b"%/@" | b"%/C" | b"%/E");
        let root = match kind {
            PRIMARY => &mut primary,
            SUPPLEMENTARY if is_joliet => &mut joliet,
            _ => continue,
        };
        if u64::from(little_endian(descriptor, BLOCK_SIZE_OFFSET, 2)) != SECTOR {
            return Err(bad("its block size is not 2048 bytes"));
        }
        root.get_or_insert(IsoRecord::new(0, &descriptor[ROOT_RECORD_FIELD])?.extent());
    }
    let primary = primary.ok_or_else(|| bad("it has no primary volume descriptor"))?;
    Ok(RootDirectories { primary, joliet })
}

/// Returns the Rock Ridge name format if the root's own record announces it, with an `SP` entry and Rock Ridge entries.
fn detect_rock_ridge(
    source: &mut dyn MediaSource,
    cache: &mut ReadCache,
    mut root: Range<u64>,
) -> Result<Option<NameFormat>, Error> {
    let own_record = IsoRecord::next(source, cache, &mut root)?.ok_or_else(|| bad(DAMAGED))?;
    let area = own_record.system_use();
    let [b'S', b'P', _, _, 0xBE, 0xEF, skipped, ..] = *area else { return Ok(None) };
    let attributes = RockRidgeAttributes::read(source, cache, area)?;
    Ok(attributes.is_rock_ridge.then_some(NameFormat::RockRidge { skipped: skipped.into() }))
}

/// Passes a file with several extents to `sink`. `content.position` is that of its first directory record.
pub fn extract_extents(source: &mut dyn MediaSource, content: ContentLocation, sink: Sink<'_>) -> Result<(), Error> {
    let mut cache = ReadCache::default();
    let mut records = content.position..source.size();
    let mut remaining = content.size;
    while remaining > 0 {
        let record = IsoRecord::next(source, &mut cache, &mut records)?.ok_or_else(|| bad(DAMAGED))?;
        remaining = remaining.checked_sub(record.size()).ok_or_else(|| bad(DAMAGED))?;
        window::copy(source, record.extent().start, record.size(), sink)?;
    }
    Ok(())
}
