//! Scanning text a word at a time. Without vector instructions, `memchr` and `core` take several times as long.

mod finder;

pub use self::finder::Finder;

/// How many bytes are tested before each branch.
const BLOCK: usize = 32;
pub(crate) const LOW_BITS: u32 = 0x0101_0101;
const HIGH_BITS: u32 = 0x8080_8080;

#[inline(always)]
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word))
}

/// A word that has one of its [`HIGH_BITS`] set if, and only if, `word` contains `byte`.
#[inline(always)]
fn flag_byte(word: u32, byte: u8) -> u32 {
    let difference = word ^ (LOW_BITS * u32::from(byte));
    difference.wrapping_sub(LOW_BITS) & !difference
}

/// The offset of the first byte that `is_wanted`. Blocks are skipped while `flag` sets no high bit for their words.
#[inline(always)]
pub(crate) fn find_flagged(bytes: &[u8], flag: impl Fn(u32) -> u32, is_wanted: impl Fn(&u8) -> bool) -> Option<usize> {
    let is_clear = |block: &&[u8; BLOCK]| words(*block).fold(0, |flags, word| flags | flag(word)) & HIGH_BITS == 0;
    let skipped = BLOCK * bytes.as_chunks().0.iter().take_while(is_clear).count();
    Some(skipped + bytes[skipped..].iter().position(is_wanted)?)
}

/// The offset of the first occurrence of a byte, for one that is expected far away.
#[inline(never)]
pub fn find_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    find_flagged(bytes, |word| flag_byte(word, wanted), |byte| *byte == wanted)
}

/// The offset of the first byte that is not ASCII.
#[inline(never)]
pub fn find_non_ascii(bytes: &[u8]) -> Option<usize> {
    find_flagged(bytes, |word| word, |byte| !byte.is_ascii())
}

/// Whether the bytes are valid UTF-8 and not plain ASCII.
#[inline(never)]
pub fn is_utf8_beyond_ascii(mut bytes: &[u8]) -> bool {
    let mut has_other = false;
    while let Some(start) = find_non_ascii(bytes) {
        // An ASCII byte is never part of another character, so the text can be cut before any.
        let rest = bytes.get(start + BLOCK..).unwrap_or_default();
        let end = bytes.len() - rest.len() + rest.iter().position(u8::is_ascii).unwrap_or(rest.len());
        if str::from_utf8(&bytes[start..end]).is_err() {
            return false;
        }
        has_other = true;
        bytes = &bytes[end..];
    }
    has_other
}

/// How many line feeds there are.
#[inline(never)]
pub fn count_line_feeds(bytes: &[u8]) -> usize {
    /// Each byte of a word counts for its own column, and their sum must fit a byte too.
    const COUNTED_BYTES: usize = 128;
    let (blocks, rest) = bytes.as_chunks::<COUNTED_BYTES>();
    let mut others = 0;
    for block in blocks {
        let mut columns = 0;
        for word in words(block) {
            // The sum carries into a high bit unless the seven bits below are those of a line feed.
            let differs = (((word & !HIGH_BITS) ^ (LOW_BITS * u32::from(b'\n'))) + !HIGH_BITS) | word;
            columns += differs >> 7 & LOW_BITS;
        }
        others += (columns.wrapping_mul(LOW_BITS) >> 24) as usize;
    }
    blocks.len() * COUNTED_BYTES - others + rest.iter().filter(|byte| **byte == b'\n').count()
}

/// Whether there is a line feed with no carriage return before it.
#[inline(never)]
pub fn has_bare_line_feed(bytes: &[u8]) -> bool {
    let Some((first, later)) = bytes.split_first() else { return false };
    let has_bare =
        |bytes: &[u8], before: &[u8]| bytes.iter().zip(before).any(|(byte, before)| *byte == b'\n' && *before != b'\r');
    let (blocks, rest) = later.as_chunks::<BLOCK>();
    for (block, before) in blocks.iter().zip(bytes.as_chunks::<BLOCK>().0) {
        for (word, before) in block.as_chunks::<4>().0.iter().zip(before.as_chunks::<4>().0) {
            if flag_byte(u32::from_ne_bytes(*word), b'\n') & HIGH_BITS != 0 && has_bare(word, before) {
                return true;
            }
        }
    }
    *first == b'\n' || has_bare(rest, &bytes[blocks.len() * BLOCK..])
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn each_scan_agrees_with_a_loop_over_the_bytes() {
        let rare: [&[u8]; 10] =
            [b"\n", b"\r\n", b"\r", b"\x0b", b"\x8a", b"\0", b"\xff", b"\"", "é".as_bytes(), "𝄞".as_bytes()];
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (kinds, rarity) = ([(); 2].map(|()| rare[random.usize(..rare.len())]), 1 << random.usize(..8));
            let mut text = Vec::new();
            for _ in 0..random.usize(..400) {
                text.extend(if random.usize(..rarity) == 0 { kinds[random.usize(..2)] } else { b"a" });
            }
            assert_eq!(find_byte(&text, b'"'), text.iter().position(|byte| *byte == b'"'));
            assert_eq!(find_non_ascii(&text), text.iter().position(|byte| *byte > 127));
            assert_eq!(is_utf8_beyond_ascii(&text), !text.is_ascii() && str::from_utf8(&text).is_ok());
            assert_eq!(count_line_feeds(&text), text.iter().filter(|byte| **byte == b'\n').count());
            let is_bare = |at: usize| text[at] == b'\n' && !text[..at].ends_with(b"\r");
            assert_eq!(has_bare_line_feed(&text), (0..text.len()).any(is_bare));
        }
    }
}
