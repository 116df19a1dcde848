//! Returning a large batch of events in parts, so that a client which simply calls again loses none.

use protocol::json::Object;
use serde_json::Value;

use super::sizes::{READ_ON, size, text_size};
use crate::tool::{Tool, ToolContext};

/// The topics of an `events_wait` whose result was cut, and the cursor at which the next one for them goes on.
#[derive(Default)]
struct Unread(tokio::sync::Mutex<Option<(Value, u64)>>);

/// Sets the cursor of a wait for events to where the last result for the same topics was cut.
/// Returns the topics, or `None` if the tool does not wait for events.
pub async fn resume(tool: &Tool, parameters: &mut Object, call: ToolContext<'_>) -> Option<Value> {
    if !tool.has_parameter("fallback_cursor") {
        return None;
    }
    let topics = parameters.get("topics").cloned().unwrap_or_default();
    let unread = call.target().ok()?.state::<Unread>().0.lock().await;
    if let Some((_, cursor)) = unread.as_ref().filter(|(cut_topics, _)| *cut_topics == topics)
        && parameters.get("cursor").is_none_or(Value::is_null)
    {
        parameters.insert("cursor".into(), (*cursor).into());
    }
    Some(topics)
}

/// Leaves the later events for the next call, if they do not fit.
pub async fn cut(result: &mut Object, topics: Value, room: usize, call: ToolContext<'_>) {
    let Ok(target) = call.target() else { return };
    let mut unread = target.state::<Unread>().0.lock().await;
    unread.take_if(|(cut_topics, _)| *cut_topics == topics);

    let mut excess = text_size(result).saturating_sub(room);
    // A cursor's upper 32 bits identify the daemon's run, and the lower ones an event. MCP-AmigaOS4 has no cursor.
    let run = result.get("cursor").and_then(Value::as_u64).unwrap_or(0) >> 32;
    if excess == 0 || run == 0 {
        return;
    }
    let Some(Value::Array(events)) = result.get_mut("events") else { return };
    while excess > 0 && events.len() > 1 {
        let removed = events.pop().unwrap_or_default();
        excess = excess.saturating_sub(size(&removed));
    }

    let cursor = run << 32 | events.last().and_then(|event| event["sequence"].as_u64()).unwrap_or(0);
    *unread = Some((topics, cursor));
    result.insert("cursor".into(), cursor.into());
    result.insert("truncated".into(), true.into());
    result.insert(READ_ON.into(), "There are more events. Repeat the call, with this cursor or with none.".into());
}
