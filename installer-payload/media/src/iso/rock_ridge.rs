//! Parsing a record's System Use area: Rock Ridge, and the Amiga's `AS` entry with protection bits and a comment.

use alloc::vec::Vec;

use super::record::SECTOR;
use crate::window::{ReadCache, little_endian};
use crate::{Error, MediaSource, bad, date};

const DAMAGED: &str = "its Rock Ridge attributes are damaged";
const MAX_CONTINUATIONS: usize = 16;

// The flags of a name (`NM`) or of a link's component (`SL`).
const CONTINUES: u8 = 0x01;
const CURRENT: u8 = 0x02;
const PARENT: u8 = 0x04;

// The flags of `AS`.
const HAS_PROTECTION: u8 = 0x01;
const HAS_COMMENT: u8 = 0x02;

// The flags of the time stamps (`TF`).
const HAS_CREATION: u8 = 0x01;
const HAS_MODIFICATION: u8 = 0x02;
const LONG_TIMES: u8 = 0x80;
const SHORT_TIME_BYTES: usize = 7;

/// Where a System Use area continues, according to its `CE` entry.
struct ContinuationArea {
    offset: u64,
    length: u64,
}

impl ContinuationArea {
    fn parse(entry: &[u8]) -> Self {
        let [sector, offset, length] = [4, 12, 20].map(|field| u64::from(little_endian(entry, field, 4)));
        Self { offset: sector * SECTOR + offset, length }
    }
}

/// What the System Use area says about one file or drawer.
#[derive(Default)]
pub struct RockRidgeAttributes {
    /// Whether the area has an entry that shows that the image uses Rock Ridge.
    pub is_rock_ridge: bool,
    pub name: Vec<u8>,
    pub protection: Option<u32>,
    pub comment: Vec<u8>,
    pub date: Option<u32>,
    /// A soft link's target, in Unix syntax.
    pub link: Option<Vec<u8>>,
    /// If this record is the placeholder for a drawer that was relocated, that drawer's offset in the image.
    pub moved_to: Option<u64>,
    /// Whether this is a relocated drawer, which is listed at its placeholder instead.
    pub is_moved: bool,
    /// Whether the file is compressed with zisofs.
    pub is_compressed: bool,
    /// Whether the link's last component so far is complete.
    link_needs_slash: bool,
}

impl RockRidgeAttributes {
    /// Parses a System Use area and its continuations.
    pub fn read(source: &mut dyn MediaSource, cache: &mut ReadCache, area: &[u8]) -> Result<Self, Error> {
        let mut attributes = Self::default();
        let mut area = area;
        for _ in 0..=MAX_CONTINUATIONS {
            let mut continuation = None;
            // An entry is two letters, its length, a version and data.
            while let [first, second, length @ 4..=255, _, ..] = *area {
                let (entry, rest) = area.split_at_checked(length.into()).ok_or_else(|| bad(DAMAGED))?;
                match &[first, second] {
                    // The terminator.
                    b"ST" => break,
                    b"CE" => continuation = Some(ContinuationArea::parse(entry)),
                    signature => attributes.parse_entry(signature, &entry[4..]).ok_or_else(|| bad(DAMAGED))?,
                }
                area = rest;
            }
            match continuation {
                None | Some(ContinuationArea { length: 0, .. }) => return Ok(attributes),
                Some(next) if next.length > SECTOR => break,
                Some(next) => area = cache.get(source, next.offset, next.length as usize)?,
            }
        }
        Err(bad(DAMAGED))
    }

    /// Applies one entry. `None` if it is damaged.
    fn parse_entry(&mut self, signature: &[u8; 2], data: &[u8]) -> Option<()> {
        self.is_rock_ridge |= matches!(signature, b"RR" | b"PX" | b"ER" | b"TF" | b"AS");
        match signature {
            b"NM" => self.name.extend(component_name(*data.first()?, &data[1..])),
            b"AS" => self.parse_amiga_entry(data)?,
            b"SL" => self.parse_link_components(data.get(1..)?)?,
            b"TF" if data.first()? & (HAS_MODIFICATION | LONG_TIMES) == HAS_MODIFICATION => {
                // The time of creation comes first, if it is there.
                let offset = if data[0] & HAS_CREATION == 0 { 1 } else { 1 + SHORT_TIME_BYTES };
                self.date = date::from_iso(data.get(offset..)?);
            }
            b"CL" => self.moved_to = Some(u64::from(little_endian(data, 0, 4)) * SECTOR),
            b"RE" => self.is_moved = true,
            b"ZF" => self.is_compressed = true,
            _ => {}
        }
        Some(())
    }

    fn parse_amiga_entry(&mut self, data: &[u8]) -> Option<()> {
        let (flags, mut data) = data.split_first()?;
        if flags & HAS_PROTECTION != 0 {
            let (word, rest) = data.split_first_chunk()?;
            self.protection.get_or_insert(u32::from_be_bytes(*word));
            data = rest;
        }
        if flags & HAS_COMMENT != 0 {
            // The comment's length includes the length byte.
            self.comment.extend(data.get(1..usize::from(*data.first()?).max(1))?);
        }
        Some(())
    }

    fn parse_link_components(&mut self, mut components: &[u8]) -> Option<()> {
        let link = self.link.get_or_insert_default();
        while let [flags, length, rest @ ..] = components {
            let (name, rest) = rest.split_at_checked((*length).into())?;
            // Each higher flag stands for some kind of root, which makes the target absolute.
            if self.link_needs_slash || *flags > CONTINUES | CURRENT | PARENT {
                link.push(b'/');
            }
            link.extend(component_name(*flags, name));
            self.link_needs_slash = flags & CONTINUES == 0;
            components = rest;
        }
        Some(())
    }
}

/// The name itself, or `.` or `..` if the flags say so.
fn component_name(flags: u8, name: &[u8]) -> &[u8] {
    match flags & (CURRENT | PARENT) {
        0 => name,
        CURRENT => b".",
        _ => b"..",
    }
}
