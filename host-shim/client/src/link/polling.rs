//! How long to pause between polls of the daemon.
//!
//! The daemon has a higher priority than the jobs that it runs. Many clients polling at a fixed rate could take all of
//! the Amiga's time, and the jobs that they wait for would never end. So polling slows down when the answers do.

use std::time::Duration;

/// The longest pause while the daemon answers quickly.
const MAX_IDLE_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(20);
/// A pause is at least this many times as long as the last answer took.
const ANSWER_TIME_FACTOR: u32 = 10;

/// The pause before the next poll, when nothing has changed for `unchanged_for` and the last answer took `answer_time`.
pub fn pause(shortest: Duration, unchanged_for: Duration, answer_time: Duration) -> Duration {
    let by_age = (unchanged_for / 2).min(MAX_IDLE_PAUSE);
    let by_load = (answer_time * ANSWER_TIME_FACTOR).min(MAX_PAUSE);
    shortest.max(by_age).max(by_load)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_grows_with_the_wait_and_with_the_load() {
        let ms = Duration::from_millis;
        for (unchanged_for, answer_time, expected) in
            [(0, 1, 200), (1000, 1, 500), (60_000, 1, 2000), (0, 500, 5000), (0, 9000, 20_000)]
        {
            assert_eq!(pause(ms(200), ms(unchanged_for), ms(answer_time)), ms(expected));
        }
    }
}
