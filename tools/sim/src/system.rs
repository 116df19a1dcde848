//! What the model says about itself.

use std::ffi::CStr;

use amiga_model::VolumeInfo;
use mcpd_core::platform::{LibraryVersion, System};
use protocol::messages::sys::{Memory, MemoryClass};

use crate::Os;

/// The simulator's clock counts milliseconds.
const TICKS_PER_SECOND: u32 = 1000;

impl System for Os {
    fn is_simulated(&self) -> bool {
        true
    }

    fn library_version(&self, name: &CStr) -> Option<LibraryVersion> {
        let identity = self.simulator.lock().machine.identity().clone();
        let libraries = [
            (c"exec.library", identity.kickstart),
            (c"dos.library", identity.dos),
            (c"version.library", identity.workbench),
        ];
        libraries.into_iter().find(|(known, _)| *known == name).map(|(_, it)| (it.version, it.revision))
    }

    fn uptime_ms(&self) -> u64 {
        self.simulator.lock().machine.uptime().as_millis() as u64
    }

    fn eclock_frequency(&self) -> u32 {
        TICKS_PER_SECOND
    }

    fn free_memory(&self) -> u64 {
        self.memory().any.free
    }

    /// Only the files in `RAM:` take up the model's memory.
    fn memory(&self) -> Memory {
        let machine = &mut self.simulator.lock().machine;
        let total = machine.identity().memory;
        let ram_disk = machine.volume(None, b"RAM:").ok().filter(|volume| volume.dos_type == VolumeInfo::RAM_TYPE);
        let free = total.saturating_sub(ram_disk.map_or(0, |volume| volume.used));
        let class = MemoryClass { free, largest: free, total };
        Memory { any: class.clone(), shared: class.clone(), r#virtual: class }
    }

    fn entropy(&self, buffer: &mut [u8]) -> bool {
        getrandom::fill(buffer).is_ok()
    }

    fn debug_line(&self, line: &str) {
        (self.simulator.0.debug_output)(line);
    }
}
