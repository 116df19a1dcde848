//! `fs.search`: finding files by name and by content.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::messages::fs::{Encoding, Match, Matches, Search};
use protocol::{Error, Result};

use super::lines::decode;
use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{FileInfo, FileKind};
use crate::runtime::charsets;
use crate::runtime::files::leftovers::Leftover;
use crate::runtime::tables::bookmarks::{LinePosition, SearchBookmark};
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::matching_lines::MatchingLines;
use crate::services::fs::paging::PageTracker;
use crate::services::fs::pattern::{NamePattern, Needle};
use crate::services::fs::trail::Trail;
use crate::services::fs::version;
use crate::services::fs::walk::{TreeWalk, WalkEntry};

/// The state of one search.
struct Searcher<'a, 'os> {
    context: &'a mut Context<'os>,
    guard: Guard,
    name: Option<NamePattern>,
    needle: Option<&'a Needle>,
    page: PageTracker,
    /// The matches still to skip before the requested page starts.
    to_skip: u64,
    limit: usize,
    /// The entries visited so far, for reporting progress.
    visited: u64,
    trail: Trail,
    found: Matches,
    /// Where the next page starts, once this one is full.
    bookmark: Option<SearchBookmark>,
}

pub fn search(context: &mut Context<'_>, request: Search) -> Result<Matches> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let name = request.name.filter(|name| !name.is_empty());
    let text = request.text.filter(|text| !text.is_empty());
    if name.is_none() && text.is_none() {
        return Err(Error::invalid("name", "There is nothing to search for").hint("Give `name`, `text` or both"));
    }
    let depth = check_range("max_depth", request.max_depth, 1..=limits::TREE_DEPTH as u32)? as usize;
    let guard = Guard::new(os)?;
    let charset = charsets::named(os, request.encoding)?;
    let tops = guard.admit_all(os, &access::on_disk(os, "path", &request.path)?)?;
    context.lock_for_reading(&tops)?;

    let query =
        format!("search {} {name:?} {text:?} {} {depth} {}", request.path, request.case_sensitive, charset.number());
    let name = name.map(|name| NamePattern::parse("name", &name)).transpose()?;
    let needle = text.map(|text| Needle::parse("text", &text, request.case_sensitive, charset)).transpose()?;
    let mut searcher = Searcher {
        page: PageTracker::new(context, &query, request.offset),
        context,
        guard,
        name,
        needle: needle.as_ref(),
        to_skip: request.offset,
        limit: check_range("limit", request.limit, 1..=limits::PAGE_MATCHES)? as usize,
        visited: 0,
        trail: Trail::default(),
        found: Matches::default(),
        bookmark: None,
    };

    let info = os.examine(&tops[0]).or_cannot("search", &tops[0])?;
    let earlier = searcher.take_bookmark();
    if info.is_drawer() {
        searcher.search_tree(tops, depth, earlier)?;
    } else {
        searcher.search_file(&tops[0], &info, earlier)?;
    }

    let found = searcher.found;
    searcher.page.finish(searcher.context, &request.path, found.truncated)?;
    if let Some(bookmark) = searcher.bookmark {
        searcher.context.tables(move |tables| tables.search_bookmarks.put(bookmark.page_end.query.into(), bookmark));
    }
    let next_offset = found.truncated.then(|| request.offset.saturating_add(searcher.limit as u64));
    Ok(Matches { next_offset, truncated: found.truncated || found.too_deep > 0, ..found })
}

impl Searcher<'_, '_> {
    /// The bookmark of the caller's last page, if this is the page after it.
    fn take_bookmark(&mut self) -> Option<SearchBookmark> {
        if self.to_skip == 0 {
            return None;
        }
        let query = self.page.end().query.into();
        let bookmark = self.context.tables(move |tables| tables.search_bookmarks.take(query));
        bookmark.filter(|bookmark| bookmark.page_end.offset == self.to_skip)
    }

    /// Takes over the state of the page before. Returns the position in the file at which that page ended.
    fn resume(&mut self, earlier: SearchBookmark) -> LinePosition {
        self.page.resume(earlier.page_end);
        self.to_skip = 0;
        self.trail = Trail(earlier.trail);
        self.found.unreadable = earlier.unreadable;
        self.found.too_deep = earlier.too_deep;
        earlier.position
    }

    fn search_file(&mut self, path: &Path, info: &FileInfo, earlier: Option<SearchBookmark>) -> Result<()> {
        self.trail.visit(1, path, info);
        let from = match earlier {
            Some(earlier) if earlier.trail == self.trail.0 => self.resume(earlier),
            _ => LinePosition::START,
        };
        self.search_object(path, info, from)
    }

