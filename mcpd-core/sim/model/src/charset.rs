//! The character sets that the machine has in `L:CharSets`.

use encoding_rs::Encoding;

/// The IANA number and the MIME name of each character set.
const SETS: [(u32, &str); 7] = [
    (4, "ISO-8859-1"),
    (5, "ISO-8859-2"),
    (10, "ISO-8859-7"),
    (12, "ISO-8859-9"),
    (111, "ISO-8859-15"),
    (112, "ISO-8859-16"),
    (AMIGA_1251, "Amiga-1251"),
];
const AMIGA_1251: u32 = 2104;

/// The IANA number of the character set with this MIME name.
pub(crate) fn number_of(name: &str) -> Option<u32> {
    SETS.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(number, _)| *number)
}

/// The Unicode value of each byte of the set with this number. Every set is Latin-1 up to byte 160.
pub fn charset_table(number: u32) -> Option<[u32; 256]> {
    let (_, name) = SETS.iter().find(|(known, _)| *known == number)?;
    let value = |byte: u8| match (Encoding::for_label(name.as_bytes()), byte) {
        (_, ..=160) => byte.into(),
        (Some(encoding), _) => encoding.decode_without_bom_handling(&[byte]).0.chars().next().map_or(0, u32::from),
        (None, _) => amiga_1251(byte),
    };
    Some(std::array::from_fn(|byte| value(byte as u8)))
}

/// The Unicode value of a byte in Amiga-1251, a Cyrillic set that `encoding_rs` lacks.
fn amiga_1251(byte: u8) -> u32 {
    match byte {
        0xa4 => 0x20ac,
        0xa8 => 0x401,
        0xaa => 0x2116,
        0xb8 => 0x451,
        0xc0.. => 0x410 + u32::from(byte - 0xc0),
        _ => byte.into(),
    }
}
