//! Translates legacy parameters into ours.
//!
//! The legacy wire is lenient: a value of the wrong type is ignored, and a fraction is truncated to an integer.

use alloc::vec::Vec;

use protocol::json::Object;
use protocol::schema::{FieldInfo, Shape};
use serde_json::Value;

use super::fault::LegacyError;
use crate::base::limits;

/// The parameters that are clamped to a range: a prefix of the method's name, the parameter, its minimum and its
/// maximum.
const RANGES: &[(&str, &str, i64, i64)] = &[
    ("exec.output", "max_bytes", 0, limits::OUTPUT_PER_CALL as i64),
    ("sys.executable.symbols", "max", 1, 4096),
    ("sys.cold_reboot", "delay_ms", 100, 5000),
    ("debug.task_snapshot", "max_frames", 1, 64),
    ("debug.stacktrace", "max_frames", 1, 128),
    ("input.", "delay_ms", 0, 1000),
    ("input.", "steps", 1, 64),
    ("input.", "clicks", 1, 32),
    ("input.", "dx", -4096, 4096),
    ("input.", "dy", -4096, 4096),
    ("events.wait", "timeout_ms", 0, 60_000),
];
/// Where a screenshot is saved unless a path is given.
const DEFAULT_SCREENSHOT_PATH: &str = "T:mcpd-shot.png";

/// A numeric parameter, truncated to an integer.
pub fn integer(given: &Object, name: &str) -> Option<i64> {
    given.get(name).and_then(to_integer)
}

fn to_integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().map(|number| number as i64))
}

/// Translates the parameters of a legacy `method` into those of our request, which has these `fields`.
pub fn translate(method: &str, fields: &[FieldInfo], given: &Object) -> Result<Object, LegacyError> {
    let mut given = given.clone();
    for (_, name, min, max) in RANGES.iter().filter(|(prefix, ..)| method.starts_with(prefix)) {
        if let Some(number) = integer(&given, name) {
            given.insert((*name).into(), number.clamp(*min, *max).into());
        }
    }
    adapt(method, &mut given);
    let mut translated = Object::new();
    take_fields(fields, &given, &mut translated)?;
    Ok(translated)
}

/// Renames, adds or removes parameters for the methods where ours differ.
fn adapt(method: &str, given: &mut Object) {
    match method {
        // On this wire, any `compression` but zlib means none.
        "fs.write" | "fs.write_chunk" => given.retain(|name, value| name != "compression" || value == "zlib"),
        "wb.screenshot" => {
            let path = given.remove("path").filter(Value::is_string).unwrap_or(DEFAULT_SCREENSHOT_PATH.into());
            given.extend([
                ("remote_path".into(), path),
                ("send".into(), false.into()),
                ("private".into(), true.into()),
            ]);
        }
        "input.type" => {
            given.insert("skip_unmapped".into(), true.into());
        }
        "events.wait" => {
            given.insert("topics".into(), awaited_topics(given).into());
        }
        _ => {}
    }
}

/// Copies each of `fields` from `given` to `translated`, converted to its type. A required one must be there.
fn take_fields(fields: &[FieldInfo], given: &Object, translated: &mut Object) -> Result<(), LegacyError> {
    for field in fields {
        if let Some(inner) = field.inlined() {
            take_fields(inner, given, translated)?;
            continue;
        }
        let is_required = field.default.is_none();
        match given.get(field.name).and_then(|value| coerce(field.shape, value, is_required)) {
            Some(value) => {
                translated.insert(field.name.into(), value);
            }
            None if is_required => return Err(LegacyError::missing(field.name)),
            None => {}
        }
    }
    Ok(())
}

/// Converts a value to the type `shape`. `None` if it is to be ignored.
fn coerce(shape: &Shape, value: &Value, is_required: bool) -> Option<Value> {
    match (shape, value) {
        (Shape::Optional(inner), _) => coerce(inner, value, is_required),
        (Shape::Bool, Value::Bool(_)) | (Shape::Text | Shape::Named(_), Value::String(_)) => Some(value.clone()),
        (Shape::Signed, _) => to_integer(value).map(Value::from),
        (Shape::Unsigned(max), _) => match to_integer(value)? {
            number @ 0.. => Some(number.into()),
            // A negative address, alert code or register value stands for the same 32 bits, unsigned.
            number if is_required && *max == u64::from(u32::MAX) => {
                i32::try_from(number).ok().map(|word| word.cast_unsigned().into())
            }
            _ => None,
        },
        // A list is passed on unchecked, since dropping one of a command's arguments would run a different command.
        (Shape::List(_), Value::Array(items)) => Some(Vec::clone(items).into()),
        _ => None,
    }
}

/// The topics that an `events.wait` is for. If it names none that we know, it is for all of them.
pub fn awaited_topics(given: &Object) -> Vec<&'static str> {
    let named: Vec<&str> = WAIT_TOPICS.into_iter().filter(|topic| names_topic(given, topic)).collect();
    if named.is_empty() { WAIT_TOPICS.into() } else { named }
}

/// The topics that `events.wait` knows on this wire.
pub const WAIT_TOPICS: [&str; 3] = ["sys.lastalert", "sys.task", "debug.exception"];

/// Whether the parameter `topics` includes this topic.
pub fn names_topic(given: &Object, topic: &str) -> bool {
    given.get("topics").and_then(Value::as_array).is_some_and(|topics| topics.iter().any(|it| it == topic))
}
