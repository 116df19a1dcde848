//! Telling a dead machine from one that must be left alone, and waiting for one that is on its way.

use std::time::Duration;

use fleet_client::config::Daemon;
use fleet_machines::daemon::{self, Answer};
use fleet_machines::health::{self, Health, State};
use fleet_machines::{gdb, power, qemu};
use protocol::Result;
use protocol::messages::proto::{Capabilities, Departure};
use protocol::messages::sys::Board;
use tokio::time::{Instant, sleep};

use super::context::{Halt, Rescue, duration};
use super::jobs::Stuck;
use super::messages::Action;

const PAUSE: Duration = Duration::from_millis(250);
const LOG_TAIL: u64 = 256 << 10;

pub enum Condition {
    Answers(Option<Board>),
    /// It is off or frozen, and this says how that is known.
    Dead(String),
}

/// What one look at a machine whose daemon does not serve us allows.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// It is alive, or held on purpose, and waiting changes nothing.
    HandsOff,
    /// It shows life, or nothing tells. Waiting may help, and a restart is never justified.
    Unclear,
    /// It shows no life, but neither does a machine early in its boot.
    Silent,
    /// It was up and no longer answers.
    Frozen,
    Off,
}

fn advice(health: &Health) -> String {
    format!("{} {}", health.detail, health.fix.as_deref().unwrap_or_default()).trim_end().into()
}

/// The daemon, unless it is about to go by itself. One that is stopping may wait for ever for a job, and so needs help.
fn lasting_daemon(health: &Health) -> Option<&Capabilities> {
    health.daemon.as_ref().filter(|daemon| daemon.departure.is_none_or(|departure| departure == Departure::STOP))
}

