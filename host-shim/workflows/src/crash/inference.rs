//! Finds where a program was loaded when nothing says so: in SandboxVM, after a reboot, or in half a log.

use protocol::messages::debug::Trap;

use super::program::Program;
use super::report::Report;

/// The linked address of the instruction that trapped, if exactly one fits: with these registers it uses the fault
/// address, and the link register is just after a call that belongs to it. Of several, it is the one that puts most of
/// the stack's return addresses after a call too, and then the one into whose function, or its caller, the first of those
/// calls leads.
pub fn linked_pc(program: &Program<'_>, report: &Report) -> Option<u32> {
    let registers = &report.registers;
    let (pc, lr, dar) = (registers.pc?, registers.lr?, registers.dar?);
    if ![Some(Trap::DSI), Some(Trap::ALIGNMENT)].contains(&report.trap) {
        return None;
    }
    let start_of = |address| program.function(address).map(|function| function.start);
    let fits = |address: &u32| {
        let access = program.instruction(*address).and_then(|it| it.access(&registers.gpr));
        access.is_some_and(|access| access.address == Some(dar)) && {
            let call_address = address.wrapping_add(lr.wrapping_sub(pc)).wrapping_sub(4);
            let call = program.instruction(call_address).filter(|it| it.is_call());
            let is_its_own = |other| start_of(*address).is_some() && start_of(other) == start_of(*address);
            call.is_some_and(|call| is_its_own(call_address) || call.callee(call_address).is_some_and(is_its_own))
        }
    };
    let returns_explained = |address: u32| {
        let linked = |loaded: u32| address.wrapping_add(loaded.wrapping_sub(pc));
        let places = report.frames.iter().skip(1).filter_map(|frame| Some(linked(frame.address?).wrapping_sub(4)));
        let calls: Vec<_> =
            places.filter_map(|at| Some((at, program.instruction(at).filter(|it| it.is_call())?))).collect();
        let callee = calls.first().and_then(|(at, call)| call.callee(*at));
        (calls.len(), callee.is_some() && [address, linked(lr)].map(start_of).contains(&callee))
    };
    let mut fitting: Vec<_> = program.code_addresses().filter(fits).map(|it| (returns_explained(it), it)).collect();
    fitting.sort_unstable();
    let (explained, best) = fitting.pop()?;
    fitting.last().is_none_or(|(next, _)| *next < explained).then_some(best)
}
