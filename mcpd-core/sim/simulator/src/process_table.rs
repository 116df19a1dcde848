//! The table of running shells and scripts, with their pending break signals.

use std::collections::BTreeMap;

use amiga_model::BREAK_C;
use protocol::messages::sys::TaskState;

pub struct Process {
    /// The break signals that it has yet to see.
    pub breaks: u32,
    /// Only reported: threads take no notice of it.
    pub priority: i8,
    pub state: TaskState,
}

/// The running shells, by process id.
#[derive(Default)]
pub struct Table {
    pub processes: BTreeMap<u32, Process>,
    pub last_pid: u32,
}

impl Table {
    /// Each one's process id, priority and state.
    pub fn shells(&self) -> impl Iterator<Item = (u32, i8, TaskState)> {
        self.processes.iter().map(|(pid, process)| (*pid, process.priority, process.state))
    }

    /// Those of these signals that the process has yet to see.
    pub fn take_breaks(&mut self, pid: u32, signals: u32) -> u32 {
        let Some(Process { breaks, .. }) = self.processes.get_mut(&pid) else { return 0 };
        std::mem::replace(breaks, *breaks & !signals) & signals
    }

    pub fn break_all(&mut self) {
        self.processes.values_mut().for_each(|process| process.breaks |= BREAK_C);
    }
}
