//! The `debug` methods: a task's registers and stack, symbols, and reading and writing memory.

mod crashes;
pub(crate) mod debug_ring;
pub(crate) mod symbols;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::Ordering;

use protocol::messages::debug::{
    FoundTask, Frame, FrameState, GetSnapshot, GetStackTrace, GetSymbol, MemoryRead, MemoryWritten, RawFrame,
    ReadMemory, RegisterWritten, Snapshot, StackTrace, Symbol, TaskChoice, WriteMemory, WriteRegister,
};
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::{check_range, unreadable};
use crate::base::facts::FIRST_DEVICE_ADDRESS;
use crate::base::{limits, text};
use crate::platform::{ExecList, ExecNode, NodeDetails, Platform, Register, TaskCapture};
use crate::runtime::files;
use crate::runtime::worker::Context;

pub use self::crashes::crashes;
pub use self::debug_ring::debug_ring;
pub use self::symbols::symbols;

fn need_debugger(os: &dyn Platform) -> Result<()> {
    if os.can_debug() {
        return Ok(());
    }
    let message = "exec.library has no debug interface of version 53.41 or later";
    Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint("Update AmigaOS 4.1"))
}

/// The tasks that match `choice`, except the running one. Fails if there are none.
fn candidates(context: &mut Context<'_>, choice: &TaskChoice) -> Result<Vec<ExecNode>> {
    let os = context.os;
    need_debugger(os)?;
    let name = text::encode("name", &choice.name)?;
    if name.is_empty() && choice.job_id.is_none() && choice.task_address.is_none() {
        return Err(
            Error::invalid("name", "No task is named").hint("Give a name from sys_tasks, job_id or task_address")
        );
    }

    // The outer `None` means that no job is named, and the inner one that the job has ended.
    let job_pid = match choice.job_id {
        Some(job) => {
            let pid = context.tables(move |tables| tables.jobs.running_pid(job))?;
            Some(pid.map(|pid| pid.load(Ordering::Relaxed)))
        }
        None => None,
    };

    let mut tasks = os.exec_list(ExecList::Tasks, limits::LIST_NODES);
    let mut unlisted = os.processes(limits::LIST_NODES);
    unlisted.retain(|process| tasks.iter().all(|task| task.address != process.address));
    tasks.append(&mut unlisted);

    tasks.retain(|task| {
        let NodeDetails::Task { pid, state, .. } = task.details else { return false };
        state != protocol::messages::sys::TaskState::RUNNING
            && (name.is_empty() || text::same_name(&task.name, &name))
            && choice.task_address.is_none_or(|address| address == task.address)
            && job_pid.is_none_or(|job_pid| job_pid.is_some() && job_pid == pid)
    });
    if tasks.is_empty() { Err(no_task(choice)) } else { Ok(tasks) }
}

fn no_task(choice: &TaskChoice) -> Error {
    Error::new(ErrorCode::NOT_FOUND, "There is no such task, or it has ended")
        .about(choice.job_id.map_or_else(|| choice.name.clone(), |job| format!("job {job}")))
        .hint("sys_tasks lists the tasks")
}

/// Describes the first of the matching tasks, and counts the others.
fn describe_first(tasks: &[ExecNode]) -> Inline<FoundTask> {
    Inline(FoundTask {
        name: text::decode(&tasks[0].name),
        task_address: tasks[0].address,
        others: tasks.len() as u32 - 1,
    })
}

/// Returns the matching tasks, and the registers and stack of the first. Frame 0 is always the task's program counter,
/// whether or not exec's trace begins there.
fn capture(context: &mut Context<'_>, choice: &TaskChoice, frames: u32) -> Result<(Vec<ExecNode>, TaskCapture)> {
    let tasks = candidates(context, choice)?;
    let mut capture = context.os.capture_task(tasks[0].address, frames as usize).ok_or_else(|| no_task(choice))?;
    let (pc, sp) = (capture.registers.pc, capture.registers.sp);
    if capture.frames.first().is_none_or(|(_, address, _)| *address != pc) {
        capture.frames.insert(0, (FrameState::DECODED, pc, sp));
        capture.frames.truncate(frames as usize);
    }
    Ok((tasks, capture))
}

pub fn task_snapshot(context: &mut Context<'_>, request: GetSnapshot) -> Result<Snapshot> {
    let (tasks, capture) = capture(context, &request.task.0, check_range("max_frames", request.max_frames, 1..=64)?)?;
    let decoded = capture.frames.iter().take_while(|(state, ..)| *state == FrameState::DECODED);
    Ok(Snapshot {
        task: describe_first(&tasks),
        priority: tasks[0].priority.into(),
        state: capture.state,
        rtcf_filled: capture.context_bytes,
        backtrace: decoded.zip(0..).map(|(&(_, pc, sp), index)| RawFrame { index, pc, sp }).collect(),
        registers: capture.registers,
    })
}

