//! What a debugger sees of the kernel: alerts, debug output, a few tasks and their memory.

mod crash;
mod region;
mod stack;
mod symbols;
mod tasks;

use std::ops::Range;

pub use self::crash::{CpuTrap, Exception};
pub use self::region::KernelRegion;
pub use self::stack::{BackChainState, StackFrame, walk_stack};
pub use self::symbols::{FUNCTIONS, SystemFunction, SystemSymbol, symbol};
pub use self::tasks::{SystemTask, TaskContext};
use crate::board::{KERNEL_RANGE, kernel_byte};
use crate::{BoardModel, VersionNumber};

/// `LastAlert` when there has been none.
pub const NO_ALERT: [u32; 4] = [u32::MAX; 4];
/// The capacity of the debug buffer, in bytes.
pub const DEBUG_BUFFER_SIZE: usize = 80 << 10;
/// Ordinary memory that nothing uses. At the start each byte holds the low byte of its address.
pub const SCRATCH: Range<u32> = 0x7F00_0000..0x7F00_2000;

/// A library or device that was loaded from disk. It has no code, and is only an entry in exec's list.
#[derive(Clone, Debug)]
pub struct LoadedModule {
    /// A unique number, which is never 0.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// The number of programs that have it open.
    pub open_count: u16,
}

impl LoadedModule {
    /// The version of every such module.
    pub const VERSION: VersionNumber = VersionNumber { version: 1, revision: 0 };

    /// Whether it is a device and not a library.
    pub fn is_device(&self) -> bool {
        self.name.ends_with(".device")
    }
}

/// The kernel's state. Each start makes a new one.
#[derive(Debug)]
pub struct Kernel {
    /// `LastAlert` in `ExecBase`: the code, then the task.
    pub last_alert: [u32; 4],
    /// Tasks that never run.
    pub tasks: Vec<SystemTask>,
    /// [`SCRATCH`], and the code and stacks of those tasks.
    pub regions: Vec<KernelRegion>,
    /// The libraries and devices that can be expunged.
    pub loaded: Vec<LoadedModule>,
    /// Whether debug output goes to the serial port instead of the buffer.
    pub serial_only: bool,
    board: BoardModel,
    debug_buffer: Vec<u8>,
    /// Debug output that is being held back.
    late_output: Vec<u8>,
    /// How many more dumps of the buffer happen before `late_output` is printed.
    dumps_until_late_output: u8,
}

impl Kernel {
    pub(crate) fn new(board: BoardModel) -> Self {
        let scratch = KernelRegion {
            name: "scratch memory",
            start: SCRATCH.start,
            bytes: SCRATCH.map(|address| address as u8).collect(),
            writable: true,
        };
        let (tasks, stacks): (_, Vec<_>) = tasks::samples().unzip();
        let regions = [scratch, symbols::code()].into_iter().chain(stacks).collect();
        Self {
            last_alert: NO_ALERT,
            tasks,
            regions,
            loaded: Vec::new(),
            serial_only: false,
            board,
            debug_buffer: Vec::new(),
            late_output: Vec::new(),
            dumps_until_late_output: 0,
        }
    }

    /// Reads from a region or, on a board that has it, from the kernel's range. `None` means that the access traps.
    pub fn read(&self, address: u32, length: u32) -> Option<Vec<u8>> {
        let end = address.checked_add(length)?;
        if self.board.soc().is_some() && KERNEL_RANGE.contains(&address) && end <= KERNEL_RANGE.end {
            return Some((address..end).map(kernel_byte).collect());
        }
        self.regions.iter().find_map(|region| Some(region.bytes[region.offsets(address, length as usize)?].to_vec()))
    }

    /// Reads a big-endian word. `None` means that the access traps.
    pub fn word(&self, address: u32) -> Option<u32> {
        Some(u32::from_be_bytes(self.read(address, 4)?.try_into().ok()?))
    }

    /// Writes to a writable region. `None` means that the access traps, and then nothing is written.
    pub fn write(&mut self, address: u32, data: &[u8]) -> Option<()> {
        for region in &mut self.regions {
            if region.writable
                && let Some(offsets) = region.offsets(address, data.len())
            {
                region.bytes[offsets].copy_from_slice(data);
                return Some(());
            }
        }
        None
    }

    /// `DebugPrintF`. The buffer does not wrap: what does not fit is lost.
    pub fn debug_print(&mut self, text: &[u8]) {
        if !self.serial_only {
            self.debug_buffer.extend(text.iter().take(DEBUG_BUFFER_SIZE - self.debug_buffer.len()));
        }
    }

    /// Prints text only after two more dumps of the buffer. The delay is counted in dumps instead of time, so that a
    /// test reliably sees the text arrive late.
    pub(crate) fn debug_print_late(&mut self, text: &[u8]) {
        self.dumps_until_late_output = 2;
        self.late_output.extend(text);
    }

    /// Counts one dump of the buffer, and prints the held-back text once it is due.
    pub(crate) fn note_dump(&mut self) {
        self.dumps_until_late_output = self.dumps_until_late_output.saturating_sub(1);
        if self.dumps_until_late_output == 0 {
            let text = std::mem::take(&mut self.late_output);
            self.debug_print(&text);
        }
    }

    /// What `DumpDebugBuffer` prints.
    pub fn debug_buffer(&self) -> &[u8] {
        &self.debug_buffer
    }

    /// Fills the buffer, as a verbose driver does at boot.
    pub(crate) fn flood_debug_buffer(&mut self) {
        const SHORTEST_LINE: usize = 32;
        for number in 0..DEBUG_BUFFER_SIZE / SHORTEST_LINE {
            self.debug_print(format!("[graphics] probing display mode {number}\n").as_bytes());
        }
    }
}
