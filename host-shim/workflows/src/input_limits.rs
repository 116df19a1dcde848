//! The host's own limits on input, `[targets.NAME.input]`. They apply in addition to the daemon's gate.

use fleet_client::config::TargetConfig;
use fleet_client::objects::fill_in;
use protocol::json::Object;
use protocol::methods::InputKind;
use protocol::{Error, ErrorCode, MethodInfo, Result};
use serde_json::Value;

/// Refuses input that the config does not allow, and fills in the config's delay.
pub fn check(target: &TargetConfig, method: &MethodInfo, kind: InputKind, parameters: &mut Object) -> Result<()> {
    let input = &target.input;
    let table = format!("[targets.{}.input]", target.name);
    let forbidden = |message: &str, setting: &str| {
        Error::new(ErrorCode::NOT_CAPABLE, message)
            .about("input_disabled")
            .hint(format!("Put {setting} under {table} in the config"))
    };
    if !input.enabled {
        return Err(forbidden("This host does not send input to that target", "enabled = true"));
    }
    if kind == InputKind::Drag && !input.allow_drag {
        return Err(forbidden("This host does not drag on that target", "allow_drag = true"));
    }

    for (count, limit, unit, key) in [
        (text_length(parameters), input.max_text_len, "characters", "max_text_len"),
        (event_count(kind, parameters), input.max_events, "events", "max_events"),
    ] {
        if count > limit {
            let message = format!("The call has {count} {unit}, and this host allows {limit}");
            return Err(Error::invalid(key, message).hint(format!("Send less at a time, or raise {key} under {table}")));
        }
    }
    fill_in(method, parameters, "delay_ms", input.default_delay_ms.into());
    Ok(())
}

fn text_length(parameters: &Object) -> u64 {
    parameters.get("text").and_then(Value::as_str).map_or(0, |text| text.chars().count() as u64)
}

/// How many keys are pressed together, from the list `keys` or else from a `chord` such as `lamiga+q`.
fn key_count(parameters: &Object) -> u64 {
    if let Some(keys) = parameters.get("keys").and_then(Value::as_array) {
        return keys.len() as u64;
    }
    parameters.get("chord").and_then(Value::as_str).map_or(0, |chord| chord.split('+').count() as u64)
}

/// How many input events a call makes. A key or a button makes one when it goes down and one when it comes up.
fn event_count(kind: InputKind, parameters: &Object) -> u64 {
    let number = |name, default| parameters.get(name).and_then(Value::as_f64).map_or(default, |number| number as u64);
    match kind {
        InputKind::Text => 2 * text_length(parameters),
        InputKind::Keys => 2 * key_count(parameters),
        InputKind::Click => number("count", 1).saturating_mul(2),
        // The move to the start, the press and the release come on top of its steps.
        InputKind::Drag => number("steps", 16).saturating_add(3),
        InputKind::Move => number("steps", 1),
        InputKind::Scroll => number("clicks", 1),
        InputKind::Uncounted => 0,
    }
}
