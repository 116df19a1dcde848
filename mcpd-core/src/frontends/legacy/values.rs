//! Small helpers for the JSON objects of this wire.

use protocol::json::Object;
use serde_json::Value;

pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// Whether a parameter is given as `true`.
pub fn is_set(given: &Object, name: &str) -> bool {
    given.get(name) == Some(&Value::Bool(true))
}
