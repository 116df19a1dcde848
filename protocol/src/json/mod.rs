//! Converting between JSON and encoded messages, for every method, from the static descriptions in [`schema`].

mod hex;
mod lenient;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use serde_json::{Map, Value};

pub use self::hex::{HEX_SUFFIX, add_hex};
pub use self::lenient::{normalize, normalize_value};
use crate::error::{Error, Result};
use crate::schema::{self, FieldInfo, Shape};
use crate::wire::{Blob, Unknown, Wire, WireError, WireReader, put_nested};

/// A JSON object.
pub type Object = Map<String, Value>;

/// A field that holds any JSON object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json(pub Object);

impl Wire for Json {
    const SHAPE: Shape = Shape::Json;
    fn put(&self, out: &mut Vec<u8>) {
        Value::Object(self.0.clone()).to_string().put(out);
    }
    fn take(reader: &mut WireReader<'_>) -> Result<Self, WireError> {
        serde_json::from_str(&String::take(reader)?).map(Self).map_err(|_| WireError::Malformed)
    }
}

const MAX_SECONDS: f64 = 1e9;
/// How many characters of a wrong value an error quotes.
const MAX_QUOTED: usize = 40;

/// Encodes parameters as a message. Null counts as absent; a name that the message lacks is an error.
///
/// Parameters from outside go through [`normalize`] first.
pub fn to_message(fields: &[FieldInfo], parameters: &Object) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    put_record(fields, parameters, &mut out)?;
    Ok(out)
}

/// Decodes a message, filling in defaults and skipping fields from a newer version.
pub fn from_message(fields: &[FieldInfo], message: &[u8]) -> Result<Object, WireError> {
    take_record(fields, &mut WireReader::new(message, Unknown::Skip))
}

/// A list of records that is decoded a field at a time, which for a long one is much quicker than making objects.
pub struct RecordList<'m> {
    fields: &'static [FieldInfo],
    records: Vec<WireReader<'m>>,
}

impl RecordList<'_> {
    /// The number of records.
    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// Calls `visit` with each field of one record.
    pub fn visit(&self, index: usize, visit: &mut dyn FnMut(&FieldInfo, &Value)) -> Result<(), WireError> {
        visit_fields(self.fields, self.records[index].clone(), visit)
    }
}

/// Calls `visit` with each field of a record that has no inline fields.
pub fn visit_fields(
    fields: &[FieldInfo],
    mut reader: WireReader<'_>,
    visit: &mut dyn FnMut(&FieldInfo, &Value),
) -> Result<(), WireError> {
    for field in fields {
        visit(field, &take_field(field, &mut reader)?);
    }
    Ok(())
}

/// Like [`from_message`], but returns the field `list` apart, if it is a list of records that have no inline fields.
pub fn from_message_with_list<'m>(
    fields: &[FieldInfo],
    message: &'m [u8],
    list: &str,
) -> Result<(Object, Option<RecordList<'m>>), WireError> {
    let mut reader = WireReader::new(message, Unknown::Skip);
    let (mut object, mut apart) = (Object::new(), None);
    for field in fields {
        match field.shape {
            Shape::List(Shape::Record(fields))
                if field.name == list && !reader.is_empty() && fields.iter().all(|inner| inner.inlined().is_none()) =>
            {
                let records = (0..u32::take(&mut reader)?).map(|_| reader.nested()).collect::<Result<_, _>>()?;
                apart = Some(RecordList { fields, records });
            }
            _ => insert_field(&mut object, field, take_field(field, &mut reader)?),
        }
    }
    Ok((object, apart))
}

/// The value that a missing field takes.
pub fn default_of(field: &FieldInfo) -> Option<Value> {
    take(field.shape, &mut WireReader::new(&default_bytes(field)?, Unknown::Skip)).ok()
}

/// A field's default value, encoded.
fn default_bytes(field: &FieldInfo) -> Option<Vec<u8>> {
    let put_default = field.default?;
    let mut bytes = Vec::new();
    put_default(&mut bytes);
    Some(bytes)
}

/// Checks that the object has no unknown names, and encodes it.
fn put_record(fields: &[FieldInfo], object: &Object, out: &mut Vec<u8>) -> Result<()> {
    let known = schema::names(fields);
    let is_known = |name: &str| known.contains(&name) || hex::is_added(fields, name);
    if let Some(name) = object.keys().find(|name| !is_known(name)) {
        let hint = if known.is_empty() { "Leave it out".into() } else { format!("Use: {}", known.join(", ")) };
        return Err(Error::invalid(name, format!("There is no parameter `{name}`")).hint(hint));
    }
    put_fields(fields, object, out)
}

fn put_fields(fields: &[FieldInfo], object: &Object, out: &mut Vec<u8>) -> Result<()> {
    // Trailing fields that hold their default are left out. `end` is the end of the last field to keep.
    let mut end = out.len();
    for field in fields {
        if let Shape::Inline(inner) = field.shape {
            put_nested(out, |out| put_fields(inner, object, out))?;
            end = out.len();
            continue;
        }
        let start = out.len();
        let default = default_bytes(field);
        match (object.get(field.name).filter(|value| !value.is_null()), &default) {
            (Some(value), _) => put(field.name, field.shape, value, out)?,
            (None, Some(default)) => out.extend_from_slice(default),
            // A reply's optional fields have no default, and are null where they are absent.
            (None, None) if object.contains_key(field.name) && matches!(field.shape, Shape::Optional(_)) => {
                false.put(out)
            }
            (None, None) => {
                let missing = Error::invalid(field.name, format!("The parameter `{}` is missing", field.name));
                return Err(missing.hint(field.description.trim_end_matches('.')));
            }
        }
        if default.as_deref() != Some(&out[start..]) {
            end = out.len();
        }
    }
    out.truncate(end);
    Ok(())
}

