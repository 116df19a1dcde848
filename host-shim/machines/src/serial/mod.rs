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

use fleet_client::fleet::{Fleet, FleetTarget};

pub(crate) use self::cable::Cable;
pub use self::channel::SerialChannel;
pub(crate) use self::console::SerialConsole;
pub use self::doctor::{diagnose, is_same_port};
pub(crate) use self::keyboard::Keyboard;
pub(crate) use self::line::CableTurn;
pub(crate) use self::search::{LogSearch, SearchStep};
pub use self::text::text_of;

/// The end of what a board's debug port has printed, and when it last printed.
pub fn recent_output(fleet: &Fleet, target: &FleetTarget, max_bytes: usize) -> Option<(Vec<u8>, SystemTime)> {
    SerialChannel::Uboot.port(target).ok()?;
    let log = SerialChannel::Uboot.log(fleet, target);
    let bytes = log.tail(max_bytes as u64).ok()?.bytes;
    Some((bytes, log.last_growth()?)).filter(|(bytes, _)| !bytes.is_empty())
}

/// Ends the recordings, and waits for a call that has the controller streaming to switch that off.
pub async fn release(target: &FleetTarget) {
    tokio::join!(SerialChannel::Mcu.line(target).close(), SerialChannel::Uboot.line(target).close());
}
