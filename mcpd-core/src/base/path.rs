//! Absolute AmigaDOS paths.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::fmt;

use amiga_bulk::before_nul;
use protocol::{Error, Result};

use super::text;

/// The most bytes in a path, including its NUL.
pub const MAX_DOS_PATH: usize = 4000;

/// An absolute path, `Volume:drawer/name`, in the Amiga's character set. It has no step up to a parent drawer and no
/// trailing slash.
#[derive(Clone, Debug, Eq)]
pub struct Path {
    /// Its bytes, followed by their only NUL.
    text: Vec<u8>,
    /// The user's spelling of the same object, for messages.
    shown: Option<Box<Path>>,
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Path {
    /// Validates a path from a caller. Errors name `parameter`.
    pub fn parse(parameter: &str, path: &str) -> Result<Self> {
        if path.len() >= MAX_DOS_PATH && path.chars().count() >= MAX_DOS_PATH {
            return Err(Error::invalid(parameter, format!("A path can have at most {} characters", MAX_DOS_PATH - 1)));
        }
        let refuse = |problem: &str, hint| Err(Error::invalid(parameter, format!("{path:?} {problem}")).hint(hint));
        let Some((_, rest)) = path.split_once(':').filter(|(volume, _)| !volume.is_empty() && !volume.contains('/'))
        else {
            return refuse("names no volume", "Write Volume:drawer/name, as in RAM:notes.txt; sys_volumes lists them");
        };
        if rest.starts_with('/') || rest.as_bytes().array_windows().any(|pair| pair == b"//") {
            // Joining paths the Unix way would silently reach another drawer.
            return refuse("has an extra slash, which on AmigaOS means the parent drawer", "Write Volume:drawer/name");
        }
        if rest.contains(':') || path.bytes().any(|byte| byte.is_ascii_control()) {
            return refuse("has a second colon or a control character", "AmigaDOS names cannot contain those");
        }
        let mut text = text::encode(parameter, path.strip_suffix('/').unwrap_or(path))?;
        text.push(0);
        Ok(Self { text, shown: None })
    }

    /// Wraps a path that the OS or the daemon itself made, without validating it. It ends at the first NUL.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::from_part(before_nul(bytes))
    }

    /// Wraps bytes that are known to hold no NUL.
    fn from_part(bytes: &[u8]) -> Self {
        let mut text = Vec::with_capacity(bytes.len() + 1);
        text.extend_from_slice(bytes);
        text.push(0);
        Self { text, shown: None }
    }

    /// The same path, displayed as the user spelt it.
    #[must_use]
    pub fn shown_as(self, spelling: &Self) -> Self {
        Self { shown: spelling.shown.clone().or_else(|| Some(Box::new(spelling.clone()))), ..self }
    }

    /// The path as a C string.
    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.text).unwrap_or_default()
    }

    /// The path's bytes and the NUL that ends them, for OS calls.
    pub fn as_bytes_with_nul(&self) -> &[u8] {
        &self.text
    }

    /// The path's bytes, without the NUL.
    pub fn as_bytes(&self) -> &[u8] {
        &self.text[..self.text.len() - 1]
    }

    /// The path of `name` inside this drawer.
    #[must_use]
    pub fn join(&self, name: &[u8]) -> Self {
        let name = before_nul(name);
        let mut text = Vec::with_capacity(self.text.len() + name.len() + 1);
        text.extend_from_slice(self.as_bytes());
        if !self.is_root() {
            text.push(b'/');
        }
        text.extend_from_slice(name);
        text.push(0);
        Self { text, shown: self.shown.as_ref().map(|shown| Box::new(shown.join(name))) }
    }

    /// Whether the path is only a volume, device or assign, such as `SYS:`.
    pub fn is_root(&self) -> bool {
        self.as_bytes().last() == Some(&b':')
    }

    /// The volume, device or assign that the path starts with.
    #[must_use]
    pub fn root(&self) -> Self {
        Self::from_part(self.split_root().0)
    }

    /// The bytes up to and including the colon, and the rest.
    pub fn split_root(&self) -> (&[u8], &[u8]) {
        let bytes = self.as_bytes();
        bytes.split_at(bytes.iter().position(|byte| *byte == b':').map_or(bytes.len(), |colon| colon + 1))
    }

    /// Splits the path into its parent drawer and its last name. Returns `None` for a root.
    pub fn split(&self) -> Option<(Self, &[u8])> {
        self.split_bytes().map(|(drawer, name)| (Self::from_part(drawer), name))
    }

    /// Like [`Self::split`], without making a path of the drawer.
    pub fn split_bytes(&self) -> Option<(&[u8], &[u8])> {
        if self.is_root() {
            return None;
        }
        let bytes = self.as_bytes();
        let separator = bytes.iter().rposition(|byte| matches!(byte, b':' | b'/'))?;
        let parent_end = if bytes[separator] == b':' { separator + 1 } else { separator };
        Some((&bytes[..parent_end], &bytes[separator + 1..]))
    }

    /// Whether the two paths are equal, ignoring letter case.
    pub fn is_same(&self, other: &Self) -> bool {
        text::same_name(self.as_bytes(), other.as_bytes())
    }

    /// Whether this path is `drawer` or lies below it. Only the text is compared, so links and assigns can mislead it
    /// unless both are real paths, which come from locks.
    pub fn is_within(&self, drawer: &Self) -> bool {
        self.as_bytes().split_at_checked(drawer.as_bytes().len()).is_some_and(|(start, rest)| {
            text::same_name(start, drawer.as_bytes()) && (rest.is_empty() || rest[0] == b'/' || drawer.is_root())
        })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::decode(self.shown.as_deref().unwrap_or(self).as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse("path", text).unwrap()
    }

    #[test]
    fn joining_and_splitting_know_the_colon() {
        assert_eq!(path("SYS:").join(b"C").join(b"Dir"), path("SYS:C/Dir"));
        assert_eq!(path("SYS:C/Dir/").split(), Some((path("SYS:C"), &b"Dir"[..])));
        assert_eq!(path("SYS:C").split(), Some((path("SYS:"), &b"C"[..])));
        assert_eq!(path("SYS:").split(), None);
        assert_eq!(path("SYS:C/Dir").root(), path("SYS:"));
    }

    #[test]
    fn paths_that_would_reach_somewhere_else_are_refused() {
        let too_long = format!("RAM:{}", "a".repeat(MAX_DOS_PATH - 4));
        for text in
            ["", "file", "/tmp/x", ":x", "Work:/x", "Work:a//b", "Work:a//", "a/b:c", "A:b:c", "A:b\0", &too_long]
        {
            assert!(Path::parse("path", text).is_err(), "{text}");
        }
        assert!(Path::parse("path", &too_long[..MAX_DOS_PATH - 1]).is_ok());
    }

    #[test]
    fn within_goes_by_whole_names_in_any_case() {
        assert!(path("DH0:a/B/c").is_within(&path("dh0:A/b")) && path("DH0:a").is_within(&path("DH0:")));
        assert!(!path("DH0:a/bc").is_within(&path("DH0:a/b")) && !path("DH0:a").is_within(&path("DH0:a/b")));
    }
}
