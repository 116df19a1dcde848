//! ARexx scripts, each run by the Regina interpreter in a process of its own. Like a shell, a [`RexxScript`] never waits:
//! its driver steps it.

mod applications;
mod dialect;
mod functions;
mod interpreter;
pub mod wire;

use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

pub use self::applications::{APPLICATIONS, ApplicationAnswer};
use self::functions::{ScriptFiles, boolean_reply, number};
use self::interpreter::Interpreter;
use self::wire::{InterpreterOrder, InterpreterReply, InterpreterRequest};
pub use crate::config::RexxInstallation;
use crate::{Lock, MachineModel, ShellProcess, ShellSetup};

/// The port of RexxMast.
pub const MAST: &[u8] = b"REXX";
/// The maximum length of an argstring, in bytes.
pub const MAX_ARGSTRING: usize = 65_535;
const MAX_SCRIPT: u64 = 1 << 20;
/// The unit of `DELAY`.
const TICK: Duration = Duration::from_millis(20);
/// The default of `OPTIONS FAILAT`.
const DEFAULT_FAIL_AT: i32 = 10;

// Regina's error numbers that have a different number in ARexx.
const REGINA_INTERRUPTED: i32 = 4;
const REGINA_ROUTINE_NOT_FOUND: i32 = 43;
const REGINA_SYSTEM_FAILURE: i32 = 48;

impl RexxInstallation {
    /// Whether RexxMast runs, for which the host needs an interpreter.
    pub fn has_mast(self) -> bool {
        self.library && self.mast && interpreter::PROGRAM.is_some()
    }
}

/// A request to run a script. The handles and the lock remain the caller's.
#[derive(Clone, Debug)]
pub struct RexxLaunch {
    /// A file name followed by arguments. If it starts with a quote, or with `is_text`, it is the program's text
    /// instead.
    pub command: Vec<u8>,
    /// `RXFF_STRING`.
    pub is_text: bool,
    /// `RXFF_RESULT`. Without it, a number that the script returns is its return code.
    pub wants_result: bool,
    /// The initial `ADDRESS`: the port that its commands go to.
    pub host: Vec<u8>,
    /// Its streams and current directory.
    pub setup: ShellSetup,
}

/// How a script has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RexxOutcome {
    /// `rm_Result1`.
    pub code: i32,
    /// The number of the error, or 0.
    pub error: i32,
    /// What it returned, if that was wanted.
    pub result: Option<Vec<u8>>,
}

impl RexxOutcome {
    const NOT_FOUND: Self = Self { code: 5, error: 1, result: None };
    const HALTED: Self = Self::error(2);
    const NO_MEMORY: Self = Self::error(3);
    const BAD_TOKEN: Self = Self::error(8);
    const NO_HOST: Self = Self::error(13);
    const NO_FUNCTION: Self = Self::error(15);

    const fn error(error: i32) -> Self {
        Self { code: 10, error, result: None }
    }
}

/// What the driver must do before it steps the script again.
pub enum RexxStep {
    /// Nothing.
    Continue,
    /// Sleep until `wake` is called, until there is a break to pass on, or until this time.
    Sleep(Option<Instant>),
    /// Send this command, then call [`RexxScript::answered`] or [`RexxScript::found_no_port`].
    Send {
        /// The name of a public port.
        port: Vec<u8>,
        /// `rm_Args[0]`.
        command: Vec<u8>,
        /// `RXFF_RESULT`.
        wants_result: bool,
    },
    /// Step this shell to its end, then call [`RexxScript::answered`].
    Shell(Box<ShellProcess>),
    /// Call [`RexxScript::set_port_list`].
    ListPorts,
    /// The script has ended, and has released all that it opened.
    Ended(RexxOutcome),
}

/// One running script.
pub struct RexxScript {
    interpreter: Interpreter,
    launch: RexxLaunch,
    files: ScriptFiles,
    /// Whether `OPTIONS RESULTS` is on.
    wants_results: bool,
    /// The lowest return code that counts as a failure.
    fail_at: i32,
    /// Whether the script has added rexxsupport.library, which provides `DELAY`.
    has_support_library: bool,
    /// The end of the `DELAY` in progress.
    delayed_until: Option<Instant>,
    /// The arguments of a `SHOW` that waits for the list of ports.
    show_arguments: Vec<Vec<u8>>,
    is_halted: bool,
    /// Whether the script has a `SIGNAL ON BREAK_C`.
    traps_break: bool,
}

/// A program that is ready to be translated and run.
struct ScriptSource {
    /// The path of its file, or `string` for a program that was given as text.
    name: Vec<u8>,
    text: Vec<u8>,
    arguments: Vec<u8>,
}

