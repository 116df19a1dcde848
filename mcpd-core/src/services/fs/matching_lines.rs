//! Finding the lines of a file that contain a text, while the file is read in blocks.

use alloc::vec::Vec;

use amiga_bulk::text::{count_line_feeds, find_byte};
use memchr::memrchr;

use super::pattern::{MAX_NEEDLE_BYTES, Needle, line_around};
use crate::base::text;
use crate::runtime::tables::bookmarks::LinePosition;

/// How much of a matching line is returned.
const MAX_EXCERPT_BYTES: usize = 200;
/// How much of a long line's excerpt comes before the match.
const EXCERPT_LEAD_BYTES: usize = 80;
/// How much of a line that goes on in the next block is kept and searched again with that block.
const CARRIED_BYTES: usize = 4 * MAX_NEEDLE_BYTES + MAX_EXCERPT_BYTES;

/// Takes a matching line's excerpt, and a position from which a search finds that line first. Returns whether to go on.
pub type OnMatch<'a> = &'a mut dyn FnMut(&[u8], LinePosition) -> bool;

/// The search of one file.
pub struct MatchingLines<'a> {
    needle: &'a Needle,
    /// The end of the last block's unfinished line.
    carried: Vec<u8>,
    /// Where the bytes that are searched next start, including those that are carried.
    position: LinePosition,
    /// The last line that has matched, so that a line in several blocks is reported once.
    last_reported: u64,
}

impl<'a> MatchingLines<'a> {
    pub fn new(needle: &'a Needle, position: LinePosition) -> Self {
        Self { needle, carried: Vec::new(), position, last_reported: 0 }
    }

    /// Searches the next block, until `on_match` says to stop.
    pub fn search_block(&mut self, mut block: &[u8], is_last: bool, on_match: OnMatch<'_>) {
        // Only the rest of the unfinished line is copied. The other lines are searched where they are.
        if !self.carried.is_empty() {
            let (rest_of_line, others) = block.split_at(find_byte(block, b'\n').map_or(block.len(), |end| end + 1));
            let mut line = core::mem::take(&mut self.carried);
            line.extend_from_slice(rest_of_line);
            if !self.search_lines(&line, is_last && others.is_empty(), on_match) || others.is_empty() {
                return;
            }
            block = others;
        }
        self.search_lines(block, is_last, on_match);
    }

    /// Reports the matches, and carries the end of an unfinished line. Returns whether to go on.
    fn search_lines(&mut self, lines: &[u8], is_last: bool, on_match: OnMatch<'_>) -> bool {
        // A short line that goes on in the next block is searched when it is whole.
        let tail = lines.len().saturating_sub(CARRIED_BYTES + 1);
        let short_line = match memrchr(b'\n', &lines[tail..]) {
            _ if is_last => None,
            Some(end) => Some(tail + end + 1),
            None => (lines.len() <= CARRIED_BYTES).then_some(0),
        };
        let ready = &lines[..short_line.unwrap_or(lines.len())];

        // `position` is that of `passed`. Lines are counted only as far as a match or the next block needs them.
        let (mut passed, mut searched) = (0, 0);
        while let Some(found) = ready.get(searched..).and_then(|rest| self.needle.find(rest)) {
            let line = line_around(ready, searched + found);
            self.pass(&lines[passed..line.start]);
            if self.last_reported != self.position.line {
                self.last_reported = self.position.line;
                if !on_match(excerpt(&ready[line.clone()], searched + found - line.start), self.position) {
                    return false;
                }
            }
            (passed, searched) = (line.start, line.end + 1);
        }

        if !is_last {
            let kept = short_line.unwrap_or_else(|| text::character_around(lines, lines.len() - CARRIED_BYTES).start);
            self.pass(&lines[passed..kept]);
            self.carried = lines[kept..].to_vec();
        }
        true
    }

    fn pass(&mut self, bytes: &[u8]) {
        self.position.offset += bytes.len() as u64;
        self.position.line += count_line_feeds(bytes) as u64;
    }
}

/// The part of a line around the match at `offset`, cut at whole characters.
fn excerpt(line: &[u8], offset: usize) -> &[u8] {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let start = if line.len() <= MAX_EXCERPT_BYTES {
        0
    } else {
        text::character_around(line, offset.saturating_sub(EXCERPT_LEAD_BYTES)).end
    };
    &line[start..text::character_around(line, line.len().min(start + MAX_EXCERPT_BYTES)).start]
}

#[cfg(test)]
mod tests {
    use protocol::amiga::charset::Charset;

    use super::*;

    /// The matches from a position on, when blocks end at multiples of `size`.
    fn matches(content: &[u8], needle: &Needle, from: LinePosition, size: usize) -> Vec<(Vec<u8>, LinePosition)> {
        let (mut search, mut found, mut start) = (MatchingLines::new(needle, from), Vec::new(), from.offset as usize);
        while start < content.len() {
            let end = content.len().min((start / size + 1) * size);
            search.search_block(&content[start..end], end == content.len(), &mut |excerpt, position| {
                found.push((excerpt.to_vec(), position));
                true
            });
            start = end;
        }
        found
    }

    #[test]
    fn each_matching_line_is_found_once_wherever_blocks_end_and_searches_resume() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let wanted = ["needle", "nädel"][random.usize(..2)];
            let mut content = Vec::new();
            for _ in 0..40 {
                content.extend("x".repeat(random.usize(..12_000) >> random.usize(..12)).bytes());
                content.extend([wanted, "é", "\n", "\r\n"][random.usize(..4)].bytes());
            }
            let needle = Needle::parse("text", wanted, false, Charset::LATIN_1).unwrap();
            let size = random.usize(1000..20_000);
            let found = matches(&content, &needle, LinePosition::START, size);

            let lines = content.split(|byte| *byte == b'\n').zip(1..);
            let expected: Vec<(&[u8], u64)> = lines.filter(|(line, _)| needle.find(line).is_some()).collect();
            assert!(found.iter().map(|(_, at)| at.line).eq(expected.iter().map(|(_, line)| *line)), "seed {seed}");
            for (index, ((shown, position), (line, _))) in found.iter().zip(expected).enumerate() {
                assert!(needle.find(shown).is_some(), "seed {seed}");
                assert!(line.len() > MAX_EXCERPT_BYTES || shown == line.trim_ascii_end(), "seed {seed}");
                assert!(matches(&content, &needle, *position, size) == found[index..], "seed {seed}");
            }
        }
    }
}