impl Rescue<'_> {
    async fn look(&mut self) -> Result<Health> {
        let probing = health::probe(self.call.fleet, self.target, duration(self.request.patience_s));
        let health = self.unless_cancelled(probing).await?;
        self.report.state = health.state;
        if self.report.found.is_empty() {
            self.report.found = health.detail.clone();
        }
        self.show_life();
        Ok(health)
    }

    fn sign(&self, health: &Health) -> Sign {
        let (fleet, target) = (self.call.fleet, self.target);
        let Some(answer) = health.trouble.as_ref().filter(|answer| !answer.is_from_daemon()) else {
            return if health.state == State::UNPAIRED { Sign::HandsOff } else { Sign::Unclear };
        };
        let is_mute = matches!(answer, Answer::Mute);
        match health.state {
            _ if matches!(target.config.daemon, Daemon::None) => Sign::HandsOff,
            State::PAUSED | State::NO_DAEMON => Sign::HandsOff,
            State::OFF if health.guest.is_some() || power::was_switched_off(fleet, target) => Sign::Off,
            State::CRASHED | State::BOOTING if health.guest.is_some() => self.sign_of_guest(health.state, is_mute),
            // Only a living TCP/IP stack refuses, and a closed tunnel says nothing of the machine.
            _ if matches!(answer, Answer::Refused) => Sign::Unclear,
            State::CRASHED | State::OFF if !daemon::is_forwarded(target) => {
                if is_mute {
                    Sign::Frozen
                } else {
                    Sign::Silent
                }
            }
            // A tunnel's port is open whatever becomes of the machine.
            State::CRASHED => Sign::Silent,
            _ => Sign::Unclear,
        }
    }

    /// A guest without debug output looks as if it booted for ever. But its log is as old as its QEMU.
    fn sign_of_guest(&self, state: State, is_mute: bool) -> Sign {
        let Some(log) = qemu::serial_log(self.call.fleet, self.target) else { return Sign::Unclear };
        let age = log.path().metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        let is_quiet = age.is_some_and(|age| age >= duration(self.request.boot_s));
        let was_up =
            || log.tail(LOG_TAIL).is_ok_and(|it| String::from_utf8_lossy(&it.bytes).contains(health::READY_LINE));
        match state {
            State::CRASHED if is_quiet || was_up() => Sign::Frozen,
            State::CRASHED => Sign::Silent,
            // A guest that turns connections away has a TCP/IP stack that runs.
            _ if is_quiet && is_mute => Sign::Frozen,
            _ => Sign::Unclear,
        }
    }

    /// Watches the machine until it answers, or until it is certain that it will not.
    pub(super) async fn diagnose(&mut self) -> Result<Condition, Halt> {
        if let Err(halted) = gdb::require_running(self.call.fleet, self.target).await {
            (self.report.state, self.report.found) = (State::PAUSED, format!("{}.", halted.message));
            return Err(Halt::Remains(halted.to_string()));
        }
        let (begun, boot) = (Instant::now(), duration(self.request.boot_s));
        let (mut previous, mut has_shown_life) = (None, false);
        loop {
            let is_late = begun.elapsed() >= boot;
            let health = self.look().await?;
            let waited = begun.elapsed().as_secs();
            if let Some(daemon) = lasting_daemon(&health) {
                previous.iter().for_each(|_| self.came_of_it(format!("It answered after {waited} s.")));
                return Ok(Condition::Answers(daemon.board.clone()));
            }
            let sign = self.sign(&health);
            has_shown_life |= sign == Sign::Unclear;
            let is_certain = match sign {
                Sign::HandsOff | Sign::Off => true,
                // One slow answer must not cost a restart.
                Sign::Frozen => previous == Some(Sign::Frozen),
                Sign::Silent | Sign::Unclear => is_late,
            };
            let mut is_dead = matches!(sign, Sign::Off | Sign::Frozen) || sign == Sign::Silent && !has_shown_life;
            if !is_certain && previous.is_none() {
                let why = format!("{} It may be booting or busy.", health.detail);
                if !self.begin(Action::WAIT, why) && is_dead {
                    return Ok(Condition::Dead("If it still does not answer.".into()));
                }
            }
            if is_certain || self.request.dry_run {
                previous.iter().for_each(|_| self.came_of_it(format!("After {waited} s: {}", health.detail)));
                is_dead &= is_certain;
                return match sign {
                    Sign::Frozen if health.state == State::BOOTING => Ok(Condition::Dead(format!(
                        "The guest does not answer, and has printed nothing for over {} s.",
                        boot.as_secs()
                    ))),
                    _ if is_dead => Ok(Condition::Dead(health.detail)),
                    Sign::HandsOff => Err(Halt::Remains(advice(&health))),
                    _ => Err(Halt::Remains(format!("It is not restarted, since it may be alive. {}", advice(&health)))),
                };
            }
            previous = Some(sign);
            self.unless_cancelled(sleep(PAUSE)).await?;
        }
    }

    /// Waits for a new run of the daemon: the old one goes on answering for a while.
    ///
    /// If none comes, the inner error says why the machine is dead.
    pub(super) async fn await_new_daemon(&mut self, old: Option<&Stuck>) -> Result<Result<(), String>, Halt> {
        if !self.begin(Action::WAIT, "The machine has to boot and start its daemon.") {
            return Ok(Ok(()));
        }
        let (begun, boot) = (Instant::now(), duration(self.request.boot_s));
        loop {
            let is_late = begun.elapsed() >= boot;
            let health = self.look().await?;
            let waited = begun.elapsed().as_secs();
            if health.state == State::READY && self.is_new_run(old).await? {
                self.came_of_it(format!("A new run of the daemon answered after {waited} s."));
                return Ok(Ok(()));
            }
            if is_late || health.state == State::UNPAIRED {
                self.came_of_it(format!("After {waited} s: {}", health.detail));
                return match self.sign(&health) {
                    _ if health.daemon.is_some() => Err(Halt::Remains(
                        "The old daemon still answers, so the machine has not restarted. sys_debug_ring may say why."
                            .into(),
                    )),
                    Sign::Silent | Sign::Frozen | Sign::Off => {
                        Ok(Err(format!("It did not come back within {waited} s. {}", health.detail)))
                    }
                    Sign::HandsOff | Sign::Unclear => Err(Halt::Remains(advice(&health))),
                };
            }
            self.unless_cancelled(sleep(PAUSE)).await?;
        }
    }
}
