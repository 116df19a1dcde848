//! ISO 9660 directory records (ECMA-119, section 9.1).

use alloc::vec::Vec;
use core::ops::Range;

use crate::window::{ReadCache, little_endian};
use crate::{Error, MediaSource, bad};

pub const SECTOR: u64 = 2048;
pub const DAMAGED: &str = "a directory record is damaged";

// The offsets of a record's fields.
const EXTENDED_ATTRIBUTE_SECTORS_OFFSET: usize = 1;
const FIRST_SECTOR_OFFSET: usize = 2;
const SIZE_OFFSET: usize = 10;
const DATE: Range<usize> = 18..25;
const FLAGS_OFFSET: usize = 25;
const INTERLEAVE_UNIT_OFFSET: usize = 26;
const INTERLEAVE_GAP_OFFSET: usize = 27;
const NAME_LENGTH_OFFSET: usize = 32;
const NAME_OFFSET: usize = 33;

// The bits of its flags.
const DIRECTORY: u8 = 0x02;
const ASSOCIATED: u8 = 0x04;
const MORE_EXTENTS: u8 = 0x80;

/// One directory record. Its bytes are known to be long enough to hold its name.
pub struct IsoRecord {
    /// Its offset in the image.
    pub position: u64,
    bytes: Vec<u8>,
}

impl IsoRecord {
    pub fn new(position: u64, bytes: &[u8]) -> Result<Self, Error> {
        let is_whole =
            bytes.get(NAME_LENGTH_OFFSET).is_some_and(|length| NAME_OFFSET + usize::from(*length) <= bytes.len());
        if is_whole { Ok(Self { position, bytes: bytes.into() }) } else { Err(bad(DAMAGED)) }
    }

    /// Reads the next record from `unread`, the rest of a directory, and advances that range.
    pub fn next(
        source: &mut dyn MediaSource,
        cache: &mut ReadCache,
        unread: &mut Range<u64>,
    ) -> Result<Option<Self>, Error> {
        while unread.start < unread.end {
            let position = unread.start;
            match cache.get(source, position, 1)?[0] {
                // Padding only ever follows a record, so this is a hole, as in a download that was cut short.
                0 if position.is_multiple_of(SECTOR) => return Err(bad(DAMAGED)),
                // The rest of the sector is padding.
                0 => unread.start = (position / SECTOR + 1) * SECTOR,
                length => {
                    unread.start += u64::from(length);
                    return Self::new(position, cache.get(source, position, length.into())?).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// The range of the image that holds the file's or the directory's data, after any extended attributes.
    pub fn extent(&self) -> Range<u64> {
        let first_sector = u64::from(little_endian(&self.bytes, FIRST_SECTOR_OFFSET, 4));
        let start = (first_sector + u64::from(self.bytes[EXTENDED_ATTRIBUTE_SECTORS_OFFSET])) * SECTOR;
        start..start + self.size()
    }

    pub fn size(&self) -> u64 {
        little_endian(&self.bytes, SIZE_OFFSET, 4).into()
    }

    pub fn date(&self) -> &[u8] {
        &self.bytes[DATE]
    }

    pub fn is_directory(&self) -> bool {
        self.bytes[FLAGS_OFFSET] & DIRECTORY != 0
    }

    pub fn has_more_extents(&self) -> bool {
        self.bytes[FLAGS_OFFSET] & MORE_EXTENTS != 0
    }

    pub fn is_interleaved(&self) -> bool {
        self.bytes[INTERLEAVE_UNIT_OFFSET] != 0 && self.bytes[INTERLEAVE_GAP_OFFSET] != 0
    }

    /// False for the records of the directory itself (name 0), its parent (name 1) and a Macintosh resource fork.
    pub fn is_entry(&self) -> bool {
        !matches!(self.name(), [0 | 1]) && self.bytes[FLAGS_OFFSET] & ASSOCIATED == 0
    }

    pub fn name(&self) -> &[u8] {
        &self.bytes[NAME_OFFSET..][..self.bytes[NAME_LENGTH_OFFSET].into()]
    }

    /// The System Use area after the name, where Rock Ridge keeps its entries.
    pub fn system_use(&self) -> &[u8] {
        self.bytes.get((NAME_OFFSET + self.name().len()).next_multiple_of(2)..).unwrap_or_default()
    }
}
