//! The `debug` messages: a task's registers and stack, crashes, symbols, and reading and writing memory.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::Inline;
use crate::{named, record};

named! {
    /// Exec's verdict on a stack frame.
    pub enum FrameState {
        /// Exec gave no verdict.
        UNKNOWN = 0 "unknown",
        /// The frame is valid.
        DECODED = 1 "decoded",
        /// Its pointer to the previous frame is invalid.
        INVALID_BACKCHAIN = 2 "invalid_backchain",
        /// The stack was overwritten.
        TRASHED_MEMORY_LOOP = 3 "trashed_memory_loop",
        /// Its pointer to the previous frame leads back to itself.
        BACKCHAIN_PTR_LOOP = 4 "backchain_ptr_loop",
    }

    /// Why the processor stopped a task.
    pub enum Trap {
        /// Any other exception; `traptype` has its number.
        OTHER = 0 "other",
        /// It read or wrote a bad address.
        DSI = 1 "DSI",
        /// It jumped to a bad address.
        ISI = 2 "ISI",
        /// It used a misaligned address.
        ALIGNMENT = 3 "alignment",
        /// It ran an illegal, privileged or trap instruction.
        PROGRAM = 4 "program",
        /// It needed an FPU.
        FP_UNAVAILABLE = 5 "fp_unavailable",
        /// The hardware failed.
        MACHINE_CHECK = 6 "machine_check",
    }
}

impl Trap {
    /// The kind that the processor's exception vector stands for.
    pub fn of_vector(vector: u32) -> Self {
        match vector {
            0x200 => Self::MACHINE_CHECK,
            0x300 => Self::DSI,
            0x400 => Self::ISI,
            0x600 => Self::ALIGNMENT,
            0x700 => Self::PROGRAM,
            0x800 => Self::FP_UNAVAILABLE,
            _ => Self::OTHER,
        }
    }
}

record! {
    /// Selects a task.
    pub struct TaskChoice {
        /// The task's name, as in sys_tasks. Give this, job_id or task_address.
        name: String = String::new(),
        /// Selects the process of this job.
        job_id: Option<u32> = None,
        /// Selects the task at this address, from sys_tasks or a crash.
        task_address: Option<u32> as hex = None,
    }

    /// The task that was selected.
    pub struct FoundTask {
        /// The task's name.
        name: String,
        /// The task's address.
        task_address: u32 as hex,
        /// How many other tasks also match.
        others: u32,
    }

    /// Asks for a [`Snapshot`].
    pub struct GetSnapshot {
        /// The task.
        task: Inline<TaskChoice>,
        /// The most frames to return, up to 64.
        max_frames: u32 = 16,
    }

    /// A task at one moment.
    pub struct Snapshot {
        /// The task.
        task: Inline<FoundTask>,
        /// Its priority.
        priority: i32,
        /// Its state, such as ready, waiting, crashed or suspended.
        state: super::sys::TaskState,
        /// How many bytes of the task's context exec returned.
        rtcf_filled: u32,
        /// Its registers.
        registers: Registers,
        /// Its current position, and then its callers.
        backtrace: Vec<RawFrame>,
    }

    /// The integer registers.
    pub struct Registers {
        /// The instruction pointer.
        pc: u32 as hex,
        /// The stack pointer, r1.
        sp: u32 as hex,
        /// The link register.
        lr: u32 as hex,
        /// The machine state register.
        msr: u32 as hex,
        /// The count register.
        ctr: u32 as hex,
        /// The integer exception register.
        xer: u32 as hex,
        /// The condition register.
        cr: u32 as hex,
        /// The number of the last trap.
        traptype: u32,
        /// After a DSI, the address that was accessed.
        dar: u32 as hex,
        /// After a DSI, the bits that give its cause.
        dsisr: u32 as hex,
        /// r0 to r31. In a crash it ends at r13 if exec did not save the others.
        gpr: Vec<u32> as hex,
    }

    /// One stack frame, without symbols.
    pub struct RawFrame {
        /// Its depth; 0 for the innermost frame.
        index: u32,
        /// Its code address.
        pc: u32 as hex,
        /// Its stack pointer.
        sp: u32 as hex,
    }

    /// A trap, as the crash hook saw it.
    pub struct Crash {
        /// The task's name.
        task: String,
        /// The task's address.
        task_address: u32 as hex,
        /// The job that the task is, or was started by.
        job_id: Option<u32>,
        /// DSI, ISI, alignment, program, fp_unavailable, machine_check or other.
        trap: Trap,
        /// The address that a DSI or alignment trap accessed, or that an ISI jumped to.
        fault_address: Option<u32> as hex,
        /// Its registers.
        registers: Inline<Registers>,
        /// Where it crashed, and then its callers. debug_symbol looks up an address.
        backtrace: Vec<RawFrame>,
        /// The size of its stack in bytes.
        stack_size: Option<u32> = None,
        /// Whether it ran out of stack.
        stack_overflow: bool = false,
    }

