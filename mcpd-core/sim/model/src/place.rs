//! The location of an object on a volume, and functions that split and join AmigaDOS paths.

use std::path::PathBuf;

/// The location of an object, which need not exist. The default is the root of the system volume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ObjectLocation {
    /// The index of its volume.
    pub volume: usize,
    /// Its host path, relative to the volume's folder.
    pub path: PathBuf,
}

impl ObjectLocation {
    pub fn parent(&self) -> Option<Self> {
        Some(Self { volume: self.volume, path: self.path.parent()?.into() })
    }

    /// Whether this is `other`, or lies somewhere below it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.volume == other.volume && self.path.starts_with(&other.path)
    }
}

/// The result of resolving a path.
pub(crate) enum Lookup {
    Found(ObjectLocation),
    /// The object does not exist, but its drawer does. This is the location that it would have.
    Vacant(ObjectLocation),
}

/// Splits a path at its colon, into the volume or assign and the rest. `None` if it has no colon.
pub(crate) fn split_prefix(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = path.iter().position(|&byte| byte == b':')?;
    Some((&path[..colon], &path[colon + 1..]))
}

/// Splits a path before its last name.
pub(crate) fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|byte| b":/".contains(byte)).map_or(0, |at| at + 1))
}

/// Appends a name to the path of a drawer, with a slash if one is needed.
pub(crate) fn join(drawer: &[u8], name: &[u8]) -> Vec<u8> {
    let separator: &[u8] = if matches!(drawer.last(), None | Some(b':' | b'/')) { b"" } else { b"/" };
    [drawer, separator, name].concat()
}
