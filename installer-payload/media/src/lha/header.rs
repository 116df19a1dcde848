//! Parsing the header of an LHA member, at level 0, 1 or 2.

use alloc::vec::Vec;

use amiga_bulk::lzh;
use delharc::crc::Crc16;

use crate::window::{ReadCache, little_endian};
use crate::{Error, MediaSource, bad, date};

pub const DAMAGED: &str = "a header is damaged";
/// The length of the fixed fields with which a header of any level starts.
pub const COMMON_LENGTH: usize = 21;
const MAX_HEADER_BYTES: usize = 0xFFFF;
const UNIX_KIND_MASK: u32 = 0o170_000;
const UNIX_LINK: u32 = 0o120_000;

// The offsets of those fields.
const METHOD_ID: core::ops::Range<usize> = 2..7;
const COMPRESSED_SIZE_OFFSET: usize = 7;
const SIZE_OFFSET: usize = 11;
const DATE_OFFSET: usize = 15;
const ATTRIBUTES_OFFSET: usize = 19;
const LEVEL_OFFSET: usize = 20;

// The letters that name the system which made a header.
const SYSTEM_AMIGA: u8 = b'A';
const SYSTEM_UNIX: u8 = b'U';

// The types of extended headers.
const HEADER_CRC: u8 = 0x00;
const FILE_NAME: u8 = 0x01;
const DIRECTORY: u8 = 0x02;
const COMMENT: u8 = 0x3F;
const ATTRIBUTES: u8 = 0x40;
const UNIX_MODE: u8 = 0x50;
const AMIGA_COMMENT: u8 = 0x71;

/// How a member is compressed.
pub enum LhaMethod {
    Drawer,
    Stored,
    Lh1,
    /// `-lh4-` to `-lh7-`.
    Lzh(lzh::Method),
    /// An unsupported method, with its id.
    Other(Vec<u8>),
}

pub struct LhaHeader {
    /// The path, with slashes and not yet validated. For a link it is `path|target`.
    pub path: Vec<u8>,
    pub comment: Vec<u8>,
    pub method: LhaMethod,
    pub is_link: bool,
    pub protection: u32,
    pub date: Option<u32>,
    /// The offset of the compressed data in the archive.
    pub data_offset: u64,
    pub compressed_size: u64,
    pub size: u64,
    pub crc: u16,
}

/// Whether the bytes at `position` look like a header, with a method id such as `-lh5-`.
pub fn has_signature(source: &mut dyn MediaSource, cache: &mut ReadCache, position: u64) -> Result<bool, Error> {
    if position + METHOD_ID.end as u64 > source.size() {
        return Ok(false);
    }
    let start = cache.get(source, position, METHOD_ID.end)?;
    Ok(matches!(start[METHOD_ID], [b'-', b'l' | b'p', .., b'-']))
}

impl LhaHeader {
    pub fn read(source: &mut dyn MediaSource, cache: &mut ReadCache, position: u64) -> Result<Self, Error> {
        let common = cache.get(source, position, COMMON_LENGTH)?;
        let level = common[LEVEL_OFFSET];
        let base_length = match level {
            0 | 1 => usize::from(common[0]) + 2,
            2 => little_endian(common, 0, 2) as usize,
            _ => return Err(bad("a header is damaged or of an unsupported level")),
        };
        let mut bytes = cache.get(source, position, base_length)?.to_vec();
        if level == 1 {
            // The extended headers follow the base header. Each header ends with the size of the next.
            while let size @ 1.. = little_endian(&bytes, bytes.len() - 2, 2) as usize {
                if bytes.len() + size > MAX_HEADER_BYTES {
                    return Err(bad(DAMAGED));
                }
                bytes.extend(cache.get(source, position + bytes.len() as u64, size)?);
            }
        }
        Self::parse(&bytes, base_length, position).ok_or_else(|| bad(DAMAGED))
    }

