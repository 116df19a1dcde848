//! The `debug_` tools that stop a whole guest.

mod control;
mod cpu_state;
mod inspect;
mod points;

use fleet_client::tool::Tool;

pub use self::inspect::read_memory;

/// The tools that use the stub.
pub fn all() -> Vec<Tool> {
    vec![
        Tool::of::<inspect::ReadRegisters>(),
        Tool::of::<inspect::WriteGuestRegister>(),
        Tool::of::<inspect::ReadGuestMemory>(),
        Tool::of::<inspect::WriteGuestMemory>(),
        Tool::of::<inspect::GetBacktrace>(),
        Tool::of::<points::SetBreakpoint>(),
        Tool::of::<points::ClearBreakpoint>(),
        Tool::of::<points::SetWatchpoint>(),
        Tool::of::<points::ClearWatchpoint>(),
        Tool::of::<control::GetStopReason>(),
        Tool::of::<control::Interrupt>(),
        Tool::of::<control::StepInstruction>(),
        Tool::of::<control::Continue>(),
        Tool::of::<control::WaitForHalt>(),
        Tool::of::<control::Detach>(),
    ]
}
