//! The methods by which a handler locks files. `tables::file_locks` has the table and its rules.
//!
//! All paths are real paths. A worker holds one lock for reading and one for writing. Each lasts until the next of its
//! kind is taken, or until the call ends.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use super::Context;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::FileKind;
use crate::runtime::files;
use crate::runtime::files::replace::WriteLocks;
use crate::runtime::tables::file_locks::{FileLock, LockAccess};

/// How often a long reader, or the writer of a whole drawer, checks whether it is blocking a writer.
const GIVE_WAY_INTERVAL_MS: u64 = 50;

impl Context<'_> {
    /// Takes a write lock: waits until no other call writes this file, and keeps other writers out. Readers go on until
    /// [`Self::begin_swap`].
    pub fn claim(&mut self, real: &Path) -> Result<()> {
        self.lock_files(LockAccess::Write, Vec::from([real.clone()]))
    }

    /// Takes a write lock on the drawer of a file, if no other call writes there. Many files can then be created for
    /// one question to the hub. If this returns false, [`Self::claim`] the file, which also gives up an earlier drawer.
    ///
    /// That keeps out more writers than need be, so it is only for a file that is quickly written. It does not allow a
    /// swap, which would keep readers out of the whole drawer.
    pub fn try_claim_drawer_of(&mut self, real: &Path) -> bool {
        let Some((drawer, _)) = real.split_bytes() else { return false };
        let now_ms = self.os.uptime_ms();
        if let Some((claimed, until_ms)) = &self.claimed_drawer
            && claimed.as_bytes() == drawer
            && now_ms < *until_ms
        {
            return true;
        }
        let drawer = Path::from_bytes(drawer);
        let wanted = drawer.clone();
        let is_granted = self.tables(|tables| tables.file_locks.try_write_drawer(wanted));
        self.claimed_drawer = is_granted.then_some((drawer, now_ms + GIVE_WAY_INTERVAL_MS));
        is_granted
    }

    /// Adds a path to the call's write lock. Returns false if that would need a wait, or keep another call waiting.
    pub fn try_claim_more(&mut self, real: &Path) -> bool {
        let path = real.clone();
        self.tables(|tables| tables.file_locks.try_add(path))
    }

    /// Takes a read lock: waits until no other call is swapping a file at or below these paths, and keeps them from
    /// starting to.
    pub fn lock_for_reading(&mut self, real: &[Path]) -> Result<()> {
        self.lock_files(LockAccess::Read, real.into())
    }

    /// Like [`Self::lock_for_reading`], for a short call that only reads names and must not occupy its worker for long.
    ///
    /// It waits long enough for a swap. During anything longer, such as a large delete, it goes on without the lock.
    pub fn lock_for_short_read(&mut self, real: &[Path]) -> Result<()> {
        match self.lock_within(limits::SWAP_WAIT_MS, LockAccess::Read, real.into()) {
            Err(error) if error.code == ErrorCode::IN_USE => Ok(()),
            outcome => outcome,
        }
    }

    /// Waits for a lock, for at most [`limits::FILE_LOCK_WAIT_MS`].
    pub fn lock_files(&mut self, access: LockAccess, paths: Vec<Path>) -> Result<()> {
        self.lock_within(limits::FILE_LOCK_WAIT_MS, access, paths)
    }

    /// Finds a real path with `resolve`, and retries if a swap by another call may have misled that.
    ///
    /// While its file is being swapped, a link leads nowhere, and a name in a multi-assign leads to another drawer.
    pub fn resolve_settled(&mut self, path: &Path, resolve: &dyn Fn() -> Result<Path>) -> Result<Path> {
        let os = self.os;
        let deadline_ms = os.uptime_ms() + limits::FILE_LOCK_WAIT_MS;
        loop {
            let swaps = self.tables(|tables| tables.file_locks.swaps_so_far());
            let real = resolve()?;
            if swaps.is_some() && swaps == self.tables(|tables| tables.file_locks.swaps_so_far()) {
                return Ok(real);
            }

            // A swap overlapped, which matters only for those two kinds of path.
            let is_multi_assign = os.added_drawers(&path.root()).is_ok_and(|added| !added.is_empty());
            let is_link = || files::entry_of(os, path).is_some_and(|entry| entry.kind == FileKind::SoftLink);
            if !is_multi_assign && !is_link() {
                return Ok(real);
            }
            if os.uptime_ms() >= deadline_ms {
                return Err(lock_timeout(path));
            }
            self.check_abort()?;
            os.pause();
        }
    }

    /// Polls for a lock until it is granted, `limit_ms` has passed or the call is aborted.
    fn lock_within(&mut self, limit_ms: u64, access: LockAccess, paths: Vec<Path>) -> Result<()> {
        if access != LockAccess::Read {
            self.claimed_drawer = None;
        }
        let lock = FileLock { access, paths };
        let mut deadline_ms = None;
        loop {
            let wanted = lock.clone();
            if self.tables(|tables| tables.file_locks.request(wanted)) {
                return Ok(());
            }
            let now_ms = self.os.uptime_ms();
            let is_late = now_ms >= *deadline_ms.get_or_insert(now_ms + limit_ms);
            let outcome = if is_late { Err(lock_timeout(&lock.paths[0])) } else { self.check_abort() };
            if outcome.is_err() {
                self.tables(|tables| tables.file_locks.stop_waiting());
                return outcome;
            }
            self.os.pause();
        }
    }

    /// Keeps readers away from the claimed paths, which are about to be renamed.
    ///
    /// A reader that does not give way within [`limits::SWAP_WAIT_MS`] has its file open, as in a long download. It
    /// goes on with the old version, which is deleted when it has finished.
    pub fn begin_swap(&mut self) {
        let deadline_ms = self.os.uptime_ms() + limits::SWAP_WAIT_MS;
        let mut overtake = false;
        while !self.tables(move |tables| tables.file_locks.request_swap(overtake)) {
            self.os.pause();
            overtake = self.os.uptime_ms() >= deadline_ms;
        }
    }

    /// Lets a waiting writer swap its file. A call that reads many files calls this between them, with none open.
    pub fn give_way_to_writers(&mut self) -> Result<()> {
        let now_ms = self.os.uptime_ms();
        if now_ms < self.next_give_way_ms {
            return Ok(());
        }
        self.next_give_way_ms = now_ms + GIVE_WAY_INTERVAL_MS;
        match self.tables(|tables| tables.file_locks.give_way()) {
            Some(given_up) => self.lock_files(LockAccess::Read, given_up.paths),
            None => Ok(()),
        }
    }

    /// Releases the write lock before the call ends.
    pub fn release_claims(&mut self) {
        self.claimed_drawer = None;
        self.tables(|tables| tables.file_locks.release_writing());
    }

    /// Releases both locks before the call ends.
    pub fn release_files(&mut self) {
        self.claimed_drawer = None;
        self.tables(|tables| {
            tables.file_locks.release_reading();
            tables.file_locks.release_writing();
        });
    }
}

impl WriteLocks for Context<'_> {
    fn claim(&mut self, real: &Path) -> Result<()> {
        Context::claim(self, real)
    }

    fn try_claim_more(&mut self, real: &Path) -> bool {
        Context::try_claim_more(self, real)
    }

    fn begin_swap(&mut self) {
        Context::begin_swap(self);
    }

    fn release_claims(&mut self) {
        Context::release_claims(self);
    }
}

/// The error for a timeout while waiting for a lock.
fn lock_timeout(path: &Path) -> Error {
    let message = format!("Other calls have been using {path} for {} s", limits::FILE_LOCK_WAIT_MS / 1000);
    Error::new(ErrorCode::IN_USE, message).about(path.to_string()).hint("Repeat this call when they have ended")
}
