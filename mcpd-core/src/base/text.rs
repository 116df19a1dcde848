//! Conversion between the wire's UTF-8 and the Amiga's own [character set](protocol::amiga::charset). It happens
//! nowhere else.

use alloc::borrow::Cow;
use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use protocol::amiga::charset::{Charset, fold};
use protocol::{Error, Result};

use super::charset;

/// The most bytes in one UTF-8 character.
const MAX_UTF8_BYTES: usize = 4;

/// Converts Amiga text to a string. Every byte is a character, so nothing is lost.
pub fn decode(bytes: &[u8]) -> String {
    if bytes.is_empty() {
        return String::new();
    }
    match str::from_utf8(bytes) {
        Ok(ascii) if ascii.is_ascii() => ascii.into(),
        _ => charset::current().decode(bytes),
    }
}

/// Converts a string to Amiga text. The error for a character that the Amiga lacks names `parameter`.
pub fn encode(parameter: &str, text: &str) -> Result<Vec<u8>> {
    if text.is_ascii() {
        // Leave room for the NUL that `encode_c` adds.
        let mut bytes = Vec::with_capacity(text.len() + 1);
        bytes.extend_from_slice(text.as_bytes());
        return Ok(bytes);
    }
    charset::current().encode(parameter, text)
}

/// Like [`encode`], without copying ASCII.
pub fn encode_borrowing<'t>(parameter: &str, text: &'t str) -> Result<Cow<'t, [u8]>> {
    if text.is_ascii() { Ok(Cow::Borrowed(text.as_bytes())) } else { encode(parameter, text).map(Cow::Owned) }
}

/// Like [`encode`], for text that the OS takes as a C string.
pub fn encode_c(parameter: &str, text: &str) -> Result<CString> {
    CString::new(encode(parameter, text)?).map_err(|_| {
        Error::invalid(parameter, format!("`{parameter}` holds a NUL character, which would cut it short"))
    })
}

/// Converts text for the console or the debug output. It never fails: a character that the Amiga lacks becomes `?`.
pub fn encode_for_display(text: &str) -> CString {
    if text.is_ascii()
        && let Ok(unchanged) = CString::new(text)
    {
        return unchanged;
    }
    let charset = charset::current();
    let bytes = text.chars().map(|character| charset.byte(character).filter(|byte| *byte != 0).unwrap_or(b'?'));
    CString::new(bytes.collect::<Vec<u8>>()).unwrap_or_default()
}

/// Whether two names are the same to AmigaDOS.
pub fn same_name(left: &[u8], right: &[u8]) -> bool {
    let is_same_letter = |(left, right): (&u8, &u8)| left == right || fold(*left) == fold(*right);
    // Paths often share a long start, so the last letter is tried first.
    left.len() == right.len()
        && left.last().zip(right.last()).is_none_or(is_same_letter)
        && (left == right || left.iter().zip(right).all(is_same_letter))
}

/// Decodes the first character as UTF-8 if it is valid UTF-8, and otherwise in `charset`. Also returns its length in
/// bytes.
pub fn first_character(bytes: &[u8], charset: &Charset) -> Option<(char, usize)> {
    let start = &bytes[..bytes.len().min(MAX_UTF8_BYTES)];
    match start.utf8_chunks().next()?.valid().chars().next() {
        Some(character) => Some((character, character.len_utf8())),
        None => Some((charset.character(bytes[0]), 1)),
    }
}

/// The range of the UTF-8 character that a cut at offset `cut` would split, or `cut..cut` if it splits none.
pub fn character_around(bytes: &[u8], cut: usize) -> Range<usize> {
    for start in cut.saturating_sub(MAX_UTF8_BYTES - 1)..cut {
        if let Some((_, length)) = first_character(&bytes[start..], &Charset::LATIN_1)
            && start + length > cut
        {
            return start..start + length;
        }
    }
    cut..cut
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_makes_the_round_trip() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(encode("text", &decode(&bytes)), Ok(bytes));
    }

    #[test]
    fn other_characters_are_refused_by_name() {
        assert!(encode("path", "5€").unwrap_err().message.contains("U+20AC"));
        assert!(encode("path", "e\u{301}").unwrap_err().hint.unwrap().contains("NFC"));
    }

    #[test]
    fn accented_letters_fold_but_signs_do_not() {
        assert!(same_name(b"FRAN\xc7AIS", b"fran\xe7ais"));
        assert!(!same_name(b"\xd7", b"\xf7"));
    }
}
