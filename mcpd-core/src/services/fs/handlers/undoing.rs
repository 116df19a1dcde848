//! `fs.history` and `fs.undo`: listing the recorded changes, and undoing one.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::amiga::date::{DateStamp, TICKS_PER_SECOND};
use protocol::messages::fs::{Change, ChangeKind, GetHistory, History, TreeAction, TreeEntry, TreeKind, Undo, Undone};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::runtime::files::{self, replace};
use crate::runtime::tables::file_locks::LockAccess;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};
use crate::services::fs::assigns;
use crate::services::fs::history::stored::{self, ChangeSummary, OldObject, OldState};
use crate::services::fs::history::{self, CaptureExtent};
use crate::services::fs::tree::GuardedTree;
use crate::services::fs::tree_writer::TreeWriter;

pub fn history(context: &mut Context<'_>, request: GetHistory) -> Result<History> {
    let limit = check_range("limit", request.limit, 1..=limits::HISTORY_CHANGES as u32)? as usize;
    let places = request.path.map(|path| places_of(context, &path)).transpose()?;
    let mut changes = Vec::new();
    for id in history::ids(context) {
        let Some(summary) = stored::read_summary(context.os, id) else { continue };
        let path = path_of(&summary)?;
        let is_affected = |place: &Path| path.is_within(place) || deletes_drawer_of(&summary, &path, place);
        if places.as_ref().is_some_and(|places| !places.iter().any(is_affected)) {
            continue;
        }
        if changes.len() == limit {
            return Ok(History { changes, truncated: true });
        }
        changes.push(describe(id, summary));
    }
    Ok(History { changes, truncated: false })
}

pub fn undo(context: &mut Context<'_>, request: Undo) -> Result<Undone> {
    let os = context.os;
    context.need_memory(limits::TRANSFER_BUDGET + stored::FILE_BYTES)?;
    let places = places_of(context, &request.path)?;
    context.lock_files(LockAccess::InPlace, places.clone())?;
    let (id, summary) = choose_change(context, &places, &request)?;
    if let Some(reason) = &summary.not_kept {
        let message = format!("Change {id} of {} cannot be undone, since {reason}", request.path);
        return Err(Error::new(ErrorCode::NOT_CAPABLE, message)
            .hint("fs_history may list an earlier change to pass as change_id"));
    }

    let old = stored::read_state(os, id)?;
    let path = path_of(&summary)?;
    Guard::new(os)?.admit_name(os, &path)?;
    // The undo is recorded as a change too, so that it can be undone in turn.
    let present = present_state(context, &path, &old, request.confirm)?;
    let can_keep = present.is_ok();
    let note = is_written_since(context, &path, &summary)
        .then(|| format!("{path} had been written again since change {id}, and that is taken back too."));
    let recorded = history::record(context, &path, ChangeKind::UNDO, Some(id), present);
    if can_keep && !recorded.undo.0.undoable && files::name_exists(os, &path) && !request.confirm {
        return Err(would_lose(&path, "SYS: has no room for it"));
    }

    let outcome = restore(context, &path, &old);
    let undo = recorded.unless_failed(context, outcome)?;
    Ok(Undone { path: request.path, undone: describe(id, summary), exists: !old.objects.is_empty(), undo, note })
}

/// The real paths under which the history may have recorded `spelling`: in each drawer of a multi-assign, and both with
/// and without following a link at its end.
fn places_of(context: &Context<'_>, spelling: &str) -> Result<Vec<Path>> {
    let os = context.os;
    let given = access::on_disk(os, "path", spelling)?;
    let mut places = Vec::new();
    for path in assigns::paths_in_each_drawer(os, &given)?.into_iter().chain([given]) {
        places.push(files::resolve(os, &path).or_cannot("reach", &path)?);
        if let Some((drawer, name)) = path.split() {
            places.push(files::resolve(os, &drawer).or_cannot("reach", &path)?.join(name));
        }
    }
    Ok(places)
}

fn path_of(summary: &ChangeSummary) -> Result<Path> {
    Ok(Path::from_bytes(&text::encode("path", &summary.path)?))
}

/// Whether the change, which is at `path`, deleted a drawer that `place` lies in.
fn deletes_drawer_of(summary: &ChangeSummary, path: &Path, place: &Path) -> bool {
    summary.action == ChangeKind::DELETED && place.is_within(path) && !place.is_same(path)
}

/// Whether the file has been written after the change, by something that the history may not know of.
fn is_written_since(context: &Context<'_>, path: &Path, summary: &ChangeSummary) -> bool {
    /// A change is recorded a moment before it is made.
    const SLACK_TICKS: i64 = 2 * TICKS_PER_SECOND as i64;
    let changed_at = DateStamp::from(&summary.date);
    let is_later =
        |date: DateStamp| summary.action == ChangeKind::DELETED || date.ticks() > changed_at.ticks() + SLACK_TICKS;
    context.os.examine(path).is_ok_and(|info| !info.is_drawer() && is_later(info.date))
}

fn describe(change_id: u32, summary: ChangeSummary) -> Change {
    let undo = summary.undoable();
    let ChangeSummary { path, action, date, by, undoes, kept_bytes, .. } = summary;
    let date = DateStamp::from(&date).iso();
    Change { change_id, path, action, date, by, kept_bytes, undo, undoes }
}

