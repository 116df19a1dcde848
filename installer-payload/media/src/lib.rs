//! Reads ISO images and LHA archives as Amigas make them: with protection bits, comments, links and 8-bit names.
//!
//! Nothing in a medium is trusted. Every entry that [`list`] gives lies inside the medium's root, and so does what a
//! link points to.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod date;
mod iso;
mod lha;
mod listing;
mod window;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset::Charset;

/// The most entries that a medium may have.
pub const MAX_ENTRIES: usize = 200_000;
/// The most links among them.
pub const MAX_LINKS: usize = 4096;
/// The most characters in a path, or in a link's target.
pub const MAX_PATH_LENGTH: usize = 1023;
const MAX_PIECE_BYTES: u64 = 256 << 10;

/// Random access to the bytes of an image or an archive.
pub trait MediaSource {
    /// Its length in bytes.
    fn size(&self) -> u64;
    /// Fills the buffer from `offset`, which is within the size. After a failure, the source itself keeps the cause.
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed>;
}

/// The error of a source or a callback. It carries no cause, since the caller's own code has that.
#[derive(Debug)]
pub struct CallbackFailed;

/// Why a medium could not be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// The source or a callback has failed.
    Stopped,
    /// The medium is truncated, damaged or unsupported, or an entry leads outside its root. The text names the entry,
    /// if there is one, and is worded to follow the medium's name and a colon.
    Bad(String),
}

impl From<CallbackFailed> for Error {
    fn from(_: CallbackFailed) -> Self {
        Self::Stopped
    }
}

/// The kind of a medium.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaFormat {
    /// ISO 9660, with Rock Ridge or Joliet where it has them.
    Iso,
    /// LHA.
    Lha,
}

/// A file, drawer or link. An archive need not have entries for its drawers.
#[derive(Clone, Debug)]
pub struct MediaEntry {
    /// Its path: names with single slashes between them. No name is empty, `.` or `..`, or holds a colon or a NUL.
    pub path: Box<[u8]>,
    /// What it is.
    pub kind: MediaEntryKind,
    /// Its AmigaDOS protection bits.
    pub protection: u32,
    /// Its comment, of at most 79 characters.
    pub comment: Box<[u8]>,
    /// Its date, in wall-clock seconds since the start of 1978.
    pub date: Option<u32>,
}

/// What an entry is.
#[derive(Clone, Debug)]
pub enum MediaEntryKind {
    /// A drawer.
    Drawer,
    /// A file.
    File(ContentLocation),
    /// A soft link, with its target as AmigaDOS spells it: a slash for each step up, and then a path like an entry's.
    Link(Box<[u8]>),
}

/// Where a file's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentLocation {
    /// The offset of its data or its header in the medium. Reading files in this order needs the fewest seeks.
    pub position: u64,
    /// Its uncompressed length.
    pub size: u64,
    layout: ContentLayout,
}

/// What lies at a file's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ContentLayout {
    /// The file's data itself.
    Bytes,
    /// The ISO directory records of a file that has several extents.
    RecordsOfExtents,
    /// An LHA header, followed by the compressed data.
    LhaHeader,
}

/// A callback that receives a file's bytes, piece by piece.
type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), CallbackFailed>;

/// Detects the format from the content. Whatever is not an ISO image is taken for an LHA archive.
pub fn format_of(source: &mut dyn MediaSource) -> Result<MediaFormat, Error> {
    // LHA is tested first, since an uncompressed member could put the ISO signature at the right offset.
    Ok(if !lha::has_signature(source)? && iso::has_signature(source)? { MediaFormat::Iso } else { MediaFormat::Lha })
}

/// Calls `visit` for each entry, and returns warnings about those that it had to skip. An error can come after any
/// number of entries, so nothing should be written before this has returned. Names that a PC has stored as Unicode are
/// converted to `charset`.
pub fn list(
    source: &mut dyn MediaSource,
    format: MediaFormat,
    charset: Charset,
    visit: &mut dyn FnMut(MediaEntry) -> Result<(), CallbackFailed>,
) -> Result<Vec<String>, Error> {
    let mut validator = listing::EntryValidator::new(charset, visit);
    match format {
        MediaFormat::Iso => iso::list(source, &mut validator)?,
        MediaFormat::Lha => lha::list(source, &mut validator)?,
    }
    Ok(validator.into_warnings())
}

/// Passes a file's bytes to `sink`, in pieces of up to 256 KiB. A wrong checksum is an error after the last piece.
pub fn extract(
    source: &mut dyn MediaSource,
    content: ContentLocation,
    sink: &mut dyn FnMut(&[u8]) -> Result<(), CallbackFailed>,
) -> Result<(), Error> {
    match content.layout {
        ContentLayout::Bytes => window::copy(source, content.position, content.size, sink),
        ContentLayout::RecordsOfExtents => iso::extract_extents(source, content, sink),
        ContentLayout::LhaHeader => lha::extract(source, content, sink),
    }
}

fn bad(problem: &str) -> Error {
    Error::Bad(problem.into())
}
