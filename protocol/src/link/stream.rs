//! The two ends of a stream, between its plain chunks and its frames. They compress and split, or join and decompress,
//! and time that work for the sender's [`CodecChooser`].

use alloc::boxed::Box;

use super::LinkError;
use super::choice::model::DataKind;
use super::choice::{CodecChooser, FrameContent};
use super::chunk::{Chunk, Joiner, Parts};
use super::codec::{self, ChunkCompressor, Codec, Encoder};
use super::control::FrameTimes;

/// A monotonic clock in microseconds, which may wrap around.
pub type Clock<'a> = &'a dyn Fn() -> u32;

/// What an end of a stream spends its time on.
#[derive(Clone, Copy)]
pub enum Activity {
    /// Waiting for a frame or for credit.
    Waiting,
    /// Sealing or opening a frame.
    Cipher,
    /// Compressing or decompressing.
    Codec,
    /// Reading or writing the data.
    File,
}

/// Divides the time between frames among the activities.
#[derive(Default)]
struct Stopwatch {
    /// When the last activity ended.
    last_us: Option<u32>,
    times: FrameTimes,
}

impl Stopwatch {
    /// Counts the time since the last activity as this one's. The first call only starts the watch.
    fn finish(&mut self, activity: Activity, now_us: u32) {
        let last_us = self.last_us.replace(now_us).unwrap_or(now_us);
        // A clock that steps back would otherwise seem to have gone on for over an hour.
        let elapsed = now_us.wrapping_sub(last_us).cast_signed().max(0).cast_unsigned();
        let total = match activity {
            Activity::Waiting => &mut self.times.waiting_us,
            Activity::Cipher => &mut self.times.cipher_us,
            Activity::Codec => &mut self.times.codec_us,
            Activity::File => &mut self.times.file_us,
        };
        *total = total.saturating_add(elapsed);
    }

    fn take(&mut self) -> FrameTimes {
        core::mem::take(&mut self.times)
    }
}

/// The sending end. [`load`](Self::load) a chunk. Until the sender [`is_empty`](Self::is_empty), wait until it
/// [`may_send`](Self::may_send), seal its [`next_part`](Self::next_part), and report that as [`sent`](Self::sent).
pub struct ChunkSender {
    /// The codec for every chunk, unless there is a chooser.
    pub fixed_codec: Codec,
    chooser: Option<Box<CodecChooser>>,
    encoder: Encoder,
    compressor: ChunkCompressor,
    /// What is left of the loaded chunk.
    parts: Parts,
    /// Whether compressing that has been tried.
    is_tried: bool,
    /// The latest part. Its `plain` and `compressed` are those of its whole chunk.
    content: FrameContent,
    watch: Stopwatch,
}

impl ChunkSender {
    /// A sender that compresses with `encoder`. With a `chooser`, it must be given a receipt for every frame.
    pub fn new(encoder: Encoder, fixed_codec: Codec, chooser: Option<CodecChooser>) -> Self {
        Self {
            fixed_codec,
            chooser: chooser.map(Box::new),
            encoder,
            compressor: ChunkCompressor::default(),
            parts: Parts::default(),
            is_tried: false,
            content: FrameContent::uncompressed(0),
            watch: Stopwatch::default(),
        }
    }

    /// Counts the time since the last activity as this one's.
    pub fn finish(&mut self, activity: Activity, clock: Clock<'_>) {
        if self.chooser.is_some() {
            self.watch.finish(activity, clock());
        }
    }

    /// Takes the next chunk, which has just been read.
    pub fn load(&mut self, chunk: Chunk, clock: Clock<'_>) {
        self.finish(Activity::File, clock);
        self.parts = Parts::of(chunk);
        self.is_tried = false;
        self.content = FrameContent::uncompressed(0);
    }

    /// Whether all of the chunk has been handed out.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether another part may be sent before the next receipt.
    pub fn may_send(&self) -> bool {
        self.chooser.as_ref().is_none_or(|chooser| chooser.may_send())
    }

    /// The data for the next frame, of at most `max_bytes` unless that is 0.
    ///
    /// A chunk may begin uncompressed and have its rest compressed, once the line has proved slow.
    pub fn next_part(&mut self, mut max_bytes: u32, clock: Clock<'_>) -> Result<Chunk, LinkError> {
        self.finish(Activity::Waiting, clock);
        if !self.is_tried {
            let rest = self.parts.rest();
            let codec = match &mut self.chooser {
                Some(chooser) => chooser.choose(rest.len() as u64, DataKind::of(rest)),
                None => self.fixed_codec,
            };
            if codec != Codec::NONE {
                self.compress_rest(codec)?;
                self.finish(Activity::Codec, clock);
            } else if let Some(piece) = self.chooser.as_ref().map(|chooser| chooser.uncompressed_piece()) {
                max_bytes = if max_bytes == 0 { piece } else { max_bytes.min(piece) };
            }
        }
        let part = self.parts.take(max_bytes)?.ok_or(LinkError::BadMessage)?;
        let length = part.data().len() as u64;
        if part.codec == Codec::NONE {
            self.content = FrameContent::uncompressed(length);
        }
        self.content.length = length;
        Ok(part)
    }

