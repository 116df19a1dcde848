//! Deleting, without ever following a link.

use alloc::format;
use alloc::vec;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::fs::{ChangeKind, Delete, Deleted};

use crate::base::dos_error::{DosError, DosResult, Explain};
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{FileKind, Files};
use crate::runtime::files::{self, replace};
use crate::runtime::tables::file_locks::LockAccess;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};
use crate::services::fs::assigns;
use crate::services::fs::history::{self, CaptureExtent};
use crate::services::fs::walk::too_deep;

/// How many names are read at a time. They are read before deleting, so that no drawer changes while it is being
/// listed.
const BATCH: usize = 512;

pub fn delete(context: &mut Context<'_>, request: Delete) -> Result<Deleted> {
    let os = context.os;
    let path = assigns::unambiguous(os, &access::on_disk(os, "path", &request.path)?)?;
    let named = Guard::new(os)?.admit_name(os, &path)?;
    // This waits for the object's own readers. `begin_swap` then waits for a search or a copy that is passing over it.
    context.lock_files(LockAccess::InPlace, Vec::from([named.clone()]))?;
    let extent = if request.recursive { CaptureExtent::Tree } else { CaptureExtent::Name };
    let recorded = history::before_change(context, &named, extent, ChangeKind::DELETED);
    let mut deleted = 0;
    match delete_object(context, &path, named, request.recursive, &mut deleted) {
        Ok(()) => Ok(Deleted { path: request.path, ok: true, deleted, undo: recorded.undo }),
        Err(error) if deleted == 0 => {
            recorded.cancel(context);
            Err(error)
        }
        Err(mut error) => {
            let undo = if recorded.undo.0.undoable { "can" } else { "cannot" };
            error.message += &format!("; {deleted} other objects were deleted before that, which {undo} be undone");
            Err(error)
        }
    }
}

/// Deletes the object at `path`, counting in `deleted`. `named` is its name in its real drawer, which is what gets
/// locked.
fn delete_object(
    context: &mut Context<'_>,
    path: &Path,
    named: Path,
    recursive: bool,
    deleted: &mut u64,
) -> Result<()> {
    let os = context.os;
    context.begin_swap();
    // DOS deletes a link itself, so only a true drawer should fail as "not empty". Check anyway, since descending
    // through a link would delete its target's contents.
    let is_no_link = || files::entry_of(os, path).is_none_or(|entry| entry.kind == FileKind::Drawer);
    match os.delete(path) {
        Err(DosError::DIRECTORY_NOT_EMPTY) if recursive && is_no_link() => {
            context.lock_files(LockAccess::InPlace, Vec::from([named]))?;
            let top = files::real_path(os, path).or_cannot("delete", path)?.shown_as(path);
            delete_tree(context, top, deleted)
        }
        outcome => {
            outcome.or_cannot("delete", path)?;
            *deleted += 1;
            Ok(())
        }
    }
}

/// Deletes a drawer and all that it holds, depth first.
fn delete_tree(context: &mut Context<'_>, top: Path, deleted: &mut u64) -> Result<()> {
    let os = context.os;
    // Each level is a drawer, with the entries that have been read from it but not yet deleted.
    let mut levels = vec![(top, Vec::new())];
    while let Some((drawer, batch)) = levels.last_mut() {
        context.checkpoint(*deleted, None)?;
        if batch.is_empty() {
            *batch = read_batch(os, drawer).or_cannot("list", drawer)?;
        }
        let Some((path, kind)) = batch.pop() else {
            os.delete(drawer).or_cannot("delete", drawer)?;
            *deleted += 1;
            levels.pop();
            continue;
        };
        // A leftover of a replacement may have inherited protection bits, which `discard` overrules.
        let outcome = if access::is_reserved(&path) { replace::discard(os, &path) } else { os.delete(&path) };
        match outcome {
            Err(DosError::DIRECTORY_NOT_EMPTY) if kind == FileKind::Drawer => {
                if levels.len() == limits::TREE_DEPTH {
                    return Err(too_deep("delete", &path));
                }
                levels.push((path, Vec::new()));
            }
            outcome => {
                outcome.or_cannot("delete", &path)?;
                *deleted += 1;
            }
        }
    }
    Ok(())
}

fn read_batch(files: &dyn Files, drawer: &Path) -> DosResult<Vec<(Path, FileKind)>> {
    files.list(drawer)?.take(BATCH).map(|info| info.map(|info| (drawer.join(&info.name), info.kind))).collect()
}