/// Validates and encodes one value. `name` is the parameter that an error names.
fn put(name: &str, shape: &Shape, value: &Value, out: &mut Vec<u8>) -> Result<()> {
    let must_be = |expected: &str| {
        let given: String = value.to_string().chars().take(MAX_QUOTED).collect();
        Error::invalid(name, format!("The parameter `{name}` must be {expected}, not {given}"))
    };
    match shape {
        Shape::Bool => value.as_bool().ok_or_else(|| must_be("true or false"))?.put(out),
        Shape::Unsigned(max) => {
            let number =
                whole_number(value).and_then(|number| u64::try_from(number).ok()).filter(|number| number <= max);
            number.ok_or_else(|| must_be(&format!("a whole number from 0 to {max}")))?.put(out);
        }
        Shape::Signed => {
            let number = whole_number(value).and_then(|number| i32::try_from(number).ok());
            number.ok_or_else(|| must_be("a whole number of 32 bits"))?.put(out);
        }
        Shape::Number => value.as_f64().ok_or_else(|| must_be("a number"))?.put(out),
        Shape::Thousandths => {
            let number = value.as_f64().filter(|number| *number >= 0.0).ok_or_else(|| must_be("a number from 0 up"))?;
            rounded_thousandths(number).put(out);
        }
        Shape::Seconds => {
            let seconds = value.as_f64().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
            let seconds = seconds.ok_or_else(|| must_be(&format!("from 0 to {MAX_SECONDS} seconds")))?;
            rounded_thousandths(seconds).put(out);
        }
        Shape::Text | Shape::Bytes => value.as_str().ok_or_else(|| must_be("a string"))?.to_string().put(out),
        Shape::Json => Json(value.as_object().ok_or_else(|| must_be("an object"))?.clone()).put(out),
        Shape::Named(names) => {
            let text = value.as_str().unwrap_or_default();
            let Some((number, _)) = names.iter().find(|(_, name)| name.eq_ignore_ascii_case(text)) else {
                let choices: Vec<&str> = names.iter().map(|(_, name)| *name).collect();
                return Err(must_be(&format!("one of {}", choices.join(", "))));
            };
            number.put(out);
        }
        Shape::Optional(inner) => {
            true.put(out);
            put(name, inner, value, out)?;
        }
        Shape::List(inner) => {
            let items = value.as_array().ok_or_else(|| must_be("a list"))?;
            (items.len() as u64).put(out);
            for item in items {
                put(name, inner, item, out)?;
            }
        }
        Shape::Record(fields) | Shape::Inline(fields) => {
            let object = value.as_object().ok_or_else(|| must_be("an object"))?;
            put_nested(out, |out| put_record(fields, object, out))?;
        }
    }
    Ok(())
}

fn rounded_thousandths(number: f64) -> u64 {
    (number * 1000.0 + 0.5) as u64
}

/// The value as an integer. A float without a fraction counts, since some clients write every number as in `8.0`.
fn whole_number(value: &Value) -> Option<i128> {
    if let Some(integer) = value.as_number()?.as_i128() {
        return Some(integer);
    }
    let float = value.as_f64()?;
    let is_whole = float == (float as i64) as f64;
    is_whole.then_some(float as i128)
}

fn take_record(fields: &[FieldInfo], reader: &mut WireReader<'_>) -> Result<Object, WireError> {
    let mut object = Object::new();
    for field in fields {
        insert_field(&mut object, field, take_field(field, reader)?);
    }
    Ok(object)
}

/// Decodes a record's next field, which has its default if the record has ended.
fn take_field(field: &FieldInfo, reader: &mut WireReader<'_>) -> Result<Value, WireError> {
    if reader.is_empty() { default_of(field).ok_or(WireError::Malformed) } else { take(field.shape, reader) }
}

fn insert_field(object: &mut Object, field: &FieldInfo, value: Value) {
    match (field.inlined(), value) {
        (Some(_), Value::Object(inner)) => object.extend(inner),
        // An optional inline record that is absent adds no fields.
        (Some(_), _) => {}
        (None, value) => {
            object.insert(field.name.into(), value);
        }
    }
}

fn take(shape: &Shape, reader: &mut WireReader<'_>) -> Result<Value, WireError> {
    Ok(match shape {
        Shape::Bool => bool::take(reader)?.into(),
        Shape::Unsigned(_) => u64::take(reader)?.into(),
        Shape::Signed => i32::take(reader)?.into(),
        Shape::Number => f64::take(reader)?.into(),
        Shape::Seconds | Shape::Thousandths => (u64::take(reader)? as f64 / 1000.0).into(),
        Shape::Text => String::take(reader)?.into(),
        Shape::Json => Json::take(reader)?.0.into(),
        Shape::Bytes => Blob::take(reader)?.0.into(),
        Shape::Named(names) => {
            let number = u32::take(reader)?;
            match names.iter().find(|(known, _)| *known == number) {
                Some((_, name)) => (*name).into(),
                None => format!("unknown_{number}").into(),
            }
        }
        Shape::Optional(inner) => {
            let is_some = bool::take(reader)?;
            if is_some { take(inner, reader)? } else { Value::Null }
        }
        Shape::List(inner) => (0..u32::take(reader)?).map(|_| take(inner, reader)).collect::<Result<_, _>>()?,
        Shape::Record(fields) | Shape::Inline(fields) => take_record(fields, &mut reader.nested()?)?.into(),
    })
}
