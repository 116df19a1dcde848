//! The tools that type on a console and wait for what it prints.

use std::time::Duration;

use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use tokio::time::{Instant, sleep};

use super::parameters::{console, default_channel, seconds_up_to};
use crate::serial::{Keyboard, LogSearch, SearchStep, SerialConsole, text_of};
use crate::serial_log::RotatingLog;

const MAX_TEXT_CHARS: usize = 4096;
/// The most output in a result.
const MAX_OUTPUT_BYTES: u64 = 8192;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_LISTEN_S: u64 = 60;
/// The limit on `timeout_s` and `repeat_s`.
const MAX_WAIT_S: u64 = 600;
/// How long after its deadline a wait may go on searching what is already in the log.
const CATCH_UP_TIME: Duration = Duration::from_secs(10);
const NOT_TAKEN: &str = "The guest has not read all of the text yet. It may not be reading, or another call is typing.";

record! {
    pub struct TypeOnConsole {
        /// What to type: at most 4096 Latin-1 characters. A line break is sent as CR, and Ctrl-C is \u0003.
        text: String,
        /// End it with CR, unless it ends with a line break.
        enter: bool = true,
        /// How long to collect the answer; at most 60.
        listen_s: Millis = Millis(500),
        /// Only uboot: the controller is reached with power_shell.
        channel: String = default_channel(),
    }

    pub struct ConsoleTyped {
        /// The bytes that were sent.
        sent_bytes: u64,
        /// What was printed since.
        output: Inline<ConsoleOutput>,
    }

    pub struct WaitForPattern {
        /// A regular expression, in which ^ and $ match at each line.
        pattern: String,
        /// Take the pattern as plain text.
        literal: bool = false,
        /// Search from here, such as an earlier offset or next_offset. Without it, only what is printed from now on.
        offset: Option<u64> = None,
        /// How long to wait; at most 600.
        timeout_s: Millis = Millis(30_000),
        /// Text to type, with no CR added, unless the log has a match already.
        send: Option<String> = None,
        /// Type send again at this interval until there is a match. With 0 it is typed once.
        repeat_s: Millis = Millis(0),
        /// Must be true with send.
        confirm: bool = false,
        /// uboot for the debug port or a QEMU guest's console, mcu for the board's controller.
        channel: String = default_channel(),
    }

    pub struct PatternWaitResult {
        /// False if the time ran out, or serial_stop ended the recording.
        matched: bool,
        /// Where the match starts.
        match_offset: Option<u64>,
        /// How often send was typed.
        times_sent: u64,
        /// What was printed, up to the end of the match.
        output: Inline<ConsoleOutput>,
    }

    pub struct ConsoleOutput {
        /// The channel.
        channel: String,
        /// The output as Latin-1 text, cut to its last 8192 bytes.
        text: String,
        /// Whether the start is missing from text. serial_read has it, unless the log has dropped it.
        truncated: bool,
        /// Where the whole output starts in the log.
        offset: u64,
        /// Where it ends.
        next_offset: u64,
        /// Further information, if any.
        note: Option<String>,
    }
}

/// Encodes text as Latin-1, with CR for each line break. An Amiga ends a line at CR, and U-Boot would take the LF of a
/// CRLF as an empty line, which repeats the command.
fn keys(parameter: &str, text: &str) -> Result<Vec<u8>> {
    if text.is_empty() || text.chars().count() > MAX_TEXT_CHARS {
        return Err(Error::invalid(parameter, format!("`{parameter}` must have 1 to {MAX_TEXT_CHARS} characters")));
    }
    let latin1 = |character| {
        u8::try_from(character)
            .map_err(|_| Error::invalid(parameter, format!("{character:?} is not in Latin-1, so nothing was sent")))
    };
    text.replace("\r\n", "\r").replace('\n', "\r").chars().map(latin1).collect()
}

/// The log from `start` to `end`, for a reply. If that is too long, only its end is included.
fn output(
    console: &SerialConsole<'_>,
    log: &RotatingLog,
    start: u64,
    end: u64,
    note: Option<String>,
) -> Result<Inline<ConsoleOutput>> {
    let from = end.saturating_sub(MAX_OUTPUT_BYTES).max(start).min(end);
    let start = start.min(end);
    let mut excerpt = log.read(from, end - from)?;
    excerpt.bytes.truncate(end.saturating_sub(excerpt.offset) as usize);
    Ok(Inline(ConsoleOutput {
        channel: console.channel.name().into(),
        text: text_of(&excerpt.bytes),
        truncated: excerpt.offset > start,
        offset: start,
        next_offset: end,
        note,
    }))
}

