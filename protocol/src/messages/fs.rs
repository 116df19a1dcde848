//! The `fs` messages: listing, reading, writing, copying and deleting files and drawers.

mod delta;
mod history;
mod tree;

use alloc::string::String;

pub use self::delta::*;
pub use self::history::*;
pub use self::tree::*;
pub use super::text::{
    Characters, Edit, Edited, Encoding, FileEncoding, GetCharset, GetEncoding, Match, Matches, ReadText, Search, Text,
};
use crate::wire::{EncodedList, Inline};
use crate::{named, record};

named! {
    /// What an object is. A link counts as what it points at.
    pub enum Kind {
        /// A file.
        FILE = 0 "file",
        /// A drawer.
        DIR = 1 "dir",
    }

    /// How the caller has compressed the content that it writes.
    pub enum Compression {
        /// Uncompressed.
        NONE = 0 "none",
        /// As one zlib stream.
        ZLIB = 1 "zlib",
    }
}

record! {
    /// A file or drawer.
    pub struct Entry {
        /// Its name. A recursive fs_list gives its path below the listed drawer.
        name: String,
        /// file or dir. A link counts as what it points at.
        r#type: Kind,
        /// Its length in bytes; 0 for a drawer.
        size: u64,
        /// The protection letters hsparwed, with a dash for each that is off.
        protection: String,
        /// When it was last changed, as YYYY-MM-DDTHH:MM:SS in the Amiga's local time.
        modified_iso: Option<String>,
        /// Its comment.
        comment: String = String::new(),
        /// A link's target, which only fs_list gives.
        link: Option<String> = None,
    }

    /// Asks for a [`Listing`].
    pub struct List {
        /// The drawer, such as SYS: or Work:Projects. For a multi-assign such as LIBS:, all its drawers.
        path: String,
        /// Also list the drawers inside. Links are not followed.
        recursive: bool = false,
        /// The depth of a recursive listing, from 1 to 128.
        max_depth: u32 = 8,
        /// How many entries to skip: the previous page's next_offset.
        offset: u64 = 0,
        /// The most entries on one page, up to 10000.
        limit: u32 = 1000,
    }

    /// One page of a drawer.
    pub struct Listing {
        /// The drawer.
        path: String,
        /// The entries, in the file system's order; a drawer comes before its contents.
        entries: EncodedList<Entry>,
        /// Whether there are more: on the next page, or below max_depth.
        truncated: bool,
        /// The offset of the next page, if there is one.
        next_offset: Option<u64> = None,
        /// How many drawers so far have contents below max_depth. Raise max_depth to see them.
        too_deep: u64 = 0,
    }

    /// Asks for a [`Status`].
    pub struct Stat {
        /// The file or drawer.
        path: String,
    }

    /// The details of a file or drawer.
    pub struct Status {
        /// The object.
        entry: Inline<Entry>,
        /// When it was last changed, as YY-Mon-DD HH:MM:SS.
        modified: Option<String>,
        /// The raw protection mask, as fs_protect takes it.
        bits: u32,
    }

    /// Reads a range of a file. The bytes come as the call's stream.
    pub struct Read {
        /// The file.
        path: String,
        /// The first byte to read.
        offset: Option<u64> = None,
        /// How many bytes to read. Default: up to the end.
        length: Option<u64> = None,
        /// Fail without reading if the range is longer than this.
        max_bytes: Option<u64> = None,
    }

    /// What was read.
    pub struct ReadRange {
        /// The file.
        path: String,
        /// How many bytes were read.
        size: u64,
        /// The length of the whole file.
        total_size: u64,
        /// Where the range starts.
        offset: u64,
    }

    /// Replaces a file with the call's stream.
    pub struct Write {
        /// The file.
        path: String,
        /// zlib if the content is a zlib stream, of up to 128 MiB unpacked.
        compression: Compression = Compression::NONE,
        /// The expected file length. A mismatch is an error, and the old file stays.
        raw_size: Option<u64> = None,
        /// Continue an interrupted write. fs_upload does this for you.
        resume: Option<Prefix> = None,
        /// The expected SHA-256, in hex. The new content is read back and checked before it replaces the old.
        sha256: Option<String> = None,
        /// Add to the file's end. A file that does not exist is created.
        append: bool = false,
        /// Create any missing drawers on its path.
        parents: bool = false,
        /// Write only if the file still has this version from fs_read_text, or this hash from fs_hash.
        if_version: Option<String> = None,
        /// Like sha256, with the cheaper xxHash64.
        xxh64: Option<String> = None,
    }

    /// The start of a file that is believed to have been transferred already.
    pub struct Prefix {
        /// The length of the part that is already written.
        size: u64,
        /// Its SHA-256 in hex. The write is refused unless the Amiga's part matches.
        sha256: String,
    }

    /// The file that was written.
    pub struct Written {
        /// The file.
        path: String,
        /// Its length.
        size: u64,
        /// Its protection letters.
        protection: String,
        /// Whether it can be undone.
        undo: Inline<Undoable> = Inline::<Undoable>::default(),
        /// Its new version, if the call gave if_version.
        version: Option<String> = None,
    }

    /// Asks for a [`Partial`].
    pub struct GetPartial {
        /// The file that was being written.
        path: String,
    }

