//! Converts our replies to the legacy format. Fields that only we have are kept, since clients ignore them.

use protocol::json::{self, Object};
use protocol::legacy::LegacyMethod;
use protocol::schema::FieldInfo;
use protocol::{Error, Record, Result};
use serde_json::Value;

/// The fields that are sent as null when they have no value. Any other such field is left out.
const NULLABLE: [&str; 10] = [
    "exit_code",
    "kickstart",
    "workbench",
    "frontmost_screen",
    "active_screen",
    "active_window",
    "pointer_x",
    "pointer_y",
    "screen_width",
    "screen_height",
];
/// How many general registers a legacy crash event has.
const CRASH_REGISTERS: usize = 8;

/// Decodes an encoded reply into legacy JSON.
pub fn decode(fields: &[FieldInfo], message: &[u8]) -> Result<Value> {
    let mut reply = Value::Object(json::from_message(fields, message).map_err(|_| unreadable())?);
    normalize(&mut reply);
    Ok(reply)
}

/// Converts a reply to legacy JSON.
pub fn of<R: Record>(reply: &R) -> Result<Value> {
    decode(R::FIELDS, &reply.encode())
}

pub fn unreadable() -> Error {
    Error::may_have_run("its reply cannot be read")
}

/// Removes the null fields and adjusts the objects in a value, at every depth.
fn normalize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(object) => {
            object.retain(|name, value| !value.is_null() || NULLABLE.contains(&name.as_str()));
            object.values_mut().for_each(normalize);
            normalize_job_or_crash(object);
        }
        _ => {}
    }
}

/// Adjusts an object that describes a job or a crash. Each is recognized by its fields.
fn normalize_job_or_crash(object: &mut Object) {
    if object.contains_key("job_id") && object.contains_key("elapsed_ms") {
        object.entry("pid").or_insert(0.into());
        // The legacy wire has no state `crashed`, and the process lives on behind the system's crash window.
        if let Some(state) = object.get_mut("state")
            && *state == "crashed"
        {
            *state = "running".into();
        }
    }
    if object.contains_key("alert_code")
        && let Some(Value::Array(registers)) = object.get_mut("gpr")
    {
        registers.truncate(CRASH_REGISTERS);
    }
}

/// Adjusts the reply of a method whose legacy result differs from ours. `parameters` are those of our request.
pub fn adapt(row: &LegacyMethod, parameters: &Object, mut reply: Value) -> Value {
    match (row.name, row.list) {
        (_, Some(field)) => return reply[field].take(),
        ("fs.delete", _) => reply["recursive"] = parameters.get("recursive").cloned().unwrap_or(false.into()),
        ("sys.lastalert", _) => remove_if(&mut reply, "no_alert_recorded", |flag| flag == false),
        ("exec.list", _) => {
            for job in reply["jobs"].as_array_mut().into_iter().flatten() {
                remove_if(job, "exit_code", Value::is_null);
            }
        }
        ("wb.screenshot", _) => {
            reply["path"] = reply["remote_path"].clone();
            reply["bytes"] = reply["size"].clone();
        }
        _ => {}
    }
    reply
}

/// Removes a field from a JSON object if its value is unwanted.
pub fn remove_if(object: &mut Value, field: &str, is_unwanted: fn(&Value) -> bool) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|name, value| name != field || !is_unwanted(value));
    }
}
