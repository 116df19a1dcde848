//! Mutexes and semaphores.

use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::os::Os;
use crate::task::{Event, TaskId, Wake};

pub const MUTEX: &str = "mutex";
const PUBLIC: &str = "a public semaphore";

methods! {
    348 AddSemaphore [] add_semaphore;
    352 AttemptSemaphore [] |os, call| attempt(os, semaphore(os, call)?, false);
    356 AttemptSemaphoreShared [] |os, call| attempt(os, semaphore(os, call)?, true);
    360 FindSemaphore [] find_semaphore;
    364 InitSemaphore [] |os, call| os.init_semaphore(call.args[0]).map(|()| Flow::ReturnNothing);
    368 ObtainSemaphore [] |os, call| obtain(os, call, semaphore(os, call)?, false);
    376 ObtainSemaphoreShared [] |os, call| obtain(os, call, semaphore(os, call)?, true);
    384 ReleaseSemaphore [] |os, call| release(os, semaphore(os, call)?);
    392 RemSemaphore [] |os, call| os.withdraw_semaphore(call.args[0]).map(|()| Flow::ReturnNothing);
    1012 MutexObtain [] |os, call| mutex(os, call).and_then(|mutex| obtain(os, call, mutex, false));
    1016 MutexAttempt [] |os, call| mutex(os, call).and_then(|mutex| attempt(os, mutex, false));
    1020 MutexRelease [] |os, call| mutex(os, call).and_then(|mutex| release(os, mutex));
}

pub struct Exclusion {
    recursive: bool,
    /// One entry for each time that it was obtained.
    holders: Vec<TaskId>,
    shared: bool,
}

impl Exclusion {
    pub fn new(recursive: bool) -> Self {
        Self { recursive, holders: Vec::new(), shared: false }
    }

    fn try_take(&mut self, task: TaskId, shared: bool) -> bool {
        let free = self.holders.is_empty();
        let granted = free || if self.shared { shared } else { self.recursive && self.holders.contains(&task) };
        if granted {
            self.holders.push(task);
            self.shared = if free { shared } else { self.shared };
        }
        granted
    }
}

impl Os {
    pub fn init_semaphore(&mut self, semaphore: u32) -> Result<()> {
        self.memory.check(semaphore, SignalSemaphore::SIZE, true)?;
        self.memory.set(semaphore, Node::ln_Type, NT_SIGNALSEM)?;
        self.add_lock(semaphore);
        Ok(())
    }

    /// Makes an address stand for a lock that nests.
    pub fn add_lock(&mut self, address: u32) {
        self.exec.exclusions.insert(address, Exclusion::new(true));
    }

    pub fn holds_lock(&self, address: u32) -> bool {
        self.exec.exclusions.get(&address).is_some_and(|lock| lock.holders.contains(&self.scheduler.current))
    }

    pub fn publish_semaphore(&mut self, semaphore: u32) -> Result<()> {
        self.memory.require_shared(semaphore, SignalSemaphore::SIZE, PUBLIC)?;
        self.memory.enqueue(ExecBase::SemaphoreList.at(self.exec.base), semaphore)?;
        self.memory.pins.insert(semaphore, PUBLIC);
        self.claim(PUBLIC, semaphore, format!("at {semaphore:#010x}"));
        Ok(())
    }

    pub fn withdraw_semaphore(&mut self, semaphore: u32) -> Result<()> {
        self.release(PUBLIC, semaphore)?;
        self.memory.pins.remove(&semaphore);
        self.memory.remove_node(semaphore)
    }

    pub fn forget_exclusion(&mut self, address: u32) -> Result<()> {
        if self.exec.exclusions.remove(&address).is_some_and(|exclusion| !exclusion.holders.is_empty()) {
            return violation!("freeing {}, which is still held", self.memory.describe(address));
        }
        Ok(())
    }

    /// For a program or process that is ending.
    pub fn require_nothing_locked(&self) -> Result<()> {
        match self.exec.exclusions.iter().find(|(_, exclusion)| exclusion.holders.contains(&self.scheduler.current)) {
            Some((&address, _)) => violation!("still locked at exit: {}", self.memory.describe(address)),
            None => Ok(()),
        }
    }

    /// Leaves locked for good what a command has not released, without its shell being the holder.
    pub fn orphan_locks(&mut self) {
        let holders = self.exec.exclusions.values_mut().flat_map(|exclusion| &mut exclusion.holders);
        holders.filter(|holder| **holder == self.scheduler.current).for_each(|holder| *holder = TaskId::MAX);
    }

    fn exclusion(&mut self, address: u32) -> Result<&mut Exclusion> {
        match self.exec.exclusions.get_mut(&address) {
            Some(exclusion) => Ok(exclusion),
            None => violation!("no semaphore was initialised at {}", self.memory.describe(address)),
        }
    }
}

fn mutex(os: &mut Os, call: &Call) -> Result<u32> {
    Ok(os.memory.expect(call.args[0], MUTEX)?.start)
}

fn semaphore(os: &Os, call: &Call) -> Result<u32> {
    os.memory.check(call.args[0], SignalSemaphore::SIZE, true).map(|_| call.args[0])
}

fn attempt(os: &mut Os, address: u32, shared: bool) -> Result<Flow> {
    let task = os.scheduler.current;
    Ok(Flow::Return(os.exclusion(address)?.try_take(task, shared).into()))
}

pub fn obtain(os: &mut Os, call: &Call, address: u32, shared: bool) -> Result<Flow> {
    let task = os.scheduler.current;
    let exclusion = os.exclusion(address)?;
    if exclusion.try_take(task, shared) {
        return Ok(Flow::ReturnNothing);
    }
    if exclusion.holders.contains(&task) {
        return violation!("deadlock: this process already holds {}", os.memory.describe(address));
    }
    call.again_after(Wake::event(Event::Released(address)))
}

pub fn release(os: &mut Os, address: u32) -> Result<Flow> {
    let task = os.scheduler.current;
    let holders = &mut os.exclusion(address)?.holders;
    let Some(at) = holders.iter().position(|&holder| holder == task) else {
        return violation!("wrong process: this one does not hold {}", os.memory.describe(address));
    };
    holders.swap_remove(at);
    os.wake(Event::Released(address));
    Ok(Flow::ReturnNothing)
}

fn add_semaphore(os: &mut Os, call: &Call) -> Result<Flow> {
    os.init_semaphore(call.args[0])?;
    os.publish_semaphore(call.args[0])?;
    Ok(Flow::ReturnNothing)
}

fn find_semaphore(os: &mut Os, call: &Call) -> Result<Flow> {
    let name = os.memory.string(call.args[0])?;
    Ok(Flow::Return(os.memory.find_name(ExecBase::SemaphoreList.at(os.exec.base), &name)?.unwrap_or(0)))
}
