//! Serial lines: the cables to a board, and the logs of what came over them.

mod cable;
mod channel;
mod console;
mod doctor;
mod keyboard;
mod line;
mod search;
mod text;
pub(crate) mod tools;

use std::time::SystemTime;

use fleet_client::fleet::{Fleet, Target};

pub(crate) use self::cable::Cable;
pub use self::channel::Channel;
pub(crate) use self::console::Console;
pub use self::doctor::{diagnose, is_same_port};
pub(crate) use self::keyboard::Keyboard;
pub(crate) use self::line::Held;
pub(crate) use self::search::{Search, Step};
pub use self::text::text_of;

/// The end of what a board's debug port has printed, and when it last printed.
pub fn recent_output(fleet: &Fleet, target: &Target, most: usize) -> Option<(Vec<u8>, SystemTime)> {
    Channel::Uboot.port(target).ok()?;
    let log = Channel::Uboot.log(fleet, target);
    let bytes = log.tail(most as u64).ok()?.bytes;
    Some((bytes, log.last_growth()?)).filter(|(bytes, _)| !bytes.is_empty())
}

/// Ends the recordings, and waits for a call that has the controller streaming to switch that off.
pub async fn release(target: &Target) {
    tokio::join!(Channel::Mcu.line(target).close(), Channel::Uboot.line(target).close());
}
