//! `MCPd CALL`: the Shell's end of a command.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::wire::{Blob, Unknown};
use protocol::{Error, ErrorCode, Record, Result, record};

use super::line::{ParsedCommand, parse};
use super::relative::relative_paths;
use super::words::{Words, push_value};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{Console, ConsoleStream, Platform};

record! {
    /// What the daemon sends back. The two executables may be of different releases.
    pub struct ShellAnswer {
        /// The return code.
        code: i32,
        /// What to print, in the Amiga's character set.
        result: Blob,
        /// Why the code is not 0.
        reason: String,
        /// What STEM and VAR asked for.
        variables: Vec<ShellVariable>,
        /// Whether the result is the content of a file or the like, to which no end of line may be added.
        is_data: bool,
    }

    /// A local variable of the Shell.
    pub struct ShellVariable {
        /// Its name.
        name: String,
        /// Its value, in the Amiga's character set.
        value: Blob,
    }
}

/// The command in these arguments of `MCPd`, if they start with `CALL`.
pub fn command_in(arguments: &[u8]) -> Option<&[u8]> {
    let mut words = Words(arguments);
    let first = words.next().ok()??;
    words.skip_equals();
    let is_call = ["call", "--call"].iter().any(|keyword| first.text.eq_ignore_ascii_case(keyword));
    is_call.then(|| words.0.trim_ascii())
}

/// Appends `RELATIVETO` and this Shell's current drawer to the line, if the command has a relative path.
fn with_current_drawer(os: &dyn Platform, line: &[u8]) -> Result<Vec<u8>> {
    let mut extended = line.to_vec();
    if let Ok(ParsedCommand::Call { mut parameters, mut options, .. }) = parse(line)
        && !relative_paths(&mut parameters, &mut options).is_empty()
    {
        let here = Path::from_bytes(b"");
        let drawer = os.real_path(&here).or_cannot("find the current drawer", &here)?;
        let mut keyword = String::from(" RELATIVETO ");
        push_value(&mut keyword, &drawer.to_string());
        extended.extend(text::encode("RELATIVETO", &keyword)?);
    }
    Ok(extended)
}

/// Sends a command to the running daemon, sets the variables in its answer and prints the result. Returns the return
/// code.
pub fn call(os: &dyn Platform, console: &dyn Console, line: &[u8]) -> Result<i32> {
    let line = if line.is_empty() { b"HELP".into() } else { with_current_drawer(os, line)? };
    let answer = os.send_command(&line).ok_or_else(|| {
        Error::new(ErrorCode::UNREACHABLE, "MCPd is not running").hint("Start it, for example with Run MCPd")
    })?;
    let answer = ShellAnswer::decode(&answer, Unknown::Skip).map_err(|_| Error::may_have_run("no answer came back"))?;

    for ShellVariable { name, value } in &answer.variables {
        if !console.set_variable(&text::encode_for_display(name), &value.0) {
            return Err(Error::new(ErrorCode::FAILED, format!("The command ran, but {name} could not be set")));
        }
    }

    let mut result = answer.result.0;
    if !answer.is_data && result.last().is_some_and(|last| *last != b'\n') {
        result.push(b'\n');
    }
    console.write(ConsoleStream::Output, &result);
    if !answer.reason.is_empty() {
        let reason = text::encode_for_display(&format!("MCPd: {}\n", answer.reason));
        console.write(ConsoleStream::Errors, reason.as_bytes());
    }
    Ok(answer.code)
}
