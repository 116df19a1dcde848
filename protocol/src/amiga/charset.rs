//! The 8-bit character sets of AmigaOS. Each is Latin-1 up to byte 160, and the Locale preferences choose one.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::messages::fs::{Characters, Encoding, TreeTop};
use crate::{Error, Result};

/// The first byte in which the sets differ.
pub const FIRST_UPPER_BYTE: u8 = 161;
/// The number of bytes in which the sets differ.
pub const UPPER_BYTES: usize = 256 - FIRST_UPPER_BYTE as usize;
/// IANA's number for ISO-8859-1.
pub const LATIN_1_NUMBER: u32 = 4;
/// A byte that has no character is mapped to this value plus the byte, in Unicode's private use area, so it is not
/// lost.
const PRIVATE_USE: u16 = 0xf700;
const FIRST_SURROGATE: u16 = 0xd800;
const COMBINING_ACCENTS: core::ops::Range<u32> = 0x300..0x370;

/// Converts a letter to lower case as file systems do to compare names: by Latin-1's rules, whatever the system's set
/// is.
pub const fn fold(byte: u8) -> u8 {
    match byte {
        b'A'..=b'Z' | 0xc0..=0xd6 | 0xd8..=0xde => byte + 0x20,
        _ => byte,
    }
}

/// The result of [`fold`] for each byte.
pub const FOLDED: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = fold(byte as u8);
        byte += 1;
    }
    table
};

/// A mapping between bytes and characters, one to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charset {
    /// Its IANA number.
    number: u32,
    /// The characters of the bytes from [`FIRST_UPPER_BYTE`] on.
    upper: [u16; UPPER_BYTES],
}

impl Default for Charset {
    fn default() -> Self {
        Self::LATIN_1
    }
}

impl Charset {
    /// ISO-8859-1, the only set that is built into AmigaOS.
    pub const LATIN_1: Self = {
        let mut upper = [0; UPPER_BYTES];
        let mut index = 0;
        while index < UPPER_BYTES {
            upper[index] = FIRST_UPPER_BYTE as u16 + index as u16;
            index += 1;
        }
        Self { number: LATIN_1_NUMBER, upper }
    };

    /// Makes a set from the Unicode values of its bytes from 161 on. Users can install their own sets, so no value is
    /// an error: one that is missing, repeated or out of range is replaced by a private-use character.
    pub fn new(number: u32, values: impl IntoIterator<Item = u32>) -> Self {
        let mut upper = [0; UPPER_BYTES];
        let mut values = values.into_iter();
        for (index, byte) in (FIRST_UPPER_BYTE..=u8::MAX).enumerate() {
            let value = values.next().and_then(|value| u16::try_from(value).ok()).unwrap_or(0);
            // Surrogates, private use and the replacement character lie above this range.
            let is_usable = (FIRST_UPPER_BYTE.into()..FIRST_SURROGATE).contains(&value) && !upper.contains(&value);
            upper[index] = if is_usable { value } else { PRIVATE_USE + u16::from(byte) };
        }
        Self { number, upper }
    }

    /// The number and the table, for storage that cannot hold the set itself.
    pub fn into_parts(self) -> (u32, [u16; UPPER_BYTES]) {
        (self.number, self.upper)
    }

    /// The reverse of [`Self::into_parts`].
    pub fn from_parts(number: u32, upper: [u16; UPPER_BYTES]) -> Self {
        Self { number, upper }
    }

    /// Its IANA number.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The value of an `encoding` parameter that means this set. A set that has no name there is `system`.
    pub fn encoding(&self) -> Encoding {
        match self.number {
            LATIN_1_NUMBER => Encoding::LATIN_1,
            number if number > LATIN_1_NUMBER && Encoding::NAMES.iter().any(|(known, _)| *known == number) => {
                Encoding(number)
            }
            _ => Encoding::SYSTEM,
        }
    }

    /// The set's name for error messages.
    pub fn name(&self) -> String {
        match self.encoding() {
            Encoding::LATIN_1 => "Latin-1".into(),
            Encoding::SYSTEM => format!("character set {}", self.number),
            named => named.name().to_ascii_uppercase(),
        }
    }

    /// The character of a byte.
    pub fn character(&self, byte: u8) -> char {
        let Some(index) = byte.checked_sub(FIRST_UPPER_BYTE) else { return byte.into() };
        char::from_u32(self.upper[usize::from(index)].into()).unwrap_or(byte.into())
    }

