//! The steps that restart a machine: a reboot, a restart of QEMU, and a power cycle.

use std::time::Duration;

use fleet_client::link::{EncodedRequest, StreamData, TransferState, Watcher, bad_reply};
use fleet_machines::daemon;
use fleet_machines::health::HealthState;
use fleet_machines::power::{self, Controller, ResetPolicy};
use fleet_machines::qemu;
use fleet_machines::qemu::lifecycle::{self, FlushPolicy, StopTimeouts};
use fleet_machines::qemu::store::GuestStore;
use protocol::messages::sys::{Board, ColdReboot, Rebooting};
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Method, Record};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::context::{Recovery, RecoveryStop, duration};
use super::jobs::Stuck;
use super::messages::{Level, RecoveryAction};
use crate::crash::evidence::keep_crash_reports;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);
const QEMU_TIMEOUT: Duration = Duration::from_secs(10);

impl Recovery<'_> {
    fn is_guest(&self) -> bool {
        qemu::require_guest(self.target).is_ok()
    }

    /// Whether the config has a serial cable to the board's MCU, which can switch its power.
    fn has_power_cable(&self) -> bool {
        self.target.config.serial.mcu.is_some()
    }

    /// Restarts a machine whose daemon answers. It reboots where that is reliable, and otherwise restarts from outside.
    pub(super) async fn restart_gracefully(&mut self, board: Option<Board>, stuck: &Stuck) -> Result<(), RecoveryStop> {
        let why = &stuck.why;
        if self.is_guest() {
            return self.restart(&format!("{why} A QEMU guest sticks in a reboot."), Some(stuck)).await;
        }
        if board.is_some_and(|board| board.detected == "x5000") && self.has_power_cable() && self.allows(Level::RESTART)
        {
            return self.restart(&format!("{why} An X5000 may hang in a reboot."), Some(stuck)).await;
        }
        self.require(Level::REBOOT, &format!("{why} The daemon still answers."), "flush and reboot")?;
        self.reboot(why).await?;
        match self.await_new_daemon(Some(stuck)).await? {
            Ok(()) => Ok(()),
            Err(why) => self.restart(&why, None).await,
        }
    }

    /// Has the daemon flush the volumes and reboot.
    async fn reboot(&mut self, why: &str) -> Result<(), RecoveryStop> {
        if !self.begin_step(RecoveryAction::REBOOT, why) {
            return Ok(());
        }
        keep_crash_reports(self.call.fleet, self.target).await;
        let request = ColdReboot { force: self.request.force, ..ColdReboot::default() };
        let request = EncodedRequest { confirmed: true, ..EncodedRequest::from(&request) };
        let (link, watcher) = (self.target.link().await?, self.call.watcher.quiet());
        let mut transfer = TransferState::default();
        let answer =
            timeout(FLUSH_TIMEOUT, link.call_encoded(request, StreamData::None, &mut transfer, &watcher)).await;
        let answer = answer.map_err(|_| {
            Error::new(
                ErrorCode::TIMEOUT,
                format!("The flush before the reboot took over {} s", FLUSH_TIMEOUT.as_secs()),
            )
            .hint("A disk may hang. The machine reboots if the flush ever ends; otherwise restart it by hand")
        })?;

        let outcome = match answer {
            Ok(reply) => {
                let reply =
                    Rebooting::decode(&reply, Unknown::Skip).map_err(|error| bad_reply(ColdReboot::INFO, error))?;
                let unflushed = reply.not_flushed.iter().map(|volume| format!(" {volume} was not flushed."));
                format!(
                    "Flushed {} and asked for the reboot.{}",
                    reply.flushed.join(" "),
                    unflushed.collect::<String>()
                )
            }
            Err(error) if error.code == ErrorCode::MAY_HAVE_RUN => {
                "The machine went down before it could answer.".into()
            }
            Err(error) => return Err(error.into()),
        };
        self.record_outcome(outcome);
        Ok(())
    }

    /// Restarts the machine from outside, through QEMU or its power, and waits for the daemon.
    ///
    /// `stuck` is given if the old daemon still answers.
    pub(super) async fn restart(&mut self, why: &str, stuck: Option<&Stuck>) -> Result<(), RecoveryStop> {
        if self.is_guest() {
            self.restart_qemu(why, stuck.is_some()).await?;
        } else if self.has_power_cable() {
            self.cycle_power(why, stuck.is_some()).await?;
        } else {
            let name = &self.target.config.name;
            return Err(RecoveryStop::Remains(format!(
                "{why} Restart it by hand: without [targets.{name}.channels.mcu] nothing here can switch its power."
            )));
        }
        let ended = self.await_new_daemon(stuck).await?;
        ended.map_err(|why| {
            RecoveryStop::Remains(format!("{why} Look at its screen, or read its output with serial_tail."))
        })
    }

    /// Saves the crash reports of a machine that is about to be stopped, and flushes its volumes if the daemon answers.
    async fn save_and_flush(&mut self, daemon_answers: bool) -> Result<(), RecoveryStop> {
        if !self.request.dry_run {
            keep_crash_reports(self.call.fleet, self.target).await;
        }
        if !daemon_answers || !self.begin_step(RecoveryAction::FLUSH, "What is not on the disks yet would be lost.") {
            return Ok(());
        }
        let flush = self.unless_cancelled(daemon::flush(self.target)).await?;
        let Some(problem) = flush.problem else {
            self.record_outcome(format!("Flushed {}", flush.volumes.join(" ")));
            return Ok(());
        };
        self.record_outcome(format!("{problem}."));
        if self.request.force {
            return Ok(());
        }
        Err(RecoveryStop::Remains(format!(
            "It was not restarted, since not every volume was flushed: {problem}. Pass force: true to risk that."
        )))
    }

    /// Stops the guest's QEMU if `qemu_start` started it, and starts it again.
    async fn restart_qemu(&mut self, why: &str, daemon_answers: bool) -> Result<(), RecoveryStop> {
        let (fleet, target) = (self.call.fleet, self.target);
        let is_ours = GuestStore::of(fleet, target).running().is_some();
        if !is_ours && (daemon_answers || qemu::state(fleet, target).await.is_some_and(|state| state.is_running)) {
            return Err(RecoveryStop::Remains(format!(
                "{why} Its QEMU was not started by qemu_start, so restart it where it was started, or with qemu_reset."
            )));
        }
        self.require(Level::RESTART, why, if is_ours { "restart QEMU" } else { "start QEMU" })?;

        // Check first that it can be started again, so that it is not stopped for nothing.
        let plan = lifecycle::prepare(fleet, target).await?;
        if let Some(missing) = qemu::missing_files(&plan).into_iter().next() {
            return Err(Error::new(ErrorCode::NOT_FOUND, missing.problem).hint(missing.fix).into());
        }

        if is_ours {
            self.save_and_flush(daemon_answers).await?;
        }
        if is_ours && self.begin_step(RecoveryAction::STOP_QEMU, why) {
            let saving =
                if daemon_answers { FlushPolicy::Flush { force: self.request.force } } else { FlushPolicy::Nothing };
            let timeouts = StopTimeouts { quit: QEMU_TIMEOUT, settle: QEMU_TIMEOUT };
            lifecycle::stop(fleet, target, timeouts, saving, &self.call.watcher.quiet()).await?;
            self.record_outcome(if daemon_answers {
                "QEMU has ended."
            } else {
                "QEMU has ended. Nothing could be flushed."
            });
        }
        if self.begin_step(RecoveryAction::START_QEMU, if is_ours { "It was stopped." } else { why }) {
            // A cancel must not leave it stopped.
            let launch = lifecycle::start(fleet, target, plan, &Watcher::default()).await?;
            self.report.state = HealthState::BOOTING;
            self.record_outcome(format!("QEMU runs as process {}.", launch.pid));
        }
        Ok(())
    }

    /// Switches the board off, unless it is off already, and then on.
    async fn cycle_power(&mut self, why: &str, daemon_answers: bool) -> Result<(), RecoveryStop> {
        let (fleet, target, cancel) = (self.call.fleet, self.target, &self.call.watcher.cancel);
        let is_on = daemon_answers || !power::was_switched_off(fleet, target);
        self.require(Level::RESTART, why, if is_on { "cycle its power" } else { "switch it on" })?;

        if is_on {
            self.save_and_flush(daemon_answers).await?;
        }
        if is_on && self.begin_step(RecoveryAction::POWER_OFF, why) {
            let outcome = Controller::hold(fleet, target, cancel).await?.switch_off(self.request.force).await?;
            self.report.state = HealthState::OFF;
            qemu::sever_link(target, "The board was switched off").await;
            self.record_outcome(with_notes("It is switched off.", &outcome));
        }
        if self.begin_step(RecoveryAction::POWER_ON, if is_on { "It was switched off." } else { why }) {
            // A cancel must not leave it off.
            let never_cancelled = CancellationToken::new();
            let min_off = duration(self.request.min_off_s);
            let outcome = Controller::hold(fleet, target, &never_cancelled)
                .await?
                .switch_on(ResetPolicy::Refuse, min_off)
                .await?;
            self.record_outcome(with_notes(if outcome.was_sent { "It is switched on." } else { "" }, &outcome));
        }
        Ok(())
    }
}

/// Appends the power controller's notes to a step's outcome.
fn with_notes(summary: &str, outcome: &power::ControllerOutcome) -> String {
    format!("{summary} {}", outcome.notes.join(" ")).trim().into()
}
