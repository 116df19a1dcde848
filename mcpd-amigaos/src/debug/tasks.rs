//! Finding other tasks, under locks that keep them from ending meanwhile.

use alloc::boxed::Box;

use crate::abi::{Address, ExecBase, Hook, NT_PROCESS, Node, OsBuffer, Process, address_of};
use crate::debug::exec_lists;
use crate::runtime::process::{dos, exec};

/// The most tasks that a walk of the task lists visits, since it holds up the whole machine.
pub const MAX_TASKS: usize = 4096;

type Visitor<'a> = &'a mut dyn FnMut(Address) -> bool;

/// Creates a `Hook` in the shared heap, where hooks must be.
pub fn new_hook(entry: *const (), data: Address) -> Box<OsBuffer<{ Hook::SIZE }>> {
    let mut hook = Box::new(OsBuffer::zeroed());
    // SAFETY: the block has the size of a Hook.
    unsafe {
        Hook::h_Entry.write(hook.address(), address_of(entry));
        Hook::h_Data.write(hook.address(), data);
    }
    hook
}

unsafe extern "C" fn visit_process(_hook: Address, visitor: *mut Visitor<'_>, process: Address) -> u32 {
    // SAFETY: `scan_processes` passes its own visitor, and waits.
    unsafe { (*visitor)(process).into() }
}

/// Calls `visitor` for each live process until it returns true, and returns whether it did.
///
/// The visitor must neither allocate, wait nor panic.
pub fn scan_processes(visitor: Visitor<'_>) -> bool {
    let mut hook = new_hook(visit_process as *const (), 0);
    let mut has_stopped = false;
    let mut visitor: Visitor<'_> = &mut |process| {
        has_stopped = visitor(process);
        has_stopped
    };
    // SAFETY: the hook and the visitor outlive the scan.
    unsafe { dos().ProcessScan(hook.address(), address_of(&raw mut visitor), 0) };
    has_stopped
}

/// The tasks that are ready or waiting.
///
/// # Safety
///
/// `Disable` must be held while the iterator is used, and `Forbid` while its tasks are.
pub unsafe fn listed() -> impl Iterator<Item = Address> {
    // SAFETY: the caller's promise.
    unsafe { exec_lists::nodes(&ExecBase::TaskReady).chain(exec_lists::nodes(&ExecBase::TaskWait)).take(MAX_TASKS) }
}

/// Calls `visitor` once for each task, with its address and its process id, or 0 for a bare task.
///
/// The visitor must neither allocate, wait nor panic.
pub fn visit_all(visitor: &mut dyn FnMut(u32, u32)) {
    scan_processes(&mut |process| {
        // SAFETY: DOS passes a live process.
        visitor(process, unsafe { Process::pr_ProcessID.read(process) });
        false
    });
    // SAFETY: `Disable` includes `Forbid`, and nothing under it waits.
    unsafe {
        exec().Disable();
        for task in listed().filter(|task| Node::ln_Type.read(*task) != NT_PROCESS) {
            visitor(task, 0);
        }
        exec().Enable();
    }
}

/// Runs `action` under `Forbid` if there is a task at this address, and returns whether there is.
///
/// `action` must neither allocate, wait nor panic.
pub fn with_task(task: Address, action: &mut dyn FnMut()) -> bool {
    let mut act_under_forbid_if = |is_there: &dyn Fn() -> bool| {
        // SAFETY: nothing between the two calls waits.
        unsafe { exec().Forbid() };
        let is_there = is_there();
        if is_there {
            action();
        }
        // SAFETY: as above.
        unsafe { exec().Permit() };
        is_there
    };
    // SAFETY: the lists are walked under `Disable`.
    let is_listed = || unsafe {
        exec().Disable();
        let is_listed = listed().any(|listed| listed == task);
        exec().Enable();
        is_listed
    };
    if act_under_forbid_if(&is_listed) {
        return true;
    }
    // A process that has crashed or is suspended is on neither list.
    scan_processes(&mut |process| process == task && act_under_forbid_if(&|| true))
}
