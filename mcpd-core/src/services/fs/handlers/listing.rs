//! `fs.stat` and `fs.list`: describing files and the contents of drawers.

use alloc::format;
use alloc::vec::Vec;

use protocol::Result;
use protocol::amiga::protection;
use protocol::messages::fs::{Entry, Kind, List, Listing, Stat, Status};
use protocol::wire::Inline;

use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::{check_range, short_of_memory};
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{FileInfo, FileKind, Files};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::leftovers::notice_leftover;
use crate::services::fs::paging::PageTracker;
use crate::services::fs::walk::{TreeWalk, WalkEntry};
use crate::services::fs::{access, assigns};

/// How often a listing reports progress and checks memory.
const ENTRIES_BETWEEN_CHECKS: u64 = 256;

fn entry(name: &[u8], info: &FileInfo) -> Entry {
    Entry {
        name: text::decode(name),
        r#type: if info.is_drawer() { Kind::DIR } else { Kind::FILE },
        size: info.size,
        protection: protection::letters(info.protection),
        modified_iso: info.date.iso(),
        comment: text::decode(&info.comment),
        link: (!info.link.is_empty()).then(|| text::decode(&info.link)),
    }
}

/// The real path, or `path` itself if the file system cannot resolve it. Listing works with either.
fn real_or_given(files: &dyn Files, path: &Path) -> Path {
    files::resolve(files, path).map_or_else(|_| path.clone(), |real| real.shown_as(path))
}

pub fn stat(context: &mut Context<'_>, request: Stat) -> Result<Status> {
    let path = access::on_disk(context.os, "path", &request.path)?;
    let mut info = context.os.examine(&path);
    // The name is missing for a moment while another call swaps the file.
    if info.as_ref().is_err_and(|error| error.is_not_found()) {
        let os = context.os;
        let real = context.resolve_settled(&path, &|| Ok(real_or_given(os, &path)))?;
        context.lock_for_short_read(&[real])?;
        info = context.os.examine(&path);
    }
    let info = info.or_cannot("examine", &path)?;
    Ok(Status { entry: Inline(entry(&info.name, &info)), modified: info.date.legacy(), bits: info.protection })
}

pub fn list(context: &mut Context<'_>, request: List) -> Result<Listing> {
    let limit = check_range("limit", request.limit, 1..=limits::PAGE_ENTRIES)? as usize;
    let mut entries = Vec::new();
    let mut page_bytes = 0;
    let Omitted { next_offset, too_deep } = each_entry(context, &request, &mut |entry, bytes| {
        let has_room = entries.len() < limit && page_bytes <= limits::PAGE_BYTES;
        if has_room {
            page_bytes += bytes;
            entries.try_reserve(1).map_err(|_| short_of_memory())?;
            entries.push(entry);
        }
        Ok(has_room)
    })?;
    Ok(Listing { path: request.path, entries, truncated: next_offset.is_some() || too_deep > 0, next_offset, too_deep })
}

/// What a listing has not shown.
pub struct Omitted {
    /// The offset of the first entry that was not taken.
    next_offset: Option<u64>,
    /// The number of drawers before that entry that were not entered because of the request's depth limit.
    too_deep: u64,
}

/// Calls `take` with each entry from the request's offset on, and the length of its texts, until `take` returns false.
pub fn each_entry(
    context: &mut Context<'_>,
    request: &List,
    take: &mut dyn FnMut(Entry, usize) -> Result<bool>,
) -> Result<Omitted> {
    let os = context.os;
    let path = access::on_disk(os, "path", &request.path)?;
    let depth = (request.max_depth as usize).clamp(1, limits::TREE_DEPTH);
    if !os.examine(&path).or_cannot("list", &path)?.is_drawer() {
        return Err(DosError::OBJECT_WRONG_TYPE
            .while_trying("list", &path)
            .hint("It is a file; use fs_stat or fs_read"));
    }

    let drawers = assigns::drawers(os, &path, real_or_given(os, &path))?;
    context.lock_for_short_read(&drawers)?;
    let mut walk = TreeWalk::new(os, drawers)?;
    let mut page = PageTracker::new(context, &format!("list {path} {} {depth}", request.recursive), request.offset);
    let mut seen = 0;
    let mut taken_bytes = 0;
    let mut too_deep = 0;
    let mut next_offset = None;
    while let Some(found) = walk.next_entry()? {
        notice_leftover(context, &found.path, &found.info);
        if seen >= request.offset {
            let bytes = found.relative.len() + found.info.comment.len() + found.info.link.len();
            if !take(describe_entry(os, &found), bytes)? {
                next_offset = Some(seen);
                break;
            }
            taken_bytes += bytes;
        }
        page.note(&found.relative, 0);
        seen += 1;
        if seen % ENTRIES_BETWEEN_CHECKS == 0 {
            context.checkpoint(seen, None)?;
            context.need_memory(taken_bytes as u64)?;
        }
        if found.info.kind != FileKind::Drawer || !request.recursive {
            continue;
        }
        if walk.depth() < depth {
            walk.enter(found)?;
        } else if !walk.is_empty(&found) {
            too_deep += 1;
        }
    }
    page.finish(context, &request.path, next_offset.is_some())?;
    Ok(Omitted { next_offset, too_deep })
}

/// Describes an entry of a listing. A soft link gets the attributes of its target, if that exists.
fn describe_entry(files: &dyn Files, found: &WalkEntry) -> Entry {
    let own = entry(&found.relative, &found.info);
    if found.info.kind == FileKind::SoftLink
        && let Ok(target) = files.examine(&found.path)
    {
        return Entry { link: own.link, ..entry(&found.relative, &target) };
    }
    own
}
