//! Text files as people save them on a PC: in UTF-8, UTF-16 or Windows-1252, with any line ending.

use alloc::string::String;
use alloc::vec::Vec;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A file's text, and how it was saved.
pub struct TextFile {
    /// The text, with LF line ends and without a byte order mark.
    pub text: String,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
    /// Whether it has bytes that are not valid in its encoding, which `text` has lost.
    is_malformed: bool,
    /// The line end that most of its lines have.
    line_end: &'static str,
}

impl TextFile {
    /// Decodes a file. A byte order mark decides the encoding. Without one it is UTF-8 if valid, and else Windows-1252.
    pub fn decode(bytes: &[u8]) -> Self {
        let fallback = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
        let (text, encoding, is_malformed) = fallback.decode(bytes);
        let line_end = most_common_line_end(&text);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Self { text, encoding, has_byte_order_mark: Encoding::for_bom(bytes).is_some(), is_malformed, line_end }
    }

    /// Encodes the text the way the file was saved. `None` if a character or a byte would be lost.
    pub fn encode(&self) -> Option<Vec<u8>> {
        if self.is_malformed {
            return None;
        }
        let mut text = self.text.replace('\n', self.line_end);
        if self.has_byte_order_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }
        // encoding_rs cannot encode UTF-16.
        if self.encoding == UTF_16LE {
            return Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, is_lossy) = self.encoding.encode(&text);
        (!is_lossy).then(|| bytes.into())
    }
}

fn most_common_line_end(text: &str) -> &'static str {
    let crlf = text.matches("\r\n").count();
    let lf = text.matches('\n').count() - crlf;
    let cr = text.matches('\r').count() - crlf;
    if lf >= crlf.max(cr) {
        "\n"
    } else if crlf >= cr {
        "\r\n"
    } else {
        "\r"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text_and_is_kept() {
        let files: [&[u8]; 5] = [
            "é\nb".as_bytes(),
            "\u{feff}é\r\nb".as_bytes(),
            b"\xe9\rb",
            b"\xff\xfe\xe9\0\r\0\n\0b\0",
            b"\xfe\xff\0\xe9\0\n\0b",
        ];
        for bytes in files {
            let file = TextFile::decode(bytes);
            assert_eq!((file.text.as_str(), file.encode().as_deref()), ("é\nb", Some(bytes)));
        }
    }

    #[test]
    fn a_stray_line_end_does_not_spread() {
        let saved = |text: &str| TextFile::decode(text.as_bytes()).encode().unwrap();
        assert_eq!(saved("a\nb\nc\r"), b"a\nb\nc\n");
        assert_eq!(saved("a\r\nb\nc\n"), b"a\nb\nc\n");
        assert_eq!(saved("a\r\nb\nc\r\n"), b"a\r\nb\r\nc\r\n");
    }

    #[test]
    fn a_malformed_file_is_read_but_not_written() {
        for bytes in [&b"\xef\xbb\xbfa\xe9"[..], b"\xff\xfea\0\0\xd8"] {
            let file = TextFile::decode(bytes);
            assert_eq!((file.text.as_str(), file.encode()), ("a\u{fffd}", None));
        }
    }

    #[test]
    fn a_character_that_the_encoding_lacks_is_refused() {
        assert_eq!(TextFile { text: "ł".into(), ..TextFile::decode(b"\xe9") }.encode(), None);
    }
}
