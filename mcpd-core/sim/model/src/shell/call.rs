//! What a built-in command is given: its parsed arguments, its shell and its streams.

use super::command::{FAIL, RunningCommand, ShellOutcome, WARN, write_line};
use super::process::{CommandProgress, OK, ShellProcess};
use crate::{DosOpenMode, FileHandle, IoErr, Lock, MachineModel, Result, Template, Value};

/// One call of a built-in command, with its parsed arguments.
pub(super) struct BuiltinCall<'a> {
    pub shell: &'a mut ShellProcess,
    pub machine: &'a mut MachineModel,
    pub command: &'a mut RunningCommand,
    /// The shell's current directory.
    pub dir: Option<Lock>,
    /// The argument string as typed.
    pub line: &'a [u8],
    template: Template,
    values: Vec<Value>,
}

impl<'a> BuiltinCall<'a> {
    pub fn new(
        shell: &'a mut ShellProcess,
        machine: &'a mut MachineModel,
        command: &'a mut RunningCommand,
        template: &str,
        line: &'a [u8],
    ) -> Result<Self> {
        let template = Template::parse(template.as_bytes())?;
        Ok(Self { values: template.read(line)?, template, dir: Some(shell.dir), shell, machine, command, line })
    }

    fn value(&self, name: &str) -> &Value {
        self.template.position(name.as_bytes()).map_or(&Value::Absent, |at| &self.values[at])
    }

    /// Whether the option `name` was given.
    pub fn has(&self, name: &str) -> bool {
        *self.value(name) != Value::Absent
    }

    /// The text of an option, which is empty if it was not given.
    pub fn text(&self, name: &str) -> Vec<u8> {
        if let Value::Text(text) = self.value(name) { text.clone() } else { Vec::new() }
    }

    /// The values of a `/M` option.
    pub fn texts(&self, name: &str) -> Vec<Vec<u8>> {
        if let Value::Texts(texts) = self.value(name) { texts.clone() } else { Vec::new() }
    }

    pub fn number(&self, name: &str) -> Option<i32> {
        if let Value::Number(number) = self.value(name) { Some(*number) } else { None }
    }

    /// The command's output or, if the option is given, the new file that it names.
    pub fn output_or_file(&mut self, option: &str) -> Result<FileHandle> {
        if !self.has(option) {
            return Ok(self.command.streams.output);
        }
        let path = self.text(option);
        self.command.open(self.machine, self.shell.dir, &path, DosOpenMode::New)
    }

    /// Prints the parts as one line. It returns success, so a handler can end with it.
    pub fn print_line(&mut self, parts: &[&[u8]]) -> Result<CommandProgress> {
        write_line(self.machine, self.command.streams.output, parts).map(|()| OK)
    }

    /// Fails with a message that says more than the error's own text.
    pub fn fail(&mut self, message: &str, error: IoErr) -> Result<CommandProgress> {
        let line = [&self.command.name[..], b": ", message.as_bytes(), b"\n"].concat();
        self.command.streams.report(self.machine, &line);
        Ok(CommandProgress::Done(ShellOutcome { code: FAIL, io_err: error.0 }))
    }

    pub fn not_implemented(&mut self, what: &str) -> Result<CommandProgress> {
        self.fail(&format!("{what} is not implemented in this shell"), IoErr::NOT_IMPLEMENTED)
    }

    /// Prints the error, and ends the command with a warning.
    pub fn warn(&mut self, error: IoErr) -> Result<CommandProgress> {
        Ok(CommandProgress::Done(self.command.report_error(self.machine, error, WARN)))
    }
}
