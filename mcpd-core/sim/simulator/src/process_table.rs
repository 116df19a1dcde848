//! The table of running shells and scripts, with their pending break signals.

use std::collections::BTreeMap;

use amiga_model::BREAK_C;
use protocol::messages::sys::TaskState;

pub struct ProcessEntry {
    /// The break signals that it has not taken yet.
    pub breaks: u32,
    /// Its priority, which is only reported. It has no effect on the thread.
    pub priority: i8,
    pub state: TaskState,
}

/// The running shells, by process id.
#[derive(Default)]
pub struct ProcessTable {
    pub processes: BTreeMap<u32, ProcessEntry>,
    pub last_pid: u32,
}

impl ProcessTable {
    /// The process id, priority and state of each shell.
    pub fn shells(&self) -> impl Iterator<Item = (u32, i8, TaskState)> {
        self.processes.iter().map(|(pid, process)| (*pid, process.priority, process.state))
    }

    /// Clears and returns those of `signals` that are pending for a process.
    pub fn take_breaks(&mut self, pid: u32, signals: u32) -> u32 {
        let Some(ProcessEntry { breaks, .. }) = self.processes.get_mut(&pid) else { return 0 };
        let taken = *breaks & signals;
        *breaks &= !signals;
        taken
    }

    /// Sends CTRL-C to every process.
    pub fn break_all(&mut self) {
        for process in self.processes.values_mut() {
            process.breaks |= BREAK_C;
        }
    }
}
