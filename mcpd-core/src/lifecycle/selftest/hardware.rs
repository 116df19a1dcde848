//! Checks of the board and of exec's debugging calls. They only read.

use alloc::{format, vec};

use protocol::messages::debug::FrameState;
use protocol::messages::sys::TaskState;

use super::{CheckContext, CheckResult, NamedCheck, expect};
use crate::base::{limits, text};
use crate::platform::{ExecList, NodeDetails};
use crate::runtime::files::volumes;
use crate::services::board::{self, SocBoard, mcu};

/// The check that causes a trap on purpose comes last.
pub(super) const CHECKS: &[NamedCheck] = &[
    ("the board, its processor and its PCI devices", board),
    ("every volume can be flushed", flush),
    ("the chips of an X5000 or A1222", chips),
    ("a waiting task's registers, stack and symbols", task),
    ("a read of a bad address is survived", trap),
];

/// The I2C address of the real-time clock.
const CLOCK_CHIP: u32 = 0x6f;
/// The offset of the system version register (SVR) among the chip's configuration registers.
const VERSION_REGISTER: u32 = 0xe_00a4;
/// An address that traps. The lowest page is never mapped, so that null pointers trap, but address 4 may be emulated.
const BAD_ADDRESS: u32 = 0x100;

fn board(context: &mut CheckContext<'_>) -> CheckResult {
    let board = board::detect(context.os);
    let cpu = context.os.cpu();
    expect((board.machine_id.is_some(), (1_000_000..20_000_000_000).contains(&cpu.speed_hz)), (true, true))?;
    let pci = context.os.pci_functions(limits::PCI_FUNCTIONS).map_or(0, |functions| functions.len());
    Ok(format!("{}, {} at {} Hz, {pci} PCI functions", board.detected, board::model_name(cpu.model_id), cpu.speed_hz))
}

fn flush(context: &mut CheckContext<'_>) -> CheckResult {
    let flushed = volumes::flush_every_volume(context.os)?;
    expect((flushed.failure, flushed.done.is_empty()), (None, false))?;
    Ok(format!("{:?}, but not {:?}", flushed.done, flushed.not_done))
}

fn chips(context: &mut CheckContext<'_>) -> CheckResult {
    let os = context.os;
    let Some(soc) = SocBoard::of(os) else { return Ok("this board is neither".into()) };
    let mut version = vec![0; 4];
    expect(os.read_privileged(soc.ccsr().start() + VERSION_REGISTER, 4, &mut version), 4)?;
    // The top bit of MAS1 marks an entry as valid.
    let valid = (0..soc.tlb_entries()).filter(|index| os.tlb_entry(*index)[0] >> 31 != 0).count();
    // `#t` asks the board's microcontroller for its temperatures.
    let (reply, _) = mcu::exchange(os, 1, b"#t\n")?;
    let buses = (0..8).filter_map(|bus| os.i2c_bus(bus)?.probe(CLOCK_CHIP)).count();
    let counters = os.counters(1).map(|counters| counters.counter_count);
    let remark = format!(
        "SVR {version:02x?}, {valid} TLB1 entries, MCU {:?}, the clock on {buses} I2C buses, counters {counters:?}",
        text::decode(&reply)
    );
    if valid > 0 && mcu::parse(soc, &reply).is_some() { Ok(remark) } else { Err(remark.into()) }
}

fn task(context: &mut CheckContext<'_>) -> CheckResult {
    let tasks = context.os.exec_list(ExecList::Tasks, limits::LIST_NODES);
    let input = tasks.iter().find(|task| task.name == b"input.device").ok_or("there is no task input.device")?;
    let capture = context.os.capture_task(input.address, 8).ok_or("exec has no debug interface")?;
    let is_decoded = capture.frames.first().is_some_and(|(state, ..)| *state == FrameState::DECODED);
    expect((capture.registers.pc != 0, capture.registers.sp != 0, is_decoded), (true, true, true))?;

    // Capturing the task must not have left it suspended.
    let after = context
        .os
        .exec_list(ExecList::Tasks, limits::LIST_NODES)
        .into_iter()
        .find(|task| task.address == input.address);
    let is_still_scheduled = after.is_some_and(|task| {
        matches!(task.details, NodeDetails::Task { state: TaskState::READY | TaskState::WAITING, .. })
    });
    expect(is_still_scheduled, true)?;
    let module = context.os.symbol(capture.frames[0].1).and_then(|symbol| symbol.module);
    Ok(format!("{} frames, the first in {module:?}", capture.frames.len()))
}

fn trap(context: &mut CheckContext<'_>) -> CheckResult {
    expect(context.os.read_memory(BAD_ADDRESS, &mut [0; 4]), 0)
}
