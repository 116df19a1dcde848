//! The limits within which AI clients accept a screenshot unchanged. Beyond them, clients are reported to shrink an
//! image silently or to refuse it.

/// The largest factor that a screenshot is shrunk by.
pub const MAX_SCALE: u32 = amiga_bulk::shrink::MAX_SCALE as u32;
/// The note on a screenshot that exceeds the limits.
pub const TOO_LARGE: &str =
    "An AI client may shrink or refuse an image this large, and clicks then miss. Pass fit: true.";
const MAX_CLIENT_BYTES: usize = 700 << 10;
const MAX_CLIENT_SIDE: u32 = 1568;
const MAX_CLIENT_PIXELS: u32 = 1_150_000;

/// Whether the width and the height are small enough.
pub fn suits_clients((width, height): (u32, u32)) -> bool {
    width.max(height) <= MAX_CLIENT_SIDE && width * height <= MAX_CLIENT_PIXELS
}

/// Whether a file of this many bytes is small enough.
pub fn file_suits_clients(bytes: usize) -> bool {
    bytes <= MAX_CLIENT_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_up_to_700_kib_suits_clients() {
        assert_eq!([700 << 10, (700 << 10) + 1].map(file_suits_clients), [true, false]);
    }
}
