//! The table of file locks, which makes calls on the same file take turns.
//!
//! A lock on a drawer covers all that is below it. Workers use this table through `worker::file_locks`, and poll while
//! they wait. The locks are the daemon's own: other programs know nothing of them.

use alloc::vec::Vec;

use crate::base::limits;
use crate::base::path::Path;

/// What a worker does with a real path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockAccess {
    /// The worker reads the file, or lists and reads the drawer.
    Read,
    /// The worker writes new content beside the old file. This keeps other writers out, and does not affect readers.
    Write,
    /// The worker overwrites or deletes the object itself, so nobody may be reading it.
    InPlace,
    /// The worker renames the object. The name is missing for a moment, so not even a drawer above it may be listed.
    Swap,
}

/// A lock on some paths, which a worker holds or waits for.
#[derive(Clone)]
pub struct FileLock {
    pub access: LockAccess,
    pub paths: Vec<Path>,
}

impl FileLock {
    fn conflicts_with(&self, other: &Self) -> bool {
        let conflicts = |ours: &Path, theirs: &Path| match (self.access, other.access) {
            (LockAccess::Read, LockAccess::Read | LockAccess::Write) | (LockAccess::Write, LockAccess::Read) => false,
            (LockAccess::Read, LockAccess::InPlace) => ours.is_within(theirs),
            (LockAccess::InPlace, LockAccess::Read) => theirs.is_within(ours),
            _ => ours.is_within(theirs) || theirs.is_within(ours),
        };
        self.paths.iter().any(|ours| other.paths.iter().any(|theirs| conflicts(ours, theirs)))
    }
}

/// A lock that a worker waits for.
struct QueuedLock {
    /// Its place in the queue. Lower numbers go first.
    place: u64,
    lock: FileLock,
}

/// The locks of one worker.
#[derive(Default)]
struct Holder {
    reading: Option<FileLock>,
    writing: Option<FileLock>,
    waiting: Option<QueuedLock>,
    /// Whether a file was replaced while this worker was reading, so that it may have the old version open.
    was_overtaken: bool,
}

impl Holder {
    fn held(&self) -> impl Iterator<Item = &FileLock> {
        self.reading.iter().chain(&self.writing)
    }
}

#[derive(Default)]
pub struct FileLockTable {
    /// The worker whose request the hub is running now. The methods act for this worker.
    pub(in crate::runtime) asker: usize,
    holders: [Holder; limits::WORKERS],
    next_place: u64,
    /// How many swaps have begun.
    swaps: u64,
    /// Whether an old version that could not be deleted may have been closed since.
    has_closed_old_version: bool,
}

impl FileLockTable {
    /// Asks for a lock, which replaces the worker's previous read lock or write lock. Returns whether it was granted.
    /// If not, the worker is queued and has to ask again.
    pub fn request(&mut self, lock: FileLock) -> bool {
        if lock.access == LockAccess::Read {
            self.release_reading();
        } else if self.holders[self.asker].writing.as_ref().is_some_and(|held| held.paths != lock.paths) {
            self.holders[self.asker].writing = None;
        }

        let place = match self.holders[self.asker].waiting.take() {
            Some(queued) => queued.place,
            None => self.next_place,
        };
        self.next_place += 1;

        // Those in the queue may be waiting for what this worker holds, so it must not wait for them.
        let skips_queue = self.holders[self.asker].held().next().is_some();
        let is_ahead = |other: &QueuedLock| other.place < place && other.lock.conflicts_with(&lock);
        let must_queue = !skips_queue && self.others().filter_map(|other| other.waiting.as_ref()).any(is_ahead);
        if must_queue || self.is_blocked(&lock) {
            self.holders[self.asker].waiting = Some(QueuedLock { place, lock });
            return false;
        }
        self.grant(lock);
        true
    }

    /// Adds a path to the worker's write lock. Returns false if it would have to wait, or if another worker waits for
    /// that lock.
    pub fn try_add(&mut self, path: Path) -> bool {
        let lock = FileLock { access: LockAccess::Write, paths: Vec::from([path]) };
        if self.is_blocked(&lock) || self.is_awaited(self.holders[self.asker].writing.as_ref()) {
            return false;
        }
        match &mut self.holders[self.asker].writing {
            Some(held) => held.paths.extend(lock.paths),
            free => *free = Some(lock),
        }
        true
    }

    /// Replaces the worker's write lock by one on a drawer. Returns false, and changes nothing, if another worker writes
    /// there or waits to.
    pub fn try_write_drawer(&mut self, drawer: Path) -> bool {
        let lock = FileLock { access: LockAccess::Write, paths: Vec::from([drawer]) };
        let is_free = !self.is_blocked(&lock) && !self.is_awaited(Some(&lock));
        if is_free {
            self.grant(lock);
        }
        is_free
    }

