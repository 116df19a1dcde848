//! Retrying a call that the daemon has refused because one of its tables was full.

use std::io::{self, Read};
use std::time::Duration;

use protocol::Error;
use tokio::time::Instant;

use super::options::LinkOptions;
use super::polling;

/// A shorter wait is not reported to the user.
const NOTIFY_AFTER: Duration = Duration::from_secs(5);

/// The pauses between the retries of one call.
pub struct BusyBackoff {
    options: LinkOptions,
    began: Instant,
    has_notified: bool,
}

impl BusyBackoff {
    pub fn new(options: LinkOptions) -> Self {
        Self { options, began: Instant::now(), has_notified: false }
    }

    /// How long to pause before the next attempt, or `None` if the error is final.
    pub fn pause_after(&mut self, error: &Error, answer_time: Duration) -> Option<Duration> {
        let advised = Duration::from_millis(error.retry_after_ms?.into());
        let waited = self.began.elapsed();
        let left = self.options.busy_timeout.checked_sub(waited)?;
        if waited >= NOTIFY_AFTER && !self.has_notified {
            self.has_notified = true;
            (self.options.on_long_wait)(error);
        }
        let pause = polling::pause(advised, waited, answer_time);
        // Callers that were refused together must not all retry together, so take a random 50 to 100% of the pause.
        let [jitter] = crate::random().unwrap_or([u8::MAX]);
        Some((pause / 2 + pause * u32::from(jitter) / 512).min(left))
    }
}

/// A buffer for the start of an upload, which is sent before the daemon has admitted the call and is needed again
/// for a retry. The upload's initial credit bounds its size.
#[derive(Default)]
pub struct Replay {
    buffer: Vec<u8>,
    /// How much of the buffer this attempt has read.
    position: usize,
    is_admitted: bool,
}

impl Replay {
    /// The next `size` bytes of the upload, or fewer at its end.
    pub fn read(&mut self, source: &mut dyn Read, size: usize) -> io::Result<Vec<u8>> {
        let buffered = &self.buffer[self.position..self.buffer.len().min(self.position + size)];
        let repeated = buffered.len();
        let mut bytes = Vec::with_capacity(size);
        bytes.extend_from_slice(buffered);
        source.take((size - repeated) as u64).read_to_end(&mut bytes)?;
        if self.is_admitted {
            self.position += repeated;
        } else {
            self.buffer.extend_from_slice(&bytes[repeated..]);
            self.position += bytes.len();
        }
        Ok(bytes)
    }

    /// Records that the daemon has admitted the call, so that there will be no retry and nothing more is buffered.
    pub fn admit(&mut self) {
        self.is_admitted = true;
    }

    /// Goes back to the start, and says whether that was still possible.
    pub fn rewind(&mut self) -> bool {
        self.position = 0;
        !self.is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_starts_again_until_it_is_admitted() {
        let (mut source, mut replay) = (&b"0123456789"[..], Replay::default());
        assert_eq!(replay.read(&mut source, 5).unwrap(), b"01234");
        assert!(replay.rewind());
        assert_eq!(replay.read(&mut source, 3).unwrap(), b"012");
        replay.admit();
        assert_eq!(replay.read(&mut source, 4).unwrap(), b"3456");
        assert_eq!(replay.read(&mut source, 4).unwrap(), b"789");
        assert!(!replay.rewind());
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_is_repeated_until_its_turn_timeout_is_over() {
        let mut wait =
            BusyBackoff::new(LinkOptions { busy_timeout: Duration::from_secs(600), ..LinkOptions::default() });
        let mut pause = || wait.pause_after(&Error::table_full("It is full"), Duration::ZERO);
        tokio::time::advance(Duration::from_millis(599_999)).await;
        assert_eq!(pause(), Some(Duration::from_millis(1)));
        tokio::time::advance(Duration::from_millis(2)).await;
        assert_eq!(pause(), None);
    }
}
