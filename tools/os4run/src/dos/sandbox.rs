//! The PowerPC guests of the model's stand-in for SandboxVM. Each has a process, which the shell's watches.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use amiga_model::kernel::Exception;
use amiga_model::{BREAKS, GuestEnd, IoErr, ShellOutcome, StandInGuest, same_name};

use super::process::{self, Birth, MIN_STACK};
use super::{FILE, LOCK};
use crate::abi::*;
use crate::calls::{Flow, Result, violation};
use crate::debug::hook;
use crate::exec::{allocation, libraries};
use crate::os::Os;
use crate::program;
use crate::task::{Event, State, TaskId, Wake};

/// How often a guest that is to be stopped, and has yet to start or is ending anyway, is looked at.
const RETRY: Duration = Duration::from_millis(10);

/// What a guest's process and its watcher share.
pub struct Cage {
    denied: Vec<Vec<u8>>,
    /// The guest's code may be running.
    is_inside: Cell<bool>,
    end: Cell<Option<GuestEnd>>,
}

/// Gets how the guest ended, and the break signals that came meanwhile.
type Then = Box<dyn FnOnce(&mut Os, GuestEnd, u32) -> Result<Flow>>;

struct Watcher {
    guest: TaskId,
    cage: Rc<Cage>,
    deadline: Option<Instant>,
    abort_signals: u32,
    signals: u32,
    then: Then,
}

pub fn run(os: &mut Os, guest: StandInGuest, then: Then) -> Result<Flow> {
    if os.memory.available() < 2 * MIN_STACK {
        return then(os, GuestEnd::Refused(IoErr::NO_FREE_STORE), 0);
    }
    let StandInGuest { program, denied, deadline, abort_signals } = guest;
    let cage = Rc::new(Cage { denied, is_inside: Cell::new(false), end: Cell::new(None) });
    let (priority, window) = (os.task().priority, os.field(Process::pr_WindowPtr)?);
    let mut birth = Birth { cli: true, stack: MIN_STACK, priority, window, ..Birth::named(program.name.clone()) };
    birth.details.cage = Some(Rc::clone(&cage));
    let own = Rc::clone(&cage);
    let body = move |os: &mut Os| {
        own.is_inside.set(true);
        program::run_command(os, program, move |os, result| {
            own.is_inside.set(false);
            let returned = result.map_or_else(GuestEnd::Refused, |outcome| GuestEnd::Returned(outcome.code));
            own.end.set(own.end.take().or(Some(returned)));
            process::finish(os, ShellOutcome::default())
        })
    };
    let guest = process::spawn(os, birth, Box::new(body))?;
    os.tasks.entry(guest).and_modify(|task| task.program = program::ProgramId::SYSTEM);
    let watcher = Watcher { guest, cage, deadline, abort_signals, signals: 0, then };
    hook::announce(os, hook::Event::Created(guest), |os| watcher.look(os))
}

impl Watcher {
    fn look(mut self, os: &mut Os) -> Result<Flow> {
        let signals = os.take_signals(BREAKS)?;
        self.signals |= signals;
        let Some(task) = os.tasks.get_mut(&self.guest) else {
            return (self.then)(os, self.cage.end.take().unwrap_or(GuestEnd::Stopped), self.signals);
        };
        let (now, address) = (Instant::now(), task.address);
        let must_stop = self.signals & self.abort_signals != 0 || self.deadline.is_some_and(|at| at <= now);
        if must_stop && self.cage.is_inside.take() {
            task.state = State::Ready;
            task.next = Some(Box::new(|os| end(os, GuestEnd::Stopped)));
        } else if signals != 0 {
            os.signal(address, signals)?;
        }
        let deadline = if must_stop { Some(now + RETRY) } else { self.deadline };
        let wake = Wake { deadline, event: Some(Event::Ended(self.guest)), ..Wake::signals(BREAKS) };
        Ok(Flow::Wait(wake, Box::new(|os| self.look(os))))
    }
}

/// Whether the running process is a guest that may not open this library.
pub fn denies(os: &Os, library: &[u8]) -> bool {
    os.task().process.cage.as_ref().is_some_and(|cage| cage.denied.iter().any(|name| same_name(name, library)))
}

/// Ends the running process's program, if that is a guest.
pub fn catch(os: &mut Os, exception: &Exception) -> Option<Result<Flow>> {
    let is_guest = os.task().process.cage.as_ref().is_some_and(|cage| cage.is_inside.take());
    is_guest.then(|| end(os, GuestEnd::Trapped(Box::new(exception.clone()))))
}

/// Takes back the guest's libraries, files, locks and memory, and goes on as if it had returned.
fn end(os: &mut Os, how: GuestEnd) -> Result<Flow> {
    let task = os.task_mut();
    let Some(entry) = std::mem::take(&mut task.frames).into_iter().next() else {
        return violation!("a guest was ended outside its own code");
    };
    task.process.cage.iter().zip([how]).for_each(|(cage, how)| cage.end.set(Some(how)));
    (task.call, task.scanning, task.debug.supervisor) = (entry.call, false, false);
    let program = task.program;
    libraries::close_all(os)?;
    for (address, kind) in os.memory.blocks_of(program) {
        // What the OS still points to stays, and is reported as a leak.
        let _ = match kind {
            FILE | LOCK => os.dispose(address / 4),
            allocation::VEC | allocation::MEM => os.memory.reclaim(address, kind),
            _ => Ok(()),
        };
    }
    os.cpu.restore(&entry.registers);
    (entry.then)(os, RETURN_FAIL)
}
