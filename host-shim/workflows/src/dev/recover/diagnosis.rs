//! Distinguishes a dead machine from one that must be left alone, and waits for one that is booting.

use std::time::Duration;

use fleet_client::config::DaemonLocation;
use fleet_machines::daemon::{self, DaemonProbe};
use fleet_machines::health::{self, Health, HealthState};
use fleet_machines::{gdb, power, qemu};
use protocol::Result;
use protocol::messages::proto::{Capabilities, Departure};
use protocol::messages::sys::Board;
use tokio::time::{Instant, sleep};

use super::context::{Recovery, RecoveryStop, duration};
use super::jobs::Stuck;
use super::messages::RecoveryAction;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How many bytes at the end of a guest's serial log are searched for the daemon's ready line.
const LOG_TAIL_BYTES: u64 = 256 << 10;

/// The result of a diagnosis.
pub enum Condition {
    /// The daemon answers. It may have named the machine's board.
    Answers(Option<Board>),
    /// The machine is off or frozen. The text gives the evidence.
    Dead(String),
}

/// What one health probe shows about a machine whose daemon is not usable.
#[derive(Clone, Copy, PartialEq)]
enum Symptom {
    /// It is alive or paused on purpose. It must not be restarted, and waiting would change nothing.
    LeaveAlone,
    /// It shows signs of life, or the probe proves nothing. Waiting may help, and a restart is never justified.
    Unclear,
    /// It shows no life, but neither does a machine early in its boot.
    Silent,
    /// It was up and no longer answers.
    Frozen,
    /// It is known to be switched off, or its QEMU is not running.
    Off,
}

/// The probe's finding, followed by its suggested fix.
fn advice(health: &Health) -> String {
    format!("{} {}", health.detail, health.fix.as_deref().unwrap_or_default()).trim_end().into()
}

/// The daemon, if it answered and is not about to exit by itself.
///
/// One that is stopping still counts, since it may wait for a job for ever and so need help.
fn lasting_daemon(health: &Health) -> Option<&Capabilities> {
    health.daemon.as_ref().filter(|daemon| daemon.departure.is_none_or(|departure| departure == Departure::STOP))
}

