//! Adds a hex dump to a result that has memory as base64.

use std::fmt::Write;

use data_encoding::BASE64;
use protocol::json::Object;
use serde_json::Value;

/// The field of a result that holds the dump.
pub const FIELD: &str = "hex_dump";
/// How many bytes are dumped. Each takes about five characters.
const MAX_BYTES: usize = 4096;
const ROW_BYTES: usize = 16;

/// Adds the dump to a result that has an address and bytes.
pub fn add(result: &mut Object) {
    if let Some(address) = result.get("addr").and_then(Value::as_u64)
        && let Some(content) = result.get("content_b64").and_then(Value::as_str)
        && let Ok(bytes) = BASE64.decode(content.as_bytes())
    {
        result.insert(FIELD.into(), dump(address, &bytes).into());
    }
}

fn dump(address: u64, bytes: &[u8]) -> String {
    let mut text = String::new();
    for (row, row_address) in bytes.chunks(ROW_BYTES).take(MAX_BYTES / ROW_BYTES).zip((address..).step_by(ROW_BYTES)) {
        let words: Vec<String> = row.chunks(4).map(|word| data_encoding::HEXLOWER.encode(word)).collect();
        let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
        let letters: String = row.iter().map(|byte| if is_printable(byte) { char::from(*byte) } else { '.' }).collect();
        let _ = writeln!(text, "{row_address:08x}  {:<35}  {letters}", words.join(" "));
    }
    if bytes.len() > MAX_BYTES {
        let _ =
            writeln!(text, "The rest is only in content_b64; read from {:#x} to see it.", address + MAX_BYTES as u64);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_its_address_words_and_letters() {
        let expected = "00001002  7f454c46 416d6967 614f5320 342e3100  .ELFAmigaOS 4.1.\n\
                        00001012  e921                                 .!\n";
        assert_eq!(dump(0x1002, b"\x7fELFAmigaOS 4.1\0\xe9!"), expected);
        assert!(dump(0, &[0; MAX_BYTES + 1]).ends_with("read from 0x1000 to see it.\n"));
    }

    #[test]
    fn a_dump_ends_after_4096_bytes() {
        let (whole, cut) = (dump(0, &[0; 4096]), dump(0, &[0; 4097]));
        assert_eq!(whole.lines().count(), 4096 / 16);
        assert!(cut.strip_prefix(&whole).unwrap().starts_with("The rest is only in content_b64"));
    }
}
