//! The decoder against `delharc`, on intact and on damaged data.

use std::io::Cursor;

use amiga_packer::{Archive, Level, Member, Method as Packing};
use delharc::decode::{Decoder as _, Lh5Decoder, Lh7Decoder};
use fastrand::Rng;

use super::*;

const METHODS: [(Packing, Method); 3] =
    [(Packing::Compressed, Method::Lh5), (Packing::Lh6, Method::Lh7), (Packing::Lh7, Method::Lh7)];

fn ours(method: Method, mut data: &[u8], size: usize) -> Option<Vec<u8>> {
    let compressed_size = data.len() as u64;
    let mut source = |buffer: &mut [u8]| {
        buffer.copy_from_slice(data.split_off(..buffer.len()).unwrap());
        Ok(())
    };
    let (mut decoder, mut output) = (Decoder::new(method, &mut source, compressed_size, size as u64), Vec::new());
    while let Some(piece) = decoder.next_piece().ok()? {
        output.extend_from_slice(piece);
    }
    Some(output)
}

fn theirs(method: Method, data: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut output = vec![0; size];
    let outcome = match method {
        Method::Lh5 => Lh5Decoder::new(data).fill_buffer(&mut output),
        Method::Lh7 => Lh7Decoder::new(data).fill_buffer(&mut output),
    };
    outcome.ok().map(|()| output)
}

fn compressed(method: Packing, content: &[u8]) -> Vec<u8> {
    let mut archive = Archive::new(Cursor::new(Vec::new()));
    archive.file(&Member { method, level: Level::Zero, ..Member::new("a") }, content).unwrap();
    let bytes = archive.finish().unwrap().into_inner();
    // The first byte is the length of the header after its first two, and the last is the end marker.
    bytes[2 + usize::from(bytes[0])..bytes.len() - 1].into()
}

/// Literals and repeats of every distance. In half of the samples, the literals are skewed to get the longest codes.
fn content(random: &mut Rng, size: usize) -> Vec<u8> {
    let (mut bytes, is_skewed) = (Vec::new(), random.bool());
    while bytes.len() < size {
        let (distance, length) = (random.usize(1..1 << 17) >> random.usize(..17), 600 >> random.usize(..9));
        let is_repeat = random.bool() && (1..=bytes.len()).contains(&distance);
        for _ in 0..random.usize(1..=length) {
            let fresh = if is_skewed { random.u32(..).leading_zeros() as u8 } else { random.u8(..) };
            bytes.push(if is_repeat { bytes[bytes.len() - distance] } else { fresh });
        }
    }
    bytes.truncate(size);
    bytes
}

#[test]
fn intact_data_comes_back_at_any_size() {
    let sizes = [1, 2, 300, 70_000, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 2 * PIECE_BYTES + 100, 900_000];
    for (seed, size) in sizes.into_iter().enumerate() {
        for content in [content(&mut Rng::with_seed(seed as u64), size), vec![7; size]] {
            for (packing, method) in METHODS {
                let data = compressed(packing, &content);
                assert!(ours(method, &data, size).unwrap() == content, "{packing:?}, {size}");
                assert!(ours(method, &data[..data.len() - 1], size).is_none(), "{packing:?}, {size}");
            }
        }
    }
}

#[test]
fn damaged_data_gives_what_delharc_gives() {
    let mut accepted = 0;
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let ((packing, method), size) = (METHODS[random.usize(..3)], random.usize(1..5000));
        let intact = compressed(packing, &content(&mut random, size));
        for round in 0..200 {
            let mut data = intact.clone();
            // Half of the damage is in the block's header.
            let reach = if random.bool() { data.len() } else { data.len().min(40) };
            for _ in 0..random.usize(1..4) {
                data[random.usize(..reach)] ^= 1 << random.u8(..8);
            }
            let size = size - random.usize(..size) / 4;
            let result = ours(method, &data, size);
            assert!(result == theirs(method, &data, size), "seed {seed}, round {round}");
            accepted += usize::from(result.is_some());
        }
    }
    assert!((3000..27_000).contains(&accepted), "{accepted}");
}

#[test]
fn codes_of_one_symbol_and_matches_before_the_start_are_read_as_delharc_reads_them() {
    for (method, field_bits) in [(Method::Lh5, 4), (Method::Lh7, 5)] {
        for command in [0, 255, 256, 509, 510] {
            for width in 0..1 << field_bits {
                // A block of 40 commands, and three codes that each have a count of 0 and then their symbol.
                let fields = [(40, 16), (0, 10), (command, 18), (width, 2 * field_bits)];
                let (header, length) = fields
                    .iter()
                    .fold((0_u64, 0), |(header, length), (value, bits)| (header << bits | value, length + bits));
                let data = [&(header << (64 - length)).to_be_bytes()[..], &[0x5a; 80]].concat();
                let result = ours(method, &data, 40);
                assert_eq!(result, theirs(method, &data, 40));
                assert_eq!(result.is_some(), command < 510 && width <= method.window_bits() as u64);
            }
        }
    }
}

#[test]
fn a_failure_of_the_source_is_not_taken_for_damage() {
    let mut source = |_: &mut [u8]| Err(Error::Source);
    assert_eq!(Decoder::new(Method::Lh5, &mut source, 10, 10).next_piece(), Err(Error::Source));
}
