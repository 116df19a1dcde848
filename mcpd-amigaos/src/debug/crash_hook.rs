//! The crash hook: an exec debug hook that records traps. Each job gets it, and every task that a job starts inherits
//! it.

use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use mcpd_core::jobs::{Lineage, may_descend_from};
use mcpd_core::platform::Trapped;

use crate::abi::*;
use crate::debug::{debugger, peek, tasks};
use crate::runtime::ports::MessagePort;
use crate::runtime::process::{EXEC_BASE, exec, this_task};
use crate::runtime::resource::{OsResource, ResourceKind, interface, version_of};

/// The oldest exec that has all the calls we need. `StackTrace` and `ObtainDebugSymbol` are the newest.
const MIN_EXEC_VERSION: (u16, u16) = (53, 41);
/// How many traps can wait to be taken.
const TRAP_SLOTS: usize = 16;
const MAX_TRAPPED_BARE_TASKS: usize = 64;
const MAX_HEIRS: usize = 128;
/// How many processes are considered when following a process's ancestry.
const MAX_TRACED_PROCESSES: usize = 512;

/// The registers r0 to r13, which are all that a context holds unless it has `ECF_FULL_GPRS`.
const PARTIAL_GPRS: usize = 14;

/// The address of exec's debug interface, while a [`CrashHook`] lives.
static DEBUG: AtomicU32 = AtomicU32::new(0);
/// The address of the [`HookState`], while a [`CrashHook`] lives.
static HOOK_STATE: AtomicU32 = AtomicU32::new(0);

/// One trap, as the hook copied it.
#[derive(Clone, Copy)]
struct TrapSlot {
    /// 0 while the slot is free.
    task: Address,
    /// The address of the task's name. It is read only later, since a second fault inside the hook would stop the
    /// machine.
    name: Address,
    /// 0 for a bare task, which is one that is not a process.
    pid: u32,
    parent: u32,
    /// The lower and upper ends of the task's stack.
    stack: [Address; 2],
    context: [u8; debugger::INTEGER_CONTEXT],
}

/// All that the hook touches, in memory that is never paged out. All zeros are a valid value.
#[repr(C)]
struct HookState {
    hook: UnsafeCell<OsBuffer<{ Hook::SIZE }>>,
    /// The task to signal after a trap.
    hub: Address,
    signal: u32,
    /// How often the hook has been called.
    calls: AtomicU32,
    /// How many traps found no free slot.
    lost: AtomicU32,
    /// The latest trap of each task. They need no lock: exceptions do not nest, and under `Forbid` no task runs that
    /// could cause one.
    slots: [UnsafeCell<TrapSlot>; TRAP_SLOTS],
    /// The lowest process id that has been given the hook. It is stored inverted (`!pid`), so that 0 means none yet.
    inverted_first_pid: AtomicU32,
    /// The process id of the daemon's main process.
    own_pid: u32,
    /// Set once a job has named a parent that is not ours, or `heirs` was full. Ancestry then proves nothing.
    is_ancestry_unsure: AtomicBool,
    /// The live tasks that exec has announced to the hook. They have inherited it, whichever parent they name now.
    heirs: [AtomicU32; MAX_HEIRS],
    /// The bare tasks that have trapped. They are remembered because they may be on no exec list when we exit.
    trapped_bare_tasks: [AtomicU32; MAX_TRAPPED_BARE_TASKS],
}

/// Exec's debug interface, unless exec is too old to have it.
pub fn debug() -> Option<Debug> {
    let interface = DEBUG.load(Relaxed);
    (interface != 0).then_some(Debug(interface))
}

fn state() -> Option<&'static HookState> {
    // SAFETY: it is set only while the state lives, which is longer than any worker, job or hook.
    unsafe { pointer_to::<HookState>(HOOK_STATE.load(Relaxed)).as_ref() }
}

/// Replaces `old` with `new` in a set of tasks whose free entries are 0. Returns whether `old` was there.
fn replace(set: &[AtomicU32], old: Address, new: Address) -> bool {
    set.iter().any(|place| place.compare_exchange(old, new, Relaxed, Relaxed).is_ok())
}

/// Adds a task to a set, unless it is there already. Returns false if the set is full.
fn insert(set: &[AtomicU32], task: Address) -> bool {
    replace(set, task, task) || replace(set, 0, task)
}

