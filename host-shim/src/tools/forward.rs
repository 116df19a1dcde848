//! Calling any daemon method with JSON. What differs between methods is in their traits.

use data_encoding::BASE64;
use fleet_client::link::{EncodedRequest, StreamData, TransferState, bad_reply};
use fleet_client::objects::{INLINE_BYTES, decode_base64, fill_in, take_text};
use fleet_client::tool::ToolContext;
use fleet_workflows::{defaults, text};
use protocol::json::{self, Object};
use protocol::methods::Stream;
use protocol::{Error, MethodInfo, Result};
use serde_json::Value;

/// The parameter of a method that continues where its last call ended, as `events.wait` does.
const FALLBACK_CURSOR: &str = "fallback_cursor";

/// The cursor of a target's last `events_wait`. The daemon uses it if it no longer knows this host's session.
#[derive(Default)]
struct EventCursor(tokio::sync::Mutex<Option<u64>>);

/// Encodes the parameters as a request, sends it with its stream, and decodes the reply.
pub async fn call(
    call: ToolContext<'_>,
    method: &'static MethodInfo,
    mut parameters: Object,
    confirmed: bool,
) -> Result<Object> {
    let (fleet, target, watcher) = (call.fleet, call.target()?, call.watcher);
    if method.traits.reads_memory && target.config.qemu.gdb.is_some() {
        return fleet_machines::gdb::tools::read_memory(fleet, target, &parameters).await;
    }
    fleet_machines::gdb::require_running(fleet, target).await?;
    defaults::apply(fleet, target, method, &mut parameters)?;
    let cursor = target.state::<EventCursor>();
    fill_in(method, &mut parameters, FALLBACK_CURSOR, (*cursor.0.lock().await).into());

    let mut outgoing = Vec::new();
    let mut incoming = Vec::new();
    match method.traits.stream {
        Stream::ToDaemon(name) => outgoing = content(call, method, name, &mut parameters).await?,
        Stream::FromDaemon(_) => limit_max_bytes(method, &mut parameters),
        Stream::None => {}
    }
    let request = EncodedRequest { method, bytes: json::to_message(method.request, &parameters)?, confirmed };

    let mut transfer =
        TransferState { total: Some(outgoing.len() as u64).filter(|total| *total > 0), ..TransferState::default() };
    let mut source = &outgoing[..];
    let data = match method.traits.stream {
        Stream::ToDaemon(_) => StreamData::From(&mut source),
        Stream::FromDaemon(_) => StreamData::Into(&mut incoming),
        Stream::None => StreamData::None,
    };
    let reply = target.link().await?.call_encoded(request, data, &mut transfer, watcher).await?;
    let mut result = json::from_message(method.reply, &reply).map_err(|error| bad_reply(method, error))?;
    if let Stream::FromDaemon(name) = method.traits.stream {
        result.insert(name.into(), BASE64.encode(&incoming).into());
    }
    if protocol::schema::names(method.request).contains(&FALLBACK_CURSOR) {
        *cursor.0.lock().await = result["cursor"].as_u64();
    }
    if method.traits.names_target {
        result.shift_insert(0, "target".into(), target.config.name.clone().into());
    }
    Ok(result)
}

/// Keeps `max_bytes` within what a result can hold as base64.
fn limit_max_bytes(method: &MethodInfo, parameters: &mut Object) {
    if parameters.get("max_bytes").and_then(Value::as_f64).is_some_and(|bytes| bytes >= INLINE_BYTES as f64) {
        parameters.shift_remove("max_bytes");
    }
    fill_in(method, parameters, "max_bytes", INLINE_BYTES.into());
}

/// The bytes of a call's stream, from the base64 in the parameter `name` or from `text`.
async fn content(call: ToolContext<'_>, method: &MethodInfo, name: &str, parameters: &mut Object) -> Result<Vec<u8>> {
    let base64 = take_text(parameters, name)?;
    if !method.traits.takes_text {
        return decode_base64(name, base64);
    }
    // Some clients send an empty string for what they mean to leave out.
    if parameters.get("text").is_some_and(|text| text == "") && base64.as_ref().is_some_and(|it| !it.is_empty()) {
        parameters.shift_remove("text");
    }
    let bytes = match (text::take_bytes(call, parameters).await?, base64) {
        (Some(bytes), None) => bytes,
        (Some(bytes), Some(base64)) if base64.is_empty() || base64 == "null" => bytes,
        (None, Some(base64)) => decode_base64(name, Some(base64))?,
        _ => return Err(Error::invalid("text", format!("Give either `text` or `{name}`"))),
    };
    if bytes.len() as u64 > INLINE_BYTES {
        let message = format!("`text` has {} bytes, and the limit is {INLINE_BYTES}", bytes.len());
        return Err(Error::invalid("text", message).hint("Use fs_upload, or append it in parts"));
    }
    // With the length, the daemon can make room beforehand.
    if parameters.get("compression").is_none_or(Value::is_null) && !parameters.contains_key("resume") {
        fill_in(method, parameters, "raw_size", bytes.len().into());
    }
    Ok(bytes)
}
