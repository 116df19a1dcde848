//! The shell process: it reads lines, expands them, and steps each command to its end.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::command::{Command, ERROR, FAIL, Outcome, Streams, WARN, Work, close_all, pump};
use super::line;
use super::sandbox::{self, Guest, GuestEnd};
use crate::handles::OpenFile;
use crate::machine::ShellStatus;
use crate::{Access, DosError, File, Lock, Machine, Result, names, rexx};

/// The signal bit of CTRL-C.
pub const BREAK_C: u32 = 0x1000;
/// The signal bit of CTRL-D.
pub const BREAK_D: u32 = 0x2000;
/// The signal bit of CTRL-F.
pub const BREAK_F: u32 = 0x8000;
/// The signal bits of CTRL-C to CTRL-F.
pub const BREAKS: u32 = 0xF000;

const MAX_NESTING: usize = 32;
/// The path of a new shell.
const DEFAULT_PATH: [&[u8]; 2] = [b"C:", b"S:"];

/// What a shell starts with. It closes none of these, and makes its own copy of the lock.
#[derive(Clone, Copy, Debug)]
pub struct ShellSetup {
    /// Standard input.
    pub input: File,
    /// Standard output.
    pub output: File,
    /// Where errors go, if not to the output.
    pub error: Option<File>,
    /// The current directory.
    pub dir: Option<Lock>,
    /// The stack size for programs, in bytes.
    pub stack: u32,
}

/// An ELF file that the driver is to run. The handles and the lock remain the shell's.
#[derive(Clone, Debug)]
pub struct Program {
    /// The command as it was typed.
    pub name: Vec<u8>,
    /// The file's content.
    pub image: Vec<u8>,
    /// The argument string, ending in a newline.
    pub arguments: Vec<u8>,
    /// Standard input.
    pub input: File,
    /// Standard output.
    pub output: File,
    /// The error stream, if the shell has one.
    pub error: Option<File>,
    /// The current directory.
    pub dir: Lock,
    /// The least stack size, in bytes.
    pub stack: u32,
}

/// What the driver does before it steps the shell again.
pub enum Step {
    /// Nothing. A script may spin, so let others have the machine.
    Continue,
    /// Sleep until then, or until there is a break to pass on. Stepping early is harmless.
    Sleep(Instant),
    /// Sleep until something else has used the machine, or there is a break to pass on.
    Blocked,
    /// Run this, then call [`Shell::program_ended`] or [`Shell::program_refused`]. Breaks meanwhile are the program's.
    Run(Program),
    /// Run this for the stand-in for SandboxVM. Then pass on the breaks that came, and call [`Shell::guest_ended`].
    Guest(Guest),
    /// Run this for `RX`, passing CTRL-C on, then call [`Shell::script_ended`].
    Rexx(rexx::Launch),
    /// `Run` has made another shell: drive it too, at priority 0. It closes its own streams.
    Spawn(Box<Shell>),
    /// The shell has ended, and has released all that it opened.
    Exited(Outcome),
}

/// A script being run: the command text itself, a file, or a command in backquotes.
pub(super) struct Frame {
    pub lines: Vec<Vec<u8>>,
    pub next: usize,
    streams: Streams,
    /// Closed when the frame ends.
    pub opened: Vec<File>,
    pub fail_at: i32,
    /// For a command in backquotes, the line that waits for its output.
    substitution: Option<Substitution>,
}

struct Substitution {
    before: Vec<u8>,
    after: Vec<u8>,
    pipe: Vec<u8>,
}

/// How a command goes on after its first step.
pub(super) enum Progress {
    Done(Outcome),
    Sleep(Instant),
    /// Copy each source in turn to its end.
    Pump {
        sources: VecDeque<File>,
        to: File,
    },
    Work(Box<dyn Work>),
    Load(Program),
    Rexx(rexx::Launch),
    AwaitProgram,
    Script(Vec<u8>),
    Spawn(Box<Shell>),
    Sandbox(Box<sandbox::Run>),
}

pub(super) const OK: Progress = Progress::Done(Outcome { code: 0, io_err: 0 });
pub(super) const WARNING: Progress = Progress::Done(Outcome { code: WARN, io_err: 0 });

/// One shell process. Step it until [`Step::Exited`]; only then has it released its locks and files.
pub struct Shell {
    /// Its process number: the lowest that was free at its start.
    number: i32,
    pub(super) frames: Vec<Frame>,
    running: Option<(Command, Progress)>,
    pub(super) dir: Lock,
    pub(super) stack: u32,
    /// The drawers that are searched for commands.
    pub(super) path: Vec<Vec<u8>>,
    /// Local variables, by folded name.
    pub(super) variables: HashMap<Vec<u8>, Vec<u8>>,
    pub(super) last: Outcome,
    broken: bool,
    /// The breaks that no stand-in for SandboxVM has seen yet.
    signals: u32,
}

