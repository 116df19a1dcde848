//! ARexx scripts, run by Regina in a process of its own. Like a shell, a [`Script`] never waits: its driver steps it.

mod applications;
mod dialect;
mod functions;
mod interpreter;
pub mod wire;

use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

pub use self::applications::{APPLICATIONS, Answer};
use self::functions::{Files, number, truth};
use self::interpreter::Interpreter;
use self::wire::{Order, Reply, Request};
pub use crate::config::Installation;
use crate::{Machine, Shell, ShellSetup};

/// The port of RexxMast.
pub const MAST: &[u8] = b"REXX";
/// The most that an argstring holds.
pub const MAX_ARGSTRING: usize = 65_535;
const MAX_SCRIPT: u64 = 1 << 20;
const TICK: Duration = Duration::from_millis(20);

impl Installation {
    /// Whether RexxMast runs, for which the host needs an interpreter.
    pub fn has_mast(self) -> bool {
        self.library && self.mast && interpreter::PROGRAM.is_some()
    }
}

/// What to run. The handles and the lock remain the caller's.
#[derive(Clone, Debug)]
pub struct Launch {
    /// A file's name and the arguments; or the program, if it starts with a quote or `is_text`.
    pub command: Vec<u8>,
    /// `RXFF_STRING`.
    pub is_text: bool,
    /// `RXFF_RESULT`. Without it, a number that the script returns is its return code.
    pub wants_result: bool,
    /// Where its commands go at first.
    pub host: Vec<u8>,
    /// Its streams and current directory.
    pub setup: ShellSetup,
}

/// How a script has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// `rm_Result1`.
    pub code: i32,
    /// The number of the error, or 0.
    pub error: i32,
    /// What it returned, if that was wanted.
    pub result: Option<Vec<u8>>,
}

impl Ending {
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

/// What the driver does before it steps the script again.
pub enum Step {
    /// Nothing.
    Continue,
    /// Sleep until woken, until there is a break to pass on, or until then.
    Sleep(Option<Instant>),
    /// Send this, then call [`Script::answered`] or [`Script::found_no_port`].
    Send {
        /// The name of a public port.
        port: Vec<u8>,
        /// `rm_Args[0]`.
        command: Vec<u8>,
        /// `RXFF_RESULT`.
        wants_result: bool,
    },
    /// Drive this to its end, then call [`Script::answered`].
    Shell(Box<Shell>),
    /// Call [`Script::ports_are`].
    ListPorts,
    /// It is over, and has released all that it opened.
    Ended(Ending),
}

/// One running script.
pub struct Script {
    interpreter: Interpreter,
    launch: Launch,
    files: Files,
    wants_results: bool,
    fail_at: i32,
    has_support_library: bool,
    delayed_until: Option<Instant>,
    /// The arguments of a `SHOW` that waits for the list of ports.
    show: Vec<Vec<u8>>,
    is_halted: bool,
    traps_break: bool,
}

/// The name, text and arguments of the program that is meant.
fn find(machine: &mut Machine, launch: &Launch) -> Option<[Vec<u8>; 3]> {
    let (text, arguments) = match launch.command.trim_ascii_start() {
        text if launch.is_text => (text, &[][..]),
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut parts = rest.splitn(2, |byte| byte == quote);
            (parts.next()?, parts.next().unwrap_or_default().trim_ascii_start())
        }
        line => {
            let mut parts = line.splitn(2, |&byte| byte == b' ');
            let (name, arguments) = (parts.next()?, parts.next().unwrap_or_default());
            let has_drawer = machine.assigns().iter().any(|assign| crate::same_name(&assign.name, MAST));
            let drawers = [&b""[..], b"REXX:"].into_iter().take(1 + usize::from(has_drawer && !name.contains(&b':')));
            let mut paths = drawers.flat_map(|drawer| [[drawer, name, b".rexx"].concat(), [drawer, name].concat()]);
            return paths.find_map(|path| {
                let text = machine.read_file(launch.setup.dir, &path, MAX_SCRIPT).ok()?;
                text.trim_ascii_start().starts_with(b"/*").then(|| [path, text, arguments.into()])
            });
        }
    };
    Some([b"string".into(), text.into(), arguments.into()])
}

impl Script {
    /// Starts a script. Another thread calls `wake` whenever it should be stepped.
    pub fn start(machine: &mut Machine, launch: Launch, wake: impl Fn() + Send + 'static) -> Result<Self, Ending> {
        let [name, text, arguments] = find(machine, &launch).ok_or(Ending::NOT_FOUND)?;
        let source = dialect::translate(&text).ok_or(Ending::BAD_TOKEN)?;
        let traps_break = dialect::traps_break(&source);
        let mut interpreter = Interpreter::start(wake).map_err(|_| Ending::NO_MEMORY)?;
        interpreter.order(&Order::Start { name, source, arguments, host: dialect::address(&launch.host) });
        Ok(Self {
            interpreter,
            launch,
            files: Files::default(),
            wants_results: false,
            fail_at: 10,
            has_support_library: false,
            delayed_until: None,
            show: Vec::new(),
            is_halted: false,
            traps_break,
        })
    }

    /// CTRL-C: ends the script at its next step, unless that has `SIGNAL ON BREAK_C`.
    pub fn halt(&mut self) {
        if self.traps_break {
            self.interpreter.order(&Order::Halt);
            self.delayed_until = self.delayed_until.map(|_| Instant::now());
        } else {
            self.is_halted = true;
        }
    }

    /// Sets a variable while a command is out.
    pub fn set_variable(&mut self, name: &[u8], value: &[u8]) {
        self.interpreter.order(&Order::Set(name.into(), Some(value.into())));
    }

