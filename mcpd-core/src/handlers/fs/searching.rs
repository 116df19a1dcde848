//! Searching names and contents.

use alloc::string::ToString;
use alloc::vec::Vec;

use memchr::{memchr, memchr_iter, memmem, memrchr};
use protocol::messages::fs::{Encoding, Match, Matches, Search};
use protocol::{Error, Result};

use super::lines::{decode, whole_characters};
use crate::dos_error::Explain;
use crate::files::access::{self, Guard};
use crate::files::blocks::Blocks;
use crate::files::walk::{Step, Walk};
use crate::handlers::within;
use crate::path::Path;
use crate::pattern::NamePattern;
use crate::platform::{FileInfo, FileKind};
use crate::worker::Context;
use crate::{limits, text};

const LONGEST_TEXT: usize = 1000;
const EXCERPT: usize = 200;
const EXCERPT_LEAD: usize = 80;
/// Of a line that goes on in the next block, this much is looked at again.
const CARRIED: usize = 4 * LONGEST_TEXT + EXCERPT;

struct Searcher<'a, 'os> {
    context: &'a mut Context<'os>,
    guard: Guard,
    name: Option<NamePattern>,
    /// The text in each form that it can have in a file; empty when only names are searched.
    needles: Vec<Vec<u8>>,
    case_sensitive: bool,
    to_skip: u64,
    limit: usize,
    visited: u64,
    found: Matches,
}

pub fn search(context: &mut Context<'_>, request: Search) -> Result<Matches> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let (name, text) = (request.name.filter(|it| !it.is_empty()), request.text.filter(|it| !it.is_empty()));
    if name.is_none() && text.is_none() {
        return Err(Error::invalid("name", "There is nothing to search for").hint("Give `name`, `text` or both"));
    }
    let depth = within("max_depth", request.max_depth, 1..=limits::TREE_DEPTH as u32)? as usize;
    let guard = Guard::new(os)?;
    let top = guard.admit(os, &access::on_disk(os, "path", &request.path)?)?;
    let mut searcher = Searcher {
        context,
        guard,
        name: name.map(|name| NamePattern::parse("name", &name)).transpose()?,
        needles: text.map(|text| needles(&text, request.case_sensitive)).transpose()?.unwrap_or_default(),
        case_sensitive: request.case_sensitive,
        to_skip: request.offset,
        limit: within("limit", request.limit, 1..=limits::PAGE_MATCHES)? as usize,
        visited: 0,
        found: Matches::default(),
    };
    let info = os.examine(&top).or_cannot("search", &top)?;
    if info.is_drawer() { searcher.tree(&top, depth) } else { searcher.object(&top, &info) }?;
    let next_offset = searcher.found.truncated.then(|| request.offset.saturating_add(searcher.limit as u64));
    Ok(Matches { next_offset, ..searcher.found })
}

fn needles(text: &str, case_sensitive: bool) -> Result<Vec<Vec<u8>>> {
    if text.contains('\n') || text.len() > LONGEST_TEXT {
        return Err(Error::invalid("text", alloc::format!("`text` must be one line of at most {LONGEST_TEXT} bytes")));
    }
    let mut forms: Vec<Vec<u8>> = text::encode("text", text).into_iter().chain([text.into()]).collect();
    if !case_sensitive {
        // Folding goes by Latin-1, so it does not join the two cases of a letter in UTF-8.
        forms.extend([text.to_lowercase().into(), text.to_uppercase().into()]);
        forms.iter_mut().flatten().for_each(|byte| *byte = text::fold(*byte));
    }
    Ok(forms
        .iter()
        .enumerate()
        .filter(|(index, form)| !forms[..*index].contains(form))
        .map(|(_, it)| it.clone())
        .collect())
}

