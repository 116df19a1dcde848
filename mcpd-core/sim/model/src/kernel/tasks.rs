//! System tasks that never run, for a debugger to look at.

use std::ops::Range;

use super::region::KernelRegion;
use super::symbols::address_in;

const FIRST_TASK: u32 = 0x7F20_0000;
const FIRST_STACK: u32 = 0x7F40_0000;
/// The distance from one task's structure, or stack, to the next task's.
const SPACING: u32 = 0x2_0000;
const STACK_SIZE: u32 = 16 << 10;
const FRAME_SIZE: u32 = 48;
/// The first sample's process id, far above any that a started process gets.
const FIRST_PROCESS_ID: u32 = 1_000_001;
/// The signal that every sample waits for. It is not one of the break signals.
const AWAITED_SIGNALS: u32 = 1 << 31;

/// A task's integer registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those of `ExceptionContext`")]
pub struct TaskContext {
    pub gpr: [u32; 32],
    pub ip: u32,
    pub msr: u32,
    pub cr: u32,
    pub xer: u32,
    pub ctr: u32,
    pub lr: u32,
}

impl TaskContext {
    /// The machine state of ordinary code.
    pub const USER_MSR: u32 = 0x0002_F030;
}

/// A task that waits for ever.
#[derive(Clone, Debug)]
pub struct SystemTask {
    /// Its name, which need not be unique.
    pub name: &'static str,
    /// The address of its `Task` structure. The model's memory does not contain the structure itself.
    pub address: u32,
    /// Its process id, or `None` for a task that is not a process.
    pub process_id: Option<u32>,
    /// Its priority.
    pub priority: i8,
    /// Whether it is suspended, and so on neither `TaskReady` nor `TaskWait`.
    pub suspended: bool,
    /// `tc_SigWait`.
    pub awaited_signals: u32,
    /// Its stack, which is one of the kernel's regions.
    pub stack: Range<u32>,
    /// Its saved registers. r1 is the stack pointer. The others show their origin: r5 of the second task starts as
    /// `0x2005`.
    pub context: TaskContext,
}

/// The description from which a [`SystemTask`] is built.
struct SampleTask {
    name: &'static str,
    process: bool,
    priority: i8,
    suspended: bool,
    /// The functions on its stack that led to `Wait`, innermost first.
    callers: &'static [&'static str],
}

const HANDLER: SampleTask = SampleTask {
    name: "sample-handler",
    process: true,
    priority: 5,
    suspended: false,
    callers: &["next_packet", "handler_main", "start_task"],
};
const TOOL: SampleTask = SampleTask {
    name: "Sample",
    priority: 0,
    callers: &["wait_for_work", "event_loop", "main", "start_task"],
    ..HANDLER
};
static SAMPLES: [SampleTask; 5] = [
    SampleTask {
        name: "input.device",
        process: false,
        priority: 20,
        suspended: false,
        callers: &["next_event", "input_main", "start_task"],
    },
    HANDLER,
    HANDLER,
    TOOL,
    SampleTask { name: "Suspended sample", suspended: true, ..TOOL },
];

/// Each task with its stack.
pub(super) fn samples() -> impl Iterator<Item = (SystemTask, KernelRegion)> {
    (0..).zip(&SAMPLES).map(|(index, sample)| {
        let start = FIRST_STACK + index * SPACING;
        let (stack_pointer, bytes) = build_stack(start, sample.callers);
        let mut gpr = std::array::from_fn(|number| (index + 1) * 0x1000 + number as u32);
        gpr[1] = stack_pointer;
        let (ip, lr) = (address_in("Wait"), address_in(sample.callers[0]));
        let task = SystemTask {
            name: sample.name,
            address: FIRST_TASK + index * SPACING,
            process_id: sample.process.then_some(FIRST_PROCESS_ID + index),
            priority: sample.priority,
            suspended: sample.suspended,
            awaited_signals: AWAITED_SIGNALS,
            stack: start..start + STACK_SIZE,
            context: TaskContext { gpr, ip, msr: TaskContext::USER_MSR, cr: 0x2400_0842, xer: 0, ctr: 0, lr },
        };
        (task, KernelRegion { name: "system stack", start, bytes, writable: true })
    })
}

/// Builds a stack with a frame for each caller and one for `Wait`. Returns the stack pointer and the stack's bytes.
fn build_stack(start: u32, callers: &[&str]) -> (u32, Vec<u8>) {
    let mut words = vec![0; STACK_SIZE as usize / 4];
    let mut frame = STACK_SIZE - FRAME_SIZE;
    for caller in callers.iter().rev() {
        // A frame's first word points to its caller's frame. Its second is the address in its own function to which
        // its callee returns.
        words[frame as usize / 4 + 1] = address_in(caller);
        words[(frame - FRAME_SIZE) as usize / 4] = start + frame;
        frame -= FRAME_SIZE;
    }
    (start + frame, words.into_iter().flat_map(u32::to_be_bytes).collect())
}