    /// The byte of a character, if the set has it.
    pub fn byte(&self, character: char) -> Option<u8> {
        match u8::try_from(character) {
            Ok(byte) if self.character(byte) == character => Some(byte),
            _ => (FIRST_UPPER_BYTE..=u8::MAX).find(|byte| self.character(*byte) == character),
        }
    }

    /// Converts bytes to a string. Every byte has a character, so nothing is lost.
    pub fn decode(&self, bytes: &[u8]) -> String {
        match str::from_utf8(bytes) {
            Ok(ascii) if ascii.is_ascii() => ascii.into(),
            _ => bytes.iter().map(|byte| self.character(*byte)).collect(),
        }
    }

    /// Converts text to bytes. If the set lacks a character, the error names `parameter`.
    pub fn encode(&self, parameter: &str, text: &str) -> Result<Vec<u8>> {
        let refuse = |character: char| {
            let (code, name) = (u32::from(character), self.name());
            let message = format!("`{parameter}` holds {character:?} (U+{code:04X}), which the Amiga's {name} lacks");
            let is_combining_accent = COMBINING_ACCENTS.contains(&code);
            Error::invalid(parameter, message).hint(if is_combining_accent {
                "Write the accented letter as one character (Unicode form NFC)"
            } else {
                "Use only characters of that set, which the Amiga's Locale preferences choose"
            })
        };
        text.chars().map(|character| self.byte(character).ok_or_else(|| refuse(character))).collect()
    }

    /// Encodes the text in this set, and decodes those bytes in `other`. Text that cannot be encoded stays as it is.
    pub fn as_read_by(&self, other: &Self, text: &str) -> String {
        if text.is_ascii() {
            return text.into();
        }
        let convert = |character| self.byte(character).map(|byte| other.character(byte));
        let converted: Option<String> = text.chars().map(convert).collect();
        converted.unwrap_or_else(|| text.into())
    }

    /// A path with each byte [folded](fold). Two paths have the same key if AmigaDOS takes them for the same.
    pub fn key(&self, path: &str) -> String {
        if path.is_ascii() {
            return path.to_ascii_lowercase();
        }
        let folded = |character| match self.byte(character) {
            Some(byte) => self.character(fold(byte)),
            None => character,
        };
        path.chars().map(folded).collect()
    }
}

impl TreeTop {
    /// The character set of the Amiga that has this tree.
    pub fn charset(&self) -> Charset {
        self.charset.clone().map_or(Charset::LATIN_1, Charset::from)
    }
}

impl From<Characters> for Charset {
    fn from(characters: Characters) -> Self {
        Self::new(characters.number, characters.upper.chars().map(u32::from))
    }
}

impl From<Charset> for Characters {
    fn from(charset: Charset) -> Self {
        Self {
            number: charset.number,
            upper: (FIRST_UPPER_BYTE..=u8::MAX).map(|byte| charset.character(byte)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_makes_the_round_trip_whatever_the_table_holds() {
        let bytes: Vec<u8> = (0..=255).collect();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let limit = [0x200, 0x1_2000][seed as usize % 2];
            let charset = Charset::new(5, (0..random.usize(..120)).map(|_| random.u32(..limit)));
            assert_eq!(charset.encode("text", &charset.decode(&bytes)).as_ref(), Ok(&bytes));
            assert_eq!(Charset::from(Characters::from(charset)), charset);
        }
    }

    #[test]
    fn a_key_folds_the_bytes_and_not_the_letters() {
        assert_eq!(Charset::LATIN_1.key("Größe/ÀÉÞ×ß/Č.INFO"), "größe/àéþ×ß/Č.info");
        // Ł and ł are bytes 0xa3 and 0xb3 in ISO-8859-2; ά and ό are 0xdc and 0xfc in ISO-8859-7.
        let letters = [(0xa3, 'Ł'), (0xb3, 'ł'), (0xdc, 'ά'), (0xfc, 'ό')];
        let value = |byte| letters.iter().find(|(known, _)| *known == byte).map_or(0, |(_, letter)| u32::from(*letter));
        assert_eq!(Charset::new(5, (161..256).map(value)).key("Łłάό"), "Łłόό");
    }

    #[test]
    fn a_set_that_users_have_added_is_named_by_its_number() {
        let charset = Charset::new(2084, [0x44e]);
        assert_eq!((charset.encoding(), charset.byte('ю')), (Encoding::SYSTEM, Some(161)));
        assert!(charset.encode("text", "é").unwrap_err().message.contains("character set 2084"));
    }
}
