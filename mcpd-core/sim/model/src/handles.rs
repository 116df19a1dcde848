//! Locks and file handles, and what the machine stores for each.

use crate::place::ObjectLocation;

/// A lock on a file or drawer. It is held until [`crate::MachineModel::unlock`]; numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lock(pub(crate) u64);

/// Whether others may hold the object too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockSharing {
    /// Other shared holders are allowed.
    Shared,
    /// No other holder is allowed.
    Exclusive,
}

/// The object that a lock or an open file holds, and the kind of access.
pub(crate) struct HeldObject {
    pub place: ObjectLocation,
    pub access: LockSharing,
}

/// An open file or handler stream. It stays open until [`crate::MachineModel::close`]; numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileHandle(pub(crate) u64);

/// How a file is opened. All modes start at position 0, and allow both reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DosOpenMode {
    /// `MODE_OLDFILE`: it must exist, and is shared.
    Old,
    /// `MODE_NEWFILE`: it is created or replaced, and is exclusive.
    New,
    /// `MODE_READWRITE`: it is created if missing, and is shared.
    ReadWrite,
}

/// What a [`FileHandle`] refers to. It keeps no host file open: that is opened afresh for each operation, because Windows
/// cannot rename a folder that contains an open file.
pub(crate) enum OpenHandle {
    OnVolume { holding: HeldObject, position: u64 },
    Stream(HandlerStream),
}

impl OpenHandle {
    pub fn holding(&self) -> Option<&HeldObject> {
        if let Self::OnVolume { holding, .. } = self { Some(holding) } else { None }
    }

    pub fn holding_mut(&mut self) -> Option<&mut HeldObject> {
        if let Self::OnVolume { holding, .. } = self { Some(holding) } else { None }
    }
}

/// An open stream of a handler that is not a file system.
pub(crate) enum HandlerStream {
    Nil,
    Console,
    /// A serial port whose output is looped back to its input.
    Serial,
    Pipe {
        name: Vec<u8>,
        writer: bool,
    },
}
