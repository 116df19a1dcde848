//! Measuring a result, and the room that is reserved in it for the note on what was cut.

use protocol::json::Object;
use serde_json::Value;

use crate::tool::IMAGE_FIELD;

/// The field that says how to get what was left out.
pub const READ_ON: &str = "read_on";
/// The characters that are reserved for that field.
pub const NOTE_ROOM: usize = 1500;

/// The length of a value as JSON, in bytes. That is never less than its length in characters.
pub fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// The length of a result as JSON, without its image, which a client does not receive as text.
pub fn text_size(result: &Object) -> usize {
    let fields = result.iter().filter(|(name, _)| *name != IMAGE_FIELD);
    // After the opening brace, each field has two quotes, a colon, and a comma or the closing brace.
    1 + fields.map(|(name, value)| name.len() + size(value) + 4).sum::<usize>()
}
