//! Starts the command on a line: applies its redirections, then runs a built-in command, a script or a program.

use std::io::SeekFrom;

use super::builtins;
use super::call::BuiltinCall;
use super::command::{ERROR, FAIL, RunningCommand, ShellOutcome};
use super::line::{self, Redirect};
use super::process::{CommandProgress, ElfProgram, ShellProcess};
use super::sandbox::{self, SandboxStandIn};
use crate::{DosOpenMode, IoErr, MachineModel, Result, Template, Value, names, protection};

const MAX_LINE: usize = 64 << 10;
const MAX_SCRIPT: u64 = 1 << 20;
const MAX_PROGRAM: u64 = 64 << 20;

impl ShellProcess {
    /// Starts the command on a line, if it has one.
    pub(super) fn launch(
        &mut self,
        machine: &mut MachineModel,
        command: &mut RunningCommand,
        text: &[u8],
    ) -> Result<Option<CommandProgress>> {
        if text.len() > MAX_LINE {
            return Err(IoErr::LINE_TOO_LONG);
        }
        let Some(line) = line::split(text)? else { return Ok(None) };
        command.name = line.name;
        self.publish_status(machine, Some(&command.name));
        for (redirect, path) in line.redirections {
            self.redirect(machine, command, redirect, &path)?;
        }

        if let Some(builtin) = builtins::find(&command.name) {
            let progress = BuiltinCall::new(self, machine, command, &builtin.template(), &line.arguments)
                .and_then(|mut call| builtin.run(&mut call))
                .unwrap_or_else(|error| CommandProgress::Done(command.report_error(machine, error, FAIL)));
            return Ok(Some(progress));
        }
        self.launch_file(machine, command, &line.arguments).map(Some)
    }

    /// Opens `path`, and makes it one of the command's streams.
    fn redirect(
        &self,
        machine: &mut MachineModel,
        command: &mut RunningCommand,
        redirect: Redirect,
        path: &[u8],
    ) -> Result<()> {
        let mode = match redirect {
            Redirect::ErrorToOutput => {
                command.streams.error = Some(command.streams.output);
                return Ok(());
            }
            Redirect::Input => DosOpenMode::Old,
            Redirect::Output | Redirect::Error => DosOpenMode::New,
            Redirect::Append | Redirect::ErrorAppend => DosOpenMode::ReadWrite,
        };
        let file = command.open(machine, self.dir, path, mode)?;
        if mode == DosOpenMode::ReadWrite && machine.examine_file(file).is_ok() {
            machine.seek(file, SeekFrom::End(0))?;
        }
        match redirect {
            Redirect::Input => command.streams.input = file,
            Redirect::Output | Redirect::Append => command.streams.output = file,
            _ => command.streams.error = Some(file),
        }
        Ok(())
    }

    /// Starts a command that is not built in: a script, the stand-in for SandboxVM, or a program for the driver to run.
    fn launch_file(
        &mut self,
        machine: &mut MachineModel,
        command: &RunningCommand,
        arguments: &[u8],
    ) -> Result<CommandProgress> {
        let Some((path, info)) = self.find_commands(machine, &command.name).next() else {
            command.streams.report(machine, &[&command.name[..], b": Unknown command\n"].concat());
            return Ok(CommandProgress::Done(ShellOutcome { code: ERROR, io_err: IoErr::OBJECT_NOT_FOUND.0 }));
        };
        if info.protection & protection::SCRIPT != 0 {
            return self.load_script(machine, &path, arguments);
        }
        if info.protection & protection::NO_EXECUTE != 0 {
            return Err(IoErr::NOT_EXECUTABLE);
        }

        let image = machine.read_file(Some(self.dir), &path, MAX_PROGRAM)?;
        if !image.starts_with(b"\x7fELF") {
            return Err(IoErr::NOT_EXECUTABLE);
        }
        if let Some(version) = SandboxStandIn::of(&image) {
            return Ok(match sandbox::StandInRun::new(version, machine, arguments, self.dir, self.stack) {
                Ok(run) => CommandProgress::Sandbox(Box::new(run)),
                Err(text) => {
                    command.streams.report(machine, text);
                    CommandProgress::Done(ShellOutcome { code: FAIL, io_err: 0 })
                }
            });
        }
        Ok(CommandProgress::Load(ElfProgram {
            name: command.name.clone(),
            image,
            arguments: [arguments, b"\n"].concat(),
            input: command.streams.input,
            output: command.streams.output,
            error: command.streams.error,
            dir: self.dir,
            stack: self.stack,
        }))
    }

    /// Reads a script, obeys its `.KEY`, `.BRA` and `.KET` lines, and substitutes its arguments.
    pub(super) fn load_script(
        &self,
        machine: &mut MachineModel,
        path: &[u8],
        arguments: &[u8],
    ) -> Result<CommandProgress> {
        let text = machine.read_file(Some(self.dir), path, MAX_SCRIPT)?;
        let (mut bra, mut ket) = (b'<', b'>');
        let mut keys = None;
        let mut script = Vec::new();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let (word, rest) = line.split_at(line.iter().take_while(|byte| !byte.is_ascii_whitespace()).count());
            match (names::fold(word).as_slice(), rest.trim_ascii(), &keys) {
                (b".KEY" | b".K", template, _) => {
                    let template = Template::parse(template)?;
                    keys = Some(ScriptArguments { values: template.read(arguments)?, template });
                }
                (b".BRA", &[byte], _) => bra = byte,
                (b".KET", &[byte], _) => ket = byte,
                (_, _, None) => script.extend(line),
                (_, _, Some(keys)) => script.extend(keys.substitute(line, bra, ket)),
            }
            if script.len() as u64 > MAX_SCRIPT {
                return Err(IoErr::OBJECT_TOO_LARGE);
            }
        }
        Ok(CommandProgress::Script(script))
    }
}

/// The template from a script's `.KEY` line, and the values that the caller gave for it.
struct ScriptArguments {
    template: Template,
    values: Vec<Value>,
}

impl ScriptArguments {
    /// Replaces each option name between `bra` and `ket` with its value. An unknown name stays as it is.
    fn substitute(&self, line: &[u8], bra: u8, ket: u8) -> Vec<u8> {
        let mut pieces = line.split(|&byte| byte == bra);
        let mut result = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            if let Some(end) = piece.iter().position(|&byte| byte == ket)
                && let Some(at) = self.template.position(&piece[..end])
            {
                result.extend(argument_text(&self.values[at], &piece[..end]));
                result.extend(&piece[end + 1..]);
            } else {
                result.push(bra);
                result.extend(piece);
            }
        }
        result
    }
}

/// The text that replaces the option `name` in a script.
fn argument_text(value: &Value, name: &[u8]) -> Vec<u8> {
    match value {
        Value::Absent => Vec::new(),
        Value::Switch => name.to_vec(),
        Value::Text(text) => text.clone(),
        Value::Number(number) => number.to_string().into(),
        Value::Texts(texts) => texts.join(&b' '),
        Value::Numbers(numbers) => numbers.iter().map(i32::to_string).collect::<Vec<_>>().join(" ").into(),
    }
}
