//! The `fs` messages that read, edit and search text files on the Amiga.

use alloc::string::String;
use alloc::vec::Vec;

use super::fs::Undoable;
use crate::wire::Inline;
use crate::{named, record};

named! {
    /// How a file's bytes are read as characters.
    pub enum Encoding {
        /// UTF-8 if the bytes are valid UTF-8 and not plain ASCII; otherwise the Amiga's own set.
        AUTO = 0 "auto",
        /// ISO-8859-1, for Western Europe.
        LATIN_1 = 1 "latin-1",
        /// UTF-8, which is usual for source code from a PC.
        UTF_8 = 2 "utf-8",
        /// The set that the Amiga's Locale preferences choose.
        SYSTEM = 3 "system",
        /// For Central Europe. From here on the numbers are IANA's, as on AmigaOS.
        ISO_8859_2 = 5 "iso-8859-2",
        /// Greek.
        ISO_8859_7 = 10 "iso-8859-7",
        /// Turkish.
        ISO_8859_9 = 12 "iso-8859-9",
        /// Latin-1 with a euro sign.
        ISO_8859_15 = 111 "iso-8859-15",
        /// For South-Eastern Europe.
        ISO_8859_16 = 112 "iso-8859-16",
        /// Russian. It is not Windows-1251.
        AMIGA_1251 = 2104 "amiga-1251",
    }
}

record! {
    /// Asks for [`Characters`].
    pub struct GetCharset {
        /// The character set to describe.
        encoding: Encoding,
    }

    /// An 8-bit character set. Up to byte 160 each is Latin-1.
    pub struct Characters {
        /// Its IANA number.
        number: u32,
        /// The characters of the bytes from 161 to 255.
        upper: String,
    }

    /// Asks for a [`FileEncoding`].
    pub struct GetEncoding {
        /// The file, which need not exist.
        path: String,
    }

    /// The encoding that text for a file should have.
    pub struct FileEncoding {
        /// utf-8 if the whole file is valid UTF-8 and not plain ASCII; otherwise system.
        encoding: Encoding,
    }
}

record! {
    /// Asks for [`Text`].
    pub struct ReadText {
        /// The file.
        path: String,
        /// The first line to return, counted from 1.
        start_line: u64 = 1,
        /// The most lines to return.
        lines: u32 = 2000,
        /// Return this many lines from the end instead. It is fast on a file of any size.
        tail: Option<u32> = None,
        /// The most to return, up to 1048576 bytes.
        max_bytes: u32 = 65_536,
        /// auto is UTF-8 if the bytes are valid UTF-8, else the Amiga's own set.
        encoding: Encoding = Encoding::AUTO,
    }

    /// Some lines of a file.
    pub struct Text {
        /// The file.
        path: String,
        /// The lines, with their line endings as they are in the file.
        text: String,
        /// The number of the first line; null for the tail of a file that was not read from its start.
        start_line: Option<u64>,
        /// How many lines are returned.
        lines: u32,
        /// The start_line for the next call; null at the end of the file.
        next_line: Option<u64>,
        /// Whether max_bytes cut the result short. A single longer line is cut too; fs_read returns all of it.
        truncated: bool,
        /// The length of the whole file.
        total_size: u64,
        /// The encoding that was used.
        encoding: Encoding,
        /// A token for the file's current state, for if_version.
        version: Option<String> = None,
    }

    /// Replaces text.
    pub struct Edit {
        /// The file, of at most 8 MiB.
        path: String,
        /// The exact text to replace. It must occur once, unless replace_all is true. If all of the file's lines end in
        /// CRLF, a newline here and in new_text means CRLF.
        old_text: String,
        /// The replacement.
        new_text: String,
        /// Replace every occurrence.
        replace_all: bool = false,
        /// auto is UTF-8 if the file is valid UTF-8, else the Amiga's own set.
        encoding: Encoding = Encoding::AUTO,
        /// Edit only if the file still has this version from fs_read_text.
        if_version: Option<String> = None,
    }

    /// An edited file.
    pub struct Edited {
        /// The file.
        path: String,
        /// How many places were changed.
        replacements: u64,
        /// The line number of the first change.
        line: u64,
        /// The file's new length.
        size: u64,
        /// The encoding that was used.
        encoding: Encoding,
        /// Whether it can be undone.
        undo: Inline<Undoable> = Inline::<Undoable>::default(),
        /// Its new version, if the call gave if_version.
        version: Option<String> = None,
    }

    /// Searches for file names, for text in files, or both.
    pub struct Search {
        /// The drawer to search, or one file.
        path: String,
        /// A pattern for whole names, in any letter case: #? or * is any text, and ? is one character.
        name: Option<String> = None,
        /// Literal text to find within one line of a file, as UTF-8 or in `encoding`.
        text: Option<String> = None,
        /// Whether the letter case of `text` matters.
        case_sensitive: bool = false,
        /// How many levels of drawers to search, up to 128. Links are not followed.
        max_depth: u32 = 16,
        /// How many matches to skip: the previous page's next_offset.
        offset: u64 = 0,
        /// The most matches on one page, up to 1000.
        limit: u32 = 100,
        /// The character set of files that are not UTF-8.
        encoding: Encoding = Encoding::SYSTEM,
    }

    /// One page of matches.
    pub struct Matches {
        /// An entry for each matching line or, without `text`, for each matching name.
        matches: Vec<Match>,
        /// Whether there may be more: on the next page, or below max_depth.
        truncated: bool,
        /// The offset of the next page, if there is one.
        next_offset: Option<u64>,
        /// How many files and drawers could not be read.
        unreadable: u64,
        /// How many drawers were not searched because of max_depth.
        too_deep: u64,
    }

    /// One match.
    pub struct Match {
        /// The file or drawer.
        path: String,
        /// The number of the line.
        line: Option<u64> = None,
        /// Up to 200 bytes of the line, around the match.
        text: Option<String> = None,
    }
}
