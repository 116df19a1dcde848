//! The signals that stop a job, and when each is sent.

use protocol::messages::exec::{STOP_TIME, Signal};

/// How long a job gets to obey one round of signals.
const ROUND_MS: u64 = 2000;
const ROUNDS: u64 = STOP_TIME.0 / ROUND_MS;

/// The signals of a normal round. CTRL-D goes first: if CTRL-C ended a script's program before that, the script would
/// start its next command.
const BREAKS: &[Signal] = &[Signal::D, Signal::C];
/// The signals of a round that forces a sandbox to end. CTRL-F goes first, so that the result does not depend on which
/// signal is seen sooner.
const BREAKS_AND_FORCE: &[Signal] = &[Signal::F, Signal::D, Signal::C];

/// When to send CTRL-F, on which SandboxVM 1.1 ends its program. To any other program it may mean something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    /// The job is not SandboxVM 1.1 or later.
    Never,
    /// Once the program has had a round to end by itself.
    AfterGrace,
    /// In the first round, for a job that has exceeded its output limit.
    AtOnce,
}

/// One attempt to stop a job. It reads no clock and sends nothing: call [`poll`](Self::poll) at
/// [`deadline_ms`](Self::deadline_ms), send what that returns, and drop it when the job has ended.
///
/// The signals are repeated, since a job may not have begun to run yet, or may have been between two programs.
#[derive(Clone, Copy, Debug)]
pub struct StopSequence {
    force: Force,
    rounds_sent: u64,
    next_round_ms: u64,
}

impl StopSequence {
    /// Begins an attempt, whose first round is due at once.
    pub fn begin(now_ms: u64, force: Force) -> Self {
        Self { force, rounds_sent: 0, next_round_ms: now_ms }
    }

    /// When the next round is due. `None` after the last.
    pub fn deadline_ms(&self) -> Option<u64> {
        (self.rounds_sent < ROUNDS).then_some(self.next_round_ms)
    }

    /// Whether the job has ignored every round. It then gets no more signals unless a new attempt begins.
    pub fn has_given_up(&self, now_ms: u64) -> bool {
        self.rounds_sent == ROUNDS && now_ms >= self.next_round_ms
    }

    /// Returns the signals to send now, in order.
    pub fn poll(&mut self, now_ms: u64) -> &'static [Signal] {
        if self.deadline_ms().is_none_or(|deadline_ms| now_ms < deadline_ms) {
            return &[];
        }
        let signals = match self.force {
            Force::AtOnce => BREAKS_AND_FORCE,
            Force::AfterGrace if self.rounds_sent > 0 => BREAKS_AND_FORCE,
            Force::AfterGrace | Force::Never => BREAKS,
        };
        self.rounds_sent += 1;
        self.next_round_ms = now_ms + ROUND_MS;
        signals
    }
}

#[cfg(test)]
mod tests {
    use alloc::format;
    use alloc::string::String;
    use alloc::vec::Vec;

    use super::*;

    /// Each round that a job which ignores everything is sent, as `milliseconds:signals`.
    fn rounds(force: Force) -> Vec<String> {
        let mut sequence = StopSequence::begin(500, force);
        let mut rounds = Vec::new();
        for now_ms in (500..60_000).step_by(100) {
            let signals: String = sequence.poll(now_ms).iter().map(|signal| signal.name()).collect();
            if !signals.is_empty() {
                rounds.push(format!("{now_ms}:{signals}"));
            }
        }
        rounds
    }

    #[test]
    fn the_script_is_signalled_before_its_program_and_the_signals_repeat() {
        assert_eq!(rounds(Force::Never), ["500:dc", "2500:dc", "4500:dc", "6500:dc", "8500:dc"]);
    }

    #[test]
    fn a_sandbox_is_forced_after_one_round_unless_it_is_urgent() {
        assert_eq!(rounds(Force::AfterGrace)[..2], ["500:dc", "2500:fdc"]);
        assert_eq!(rounds(Force::AtOnce)[0], "500:fdc");
    }

    #[test]
    fn a_late_poll_sends_one_round_and_leaves_the_job_its_time() {
        let mut sequence = StopSequence::begin(0, Force::AfterGrace);
        assert_eq!(sequence.poll(30_000), BREAKS);
        assert!(sequence.poll(30_000).is_empty());
        assert_eq!(sequence.deadline_ms(), Some(32_000));
    }

    #[test]
    fn it_gives_up_once_the_last_round_has_had_its_time() {
        let mut sequence = StopSequence::begin(0, Force::Never);
        for _ in 0..ROUNDS {
            assert!(!sequence.has_given_up(u64::MAX));
            sequence.poll(sequence.deadline_ms().unwrap());
        }
        assert_eq!(sequence.deadline_ms(), None);
        assert!(!sequence.has_given_up(STOP_TIME.0 - 1));
        assert!(sequence.has_given_up(STOP_TIME.0));
    }
}
