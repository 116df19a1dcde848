//! The queue of pop-ups and screen blanker changes for the worker that is registered with application.library. Every
//! wait on that worker has a timeout.

use alloc::collections::VecDeque;
use alloc::format;

use protocol::{Error, ErrorCode, Result};

use crate::base::limits;
use crate::runtime::worker::{AppRequest, Popup};

/// The request that the worker is handling.
#[derive(Clone, Copy)]
struct RunningRequest {
    /// The pop-up's number, or `None` for a change to the screen blanker.
    popup: Option<u32>,
    since_ms: u64,
}

#[derive(Default)]
pub struct AppQueue {
    /// The pop-ups that wait to be shown, each with its number.
    queue: VecDeque<(u32, Popup)>,
    under_way: Option<RunningRequest>,
    /// Each finished pop-up's number and the library's result code, which is `None` if the library did not open.
    results: VecDeque<(u32, Option<u32>)>,
    last_number: u32,
    /// Whether the worker was last asked to forbid the screen blanker.
    blanker_is_held: bool,
    /// Until when the screen blanker should be forbidden.
    hold_until_ms: u64,
}

/// The error for a pop-up while application.library hangs.
pub fn unanswered() -> Error {
    let message = format!("application.library has not answered for {} s", limits::NOTIFY_MS / 1000);
    Error::new(ErrorCode::BUSY, message).hint("Other calls are not affected. Look at Ringhio on the Amiga")
}

impl AppQueue {
    /// Queues a pop-up, and returns its number.
    pub fn post(&mut self, popup: Popup, now_ms: u64) -> Result<u32> {
        if self.under_way.is_some_and(|running| now_ms - running.since_ms >= limits::NOTIFY_MS) {
            return Err(unanswered());
        }
        if self.queue.len() >= limits::POPUPS {
            let message = format!("{} pop-ups are waiting, which is the limit", limits::POPUPS);
            return Err(Error::new(ErrorCode::BUSY, message).hint("Try again shortly"));
        }
        self.last_number = self.last_number.wrapping_add(1);
        self.queue.push_back((self.last_number, popup));
        Ok(self.last_number)
    }

    pub fn is_done(&self, number: u32) -> bool {
        self.results.iter().any(|(done, _)| *done == number)
    }

    /// Takes a pop-up's result: `None` if it has not finished, and `Some(None)` if the library did not open. A pop-up
    /// that is still queued is withdrawn.
    pub fn collect(&mut self, number: u32) -> Option<Option<u32>> {
        self.queue.retain(|(queued, _)| *queued != number);
        let index = self.results.iter().position(|(done, _)| *done == number)?;
        self.results.remove(index).map(|(_, result)| result)
    }

    pub(in crate::runtime) fn hold_blanker_until(&mut self, until_ms: u64) {
        self.hold_until_ms = until_ms;
    }

    pub(in crate::runtime) fn is_showing_popup(&self) -> bool {
        self.under_way.is_some_and(|running| running.popup.is_some())
    }

    fn is_under_way(&self) -> bool {
        self.under_way.is_some()
    }

    /// Takes the next request for the worker, if that is free. A change to the screen blanker goes before pop-ups.
    pub(in crate::runtime) fn next(&mut self, now_ms: u64) -> Option<AppRequest> {
        if self.is_under_way() {
            return None;
        }
        let should_hold_blanker = now_ms < self.hold_until_ms;
        let (popup, request) = if self.blanker_is_held != should_hold_blanker {
            self.blanker_is_held = should_hold_blanker;
            (None, AppRequest::AllowBlanker(!should_hold_blanker))
        } else {
            let (number, popup) = self.queue.pop_front()?;
            (Some(number), AppRequest::Show(popup))
        };
        self.under_way = Some(RunningRequest { popup, since_ms: now_ms });
        Some(request)
    }

    /// Records that the worker has finished its request.
    pub(in crate::runtime) fn finished(&mut self, result: Option<u32>) {
        if let Some(RunningRequest { popup: Some(number), .. }) = self.under_way.take() {
            // Drop the oldest results, since callers that gave up never collect theirs.
            self.results.drain(..self.results.len().saturating_sub(limits::ACTIVE_CALLS));
            self.results.push_back((number, result));
        }
    }

    /// When the screen blanker should be allowed again.
    pub(in crate::runtime) fn deadline(&self) -> Option<u64> {
        (self.blanker_is_held && !self.is_under_way()).then_some(self.hold_until_ms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn popup() -> Popup {
        Popup { title: c"a".into(), text: c"b".into(), priority: 0 }
    }

    #[test]
    fn sixteen_popups_wait_for_a_library_that_has_been_silent_for_under_ten_seconds() {
        let mut app_queue = AppQueue::default();
        app_queue.post(popup(), 0).unwrap();
        assert!(app_queue.next(0).is_some());
        assert_eq!(app_queue.post(popup(), 10_000).unwrap_err().message, unanswered().message);
        for _ in 0..16 {
            app_queue.post(popup(), 9999).unwrap();
        }
        assert!(app_queue.post(popup(), 9999).unwrap_err().message.contains("16 pop-ups"));
    }
}
