//! `AddDebugHook`, and the events that a hook hears of.

use super::interrupt;
use super::suspension::Suspension;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods};
use crate::os::Os;
use crate::program::ProgramId;
use crate::task::TaskId;

const INSTALLED: &str = "a debug hook that a task has";

methods! {
    76 AddDebugHook [] add_debug_hook;
}

#[derive(Clone, Copy)]
pub struct Installed {
    address: u32,
    pub owner: ProgramId,
}

#[derive(Clone, Copy)]
pub enum Event {
    /// The context is in its place.
    Exception,
    /// The running task has made this one.
    Created(TaskId),
    Ending,
    /// With the base of a library or device, or 0.
    Opened(u32),
    Closing(u32),
}

fn add_debug_hook(os: &mut Os, call: &Call) -> Result<Flow> {
    let [task, address, ..] = call.args;
    let id = os.task_or_self(task)?;
    if address != 0 {
        os.memory.require_shared(address, Hook::SIZE, "a debug hook")?;
    }
    replace(os, id, (address != 0).then_some(Installed { address, owner: os.task().program }));
    Ok(Flow::Return(1))
}

/// Keeps a hook's memory pinned for as long as any task has it.
pub fn replace(os: &mut Os, id: TaskId, new: Option<Installed>) {
    os.tasks.entry(id).and_modify(|task| task.debug.hook = new);
    os.memory.pins.retain(|_, role| *role != INSTALLED);
    os.memory.pins.extend(os.tasks.values().filter_map(|task| Some((task.debug.hook?.address, INSTALLED))));
}

/// Tells the running task's hook, if it has one, and goes on with `then`. The hook may have suspended the task.
pub fn announce(os: &mut Os, event: Event, then: impl FnOnce(&mut Os) -> Result<Flow> + 'static) -> Result<Flow> {
    let Some(hook) = os.task().debug.hook else { return then(os) };
    let (current, message) = (os.scheduler.current, os.debug.interrupts.message);
    let (kind, subject, content) = match event {
        Event::Exception => (DBHMT_EXCEPTION, current, Some(os.debug.interrupts.context)),
        Event::Created(task) => (DBHMT_ADDTASK, task, None),
        Event::Ending => (DBHMT_REMTASK, current, None),
        Event::Opened(base) => (DBHMT_OPENLIB, current, Some(base)),
        Event::Closing(base) => (DBHMT_CLOSELIB, current, Some(base)),
    };
    os.memory.set_word(message, kind)?;
    content.map_or(Ok(()), |content| os.memory.set_word(message + 4, content))?;
    let entry = os.memory.get(hook.address, Hook::h_Entry)?;
    let arguments = [hook.address, os.tasks[&subject].address, message];
    interrupt::run(os, hook.owner, entry, arguments, move |os, result, _| {
        match event {
            _ if result == 0 => {}
            Event::Ending => {}
            // It could not go on if it were restarted, so nobody has to.
            Event::Exception => os.suspend(subject, Suspension::OWNERLESS)?,
            _ => os.suspend(subject, Suspension { program: hook.owner, holder: None })?,
        }
        then(os)
    })
}
