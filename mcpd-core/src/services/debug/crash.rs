//! Turning a trap that the crash hook recorded into a crash report.

use alloc::vec::Vec;
use core::ops::Range;

use protocol::messages::debug::{Crash, RawFrame, Registers, Trap};
use protocol::messages::sys::TaskState;
use protocol::wire::Inline;

use crate::base::facts::{self, FIRST_DEVICE_ADDRESS};
use crate::base::{limits, text};
use crate::platform::{ExecList, ExecNode, NodeDetails, Platform, Trapped};
use crate::runtime::tables::Tables;
use crate::runtime::tables::crashes::{CrashRecord, SuspectedCrash};

const MAX_FRAMES: usize = 32;
/// How far below its stack a task may get before it meets memory that traps.
const MAX_OVERRUN_BYTES: u32 = 16 << 20;
/// The largest stack frame that a single instruction can allocate.
const MAX_SMALL_FRAME_BYTES: u32 = 0x8000;
/// The times after a trap at which its task is checked again.
const RECHECK_DELAYS_MS: [u64; 3] = [50, 500, 2000];

/// Adds a crash to the hub's list, dropping the oldest if the list is full.
pub fn remember(tables: &mut Tables, crash: Crash, pid: Option<u32>) {
    let uptime_ms = tables.events.now_ms();
    let all = &mut tables.crashes;
    let number = all.last().map_or(0, |last| last.number.wrapping_add(1));
    all.drain(..all.len().saturating_sub(limits::CRASH_RECORDS - 1));
    all.push(CrashRecord { number, crash, pid, uptime_ms, symbols: None, code: Vec::new() });
}

fn is_stopped(node: &ExecNode) -> bool {
    !matches!(node.details, NodeDetails::Task { state: TaskState::READY | TaskState::WAITING | TaskState::RUNNING, .. })
}

/// Each process's id, and whether it is stopped (neither ready, waiting nor running).
pub fn process_states(os: &dyn Platform) -> Vec<(u32, bool)> {
    let state_of = |node: &ExecNode| match node.details {
        NodeDetails::Task { pid: Some(pid), .. } => Some((pid, is_stopped(node))),
        _ => None,
    };
    os.processes(limits::LIST_NODES).iter().filter_map(state_of).collect()
}

impl SuspectedCrash {
    /// Whether the trap was a crash: its task has stopped, or has raised a new alert.
    ///
    /// The hook also sees traps that their program handles. After those the task goes on, and there is no alert.
    pub fn was_fatal(&self, os: &dyn Platform, now_ms: u64) -> bool {
        let is_trapped_task = |node: &ExecNode| node.address == self.trapped.task;
        let has_stopped = match self.trapped.pids {
            Some((pid, _)) => process_states(os).contains(&(pid, true)),
            // Later on, a bare task that is on no list may simply have ended.
            None => {
                now_ms == self.seen_ms && !os.exec_list(ExecList::Tasks, limits::LIST_NODES).iter().any(is_trapped_task)
            }
        };
        let alert = os.last_alert();
        has_stopped || (alert != self.known_alert && alert[1] == self.trapped.task)
    }

    /// The uptime at which the task is to be checked again, or `None` after the last check.
    pub fn next_check_ms(&self, now_ms: u64) -> Option<u64> {
        RECHECK_DELAYS_MS.iter().map(|delay_ms| self.seen_ms + delay_ms).find(|due_ms| *due_ms > now_ms)
    }
}

/// Builds the crash report, without symbols: looking one up while the system's crash window starts can close a file
/// twice.
pub fn describe(os: &dyn Platform, trapped: Trapped) -> Crash {
    let Trapped { task, name, registers, stack, .. } = trapped;
    let trap = kind_of(registers.traptype);
    Crash {
        task: text::decode(&name),
        task_address: task,
        job_id: None,
        trap,
        fault_address: match trap {
            Trap::DSI | Trap::ALIGNMENT => Some(registers.dar),
            Trap::ISI => Some(registers.pc),
            _ => None,
        },
        backtrace: walk_stack(&registers, |address| read_word(os, address)),
        stack_size: stack.end.checked_sub(stack.start),
        stack_overflow: has_overflowed(&stack, trap, &registers),
        registers: Inline(registers),
    }
}

