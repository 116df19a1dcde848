//! One call as a line of JSON, with long values abridged and secrets left out.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use protocol::Result;
use protocol::json::Object;
use serde_json::{Value, json};

use super::secrets::{self, StoredTexts, without_keys};
use crate::caller::ToolClient;
use crate::fleet::FleetTarget;

const FORMAT_VERSION: u32 = 1;
/// A longer text is stored only as its length and its first [`HEAD_CHARS`] characters.
const MAX_TEXT_CHARS: usize = 1024;
const HEAD_CHARS: usize = 256;
const MAX_LIST_ITEMS: usize = 50;

static CALLS_BEGUN: AtomicU64 = AtomicU64::new(0);

/// The archive's record of a call that has begun.
pub struct CallRecord<'a> {
    line: Value,
    /// The machine that it works on.
    pub target: Option<&'a FleetTarget>,
    stored_in_outcome: StoredTexts,
    started: Instant,
}

impl<'a> CallRecord<'a> {
    /// Starts the record of a call. `target` is the machine that the call works on, whether it names that or not.
    /// The value of a parameter that is not among the `known` ones is left out.
    pub fn begin(tool: &str, parameters: &Object, known: &BTreeSet<&str>, target: Option<&'a FleetTarget>) -> Self {
        let mut params = abridged_parameters(parameters, known);
        let named = params.shift_remove("target");
        let line = json!({
            "v": FORMAT_VERSION,
            "id": format!("{}-{}", std::process::id(), CALLS_BEGUN.fetch_add(1, Ordering::Relaxed)),
            "ts": format!("{:.3}", Timestamp::now()),
            "tool": tool,
            "target": target.map(|target| Value::from(target.config.name.as_str())).or(named),
            "client": &*ToolClient::current().name,
            "key": null,
            "params": params,
        });
        Self { line, target, stored_in_outcome: StoredTexts::of_outcome(parameters), started: Instant::now() }
    }

    /// The line without an outcome.
    pub fn so_far(&self) -> String {
        self.line.to_string()
    }

    /// The line with its outcome.
    pub fn end(mut self, outcome: &Result<Object>) -> String {
        let stored = self.stored_in_outcome;
        self.line["key"] = self.target.and_then(FleetTarget::key_name).into();
        match outcome {
            Ok(result) => self.line["result"] = abridged_fields(result, stored).into(),
            Err(error) => self.line["error"] = abridged_fields(&crate::objects::error_object(error), stored).into(),
        }
        self.line["duration_ms"] = (self.started.elapsed().as_millis() as u64).into();
        self.line.to_string()
    }
}

fn abridged_parameters(parameters: &Object, known: &BTreeSet<&str>) -> Object {
    let abridge = |name: &str, value: &Value| match value {
        Value::Object(nested) if name == "params" => abridged_parameters(nested, known).into(),
        _ if secrets::hides_parameter(name, value, known) => secrets::placeholder(value),
        _ => abridged_field(name, value, StoredTexts::Most),
    };
    parameters.iter().map(|(name, value)| (name.clone(), abridge(name, value))).collect()
}

fn abridged_fields(fields: &Object, stored: StoredTexts) -> Object {
    fields.iter().map(|(name, value)| (name.clone(), abridged_field(name, value, stored))).collect()
}

fn abridged_field(name: &str, value: &Value, stored: StoredTexts) -> Value {
    if stored.hides(name, value) { secrets::placeholder(value) } else { abridged(value, stored) }
}

fn abridged(value: &Value, stored: StoredTexts) -> Value {
    let head =
        |items: &[Value]| items.iter().take(MAX_LIST_ITEMS).map(|item| abridged(item, stored)).collect::<Value>();
    match value {
        Value::String(text) if text.chars().nth(MAX_TEXT_CHARS).is_some() => {
            // Pairing keys are removed before the text is cut, since half a key would no longer be recognised.
            let start = without_keys(&text[..text.floor_char_boundary(MAX_TEXT_CHARS * 2)]);
            let start: String = start.chars().take(HEAD_CHARS).collect();
            json!({"$str": true, "len": text.chars().count(), "head": start})
        }
        Value::String(text) => without_keys(text).into(),
        Value::Array(items) if items.len() > MAX_LIST_ITEMS => {
            json!({"$list": true, "len": items.len(), "head": head(items)})
        }
        Value::Array(items) => head(items),
        Value::Object(fields) => abridged_fields(fields, stored).into(),
        other => other.clone(),
    }
}
