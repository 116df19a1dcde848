//! The state of the guest's CPU, which every reply of these tools includes.

use protocol::record;
use protocol::wire::Inline;

use crate::gdb::GuestView;
use crate::gdb::session::{HaltReason, StopPoint};

record! {
    /// The state of a guest's CPU after a call.
    pub struct CpuState {
        /// Whether the guest runs now.
        running: bool,
        /// The program counter at the time of the call.
        pc: u32 as hex,
        /// What halted it: breakpoint, watchpoint, step, interrupt, or paused if QEMU's monitor did.
        reason: Option<HaltReason>,
        /// The address of the watchpoint that halted it.
        watch_addr: Option<u32> as hex,
        /// The breakpoints and watchpoints that are set.
        points: Vec<StopPoint>,
        /// What happens next.
        note: Option<String>,
    }
}

/// Describes the guest's state for a tool's reply.
pub fn cpu(view: &GuestView) -> Inline<CpuState> {
    let reason = view.halt.as_ref().map(|halt| halt.reason);
    let note = reason.map(|reason| match (view.is_running, reason) {
        (true, _) => "The guest halted here, and runs again because a call from the command line detaches at its end.",
        (false, HaltReason::PAUSED) => "The guest was paused through its monitor. debug_detach lets it run.",
        (false, _) => "The guest and its daemon stay halted until debug_continue or debug_detach, or until debug_hold_s has passed.",
    });
    Inline(CpuState {
        running: view.is_running,
        pc: view.registers.pc,
        reason,
        watch_addr: view.halt.as_ref().and_then(|halt| halt.watched_address()),
        points: view.points.clone(),
        note: note.map(String::from),
    })
}
