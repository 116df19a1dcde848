//! The ways in which real file systems differ.

use serde::Deserialize;

use crate::date::TICKS_PER_SECOND;
use crate::{DateStamp, IoErr, Result};

/// A volume's file system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileSystemKind {
    /// FastFileSystem: names have at most 30 characters, and sizes wrap at 2 GiB.
    Ffs,
    /// SmartFileSystem: it truncates long names without an error, keeps only whole seconds, and sizes wrap at 4 GiB.
    Sfs,
    /// A file system with none of those limits.
    #[default]
    Modern,
    /// The file system of `RAM:`.
    #[serde(skip)]
    Ram,
    /// The file system of `ENV:`, whose locks have no path.
    #[serde(skip)]
    Env,
}

impl FileSystemKind {
    /// Its DOS type, the four bytes that identify a file system.
    pub const fn dos_type(self) -> u32 {
        u32::from_be_bytes(match self {
            Self::Ffs => *b"DOS\x03",
            Self::Sfs => *b"SFS\0",
            Self::Modern => *b"NGF\x01",
            Self::Ram => *b"RAM\x01",
            Self::Env => *b"ENV\x01",
        })
    }

    /// The maximum length of a name, in bytes.
    pub fn longest_name(self) -> usize {
        if self == Self::Ffs { 30 } else { crate::MAX_NAME }
    }

    pub(crate) fn largest_file(self) -> u64 {
        match self {
            Self::Ffs => i32::MAX as u64,
            Self::Sfs => u32::MAX.into(),
            Self::Modern | Self::Ram | Self::Env => i64::MAX as u64,
        }
    }

    pub(crate) fn is_in_memory(self) -> bool {
        matches!(self, Self::Ram | Self::Env)
    }

    /// The name that the file system really looks up or stores. If `name` is too long, SFS truncates it and the others
    /// fail.
    pub(crate) fn stored_name(self, name: &[u8]) -> Result<&[u8]> {
        match name.get(..self.longest_name()) {
            Some(cut) if self == Self::Sfs => Ok(cut),
            Some(cut) if cut != name => Err(IoErr::INVALID_COMPONENT_NAME),
            _ => Ok(name),
        }
    }

    /// The date, rounded down to the precision that the file system keeps.
    pub(crate) fn stored_date(self, date: DateStamp) -> DateStamp {
        if self == Self::Sfs { DateStamp { ticks: date.ticks - date.ticks % TICKS_PER_SECOND, ..date } } else { date }
    }
}
