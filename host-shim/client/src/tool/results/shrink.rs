//! Cutting any result down to a size, by shortening its largest texts and lists.

use std::collections::BTreeMap;

use protocol::Result;
use protocol::json::Object;
use serde_json::Value;

use super::sizes::{READ_ON, size};
use super::store::CutResults;
use crate::tool::IMAGE_FIELD;

const MAX_CUTS: usize = 200;
/// How many cuts the note lists, and how much of each one's JSON pointer.
const MAX_CUTS_LISTED: usize = 5;
const MAX_POINTER_CHARS: usize = 150;
/// The fields that list a log's lines. They keep their end, which matters most.
const LOG_FIELDS: [&str; 5] = ["debug_ring", "lines", "raw_lines", "serial_tail", "trap_lines"];
/// An object with more members than this is treated as a map and not as a record, and is cut as a whole.
const MAX_RECORD_FIELDS: usize = 100;

/// Cuts a result to `room` characters, stores the whole one, and adds a note on how to read it.
pub fn to_fit(result: &mut Object, room: usize, store: &CutResults) -> Result<()> {
    let image = result.get_mut(IMAGE_FIELD).map(Value::take);
    let whole = Value::Object(std::mem::take(result));
    let (mut cut, offsets) = shrunk(&whole, room);
    let id = store.keep(whole)?;

    let mut note = format!("It was cut to fit. Call tools_more with result_id: {id} and");
    for (pointer, offset) in offsets.iter().take(MAX_CUTS_LISTED) {
        let pointer: String = pointer.chars().take(MAX_POINTER_CHARS).collect();
        note += &format!(" field: {pointer:?}, offset: {offset}; or");
    }
    note += " any other field as such a JSON pointer.";

    *result = cut.as_object_mut().map(std::mem::take).unwrap_or_default();
    if let Some(image) = image {
        result.insert(IMAGE_FIELD.into(), image);
    }
    result.insert("truncated".into(), true.into());
    result.insert(READ_ON.into(), note.into());
    Ok(())
}

/// The smaller value, and for each part that was cut its JSON pointer and the offset of what is missing.
fn shrunk(whole: &Value, room: usize) -> (Value, BTreeMap<String, usize>) {
    let mut cut = whole.clone();
    let mut offsets = BTreeMap::new();
    for _ in 0..MAX_CUTS {
        let excess = size(&cut).saturating_sub(room);
        if excess == 0 {
            break;
        }
        let pointer = largest_part(&cut);
        let (Some(part), Some(original)) = (cut.pointer_mut(&pointer), whole.pointer(&pointer)) else { break };
        // It may be one of several large parts, which should all keep something.
        let wanted = size(part).saturating_sub(excess).max((size(part) / 2).min(room / 8));
        let offset = shorten(part, original, &pointer, wanted);
        offsets.retain(|inner: &String, _| cut.pointer(inner).is_some());
        offsets.insert(pointer, offset);
    }
    (cut, offsets)
}

/// The JSON pointer of the part to cut next. It follows the largest member down to a text, or to a list in which
/// no single item takes more than half.
fn largest_part(value: &Value) -> String {
    let mut pointer = String::new();
    let mut part = value;
    loop {
        let largest = match part {
            Value::Object(fields) if fields.len() <= MAX_RECORD_FIELDS => {
                let escaped = |name: &str| name.replace('~', "~0").replace('/', "~1");
                fields.iter().max_by_key(|(_, field)| size(field)).map(|(name, field)| (escaped(name), field))
            }
            Value::Array(items) => {
                let largest = items.iter().enumerate().max_by_key(|(_, item)| size(item));
                largest.filter(|(_, item)| size(item) * 2 > size(part)).map(|(index, item)| (index.to_string(), item))
            }
            _ => None,
        };
        let Some((step, member)) = largest else { return pointer };
        pointer = format!("{pointer}/{step}");
        part = member;
    }
}

