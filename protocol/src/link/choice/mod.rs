//! Choosing a codec for each chunk, so that a stream ends as soon as it can.
//!
//! A stream has three stages that work at the same time: the sender, the line and the receiver. Compression moves work
//! from the line to the other two. The sender times its own work, and the receiver reports its times with each credit.
//! From those, [`CodecChooser`] predicts what each codec would add to each stage's backlog, and takes the one that
//! leaves the least sum of cubes. That spares the busiest stage, and mixes codecs where this keeps two stages busy.

pub mod model;
mod speed;
#[cfg(test)]
mod tests;

use alloc::collections::VecDeque;

use self::model::{Compressibility, DataKind, StreamRole};
use self::speed::{LineSpeed, ProcessorSpeed};
use super::codec::Codec;
use super::control::FrameTimes;
use super::{MAX_CHUNK, WINDOW};

/// The number of codecs, with [`Codec::NONE`].
const CODECS: usize = 4;
/// The frames that may await their receipts at first, and at most. Each receipt allows one more.
const FIRST_IN_FLIGHT: usize = 8;
const MAX_IN_FLIGHT: usize = 256;
/// The bytes that may be in flight at first when the choice is not to compress, since the line may yet prove slow. Each
/// byte that arrives allows one more.
const FIRST_ALLOWANCE: u64 = 8 << 10;
/// While the receiver has yet to report on its first chunk of a codec, another is assumed to take this many times as
/// long as estimated.
const UNTRIED_FACTOR: u64 = 4;
/// The bytes that the headers of the link, TCP and IP add to a frame.
const FRAME_OVERHEAD: u64 = 64;
/// On a slow line, the window shrinks to what arrives in about this time.
const MAX_BACKLOG_MICROS: u64 = 500_000;
/// A codec may take either end at most this many times as long as it saves the line.
const MAX_WORK_FOR_SAVING: u64 = 3;
/// Above this many bytes a microsecond, much of a line's time is that of the processors' TCP/IP stacks. A codec may then
/// take only as long as it saves.
const FAST_LINE: u64 = 25;
/// Longer times count as this, so that their cubes can be added up.
const MAX_MICROS: u64 = 1 << 30;

/// The microseconds of work for the sender, the line and the receiver.
type StageTimes = [u64; 3];

/// Whether compression saves the line enough for the work that it adds. A processor's spare time is not free, since the
/// TCP/IP stack and other programs need it too.
fn is_worthwhile(plain: u64, compressed: StageTimes, uncompressed: StageTimes) -> bool {
    let ([sender, line, receiver], [plain_sender, plain_line, plain_receiver]) = (compressed, uncompressed);
    let added = sender.saturating_sub(plain_sender).max(receiver.saturating_sub(plain_receiver));
    let factor = if plain > plain_line * FAST_LINE { 1 } else { MAX_WORK_FOR_SAVING };
    added <= factor * plain_line.saturating_sub(line)
}

/// What a frame carries.
#[derive(Clone, Copy, Debug)]
pub struct FrameContent {
    /// How its data is compressed.
    pub codec: Codec,
    /// The length of its data.
    pub length: u64,
    /// The uncompressed length of the chunk that it completes; 0 if it completes none.
    pub plain: u64,
    /// The compressed length of that chunk.
    pub compressed: u64,
}

impl FrameContent {
    /// A frame of this many uncompressed bytes.
    pub fn uncompressed(length: u64) -> Self {
        Self { codec: Codec::NONE, length, plain: length, compressed: length }
    }
}

/// The sender's choice of codecs for one stream. It has no clock, and is told how long things took.
pub struct CodecChooser {
    /// The codecs that both ends have, from the cheapest.
    codecs: &'static [Codec],
    sender: ProcessorSpeed,
    line: LineSpeed,
    receiver: ProcessorSpeed,
    /// Indexed by [`DataKind`].
    data: [Compressibility; 2],
    /// The predicted work that each stage has yet to do.
    backlog: StageTimes,
    /// The frames that await their receipts, each with the sender's times.
    in_flight: VecDeque<(FrameContent, FrameTimes)>,
    bytes_in_flight: u64,
    bytes_arrived: u64,
    frame_limit: usize,
    /// The latest choice, and the kind of data that it was for.
    kind: DataKind,
    chosen: Codec,
}