/// Whether the stack has overflowed: the stack pointer is below it, or the trap came from creating a frame below it.
fn has_overflowed(stack: &Range<u32>, trap: Trap, registers: &Registers) -> bool {
    let is_below =
        |address: u32| (stack.start.saturating_sub(MAX_OVERRUN_BYTES).max(1)..stack.start).contains(&address);
    // A large frame is made by adding a register, which holds its negative size.
    let is_large_frame = || registers.gpr.iter().any(|size| registers.sp.wrapping_add(*size) == registers.dar);
    let is_new_frame = registers.sp.abs_diff(registers.dar) <= MAX_SMALL_FRAME_BYTES || is_large_frame();
    is_below(registers.sp) || (trap == Trap::DSI && is_below(registers.dar) && is_new_frame)
}

/// The kind of a trap, whose number is either one of exec's `TRAPNUM_` values or, as in crash dumps, a processor
/// vector.
fn kind_of(traptype: u32) -> Trap {
    match traptype {
        facts::TRAPNUM_BUS_ERROR => Trap::MACHINE_CHECK,
        facts::TRAPNUM_DATA_SEGMENT_VIOLATION => Trap::DSI,
        facts::TRAPNUM_INST_SEGMENT_VIOLATION => Trap::ISI,
        facts::TRAPNUM_ALIGNMENT => Trap::ALIGNMENT,
        facts::TRAPNUM_ILLEGAL_INSTRUCTION | facts::TRAPNUM_PRIVILEGE_VIOLATION | facts::TRAPNUM_TRAP => Trap::PROGRAM,
        vector => Trap::of_vector(vector),
    }
}

/// Reads a word, unless the address is null, unaligned, a device's or unreadable.
fn read_word(os: &dyn Platform, address: u32) -> Option<u32> {
    let mut bytes = [0; 4];
    let is_memory = address != 0 && address < FIRST_DEVICE_ADDRESS && address.is_multiple_of(4);
    (is_memory && os.read_memory(address, &mut bytes) == 4).then_some(u32::from_be_bytes(bytes))
}

/// Follows the chain of stack frames, reading memory with `word`.
///
/// A frame's first word points to its caller's frame, whose second word is the return address.
fn walk_stack(registers: &Registers, word: impl Fn(u32) -> Option<u32>) -> Vec<RawFrame> {
    let caller = |frame: &RawFrame| {
        let sp = word(frame.sp).filter(|sp| *sp > frame.sp)?;
        let pc = word(sp.checked_add(4)?).filter(|pc| ![0, u32::MAX].contains(pc))?;
        Some(RawFrame { index: frame.index + 1, pc, sp })
    };
    let innermost = RawFrame { index: 0, pc: registers.pc, sp: registers.sp };
    core::iter::successors(Some(innermost), caller).take(MAX_FRAMES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_is_cut_after_32_frames() {
        let walked = [31, 32, 33].map(|frames| {
            // Each frame has 16 bytes, and each word points 16 bytes further.
            let word = |address: u32| (address < 16 * frames + 8).then_some(address + 16);
            walk_stack(&Registers { sp: 16, ..Registers::default() }, word).len()
        });
        assert_eq!(walked, [31, 32, 32]);
    }

    #[test]
    fn the_latest_16_crashes_are_remembered() {
        for (count, oldest) in [(16, 0), (17, 1)] {
            let mut tables = Tables::new(0, 0, [0; 32], [0; 4]);
            for _ in 0..count {
                remember(&mut tables, Crash::default(), None);
            }
            assert_eq!((tables.crashes.len(), tables.crashes[0].number), (16, oldest));
        }
    }
}
