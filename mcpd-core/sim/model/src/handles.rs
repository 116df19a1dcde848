//! Locks and file handles, and what the machine stores for each.

use crate::place::Place;

/// A lock on a file or drawer. It holds until [`Machine::unlock`]; numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lock(pub(crate) u64);

/// Whether others may hold the object too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Other shared holders are allowed.
    Shared,
    /// No other holder is.
    Exclusive,
}

/// The hold that a lock or an open file has on its object.
pub(crate) struct Holding {
    pub place: Place,
    pub access: Access,
}

/// An open file or handler stream. It stays open until [`Machine::close`]; numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(pub(crate) u64);

/// How a file is opened. All modes start at position 0, and allow both reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// `MODE_OLDFILE`: it must exist, and is shared.
    Old,
    /// `MODE_NEWFILE`: it is created or replaced, and is exclusive.
    New,
    /// `MODE_READWRITE`: it is created if missing, and is shared.
    ReadWrite,
}

/// The host file is opened afresh for each operation, because Windows cannot rename a folder with one open inside.
pub(crate) enum OpenFile {
    OnVolume { holding: Holding, position: u64 },
    Stream(Stream),
}

impl OpenFile {
    pub fn holding(&self) -> Option<&Holding> {
        if let Self::OnVolume { holding, .. } = self { Some(holding) } else { None }
    }

    pub fn holding_mut(&mut self) -> Option<&mut Holding> {
        if let Self::OnVolume { holding, .. } = self { Some(holding) } else { None }
    }
}

pub(crate) enum Stream {
    Nil,
    Console,
    /// Its output is wired to its input.
    Serial,
    Pipe {
        name: Vec<u8>,
        writer: bool,
    },
}
