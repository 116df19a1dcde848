//! The `fs` messages that list, hash, read or write many entries of a tree in one call. Paths are relative to a root,
//! with `/` between names. The root's own path is empty.

use alloc::string::String;
use alloc::vec::Vec;

/// A hash of half the cost, for noticing that data has changed since it was read.
pub use xxhash_rust::xxh32::Xxh32 as QuickHasher;
pub use xxhash_rust::xxh64::Xxh64 as ContentHasher;

use crate::link::MAX_CHUNK;
use crate::wire::WireError;
use crate::{Error, named, record};

/// The most entries that one call may name or write.
pub const TREE_BATCH: usize = 1024;

named! {
    /// The kind of an entry. Links are not followed.
    pub enum TreeKind {
        /// A file, or a hard link to one.
        FILE = 0 "file",
        /// A drawer.
        DRAWER = 1 "drawer",
        /// A soft link.
        LINK = 2 "link",
        /// A hard link to a drawer.
        LINKED_DRAWER = 3 "linked_drawer",
        /// The daemon's keys, settings or gates.
        GUARDED = 4 "guarded",
    }

    /// What to do with an entry that is written.
    pub enum TreeAction {
        /// Create it. A file's content follows, and replaces the old. A drawer gets no attributes yet.
        PUT = 0 "put",
        /// Give the existing object these attributes, and this letter case in its name.
        UPDATE = 1 "update",
        /// Delete the file, link or empty drawer.
        DELETE = 2 "delete",
    }
}

record! {
    /// A date as DOS keeps it.
    pub struct Stamp {
        /// Days since 1978-01-01.
        days: i32,
        /// Minutes since midnight.
        minute: i32,
        /// Fiftieths of a second since the minute began.
        tick: i32,
    }

    /// A file, drawer or link.
    pub struct TreeEntry {
        /// Its path; in a listing, its name.
        path: String,
        /// What it is.
        kind: TreeKind,
        /// A file's length.
        size: u64,
        /// The raw protection mask.
        bits: u32,
        /// Its date. If that is absent, a written entry gets the current time.
        date: Option<Stamp>,
        /// Its comment.
        comment: String = String::new(),
        /// A soft link's target.
        link: String = String::new(),
        /// What to do with it, when it is written.
        action: TreeAction = TreeAction::PUT,
        /// The expected xxHash64 (seed 0) of a file's new content, which is read back and checked before it replaces
        /// the old.
        xxh64: Option<u64> = None,
    }

    /// Lists drawers. For each, the stream has its entries and then an end or a failure.
    pub struct ListTree {
        /// The root.
        root: String,
        /// The drawers.
        drawers: Vec<String>,
    }

    /// The root of a tree.
    pub struct TreeTop {
        /// The root, with its name, if it exists.
        entry: Option<TreeEntry>,
        /// Whether it is the root of a volume, which has no attributes.
        is_volume: bool,
        /// The Amiga's current time.
        now: Stamp,
        /// Whether it is on the volume that the Amiga runs from.
        is_on_boot_volume: bool = false,
        /// Its real path, if a link or a multi-assign puts it outside the drawer that the given path names.
        elsewhere: Option<String> = None,
        /// Its real path, which starts with the device. A multi-assign has one for each of its drawers.
        real_paths: Vec<String> = Vec::<String>::new(),
        /// A number unique to this run of this daemon, with which it recognises a peer that is itself.
        daemon_id: u64 = 0,
        /// The Amiga's character set, unless that is Latin-1.
        charset: Option<super::Characters> = None,
    }

    /// Asks for [`TreeHashes`].
    pub struct HashTree {
        /// The root.
        root: String,
        /// The files.
        files: Vec<String>,
    }

    /// The hashes of files.
    pub struct TreeHashes {
        /// The xxHash64 (seed 0) of each file; null for one that could not be read.
        hashes: Vec<Option<u64>>,
    }

    /// Reads files. For each, the stream has its data and then an end or a failure.
    pub struct ReadTree {
        /// The root.
        root: String,
        /// The files.
        files: Vec<String>,
    }

    /// The reply once the files have been sent.
    pub struct TreeRead {}

    /// Changes a tree. The stream has entries. Each file that is put is followed by its data, and then an end or a
    /// failure.
    pub struct WriteTree {
        /// The root, which must exist.
        root: String,
        /// Also replace and delete objects that are protected.
        force: bool = false,
    }

    /// Writes the stream to a file, and sets its attributes.
    pub struct Put {
        /// The file to write.
        path: String,
        /// Its whole length.
        size: u64,
        /// The xxHash64 (seed 0) of the whole file.
        xxh64: u64,
        /// Its raw protection mask.
        bits: u32 = 0,
        /// Its date. Default: now.
        date: Option<Stamp> = None,
        /// Its comment.
        comment: String = String::new(),
        /// The start of the file, if that has been transferred already and is not in the stream.
        resume: Option<super::Prefix> = None,
        /// Replace the file even if it is protected.
        force: bool = false,
    }

    /// One entry that was not written.
    pub struct TreeFailure {
        /// Its path.
        path: String,
        /// Why it was not written.
        error: Error,
    }

    /// The result of a [`WriteTree`]. Every entry that is not listed has been written and flushed.
    pub struct TreeWritten {
        /// The entries that were not written.
        failures: Vec<TreeFailure>,
    }
}

/// The kind of a piece of a tree's stream. A piece is this number in one byte, a big-endian 32-bit length and a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// A [`TreeEntry`].
    Entry = 0,
    /// Some of a file's content.
    Data = 1,
    /// The file or listing is complete.
    End = 2,
    /// The file or listing is incomplete. The body is the [`Error`].
    Failure = 3,
}

const HEADER: usize = 5;

impl Piece {
    /// The header for a body of this length, which may be up to [`MAX_CHUNK`].
    pub fn header(self, length: usize) -> [u8; HEADER] {
        let [a, b, c, d] = (length as u32).to_be_bytes();
        [self as u8, a, b, c, d]
    }
}

/// Reassembles the pieces of a stream, wherever its chunks were cut.
#[derive(Default)]
pub struct Pieces {
    bytes: Vec<u8>,
    /// Where the current piece's body is in `bytes`. All before its end has been consumed.
    body: core::ops::Range<usize>,
}

impl Pieces {
    /// Adds the next bytes of the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.body.end);
        self.body = 0..0;
        self.bytes.extend_from_slice(bytes);
    }

    /// Steps to the next piece and returns its kind, or `None` if it has not fully arrived.
    pub fn advance(&mut self) -> Result<Option<Piece>, WireError> {
        let Some(&[number, a, b, c, d]) = self.bytes[self.body.end..].first_chunk() else { return Ok(None) };
        let start = self.body.end + HEADER;
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        let kinds = [Piece::Entry, Piece::Data, Piece::End, Piece::Failure];
        let piece = *kinds.get(usize::from(number)).ok_or(WireError::Malformed)?;
        if length > MAX_CHUNK {
            return Err(WireError::Malformed);
        }
        if self.bytes.len() < start + length {
            return Ok(None);
        }
        self.body = start..start + length;
        Ok(Some(piece))
    }

    /// The body of the piece that [`advance`](Self::advance) last returned.
    pub fn body(&self) -> &[u8] {
        &self.bytes[self.body.clone()]
    }

    /// Whether all bytes so far have been consumed.
    pub fn is_empty(&self) -> bool {
        self.body.end == self.bytes.len()
    }
}