    /// Asks to upgrade the worker's write lock for a swap, and returns whether that was granted. With `overtake` it is
    /// granted in spite of readers.
    pub fn request_swap(&mut self, overtake: bool) -> bool {
        let Some(held) = &self.holders[self.asker].writing else { return true };
        let lock = FileLock { access: LockAccess::Swap, paths: held.paths.clone() };
        if !overtake {
            return self.request(lock);
        }
        self.grant(lock);
        true
    }

    /// Releases the worker's read lock and returns it, if another worker wants to swap a file that it covers.
    pub fn give_way(&mut self) -> Option<FileLock> {
        let reading = self.holders[self.asker].reading.clone()?;
        let is_swap_under_it = |lock: &FileLock| lock.access == LockAccess::Swap && lock.conflicts_with(&reading);
        let wants_swap = |other: &Holder| {
            other.held().any(is_swap_under_it)
                || other.waiting.as_ref().is_some_and(|queued| is_swap_under_it(&queued.lock))
        };
        if !self.others().any(wants_swap) {
            return None;
        }
        self.release_reading();
        Some(reading)
    }

    /// How many swaps have begun. `None` while another worker is in one.
    pub fn swaps_so_far(&self) -> Option<u64> {
        let is_swapping = |other: &Holder| other.writing.as_ref().is_some_and(|lock| lock.access == LockAccess::Swap);
        (!self.others().any(is_swapping)).then_some(self.swaps)
    }

    pub fn stop_waiting(&mut self) {
        self.holders[self.asker].waiting = None;
    }

    pub fn release_writing(&mut self) {
        self.holders[self.asker].writing = None;
    }

    pub fn release_reading(&mut self) {
        let holder = &mut self.holders[self.asker];
        holder.reading = None;
        self.has_closed_old_version |= core::mem::take(&mut holder.was_overtaken);
    }

    /// Frees all that a worker held, however its work ended.
    pub(in crate::runtime) fn release(&mut self, worker: usize) {
        self.has_closed_old_version |= core::mem::take(&mut self.holders[worker]).was_overtaken;
    }

    /// Whether an old version may have been closed since the last call, so that deleting it is worth a retry.
    pub(in crate::runtime) fn take_closed_old_version(&mut self) -> bool {
        core::mem::take(&mut self.has_closed_old_version)
    }

    pub fn is_any_writing(&self) -> bool {
        self.holders.iter().any(|holder| holder.writing.is_some())
    }

    /// The locks of all workers but the asker.
    fn others(&self) -> impl Iterator<Item = &Holder> {
        self.holders.iter().enumerate().filter(|(worker, _)| *worker != self.asker).map(|(_, holder)| holder)
    }

    /// Whether a lock that another worker holds conflicts with `lock`.
    ///
    /// A copy holds a read lock and asks for write locks. While it waits it reads nothing, so its read lock does not
    /// block another worker's swap. In return, it gets no lock until that swap has ended.
    fn is_blocked(&self, lock: &FileLock) -> bool {
        let own_reading = self.holders[self.asker].reading.as_ref();
        for other in self.others() {
            let is_paused = lock.access == LockAccess::Swap && other.waiting.is_some();
            if !is_paused && other.reading.as_ref().is_some_and(|reading| reading.conflicts_with(lock)) {
                return true;
            }
            let Some(writing) = &other.writing else { continue };
            let swaps_under_us = writing.access == LockAccess::Swap
                && own_reading.is_some_and(|reading| reading.conflicts_with(writing));
            if writing.conflicts_with(lock) || swaps_under_us {
                return true;
            }
        }
        false
    }

    /// Gives the asker a lock. For a swap, it also marks the readers that it overtakes.
    fn grant(&mut self, lock: FileLock) {
        if lock.access == LockAccess::Swap {
            self.swaps += 1;
            for (worker, holder) in self.holders.iter_mut().enumerate() {
                let is_reading_there = holder.reading.as_ref().is_some_and(|reading| reading.conflicts_with(&lock));
                holder.was_overtaken |= is_reading_there && worker != self.asker;
            }
        }
        let holder = &mut self.holders[self.asker];
        holder.waiting = None;
        if lock.access == LockAccess::Read {
            holder.reading = Some(lock);
        } else {
            holder.writing = Some(lock);
        }
    }