impl Searcher<'_, '_> {
    fn tree(&mut self, top: &Path, depth: usize) -> Result<()> {
        let mut walk = Walk::new(self.context.os, top)?;
        while let Some(step) = walk.step()?.filter(|_| !self.found.truncated) {
            let Step::Entry(found) = step else { continue };
            self.visited += 1;
            self.context.checkpoint(self.visited, None)?;
            if self.guard.covers(&found.path) {
                continue;
            }
            self.object(&found.path, &found.info)?;
            if found.info.kind == FileKind::Drawer && walk.depth() < depth && walk.enter(found).is_err() {
                self.found.unreadable += 1;
            }
        }
        Ok(())
    }

    fn object(&mut self, path: &Path, info: &FileInfo) -> Result<()> {
        if self.name.as_ref().is_some_and(|pattern| !pattern.matches(&info.name)) {
            return Ok(());
        }
        if self.needles.is_empty() {
            self.add(|| Match { path: path.to_string(), ..Match::default() });
        } else if info.kind == FileKind::File {
            // A hard link can be another name for a guarded file.
            let admitted =
                if info.link.is_empty() { Ok(()) } else { self.guard.admit(self.context.os, path).map(drop) };
            if admitted.and_then(|()| self.content(path)).is_err() {
                self.context.check_abort()?;
                self.found.unreadable += 1;
            }
        }
        Ok(())
    }

    fn content(&mut self, path: &Path) -> Result<()> {
        let mut blocks = Blocks::open(self.context.os, path, u64::MAX)?;
        let (mut window, mut folded) = (Vec::new(), Vec::new());
        let (mut line, mut last_reported) = (1, 0);
        while let Some(block) = blocks.next_block()?.filter(|_| !self.found.truncated) {
            window.extend_from_slice(block);
            if !self.case_sensitive {
                folded.clear();
                folded.extend(window.iter().copied().map(text::fold));
            }
            let haystack = if self.case_sensitive { &window } else { &folded };
            let mut position = 0;
            // Each needle's next place is kept, so that a rare one is not sought again after every match of another.
            let mut places: Vec<Option<usize>> = self.needles.iter().map(|it| memmem::find(haystack, it)).collect();
            while let Some(place) = places.iter().flatten().copied().min().filter(|_| !self.found.truncated) {
                line += memchr_iter(b'\n', &window[position..place]).count() as u64;
                position = memchr(b'\n', &window[place..]).map_or(window.len(), |end| place + end);
                if core::mem::replace(&mut last_reported, line) != line {
                    let text =
                        || decode(excerpt(&window[..position], place), Encoding::AUTO).ok().map(|(text, _)| text);
                    self.add(|| Match { path: path.to_string(), line: Some(line), text: text() });
                }
                for (next, needle) in
                    places.iter_mut().zip(&self.needles).filter(|(it, _)| it.is_some_and(|it| it < position))
                {
                    *next = memmem::find(&haystack[position..], needle).map(|found| position + found);
                }
            }
            line += memchr_iter(b'\n', &window[position..]).count() as u64;
            let last_line = memrchr(b'\n', &window).map_or(0, |end| end + 1);
            window.drain(..last_line.max(window.len().saturating_sub(CARRIED)));
            self.context.checkpoint(self.visited, None)?;
        }
        Ok(())
    }

    fn add(&mut self, found: impl FnOnce() -> Match) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
        } else if self.found.matches.len() == self.limit {
            self.found.truncated = true;
        } else {
            self.found.matches.push(found());
        }
    }
}

/// The part around `place` of the line with which `text` ends.
fn excerpt(text: &[u8], place: usize) -> &[u8] {
    let line_start = memrchr(b'\n', &text[..place]).map_or(0, |end| end + 1);
    let start = if text.len() - line_start <= EXCERPT {
        line_start
    } else {
        line_start.max(place.saturating_sub(EXCERPT_LEAD))
    };
    let piece = &text[start..text.len().min(start + EXCERPT)];
    whole_characters(piece.strip_suffix(b"\r").unwrap_or(piece))
}