pub fn stacktrace(context: &mut Context<'_>, request: GetStackTrace) -> Result<StackTrace> {
    let (tasks, capture) = capture(context, &request.task.0, check_range("max_frames", request.max_frames, 1..=128)?)?;
    let mut frames = Vec::new();
    for (&(state, address, stack_pointer), index) in capture.frames.iter().zip(0u32..) {
        context.checkpoint(index.into(), Some(capture.frames.len() as u64))?;
        let symbol = if state == FrameState::DECODED { context.os.symbol(address) } else { None };
        let offset =
            symbol.as_ref().map(|symbol| if symbol.offset != 0 { symbol.offset } else { symbol.segment_offset });
        let Symbol { module, function, source_file, source_line, .. } = symbol.unwrap_or_default();
        frames.push(Frame {
            index,
            state: state.0,
            state_name: state,
            address,
            stack_pointer,
            module,
            function,
            source_file,
            source_line,
            offset,
        });
    }
    Ok(StackTrace {
        task: describe_first(&tasks),
        stacktrace_rc: capture.trace_result,
        frame_count: frames.len() as u32,
        frames,
    })
}

pub fn symbol(context: &mut Context<'_>, GetSymbol { address }: GetSymbol) -> Result<Symbol> {
    need_debugger(context.os)?;
    Ok(context.os.symbol(address).unwrap_or(Symbol { address, ..Symbol::default() }))
}

fn register_named(name: &str) -> Option<Register> {
    Some(match name.to_ascii_lowercase().as_str() {
        "pc" => Register::Pc,
        "lr" => Register::Lr,
        "ctr" => Register::Ctr,
        "xer" => Register::Xer,
        "cr" => Register::Cr,
        "msr" => Register::Msr,
        "dar" => Register::Dar,
        "dsisr" => Register::Dsisr,
        "sp" => Register::General(1),
        other => {
            let number = other.strip_prefix("gpr").or(other.strip_prefix('r'))?;
            Register::General(number.parse().ok().filter(|number| *number < 32)?)
        }
    })
}

pub fn write_register(context: &mut Context<'_>, request: WriteRegister) -> Result<RegisterWritten> {
    let WriteRegister { task: Inline(choice), register: name, value } = request;
    let register = register_named(&name).ok_or_else(|| {
        Error::invalid("register", "There is no such register")
            .hint("Use pc, lr, ctr, xer, cr, msr, dar, dsisr, sp, or gpr0 to gpr31")
    })?;
    let tasks = candidates(context, &choice)?;
    if tasks.len() > 1 {
        let addresses: Vec<String> = tasks.iter().take(8).map(|task| format!("{}", task.address)).collect();
        let message = format!("{} tasks have that name", tasks.len());
        return Err(Error::invalid("name", message).hint(format!("Add task_address: {}", addresses.join(", "))));
    }
    let written = context.os.set_register(tasks[0].address, register, value);
    let (previous, wtcf_filled) = written.ok_or_else(|| no_task(&choice))?;
    Ok(RegisterWritten { task: describe_first(&tasks), register: name, value, previous, wtcf_filled })
}

/// Reads a whole range of memory, which must lie below the devices. `parameter` is the name that errors give.
fn read_range(os: &dyn Platform, parameter: &str, address: u32, length: u32) -> Result<Vec<u8>> {
    if u64::from(address) + u64::from(length) > FIRST_DEVICE_ADDRESS.into() {
        let message =
            format!("Addresses from {FIRST_DEVICE_ADDRESS:#x} up are devices, where a stray access stops the machine");
        return Err(Error::invalid(parameter, message).hint("Stay below that"));
    }
    let mut bytes = files::buffer(length as usize)?;
    let done = os.read_memory(address, &mut bytes);
    if done == bytes.len() { Ok(bytes) } else { Err(unreadable(address + done as u32)) }
}

pub fn read_memory(context: &mut Context<'_>, ReadMemory { addr, length }: ReadMemory) -> Result<MemoryRead> {
    let bytes = read_range(context.os, "addr", addr, check_range("length", length, 1..=limits::MEMORY_PER_CALL)?)?;
    context.send_all(&bytes)?;
    Ok(MemoryRead { addr, length })
}

/// Collects the call's whole stream, of at most [`limits::MEMORY_PER_CALL`] bytes.
fn receive_bytes(context: &mut Context<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let chunk = context.receive_chunk()?;
        let length = (bytes.len() + chunk.data().len()) as u32;
        if length > limits::MEMORY_PER_CALL {
            let message = format!("`bytes_b64` must hold at most {} bytes", limits::MEMORY_PER_CALL);
            return Err(Error::invalid("bytes_b64", message));
        }
        bytes.extend_from_slice(chunk.data());
        if chunk.last {
            return Ok(bytes);
        }
    }
}

pub fn write_memory(context: &mut Context<'_>, WriteMemory { address }: WriteMemory) -> Result<MemoryWritten> {
    let os = context.os;
    check_range("address", address, 1..=FIRST_DEVICE_ADDRESS - 1)?;
    let bytes = receive_bytes(context)?;
    if bytes.is_empty() {
        return Ok(MemoryWritten { address, bytes_written: 0 });
    }

    let before = read_range(os, "address", address, bytes.len() as u32)?;
    let done = os.write_memory(address, &bytes);
    if done < bytes.len() {
        // Undo the part that was written.
        os.write_memory(address, &before[..done]);
        let place = format!("{:#010x}", address + done as u32);
        let message = format!("The memory at {place} is read-only, as code is, so nothing was changed");
        return Err(Error::new(ErrorCode::PROTECTED, message).about(place));
    }
    Ok(MemoryWritten { address, bytes_written: done as u32 })
}
