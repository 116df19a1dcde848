//! Typing on a console, and waiting for what it prints.

use std::time::Duration;

use fleet_client::tool::{Call, HostTool};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use tokio::time::{Instant, sleep};

use super::parameters::{console, seconds_up_to, usual_channel};
use crate::serial::{Console, Keyboard, Search, Step, text_of};
use crate::serial_log::Log;

const LONGEST_TEXT: usize = 4096;
/// The most output in a result.
const SHOWN: u64 = 8192;
const POLL: Duration = Duration::from_millis(20);
const NOT_TAKEN: &str = "The guest has not read all of the text yet. It may not be reading, or another call is typing.";

record! {
    pub struct Type {
        /// What to type: at most 4096 Latin-1 characters. A line break is sent as CR, and Ctrl-C is \u0003.
        text: String,
        /// End it with CR, unless it ends with a line break.
        enter: bool = true,
        /// How long to collect the answer; at most 60.
        listen_s: Millis = Millis(500),
        /// Only uboot: the controller is reached with power_shell.
        channel: String = usual_channel(),
    }

    pub struct Typed {
        /// The bytes that were sent.
        sent_bytes: u64,
        /// What was printed since.
        output: Inline<Output>,
    }

    pub struct Wait {
        /// A regular expression, in which ^ and $ fit every line.
        pattern: String,
        /// Take the pattern as plain text.
        literal: bool = false,
        /// Search from here, such as an earlier offset or next_offset. Without it, only what is printed from now on.
        offset: Option<u64> = None,
        /// How long to wait; at most 600.
        timeout_s: Millis = Millis(30_000),
        /// Type this, with no CR added, unless the log has a match already.
        send: Option<String> = None,
        /// Type it again at this interval until there is a match. With 0 it is typed once.
        repeat_s: Millis = Millis(0),
        /// Must be true with send.
        confirm: bool = false,
        /// uboot for the debug port or a QEMU guest's console, mcu for the board's controller.
        channel: String = usual_channel(),
    }

    pub struct Waited {
        /// False if the time ran out, or serial_stop ended the recording.
        matched: bool,
        /// Where the match starts.
        match_offset: Option<u64>,
        /// How often send was typed.
        times_sent: u64,
        /// What was printed, up to the end of the match.
        output: Inline<Output>,
    }

    pub struct Output {
        /// The channel.
        channel: String,
        /// The output as Latin-1 text; of more than 8192 bytes, the end.
        text: String,
        /// Whether the start is missing from text. serial_read has it, unless the log has dropped it.
        truncated: bool,
        /// Where the whole output starts in the log.
        offset: u64,
        /// Where it ends.
        next_offset: u64,
        /// What else there is to know.
        note: Option<String>,
    }
}

/// An Amiga ends a line at CR, and U-Boot would take the LF of a CRLF for an order to repeat the command.
fn keys(parameter: &str, text: &str) -> Result<Vec<u8>> {
    if text.is_empty() || text.chars().count() > LONGEST_TEXT {
        return Err(Error::invalid(parameter, format!("`{parameter}` has from 1 to {LONGEST_TEXT} characters")));
    }
    let latin1 = |character| {
        u8::try_from(character)
            .map_err(|_| Error::invalid(parameter, format!("{character:?} is not in Latin-1, so nothing was sent")))
    };
    text.replace("\r\n", "\r").replace('\n', "\r").chars().map(latin1).collect()
}

fn output(console: &Console<'_>, log: &Log, start: u64, end: u64, note: Option<String>) -> Result<Inline<Output>> {
    let (start, from) = (start.min(end), end.saturating_sub(SHOWN).max(start).min(end));
    let mut excerpt = log.read(from, end - from)?;
    excerpt.bytes.truncate(end.saturating_sub(excerpt.offset) as usize);
    Ok(Inline(Output {
        channel: console.channel.name().into(),
        text: text_of(&excerpt.bytes),
        truncated: excerpt.offset > start,
        offset: start,
        next_offset: end,
        note,
    }))
}

impl HostTool for Type {
    type Reply = Typed;
    const TITLE: &str = "serial.send";
    const DESCRIPTION: &str = "\
        Types on a board's debug port or a QEMU guest's console, such as a U-Boot command, and returns what is printed \
        in the next moment. It starts the recording. For a slow answer, pass the returned offset to serial_wait.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: Call<'_>) -> Result<Typed> {
        let listening = seconds_up_to("listen_s", self.listen_s, 60)?;
        let needs_enter = self.enter && !self.text.ends_with(['\r', '\n']);
        let mut bytes = if needs_enter && self.text.is_empty() { Vec::new() } else { keys("text", &self.text)? };
        bytes.extend(needs_enter.then_some(b'\r'));
        let console = console(call, &self.channel)?;
        let (mut keyboard, log) = (console.keyboard().await?, console.log());
        let start = log.end()?;
        keyboard.send(&bytes).await?;
        let note = (!keyboard.finish().await).then(|| NOT_TAKEN.into());
        call.watcher.cancel.run_until_cancelled(sleep(listening)).await;
        Ok(Typed { sent_bytes: bytes.len() as u64, output: output(&console, &log, start, log.end()?, note)? })
    }
}

