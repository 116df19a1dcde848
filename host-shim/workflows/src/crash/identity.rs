//! Whether a file on this computer is the build that crashed.
//!
//! A name or a function's place survives most rebuilds, so this goes by content: the instructions that were in memory,
//! the calls that the stack returns to, and any source lines that the report has already.

use protocol::messages::debug::{Code, Trap};

use super::program::Program;
use super::report::{Frame, Report};

/// How far from a frame's address its code is compared.
pub const RADIUS: u32 = 32;
/// Fewer instructions than this could agree by chance.
const CONVINCING: usize = 3;
/// Some kernels give a section's offsets this much too small.
const KERNELS_ERROR: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    Same,
    /// Nothing speaks against it.
    Possible,
}

/// A file that may be the build that crashed.
#[derive(Clone, Copy)]
pub struct Match {
    pub identity: Identity,
    /// What has to be added to each offset of the report.
    pub correction: u32,
}

/// Judges by the frames of one module. `None` if it is another build.
pub fn identify(program: &Program<'_>, report: &Report, module: Option<&str>) -> Option<Match> {
    match [0, KERNELS_ERROR].map(|correction| judge(program, report, module, correction)) {
        [Some((exact, exact_fit)), Some((short, short_fit))] => Some(if short_fit > exact_fit { short } else { exact }),
        [exact, short] => exact.or(short).map(|(found, _)| found),
    }
}

/// With this added to each offset. It also gives how well the first instruction explains the trap.
fn judge(program: &Program<'_>, report: &Report, module: Option<&str>, correction: u32) -> Option<(Match, Fit)> {
    let (mut agreeing, mut has_same_line, mut fit) = (0, None, Fit::None);
    for (depth, frame) in report.frames.iter().filter(|frame| !frame.inlined).enumerate() {
        if frame.module.as_deref() != module || frame.section.is_none() {
            continue;
        }
        let linked = frame.linked_address(program)?.checked_add(correction)?;
        if !fits(program, frame, linked, depth > 0) {
            return None;
        }
        agreeing += frame.address.map_or(Some(0), |loaded| compare_code(program, &report.code, loaded, linked))?;
        has_same_line.get_or_insert(program.has_lines() && frame.line.is_some());
        if depth == 0 {
            fit = fit_of_instruction(program, report, linked);
        }
    }
    let identity =
        if agreeing >= CONVINCING || has_same_line == Some(true) { Identity::Same } else { Identity::Possible };
    Some((Match { identity, correction }, fit))
}

/// How well an instruction explains a trap on a memory access.
#[derive(PartialEq, PartialOrd)]
enum Fit {
    None,
    IsAccess,
    UsesFaultAddress,
}

fn fit_of_instruction(program: &Program<'_>, report: &Report, linked: u32) -> Fit {
    let is_access_trap = matches!(report.trap, Some(Trap::DSI | Trap::ALIGNMENT));
    match program.instruction(linked).and_then(|it| it.access(&report.registers.gpr)).filter(|_| is_access_trap) {
        Some(access) if access.address.is_some() && access.address == report.fault_address => Fit::UsesFaultAddress,
        Some(_) => Fit::IsAccess,
        None => Fit::None,
    }
}

impl Frame {
    /// Its address in the file.
    pub(super) fn linked_address(&self, program: &Program<'_>) -> Option<u32> {
        program.address(self.section?, self.offset?)
    }
}

/// Whether the program has there what the frame says. A return address is that of the instruction after the call.
fn fits(program: &Program<'_>, frame: &Frame, linked: u32, is_return: bool) -> bool {
    let nearby = [linked, linked.saturating_sub(4)];
    let has_function = match frame.function.as_deref() {
        // A stripped program has only _start left, and AmigaOS counts every address from there.
        None | Some("_start") => true,
        Some(name) => nearby.iter().any(|address| program.is_in_function(name, *address)),
    };
    let follows_call = program.instruction(linked.saturating_sub(4)).is_some_and(|instruction| instruction.is_call());
    let has_line = |address: &u32| program.places(*address).iter().any(|place| place.line == frame.line);
    has_function
        && (!is_return || follows_call)
        && (frame.line.is_none() || !program.has_lines() || nearby.iter().any(has_line))
}

/// How many instructions around `loaded` in memory are those around `linked` in the file. `None` if any is not.
fn compare_code(program: &Program<'_>, code: &[Code], loaded: u32, linked: u32) -> Option<usize> {
    let mut agreeing = 0;
    for (address, word) in code.iter().flat_map(words).filter(|(address, _)| address.abs_diff(loaded) <= RADIUS) {
        match program.loads_as(linked, address.wrapping_sub(loaded).cast_signed(), word) {
            Some(true) => agreeing += 1,
            Some(false) => return None,
            None => {}
        }
    }
    Some(agreeing)
}

/// Each instruction with its address.
fn words(code: &Code) -> impl Iterator<Item = (u32, u32)> {
    let parse = |digits: &[u8]| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    (code.address..=u32::MAX).step_by(4).zip(code.hex.as_bytes().chunks_exact(8).map_while(parse))
}
