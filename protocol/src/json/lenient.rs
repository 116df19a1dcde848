//! Normalizing parameters that clients and users write loosely, such as numbers inside strings.
//!
//! Some MCP clients send every value as JSON text in a string, and an ARexx command has only text. The field's type
//! says what such text means. Text that does not parse is left as it is, and the encoder then reports the parameter.

use alloc::format;

use serde_json::Value;

use super::Object;
use crate::schema::{self, FieldInfo, Shape};

/// Pairs of names that different methods use for the same parameter. A method that has one also accepts the other.
const SYNONYMS: [[&str; 2]; 4] = [["addr", "address"], ["src", "source"], ["dst", "dest"], ["limit", "max"]];

/// Renames synonyms, and converts strings to their fields' types. The value of a text field is never converted.
pub fn normalize(fields: &[FieldInfo], parameters: &mut Object) {
    let fields = schema::visible(fields);
    rename_synonyms(&fields, parameters);
    for field in &fields {
        if let Some(value) = parameters.get_mut(field.name) {
            normalize_value(field.shape, value);
            // MCP-AmigaOS4 takes a length of -1 for "up to the end".
            if field.name == "length" && matches!(field.shape, Shape::Optional(_)) && *value == -1 {
                *value = Value::Null;
            }
        }
    }
}

fn rename_synonyms(fields: &[&FieldInfo], parameters: &mut Object) {
    let is_field = |name: &str| fields.iter().any(|field| field.name == name);
    for [first, second] in SYNONYMS {
        for (given, meant) in [(first, second), (second, first)] {
            let is_misnamed = parameters.contains_key(given) && !parameters.contains_key(meant);
            if is_misnamed && is_field(meant) && !is_field(given) {
                let value = parameters.remove(given).unwrap_or_default();
                parameters.insert(meant.into(), value);
            }
        }
    }
}

/// Does what [`normalize`] does, for one value and all that it holds.
pub fn normalize_value(shape: &Shape, value: &mut Value) {
    let shape = shape.without_option();
    if let Some(meant) = value.as_str().and_then(|text| parse(shape, text.trim())) {
        *value = meant;
    }
    match (shape, value) {
        (Shape::List(item), Value::Array(items)) => {
            for value in items {
                normalize_value(item, value);
            }
        }
        (Shape::Record(fields), Value::Object(object)) => normalize(fields, object),
        _ => {}
    }
}

/// The value that `text` stands for in a field of this shape. `None` leaves the text as it is.
fn parse(shape: &Shape, text: &str) -> Option<Value> {
    let as_json = |is_wanted: fn(&Value) -> bool| serde_json::from_str(text).ok().filter(is_wanted);
    match shape {
        Shape::Text | Shape::Bytes => None,
        _ if text == "null" => Some(Value::Null),
        Shape::Bool => as_json(Value::is_boolean),
        Shape::Unsigned(_) | Shape::Signed => whole_number(text).or_else(|| as_json(Value::is_number)),
        Shape::Number | Shape::Seconds | Shape::Thousandths => {
            as_json(Value::is_number).or_else(|| whole_number(text)).or_else(|| decimal(text))
        }
        Shape::List(_) => as_json(Value::is_array),
        Shape::Json | Shape::Record(_) | Shape::Inline(_) => as_json(Value::is_object),
        Shape::Named(_) | Shape::Optional(_) => None,
    }
}

/// Parses an integer in decimal, or in hexadecimal after `0x` or the Amiga's `$`.
fn whole_number(text: &str) -> Option<Value> {
    match ["0x", "0X", "$"].iter().find_map(|prefix| text.strip_prefix(prefix)) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Value::from),
        None => text.parse::<i64>().ok().map(Value::from),
    }
}

/// Parses a number that ARexx accepts and JSON does not, such as `.25` or `05`.
fn decimal(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_number = fraction.bytes().all(|byte| byte.is_ascii_digit()) && whole.len() + fraction.len() > 0;
    if !is_number {
        return None;
    }
    // The fraction is padded or cut to three digits.
    let thousandths: u64 = format!("{whole}{fraction:0<3.3}").parse().ok()?;
    Some(Value::from(thousandths as f64 / 1000.0))
}

#[cfg(test)]
mod tests {
    use alloc::string::{String, ToString};
    use alloc::vec::Vec;

    use serde_json::json;

    use super::*;
    use crate::wire::Millis;
    use crate::{Record, record};

    record! {
        struct Inner {
            /// A number.
            size: u64,
        }

        struct SampleRequest {
            /// Text.
            name: Option<String> = None,
            /// A number.
            address: u64 = 0,
            /// A time.
            wait_s: Millis = Millis(0),
            /// A flag.
            force: bool = false,
            /// Texts.
            words: Vec<String> = Vec::<String>::new(),
            /// Records.
            parts: Option<Vec<Inner>> = None,
        }
    }

    fn normalized(parameters: Value) -> Value {
        let Value::Object(mut parameters) = parameters else { panic!() };
        normalize(SampleRequest::FIELDS, &mut parameters);
        parameters.into()
    }

    #[test]
    fn text_becomes_the_type_of_its_field() {
        for (name, text, expected) in [
            ("address", "0x80000003", json!(0x8000_0003_u32)),
            ("address", " $ff ", json!(255)),
            ("address", "007", json!(7)),
            ("address", &u64::MAX.to_string(), json!(u64::MAX)),
            ("address", "null", json!(null)),
            ("wait_s", "1.5", json!(1.5)),
            ("wait_s", ".25", json!(0.25)),
            ("force", "true", json!(true)),
            ("words", r#"["1", "null"]"#, json!(["1", "null"])),
            ("parts", r#"["{\"size\": \"$10\"}"]"#, json!([{"size": 16}])),
        ] {
            assert_eq!(normalized(json!({name: text})), json!({name: expected}), "{text}");
        }
    }

    #[test]
    fn a_text_field_and_nonsense_stay_as_they_are() {
        for (name, text) in
            [("name", "null"), ("name", "[1]"), ("name", "0x10"), ("address", "0x"), ("force", "1"), ("words", "a")]
        {
            assert_eq!(normalized(json!({name: text})), json!({name: text}));
        }
    }

    #[test]
    fn a_synonym_is_renamed_unless_both_names_are_given() {
        assert_eq!(normalized(json!({"addr": "$4"})), json!({"address": 4}));
        assert_eq!(normalized(json!({"addr": 1, "address": 2})), json!({"addr": 1, "address": 2}));
    }
}
