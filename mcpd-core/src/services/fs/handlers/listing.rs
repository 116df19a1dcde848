//! `fs.stat`, and the walk behind `fs.list`: describing files and the contents of drawers.

use alloc::string::String;

use protocol::Result;
use protocol::amiga::date::DateStamp;
use protocol::amiga::protection;
use protocol::messages::fs::{Entry, Kind, List, Stat, Status};
use protocol::wire::Inline;

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{FileInfo, FileKind, Files};
use crate::runtime::files;
use crate::runtime::files::leftovers::Leftover;
use crate::runtime::worker::Context;
use crate::services::fs::leftovers::notice_leftover;
use crate::services::fs::walk::TreeWalk;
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
        link: link_of(info),
    }
}

fn link_of(info: &FileInfo) -> Option<String> {
    (!info.link.is_empty()).then(|| text::decode(&info.link))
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

/// An entry that a listing has come to.
pub struct ListedEntry<'w> {
    /// Its path below the listed drawer.
    pub relative: &'w [u8],
    pub info: &'w FileInfo,
    /// The number of drawers before it that were not entered because of the depth limit.
    pub too_deep: u64,
    walk: &'w TreeWalk<'w>,
}

impl ListedEntry<'_> {
    /// Describes it. A soft link gets the attributes of its target, if that exists.
    pub fn describe(&self, files: &dyn Files) -> Entry {
        if self.info.kind == FileKind::SoftLink
            && let Ok(target) = files.examine(&self.walk.path_of(self.info))
        {
            return Entry { link: link_of(self.info), ..entry(self.relative, &target) };
        }
        entry(self.relative, self.info)
    }
}

/// The callback of [`DrawerToList::walk`]. It returns whether the walk is to go on.
pub type ListingVisitor<'v> = &'v mut dyn FnMut(&Context<'_>, &ListedEntry<'_>) -> Result<bool>;

/// The drawer that a request names.
pub struct DrawerToList {
    path: Path,
    pub date: DateStamp,
    is_recursive: bool,
    /// How many levels a recursive listing has.
    pub depth: usize,
}

impl DrawerToList {
    pub fn find(files: &dyn Files, request: &List) -> Result<Self> {
        let path = access::on_disk(files, "path", &request.path)?;
        let info = files.examine(&path).or_cannot("list", &path)?;
        if !info.is_drawer() {
            let error = DosError::OBJECT_WRONG_TYPE.while_trying("list", &path);
            return Err(error.hint("It is a file; use fs_stat or fs_read"));
        }
        let depth = (request.max_depth as usize).clamp(1, limits::TREE_DEPTH);
        Ok(Self { path, date: info.date, is_recursive: request.recursive, depth })
    }

    /// Calls `visit` with each entry. Returns the number of drawers that were too deep to enter, or `None` if `visit`
    /// has stopped the walk.
    pub fn walk(&self, context: &mut Context<'_>, visit: ListingVisitor<'_>) -> Result<Option<u64>> {
        let os = context.os;
        let drawers = assigns::drawers(os, &self.path, real_or_given(os, &self.path))?;
        context.lock_for_short_read(&drawers)?;
        let mut walk = TreeWalk::new(os, drawers)?;
        let mut seen = 0;
        let mut too_deep = 0;
        while let Some(info) = walk.next_info()? {
            if Leftover::named(&info.name).is_some() {
                notice_leftover(context, &walk.path_of(&info), &info);
            }
            if !visit(
                context,
                &ListedEntry { relative: &walk.relative_path_of(&info), info: &info, too_deep, walk: &walk },
            )? {
                return Ok(None);
            }
            seen += 1;
            if seen % ENTRIES_BETWEEN_CHECKS == 0 {
                context.checkpoint(seen, None)?;
                context.need_memory(0)?;
            }
            if info.kind != FileKind::Drawer || !self.is_recursive {
                continue;
            }
            let found = walk.entry_of(info);
            if walk.depth() < self.depth {
                walk.enter(found)?;
            } else if !walk.is_empty(&found) {
                too_deep += 1;
            }
        }
        Ok(Some(too_deep))
    }
}
