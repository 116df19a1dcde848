//! Decoding serial output.

/// Decodes serial output as Latin-1, which is what AmigaOS prints.
pub fn text_of(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
