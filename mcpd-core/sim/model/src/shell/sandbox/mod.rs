//! A stand-in for SandboxVM, made from what is known of its options, return codes, files and log lines.
//!
//! The shell runs the stand-in when it is asked to run a file from [`SandboxStandIn::file`]. A guest that is a PowerPC program
//! is handed to the driver, and any other guest is run as a shell script.

mod arguments;
mod report;

use std::time::{Duration, Instant};

use self::arguments::SandboxArguments;
use crate::kernel::Exception;
use crate::shell::command::{FAIL, RunningCommand, ShellOutcome, close_all};
use crate::shell::process::{BREAK_C, BREAK_F, ElfProgram, ShellProcess, ShellSetup, ShellStep};
use crate::{BoardModel, DosOpenMode, FileHandle, IoErr, Lock, MachineModel, Result};

const MARKER: &[u8] = b"\x7fELF stand-in for SandboxVM\n";
const MAX_GUEST: u64 = 64 << 20;
const USAGE: &[u8] =
    b"usage: sandboxvm -m MB -w MB -n NAME [-x LIBRARY]... [-T SECONDS] [-r] [-t TEST] GUEST... [-- ARG...]\n";
// The return codes of version 1.1.
const TRAPPED: i32 = 50;
const ABORTED: i32 = 51;
const TIMED_OUT: i32 = 52;
const MAX_RETURN_CODE: i32 = 127;
/// How often a blocked script is stepped.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A variant of the stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SandboxStandIn {
    /// Whether it is version 1.1, which adds its own return codes, `-T` and CTRL-F. Otherwise it is 1.0.
    pub aborts: bool,
    /// Whether a trap report appears only after the debug buffer has been dumped twice more.
    pub reports_late: bool,
}

impl SandboxStandIn {
    /// Version 1.0.
    pub const V1_0: Self = Self { aborts: false, reports_late: false };
    /// Version 1.1.
    pub const V1_1: Self = Self { aborts: true, reports_late: false };

    /// The content of the file that selects this variant. It must match exactly, so a truncated copy is a broken
    /// program.
    pub fn file(self) -> Vec<u8> {
        let late = if self.reports_late { "reports late\n" } else { "" };
        [MARKER, format!("$VER: sandboxvm 1.{} (stand-in)\n{late}", u8::from(self.aborts)).as_bytes()].concat()
    }

    /// The variant whose file has this content, if any.
    pub(super) fn of(file: &[u8]) -> Option<Self> {
        let all = [false, true].map(|aborts| [false, true].map(|reports_late| Self { aborts, reports_late }));
        all.into_iter().flatten().find(|variant| variant.file() == file)
    }
}

/// A PowerPC program to run inside the stand-in. The driver passes break signals on to it.
pub struct StandInGuest {
    /// The program.
    pub program: ElfProgram,
    /// The libraries that it may not open.
    pub denied: Vec<Vec<u8>>,
    /// When to end it by force.
    pub deadline: Option<Instant>,
    /// The signals that end it by force.
    pub abort_signals: u32,
}

/// How a [`StandInGuest`] ended.
pub enum GuestEnd {
    /// It returned this code.
    Returned(i32),
    /// It was ended at this exception.
    Trapped(Box<Exception>),
    /// It was ended by force.
    Stopped,
    /// It could not be loaded.
    Refused(IoErr),
}

/// What a run is doing about its current guest.
enum SandboxStage {
    /// No guest is running, and the next can start.
    BetweenGuests,
    /// The guest is a script. If there is an exception, the script is reported as ending in it.
    Script(Box<ShellProcess>, Option<Box<Exception>>),
    /// The driver is running the guest.
    AwaitGuest,
    /// The guest has ended, and that has yet to be reported.
    Ended(GuestEnd),
}

/// One process of the stand-in.
pub(super) struct StandInRun {
    version: SandboxStandIn,
    arguments: SandboxArguments,
    dir: Lock,
    stack: u32,
    deadline: Option<Instant>,
    /// All the break signals that it has received.
    signals: u32,
    /// The index of the current guest in `arguments.programs`.
    index: usize,
    stage: SandboxStage,
    /// The files that capture the guest's output and its errors.
    output_files: Vec<FileHandle>,
    /// The latest return code of a guest that was not 0.
    code: i32,
    has_trapped: bool,
}

