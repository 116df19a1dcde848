//! Per-process state, and the OS interfaces that all our processes share.

use core::cell::{Cell, RefCell};
use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::abi::{Address, Dos, Exec, Task, Timer, address_of, pointer_to};
use crate::runtime::block_cache::BlockCache;
use crate::runtime::resource::HeldResources;

/// As a window pointer, it makes DOS fail where it would open a requester.
pub const NO_REQUESTERS: Address = u32::MAX;

// Each is set once, before there is a second process.
pub static EXEC_BASE: AtomicU32 = AtomicU32::new(0);
pub static EXEC: AtomicU32 = AtomicU32::new(0);
pub static DOS: AtomicU32 = AtomicU32::new(0);
pub static TIMER: AtomicU32 = AtomicU32::new(0);

pub fn exec() -> Exec {
    Exec(EXEC.load(Relaxed))
}

pub fn dos() -> Dos {
    Dos(DOS.load(Relaxed))
}

pub fn timer() -> Timer {
    Timer(TIMER.load(Relaxed))
}

pub fn this_task() -> Address {
    // SAFETY: null asks for the caller.
    unsafe { exec().FindTask(ptr::null()) }
}

/// The state of one process. AmigaOS has no thread-local storage, so `tc_UserData` points to this.
#[derive(Default)]
pub struct Local {
    pub free_blocks: BlockCache,
    /// The OS resources that the process holds.
    pub held: RefCell<HeldResources>,
    /// The stack pointer that a panic returns to, or 0 while a panic would be fatal.
    pub recovery: Cell<Address>,
    pub panic_message: RefCell<heapless::String<200>>,
    /// Whether the last request to the heap that needed more memory failed.
    pub out_of_memory: Cell<bool>,
    /// Where application.library sends its messages, while this process is registered.
    pub application_port: Cell<Address>,
}

/// Runs the body of one of our processes, with a new [`Local`]. Nothing in the crate may be used outside it, not even
/// the heap. A process that ends before the daemon does ends its body with `heap::return_free_blocks`.
pub fn run<T>(body: impl FnOnce() -> T) -> T {
    let local = Local::default();
    let task = this_task();
    // SAFETY: the task is our own. A shell lends us its process, so its value is put back before `local` goes.
    let previous = unsafe {
        let previous = Task::tc_UserData.read(task);
        Task::tc_UserData.write(task, address_of(&raw const local));
        previous
    };
    let result = body();
    // SAFETY: as above.
    unsafe { Task::tc_UserData.write(task, previous) };
    result
}

/// Gives `action` the calling process's [`Local`].
#[inline]
pub fn with_local<T>(action: impl FnOnce(&Local) -> T) -> T {
    // SAFETY: we are inside `run`, whose `Local` outlives this call and is seen by no other process.
    action(unsafe { &*pointer_to::<Local>(Task::tc_UserData.read(this_task())) })
}

/// Writes a line to the kernel's debug output without using the heap.
pub fn debug_text(line: &CStr) {
    // SAFETY: the format takes one C string, which the dummies push onto the stack where the OS looks for it.
    unsafe { exec().DebugPrintF(c"%s\n".as_ptr(), 0, 0, 0, 0, 0, 0, line.as_ptr()) };
}