impl Shell {
    /// Makes a shell that will run `commands`, one to a line.
    pub fn new(machine: &mut Machine, commands: &[u8], setup: ShellSetup) -> Result<Self> {
        let streams = Streams { input: setup.input, output: setup.output, error: setup.error };
        let dir = machine.lock(setup.dir, b"", Access::Shared)?;
        let mut number = 1;
        while machine.shells.contains_key(&number) {
            number += 1;
        }
        machine.shells.insert(number, ShellStatus { command: None, stack: setup.stack });
        Ok(Self {
            number,
            dir,
            path: DEFAULT_PATH.map(Vec::from).into(),
            frames: vec![Frame::new(commands, streams, Vec::new())],
            running: None,
            stack: setup.stack,
            variables: HashMap::new(),
            last: Outcome::default(),
            broken: false,
            signals: 0,
        })
    }

    /// Passes signals on. [`BREAK_C`] or [`BREAK_D`] ends the shell at its next step, with code 10 and `IoErr` 304.
    pub fn send_break(&mut self, signals: u32) {
        self.broken |= signals & (BREAK_C | BREAK_D) != 0;
        self.signals |= signals;
    }

    /// The signals to pass on now.
    pub fn wanted_signals(&self) -> u32 {
        if matches!(self.running, Some((_, Progress::Sandbox(_)))) { BREAKS } else { BREAK_C | BREAK_D }
    }

    /// Reports the end of the guest from [`Step::Guest`].
    pub fn guest_ended(&mut self, end: GuestEnd) {
        if let Some((_, Progress::Sandbox(run))) = &mut self.running {
            run.guest_ended(end);
        }
    }

    /// Reports the result of the program from [`Step::Run`].
    pub fn program_ended(&mut self, outcome: Outcome) {
        if let Some((_, progress)) = &mut self.running {
            *progress = Progress::Done(outcome);
        }
    }

    /// Sets a local variable, as a program can that runs in the shell's process.
    pub fn set_variable(&mut self, name: &[u8], value: Vec<u8>) {
        self.variables.insert(names::fold(name), value);
    }

    /// Reports the end of the script from [`Step::Rexx`].
    pub fn script_ended(&mut self, machine: &mut Machine, ending: &rexx::Ending) {
        if let Some((command, _)) = self.running.as_ref().filter(|_| ending.error != 0) {
            command.streams.report(machine, format!("Command returned {}/{}\n", ending.code, ending.error).as_bytes());
        }
        self.program_ended(Outcome { code: ending.code, io_err: 0 });
    }

    /// Reports that the program from [`Step::Run`] could not be loaded.
    pub fn program_refused(&mut self, machine: &mut Machine, error: DosError) {
        if let Some((command, progress)) = &mut self.running {
            *progress = Progress::Done(command.complain(machine, error, ERROR));
        }
    }

    /// Does a short piece of work.
    pub fn step(&mut self, machine: &mut Machine) -> Step {
        if let Some((command, progress)) = self.running.take() {
            return self.advance(machine, command, progress);
        }
        let Some(frame) = self.frames.last_mut() else {
            machine.unlock(self.dir);
            machine.shells.remove(&self.number);
            return Step::Exited(self.last);
        };
        match frame.lines.get(frame.next).cloned() {
            None => return self.end_frame(machine),
            Some(_) if self.broken => self.stop_for_break(machine),
            Some(text) => {
                frame.next += 1;
                let text = line::expand_variables(line::without_comment(&text), |name| self.variable(machine, name));
                return self.interpret(machine, Vec::new(), &text);
            }
        }
        Step::Continue
    }

    /// Records for `Status` what the shell is running.
    pub(super) fn publish_status(&self, machine: &mut Machine, command: Option<&[u8]>) {
        machine.shells.insert(self.number, ShellStatus { command: command.map(Vec::from), stack: self.stack });
    }

    fn variable(&self, machine: &mut Machine, name: &[u8]) -> Option<Vec<u8>> {
        match names::fold(name).as_slice() {
            b"RC" => Some(self.last.code.to_string().into()),
            b"RESULT2" => Some(self.last.io_err.to_string().into()),
            key => self.variables.get(key).cloned().or_else(|| machine.variable(name).ok()),
        }
    }

