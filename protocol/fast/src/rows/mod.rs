//! Compressing a picture's rows into the zlib stream of a PNG.
//!
//! A desktop repeats the pixel to the left, the row above, or a glyph nearby. Searching for only those three costs
//! far less than a general deflate. Such rows are "plain": they get no PNG filter. A gradient or a shrunken desktop
//! repeats only in the differences between its pixels, so its rows are filtered first.

mod blocks;
mod checksum;
mod huffman;

use alloc::collections::TryReserveError;
use alloc::vec::Vec;

use self::blocks::{DeflateWriter, MAX_MATCH};
use self::checksum::Checksum;

const FILTER_NONE: u8 = 0;
const FILTER_SUB: u8 = 1;
const FILTER_UP: u8 = 2;
/// How far back deflate can refer.
const MAX_DISTANCE: usize = 32 << 10;
/// A run of one colour with this many bytes is taken without searching for another match.
const LONG_RUN: usize = 36;
/// A match in the row above with this many bytes is taken without consulting the hash table.
const GOOD_MATCH_ABOVE: usize = 6;
/// The shortest match in a filtered row. Differences are mostly small and cheap, so a shorter one costs more than it
/// saves.
const MIN_FILTERED_MATCH: usize = 9;
/// After each this many searches in vain, one more pixel is passed over between two searches. A photograph has next to
/// no matches, and searching at each of its pixels would be most of the work.
const MISSES_PER_SKIP: usize = 4;
const HASH_BITS: u32 = 12;
/// How many pairs of neighbouring pixels are sampled to decide whether a row is filtered.
const SAMPLES: usize = 16;

/// Compresses a picture's rows from the top. It searches the picture itself for matches, and so needs no copy of it.
pub struct RowCompressor<'a> {
    picture: &'a [u8],
    pixel_bytes: usize,
    row_bytes: usize,
    /// The offset of the next row in the picture.
    next_row: usize,
    /// Whether the previous row was written without a filter, so that matches can refer to it.
    above_is_plain: bool,
    /// A hash table: for each hash of eight bytes, the offset in the picture where it was last seen.
    last_seen: Vec<usize>,
    /// The filtered rows since the last plain one, as far back as deflate can refer.
    filtered: Vec<u8>,
    /// Like `last_seen`, with offsets in `filtered`.
    last_seen_filtered: Vec<usize>,
    out: ZlibOutput,
}

struct ZlibOutput {
    checksum: Checksum,
    blocks: DeflateWriter,
}

/// A match: its length, and how far back in the stream it starts. `(0, 0)` means none.
type LengthAndDistance = (usize, usize);

fn try_with_capacity<T>(length: usize) -> Result<Vec<T>, TryReserveError> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(length).map(|()| vector)
}

fn hash_table() -> Result<Vec<usize>, TryReserveError> {
    let mut table = try_with_capacity(1 << HASH_BITS)?;
    table.resize(1 << HASH_BITS, usize::MAX);
    Ok(table)
}

/// The hash table index for the first eight bytes of `rest`. `head` is its first four.
#[inline(always)]
fn hash_slot(head: [u8; 4], rest: &[u8]) -> usize {
    let second = rest[4..].first_chunk().map_or(0, |second| u32::from_ne_bytes(*second));
    let hash = (u32::from_ne_bytes(head).wrapping_mul(0x9e37_79b1) ^ second).wrapping_mul(0x85eb_ca6b);
    (hash >> (32 - HASH_BITS)) as usize
}

/// How many bytes at the start of both slices are equal. `earlier` must be at least as long as `here`.
#[inline(always)]
fn common_prefix(earlier: &[u8], here: &[u8]) -> usize {
    let mut same = 0;
    for (one, other) in earlier.as_chunks::<32>().0.iter().zip(here.as_chunks::<32>().0) {
        for ((one, other), offset) in one.as_chunks().0.iter().zip(other.as_chunks().0).zip((0..).step_by(4)) {
            let [one, other] = [*one, *other].map(u32::from_be_bytes);
            if one != other {
                core::hint::cold_path();
                return same + offset + (one ^ other).leading_zeros() as usize / 8;
            }
        }
        same += 32;
    }
    same + earlier[same..].iter().zip(&here[same..]).take_while(|(one, other)| one == other).count()
}

