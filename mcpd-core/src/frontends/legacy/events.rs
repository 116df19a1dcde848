//! A legacy connection's subscription to events, and the notifications that it gets.

use alloc::vec::Vec;

use protocol::Record;
use protocol::messages::events::Details;
use serde_json::Value;

use super::call::{self, LegacyCall};
use super::fault::LegacyError;
use super::parameters::names_topic;
use super::values::object;
use super::{frame, gate, results};
use crate::runtime::ids::Topic;
use crate::runtime::worker::unframed::{LegacyClientState, LegacyOutput};
use crate::runtime::worker::{Context, Finish};

/// The topics that can be subscribed to, with their legacy names, in the order of their bits in `topics_mask`.
const PUSHED_TOPICS: [(Topic, &str); 2] = [(Topic::Alert, "sys.lastalert"), (Topic::Crash, "debug.exception")];

pub fn subscribe(context: &mut Context<'_>, call: &mut LegacyCall) -> Result<Value, LegacyError> {
    if !call.given.get("topics").is_some_and(Value::is_array) {
        return Err(LegacyError::missing("topics"));
    }
    let mut topics = Vec::new();
    let mut topic_names = Vec::new();
    let mut mask = 0u32;
    for (bit, (topic, name)) in PUSHED_TOPICS.into_iter().enumerate() {
        if names_topic(&call.given, name) {
            topics.push(topic);
            topic_names.push(name);
            mask |= 1 << bit;
        }
    }
    let result = object([("topics_mask", mask.into()), ("subscribed", topic_names.into())]);

    // Deliver what the previous subscription has collected, before replacing it.
    send_pending_events(context, &mut call.memory);
    call.memory.subscription = if topics.is_empty() {
        None
    } else {
        Some(context.tables(move |tables| {
            let subscription = tables.events.subscribe(None, &topics, [None; 2]);
            let ticket = tables.watches.ask(&topics, tables.events.now_ms());
            (subscription, ticket)
        }))
    };
    call.save_state(context);
    Ok(result)
}

pub fn unsubscribe(context: &Context<'_>, call: &mut LegacyCall) -> Value {
    call.memory.subscription = None;
    call.save_state(context);
    object([("ok", true.into())])
}

pub fn test_emit(context: &Context<'_>, call: &LegacyCall) -> Result<Value, LegacyError> {
    let topic = call.given.get("topic").and_then(Value::as_str).ok_or_else(|| LegacyError::missing("topic"))?;
    let data = call.given.get("data").filter(|data| data.is_object()).cloned().unwrap_or(object([]));
    context.report_legacy(LegacyOutput::Notification(frame::notification(topic, &data)));
    Ok(object([("queued", true.into()), ("topic", topic.into())]))
}

/// Sends a notification for each subscribed event that the connection has not seen yet.
pub(super) fn send_pending_events(context: &mut Context<'_>, memory: &mut LegacyClientState) {
    let Some((subscription, ticket)) = memory.subscription else { return };
    let (events, subscription) =
        context.tables(move |tables| (tables.events.read(&subscription).events, tables.events.skip_all(subscription)));
    for event in &events {
        let topic = PUSHED_TOPICS.iter().find(|(topic, _)| *topic == event.topic).map_or("", |(_, name)| name);
        if let Ok(data) = results::decode(Details::FIELDS, &event.details) {
            context.report_legacy(LegacyOutput::Notification(frame::notification(topic, &data)));
        }
    }
    if !events.is_empty() {
        memory.subscription = Some((subscription, ticket));
        context.report_legacy(LegacyOutput::Remember(*memory));
    }
}

/// Sends an idle connection its pending events. If the gate has been shut meanwhile, it ends the subscription instead.
pub fn announce(context: &mut Context<'_>, is_open_for_this_run: bool, mut memory: LegacyClientState) -> Finish {
    if is_open_for_this_run || gate::FILE.exists(context.os) {
        send_pending_events(context, &mut memory);
    } else {
        context.report_legacy(LegacyOutput::Remember(LegacyClientState::default()));
    }
    call::done()
}