    fn search_tree(&mut self, top: Vec<Path>, depth: usize, earlier: Option<SearchBookmark>) -> Result<()> {
        let mut walk = TreeWalk::new(self.context.os, top.clone())?;
        if let Some(earlier) = earlier {
            match Trail::retrace(&mut walk, &earlier.trail, &mut |drawer| !self.guard.covers(&drawer.path)) {
                Some(found) => {
                    let from = self.resume(earlier);
                    self.search_entry(&mut walk, found, depth, from)?;
                }
                // Search from the start, which shows whether the change has shifted the matches.
                None => walk = TreeWalk::new(self.context.os, top)?,
            }
        }
        while !self.found.truncated
            && let Some(found) = walk.next_entry()?
        {
            self.trail.visit(walk.depth(), &found.path, &found.info);
            self.search_entry(&mut walk, found, depth, LinePosition::START)?;
        }
        Ok(())
    }

    /// Searches the entry that the walk has just found, and enters it if it is a drawer above `depth`.
    fn search_entry(
        &mut self,
        walk: &mut TreeWalk<'_>,
        found: WalkEntry,
        depth: usize,
        from: LinePosition,
    ) -> Result<()> {
        self.visited += 1;
        self.context.checkpoint(self.visited, None)?;
        self.context.give_way_to_writers()?;
        if self.guard.covers(&found.path) || Leftover::named(&found.info.name).is_some() {
            return Ok(());
        }
        self.search_object(&found.path, &found.info, from)?;
        if found.info.kind != FileKind::Drawer {
            return Ok(());
        }
        if walk.depth() == depth {
            if !walk.is_empty(&found) {
                self.found.too_deep += 1;
            }
        } else if walk.enter(found).is_err() {
            self.found.unreadable += 1;
        }
        Ok(())
    }

    /// Tests one file or drawer against the name pattern, and searches a file's content if there is text to find.
    fn search_object(&mut self, path: &Path, info: &FileInfo, from: LinePosition) -> Result<()> {
        if self.name.as_ref().is_some_and(|pattern| !pattern.matches(&info.name)) {
            return Ok(());
        }
        let Some(needle) = self.needle else {
            self.add_match(path, None, || None);
            return Ok(());
        };
        if info.kind != FileKind::File {
            return Ok(());
        }
        // A position in a file is of use only if the entry's size and date would show that the file has changed.
        let is_resumable = info.link.is_empty() && version::is_settled(self.context.os, info.date);
        // A hard link can be another name for a guarded file.
        let admitted = if info.link.is_empty() { Ok(()) } else { self.guard.admit(self.context.os, path).map(drop) };
        if admitted.and_then(|()| self.search_content(path, needle, from)).is_err() {
            self.context.check_abort()?;
            self.found.unreadable += 1;
        }
        if !is_resumable {
            self.bookmark = None;
        }
        Ok(())
    }

    /// Adds a match for each line of the file that contains the text.
    fn search_content(&mut self, path: &Path, needle: &Needle, from: LinePosition) -> Result<()> {
        let mut blocks = BlockReader::open(self.context.os, path, u64::MAX)?;
        blocks.skip_to(from.offset)?;
        let mut lines = MatchingLines::new(needle, from);
        let mut unread = blocks.total - blocks.done;
        while !self.found.truncated
            && let Some(block) = blocks.next_block()?
        {
            unread -= block.len() as u64;
            lines.search_block(block, unread == 0, &mut |excerpt, position| {
                let text = || decode(excerpt, Encoding::AUTO, &needle.charset).ok().map(|(text, _)| text);
                self.add_match(path, Some(position), text);
                !self.found.truncated
            });
            self.context.checkpoint(self.visited, None)?;
        }
        Ok(())
    }

    /// Skips a match that comes before the page, or adds one that is in it. If the page is full, it marks the results
    /// as truncated and notes where the next page starts.
    fn add_match(&mut self, path: &Path, position: Option<LinePosition>, text: impl FnOnce() -> Option<String>) {
        if self.found.matches.len() == self.limit {
            self.found.truncated = true;
            self.bookmark = Some(SearchBookmark {
                page_end: self.page.end(),
                trail: self.trail.0.clone(),
                position: position.unwrap_or(LinePosition::START),
                unreadable: self.found.unreadable,
                too_deep: self.found.too_deep,
            });
            return;
        }
        let line = position.map(|position| position.line);
        self.page.note(path.as_bytes(), line.unwrap_or(0));
        if self.to_skip > 0 {
            self.to_skip -= 1;
        } else {
            self.found.matches.push(Match { path: path.to_string(), line, text: text() });
        }
    }
}
