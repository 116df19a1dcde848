//! Base64. These calls are here so that the crate's inline loops are compiled for speed.

use base64_simd::{AsOut, STANDARD, STANDARD_NO_PAD};

use crate::text::{LOW_BITS, find_flagged};

/// The offset of the first quote, which ends the text in JSON. It is quick only as long as the text is base64.
#[inline(never)]
pub fn find_quote(text: &[u8]) -> Option<usize> {
    // Every character of base64 is greater than a quote, so none of them borrows from its high bit.
    find_flagged(text, |word| word.wrapping_sub(LOW_BITS * u32::from(b'"' + 1)), |byte| *byte == b'"')
}

/// Encodes with padding. `text` has four characters for each started group of three bytes.
#[inline(never)]
pub fn encode(bytes: &[u8], text: &mut [u8]) {
    let _ = STANDARD.encode(bytes, text.as_out());
}

/// Decodes text that has no padding, and returns the number of bytes. `bytes` must have room for them.
#[inline(never)]
pub fn decode(text: &[u8], bytes: &mut [u8]) -> Option<usize> {
    STANDARD_NO_PAD.decode(text, bytes.as_out()).ok().map(|decoded| decoded.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_found_among_any_bytes() {
        for other in (0..=255).filter(|byte| *byte != b'"') {
            assert_eq!(find_quote(&[other; 70]), None);
            for at in 0..70 {
                let mut text = [other; 70];
                text[at] = b'"';
                assert_eq!(find_quote(&text), Some(at));
            }
        }
    }
}
