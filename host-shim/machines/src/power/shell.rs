//! The controller's text shell. Its replies have no terminator, so each ends after a silence, or else at a deadline.

use std::time::{Duration, Instant};

use protocol::{Error, ErrorCode, Result};

use super::record::PowerRecord;
use crate::serial::Cable;

const MAX_REPLY_BYTES: usize = 64 << 10;

/// The timeouts that end a reply.
#[derive(Clone, Copy)]
pub struct ReplyTimeouts {
    /// How long the first byte may take.
    first_byte: Duration,
    /// How long a gap between bytes ends the reply.
    silence: Duration,
    /// How long the whole reply may take.
    deadline: Duration,
}

impl ReplyTimeouts {
    const AFTER_OPENING: Self = Self::millis(300, 300, 1000);
    const AFTER_WAKING: Self = Self::millis(3000, 500, 3000);
    pub const QUERY: Self = Self::millis(3000, 1000, 6000);
    pub const SWITCH: Self = Self::millis(5000, 2000, 15_000);
    /// For detecting a stream. Its rate is not documented, so a controller that is silent this long counts as not
    /// streaming.
    const STREAM_CHECK: Self = Self::millis(2500, 2500, 7000);

    const fn millis(first_byte: u64, silence: u64, deadline: u64) -> Self {
        let millis = Duration::from_millis;
        Self { first_byte: millis(first_byte), silence: millis(silence), deadline: millis(deadline) }
    }

    /// Why the reply is over after `elapsed`, or `None` if it is not. `silence` is `None` before the first byte.
    fn ending(self, elapsed: Duration, silence: Option<Duration>) -> Option<ReplyEnd> {
        let is_silent = match silence {
            Some(silence) => silence >= self.silence,
            None => elapsed >= self.first_byte,
        };
        if is_silent {
            return Some(ReplyEnd::Silence);
        }
        (elapsed >= self.deadline).then_some(ReplyEnd::Deadline)
    }
}

/// What has ended a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ReplyEnd {
    Silence,
    Deadline,
}

/// What the controller printed.
#[derive(Default)]
pub struct ControllerOutput {
    pub bytes: Vec<u8>,
    /// Whether `bytes` was truncated at the size limit.
    pub is_cut: bool,
    /// Whether it was still printing at the deadline.
    pub was_still_printing: bool,
}

impl ControllerOutput {
    fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.is_cut |= self.bytes.len() > MAX_REPLY_BYTES;
        self.bytes.truncate(MAX_REPLY_BYTES);
    }
}

/// A blocking conversation with the controller.
pub struct ControllerShell<'a> {
    pub cable: &'a mut Cable,
    pub record: PowerRecord,
}

impl ControllerShell<'_> {
    /// Reads until `is_over` returns true. That callback gets the time since the last byte, or `None` before the first.
    pub fn listen(&mut self, mut is_over: impl FnMut(Option<Duration>) -> bool) -> Result<ControllerOutput> {
        let (mut output, mut last_byte) = (ControllerOutput::default(), None);
        loop {
            // Read the clock before the port, so that time in which this thread did not run is not taken for silence.
            let silence = last_byte.as_ref().map(Instant::elapsed);
            let bytes = self.cable.read()?;
            if !bytes.is_empty() {
                last_byte = Some(Instant::now());
            }
            output.add(&bytes);
            if is_over(if bytes.is_empty() { silence } else { Some(Duration::ZERO) }) {
                return Ok(output);
            }
        }
    }

    /// Reads one reply.
    fn collect(&mut self, timeouts: ReplyTimeouts) -> Result<ControllerOutput> {
        let (start, mut ending) = (Instant::now(), None);
        let output = self.listen(|silence| {
            ending = timeouts.ending(start.elapsed(), silence);
            ending.is_some()
        })?;
        Ok(ControllerOutput { was_still_printing: ending == Some(ReplyEnd::Deadline), ..output })
    }

    /// Sends an empty line to bring up the prompt, and returns whether anything came back. This is safe while the board
    /// is off.
    pub fn wake(&mut self) -> Result<bool> {
        self.collect(ReplyTimeouts::AFTER_OPENING)?;
        self.send("")?;
        Ok(!self.collect(ReplyTimeouts::AFTER_WAKING)?.bytes.is_empty())
    }

    pub fn send(&mut self, command: &str) -> Result<()> {
        self.cable.write(format!("{command}\r").as_bytes())
    }

    pub fn ask(&mut self, command: &str, timeouts: ReplyTimeouts) -> Result<ControllerOutput> {
        self.send(command)?;
        self.collect(timeouts)
    }

    pub fn is_streaming(&mut self) -> Result<bool> {
        Ok(self.collect(ReplyTimeouts::STREAM_CHECK)?.was_still_printing)
    }

    /// Whether more bytes arrive. Unlike [`Self::is_streaming`], it returns at the first one.
    pub fn prints_more(&mut self) -> Result<bool> {
        let start = Instant::now();
        let output =
            self.listen(|silence| silence.is_some() || start.elapsed() >= ReplyTimeouts::STREAM_CHECK.first_byte)?;
        Ok(!output.bytes.is_empty())
    }

    /// Stops a stream that is known to be on. `q` toggles it, so a second `q` is sent only if the stream continues.
    pub fn end_stream(&mut self) -> Result<()> {
        for _ in 0..2 {
            if !self.ask("q", ReplyTimeouts::STREAM_CHECK)?.was_still_printing {
                // A failure to save costs only an extra check at the next call.
                let _ = self.record.set_streaming(false);
                return Ok(());
            }
        }
        let _ = self.record.set_streaming(true);
        Err(Error::new(ErrorCode::FAILED, "The controller keeps printing although it was told twice to stop streaming")
            .hint("Read its output with serial_start and serial_tail on the channel mcu"))
    }

    /// Stops a stream if one was left on, and returns whether there was one.
    pub fn end_any_stream(&mut self) -> Result<bool> {
        if self.is_streaming()? {
            return self.end_stream().map(|()| true);
        }
        let _ = self.record.set_streaming(false);
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_ends_with_a_silence_or_at_its_deadline() {
        for (timeouts, silence, deadline) in [(ReplyTimeouts::QUERY, 1000, 6000), (ReplyTimeouts::SWITCH, 2000, 15_000)]
        {
            let ending = |elapsed, silence| {
                timeouts.ending(Duration::from_millis(elapsed), Some(Duration::from_millis(silence)))
            };
            assert_eq!(ending(deadline - 1, silence - 1), None);
            assert_eq!(ending(silence, silence), Some(ReplyEnd::Silence));
            assert_eq!(ending(deadline, 0), Some(ReplyEnd::Deadline));
        }
    }

    #[test]
    fn a_reply_is_cut_after_64_kib() {
        let mut output = ControllerOutput::default();
        output.add(&vec![0; 64 << 10]);
        assert_eq!((output.bytes.len(), output.is_cut), (64 << 10, false));
        output.add(&[0]);
        assert_eq!((output.bytes.len(), output.is_cut), (64 << 10, true));
    }
}
