//! Looking for a pattern in a log that grows.

use protocol::{Error, Result};
use regex::{Regex, RegexBuilder};

use super::text::text_of;
use crate::serial_log::Log;

const LONGEST_PATTERN: usize = 1024;
/// So much is searched again with what arrives, which makes it the longest match that is sure to be found.
const OVERLAP: u64 = 4096;
const STEP: u64 = 64 << 10;

pub struct Search {
    pattern: Regex,
    /// No match starts before this offset.
    pub start: u64,
    /// How far the log has been searched.
    pub reached: u64,
}

pub enum Step {
    /// With the offsets of the match.
    Found(std::ops::Range<u64>),
    /// The log has more already.
    Behind,
    AtEnd,
}

impl Search {
    pub fn new(pattern: &str, is_literal: bool) -> Result<Self> {
        if pattern.is_empty() || pattern.len() > LONGEST_PATTERN {
            return Err(Error::invalid("pattern", format!("A pattern has from 1 to {LONGEST_PATTERN} bytes")));
        }
        let expression = if is_literal { regex::escape(pattern) } else { pattern.into() };
        let pattern = RegexBuilder::new(&expression).multi_line(true).crlf(true).build().map_err(|error| {
            Error::invalid("pattern", format!("The pattern is no regular expression: {error}"))
                .hint("Pass literal: true to look for it as it is")
        })?;
        Ok(Self { pattern, start: 0, reached: 0 })
    }

    pub fn start_at(&mut self, offset: u64) {
        (self.start, self.reached) = (offset, offset);
    }

    pub fn step(&mut self, log: &Log) -> Result<Step> {
        let from = self.reached.saturating_sub(OVERLAP).max(self.start);
        // The byte before tells `^` and `\b` whether a line or a word starts here.
        let excerpt = log.read(from.saturating_sub(1), STEP)?;
        if excerpt.end < self.reached {
            // The log was emptied.
            self.start_at(0);
            return Ok(Step::Behind);
        }
        self.reached = excerpt.next_offset();
        let text = text_of(&excerpt.bytes);
        let context = text.chars().next().filter(|_| excerpt.offset < from).map_or(0, char::len_utf8);
        let offset_of = |index: usize| excerpt.offset + text[..index].chars().count() as u64;
        let is_behind = self.reached < excerpt.end;
        // A match that touches the end of a step may go on, or owe its `$` to the cut. The next step sees it whole.
        let is_settled = |found: &regex::Match<'_>| {
            !is_behind || found.end() < text.len() || offset_of(found.start()) + OVERLAP < self.reached
        };
        Ok(match self.pattern.find_at(&text, context).filter(is_settled) {
            Some(found) => Step::Found(offset_of(found.start())..offset_of(found.end())),
            None if is_behind => Step::Behind,
            None => Step::AtEnd,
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
            let log = Log::at(folder.path().join("a.log"));
            let (mut writer, mut search) = (log.writer(1 << 20).unwrap(), Search::new("<x+>", false).unwrap());
            writer.append(format!("<{}", "x".repeat(length - 2)).as_bytes()).unwrap();
            assert!(matches!(search.step(&log).unwrap(), Step::AtEnd));
            writer.append(b">").unwrap();
            matches!(search.step(&log).unwrap(), Step::Found(_))
        });
        assert_eq!(is_found, [true, false]);
    }
}
