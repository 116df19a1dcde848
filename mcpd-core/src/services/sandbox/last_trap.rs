//! The latest trap report in the debug buffer.

use alloc::format;
use alloc::string::String;

use protocol::Result;
use protocol::messages::sandbox::{GetLastTrap, LastTrap};
use protocol::messages::sys::RingVerdict;
use protocol::wire::Millis;

use super::{log, probe};
use crate::base::errors::check_range;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::worker::{Awaited, Context};

pub fn last_trap(context: &mut Context<'_>, request: GetLastTrap) -> Result<Later<LastTrap>> {
    check_range("max_lines", request.max_lines, 1..=10_000)?;
    check_range("retry_count", request.retry_count, 0..=20)?;
    check_range("retry_delay_s", request.retry_delay_s.0.div_ceil(1000), 0..=5)?;
    let board = probe::of_board(context.os);
    if board.code.is_some() { Err(board.into_error()) } else { search(context, request, 1) }
}

/// Reads the debug buffer, and reads it again after a pause while it has no matching trap.
fn search(context: &mut Context<'_>, request: GetLastTrap, attempts: u32) -> Result<Later<LastTrap>> {
    let ring = log::read(context);
    chain(context, ring, move |context, ring| {
        let ring = ring?;
        let is_wanted = |trap: &log::TrapReport| {
            let is_called =
                |name: &String| trap.run.as_ref().is_some_and(|run| run == name || log::run_of(run) == name);
            request.name.as_ref().is_none_or(is_called)
        };
        let trap = log::traps(&ring.lines).into_iter().rfind(is_wanted);
        let run = trap.as_ref().and_then(|trap| trap.run.as_deref()).map(|run| String::from(log::run_of(run)));
        let age = run.and_then(|run| context.tables(move |tables| tables.jobs.age_of_run(&run)));
        let mut reply = LastTrap {
            captured_at: Some(ring.captured_at),
            attempts,
            ring_usable: ring.verdict == RingVerdict::COMPLETE,
            note: ring.note,
            ..LastTrap::default()
        };
        let age_if_too_old = age.filter(|age| *age > request.since_s.0 && request.name.is_none());
        match (trap, age_if_too_old) {
            (Some(mut trap), None) => {
                reply = LastTrap {
                    found: true,
                    trap_kind: trap.vector.and_then(log::trap_kind),
                    fingerprint: trap.fingerprint(),
                    traptype_hex: trap.vector.map(|vector| format!("{vector:#x}")),
                    age_s: age.map(Millis),
                    truncated: trap.lines.len() > request.max_lines as usize,
                    ..reply
                };
                trap.lines.truncate(request.max_lines as usize);
                return Ok(Later::Now(LastTrap { raw_lines: trap.lines, name: trap.run, ..reply }));
            }
            (_, Some(age)) if reply.ring_usable => {
                reply.note = Some(format!("The latest trap was {} s ago. Raise since_s to get it.", age / 1000));
            }
            _ => {}
        }
        if attempts >= request.retry_count || !reply.ring_usable {
            return Ok(Later::Now(reply));
        }
        Ok(Later::after(Awaited::Time, request.retry_delay_s.0, move |context| search(context, request, attempts + 1)))
    })
}