/// Subtracts each byte of `left` from that of `bytes`, a word at a time.
#[inline(never)]
fn subtract(bytes: &[u8], left: &[u8], differences: &mut [u8]) {
    const HIGH_BITS: u32 = 0x8080_8080;
    let (blocks, rest) = differences.as_chunks_mut::<32>();
    let done = 32 * blocks.len();
    for ((block, bytes), left) in blocks.iter_mut().zip(bytes.as_chunks::<32>().0).zip(left.as_chunks::<32>().0) {
        for ((word, bytes), left) in block.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks().0).zip(left.as_chunks().0)
        {
            let [bytes, left] = [*bytes, *left].map(u32::from_ne_bytes);
            // The high bits are set so that no byte borrows from its neighbour, and are corrected afterwards.
            *word = (((bytes | HIGH_BITS) - (left & !HIGH_BITS)) ^ (!(bytes ^ left) & HIGH_BITS)).to_ne_bytes();
        }
    }
    for ((difference, byte), left) in rest.iter_mut().zip(&bytes[done..]).zip(&left[done..]) {
        *difference = byte.wrapping_sub(*left);
    }
}

impl ZlibOutput {
    /// Writes one row, given as its filter type, its bytes and the bytes per pixel.
    ///
    /// Runs of one colour are found here. `find_match` searches for other matches, given an offset in the row and the
    /// four bytes there.
    #[inline(always)]
    fn put_row(
        &mut self,
        (filter, row, pixel): (u8, &[u8], usize),
        mut find_match: impl FnMut(usize, [u8; 4]) -> LengthAndDistance,
    ) -> Result<(), TryReserveError> {
        let (Self { checksum, blocks }, mut at, mut checksummed) = (self, pixel, 0);
        checksum.add(&[filter]);
        blocks.put_literals(&[filter])?;
        // The bytes from `written` to `at` will be literals.
        let (mut written, mut misses) = (0, 0);
        while let Some(head) = row.get(at..).and_then(<[u8]>::first_chunk) {
            let (left, rest) = (&row[at - pixel..], &row[at..]);
            let run = if left.first_chunk() == Some(head) { common_prefix(left, rest) } else { 0 };
            if run >= LONG_RUN {
                let times = run / pixel;
                checksum.add(&row[checksummed..at]);
                checksum.add_run(&rest[..pixel], times as u32);
                blocks.put_literals(&row[written..at])?;
                blocks.put_long_match(times * pixel, pixel)?;
                at += times * pixel;
                (checksummed, written, misses) = (at, at, 0);
                continue;
            }
            // Take the longer of the run and the other match. If both are too short, the pixel is written as literals.
            let (length, distance) = Some(find_match(at, *head)).filter(|found| found.0 > run).unwrap_or((run, pixel));
            if length < 4 {
                at += pixel * (1 + misses / MISSES_PER_SKIP);
                misses += 1;
                continue;
            }
            blocks.put_literals(&row[written..at])?;
            blocks.put_match(length, distance)?;
            at += length;
            (written, misses) = (at, 0);
        }
        checksum.add(&row[checksummed..]);
        blocks.put_literals(&row[written..])
    }
}

impl<'a> RowCompressor<'a> {
    /// Starts at the top row. `pixel_bytes` is 1 for a palette's pens, or 3 for RGB. A row has from 1 to 65,535 pixels.
    pub fn new(picture: &'a [u8], pixel_bytes: usize, row_bytes: usize) -> Result<Self, TryReserveError> {
        let (last_seen, last_seen_filtered, filtered) =
            (hash_table()?, hash_table()?, try_with_capacity(4 * MAX_DISTANCE + 1 + row_bytes)?);
        let out = ZlibOutput { checksum: Checksum::default(), blocks: DeflateWriter::new(row_bytes)? };
        Ok(Self {
            picture,
            pixel_bytes,
            row_bytes,
            next_row: 0,
            above_is_plain: false,
            last_seen,
            filtered,
            last_seen_filtered,
            out,
        })
    }

