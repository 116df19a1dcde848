//! The measured speeds of a stream's line and of its two ends.

use super::model::{StreamRole, codec_instructions, frame_instructions};
use super::{CODECS, FrameContent};
use crate::link::MAX_CHUNK;
use crate::link::codec::Codec;
use crate::link::control::FrameTimes;

/// The speed that a processor is assumed to have until it is measured: 500 million instructions a second.
const ASSUMED_SPEED: Pace = Pace { micros: 2000, amount: 1_000_000 };
/// The estimate of a kind of work counts as much as a measurement of this many instructions.
const ESTIMATE_WEIGHT: u64 = 100_000;
/// A measurement of a processor fades over this many bytes of data, so that an unlucky one rules no codec out for ever.
const PROCESSOR_MEMORY: u64 = 32 * MAX_CHUNK as u64;

/// The shortest time over which the line is measured.
const PERIOD_MICROS: u64 = 4000;
/// A measurement of the line fades over this many periods.
const LINE_MEMORY: u64 = 4;
/// A line that is far from full is taken to be at most this many times as fast as its arrivals.
const MAX_SPEED_UP: u64 = 8;
/// A delay of up to this long may come from the scheduling of either end, and says nothing about the line.
const JITTER_MICROS: u64 = 2000;
/// Until it is measured, a line is assumed to carry this many bytes in a round trip.
const BYTES_IN_A_ROUND_TRIP: u64 = 8 << 10;
/// That assumption stops at about 500 Mbit/s.
const LEAST_ROUND_TRIP_MICROS: u64 = 128;

/// The time that an amount of bytes or instructions has taken.
#[derive(Clone, Copy, Default)]
struct Pace {
    micros: u64,
    amount: u64,
}

impl Pace {
    fn micros_for(self, amount: u64) -> u64 {
        amount.saturating_mul(self.micros) / self.amount.max(1)
    }

    fn plus(self, other: Self) -> Self {
        Self { micros: self.micros.saturating_add(other.micros), amount: self.amount + other.amount }
    }

    fn add(&mut self, micros: u64, amount: u64) {
        *self = self.plus(Self { micros, amount });
    }

    /// Lowers its weight by `part` in `WHOLE`.
    fn fade<const WHOLE: u64>(&mut self, part: u64) {
        self.micros -= self.micros.saturating_mul(part) / WHOLE;
        self.amount -= self.amount * part / WHOLE;
    }
}

/// How fast one end of a stream works.
pub struct ProcessorSpeed {
    role: StreamRole,
    is_clear: bool,
    /// By the instructions of the model, for the cipher or checksum.
    frames: Pace,
    /// Likewise for each codec, indexed by its number.
    codecs: [Pace; CODECS],
    /// By bytes, for reading or writing the data.
    file: Pace,
    /// By instructions, for all work together. It gives the estimate for work that has not been measured.
    overall: Pace,
}

impl ProcessorSpeed {
    pub fn new(role: StreamRole, is_clear: bool) -> Self {
        let (frames, codecs, file) = Default::default();
        Self { role, is_clear, frames, codecs, file, overall: ASSUMED_SPEED }
    }

    /// Learns from the times that a frame took.
    pub fn record(&mut self, frame: FrameContent, times: &FrameTimes) {
        let FrameContent { codec, length, plain, compressed } = frame;
        for pace in self.codecs.iter_mut().chain([&mut self.frames, &mut self.file]) {
            pace.fade::<PROCESSOR_MEMORY>(plain);
        }
        self.frames.add(times.cipher_us.into(), frame_instructions(length, self.is_clear));
        self.file.add(times.file_us.into(), plain);
        if codec != Codec::NONE {
            let instructions = codec_instructions(codec, self.role, plain, compressed);
            self.codecs[codec.0 as usize].add(times.codec_us.into(), instructions);
        }
        self.overall = self.codecs.into_iter().fold(ASSUMED_SPEED.plus(self.frames), Pace::plus);
    }

    /// Whether this codec's time rests on a measurement more than on the estimate.
    pub fn has_measured(&self, codec: Codec) -> bool {
        self.codecs[codec.0 as usize].amount > ESTIMATE_WEIGHT
    }

