//! Switching a board on and off.

use std::time::Duration;

use protocol::{Error, ErrorCode, Result};

use super::memory::Power;
use super::shell::{Pace, Shell};
use super::{Controller, Outcome, board, demand_reply};

impl Controller<'_> {
    /// `p` resets a board that is on, so unless that is meant, any sign of life holds it back.
    pub async fn switch_on(mut self, may_reset: bool, least_off: Duration) -> Result<Outcome> {
        if self.memory.power == Power::Off {
            self.unless_cancelled(tokio::time::sleep(least_off.saturating_sub(self.memory.age()))).await?;
        }
        let answers = self.daemon_answers().await?;
        if !may_reset {
            if answers {
                let note = "The board is on already, so nothing was sent. Pass reset: true to power_on to reset it.";
                return Ok(Outcome { notes: vec![note.into()], ..Outcome::default() });
            }
            self.refuse_if_it_may_be_on()?;
        }
        let flush = if answers { Some(self.unless_cancelled(board::flush(self.target)).await?) } else { None };
        let outcome = self.converse(move |shell, abandoned| {
            prepare(shell, answers)?;
            abandoned.check()?;
            // First, so that a host that is killed now cannot forget it.
            shell.memory.set_power(Power::On)?;
            switch(shell, "p")
        });
        Ok(outcome.await?.after(flush))
    }

    fn refuse_if_it_may_be_on(&self) -> Result<()> {
        let sign = match self.memory.power {
            _ if board::is_printing(self.fleet, self.target, &self.memory) => "its debug port has just printed".into(),
            Power::On => {
                format!("it was switched on or seen on {} s ago, and not off since", self.memory.age().as_secs())
            }
            Power::Off | Power::Unknown => return Ok(()),
        };
        let name = &self.target.config.name;
        Err(Error::new(ErrorCode::IN_USE, format!("Nothing was sent, because it would reset {name} if that is on: {sign}"))
            .hint("It may be booting, so wait with fleet_wait_ready. If it hangs or is off after all, pass reset: true to power_on"))
    }

    pub async fn switch_off(mut self) -> Result<Outcome> {
        let answers = self.daemon_answers().await?;
        let flush = match answers {
            true => self.unless_cancelled(board::flush(self.target)).await?,
            false => Err("the daemon does not answer".into()),
        };
        let outcome = self.converse(move |shell, abandoned| {
            prepare(shell, answers)?;
            abandoned.check()?;
            let noted = shell.memory.set_power(Power::Off);
            let mut outcome = switch(shell, "s")?;
            outcome.notes.extend(noted.err().map(|error| error.to_string()));
            Ok(outcome)
        });
        Ok(outcome.await?.after(Some(flush)))
    }
}

/// Neither a missing prompt nor a stream that will not end may keep a board from being switched.
fn prepare(shell: &mut Shell<'_>, is_on: bool) -> Result<()> {
    shell.wake()?;
    if is_on && shell.memory.may_be_streaming {
        let _ = shell.end_any_stream();
    }
    Ok(())
}

fn switch(shell: &mut Shell<'_>, command: &str) -> Result<Outcome> {
    demand_reply(command, shell.ask(command, Pace::SWITCH).map_err(|error| Error::may_have_run(&error.message))?)
}

impl Outcome {
    fn after(mut self, flush: Option<Result<(), String>>) -> Self {
        self.was_flushed = flush == Some(Ok(()));
        self.notes.extend(flush.and_then(Result::err).map(|why| format!("Not every volume was flushed first: {why}.")));
        self
    }
}
