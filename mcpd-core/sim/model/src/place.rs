//! The location of an object on a volume, and functions that split and join AmigaDOS paths.

use std::path::PathBuf;

/// Where an object is, or would be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub volume: usize,
    /// Host names, from the volume's folder.
    pub path: PathBuf,
}

impl Place {
    pub fn parent(&self) -> Option<Self> {
        Some(Self { volume: self.volume, path: self.path.parent()?.into() })
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.volume == other.volume && self.path.starts_with(&other.path)
    }
}

pub(crate) enum Lookup {
    Found(Place),
    /// The drawer exists, and this is the place that the last name would have in it.
    Vacant(Place),
}

pub(crate) fn split_prefix(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = path.iter().position(|&byte| byte == b':')?;
    Some((&path[..colon], &path[colon + 1..]))
}

/// Splits a path before its last name.
pub(crate) fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|byte| b":/".contains(byte)).map_or(0, |at| at + 1))
}

pub(crate) fn join(drawer: &[u8], name: &[u8]) -> Vec<u8> {
    let separator: &[u8] = if matches!(drawer.last(), None | Some(b':' | b'/')) { b"" } else { b"/" };
    [drawer, separator, name].concat()
}
