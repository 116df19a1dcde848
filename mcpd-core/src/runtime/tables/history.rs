//! The index of the undo history: which changes are stored, and which must be deleted to stay within the limits.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::base::limits;

/// A generous guess at the room that a file takes on a disk besides its content.
const FILE_OVERHEAD: u64 = 2048;
/// The history takes at most one part in this many of the space that would be free without it.
const SHARE_OF_VOLUME: u64 = 4;

/// One stored change.
pub struct HistoryItem {
    pub id: u32,
    /// The length of its file.
    pub bytes: u64,
    /// When it was made, in minutes since 1978.
    pub minutes: i64,
}

/// The free space on the boot volume and the current time, which decide how much history is kept.
#[derive(Clone, Copy)]
pub struct HistorySpace {
    pub free: u64,
    /// Bytes that something else is about to write there.
    pub needed: u64,
    pub now_minutes: i64,
}

#[derive(Default)]
pub struct HistoryIndex {
    /// The stored changes, oldest first.
    items: VecDeque<HistoryItem>,
    last_id: u32,
    is_loaded: bool,
}

impl HistoryIndex {
    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// Fills the index with the changes found on the disk, unless another worker has done so already.
    pub fn load(&mut self, mut items: Vec<HistoryItem>) {
        if !self.is_loaded {
            items.sort_unstable_by_key(|item| item.id);
            let last_id = items.last().map_or(0, |item| item.id);
            *self = Self { items: items.into(), last_id, is_loaded: true };
        }
    }

    pub fn newest_first(&self) -> Vec<u32> {
        self.items.iter().rev().map(|item| item.id).collect()
    }

    pub fn remove(&mut self, id: u32) {
        self.items.retain(|item| item.id != id);
    }

    /// Adds a change of this size. Returns its id, or `None` if it does not fit, and the ids of the old changes to
    /// delete.
    pub fn add(&mut self, bytes: u64, room: HistorySpace) -> (Option<u32>, Vec<u32>) {
        let budget = self.budget(room);
        let id = self.last_id.checked_add(1).filter(|_| bytes + FILE_OVERHEAD <= budget);
        if let Some(id) = id {
            self.last_id = id;
            self.items.push_back(HistoryItem { id, bytes, minutes: room.now_minutes });
        }
        (id, self.drop_beyond(budget, room.now_minutes))
    }

    /// Removes the changes that have expired or no longer fit, and returns their ids for deletion.
    pub fn trim(&mut self, room: HistorySpace) -> Vec<u32> {
        self.drop_beyond(self.budget(room), room.now_minutes)
    }

    /// The disk space that the history takes.
    pub fn held(&self) -> u64 {
        self.items.iter().map(|item| item.bytes + FILE_OVERHEAD).sum()
    }

    /// The most disk space that the history may take now.
    fn budget(&self, room: HistorySpace) -> u64 {
        let without_history = room.free.saturating_add(self.held()).saturating_sub(room.needed);
        limits::HISTORY_BYTES.min(without_history / SHARE_OF_VOLUME)
    }

    /// Removes the oldest changes until all limits are met, and returns their ids. A change dated in the future does
    /// not expire, since a clock with a flat battery starts in 1978.
    fn drop_beyond(&mut self, budget: u64, now_minutes: i64) -> Vec<u32> {
        let mut held = self.held();
        let mut dropped = Vec::new();
        while let Some(oldest) = self.items.front() {
            let has_expired = now_minutes - oldest.minutes > limits::HISTORY_MINUTES;
            if !has_expired && held <= budget && self.items.len() <= limits::HISTORY_CHANGES {
                break;
            }
            held -= oldest.bytes + FILE_OVERHEAD;
            dropped.push(oldest.id);
            self.items.pop_front();
        }
        dropped
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    const AMPLE: HistorySpace = HistorySpace { free: 1 << 40, needed: 0, now_minutes: 1_000_000 };

    fn with_changes(count: usize, bytes: u64) -> HistoryIndex {
        let mut index = HistoryIndex::default();
        for _ in 0..count {
            assert_eq!(index.add(bytes, AMPLE).1, [0_u32; 0]);
        }
        index
    }

    #[test]
    fn the_oldest_go_beyond_the_number_and_the_size() {
        assert_eq!(with_changes(256, 10).add(10, AMPLE), (Some(257), vec![1]));
        assert_eq!(with_changes(15, 1 << 20).add(2 << 20, AMPLE), (Some(16), vec![1, 2]));
    }

    #[test]
    fn changes_expire_but_not_when_the_clock_goes_back() {
        let mut index = with_changes(2, 10);
        let at = |now_minutes| HistorySpace { now_minutes, ..AMPLE };
        assert_eq!(index.trim(at(0)), [0_u32; 0]);
        assert_eq!(index.trim(at(AMPLE.now_minutes + 30 * 24 * 60)), [0_u32; 0]);
        assert_eq!(index.trim(at(AMPLE.now_minutes + 30 * 24 * 60 + 1)), [1, 2]);
    }

    #[test]
    fn it_gives_way_on_a_volume_that_runs_short() {
        let mut index = with_changes(4, 100_000 - FILE_OVERHEAD);
        assert_eq!(index.trim(HistorySpace { free: 1_200_000, ..AMPLE }), [0_u32; 0]);
        assert_eq!(index.trim(HistorySpace { free: 1_200_000, needed: 800_000, ..AMPLE }), [1, 2]);
        assert_eq!(index.add(100_000, HistorySpace { free: 0, ..AMPLE }), (None, vec![3, 4]));
    }

    #[test]
    fn numbers_go_on_after_a_restart() {
        let mut index = HistoryIndex::default();
        index.load([9, 7].map(|id| HistoryItem { id, bytes: 1, minutes: AMPLE.now_minutes }).into());
        index.load(Vec::new());
        index.add(1, AMPLE);
        assert_eq!(index.newest_first(), [10, 9, 7]);
    }

    #[test]
    fn it_takes_up_to_16_mib_and_a_quarter_of_the_free_space() {
        for (free, most) in [(1 << 40, 16 << 20), (400_000, 100_000)] {
            let dropped = [0, 1].map(|more| {
                let mut index = with_changes(1, most / 2 - FILE_OVERHEAD);
                index.add(most / 2 - FILE_OVERHEAD + more, HistorySpace { free: free - most / 2, ..AMPLE }).1
            });
            assert_eq!(dropped, [vec![], vec![1]]);
        }
    }
}
