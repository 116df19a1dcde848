//! Reports on standard error, with guest addresses turned into names.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

use amiga_model::from_latin1;

use crate::calls::Failure;
use crate::os::{Ending, Os};
use crate::program::ProgramId;
use crate::task::State;

const MAX_FRAMES: usize = 24;
const MAX_LEAKS: usize = 40;

/// Writes to the kernel's debug output.
pub fn debug_output(bytes: &[u8]) {
    // There is nowhere left to report a failure to.
    io::stderr().write_all(bytes).ok();
}

pub fn note(message: &str) {
    debug_output(format!("os4run: {message}\n").as_bytes());
}

/// The sections and functions of all loaded programs, by address.
#[derive(Default)]
pub struct Symbols {
    sections: BTreeMap<u32, Section>,
    functions: BTreeMap<u32, (u32, String)>,
}

pub struct Section {
    pub program: Vec<u8>,
    pub index: u32,
    pub size: u32,
}

impl Symbols {
    pub fn add(&mut self, address: u32, size: u32, name: &str) {
        self.functions.insert(address, (size, name.into()));
    }

    pub fn add_section(&mut self, address: u32, section: Section) {
        self.sections.insert(address, section);
    }

    pub fn forget(&mut self, range: Range<u32>) {
        self.sections.retain(|address, _| !range.contains(address));
        self.functions.retain(|address, _| !range.contains(address));
    }

    /// The section that an address is in, and how far in it is.
    pub fn section(&self, address: u32) -> Option<(&Section, u32)> {
        let (start, section) = self.sections.range(..=address).next_back()?;
        (address - start < section.size).then_some((section, address - start))
    }

    /// Where a section of this number and size has been put.
    pub fn start_of(&self, index: u32, size: u32) -> Option<u32> {
        self.sections.iter().find(|(_, it)| (it.index, it.size) == (index, size)).map(|(start, _)| *start)
    }

    /// The function that an address is in, named as the linker had it, and how far in it is.
    pub fn function(&self, address: u32) -> Option<(&str, u32)> {
        let (start, (size, name)) = self.functions.range(..=address).next_back()?;
        (address - start < *size).then_some((name, address - start))
    }

    fn find(&self, address: u32) -> Option<String> {
        self.function(address).map(|(name, offset)| format!("{:#}+{offset:#x}", rustc_demangle::demangle(name)))
    }

    pub fn name(&self, address: u32) -> String {
        self.find(address).unwrap_or_else(|| format!("{address:#010x}"))
    }
}

impl Os {
    /// Reports a violation by the running task. The main program's ends the run; any other's suspends that task.
    pub fn crash(&mut self, failure: &Failure) {
        let task = self.task();
        let mut text = format!("process {} \"{}\"", task.id, from_latin1(&task.name));
        if let Some(call) = task.call {
            text += &format!(", calling {}", call.method.name);
        }
        text += &format!(": {failure}");
        if !task.frames.is_empty() {
            for place in self.backtrace() {
                text += &format!("\n    at {place}");
            }
        }
        self.blame(task.program, &text);
        self.task_mut().state = State::Crashed;
        // A program that has damaged the lists has been reported already.
        self.show_task_lists().ok();
    }

    /// Reports what went wrong in `place`, and ends the run if it is the doing of a program that counts as the main one.
    pub fn blame(&mut self, program: ProgramId, place: &str) {
        let fatal = self.startup.is_strict(program);
        note(&format!("{} in {place}", if fatal { "violation" } else { "crash" }));
        if fatal {
            self.ending = Some(Ending::Violation);
        }
    }

    /// Lists what a program that has returned still holds, if anything.
    pub fn leaks(&self, program: ProgramId) -> Option<String> {
        let symbols = &self.memory.symbols;
        let running = self.tasks.values().filter(|task| {
            task.id != self.scheduler.current
                && task.process.depends_on == Some(program)
                && !matches!(task.state, State::Crashed)
        });
        let claims = self.claims.iter().filter(|claim| claim.holder.program == program);
        let leaks: Vec<String> =
            running
                .map(|task| format!("running process \"{}\"", from_latin1(&task.name)))
                .chain(claims.map(|claim| {
                    format!("{} {}, taken at {}", claim.kind, claim.label, symbols.name(claim.holder.site))
                }))
                .chain(self.memory.leaks(program))
                .collect();
        let lines: String = leaks.iter().take(MAX_LEAKS).map(|leak| format!("\n    {leak}")).collect();
        (!leaks.is_empty()).then(|| format!("{} leaked at exit:{lines}", leaks.len()))
    }

    pub fn backtrace(&self) -> Vec<String> {
        let symbols = &self.memory.symbols;
        let outer = |&frame: &u32| self.memory.word(frame).ok().filter(|&outer| outer > frame);
        let frames = std::iter::successors(Some(self.cpu.gpr(1)), outer).skip(1).take(MAX_FRAMES);
        // The link register stands in for the caller of a function that has made no frame.
        let returns = [self.cpu.link()]
            .into_iter()
            .chain(frames.filter_map(|frame| self.memory.word(frame.wrapping_add(4)).ok()));
        let addresses = [self.cpu.pc()].into_iter().chain(returns.map(|address| address.wrapping_sub(4)));
        let mut places: Vec<String> = addresses.filter_map(|address| symbols.find(address)).collect();
        places.dedup();
        places
    }
}
