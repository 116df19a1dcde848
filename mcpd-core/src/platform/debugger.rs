//! Other tasks' registers, stacks and crashes, and memory at any address.

use alloc::vec::Vec;

use protocol::messages::debug::{FrameState, Registers, Symbol};
use protocol::messages::sys::TaskState;

/// One register of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// The instruction pointer.
    Pc,
    /// The link register.
    Lr,
    /// The count register.
    Ctr,
    /// The integer exception register.
    Xer,
    /// The condition register.
    Cr,
    /// The machine state.
    Msr,
    /// The data address.
    Dar,
    /// The cause of a data storage interrupt (DSI).
    Dsisr,
    /// One of r0 to r31.
    General(u8),
}

/// A frame's state, address and stack pointer.
pub type StackFrame = (FrameState, u32, u32);

/// A snapshot of a task's registers and stack.
#[derive(Clone, Debug)]
pub struct TaskCapture {
    /// What it was doing.
    pub state: TaskState,
    /// Its registers.
    pub registers: Registers,
    /// The size in bytes of the task context that exec returned.
    pub context_bytes: u32,
    /// The stack frames that exec's `StackTrace` found.
    pub frames: Vec<StackFrame>,
    /// The return value of `StackTrace`.
    pub trace_result: i32,
}

/// What the crash hook copied from a task when it trapped.
#[derive(Clone, Debug)]
pub struct Trapped {
    /// The task's address.
    pub task: u32,
    /// The start of its name.
    pub name: Vec<u8>,
    /// If it is a process, its id and its parent's.
    pub pids: Option<(u32, u32)>,
    /// Its registers.
    pub registers: Registers,
    /// The address range of its stack.
    pub stack: core::ops::Range<u32>,
}

/// Exec's debugging calls. A method that takes a task returns `None` if that task is gone, or is the calling task.
pub trait Debugger {
    /// Whether this version of exec has the debugging calls. Without them, only reading and writing memory works.
    fn can_debug(&self) -> bool;
    /// Reads memory into the buffer. Returns the number of bytes read, which is short if the access trapped.
    fn read_memory(&self, address: u32, buffer: &mut [u8]) -> usize;
    /// Writes memory and clears the caches. Returns the number of bytes written, which is short if the access trapped.
    fn write_memory(&self, address: u32, bytes: &[u8]) -> usize;
    /// The registers and at most `frames` stack frames of the task at this address.
    fn capture_task(&self, task: u32, frames: usize) -> Option<TaskCapture>;
    /// Changes a register. Returns its old value, and the size in bytes of the task context that exec accepted.
    fn set_register(&self, task: u32, register: Register, value: u32) -> Option<(u32, u32)>;
    /// Asks exec for the symbol at an address. This reads files.
    fn symbol(&self, address: u32) -> Option<Symbol>;
    /// Takes a trap that the crash hook has recorded, if there is one. It is the latest trap of its task.
    fn take_trap(&self) -> Option<Trapped>;
    /// Returns how often the crash hook has been called for any reason, and how many traps it dropped for lack of room.
    fn hook_counts(&self) -> (u32, u32);
}