/// Finds the program that a launch asks for, in its command or in a file.
fn find_program(machine: &mut MachineModel, launch: &RexxLaunch) -> Option<ScriptSource> {
    let (text, arguments) = match launch.command.trim_ascii_start() {
        text if launch.is_text => (text, &[][..]),
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut parts = rest.splitn(2, |byte| byte == quote);
            (parts.next()?, parts.next().unwrap_or_default().trim_ascii_start())
        }
        line => return find_file(machine, launch.setup.dir, line),
    };
    Some(ScriptSource { name: b"string".into(), text: text.into(), arguments: arguments.into() })
}

/// Finds the file that the first word of `line` names: in `dir` and then in `REXX:`, with `.rexx` and then without.
fn find_file(machine: &mut MachineModel, dir: Option<Lock>, line: &[u8]) -> Option<ScriptSource> {
    let mut parts = line.splitn(2, |&byte| byte == b' ');
    let name = parts.next()?;
    let arguments = parts.next().unwrap_or_default();

    let has_rexx_assign = machine.assigns().iter().any(|assign| crate::same_name(&assign.name, b"REXX"));
    let drawers: &[&[u8]] = if has_rexx_assign && !name.contains(&b':') { &[b"", b"REXX:"] } else { &[b""] };
    for &drawer in drawers {
        for path in [[drawer, name, b".rexx"].concat(), [drawer, name].concat()] {
            // An ARexx program must start with a comment.
            if let Ok(text) = machine.read_file(dir, &path, MAX_SCRIPT)
                && text.trim_ascii_start().starts_with(b"/*")
            {
                return Some(ScriptSource { name: path, text, arguments: arguments.into() });
            }
        }
    }
    None
}

