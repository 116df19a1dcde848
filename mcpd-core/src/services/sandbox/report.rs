//! How a run ended, from SandboxVM's return code and its lines in the debug buffer, and what its guests printed.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use protocol::Result;
use protocol::messages::exec::Sandbox;
use protocol::messages::sandbox::{EndReason, TrapKind};
use protocol::messages::sys::{DebugRing, RingVerdict};

use super::log::{self, TrapReport};
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::jobs::table::sandboxed::{SandboxCapture, SandboxPlan};
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec;

/// The return codes with which SandboxVM 1.1 says how a run ended. A guest can return the same numbers.
const TRAPPED: i32 = 50;
const ABORTED: i32 = 51;
const TIMED_OUT: i32 = 52;
/// SandboxVM's highest return code, which does not stand for one code of the guest's.
const HIGHEST: i32 = 127;
/// How often the debug buffer is read for a trap report that comes late, and the pause in between.
const MAX_READS: u32 = 3;
const PAUSE_MS: u64 = 200;

/// How a run of SandboxVM ended, and what was printed.
#[derive(Default)]
pub struct RunReport {
    pub name: String,
    pub end_reason: EndReason,
    /// Whether the kernel's debug buffer still takes text.
    pub ring_usable: bool,
    /// What SandboxVM itself has printed.
    pub output: String,
    /// One for each guest of a batch, or else one.
    pub guests: Vec<Sandbox>,
}

/// A sandboxed job that has exited.
struct EndedRun {
    id: u32,
    plan: Arc<SandboxPlan>,
    /// SandboxVM's return code.
    code: i32,
    max_bytes: u32,
    /// Whether the daemon has stopped it at its time limit.
    timed_out: bool,
}

/// Makes the report of a sandboxed job that has exited.
pub fn report(context: &mut Context<'_>, id: u32, max_bytes: u32, timed_out: bool) -> Result<Later<RunReport>> {
    let code = exec::status_of(context, id)?.job.0.exit_code.unwrap_or_default();
    let plan = context.tables(move |tables| tables.jobs.sandboxed(id))?;
    let run = EndedRun { id, plan, code, max_bytes, timed_out };
    // Such a code can only be a single guest's own, so the debug buffer would add nothing.
    let is_plain = (0..HIGHEST).contains(&code) && !(TRAPPED..=TIMED_OUT).contains(&code);
    if is_plain && !run.plan.is_batch {
        return Ok(Later::Now(run.with_output(context, run.judge(None))));
    }
    run.report_from_log(context, 1)
}

impl RunReport {
    /// One report for the whole run, in which a batch's guests are merged, and SandboxVM's own output.
    pub fn into_one(mut self) -> (Sandbox, String) {
        if self.guests.len() == 1 {
            return (Sandbox { name: self.name, ..self.guests.remove(0) }, self.output);
        }
        let mut whole = Sandbox { name: self.name, end_reason: Some(self.end_reason), ..Sandbox::default() };
        for guest in self.guests {
            whole.stdout += &guest.stdout;
            whole.stderr += &guest.stderr;
            whole.trap_lines.extend(guest.trap_lines);
            whole.capture_paths.extend(guest.capture_paths);
            whole.trap_kind = whole.trap_kind.or(guest.trap_kind);
            whole.trap_fingerprint = whole.trap_fingerprint.or(guest.trap_fingerprint);
            whole.ring_usable = guest.ring_usable;
            whole.truncated |= guest.truncated;
        }
        (whole, self.output)
    }

    /// Whether something has trapped and its report is not in the debug buffer yet.
    fn lacks_trap_lines(&self) -> bool {
        let mut trapped = self.guests.iter().filter(|guest| guest.end_reason == Some(EndReason::TRAP)).peekable();
        if trapped.peek().is_none() {
            return self.end_reason == EndReason::TRAP;
        }
        trapped.any(|guest| guest.trap_lines.is_empty() || guest.trap_kind.is_none())
    }
}

