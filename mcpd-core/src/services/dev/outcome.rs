//! Judging how a run has ended.

use alloc::format;
use alloc::string::String;

use protocol::messages::debug::Crash;
use protocol::messages::dev::{Outcome, Ran};
use protocol::messages::exec::{self, JobState};
use protocol::messages::sandbox::EndReason;

use crate::runtime::worker::Context;
use crate::services::exec::status_of;

/// Makes the reply from the job at its end or its timeout. It cannot fail, since the program has run by now.
pub fn judge(context: &mut Context<'_>, ended: exec::Ran) -> Ran {
    let job_id = ended.job.0.job_id;
    let child_crash = crash_of_child(context, job_id);
    judge_job(ended, child_crash, leaked_bytes(context, job_id))
}

/// Makes that reply, given the crash of a program that the job has started, and the memory that is no longer free.
pub fn judge_job(ended: exec::Ran, child_crash: Option<Crash>, leaked_bytes: Option<u64>) -> Ran {
    let job = ended.job.0;
    let sandbox = ended.sandbox.unwrap_or_default();
    let exit_code = sandbox.guest_exit_code.or(job.exit_code);
    let mut ran = Ran {
        job_id: job.job_id,
        elapsed_ms: job.elapsed_ms,
        output: [sandbox.stdout, sandbox.stderr, ended.output].concat(),
        truncated: ended.truncated || sandbox.truncated,
        notes: sandbox.note.into_iter().chain(job.hint).collect(),
        crash: job.crash.or(child_crash),
        trap_kind: sandbox.trap_kind,
        trap_lines: sandbox.trap_lines,
        ..Ran::default()
    };

    let has_crashed = ran.crash.is_some() || job.state == JobState::CRASHED;
    if has_crashed || sandbox.end_reason == Some(EndReason::TRAP) {
        let kind = ran.trap_kind.map(|kind| kind.name()).or(ran.crash.as_ref().map(|crash| crash.trap.name()));
        ran.outcome = Outcome::CRASHED;
        ran.summary = format!("It crashed ({}).", kind.unwrap_or("trap"));
    } else if job.state == JobState::RUNNING {
        ran.outcome = Outcome::RUNNING;
        ran.summary = still_running(job.job_id, job.time_limit_reached);
    } else if job.time_limit_reached {
        ran.outcome = Outcome::TIMED_OUT;
        ran.summary = "Its time was up, and it was stopped.".into();
    } else if job.output_limit_reached {
        ran.outcome = Outcome::FAILED;
        ran.exit_code = exit_code;
        ran.summary = "It printed more than the daemon's job_output_mb allows, and was stopped.".into();
    } else if matches!(sandbox.end_reason, Some(EndReason::ABORTED | EndReason::TIMEOUT)) {
        ran.outcome = Outcome::FAILED;
        ran.summary = "The sandbox ended it.".into();
    } else {
        ran.outcome = if exit_code == Some(0) { Outcome::PASSED } else { Outcome::FAILED };
        ran.exit_code = exit_code;
        ran.leaked_bytes = leaked_bytes;
        ran.summary = returned(exit_code.unwrap_or_default(), ran.leaked_bytes.unwrap_or_default());
    }
    ran
}

/// The crash of a program that the job has started with `Run`.
fn crash_of_child(context: &mut Context<'_>, job_id: u32) -> Option<Crash> {
    context.tables(move |tables| {
        let mut crashes = tables.crashes.iter().map(|recorded| &recorded.crash);
        crashes.find(|crash| crash.job_id == Some(job_id)).cloned()
    })
}

/// How much less memory was free after the job than before it.
fn leaked_bytes(context: &mut Context<'_>, job_id: u32) -> Option<u64> {
    status_of(context, job_id).ok()?.leaked_bytes()
}

fn still_running(job_id: u32, time_limit_reached: bool) -> String {
    if time_limit_reached {
        format!("Its time is up and it was sent a break, but it is still running as job {job_id}.")
    } else {
        format!("It is still running as job {job_id}. Follow it with exec_output, or end it with exec_stop.")
    }
}

fn returned(exit_code: i32, leaked_bytes: u64) -> String {
    match leaked_bytes {
        0 => format!("It returned {exit_code}."),
        _ => format!("It returned {exit_code}, and free memory fell by {leaked_bytes} bytes."),
    }
}
