//! Describing files and drawers.

use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::fs::{Entry, Kind, List, Listing, Stat, Status};
use protocol::wire::Inline;

use crate::dos_error::{DosError, Explain};
use crate::files::access;
use crate::files::walk::{Found, Step, Walk};
use crate::handlers::within;
use crate::platform::{FileInfo, FileKind, Files};
use crate::worker::Context;
use crate::{limits, protection, text};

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

pub fn stat(context: &mut Context<'_>, request: Stat) -> Result<Status> {
    let path = access::on_disk(context.os, "path", &request.path)?;
    let info = context.os.examine(&path).or_cannot("examine", &path)?;
    Ok(Status { entry: Inline(entry(&info.name, &info)), modified: info.date.legacy(), bits: info.protection })
}

pub fn list(context: &mut Context<'_>, request: List) -> Result<Listing> {
    let limit = within("limit", request.limit, 1..=limits::PAGE_ENTRIES)? as usize;
    let (mut entries, mut page_bytes) = (Vec::new(), 0);
    let next_offset = each_entry(context, &request, &mut |entry, bytes| {
        let has_room = entries.len() < limit && page_bytes <= limits::PAGE_BYTES;
        if has_room {
            page_bytes += bytes;
            entries.try_reserve(1).map_err(|_| crate::hub::short_of_memory())?;
            entries.push(entry);
        }
        Ok(has_room)
    })?;
    Ok(Listing { path: request.path, entries, truncated: next_offset.is_some(), next_offset })
}

/// Offers each entry from the request's offset on, with the bytes of its texts. Gives the offset of one that is declined.
pub fn each_entry(
    context: &mut Context<'_>,
    request: &List,
    take: &mut dyn FnMut(Entry, usize) -> Result<bool>,
) -> Result<Option<u64>> {
    let os = context.os;
    let path = access::on_disk(os, "path", &request.path)?;
    let depth = if request.recursive { request.max_depth.clamp(1, limits::LIST_DEPTH) as usize } else { 1 };
    if !os.examine(&path).or_cannot("list", &path)?.is_drawer() {
        return Err(DosError::OBJECT_WRONG_TYPE
            .while_trying("list", &path)
            .hint("It is a file; use fs_stat or fs_read"));
    }

    let mut walk = Walk::new(os, &path)?;
    let (mut seen, mut taken_bytes) = (0, 0);
    while let Some(step) = walk.step()? {
        let Step::Entry(found) = step else { continue };
        if seen >= request.offset {
            let bytes = found.relative.len() + found.info.comment.len() + found.info.link.len();
            if !take(listed(os, &found), bytes)? {
                return Ok(Some(seen));
            }
            taken_bytes += bytes;
        }
        seen += 1;
        if seen % 256 == 0 {
            context.checkpoint(seen, None)?;
            context.need_memory(taken_bytes as u64)?;
        }
        if found.info.kind == FileKind::Drawer && walk.depth() < depth {
            walk.enter(found)?;
        }
    }
    Ok(None)
}

fn listed(files: &dyn Files, found: &Found) -> Entry {
    let own = entry(&found.relative, &found.info);
    match (found.info.kind == FileKind::SoftLink).then(|| files.examine(&found.path)) {
        Some(Ok(target)) => Entry { link: own.link, ..entry(&found.relative, &target) },
        _ => own,
    }
}