    /// Asks for [`Crashes`].
    pub struct GetCrashes {}

    /// The crashes since the daemon started.
    pub struct Crashes {
        /// The last 16, oldest first.
        crashes: Vec<PastCrash>,
    }

    /// A recorded crash, with symbols for its addresses.
    pub struct PastCrash {
        /// The trap.
        crash: Inline<Crash>,
        /// The machine's uptime at the crash.
        uptime_ms: u64,
        /// How long ago the crash was.
        age_ms: u64,
        /// Exec's symbols for the addresses in the backtrace and the link register, if the task still existed.
        symbols: Vec<Symbol>,
        /// The code around the first of those addresses, which identifies the build of the program.
        code: Vec<Code> = Vec::<Code>::new(),
    }

    /// Instructions as they were in memory.
    pub struct Code {
        /// The address of the first instruction.
        address: u32 as hex,
        /// The instructions, as eight hex digits each.
        hex: String,
    }

    /// Asks for a [`Symbol`].
    pub struct GetSymbol {
        /// An address in code.
        address: u32 as hex,
    }

    /// What exec knows of an address.
    pub struct Symbol {
        /// The address.
        address: u32 as hex,
        /// Whether it is in a module that exec knows.
        resolved: bool,
        /// The kind of location: 1 68k module, 2 kernel data, 3 kernel code, 4 module, 5 module with stabs.
        r#type: u32 = 0,
        /// The module.
        module: Option<String> = None,
        /// The offset in the module or function.
        offset: u32 = 0,
        /// The segment's number.
        segment: u32 = 0,
        /// The offset in that segment.
        segment_offset: u32 = 0,
        /// The source file.
        source_file: Option<String> = None,
        /// The function.
        function: Option<String> = None,
        /// The source module's base name.
        source_base: Option<String> = None,
        /// The source line.
        source_line: Option<u32> = None,
    }

    /// Asks for a [`StackTrace`].
    pub struct GetStackTrace {
        /// The task.
        task: Inline<TaskChoice>,
        /// The most frames to return, up to 128.
        max_frames: u32 = 32,
    }

    /// A task's stack, with symbols.
    pub struct StackTrace {
        /// The task.
        task: Inline<FoundTask>,
        /// Why the trace ended: 0 at the stack's end, 1 at max_frames, -1 if exec could not start it.
        stacktrace_rc: i32,
        /// How many frames follow.
        frame_count: u32,
        /// Its current position, and then its callers.
        frames: Vec<Frame>,
    }

    /// One stack frame, with symbols.
    pub struct Frame {
        /// Its depth; 0 for the innermost frame.
        index: u32,
        /// Exec's code for the frame's state.
        state: u32,
        /// The state's name. Anything but decoded ends the trace.
        state_name: FrameState,
        /// Its code address.
        address: u32 as hex,
        /// Its stack pointer.
        stack_pointer: u32 as hex,
        /// The module.
        module: Option<String>,
        /// The function.
        function: Option<String>,
        /// The source file.
        source_file: Option<String>,
        /// The source line.
        source_line: Option<u32>,
        /// The offset in the module or function.
        offset: Option<u32>,
    }

    /// Asks for memory.
    pub struct ReadMemory {
        /// The first address, below 0x80000000.
        addr: u32 as hex,
        /// How many bytes, up to 65536.
        length: u32,
    }

    /// Memory that was read.
    pub struct MemoryRead {
        /// The first address.
        addr: u32 as hex,
        /// How many bytes.
        length: u32,
    }

    /// Overwrites memory, with up to 65536 bytes.
    pub struct WriteMemory {
        /// The first address, below 0x80000000 and not 0.
        address: u32 as hex,
    }

    /// Memory that was written.
    pub struct MemoryWritten {
        /// The first address.
        address: u32 as hex,
        /// How many bytes.
        bytes_written: u32,
    }

    /// Changes a register.
    pub struct WriteRegister {
        /// The task.
        task: Inline<TaskChoice>,
        /// pc, lr, ctr, xer, cr, msr, dar, dsisr, sp, or gpr0 to gpr31.
        register: String,
        /// Its new value.
        value: u32 as hex,
    }

    /// A register that was changed.
    pub struct RegisterWritten {
        /// The task.
        task: Inline<FoundTask>,
        /// The register.
        register: String,
        /// Its new value.
        value: u32 as hex,
        /// Its previous value.
        previous: u32 as hex,
        /// How many bytes of the task's context exec wrote.
        wtcf_filled: u32,
    }
}