    /// Compresses the next row, if there is one.
    pub fn compress_row(&mut self) -> Result<(), TryReserveError> {
        let Some(row) = self.picture.get(self.next_row..self.next_row + self.row_bytes) else { return Ok(()) };
        // An RGB row is filtered if most of the sampled pixels differ from their neighbours.
        let pairs = row.as_chunks::<6>().0;
        let samples = pairs.iter().step_by(pairs.len() / SAMPLES + 1);
        let is_plain =
            self.pixel_bytes == 1 || samples.filter(|pair| pair[..3] != pair[3..]).count() <= SAMPLES * 5 / 8;
        if is_plain { self.compress_plain(row) } else { self.compress_filtered(row) }?;
        (self.next_row, self.above_is_plain) = (self.next_row + self.row_bytes, is_plain);
        Ok(())
    }

    /// Returns the zlib stream of the rows compressed so far.
    pub fn finish(self) -> Result<Vec<u8>, TryReserveError> {
        self.out.blocks.finish(self.out.checksum.value())
    }

    /// Writes a row as differences from the pixel to the left, or from the row above if that is equal. This suits
    /// photographs and gradients, whose pixels are close to their neighbours but seldom the same.
    #[inline(never)]
    fn compress_filtered(&mut self, row: &[u8]) -> Result<(), TryReserveError> {
        let equals_row_above = self.picture[..self.next_row].ends_with(row);
        let (filtered, last_seen) = (&mut self.filtered, &mut self.last_seen_filtered[..1 << HASH_BITS]);
        // This leaves stale offsets in the hash table, which is harmless since every match is verified.
        if self.above_is_plain {
            filtered.clear();
        } else if filtered.len() > 4 * MAX_DISTANCE {
            filtered.drain(..filtered.len() - MAX_DISTANCE);
        }
        let (filter, start) = (if equals_row_above { FILTER_UP } else { FILTER_SUB }, filtered.len() + 1);
        filtered.push(filter);
        filtered.resize(start + row.len(), 0);
        if !equals_row_above {
            filtered[start..start + 3].copy_from_slice(&row[..3]);
            subtract(&row[3..], row, &mut filtered[start + 3..]);
        }
        self.out.put_row((filter, &filtered[start..], 3), |at, head| {
            let (here, rest) = (start + at, &filtered[start + at..filtered.len().min(start + at + MAX_MATCH)]);
            let last = core::mem::replace(&mut last_seen[hash_slot(head, rest)], here);
            let length =
                if last < here && here - last <= MAX_DISTANCE { common_prefix(&filtered[last..], rest) } else { 0 };
            if length >= MIN_FILTERED_MATCH { (length, here - last) } else { (0, 0) }
        })
    }

