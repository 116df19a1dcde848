//! What the archive leaves out of a call: file contents, and whatever was typed or fed to a program.
//!
//! Fields are known by their names at any depth, so the rules also hold inside a dispatcher or a `fleet_` tool.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use protocol::SecretKey;
use protocol::json::Object;
use regex::{Captures, Regex};
use serde_json::{Value, json};

/// Parameters in which people pass passwords. They are never stored, not even in a result.
const SECRETS: [&str; 6] = ["chord", "keys", "send", "stdin", "text", "value"];
/// Further fields that are never stored, since they hold the content of a file or a console. So does any `…_b64`.
const CONTENTS: [&str; 8] = ["content", "data", "hex_dump", "log_text", "more", "new_text", "old_text", "serial_tail"];
/// Parameters of calls that can read back what an earlier call fed to a job, or typed into a text field.
const READING_BACK: [&str; 3] = ["contents", "job_id", "result_id"];
/// The text fields that are stored even if the outcome may repeat a secret.
const HARMLESS: [&str; 8] = ["code", "failed", "method", "outcome", "state", "succeeded", "target", "type"];

/// Matches what may be a pairing key: seven or more groups of four characters, or 28 characters without hyphens.
static KEY_LIKE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b[0-9A-Za-z]{4}((-[0-9A-Za-z]{4}){6,}|[0-9A-Za-z]{24})\b").expect("the pattern is valid")
});

/// Which texts of an object are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum StoredTexts {
    /// All but secrets and contents.
    Most,
    /// Only those that cannot repeat a secret.
    OnlyHarmless,
}

impl StoredTexts {
    /// What is stored of the outcome of a call with these parameters. A program can print its input, a console
    /// echoes it, and an error can quote it.
    pub fn of_outcome(parameters: &Object) -> Self {
        if has_secret(parameters) { Self::OnlyHarmless } else { Self::Most }
    }

    /// Whether this field is replaced by a [`placeholder`].
    pub fn hides(self, name: &str, value: &Value) -> bool {
        if !is_text(value) {
            return false;
        }
        // `params` is text only if a client has sent a nested call as JSON in a string.
        let is_never_stored =
            SECRETS.contains(&name) || CONTENTS.contains(&name) || name.ends_with("_b64") || name == "params";
        is_never_stored || (self == Self::OnlyHarmless && !HARMLESS.contains(&name))
    }
}

/// Whether a call passes a secret, or may read one back.
fn has_secret(parameters: &Object) -> bool {
    parameters.iter().any(|(name, value)| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Object(nested) => has_secret(nested),
        _ => SECRETS.contains(&name.as_str()) || READING_BACK.contains(&name.as_str()) || name == "params",
    })
}

fn is_text(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_text),
        other => other.is_string(),
    }
}

/// What stands in the archive for a value that is left out.
pub fn placeholder(value: &Value) -> Value {
    match value {
        Value::String(text) => json!({"$str": true, "len": text.chars().count()}),
        Value::Array(items) => json!({"$list": true, "len": items.len()}),
        _ => json!({"$hidden": true}),
    }
}

/// Whether a parameter is left out whatever its type: a secret that is given as a number, or anything under a name
/// that no tool has, such as `password` or a misspelt `stdin`.
pub fn hides_parameter(name: &str, value: &Value, known: &BTreeSet<&str>) -> bool {
    !value.is_null() && (SECRETS.contains(&name) || !known.contains(name))
}

/// Replaces each pairing key by `[key]`. With hyphens, even a key with a typo is replaced. Without them only a valid
/// key is, since hashes look the same.
pub fn without_keys(text: &str) -> String {
    let hide = |found: &Captures<'_>| match &found[0] {
        word if word.matches('-').count() >= 6 || word.parse::<SecretKey>().is_ok() => "[key]".to_owned(),
        word => word.to_owned(),
    };
    KEY_LIKE.replace_all(text, hide).into()
}
