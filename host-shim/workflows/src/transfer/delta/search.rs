//! Finds the blocks of the Amiga's file at any offset in a local file, with a rolling checksum as rsync does.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use protocol::delta::{MULTIPLIER, signature, weak};

/// The size of the filter table, as a power of two. One lookup in it rules out most offsets.
const FILTER_BITS: u32 = 22;
/// The multiplier of Fibonacci hashing: about 2^32 divided by the golden ratio.
const FIBONACCI_MULTIPLIER: u32 = 0x9e37_79b1;

/// A run of bytes that both files have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommonRun {
    /// Its offset in the local file.
    pub here: usize,
    /// Its offset in the Amiga's file.
    pub there: u64,
    pub length: usize,
}

/// The runs that have been found in both files.
#[derive(Default)]
pub struct BlockMatches {
    /// Runs that do not overlap in the local file, in its order.
    pub covering_ours: Vec<CommonRun>,
    /// Runs that do not overlap in the Amiga's file, in its order.
    pub covering_theirs: Vec<CommonRun>,
}

/// The index of a weak checksum in the filter table.
fn filter_slot(weak: u32) -> usize {
    (weak.wrapping_mul(FIBONACCI_MULTIPLIER) >> (u32::BITS - FILTER_BITS)) as usize
}

/// Sorts the runs by `start`, and joins those that are adjacent in both files.
fn sort_and_join(all: &mut Vec<CommonRun>, start: fn(&CommonRun) -> u64) {
    all.sort_by_key(start);
    all.dedup_by(|next, last| {
        let follows = (next.here, next.there) == (last.here + last.length, last.there + last.length as u64);
        if follows {
            last.length += next.length;
        }
        follows
    });
}

/// The ranges of a file of this size that the parts do not cover. The parts are sorted pairs of offset and length.
fn gaps(parts: impl Iterator<Item = (u64, usize)>, size: u64) -> Vec<Range<u64>> {
    let mut gaps = Vec::new();
    let mut covered_to = 0;
    for (start, length) in parts.chain([(size, 0)]) {
        if covered_to < start {
            gaps.push(covered_to..start);
        }
        covered_to = start + length as u64;
    }
    gaps
}

impl BlockMatches {
    pub fn gaps_in_ours(&self, size: usize) -> Vec<Range<u64>> {
        gaps(self.covering_ours.iter().map(|run| (run.here as u64, run.length)), size as u64)
    }

    pub fn gaps_in_theirs(&self, size: u64) -> Vec<Range<u64>> {
        gaps(self.covering_theirs.iter().map(|run| (run.there, run.length)), size)
    }

    /// Searches the parts of the local file that are not covered yet for blocks of the Amiga's file.
    ///
    /// Each block is `length` bytes long, and is given as its offset in the Amiga's file and its signature.
    pub fn search(&mut self, ours: &[u8], blocks: &[(u64, u64)], length: usize) {
        // An offset is tested against these three in turn, from the cheapest test to the dearest.
        let mut filter = vec![false; 1 << FILTER_BITS];
        let mut weak_sums = HashSet::new();
        let mut their_offsets = HashMap::new();
        for &(there, signed) in blocks {
            // The upper half of a signature is the weak checksum.
            let weak = (signed >> 32) as u32;
            filter[filter_slot(weak)] = true;
            weak_sums.insert(weak);
            their_offsets.entry(signed).or_insert(there);
        }

        let mut our_offsets = HashMap::new();
        // The weight in the checksum of the byte that leaves the block when it moves on by one.
        let leaving_weight = MULTIPLIER.wrapping_pow(length as u32);
        for gap in self.gaps_in_ours(ours.len()) {
            let (mut here, end) = (gap.start as usize, gap.end as usize);
            let mut rolled = None;
            while here + length <= end {
                let block = &ours[here..here + length];
                let sum = rolled.unwrap_or_else(|| weak(block));
                if filter[filter_slot(sum)]
                    && weak_sums.contains(&sum)
                    && let Some((&signed, &there)) = their_offsets.get_key_value(&signature(block))
                {
                    self.covering_ours.push(CommonRun { here, there, length });
                    our_offsets.insert(signed, here);
                    here += length;
                    rolled = None;
                } else {
                    let leaving = u32::from(block[0]).wrapping_mul(leaving_weight);
                    let entering = ours.get(here + length).map_or(0, |byte| u32::from(*byte));
                    rolled = Some(sum.wrapping_mul(MULTIPLIER).wrapping_add(entering).wrapping_sub(leaving));
                    here += 1;
                }
            }
        }

        // One block here covers every block on the Amiga that has the same signature.
        let known = blocks
            .iter()
            .filter_map(|(there, signed)| Some(CommonRun { here: *our_offsets.get(signed)?, there: *there, length }));
        self.covering_theirs.extend(known);
        sort_and_join(&mut self.covering_ours, |run| run.here as u64);
        sort_and_join(&mut self.covering_theirs, |run| run.there);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_any_edits_what_is_found_is_common_and_little_is_missed() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let alphabet = [1, 2, 255][random.usize(..3)];
            let theirs: Vec<u8> = (0..random.usize(..20_000)).map(|_| random.u8(..alphabet)).collect();
            let (mut ours, edits) = (theirs.clone(), random.usize(..5));
            for _ in 0..edits {
                let start = random.usize(..=ours.len());
                let end = random.usize(start..=ours.len().min(start + 100));
                ours.splice(start..end, (0..random.usize(..100)).map(|_| random.u8(..)).collect::<Vec<_>>());
            }
            let mut findings = BlockMatches::default();
            for length in [1024, 64] {
                let starts = findings
                    .gaps_in_theirs(theirs.len() as u64)
                    .into_iter()
                    .flat_map(|gap| (gap.start..(gap.end + 1).saturating_sub(length as u64)).step_by(length));
                let blocks: Vec<_> = starts.map(|at| (at, signature(&theirs[at as usize..][..length]))).collect();
                findings.search(&ours, &blocks, length);
            }
            for CommonRun { here, there, length } in findings.covering_ours.iter().chain(&findings.covering_theirs) {
                assert_eq!(ours[*here..][..*length], theirs[*there as usize..][..*length], "seed {seed}");
            }
            let missed = |gaps: Vec<Range<u64>>| gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>() as usize;
            let missed = [findings.gaps_in_ours(ours.len()), findings.gaps_in_theirs(theirs.len() as u64)].map(missed);
            assert!(alphabet == 1 || missed.iter().all(|bytes| *bytes <= 64 + edits * 228), "seed {seed}: {missed:?}");
        }
    }
}
