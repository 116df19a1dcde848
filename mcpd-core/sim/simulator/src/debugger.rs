//! The `Debugger` trait, over the model's system tasks and their memory. Shells are threads here, so they have no
//! registers and never trap.

use amiga_model::kernel::{self, SystemTask};
use mcpd_core::platform::{Debugger, ExecNode, NodeDetails, Register, TaskCapture, Trapped};
use protocol::messages::debug::{FrameState, Registers, Symbol};
use protocol::messages::sys::{TaskKind, TaskState};

use crate::simulator::Os;

/// `DEBUG_SYMBOL_MODULE_STABS`.
const MODULE_WITH_LINES: u32 = 5;

fn state_of(task: &SystemTask) -> TaskState {
    if task.suspended { TaskState::SUSPENDED } else { TaskState::WAITING }
}

impl Os {
    /// Every task, whatever it is doing.
    pub fn tasks(&self) -> Vec<ExecNode> {
        let node = |address, name: &str, priority, state, pid: Option<u32>| {
            let kind = if pid.is_some() { TaskKind::PROCESS } else { TaskKind::TASK };
            ExecNode { address, name: name.into(), priority, details: NodeDetails::Task { kind, state, pid } }
        };
        let state = self.simulator.lock();
        let mut nodes = Vec::new();
        for task in &state.machine.kernel().tasks {
            nodes.push(node(task.address, task.name, task.priority, state_of(task), task.process_id));
        }
        // A shell has no task structure, so its process id serves as its address.
        for (pid, priority, state) in state.jobs.shells() {
            nodes.push(node(pid, "Shell", priority, state, Some(pid)));
        }
        nodes
    }
}

impl Debugger for Os {
    fn can_debug(&self) -> bool {
        true
    }

    fn read_memory(&self, address: u32, buffer: &mut [u8]) -> usize {
        let state = self.simulator.lock();
        let mut count = 0;
        for (slot, address) in buffer.iter_mut().zip(address..) {
            let Some(bytes) = state.machine.kernel().read(address, 1) else { break };
            *slot = bytes[0];
            count += 1;
        }
        count
    }

    fn write_memory(&self, address: u32, bytes: &[u8]) -> usize {
        let mut state = self.simulator.lock();
        let mut count = 0;
        for (byte, address) in bytes.iter().zip(address..) {
            if state.machine.kernel_mut().write(address, &[*byte]).is_none() {
                break;
            }
            count += 1;
        }
        count
    }

    fn capture_task(&self, task: u32, frames: usize) -> Option<TaskCapture> {
        let state = self.simulator.lock();
        let kernel = state.machine.kernel();
        let task = kernel.tasks.iter().find(|known| known.address == task)?;
        let kernel::TaskContext { gpr, ip: pc, msr, cr, xer, ctr, lr } = task.context;
        let stack = kernel::walk_stack(gpr[1], |address| kernel.word(address));
        Some(TaskCapture {
            state: state_of(task),
            registers: Registers { pc, sp: gpr[1], lr, msr, ctr, xer, cr, gpr: gpr.into(), ..Registers::default() },
            context_bytes: size_of::<kernel::TaskContext>() as u32,
            frames: stack
                .iter()
                .take(frames)
                .map(|frame| (FrameState(frame.state as u32), frame.return_address, frame.stack_pointer))
                .collect(),
            trace_result: (stack.len() > frames).into(),
        })
    }

    fn set_register(&self, task: u32, register: Register, value: u32) -> Option<(u32, u32)> {
        let mut state = self.simulator.lock();
        let context = &mut state.machine.kernel_mut().tasks.iter_mut().find(|known| known.address == task)?.context;
        let slot = match register {
            Register::Pc => &mut context.ip,
            Register::Lr => &mut context.lr,
            Register::Ctr => &mut context.ctr,
            Register::Xer => &mut context.xer,
            Register::Cr => &mut context.cr,
            Register::Msr => &mut context.msr,
            Register::General(number) => context.gpr.get_mut(usize::from(number))?,
            // Only a trap gives these a value, so the model has no place for them.
            Register::Dar | Register::Dsisr => return Some((0, 0)),
        };
        Some((std::mem::replace(slot, value), size_of::<u32>() as u32))
    }

    fn symbol(&self, address: u32) -> Option<Symbol> {
        let kernel::SystemSymbol { function, line, offset } = kernel::symbol(address)?;
        Some(Symbol {
            address,
            resolved: true,
            r#type: MODULE_WITH_LINES,
            module: Some(function.module.into()),
            offset,
            segment_offset: offset,
            source_file: Some(function.file.into()),
            function: Some(function.name.into()),
            source_line: Some(line),
            ..Symbol::default()
        })
    }

    fn take_trap(&self) -> Option<Trapped> {
        None
    }

    fn hook_counts(&self) -> (u32, u32) {
        (0, 0)
    }
}
