//! What a command's sender gets back: a return code, a result and variables.

use alloc::borrow::Cow;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::ffi::CStr;

use protocol::schema::FieldInfo;
use protocol::wire::{Blob, Unknown, WireError};
use protocol::{Error, ErrorCode, Record, Result};
use serde_json::Value;

use super::line::CommandOptions;
use super::results::{self, CommandWarning, DecodedReply};
use super::shell::{ShellAnswer, ShellVariable};
use super::terms::for_commands;
use super::words::excerpt;
use crate::base::return_codes::{RETURN_ERROR, RETURN_FAIL, RETURN_OK, RETURN_WARN};
use crate::base::{limits, text};
use crate::platform::{Command, CommandSender};
use crate::runtime::worker::{Context, Finish};

/// The first byte of a successful outcome. For a command, its return code and its result follow.
pub const SUCCEEDED: u8 = 0;
const LAST_ERROR: &str = "MCPD.LASTERROR";
const LAST_CODE: &str = "MCPD.LASTCODE";
/// A decoded reply takes about this many times its encoded size.
const DECODED_GROWTH: u64 = 24;

/// Builds the answer to one command.
pub struct CommandAnswer {
    command: Arc<dyn Command>,
    options: CommandOptions,
    /// The variables to send to `MCPd CALL`, which sets them itself. A script's variables are set at once.
    variables: Vec<ShellVariable>,
    /// Why the return code is to be `RETURN_WARN`.
    warning: Option<CommandWarning>,
    /// Whether setting one of a script's variables has failed.
    lacks_memory: bool,
    /// Whether the result is raw content, which the Shell has to print unchanged.
    is_data: bool,
    /// Buffers for the name of the variable that is being set, and for the C strings of its name and value.
    name: String,
    strings: Vec<u8>,
}

impl CommandAnswer {
    pub fn new(command: Arc<dyn Command>, options: CommandOptions) -> Self {
        Self {
            command,
            options,
            variables: Vec::new(),
            warning: None,
            lacks_memory: false,
            is_data: false,
            name: String::new(),
            strings: Vec::new(),
        }
    }

    pub fn sender(&self) -> CommandSender {
        self.command.sender()
    }

    /// Answers with a method's encoded reply, and with the `content` that its stream has sent.
    pub fn with_reply(
        mut self,
        context: &Context<'_>,
        fields: &'static [FieldInfo],
        reply: &[u8],
        content: Option<Vec<u8>>,
    ) -> Result<Finish> {
        let has_memory = context.need_memory(reply.len() as u64 * DECODED_GROWTH).is_ok();
        // A short reply is always decoded, since a command that frees memory must be able to report that it did.
        if !has_memory && reply.len() >= limits::SHORT_REPLY {
            return Err(no_memory());
        }

        let mut reply = DecodedReply::decode(fields, reply).map_err(unreadable)?;
        if let Some(Value::String(hint)) = reply.values.get_mut("hint") {
            *hint = for_commands(hint);
        }

        // The content is the result anyway, so `FIELD content` has nothing to select.
        if content.is_some() && self.options.field.as_ref().is_some_and(|field| field.eq_ignore_ascii_case("content")) {
            self.options.field = None;
        }
        self.is_data = content.is_some() && self.options.field.is_none();
        self.with_values(&reply, content)
    }

    /// Answers with a decoded reply, applying `STEM`, `FIELD` and `VAR`.
    ///
    /// Without `FIELD` the result is `content`, or else the reply as text.
    pub fn with_values(mut self, reply: &DecodedReply<'_>, content: Option<Vec<u8>>) -> Result<Finish> {
        self.warning = results::warning(&reply.values, self.options.awaits_end);
        let stem = self.options.stem.take();
        let wanted = self.options.field.take();

        let mut chosen = None;
        let mut visit = |tail: &str, value: &str| {
            if wanted.as_ref().is_some_and(|wanted| wanted.eq_ignore_ascii_case(tail)) {
                chosen = Some(self.encode(tail, value).into_owned());
            }
            if let Some(stem) = &stem {
                let value = self.encode(tail, value);
                self.set_variable(stem, tail, &value);
            }
        };
        if stem.is_some() || wanted.is_some() {
            reply.for_each(&mut visit).map_err(unreadable)?;
        }
        if let Some((stem, content)) = stem.as_ref().zip(content.as_ref()) {
            self.set_variable(stem, "CONTENT", content);
        }

        let mut result = match (chosen, wanted, content) {
            (Some(result), ..) | (None, None, Some(result)) => result,
            (None, Some(wanted), _) => {
                self.warning = Some(CommandWarning::new(
                    "no_field",
                    format!("The command ran, but has no field {}.", excerpt(&wanted)),
                ));
                Vec::new()
            }
            (None, None, None) if stem.is_some() && self.options.variable.is_none() => Vec::new(),
            (None, None, None) => self.encode("The result", &results::as_text(reply).map_err(unreadable)?).into_owned(),
        };

        if let Some(variable) = self.options.variable.take() {
            self.set_variable(&variable, "", &result);
            if self.sender() == CommandSender::Shell || result.len() > limits::REXX_STRING {
                result.clear();
            }
        }
        self.finish(result)
    }

