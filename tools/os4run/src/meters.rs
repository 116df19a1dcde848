//! What `--stats` and `--profile` write: at the end of the run, and at each SIGUSR1.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::os::Os;

#[derive(Default)]
pub struct Meters {
    stats: Option<PathBuf>,
    profile: Option<PathBuf>,
    /// By the method's name.
    pub calls: BTreeMap<&'static str, u64>,
    pub short_sends: u64,
    /// By the linker's name, since the profile was last written.
    functions: HashMap<String, u64>,
}

impl Meters {
    pub fn new(stats: Option<PathBuf>, profile: Option<PathBuf>) -> Self {
        Self { stats, profile, ..Self::default() }
    }

    pub fn profiles(&self) -> bool {
        self.profile.is_some()
    }
}

/// Whoever waits for the file never sees half of it.
fn replace(path: &Path, text: &str) -> Result<()> {
    let staged = path.with_added_extension("new");
    let written = fs::write(&staged, text).and_then(|()| fs::rename(&staged, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl Os {
    /// To be called before the code that has just run can be unloaded.
    pub fn note_profile(&mut self) {
        for (address, instructions) in self.cpu.take_blocks() {
            let name = self.memory.symbols.function(address).map_or("(no symbol)", |(name, _)| name);
            match self.meters.functions.get_mut(name) {
                Some(count) => *count += instructions,
                None => drop(self.meters.functions.insert(name.into(), instructions)),
            }
        }
    }

    pub fn write_meters(&mut self) -> Result<()> {
        if let Some(path) = &self.meters.profile {
            let mut functions: Vec<_> = self.meters.functions.drain().map(|(name, count)| (count, name)).collect();
            functions.sort_by(|one, other| other.cmp(one));
            let line = |(count, name): &(u64, String)| format!("{count:>12} {:#}\n", rustc_demangle::demangle(name));
            replace(path, &functions.iter().map(line).collect::<String>())?;
        }
        let Some(path) = &self.meters.stats else { return Ok(()) };
        let field = |(name, count): (&str, u64)| format!("\"{name}\": {count}");
        let counts = [
            ("instructions", self.cpu.instructions()),
            ("supervisor_calls", self.board.supervisor.calls),
            ("peak_memory", self.memory.peak()),
            ("memory", self.memory.used_by_main()),
            ("heap", self.memory.heap_of_main()),
            ("short_sends", self.meters.short_sends),
            ("fallible_calls", self.faults.calls),
        ];
        let calls: Vec<_> = self.meters.calls.iter().map(|(name, count)| field((name, *count))).collect();
        replace(path, &format!("{{{}, \"calls\": {{{}}}}}\n", counts.map(field).join(", "), calls.join(", ")))
    }
}
