//! The daemon's own code as a native program, with the model of an Amiga in place of AmigaOS.
//!
//! Threads stand in for processes and loopback sockets for the TCP/IP stack. It runs shell commands and scripts, but
//! no PowerPC programs: `os4run` does that.

#![forbid(unsafe_code)]

mod event_loop;
mod files;
mod jobs;
mod sockets;
mod system;

use std::ffi::CStr;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use amiga_model::{Machine, Options, Template, Value};
use mcpd_core::config::keys::KeyStore;
use mcpd_core::config::settings::Settings;
use mcpd_core::hub::Notice;
use mcpd_core::platform::Console;
use mcpd_core::{program, text};
use protocol::Key;
use protocol::messages::proto::Role;

use crate::event_loop::{Hub, Inbox};

/// Takes each line of text.
type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// One simulated Amiga. Clones are the same machine.
#[derive(Clone)]
pub struct Simulator(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Rung whenever something that a blocked reader or a sleeping job waits for may have happened.
    changed: Condvar,
    debug_output: Log,
}

struct State {
    machine: Machine,
    jobs: jobs::Table,
    daemons: Vec<Weak<Inbox>>,
}

impl Simulator {
    /// Starts the machine whose volumes are in `root`, which is filled if it is empty.
    pub fn boot(root: &Path, debug_output: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Self> {
        let state = State {
            machine: Machine::start(root, Options::default())?,
            jobs: jobs::Table::default(),
            daemons: Vec::new(),
        };
        Ok(Self(Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            debug_output: Arc::new(debug_output),
        })))
    }

    /// Runs the `MCPd` command with this argument string, as from the machine's shell.
    pub fn run_mcpd(&self, arguments: &str, print: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Process> {
        let shell = Shell { arguments: text::encode_for_display(arguments).into_bytes(), print: Arc::new(print) };
        self.spawn(move |os| program::run(&os, &mut os.hub(), &shell))
    }

    fn spawn(&self, main: impl FnOnce(Os) -> i32 + Send + 'static) -> io::Result<Process> {
        let inbox = Arc::new(Inbox::new()?);
        let os = Os { simulator: self.clone(), inbox: inbox.clone() };
        Ok(Process { thread: thread::Builder::new().name("MCPd".into()).spawn(move || main(os))?, inbox })
    }

    /// A worker that panicked while it had the machine does not take the machine with it.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until something has changed or the time is up.
    fn wait<'a>(&self, state: MutexGuard<'a, State>, at_most: Duration) -> MutexGuard<'a, State> {
        self.0.changed.wait_timeout(state, at_most).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// The machine as the threads of one `MCPd` command reach it.
#[derive(Clone)]
struct Os {
    simulator: Simulator,
    inbox: Arc<Inbox>,
}

impl Os {
    fn hub(&self) -> Hub {
        Hub::new(self.clone())
    }
}

/// A running `MCPd` command.
pub struct Process {
    thread: JoinHandle<i32>,
    inbox: Arc<Inbox>,
}

impl Process {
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
        self.thread.join().unwrap_or(program::RETURN_FAIL)
    }
}

struct Shell {
    arguments: Vec<u8>,
    print: Log,
}

impl Console for Shell {
    fn read_arguments(&self, template: &CStr) -> Result<Vec<Option<Vec<u8>>>, String> {
        let values = Template::parse(template.to_bytes()).and_then(|template| template.read(&self.arguments));
        let plain = |value| match value {
            Value::Text(text) => Some(text),
            Value::Switch => Some(Vec::new()),
            _ => None,
        };
        Ok(values.map_err(|error| error.to_string())?.into_iter().map(plain).collect())
    }

    fn print(&self, line: &str) {
        (self.print)(line);
    }
}

/// A paired daemon on a free loopback port, for a host to use as a target. Dropping it stops it.
pub struct Embedded {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its key.
    pub key: Key,
    process: Process,
}

impl Embedded {
    const KEY_NAME: &str = "simulator";

    /// Starts the machine in `root`, and the daemon on it.
    pub fn start(root: &Path) -> io::Result<Self> {
        let (started, outcome) = mpsc::channel();
        let process = Simulator::boot(root, |_| ())?.spawn(move |os| {
            let served = Self::pair(&os).and_then(|key| {
                let configure = |settings: &mut Settings| (settings.port, settings.discovery_port) = (0, None);
                program::serve(&os, &mut os.hub(), configure, &mut |notice| {
                    if let Notice::Ready(port) = notice {
                        let _ = started.send(Ok((port, key.clone())));
                    }
                })
            });
            let _ = served.map_err(|error| started.send(Err(error)));
            program::RETURN_OK
        })?;
        let (port, key) = outcome.recv().map_err(io::Error::other)?.map_err(io::Error::other)?;
        Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), key, process })
    }

    /// Keeps the key of an earlier run, which another host on the same folder may still be using.
    fn pair(os: &Os) -> protocol::Result<Key> {
        let mut store = KeyStore::load(os)?;
        if let Some(stored) = store.keys.iter().find(|stored| stored.name == Self::KEY_NAME) {
            return Ok(stored.key.clone());
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| protocol::Error::new(protocol::ErrorCode::FAILED, error.to_string()))?;
        let key = Key::new(random);
        store.add(Some(Self::KEY_NAME), Role::FULL, &key)?;
        store.save(os)?;
        Ok(key)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.process.send_break();
        // A call that is blocked in PIPE: would keep the daemon, and so the host, for ever.
        for _ in (0..1000).take_while(|_| !self.process.has_ended()) {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
