//! The microcontroller (MCU) that switches the power of an X5000 or A1222, reached over its FTDI cable.
//!
//! Its command `p` switches the board on, `s` switches it off, and `q` toggles a stream of readings.
//!
//! It has three hazards. Any command but `p` and `s` wedges it while the board is off; `p` resets a board that is on;
//! and `q` stops the stream if it is running already. Every command goes through a [`Controller`], which guards against them.

mod board;
mod record;
mod shell;
mod stream;
mod switch;
pub(crate) mod tools;

use fleet_client::config::serial::CONTROLLER_BAUD;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

pub use self::board::was_switched_off;
use self::record::{PowerRecord, PowerState};
use self::shell::{ControllerOutput, ControllerShell, ReplyTimeouts};
pub use self::switch::ResetPolicy;
use crate::daemon::DaemonProbe;
use crate::serial::{CableTurn, SerialChannel};

/// The result of a command to the controller.
#[derive(Default)]
pub struct ControllerOutcome {
    /// What the controller printed.
    pub reply: Vec<u8>,
    /// Whether `reply` is truncated.
    pub is_cut: bool,
    /// Whether the command was sent.
    pub was_sent: bool,
    /// Whether the daemon flushed its volumes first.
    pub was_flushed: bool,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl From<ControllerOutput> for ControllerOutcome {
    fn from(output: ControllerOutput) -> Self {
        Self {
            reply: output.bytes,
            is_cut: output.is_cut || output.was_still_printing,
            was_sent: true,
            ..Self::default()
        }
    }
}

/// Exclusive use of the controller for one call. No other call or process can switch the board between this call's
/// checks and its command.
pub struct Controller<'a> {
    fleet: &'a Fleet,
    target: &'a FleetTarget,
    cancel: &'a CancellationToken,
    cable: CableTurn,
    record: PowerRecord,
}

/// Tells the thread at the cable that its call was cancelled or dropped, or that the host exits.
struct Abandoned([CancellationToken; 2]);

impl Abandoned {
    fn is_abandoned(&self) -> bool {
        self.0.iter().any(CancellationToken::is_cancelled)
    }

    /// Fails if the call was abandoned.
    fn check(&self) -> Result<()> {
        if self.is_abandoned() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

impl<'a> Controller<'a> {
    /// Waits for the cable to a board's controller, and holds it for this call.
    pub async fn hold(fleet: &'a Fleet, target: &'a FleetTarget, cancel: &'a CancellationToken) -> Result<Self> {
        let port = SerialChannel::Mcu.port(target)?;
        // At another speed even `p` arrives as an unknown command.
        if port.baud != CONTROLLER_BAUD {
            let problem =
                format!("The mcu channel has baud = {}, and the controller needs {CONTROLLER_BAUD}", port.baud);
            return Err(Error::new(ErrorCode::NOT_CAPABLE, problem)
                .hint(format!("Remove baud from [targets.{}.channels.mcu]", target.config.name)));
        }
        let cable = SerialChannel::Mcu.line(target).hold(port, cancel).await?;
        let record = PowerRecord::load(SerialChannel::Mcu.file(fleet, target, "json"), port);
        Ok(Self { fleet, target, cancel, cable, record })
    }

    /// Sends a command. The caller must make sure that it is not `p`, `s` or `q`.
    pub async fn query(mut self, command: &str, force: bool) -> Result<ControllerOutcome> {
        self.require_power(force).await?;
        let command = command.to_owned();
        self.converse(move |shell, abandoned| {
            require_prompt(shell)?;
            let mut found_stream = false;
            if shell.record.may_be_streaming {
                found_stream = shell.end_any_stream()?;
            }
            abandoned.check()?;
            let output = shell.ask(&command, ReplyTimeouts::QUERY)?;
            if output.was_still_printing {
                found_stream |= shell.end_any_stream()?;
            }
            let mut outcome = require_reply(&command, output)?;
            if found_stream {
                outcome.notes.push("The controller was streaming, and that is now switched off.".into());
            }
            Ok(outcome)
        })
        .await
    }

    /// Probes the daemon, and records that the board is on if it answers.
    async fn ask_daemon(&mut self) -> Result<DaemonProbe> {
        let answer = self.unless_cancelled(board::ask(self.target)).await?;
        if answer.is_from_daemon() && self.record.power != PowerState::On {
            // A failure to save is harmless here: the record only helps later calls.
            let _ = self.record.set_power(PowerState::On);
        }
        Ok(answer)
    }

    /// Runs `work` until it ends, the call is cancelled or the host exits.
    fn unless_cancelled<F: Future>(&self, work: F) -> impl Future<Output = Result<F::Output>> + use<'a, F> {
        let (cancel, closing) = (self.cancel, SerialChannel::Mcu.line(self.target).closing());
        async move {
            closing.run_until_cancelled(cancel.run_until_cancelled(work)).await.flatten().ok_or_else(Error::cancelled)
        }
    }

    /// Fails unless the board is on. Returns true if its daemon has proved that, and false if it rests on `force`.
    async fn require_power(&mut self, force: bool) -> Result<bool> {
        if self.ask_daemon().await?.is_from_daemon() {
            return Ok(true);
        }
        let name = &self.target.config.name;
        let is_printing = board::has_printed(self.fleet, self.target, &self.record, board::SURELY_ON_WINDOW);
        let (state, hint) = match self.record.power {
            PowerState::Off if !is_printing => {
                ("power_off has switched it off", "Call power_on first; force does not override this")
            }
            PowerState::InDoubt if !is_printing => (
                "the last command to switch it got no reply, so it may be off",
                "Call power_on with reset: true first; force does not override this",
            ),
            _ if force => return Ok(false),
            _ => ("its daemon does not answer, so it may be off", "Pass force: true if you can see that it is on"),
        };
        let message = format!(
            "Nothing was sent to {name}: {state}. This command would then wedge its controller until the mains is removed"
        );
        Err(Error::new(ErrorCode::UNREACHABLE, message).hint(hint))
    }

    /// Starts `talk` on a thread at once. It runs to its end even if the future is dropped, but can check for that.
    fn converse<F>(self, talk: F) -> impl Future<Output = Result<ControllerOutcome>> + use<F>
    where
        F: FnOnce(&mut ControllerShell<'_>, &Abandoned) -> Result<ControllerOutcome> + Send + 'static,
    {
        let Self { target, cancel, cable, record, .. } = self;
        // `closing` returns a child token: the host's exit cancels it, and so does `guard`, for this call only.
        let dropped = SerialChannel::Mcu.line(target).closing();
        let abandoned = Abandoned([cancel.clone(), dropped.clone()]);
        let guard = dropped.drop_guard();
        let talking = cable.finish_with(move |cable| talk(&mut ControllerShell { cable, record }, &abandoned));
        async move {
            let _guard = guard;
            talking.await
        }
    }
}

/// The hint for a controller that does not answer.
const IF_SILENT: &str = "\
    Check the port and the cable, whose black wire goes on pin 1. A wedged controller needs the mains removed for a minute";

fn require_prompt(shell: &mut ControllerShell<'_>) -> Result<()> {
    match shell.wake()? {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::UNREACHABLE, "The controller shows no prompt, so no command was sent")
            .hint(IF_SILENT)),
    }
}

fn require_reply(command: &str, output: ControllerOutput) -> Result<ControllerOutcome> {
    match output.bytes.is_empty() {
        false => Ok(output.into()),
        true => Err(Error::may_have_run(&format!("the controller did not answer {command:?}")).hint(IF_SILENT)),
    }
}
