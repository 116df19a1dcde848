//! One call as a line of JSON, without its bulk and its secrets.

use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;
use protocol::json::Object;
use protocol::{Key, Result};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::tools::{self, Tool};

const FORMAT_VERSION: u32 = 1;
const LONGEST_TEXT: usize = 1024;
const HEAD: usize = 256;
const LONGEST_LIST: usize = 50;
/// The tools whose `text` may be a password.
const TYPING: [&str; 2] = ["type", "send"];

static KEY_LIKE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b[0-9A-Za-z]{4}((-[0-9A-Za-z]{4}){6,}|[0-9A-Za-z]{24})\b").expect("the pattern is valid")
});

/// A call that has begun.
pub struct Record {
    line: Value,
    hides_text: bool,
    started: Instant,
}

impl Record {
    pub fn begin(tool: &Tool, parameters: &Object) -> Self {
        let method = parameters.get("method").and_then(Value::as_str);
        let inner_method = parameters.get("params").and_then(|inner| inner["method"].as_str());
        let is_typing = |name: &str| TYPING.iter().any(|verb| name.ends_with(verb));
        let hides_text = [Some(tool.name.as_str()), method, inner_method].into_iter().flatten().any(is_typing);
        let mut params = abridged_fields(parameters, hides_text);
        let line = json!({
            "v": FORMAT_VERSION,
            "ts": format!("{:.3}", Timestamp::now()),
            "tool": tool.title,
            "target": params.shift_remove("target"),
            "params": params,
        });
        Self { line, hides_text, started: Instant::now() }
    }

    pub fn end(mut self, outcome: &Result<Object>) -> String {
        match outcome {
            Ok(result) => self.line["result"] = abridged_fields(result, self.hides_text).into(),
            Err(error) => self.line["error"] = abridged_fields(&tools::error_object(error), false).into(),
        }
        self.line["duration_ms"] = (self.started.elapsed().as_millis() as u64).into();
        self.line.to_string()
    }
}

fn abridged_fields(fields: &Object, hides_text: bool) -> Object {
    let is_hidden = |name: &str| name.ends_with("_b64") || name == "send" || name == "text" && hides_text;
    let abridge = |name: &str, value: &Value| match value.as_str() {
        Some(text) if is_hidden(name) => {
            json!({"$str": true, "len": text.chars().count()})
        }
        _ => abridged(value, hides_text),
    };
    fields.iter().map(|(name, value)| (name.clone(), abridge(name, value))).collect()
}

fn abridged(value: &Value, hides_text: bool) -> Value {
    let head = |items: &[Value]| items.iter().take(LONGEST_LIST).map(|it| abridged(it, hides_text)).collect::<Value>();
    match value {
        Value::String(text) if text.chars().nth(LONGEST_TEXT).is_some() => {
            // Keys go first, since half a key would no longer be recognised.
            let start = without_keys(&text[..text.floor_char_boundary(LONGEST_TEXT * 2)]);
            json!({"$str": true, "len": text.chars().count(), "head": start.chars().take(HEAD).collect::<String>()})
        }
        Value::String(text) => without_keys(text).into(),
        Value::Array(items) if items.len() > LONGEST_LIST => {
            json!({"$list": true, "len": items.len(), "head": head(items)})
        }
        Value::Array(items) => head(items),
        Value::Object(fields) => abridged_fields(fields, hides_text).into(),
        other => other.clone(),
    }
}

/// Seven groups go even with a slip in them. Without hyphens only a valid key does, or every hash would.
fn without_keys(text: &str) -> String {
    let hide = |found: &Captures<'_>| match &found[0] {
        word if word.matches('-').count() >= 6 || word.parse::<Key>().is_ok() => "[key]".to_owned(),
        word => word.to_owned(),
    };
    KEY_LIKE.replace_all(text, hide).into()
}
