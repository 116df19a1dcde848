//! Starting the script that the settings name for an event, with the event as its argument.

use alloc::format;
use alloc::string::String;

use protocol::Record;
use protocol::messages::events::Details;
use protocol::messages::rexx::Run;

use super::results::DecodedReply;
use super::words::push_value;
use crate::runtime::jobs::table::Purpose;
use crate::runtime::worker::Context;
use crate::services::events;
use crate::services::rexx::scripts::start;

/// An event as a script's argument: the topic, then `name=value` for each detail that is neither empty nor in a list.
fn describe_event(topic: &str, details: &[u8]) -> String {
    let mut line = String::from(topic);
    // The fields of nested records go last, so that the start of the line says what has happened.
    let mut nested = String::new();
    let mut add = |name: &str, value: &str| {
        let is_in_list = name.split('.').any(|part| part.starts_with(|first: char| first.is_ascii_digit()));
        if !value.is_empty() && !is_in_list {
            let text = if name.contains('.') { &mut nested } else { &mut line };
            text.extend([" ", name, "="]);
            push_value(text, value);
        }
    };
    // The daemon has encoded the details itself.
    let _ = DecodedReply::decode(Details::FIELDS, details).and_then(|details| details.for_each(&mut add));
    line + &nested
}

/// Starts the script of one event that is due.
pub fn start_for_events(context: &mut Context<'_>) {
    let Some((script, event)) = context.tables(|tables| tables.event_scripts.take_due(&tables.events, &tables.jobs))
    else {
        return;
    };
    let topic = events::name_of(event.topic);
    let arguments = describe_event(topic, &event.details);
    match start(context, &Run { script: Some(script), arguments, ..Run::default() }, Purpose::Event) {
        Ok(job) => context.tables(move |tables| tables.event_scripts.started(event.topic, job)),
        Err(error) => context.os.debug_line(&format!("[MCPd] event_script topic={topic} error={:?}", error.message)),
    }
}
