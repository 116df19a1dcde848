//! Rebooting, restarting QEMU and cycling the power.

use std::time::Duration;

use fleet_client::link::{Data, Request, Transfer, Watcher, bad_reply};
use fleet_machines::daemon;
use fleet_machines::health::State;
use fleet_machines::power::{self, Controller, Reset};
use fleet_machines::qemu;
use fleet_machines::qemu::lifecycle::{self, Saving, StopTimeouts};
use fleet_machines::qemu::store::Store;
use protocol::messages::sys::{Board, ColdReboot, Rebooting};
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Method, Record};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::context::{Halt, Rescue, duration};
use super::jobs::Stuck;
use super::messages::{Action, Level};
use crate::crash::evidence::keep_crash_reports;

const FLUSH_LIMIT: Duration = Duration::from_secs(30);
const QEMU_TIMEOUT: Duration = Duration::from_secs(10);

impl Rescue<'_> {
    fn is_guest(&self) -> bool {
        qemu::require_guest(self.target).is_ok()
    }

    fn has_cable(&self) -> bool {
        self.target.config.serial.mcu.is_some()
    }

    /// For a machine whose daemon answers.
    pub(super) async fn restart_in_order(&mut self, board: Option<Board>, stuck: &Stuck) -> Result<(), Halt> {
        let why = &stuck.why;
        if self.is_guest() {
            return self.restart(&format!("{why} A QEMU guest sticks in a reboot."), Some(stuck)).await;
        }
        if board.is_some_and(|board| board.detected == "x5000") && self.has_cable() && self.allows(Level::RESTART) {
            return self.restart(&format!("{why} An X5000 may hang in a reboot."), Some(stuck)).await;
        }
        self.require(Level::REBOOT, &format!("{why} The daemon still answers."), "flush and reboot")?;
        self.reboot(why).await?;
        match self.await_new_daemon(Some(stuck)).await? {
            Ok(()) => Ok(()),
            Err(why) => self.restart(&why, None).await,
        }
    }

    async fn reboot(&mut self, why: &str) -> Result<(), Halt> {
        if !self.begin(Action::REBOOT, why) {
            return Ok(());
        }
        keep_crash_reports(self.call.fleet, self.target).await;
        let request = ColdReboot { force: self.request.force, ..ColdReboot::default() };
        let request = Request { confirmed: true, ..Request::from(&request) };
        let (link, watcher) = (self.target.link().await?, self.call.watcher.quiet());
        let mut transfer = Transfer::default();
        let answer = timeout(FLUSH_LIMIT, link.call_encoded(request, Data::None, &mut transfer, &watcher)).await;
        let answer = answer.map_err(|_| {
            Error::new(ErrorCode::TIMEOUT, format!("The flush before the reboot took over {} s", FLUSH_LIMIT.as_secs()))
                .hint("A disk may hang. The machine reboots if the flush ever ends; otherwise restart it by hand")
        })?;
        let outcome = match answer {
            Ok(reply) => {
                let reply = Rebooting::decode(&reply, Unknown::Skip).map_err(|it| bad_reply(ColdReboot::INFO, it))?;
                let unflushed = reply.not_flushed.iter().map(|volume| format!(" {volume} was not flushed."));
                format!(
                    "Flushed {} and asked for the reboot.{}",
                    reply.flushed.join(" "),
                    unflushed.collect::<String>()
                )
            }
            Err(error) if error.code == ErrorCode::MAY_HAVE_RUN => "The machine went before it could answer.".into(),
            Err(error) => return Err(error.into()),
        };
        self.came_of_it(outcome);
        Ok(())
    }

    /// Restarts it from outside. With `stuck`, its daemon still answers.
    pub(super) async fn restart(&mut self, why: &str, stuck: Option<&Stuck>) -> Result<(), Halt> {
        if self.is_guest() {
            self.restart_qemu(why, stuck.is_some()).await?;
        } else if self.has_cable() {
            self.cycle_power(why, stuck.is_some()).await?;
        } else {
            let name = &self.target.config.name;
            return Err(Halt::Remains(format!(
                "{why} Restart it by hand: without [targets.{name}.channels.mcu] nothing here can switch its power."
            )));
        }
        let ended = self.await_new_daemon(stuck).await?;
        ended.map_err(|why| Halt::Remains(format!("{why} Look at its screen, or read its output with serial_tail.")))
    }

    /// Saves what can be saved of a machine that is about to be stopped.
    async fn prepare(&mut self, daemon_answers: bool) -> Result<(), Halt> {
        if !self.request.dry_run {
            keep_crash_reports(self.call.fleet, self.target).await;
        }
        if !daemon_answers || !self.begin(Action::FLUSH, "What is not on the disks yet would be lost.") {
            return Ok(());
        }
        let flush = self.unless_cancelled(daemon::flush(self.target)).await?;
        let Some(problem) = flush.problem else {
            self.came_of_it(format!("Flushed {}", flush.volumes.join(" ")));
            return Ok(());
        };
        self.came_of_it(format!("{problem}."));
        match self.request.force {
            true => Ok(()),
            false => Err(Halt::Remains(format!(
                "It was not restarted, since not every volume was flushed: {problem}. Pass force: true to risk that."
            ))),
        }
    }

    async fn restart_qemu(&mut self, why: &str, daemon_answers: bool) -> Result<(), Halt> {
        let (fleet, target) = (self.call.fleet, self.target);
        let is_ours = Store::of(fleet, target).running().is_some();
        if !is_ours && (daemon_answers || qemu::state(fleet, target).await.is_some_and(|state| state.is_running)) {
            return Err(Halt::Remains(format!(
                "{why} Its QEMU was not started by qemu_start, so restart it where it was started, or with qemu_reset."
            )));
        }
        self.require(Level::RESTART, why, if is_ours { "restart QEMU" } else { "start QEMU" })?;
        // A guest that cannot be started again is not stopped.
        let plan = lifecycle::prepare(fleet, target).await?;
        if let Some(missing) = qemu::missing_files(&plan).into_iter().next() {
            return Err(Error::new(ErrorCode::NOT_FOUND, missing.problem).hint(missing.fix).into());
        }
        if is_ours {
            self.prepare(daemon_answers).await?;
        }
        if is_ours && self.begin(Action::STOP_QEMU, why) {
            let saving = if daemon_answers { Saving::Flush { force: self.request.force } } else { Saving::Nothing };
            let timeouts = StopTimeouts { quit: QEMU_TIMEOUT, settle: QEMU_TIMEOUT };
            lifecycle::stop(fleet, target, timeouts, saving, &self.call.watcher.quiet()).await?;
            self.came_of_it(if daemon_answers {
                "QEMU has ended."
            } else {
                "QEMU has ended. Nothing could be flushed."
            });
        }
        if self.begin(Action::START_QEMU, if is_ours { "It was stopped." } else { why }) {
            // A cancel must not leave it stopped.
            let launch = lifecycle::start(fleet, target, plan, &Watcher::default()).await?;
            self.report.state = State::BOOTING;
            self.came_of_it(format!("QEMU runs as process {}.", launch.pid));
        }
        Ok(())
    }

    async fn cycle_power(&mut self, why: &str, daemon_answers: bool) -> Result<(), Halt> {
        let (fleet, target, cancel) = (self.call.fleet, self.target, &self.call.watcher.cancel);
        let is_on = daemon_answers || !power::was_switched_off(fleet, target);
        self.require(Level::RESTART, why, if is_on { "cycle its power" } else { "switch it on" })?;
        if is_on {
            self.prepare(daemon_answers).await?;
        }
        if is_on && self.begin(Action::POWER_OFF, why) {
            let outcome = Controller::hold(fleet, target, cancel).await?.switch_off(self.request.force).await?;
            self.report.state = State::OFF;
            qemu::sever_link(target, "The board was switched off").await;
            self.came_of_it(said("It is switched off.", &outcome));
        }
        if self.begin(Action::POWER_ON, if is_on { "It was switched off." } else { why }) {
            // A cancel must not leave it off.
            let (never, least_off) = (CancellationToken::new(), duration(self.request.min_off_s));
            let outcome = Controller::hold(fleet, target, &never).await?.switch_on(Reset::Refuse, least_off).await?;
            self.came_of_it(said(if outcome.was_sent { "It is switched on." } else { "" }, &outcome));
        }
        Ok(())
    }
}

fn said(summary: &str, outcome: &power::Outcome) -> String {
    format!("{summary} {}", outcome.notes.join(" ")).trim().into()
}
