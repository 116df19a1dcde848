//! The `power_` tools.

mod queries;

use std::time::Duration;

use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};

use super::{Controller, ControllerOutcome, ResetPolicy};
use crate::serial::tools::parameters::seconds_up_to;
use crate::serial::{SerialChannel, text_of};

const SWITCHING: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();
const DEFAULT_OFF_TIME: Millis = Millis(15_000);
const DEFAULT_WATCH_TIME: Duration = Duration::from_secs(2);
/// The limit on `min_off_s` and `watch_s`.
const MAX_WAIT_S: u64 = 30;
const MAX_COMMAND_BYTES: usize = 64;

pub fn all() -> Vec<Tool> {
    let own = [Tool::of::<On>(), Tool::of::<Off>(), Tool::of::<ToggleStream>(), Tool::of::<SendControllerCommand>()];
    own.into_iter().chain(queries::tools()).collect()
}

record! {
    pub struct On {
        /// Send the command even if the board is or may be on, which resets it.
        reset: bool = false,
        /// First wait until the board has been off this long since power_off; at most 30.
        min_off_s: Millis = DEFAULT_OFF_TIME,
        /// With reset, go on even if the daemon fails to flush a volume.
        force: bool = false,
    }

    pub struct Off {
        /// Go on even if the daemon fails to flush a volume.
        force: bool = false,
    }

    pub struct ToggleStream {
        /// How long to record the readings; at most 30. 0 means 2 s.
        watch_s: Millis = Millis(0),
        /// Go ahead although the daemon does not answer. If the board is off, this wedges its controller.
        force: bool = false,
    }

    pub struct SendControllerCommand {
        /// One line of at most 64 ASCII characters.
        cmd: String,
        /// Go ahead although the daemon does not answer. If the board is off, this wedges its controller.
        force: bool = false,
    }

    pub struct ControllerReply {
        /// The command for the controller.
        cmd: String,
        /// The serial port.
        port: String,
        /// Its speed.
        baud: u32,
        /// What the controller printed.
        reply: String,
        /// Its length in characters.
        reply_len: u64,
        /// Whether the controller printed more than 64 KiB, or still printed at the deadline.
        truncated: bool,
        /// Further information, if any.
        note: Option<String>,
    }

    pub struct Switched {
        /// The controller's answer.
        answer: Inline<ControllerReply>,
        /// False if the board was on already, so that nothing was sent.
        sent: bool,
        /// Whether every volume of the Amiga was flushed first.
        flushed: bool,
    }

    pub struct StreamRecorded {
        /// The controller's answer.
        answer: Inline<ControllerReply>,
        /// How long the readings were recorded.
        watch_s: Millis,
        /// The length of captured.
        captured_bytes: u64,
        /// The readings, the same as reply.
        captured: String,
    }
}

async fn controller(call: ToolContext<'_>) -> Result<Controller<'_>> {
    Controller::hold(call.fleet, call.target()?, &call.watcher.cancel).await
}

fn answer(call: ToolContext<'_>, command: &str, outcome: &ControllerOutcome) -> Result<ControllerReply> {
    let port = SerialChannel::Mcu.port(call.target()?)?;
    Ok(ControllerReply {
        cmd: command.into(),
        port: port.name.clone(),
        baud: port.baud,
        reply: text_of(&outcome.reply),
        reply_len: outcome.reply.len() as u64,
        truncated: outcome.is_cut,
        note: Some(outcome.notes.join(" ")).filter(|note| !note.is_empty()),
    })
}

fn switched(call: ToolContext<'_>, command: &str, outcome: &ControllerOutcome) -> Result<Switched> {
    Ok(Switched {
        answer: Inline(answer(call, command, outcome)?),
        sent: outcome.was_sent,
        flushed: outcome.was_flushed,
    })
}

impl HostTool for On {
    type Reply = Switched;
    const TITLE: &str = "power.on";
    const DESCRIPTION: &str = "\
        Switches a real board on, over the cable to its controller. The same command resets a board that is on, so it \
        is not sent unless the board is known to be off, or reset is true. Follow it with fleet_wait_ready.";
    const TRAITS: Traits = SWITCHING.restarting();

    async fn run(self, call: ToolContext<'_>) -> Result<Switched> {
        let min_off_time = seconds_up_to("min_off_s", self.min_off_s, MAX_WAIT_S)?;
        let reset = if self.reset { ResetPolicy::Allow { force: self.force } } else { ResetPolicy::Refuse };
        switched(call, "p", &controller(call).await?.switch_on(reset, min_off_time).await?)
    }
}

impl HostTool for Off {
    type Reply = Switched;
    const TITLE: &str = "power.off";
    const DESCRIPTION: &str = "\
        Switches a real board off, over the cable to its controller. If its daemon answers, its volumes are flushed \
        first, and it stays on if that fails. Running jobs are not waited for.";
    const TRAITS: Traits = SWITCHING.restarting();

    async fn run(self, call: ToolContext<'_>) -> Result<Switched> {
        switched(call, "s", &controller(call).await?.switch_off(self.force).await?)
    }
}

impl HostTool for ToggleStream {
    type Reply = StreamRecorded;
    const TITLE: &str = "power.toggle_stream";
    const DESCRIPTION: &str = "\
        Switches the controller's continuous sensor readings on, records them, and switches them off again. It is \
        refused while the board may be off.";
    const TRAITS: Traits = Traits::WRITE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<StreamRecorded> {
        let asked = seconds_up_to("watch_s", self.watch_s, MAX_WAIT_S)?;
        let duration = if asked.is_zero() { DEFAULT_WATCH_TIME } else { asked };
        let answer = answer(call, "q", &controller(call).await?.watch_stream(duration, self.force).await?)?;
        Ok(StreamRecorded {
            watch_s: Millis(duration.as_millis() as u64),
            captured_bytes: answer.reply_len,
            captured: answer.reply.clone(),
            answer: Inline(answer),
        })
    }
}

impl HostTool for SendControllerCommand {
    type Reply = ControllerReply;
    const TITLE: &str = "power.shell";
    const DESCRIPTION: &str = "\
        Sends one line to the board's controller. p, s and q are run as power_on, power_off and power_toggle_stream, \
        with their guards. Any other line is refused while the board may be off.";
    const TRAITS: Traits = SWITCHING;

    async fn run(self, call: ToolContext<'_>) -> Result<ControllerReply> {
        let command = self.cmd.trim();
        if !(1..=MAX_COMMAND_BYTES).contains(&command.len()) || !command.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            let message = format!("A command is one line of 1 to {MAX_COMMAND_BYTES} printable ASCII characters");
            return Err(Error::invalid("cmd", message).hint("Send each command in a call of its own"));
        }
        // The controller might take `P` or `p now` for `p`, which would get around the guards.
        let word = command.split(' ').next().unwrap_or_default().to_ascii_lowercase();
        if ["p", "s", "q"].contains(&word.as_str()) && word != command {
            return Err(Error::invalid("cmd", format!("The controller might take {command:?} for {word:?}"))
                .hint(format!("Send just {word} if you mean that")));
        }
        let controller = controller(call).await?;
        let outcome = match command {
            "p" => controller.switch_on(ResetPolicy::Refuse, Duration::from_millis(DEFAULT_OFF_TIME.0)).await,
            "s" => controller.switch_off(false).await,
            "q" => controller.watch_stream(DEFAULT_WATCH_TIME, self.force).await,
            _ => controller.query(command, self.force).await,
        };
        answer(call, command, &outcome?)
    }
}
