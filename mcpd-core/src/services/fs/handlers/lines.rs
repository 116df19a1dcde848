//! Reading a text file by lines.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use amiga_bulk::text::{count_line_feeds, is_utf8_beyond_ascii};
use memchr::{memchr_iter, memrchr, memrchr_iter};
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{Encoding, ReadText, Text};
use protocol::{Error, Result};
use xxhash_rust::xxh64::xxh64;

use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::runtime::tables::bookmarks::LinePosition;
use crate::runtime::worker::Context;
use crate::runtime::{charsets, files};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::{access, version};

/// The extra bytes read beyond `max_bytes`, which show whether cutting there would split a line or a character.
const LOOKAHEAD_BYTES: usize = 3;

/// Whether a call that asks for this encoding reads these bytes as UTF-8.
pub(super) fn is_utf8(bytes: &[u8], asked: Encoding) -> bool {
    asked == Encoding::UTF_8 || (asked == Encoding::AUTO && is_utf8_beyond_ascii(bytes))
}

/// Decodes bytes, and returns the text with the encoding that was used. `charset` is the one that `asked` names.
pub fn decode(bytes: &[u8], asked: Encoding, charset: &Charset) -> Result<(String, Encoding)> {
    if !is_utf8(bytes, asked) {
        return Ok((charset.decode(bytes), charset.encoding()));
    }
    let not_utf8 = |_| Error::invalid("encoding", "The text is not valid UTF-8").hint("Leave out `encoding`");
    Ok((str::from_utf8(bytes).map_err(not_utf8)?.into(), Encoding::UTF_8))
}

/// The lines selected from a file, not yet decoded.
struct LinesRead {
    bytes: Vec<u8>,
    /// How many line feeds those bytes have.
    line_ends: usize,
    /// The number of the first line. It is unknown for a tail that was read without the start of the file.
    start_line: Option<u64>,
    /// Whether the file goes on after these lines.
    has_more: bool,
    /// Whether `max_bytes` cut off some of the requested lines.
    truncated: bool,
    total_size: u64,
}

pub fn read_text(context: &mut Context<'_>, request: ReadText) -> Result<Text> {
    let max_bytes = check_range("max_bytes", request.max_bytes, 1..=limits::OUTPUT_PER_CALL)? as usize;
    context.need_memory(limits::TRANSFER_BUDGET + 4 * max_bytes as u64)?;
    let path = access::admit_to_read(context, "path", &request.path)?;
    // The version is taken before reading, so that a write in between makes a later `if_version` fail.
    let version = version::token(context, &path).ok();
    let excerpt = match request.tail {
        Some(_) if request.start_line != 1 => {
            return Err(Error::invalid("tail", "Give `tail` or `start_line`, not both"));
        }
        Some(lines) => read_tail(context, &path, check_range("tail", lines, 1..=u32::MAX)? as usize, max_bytes)?,
        None => {
            let start_line = check_range("start_line", request.start_line, 1..=u64::MAX)?;
            let lines = check_range("lines", request.lines, 1..=u32::MAX)?;
            read_page(context, &path, version.as_deref(), start_line, lines, max_bytes)?
        }
    };

    let LinesRead { bytes, line_ends, start_line, has_more, truncated, total_size } = excerpt;
    let has_open_line = bytes.last().is_some_and(|last| *last != b'\n');
    let lines = (line_ends + usize::from(has_open_line)).max(truncated.into()) as u32;
    let next_line = start_line.filter(|_| has_more).map(|start| start + u64::from(lines));
    let (text, encoding) = decode(&bytes, request.encoding, &charsets::named(context.os, request.encoding)?)?;
    Ok(Text { path: request.path, text, start_line, lines, next_line, truncated, total_size, encoding, version })
}

/// Like [`read_lines`], but starts where the caller's last page ended if this is the next page of the same version.
fn read_page(
    context: &mut Context<'_>,
    path: &Path,
    version: Option<&str>,
    start_line: u64,
    lines: u32,
    max_bytes: usize,
) -> Result<LinesRead> {
    let caller = context.caller().unwrap_or_default();
    let query =
        version.map(|version| xxh64(format!("{}\n{}\n{path}\n{version}", caller.key, caller.client).as_bytes(), 0));
    let mut from = LinePosition::START;
    if let Some(query) = query.filter(|_| start_line > 1)
        && let Some(bookmark) = context.tables(move |tables| tables.text_bookmarks.take(query))
        && bookmark.line == start_line
    {
        from = bookmark;
    }

    let (read, end) = read_lines(context, path, from, start_line, lines, max_bytes)?;
    if let Some(query) = query
        && read.has_more
        && read.bytes.ends_with(b"\n")
    {
        let next = LinePosition { offset: end, line: start_line + read.line_ends as u64 };
        context.tables(move |tables| tables.text_bookmarks.put(query, next));
    }
    Ok(read)
}

