//! The code that the system tasks are in, and its symbols.

use super::region::KernelRegion;

const CODE_START: u32 = 0x7F10_0000;
const CODE_SIZE: usize = 4096;
const FUNCTION_SIZE: u32 = 0x100;
const BYTES_PER_LINE: u32 = 8;
const NOP: u32 = 0x6000_0000;

/// A function of the system. The code is nothing but `nop`.
#[derive(Debug, PartialEq, Eq)]
pub struct SystemFunction {
    /// The file that it was loaded from.
    pub module: &'static str,
    /// Its name.
    pub name: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// Its first line.
    pub line: u32,
}

/// The system's functions in the order of their addresses: 256 bytes each, from `0x7F10_0000`.
pub static FUNCTIONS: [SystemFunction; 9] = [
    SystemFunction { module: "kernel", name: "Wait", file: "signals.c", line: 100 },
    SystemFunction { module: "kernel", name: "start_task", file: "tasks.c", line: 200 },
    SystemFunction { module: "input.device", name: "next_event", file: "input.c", line: 40 },
    SystemFunction { module: "input.device", name: "input_main", file: "input.c", line: 120 },
    SystemFunction { module: "L:sample-handler", name: "next_packet", file: "packets.c", line: 30 },
    SystemFunction { module: "L:sample-handler", name: "handler_main", file: "handler.c", line: 70 },
    SystemFunction { module: "SYS:Tools/Sample", name: "wait_for_work", file: "work.c", line: 10 },
    SystemFunction { module: "SYS:Tools/Sample", name: "event_loop", file: "sample.c", line: 50 },
    SystemFunction { module: "SYS:Tools/Sample", name: "main", file: "sample.c", line: 90 },
];

/// The source location of an address, as `ObtainDebugSymbol` reports it.
#[derive(Debug, PartialEq, Eq)]
pub struct SystemSymbol {
    /// The function that it is in.
    pub function: &'static SystemFunction,
    /// The line in that function's file.
    pub line: u32,
    /// Its offset from the start of the module's code.
    pub offset: u32,
}

/// The symbol for an address in the system's code.
pub fn symbol(address: u32) -> Option<SystemSymbol> {
    let offset = address.checked_sub(CODE_START)?;
    let function = FUNCTIONS.get((offset / FUNCTION_SIZE) as usize)?;
    let first_in_module = FUNCTIONS.iter().position(|other| other.module == function.module)? as u32;
    let line = function.line + offset % FUNCTION_SIZE / BYTES_PER_LINE;
    Some(SystemSymbol { function, line, offset: offset - first_in_module * FUNCTION_SIZE })
}

/// The address at which a task has stopped in the function of this name: always its ninth line.
pub(super) fn address_in(name: &str) -> u32 {
    let index = FUNCTIONS.iter().position(|function| function.name == name).expect("tasks are in known functions");
    CODE_START + index as u32 * FUNCTION_SIZE + 8 * BYTES_PER_LINE
}

/// The region that holds all the functions.
pub(super) fn code() -> KernelRegion {
    KernelRegion {
        name: "system code",
        start: CODE_START,
        bytes: NOP.to_be_bytes().repeat(CODE_SIZE / 4),
        writable: false,
    }
}