    /// Runs a line once the backquotes in its `rest` have been replaced.
    fn interpret(&mut self, machine: &mut Machine, mut done: Vec<u8>, rest: &[u8]) -> Step {
        let Some(streams) = self.frames.last().map(|frame| frame.streams) else { return Step::Continue };
        if let [before, inner, after] = rest.splitn(3, |&byte| byte == b'`').collect::<Vec<_>>()[..] {
            done.extend(before);
            // Names of real pipes are folded, so one in lower case is private.
            let pipe = format!("backquote {}", machine.next_handle()).into_bytes();
            let stream = machine.handlers.open_pipe(pipe.clone(), true);
            let output = machine.add_file(OpenFile::Stream(stream));
            let substitution = Some(Substitution { before: done, after: after.to_vec(), pipe });
            if self.frames.len() <= 2 * MAX_NESTING {
                self.frames
                    .push(Frame { substitution, ..Frame::new(inner, Streams { output, ..streams }, vec![output]) });
            } else {
                close_all(machine, vec![output]);
                self.last = Outcome { code: FAIL, io_err: DosError::TOO_MANY_LEVELS.0 };
                self.abandon_frames();
            }
            return Step::Continue;
        }
        done.extend(rest);
        let mut command = Command { name: b"Shell".to_vec(), streams, opened: Vec::new() };
        let progress = match self.launch(machine, &mut command, &done) {
            Ok(Some(progress)) => progress,
            Ok(None) => return Step::Continue,
            Err(error) => Progress::Done(command.complain(machine, error, ERROR)),
        };
        self.advance(machine, command, progress)
    }

    fn advance(&mut self, machine: &mut Machine, command: Command, progress: Progress) -> Step {
        let (progress, step) = match progress {
            Progress::Done(outcome) => {
                self.finish(machine, command, outcome);
                return Step::Continue;
            }
            Progress::Sleep(_) | Progress::Pump { .. } | Progress::Work(_) if self.broken => {
                close_all(machine, command.opened);
                self.stop_for_break(machine);
                return Step::Continue;
            }
            Progress::Script(_) if self.frames.len() >= MAX_NESTING => {
                (Progress::Done(command.complain(machine, DosError::TOO_MANY_LEVELS, FAIL)), Step::Continue)
            }
            Progress::Script(text) => {
                self.frames.push(Frame::new(&text, command.streams, command.opened));
                return Step::Continue;
            }
            Progress::Sleep(until) if Instant::now() < until => (progress, Step::Sleep(until)),
            Progress::Sleep(_) => (OK, Step::Continue),
            Progress::Pump { mut sources, to } => match pump(machine, &mut sources, to) {
                Ok(()) if sources.is_empty() => (OK, Step::Continue),
                Ok(()) => (Progress::Pump { sources, to }, Step::Continue),
                Err(DosError::WOULD_BLOCK) => (Progress::Pump { sources, to }, Step::Blocked),
                Err(error) => (Progress::Done(command.complain(machine, error, FAIL)), Step::Continue),
            },
            Progress::Work(mut work) => match work.step(machine, &command) {
                Ok(None) => (Progress::Work(work), Step::Continue),
                Ok(Some(outcome)) => (Progress::Done(outcome), Step::Continue),
                Err(error) => (Progress::Done(command.complain(machine, error, FAIL)), Step::Continue),
            },
            Progress::Load(program) => (Progress::AwaitProgram, Step::Run(program)),
            Progress::Rexx(launch) => (Progress::AwaitProgram, Step::Rexx(launch)),
            Progress::AwaitProgram => (progress, Step::Blocked),
            Progress::Sandbox(mut run) => match run.step(machine, &command, std::mem::take(&mut self.signals)) {
                Step::Exited(outcome) => (Progress::Done(outcome), Step::Continue),
                step => (Progress::Sandbox(run), step),
            },
            Progress::Spawn(shell) => (OK, Step::Spawn(shell)),
        };
        self.running = Some((command, progress));
        step
    }

    fn finish(&mut self, machine: &mut Machine, command: Command, outcome: Outcome) {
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

    fn end_frame(&mut self, machine: &mut Machine) -> Step {
        let Some(frame) = self.frames.pop() else { return Step::Continue };
        let Some(Substitution { mut before, after, pipe }) = frame.substitution else {
            let script = Command { name: b"Execute".to_vec(), streams: frame.streams, opened: frame.opened };
            self.finish(machine, script, self.last);
            return Step::Continue;
        };
        close_all(machine, frame.opened);
        let output = machine.handlers.drain_pipe(&pipe);
        if self.broken {
            self.stop_for_break(machine);
            return Step::Continue;
        }
        before.extend(output.trim_ascii_end().iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        self.interpret(machine, before, &after)
    }

    fn stop_for_break(&mut self, machine: &mut Machine) {
        let broken = Outcome { code: ERROR, io_err: DosError::BREAK.0 };
        if let Some(frame) = self.frames.first().filter(|_| self.last != broken) {
            frame.streams.report(machine, b"***Break\n");
        }
        self.last = broken;
        self.abandon_frames();
    }

    fn abandon_frames(&mut self) {
        for frame in &mut self.frames {
            frame.next = frame.lines.len();
        }
    }
}

impl Frame {
    fn new(text: &[u8], streams: Streams, opened: Vec<File>) -> Self {
        let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        Self { lines: lines.map(Vec::from).collect(), next: 0, streams, opened, fail_at: ERROR, substitution: None }
    }
}
