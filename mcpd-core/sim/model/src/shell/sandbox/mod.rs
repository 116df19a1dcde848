//! A stand-in for SandboxVM, made from what is known of its options, return codes, files and log lines.
//!
//! The shell takes a file with the marker for that program. The driver runs each PowerPC guest; any other is a script.

mod arguments;
mod report;

use std::time::{Duration, Instant};

use self::arguments::Arguments;
use crate::kernel::Exception;
use crate::shell::command::{Command, FAIL, Outcome, close_all};
use crate::shell::process::{BREAK_C, BREAK_F, Program, Shell, ShellSetup, Step};
use crate::{Board, DosError, File, Lock, Machine, OpenMode, Result};

const MARKER: &[u8] = b"\x7fELF stand-in for SandboxVM\n";
const MAX_GUEST: u64 = 64 << 20;
const USAGE: &[u8] =
    b"usage: sandboxvm -m MB -w MB -n NAME [-x LIBRARY]... [-T SECONDS] [-r] [-t TEST] GUEST... [-- ARG...]\n";
/// Return codes of version 1.1.
const TRAPPED: i32 = 50;
const ABORTED: i32 = 51;
const TIMED_OUT: i32 = 52;
const HIGHEST: i32 = 127;
const BLOCKED_POLL: Duration = Duration::from_millis(50);

/// Which stand-in a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StandIn {
    /// Version 1.1, with its return codes, `-T` and CTRL-F; or else 1.0.
    pub aborts: bool,
    /// A trap report shows only after the debug buffer has been printed twice more.
    pub reports_late: bool,
}

impl StandIn {
    /// Version 1.0.
    pub const V1_0: Self = Self { aborts: false, reports_late: false };
    /// Version 1.1.
    pub const V1_1: Self = Self { aborts: true, reports_late: false };

    /// The content of its file. Any other content is no stand-in, so one that is cut short is a broken program.
    pub fn file(self) -> Vec<u8> {
        let late = if self.reports_late { "reports late\n" } else { "" };
        [MARKER, format!("$VER: sandboxvm 1.{} (stand-in)\n{late}", u8::from(self.aborts)).as_bytes()].concat()
    }

    pub(super) fn of(file: &[u8]) -> Option<Self> {
        let all = [false, true].map(|aborts| [false, true].map(|reports_late| Self { aborts, reports_late }));
        all.into_iter().flatten().find(|it| it.file() == file)
    }
}

/// A PowerPC program to run inside the stand-in. The driver passes break signals on to it.
pub struct Guest {
    /// The program.
    pub program: Program,
    /// Libraries that do not open for it.
    pub denied: Vec<Vec<u8>>,
    /// When to end it by force.
    pub deadline: Option<Instant>,
    /// The signals that end it by force.
    pub abort_signals: u32,
}

/// How a [`Guest`] ended.
pub enum GuestEnd {
    /// With this code.
    Returned(i32),
    /// It was ended at this exception.
    Trapped(Box<Exception>),
    /// It was ended by force.
    Stopped,
    /// It could not be loaded.
    Refused(DosError),
}

enum Stage {
    Between,
    /// With the trap that the script is to end in.
    Script(Box<Shell>, Option<Box<Exception>>),
    AwaitGuest,
    Ended(GuestEnd),
}

/// One process of the stand-in.
pub(super) struct Run {
    version: StandIn,
    arguments: Arguments,
    dir: Lock,
    stack: u32,
    deadline: Option<Instant>,
    /// All that it has had.
    signals: u32,
    index: usize,
    stage: Stage,
    captures: Vec<File>,
    code: i32,
    has_trapped: bool,
}

