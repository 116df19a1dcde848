//! Debug hooks.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use guests::*;

use crate::abi::*;
use crate::{Callback, byte, new_hook, tasks, traps};

static WATCHER: AtomicU32 = AtomicU32::new(0);
static VICTIM: AtomicU32 = AtomicU32::new(0);
static EXCEPTION_RESULT: AtomicU32 = AtomicU32::new(0);
static CONTEXT: [AtomicU32; ExceptionContext_SIZE as usize / 4] = [const { AtomicU32::new(0) }; _];
/// By type.
static EVENTS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; _];

pub unsafe extern "C" fn record(_hook: u32, task: u32, message: u32) -> u32 {
    EVENTS[peek(message) as usize].fetch_add(1, Relaxed);
    if peek(message) != DBHMT_EXCEPTION {
        return 0;
    }
    exec(CopyMem, [peek(message + 4), at(&CONTEXT), ExceptionContext_SIZE]);
    VICTIM.store(task, Relaxed);
    exec(Signal, [WATCHER.load(Relaxed), SIGBREAKF_CTRL_D]);
    EXCEPTION_RESULT.load(Relaxed)
}

pub unsafe fn install(debug: u32, entry: Callback) -> u32 {
    WATCHER.store(this_process(), Relaxed);
    let hook = new_hook(entry, 0);
    assert_eq!(call(debug, AddDebugHook, [0, hook]), 1);
    hook
}

unsafe fn remove_everywhere(debug: u32, hook: u32) {
    unsafe extern "C" fn remove(_hook: u32, debug: u32, process: u32) -> u32 {
        call(debug, AddDebugHook, [process, 0]);
        0
    }
    let scan = new_hook(remove, 0);
    dos(ProcessScan, [scan, debug, 0]);
    exec(FreeSysObject, [ASOT_HOOK, scan]);
    exec(FreeSysObject, [ASOT_HOOK, hook]);
}

/// Runs a command line, and describes the first crash.
pub unsafe fn watch_crash(debug: u32, command: &[u8]) {
    let hook = install(debug, record);
    dos(SystemTagList, [at(command), 0]);
    exec(Wait, [SIGBREAKF_CTRL_D]);
    let (task, field) = (VICTIM.load(Relaxed), |offset| peek(at(&CONTEXT) + offset));
    say!("faulting at {:#010x}", field(ip));
    say!("trap={:x} dar={:x} dsisr={:08x} r5={:x}", field(Traptype), field(dar), field(dsisr), field(gpr + 5 * 4));
    assert_eq!((byte(task + tc_State).into(), peek(exec_base() + LastAlert + 4)), (TS_CRASHED, task));
    say!("alert={:x}", peek(exec_base() + LastAlert));
    tasks::describe(debug, field(ip));
    tasks::trace(debug, task);
    dos(SystemTagList, [at(c"DumpDebugBuffer"), 0]);
    remove_everywhere(debug, hook);
}

pub unsafe fn count_events(debug: u32) {
    let hook = install(debug, record);
    dos(SystemTagList, [at(c"exitcode 0"), 0]);
    close_timer(open_timer(UNIT_MICROHZ));
    remove_everywhere(debug, hook);
    let count = |kind: u32| EVENTS[kind as usize].load(Relaxed);
    say!("{:?}", [DBHMT_ADDTASK, DBHMT_OPENLIB, DBHMT_CLOSELIB, DBHMT_REMTASK].map(count));
}

/// Has the hook suspend a child at its fault, and steps the child over it.
pub unsafe fn repair(debug: u32) {
    unsafe extern "C" fn child() -> u32 {
        (child_data() as usize as *mut u32).write_volatile(1);
        0
    }
    EXCEPTION_RESULT.store(1, Relaxed);
    let hook = install(debug, record);
    let task = start_child(child, 16);
    exec(Wait, [SIGBREAKF_CTRL_D]);
    assert_eq!(u32::from(byte(task + tc_State)), TS_SUSPENDED);
    poke(at(&CONTEXT) + ip, peek(at(&CONTEXT) + ip) + 4);
    call(debug, WriteTaskContext, [task, at(&CONTEXT), RTCF_STATE]);
    exec(RestartTask, [task, 0]);
    exec(Wait, [SIGF_CHILD]);
    remove_everywhere(debug, hook);
    say!("alert={:x}", peek(exec_base() + LastAlert));
}

pub unsafe fn restart_crashed(debug: u32) {
    let hook = install(debug, record);
    dos(SystemTagList, [at(c"Run fault"), 0]);
    exec(Wait, [SIGBREAKF_CTRL_D]);
    exec(RestartTask, [VICTIM.load(Relaxed), 0]);
    exec(Wait, [SIGBREAKF_CTRL_D]);
    remove_everywhere(debug, hook);
    say!("{} exceptions", EVENTS[DBHMT_EXCEPTION as usize].load(Relaxed));
}

pub unsafe fn handled_trap(debug: u32) {
    let hook = install(debug, record);
    traps::read(b"20", false);
    remove_everywhere(debug, hook);
    say!("the hook saw {:x}, alert={:x}", peek(at(&CONTEXT) + dar), peek(exec_base() + LastAlert));
}