    /// The time that a frame is expected to take.
    pub fn micros_for(&self, frame: FrameContent) -> u64 {
        let FrameContent { codec, length, plain, compressed } = frame;
        let estimate = Pace { micros: self.overall.micros_for(ESTIMATE_WEIGHT), amount: ESTIMATE_WEIGHT };
        let for_cipher = self.frames.plus(estimate).micros_for(frame_instructions(length, self.is_clear));
        let instructions = codec_instructions(codec, self.role, plain, compressed);
        let for_codec = self.codecs[codec.0 as usize].plus(estimate).micros_for(instructions);
        // The file is opened before any chunk is complete, and that time is not one for each byte.
        let file = Pace { amount: self.file.amount.max(MAX_CHUNK as u64), ..self.file };
        for_cipher.saturating_add(for_codec).saturating_add(file.micros_for(plain))
    }
}

/// How fast the line is.
///
/// The rate at which frames arrive is the line's only while both ends have time to spare. Otherwise the line is faster
/// by an unknown amount, and the estimate is raised until a stream that is planned by it does leave them time.
pub struct LineSpeed {
    /// Used until the first period ends.
    assumed: Pace,
    measured: Pace,
    /// The arrivals of the last period that has ended.
    previous: Pace,
    period: Period,
}

/// The frames that have arrived since the estimate last changed.
#[derive(Default)]
struct Period {
    /// Its length by the receiver's clock, and the bytes that arrived.
    arrivals: Pace,
    sender_busy: u64,
    receiver_busy: u64,
}

impl LineSpeed {
    pub fn new(round_trip_us: u32) -> Self {
        let micros = u64::from(round_trip_us).saturating_sub(JITTER_MICROS).max(LEAST_ROUND_TRIP_MICROS);
        let assumed = Pace { micros, amount: BYTES_IN_A_ROUND_TRIP };
        Self { assumed, measured: Pace::default(), previous: Pace::default(), period: Period::default() }
    }

    pub fn micros_for(&self, bytes: u64) -> u64 {
        let pace = if self.measured.amount == 0 { self.assumed } else { self.measured };
        pace.micros_for(bytes)
    }

    /// Learns from a frame of this length, which is not the stream's first, and behind which `queued` more are in flight.
    pub fn record(&mut self, length: u64, sender: &FrameTimes, receiver: &FrameTimes, queued: usize) {
        self.period.arrivals.add(receiver.busy_us() + u64::from(receiver.waiting_us), length);
        self.period.sender_busy += sender.busy_us();
        self.period.receiver_busy += receiver.busy_us();
        if self.period.arrivals.micros < PERIOD_MICROS {
            return;
        }

        let Period { arrivals, sender_busy, receiver_busy } = core::mem::take(&mut self.period);
        let spare = arrivals.micros.saturating_sub(sender_busy.max(receiver_busy));
        let micros = self.line_time(arrivals, spare);
        self.previous = arrivals;

        // Frames queue at the receiver, or nowhere at all. Either way the line is far from full.
        let is_receiver_behind = receiver_busy >= arrivals.micros - arrivals.micros / 32;
        let is_sender_behind = sender_busy >= arrivals.micros - arrivals.micros / 4 && queued <= 1;
        let is_underused = is_receiver_behind || is_sender_behind;
        self.measured.fade::<LINE_MEMORY>(if is_underused { LINE_MEMORY - 1 } else { 1 });
        self.measured.add(micros, arrivals.amount);
        // A better choice takes a whole window to show, so the estimate does not wait for that.
        if is_underused && micros > arrivals.micros / MAX_SPEED_UP {
            self.measured.micros -= self.measured.micros / 8;
        }
    }

    /// How much of a period is put down to the line, if the busier end had this much time to `spare`.
    fn line_time(&self, arrivals: Pace, spare: u64) -> u64 {
        let expected = self.micros_for(arrivals.amount);
        if spare < arrivals.micros / 4 {
            // From all of it down to two thirds, the less time was to spare.
            expected.min((2 * arrivals.micros + 4 * spare) / 3)
        } else if self.measured.amount == 0 {
            arrivals.micros - JITTER_MICROS
        } else {
            // One slow period may be a stall of either machine, so it takes two to lower the estimate.
            arrivals.micros.min(expected.max(self.previous.micros_for(arrivals.amount)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opening_the_file_does_not_make_each_byte_look_slow() {
        let mut speed = ProcessorSpeed::new(StreamRole::Receiver, true);
        let part_of_a_chunk = FrameContent { codec: Codec::DEFLATE, length: 1000, plain: 0, compressed: 0 };
        speed.record(part_of_a_chunk, &FrameTimes { file_us: 4000, ..FrameTimes::default() });
        assert!(speed.micros_for(FrameContent::uncompressed(MAX_CHUNK as u64)) < 5000);
    }
}
