//! Shortens a stack trace by leaving out the frames that a recursion repeats.

use super::report::{CrashFrame, Repeat};

/// The most frames in one round of a recursion that is recognised.
const MAX_CYCLE_FRAMES: usize = 8;
/// A cycle is folded if it occurs this often in a row.
const MIN_ROUNDS: usize = 3;

/// Keeps only the first round of each recursion, and records on its last frame how often the round repeats.
pub fn folded(mut frames: &[CrashFrame]) -> Vec<CrashFrame> {
    let mut kept = Vec::new();
    while !frames.is_empty() {
        let mut cycles = (1..=MAX_CYCLE_FRAMES).map(|length| (length, rounds(frames, length)));
        let (length, rounds) = cycles.find(|(_, rounds)| *rounds >= MIN_ROUNDS).unwrap_or((1, 1));
        kept.extend_from_slice(&frames[..length]);
        if rounds > 1
            && let Some(last) = kept.last_mut()
        {
            last.repeated = Some(Repeat { frames: length as u32, times: rounds as u32 - 1 });
        }
        frames = &frames[length * rounds..];
    }
    kept
}

/// Counts how often in a row the first `length` frames occur, ignoring their stack pointers.
fn rounds(frames: &[CrashFrame], length: usize) -> usize {
    let without_sp = |frame: &CrashFrame| CrashFrame { sp: None, ..frame.clone() };
    let is_like_first =
        |round: &&[CrashFrame]| round.iter().map(without_sp).eq(frames[..length].iter().map(without_sp));
    frames.chunks_exact(length).take_while(is_like_first).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn direct_and_mutual_recursion_are_folded_and_two_rounds_are_not() {
        let frame =
            |(name, sp): (char, u32)| CrashFrame { function: Some(name.into()), sp: Some(sp), ..CrashFrame::default() };
        let frames: Vec<CrashFrame> = "xaaaabcbcbcbddm".chars().zip(0..).map(frame).collect();
        let shown = |frame: &CrashFrame| match &frame.repeated {
            Some(Repeat { frames, times }) => format!("{frame}({frames}x{times})"),
            None => frame.to_string(),
        };
        assert_eq!(folded(&frames).iter().map(shown).collect::<String>(), "xa(1x3)bc(2x2)bddm");
    }
}
