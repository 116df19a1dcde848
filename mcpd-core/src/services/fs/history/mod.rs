//! The history of the changes that file methods make on disks, with the old state of each, so that it can be undone.
//!
//! Each change is one file in the daemon's own drawer on the boot volume, which no file method reaches. The hub has an
//! index of them, so that making room needs no listing. Keeping is best effort: a change goes ahead without it, and
//! its reply says so.

pub(crate) mod capture;
pub(crate) mod stored;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::messages::fs::{ChangeKind, Undoable};
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result};

pub use self::capture::{CaptureExtent, capture};
use self::stored::{ChangeSummary, OldState};
use crate::base::path::Path;
use crate::base::text;
use crate::runtime::files;
use crate::runtime::files::replace::{FileAttributes, Replacement};
use crate::runtime::tables::history::{HistoryItem, HistorySpace};
use crate::runtime::worker::Context;

/// What has been recorded of a change that is about to be made.
pub struct Recorded {
    /// The change's number, or `None` if nothing was stored.
    id: Option<u32>,
    /// Whether the change can be undone, for the reply.
    pub undo: Inline<Undoable>,
}

impl Recorded {
    fn nothing(reason: &str) -> Self {
        Self { id: None, undo: Undoable::no(reason) }
    }

    /// Removes the record, since the change was not made after all.
    pub fn cancel(self, context: &mut Context<'_>) {
        if let Some(id) = self.id {
            context.tables(move |tables| tables.history.remove(id));
            stored::delete(context.os, &[id]);
        }
    }

    /// Removes the record if the change has failed, which must have left the object as it was.
    pub fn unless_failed(self, context: &mut Context<'_>, outcome: Result<()>) -> Result<Inline<Undoable>> {
        if let Err(error) = outcome {
            self.cancel(context);
            return Err(error);
        }
        Ok(self.undo)
    }
}

/// Records that the file at this real path is about to be written. The caller has claimed it.
pub fn before_write(context: &mut Context<'_>, real: &Path, action: ChangeKind) -> Recorded {
    before_change(context, real, CaptureExtent::File, action)
}

/// Records that the object with this name in a real drawer is about to change. The caller has claimed it.
pub fn before_change(context: &mut Context<'_>, real: &Path, extent: CaptureExtent, action: ChangeKind) -> Recorded {
    if real.is_within(&Path::from_bytes(b"RAM:")) {
        return Recorded::nothing("files in RAM: are not kept");
    }
    if real.is_within(&Path::from_bytes(b"ENV:")) {
        return Recorded::nothing("files in ENV: are not kept");
    }

    let old = capture(context, real, extent);
    // The caller may have spelt the name in another letter case.
    let true_spelling = if extent == CaptureExtent::File {
        None
    } else {
        context.os.real_path(real).ok().filter(|found| found.is_same(real))
    };
    let real = true_spelling.as_ref().unwrap_or(real);
    let is_new = old.as_ref().is_ok_and(|old| old.objects.is_empty());
    match action {
        ChangeKind::DELETED if is_new => Recorded::nothing("it was not found"),
        _ if is_new => record(context, real, ChangeKind::CREATED, None, old),
        _ => record(context, real, action, None, old),
    }
}

/// Swaps a replacement in, after recording the old file in the history.
pub fn commit(
    context: &mut Context<'_>,
    replacement: Replacement<'_>,
    attributes: &FileAttributes,
    action: ChangeKind,
) -> Result<Inline<Undoable>> {
    let recorded = before_write(context, replacement.target(), action);
    context.begin_swap();
    let outcome = replacement.commit(attributes);
    recorded.unless_failed(context, outcome)
}

