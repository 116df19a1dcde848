//! The state of one simulated Amiga, and the lock through which all threads share it.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use amiga_desktop::Desktop;
use amiga_model::{Machine, Options};

use crate::clock::PretendClock;
use crate::inbox::Inbox;
use crate::process_table::Table;

/// Takes each line of text.
pub(crate) type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// One simulated Amiga. Clones are the same machine.
#[derive(Clone)]
pub struct Simulator(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    state: Mutex<State>,
    /// Rung whenever something that a blocked reader or a sleeping job waits for may have happened.
    pub changed: Condvar,
    pub debug_output: Log,
}

#[derive(Clone, Copy)]
pub(crate) enum Power {
    On,
    Restarting,
    Off,
}

pub(crate) struct State {
    pub machine: Machine,
    pub desktop: Desktop,
    pub power: Power,
    pub jobs: Table,
    pub daemons: Vec<Weak<Inbox>>,
    /// The daemon that takes commands.
    pub command_port: Weak<Inbox>,
    pub pretend_clock: Option<PretendClock>,
}

impl Simulator {
    /// Starts the machine whose volumes are in `root`, which is filled if it is empty.
    pub fn boot(root: &Path, debug_output: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Self> {
        Self::start(root, Options::default(), debug_output)
    }

    pub(crate) fn start(
        root: &Path,
        options: Options,
        debug_output: impl Fn(&str) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let state = State {
            machine: Machine::start(root, options)?,
            desktop: Desktop::start(root)?,
            power: Power::On,
            jobs: Table::default(),
            daemons: Vec::new(),
            command_port: Weak::new(),
            pretend_clock: None,
        };
        Ok(Self(Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            debug_output: Arc::new(debug_output),
        })))
    }

    pub(crate) fn daemons(&self) -> Vec<Arc<Inbox>> {
        self.lock().daemons.iter().filter_map(Weak::upgrade).collect()
    }

    /// Threads cannot be cut off, so they are asked to end. The model has already stopped taking changes.
    pub(crate) fn stop_everything(&self, power: Power) {
        self.lock().power = power;
        self.lock().jobs.break_all();
        self.0.changed.notify_all();
        self.daemons().iter().for_each(|inbox| inbox.signal(|wakeup| wakeup.stop = true));
    }

    /// A worker that panicked while it had the machine does not take the machine with it.
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until something has changed or the time is up.
    pub(crate) fn wait<'a>(&self, state: MutexGuard<'a, State>, at_most: Duration) -> MutexGuard<'a, State> {
        self.0.changed.wait_timeout(state, at_most).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// The machine as the threads of one `MCPd` command reach it.
#[derive(Clone)]
pub(crate) struct Os {
    pub simulator: Simulator,
    pub inbox: Arc<Inbox>,
}
