//! Pages of a listing that have been read before they were asked for.
//!
//! AmigaDOS lists a drawer only from its start, and a drawer that is kept open cannot be deleted. So a caller that pages
//! through a large drawer would have it read again for every page. Instead its second call reads on, and leaves the
//! following pages here.

use alloc::collections::VecDeque;

use protocol::amiga::date::DateStamp;
use protocol::messages::fs::Listing;

use super::pages::PageEnd;
use crate::base::limits;

/// A page, and where it ends.
pub struct ListedPage {
    pub listing: Listing,
    pub end: PageEnd,
}

/// What tells one page of one listing from all others, and from itself after a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PageKey {
    /// A hash of the caller and of what was asked for.
    pub query: u32,
    pub offset: u64,
    pub limit: u32,
    /// The date of the drawer, which shows whether another program has added or removed an entry.
    pub date: DateStamp,
}

/// What to do about a request for a page.
pub enum PageSource {
    /// Return this page.
    Stored(ListedPage),
    /// Read the page. With `reads_ahead`, its caller is paging steadily, so read the following pages too.
    Drawer { reads_ahead: bool },
}

/// The listing that a caller is paging through.
struct PagedListing {
    next: PageKey,
    /// The pages from `next` on, as far as they have been read.
    pages: VecDeque<ListedPage>,
    expires_ms: u64,
}

/// Follows one listing at a time, which bounds its memory.
#[derive(Default)]
pub struct ReadAhead {
    listing: Option<PagedListing>,
    /// Counts the calls and jobs that may have changed files.
    changes: u32,
}

impl ReadAhead {
    /// Returns where a page is to come from, and the count of changes to pass to [`Self::store`].
    pub fn find(&mut self, key: PageKey) -> (PageSource, u32) {
        let Some(listing) = self.listing.as_mut().filter(|listing| listing.next == key) else {
            return (PageSource::Drawer { reads_ahead: false }, self.changes);
        };
        let Some(page) = listing.pages.pop_front() else {
            return (PageSource::Drawer { reads_ahead: true }, self.changes);
        };
        listing.next.offset = page.end.offset;
        if page.listing.next_offset.is_none() {
            self.listing = None;
        }
        (PageSource::Stored(page), self.changes)
    }

    /// Notes that `next` is likely to be asked for, and keeps the pages from there on. It does neither if files have
    /// changed since `changes` was counted, or if another listing still has pages here.
    pub fn store(&mut self, next: PageKey, pages: VecDeque<ListedPage>, changes: u32, now_ms: u64) {
        let is_taken = |other: &PagedListing| other.next.query != next.query && !other.pages.is_empty();
        if changes == self.changes && !self.listing.as_ref().is_some_and(is_taken) {
            self.listing = Some(PagedListing { next, pages, expires_ms: now_ms + limits::READ_AHEAD_MS });
        }
    }

    /// Drops the pages, since files may have changed.
    pub(in crate::runtime) fn note_change(&mut self) {
        self.changes = self.changes.wrapping_add(1);
        self.listing = None;
    }

    pub(in crate::runtime) fn deadline(&self) -> Option<u64> {
        self.listing.as_ref().map(|listing| listing.expires_ms)
    }

    pub(in crate::runtime) fn expire(&mut self, now_ms: u64) {
        self.listing.take_if(|listing| listing.expires_ms <= now_ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(query: u32, offset: u64) -> PageKey {
        PageKey { query, offset, limit: 10, date: DateStamp::default() }
    }

    /// A table that has the pages at 20 and 30 of the listing 1.
    fn filled() -> ReadAhead {
        let page = |offset, next_offset| ListedPage {
            listing: Listing { next_offset, ..Listing::default() },
            end: PageEnd { query: 1, offset, entries: 0 },
        };
        let mut table = ReadAhead::default();
        table.store(key(1, 20), [page(30, Some(30)), page(35, None)].into(), 0, 0);
        table
    }

    fn is_stored(table: &mut ReadAhead, key: PageKey) -> bool {
        matches!(table.find(key).0, PageSource::Stored(_))
    }

    #[test]
    fn pages_are_given_once_and_in_order() {
        let mut table = filled();
        assert_eq!(
            [30, 20, 20, 30, 30].map(|offset| is_stored(&mut table, key(1, offset))),
            [false, true, false, true, false]
        );
        assert_eq!(table.deadline(), None);
    }

    #[test]
    fn only_a_caller_who_goes_on_has_pages_read_ahead() {
        let mut table = ReadAhead::default();
        table.store(key(1, 10), VecDeque::new(), 0, 0);
        assert!(matches!(table.find(key(1, 10)).0, PageSource::Drawer { reads_ahead: true }));
        assert!(matches!(table.find(key(1, 50)).0, PageSource::Drawer { reads_ahead: false }));
    }

    #[test]
    fn a_change_or_a_minute_ends_the_pages() {
        let later = DateStamp { tick: 1, ..DateStamp::default() };
        assert!(!is_stored(&mut filled(), PageKey { date: later, ..key(1, 20) }));
        for (now_ms, is_kept) in [(59_999, true), (60_000, false)] {
            let mut table = filled();
            table.expire(now_ms);
            assert_eq!(is_stored(&mut table, key(1, 20)), is_kept);
        }
        let mut table = filled();
        table.note_change();
        table.store(key(1, 20), VecDeque::new(), 0, 0);
        assert_eq!(table.deadline(), None);
    }

    #[test]
    fn another_listing_does_not_push_the_pages_out() {
        let mut table = filled();
        table.store(key(2, 10), VecDeque::new(), 0, 0);
        assert!(is_stored(&mut table, key(1, 20)));
    }
}
