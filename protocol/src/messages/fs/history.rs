//! The `fs` messages for the history of file changes, and for undoing them.

use alloc::string::String;
use alloc::vec::Vec;

use crate::messages::proto::Caller;
use crate::wire::Inline;
use crate::{named, record};

named! {
    /// What a change did.
    pub enum ChangeKind {
        /// It made a file where there was none.
        CREATED = 0 "created",
        /// It replaced a file.
        REPLACED = 1 "replaced",
        /// It changed a part of a file, or added to it.
        EDITED = 2 "edited",
        /// It deleted a file, a link or a drawer.
        DELETED = 3 "deleted",
        /// It undid another change.
        UNDO = 4 "undo",
    }
}

record! {
    /// The fields that every reply about a change has.
    pub struct Undoable {
        /// Whether fs_undo can undo the change.
        undoable: bool = false,
        /// Why it cannot be undone.
        undo_note: Option<String> = None,
    }

    /// Asks for a [`History`].
    pub struct GetHistory {
        /// List only changes to this file, or inside this drawer.
        path: Option<String> = None,
        /// The most changes to return, up to 256.
        limit: u32 = 20,
    }

    /// Changes that were made.
    pub struct History {
        /// The changes, newest first.
        changes: Vec<Change>,
        /// Whether there are more than `limit`.
        truncated: bool,
    }

    /// One change.
    pub struct Change {
        /// Its number, for fs_undo.
        change_id: u32,
        /// The object's real path, starting with its device.
        path: String,
        /// created, replaced, edited, deleted or undo.
        action: ChangeKind,
        /// When it was made, as YYYY-MM-DDTHH:MM:SS in the Amiga's local time.
        date: Option<String> = None,
        /// Who made it.
        by: Caller,
        /// How many bytes of old content are kept.
        kept_bytes: u64,
        /// Whether it can be undone.
        undo: Inline<Undoable>,
        /// For an undo, the id of the change that it undid.
        undoes: Option<u32> = None,
    }

    /// Undoes a change.
    pub struct Undo {
        /// The file, link or drawer.
        path: String,
        /// Restore the state before this change from fs_history. Default: the latest one not yet undone.
        change_id: Option<u32> = None,
        /// Undo even if the current file cannot be kept, and so is lost.
        confirm: bool = false,
    }

    /// The result of an undo.
    pub struct Undone {
        /// The object.
        path: String,
        /// The change that was undone.
        undone: Change,
        /// Whether the object exists now. Undoing a file's creation deletes it.
        exists: bool,
        /// Whether this undo can itself be undone, by its id in fs_history.
        undo: Inline<Undoable>,
        /// Set if something else had written the file since that change. That write is undone too.
        note: Option<String> = None,
    }
}

impl Undoable {
    /// The fields for a change that can be undone.
    pub fn yes() -> Inline<Self> {
        Inline(Self { undoable: true, undo_note: None })
    }

    /// The fields for a change that cannot be undone. `reason` completes "This cannot be undone, since ...".
    pub fn no(reason: &str) -> Inline<Self> {
        Inline(Self { undoable: false, undo_note: Some(alloc::format!("This cannot be undone, since {reason}.")) })
    }
}