    /// Whether another worker waits for a lock that conflicts with `held`.
    fn is_awaited(&self, held: Option<&FileLock>) -> bool {
        let Some(held) = held else { return false };
        self.others().filter_map(|other| other.waiting.as_ref()).any(|queued| queued.lock.conflicts_with(held))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::from_bytes(text.as_bytes())
    }

    impl FileLockTable {
        fn of(&mut self, worker: usize) -> &mut Self {
            self.asker = worker;
            self
        }

        fn asks(&mut self, access: LockAccess, text: &str) -> bool {
            self.request(FileLock { access, paths: Vec::from([path(text)]) })
        }
    }

    #[test]
    fn writers_of_one_file_go_in_the_order_of_their_coming() {
        let mut locks = FileLockTable::default();
        assert_eq!([0, 1, 2].map(|worker| locks.of(worker).asks(LockAccess::Write, "DH1:a")), [true, false, false]);
        assert!(locks.of(3).asks(LockAccess::Write, "DH1:ab") && locks.of(4).asks(LockAccess::Read, "dh1:A"));
        locks.release(0);
        assert_eq!([2, 1].map(|worker| locks.of(worker).asks(LockAccess::Write, "DH1:a")), [false, true]);
    }

    #[test]
    fn a_swap_waits_for_a_listing_above_it_and_keeps_new_readers_out() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).asks(LockAccess::Read, "DH1:") && locks.of(1).asks(LockAccess::Write, "DH1:d/a"));
        assert!(locks.of(0).give_way().is_none());
        assert!(!locks.of(1).request_swap(false) && !locks.of(2).asks(LockAccess::Read, "DH1:d/a"));
        let given_up = locks.of(0).give_way().unwrap();
        assert!(!locks.of(0).request(given_up.clone()) && locks.of(1).request_swap(false));
        locks.release(1);
        assert!(locks.of(0).request(given_up) && !locks.take_closed_old_version());
    }

    #[test]
    fn the_end_of_an_overtaken_reader_is_the_time_to_delete_its_version() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).asks(LockAccess::Read, "DH1:a") && locks.of(1).asks(LockAccess::Write, "DH1:a"));
        assert!(locks.of(1).request_swap(true) && !locks.take_closed_old_version());
        locks.release(0);
        assert!(locks.take_closed_old_version());
    }

    #[test]
    fn a_change_in_place_waits_for_readers_of_the_object_but_not_of_its_drawer() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).asks(LockAccess::Read, "DH1:") && locks.of(1).asks(LockAccess::Read, "DH1:d/a"));
        assert!(locks.of(2).asks(LockAccess::InPlace, "DH1:e") && !locks.of(3).asks(LockAccess::InPlace, "DH1:d"));
    }

    #[test]
    fn two_copies_into_one_drawer_do_not_wait_for_each_other() {
        let mut locks = FileLockTable::default();
        for (worker, file) in [(0, "DH1:d/a"), (1, "DH1:d/b")] {
            assert!(locks.of(worker).asks(LockAccess::Read, "DH1:d") && locks.of(worker).asks(LockAccess::Write, file));
        }
        assert_eq!([0, 1, 0].map(|worker| locks.of(worker).request_swap(false)), [false, true, false]);
        locks.release(1);
        assert!(locks.of(0).request_swap(false));
    }

    #[test]
    fn a_batch_grows_only_while_nobody_waits_for_it() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).try_add(path("DH1:a")) && locks.of(0).try_add(path("DH1:b")));
        assert!(!locks.of(1).asks(LockAccess::Write, "DH1:a") && !locks.of(0).try_add(path("DH1:c")));
    }

    #[test]
    fn a_drawer_is_claimed_only_while_nobody_else_writes_in_it_or_waits_to() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).try_write_drawer(path("DH0:d")) && !locks.of(1).asks(LockAccess::Write, "DH0:d/a"));
        assert!(!locks.of(0).try_write_drawer(path("DH0:d")));
        // Claiming the next file by itself lets the waiting writer in.
        assert!(locks.of(0).asks(LockAccess::Write, "DH0:d/b") && locks.of(1).asks(LockAccess::Write, "DH0:d/a"));
        assert!(!locks.of(0).try_write_drawer(path("DH0:d")) && locks.of(0).try_write_drawer(path("DH0:other")));
    }

    #[test]
    fn a_file_stays_claimed_when_its_drawer_is_refused() {
        let mut locks = FileLockTable::default();
        assert!(locks.of(0).asks(LockAccess::Write, "DH0:d/a") && !locks.of(1).asks(LockAccess::Write, "DH0:d/a"));
        assert!(!locks.of(0).try_write_drawer(path("DH0:d")));
        assert!(!locks.of(1).asks(LockAccess::Write, "DH0:d/a"));
    }
}
