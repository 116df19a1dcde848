//! `fs.list`: cutting a listing into pages.

use alloc::collections::VecDeque;
use alloc::format;

use protocol::Result;
use protocol::messages::fs::{Entry, List, Listing};
use protocol::wire::EncodedList;

use super::listing::{DrawerToList, ListedEntry};
use crate::base::errors::{check_range, short_of_memory};
use crate::base::limits;
use crate::runtime::tables::read_ahead::{ListedPage, PageKey, PageSource};
use crate::runtime::worker::Context;
use crate::services::fs::paging::PageTracker;

/// Reading ahead stops at this many times the offset, so that it costs a caller who stops paging little.
const READ_AHEAD_FACTOR: u64 = 16;
/// More than an encoded entry takes besides its texts.
const ENTRY_OVERHEAD: usize = 64;

pub fn list(context: &mut Context<'_>, request: List) -> Result<Listing> {
    check_range("limit", request.limit, 1..=limits::PAGE_ENTRIES)?;
    let drawer = DrawerToList::find(context.os, &request)?;
    let query = format!("list {} {} {}", request.path, request.recursive, drawer.depth);
    let tracker = PageTracker::new(context, &query, request.offset);
    let key = PageKey { query: tracker.end().query, offset: request.offset, limit: request.limit, date: drawer.date };

    let (source, changes) = context.tables(move |tables| tables.read_ahead.find(key));
    let reads_ahead = match source {
        PageSource::Stored(ListedPage { listing, end }) => {
            context.tables(move |tables| tables.page_ends.remember(end));
            return Ok(listing);
        }
        PageSource::Drawer { reads_ahead } => reads_ahead,
    };

    let started_ms = context.os.uptime_ms();
    let mut cutter = PageCutter::new(&request, tracker, reads_ahead);
    let walked = drawer.walk(context, &mut |context, found| cutter.add(context, found));
    match walked {
        Ok(Some(too_deep)) => cutter.end_page(too_deep, false),
        // A failure behind the page that was asked for is left for a later call to meet.
        Err(error) if cutter.pages.is_empty() => return Err(error),
        Ok(None) | Err(_) => {}
    }

    let PageCutter { mut pages, tracker_at_first_end, .. } = cutter;
    let first = pages.pop_front().expect("the walk ends a page or fails");
    let tracker = tracker_at_first_end.expect("it is set with the first page");
    tracker.finish(context, &request.path, first.listing.next_offset.is_some())?;
    if let Some(offset) = first.listing.next_offset {
        context.tables(move |tables| tables.read_ahead.store(PageKey { offset, ..key }, pages, changes, started_ms));
    }
    Ok(first.listing)
}

/// Collects the entries of a walk into the page that was asked for, and perhaps some that follow it.
struct PageCutter<'r> {
    request: &'r List,
    tracker: PageTracker,
    tracker_at_first_end: Option<PageTracker>,
    /// No page is begun at or after this offset, except the first.
    read_ahead_end: u64,
    pages: VecDeque<ListedPage>,
    /// The encoded size of `pages`.
    stored_bytes: usize,
    /// The entries of the page that is being filled, and the length of their texts.
    entries: EncodedList<Entry>,
    text_bytes: usize,
}

impl<'r> PageCutter<'r> {
    fn new(request: &'r List, tracker: PageTracker, reads_ahead: bool) -> Self {
        Self {
            request,
            tracker,
            tracker_at_first_end: None,
            read_ahead_end: if reads_ahead { request.offset.saturating_mul(READ_AHEAD_FACTOR) } else { 0 },
            pages: VecDeque::new(),
            stored_bytes: 0,
            entries: EncodedList::default(),
            text_bytes: 0,
        }
    }

    /// Takes the next entry of the walk. Returns whether the walk is to go on.
    fn add(&mut self, context: &Context<'_>, found: &ListedEntry<'_>) -> Result<bool> {
        let offset = self.tracker.end().offset;
        if offset >= self.request.offset {
            if self.entries.len() == self.request.limit as usize || self.text_bytes > limits::PAGE_BYTES {
                self.end_page(found.too_deep, true);
                let has_memory = || context.need_memory(limits::READ_AHEAD_BYTES as u64).is_ok();
                if offset >= self.read_ahead_end || self.stored_bytes >= limits::READ_AHEAD_BYTES || !has_memory() {
                    return Ok(false);
                }
            }
            let text_bytes = found.relative.len() + found.info.comment.len() + found.info.link.len();
            self.text_bytes += text_bytes;
            // A character of the Amiga's takes up to three bytes in UTF-8.
            self.entries.try_reserve(ENTRY_OVERHEAD + 3 * text_bytes).map_err(|_| short_of_memory())?;
            self.entries.push(&found.describe(context.os));
        }
        self.tracker.note(found.relative, 0);
        Ok(true)
    }

    fn end_page(&mut self, too_deep: u64, has_more: bool) {
        let end = self.tracker.end();
        let entries = core::mem::take(&mut self.entries);
        self.text_bytes = 0;
        self.stored_bytes += entries.capacity() + size_of::<ListedPage>() + self.request.path.len();
        self.tracker_at_first_end.get_or_insert_with(|| self.tracker.clone());
        let listing = Listing {
            path: self.request.path.clone(),
            entries,
            truncated: has_more || too_deep > 0,
            next_offset: has_more.then_some(end.offset),
            too_deep,
        };
        self.pages.push_back(ListedPage { listing, end });
    }
}
