//! The `Debugger` trait over exec's debug interface: memory, registers, stack traces and symbols.

use alloc::vec::Vec;
use core::ptr;

use mcpd_core::platform::{Debugger, Register, StackFrame, TaskCapture, Trapped};
use mcpd_core::text;
use protocol::messages::debug::{FrameState, Registers, Symbol};
use protocol::messages::sys::TaskState;

use crate::Amiga;
use crate::abi::*;
use crate::debug::crash_hook::{self, debug};
use crate::debug::peek::{Peek, foreign_text};
use crate::debug::{exec_lists, tasks};
use crate::runtime::process::this_task;
use crate::runtime::resource::{OsResource, ResourceKind};

/// The size of the part of an `ExceptionContext` that comes before the floating-point registers.
pub const INTEGER_CONTEXT: usize = ExceptionContext::dar.0 as usize + 4;
/// The flags that make `ReadTaskContext` fill in that part.
const INTEGER_PARTS: u32 = RTCF_INFO | RTCF_SPECIAL | RTCF_STATE | RTCF_GENERAL;

type ContextBuffer = OsBuffer<{ ExceptionContext::SIZE }>;

/// Decodes the registers in a copy of an `ExceptionContext`.
pub fn registers(context: &[u8]) -> Registers {
    let gpr = ExceptionContext::gpr.of(context);
    Registers {
        pc: ExceptionContext::ip.of(context),
        sp: gpr[1],
        lr: ExceptionContext::lr.of(context),
        msr: ExceptionContext::msr.of(context),
        ctr: ExceptionContext::ctr.of(context),
        xer: ExceptionContext::xer.of(context),
        cr: ExceptionContext::cr.of(context),
        traptype: ExceptionContext::Traptype.of(context),
        dar: ExceptionContext::dar.of(context),
        dsisr: ExceptionContext::dsisr.of(context),
        gpr: gpr.into(),
    }
}

/// Runs `action` while another task cannot run, and returns that task's state. `None` if the task is gone or is the
/// caller.
///
/// `action` must neither allocate, wait nor panic. `Forbid` is enough on one CPU, and suspending a task could lose its
/// wake-up.
fn while_stopped(task: Address, mut action: impl FnMut()) -> Option<TaskState> {
    if task == this_task() {
        return None;
    }
    let mut state = None;
    let mut stop_and_act = || {
        // SAFETY: `with_task` keeps the task alive.
        state = Some(unsafe { exec_lists::state_of(task) });
        action();
    };
    if tasks::with_task(task, &mut stop_and_act) { state } else { None }
}

/// The callback of `StackTrace`. It appends a frame to the list in the hook's data, and returns 1 once that is full.
unsafe extern "C" fn collect_frame(hook: Address, _task: Address, frame: Address) -> i32 {
    // SAFETY: `capture_task` gives the hook its own list and waits, and exec passes a message. Nothing is allocated.
    unsafe {
        let frames = &mut *pointer_to::<Vec<StackFrame>>(Hook::h_Data.read(hook));
        if frames.len() == frames.capacity() {
            return 1;
        }
        let state = FrameState(StackFrameMsg::State.read(frame));
        frames.push((state, StackFrameMsg::MemoryAddress.read(frame), StackFrameMsg::StackPointer.read(frame)));
        0
    }
}

impl Debugger for Amiga {
    fn can_debug(&self) -> bool {
        debug().is_some()
    }

    fn read_memory(&self, address: u32, buffer: &mut [u8]) -> usize {
        Peek::new().map_or(0, |peek| peek.read(address, buffer))
    }

    fn write_memory(&self, address: u32, bytes: &[u8]) -> usize {
        // SAFETY: this cannot be made safe. The user has asked for exactly this write, with a key that gives full
        // control.
        Peek::new().map_or(0, |peek| unsafe { peek.write(address, bytes) })
    }

    fn capture_task(&self, task: u32, max_frames: usize) -> Option<TaskCapture> {
        let debug = debug()?;
        let mut context = ContextBuffer::zeroed();
        let mut frames = Vec::with_capacity(max_frames);
        let mut hook = tasks::new_hook(collect_frame as *const (), address_of(&raw mut frames));
        let (mut context_bytes, mut trace_result) = (0, 0);
        // SAFETY: the task cannot run, the block has the size of a context, and the hook's list outlives the trace.
        let state = while_stopped(task, || unsafe {
            context_bytes = debug.ReadTaskContext(task, context.address(), INTEGER_PARTS);
            trace_result = debug.StackTrace(task, hook.address());
        })?;
        Some(TaskCapture { state, registers: registers(&context.0), context_bytes, frames, trace_result })
    }

    fn set_register(&self, task: u32, register: Register, value: u32) -> Option<(u32, u32)> {
        let (field, part) = match register {
            Register::Pc => (ExceptionContext::ip, RTCF_STATE),
            Register::Msr => (ExceptionContext::msr, RTCF_STATE),
            Register::Lr => (ExceptionContext::lr, RTCF_SPECIAL),
            Register::Ctr => (ExceptionContext::ctr, RTCF_SPECIAL),
            Register::Xer => (ExceptionContext::xer, RTCF_SPECIAL),
            Register::Cr => (ExceptionContext::cr, RTCF_SPECIAL),
            Register::Dar => (ExceptionContext::dar, RTCF_SPECIAL),
            Register::Dsisr => (ExceptionContext::dsisr, RTCF_SPECIAL),
            Register::General(number) => {
                (OsField::at(ExceptionContext::gpr.0 + 4 * u32::from(number % 32)), RTCF_GENERAL)
            }
        };
        let debug = debug()?;
        let mut context = ContextBuffer::zeroed();
        let mut outcome = None;
        // SAFETY: the task cannot run, and the block has the size of a context. The other registers of that part are
        // written back as they were read.
        while_stopped(task, || unsafe {
            let context = context.address();
            if debug.ReadTaskContext(task, context, INTEGER_PARTS) != 0 {
                let previous = field.read(context);
                field.write(context, value);
                outcome = Some((previous, debug.WriteTaskContext(task, context, part)));
            }
        })?;
        outcome
    }

    fn symbol(&self, address: u32) -> Option<Symbol> {
        let debug = debug()?;
        // SAFETY: any address may be asked about, and the result is ours until its guard goes.
        unsafe {
            let held =
                OsResource::new(ResourceKind::DebugSymbol(debug), debug.ObtainDebugSymbol(address, ptr::null()))?;
            let symbol = held.address();
            let name = |field: OsField<Address>| foreign_text(field.read(symbol)).map(|name| text::decode(&name));
            Some(Symbol {
                address,
                resolved: true,
                r#type: DebugSymbol::Type.read(symbol),
                module: name(DebugSymbol::Name),
                offset: DebugSymbol::Offset.read(symbol),
                segment: DebugSymbol::SegmentNumber.read(symbol),
                segment_offset: DebugSymbol::SegmentOffset.read(symbol),
                source_file: name(DebugSymbol::SourceFileName),
                function: name(DebugSymbol::SourceFunctionName),
                source_base: name(DebugSymbol::SourceBaseName),
                source_line: Some(DebugSymbol::SourceLineNumber.read(symbol)).filter(|line| *line != 0),
            })
        }
    }

    fn take_trap(&self) -> Option<Trapped> {
        crash_hook::take_trap()
    }

    fn hook_counts(&self) -> (u32, u32) {
        crash_hook::counts()
    }
}
