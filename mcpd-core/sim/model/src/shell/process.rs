//! The shell process: it reads lines, expands them, and steps each command to its end.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::command::{
    ERROR, FAIL, IncrementalCommand, RunningCommand, ShellOutcome, Streams, WARN, close_all, copy_chunk,
};
use super::line;
use super::sandbox::{self, GuestEnd, StandInGuest};
use crate::handles::OpenHandle;
use crate::machine::ShellStatus;
use crate::{FileHandle, IoErr, Lock, LockSharing, MachineModel, Result, names, rexx};

/// The signal bit of CTRL-C.
pub const BREAK_C: u32 = 0x1000;
/// The signal bit of CTRL-D.
pub const BREAK_D: u32 = 0x2000;
/// The signal bit of CTRL-F.
pub const BREAK_F: u32 = 0x8000;
/// The signal bits of CTRL-C to CTRL-F.
pub const BREAKS: u32 = 0xF000;

/// How deeply scripts can be nested. Backquotes may go twice as deep.
const MAX_NESTING: usize = 32;
/// The command path of a new shell.
const DEFAULT_PATH: [&[u8]; 2] = [b"C:", b"S:"];

/// What a shell starts with. It closes none of these, and makes its own copy of the lock.
#[derive(Clone, Copy, Debug)]
pub struct ShellSetup {
    /// Standard input.
    pub input: FileHandle,
    /// Standard output.
    pub output: FileHandle,
    /// Where errors go, if not to the output.
    pub error: Option<FileHandle>,
    /// The current directory.
    pub dir: Option<Lock>,
    /// The stack size for programs, in bytes.
    pub stack: u32,
}

/// An ELF file that the driver is to run. The handles and the lock remain the shell's.
#[derive(Clone, Debug)]
pub struct ElfProgram {
    /// The command as it was typed.
    pub name: Vec<u8>,
    /// The file's content.
    pub image: Vec<u8>,
    /// The argument string, ending in a newline.
    pub arguments: Vec<u8>,
    /// Standard input.
    pub input: FileHandle,
    /// Standard output.
    pub output: FileHandle,
    /// The error stream, if the shell has one.
    pub error: Option<FileHandle>,
    /// The current directory.
    pub dir: Lock,
    /// The minimum stack size, in bytes.
    pub stack: u32,
}

/// What the driver must do before it steps the shell again.
pub enum ShellStep {
    /// Nothing. A script may loop for ever, so let other threads use the machine between steps.
    Continue,
    /// Sleep until this time, or until there is a break to pass on. Stepping early is harmless.
    Sleep(Instant),
    /// Sleep until something else has used the machine, or there is a break to pass on.
    Blocked,
    /// Run this program, then call [`ShellProcess::program_ended`] or [`ShellProcess::program_refused`]. Breaks that arrive meanwhile
    /// go to the program.
    Run(ElfProgram),
    /// Run this guest of the SandboxVM stand-in. Then pass on the breaks that arrived, and call [`ShellProcess::guest_ended`].
    Guest(StandInGuest),
    /// Run this for `RX`, passing CTRL-C on, then call [`ShellProcess::script_ended`].
    Rexx(rexx::RexxLaunch),
    /// `Run` has made another shell: drive it too, at priority 0. It closes its own streams.
    Spawn(Box<ShellProcess>),
    /// The shell has ended, and has released all that it opened.
    Exited(ShellOutcome),
}

/// A script being run: the command text itself, a file, or a command in backquotes.
pub(super) struct ScriptFrame {
    pub lines: Vec<Vec<u8>>,
    /// The index of the next line to run.
    pub next: usize,
    streams: Streams,
    /// The files to close when the frame ends.
    pub opened: Vec<FileHandle>,
    /// The lowest return code that stops the script.
    pub fail_at: i32,
    /// For a command in backquotes, the line that waits for its output.
    substitution: Option<PendingSubstitution>,
}

/// A line that is waiting for the output of a command in backquotes.
struct PendingSubstitution {
    /// The text before the opening backquote, already expanded.
    before: Vec<u8>,
    /// The text after the closing backquote.
    after: Vec<u8>,
    /// The name of the pipe that collects the output.
    pipe: Vec<u8>,
}

