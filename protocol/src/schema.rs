//! Static descriptions of message types, with which one piece of code converts every message to and from JSON.

use alloc::vec::Vec;

/// A value's type: how it is encoded, and how users see it.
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
    /// Milliseconds on the wire, which users see as seconds with a fraction.
    Seconds,
    /// Thousandths on the wire, which users see as a number with a fraction.
    Thousandths,
    /// UTF-8 text.
    Text,
    /// A JSON object of any form, as text. Only the host's own tools have them.
    Json,
    /// A byte string. Only the link's own messages have them.
    Bytes,
    /// A number on the wire, which users see as one of these names.
    Named(&'static [(u32, &'static str)]),
    /// A value that may be absent.
    Optional(&'static Shape),
    /// Any number of values.
    List(&'static Shape),
    /// A length-delimited record.
    Record(&'static [FieldInfo]),
    /// A record whose fields users see as part of the enclosing one.
    Inline(&'static [FieldInfo]),
}

impl Shape {
    /// The inner shape of an `Optional`, and any other shape unchanged.
    pub fn without_option(&self) -> &Self {
        if let Self::Optional(inner) = self { inner } else { self }
    }
}

/// One field of a record.
#[derive(Debug)]
pub struct FieldInfo {
    /// The name that users see.
    pub name: &'static str,
    /// Its doc comment, which users see as its description.
    pub description: &'static str,
    /// Its type.
    pub shape: &'static Shape,
    /// Whether it is an address or a register, which people read in hexadecimal.
    pub is_hex: bool,
    /// Appends the encoded default value. A field without a default is required.
    pub default: Option<fn(&mut Vec<u8>)>,
}

impl FieldInfo {
    /// The fields of the inner record, if this field is an inline record.
    pub fn inlined(&self) -> Option<&'static [FieldInfo]> {
        match self.shape {
            Shape::Inline(fields) | Shape::Optional(Shape::Inline(fields)) => Some(fields),
            _ => None,
        }
    }
}

/// The fields that users see, with inline records flattened. A name that several inline records share appears once.
pub fn visible(fields: &[FieldInfo]) -> Vec<&FieldInfo> {
    let mut seen: Vec<&FieldInfo> = Vec::new();
    for field in fields {
        let flattened = match field.inlined() {
            Some(inner) => visible(inner),
            None => alloc::vec![field],
        };
        for shown in flattened {
            if seen.iter().all(|earlier| earlier.name != shown.name) {
                seen.push(shown);
            }
        }
    }
    seen
}

/// The names of the [`visible`] fields.
pub fn names(fields: &[FieldInfo]) -> Vec<&'static str> {
    visible(fields).iter().map(|field| field.name).collect()
}

/// `name` without the `r#` that Rust needs for `type` and `virtual`.
#[doc(hidden)]
pub const fn plain_name(name: &'static str) -> &'static str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}
