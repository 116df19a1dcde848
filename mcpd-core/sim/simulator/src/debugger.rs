//! The model's system tasks and their memory. Shells are threads here, so they have no registers and never trap.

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
        let system = state
            .machine
            .kernel()
            .tasks
            .iter()
            .map(|it| node(it.address, it.name, it.priority, state_of(it), it.process_id));
        // Its process id stands for a shell's address.
        system
            .chain(state.jobs.shells().map(|(pid, priority, state)| node(pid, "Shell", priority, state, Some(pid))))
            .collect()
    }
}

impl Debugger for Os {
    fn can_debug(&self) -> bool {
        true
    }

    fn read_memory(&self, address: u32, buffer: &mut [u8]) -> usize {
        let state = self.simulator.lock();
        let read =
            |(place, address): (&mut u8, u32)| state.machine.kernel().read(address, 1).map(|byte| *place = byte[0]);
        buffer.iter_mut().zip(address..).map_while(read).count()
    }

    fn write_memory(&self, address: u32, bytes: &[u8]) -> usize {
        let mut state = self.simulator.lock();
        bytes
            .iter()
            .zip(address..)
            .map_while(|(byte, address)| state.machine.kernel_mut().write(address, &[*byte]))
            .count()
    }

    fn capture_task(&self, task: u32, frames: usize) -> Option<TaskCapture> {
        let state = self.simulator.lock();
        let kernel = state.machine.kernel();
        let task = kernel.tasks.iter().find(|known| known.address == task)?;
        let kernel::Context { gpr, ip: pc, msr, cr, xer, ctr, lr } = task.context;
        let stack = kernel::walk_stack(gpr[1], |address| kernel.word(address));
        Some(TaskCapture {
            state: state_of(task),
            registers: Registers { pc, sp: gpr[1], lr, msr, ctr, xer, cr, gpr: gpr.into(), ..Registers::default() },
            context_bytes: size_of::<kernel::Context>() as u32,
            frames: stack
                .iter()
                .take(frames)
                .map(|it| (FrameState(it.state as u32), it.return_address, it.stack_pointer))
                .collect(),
            trace_result: (stack.len() > frames).into(),
        })
    }

    fn set_register(&self, task: u32, register: Register, value: u32) -> Option<(u32, u32)> {
        let mut state = self.simulator.lock();
        let context = &mut state.machine.kernel_mut().tasks.iter_mut().find(|known| known.address == task)?.context;
        let place = match register {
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
        Some((std::mem::replace(place, value), size_of::<u32>() as u32))
    }

    fn symbol(&self, address: u32) -> Option<Symbol> {
        let kernel::Symbol { function, line, offset } = kernel::symbol(address)?;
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
