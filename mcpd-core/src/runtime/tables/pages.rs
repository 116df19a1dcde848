//! Where the latest pages of listings and searches have ended, so that the next page can detect that entries have
//! shifted.

use alloc::collections::VecDeque;

use crate::base::limits;

/// The end of one page.
#[derive(Clone, Copy)]
pub struct PageEnd {
    /// A hash of the caller and of what was asked for.
    pub query: u32,
    /// The offset of the next page.
    pub offset: u64,
    /// A hash of all entries before that offset.
    pub entries: u32,
}

/// The latest page ends, oldest first.
#[derive(Default)]
pub struct PageEnds(VecDeque<PageEnd>);

impl PageEnds {
    pub fn find(&self, query: u32, offset: u64) -> Option<PageEnd> {
        self.0.iter().copied().find(|end| (end.query, end.offset) == (query, offset))
    }

    /// Stores the end of a page, dropping the oldest if the table is full.
    pub fn remember(&mut self, new: PageEnd) {
        self.0.retain(|end| (end.query, end.offset) != (new.query, new.offset));
        if self.0.len() == limits::PAGE_ENDS {
            self.0.pop_front();
        }
        self.0.push_back(new);
    }

    pub fn forget(&mut self, query: u32) {
        self.0.retain(|end| end.query != query);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_256_are_kept() {
        let mut ends = PageEnds::default();
        for query in 0..256 {
            ends.remember(PageEnd { query, offset: 1, entries: 0 });
        }
        assert!(ends.find(0, 1).is_some());
        ends.remember(PageEnd { query: 256, offset: 1, entries: 0 });
        assert!(ends.find(0, 1).is_none() && ends.find(1, 1).is_some());
    }
}
