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
        Tool::of::<inspect::WriteRegister>(),
        Tool::of::<inspect::ReadMemory>(),
        Tool::of::<inspect::WriteMemory>(),
        Tool::of::<inspect::GetBacktrace>(),
        Tool::of::<points::SetBreakpoint>(),
        Tool::of::<points::ClearBreakpoint>(),
        Tool::of::<points::SetWatchpoint>(),
        Tool::of::<points::ClearWatchpoint>(),
        Tool::of::<control::GetStopReason>(),
        Tool::of::<control::Interrupt>(),
        Tool::of::<control::Step>(),
        Tool::of::<control::Continue>(),
        Tool::of::<control::Wait>(),
        Tool::of::<control::Detach>(),
    ]
}
