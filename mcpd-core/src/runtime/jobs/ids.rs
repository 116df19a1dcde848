//! Job ids that differ from one run of the daemon to the next.

use core::ops::Range;

/// The range of ids. Each has eight digits, since ARexx rounds numbers to nine.
const IDS: Range<u32> = 10_000_000..100_000_000;

/// Allocates job ids, counting up from a random start, so that an id from an earlier run names no job of this one.
///
/// Even with a full job table, the odds of a clash are less than one in a million. Unlike a stored counter, this needs
/// no writable disk.
pub struct JobIds {
    next: u32,
}

impl JobIds {
    /// Picks the first id from `random`, which must differ from run to run.
    pub fn new(random: u32) -> Self {
        Self { next: IDS.start + random % (IDS.end - IDS.start) }
    }

    /// Returns the next id that is not in use.
    pub fn allocate(&mut self, is_in_use: impl Fn(u32) -> bool) -> u32 {
        loop {
            let id = self.next;
            self.next = if id + 1 == IDS.end { IDS.start } else { id + 1 };
            if !is_in_use(id) {
                return id;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_has_eight_digits() {
        for random in [0, 1, 89_999_999, 90_000_000, u32::MAX] {
            let mut ids = JobIds::new(random);
            for _ in 0..3 {
                assert_eq!(ids.allocate(|_| false).ilog10(), 7);
            }
        }
    }

    #[test]
    fn ids_wrap_around_and_skip_those_in_use() {
        let mut ids = JobIds::new(89_999_999);
        assert_eq!(ids.allocate(|_| false), 99_999_999);
        assert_eq!(ids.allocate(|id| id == 10_000_000), 10_000_001);
    }
}