impl CodecChooser {
    /// Starts with nothing measured. Until the line is, a long round trip counts as a sign that it is slow.
    pub fn new(codecs: &'static [Codec], is_clear: bool, round_trip_us: u32) -> Self {
        Self {
            codecs,
            sender: ProcessorSpeed::new(StreamRole::Sender, is_clear),
            line: LineSpeed::new(round_trip_us),
            receiver: ProcessorSpeed::new(StreamRole::Receiver, is_clear),
            data: [Compressibility::USUAL, Compressibility::BEST],
            backlog: StageTimes::default(),
            in_flight: VecDeque::new(),
            bytes_in_flight: 0,
            bytes_arrived: 0,
            frame_limit: FIRST_IN_FLIGHT,
            kind: DataKind::Varied,
            chosen: Codec::NONE,
        }
    }

    /// Whether another frame may be sent before the next receipt.
    pub fn may_send(&self) -> bool {
        self.in_flight.len() < self.frame_limit
            && (self.chosen != Codec::NONE || self.bytes_in_flight < self.allowance())
    }

    /// The most data for the next frame, after the choice was not to compress. It is whole disk blocks.
    pub fn uncompressed_piece(&self) -> u32 {
        1 << (self.allowance() / 2).min(MAX_CHUNK as u64).ilog2()
    }

    fn allowance(&self) -> u64 {
        FIRST_ALLOWANCE + self.bytes_arrived
    }

    /// The codec for the next `plain` bytes.
    pub fn choose(&mut self, plain: u64, kind: DataKind) -> Codec {
        self.kind = kind;
        let uncompressed = self.predict(FrameContent::uncompressed(plain));
        let mut best = (Codec::NONE, self.cost(uncompressed));
        for &codec in self.codecs {
            let times = self.predict_chunk(codec, plain);
            let cost = self.cost(times);
            if cost < best.1 && is_worthwhile(plain, times, uncompressed) {
                best = (codec, cost);
            }
        }
        self.chosen = best.0;
        self.chosen
    }

    /// The sum of the cubed backlogs, with these times added.
    fn cost(&self, times: StageTimes) -> u128 {
        let backlogs = times.into_iter().zip(self.backlog).map(|(time, backlog)| (time + backlog).min(MAX_MICROS));
        backlogs.map(|backlog| u128::from(backlog).pow(3)).sum()
    }

    /// The times for `plain` bytes that have yet to be compressed.
    fn predict_chunk(&self, codec: Codec, plain: u64) -> StageTimes {
        let compressed = self.data[self.kind as usize].compressed(codec, plain);
        let [sender, line, mut receiver] = self.predict(FrameContent { codec, length: compressed, plain, compressed });
        if !self.receiver.has_measured(codec) && self.in_flight.iter().any(|(frame, _)| frame.codec == codec) {
            receiver *= UNTRIED_FACTOR;
        }
        [sender, line, receiver]
    }

    fn predict(&self, frame: FrameContent) -> StageTimes {
        let times = [
            self.sender.micros_for(frame),
            self.line.micros_for(frame.length + FRAME_OVERHEAD),
            self.receiver.micros_for(frame),
        ];
        times.map(|time| time.min(MAX_MICROS))
    }

    /// Records a frame that has been sent, with the sender's times for it.
    pub fn sent(&mut self, frame: FrameContent, times: FrameTimes) {
        self.sender.record(frame, &times);
        let data = &mut self.data[self.kind as usize];
        if frame.codec == Codec::NONE {
            // Data that compressed badly may be followed by better.
            data.forget_a_little();
        } else if frame.plain > 0 {
            *data = Compressibility::measured(frame.codec, frame.plain, frame.compressed);
        }
        self.add_to_backlog(self.predict(frame));
        self.bytes_in_flight += frame.length;
        self.in_flight.push_back((frame, times));
    }

    fn add_to_backlog(&mut self, times: StageTimes) {
        for (backlog, time) in self.backlog.iter_mut().zip(times) {
            *backlog += time;
        }
        // No stage can fall behind by more than the window. Beyond that the sender waits, and all stages catch up.
        let longest = self.backlog.into_iter().fold(0, u64::max);
        let waited = longest.saturating_sub(self.line.micros_for(WINDOW.into()).min(MAX_BACKLOG_MICROS));
        self.backlog = self.backlog.map(|backlog| backlog.saturating_sub(waited));
    }

    /// Records the receiver's times for the oldest frame in flight.
    pub fn received(&mut self, times: &FrameTimes) {
        let Some((frame, sender_times)) = self.in_flight.pop_front() else { return };
        self.receiver.record(frame, times);
        if self.bytes_arrived > 0 {
            self.line.record(frame.length + FRAME_OVERHEAD, &sender_times, times, self.in_flight.len());
        }
        self.bytes_in_flight -= frame.length;
        self.bytes_arrived += frame.length;
        self.frame_limit = MAX_IN_FLIGHT.min(self.frame_limit + 1);
    }
}