/// Shortens `part` to about `wanted` characters. Returns the offset of the first character or item that was removed.
fn shorten(part: &mut Value, original: &Value, pointer: &str, wanted: usize) -> usize {
    let name = pointer.rsplit('/').next().unwrap_or_default();
    match (&mut *part, original) {
        // Base64 is dropped whole, so that a part of a file is not mistaken for the file.
        (Value::String(_), _) if name.ends_with("_b64") => *part = Value::Null,
        (Value::String(text), Value::String(whole)) => {
            let (shorter, head_characters) = head_and_tail(whole, wanted);
            *text = shorter;
            return head_characters;
        }
        (Value::Array(items), _) if LOG_FIELDS.contains(&name) => {
            items.drain(..items.len() - fitting_items(items.iter().rev(), wanted));
        }
        (Value::Array(items), _) => {
            items.truncate(fitting_items(items.iter(), wanted));
            return items.len();
        }
        (Value::Object(fields), _) => fields.clear(),
        _ => {}
    }
    0
}

/// How many of the items fit into `room` characters.
pub(super) fn fitting_items<'a>(items: impl Iterator<Item = &'a Value>, room: usize) -> usize {
    let mut count = 0;
    let mut used = "[]".len();
    for item in items {
        used += size(item) + 1;
        if used > room {
            break;
        }
        count += 1;
    }
    count
}

/// How many of these characters fit into `room` once they are escaped for JSON, as a length in UTF-8 bytes.
pub(super) fn fitting_bytes(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut bytes = 0;
    let mut used = 0;
    for character in characters {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..='\x1f' => 6,
            other => other.len_utf8(),
        };
        if used > room {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}

/// The start and the end of a text within `room` characters of JSON, and the number of characters in that start.
pub fn head_and_tail(text: &str, room: usize) -> (String, usize) {
    // The room for the line that says how much is left out.
    const MARK_ROOM: usize = 60;
    let room = room.saturating_sub(MARK_ROOM);
    let (head, rest) = text.split_at(fitting_bytes(text.chars(), room / 3));
    let (middle, tail) = rest.split_at(rest.len() - fitting_bytes(rest.chars().rev(), room - room / 3));
    match middle.chars().count() {
        0 => (text.into(), text.chars().count()),
        count => (format!("{head}\n[... {count} characters are left out here ...]\n{tail}"), head.chars().count()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        match random.u32(..if depth == 0 { 2 } else { 4 }) {
            0 => random.u32(..).into(),
            1 => ["a", "é", "\0", "\"", "€"][random.usize(..5)].repeat(random.usize(..3000)).into(),
            2 => (0..random.usize(..12)).map(|_| random_value(random, depth - 1)).collect(),
            _ => (0..random.usize(..6)).map(|index| (format!("a/{index}"), random_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn any_result_comes_to_fit_and_each_cut_can_be_found() {
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..60 {
            let whole = json!({"one": random_value(&mut random, 3), "two": random_value(&mut random, 2)});
            let (cut, offsets) = shrunk(&whole, 6500);
            assert!(size(&cut) <= 6500, "{cut}");
            assert_eq!(offsets.is_empty(), cut == whole);
            assert!(offsets.keys().all(|pointer| whole.pointer(pointer).is_some()));
        }
    }

    #[test]
    fn texts_and_logs_keep_their_end_and_base64_is_never_cut() {
        let numbers: Vec<u32> = (0..5000).collect();
        let whole =
            json!({"text": format!("start{}end", "x".repeat(9000)), "lines": numbers, "a_b64": "A".repeat(9000)});
        let (cut, offsets) = shrunk(&whole, 4000);
        let text = cut["text"].as_str().unwrap();
        assert!(text.starts_with("start") && text.ends_with("end") && text.contains("characters are left out"));
        assert_eq!(text.find('\n'), Some(offsets["/text"]));
        assert_eq!((cut["lines"].as_array().unwrap().last(), &cut["a_b64"]), (Some(&json!(4999)), &Value::Null));
    }
}
