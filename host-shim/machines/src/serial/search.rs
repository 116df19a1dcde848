//! Searching a growing log for a pattern.

use protocol::{Error, Result};
use regex::{Regex, RegexBuilder};

use super::text::text_of;
use crate::serial_log::RotatingLog;

const MAX_PATTERN_BYTES: usize = 1024;
/// How far each step goes back into what was already searched. A match of up to this length is sure to be found.
const OVERLAP: u64 = 4096;
/// How much of the log one step reads.
const STEP: u64 = 64 << 10;

/// An incremental search for a regular expression.
pub struct LogSearch {
    pattern: Regex,
    /// No match starts before this offset.
    pub start: u64,
    /// How far the log has been searched.
    pub reached: u64,
}

/// The result of one step of a search.
pub enum SearchStep {
    /// The pattern matches at these offsets.
    Found(std::ops::Range<u64>),
    /// No match yet, and the log has more to search.
    Behind,
    /// No match up to the end of the log.
    AtEnd,
}

impl LogSearch {
    pub fn new(pattern: &str, is_literal: bool) -> Result<Self> {
        if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::invalid("pattern", format!("A pattern must have 1 to {MAX_PATTERN_BYTES} bytes")));
        }
        let expression = if is_literal { regex::escape(pattern) } else { pattern.into() };
        let pattern = RegexBuilder::new(&expression).multi_line(true).crlf(true).build().map_err(|error| {
            Error::invalid("pattern", format!("The pattern is not a valid regular expression: {error}"))
                .hint("Pass literal: true to look for it as it is")
        })?;
        Ok(Self { pattern, start: 0, reached: 0 })
    }

    pub fn start_at(&mut self, offset: u64) {
        self.start = offset;
        self.reached = offset;
    }

    /// Searches the next part of the log.
    pub fn step(&mut self, log: &RotatingLog) -> Result<SearchStep> {
        let from = self.reached.saturating_sub(OVERLAP).max(self.start);
        // Read one byte earlier too, so that `^` and `\b` can see whether a line or a word starts at `from`.
        let excerpt = log.read(from.saturating_sub(1), STEP)?;
        if excerpt.end < self.reached {
            // The log was emptied.
            self.start_at(0);
            return Ok(SearchStep::Behind);
        }
        self.reached = excerpt.next_offset();
        let text = text_of(&excerpt.bytes);
        // That extra byte is only context: the search starts after it.
        let context = if excerpt.offset < from { text.chars().next().map_or(0, char::len_utf8) } else { 0 };
        let offset_of = |index: usize| excerpt.offset + text[..index].chars().count() as u64;
        let is_behind = self.reached < excerpt.end;
        // A match that touches the end of this part may continue, or match `$` only because of the cut. Leave it to the
        // next step, which sees all of it.
        let is_settled = |found: &regex::Match<'_>| {
            !is_behind || found.end() < text.len() || offset_of(found.start()) + OVERLAP < self.reached
        };
        Ok(match self.pattern.find_at(&text, context).filter(is_settled) {
            Some(found) => SearchStep::Found(offset_of(found.start())..offset_of(found.end())),
            None if is_behind => SearchStep::Behind,
            None => SearchStep::AtEnd,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_of_4096_bytes_is_found_however_it_arrives_and_a_longer_one_can_be_missed() {
        let is_found = [4096, 4098].map(|length| {
            let folder = tempfile::tempdir().unwrap();
            let log = RotatingLog::at(folder.path().join("a.log"));
            let (mut writer, mut search) = (log.writer(1 << 20).unwrap(), LogSearch::new("<x+>", false).unwrap());
            writer.append(format!("<{}", "x".repeat(length - 2)).as_bytes()).unwrap();
            assert!(matches!(search.step(&log).unwrap(), SearchStep::AtEnd));
            writer.append(b">").unwrap();
            matches!(search.step(&log).unwrap(), SearchStep::Found(_))
        });
        assert_eq!(is_found, [true, false]);
    }
}