    fn compress_rest(&mut self, codec: Codec) -> Result<(), LinkError> {
        self.is_tried = true;
        let rest = self.parts.rest();
        let is_chosen = self.chooser.is_some();
        let encode = || {
            // LZ4 gives up on random data quickly by itself.
            let is_hopeless = is_chosen && codec != Codec::LZ4 && codec::looks_random(rest);
            if is_hopeless { None } else { (self.encoder)(codec, rest) }
        };
        if let Some(data) = self.compressor.compress(rest.len(), encode) {
            let compressed = data.len() as u64;
            self.content = FrameContent { codec, length: compressed, plain: rest.len() as u64, compressed };
            self.parts.replace_rest(&data, codec)?;
        }
        Ok(())
    }

    /// Records that the latest part has been sealed and queued.
    pub fn sent(&mut self, clock: Clock<'_>) {
        self.finish(Activity::Cipher, clock);
        if let Some(chooser) = &mut self.chooser {
            let is_complete = self.content.codec == Codec::NONE || self.parts.is_empty();
            let content =
                if is_complete { self.content } else { FrameContent { plain: 0, compressed: 0, ..self.content } };
            chooser.sent(content, self.watch.take());
        }
    }

    /// Takes the receipt for the oldest frame in flight.
    pub fn received(&mut self, receipt: &FrameTimes) {
        if let Some(chooser) = &mut self.chooser {
            chooser.received(receipt);
        }
    }
}

/// The receiving end. Report each activity as it ends, [`accept`](Self::accept) each part, and send its
/// [`receipt`](Self::receipt) with the credit for it.
#[derive(Default)]
pub struct ChunkReceiver {
    joiner: Joiner,
    watch: Stopwatch,
}

impl ChunkReceiver {
    /// Counts the time since the last activity as this one's.
    pub fn finish(&mut self, activity: Activity, clock: Clock<'_>) {
        self.watch.finish(activity, clock());
    }

    /// Takes the data of a frame that has just been opened. Returns the decompressed chunk if that completes one.
    pub fn accept(&mut self, part: Chunk, clock: Clock<'_>) -> Result<Option<Chunk>, LinkError> {
        self.finish(Activity::Cipher, clock);
        match self.joiner.push(part)? {
            Some(chunk) if chunk.codec != Codec::NONE => {
                let plain = codec::decompress_chunk(chunk)?;
                self.finish(Activity::Codec, clock);
                Ok(Some(plain))
            }
            uncompressed_or_none => Ok(uncompressed_or_none),
        }
    }

    /// The times since the last receipt.
    pub fn receipt(&mut self) -> FrameTimes {
        self.watch.take()
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::cell::Cell;

    use super::*;
    use crate::link::MAX_CHUNK;

    /// Sends two chunks of text to a receiver that reports this wait for each frame. Returns the frames' codecs.
    fn codecs_used(waiting_us: u32) -> Vec<Codec> {
        let text = b"The quick brown fox. ".repeat(2 * MAX_CHUNK / 21);
        let chooser = CodecChooser::new(codec::AMIGA_CODECS, true, 0);
        let mut sender = ChunkSender::new(codec::encode, Codec::NONE, Some(chooser));
        let (mut receiver, mut arrived, mut codecs) = (ChunkReceiver::default(), Vec::new(), Vec::new());
        let now_us = Cell::new(0);
        let clock: Clock<'_> = &|| now_us.replace(now_us.get() + 100);
        for data in text.chunks(MAX_CHUNK) {
            sender.load(Chunk::copy_of(data, data.len() < MAX_CHUNK).unwrap(), clock);
            while !sender.is_empty() {
                let part = sender.next_part(0, clock).unwrap();
                sender.sent(clock);
                codecs.push(part.codec);
                let chunk = receiver.accept(part, clock).unwrap().unwrap();
                arrived.extend_from_slice(chunk.data());
                assert_eq!(chunk.last, arrived.len() == text.len());
                sender.received(&FrameTimes { waiting_us, ..receiver.receipt() });
            }
        }
        assert!(arrived == text);
        codecs
    }

    #[test]
    fn the_clock_may_wrap_around_or_step_back() {
        let mut watch = Stopwatch::default();
        for now_us in [u32::MAX - 9, 10, 5, 12] {
            watch.finish(Activity::Cipher, now_us);
        }
        assert_eq!(watch.take().cipher_us, 20 + 7);
    }

    #[test]
    fn the_rest_of_a_chunk_is_compressed_once_the_line_proves_slow() {
        assert_eq!(codecs_used(500_000), [Codec::NONE, Codec::NONE, Codec::DEFLATE, Codec::DEFLATE]);
        assert!(codecs_used(10).iter().all(|codec| *codec == Codec::NONE));
    }
}
