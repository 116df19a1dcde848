//! Adding hexadecimal copies of addresses and registers to JSON results.

use alloc::format;

use serde_json::Value;

use super::Object;
use crate::schema::{self, FieldInfo, Shape};

/// The suffix of a field that repeats another in hexadecimal.
pub const HEX_SUFFIX: &str = "_hex";

/// Adds `NAME_hex` for each field of a decoded message that is declared `as hex`, at any depth.
pub fn add_hex(fields: &[FieldInfo], object: &mut Object) {
    for field in schema::visible(fields) {
        let Some(value) = object.get_mut(field.name) else { continue };
        if field.is_hex {
            let hex = in_hex(value);
            object.entry(format!("{}{HEX_SUFFIX}", field.name)).or_insert(hex);
        } else {
            add_hex_below(field.shape, value);
        }
    }
}

/// Applies [`add_hex`] to the records inside a value.
fn add_hex_below(shape: &Shape, value: &mut Value) {
    match (shape.without_option(), value) {
        (Shape::List(item), Value::Array(items)) => {
            for value in items {
                add_hex_below(item, value);
            }
        }
        (Shape::Record(fields), Value::Object(object)) => add_hex(fields, object),
        _ => {}
    }
}

/// A number, or each number of a list, as text such as `0x0000002a`. Anything else gives null.
fn in_hex(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(in_hex).collect(),
        other => other.as_u64().map(|number| format!("{number:#010x}")).into(),
    }
}

/// Whether [`add_hex`] makes a field of this name.
pub(super) fn is_added(fields: &[FieldInfo], name: &str) -> bool {
    let Some(plain) = name.strip_suffix(HEX_SUFFIX) else { return false };
    schema::visible(fields).iter().any(|field| field.is_hex && field.name == plain)
}
