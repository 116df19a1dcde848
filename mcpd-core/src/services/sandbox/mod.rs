//! Programs inside SandboxVM. A run is a job, so it outlives its caller, and its files are cleared away when it ends.

pub(crate) mod captures;
mod last_trap;
mod launch;
pub(crate) mod log;
mod probe;
pub(crate) mod report;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::exec::{self, JobState};
use protocol::messages::sandbox::{Batch, EndReason, Entry, Options, Process, Ran, RunBatch, RunDriver, RunGuest};
use protocol::wire::{Inline, Millis};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::limits;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec::{status_of, stop_for_cancel};

pub use self::launch::{LaunchRequest, start};
pub use self::probe::probe;
pub use last_trap::last_trap;
pub use report::{RunReport, report};

pub fn run_guest(context: &mut Context<'_>, request: RunGuest) -> Result<Later<Ran>> {
    let RunGuest { guest, args, options, timeout_s } = request;
    run_one(
        context,
        LaunchRequest { guests: [guest].into(), args, options: options.0, ..LaunchRequest::new("guest") },
        timeout_s,
    )
}

pub fn run_driver(context: &mut Context<'_>, request: RunDriver) -> Result<Later<Ran>> {
    let RunDriver { driver, test, args, options, timeout_s } = request;
    let request = LaunchRequest {
        guests: [driver].into(),
        is_driver: true,
        test,
        args,
        options: options.0,
        ..LaunchRequest::new("driver")
    };
    run_one(context, request, timeout_s)
}

fn run_one(context: &mut Context<'_>, request: LaunchRequest, timeout: Millis) -> Result<Later<Ran>> {
    let guest = request.guests[0].clone();
    let ended = run_to_end(context, request, timeout);
    chain(context, ended, |_, ended| {
        let (exit_code, job, mut report) = ended?;
        Ok(Later::Now(Ran { guest, exit_code, report: Inline(report.guests.remove(0)), job: Inline(job) }))
    })
}

pub fn run_batch(context: &mut Context<'_>, request: RunBatch) -> Result<Later<Batch>> {
    let RunBatch { guests, options: Inline(options), timeout_s } = request;
    if !(1..=limits::SANDBOX_GUESTS).contains(&guests.len()) {
        let message = format!("A batch has from 1 to {} guests, not {}", limits::SANDBOX_GUESTS, guests.len());
        return Err(Error::invalid("guests", message));
    }
    let options = Options { name: options.name.or(Some("batch".into())), ..options };
    let paths = guests.iter().map(|it| it.guest.clone()).collect();
    let ended =
        run_to_end(context, LaunchRequest { guests: paths, options, ..LaunchRequest::new("guests") }, timeout_s);
    chain(context, ended, |_, ended| {
        let (aggregate_exit_code, job, report) = ended?;
        let entries: Vec<Entry> = core::iter::zip(guests, report.guests)
            .map(|(guest, report)| Entry {
                guest: guest.guest,
                exit_code: report.guest_exit_code.unwrap_or(-1),
                exit_code_known: report.guest_exit_code.is_some(),
                report: Inline(exec::Sandbox { name: guest.name.unwrap_or(report.name), ..report }),
            })
            .collect();
        Ok(Later::Now(Batch {
            batch_name: report.name,
            aggregate_exit_code,
            all_clean: entries.iter().all(|entry| entry.exit_code == 0) && report.end_reason == EndReason::EXIT,
            end_reason: report.end_reason,
            entries,
            ring_usable: report.ring_usable,
            job: Inline(job),
        }))
    })
}

/// SandboxVM's return code, its process and its report.
type Ended = (i32, Process, RunReport);

/// Starts a run and waits for its end, which the timeout enforces.
fn run_to_end(context: &mut Context<'_>, request: LaunchRequest, timeout: Millis) -> Result<Later<Ended>> {
    let max_bytes = check_range("max_bytes", request.options.max_bytes, 0..=limits::OUTPUT_PER_CALL)?;
    if timeout.0 == 0 {
        return Err(Error::invalid("timeout_s", "`timeout_s` must be more than 0")
            .hint("To start a program and not wait, use exec_cmd with sandbox: true"));
    }
    let time_limit_s = Some(timeout.0.div_ceil(1000).min(i32::MAX as u64) as u32);
    let started = start(context, LaunchRequest { time_limit_s, timeout: Some(timeout), ..request });
    chain(context, started, move |_, started| {
        let (id, command, plan) = started?;
        let wait = exec::wait_for_limit(plan.job_time_limit(timeout));
        Ok(Later::after(Awaited::Job(id), wait.0, move |context| match context.check_abort() {
            Ok(()) => conclude(context, id, command, max_bytes),
            Err(cancelled) => Err(stop_for_cancel(context, id, cancelled)),
        }))
    })
}

/// The report of a run whose time is over, or an error if SandboxVM has not exited.
fn conclude(context: &mut Context<'_>, id: u32, command: String, max_bytes: u32) -> Result<Later<Ended>> {
    let job = status_of(context, id)?.job.0;
    let Some(exit_code) = job.exit_code else {
        let (code, what, hint) = match job.state {
            JobState::CRASHED => (ErrorCode::FAILED, "itself has crashed", "exec_status has the crash"),
            _ => (
                ErrorCode::TIMEOUT,
                "has used up its time, and goes on in spite of a break",
                "exec_status has its report once it ends. Only SandboxVM 1.1 and later can end a program by force",
            ),
        };
        return Err(Error::new(code, format!("SandboxVM (job {id}) {what}")).about(format!("job {id}")).hint(hint));
    };
    let report = report(context, id, max_bytes, job.time_limit_reached);
    chain(context, report, move |_, report| {
        let mut report = report?;
        let output = core::mem::take(&mut report.output);
        Ok(Later::Now((exit_code, Process { job_id: id, command, output, duration_s: Millis(job.elapsed_ms) }, report)))
    })
}