impl HostTool for TypeOnConsole {
    type Reply = ConsoleTyped;
    const TITLE: &str = "serial.send";
    const DESCRIPTION: &str = "\
        Types on a board's debug port or a QEMU guest's console, such as a U-Boot command, and returns what is printed \
        within listen_s. It starts the recording. For a slow answer, pass the returned offset to serial_wait.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<ConsoleTyped> {
        let listening = seconds_up_to("listen_s", self.listen_s, MAX_LISTEN_S)?;
        let needs_enter = self.enter && !self.text.ends_with(['\r', '\n']);
        let mut bytes = if needs_enter && self.text.is_empty() { Vec::new() } else { keys("text", &self.text)? };
        if needs_enter {
            bytes.push(b'\r');
        }

        let console = console(call, &self.channel)?;
        let mut keyboard = console.keyboard().await?;
        let log = console.log();
        let start = log.end()?;
        keyboard.send(&bytes).await?;
        let is_taken = keyboard.finish().await;
        let note = if is_taken { None } else { Some(NOT_TAKEN.into()) };
        call.watcher.cancel.run_until_cancelled(sleep(listening)).await;
        Ok(ConsoleTyped { sent_bytes: bytes.len() as u64, output: output(&console, &log, start, log.end()?, note)? })
    }
}

/// The text that `serial_wait` types, and its schedule.
struct Typing<'a> {
    keyboard: Keyboard<'a>,
    keys: Vec<u8>,
    /// The time between repeats. Zero means that the text is typed once.
    interval: Duration,
    /// When to type next, or `None` if never again.
    due: Option<Instant>,
    /// How often the text has been typed.
    times: u64,
}

impl Typing<'_> {
    async fn type_if_due(&mut self) -> Result<()> {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            match self.keyboard.send(&self.keys).await {
                Ok(()) => self.times += 1,
                Err(error) if self.interval.is_zero() => return Err(error),
                // Retry at the next interval: the adapter may come back, or the guest may be about to start.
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

impl WaitForPattern {
    /// Validates `send` and `repeat_s`, and prepares the console for typing if there is anything to send.
    async fn typing<'a>(&self, console: &SerialConsole<'a>) -> Result<Option<Typing<'a>>> {
        let interval = seconds_up_to("repeat_s", self.repeat_s, MAX_WAIT_S)?;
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

impl HostTool for WaitForPattern {
    type Reply = PatternWaitResult;
    const TITLE: &str = "serial.wait";
    const DESCRIPTION: &str = "\
        Waits until a serial console prints a pattern, and returns the output up to there. It starts the recording. \
        To stop U-Boot's countdown, wait for its prompt with send: \" \" and repeat_s: 0.1 while the machine restarts.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();
    const WRITING_PARAMETERS: &[&str] = &["send"];

    async fn run(self, call: ToolContext<'_>) -> Result<PatternWaitResult> {
        let deadline = Instant::now() + seconds_up_to("timeout_s", self.timeout_s, MAX_WAIT_S)?;
        let mut search = LogSearch::new(&self.pattern, self.literal)?;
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
                SearchStep::Found(found) => break Some(found),
                SearchStep::Behind if Instant::now() < deadline + CATCH_UP_TIME => tokio::task::yield_now().await,
                _ if Instant::now() >= deadline || has_ended => break None,
                _ => {
                    if let Some(typing) = &mut typing {
                        typing.type_if_due().await?;
                    }
                    sleep(POLL_INTERVAL).await;
                    // A cable's recording can end. A guest may instead restart, and then has a new log.
                    has_ended = !console.is_guest() && !console.is_recorded();
                    let current_log = console.log();
                    if current_log != log {
                        log = current_log;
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
            None => console.progress().filter(|status| !status.is_connected).and_then(|status| status.last_error),
        };
        let end = found.as_ref().map_or(search.reached, |found| found.end);
        Ok(PatternWaitResult {
            matched: found.is_some(),
            match_offset: found.map(|found| found.start),
            times_sent,
            output: output(&console, &log, search.start, end, note)?,
        })
    }
}
