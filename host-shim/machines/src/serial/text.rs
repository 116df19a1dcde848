//! Decoding serial output.

/// Bytes of a serial line as text. AmigaOS prints Latin-1.
pub fn text_of(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
