//! Leaves out the frames that a recursion repeats.

use super::report::{Frame, Repeat};

/// The most frames in one round of a recursion that is recognised.
const LONGEST_CYCLE: usize = 8;
/// A cycle is folded if it occurs this often in a row.
const LEAST_ROUNDS: usize = 3;

/// Keeps the first round of each recursion, and marks its last frame.
pub fn folded(mut frames: &[Frame]) -> Vec<Frame> {
    let mut kept = Vec::new();
    while !frames.is_empty() {
        let mut cycles = (1..=LONGEST_CYCLE).map(|length| (length, rounds(frames, length)));
        let (length, rounds) = cycles.find(|(_, rounds)| *rounds >= LEAST_ROUNDS).unwrap_or((1, 1));
        kept.extend_from_slice(&frames[..length]);
        if let Some(last) = kept.last_mut().filter(|_| rounds > 1) {
            last.repeated = Some(Repeat { frames: length as u32, times: rounds as u32 - 1 });
        }
        frames = &frames[length * rounds..];
    }
    kept
}

/// How often in a row the first `length` frames occur.
fn rounds(frames: &[Frame], length: usize) -> usize {
    let place = |frame: &Frame| Frame { sp: None, ..frame.clone() };
    let is_like_first = |round: &&[Frame]| round.iter().map(place).eq(frames[..length].iter().map(place));
    frames.chunks_exact(length).take_while(is_like_first).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn direct_and_mutual_recursion_are_folded_and_two_rounds_are_not() {
        let frame = |(name, sp): (char, u32)| Frame { function: Some(name.into()), sp: Some(sp), ..Frame::default() };
        let frames: Vec<Frame> = "xaaaabcbcbcbddm".chars().zip(0..).map(frame).collect();
        let shown = |frame: &Frame| match &frame.repeated {
            Some(Repeat { frames, times }) => format!("{frame}({frames}x{times})"),
            None => frame.to_string(),
        };
        assert_eq!(folded(&frames).iter().map(shown).collect::<String>(), "xa(1x3)bc(2x2)bddm");
    }
}