    /// Reads a variable while a command is out.
    pub fn variable(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        self.interpreter.order(&Order::Get(name.into()));
        if let Ok(Request::Value(value)) = self.interpreter.requests.recv() { Some(value) } else { None }
    }

    /// Reports the end of a command.
    pub fn answered(&mut self, machine: &mut Machine, code: i32, result: Option<Vec<u8>>) {
        let is_failure = code >= self.fail_at;
        if is_failure {
            self.print(machine, format!("+++ Command returned {code}").as_bytes());
        }
        if self.wants_results {
            self.interpreter.order(&Order::Set(b"RESULT".into(), result.filter(|_| code == 0)));
        }
        self.reply(Reply::Code { code, is_failure });
    }

    /// Reports that the port of [`Step::Send`] does not exist.
    pub fn found_no_port(&mut self) {
        self.reply(Reply::Error);
    }

    /// Gives the names of the public ports.
    pub fn ports_are(&mut self, names: &[Vec<u8>]) {
        self.reply(match self.show.get(1).filter(|name| !name.is_empty()) {
            Some(name) => truth(names.contains(name)),
            None => Reply::Value(names.join(self.show.get(2).and_then(|pad| pad.first()).unwrap_or(&b' '))),
        });
    }

    /// Does a short piece of work.
    pub fn step(&mut self, machine: &mut Machine) -> Step {
        if self.is_halted {
            self.print(machine, b"+++ Error 2: Execution halted");
            return self.end(machine, Ending::HALTED);
        }
        match self.delayed_until.take_if(|until| *until <= Instant::now()) {
            Some(_) => return self.reply(truth(false)),
            None if self.delayed_until.is_some() => return Step::Sleep(self.delayed_until),
            None => {}
        }
        let own_name = |name: &[u8]| name.strip_prefix(dialect::PREFIX).unwrap_or(name).to_vec();
        match self.interpreter.requests.try_recv() {
            Err(TryRecvError::Empty) => Step::Sleep(None),
            Err(TryRecvError::Disconnected) | Ok(Request::Value(_)) => self.end(machine, Ending::NO_MEMORY),
            // Regina traces every command that does not return 0.
            Ok(Request::Trace(line)) if line.windows(4).any(|it| it == b"*-* " || it == b" RC=") => {
                self.reply(truth(true))
            }
            Ok(Request::Say(line) | Request::Trace(line)) => {
                self.print(machine, &line);
                self.reply(truth(true))
            }
            Ok(Request::Pull) => {
                self.reply(Reply::Value(functions::read(machine, self.launch.setup.input, usize::MAX, Some(b'\n')).0))
            }
            Ok(Request::Command(_, command)) if command.len() > MAX_ARGSTRING => self.reply(Reply::Error),
            Ok(Request::Command(port, command)) if own_name(&port) == b"COMMAND" => {
                let shell = Shell::new(machine, &command, self.launch.setup);
                shell.map_or_else(|_| self.reply(Reply::Error), |shell| Step::Shell(Box::new(shell)))
            }
            Ok(Request::Command(port, command)) => {
                Step::Send { port: own_name(&port), command, wants_result: self.wants_results }
            }
            Ok(Request::Function(name, arguments)) => self.call(machine, &own_name(&name), arguments),
            Ok(Request::Ended { error, value }) => {
                let ending = match error {
                    0 if self.launch.wants_result => {
                        Ending { result: value.filter(|it| it.len() <= MAX_ARGSTRING), ..Ending::default() }
                    }
                    0 => Ending { code: value.and_then(|it| number(&it)).unwrap_or(0), ..Ending::default() },
                    4 => Ending::HALTED,
                    43 => Ending::NO_FUNCTION,
                    48 => Ending::NO_HOST,
                    other => Ending::error(other),
                };
                self.end(machine, ending)
            }
        }
    }

    fn call(&mut self, machine: &mut Machine, name: &[u8], arguments: Vec<Vec<u8>>) -> Step {
        let first = arguments.first().cloned().unwrap_or_default();
        let reply = match (name, &first.to_ascii_uppercase()[..]) {
            (b"OPTIONS", option) => {
                match option {
                    b"" => (self.wants_results, self.fail_at) = (false, 10),
                    b"RESULTS" => self.wants_results = true,
                    b"FAILAT" => self.fail_at = arguments.get(1).and_then(|it| number(it)).unwrap_or(self.fail_at),
                    _ => {}
                }
                truth(true)
            }
            (b"INTERPRET", _) => dialect::translate(&first).map_or(Reply::Error, Reply::Value),
            (b"SHOW", [b'P', ..]) => {
                self.show = arguments;
                return Step::ListPorts;
            }
            (b"SHOW", [b'L', ..]) => truth(self.has_support_library),
            (b"ADDLIB", _) => {
                self.has_support_library |= first == b"rexxsupport.library";
                truth(true)
            }
            (b"DELAY", _) if self.has_support_library => {
                self.delayed_until = Some(Instant::now() + TICK * number(&first).unwrap_or(0));
                return Step::Continue;
            }
            _ => self.files.call(machine, self.launch.setup.dir, name, &arguments),
        };
        self.reply(reply)
    }

    fn reply(&mut self, reply: Reply) -> Step {
        self.interpreter.order(&Order::Reply(reply));
        Step::Continue
    }

    fn print(&self, machine: &mut Machine, line: &[u8]) {
        machine.write(self.launch.setup.output, &[line, b"\n"].concat()).ok();
    }

    fn end(&mut self, machine: &mut Machine, ending: Ending) -> Step {
        self.files.close_all(machine);
        Step::Ended(ending)
    }
}
