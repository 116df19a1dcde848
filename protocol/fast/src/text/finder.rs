//! Finding a string with Horspool's algorithm, which looks at only a few of the bytes that it passes.

use alloc::vec::Vec;

use memchr::memmem;

/// How many starting offsets each round of the search in linear time covers.
const WINDOW: usize = 4096;

/// A string to find.
pub struct Finder {
    /// The string, in lower case if case is ignored.
    needle: Vec<u8>,
    ignores_case: bool,
    /// For the byte under the needle's end, how far the needle can move on. It is 0 for the needle's last byte.
    shifts: [u8; 256],
    /// How far it can move on from its last byte.
    shift_after_last: usize,
}

impl Finder {
    /// With `ignores_case`, an ASCII letter matches in either case.
    pub fn new(needle: &[u8], ignores_case: bool) -> Self {
        let needle = if ignores_case { needle.to_ascii_lowercase() } else { needle.to_vec() };
        let longest = needle.len().min(u8::MAX.into());
        let (mut shifts, mut shift_after_last) = ([longest as u8; 256], longest);
        for (byte, shift) in needle[needle.len() - longest..].iter().zip((0..longest as u8).rev()) {
            shift_after_last = shifts[usize::from(*byte)].into();
            shifts[usize::from(*byte)] = shift;
            if ignores_case {
                shifts[usize::from(byte.to_ascii_uppercase())] = shift;
            }
        }
        Self { needle, ignores_case, shifts, shift_after_last }
    }

    /// The offset of the first occurrence.
    #[inline(never)]
    pub fn find(&self, haystack: &[u8]) -> Option<usize> {
        let Some(last) = self.needle.len().checked_sub(1) else { return Some(0) };
        // For each start of the needle, the byte under its end.
        let ends = haystack.get(last..)?;
        let (mut start, mut compared) = (0, 0);
        loop {
            let shift = usize::from(self.shifts[usize::from(*ends.get(start)?)]);
            if shift > 0 {
                start += shift;
                continue;
            }
            core::hint::cold_path();
            let same = self.matching_length(&haystack[start..]);
            if same == self.needle.len() {
                return Some(start);
            }
            // In very repetitive text, comparing would take quadratic time.
            compared += same;
            if compared > start + WINDOW {
                return Some(start + self.find_in_linear_time(&haystack[start..])?);
            }
            start += self.shift_after_last;
        }
    }

    /// How many bytes of the needle match at the start of `bytes`.
    #[inline(always)]
    fn matching_length(&self, bytes: &[u8]) -> usize {
        let pairs = self.needle.iter().zip(bytes);
        if self.ignores_case {
            pairs.take_while(|(wanted, byte)| **wanted == byte.to_ascii_lowercase()).count()
        } else {
            pairs.take_while(|(wanted, byte)| wanted == byte).count()
        }
    }

    #[cold]
    fn find_in_linear_time(&self, haystack: &[u8]) -> Option<usize> {
        let finder = memmem::Finder::new(&self.needle);
        if !self.ignores_case {
            return finder.find(haystack);
        }
        (0..haystack.len()).step_by(WINDOW).find_map(|start| {
            let window = &haystack[start..haystack.len().min(start + WINDOW + self.needle.len())];
            Some(start + finder.find(&window.to_ascii_lowercase())?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_memmem_in_plain_and_in_repetitive_text() {
        let mut found = 0;
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (rarity, length) = (1 << random.usize(..12), random.usize(1..20_000) >> random.usize(..8));
            let mut byte = || if random.usize(..rarity) == 0 { b"AbB@`\xc1\xe1"[random.usize(..7)] } else { b'a' };
            let haystack: Vec<u8> = (0..length).map(|_| byte()).collect();
            let rest = &haystack[random.usize(..=length)..];
            let mut needle = rest[..rest.len().min(random.usize(..600) >> random.usize(..8))].to_vec();
            if random.bool() {
                needle.insert(random.usize(..=needle.len()), b'B');
            }
            assert_eq!(Finder::new(&needle, false).find(&haystack), memmem::find(&haystack, &needle), "seed {seed}");
            let expected = memmem::find(&haystack.to_ascii_lowercase(), &needle.to_ascii_lowercase());
            assert_eq!(Finder::new(&needle, true).find(&haystack), expected, "seed {seed}");
            found += usize::from(expected.is_some());
        }
        assert!((1500..2900).contains(&found), "{found}");
    }
}
