//! Tests that every message still has the encoding with which it was released. Lines of `released.txt` are only ever
//! added.
//!
//! A line has a message's name, its bytes in hex and their meaning in JSON. Each message has one line with every field,
//! and one with only the required fields, which pins its defaults. A later version may decode more fields from a line,
//! but must not change the recorded ones. Lines that start with `value` record the numbers and names of enums.

use data_encoding::HEXLOWER;
use protocol::json::from_message;
use protocol::link::{control, handshake};
use protocol::schema::{FieldInfo, Shape};
use protocol::wire::{Blob, Record, Unknown, Wire, put_nested};
use protocol::{Method, messages};
use serde_json::{Value, json};

const RELEASED: &str = include_str!("released.txt");

struct Message {
    name: String,
    fields: &'static [FieldInfo],
    /// Decodes and encodes again with the Rust type.
    round_trip: fn(&[u8]) -> Vec<u8>,
}

fn message<R: Record>(name: impl Into<String>) -> Message {
    let round_trip = |bytes: &[u8]| R::decode(bytes, Unknown::Refuse).unwrap().encode();
    Message { name: name.into(), fields: R::FIELDS, round_trip }
}

/// A method's request and reply.
fn of_method<M: Method>() -> [Message; 2] {
    let name = |side| format!("{}:{}:{side}", M::INFO.number, M::INFO.name);
    [message::<M>(name("request")), message::<M::Reply>(name("reply"))]
}

fn all_messages() -> Vec<Message> {
    macro_rules! of_methods {
        ($($(#[doc = $doc:literal])+ $number:literal $space:ident.$verb:ident($request:ident) -> $reply:ident, $traits:expr;)*) => {
            [$(of_method::<messages::$space::$request>()),*]
        };
    }
    macro_rules! of_link {
        ($($module:ident::$name:ident),*) => { [$(message::<$module::$name>(stringify!($name))),*] };
    }
    let link = of_link!(
        protocol::Error,
        handshake::Offer,
        handshake::Welcome,
        control::Attach,
        control::Attached,
        control::Call,
        control::Reply,
        control::Credit,
        control::Cancel,
        control::Progress,
        control::Settle
    );
    protocol::method_table!(of_methods).into_iter().flatten().chain(link).collect()
}

/// Writes a value that differs from its neighbours, so that swapping two fields shows.
fn put_sample(shape: &Shape, is_full: bool, counter: &mut u32, out: &mut Vec<u8>) {
    *counter += 1;
    match shape {
        Shape::Bool => (!counter.is_multiple_of(3)).put(out),
        Shape::Unsigned(_) | Shape::Seconds | Shape::Thousandths => (*counter * 100).put(out),
        Shape::Signed => (-(*counter as i32)).put(out),
        Shape::Number => f64::from(*counter).put(out),
        Shape::Text => format!("é{counter}").put(out),
        Shape::Json => unreachable!("it never travels"),
        Shape::Bytes => Blob(vec![*counter as u8]).put(out),
        Shape::Named(names) => names[names.len() - 1].0.put(out),
        // Both start with a 1: `Some` for an option, and the length for a list.
        Shape::Optional(inner) | Shape::List(inner) => {
            out.push(1);
            put_sample(inner, is_full, counter, out);
        }
        Shape::Record(fields) | Shape::Inline(fields) => {
            put_nested(out, |out| put_samples(fields, is_full, counter, out))
        }
    }
}

/// Writes a sample of each field, or without `is_full` only up to the last required one.
fn put_samples(fields: &[FieldInfo], is_full: bool, counter: &mut u32, out: &mut Vec<u8>) {
    let required = fields.iter().rposition(|field| field.default.is_none()).map_or(0, |last| last + 1);
    let chosen = if is_full { fields } else { &fields[..required] };
    for field in chosen {
        put_sample(field.shape, is_full, counter, out);
    }
}

fn as_json(message: &Message, bytes: &[u8]) -> Value {
    from_message(message.fields, bytes).unwrap().into()
}

/// Whether `now` has all that `released` has. Its objects may have more fields.
fn includes(now: &Value, released: &Value) -> bool {
    match (now, released) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, released)| now.get(name).is_some_and(|now| includes(now, released)))
        }
        (Value::Array(now), Value::Array(items)) => {
            now.len() == items.len() && now.iter().zip(items).all(|(a, b)| includes(a, b))
        }
        _ => now == released,
    }
}

/// Adds a `value` line for each enum value inside `shape`. `owner` is the name of the field that has this shape.
fn collect_named_values(shape: &Shape, lines: &mut Vec<String>, owner: &str) {
    match shape {
        Shape::Named(names) => {
            lines.extend(names.iter().map(|(number, name)| format!("value {owner} {}", json!([number, name]))))
        }
        Shape::Optional(inner) | Shape::List(inner) => collect_named_values(inner, lines, owner),
        Shape::Record(fields) | Shape::Inline(fields) => {
            for field in *fields {
                collect_named_values(field.shape, lines, field.name);
            }
        }
        _ => {}
    }
}

fn all_named_values() -> Vec<String> {
    let mut lines = Vec::new();
    for message in all_messages() {
        collect_named_values(&Shape::Record(message.fields), &mut lines, "");
    }
    lines.sort();
    lines.dedup();
    lines
}

#[test]
fn released_bytes_still_mean_what_they_did() {
    let messages = all_messages();
    let values = all_named_values();
    for line in RELEASED.lines() {
        let [name, hex, released] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if name == "value" {
            assert!(values.iter().any(|value| value == line), "gone or renumbered: {line}");
            continue;
        }
        let message = messages.iter().find(|message| message.name == name).unwrap_or_else(|| panic!("gone: {line}"));
        let bytes = HEXLOWER.decode(hex.trim_start_matches('x').as_bytes()).unwrap();
        let now = as_json(message, &bytes);
        assert!(includes(&now, &serde_json::from_str(released).unwrap()), "{line}\nnow means {now}");
        assert_eq!(as_json(message, &(message.round_trip)(&bytes)), now, "{line}");
    }
}

#[test]
fn every_message_is_recorded() {
    let mut lines = all_named_values();
    for message in &all_messages() {
        for is_full in [false, true] {
            let mut bytes = Vec::new();
            put_samples(message.fields, is_full, &mut 0, &mut bytes);
            lines.push(format!("{} x{} {}", message.name, HEXLOWER.encode(&bytes), as_json(message, &bytes)));
        }
    }
    lines.dedup();
    // The order of an object's fields depends on serde_json's features, so lines are compared as values.
    let parsed = |line: &str| {
        let mut parts = line.splitn(3, ' ').map(String::from);
        (parts.next(), parts.next(), serde_json::from_str::<Value>(&parts.next().unwrap()).unwrap())
    };
    let released: Vec<_> = RELEASED.lines().map(parsed).collect();
    lines.retain(|line| !released.contains(&parsed(line)));
    assert!(lines.is_empty(), "add to released.txt:\n{}\n", lines.join("\n"));
}

#[test]
fn no_number_or_name_is_used_twice() {
    for (index, method) in protocol::methods::METHODS.iter().enumerate() {
        let earlier = &protocol::methods::METHODS[..index];
        assert!(
            earlier.iter().all(|other| other.number != method.number && other.name != method.name),
            "{}",
            method.name
        );
    }
}