/// The most bytes that each of several texts may have within a total budget. Short texts stay whole, and the others
/// share the rest equally.
fn limit_per_text(budget: u64, lengths: &[u64]) -> u64 {
    let mut limit = 0;
    // Each round lets at least one more text be whole, or changes nothing.
    for _ in lengths {
        let whole = lengths.iter().filter(|length| **length <= limit);
        let cut_count = (lengths.len() - whole.clone().count()) as u64;
        if cut_count == 0 {
            break;
        }
        limit = (budget - whole.sum::<u64>()) / cut_count;
    }
    limit
}

/// The trap that a return code stands for. A guest that traps returns minus the exception's vector.
fn trap_of(code: i32) -> Option<TrapKind> {
    log::trap_kind(code.wrapping_neg() as u32)
}

/// The report of one guest, without its output. `default_reason` is how it ended if nothing shows a trap.
fn guest_report(
    name: String,
    code: Option<i32>,
    trap: Option<TrapReport>,
    default_reason: Option<EndReason>,
    ring: Option<&DebugRing>,
) -> Sandbox {
    let vector = trap.as_ref().and_then(|trap| trap.vector);
    let trap_kind = vector.and_then(log::trap_kind).or(code.and_then(trap_of));
    let end_reason = if trap.is_some() || trap_kind.is_some() { Some(EndReason::TRAP) } else { default_reason };
    let is_in_doubt = end_reason.is_none() || (end_reason == Some(EndReason::TRAP) && trap.is_none());
    let note = ring.filter(|_| is_in_doubt).map(|ring| {
        let why = ring.note.as_deref().unwrap_or_default();
        format!("The debug buffer does not say how this program ended. {why}").trim_end().into()
    });
    Sandbox {
        name,
        end_reason,
        trap_kind,
        trap_fingerprint: trap.as_ref().and_then(TrapReport::fingerprint),
        trap_lines: trap.map(|trap| trap.lines).unwrap_or_default(),
        ring_usable: ring.map(|ring| ring.verdict == RingVerdict::COMPLETE),
        guest_exit_code: code.or(trap_kind.map(|kind| -(kind.0 as i32))),
        note,
        ..Sandbox::default()
    }
}

impl EndedRun {
    /// Reads the debug buffer and makes the report. It reads again while a trap report is missing.
    fn report_from_log(self, context: &mut Context<'_>, reads: u32) -> Result<Later<RunReport>> {
        let ring = log::read(context);
        chain(context, ring, move |context, ring| {
            // The program has run, so an error here would invite running it again.
            let ring = ring.unwrap_or_else(|error| DebugRing {
                verdict: RingVerdict::CANNOT_TELL,
                note: Some(format!("{error}")),
                ..DebugRing::default()
            });
            let report = self.judge(Some(&ring));
            if report.lacks_trap_lines() && report.ring_usable && reads < MAX_READS {
                return Ok(Later::after(Awaited::Time, PAUSE_MS, move |context| {
                    self.report_from_log(context, reads + 1)
                }));
            }
            Ok(Later::Now(self.with_output(context, report)))
        })
    }

    /// How the run and each of its guests ended. The output is not filled in.
    fn judge(&self, ring: Option<&DebugRing>) -> RunReport {
        let plan = &self.plan;
        let lines = ring.map_or(&[][..], |ring| &ring.lines);
        let codes = log::return_codes(lines, &plan.name, &plan.programs);
        let mut traps = log::traps(lines);
        traps.retain(|trap| trap.run.as_deref().map(log::run_of) == Some(&plan.name));

        let end_reason = self.end_reason(&codes, !traps.is_empty());
        let guests = if plan.is_batch {
            self.batch_guests(end_reason, &codes, traps, ring)
        } else {
            let code = self.single_guests_code(end_reason, &codes);
            [guest_report(plan.name.clone(), code, traps.into_iter().next(), Some(end_reason), ring)].into()
        };
        RunReport {
            name: plan.name.clone(),
            end_reason,
            ring_usable: ring.is_some_and(|ring| ring.verdict == RingVerdict::COMPLETE),
            guests,
            ..RunReport::default()
        }
    }

