//! Decides whether a file on this computer is the build that crashed.
//!
//! Names and function offsets survive most rebuilds, so this compares content: the instructions that were in memory,
//! the calls that the stack returns to, and any source lines that the report has already.

use protocol::messages::debug::{Code, Trap};

use super::program::DebugProgram;
use super::report::{CrashDetails, CrashFrame};

/// How many bytes of code on either side of a frame's address are compared.
pub const CODE_RADIUS: u32 = 32;
/// How many instructions must match to prove that it is the same build. Fewer could match by chance.
const MIN_MATCHING_INSTRUCTIONS: usize = 3;
/// Some kernels report section offsets that are too small by this many bytes.
const KERNEL_OFFSET_ERROR: u32 = 4;

/// How certain it is that a file is the build that crashed.
#[derive(Clone, Copy, PartialEq)]
pub enum BuildCertainty {
    /// Its code or its source lines prove it.
    Same,
    /// Nothing proves it, and nothing rules it out.
    Possible,
}

/// A file that may be the build that crashed.
#[derive(Clone, Copy)]
pub struct BuildMatch {
    pub certainty: BuildCertainty,
    /// The bytes to add to each section offset in the report.
    pub correction: u32,
}

/// Compares a program with the report's frames in one module. `None` if it is a different build.
///
/// The offsets are tried both as they are and with the kernel's error corrected.
pub fn identify(program: &DebugProgram<'_>, report: &CrashDetails, module: Option<&str>) -> Option<BuildMatch> {
    let uncorrected = match_frames(program, report, module, 0);
    let corrected = match_frames(program, report, module, KERNEL_OFFSET_ERROR);
    match (uncorrected, corrected) {
        (Some((_, fit)), Some((corrected, corrected_fit))) if corrected_fit > fit => Some(corrected),
        (Some((found, _)), _) | (None, Some((found, _))) => Some(found),
        (None, None) => None,
    }
}

/// Compares the module's frames with the program, with `correction` added to each offset. `None` on any mismatch.
///
/// It also returns how well the instruction at the top frame explains the trap.
fn match_frames(
    program: &DebugProgram<'_>,
    report: &CrashDetails,
    module: Option<&str>,
    correction: u32,
) -> Option<(BuildMatch, Fit)> {
    let mut matching_instructions = 0;
    // Only the module's innermost frame decides this.
    let mut has_same_line = None;
    let mut fit = Fit::None;
    for (depth, frame) in report.frames.iter().filter(|frame| !frame.inlined).enumerate() {
        if frame.module.as_deref() != module || frame.section.is_none() {
            continue;
        }
        let linked = frame.linked_address(program)?.checked_add(correction)?;
        if !agrees_with_frame(program, frame, linked, depth > 0) {
            return None;
        }
        if let Some(loaded) = frame.address {
            matching_instructions += compare_code(program, &report.code, loaded, linked)?;
        }
        has_same_line.get_or_insert(program.has_lines() && frame.line.is_some());
        if depth == 0 {
            fit = fit_of_instruction(program, report, linked);
        }
    }

    let is_proven = matching_instructions >= MIN_MATCHING_INSTRUCTIONS || has_same_line == Some(true);
    let certainty = if is_proven { BuildCertainty::Same } else { BuildCertainty::Possible };
    Some((BuildMatch { certainty, correction }, fit))
}

/// How well an instruction explains a trap on a memory access, from worst to best.
#[derive(PartialEq, PartialOrd)]
enum Fit {
    None,
    IsAccess,
    UsesFaultAddress,
}

fn fit_of_instruction(program: &DebugProgram<'_>, report: &CrashDetails, linked: u32) -> Fit {
    if !matches!(report.trap, Some(Trap::DSI | Trap::ALIGNMENT)) {
        return Fit::None;
    }
    match program.instruction(linked).and_then(|instruction| instruction.access(&report.registers.gpr)) {
        Some(access) if access.address.is_some() && access.address == report.fault_address => Fit::UsesFaultAddress,
        Some(_) => Fit::IsAccess,
        None => Fit::None,
    }
}

impl CrashFrame {
    /// The frame's address as the program was linked, which is not where it was loaded.
    pub(super) fn linked_address(&self, program: &DebugProgram<'_>) -> Option<u32> {
        program.address(self.section?, self.offset?)
    }
}

/// Whether the program has the frame's function and source line at the address `linked`.
///
/// A return address (`is_return`) must also follow a call instruction.
fn agrees_with_frame(program: &DebugProgram<'_>, frame: &CrashFrame, linked: u32, is_return: bool) -> bool {
    let nearby = [linked, linked.saturating_sub(4)];
    let has_function = match frame.function.as_deref() {
        // A stripped program has only _start left, and AmigaOS counts every address from there.
        None | Some("_start") => true,
        Some(name) => nearby.iter().any(|address| program.is_in_function(name, *address)),
    };
    let follows_call = program.instruction(linked.saturating_sub(4)).is_some_and(|instruction| instruction.is_call());
    let has_line = |address: &u32| program.locations(*address).iter().any(|location| location.line == frame.line);
    has_function
        && (!is_return || follows_call)
        && (frame.line.is_none() || !program.has_lines() || nearby.iter().any(has_line))
}

/// Compares the instructions that were in memory around `loaded` with those around `linked` in the file.
///
/// Returns how many match, or `None` if any differs.
fn compare_code(program: &DebugProgram<'_>, code: &[Code], loaded: u32, linked: u32) -> Option<usize> {
    let mut agreeing = 0;
    for (address, word) in code.iter().flat_map(words).filter(|(address, _)| address.abs_diff(loaded) <= CODE_RADIUS) {
        match program.loads_as(linked, address.wrapping_sub(loaded).cast_signed(), word) {
            Some(true) => agreeing += 1,
            Some(false) => return None,
            None => {}
        }
    }
    Some(agreeing)
}

/// Decodes the hex digits into pairs of an address and an instruction word.
fn words(code: &Code) -> impl Iterator<Item = (u32, u32)> {
    let parse = |digits: &[u8]| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    (code.address..=u32::MAX).step_by(4).zip(code.hex.as_bytes().chunks_exact(8).map_while(parse))
}
