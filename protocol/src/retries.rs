//! When to give up a transfer that is interrupted again and again.

/// Counts the attempts at a transfer that were made from the same place.
///
/// A transfer that makes progress is retried for as long as it takes.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    limit: u32,
    attempts: u32,
}

impl Retries {
    /// Allows `limit` retries in a row without progress.
    pub const fn new(limit: u32) -> Self {
        Self { limit, attempts: 0 }
    }

    /// Counts an attempt. `made_progress` says whether it got further than the ones before it.
    pub fn count_attempt(&mut self, made_progress: bool) {
        self.attempts = if made_progress { 1 } else { self.attempts + 1 };
    }

    /// Whether another attempt may be made.
    pub fn may_retry(&self) -> bool {
        self.attempts <= self.limit
    }

    /// How many retries were made since the last progress.
    pub fn used(&self) -> u32 {
        self.attempts.saturating_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_renews_the_retries() {
        let mut retries = Retries::new(2);
        let states = [false, false, true, false, false].map(|made_progress| {
            retries.count_attempt(made_progress);
            (retries.used(), retries.may_retry())
        });
        assert_eq!(states, [(0, true), (1, true), (0, true), (1, true), (2, false)]);
    }
}
