//! Runs the `MCPd` command on a thread, as if it had been typed in the machine's shell.

use std::ffi::CStr;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use amiga_model::{Template, Value};
use mcpd_core::platform::Console;
use mcpd_core::{program, return_codes, text};

use crate::inbox::Inbox;
use crate::simulator::{LineSink, Os, Simulator};

impl Simulator {
    /// Runs the `MCPd` command with this argument string, as from the machine's shell.
    pub fn run_mcpd(&self, arguments: &str, print: impl Fn(&str) + Send + Sync + 'static) -> io::Result<McpdProcess> {
        let console =
            SimulatedConsole { arguments: text::encode_for_display(arguments).into_bytes(), print: Arc::new(print) };
        let os = Os { simulator: self.clone(), inbox: Arc::new(Inbox::new()?) };
        McpdProcess::spawn(os.inbox.clone(), move || program::run(&os, &mut os.hub(), &console))
    }
}

/// A running `MCPd` command.
pub struct McpdProcess {
    thread: JoinHandle<i32>,
    inbox: Arc<Inbox>,
}

impl McpdProcess {
    pub(crate) fn spawn(inbox: Arc<Inbox>, main: impl FnOnce() -> i32 + Send + 'static) -> io::Result<Self> {
        Ok(Self { thread: thread::Builder::new().name("MCPd".into()).spawn(main)?, inbox })
    }

    /// Sends CTRL-C.
    pub fn send_break(&self) {
        self.inbox.signal(|wakeup| wakeup.stop = true);
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for its return code.
    pub fn wait(self) -> i32 {
        self.thread.join().unwrap_or(return_codes::RETURN_FAIL)
    }
}

/// The console of an `MCPd` command: its argument string, and a callback for its output.
struct SimulatedConsole {
    arguments: Vec<u8>,
    print: LineSink,
}

impl Console for SimulatedConsole {
    fn read_arguments(&self, template: &CStr) -> Result<Vec<Option<Vec<u8>>>, String> {
        let values = Template::parse(template.to_bytes()).and_then(|template| template.read(&self.arguments));
        let plain = |value| match value {
            Value::Text(text) => Some(text),
            Value::Switch => Some(Vec::new()),
            _ => None,
        };
        Ok(values.map_err(|error| error.to_string())?.into_iter().map(plain).collect())
    }

    fn raw_arguments(&self) -> Vec<u8> {
        self.arguments.clone()
    }

    /// Always fails, since this shell ends with its one command.
    fn set_variable(&self, _name: &CStr, _value: &[u8]) -> bool {
        false
    }

    /// There is never any input.
    fn read_line(&self) -> Option<Vec<u8>> {
        None
    }

    /// Prints the bytes line by line, whatever the stream, since this console has no redirection.
    fn write(&self, _stream: mcpd_core::platform::ConsoleStream, bytes: &[u8]) {
        for line in text::decode(bytes).lines() {
            self.print(line);
        }
    }

    fn print(&self, line: &str) {
        (self.print)(line);
    }
}