    /// Writes a row without a filter. Matches come from the row above, or else from the hash table.
    #[inline(never)]
    fn compress_plain(&mut self, row: &[u8]) -> Result<(), TryReserveError> {
        let (picture, start, width, last_seen) =
            (self.picture, self.next_row, row.len(), &mut self.last_seen[..1 << HASH_BITS]);
        let above = if self.above_is_plain && width < MAX_DISTANCE { &picture[start - width..start] } else { &[] };
        self.out.put_row((FILTER_NONE, row, self.pixel_bytes), |at, head| {
            let rest = &row[at..width.min(at + MAX_MATCH)];
            let mut best = match above.get(at..) {
                Some(above) if above.first_chunk() == Some(&head) => (common_prefix(above, rest), width + 1),
                _ => (0, 0),
            };
            if best.0 >= GOOD_MATCH_ABOVE {
                return best;
            }
            let last = core::mem::replace(&mut last_seen[hash_slot(head, rest)], start + at);
            if let Some(earlier) = picture.get(last..).filter(|earlier| earlier.first_chunk() == Some(&head)) {
                // In the stream each row starts with a filter byte. That adds to the distance, and ends a match.
                let (distance, rest_of_row) =
                    (start + at - last + (start / width - last / width), width - last % width);
                let length = if distance <= MAX_DISTANCE { common_prefix(earlier, rest).min(rest_of_row) } else { 0 };
                best = if length > best.0 { (length, distance) } else { best };
            }
            best
        })
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    /// Undoes the PNG filters of an inflated stream.
    fn unfiltered(stream: &[u8], row_bytes: usize) -> Vec<u8> {
        let mut rows = Vec::new();
        for (kind, row) in stream.chunks(1 + row_bytes).filter_map(<[u8]>::split_first) {
            for (x, byte) in row.iter().enumerate() {
                let back = [0, if x >= 3 { 3 } else { 0 }, row_bytes][usize::from(*kind)];
                rows.push(byte.wrapping_add(if back > 0 { rows[rows.len() - back] } else { 0 }));
            }
        }
        rows
    }

    fn compressed(picture: &[u8], pixel_bytes: usize, row_bytes: usize) -> Vec<u8> {
        let mut packer = RowCompressor::new(picture, pixel_bytes, row_bytes).unwrap();
        picture.chunks(row_bytes).for_each(|_| packer.compress_row().unwrap());
        packer.finish().unwrap()
    }

    #[test]
    fn any_picture_comes_back_through_another_inflate() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (pixel_bytes, widest) = ([1, 3][random.usize(..2)], [4, 300, 3000, 32_767][random.usize(..4)]);
            let row_bytes = pixel_bytes * random.usize(1..=widest);
            let mut picture = vec![0; row_bytes * random.usize(1..=(400_000 / row_bytes).min(500))];
            let (mut at, longest) = (0, [3, 40, 2000, 20_000][random.usize(..4)]);
            while at < picture.len() {
                let (end, back) = (picture.len().min(at + random.usize(1..longest)), random.usize(1..40_000));
                let back = [0, pixel_bytes, row_bytes, back][random.usize(..4)];
                for at in at..end {
                    // Each byte is half as common as the one before it, which makes the longest codes.
                    let fresh = if seed % 2 == 0 { random.u8(..) } else { random.u32(..).leading_zeros() as u8 };
                    picture[at] = if (1..=at).contains(&back) { picture[at - back] } else { fresh };
                }
                at = end;
            }
            let stream = miniz_oxide::inflate::decompress_to_vec_zlib(&compressed(&picture, pixel_bytes, row_bytes));
            assert!(stream.is_ok_and(|stream| unfiltered(&stream, row_bytes) == picture), "seed {seed}");
        }
    }

    #[test]
    fn a_photograph_is_smaller_than_with_a_general_deflate() {
        let mut random = fastrand::Rng::with_seed(1);
        let shade = |at: usize| (at / 3 % 800 / 4 + at / 2400 / 3 + at % 3 * 40 + random.usize(..4)) as u8;
        let picture: Vec<u8> = (0..2400 * 300).map(shade).collect();
        assert!(compressed(&picture, 3, 2400).len() < miniz_oxide::deflate::compress_to_vec(&picture, 1).len());
    }

    #[test]
    fn a_fine_pattern_is_found_among_the_differences() {
        let shade = |at: usize| (at / 3 % 7 * 31 + at / 2400 % 5 * 17 + at % 3 * 40) as u8;
        let picture: Vec<u8> = (0..2400 * 300).map(shade).collect();
        let stream = compressed(&picture, 3, 2400);
        assert!(stream.len() < picture.len() / 50, "{}", stream.len());
        assert!(unfiltered(&miniz_oxide::inflate::decompress_to_vec_zlib(&stream).unwrap(), 2400) == picture);
    }
}