    /// What an interrupted write left.
    pub struct Partial {
        /// The length of the partial file, or of the file itself if there is no partial one.
        size: u64,
    }

    /// Writes the call's stream into a file at an offset.
    pub struct WriteChunk {
        /// The file; it is created if it does not exist.
        path: String,
        /// Where to write; at most the file's length.
        offset: u64,
        /// zlib if the content is a zlib stream, of up to 128 MiB unpacked.
        compression: Compression = Compression::NONE,
        /// The expected length of the content, uncompressed.
        raw_size: Option<u64> = None,
        /// A write at offset 0 discards the old content, unless this is false.
        truncate: Option<bool> = None,
        /// Accepted for older clients, and ignored.
        total_size: Option<u64> = None,
    }

    /// The range that was written.
    pub struct ChunkWritten {
        /// The file.
        path: String,
        /// The offset of the first byte written.
        offset: u64,
        /// How many bytes were written.
        written: u64,
        /// The offset after the last byte written.
        total_so_far: u64,
        /// Whether it can be undone.
        undo: Inline<Undoable> = Inline::<Undoable>::default(),
    }

    /// Deletes a file, link or drawer.
    pub struct Delete {
        /// The file, link or drawer.
        path: String,
        /// Also delete all that a drawer holds.
        recursive: bool = false,
    }

    /// What was deleted.
    pub struct Deleted {
        /// The object.
        path: String,
        /// Always true; a failure is returned as an error.
        ok: bool,
        /// How many files, links and drawers were deleted.
        deleted: u64,
        /// Whether it can be undone.
        undo: Inline<Undoable> = Inline::<Undoable>::default(),
    }

    /// Makes a drawer.
    pub struct MakeDir {
        /// The new drawer.
        path: String,
        /// Also make missing parents, and accept a drawer that exists.
        parents: bool = false,
    }

    /// The reply of a change that has nothing else to report.
    pub struct Done {
        /// The object.
        path: String,
        /// Always true; a failure is returned as an error.
        ok: bool,
    }

    /// Renames or moves an object.
    pub struct Rename {
        /// The current path.
        src: String,
        /// The new path, on the same volume.
        dst: String,
    }

    /// The object that was renamed.
    pub struct Renamed {
        /// The old path.
        src: String,
        /// The new path.
        dst: String,
        /// Always true; a failure is returned as an error.
        ok: bool,
    }

    /// Sets protection bits.
    pub struct Protect {
        /// The file or drawer.
        path: String,
        /// The raw mask. 1, 2, 4 and 8 deny delete, execute, write and read; 16, 32, 64 and 128 set archive, pure,
        /// script and hold. So 0 is ----rwed.
        bits: u32,
    }

    /// The protection bits that were set.
    pub struct Protected {
        /// The object.
        path: String,
        /// The mask.
        bits: u32,
        /// Always true; a failure is returned as an error.
        ok: bool,
        /// The mask as letters.
        protection: String,
    }

    /// Sets a comment.
    pub struct SetComment {
        /// The file or drawer.
        path: String,
        /// The comment; empty removes it. Most file systems allow 79 characters.
        comment: String,
    }

    /// Sets a date.
    pub struct SetDate {
        /// The file or drawer.
        path: String,
        /// YYYY-MM-DDTHH:MM:SS in the Amiga's local time, from 1978 on. Default: now.
        date: Option<String> = None,
    }

    /// Copies a file or drawer on the Amiga.
    pub struct Copy {
        /// The file or drawer to copy.
        src: String,
        /// The destination. If it is a drawer, a file is copied into it, and a drawer's contents are merged into it.
        dst: String,
        /// Also replace files whose w or d bit is off.
        force: bool = false,
    }

    /// What was copied.
    pub struct Copied {
        /// The source.
        src: String,
        /// The destination.
        dst: String,
        /// Always true; a failure is returned as an error.
        ok: bool,
        /// A one-line summary.
        output: String,
        /// How many files were copied.
        files: u64,
        /// How many bytes they hold.
        bytes: u64,
        /// How many of those files had the same content already, and were not written again.
        unchanged: u64 = 0,
        /// How many objects were left out: the daemon's own files, and hard links to drawers.
        left_out: u64 = 0,
        /// Whether it can be undone.
        undo: Inline<Undoable> = Inline::<Undoable>::default(),
    }

    /// Asks for a hash.
    pub struct Hash {
        /// The file.
        path: String,
        /// sha256, or the cheaper xxh64.
        algo: String = String::from("sha256"),
        /// Hash only this many bytes from the start.
        length: Option<u64> = None,
    }

    /// A file's hash.
    pub struct Hashed {
        /// The file.
        path: String,
        /// The algorithm.
        algo: String,
        /// The hash in lower-case hexadecimal.
        hash: String,
        /// How many bytes were hashed.
        size: u64,
    }

    /// Flushes a volume's buffers to the disk.
    pub struct Sync {
        /// Any path on the volume.
        path: String = String::from("SYS:"),
    }

    /// The result of a flush.
    pub struct Synced {
        /// The path.
        path: String,
        /// False if the file system cannot flush on request.
        flushed: bool,
    }
}
