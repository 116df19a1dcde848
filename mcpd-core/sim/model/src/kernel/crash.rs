//! CPU exceptions, and what the kernel records when a task crashes.

use super::Kernel;
use super::tasks::TaskContext;
use crate::{from_latin1, to_latin1};

/// A kind of CPU exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuTrap {
    /// A data storage interrupt: a load or store was refused.
    Dsi,
    /// An instruction storage interrupt: an instruction could not be fetched.
    Isi,
    /// An illegal, privileged or trap instruction.
    Program,
}

impl CpuTrap {
    /// `Traptype` in an `ExceptionContext`.
    pub fn vector(self) -> u32 {
        match self {
            Self::Dsi => 0x300,
            Self::Isi => 0x400,
            Self::Program => 0x700,
        }
    }

    /// The code for `LastAlert`, which is the same for a DSI and an ISI.
    pub fn alert(self) -> u32 {
        if self == Self::Program { 0x8000_0004 } else { 0x8000_0003 }
    }
}

/// A CPU exception.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    /// Its kind.
    pub trap: CpuTrap,
    /// The registers, with `ip` at the instruction that caused it.
    pub context: TaskContext,
    /// For a DSI, the address that was refused.
    pub dar: u32,
    /// For a DSI, the bits that give the cause.
    pub dsisr: u32,
}

impl Exception {
    /// In `dsisr`: nothing is mapped there.
    pub const UNMAPPED: u32 = 0x4000_0000;
    /// In `dsisr`: the page does not allow the access.
    pub const PROTECTED: u32 = 0x0800_0000;
    /// In `dsisr`: it was a store.
    pub const STORE: u32 = 0x0200_0000;
}

impl Kernel {
    /// Sets `LastAlert` and prints a report, for the task whose structure is at `task`.
    pub fn record_crash(&mut self, task: u32, name: &[u8], exception: &Exception) {
        let Exception { trap, context, dar, dsisr } = exception;
        self.last_alert = [trap.alert(), task, 0, 0];
        let kind = match trap {
            CpuTrap::Dsi => "DSI",
            CpuTrap::Isi => "ISI",
            CpuTrap::Program => "Program",
        };
        let report = format!(
            "Trap type: {kind} exception\nDSISR: {dsisr:08X}  DAR: {dar:08X}\nInstruction pointer: 0x{:08X}\n\
             Crashed process: {} (0x{task:08X})\n",
            context.ip,
            from_latin1(name)
        );
        self.debug_print(&to_latin1(&report).unwrap_or_default());
    }
}