/// What remains to be done for a command that has been started.
pub(super) enum CommandProgress {
    Done(ShellOutcome),
    Sleep(Instant),
    /// Copy each source in turn to its end.
    Pump {
        sources: VecDeque<FileHandle>,
        to: FileHandle,
    },
    /// Step a long-running built-in command.
    Incremental(Box<dyn IncrementalCommand>),
    /// Hand this program to the driver.
    Load(ElfProgram),
    /// Hand this ARexx script to the driver.
    Rexx(rexx::RexxLaunch),
    /// Wait until the driver reports the end of a program or an ARexx script.
    AwaitProgram,
    /// Run this text as a script, in a new frame.
    Script(Vec<u8>),
    /// Hand this new shell to the driver.
    Spawn(Box<ShellProcess>),
    /// Step the stand-in for SandboxVM.
    Sandbox(Box<sandbox::StandInRun>),
}

pub(super) const OK: CommandProgress = CommandProgress::Done(ShellOutcome { code: 0, io_err: 0 });
pub(super) const WARNING: CommandProgress = CommandProgress::Done(ShellOutcome { code: WARN, io_err: 0 });

/// One shell process. Step it until [`ShellStep::Exited`]; only then has it released its locks and files.
pub struct ShellProcess {
    /// Its process number: the lowest that was free at its start.
    number: i32,
    /// The scripts that are running, innermost last.
    pub(super) frames: Vec<ScriptFrame>,
    running: Option<(RunningCommand, CommandProgress)>,
    pub(super) dir: Lock,
    pub(super) stack: u32,
    /// The drawers that are searched for commands.
    pub(super) path: Vec<Vec<u8>>,
    /// The local variables, by case-folded name.
    pub(super) variables: HashMap<Vec<u8>, Vec<u8>>,
    /// The outcome of the latest command.
    pub(super) last: ShellOutcome,
    /// Whether CTRL-C or CTRL-D has arrived.
    is_interrupted: bool,
    /// The break signals that have not been passed to a stand-in for SandboxVM yet.
    signals: u32,
}

impl ShellProcess {
    /// Makes a shell that will run `commands`, one to a line.
    pub fn new(machine: &mut MachineModel, commands: &[u8], setup: ShellSetup) -> Result<Self> {
        let streams = Streams { input: setup.input, output: setup.output, error: setup.error };
        let dir = machine.lock(setup.dir, b"", LockSharing::Shared)?;
        let mut number = 1;
        while machine.shells.contains_key(&number) {
            number += 1;
        }
        machine.shells.insert(number, ShellStatus { command: None, stack: setup.stack });
        Ok(Self {
            number,
            dir,
            path: DEFAULT_PATH.map(Vec::from).into(),
            frames: vec![ScriptFrame::new(commands, streams, Vec::new())],
            running: None,
            stack: setup.stack,
            variables: HashMap::new(),
            last: ShellOutcome::default(),
            is_interrupted: false,
            signals: 0,
        })
    }

    /// Passes signals on. [`BREAK_C`] or [`BREAK_D`] ends the shell at its next step, with code 10 and `IoErr` 304.
    pub fn send_break(&mut self, signals: u32) {
        self.is_interrupted |= signals & (BREAK_C | BREAK_D) != 0;
        self.signals |= signals;
    }

    /// The break signals that the driver should pass on at present.
    pub fn wanted_signals(&self) -> u32 {
        if matches!(self.running, Some((_, CommandProgress::Sandbox(_)))) { BREAKS } else { BREAK_C | BREAK_D }
    }

    /// Reports the end of the guest from [`ShellStep::Guest`].
    pub fn guest_ended(&mut self, end: GuestEnd) {
        if let Some((_, CommandProgress::Sandbox(run))) = &mut self.running {
            run.guest_ended(end);
        }
    }

    /// Reports the result of the program from [`ShellStep::Run`].
    pub fn program_ended(&mut self, outcome: ShellOutcome) {
        if let Some((_, progress)) = &mut self.running {
            *progress = CommandProgress::Done(outcome);
        }
    }

    /// Sets a local variable, as a program can that runs in the shell's process.
    pub fn set_variable(&mut self, name: &[u8], value: Vec<u8>) {
        self.variables.insert(names::fold(name), value);
    }

    /// Reports the end of the script from [`ShellStep::Rexx`].
    pub fn script_ended(&mut self, machine: &mut MachineModel, ending: &rexx::RexxOutcome) {
        if ending.error != 0
            && let Some((command, _)) = &self.running
        {
            command.streams.report(machine, format!("Command returned {}/{}\n", ending.code, ending.error).as_bytes());
        }
        self.program_ended(ShellOutcome { code: ending.code, io_err: 0 });
    }

    /// Reports that the program from [`ShellStep::Run`] could not be loaded.
    pub fn program_refused(&mut self, machine: &mut MachineModel, error: IoErr) {
        if let Some((command, progress)) = &mut self.running {
            *progress = CommandProgress::Done(command.report_error(machine, error, ERROR));
        }
    }