/// The hook itself. It runs in another program, under the rules of an interrupt. It always returns 0, since anything
/// else would suspend that program.
unsafe extern "C" fn hook(_hook: Address, task: Address, message: *const [u32; 2]) -> u32 {
    let Some(state) = state() else { return 0 };
    state.calls.fetch_add(1, Relaxed);
    // SAFETY: exec passes a live task and a message, whose second word is a context for an exception. A slot is read
    // only under `Forbid`, and the hub lives for longer than any task has the hook.
    unsafe {
        let slot_of = |task| state.slots.iter().map(UnsafeCell::get).find(|slot| (**slot).task == task);
        match message.cast::<u32>().read() {
            DBHMT_ADDTASK => {
                let is_full = !insert(&state.heirs, task);
                state.is_ancestry_unsure.fetch_or(is_full, Relaxed);
            }
            DBHMT_REMTASK => {
                replace(&state.heirs, task, 0);
                replace(&state.trapped_bare_tasks, task, 0);
                // The task has run to its end, so its trap did not stop it.
                if let Some(slot) = slot_of(task) {
                    (*slot).task = 0;
                }
            }
            DBHMT_EXCEPTION => {
                let is_process = Node::ln_Type.read(task) == NT_PROCESS;
                if !is_process {
                    insert(&state.trapped_bare_tasks, task);
                }
                let pid = if is_process { Process::pr_ProcessID.read(task) } else { 0 };
                let parent = if is_process { Process::pr_ParentID.read(task) } else { 0 };
                let name = Node::ln_Name.read(task);
                let context = pointer_to::<[u8; _]>((*message)[1]).read();
                let stack = [Task::tc_SPLower.read(task), Task::tc_SPUpper.read(task)];
                match slot_of(task).or_else(|| slot_of(0)) {
                    Some(slot) => slot.write(TrapSlot { task, name, pid, parent, stack, context }),
                    None => _ = state.lost.fetch_add(1, Relaxed),
                }
                exec().Signal(state.hub, state.signal);
            }
            _ => {}
        }
    }
    0
}

/// Gives the calling process the hook.
///
/// # Safety
///
/// `process` must be the caller, which the hub has to outlive.
pub unsafe fn attach(process: Address) {
    let Some((debug, state)) = debug().zip(state()) else { return };
    // SAFETY: the caller's promise, and the hook is removed from every task before it is freed.
    unsafe {
        state.inverted_first_pid.fetch_max(!Process::pr_ProcessID.read(process), Relaxed);
        if Process::pr_ParentID.read(process) < state.own_pid {
            state.is_ancestry_unsure.store(true, Relaxed);
        }
        debug.AddDebugHook(process, address_of(state.hook.get()));
    }
}

/// Removes one recorded trap from its slot, and returns it.
pub fn take_trap() -> Option<Trapped> {
    let state = state()?;
    // SAFETY: under `Forbid` the hook does not run, and nothing here waits.
    let TrapSlot { task, name, pid, parent, stack, context } = unsafe {
        exec().Forbid();
        let slot = state.slots.iter().map(UnsafeCell::get).find(|slot| (**slot).task != 0);
        let taken = slot.map(|slot| *slot);
        if let Some(slot) = slot {
            (*slot).task = 0;
        }
        exec().Permit();
        taken?
    };

    let mut registers = debugger::registers(&context);
    if ExceptionContext::Flags.of(&context) & ECF_FULL_GPRS == 0 {
        registers.gpr.truncate(PARTIAL_GPRS);
    }
    let mut name = peek::foreign_text(name).unwrap_or_default();
    name.truncate(crate::debug::exec_lists::NAME_BYTES);
    Some(Trapped { task, name, pids: (pid != 0).then_some((pid, parent)), registers, stack: stack[0]..stack[1] })
}

/// How often the hook has been called, and how many traps it had no slot for.
pub fn counts() -> (u32, u32) {
    state().map_or((0, 0), |state| (state.calls.load(Relaxed), state.lost.load(Relaxed)))
}

/// Preallocated lists of tasks and processes, to fill under locks that forbid allocating.
struct ScanBuffers {
    tasks: Vec<Address>,
    processes: Vec<Lineage>,
}

impl ScanBuffers {
    fn new() -> Self {
        Self { tasks: Vec::with_capacity(tasks::MAX_TASKS), processes: Vec::with_capacity(MAX_TRACED_PROCESSES) }
    }
}