/// What a wait types, and when.
struct Typing<'a> {
    keyboard: Keyboard<'a>,
    keys: Vec<u8>,
    interval: Duration,
    due: Option<Instant>,
    times: u64,
}

impl Typing<'_> {
    async fn type_if_due(&mut self) -> Result<()> {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            match self.keyboard.send(&self.keys).await {
                Ok(()) => self.times += 1,
                Err(error) if self.interval.is_zero() => return Err(error),
                // An adapter may come back, and a guest may be about to start.
                Err(_) => {}
            }
            match self.interval.is_zero() {
                true => self.keyboard.end_input(),
                false => self.due = Some(Instant::now() + self.interval),
            }
        }
        Ok(())
    }
}

impl Wait {
    async fn typing<'a>(&self, console: &Console<'a>) -> Result<Option<Typing<'a>>> {
        let interval = seconds_up_to("repeat_s", self.repeat_s, 600)?;
        let keys = match &self.send {
            None if interval.is_zero() => return Ok(None),
            None => return Err(Error::invalid("repeat_s", "There is nothing to repeat").hint("Pass `send` too")),
            Some(_) if !self.confirm => {
                return Err(Error::invalid("confirm", "serial_wait needs confirmation to send")
                    .hint("Repeat the call with confirm: true if you mean it"));
            }
            Some(text) => keys("send", text)?,
        };
        Ok(Some(Typing { keyboard: console.keyboard().await?, keys, interval, due: Some(Instant::now()), times: 0 }))
    }
}

impl HostTool for Wait {
    type Reply = Waited;
    const TITLE: &str = "serial.wait";
    const DESCRIPTION: &str = "\
        Waits until a serial console prints a pattern, and returns the output up to there. It starts the recording. \
        To stop U-Boot's countdown, wait for its prompt with send: \" \" and repeat_s: 0.1 while the machine restarts.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();
    const WRITING_PARAMETERS: &[&str] = &["send"];

    async fn run(self, call: Call<'_>) -> Result<Waited> {
        let deadline = Instant::now() + seconds_up_to("timeout_s", self.timeout_s, 600)?;
        let mut search = Search::new(&self.pattern, self.literal)?;
        let console = console(call, &self.channel)?;
        let mut log = console.log();
        let end = log.end()?;
        if let Some(offset) = self.offset.filter(|offset| *offset > end) {
            return Err(Error::invalid("offset", format!("The log ends at {end}, before the offset {offset}"))
                .hint("After serial_clear or a new start of QEMU, offsets start at 0 again"));
        }
        search.start_at(self.offset.unwrap_or(end));
        let mut typing = self.typing(&console).await?;
        if !console.is_guest() {
            console.record(false).await?;
        }

        let mut has_ended = false;
        let found = loop {
            if call.watcher.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            // What is in the log gets searched even if there is no time to wait for more.
            match search.step(&log)? {
                Step::Found(found) => break Some(found),
                Step::Behind if Instant::now() < deadline + Duration::from_secs(10) => tokio::task::yield_now().await,
                _ if Instant::now() >= deadline || has_ended => break None,
                _ => {
                    if let Some(typing) = &mut typing {
                        typing.type_if_due().await?;
                    }
                    sleep(POLL).await;
                    // A guest may be about to start again, with a new log.
                    has_ended = !console.is_guest() && !console.is_recorded();
                    if std::mem::replace(&mut log, console.log()) != log {
                        search.start_at(0);
                    }
                }
            }
        };
        let times_sent = typing.as_ref().map_or(0, |typing| typing.times);
        let is_taken = match typing {
            Some(typing) if found.is_none() => typing.keyboard.finish().await,
            _ => true,
        };
        let note = match found {
            Some(_) => None,
            None if has_ended => Some("The recording ended.".into()),
            None if !console.is_recorded() => Some("No guest from qemu_start is running.".into()),
            None if !is_taken => Some(NOT_TAKEN.into()),
            None => console.progress().filter(|it| !it.is_connected).and_then(|it| it.last_error),
        };
        let end = found.as_ref().map_or(search.reached, |found| found.end);
        Ok(Waited {
            matched: found.is_some(),
            match_offset: found.map(|found| found.start),
            times_sent,
            output: output(&console, &log, search.start, end, note)?,
        })
    }
}
