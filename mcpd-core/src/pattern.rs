//! The patterns that a search takes for names.

use alloc::vec::Vec;

use protocol::{Error, Result};

use crate::text;

const LONGEST: usize = 255;

/// Text in which `#?` and `*` stand for anything, and `?` for one character.
pub struct NamePattern(Vec<u8>);

impl NamePattern {
    pub fn parse(parameter: &str, pattern: &str) -> Result<Self> {
        let bytes = text::encode(parameter, &pattern.replace("#?", "*"))?;
        if bytes.len() > LONGEST || pattern.contains([':', '/', '|']) {
            let message = alloc::format!("A pattern is one name of at most {LONGEST} characters, with no alternatives");
            return Err(Error::invalid(parameter, message).hint("Put the drawer in `path`, and use only #?, * and ?"));
        }
        Ok(Self(bytes.into_iter().map(text::fold).collect()))
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        let fits = |part: &[u8], text: &[u8]| {
            part.iter().zip(text).all(|(want, have)| *want == b'?' || *want == text::fold(*have))
        };
        let mut parts = self.0.split(|byte| *byte == b'*');
        let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
        let Some(last) = last else { return first.len() == name.len() && fits(first, name) };
        let Some(end) = name.len().checked_sub(last.len()).filter(|end| *end >= first.len()) else { return false };
        // The earliest place of each middle part leaves the most room for the rest, so nothing is tried twice.
        let middle = parts.filter(|part| !part.is_empty()).try_fold(&name[first.len()..end], |rest, part| {
            rest.windows(part.len()).position(|window| fits(part, window)).map(|start| &rest[start + part.len()..])
        });
        fits(first, name) && fits(last, &name[end..]) && middle.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