impl Recovery<'_> {
    /// Probes the machine's health once, and records its state in the report.
    async fn probe(&mut self) -> Result<Health> {
        let probing = health::probe(self.call.fleet, self.target, duration(self.request.patience_s));
        let health = self.unless_cancelled(probing).await?;
        self.report.state = health.state;
        if self.report.found.is_empty() {
            self.report.found = health.detail.clone();
        }
        self.report_progress();
        Ok(health)
    }

    /// Classifies the result of a probe.
    fn classify(&self, health: &Health) -> Symptom {
        let (fleet, target) = (self.call.fleet, self.target);
        let Some(answer) = health.failed_probe.as_ref().filter(|answer| !answer.is_from_daemon()) else {
            return if health.state == HealthState::UNPAIRED { Symptom::LeaveAlone } else { Symptom::Unclear };
        };
        // Mute means that the port is open and nothing answers.
        let is_mute = matches!(answer, DaemonProbe::Mute);
        match health.state {
            _ if matches!(target.config.daemon, DaemonLocation::None) => Symptom::LeaveAlone,
            HealthState::PAUSED | HealthState::NO_DAEMON => Symptom::LeaveAlone,
            HealthState::OFF if health.guest.is_some() || power::was_switched_off(fleet, target) => Symptom::Off,
            HealthState::CRASHED | HealthState::BOOTING if health.guest.is_some() => {
                self.classify_guest(health.state, is_mute)
            }
            // Only a running TCP/IP stack refuses a connection, and a closed tunnel says nothing about the machine.
            _ if matches!(answer, DaemonProbe::Refused) => Symptom::Unclear,
            HealthState::CRASHED | HealthState::OFF if !daemon::is_forwarded(target) => {
                if is_mute {
                    Symptom::Frozen
                } else {
                    Symptom::Silent
                }
            }
            // A tunnel's port is open whatever becomes of the machine.
            HealthState::CRASHED => Symptom::Silent,
            _ => Symptom::Unclear,
        }
    }

    /// Classifies a QEMU guest that seems to be booting or to have crashed, by how long its serial log has been quiet.
    ///
    /// A guest without debug output seems to boot for ever, but then its log is as old as its QEMU process.
    fn classify_guest(&self, state: HealthState, is_mute: bool) -> Symptom {
        let Some(log) = qemu::serial_log(self.call.fleet, self.target) else { return Symptom::Unclear };
        let modified = log.path().metadata().and_then(|metadata| metadata.modified());
        let age = modified.ok().and_then(|time| time.elapsed().ok());
        let is_quiet = age.is_some_and(|age| age >= duration(self.request.boot_s));
        let was_up = || {
            log.tail(LOG_TAIL_BYTES).is_ok_and(|tail| String::from_utf8_lossy(&tail.bytes).contains(health::READY_LINE))
        };
        match state {
            HealthState::CRASHED if is_quiet || was_up() => Symptom::Frozen,
            HealthState::CRASHED => Symptom::Silent,
            // It must be mute too, since a guest that refuses connections has a running TCP/IP stack.
            _ if is_quiet && is_mute => Symptom::Frozen,
            _ => Symptom::Unclear,
        }
    }

    /// Polls the machine until its daemon answers, or until it is certain that it will not.
    pub(super) async fn diagnose(&mut self) -> Result<Condition, RecoveryStop> {
        if let Err(halted) = gdb::require_running(self.call.fleet, self.target).await {
            self.report.state = HealthState::PAUSED;
            self.report.found = format!("{}.", halted.message);
            return Err(RecoveryStop::Remains(halted.to_string()));
        }

        let started = Instant::now();
        let boot = duration(self.request.boot_s);
        // The previous probe's symptom. Once there is one, the report has a wait step.
        let mut previous = None;
        let mut has_shown_life = false;
        loop {
            let is_late = started.elapsed() >= boot;
            let health = self.probe().await?;
            let waited = started.elapsed().as_secs();
            if let Some(daemon) = lasting_daemon(&health) {
                if previous.is_some() {
                    self.record_outcome(format!("It answered after {waited} s."));
                }
                return Ok(Condition::Answers(daemon.board.clone()));
            }

            let symptom = self.classify(&health);
            has_shown_life |= symptom == Symptom::Unclear;
            let is_certain = match symptom {
                Symptom::LeaveAlone | Symptom::Off => true,
                // One slow answer must not cost a restart.
                Symptom::Frozen => previous == Some(Symptom::Frozen),
                Symptom::Silent | Symptom::Unclear => is_late,
            };
            let seems_dead =
                matches!(symptom, Symptom::Off | Symptom::Frozen) || (symptom == Symptom::Silent && !has_shown_life);

            if !is_certain && previous.is_none() {
                let why = format!("{} It may be booting or busy.", health.detail);
                let is_dry_run = !self.begin_step(RecoveryAction::WAIT, why);
                if is_dry_run && seems_dead {
                    return Ok(Condition::Dead("If it still does not answer.".into()));
                }
            }
            if is_certain || self.request.dry_run {
                if previous.is_some() {
                    self.record_outcome(format!("After {waited} s: {}", health.detail));
                }
                return match symptom {
                    Symptom::Frozen if health.state == HealthState::BOOTING => Ok(Condition::Dead(format!(
                        "The guest does not answer, and has printed nothing for over {} s.",
                        boot.as_secs()
                    ))),
                    _ if seems_dead && is_certain => Ok(Condition::Dead(health.detail)),
                    Symptom::LeaveAlone => Err(RecoveryStop::Remains(advice(&health))),
                    _ => Err(RecoveryStop::Remains(format!(
                        "It is not restarted, since it may be alive. {}",
                        advice(&health)
                    ))),
                };
            }
            previous = Some(symptom);
            self.unless_cancelled(sleep(POLL_INTERVAL)).await?;
        }
    }

    /// Waits for a new run of the daemon. `old` identifies the previous run, which goes on answering for a while.
    ///
    /// If the machine stays dead, the inner error gives the evidence, and the caller may try a harder restart.
    pub(super) async fn await_new_daemon(&mut self, old: Option<&Stuck>) -> Result<Result<(), String>, RecoveryStop> {
        if !self.begin_step(RecoveryAction::WAIT, "The machine has to boot and start its daemon.") {
            return Ok(Ok(()));
        }
        let (started, boot) = (Instant::now(), duration(self.request.boot_s));
        loop {
            let is_late = started.elapsed() >= boot;
            let health = self.probe().await?;
            let waited = started.elapsed().as_secs();
            if health.state == HealthState::READY && self.is_new_run(old).await? {
                self.record_outcome(format!("A new run of the daemon answered after {waited} s."));
                return Ok(Ok(()));
            }
            if is_late || health.state == HealthState::UNPAIRED {
                self.record_outcome(format!("After {waited} s: {}", health.detail));
                return match self.classify(&health) {
                    _ if health.daemon.is_some() => Err(RecoveryStop::Remains(
                        "The old daemon still answers, so the machine has not restarted. sys_debug_ring may say why."
                            .into(),
                    )),
                    Symptom::Silent | Symptom::Frozen | Symptom::Off => {
                        Ok(Err(format!("It did not come back within {waited} s. {}", health.detail)))
                    }
                    Symptom::LeaveAlone | Symptom::Unclear => Err(RecoveryStop::Remains(advice(&health))),
                };
            }
            self.unless_cancelled(sleep(POLL_INTERVAL)).await?;
        }
    }
}
