//! Starting commands and signalling other processes.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::platform::{CommandLaunch, DaemonSignal, ExecNode, FileOpenMode, Processes, ScriptLaunch};
use protocol::messages::exec::Signal;

use crate::Amiga;
use crate::abi::*;
use crate::debug::peek::Peek;
use crate::debug::{crash_hook, exec_lists, tasks};
use crate::dos::files;
use crate::runtime::children::{self, ChildProcess, KEYS_PORT, SHUT_GATE};
use crate::runtime::ports;
use crate::runtime::process::{NO_REQUESTERS, dos, exec, this_task};
use crate::runtime::resource::{OsResource, last_error};

/// The most ports that a walk of the port list visits, since it holds up the whole machine.
const MAX_PORTS: usize = 4096;
const MAX_SHELLS: usize = 64;

/// Prepares a job's shell: turns requesters off, stores its process id in `pid`, and attaches the crash hook.
///
/// It runs in the new process, before the command. That is not one of our own processes, so this uses only exec.
unsafe extern "C" fn enter_job(pid: *const AtomicU32) {
    let process = this_task();
    // SAFETY: the caller is a process. The death message keeps `pid` alive until that process has ended.
    unsafe {
        // The shell has been seen to ignore the tag `NP_WindowPtr`.
        Process::pr_WindowPtr.write(process, NO_REQUESTERS);
        (*pid).store(Process::pr_ProcessID.read(process), Relaxed);
        crash_hook::attach(process);
    }
}

/// Whether a process is a shell that runs a command with this file name, in whichever drawer.
///
/// # Safety
///
/// `process` must be a live process.
unsafe fn runs_command(process: Address, name: &[u8]) -> bool {
    // SAFETY: the caller's promise. Its CLI and the name in that are BCPL pointers, and the name begins with its
    // length.
    let command = unsafe {
        let cli = from_bptr(Process::pr_CLI.read(process));
        if cli == 0 {
            return false;
        }
        let text = from_bptr(CommandLineInterface::cli_CommandName.read(cli));
        if text == 0 {
            return false;
        }
        core::slice::from_raw_parts(pointer_to::<u8>(text + 1), pointer_to::<u8>(text).read().into())
    };
    let file_name = command.rsplit(|byte| b"/:".contains(byte)).next();
    file_name.is_some_and(|file_name| file_name.eq_ignore_ascii_case(name))
}

impl Processes for Amiga {
    fn start_command(&self, launch: CommandLaunch<'_>) -> DosResult<()> {
        let drawer = launch.drawer.map(files::lock).transpose()?;
        let input = launch.input.map(|path| files::open(path, FileOpenMode::Existing)).transpose()?;
        let output = files::open(launch.output, FileOpenMode::Update)?;
        let errors = files::open(launch.errors, FileOpenMode::Update)?;
        let pid = address_of(Arc::as_ptr(&launch.pid));
        children::with_death_message(ChildProcess::Job { id: launch.job, _keep_alive: launch.pid }, |death_message| {
            let tags = [
                [SYS_Input, input.as_ref().map_or(0, OsResource::address)],
                [SYS_Output, output.address()],
                [SYS_Error, errors.address()],
                [NP_CloseError, 1],
                [SYS_Asynch, 1],
                [NP_StackSize, launch.stack],
                [NP_Priority, i32::from(launch.priority) as u32],
                [NP_WindowPtr, NO_REQUESTERS],
                [NP_EntryCode, address_of(enter_job as *const ())],
                [NP_EntryData, pid],
                [NP_NotifyOnDeathMessage, death_message],
                TAG_END,
            ];
            // SAFETY: the tag list is complete. The shell copies our current directory, which is back in place before
            // its lock is dropped, and nothing in between can panic.
            let failure = unsafe {
                let mut previous = None;
                if let Some(drawer) = &drawer {
                    previous = Some(dos().SetCurrentDir(drawer.address()));
                }
                let has_failed = dos().SystemTagList(launch.line.as_ptr(), tags.as_ptr()) != 0;
                let failure = has_failed.then(last_error);
                if let Some(previous) = previous {
                    dos().SetCurrentDir(previous);
                }
                failure
            };
            match failure {
                None => Ok(()),
                Some(DosError(0)) => Err(DosError::NO_FREE_STORE),
                Some(error) => Err(error),
            }
        })?;

        // The shell closes the files, so our guards must not.
        for file in input.into_iter().chain([output, errors]) {
            file.into_address();
        }
        Ok(())
    }

    fn start_script(&self, launch: ScriptLaunch<'_>) -> DosResult<()> {
        crate::rexx::start_script(launch)
    }

    fn send_break(&self, pid: u32, signal: Signal) -> bool {
        let masks = [SIGBREAKF_CTRL_C, SIGBREAKF_CTRL_D, SIGBREAKF_CTRL_E, SIGBREAKF_CTRL_F];
        let Some(&signals) = masks.get(signal.0 as usize) else { return false };
        // SAFETY: DOS passes a live process.
        tasks::scan_processes(&mut |process| unsafe {
            let is_target = Process::pr_ProcessID.read(process) == pid;
            if is_target {
                exec().Signal(process, signals);
            }
            is_target
        })
    }

    fn processes(&self, limit: usize) -> Vec<ExecNode> {
        exec_lists::copy_processes(limit)
    }

    fn visit_tasks(&self, visitor: &mut dyn FnMut(u32, u32)) {
        tasks::visit_all(visitor);
    }

    fn shells_running(&self, name: &[u8]) -> Vec<u32> {
        let mut pids = Vec::with_capacity(MAX_SHELLS);
        // SAFETY: DOS passes a live process. `pids` has its capacity already, so nothing is allocated.
        tasks::scan_processes(&mut |process| unsafe {
            if runs_command(process, name) {
                pids.push(Process::pr_ProcessID.read(process));
            }
            pids.len() == MAX_SHELLS
        });
        pids
    }

    fn remove_crash_hooks(&self, first_pid: u32) {
        crash_hook::remove_foreign_hooks(first_pid);
    }

    fn pause(&self) {
        // SAFETY: we are a process.
        unsafe { dos().Delay(1) };
    }

    fn send_command(&self, line: &[u8]) -> Option<Vec<u8>> {
        crate::rexx::send_command(line)
    }

    fn announce(&self, news: DaemonSignal) -> bool {
        // SAFETY: it reads only the names of nodes, under their list's lock.
        let peek = unsafe { Peek::for_live_nodes() };
        let mut was_signalled = false;
        // SAFETY: under Forbid the list and its ports stay, and nothing here waits or panics. A port of this name is a
        // daemon's, which has a task and a signal.
        unsafe {
            exec().Forbid();
            for port in exec_lists::nodes(&ExecBase::PortList).take(MAX_PORTS) {
                if peek.string(Node::ln_Name.read(port)).eq(KEYS_PORT.to_bytes().iter().copied()) {
                    let signal = match news {
                        DaemonSignal::Keys => ports::signal_of(port),
                        DaemonSignal::ShutGate => SHUT_GATE,
                        DaemonSignal::Stop => SIGBREAKF_CTRL_C,
                    };
                    exec().Signal(MsgPort::mp_SigTask.read(port), signal);
                    was_signalled = true;
                }
            }
            exec().Permit();
        }
        was_signalled
    }
}
