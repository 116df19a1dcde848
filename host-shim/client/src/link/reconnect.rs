//! When to retry a connection, and when to give up. This does no I/O, and is given the time by its caller.

use std::time::{Duration, Instant};

use protocol::{Error, ErrorCode};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// An outage of the line is waited out for this many timeouts.
const OUTAGE_TIMEOUTS: u32 = 4;

/// What to do after a failure.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Connect again after [`Reconnect::pause`].
    Retry,
    /// Fail the calls that are waiting.
    GiveUp,
}

/// How a connection has ended.
#[derive(Clone, Copy)]
pub enum Loss {
    /// It broke right after its handshake, which is no better than a failed attempt.
    BeforeUse,
    /// It had worked, so the retries start from the beginning.
    AfterUse,
    /// Like `AfterUse`, but the network itself may be down for a while.
    Outage,
}

/// An attempt that has not connected.
pub struct FailedAttempt<'a> {
    pub error: &'a Error,
    /// Nothing answered at all.
    pub is_silence: bool,
    /// A call was sent and its outcome is unknown. Without such a call, a failed attempt is not retried.
    pub has_call_in_doubt: bool,
}

enum RetryState {
    /// The next attempt is the first.
    Fresh,
    /// Attempts have been failing since this time.
    Retrying { since: Instant, pause: Duration },
}

/// The retry policy of one link.
pub struct Reconnect {
    timeout: Duration,
    /// The timeout if the daemon has no room for the connection. It is then alive, and still has our calls' outcomes.
    busy_timeout: Duration,
    state: RetryState,
    /// Until this time, silence does not count against the timeout.
    outage_until: Option<Instant>,
}

impl Reconnect {
    pub fn new(timeout: Duration, busy_timeout: Duration) -> Self {
        Self { timeout, busy_timeout: busy_timeout.max(timeout), state: RetryState::Fresh, outage_until: None }
    }

    /// How long to wait before the next attempt.
    pub fn pause(&self) -> Duration {
        match self.state {
            RetryState::Fresh => Duration::ZERO,
            RetryState::Retrying { pause, .. } => pause,
        }
    }

    /// Resets the retries, since no call is waiting any more.
    pub fn on_idle(&mut self) {
        self.state = RetryState::Fresh;
    }

    /// Decides what to do after an established connection has ended.
    pub fn on_loss(&mut self, now: Instant, loss: Loss) -> Next {
        match loss {
            Loss::BeforeUse => {}
            Loss::AfterUse => {
                self.state = RetryState::Fresh;
                self.outage_until = None;
            }
            Loss::Outage => {
                self.state = RetryState::Fresh;
                self.outage_until = Some(now + OUTAGE_TIMEOUTS * self.timeout);
            }
        }
        self.retry_within(self.timeout, now)
    }

    /// Decides what to do after an attempt to connect has failed.
    pub fn on_failure(&mut self, now: Instant, attempt: &FailedAttempt<'_>) -> Next {
        if attempt.is_silence && self.outage_until.is_some_and(|until| now < until) {
            // Whatever goes wrong as the line returns gets a whole timeout of its own.
            self.state = RetryState::Retrying { since: now, pause: self.longer_pause() };
            return Next::Retry;
        }
        if attempt.error.code == ErrorCode::DENIED || !attempt.has_call_in_doubt {
            return self.give_up();
        }
        let is_busy = attempt.error.retry_after_ms.is_some();
        self.retry_within(if is_busy { self.busy_timeout } else { self.timeout }, now)
    }

    fn retry_within(&mut self, timeout: Duration, now: Instant) -> Next {
        let since = match self.state {
            RetryState::Fresh => now,
            RetryState::Retrying { since, .. } => since,
        };
        if now - since >= timeout {
            return self.give_up();
        }
        self.state = RetryState::Retrying { since, pause: self.longer_pause() };
        Next::Retry
    }

    fn longer_pause(&self) -> Duration {
        (self.pause() * 2).clamp(FIRST_PAUSE, MAX_PAUSE)
    }

    fn give_up(&mut self) -> Next {
        self.state = RetryState::Fresh;
        Next::GiveUp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loses a connection, and then fails once a second. Returns the second at which it gives up.
    fn seconds_until_giving_up(loss: Loss, attempt: impl Fn(u64) -> (Error, bool, bool)) -> u64 {
        let (mut policy, start) = (Reconnect::new(Duration::from_secs(10), Duration::from_secs(60)), Instant::now());
        assert_eq!(policy.on_loss(start, loss), Next::Retry);
        let gives_up = |second: &u64| {
            let (error, is_silence, has_call_in_doubt) = attempt(*second);
            let attempt = FailedAttempt { error: &error, is_silence, has_call_in_doubt };
            policy.on_failure(start + Duration::from_secs(*second), &attempt) == Next::GiveUp
        };
        (1..1000).find(gives_up).unwrap()
    }

    fn unreachable() -> Error {
        Error::new(ErrorCode::UNREACHABLE, "")
    }

    #[test]
    fn a_call_in_doubt_is_waited_for_until_the_timeout() {
        assert_eq!(seconds_until_giving_up(Loss::AfterUse, |_| (unreachable(), true, true)), 10);
    }

    #[test]
    fn an_unsent_call_or_a_refused_key_fails_at_once() {
        assert_eq!(seconds_until_giving_up(Loss::AfterUse, |_| (unreachable(), false, false)), 1);
        assert_eq!(seconds_until_giving_up(Loss::AfterUse, |_| (Error::new(ErrorCode::DENIED, ""), false, true)), 1);
    }

    #[test]
    fn a_daemon_without_room_gets_longer() {
        let busy = || Error { retry_after_ms: Some(100), ..Error::new(ErrorCode::BUSY, "") };
        assert_eq!(seconds_until_giving_up(Loss::AfterUse, |_| (busy(), false, true)), 60);
    }

    #[test]
    fn the_timeout_begins_when_an_outage_ends() {
        assert_eq!(seconds_until_giving_up(Loss::Outage, |_| (unreachable(), true, true)), 39 + 10);
        assert_eq!(seconds_until_giving_up(Loss::Outage, |second| (unreachable(), second <= 5, true)), 5 + 10);
    }

    #[test]
    fn pauses_double_up_to_a_second_and_begin_afresh_after_use() {
        let (mut policy, start) = (Reconnect::new(Duration::from_secs(10), Duration::ZERO), Instant::now());
        let mut pauses = vec![policy.pause().as_millis()];
        for loss in [Loss::BeforeUse; 8].into_iter().chain([Loss::AfterUse]) {
            assert_eq!(policy.on_loss(start, loss), Next::Retry);
            pauses.push(policy.pause().as_millis());
        }
        assert_eq!(pauses, [0, 20, 40, 80, 160, 320, 640, 1000, 1000, 20]);
        assert_eq!(policy.on_loss(start + Duration::from_secs(10), Loss::BeforeUse), Next::GiveUp);
        assert_eq!(policy.pause(), Duration::ZERO);
    }
}
