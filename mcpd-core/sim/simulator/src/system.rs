//! The `System`, `Variables` and `Locale` traits over the model.

use std::ffi::CStr;

use amiga_model::kernel::LoadedModule;
use mcpd_core::dos_error::DosResult;
use mcpd_core::platform::{ExecList, ExecNode, LibraryVersion, Locale, NodeDetails, System, Variables};
use protocol::messages::sys::{Memory, MemoryClass, TaskState};

use crate::simulator::Os;

/// The simulator's clock counts milliseconds.
const TICKS_PER_SECOND: u32 = 1000;

impl Os {
    /// The name and the version of each library that is always present.
    fn libraries(&self) -> [(&'static CStr, LibraryVersion); 3] {
        let identity = self.simulator.lock().machine.identity().clone();
        [
            (c"exec.library", identity.kickstart),
            (c"dos.library", identity.dos),
            (c"version.library", identity.workbench),
        ]
        .map(|(name, number)| (name, (number.version, number.revision)))
    }
}

impl Variables for Os {
    fn read_variable(&self, name: &CStr, buffer: &mut [u8]) -> DosResult<usize> {
        let value = self.dos(|machine| machine.variable(name.to_bytes()))?;
        let length = value.len().min(buffer.len().saturating_sub(1));
        buffer[..length].copy_from_slice(&value[..length]);
        Ok(length)
    }

    fn write_variable(&self, name: &CStr, value: Option<&[u8]>, save: bool) -> DosResult<()> {
        self.dos(|machine| machine.set_variable(name.to_bytes(), value, save))
    }
}

impl Locale for Os {
    fn code_set(&self) -> Option<u32> {
        Some(self.simulator.lock().machine.code_set())
    }

    fn charset_table(&self, number: u32) -> Option<[u32; 256]> {
        amiga_model::charset_table(number)
    }
}

impl System for Os {
    fn is_simulated(&self) -> bool {
        true
    }

    fn library_version(&self, name: &CStr) -> Option<LibraryVersion> {
        self.libraries().into_iter().find(|(known, _)| *known == name).map(|(_, version)| version)
    }

    /// Only the model's tasks and loaded modules have an address, and only those modules count their openers.
    fn exec_list(&self, list: ExecList, limit: usize) -> Vec<ExecNode> {
        let node = |name: &[u8], details| ExecNode { address: 0, name: name.into(), priority: 0, details };
        let library = |name, version| node(name, NodeDetails::Library { version, open_count: 0, sizes: (0, 0) });
        let is_listed =
            |task: &ExecNode| !matches!(task.details, NodeDetails::Task { state: TaskState::SUSPENDED, .. });
        let mut nodes: Vec<ExecNode> = match list {
            ExecList::Libraries => self.libraries().map(|(name, version)| library(name.to_bytes(), version)).into(),
            ExecList::Devices => Vec::new(),
            ExecList::Resources => {
                let state = self.simulator.lock();
                state.machine.hardware().resources.iter().map(|name| library(name.as_bytes(), (0, 0))).collect()
            }
            ExecList::Ports => {
                self.simulator.ports().into_iter().map(|name| node(name, NodeDetails::Port(0))).collect()
            }
            ExecList::Tasks => self.tasks().into_iter().filter(is_listed).collect(),
        };

        let loaded = self.simulator.lock().machine.kernel().loaded.clone();
        let list_of = |module: &LoadedModule| if module.is_device() { ExecList::Devices } else { ExecList::Libraries };
        nodes.extend(loaded.iter().filter(|module| list_of(module) == list).map(|module| {
            let details = NodeDetails::Library { version: (1, 0), open_count: module.open_count, sizes: (0, 0) };
            ExecNode { address: module.id, ..node(module.name.as_bytes(), details) }
        }));
        nodes.truncate(limit);
        nodes
    }

    fn expunge(&self, _: ExecList, base: u32) {
        self.simulator.lock().machine.kernel_mut().loaded.retain(|module| module.id != base || module.open_count != 0);
    }

    fn last_alert(&self) -> [u32; 4] {
        self.simulator.lock().machine.kernel().last_alert
    }

    fn uptime_ms(&self) -> u64 {
        self.simulator.uptime().as_millis() as u64
    }

    fn uptime_us(&self) -> u32 {
        self.simulator.uptime().as_micros() as u32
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
        let ram_disk = machine.volume(None, b"RAM:").ok();
        let free = total.saturating_sub(ram_disk.map_or(0, |volume| volume.used));
        let class = MemoryClass { free, largest: free, total };
        Memory { any: class.clone(), shared: class.clone(), r#virtual: class, ..Memory::default() }
    }

    fn entropy(&self, buffer: &mut [u8]) -> bool {
        getrandom::fill(buffer).is_ok()
    }

    fn debug_line(&self, line: &str) {
        let bytes = mcpd_core::text::encode_for_display(&format!("{line}\n")).into_bytes();
        self.simulator.lock().machine.kernel_mut().debug_print(&bytes);
        (self.simulator.0.debug_output)(line);
    }
}
