//! Noticing that a tree has changed between two pages of a listing or a search.
//!
//! AmigaDOS lists a drawer only from its start, so a page skips a number of entries. If those are no longer the ones
//! that the caller has been given, the page would leave out an entry or repeat one.

use alloc::format;

use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::xxh32;

use crate::runtime::tables::pages::PageEnd;
use crate::runtime::worker::Context;

/// Keeps a running hash of the entries that one call has skipped or returned.
#[derive(Clone)]
pub struct PageTracker {
    /// The offset that was asked for.
    start: u64,
    /// The hash of the entries before `start`, once that many have been seen.
    skipped: Option<u32>,
    /// The count and the hash of all entries so far.
    end: PageEnd,
}

impl PageTracker {
    /// Starts a page at the offset `start`. `query` must contain every parameter that decides which entries there are.
    pub fn new(context: &Context<'_>, query: &str, start: u64) -> Self {
        let caller = context.caller().unwrap_or_default();
        let query = xxh32(format!("{}\n{}\n{query}", caller.key, caller.client).as_bytes(), 0);
        Self { start, skipped: None, end: PageEnd { query, offset: 0, entries: 0 } }
    }

    /// Notes the next entry, whether it is skipped or returned. `line` is a search match's line number, and otherwise
    /// 0.
    pub fn note(&mut self, path: &[u8], line: u64) {
        self.end.entries = xxh32(path, self.end.entries ^ line as u32);
        self.end.offset += 1;
        if self.end.offset == self.start {
            self.skipped = Some(self.end.entries);
        }
    }

    /// Where a page would end that had all entries so far.
    pub fn end(&self) -> PageEnd {
        self.end
    }

    /// Goes on from the end of the page before, for a caller that need not skip that page's entries again.
    pub fn resume(&mut self, previous: PageEnd) {
        self.end = previous;
        self.skipped = Some(previous.entries);
    }

    /// Fails if the skipped entries differ from those of the previous pages. Otherwise remembers where this page ends.
    pub fn finish(self, context: &mut Context<'_>, path: &str, has_more: bool) -> Result<()> {
        let Self { start, skipped, end } = self;
        if start == 0 && !has_more {
            return Ok(());
        }
        let is_consistent = context.tables(move |tables| {
            let ends = &mut tables.page_ends;
            if start == 0 {
                ends.forget(end.query);
            }
            let is_consistent = ends.find(end.query, start).is_none_or(|previous| Some(previous.entries) == skipped);
            if is_consistent && has_more {
                ends.remember(end);
            }
            is_consistent
        });
        if is_consistent {
            return Ok(());
        }
        let message = format!("{path} has changed since the page before, so this page could miss or repeat entries");
        Err(Error::new(ErrorCode::MISMATCH, message)
            .about(path)
            .hint("Start again at offset 0. A larger `limit` needs fewer pages"))
    }
}