/// The change that the request names, or else the latest one at these places that is still in effect.
fn choose_change(context: &mut Context<'_>, places: &[Path], request: &Undo) -> Result<(u32, ChangeSummary)> {
    // Changes come newest first. An undo returns to the state before its change, so it cancels that one and all later
    // ones.
    let mut cancelled_from = u32::MAX;
    for id in history::ids(context) {
        let Some(summary) = stored::read_summary(context.os, id) else { continue };
        let path = path_of(&summary)?;
        let went_with_drawer = places.iter().any(|place| deletes_drawer_of(&summary, &path, place));
        if went_with_drawer && request.change_id.is_none() && !files::name_exists(context.os, &path) {
            let message = format!("{} is gone with its drawer {path}, by change {id}", request.path);
            return Err(Error::invalid("path", message).hint(format!("Undo {path}, which puts back all that it held")));
        }
        if !places.iter().any(|place| place.is_same(&path)) {
            continue;
        }
        match (request.change_id, summary.undoes) {
            (Some(wanted), _) if wanted == id => return Ok((id, summary)),
            (Some(_), _) => {}
            (None, _) if id >= cancelled_from => {}
            (None, Some(undone)) => cancelled_from = undone,
            (None, None) => return Ok((id, summary)),
        }
    }
    let message = match request.change_id {
        Some(id) => format!("The history has no change {id} of {}", request.path),
        None => format!("The history has no change of {} that is left to undo", request.path),
    };
    let hint = "List the history to see what it has. It does not record commands, mirrors, copies of drawers or RAM:";
    Err(Error::new(ErrorCode::NOT_FOUND, message).about(&request.path).hint(hint))
}

/// Captures the state that the undo is about to overwrite. The inner error is the reason why that is not kept. The
/// outer error refuses the undo, as when data would be lost without `confirm`.
fn present_state(
    context: &Context<'_>,
    path: &Path,
    old: &OldState,
    confirm: bool,
) -> Result<Result<OldState, String>> {
    let is_drawer = |state: &OldState| state.objects.first().is_some_and(|top| top.entry.kind == TreeKind::DRAWER);
    let os = context.os;
    let is_no_link = os.real_path(path).is_ok_and(|real| real.is_same(path));
    if is_no_link && os.examine(path).is_ok_and(|info| info.is_drawer()) {
        if is_drawer(old) {
            return Ok(Err("it only put back what was missing".into()));
        }
        let hint = "A drawer has the name now. Rename or delete it first";
        return Err(DosError::OBJECT_EXISTS.while_trying("restore", path).hint(hint));
    }
    match history::capture(context, path, CaptureExtent::Name) {
        Ok(present) if present.objects.is_empty() && is_drawer(old) => {
            Ok(Err("it put back a drawer; delete that instead".into()))
        }
        Err(reason) if !confirm => Err(would_lose(path, &reason)),
        present => Ok(present),
    }
}

fn would_lose(path: &Path, reason: &str) -> Error {
    Error::invalid("confirm", format!("The present {path} cannot be kept, since {reason}"))
        .hint("Nothing was changed. Copy it elsewhere, and repeat the call with confirm: true")
}

/// Restores `path` to its old state. In a drawer that still exists, only the missing objects are put back.
fn restore(context: &mut Context<'_>, path: &Path, old: &OldState) -> Result<()> {
    let os = context.os;
    let is_no_link = os.real_path(path).is_ok_and(|real| real.is_same(path));
    let is_drawer = is_no_link && os.examine(path).is_ok_and(|info| info.is_drawer());
    let top_kind = old.objects.first().map(|top| top.entry.kind);
    let present_kind = if is_drawer { TreeKind::DRAWER } else { TreeKind::FILE };
    let is_same_kind = is_no_link && top_kind == Some(present_kind);
    if !is_same_kind {
        // `discard` clears protection bits, which would follow a link.
        let deleted = if is_no_link { replace::discard(os, path) } else { os.delete(path).found().map(drop) };
        deleted.or_cannot("delete", path)?;
    }
    if old.objects.is_empty() {
        return files::flush(os, path).map(drop);
    }
    if let Some((drawer, _)) = path.split() {
        files::make_drawers(os, &drawer)?;
    }

    let mut writer = TreeWriter::new(os, GuardedTree::at(os, path)?, true);
    let mut new_drawers: Vec<&TreeEntry> = Vec::new();
    for OldObject { entry, content } in &old.objects {
        if is_drawer && os.examine(&writer.tree.place(&entry.path)?).is_ok() {
            continue;
        }
        if is_drawer && entry.kind == TreeKind::LINK && files::name_exists(os, &writer.tree.place(&entry.path)?) {
            continue;
        }
        writer.write(context, entry, &mut |_, file, path| file.write(&content.0).or_cannot("write", path))?;
        if entry.kind == TreeKind::DRAWER {
            new_drawers.push(entry);
        }
    }
    // Drawers get their attributes last, innermost first, since filling a drawer changes its date.
    for drawer in new_drawers.into_iter().rev() {
        writer.write(context, &TreeEntry { action: TreeAction::UPDATE, ..drawer.clone() }, &mut |_, _, _| Ok(()))?;
    }
    match writer.finish(context)?.into_iter().next() {
        Some(failure) => Err(failure.error.about(path.to_string())),
        None => Ok(()),
    }
}
