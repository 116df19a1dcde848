//! Puts the model's system tasks and their memory into the emulated machine.

use amiga_model::kernel::SystemTask;

use super::suspension::Suspension;
use crate::abi::*;
use crate::calls::{Flow, Result};
use crate::dos::process::show_stack;
use crate::memory::Request;
use crate::memory::pages::Rights;
use crate::os::Os;
use crate::task::{self, State, TaskId, Wake};

pub fn boot(os: &mut Os) -> Result<()> {
    for region in &os.machine.kernel().regions {
        let rights = if region.writable { Rights::ReadWrite } else { Rights::ReadExecute };
        os.memory.place(region.start, Request { rights, ..Request::junk(region.name, 0) }, &region.bytes);
    }
    for (index, task) in (1..).zip(os.machine.kernel().tasks.clone()) {
        // A bare task has no process id, but the scheduler needs some.
        let id = TaskId::new(task.process_id.unwrap_or(u32::MAX - index)).expect("no process has the id 0");
        add_task(os, id, &task)?;
    }
    Ok(())
}

fn add_task(os: &mut Os, id: TaskId, sample: &SystemTask) -> Result<()> {
    let &SystemTask { address, awaited_signals, .. } = sample;
    let (kind, size) = if sample.process_id.is_some() { (NT_PROCESS, Process::SIZE) } else { (NT_TASK, Task::SIZE) };
    let bytes = [&vec![0; size as usize], sample.name.as_bytes(), b"\0"].concat();
    os.memory.place(address, Request::junk("system task", 0), &bytes);
    os.memory.set_all(
        address,
        &[
            (Node::ln_Type, kind),
            (Node::ln_Pri, sample.priority as u32),
            (Node::ln_Name, address + size),
            (Task::tc_SigAlloc, awaited_signals | task::SYSTEM_SIGNALS),
            (Task::tc_SPReg, sample.context.gpr[1]),
            (Task::tc_SPLower, sample.stack.start),
            (Task::tc_SPUpper, sample.stack.end),
        ],
    )?;
    if let Some(process_id) = sample.process_id {
        os.memory.set_all(address, &[(Process::pr_Size, Process::SIZE), (Process::pr_ProcessID, process_id)])?;
        show_stack(&os.memory, address, &sample.stack)?;
        os.init_port(Process::pr_MsgPort.at(address), PA_SIGNAL, SIGB_DOS, address)?;
    }
    let registers = os.cpu.with_context(&os.cpu.registers(), &sample.context);
    let next = Box::new(move |os: &mut Os| wait_for_ever(os, awaited_signals));
    let mut task = task::Task::new(id, address, sample.name.into(), sample.stack.clone(), registers, next);
    (task.priority, task.state) = (sample.priority, State::Waiting(Wake::signals(awaited_signals)));
    task.debug.suspension = sample.suspended.then_some(Suspension::OWNERLESS);
    os.tasks.insert(id, task);
    Ok(())
}

fn wait_for_ever(os: &mut Os, signals: u32) -> Result<Flow> {
    os.take_signals(signals)?;
    Ok(Flow::Wait(Wake::signals(signals), Box::new(move |os| wait_for_ever(os, signals))))
}
