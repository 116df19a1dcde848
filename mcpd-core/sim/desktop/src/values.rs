//! The small value types that the rest of the crate shares: ids, colours and Latin-1 text.

use amiga_model::to_latin1;
use serde::Deserialize;

/// Identifies a screen, window, gadget, menu or item. No two share an id, and none is zero.
pub type Id = u32;

/// Red, green and blue.
pub type Rgb = [u8; 3];

/// Text from `desktop.toml`, encoded as Latin-1 and free of zero bytes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Latin1Text(pub Vec<u8>);

impl TryFrom<String> for Latin1Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = to_latin1(&text).filter(|bytes| !bytes.contains(&0) && bytes.len() <= 4096);
        bytes.map(Self).ok_or("text must be at most 4096 Latin-1 characters, none of them zero")
    }
}
