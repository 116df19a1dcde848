//! Finding out whether a board is on, without sending anything to its controller.

use std::time::Duration;

use fleet_client::fleet::{Fleet, FleetTarget};
use tokio::time::Instant;

use super::record::{PowerRecord, PowerState};
use crate::daemon::{self, DaemonProbe};
use crate::serial::{self, SerialChannel};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// Debug output within this time shows that a board is on.
pub const SURELY_ON_WINDOW: Duration = Duration::from_secs(10);
/// Debug output within this time shows that it may be on, since a board is silent while it waits at U-Boot's prompt.
pub const POSSIBLY_ON_WINDOW: Duration = Duration::from_secs(3600);
/// How long after a switch-off the port may print noise, while the supply voltage falls.
const POWER_DOWN_NOISE: Duration = Duration::from_secs(5);

/// Probes the board's daemon. A simulated daemon is not asked.
pub async fn ask(target: &FleetTarget) -> DaemonProbe {
    if target.is_simulated() {
        DaemonProbe::NotAsked
    } else {
        daemon::ask(target, Instant::now() + ANSWER_TIMEOUT).await
    }
}

/// Whether the daemon answers, which is the only proof that the board is on. An open TCP port may be a tunnel's.
pub async fn daemon_answers(target: &FleetTarget) -> bool {
    ask(target).await.is_from_daemon()
}

/// Whether the debug port's log has grown within this time, and after any attempt to switch the board off.
pub fn has_printed(fleet: &Fleet, target: &FleetTarget, record: &PowerRecord, within: Duration) -> bool {
    serial::recent_output(fleet, target, 1).is_some_and(|(_, when)| {
        let is_since_switch_off = when.duration_since(record.since).is_ok_and(|after| after > POWER_DOWN_NOISE);
        when.elapsed().unwrap_or_default() < within
            && (matches!(record.power, PowerState::On | PowerState::Unknown) || is_since_switch_off)
    })
}

/// Whether `power_off` has switched the board off, and it has printed nothing since.
pub fn was_switched_off(fleet: &Fleet, target: &FleetTarget) -> bool {
    let Ok(port) = SerialChannel::Mcu.port(target) else { return false };
    let record = PowerRecord::load(SerialChannel::Mcu.file(fleet, target, "json"), port);
    record.power == PowerState::Off && !has_printed(fleet, target, &record, Duration::MAX)
}
