//! `SuspendTask` and `RestartTask`. They do not nest.

use amiga_model::from_latin1;

use crate::calls::{Call, Flow, Result, methods, violation};
use crate::os::Os;
use crate::program::ProgramId;
use crate::task::{State, TaskId};

methods! {
    712 SuspendTask [] suspend_task;
    716 RestartTask [] restart_task;
}

#[derive(Clone, Copy)]
pub struct Suspension {
    /// Who has to restart the task before exit.
    pub program: ProgramId,
    /// The task that may not wait meanwhile.
    pub holder: Option<TaskId>,
}

impl Suspension {
    pub const OWNERLESS: Self = Self { program: ProgramId::SYSTEM, holder: None };
}

impl Os {
    /// The task at an address, where null is the running one.
    pub fn task_or_self(&mut self, address: u32) -> Result<TaskId> {
        if address == 0 { Ok(self.scheduler.current) } else { Ok(self.task_at(address)?.id) }
    }

    pub fn suspend(&mut self, id: TaskId, suspension: Suspension) -> Result<()> {
        if let Some(task) = self.tasks.get_mut(&id).filter(|task| !matches!(task.state, State::Crashed)) {
            task.debug.suspension.get_or_insert(suspension);
        }
        self.show_task_lists()
    }

    /// The suspended task may hold a lock that the OS needs. `doing` is what the running task is about to do.
    pub fn require_nobody_held(&self, doing: &str) -> Result<()> {
        let holder = Some(self.scheduler.current);
        match self.tasks.values().find(|task| task.debug.suspension.is_some_and(|held| held.holder == holder)) {
            Some(task) => violation!("{doing} while \"{}\" is suspended: restart it first", from_latin1(&task.name)),
            None => Ok(()),
        }
    }
}

fn require_no_flags(call: &Call) -> Result<()> {
    if call.args[1] == 0 { Ok(()) } else { violation!("os4run implements no flags for this call") }
}

fn suspend_task(os: &mut Os, call: &Call) -> Result<Flow> {
    require_no_flags(call)?;
    let (id, caller) = (os.task_or_self(call.args[0])?, os.scheduler.current);
    os.suspend(id, Suspension { program: os.task().program, holder: (id != caller).then_some(caller) })?;
    Ok(Flow::ReturnNothing)
}

/// A crashed task goes on too, at the instruction that faulted.
fn restart_task(os: &mut Os, call: &Call) -> Result<Flow> {
    require_no_flags(call)?;
    let task = os.task_at(call.args[0])?;
    task.debug.suspension = None;
    if std::mem::take(&mut task.debug.restartable) {
        task.state = State::Ready;
    }
    os.show_task_lists().map(|()| Flow::ReturnNothing)
}
