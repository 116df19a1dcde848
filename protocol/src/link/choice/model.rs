//! What compressing and sending data is expected to take, in bytes and PowerPC instructions.
//!
//! The figures are rough. They carry a measurement over to other data and other codecs, and are never used as times.

use crate::link::codec::Codec;

/// One, for a ratio in fixed point.
const WHOLE: u64 = 1 << 16;
/// From this ratio on, a codec costs its usual number of instructions. Data that shrinks further is cheaper.
const USUAL_RATIO: u64 = WHOLE / 4;

/// An end of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamRole {
    /// It compresses.
    Sender,
    /// It decompresses.
    Receiver,
}

/// The instructions that a frame of this length costs either end: the cipher, or a clear frame's checksum.
pub fn frame_instructions(length: u64, is_clear: bool) -> u64 {
    const FOR_A_FRAME: u64 = 5000;
    FOR_A_FRAME + length * if is_clear { 2 } else { 34 }
}

/// The instructions that a codec costs one end, for `plain` bytes that shrink to `compressed`.
pub fn codec_instructions(codec: Codec, role: StreamRole, plain: u64, compressed: u64) -> u64 {
    // A byte of zeros, and a byte of code or text.
    let (least, usual) = match (codec, role) {
        (Codec::LZ4, StreamRole::Sender) => (4, 22),
        (Codec::LZ4, StreamRole::Receiver) => (1, 12),
        (Codec::DEFLATE, StreamRole::Sender) => (6, 70),
        (Codec::DEFLATE, StreamRole::Receiver) => (2, 28),
        (Codec::ZSTD, StreamRole::Sender) => (100, 2000),
        (Codec::ZSTD, StreamRole::Receiver) => (90, 110),
        _ => return 0,
    };
    least * plain + (usual - least) * plain.min(compressed * WHOLE / USUAL_RATIO)
}

/// The kinds of data that a glance tells apart. Each has its own [`Compressibility`] within a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataKind {
    /// Anything else.
    Varied,
    /// Nearly all runs of one byte or word, as in the unused parts of a disk image.
    Runs,
}

impl DataKind {
    /// Judges data by a few samples.
    pub fn of(data: &[u8]) -> Self {
        const SAMPLES: usize = 32;
        let (pairs, _) = data.as_chunks::<8>();
        let samples = pairs.iter().step_by(pairs.len() / SAMPLES + 1);
        // One exception is allowed.
        if samples.filter(|pair| pair[..4] != pair[4..]).nth(1).is_some() { Self::Varied } else { Self::Runs }
    }
}

/// How well some data compresses, whatever the codec. It is about the ratio that deflate reaches.
#[derive(Clone, Copy, Debug)]
pub struct Compressibility(u64);

impl Compressibility {
    /// That of a mix of code and text.
    pub const USUAL: Self = Self(WHOLE * 2 / 5);

    /// That of zeros.
    pub const BEST: Self = Self(0);

    /// A codec's ratio for zeros, and the factor by which its ratio differs from deflate's otherwise.
    fn scale(codec: Codec) -> (u64, u64) {
        match codec {
            Codec::LZ4 => (270, WHOLE * 7 / 5),
            Codec::DEFLATE => (80, WHOLE),
            _ => (20, WHOLE * 15 / 16),
        }
    }

    /// That of data which a codec has shrunk from `plain` bytes to `compressed`.
    pub fn measured(codec: Codec, plain: u64, compressed: u64) -> Self {
        let (of_zeros, factor) = Self::scale(codec);
        let ratio = compressed * WHOLE / plain.max(1);
        Self(ratio.saturating_sub(of_zeros) * WHOLE / factor)
    }

    /// The expected length of `plain` bytes after compression.
    pub fn compressed(self, codec: Codec, plain: u64) -> u64 {
        if codec == Codec::NONE {
            return plain;
        }
        let (of_zeros, factor) = Self::scale(codec);
        plain * (of_zeros + self.0 * factor / WHOLE) / WHOLE
    }

    /// Moves a sixteenth of the way to [`Self::USUAL`], if it is worse than that.
    pub(super) fn forget_a_little(&mut self) {
        self.0 -= self.0.saturating_sub(Self::USUAL.0) / 16;
    }
}
