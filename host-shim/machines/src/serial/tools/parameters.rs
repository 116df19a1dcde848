//! Parameters that several tools share.

use std::time::Duration;

use fleet_client::tool::Call;
use protocol::wire::Millis;
use protocol::{Error, Result};

use crate::serial::{Channel, Console};

pub fn usual_channel() -> String {
    Channel::Uboot.name().into()
}

pub fn console<'a>(call: Call<'a>, channel: &str) -> Result<Console<'a>> {
    Console::of(call.fleet, call.target()?, Channel::parse(channel)?, &call.watcher.cancel)
}

pub fn seconds_up_to(parameter: &str, time: Millis, most: u64) -> Result<Duration> {
    match time.0 <= most * 1000 {
        true => Ok(Duration::from_millis(time.0)),
        false => Err(Error::invalid(parameter, format!("`{parameter}` can be at most {most}"))),
    }
}