impl RexxScript {
    /// Starts a script. Another thread calls `wake` whenever it should be stepped.
    pub fn start(
        machine: &mut MachineModel,
        launch: RexxLaunch,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self, RexxOutcome> {
        let ScriptSource { name, text, arguments } = find_program(machine, &launch).ok_or(RexxOutcome::NOT_FOUND)?;
        let source = dialect::translate(&text).ok_or(RexxOutcome::BAD_TOKEN)?;
        let traps_break = dialect::traps_break(&source);
        let mut interpreter = Interpreter::start(wake).map_err(|_| RexxOutcome::NO_MEMORY)?;
        interpreter.order(&InterpreterOrder::Start { name, source, arguments, host: dialect::address(&launch.host) });
        Ok(Self {
            interpreter,
            launch,
            files: ScriptFiles::default(),
            wants_results: false,
            fail_at: DEFAULT_FAIL_AT,
            has_support_library: false,
            delayed_until: None,
            show_arguments: Vec::new(),
            is_halted: false,
            traps_break,
        })
    }

    /// Passes CTRL-C on. It ends the script at its next step, unless the script has `SIGNAL ON BREAK_C`.
    pub fn halt(&mut self) {
        if self.traps_break {
            self.interpreter.order(&InterpreterOrder::Halt);
            // Cut a `DELAY` short.
            if self.delayed_until.is_some() {
                self.delayed_until = Some(Instant::now());
            }
        } else {
            self.is_halted = true;
        }
    }

    /// Sets a variable. Call it only while the script waits for the reply to a command.
    pub fn set_variable(&mut self, name: &[u8], value: &[u8]) {
        self.interpreter.order(&InterpreterOrder::Set(name.into(), Some(value.into())));
    }

    /// Reads a variable. Call it only while the script waits for the reply to a command.
    pub fn variable(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        self.interpreter.order(&InterpreterOrder::Get(name.into()));
        if let Ok(InterpreterRequest::Value(value)) = self.interpreter.requests.recv() { Some(value) } else { None }
    }

    /// Reports the end of a command.
    pub fn answered(&mut self, machine: &mut MachineModel, code: i32, result: Option<Vec<u8>>) {
        let is_failure = code >= self.fail_at;
        if is_failure {
            self.print(machine, format!("+++ Command returned {code}").as_bytes());
        }
        if self.wants_results {
            self.interpreter.order(&InterpreterOrder::Set(b"RESULT".into(), result.filter(|_| code == 0)));
        }
        self.reply(InterpreterReply::Code { code, is_failure });
    }

    /// Reports that the port of [`RexxStep::Send`] does not exist.
    pub fn found_no_port(&mut self) {
        self.reply(InterpreterReply::Error);
    }

    /// Supplies the names of the public ports, after [`RexxStep::ListPorts`].
    pub fn set_port_list(&mut self, names: &[Vec<u8>]) {
        // `SHOW('P', name, separator)` tests for one port or, without a name, lists all of them.
        let reply = match self.show_arguments.get(1).filter(|name| !name.is_empty()) {
            Some(name) => boolean_reply(names.contains(name)),
            None => {
                let separator = self.show_arguments.get(2).and_then(|argument| argument.first()).unwrap_or(&b' ');
                InterpreterReply::Value(names.join(separator))
            }
        };
        self.reply(reply);
    }

    /// Handles at most one request of the interpreter, without waiting.
    pub fn step(&mut self, machine: &mut MachineModel) -> RexxStep {
        if self.is_halted {
            self.print(machine, b"+++ Error 2: Execution halted");
            return self.end(machine, RexxOutcome::HALTED);
        }
        if let Some(until) = self.delayed_until {
            if Instant::now() < until {
                return RexxStep::Sleep(Some(until));
            }
            self.delayed_until = None;
            return self.reply(boolean_reply(false));
        }

        let original_name = |name: &[u8]| name.strip_prefix(dialect::PREFIX).unwrap_or(name).to_vec();
        match self.interpreter.requests.try_recv() {
            Err(TryRecvError::Empty) => RexxStep::Sleep(None),
            Err(TryRecvError::Disconnected) | Ok(InterpreterRequest::Value(_)) => {
                self.end(machine, RexxOutcome::NO_MEMORY)
            }
            // Regina traces every command that does not return 0. Those lines are dropped.
            Ok(InterpreterRequest::Trace(line)) if line.windows(4).any(|part| part == b"*-* " || part == b" RC=") => {
                self.reply(boolean_reply(true))
            }
            Ok(InterpreterRequest::Say(line) | InterpreterRequest::Trace(line)) => {
                self.print(machine, &line);
                self.reply(boolean_reply(true))
            }
            Ok(InterpreterRequest::Pull) => {
                let (line, _) = functions::read(machine, self.launch.setup.input, usize::MAX, Some(b'\n'));
                self.reply(InterpreterReply::Value(line))
            }
            Ok(InterpreterRequest::Command(_, command)) if command.len() > MAX_ARGSTRING => {
                self.reply(InterpreterReply::Error)
            }
            Ok(InterpreterRequest::Command(port, command)) if original_name(&port) == b"COMMAND" => {
                match ShellProcess::new(machine, &command, self.launch.setup) {
                    Ok(shell) => RexxStep::Shell(Box::new(shell)),
                    Err(_) => self.reply(InterpreterReply::Error),
                }
            }
            Ok(InterpreterRequest::Command(port, command)) => {
                RexxStep::Send { port: original_name(&port), command, wants_result: self.wants_results }
            }
            Ok(InterpreterRequest::Function(name, arguments)) => self.call(machine, &original_name(&name), arguments),
            Ok(InterpreterRequest::Ended { error, value }) => {
                let ending = match error {
                    0 if self.launch.wants_result => RexxOutcome {
                        result: value.filter(|text| text.len() <= MAX_ARGSTRING),
                        ..RexxOutcome::default()
                    },
                    0 => RexxOutcome {
                        code: value.and_then(|text| number(&text)).unwrap_or(0),
                        ..RexxOutcome::default()
                    },
                    REGINA_INTERRUPTED => RexxOutcome::HALTED,
                    REGINA_ROUTINE_NOT_FOUND => RexxOutcome::NO_FUNCTION,
                    REGINA_SYSTEM_FAILURE => RexxOutcome::NO_HOST,
                    other => RexxOutcome::error(other),
                };
                self.end(machine, ending)
            }
        }
    }

    /// Calls a function that Regina has passed on to the model.
    fn call(&mut self, machine: &mut MachineModel, name: &[u8], arguments: Vec<Vec<u8>>) -> RexxStep {
        let first = arguments.first().cloned().unwrap_or_default();
        let reply = match (name, &first.to_ascii_uppercase()[..]) {
            (b"OPTIONS", option) => {
                match option {
                    b"" => {
                        self.wants_results = false;
                        self.fail_at = DEFAULT_FAIL_AT;
                    }
                    b"RESULTS" => self.wants_results = true,
                    b"FAILAT" => self.fail_at = arguments.get(1).and_then(|text| number(text)).unwrap_or(self.fail_at),
                    _ => {}
                }
                boolean_reply(true)
            }
            (b"INTERPRET", _) => dialect::translate(&first).map_or(InterpreterReply::Error, InterpreterReply::Value),
            (b"SHOW", [b'P', ..]) => {
                self.show_arguments = arguments;
                return RexxStep::ListPorts;
            }
            (b"SHOW", [b'L', ..]) => boolean_reply(self.has_support_library),
            (b"ADDLIB", _) => {
                self.has_support_library |= first == b"rexxsupport.library";
                boolean_reply(true)
            }
            (b"DELAY", _) if self.has_support_library => {
                self.delayed_until = Some(Instant::now() + TICK * number(&first).unwrap_or(0));
                return RexxStep::Continue;
            }
            _ => self.files.call(machine, self.launch.setup.dir, name, &arguments),
        };
        self.reply(reply)
    }

    fn reply(&mut self, reply: InterpreterReply) -> RexxStep {
        self.interpreter.order(&InterpreterOrder::Reply(reply));
        RexxStep::Continue
    }

    fn print(&self, machine: &mut MachineModel, line: &[u8]) {
        machine.write(self.launch.setup.output, &[line, b"\n"].concat()).ok();
    }

    fn end(&mut self, machine: &mut MachineModel, ending: RexxOutcome) -> RexxStep {
        self.files.close_all(machine);
        RexxStep::Ended(ending)
    }
}
