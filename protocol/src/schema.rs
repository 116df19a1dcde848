//! Static descriptions of messages, so that one transcoder serves every method.

use alloc::vec::Vec;

/// How a value is laid out, and what it means.
#[derive(Debug)]
pub enum Shape {
    /// True or false.
    Bool,
    /// A whole number from zero to this maximum.
    Unsigned(u64),
    /// A signed 32-bit number.
    Signed,
    /// A floating-point number. Only the host's own results have them.
    Number,
    /// Milliseconds on the wire; seconds with a fraction to people.
    Seconds,
    /// Thousandths on the wire; a number with a fraction to people.
    Thousandths,
    /// UTF-8 text.
    Text,
    /// A JSON object of any form, as text. Only the host's own tools have them.
    Json,
    /// A byte string. Only the link's own messages have them.
    Bytes,
    /// A number on the wire; one of these names to people.
    Named(&'static [(u32, &'static str)]),
    /// A value that may be absent.
    Optional(&'static Shape),
    /// Any number of values.
    List(&'static Shape),
    /// A length-delimited record.
    Record(&'static [Field]),
    /// A record whose fields people see as part of the enclosing one.
    Inline(&'static [Field]),
}

/// One field of a record.
#[derive(Debug)]
pub struct Field {
    /// The name that people use.
    pub name: &'static str,
    /// What it is for.
    pub description: &'static str,
    /// Its type.
    pub shape: &'static Shape,
    /// Writes the value that a missing field takes. A field without one is required.
    pub default: Option<fn(&mut Vec<u8>)>,
}

impl Field {
    /// The fields that people see in place of this one, if it is inline.
    pub fn inlined(&self) -> Option<&'static [Field]> {
        match self.shape {
            Shape::Inline(fields) | Shape::Optional(Shape::Inline(fields)) => Some(fields),
            _ => None,
        }
    }
}

/// The names that people see of these fields.
pub fn names(fields: &[Field]) -> Vec<&'static str> {
    fields.iter().flat_map(|field| field.inlined().map_or_else(|| alloc::vec![field.name], names)).collect()
}

/// `name` without the `r#` that Rust needs for `type` and `virtual`.
#[doc(hidden)]
pub const fn plain_name(name: &'static str) -> &'static str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}
