//! Debug hooks and trap handlers run as interrupt code: on a stack of their own, with no task switch, and with
//! hardly any of the OS.

use crate::abi::*;
use crate::calls::{Call, Flow, Result, violation};
use crate::memory::pages::JUNK;
use crate::memory::{Memory, Request, STACK};
use crate::os::Os;
use crate::program::ProgramId;

const STACK_SIZE: u32 = 16 << 10;
const MOST_INSTRUCTIONS: u64 = 1_000_000;
/// A debug hook's message: its type, then a pointer.
const MESSAGE_SIZE: u32 = 8;
const SAFE_CALLS: [&str; 13] = [
    "CacheClearE",
    "CopyMem",
    "DebugPrintF",
    "Disable",
    "Enable",
    "FindTask",
    "GetMsg",
    "GetSysTime",
    "GetUpTime",
    "PutMsg",
    "ReadEClock",
    "ReplyMsg",
    "Signal",
];

/// The memory that all interrupt code shares, since only one piece runs at a time.
#[derive(Default)]
pub struct Space {
    stack: u32,
    pub message: u32,
    pub context: u32,
}

impl Space {
    pub fn new(memory: &mut Memory) -> Result<Self> {
        let mut allocate = |kind, size| memory.allocate(Request::junk(kind, size).lent());
        Ok(Self {
            stack: allocate(STACK, STACK_SIZE)?,
            message: allocate("debug hook message", MESSAGE_SIZE)?,
            context: allocate("exception context", ExceptionContext::SIZE)?,
        })
    }

    /// Spoils what was lent to the interrupt code, so that a pointer which it has kept is of no use.
    fn spoil(&self, memory: &Memory) -> Result<()> {
        memory.write(self.message, &JUNK.repeat(MESSAGE_SIZE as usize / 4))?;
        memory.write(self.context, &JUNK.repeat(ExceptionContext::SIZE as usize / 4))
    }
}

#[derive(Default)]
pub struct Interrupt {
    instructions: u64,
}

impl Interrupt {
    pub fn charge(&mut self, instructions: u64) -> Result<()> {
        self.instructions += instructions;
        if self.instructions > MOST_INSTRUCTIONS {
            return violation!("a debug hook or trap handler has run for over {MOST_INSTRUCTIONS} instructions");
        }
        Ok(())
    }
}

/// Calls interrupt code, for which `owner` answers. `then` gets its result, and what it has left in the context.
pub fn run(
    os: &mut Os,
    owner: ProgramId,
    entry: u32,
    arguments: [u32; 3],
    then: impl FnOnce(&mut Os, u32, Vec<u8>) -> Result<Flow> + 'static,
) -> Result<Flow> {
    let start = os.debug.interrupts.stack;
    let task = os.task_mut();
    task.debug.interrupt = Some(Interrupt::default());
    let stack = std::mem::replace(&mut task.stack, start..start + STACK_SIZE);
    let program = std::mem::replace(&mut task.program, owner);
    let disables = task.disables;
    let then = move |os: &mut Os, result| {
        if os.task().disables != disables {
            return violation!("a debug hook or trap handler has returned with Disable and Enable unbalanced");
        }
        let task = os.task_mut();
        (task.debug.interrupt, task.stack, task.program) = (None, stack, program);
        os.memory.actor.program = program;
        let context = os.memory.read(os.debug.interrupts.context, ExceptionContext::SIZE)?;
        os.debug.interrupts.spoil(&os.memory)?;
        then(os, result, context)
    };
    Ok(Flow::Call { entry, arguments, fresh_stack: true, then: Box::new(then) })
}

pub fn check_call(os: &Os, call: &Call) -> Result<()> {
    let debug = &os.task().debug;
    if (debug.interrupt.is_some() || debug.supervisor) && !SAFE_CALLS.contains(&call.method.name) {
        return violation!("this call is not allowed in a debug hook, a trap handler or supervisor mode");
    }
    Ok(())
}
