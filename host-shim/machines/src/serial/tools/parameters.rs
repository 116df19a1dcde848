//! Parameters that several tools share.

use std::time::Duration;

use fleet_client::tool::ToolContext;
use protocol::wire::Millis;
use protocol::{Error, Result};

use crate::serial::{SerialChannel, SerialConsole};

pub fn default_channel() -> String {
    SerialChannel::Uboot.name().into()
}

/// The console that a call's `target` and `channel` name.
pub fn console<'a>(call: ToolContext<'a>, channel: &str) -> Result<SerialConsole<'a>> {
    SerialConsole::of(call.fleet, call.target()?, SerialChannel::parse(channel)?, &call.watcher.cancel)
}

/// Converts a time parameter to a duration, and fails if it is over `max_seconds`.
pub fn seconds_up_to(parameter: &str, time: Millis, max_seconds: u64) -> Result<Duration> {
    match time.0 <= max_seconds * 1000 {
        true => Ok(Duration::from_millis(time.0)),
        false => Err(Error::invalid(parameter, format!("`{parameter}` can be at most {max_seconds}"))),
    }
}
