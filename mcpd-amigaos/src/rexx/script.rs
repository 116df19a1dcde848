//! The process that represents an ARexx script as a job. It sends the script to RexxMast, and ends when the reply
//! comes.
//!
//! It could not survive a panic, so it takes nothing from the heap.

use alloc::ffi::CString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::limits;
use mcpd_core::path::Path;
use mcpd_core::platform::{FileOpenMode, NotSent, RexxReply, ScriptLaunch};
use mcpd_core::return_codes::RETURN_FAIL;

use super::client::{RexxSender, ScriptEnvironment};
use crate::abi::*;
use crate::debug::tasks;
use crate::dos::files;
use crate::runtime::children::{self, ChildProcess};
use crate::runtime::heap;
use crate::runtime::ports;
use crate::runtime::process::{self, NO_REQUESTERS, dos, exec, this_task};
use crate::runtime::resource::succeeded;

const STACK_BYTES: u32 = 64 * 1024;
/// The most processes of one script that a break is forwarded to.
const MAX_WRITERS: usize = 16;
/// How often a break is retried, every fiftieth of a second, while RexxMast has not yet started the script.
const BREAK_TRIES: u32 = 250;

/// The data that the process starts with. The death message keeps it alive for as long as the process lives.
struct ScriptStartup {
    line: Vec<u8>,
    host: CString,
    output: Path,
    pid: Arc<AtomicU32>,
    has_creation_returned: AtomicBool,
}

pub fn start_script(launch: ScriptLaunch<'_>) -> DosResult<()> {
    let ScriptLaunch { job, line, host, output, pid } = launch;
    let startup = Arc::new(ScriptStartup {
        line: line.into(),
        host: host.into(),
        output: output.clone(),
        pid,
        has_creation_returned: false.into(),
    });
    let started =
        children::with_death_message(ChildProcess::Job { id: job, _keep_alive: startup.clone() }, |death_message| {
            let tags = [
                [NP_Entry, address_of(entry as *const ())],
                [NP_Name, address_of(c"MCPd script".as_ptr())],
                [NP_StackSize, STACK_BYTES],
                [NP_Priority, i32::from(limits::WORKER_PRIORITY) as u32],
                [NP_WindowPtr, NO_REQUESTERS],
                [NP_UserData, address_of(Arc::as_ptr(&startup))],
                [NP_Child, 1],
                // ARexx takes the search path for a script's commands from the sender.
                [NP_Cli, 1],
                [NP_NotifyOnDeathMessage, death_message],
                TAG_END,
            ];
            // SAFETY: the tag list is complete, and `startup` lives until the process has died.
            succeeded((unsafe { dos().CreateNewProc(tags.as_ptr()) } != 0).into())
        });
    startup.has_creation_returned.store(true, SeqCst);
    started
}

/// The entry point of a script's process.
///
/// # Safety
///
/// Only DOS calls this, for a process whose `NP_UserData` is a [`ScriptStartup`].
unsafe extern "C" fn entry(_arguments: Address, _length: i32, _exec_base: Address) -> i32 {
    // SAFETY: the caller's promise, and we are a process.
    unsafe {
        let startup = &*pointer_to::<ScriptStartup>(Task::tc_UserData.read(this_task()));
        startup.pid.store(Process::pr_ProcessID.read(this_task()), SeqCst);
        let (code, error) = match process::run(|| {
            let outcome = run(startup).map(|reply| (reply.code, reply.error));
            heap::return_free_blocks();
            outcome
        }) {
            Ok(codes) => codes,
            Err(error) => (RETURN_FAIL, error.0),
        };
        // A process that ends before its creation has returned can crash DOS.
        while !startup.has_creation_returned.load(SeqCst) {
            dos().Delay(1);
        }
        dos().SetIoErr(error);
        code
    }
}

/// Sends the script to RexxMast and waits for the reply. Meanwhile it forwards any CTRL-C to the script.
fn run(startup: &ScriptStartup) -> DosResult<RexxReply> {
    let as_dos_error =
        |why| if why == NotSent::NoMemory { DosError::NO_FREE_STORE } else { DosError::OBJECT_NOT_FOUND };
    let output = files::open(&startup.output, FileOpenMode::Update)?;
    let sender = RexxSender::open().map_err(as_dos_error)?;
    // SAFETY: we are a process, whose input is NIL:. Nothing below returns before the reply.
    let sent = unsafe {
        let environment = ScriptEnvironment { host: &startup.host, input: dos().Input(), output: output.address() };
        sender.send(c"REXX", &startup.line, Some(environment))
    };
    sent.map_err(as_dos_error)?;

    // Not 0 while a break is still to be forwarded.
    let mut tries_left = 0;
    loop {
        if let Some((_, reply)) = sender.next_reply() {
            return Ok(reply);
        }
        if tries_left == 0 {
            let has_break = ports::wait(sender.signal() | SIGBREAKF_CTRL_C) & SIGBREAKF_CTRL_C != 0;
            tries_left = if has_break { BREAK_TRIES } else { 0 };
        } else if break_writers(output.address()) {
            tries_left = 0;
        } else {
            tries_left -= 1;
            // SAFETY: we are a process.
            unsafe { dos().Delay(1) };
        }
    }
}

/// Sends CTRL-C to the processes that have `output` as their output, and returns whether there were any.
///
/// ARexx does not say which process runs a script, so this is how that process is found.
fn break_writers(output: Address) -> bool {
    let mut writers = heapless::Vec::<Address, MAX_WRITERS>::new();
    // SAFETY: the lists are walked under Disable, and Forbid keeps their tasks. Only a process is read as one. A
    // signal moves a task between the lists, so none is sent during the walk.
    unsafe {
        exec().Forbid();
        exec().Disable();
        let is_writer =
            |task: &Address| Node::ln_Type.read(*task) == NT_PROCESS && Process::pr_COS.read(*task) == output;
        writers.extend(tasks::listed().filter(is_writer).take(MAX_WRITERS));
        exec().Enable();
        for writer in &writers {
            exec().Signal(*writer, SIGBREAKF_CTRL_C);
        }
        exec().Permit();
    }
    !writers.is_empty()
}
