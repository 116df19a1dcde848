//! The secret that pairs a caller with a daemon.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use data_encoding::{Encoding, Specification};
use sha2::{Digest, Sha256};

use crate::error::Error;

/// A secret of 128 random bits. As text it is 28 characters of Crockford's base 32, which include a check byte that
/// catches typos.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretKey([u8; 16]);

impl SecretKey {
    /// Makes a key. `random` must come from a cryptographic source.
    pub const fn new(random: [u8; 16]) -> Self {
        Self(random)
    }

    /// The key as users type it. There is no `Display`, so that a key cannot be logged by accident.
    pub fn reveal(&self) -> String {
        let mut checked = self.0.to_vec();
        checked.push(self.check_byte());
        let text = base32().encode(&checked);
        let groups: Vec<&str> = (0..text.len()).step_by(4).map(|start| &text[start..start + 4]).collect();
        groups.join("-")
    }

    /// The 256-bit pre-shared key for the Noise handshake.
    pub(crate) fn expanded(&self) -> [u8; 32] {
        self.derive("amiga-fleet link key 1")
    }

    fn check_byte(&self) -> u8 {
        self.derive("amiga-fleet key check 1")[0]
    }

    /// Derives a secret for the named purpose. It reveals nothing about the key.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        Sha256::new().chain_update(purpose).chain_update(self.0).finalize().into()
    }
}

/// Crockford's base 32. Decoding reads O as 0 and I and L as 1, and ignores dashes and spaces.
fn base32() -> Encoding {
    let mut specification = Specification::new();
    specification.symbols.push_str("0123456789ABCDEFGHJKMNPQRSTVWXYZ");
    specification.translate.from.push_str("OIL");
    specification.translate.to.push_str("011");
    specification.ignore.push_str("- ");
    specification.encoding().expect("the specification is valid")
}

impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |problem: &str| {
            Error::invalid("key", format!("The key {problem}"))
                .hint("Copy it again, or make a new one with `amiga-fleet-mcp keygen`")
        };
        let bytes = base32().decode(text.trim().to_ascii_uppercase().as_bytes()).unwrap_or_default();
        let Some((random, [check])) = bytes.split_first_chunk() else {
            return Err(refuse("is not seven groups of four letters and digits, as keygen prints them"));
        };
        let key = Self(*random);
        if key.check_byte() == *check { Ok(key) } else { Err(refuse("has a typing mistake in it")) }
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(secret)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: SecretKey = SecretKey::new(*b"\x00\x44\x32\x14\xc7\x42\x54\xb6\x35\xcf\x84\x65\x3a\x56\xd7\xc6");

    #[test]
    fn a_key_survives_the_ways_people_type_it() {
        let text = KEY.reveal();
        assert!(text.starts_with("0123-4567-89AB-CDEF-GHJK-MNPQ-"), "{text}");
        for typed in [text.clone(), text.to_lowercase(), text.replace('-', ""), text.replace("01", "Ol") + "\r\n"] {
            assert_eq!(typed.parse(), Ok(KEY), "{typed}");
        }
    }

    #[test]
    fn a_typo_is_noticed_and_the_key_stays_out_of_the_error() {
        let error = KEY.reveal().replace("4567", "4576").parse::<SecretKey>().unwrap_err();
        assert!(error.message.contains("typing mistake") && !format!("{error:?}").contains("89AB"));
        for text in ["", "hunter2", "é", &KEY.reveal()[5..], &(KEY.reveal() + "-0000")] {
            assert!(text.parse::<SecretKey>().is_err(), "{text}");
        }
    }
}
