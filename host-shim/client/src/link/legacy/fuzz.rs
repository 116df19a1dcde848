//! The fuzz target for the parsers of a legacy daemon's replies.

use protocol::json;
use protocol::methods::METHODS;
use serde_json::Value;

use super::{connection, events, faults, files, replies};

/// Checks that any result converts to a valid reply of ours. The first byte chooses the method.
pub fn reply(input: &[u8]) {
    let Some((number, body)) = input.split_first() else { return };
    let method = &METHODS[usize::from(*number) % METHODS.len()];
    let text = connection::decode_mixed(body);
    let _ = files::iso_date(&text);
    let Ok(reply) = serde_json::from_str::<Value>(&text) else { return };
    let _ = events::event_of(&reply, "crash");
    if let Ok(result) = faults::result_of(method.name, reply) {
        files::entries_of(&result).for_each(drop);
        json::from_message(method.reply, &replies::encode(method.reply, &result)).unwrap();
    }
}