/// The hub's side of the hook. Drop it only once every job has ended.
pub struct CrashHook {
    /// Allocated in advance, so that removing the hook needs next to no memory.
    buffers: ScanBuffers,
    _state: OsResource,
    _interface: OsResource,
    /// Provides the signal that the hook sends. It takes no messages.
    port: MessagePort<()>,
}

impl CrashHook {
    pub fn new() -> Option<Self> {
        let base = EXEC_BASE.load(Relaxed);
        let port = MessagePort::new()?;
        let tags = [[AVT_Type, MEMF_SHARED], TAG_END];
        // SAFETY: exec is always open, and both results are ours. The state is filled in before anybody can find it.
        unsafe {
            if version_of(base) < MIN_EXEC_VERSION {
                return None;
            }
            let interface = interface(base, c"debug", 1)?;
            let memory = OsResource::new(
                ResourceKind::Memory,
                exec().AllocVecTagList(size_of::<HookState>() as u32, tags.as_ptr()),
            )?;
            let state = pointer_to::<HookState>(memory.address());
            state.write_bytes(0, 1);
            (*state).hub = this_task();
            (*state).signal = port.signal();
            (*state).own_pid = Process::pr_ProcessID.read(this_task());
            Hook::h_Entry.write(address_of((*state).hook.get()), address_of(hook as *const ()));
            DEBUG.store(interface.address(), Relaxed);
            HOOK_STATE.store(memory.address(), Relaxed);
            Some(Self { buffers: ScanBuffers::new(), _state: memory, _interface: interface, port })
        }
    }

    pub fn signal(&self) -> u32 {
        self.port.signal()
    }
}

/// Removes the debug hook from every task that may have ours, since exec cannot say which tasks have a hook or whose it
/// is.
///
/// Those are every bare task, every known heir, and each process from `first_pid` on that may descend from `root_pid`.
/// With a `root_pid` of 0, any process may.
fn remove_hooks(debug: Debug, state: &HookState, root_pid: u32, first_pid: u32, buffers: &mut ScanBuffers) {
    let ScanBuffers { tasks: listed_tasks, processes } = buffers;
    // SAFETY: it is only given a process, under a lock that keeps the process alive.
    let lineage = |process: Address| unsafe {
        Lineage { pid: Process::pr_ProcessID.read(process), parent: Process::pr_ParentID.read(process) }
    };
    tasks::scan_processes(&mut |process| {
        let process = lineage(process);
        if process.pid > root_pid && processes.len() < processes.capacity() {
            processes.push(process);
        }
        false
    });

    let may_have_hook = |process: Lineage| process.pid >= first_pid && may_descend_from(root_pid, process, processes);
    // SAFETY: each caller below holds a lock under which the task lives.
    let remove_from = |task: Address| unsafe {
        let is_heir = state.heirs.iter().any(|heir| heir.load(Relaxed) == task);
        if is_heir || Node::ln_Type.read(task) != NT_PROCESS || may_have_hook(lineage(task)) {
            debug.AddDebugHook(task, 0);
        }
    };
    tasks::scan_processes(&mut |process| {
        remove_from(process);
        false
    });
    // SAFETY: the lists are copied under `Disable` into a preallocated vector, and their tasks are used under `Forbid`.
    // The hook forgets a trapped task when that ends.
    unsafe {
        exec().Forbid();
        exec().Disable();
        listed_tasks.extend(tasks::listed());
        exec().Enable();
        let trapped = state.trapped_bare_tasks.iter().map(|task| task.load(Relaxed)).filter(|task| *task != 0);
        for task in listed_tasks.iter().copied().chain(trapped) {
            remove_from(task);
        }
        exec().Permit();
    }
}

/// Removes another program's hook, which the process `first_pid` has passed on to all that it started.
///
/// Its heirs are not known, and an orphan may name any parent, so the hook is removed from every later process.
pub fn remove_foreign_hooks(first_pid: u32) {
    if let Some((debug, state)) = debug().zip(state()) {
        remove_hooks(debug, state, 0, first_pid, &mut ScanBuffers::new());
    }
}

impl Drop for CrashHook {
    fn drop(&mut self) {
        if let Some((debug, state)) = debug().zip(state())
            && state.inverted_first_pid.load(Relaxed) != 0
        {
            let root_pid = if state.is_ancestry_unsure.load(Relaxed) { 0 } else { state.own_pid };
            remove_hooks(debug, state, root_pid, !state.inverted_first_pid.load(Relaxed), &mut self.buffers);
        }
        HOOK_STATE.store(0, Relaxed);
        DEBUG.store(0, Relaxed);
    }
}