impl Run {
    /// Fails with the text to print.
    pub fn new(
        version: StandIn,
        machine: &Machine,
        line: &[u8],
        dir: Lock,
        stack: u32,
    ) -> std::result::Result<Self, &'static [u8]> {
        let arguments = Arguments::parse(line).filter(|it| version.aborts || it.seconds.is_none()).ok_or(USAGE)?;
        if machine.hardware().board == Board::Pegasos2 {
            return Err(b"sandboxvm: this machine has no ExtMem\n");
        }
        let deadline = arguments.seconds.and_then(|it| Instant::now().checked_add(Duration::from_secs(it.into())));
        let (signals, index, stage, captures, code, has_trapped) = (0, 0, Stage::Between, Vec::new(), 0, false);
        Ok(Self { version, arguments, dir, stack, deadline, signals, index, stage, captures, code, has_trapped })
    }

    pub fn guest_ended(&mut self, end: GuestEnd) {
        self.stage = Stage::Ended(end);
    }

    fn abort_signals(&self) -> u32 {
        if self.version.aborts { BREAK_F } else { 0 }
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// [`Step::Exited`] is its own end, and not the shell's.
    pub fn step(&mut self, machine: &mut Machine, command: &Command, signals: u32) -> Step {
        self.signals |= signals;
        match std::mem::replace(&mut self.stage, Stage::AwaitGuest) {
            Stage::AwaitGuest => Step::Blocked,
            Stage::Script(shell, trap) => self.step_script(machine, shell, trap, signals),
            Stage::Ended(end) => self.finish_guest(machine, command, end),
            Stage::Between if self.signals & (BREAK_C | self.abort_signals()) != 0 => self.exit(machine, Some(ABORTED)),
            Stage::Between if self.index == self.arguments.programs.len() => self.exit(machine, None),
            Stage::Between if self.is_late() => self.exit(machine, Some(TIMED_OUT)),
            Stage::Between => self.start_guest(machine, command).unwrap_or_else(|error| {
                self.guest_ended(GuestEnd::Refused(error));
                Step::Continue
            }),
        }
    }

    fn exit(&mut self, machine: &mut Machine, interruption: Option<i32>) -> Step {
        close_all(machine, std::mem::take(&mut self.captures));
        let of_1_1 = interruption.or(self.has_trapped.then_some(TRAPPED)).unwrap_or(self.code.min(HIGHEST));
        Step::Exited(Outcome { code: if self.version.aborts { of_1_1 } else { self.code }, io_err: 0 })
    }

    fn guest_name(&self) -> Vec<u8> {
        let index = if self.arguments.is_batch() { format!(".{}", self.index) } else { String::new() };
        [&self.arguments.name[..], index.as_bytes()].concat()
    }

    fn start_guest(&mut self, machine: &mut Machine, command: &Command) -> Result<Step> {
        let name = self.arguments.programs[self.index].clone();
        let image = machine.read_file(Some(self.dir), &name, MAX_GUEST)?;
        // A driver and its test share theirs.
        for ending in [b".out", b".err"].into_iter().skip(self.captures.len()) {
            let path = [b"T:sandboxvm-", &self.guest_name()[..], ending].concat();
            self.captures.push(machine.open(None, &path, OpenMode::New)?);
        }
        let (input, output, error, stack) = (command.streams.input, self.captures[0], self.captures[1], self.stack);
        if !image.starts_with(b"\x7fELF") {
            let setup = ShellSetup { input, output, error: Some(error), dir: Some(self.dir), stack };
            self.stage = Stage::Script(Box::new(Shell::new(machine, &image, setup)?), report::pretended(&image));
            return Ok(Step::Continue);
        }
        let is_last = self.index + 1 == self.arguments.programs.len();
        let arguments = [if is_last { &self.arguments.rest[..] } else { b"" }, b"\n"].concat();
        Ok(Step::Guest(Guest {
            program: Program { name, image, arguments, input, output, error: Some(error), dir: self.dir, stack },
            denied: self.arguments.denied.clone(),
            deadline: self.deadline,
            abort_signals: self.abort_signals(),
        }))
    }

    fn step_script(
        &mut self,
        machine: &mut Machine,
        mut shell: Box<Shell>,
        trap: Option<Box<Exception>>,
        signals: u32,
    ) -> Step {
        let is_stopped = self.is_late() || self.signals & self.abort_signals() != 0;
        shell.send_break(if is_stopped { BREAK_C } else { signals });
        let sleep = |until: Instant| Step::Sleep(self.deadline.map_or(until, |deadline| deadline.min(until)));
        let step = match shell.step(machine) {
            Step::Exited(outcome) => {
                let end = trap.map_or(GuestEnd::Returned(outcome.code), GuestEnd::Trapped);
                self.guest_ended(if is_stopped { GuestEnd::Stopped } else { end });
                return Step::Continue;
            }
            Step::Run(_) | Step::Rexx(_) => {
                shell.program_refused(machine, DosError::NOT_EXECUTABLE);
                Step::Continue
            }
            Step::Guest(_) => {
                shell.guest_ended(GuestEnd::Refused(DosError::NOT_EXECUTABLE));
                Step::Continue
            }
            Step::Sleep(until) => sleep(until),
            Step::Blocked => sleep(Instant::now() + BLOCKED_POLL),
            step @ (Step::Continue | Step::Spawn(_)) => step,
        };
        self.stage = Stage::Script(shell, trap);
        step
    }

    fn finish_guest(&mut self, machine: &mut Machine, command: &Command, end: GuestEnd) -> Step {
        let path = &self.arguments.programs[self.index];
        let code = match end {
            GuestEnd::Returned(code) => code,
            GuestEnd::Trapped(exception) => {
                let text = report::trap(&self.guest_name(), &exception, self.version.aborts);
                match self.version.reports_late {
                    true => machine.kernel_mut().debug_print_late(&text),
                    false => machine.kernel_mut().debug_print(&text),
                }
                self.has_trapped = true;
                -(exception.trap.vector() as i32)
            }
            GuestEnd::Refused(error) => {
                command
                    .streams
                    .report(machine, &[b"sandboxvm: ", &path[..], format!(": {error}\n").as_bytes()].concat());
                FAIL
            }
            GuestEnd::Stopped => {
                return self
                    .exit(machine, Some(if self.signals & self.abort_signals() != 0 { ABORTED } else { TIMED_OUT }));
            }
        };
        machine.kernel_mut().debug_print(&report::returned(path, code));
        self.code = if code == 0 { self.code } else { code };
        // A driver that has failed gets no test.
        self.index = if code != 0 && self.arguments.is_driver { self.arguments.programs.len() } else { self.index + 1 };
        if !self.arguments.is_driver {
            close_all(machine, std::mem::take(&mut self.captures));
        }
        self.stage = Stage::Between;
        Step::Continue
    }
}
