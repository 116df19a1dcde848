//! Switching a board on and off.

use std::time::Duration;

use protocol::{Error, ErrorCode, Result};

use super::record::PowerState;
use super::shell::{ControllerShell, ReplyTimeouts};
use super::{Controller, ControllerOutcome, board, require_reply};
use crate::daemon;
use crate::daemon::{DaemonProbe, FlushOutcome};

/// What switching on may do to a board that is on already.
#[derive(Clone, Copy, PartialEq)]
pub enum ResetPolicy {
    /// Nothing: the command is sent only to a board that is known to be off.
    Refuse,
    /// Reset it, after flushing its volumes.
    Allow {
        /// Go on even if the flush fails.
        force: bool,
    },
}

impl Controller<'_> {
    /// Switches the board on, once it has been off for `min_off_time`. The command, `p`, resets a board that is on, so
    /// unless `reset` allows that, it is sent only to a board that is known to be off.
    pub async fn switch_on(mut self, reset: ResetPolicy, min_off_time: Duration) -> Result<ControllerOutcome> {
        if self.record.power == PowerState::Off {
            self.unless_cancelled(tokio::time::sleep(min_off_time.saturating_sub(self.record.age()))).await?;
        }
        let answer = self.ask_daemon().await?;
        let answers = answer.is_from_daemon();
        if reset == ResetPolicy::Refuse {
            if answers {
                let note = "The board is on already, so nothing was sent. Pass reset: true to power_on to reset it.";
                return Ok(ControllerOutcome { notes: vec![note.into()], ..ControllerOutcome::default() });
            }
            self.refuse_if_it_may_be_on(&answer)?;
        }
        let flush = if answers { Some(self.unless_cancelled(daemon::flush(self.target)).await?) } else { None };
        if let Some(flush) = &flush {
            flush.require_safe(self.target, reset == ResetPolicy::Allow { force: true }, "power_on")?;
        }
        let outcome = self.converse(move |shell, abandoned| {
            prepare(shell, answers)?;
            abandoned.check()?;
            // Record this before sending, in case the host is killed before the reply.
            shell.record.set_power(PowerState::InDoubt)?;
            switch(shell, "p", PowerState::On)
        });
        Ok(outcome.await?.after(flush))
    }

    fn refuse_if_it_may_be_on(&self, answer: &DaemonProbe) -> Result<()> {
        let is_on_the_network = match daemon::is_forwarded(self.target) {
            true => matches!(answer, DaemonProbe::Mute) && self.record.power != PowerState::Off,
            false => answer.shows_a_tcp_stack(),
        };
        let sign = match self.record.power {
            _ if board::has_printed(self.fleet, self.target, &self.record, board::POSSIBLY_ON_WINDOW) => {
                "its debug port has printed lately".into()
            }
            _ if is_on_the_network => "something answers at its address".into(),
            PowerState::InDoubt => "the last command to switch it got no reply".into(),
            PowerState::On => {
                format!("it was switched on or seen on {} s ago, and not off since", self.record.age().as_secs())
            }
            PowerState::Unknown => "nothing here has switched it off, so its state is unknown".into(),
            PowerState::Off => return Ok(()),
        };
        let name = &self.target.config.name;
        Err(Error::new(ErrorCode::IN_USE, format!("Nothing was sent, because it would reset {name} if that is on: {sign}"))
            .hint("It may be booting, so wait with fleet_wait_ready. If it hangs or is off after all, pass reset: true to power_on"))
    }

    /// Flushes the board's volumes and switches it off. With `force`, it goes on even if the flush fails.
    pub async fn switch_off(mut self, force: bool) -> Result<ControllerOutcome> {
        let answers = self.ask_daemon().await?.is_from_daemon();
        let flush = match answers {
            true => self.unless_cancelled(daemon::flush(self.target)).await?,
            false => FlushOutcome::unanswered(),
        };
        flush.require_safe(self.target, force, "power_off")?;
        let outcome = self.converse(move |shell, abandoned| {
            prepare(shell, answers)?;
            abandoned.check()?;
            // A board must be switched off even if that cannot be recorded.
            if shell.record.power != PowerState::Off {
                let _ = shell.record.set_power(PowerState::InDoubt);
            }
            switch(shell, "s", PowerState::Off)
        });
        Ok(outcome.await?.after(Some(flush)))
    }
}

/// Wakes the controller and stops any stream. A missing prompt or a stream that will not stop is ignored, so that
/// neither keeps the board from being switched.
fn prepare(shell: &mut ControllerShell<'_>, is_on: bool) -> Result<()> {
    shell.wake()?;
    if is_on && shell.record.may_be_streaming {
        let _ = shell.end_any_stream();
    }
    Ok(())
}

/// Sends `p` or `s`, and records the new power state once the controller has replied.
fn switch(shell: &mut ControllerShell<'_>, command: &str, power: PowerState) -> Result<ControllerOutcome> {
    let output = shell.ask(command, ReplyTimeouts::SWITCH).map_err(|error| Error::may_have_run(&error.message))?;
    let mut outcome = require_reply(command, output)?;
    if let Err(error) = shell.record.set_power(power) {
        outcome.notes.push(error.to_string());
    }
    Ok(outcome)
}

impl ControllerOutcome {
    /// Adds the result of the flush that came before the command, if there was one.
    fn after(mut self, flush: Option<FlushOutcome>) -> Self {
        let Some(flush) = flush else { return self };
        match flush.problem {
            Some(problem) => self.notes.push(format!("Not every volume was flushed first: {problem}.")),
            None => self.was_flushed = true,
        }
        self
    }
}
