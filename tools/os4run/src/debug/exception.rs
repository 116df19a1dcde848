//! A CPU exception goes to the task's debug hook, then to its trap handler, and then is a crash.

use amiga_model::kernel::{CpuTrap, Exception, TaskContext};

use super::hook::{self, Event};
use super::{Details, context, interrupt};
use crate::abi::*;
use crate::board::supervisor;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::cpu::Access;
use crate::instruction::{Instruction, Privileged};
use crate::memory::STACK_GUARD;
use crate::memory::pages::{JUNK, PAGE};
use crate::os::Os;
use crate::program::ProgramId;

/// The registers from here on are not in a trap handler's context.
const FIRST_PRESERVED: usize = 14;
const TRAP_NUMBER_STEP: u32 = 1 << 24;

methods! {
    588 SetTaskTrap [] set_task_trap;
}

#[derive(Clone, Copy)]
pub struct Handler {
    entry: u32,
    data: u32,
    pub owner: ProgramId,
}

impl Details {
    /// Whether the task may now read the kernel, and other tasks' private memory.
    pub fn inspects(&self) -> bool {
        self.interrupt.is_none() && (self.supervisor || self.handlers.contains_key(&TRAPNUM_DATA_SEGMENT_VIOLATION))
    }
}

fn set_task_trap(os: &mut Os, call: &Call) -> Result<Flow> {
    let [number, entry, data, ..] = call.args;
    if !number.is_multiple_of(TRAP_NUMBER_STEP) || !(TRAPNUM_BUS_ERROR..=TRAPNUM_SMI).contains(&number) {
        return Ok(Flow::Return(0));
    }
    let task = os.task_mut();
    match entry {
        0 => task.debug.handlers.remove(&number),
        _ => task.debug.handlers.insert(number, Handler { entry, data, owner: task.program }),
    };
    Ok(Flow::Return(1))
}

/// The running task was refused an access to a page.
pub fn bad_access(os: &mut Os, page: u32, access: Access) -> Result<Flow> {
    let context = os.context_of(os.scheduler.current);
    let instruction = (access != Access::Jump).then(|| Instruction::at(&os.memory, context.ip));
    let first = instruction.map_or(context.ip, |instruction| instruction.effective_address(&context));
    // An unaligned access may be refused only where it enters the next page.
    let address = if first & !(PAGE - 1) == page { first } else { page };
    if let Some(instruction) = instruction
        && let Some(flow) = supervisor::access(os, instruction, address, access)?
    {
        return Ok(flow);
    }
    let stack = os.task().stack.start;
    let cause = if (stack.saturating_sub(STACK_GUARD)..stack).contains(&address) { "stack overflow: " } else { "" };
    let mut report = format!("{cause}bad {access} at {}", os.memory.describe(address));
    let (exception, mut number) = if access == Access::Jump {
        (Exception { trap: CpuTrap::Isi, context, dar: 0, dsisr: 0 }, Some(TRAPNUM_INST_SEGMENT_VIOLATION))
    } else {
        let reason = if os.memory.pages.is_mapped(page) { Exception::PROTECTED } else { Exception::UNMAPPED };
        let dsisr = reason | if access == Access::Write { Exception::STORE } else { 0 };
        (Exception { trap: CpuTrap::Dsi, context, dar: address, dsisr }, Some(TRAPNUM_DATA_SEGMENT_VIOLATION))
    };
    // No handler may hide this.
    if let Err(overflow) = os.require_stack(0) {
        (report, number) = (overflow.to_string(), None);
    }
    raise(os, exception, number, report)
}

/// The running task has met an instruction that the CPU does not carry out in user mode.
pub fn bad_instruction(os: &mut Os) -> Result<Flow> {
    let context = os.context_of(os.scheduler.current);
    let instruction = Instruction::at(&os.memory, context.ip);
    let (number, report) = match instruction.privileged() {
        Some(privileged) if supervisor::is_active(os) => return supervisor::execute(os, privileged, context),
        Some(Privileged::Other) => (None, "a privileged instruction in user mode"),
        Some(_) => (None, "a privileged instruction in user mode: it needs Supervisor"),
        None if instruction.is_trap() => (Some(TRAPNUM_TRAP), "trap instruction"),
        None => (Some(TRAPNUM_ILLEGAL_INSTRUCTION), "illegal instruction"),
    };
    raise(os, Exception { trap: CpuTrap::Program, context, dar: 0, dsisr: 0 }, number, report.into())
}

/// `number` is that of the trap handler which may take it, and `report` is the violation if none does.
fn raise(os: &mut Os, exception: Exception, number: Option<u32>, report: String) -> Result<Flow> {
    if os.task().debug.interrupt.is_some() {
        return violation!("in a debug hook or trap handler: {report}");
    }
    os.task_mut().debug.exception = Some(exception.clone());
    let bytes = context::encode(ECF_FULL_GPRS, &exception.context, Some(&exception));
    os.memory.write(os.debug.interrupts.context, &bytes)?;
    hook::announce(os, Event::Exception, move |os| {
        let debug = &os.task().debug;
        match number.and_then(|number| debug.handlers.get(&number)) {
            _ if debug.suspension.is_some() => Ok(Flow::Resume),
            Some(&handler) => handle(os, handler, exception, report),
            None => crash(os, &exception, &report),
        }
    })
}

fn handle(os: &mut Os, handler: Handler, exception: Exception, report: String) -> Result<Flow> {
    let (mut shown, place) = (exception.context.clone(), os.debug.interrupts.context);
    shown.gpr[FIRST_PRESERVED..].fill(u32::from_be_bytes(JUNK));
    os.memory.write(place, &context::encode(0, &shown, Some(&exception)))?;
    let arguments = [place, os.exec.base, handler.data];
    interrupt::run(os, handler.owner, handler.entry, arguments, move |os, result, bytes| {
        let mut changed: TaskContext = context::decode(&bytes);
        if result != 1 {
            return crash(os, &exception, &report);
        }
        if changed == shown {
            return violation!("the trap handler has changed nothing, so this would repeat for ever: {report}");
        }
        if changed.gpr[FIRST_PRESERVED..] != shown.gpr[FIRST_PRESERVED..] {
            return violation!("the trap handler has changed one of r14 to r31 in a context that does not hold them");
        }
        changed.gpr[FIRST_PRESERVED..].copy_from_slice(&exception.context.gpr[FIRST_PRESERVED..]);
        os.cpu.set_context(&changed);
        Ok(Flow::Resume)
    })
}

fn crash(os: &mut Os, exception: &Exception, report: &str) -> Result<Flow> {
    if let Some(caught) = crate::dos::sandbox::catch(os, exception) {
        return caught;
    }
    let delay = os.machine.identity().crash_delay;
    let task = os.task_mut();
    task.debug.restartable = true;
    task.debug.shows_crash_at = Some(std::time::Instant::now() + delay);
    let (address, name) = (task.address, task.name.clone());
    os.machine.kernel_mut().record_crash(address, &name, exception);
    if delay.is_zero() {
        show_last_alert(os)?;
    }
    violation!("{report}")
}

pub fn show_last_alert(os: &Os) -> Result<()> {
    let words = os.machine.kernel().last_alert.map(u32::to_be_bytes);
    os.memory.write(ExecBase::LastAlert.at(os.exec.base), words.as_flattened())
}
