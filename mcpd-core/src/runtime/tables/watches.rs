//! The state of polling for alerts, tasks and windows.
//!
//! AmigaOS does not announce changes to these, so housekeeping polls them, but only while a caller or an event script
//! wants their events. Nearly every poll finds nothing new, so it first compares a digest, which is the sum of a hash of
//! each object.

use alloc::string::String;
use alloc::vec::Vec;

use xxhash_rust::xxh32::xxh32;

use super::crashes::SuspectedCrash;
use crate::runtime::ids::Topic;

/// How long polling goes on after a call's wait, so that little is missed before its next one.
const KEEP_POLLING_MS: u64 = 60_000;

/// A task or a window that a poll has found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolledObject {
    /// Its address, and a number that distinguishes it from an earlier one at that address.
    pub id: (u32, u32),
    pub name: String,
    /// For a window, the title of its screen.
    pub place: String,
    /// Its part of the digest.
    pub digest: u32,
}

/// A task's part of the digest.
pub fn task_digest(address: u32, pid: u32) -> u32 {
    xxh32(&address.to_ne_bytes(), pid)
}

/// A window's part of the digest. The title counts, since the event for a closed window has its last one.
pub fn window_digest(id: u32, title: &[u8]) -> u32 {
    xxh32(title, id)
}

/// The state of polling for one of alerts, tasks and windows.
#[derive(Default)]
pub struct PollState {
    /// Until when polling goes on for the sake of callers.
    until_ms: u64,
    /// Whether an event script needs these events, so that polling never stops.
    pub is_permanent: bool,
    /// Whether polling had stopped, and no poll has begun since.
    has_lapsed: bool,
    /// A counter of the requests for an immediate poll.
    asked: u32,
    /// The value of `asked` when the hub last scheduled a poll for those requests.
    handed_out: u32,
    /// The value of `asked` at the start of the last finished poll.
    done: u32,
    /// What the last poll found, sorted by id.
    pub seen: Option<Vec<PolledObject>>,
    /// The digest of that.
    digest: Option<u32>,
}

/// A poll in progress.
#[derive(Clone, Copy)]
pub struct PollInProgress {
    /// The value of the request counter at its start. It satisfies all requests up to that one.
    answers: u32,
    /// Whether it follows a pause in polling, so that the changes that it finds may be old.
    pub is_backlog: bool,
}

impl PollState {
    /// Whether a caller has wanted these events recently enough for polling to go on.
    pub fn is_wanted_by_caller(&self, now_ms: u64) -> bool {
        now_ms < self.until_ms
    }

    /// Whether polling is on, for a caller or for an event script.
    fn is_polling(&self, now_ms: u64) -> bool {
        self.is_permanent || self.is_wanted_by_caller(now_ms)
    }

    /// Whether a poll has been requested since the last call of this.
    pub(in crate::runtime) fn take_request(&mut self) -> bool {
        let is_requested = self.handed_out != self.asked;
        self.handed_out = self.asked;
        is_requested
    }

    /// If `is_wanted`, requests an immediate poll, extends the polling, and returns the request's number.
    fn request_if(&mut self, is_wanted: bool, now_ms: u64) -> Option<u32> {
        if !is_wanted {
            return None;
        }
        self.has_lapsed |= !self.is_polling(now_ms);
        self.until_ms = now_ms + KEEP_POLLING_MS;
        self.asked = self.asked.wrapping_add(1);
        Some(self.asked)
    }

    /// Stores what a poll has found.
    pub fn set_seen(&mut self, seen: Option<Vec<PolledObject>>) {
        self.digest = seen.as_ref().map(|all| all.iter().fold(0, |sum: u32, object| sum.wrapping_add(object.digest)));
        self.seen = seen;
    }

    /// The digest that makes the next poll needless. There is none while a call waits for that poll, or if the last one
    /// has failed and lost its list.
    pub(in crate::runtime) fn unchanged_digest(&self) -> Option<u32> {
        self.digest.filter(|_| self.asked == self.done && self.seen.is_some())
    }

    /// Begins a poll.
    pub fn begin(&mut self, now_ms: u64) -> PollInProgress {
        let is_backlog = core::mem::take(&mut self.has_lapsed) || !self.is_polling(now_ms);
        PollInProgress { answers: self.asked, is_backlog }
    }

    /// Ends a poll. Returns whether a call was waiting for it.
    pub fn end(&mut self, look: PollInProgress) -> bool {
        let was_awaited = self.done != look.answers;
        self.done = look.answers;
        was_awaited
    }
}

/// The state of all polling.
#[derive(Default)]
pub struct Polling {
    pub alerts: PollState,
    pub tasks: PollState,
    pub windows: PollState,
    /// Exec's alert record as of the last poll.
    pub last_alert: [u32; 4],
    /// The tasks whose traps the hook has reported and whose alerts are still to be seen.
    pub hooked: Vec<u32>,
    /// How many traps the crash hook had dropped as of the last poll.
    pub traps_lost: u32,
    /// The traps that may yet prove to be crashes.
    pub suspects: Vec<SuspectedCrash>,
    /// When to check those traps again.
    pub suspects_due_ms: Option<u64>,
}

/// The polls that a call has requested: for alerts, tasks and windows, the number of its request if it made one.
#[derive(Clone, Copy)]
pub struct PollRequests([Option<u32>; 3]);

impl Polling {
    /// Polls for events of this topic from now on, for an event script.
    pub fn poll_always(&mut self, topic: Topic) {
        let watch = match topic {
            Topic::Alert | Topic::Crash => &mut self.alerts,
            Topic::Task => &mut self.tasks,
            Topic::Window => &mut self.windows,
            Topic::Job => return,
        };
        watch.is_permanent = true;
        watch.asked = watch.asked.wrapping_add(1);
    }

    /// Requests an immediate poll for these topics, and keeps polling on for a while.
    pub fn ask(&mut self, topics: &[Topic], now_ms: u64) -> PollRequests {
        let has = |topic| topics.contains(&topic);
        PollRequests([
            self.alerts.request_if(has(Topic::Alert) || has(Topic::Crash), now_ms),
            self.tasks.request_if(has(Topic::Task), now_ms),
            self.windows.request_if(has(Topic::Window), now_ms),
        ])
    }

    /// Extends the polling for a call that is still waiting.
    pub(in crate::runtime) fn renew(&mut self, ticket: PollRequests, now_ms: u64) {
        let watches = [&mut self.alerts, &mut self.tasks, &mut self.windows].into_iter().zip(ticket.0);
        for (watch, request) in watches {
            if request.is_some() {
                watch.until_ms = now_ms + KEEP_POLLING_MS;
            }
        }
    }

    /// Whether all the polls that a call has requested have finished.
    pub fn have_polled(&self, ticket: PollRequests) -> bool {
        let mut watches = [&self.alerts, &self.tasks, &self.windows].into_iter().zip(ticket.0);
        // This is `done >= asked` for counters that wrap around.
        watches.all(|(watch, asked)| asked.is_none_or(|asked| watch.done.wrapping_sub(asked).cast_signed() >= 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_poll_is_skipped_after_one_that_has_lost_its_list() {
        let mut watch = PollState::default();
        watch.set_seen(Some(Vec::new()));
        assert!(watch.unchanged_digest().is_some());
        // A poll takes the list, and then runs out of memory.
        watch.seen.take();
        assert_eq!(watch.unchanged_digest(), None);
    }
}