impl StandInRun {
    /// Prepares a run from its argument string. The error is the text to print.
    pub fn new(
        version: SandboxStandIn,
        machine: &MachineModel,
        line: &[u8],
        dir: Lock,
        stack: u32,
    ) -> std::result::Result<Self, &'static [u8]> {
        let arguments = SandboxArguments::parse(line).ok_or(USAGE)?;
        if arguments.seconds.is_some() && !version.aborts {
            return Err(USAGE);
        }
        if machine.hardware().board == BoardModel::Pegasos2 {
            return Err(b"sandboxvm: this machine has no ExtMem\n");
        }
        let deadline =
            arguments.seconds.and_then(|seconds| Instant::now().checked_add(Duration::from_secs(seconds.into())));
        Ok(Self {
            version,
            arguments,
            dir,
            stack,
            deadline,
            signals: 0,
            index: 0,
            stage: SandboxStage::BetweenGuests,
            output_files: Vec::new(),
            code: 0,
            has_trapped: false,
        })
    }

    pub fn guest_ended(&mut self, end: GuestEnd) {
        self.stage = SandboxStage::Ended(end);
    }

    fn abort_signals(&self) -> u32 {
        if self.version.aborts { BREAK_F } else { 0 }
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Does one step. Here [`ShellStep::Exited`] means that the run has ended, not the shell.
    pub fn step(&mut self, machine: &mut MachineModel, command: &RunningCommand, signals: u32) -> ShellStep {
        self.signals |= signals;
        match std::mem::replace(&mut self.stage, SandboxStage::AwaitGuest) {
            SandboxStage::AwaitGuest => ShellStep::Blocked,
            SandboxStage::Script(shell, trap) => self.step_script(machine, shell, trap, signals),
            SandboxStage::Ended(end) => self.finish_guest(machine, command, end),
            SandboxStage::BetweenGuests if self.signals & (BREAK_C | self.abort_signals()) != 0 => {
                self.exit(machine, Some(ABORTED))
            }
            SandboxStage::BetweenGuests if self.index == self.arguments.programs.len() => self.exit(machine, None),
            SandboxStage::BetweenGuests if self.is_past_deadline() => self.exit(machine, Some(TIMED_OUT)),
            SandboxStage::BetweenGuests => match self.start_guest(machine, command) {
                Ok(step) => step,
                Err(error) => {
                    self.guest_ended(GuestEnd::Refused(error));
                    ShellStep::Continue
                }
            },
        }
    }

    /// Ends the run. `interruption` is the return code for an abort or a timeout, which only version 1.1 uses.
    fn exit(&mut self, machine: &mut MachineModel, interruption: Option<i32>) -> ShellStep {
        close_all(machine, std::mem::take(&mut self.output_files));
        let code = match interruption {
            _ if !self.version.aborts => self.code,
            Some(code) => code,
            None if self.has_trapped => TRAPPED,
            None => self.code.min(MAX_RETURN_CODE),
        };
        ShellStep::Exited(ShellOutcome { code, io_err: 0 })
    }

    /// The name of the run, followed in a batch by the index of the current guest.
    fn guest_name(&self) -> Vec<u8> {
        let index = if self.arguments.is_batch() { format!(".{}", self.index) } else { String::new() };
        [&self.arguments.name[..], index.as_bytes()].concat()
    }

    fn start_guest(&mut self, machine: &mut MachineModel, command: &RunningCommand) -> Result<ShellStep> {
        let name = self.arguments.programs[self.index].clone();
        let image = machine.read_file(Some(self.dir), &name, MAX_GUEST)?;
        // A driver and its test share their output files, which are then open already.
        for extension in [b".out", b".err"].into_iter().skip(self.output_files.len()) {
            let path = [b"T:sandboxvm-", &self.guest_name()[..], extension].concat();
            self.output_files.push(machine.open(None, &path, DosOpenMode::New)?);
        }
        let input = command.streams.input;
        let (output, error) = (self.output_files[0], self.output_files[1]);
        let stack = self.stack;

        if !image.starts_with(b"\x7fELF") {
            let setup = ShellSetup { input, output, error: Some(error), dir: Some(self.dir), stack };
            self.stage = SandboxStage::Script(
                Box::new(ShellProcess::new(machine, &image, setup)?),
                report::simulated_trap(&image),
            );
            return Ok(ShellStep::Continue);
        }
        let is_last = self.index + 1 == self.arguments.programs.len();
        let arguments = [if is_last { &self.arguments.rest[..] } else { b"" }, b"\n"].concat();
        Ok(ShellStep::Guest(StandInGuest {
            program: ElfProgram { name, image, arguments, input, output, error: Some(error), dir: self.dir, stack },
            denied: self.arguments.denied.clone(),
            deadline: self.deadline,
            abort_signals: self.abort_signals(),
        }))
    }

    /// Steps a guest that is a script. Such a script cannot run programs or ARexx.
    fn step_script(
        &mut self,
        machine: &mut MachineModel,
        mut shell: Box<ShellProcess>,
        trap: Option<Box<Exception>>,
        signals: u32,
    ) -> ShellStep {
        let is_stopped = self.is_past_deadline() || self.signals & self.abort_signals() != 0;
        shell.send_break(if is_stopped { BREAK_C } else { signals });
        let sleep = |until: Instant| ShellStep::Sleep(self.deadline.map_or(until, |deadline| deadline.min(until)));
        let step = match shell.step(machine) {
            ShellStep::Exited(outcome) => {
                let end = trap.map_or(GuestEnd::Returned(outcome.code), GuestEnd::Trapped);
                self.guest_ended(if is_stopped { GuestEnd::Stopped } else { end });
                return ShellStep::Continue;
            }
            ShellStep::Run(_) | ShellStep::Rexx(_) => {
                shell.program_refused(machine, IoErr::NOT_EXECUTABLE);
                ShellStep::Continue
            }
            ShellStep::Guest(_) => {
                shell.guest_ended(GuestEnd::Refused(IoErr::NOT_EXECUTABLE));
                ShellStep::Continue
            }
            ShellStep::Sleep(until) => sleep(until),
            ShellStep::Blocked => sleep(Instant::now() + POLL_INTERVAL),
            step @ (ShellStep::Continue | ShellStep::Spawn(_)) => step,
        };
        self.stage = SandboxStage::Script(shell, trap);
        step
    }

    /// Reports how the current guest has ended, and moves on to the next.
    fn finish_guest(&mut self, machine: &mut MachineModel, command: &RunningCommand, end: GuestEnd) -> ShellStep {
        let path = &self.arguments.programs[self.index];
        let code = match end {
            GuestEnd::Returned(code) => code,
            GuestEnd::Trapped(exception) => {
                let text = report::trap(&self.guest_name(), &exception, self.version.aborts);
                if self.version.reports_late {
                    machine.kernel_mut().debug_print_late(&text);
                } else {
                    machine.kernel_mut().debug_print(&text);
                }
                self.has_trapped = true;
                -(exception.trap.vector() as i32)
            }
            GuestEnd::Refused(error) => {
                let message = [b"sandboxvm: ", &path[..], format!(": {error}\n").as_bytes()].concat();
                command.streams.report(machine, &message);
                FAIL
            }
            GuestEnd::Stopped => {
                let was_aborted = self.signals & self.abort_signals() != 0;
                return self.exit(machine, Some(if was_aborted { ABORTED } else { TIMED_OUT }));
            }
        };

        machine.kernel_mut().debug_print(&report::returned(path, code));
        if code != 0 {
            self.code = code;
        }
        // A driver that has failed gets no test.
        self.index = if code != 0 && self.arguments.is_driver { self.arguments.programs.len() } else { self.index + 1 };
        if !self.arguments.is_driver {
            close_all(machine, std::mem::take(&mut self.output_files));
        }
        self.stage = SandboxStage::BetweenGuests;
        ShellStep::Continue
    }
}
