//! The way that a walk has taken to its current entry, by which a later call can return there.
//!
//! AmigaDOS lists a drawer only from its start, so returning lists the drawers on the way again. It enters no others.

use alloc::vec::Vec;

use xxhash_rust::xxh32::xxh32;

use super::walk::{TreeWalk, WalkEntry};
use crate::base::path::Path;
use crate::platform::FileInfo;
use crate::runtime::tables::bookmarks::VisitedEntries;

/// The entries visited in each drawer from the top down to the current entry.
#[derive(Default)]
pub struct Trail(pub Vec<VisitedEntries>);

impl Trail {
    /// Notes the walk's next entry. The entries of the top drawer have the depth 1.
    pub fn visit(&mut self, depth: usize, path: &Path, info: &FileInfo) {
        self.0.resize(depth, VisitedEntries::default());
        let visited = &mut self.0[depth - 1];
        let size_and_date = [info.size.to_be_bytes(), info.date.ticks().to_be_bytes()];
        visited.hash = xxh32(size_and_date.as_flattened(), xxh32(path.as_bytes(), visited.hash));
        visited.count += 1;
    }

    /// Moves a new walk along an earlier trail, and returns the entry at its end. Returns `None` if anything on the way
    /// has changed, or if `may_enter` refuses a drawer.
    pub fn retrace(
        walk: &mut TreeWalk<'_>,
        earlier: &[VisitedEntries],
        may_enter: &mut dyn FnMut(&WalkEntry) -> bool,
    ) -> Option<WalkEntry> {
        let mut trail = Self::default();
        loop {
            let depth = walk.depth();
            let entry = walk.next_entry().ok()?.filter(|_| walk.depth() == depth)?;
            trail.visit(depth, &entry.path, &entry.info);
            let (visited, expected) = (trail.0[depth - 1], *earlier.get(depth - 1)?);
            if visited.count < expected.count {
                continue;
            }
            if visited != expected {
                return None;
            }
            if depth == earlier.len() {
                return Some(entry);
            }
            if !may_enter(&entry) {
                return None;
            }
            walk.enter(entry).ok()?;
        }
    }
}