    /// Parses a whole header; `None` if it is damaged. `base_length` is the length that the header states for itself,
    /// which at level 1 excludes the extended headers.
    fn parse(bytes: &[u8], base_length: usize, position: u64) -> Option<Self> {
        let level = *bytes.get(LEVEL_OFFSET)?;

        // Levels 0 and 1 have a checksum, and the name after its length. Level 2 has the name in an extended header.
        let (name, rest) = if level == 2 {
            (&[][..], bytes.get(COMMON_LENGTH..)?)
        } else {
            let checksum = bytes[2..base_length].iter().fold(0, |sum: u8, byte| sum.wrapping_add(*byte));
            if checksum != bytes[1] {
                return None;
            }
            let name_length = usize::from(*bytes.get(COMMON_LENGTH)?);
            bytes.get(COMMON_LENGTH + 1..base_length)?.split_at_checked(name_length)?
        };
        let (crc, rest) = rest.split_first_chunk()?;

        let mut metadata = LhaMetadata {
            name,
            name_separators: if level == 0 { b"\\\xFF" } else { b"\\" },
            protection: bytes[ATTRIBUTES_OFFSET].into(),
            ..LhaMetadata::default()
        };
        let system = match (level, rest) {
            // Level 0 names no system, but LHa for Unix adds a record that starts with its letter.
            (0, [SYSTEM_UNIX, _, _, _, _, _, low, high, ..]) => {
                metadata.unix_mode = u16::from_le_bytes([*low, *high]).into();
                SYSTEM_UNIX
            }
            (0, _) => SYSTEM_AMIGA,
            (1, [system, _, _, ..]) => {
                metadata.read_extended_headers(bytes, &bytes[base_length - 2..], level)?;
                *system
            }
            (2, [system, chain @ ..]) => {
                metadata.read_extended_headers(bytes, chain, level)?;
                *system
            }
            _ => return None,
        };
        metadata.split_comment_from_name();

        let stamp = little_endian(bytes, DATE_OFFSET, 4);
        // At level 1 the stated size includes the extended headers.
        let stated_size = u64::from(little_endian(bytes, COMPRESSED_SIZE_OFFSET, 4));
        Some(Self {
            path: metadata.path(),
            comment: metadata.comment.into(),
            method: method(&bytes[METHOD_ID]),
            is_link: metadata.unix_mode & UNIX_KIND_MASK == UNIX_LINK,
            // Other systems' attributes would read as `p` or `a`.
            protection: if system == SYSTEM_AMIGA { metadata.protection } else { 0 },
            date: if level == 2 { date::from_unix(stamp) } else { date::from_ms_dos(stamp) },
            data_offset: position + bytes.len() as u64,
            compressed_size: stated_size.checked_sub((bytes.len() - base_length) as u64)?,
            size: little_endian(bytes, SIZE_OFFSET, 4).into(),
            crc: u16::from_le_bytes(*crc),
        })
    }
}

/// The parts of a header that extended headers can supply or replace.
#[derive(Default)]
struct LhaMetadata<'a> {
    name: &'a [u8],
    /// The bytes that separate drawers inside `name`.
    name_separators: &'a [u8],
    directory: &'a [u8],
    comment: &'a [u8],
    protection: u32,
    unix_mode: u32,
}

impl<'a> LhaMetadata<'a> {
    /// Reads `chain`, which is the end of `header`: a 16-bit size, a type and data, repeated until the size is 0.
    fn read_extended_headers(&mut self, header: &[u8], mut chain: &'a [u8], level: u8) -> Option<()> {
        while let size @ 1.. = little_endian(chain.get(..2)?, 0, 2) as usize {
            let (kind, data) = chain.get(2..size)?.split_first()?;
            match *kind {
                HEADER_CRC if level == 2 => {
                    let data_offset = header.len() - chain.len() + 3;
                    check_crc(header, data_offset)?;
                }
                FILE_NAME => {
                    self.name = data;
                    self.name_separators = b"";
                }
                DIRECTORY => self.directory = data,
                COMMENT | AMIGA_COMMENT => self.comment = data,
                ATTRIBUTES => self.protection = little_endian(data, 0, 2),
                UNIX_MODE => self.unix_mode = little_endian(data, 0, 2),
                _ => {}
            }
            chain = &chain[size..];
        }
        Some(())
    }

    /// A name may be followed by a NUL and a comment. Call this before [`Self::path`]: a comment may hold separators.
    fn split_comment_from_name(&mut self) {
        let Some(end) = self.name.iter().position(|byte| *byte == 0) else { return };
        if self.comment.is_empty() {
            self.comment = &self.name[end + 1..];
        }
        self.name = &self.name[..end];
    }

    /// Joins the directory and the name, with slashes as separators.
    fn path(&self) -> Vec<u8> {
        let mut path = with_slashes(self.directory, b"\xFF");
        if path.last().is_some_and(|last| *last != b'/') {
            path.push(b'/');
        }
        let separators = if self.directory.is_empty() { self.name_separators } else { b"" };
        path.extend(with_slashes(self.name, separators));
        path
    }
}

fn method(name: &[u8]) -> LhaMethod {
    match name {
        b"-lhd-" => LhaMethod::Drawer,
        b"-lh0-" => LhaMethod::Stored,
        b"-lh1-" => LhaMethod::Lh1,
        b"-lh4-" | b"-lh5-" => LhaMethod::Lzh(lzh::Method::Lh5),
        b"-lh6-" | b"-lh7-" => LhaMethod::Lzh(lzh::Method::Lh7),
        _ => LhaMethod::Other(name.into()),
    }
}

/// Verifies the header's CRC, which is stored at `offset` and is computed with zeros in that place.
fn check_crc(header: &[u8], offset: usize) -> Option<()> {
    let mut crc = Crc16::default();
    for part in [header.get(..offset)?, &[0, 0], header.get(offset + 2..)?] {
        crc.digest(part);
    }
    (u32::from(crc.sum16()) == little_endian(header, offset, 2)).then_some(())
}

fn with_slashes(path: &[u8], separators: &[u8]) -> Vec<u8> {
    path.iter().map(|byte| if separators.contains(byte) { b'/' } else { *byte }).collect()
}
