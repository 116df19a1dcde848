//! A job's output and its errors as one text.
//!
//! DOS needs a file for each of the two streams. Their bytes are put in the order in which the daemon first saw them,
//! so that an offset into the text keeps its meaning while the job goes on.

use alloc::vec::Vec;
use core::ops::Range;

/// The most switches between the two streams that are recorded. After that, further errors are placed at the job's end.
const MAX_STEPS: usize = 256;

/// One of a job's two files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobStream {
    Output,
    Errors,
}

/// The sizes of the two files at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub output: u64,
    pub errors: u64,
}

impl Sizes {
    pub fn total(self) -> u64 {
        self.output + self.errors
    }
}

/// The order in which the two files' bytes appear in the combined text.
#[derive(Clone, Default)]
pub struct Interleaving {
    /// The files' sizes after each step. A step adds first its new output to the text, and then its new errors.
    steps: Vec<Sizes>,
}

impl Interleaving {
    /// How many bytes of each file have a place in the text so far.
    pub fn placed(&self) -> Sizes {
        self.steps.last().copied().unwrap_or_default()
    }

    /// Appends to the text the bytes by which the files have grown, given their current sizes.
    pub fn extend(&mut self, seen: Sizes, has_ended: bool) {
        let placed = self.placed();
        // The last steps are reserved for the errors that are held back until the job ends.
        let max_steps = if has_ended { MAX_STEPS + 2 } else { MAX_STEPS };
        let errors = if self.steps.len() < max_steps { seen.errors.max(placed.errors) } else { placed.errors };
        let step = Sizes { output: seen.output.max(placed.output), errors };

        // The new step can absorb the last one, unless that would move new output in front of the last step's errors.
        let before_last = self.steps.iter().nth_back(1).copied().unwrap_or_default();
        let can_merge = step.output == placed.output || before_last.errors == placed.errors;
        if can_merge {
            self.steps.pop();
        }
        self.steps.push(step);
    }

    /// Maps a range of the combined text to the ranges of the two files that make it up, in order.
    pub fn parts(&self, text: Range<u64>) -> Vec<(JobStream, Range<u64>)> {
        let mut parts = Vec::new();
        let mut before = Sizes::default();
        for step in &self.steps {
            // Each part of a file, with the number of the other file's bytes that come before it.
            let output = (JobStream::Output, before.output..step.output, before.errors);
            let errors = (JobStream::Errors, before.errors..step.errors, step.output);
            for (stream, part, others) in [output, errors] {
                let start = part.start.max(text.start.saturating_sub(others));
                let end = part.end.min(text.end.saturating_sub(others));
                if start < end {
                    parts.push((stream, start..end));
                }
            }
            before = *step;
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each byte of the text as its stream and its offset there.
    fn text(interleaving: &Interleaving, range: Range<u64>) -> Vec<(JobStream, u64)> {
        interleaving.parts(range).into_iter().flat_map(|(stream, part)| part.map(move |at| (stream, at))).collect()
    }

    #[test]
    fn the_text_only_grows_and_ends_with_every_byte_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut interleaving = Interleaving::default();
        let mut sizes = Sizes::default();
        let mut earlier = Vec::new();
        for round in 0..=1000 {
            sizes = Sizes { output: sizes.output + random.u64(..3), errors: sizes.errors + random.u64(..3) };
            interleaving.extend(sizes, round == 1000);
            let whole = text(&interleaving, 0..u64::MAX);
            assert!(whole.starts_with(&earlier) && interleaving.steps.len() <= MAX_STEPS + 3);
            let start = random.usize(..=whole.len());
            assert_eq!(text(&interleaving, start as u64..start as u64 + 5), whole[start..whole.len().min(start + 5)]);
            earlier = whole;
        }
        for (stream, size) in [(JobStream::Output, sizes.output), (JobStream::Errors, sizes.errors)] {
            assert!(earlier.iter().filter(|byte| byte.0 == stream).map(|byte| byte.1).eq(0..size));
        }
    }
}
