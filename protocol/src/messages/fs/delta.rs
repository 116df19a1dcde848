//! The `fs` messages for delta transfers, which send only what differs between two files. [`crate::delta`] has the
//! format of their streams.

use alloc::string::String;
use alloc::vec::Vec;

use super::{Prefix, Stamp};
use crate::record;

record! {
    /// A byte range of a file.
    pub struct Range {
        /// The offset of its first byte.
        offset: u64,
        /// Its length in bytes.
        length: u64,
    }

    /// Asks for the signature of each complete block of a file. They come as the call's stream.
    pub struct GetSignatures {
        /// The file.
        path: String,
        /// The block size in bytes, from 64 to 65536.
        block: u32 = 4096,
        /// Up to 2000 ranges, each cut into blocks from its own start. Empty means the whole file.
        ranges: Vec<Range> = Vec::<Range>::new(),
    }

    /// The file whose signatures were sent.
    pub struct Signed {
        /// Its length.
        size: u64,
        /// Its xxHash64, if all of it was read.
        xxh64: Option<u64>,
    }

    /// Asks for ranges of a file. They come one after the other as the call's stream.
    pub struct ReadRanges {
        /// The file.
        path: String,
        /// Up to 2000 ranges.
        ranges: Vec<Range> = Vec::<Range>::new(),
    }

    /// The reply once the ranges have been sent.
    pub struct RangesRead {}

    /// Replaces a file with new content, built from the old content and the patch steps in the stream.
    pub struct Patch {
        /// The file.
        path: String,
        /// The length of the new content.
        size: u64,
        /// The xxHash64 of the new content.
        xxh64: u64,
        /// The part that an interrupted attempt has built already. The steps build the rest.
        resume: Option<Prefix> = None,
        /// The file's new attributes. By default it keeps its own, as with fs.write.
        attributes: Option<NewAttributes> = None,
        /// Replace it even if its w or d bit is off.
        force: bool = false,
        /// A SHA-256 that the new content must also match when it is read back.
        sha256: Option<String> = None,
    }

    /// The attributes to give a file.
    pub struct NewAttributes {
        /// Its protection bits.
        bits: u32,
        /// Its date; null means now.
        date: Option<Stamp>,
        /// Its comment.
        comment: String,
    }
}
