//! Deciding a machine's state from the evidence that was gathered. There is no I/O here.

use std::time::Duration;

use protocol::ErrorCode;
use protocol::messages::proto::{Capabilities, Departure};

use super::HealthState;
use crate::daemon::DaemonProbe;
use crate::qemu;

/// A board whose debug port has printed within this time counts as on.
const RECENT_OUTPUT: Duration = Duration::from_secs(60);
/// A log older than this is ignored, since its recording may have ended long before the board was switched off.
const STALE_LOG_AGE: Duration = Duration::from_secs(3600);

/// What the daemon prints when it has begun to listen.
pub const READY_LINE: &str = "[MCPd] ready";

/// Texts in a serial log that mark the stages of a boot. The one that appears last in the log counts.
const MARKS: [(&str, HealthState); 5] = [
    ("U-Boot 20", HealthState::BOOTING),
    ("BBoot", HealthState::BOOTING),
    (READY_LINE, HealthState::READY),
    ("[MCPd] shutdown", HealthState::NO_DAEMON),
    ("Dump of context at", HealthState::CRASHED),
];

/// What was observed of a machine.
pub struct HealthEvidence<'a> {
    pub name: &'a str,
    pub endpoint: &'a str,
    pub has_key: bool,
    /// Whether the daemon's port is on this computer, where it says nothing about the Amiga's TCP/IP stack.
    pub is_forwarded: bool,
    /// Whether `power_off` has switched it off, with no sign of life since.
    pub was_switched_off: bool,
    pub answer: &'a DaemonProbe,
    pub guest: Option<&'a qemu::GuestState>,
    /// The end of the serial log.
    pub log: &'a str,
    /// How long ago a real board's log last grew.
    pub log_age: Option<Duration>,
}

/// A machine's state, the reason for it, and what to do.
pub struct HealthVerdict {
    pub state: HealthState,
    pub detail: String,
    pub fix: Option<String>,
}

const WAIT: &str = "Wait with fleet_wait_ready. If that does not help, start MCPd on the Amiga";
const RESTART: &str = "Read the serial output with serial_tail, then restart the machine";

/// Builds a verdict, ending both sentences with a full stop.
fn verdict_of(state: HealthState, detail: impl Into<String>, fix: impl Into<String>) -> HealthVerdict {
    HealthVerdict { state, detail: detail.into() + ".", fix: Some(fix.into() + ".") }
}

/// The verdict on a daemon that has said why it is about to exit.
fn departing(departure: Departure) -> HealthVerdict {
    let (detail, fix) = match departure {
        Departure::REBOOT => ("MCPd is about to restart the machine", "Wait with fleet_wait_ready"),
        Departure::POWER_OFF => ("MCPd is about to switch the machine off", "Switch it on again with power_on"),
        Departure::UPGRADE => ("MCPd is being upgraded, and will restart", "Wait with fleet_wait_ready"),
        _ => ("MCPd has been told to stop, and starts no more jobs", "See what it waits for with exec_list"),
    };
    verdict_of(HealthState::STOPPING, detail, fix)
}