    /// How the run as a whole ended. `codes` are the guests' return codes, as far as they are logged.
    fn end_reason(&self, codes: &[Option<i32>], has_trap_report: bool) -> EndReason {
        // SandboxVM's code may be one that a guest has returned. But if the last guest has none, it may have been stopped.
        let is_guests_code = codes.contains(&Some(self.code)) && codes.last().is_some_and(Option::is_some);
        let has_trap_code = codes.iter().flatten().chain([&self.code]).any(|code| trap_of(*code).is_some());
        match self.code {
            _ if self.timed_out => EndReason::TIMEOUT,
            ABORTED if !is_guests_code => EndReason::ABORTED,
            TIMED_OUT if !is_guests_code && self.plan.has_time_limit => EndReason::TIMEOUT,
            TRAPPED if !is_guests_code => EndReason::TRAP,
            _ if has_trap_report || has_trap_code => EndReason::TRAP,
            _ => EndReason::EXIT,
        }
    }

    /// The return code of a run that is no batch: the logged one, or else SandboxVM's if that is the guest's.
    fn single_guests_code(&self, end_reason: EndReason, codes: &[Option<i32>]) -> Option<i32> {
        // A driver's own code counts only if the driver failed, or has no test.
        let logged = codes[codes.len() - 1].or(codes[0].filter(|code| *code != 0));
        let is_passed_on = (end_reason == EndReason::EXIT && self.code != HIGHEST) || trap_of(self.code).is_some();
        logged.or(is_passed_on.then_some(self.code))
    }

    fn batch_guests(
        &self,
        end_reason: EndReason,
        codes: &[Option<i32>],
        mut traps: Vec<TrapReport>,
        ring: Option<&DebugRing>,
    ) -> Vec<Sandbox> {
        let all_returned_0 = self.code == 0 && end_reason == EndReason::EXIT;
        let mut guests = Vec::new();
        for (index, logged) in codes.iter().enumerate() {
            let code = logged.or(all_returned_0.then_some(0));
            let name = format!("{}.{index}", self.plan.name);
            // Reports that name only the run come in the order of the guests that trapped.
            let has_trapped = code.and_then(trap_of).is_some();
            let is_its = |run: &String| *run == name || (*run == self.plan.name && has_trapped);
            let position = traps.iter().position(|trap| trap.run.as_ref().is_some_and(is_its));
            let trap = position.map(|position| traps.remove(position));
            guests.push(guest_report(name, code, trap, code.map(|_| EndReason::EXIT), ring));
        }
        guests
    }

    /// Fills in SandboxVM's own output and each guest's, within `max_bytes` together.
    fn with_output(&self, context: &mut Context<'_>, mut report: RunReport) -> RunReport {
        let id = self.id;
        let captures: Vec<SandboxCapture> = context.tables(move |tables| tables.jobs.captures(id));
        let ranges = || captures.iter().filter_map(|capture| capture.range.clone());
        // In the job's output, SandboxVM's own text comes before the first capture.
        let own_range = 0..ranges().next().map_or(u64::MAX, |first| first.start);
        let lengths: Vec<u64> = ranges().chain([own_range.clone()]).map(|range| range.end - range.start).collect();
        let limit = limit_per_text(self.max_bytes.into(), &lengths);

        let (output, is_cut) = self.read_output(context, Some(own_range), limit);
        for guest in &mut report.guests {
            guest.truncated = is_cut;
        }
        for capture in captures {
            let guest = &mut report.guests[capture.guest];
            if capture.range.is_none() {
                guest.note = Some(format!("{} could not be read, or T: had no room for a copy.", capture.path));
            }
            let (text, is_cut) = self.read_output(context, capture.range, limit);
            if capture.is_error {
                guest.stderr += &text;
            } else {
                guest.stdout += &text;
            }
            guest.truncated |= is_cut;
            guest.capture_paths.push(capture.path);
        }
        RunReport { output, ..report }
    }

    /// Up to `limit` bytes of a range of the job's output, and whether any of the range is missing.
    fn read_output(&self, context: &mut Context<'_>, range: Option<Range<u64>>, limit: u64) -> (String, bool) {
        let Some(range) = range else { return (String::new(), true) };
        match exec::output_of(context, self.id, range.start, limit.min(range.end - range.start) as u32) {
            Ok(read) => (read.output, range.start + u64::from(read.bytes) < range.end.min(read.total_bytes)),
            Err(_) => (String::new(), true),
        }
    }
}
