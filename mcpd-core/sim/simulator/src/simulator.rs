//! The state of one simulated Amiga, and the lock through which all threads share it.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use amiga_desktop::DesktopModel;
use amiga_model::{MachineModel, MachineOptions};

use crate::clock::PretendClock;
use crate::inbox::Inbox;
use crate::process_table::ProcessTable;

/// A callback that is given each line of output.
pub(crate) type LineSink = Arc<dyn Fn(&str) + Send + Sync>;

/// One simulated Amiga. Clones are the same machine.
#[derive(Clone)]
pub struct Simulator(pub(crate) Arc<SharedState>);

pub(crate) struct SharedState {
    state: Mutex<SimulatorState>,
    /// Notified whenever something may have happened that a blocked reader or a sleeping job waits for.
    pub changed: Condvar,
    pub debug_output: LineSink,
}

#[derive(Clone, Copy)]
pub(crate) enum SimulatedPower {
    On,
    Restarting,
    Off,
}

/// Everything about the machine that threads share.
pub(crate) struct SimulatorState {
    pub machine: MachineModel,
    pub desktop: DesktopModel,
    pub power: SimulatedPower,
    pub jobs: ProcessTable,
    /// The inbox of each running daemon.
    pub daemons: Vec<Weak<Inbox>>,
    /// The inbox of the daemon that owns the public ports, and so takes commands.
    pub command_port: Weak<Inbox>,
    pub pretend_clock: Option<PretendClock>,
}

impl Simulator {
    /// Starts the machine whose volumes are in `root`. An empty folder is set up as a new machine.
    pub fn boot(root: &Path, debug_output: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Self> {
        Self::start(root, MachineOptions::default(), debug_output)
    }

    pub(crate) fn start(
        root: &Path,
        options: MachineOptions,
        debug_output: impl Fn(&str) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let state = SimulatorState {
            machine: MachineModel::start(root, options)?,
            desktop: DesktopModel::start(root)?,
            power: SimulatedPower::On,
            jobs: ProcessTable::default(),
            daemons: Vec::new(),
            command_port: Weak::new(),
            pretend_clock: None,
        };
        Ok(Self(Arc::new(SharedState {
            state: Mutex::new(state),
            changed: Condvar::new(),
            debug_output: Arc::new(debug_output),
        })))
    }

    pub(crate) fn daemons(&self) -> Vec<Arc<Inbox>> {
        self.lock().daemons.iter().filter_map(Weak::upgrade).collect()
    }

    /// Stops all jobs and daemons, after a reboot or a power cut. Threads cannot be killed, so they are asked to end.
    /// The model has already stopped accepting changes.
    pub(crate) fn stop_everything(&self, power: SimulatedPower) {
        self.lock().power = power;
        self.lock().jobs.break_all();
        self.0.changed.notify_all();
        for inbox in self.daemons() {
            inbox.signal(|wakeup| wakeup.stop = true);
        }
    }

    /// Locks the state. Poisoning is ignored, so that a worker's panic does not take the whole machine down.
    pub(crate) fn lock(&self) -> MutexGuard<'_, SimulatorState> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Releases the lock, and sleeps until something has changed or the time is up.
    pub(crate) fn wait<'a>(
        &self,
        state: MutexGuard<'a, SimulatorState>,
        at_most: Duration,
    ) -> MutexGuard<'a, SimulatorState> {
        self.0.changed.wait_timeout(state, at_most).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// The platform of one `MCPd` command, on which the daemon's platform traits are implemented.
#[derive(Clone)]
pub(crate) struct Os {
    pub simulator: Simulator,
    pub inbox: Arc<Inbox>,
}