    /// Advances the command in progress, or starts the next line. It never waits.
    pub fn step(&mut self, machine: &mut MachineModel) -> ShellStep {
        if let Some((command, progress)) = self.running.take() {
            return self.advance(machine, command, progress);
        }
        let Some(frame) = self.frames.last_mut() else {
            machine.unlock(self.dir);
            machine.shells.remove(&self.number);
            return ShellStep::Exited(self.last);
        };
        match frame.lines.get(frame.next).cloned() {
            None => return self.end_frame(machine),
            Some(_) if self.is_interrupted => self.stop_for_break(machine),
            Some(text) => {
                frame.next += 1;
                let text = line::expand_variables(line::without_comment(&text), |name| self.variable(machine, name));
                return self.interpret(machine, Vec::new(), &text);
            }
        }
        ShellStep::Continue
    }

    /// Records for `Status` what the shell is running.
    pub(super) fn publish_status(&self, machine: &mut MachineModel, command: Option<&[u8]>) {
        machine.shells.insert(self.number, ShellStatus { command: command.map(Vec::from), stack: self.stack });
    }

    /// The value of `$name`: a result of the latest command, a local variable, or a global one.
    fn variable(&self, machine: &mut MachineModel, name: &[u8]) -> Option<Vec<u8>> {
        match names::fold(name).as_slice() {
            b"RC" => Some(self.last.code.to_string().into()),
            b"RESULT2" => Some(self.last.io_err.to_string().into()),
            key => self.variables.get(key).cloned().or_else(|| machine.variable(name).ok()),
        }
    }

    /// Runs the line made of `expanded` and `rest`. If `rest` has a command in backquotes, that is started first, and
    /// the line is resumed when it ends.
    fn interpret(&mut self, machine: &mut MachineModel, mut expanded: Vec<u8>, rest: &[u8]) -> ShellStep {
        let Some(streams) = self.frames.last().map(|frame| frame.streams) else { return ShellStep::Continue };
        if let [before, inner, after] = rest.splitn(3, |&byte| byte == b'`').collect::<Vec<_>>()[..] {
            expanded.extend(before);
            self.start_substitution(machine, inner, streams, expanded, after);
            return ShellStep::Continue;
        }
        expanded.extend(rest);
        let mut command = RunningCommand { name: b"Shell".to_vec(), streams, opened: Vec::new() };
        let progress = match self.launch(machine, &mut command, &expanded) {
            Ok(Some(progress)) => progress,
            Ok(None) => return ShellStep::Continue,
            Err(error) => CommandProgress::Done(command.report_error(machine, error, ERROR)),
        };
        self.advance(machine, command, progress)
    }

    /// Starts a command in backquotes, with its output going to a pipe. `before` and `after` are the text around it.
    fn start_substitution(
        &mut self,
        machine: &mut MachineModel,
        command: &[u8],
        streams: Streams,
        before: Vec<u8>,
        after: &[u8],
    ) {
        // The names in `PIPE:` are folded to upper case, so no path can reach a pipe with a lower-case name.
        let pipe = format!("backquote {}", machine.next_handle()).into_bytes();
        let stream = machine.handlers.open_pipe(pipe.clone(), true);
        let output = machine.add_file(OpenHandle::Stream(stream));

        if self.frames.len() <= 2 * MAX_NESTING {
            let mut frame = ScriptFrame::new(command, Streams { output, ..streams }, vec![output]);
            frame.substitution = Some(PendingSubstitution { before, after: after.to_vec(), pipe });
            self.frames.push(frame);
        } else {
            close_all(machine, vec![output]);
            self.last = ShellOutcome { code: FAIL, io_err: IoErr::TOO_MANY_LEVELS.0 };
            self.abandon_frames();
        }
    }

