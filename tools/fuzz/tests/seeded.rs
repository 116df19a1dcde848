//! The fuzzer's checks, on its samples and whatever it has found, and on seeded mutations of both.

use std::fs;
use std::panic::catch_unwind;

use amiga_fuzz::{check, samples};

const ROUNDS: u64 = 600;
/// Each method has samples, and together they are one parser.
const ROUNDS_FOR_A_METHOD: u64 = 30;
const SIGNIFICANT_BYTES: &[u8] = b"\0\x01\x7f\x80\xff\n\r\t \"'*$`;:/\\%.,=#?()|[]{}-09e";

fn mutate(sample: &[u8], luck: &mut fastrand::Rng) -> Vec<u8> {
    let mut input = sample.to_vec();
    for _ in 0..luck.usize(1..5) {
        let start = luck.usize(1..=input.len());
        let [end, other_end] = [2, 40].map(|most| input.len().min(start + luck.usize(..most)));
        let new = match luck.u8(..4) {
            0 => vec![luck.u8(..)],
            1 => vec![SIGNIFICANT_BYTES[luck.usize(..SIGNIFICANT_BYTES.len())]],
            2 => input[start..other_end].into(),
            _ => Vec::new(),
        };
        input.splice(start..if new.is_empty() { other_end } else { end }, new);
    }
    input
}

fn assert_holds(input: &[u8]) {
    assert!(catch_unwind(|| check(input)).is_ok(), "for {}", input.escape_ascii());
}

/// The folder exists once the fuzzer has been run.
fn found() -> impl Iterator<Item = Vec<u8>> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/found")).into_iter().flatten();
    files.map(|file| fs::read(file.unwrap().path()).unwrap())
}

#[test]
fn damaged_samples_break_no_parser() {
    for sample in samples().into_iter().chain(found().filter(|input| !input.is_empty())) {
        assert_holds(&sample);
        for seed in 0..if b"mw".contains(&sample[0]) { ROUNDS_FOR_A_METHOD } else { ROUNDS } {
            assert_holds(&mutate(&sample, &mut fastrand::Rng::with_seed(seed)));
        }
    }
}
