//! Start-up and exit: opens what the program needs, runs it, and leaves the process as it was found.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::dos_error::DosError;
use mcpd_core::return_codes::RETURN_FAIL;
use mcpd_core::{limits, program};

use crate::Amiga;
use crate::abi::{Address, ERROR_INVALID_RESIDENT_LIBRARY, ExecBase, Process};
use crate::daemon::event_loop::HubProcess;
use crate::dos::console::Launcher;
use crate::runtime::heap::OpenHeap;
use crate::runtime::process::{self, DOS, EXEC, EXEC_BASE, NO_REQUESTERS, TIMER, debug_text, dos, exec, this_task};
use crate::runtime::resource::{OpenLibrary, version_of};
use crate::runtime::timer::Alarm;

/// The oldest dos.library that works. We need `FlushVolume` (53.58), a shell without input (53.65) and a safe
/// `MakeLink`.
const MIN_DOS_VERSION: (u16, u16) = (53, 73);

/// Why the program could not be started.
struct StartupFailure {
    message: &'static CStr,
    /// The value to leave in `IoErr`.
    dos_error: i32,
}

const DOS_TOO_OLD: StartupFailure = StartupFailure {
    message: c"MCPd needs dos.library 53.73 or later. Update AmigaOS 4.1.\n",
    dos_error: ERROR_INVALID_RESIDENT_LIBRARY,
};
const NO_MEMORY: StartupFailure =
    StartupFailure { message: c"MCPd: There is not enough memory to start.\n", dos_error: DosError::NO_FREE_STORE.0 };

/// Whether `--trace` was given.
#[derive(Clone, Copy)]
struct Trace(bool);

impl Trace {
    fn step(self, line: &CStr) {
        if self.0 {
            debug_text(line);
        }
    }
}

/// Runs MCPd and returns its return code.
///
/// # Safety
///
/// It must be called once, by a new process on AmigaOS 4, with the three arguments of its entry point.
/// [`Heap`](crate::Heap) must be the global allocator, and panics must go to [`handle_panic`](crate::handle_panic).
pub unsafe fn start(arguments: *const u8, length: i32, exec_base: Address) -> i32 {
    // SAFETY: the caller's promise. A process without a CLI was started by Workbench, whose message has to be taken
    // before any DOS call and replied as the very last act.
    unsafe {
        EXEC_BASE.store(exec_base, Relaxed);
        EXEC.store(ExecBase::MainInterface.read(exec_base), Relaxed);
        exec().Obtain();

        let process = this_task();
        // Only a shell passes a command line.
        let has_line = Process::pr_CLI.read(process) != 0 && !arguments.is_null() && length > 0;
        let line = if has_line { core::slice::from_raw_parts(arguments, length as usize) } else { &[] };
        let trace = Trace(mcpd_core::is_trace_asked_for(line));
        trace.step(c"[MCPd] trace start");

        let workbench_message = if Process::pr_CLI.read(process) == 0 {
            let port = process + Process::pr_MsgPort.0;
            exec().WaitPort(port);
            Some(exec().GetMsg(port))
        } else {
            None
        };
        let launcher = if workbench_message.is_some() { Launcher::Workbench } else { Launcher::Shell };
        let return_code = process::run(|| with_dos(&launcher, trace));

        trace.step(c"[MCPd] trace exit");
        if let Some(message) = workbench_message {
            exec().ReplyMsg(message);
        }
        exec().Release();
        return_code
    }
}

/// Opens dos.library, and runs the program with requesters off and at a worker's priority. Returns the return code.
fn with_dos(launcher: &Launcher, trace: Trace) -> i32 {
    trace.step(c"[MCPd] trace open_dos");
    let Some(library) = OpenLibrary::new(c"dos.library", 0) else { return RETURN_FAIL };
    DOS.store(library.interface.address(), Relaxed);
    // SAFETY: the library is open, and both settings of our own process are put back.
    unsafe {
        let outcome = if version_of(library.base.address()) < MIN_DOS_VERSION {
            Err(DOS_TOO_OLD)
        } else {
            let window = dos().SetProcWindow(NO_REQUESTERS);
            let priority = exec().SetTaskPri(this_task(), limits::WORKER_PRIORITY);
            let outcome = run_program(launcher, trace);
            exec().SetTaskPri(this_task(), priority);
            dos().SetProcWindow(window);
            outcome
        };
        // The program has explained its own failures, so the shell should add no stale reason to them.
        let (return_code, error) = match outcome {
            Ok(return_code) => (return_code, 0),
            Err(failure) => {
                debug_text(c"[MCPd] startup_failed reason=system");
                launcher.put(failure.message);
                (RETURN_FAIL, failure.dos_error)
            }
        };
        dos().SetIoErr(error);
        return_code
    }
}

/// Opens the timer, the heap and the event loop, and runs the `MCPd` command.
fn run_program(launcher: &Launcher, trace: Trace) -> Result<i32, StartupFailure> {
    trace.step(c"[MCPd] trace open_timer");
    let alarm = Alarm::open().ok_or(NO_MEMORY)?;
    TIMER.store(alarm.interface(), Relaxed);
    trace.step(c"[MCPd] trace open_heap");
    // SAFETY: this runs once. All that allocates is dropped before it, and the hub first waits for every child.
    let _heap = unsafe { OpenHeap::new() }.ok_or(NO_MEMORY)?;
    trace.step(c"[MCPd] trace open_event_loop");
    let mut hub = HubProcess::new(&alarm).ok_or(NO_MEMORY)?;
    Ok(program::run(&Amiga, &mut hub, launcher))
}
