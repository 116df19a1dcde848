//! `StackTrace`.

use std::vec::IntoIter;

use amiga_model::kernel::{BackChainState, StackFrame, walk_stack};

use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Request;
use crate::os::Os;
use crate::task::State;

const MESSAGE: &str = "StackFrameMsg";

methods! {
    100 StackTrace [] stack_trace;
}

fn stack_trace(os: &mut Os, call: &Call) -> Result<Flow> {
    let (id, caller) = (os.task_at(call.args[0])?.id, os.task());
    let task = &os.tasks[&id];
    let still = id == caller.id || caller.forbids + caller.disables > 0;
    if !still && task.debug.suspension.is_none() && !matches!(task.state, State::Crashed) {
        return violation!("the task could run or end meanwhile: call SuspendTask first");
    }
    let in_os = task.call.is_some();
    let context = os.context_of(id);
    let mut frames = walk_stack(context.gpr[1], |address| os.memory.word(address).ok());
    // The real OS would have made a frame, and saved this.
    if in_os {
        let caller =
            StackFrame { state: BackChainState::Decoded, stack_pointer: context.gpr[1], return_address: context.lr };
        frames.insert(0, caller);
    }
    if frames.is_empty() {
        return Ok(Flow::Return(u32::MAX));
    }
    let message = os.memory.allocate_for_os(Request::zeroed(MESSAGE, StackFrameMsg::SIZE).lent())?;
    show(os, *call, message, frames.into_iter())
}

fn show(os: &mut Os, call: Call, message: u32, mut frames: IntoIter<StackFrame>) -> Result<Flow> {
    let [task, hook, ..] = call.args;
    let end = move |os: &mut Os, result| os.memory.reclaim(message, MESSAGE).map(|()| Flow::Return(result));
    let Some(frame) = frames.next() else { return end(os, 0) };
    let state = match frame.state {
        BackChainState::Decoded => STACK_FRAME_DECODED,
        BackChainState::InvalidBackChain => STACK_FRAME_INVALID_BACKCHAIN_PTR,
        BackChainState::TrashedMemoryLoop => STACK_FRAME_TRASHED_MEMORY_LOOP,
        BackChainState::BackChainLoop => STACK_FRAME_BACKCHAIN_PTR_LOOP,
    };
    os.memory.set_all(
        message,
        &[
            (StackFrameMsg::StructSize, StackFrameMsg::SIZE),
            (StackFrameMsg::State, state),
            (StackFrameMsg::MemoryAddress, frame.return_address),
            (StackFrameMsg::StackPointer, frame.stack_pointer),
        ],
    )?;
    let then = move |os: &mut Os, result| if result == 0 { show(os, call, message, frames) } else { end(os, result) };
    let entry = os.memory.get(hook, Hook::h_Entry)?;
    Ok(Flow::Call { entry, arguments: [hook, task, message], fresh_stack: false, then: Box::new(then) })
}
