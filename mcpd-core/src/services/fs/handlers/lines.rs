//! Reading a text file by lines.

use alloc::string::String;
use alloc::vec::Vec;

use memchr::{memchr, memchr_iter, memrchr, memrchr_iter};
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{Encoding, ReadText, Text};
use protocol::{Error, Result};

use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::runtime::worker::Context;
use crate::runtime::{charsets, files};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::{access, version};

/// The extra bytes read beyond `max_bytes`, which show whether cutting there would split a line or a character.
const LOOKAHEAD_BYTES: usize = 3;

/// Whether a call that asks for this encoding reads these bytes as UTF-8.
pub(super) fn is_utf8(bytes: &[u8], asked: Encoding) -> bool {
    asked == Encoding::UTF_8 || (asked == Encoding::AUTO && !bytes.is_ascii() && str::from_utf8(bytes).is_ok())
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
            read_lines(context, &path, start_line, check_range("lines", request.lines, 1..=u32::MAX)?, max_bytes)?
        }
    };

    let LinesRead { bytes, start_line, has_more, truncated, total_size } = excerpt;
    let lines = bytes.split_inclusive(|byte| *byte == b'\n').count().max(truncated.into()) as u32;
    let next_line = start_line.filter(|_| has_more).map(|start| start + u64::from(lines));
    let (text, encoding) = decode(&bytes, request.encoding, &charsets::named(context.os, request.encoding)?)?;
    Ok(Text { path: request.path, text, start_line, lines, next_line, truncated, total_size, encoding, version })
}

/// Reads up to `lines` lines from `start_line` on. At `max_bytes` it cuts after a whole line, or else a whole
/// character.
fn read_lines(
    context: &mut Context<'_>,
    path: &Path,
    start_line: u64,
    lines: u32,
    max_bytes: usize,
) -> Result<LinesRead> {
    let mut blocks = BlockReader::open(context.os, path, u64::MAX)?;
    let mut to_skip = start_line - 1;
    let mut skipped_bytes = 0;
    let mut bytes = Vec::new();
    let mut line_ends = 0;
    while line_ends < lines as usize && bytes.len() < max_bytes + LOOKAHEAD_BYTES {
        let Some(mut block) = blocks.next_block()? else { break };
        while to_skip > 0 && !block.is_empty() {
            let end = match memchr(b'\n', block) {
                Some(line_end) => {
                    to_skip -= 1;
                    line_end + 1
                }
                None => block.len(),
            };
            block = &block[end..];
            skipped_bytes += end as u64;
        }
        let wanted = &block[..block.len().min(max_bytes + LOOKAHEAD_BYTES - bytes.len())];
        line_ends += memchr_iter(b'\n', wanted).count();
        bytes.extend_from_slice(wanted);
        context.checkpoint(blocks.done, Some(blocks.total))?;
    }

    let asked_end = memchr_iter(b'\n', &bytes).nth(lines as usize - 1).map_or(bytes.len(), |end| end + 1);
    let truncated = asked_end > max_bytes;
    let end = if truncated { memrchr(b'\n', &bytes[..max_bytes]).map(|end| end + 1) } else { Some(asked_end) };
    bytes.truncate(end.unwrap_or_else(|| text::character_around(&bytes, max_bytes).start));
    let has_more = skipped_bytes + (bytes.len() as u64) < blocks.total;
    Ok(LinesRead { bytes, start_line: Some(start_line), has_more, truncated, total_size: blocks.total })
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

    let start_line = (offset == 0).then(|| 1 + memchr_iter(b'\n', &bytes[..first]).count() as u64);
    bytes.drain(..first);
    Ok(LinesRead { bytes, start_line, has_more: false, truncated: found < lines && earliest > 0, total_size })
}