/// Reads up to `lines` lines from `start_line` on, which it looks for from the position `from`. At `max_bytes` it cuts
/// after a whole line, or else a whole character. Also returns the offset at which the lines end.
fn read_lines(
    context: &mut Context<'_>,
    path: &Path,
    from: LinePosition,
    start_line: u64,
    lines: u32,
    max_bytes: usize,
) -> Result<(LinesRead, u64)> {
    let mut blocks = BlockReader::open(context.os, path, u64::MAX)?;
    blocks.skip_to(from.offset)?;
    let mut to_skip = start_line - from.line;
    let mut skipped_bytes = from.offset;
    let mut bytes = Vec::new();
    let mut line_ends = 0;
    while line_ends < lines as usize && bytes.len() < max_bytes + LOOKAHEAD_BYTES {
        let Some(block) = blocks.next_block()? else { break };
        let (skipped, missing) = skip_lines(block, to_skip);
        let block = &block[skipped..];
        skipped_bytes += skipped as u64;
        to_skip = missing;
        let wanted = &block[..block.len().min(max_bytes + LOOKAHEAD_BYTES - bytes.len())];
        let (taken, lacking) = skip_lines(wanted, u64::from(lines) - line_ends as u64);
        line_ends = lines as usize - lacking as usize;
        bytes.extend_from_slice(&wanted[..taken]);
        context.checkpoint(blocks.done, Some(blocks.total))?;
    }

    let truncated = bytes.len() > max_bytes;
    let end = if truncated { memrchr(b'\n', &bytes[..max_bytes]).map(|end| end + 1) } else { Some(bytes.len()) };
    let end = end.unwrap_or_else(|| text::character_around(&bytes, max_bytes).start);
    line_ends -= count_line_feeds(&bytes[end..]);
    bytes.truncate(end);
    let (end, total_size) = (skipped_bytes + end as u64, blocks.total);
    let has_more = end < total_size;
    Ok((LinesRead { bytes, line_ends, start_line: Some(start_line), has_more, truncated, total_size }, end))
}

/// Passes up to `lines` line ends. Returns the offset reached, and how many line ends were missing.
fn skip_lines(bytes: &[u8], mut lines: u64) -> (usize, u64) {
    /// Counting is much quicker than finding each line end, so those are found only in the last piece of this size.
    const PIECE_BYTES: usize = 2048;
    if lines == 0 {
        return (0, 0);
    }
    for (number, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
        let count = count_line_feeds(piece) as u64;
        if count >= lines
            && let Some(end) = memchr_iter(b'\n', piece).nth(lines as usize - 1)
        {
            return (number * PIECE_BYTES + end + 1, 0);
        }
        lines -= count;
    }
    (bytes.len(), lines)
}

/// Reads the last `lines` lines, or as many of them as fit into `max_bytes`.
fn read_tail(context: &Context<'_>, path: &Path, lines: usize, max_bytes: usize) -> Result<LinesRead> {
    let size = context.os.examine(path).or_cannot("read", path)?.size;
    let offset = size.saturating_sub((max_bytes + LOOKAHEAD_BYTES) as u64);
    let (mut bytes, total_size) = files::read_range(context.os, path, offset, size - offset)?;

    // Go backwards over the starts of lines. A line end in the last byte starts no line.
    let earliest = bytes.len().saturating_sub(max_bytes);
    let inner_ends = memrchr_iter(b'\n', &bytes[..bytes.len().saturating_sub(1)]);
    let starts = inner_ends.map(|end| end + 1).chain([0]).take_while(|start| *start >= earliest);
    let mut found = 0;
    let mut first_line_start = None;
    for start in starts.take(lines) {
        found += 1;
        first_line_start = Some(start);
    }
    // If not even the last line fits, start at a whole character within it.
    let first = first_line_start.unwrap_or_else(|| text::character_around(&bytes, earliest).end);

    let start_line = (offset == 0).then(|| 1 + count_line_feeds(&bytes[..first]) as u64);
    bytes.drain(..first);
    let (line_ends, truncated) = (count_line_feeds(&bytes), found < lines && earliest > 0);
    Ok(LinesRead { bytes, line_ends, start_line, has_more: false, truncated, total_size })
}
