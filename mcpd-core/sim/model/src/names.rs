//! Amiga names, and how they are spelt in a host folder.

use std::ffi::OsStr;

use crate::{IoErr, Result};

/// The longest name of a file or drawer, in bytes.
pub const MAX_NAME: usize = 107;
const MAX_HOST_NAME: usize = 255;

/// Decodes Latin-1 text.
pub fn from_latin1(text: &[u8]) -> String {
    text.iter().copied().map(char::from).collect()
}

/// Encodes text as Latin-1, if all of it can be.
pub fn to_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|c| u8::try_from(c).ok()).collect()
}

/// Whether two names differ at most in case.
pub fn same_name(a: &[u8], b: &[u8]) -> bool {
    a.iter().copied().map(upper).eq(b.iter().copied().map(upper))
}

/// Converts a Latin-1 character to upper case.
pub(crate) fn upper(byte: u8) -> u8 {
    match byte {
        b'a'..=b'z' | 0xE0..=0xF6 | 0xF8..=0xFE => byte - 0x20,
        _ => byte,
    }
}

/// Folds a name to upper case, so that it can be compared without regard to case.
pub(crate) fn fold(name: &[u8]) -> Vec<u8> {
    name.iter().copied().map(upper).collect()
}

/// Whether `part` occurs in `text`, byte for byte.
pub(crate) fn contains(text: &[u8], part: &[u8]) -> bool {
    part.is_empty() || text.windows(part.len()).any(|window| window == part)
}

/// Whether `name` can be the name of a file or drawer.
pub(crate) fn is_valid(name: &[u8]) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && !name.iter().any(|byte| b":/\0".contains(byte))
}

/// Encodes a name, with `%XX` escapes, so that Linux, macOS and Windows all take it for one ordinary path component.
pub(crate) fn to_host(name: &[u8]) -> Result<String> {
    let mut host = String::new();
    for (at, &byte) in name.iter().enumerate() {
        let needs_escape = char::from(byte).is_control()
            || b"<>\"\\|?*%".contains(&byte)
            || (at + 1 == name.len() && b". ".contains(&byte))
            || (at == 0 && is_windows_device(name));
        if needs_escape {
            host.push_str(&format!("%{byte:02X}"));
        } else {
            host.push(char::from(byte));
        }
    }
    if is_valid(name) && host.len() <= MAX_HOST_NAME { Ok(host) } else { Err(IoErr::INVALID_COMPONENT_NAME) }
}

/// Reverses [`to_host`]. A name that it did not write is taken literally, as UTF-8 if Latin-1 cannot hold it.
pub(crate) fn from_host(host: &OsStr) -> Vec<u8> {
    let literal = host.to_str().and_then(to_latin1).unwrap_or_else(|| host.as_encoded_bytes().to_vec());
    if !literal.contains(&b'%') {
        return literal;
    }
    match unescape(&literal) {
        Some(name) if to_host(&name).is_ok_and(|encoded| *host == *encoded) => name,
        _ => literal,
    }
}

/// Decodes the `%XX` escapes. `None` if one is malformed.
fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut pieces = text.split(|&byte| byte == b'%');
    let mut name = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        name.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
        name.extend(rest);
    }
    Some(name)
}

/// Whether Windows reserves this name for a device, as it does `aux.c`.
fn is_windows_device(name: &[u8]) -> bool {
    let stem = fold(name.split(|&byte| byte == b'.').next().unwrap_or_default().trim_ascii_end());
    matches!(
        stem.as_slice(),
        b"CON" | b"PRN" | b"AUX" | b"NUL" | b"CONIN$" | b"CONOUT$" | [b'C', b'O', b'M', _] | [b'L', b'P', b'T', _]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_are_escaped_and_come_back() {
        let cases: [(&[u8], &str); 7] = [
            (b".", "%2E"),
            (b"..", ".%2E"),
            (b"aux.c", "%61ux.c"),
            (b"a\\*\"", "a%5C%2A%22"),
            (b"%2A", "%252A"),
            (b"%attributes", "%25attributes"),
            (b"caf\xE9", "caf\u{e9}"),
        ];
        for (name, host) in cases {
            assert_eq!(to_host(name).unwrap(), host);
            assert_eq!(from_host(host.as_ref()), name);
        }
    }

    #[test]
    fn foreign_names_are_literal() {
        for host in ["100%.txt", "a%2Fb", "%41"] {
            assert_eq!(from_host(host.as_ref()), host.as_bytes());
        }
    }
}
