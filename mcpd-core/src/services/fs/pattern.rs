//! What a search looks for: patterns for names, and text inside lines.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use amiga_bulk::text::{Finder, find_non_ascii};
use memchr::{memchr, memrchr};
use protocol::amiga::charset::{self, Charset};
use protocol::{Error, Result};

use crate::base::text;

const MAX_PATTERN_BYTES: usize = 255;
pub const MAX_NEEDLE_BYTES: usize = 1000;

/// A pattern for a whole name, in any letter case. `#?` and `*` stand for any text, and `?` for one character.
pub struct NamePattern(Vec<u8>);

impl NamePattern {
    pub fn parse(parameter: &str, pattern: &str) -> Result<Self> {
        let bytes = text::encode(parameter, &pattern.replace("#?", "*"))?;
        if bytes.len() > MAX_PATTERN_BYTES || pattern.contains([':', '/', '|']) {
            let message =
                alloc::format!("A pattern is one name of at most {MAX_PATTERN_BYTES} characters, with no alternatives");
            return Err(Error::invalid(parameter, message).hint("Put the drawer in `path`, and use only #?, * and ?"));
        }
        Ok(Self(bytes.into_iter().map(charset::fold).collect()))
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        let fits = |part: &[u8], text: &[u8]| {
            part.iter().zip(text).all(|(want, have)| *want == b'?' || *want == charset::fold(*have))
        };

        // The text before the first `*` must start the name, and the text after the last must end it.
        let mut parts = self.0.split(|byte| *byte == b'*');
        let first = parts.next().unwrap_or_default();
        let Some(last) = parts.next_back() else { return first.len() == name.len() && fits(first, name) };
        if name.len() < first.len() + last.len() {
            return false;
        }
        let end = name.len() - last.len();

        // The earliest match of each middle part leaves the most room for the rest, so no backtracking is needed.
        let mut rest = &name[first.len()..end];
        for part in parts.filter(|part| !part.is_empty()) {
            let Some(start) = rest.windows(part.len()).position(|window| fits(part, window)) else { return false };
            rest = &rest[start + part.len()..];
        }
        fits(first, name) && fits(last, &name[end..])
    }
}

/// Text to find in a line that may be in UTF-8 or in an 8-bit set.
pub struct Needle {
    /// The text to find, in lower case unless the search is case-sensitive.
    text: String,
    case_sensitive: bool,
    pub charset: Charset,
    /// Finds the text if it is ASCII, and so has the same bytes in every encoding.
    ascii: Option<Finder>,
}

impl Needle {
    pub fn parse(parameter: &str, text: &str, case_sensitive: bool, charset: Charset) -> Result<Self> {
        if text.contains('\n') || text.len() > MAX_NEEDLE_BYTES {
            let message = alloc::format!("`{parameter}` must be one line of at most {MAX_NEEDLE_BYTES} bytes");
            return Err(Error::invalid(parameter, message));
        }
        let text: String = text.chars().map(|character| fold(character, case_sensitive)).collect();
        let ascii = text.is_ascii().then(|| Finder::new(text.as_bytes(), !case_sensitive));
        Ok(Self { text, case_sensitive, charset, ascii })
    }

    /// The byte offset of the text's first occurrence in these lines.
    pub fn find(&self, lines: &[u8]) -> Option<usize> {
        if let Some(finder) = &self.ascii {
            return finder.find(lines);
        }
        // A line is examined only if it has the end of the text, from the first character beyond ASCII on.
        let ending = self.text.trim_start_matches(|character: char| character.is_ascii());
        let mut offset = 0;
        loop {
            offset += find_non_ascii(&lines[offset..])?;
            if !self.starts_with(&lines[offset..], ending) {
                offset += text::first_character(&lines[offset..], &self.charset)?.1;
                continue;
            }
            let line = line_around(lines, offset);
            if let Some(found) = self.find_by_characters(&lines[line.clone()]) {
                return Some(line.start + found);
            }
            offset = line.end;
        }
    }

    /// Tries the start of each character in turn.
    fn find_by_characters(&self, line: &[u8]) -> Option<usize> {
        let mut offset = 0;
        while !self.starts_with(&line[offset..], &self.text) {
            let (_, length) = text::first_character(&line[offset..], &self.charset)?;
            offset += length;
        }
        Some(offset)
    }

    fn starts_with(&self, mut bytes: &[u8], text: &str) -> bool {
        for wanted in text.chars() {
            match text::first_character(bytes, &self.charset) {
                Some((found, length)) if fold(found, self.case_sensitive) == wanted => bytes = &bytes[length..],
                _ => return false,
            }
        }
        true
    }
}

/// The range of the line that has the byte at `offset`, without its line feed.
pub fn line_around(lines: &[u8], offset: usize) -> Range<usize> {
    let start = memrchr(b'\n', &lines[..offset]).map_or(0, |end| end + 1);
    start..memchr(b'\n', &lines[offset..]).map_or(lines.len(), |end| offset + end)
}

fn fold(character: char, case_sensitive: bool) -> char {
    if case_sensitive { character } else { character.to_lowercase().next().unwrap_or(character) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_by_characters_and_not_by_bytes() {
        let find = |needle, line: &[u8]| Needle::parse("text", needle, false, Charset::LATIN_1).unwrap().find(line);
        assert_eq!(find("ärger über", "é Ärger Über".as_bytes()), Some(3));
        assert_eq!(find("ärger über", b"\xe9 \xc4rger \xdcber"), Some(2));
        assert_eq!(find("привет", "Привет".as_bytes()), Some(0));
        for (needle, line) in [("ã", "café"), ("ñ", "Привет"), ("â", "—"), ("ß", "class")] {
            assert_eq!(find(needle, line.as_bytes()), None, "{needle}");
        }
    }

    #[test]
    fn skipping_to_characters_beyond_ascii_finds_what_trying_each_character_finds() {
        let pieces = ["k", "\u{212a}", "ä", "Ä", "å", "\u{212b}", "\n"].map(str::as_bytes);
        let pieces = [&pieces[..], &[b"\xc4", b"\xc3", b"\xa4"]].concat();
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..5000 {
            let lines: Vec<u8> = (0..30).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            let wanted = ["kä", "äk", "kkå", "¤", "Ä"][random.usize(..5)];
            let needle = Needle::parse("text", wanted, random.bool(), Charset::LATIN_1).unwrap();
            assert_eq!(needle.find(&lines), needle.find_by_characters(&lines), "{wanted} in {lines:x?}");
            found += usize::from(needle.find(&lines).is_some());
        }
        assert!((1000..4500).contains(&found), "{found}");
    }

    #[test]
    fn whole_names_match_in_any_case() {
        let cases = [
            ("#?.C", "main.c", true),
            ("*.c", "main.cc", false),
            ("É?é", "éxÉ", true),
            ("main", "main.c", false),
            ("a*b**c", "aXbYbc", true),
            ("ab*ba", "aba", false),
            ("*", "", true),
            ("(a)[b]~", "(a)[b]~", true),
        ];
        for (pattern, name, expected) in cases {
            let name = text::encode("name", name).unwrap();
            assert_eq!(NamePattern::parse("name", pattern).unwrap().matches(&name), expected, "{pattern}");
        }
    }
}