    /// Builds the outcome that [`conclude`] sends to the command's sender.
    fn finish(mut self, result: Vec<u8>) -> Result<Finish> {
        if self.sender() == CommandSender::Script && result.len() > limits::REXX_STRING {
            let reason = format!("The result has more than {} characters. Use STEM.", limits::REXX_STRING);
            self.warning = Some(CommandWarning::new("truncated", reason));
        }
        let code = if self.warning.is_some() { RETURN_WARN } else { RETURN_OK };
        let CommandWarning { name, reason } = self.warning.take().unwrap_or_default();
        let result = match self.sender() {
            CommandSender::Script if self.lacks_memory => return Err(no_memory()),
            CommandSender::Script => {
                set_last_error(&*self.command, name, &reason);
                result
            }
            CommandSender::Shell => {
                ShellAnswer { code, result: Blob(result), reason, variables: self.variables, is_data: self.is_data }
                    .encode()
            }
        };
        Ok(Finish::Outcome([vec![SUCCEEDED, code as u8], result].concat()))
    }

    /// Converts a value to the Amiga's character set. One that cannot be converted stays in UTF-8, with a warning.
    fn encode<'a>(&mut self, name: &str, value: &'a str) -> Cow<'a, [u8]> {
        text::encode_borrowing(name, value).unwrap_or_else(|_| {
            self.warning.get_or_insert_with(|| {
                CommandWarning::new(
                    "utf8",
                    format!("{name} does not fit the Amiga's character set, and is left in UTF-8."),
                )
            });
            Cow::Borrowed(value.as_bytes())
        })
    }

    /// Sets one of the sender's variables. A value is cut, with a warning, at a NUL or at ARexx's length limit.
    fn set_variable(&mut self, stem: &str, tail: &str, value: &[u8]) {
        let Self { name, strings, .. } = self;
        name.clear();
        name.push_str(stem);
        name.push_str(tail);
        name.make_ascii_uppercase();
        let length = amiga_bulk::before_nul(&value[..value.len().min(limits::REXX_STRING)]).len();
        if length < value.len() {
            self.warning =
                Some(CommandWarning::new("truncated", format!("{name} was truncated to {length} characters.")));
        }
        let value = &value[..length];
        match self.command.sender() {
            CommandSender::Shell => {
                self.variables.push(ShellVariable { name: name.clone(), value: Blob(value.into()) })
            }
            // After the first failure, no more variables are set.
            CommandSender::Script if self.lacks_memory => {}
            CommandSender::Script => {
                strings.clear();
                if name.is_ascii() {
                    strings.extend_from_slice(name.as_bytes());
                } else {
                    strings.extend_from_slice(text::encode_for_display(name).as_bytes());
                }
                strings.push(0);
                let value_start = strings.len();
                strings.extend_from_slice(value);
                strings.push(0);
                let c_string = |start: usize| CStr::from_bytes_until_nul(&strings[start..]).unwrap_or_default();
                self.lacks_memory = !self.command.set_variable(c_string(0), c_string(value_start));
            }
        }
    }
}

fn unreadable(_: WireError) -> Error {
    Error::may_have_run("its reply cannot be read")
}

fn no_memory() -> Error {
    Error::new(ErrorCode::REPLY_TOO_LARGE, "The command ran, but there is no memory for its results")
        .hint("Ask for less")
}

/// Sets a script's `MCPD.LASTCODE` and `MCPD.LASTERROR`.
fn set_last_error(command: &dyn Command, code: &str, reason: &str) {
    for (name, value) in [(LAST_CODE, code), (LAST_ERROR, reason)] {
        command.set_variable(&text::encode_for_display(name), &text::encode_for_display(value));
    }
}

/// Answers a command with the encoded outcome of its work. This is quick enough to run in the hub.
pub fn conclude(command: &dyn Command, outcome: &[u8]) {
    match outcome {
        [SUCCEEDED, code, result @ ..] => command.answer(i32::from(*code), result),
        [_, error @ ..] => fail(command, &Error::decode(error, Unknown::Skip).unwrap_or_default()),
        [] => fail(command, &Error::default()),
    }
}

fn return_code_of(error: ErrorCode) -> i32 {
    let is_severe = [ErrorCode::UNKNOWN_METHOD, ErrorCode::INTERNAL, ErrorCode::BUSY].contains(&error);
    if is_severe { RETURN_FAIL } else { RETURN_ERROR }
}

/// Answers a command with an error.
pub fn fail(command: &dyn Command, error: &Error) {
    let code = return_code_of(error.code);
    let reason = Error { hint: error.hint.as_deref().map(for_commands), ..error.clone() }.to_string();
    match command.sender() {
        CommandSender::Script => {
            set_last_error(command, error.code.name(), &reason);
            command.answer(code, &[]);
        }
        CommandSender::Shell => command.answer(code, &ShellAnswer { code, reason, ..ShellAnswer::default() }.encode()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_daemon_is_a_failure_and_a_missing_file_an_error() {
        assert_eq!([ErrorCode::BUSY, ErrorCode::NOT_FOUND].map(return_code_of), [20, 10]);
    }
}
