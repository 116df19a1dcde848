//! Where the latest pages of texts and searches have ended, so that the next page need not start from the beginning.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::pages::PageEnd;
use crate::base::limits;

/// A place in a file, and the number of its line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LinePosition {
    pub offset: u64,
    pub line: u64,
}

impl LinePosition {
    pub const START: Self = Self { offset: 0, line: 1 };
}

/// The entries of one drawer that a walk has come to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct VisitedEntries {
    pub count: u64,
    /// A hash of their paths, sizes and dates.
    pub hash: u32,
}

/// The state of a search at the first match that did not fit its page.
pub struct SearchBookmark {
    pub page_end: PageEnd,
    /// The way to the match's file: one item for each level of drawers, the outermost first.
    pub trail: Vec<VisitedEntries>,
    pub position: LinePosition,
    pub unreadable: u64,
    pub too_deep: u64,
}

/// One bookmark for each of the latest queries, oldest first. A query is a hash of the caller and what was asked for.
pub struct Bookmarks<T>(VecDeque<(u64, T)>);

impl<T> Default for Bookmarks<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Bookmarks<T> {
    pub fn take(&mut self, query: u64) -> Option<T> {
        let index = self.0.iter().position(|(other, _)| *other == query)?;
        self.0.remove(index).map(|(_, bookmark)| bookmark)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Stores a query's bookmark, dropping the oldest if the table is full.
    pub fn put(&mut self, query: u64, bookmark: T) {
        self.take(query);
        if self.0.len() == limits::BOOKMARKS {
            self.0.pop_front();
        }
        self.0.push_back((query, bookmark));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_32_queries_have_one_each() {
        let mut bookmarks = Bookmarks::default();
        for query in 0..33 {
            bookmarks.put(query, "older");
            bookmarks.put(query, "newer");
        }
        assert_eq!([0, 1, 1].map(|query| bookmarks.take(query)), [None, Some("newer"), None]);
    }
}