/// Stores a change with the old state, or with the reason why that is not kept. `undoes` is the change being undone.
pub fn record(
    context: &mut Context<'_>,
    real: &Path,
    action: ChangeKind,
    undoes: Option<u32>,
    old: Result<OldState, String>,
) -> Recorded {
    let os = context.os;
    let now = os.now();
    let summary = ChangeSummary {
        path: text::decode(real.as_bytes()),
        action,
        date: now.into(),
        by: context.caller().map(|caller| (*caller).clone()).unwrap_or_default(),
        undoes,
        not_kept: old.as_ref().err().cloned(),
        ..ChangeSummary::default()
    };
    let undo = summary.undoable();
    let old = old.unwrap_or_default();
    let keeps_nothing = old.objects.is_empty();

    let bytes = stored::encode(summary, old);
    let size = bytes.len() as u64;
    let room = measure_room(context, 0);
    let (id, dropped) = context.tables(move |tables| tables.history.add(size, room));
    stored::delete(os, &dropped);
    let Some(id) = id else { return Recorded::nothing("SYS: has no room to keep the old version") };

    let recorded = Recorded { id: Some(id), undo };
    // The old version must be on the disk before the change destroys it.
    let flush = || if keeps_nothing { Ok(true) } else { files::flush(os, &stored::drawer()) };
    match stored::write(os, id, &bytes).and_then(|()| flush()) {
        Ok(_) => recorded,
        Err(error) => {
            recorded.cancel(context);
            Recorded::nothing(&format!("the old version could not be kept. {}", error.message))
        }
    }
}

/// The numbers of the changes, newest first.
pub fn ids(context: &mut Context<'_>) -> Vec<u32> {
    trim(context, 0);
    context.tables(|tables| tables.history.newest_first())
}

/// Drops the changes that are too old, or for which the boot volume would have no room after `needed` more bytes.
/// Returns whether there were any.
pub fn trim(context: &mut Context<'_>, needed: u64) -> bool {
    let room = measure_room(context, needed);
    let dropped = context.tables(move |tables| tables.history.trim(room));
    stored::delete(context.os, &dropped);
    !dropped.is_empty()
}

/// Drops old changes to make room for a file of this size, if it is going to the boot volume and can fit there at all.
pub fn make_room_for(context: &mut Context<'_>, real: &Path, size: u64) {
    let boot_drawer = context.os.real_path(&stored::drawer().root());
    if boot_drawer.is_ok_and(|drawer| drawer.root().is_same(&real.root())) {
        context.has_made_room = true;
        let free = measure_room(context, 0).free;
        if size <= free.saturating_add(context.tables(|tables| tables.history.held())) {
            trim(context, size);
        }
    }
}

/// Deletes the history if `error` says that the boot volume is full, and then adds a hint to try again.
pub fn free_space_after_disk_full(context: &mut Context<'_>, error: Error) -> Error {
    if error.code != ErrorCode::DISK_FULL || context.has_made_room {
        return error;
    }
    let os = context.os;
    let boot_drawer = stored::drawer().root();
    let object = error.object.as_deref().and_then(|object| Path::parse("path", object).ok());
    let volume_of = |path: &Path| os.real_path(&path.root()).ok().map(|real| real.root().to_string());
    let is_on_boot_volume = object.is_some_and(|object| volume_of(&object) == volume_of(&boot_drawer));
    if is_on_boot_volume && trim(context, u64::MAX) {
        return error.hint("The history for fs_undo has been deleted to make room, so try again");
    }
    error
}

/// Measures the free space on the boot volume. On first use, it also loads the hub's index of the history.
fn measure_room(context: &mut Context<'_>, needed: u64) -> HistorySpace {
    let os = context.os;
    if !context.tables(|tables| tables.history.is_loaded()) {
        let items: Vec<HistoryItem> = stored::list(os)
            .map(|(id, info)| HistoryItem { id, bytes: info.size, minutes: info.date.minutes() })
            .collect();
        context.tables(|tables| tables.history.load(items));
    }
    // If the volume cannot be measured, assume plenty of room, so that no history is dropped for lack of it.
    let free = os.disk_space(&stored::drawer().root()).map_or(u64::MAX / 2, |space| space.free);
    HistorySpace { free, needed, now_minutes: os.now().minutes() }
}
