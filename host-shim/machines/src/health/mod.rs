//! Whether a machine is ready, and if not, why.

mod verdict;

use std::time::Duration;

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::messages::proto::Capabilities;
use protocol::named;
use tokio::time::{Instant, timeout_at};

pub use self::verdict::READY_LINE;
use self::verdict::{HealthEvidence, HealthVerdict};
use crate::daemon::{DaemonProbe, ask, is_forwarded};
use crate::{power, qemu, serial};

/// How much of the end of a serial log is searched.
const LOG_TAIL: u64 = 256 << 10;

named! {
    /// The state of a machine, as far as the evidence shows.
    pub enum HealthState {
        /// The evidence fits no other state.
        UNKNOWN = 0 "unknown",
        /// The daemon answers calls.
        READY = 1 "ready",
        /// The daemon answers, but the config has no key that it accepts.
        UNPAIRED = 2 "unpaired",
        /// The machine shows signs of life, but the daemon is not up yet.
        BOOTING = 3 "booting",
        /// It has crashed or frozen.
        CRASHED = 4 "crashed",
        /// QEMU has paused the guest, or is suspended itself.
        PAUSED = 5 "paused",
        /// It shows no sign of life.
        OFF = 6 "off",
        /// The config names no daemon, or the daemon has exited.
        NO_DAEMON = 7 "no_daemon",
        /// The daemon still answers, but is about to exit.
        STOPPING = 8 "stopping",
    }
}

impl std::fmt::Display for HealthState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

/// A machine's state, with the evidence for it.
pub struct Health {
    /// The verdict.
    pub state: HealthState,
    /// The reason for the verdict, as a sentence.
    pub detail: String,
    /// What to do, as a sentence.
    pub fix: Option<String>,
    /// What the daemon can do, if it has answered.
    pub daemon: Option<Capabilities>,
    /// How the probe of the daemon failed. It is `None` when `daemon` is set.
    pub failed_probe: Option<DaemonProbe>,
    /// What QEMU says, if the machine is a guest.
    pub guest: Option<qemu::GuestState>,
}

/// Works out a machine's state. It asks the daemon and QEMU concurrently, and then reads the serial log.
pub async fn probe(fleet: &Fleet, target: &FleetTarget, time_limit: Duration) -> Health {
    let deadline = Instant::now() + time_limit;
    let (answer, guest) = tokio::join!(ask(target, deadline), timeout_at(deadline, qemu::state(fleet, target)));
    // A timeout means that QEMU exists but its monitor does not answer.
    let guest = guest.unwrap_or(Some(qemu::GuestState { is_running: true, qmp_answers: Some(false), run_state: None }));
    let (log, log_age) = match (&answer, &guest) {
        (DaemonProbe::Reply(_), _) => None,
        (_, Some(_)) => qemu::serial_log(fleet, target).and_then(|log| Some((log.tail(LOG_TAIL).ok()?.bytes, None))),
        (_, None) => serial::recent_output(fleet, target, LOG_TAIL as usize).map(|(log, at)| (log, at.elapsed().ok())),
    }
    .unwrap_or_default();
    let channel = if let DaemonLocation::Remote(channel) = &target.config.daemon { Some(channel) } else { None };
    let evidence = HealthEvidence {
        name: &target.config.name,
        endpoint: channel.map_or("the simulator", |channel| &channel.endpoint),
        has_key: channel.is_none_or(|channel| channel.key.is_some()),
        is_forwarded: is_forwarded(target),
        was_switched_off: power::was_switched_off(fleet, target),
        answer: &answer,
        guest: guest.as_ref(),
        log: &String::from_utf8_lossy(&log),
        log_age,
    };
    let HealthVerdict { state, detail, fix } = evidence.verdict();
    let (daemon, trouble) = match answer {
        DaemonProbe::Reply(capabilities) => (Some(capabilities), None),
        other => (None, Some(other)),
    };
    Health { state, detail, fix, daemon, failed_probe: trouble, guest }
}