    /// Does one step of a command, and stores what remains of it in `running`.
    fn advance(&mut self, machine: &mut MachineModel, command: RunningCommand, progress: CommandProgress) -> ShellStep {
        let (progress, step) = match progress {
            CommandProgress::Done(outcome) => {
                self.finish(machine, command, outcome);
                return ShellStep::Continue;
            }
            CommandProgress::Sleep(_) | CommandProgress::Pump { .. } | CommandProgress::Incremental(_)
                if self.is_interrupted =>
            {
                close_all(machine, command.opened);
                self.stop_for_break(machine);
                return ShellStep::Continue;
            }
            CommandProgress::Script(_) if self.frames.len() >= MAX_NESTING => (
                CommandProgress::Done(command.report_error(machine, IoErr::TOO_MANY_LEVELS, FAIL)),
                ShellStep::Continue,
            ),
            CommandProgress::Script(text) => {
                self.frames.push(ScriptFrame::new(&text, command.streams, command.opened));
                return ShellStep::Continue;
            }
            CommandProgress::Sleep(until) if Instant::now() < until => (progress, ShellStep::Sleep(until)),
            CommandProgress::Sleep(_) => (OK, ShellStep::Continue),
            CommandProgress::Pump { mut sources, to } => match copy_chunk(machine, &mut sources, to) {
                Ok(()) if sources.is_empty() => (OK, ShellStep::Continue),
                Ok(()) => (CommandProgress::Pump { sources, to }, ShellStep::Continue),
                Err(IoErr::WOULD_BLOCK) => (CommandProgress::Pump { sources, to }, ShellStep::Blocked),
                Err(error) => (CommandProgress::Done(command.report_error(machine, error, FAIL)), ShellStep::Continue),
            },
            CommandProgress::Incremental(mut work) => match work.step(machine, &command) {
                Ok(None) => (CommandProgress::Incremental(work), ShellStep::Continue),
                Ok(Some(outcome)) => (CommandProgress::Done(outcome), ShellStep::Continue),
                Err(error) => (CommandProgress::Done(command.report_error(machine, error, FAIL)), ShellStep::Continue),
            },
            CommandProgress::Load(program) => (CommandProgress::AwaitProgram, ShellStep::Run(program)),
            CommandProgress::Rexx(launch) => (CommandProgress::AwaitProgram, ShellStep::Rexx(launch)),
            CommandProgress::AwaitProgram => (progress, ShellStep::Blocked),
            CommandProgress::Sandbox(mut run) => match run.step(machine, &command, std::mem::take(&mut self.signals)) {
                ShellStep::Exited(outcome) => (CommandProgress::Done(outcome), ShellStep::Continue),
                step => (CommandProgress::Sandbox(run), step),
            },
            CommandProgress::Spawn(shell) => (OK, ShellStep::Spawn(shell)),
        };
        self.running = Some((command, progress));
        step
    }

    /// Ends a command, and stops its script if the return code reaches the fail limit.
    fn finish(&mut self, machine: &mut MachineModel, command: RunningCommand, outcome: ShellOutcome) {
        close_all(machine, command.opened);
        self.publish_status(machine, None);
        self.last = outcome;
        if let Some(frame) = self.frames.last_mut()
            && outcome.code >= frame.fail_at
            && frame.next < frame.lines.len()
        {
            frame.next = frame.lines.len();
            let text = format!(" failed returncode {}\n", outcome.code);
            frame.streams.report(machine, &[&command.name, text.as_bytes()].concat());
        }
    }

    /// Ends the innermost script. If it was a command in backquotes, resumes the line that waited for it.
    fn end_frame(&mut self, machine: &mut MachineModel) -> ShellStep {
        let Some(frame) = self.frames.pop() else { return ShellStep::Continue };
        let Some(PendingSubstitution { mut before, after, pipe }) = frame.substitution else {
            let script = RunningCommand { name: b"Execute".to_vec(), streams: frame.streams, opened: frame.opened };
            self.finish(machine, script, self.last);
            return ShellStep::Continue;
        };
        close_all(machine, frame.opened);
        let output = machine.handlers.drain_pipe(&pipe);
        if self.is_interrupted {
            self.stop_for_break(machine);
            return ShellStep::Continue;
        }
        before.extend(output.trim_ascii_end().iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        self.interpret(machine, before, &after)
    }

    /// Prints `***Break`, unless the latest command already ended with a break, and stops all scripts.
    fn stop_for_break(&mut self, machine: &mut MachineModel) {
        let outcome = ShellOutcome { code: ERROR, io_err: IoErr::BREAK.0 };
        if self.last != outcome
            && let Some(frame) = self.frames.first()
        {
            frame.streams.report(machine, b"***Break\n");
        }
        self.last = outcome;
        self.abandon_frames();
    }

    /// Skips the remaining lines of every script.
    fn abandon_frames(&mut self) {
        for frame in &mut self.frames {
            frame.next = frame.lines.len();
        }
    }
}

impl ScriptFrame {
    fn new(text: &[u8], streams: Streams, opened: Vec<FileHandle>) -> Self {
        let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        Self { lines: lines.map(Vec::from).collect(), next: 0, streams, opened, fail_at: ERROR, substitution: None }
    }
}