impl HealthEvidence<'_> {
    pub fn verdict(&self) -> HealthVerdict {
        let Self { name, endpoint, .. } = self;
        match self.answer {
            DaemonProbe::Reply(Capabilities { departure: Some(departure), .. }) => departing(*departure),
            DaemonProbe::Reply(daemon) => {
                let detail = format!("{} answers at {endpoint}.", daemon.version.0.server);
                HealthVerdict { state: HealthState::READY, detail, fix: None }
            }
            DaemonProbe::Failed(error) if error.code == ErrorCode::DENIED && self.has_key => {
                verdict_of(HealthState::UNPAIRED, &error.message, error.hint.clone().unwrap_or_default())
            }
            DaemonProbe::Failed(error) if error.code == ErrorCode::DENIED => verdict_of(
                HealthState::UNPAIRED,
                format!("MCPd answers at {endpoint}, and the config has no key for it"),
                format!(
                    "Run `amiga-fleet-mcp keygen`, put the result in [targets.{name}.channels.mcpd] as key = \"...\", \
                     and run `MCPd --pair KEY` on the Amiga"
                ),
            ),
            _ if self.is_still_switched_off() => {
                verdict_of(HealthState::OFF, "power_off has switched it off", "Switch it on with power_on")
            }
            _ => self.by_qemu().or_else(|| self.by_log()).unwrap_or_else(|| self.by_network()),
        }
    }

    /// Whether `power_off` has switched it off, and the probe found nothing to contradict that.
    fn is_still_switched_off(&self) -> bool {
        self.was_switched_off
            && !self.answer.is_from_daemon()
            && (self.is_forwarded || !self.answer.shows_a_tcp_stack())
    }

    /// The verdict from QEMU's run state. There is none for a real board, or for a guest whose CPU runs.
    fn by_qemu(&self) -> Option<HealthVerdict> {
        let guest = self.guest?;
        Some(match guest.run_state.as_deref() {
            _ if !guest.is_running => {
                verdict_of(HealthState::OFF, "Its QEMU is not running", "Start it with qemu_start")
            }
            None if guest.qmp_answers == Some(false) => verdict_of(
                HealthState::PAUSED,
                "Its QEMU does not answer on QMP",
                "Resume the QEMU process if it is suspended, or close the other QMP client",
            ),
            None | Some("running") => return None,
            Some("shutdown") => {
                verdict_of(HealthState::OFF, "The guest has shut down", "Start it again with qemu_reset")
            }
            Some(state @ ("internal-error" | "guest-panicked")) => {
                verdict_of(HealthState::CRASHED, format!("QEMU's state is {state}"), RESTART)
            }
            Some(state) => verdict_of(
                HealthState::PAUSED,
                format!("QEMU's state is {state}"),
                "Let it run with debug_detach, or with the QMP command cont",
            ),
        })
    }

    /// The state that the last of the [`MARKS`] in the log stands for, unless the log is stale.
    fn last_mark(&self) -> Option<HealthState> {
        if self.log_age.is_some_and(|age| age >= STALE_LOG_AGE) {
            return None;
        }
        let found = MARKS.iter().filter_map(|(text, state)| Some((self.log.rfind(text)?, *state)));
        found.max_by_key(|(position, _)| *position).map(|(_, state)| state)
    }

    /// The verdict from the serial log, if that is conclusive.
    fn by_log(&self) -> Option<HealthVerdict> {
        let has_recent_output = self.log_age.is_some_and(|age| age < RECENT_OUTPUT);
        let is_on = self.guest.is_some()
            || has_recent_output
            || (matches!(self.answer, DaemonProbe::Refused) && !self.is_forwarded);
        Some(match (self.last_mark(), self.answer) {
            (Some(HealthState::CRASHED), _) => verdict_of(
                HealthState::CRASHED,
                "MCPd does not answer, and the serial log ends with a crash dump",
                RESTART,
            ),
            (_, DaemonProbe::NotAsked) => return None,
            (Some(HealthState::NO_DAEMON), _) if is_on => verdict_of(
                HealthState::NO_DAEMON,
                "The serial log says that MCPd has exited",
                "Start MCPd on the Amiga",
            ),
            (Some(HealthState::READY), DaemonProbe::Mute) if self.guest.is_some() => {
                verdict_of(HealthState::CRASHED, "MCPd had started in this guest, and no longer answers", RESTART)
            }
            _ if self.guest.is_some() => {
                verdict_of(HealthState::BOOTING, "QEMU is running, and MCPd does not answer yet", WAIT)
            }
            (Some(HealthState::BOOTING) | None, _) if has_recent_output => {
                verdict_of(HealthState::BOOTING, "Its debug port is printing, and MCPd does not answer yet", WAIT)
            }
            _ => return None,
        })
    }

    /// The verdict from the probe alone, as the last resort.
    fn by_network(&self) -> HealthVerdict {
        let Self { name, endpoint, .. } = self;
        match self.answer {
            DaemonProbe::NotAsked | DaemonProbe::Reply(_) => verdict_of(
                HealthState::NO_DAEMON,
                "The config has no mcpd channel for it",
                format!("Add [targets.{name}.channels.mcpd] with an endpoint and a key"),
            ),
            DaemonProbe::Refused if self.is_forwarded => verdict_of(
                HealthState::OFF,
                format!("Nothing listens at {endpoint}"),
                "Start the emulator or the tunnel that provides that port",
            ),
            DaemonProbe::Refused => {
                verdict_of(HealthState::BOOTING, format!("The machine is up, and nothing listens at {endpoint}"), WAIT)
            }
            DaemonProbe::Absent(why) => verdict_of(
                HealthState::OFF,
                format!("Nothing answers at {endpoint} ({why}), so it is off, unplugged or completely frozen"),
                "Switch it on, and check its cable and the endpoint in the config",
            ),
            DaemonProbe::Mute => verdict_of(
                HealthState::CRASHED,
                format!("The port at {endpoint} is open, and MCPd does not answer"),
                "Over a slow link, allow more time. Otherwise restart the machine",
            ),
            DaemonProbe::Failed(error) | DaemonProbe::NoRelay(error) => {
                verdict_of(HealthState::UNKNOWN, &error.message, error.hint.as_deref().unwrap_or(RESTART))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRASH: &str = "[MCPd] ready port=4322\r\nDump of context at 0xEFD11000\r\n";

    fn state(answer: DaemonProbe, guest: Option<&qemu::GuestState>, log: &str, age_s: Option<u64>) -> HealthState {
        let (log_age, is_forwarded) = (age_s.map(Duration::from_secs), guest.is_some());
        let (name, endpoint) = ("amiga", "amiga.example:4322");
        HealthEvidence {
            name,
            endpoint,
            has_key: true,
            is_forwarded,
            was_switched_off: false,
            answer: &answer,
            guest,
            log,
            log_age,
        }
        .verdict()
        .state
    }

    #[test]
    fn a_board_is_judged_by_its_network_and_a_fresh_log() {
        let absent = || DaemonProbe::Absent("no answer".into());
        assert_eq!(state(absent(), None, "", None), HealthState::OFF);
        assert_eq!(state(DaemonProbe::Refused, None, "", None), HealthState::BOOTING);
        assert_eq!(state(DaemonProbe::Mute, None, "", None), HealthState::CRASHED);
        assert_eq!(state(absent(), None, CRASH, Some(300)), HealthState::CRASHED);
        assert_eq!(state(absent(), None, CRASH, Some(86_400)), HealthState::OFF);
        assert_eq!(state(absent(), None, &format!("{CRASH}U-Boot 2014.01"), Some(5)), HealthState::BOOTING);
        assert_eq!(state(absent(), None, "U-Boot 2014.01", Some(600)), HealthState::OFF);
        assert_eq!(state(DaemonProbe::Refused, None, "[MCPd] shutdown version=0.1", Some(600)), HealthState::NO_DAEMON);
        assert_eq!(state(DaemonProbe::Reply(Capabilities::default()), None, CRASH, Some(5)), HealthState::READY);
    }

    #[test]
    fn a_daemon_that_is_about_to_go_is_not_ready() {
        for departure in [Departure::REBOOT, Departure::POWER_OFF, Departure::STOP, Departure::UPGRADE, Departure(99)] {
            let daemon = Capabilities { departure: Some(departure), ..Capabilities::default() };
            assert_eq!(state(DaemonProbe::Reply(daemon), None, "", None), HealthState::STOPPING);
        }
    }

    #[test]
    fn a_guests_open_port_proves_nothing() {
        let guest =
            |it: &str| qemu::GuestState { is_running: true, qmp_answers: Some(true), run_state: Some(it.into()) };
        assert_eq!(state(DaemonProbe::Mute, Some(&guest("running")), "", None), HealthState::BOOTING);
        assert_eq!(state(DaemonProbe::Mute, Some(&guest("running")), "[MCPd] ready", None), HealthState::CRASHED);
        assert_eq!(
            state(DaemonProbe::Mute, Some(&guest("running")), &format!("{CRASH}BBoot 0.8"), None),
            HealthState::BOOTING
        );
        assert_eq!(state(DaemonProbe::Mute, Some(&guest("debug")), CRASH, None), HealthState::PAUSED);
    }
}
