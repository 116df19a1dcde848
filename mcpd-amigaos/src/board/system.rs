//! The `System` trait: library versions, memory figures, uptime and entropy, from exec and timer.device.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::platform::{ExecList, ExecNode, LibraryVersion, System};
use mcpd_core::text;
use protocol::messages::sys::{Memory, MemoryClass};

use crate::Amiga;
use crate::abi::{
    EClockVal, ExecBase, MEMF_ANY, MEMF_LARGEST, MEMF_SHARED, MEMF_TOTAL, MEMF_VIRTUAL, OsBuffer, TimeVal,
};
use crate::runtime::process::{EXEC_BASE, debug_text, exec, timer};
use crate::runtime::resource::{open_library, version_of};

/// The seconds and microseconds since the machine started.
fn uptime() -> (u32, u32) {
    let mut time = OsBuffer::<{ TimeVal::SIZE }>::zeroed();
    let time = time.address();
    // SAFETY: the block has the size of a TimeVal, and lives to the end of the function.
    unsafe {
        timer().GetUpTime(time);
        (TimeVal::Seconds.read(time), TimeVal::Microseconds.read(time))
    }
}

fn available_memory(attributes: u32) -> u64 {
    // SAFETY: it only reads exec's own figures.
    unsafe { exec().AvailMem(attributes) }.into()
}

impl System for Amiga {
    fn is_simulated(&self) -> bool {
        false
    }

    fn library_version(&self, name: &CStr) -> Option<LibraryVersion> {
        // SAFETY: exec is always open, and any other is while we hold it.
        unsafe {
            if name == c"exec.library" {
                return Some(version_of(EXEC_BASE.load(Relaxed)));
            }
            open_library(name, 0).map(|library| version_of(library.address()))
        }
    }

    fn exec_list(&self, list: ExecList, limit: usize) -> Vec<ExecNode> {
        crate::debug::exec_lists::copy(list, limit)
    }

    fn expunge(&self, list: ExecList, base: u32) {
        crate::debug::exec_lists::expunge(list, base);
    }

    fn last_alert(&self) -> [u32; 4] {
        // SAFETY: ExecBase is always there.
        unsafe { ExecBase::LastAlert.read(EXEC_BASE.load(Relaxed)) }
    }

    fn uptime_ms(&self) -> u64 {
        let (seconds, microseconds) = uptime();
        u64::from(seconds) * 1000 + u64::from(microseconds / 1000)
    }

    fn uptime_us(&self) -> u32 {
        let (seconds, microseconds) = uptime();
        seconds.wrapping_mul(1_000_000).wrapping_add(microseconds)
    }

    fn eclock_frequency(&self) -> u32 {
        // SAFETY: the block has the size of an EClockVal, and lives to the end of the statement.
        unsafe { timer().ReadEClock(OsBuffer::<{ EClockVal::SIZE }>::zeroed().address()) }
    }

    fn free_memory(&self) -> u64 {
        available_memory(MEMF_ANY)
    }

    fn memory(&self) -> Memory {
        let [any, shared, r#virtual] = [MEMF_ANY, MEMF_SHARED, MEMF_VIRTUAL].map(|class| MemoryClass {
            free: available_memory(class),
            largest: available_memory(class | MEMF_LARGEST),
            total: available_memory(class | MEMF_TOTAL),
        });
        Memory { any, shared, r#virtual, ..Memory::default() }
    }

    fn entropy(&self, buffer: &mut [u8]) -> bool {
        crate::runtime::timer::read_entropy(buffer)
    }

    fn debug_line(&self, line: &str) {
        debug_text(&text::encode_for_display(line));
    }
}
