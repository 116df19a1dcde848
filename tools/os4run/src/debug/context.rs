//! `ExceptionContext`, and the calls that copy a task's registers to and from one.

use amiga_model::kernel::{Exception, TaskContext};

use crate::abi::ExceptionContext::*;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::os::Os;
use crate::task::TaskId;

const MSR_USER: u32 = 0x4000;
/// The fields that each flag stands for.
const PARTS: [(u32, &[Field]); 6] = [
    (RTCF_INFO, &[Flags, Traptype]),
    (RTCF_SPECIAL, &[cr, xer, ctr, lr, dsisr, dar]),
    (RTCF_STATE, &[msr, ip]),
    (RTCF_GENERAL, &[gpr]),
    (RTCF_FPU, &[fpr, fpscr]),
    (RTCF_VECTOR, &[vscr, vr, vrsave]),
];

methods! {
    92 ReadTaskContext [] read_task_context;
    96 WriteTaskContext [] write_task_context;
}

/// The bytes of an `ExceptionContext`. Floating-point and vector registers are 0.
pub fn encode(flags: u32, context: &TaskContext, cause: Option<&Exception>) -> Vec<u8> {
    let mut words = [0; SIZE as usize / 4];
    words[gpr.offset as usize / 4..][..32].copy_from_slice(&context.gpr);
    let causes = cause.map(|cause| [(Traptype, cause.trap.vector()), (dsisr, cause.dsisr), (dar, cause.dar)]);
    let registers = [(msr, context.msr), (ip, context.ip), (cr, context.cr), (xer, context.xer)];
    let others = [(ctr, context.ctr), (lr, context.lr), (Flags, flags)];
    for (field, value) in registers.into_iter().chain(others).chain(causes.into_iter().flatten()) {
        words[field.offset as usize / 4] = value;
    }
    words.into_iter().flat_map(u32::to_be_bytes).collect()
}

/// The registers in a whole `ExceptionContext`.
pub fn decode(bytes: &[u8]) -> TaskContext {
    let words = bytes.as_chunks().0;
    let word = |field: Field, index: usize| u32::from_be_bytes(words[field.offset as usize / 4 + index]);
    TaskContext {
        gpr: std::array::from_fn(|index| word(gpr, index)),
        ip: word(ip, 0),
        msr: word(msr, 0),
        cr: word(cr, 0),
        xer: word(xer, 0),
        ctr: word(ctr, 0),
        lr: word(lr, 0),
    }
}

impl Os {
    pub fn context_of(&mut self, id: TaskId) -> TaskContext {
        let task = &self.tasks[&id];
        let context =
            if id == self.scheduler.current { self.cpu.context() } else { self.cpu.saved_context(&task.registers) };
        TaskContext { msr: if task.debug.supervisor { context.msr & !MSR_USER } else { context.msr }, ..context }
    }

    fn encoded_context_of(&mut self, id: TaskId) -> Vec<u8> {
        encode(ECF_FULL_GPRS, &self.context_of(id), self.tasks[&id].debug.exception.as_ref())
    }
}

fn fields(flags: u32) -> impl Iterator<Item = Field> {
    PARTS.into_iter().filter(move |(flag, _)| flags & flag != 0).flat_map(|(_, fields)| fields).copied()
}

fn span(field: Field) -> std::ops::Range<usize> {
    field.offset as usize..(field.offset + field.size) as usize
}

fn read_task_context(os: &mut Os, call: &Call) -> Result<Flow> {
    let [task, storage, flags, ..] = call.args;
    let id = os.task_at(task)?.id;
    os.memory.check(storage, SIZE, true)?;
    let bytes = os.encoded_context_of(id);
    fields(flags).try_for_each(|field| os.memory.write(field.at(storage), &bytes[span(field)]))?;
    Ok(Flow::Return(fields(flags).map(|field| field.size).sum()))
}

fn write_task_context(os: &mut Os, call: &Call) -> Result<Flow> {
    let [task, storage, flags, ..] = call.args;
    let (id, flags) = (os.task_at(task)?.id, flags & !RTCF_INFO);
    if id == os.scheduler.current {
        return violation!("the running task has no saved context to write");
    }
    let (new, mut bytes) = (os.memory.read(storage, SIZE)?, os.encoded_context_of(id));
    fields(flags).for_each(|field| bytes[span(field)].copy_from_slice(&new[span(field)]));
    os.tasks.entry(id).and_modify(|task| task.registers = os.cpu.with_context(&task.registers, &decode(&bytes)));
    Ok(Flow::Return(fields(flags).map(|field| field.size).sum()))
}
