//! Infers where a program was loaded when the report does not say: in SandboxVM, after a reboot, or in a partial log.

use protocol::messages::debug::Trap;

use super::program::DebugProgram;
use super::report::CrashDetails;

/// Finds the linked address of the instruction that trapped. `None` unless one candidate is better than all others.
///
/// A candidate must use the fault address, given the report's registers. The link register must also point just after
/// a call that is either in the candidate's function or leads to it.
pub fn linked_pc(program: &DebugProgram<'_>, report: &CrashDetails) -> Option<u32> {
    let registers = &report.registers;
    let (pc, lr, dar) = (registers.pc?, registers.lr?, registers.dar?);
    if !matches!(report.trap, Some(Trap::DSI | Trap::ALIGNMENT)) {
        return None;
    }
    let function_start = |address| program.function(address).map(|function| function.start);
    let call_at = |address| program.instruction(address).filter(|instruction| instruction.is_call());
    // Translates a loaded address, assuming that `candidate` is the linked address of `pc`.
    let to_linked = |candidate: u32, loaded: u32| candidate.wrapping_add(loaded.wrapping_sub(pc));

    let is_candidate = |&candidate: &u32| {
        let access = program.instruction(candidate).and_then(|instruction| instruction.access(&registers.gpr));
        if access.is_none_or(|access| access.address != Some(dar)) {
            return false;
        }
        let call_address = to_linked(candidate, lr).wrapping_sub(4);
        let Some(call) = call_at(call_address) else { return false };
        let Some(start) = function_start(candidate) else { return false };
        let is_in_same_function = |address| function_start(address) == Some(start);
        is_in_same_function(call_address) || call.callee(call_address).is_some_and(is_in_same_function)
    };
    let score = |candidate: u32| {
        let return_addresses = report.frames.iter().skip(1).filter_map(|frame| frame.address);
        let call_sites = return_addresses.map(|loaded| to_linked(candidate, loaded).wrapping_sub(4));
        let calls: Vec<_> = call_sites.filter_map(|address| Some((address, call_at(address)?))).collect();
        let first_callee = calls.first().and_then(|(address, call)| call.callee(*address));
        let own_and_caller = [function_start(candidate), function_start(to_linked(candidate, lr))];
        CandidateScore {
            returns_after_calls: calls.len(),
            first_call_leads_here: first_callee.is_some() && own_and_caller.contains(&first_callee),
        }
    };

    let candidates = program.code_addresses().filter(is_candidate);
    let mut ranked: Vec<_> = candidates.map(|candidate| (score(candidate), candidate)).collect();
    ranked.sort_unstable();
    let (best_score, best) = ranked.pop()?;
    let is_unique = ranked.last().is_none_or(|(next_score, _)| *next_score < best_score);
    is_unique.then_some(best)
}

/// How well a candidate explains the stack trace. Greater is better, and the second field breaks ties.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CandidateScore {
    /// How many of the return addresses follow a call instruction.
    returns_after_calls: usize,
    /// Whether the first of those calls leads to the candidate's function, or to the one that holds the link address.
    first_call_leads_here: bool,
}
