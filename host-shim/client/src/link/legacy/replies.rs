//! Converts a legacy result to our reply of the same shape.
//! A missing field gets its default, or else is empty, zero or false.

use protocol::Record;
use protocol::schema::{FieldInfo, Shape};
use protocol::wire::{Blob, Unknown, Wire, put_nested};
use serde_json::Value;

/// Encodes a result as a reply with these fields.
pub fn encode(fields: &[FieldInfo], result: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    put_fields(fields, result, &mut out);
    out
}

/// Converts a result to the reply type `R`.
pub fn typed<R: Record + Default>(result: &Value) -> R {
    R::decode(&encode(R::FIELDS, result), Unknown::Skip).unwrap_or_default()
}

fn put_fields(fields: &[FieldInfo], object: &Value, out: &mut Vec<u8>) {
    for field in fields {
        match (field.shape, &object[field.name], field.default) {
            (Shape::Inline(_), ..) => put(field.shape, object, out),
            // A group of fields is there if its first one is.
            (Shape::Optional(Shape::Inline([first, ..])), ..) => {
                put(field.shape, if object[first.name].is_null() { &Value::Null } else { object }, out);
            }
            (_, Value::Null, Some(put_default)) => put_default(out),
            (shape, value, _) => put(shape, value, out),
        }
    }
}

/// A JSON number as an integer, or else 0. The daemon's numbers are doubles.
fn integer_of(value: &Value) -> i64 {
    value.as_i64().or(value.as_f64().map(|number| number as i64)).unwrap_or(0)
}

/// Encodes a JSON value in the given shape, whatever its own type is.
fn put(shape: &Shape, value: &Value, out: &mut Vec<u8>) {
    let number = value.as_f64().unwrap_or(0.0);
    let text = value.as_str().unwrap_or_default();
    match shape {
        Shape::Bool => (*value == true).put(out),
        Shape::Unsigned(max) => {
            // A negative number is a 32-bit address that was sent with a sign.
            let signed = integer_of(value);
            let unsigned = u64::try_from(signed).unwrap_or((signed as u32).into());
            unsigned.min(*max).put(out)
        }
        Shape::Signed => (integer_of(value) as i32).put(out),
        Shape::Number => number.put(out),
        Shape::Seconds | Shape::Thousandths => ((number * 1000.0).round() as u64).put(out),
        Shape::Text => text.to_owned().put(out),
        Shape::Bytes => Blob(text.into()).put(out),
        Shape::Json => "{}".to_owned().put(out),
        Shape::Named(names) => {
            let known = |wanted: &str| names.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted));
            known(text).or(known("other")).map_or(0, |(number, _)| *number).put(out);
        }
        Shape::Optional(inner) => {
            let is_there = match inner {
                Shape::Named(names) => names.iter().any(|(_, name)| name.eq_ignore_ascii_case(text)),
                _ => !value.is_null(),
            };
            is_there.put(out);
            if is_there {
                put(inner, value, out);
            }
        }
        Shape::List(inner) => {
            let items = value.as_array().map_or(&[][..], Vec::as_slice);
            (items.len() as u64).put(out);
            for item in items {
                put(inner, item, out);
            }
        }
        Shape::Record(fields) | Shape::Inline(fields) => put_nested(out, |out| put_fields(fields, value, out)),
    }
}
