//! `fs.search`: finding files by name and by content.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use memchr::memchr;
use protocol::messages::fs::{Encoding, Match, Matches, Search};
use protocol::{Error, Result};

use super::lines::decode;
use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{FileInfo, FileKind};
use crate::runtime::charsets;
use crate::runtime::files::leftovers::Leftover;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::paging::PageTracker;
use crate::services::fs::pattern::{MAX_NEEDLE_BYTES, NamePattern, Needle};
use crate::services::fs::walk::TreeWalk;

/// How much of a matching line is returned.
const MAX_EXCERPT_BYTES: usize = 200;
/// How much of a long line's excerpt comes before the match.
const EXCERPT_LEAD_BYTES: usize = 80;
/// How much of a line that goes on in the next block is kept and searched again with that block.
const CARRIED_BYTES: usize = 4 * MAX_NEEDLE_BYTES + MAX_EXCERPT_BYTES;

/// The state of one search.
struct Searcher<'a, 'os> {
    context: &'a mut Context<'os>,
    guard: Guard,
    name: Option<NamePattern>,
    needle: Option<Needle>,
    page: PageTracker,
    /// The matches still to skip before the requested page starts.
    to_skip: u64,
    limit: usize,
    /// The entries visited so far, for reporting progress.
    visited: u64,
    found: Matches,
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
    let mut searcher = Searcher {
        page: PageTracker::new(context, &query, request.offset),
        context,
        guard,
        name: name.map(|name| NamePattern::parse("name", &name)).transpose()?,
        needle: text.map(|text| Needle::parse("text", &text, request.case_sensitive, charset)).transpose()?,
        to_skip: request.offset,
        limit: check_range("limit", request.limit, 1..=limits::PAGE_MATCHES)? as usize,
        visited: 0,
        found: Matches::default(),
    };

    let info = os.examine(&tops[0]).or_cannot("search", &tops[0])?;
    if info.is_drawer() {
        searcher.search_tree(tops, depth)?;
    } else {
        searcher.search_object(&tops[0], &info)?;
    }

    let found = searcher.found;
    searcher.page.finish(searcher.context, &request.path, found.truncated)?;
    let next_offset = found.truncated.then(|| request.offset.saturating_add(searcher.limit as u64));
    Ok(Matches { next_offset, truncated: found.truncated || found.too_deep > 0, ..found })
}

impl Searcher<'_, '_> {
    fn search_tree(&mut self, top: Vec<Path>, depth: usize) -> Result<()> {
        let mut walk = TreeWalk::new(self.context.os, top)?;
        while let Some(found) = walk.next_entry()?
            && !self.found.truncated
        {
            self.visited += 1;
            self.context.checkpoint(self.visited, None)?;
            self.context.give_way_to_writers()?;
            if self.guard.covers(&found.path) || Leftover::named(&found.info.name).is_some() {
                continue;
            }
            self.search_object(&found.path, &found.info)?;
            if found.info.kind != FileKind::Drawer {
                continue;
            }
            if walk.depth() == depth {
                if !walk.is_empty(&found) {
                    self.found.too_deep += 1;
                }
            } else if walk.enter(found).is_err() {
                self.found.unreadable += 1;
            }
        }
        Ok(())
    }

    /// Tests one file or drawer against the name pattern, and searches a file's content if there is text to find.
    fn search_object(&mut self, path: &Path, info: &FileInfo) -> Result<()> {
        if self.name.as_ref().is_some_and(|pattern| !pattern.matches(&info.name)) {
            return Ok(());
        }
        if self.needle.is_none() {
            self.add_match(path, None, || None);
        } else if info.kind == FileKind::File {
            // A hard link can be another name for a guarded file.
            let admitted =
                if info.link.is_empty() { Ok(()) } else { self.guard.admit(self.context.os, path).map(drop) };
            if admitted.and_then(|()| self.search_content(path)).is_err() {
                self.context.check_abort()?;
                self.found.unreadable += 1;
            }
        }
        Ok(())
    }

    /// Adds a match for each line of the file that contains the text.
    fn search_content(&mut self, path: &Path) -> Result<()> {
        let mut blocks = BlockReader::open(self.context.os, path, u64::MAX)?;
        // The window holds the unfinished line carried over from the last block, and then the new block.
        let mut window = Vec::new();
        let mut line = 1;
        let mut last_reported = 0;
        while let Some(block) = blocks.next_block()?
            && !self.found.truncated
        {
            window.extend_from_slice(block);
            let mut rest = &window[..];
            while !rest.is_empty() && !self.found.truncated {
                let end = memchr(b'\n', rest);
                let piece = &rest[..end.unwrap_or(rest.len())];
                // A short line that goes on in the next block is searched when it is whole.
                let is_ready = end.is_some() || piece.len() > CARRIED_BYTES || blocks.done == blocks.total;
                if is_ready
                    && last_reported != line
                    && let Some(needle) = &mut self.needle
                    && let Some(offset) = needle.find(piece)
                {
                    let charset = needle.charset;
                    last_reported = line;
                    let text = || decode(excerpt(piece, offset), Encoding::AUTO, &charset).ok().map(|(text, _)| text);
                    self.add_match(path, Some(line), text);
                }
                let Some(end) = end else { break };
                rest = &rest[end + 1..];
                line += 1;
            }
            let used = window.len() - rest.len().min(CARRIED_BYTES);
            window.drain(..text::character_around(&window, used).start);
            self.context.checkpoint(self.visited, None)?;
        }
        Ok(())
    }

    /// Skips a match that comes before the page, adds one that is in it, or marks the results as truncated if it is
    /// full.
    fn add_match(&mut self, path: &Path, line: Option<u64>, text: impl FnOnce() -> Option<String>) {
        if self.found.matches.len() == self.limit {
            self.found.truncated = true;
            return;
        }
        self.page.note(path.as_bytes(), line.unwrap_or(0));
        if self.to_skip > 0 {
            self.to_skip -= 1;
        } else {
            self.found.matches.push(Match { path: path.to_string(), line, text: text() });
        }
    }
}

/// The part of a line around the match at `offset`, cut at whole characters.
fn excerpt(line: &[u8], offset: usize) -> &[u8] {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let start = if line.len() <= MAX_EXCERPT_BYTES {
        0
    } else {
        text::character_around(line, offset.saturating_sub(EXCERPT_LEAD_BYTES)).end
    };
    &line[start..text::character_around(line, line.len().min(start + MAX_EXCERPT_BYTES)).start]
}
