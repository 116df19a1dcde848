//! Commands. Each is a job that belongs to the daemon, so it outlives its timeout and its caller.

pub(crate) mod quoting;
pub(crate) mod short_command;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::sync::atomic::Ordering;

use protocol::messages::exec::{
    GetOutput, GetStatus, Job, JobState, Jobs, Kill, Killed, List, Output, Ran, Run, Sandbox, Signal, Status, Stop,
    Stopped,
};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{CommandLaunch, Platform};
use crate::runtime::config::keys;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::jobs::table::sandboxed::SandboxPlan;
use crate::runtime::jobs::table::{NewJob, Purpose, Reserved};
use crate::runtime::worker::{Awaited, Context};
use crate::runtime::{files, log};
use crate::services::fs::access;
use crate::services::sandbox;

/// Fiftieths of a second to wait for a new job to run for the first time and record its process id.
const PAUSES_FOR_PID: usize = 25;
/// This much output can be read even when memory is short, since it may show the cause.
const SHORT_OUTPUT: u64 = 4096;

pub fn cmd(context: &mut Context<'_>, request: Run) -> Result<Later<Ran>> {
    let timeout = request.timeout_s;
    let max_bytes = check_range("max_bytes", request.max_bytes, 0..=limits::OUTPUT_PER_CALL)?;
    let started = if request.sandbox {
        let started = sandbox::start(context, sandbox::LaunchRequest::of_command(request));
        chain(context, started, |_, started| {
            let (id, _command, _plan) = started?;
            Ok(Later::Now(id))
        })
    } else {
        start(context, request, Purpose::Callers).map(Later::Now)
    };
    chain(context, started, move |_, id| {
        let id = id?;
        Ok(Later::after(Awaited::Job(id), timeout.0, move |context| answer(context, id, max_bytes)))
    })
}

/// Stops the job of a call that was cancelled, and says so in that call's error.
pub(super) fn stop_for_cancel(context: &mut Context<'_>, id: u32, cancelled: Error) -> Error {
    context.tables(move |tables| tables.jobs.stop(id));
    cancelled.hint(format!("Job {id} was told to stop; exec_status says whether it has"))
}

/// The reply of `exec.cmd`, once the job has ended or the timeout has passed.
pub(super) fn answer(context: &mut Context<'_>, id: u32, max_bytes: u32) -> Result<Later<Ran>> {
    if let Err(cancelled) = context.check_abort() {
        return Err(stop_for_cancel(context, id, cancelled));
    }
    let job = status_of(context, id)?.job;
    let report = sandbox_report(context, &job.0, max_bytes);
    chain(context, report, move |context, report| {
        let (sandbox, own_output) = report?.unzip();
        // The command has run, so an error here would invite running it again.
        let Ok(read) = output_of(context, id, 0, if sandbox.is_some() { 0 } else { max_bytes }) else {
            return Ok(Later::Now(Ran { job, truncated: true, sandbox, ..Ran::default() }));
        };
        let truncated = match &sandbox {
            Some(sandbox) => sandbox.truncated,
            None => u64::from(read.bytes) < read.total_bytes,
        };
        let (job, output) = match own_output {
            Some(output) => (job, output),
            None => (read.job, read.output),
        };
        Ok(Later::Now(Ran { job, output, truncated, output_bytes: read.total_bytes, sandbox, ..Ran::default() }))
    })
}

/// The report of a sandboxed job, and what SandboxVM itself has printed. Until the job has exited, the report has only
/// the run's name. `None` for any other job.
fn sandbox_report(context: &mut Context<'_>, job: &Job, max_bytes: u32) -> Result<Later<Option<(Sandbox, String)>>> {
    let id = job.job_id;
    let plan = context.tables(move |tables| tables.jobs.plan(id));
    if plan.is_none() || job.state != JobState::EXITED {
        let named = plan.map(|plan| Sandbox { name: plan.name.clone(), ..Sandbox::default() });
        return Ok(Later::Now(named.map(|sandbox| (sandbox, String::new()))));
    }
    let report = sandbox::report(context, id, max_bytes, job.time_limit_reached);
    chain(context, report, |_, report| Ok(Later::Now(Some(report?.into_one()))))
}

/// Starts a job, and returns its id.
pub(crate) fn start(context: &mut Context<'_>, request: Run, purpose: Purpose) -> Result<u32> {
    start_with(context, request, purpose, None)
}

/// [`start`], with the plan of a sandboxed run.
pub(super) fn start_with(
    context: &mut Context<'_>,
    request: Run,
    purpose: Purpose,
    plan: Option<Arc<SandboxPlan>>,
) -> Result<u32> {
    let os = context.os;
    let line = quoting::command_line(&request.command, request.args.as_deref().unwrap_or_default())?;
    let drawer = request.cwd.as_deref().filter(|cwd| !cwd.is_empty()).map(|cwd| drawer(os, cwd)).transpose()?;
    let stdin = request.stdin.map(|stdin| text::encode("stdin", &stdin)).transpose()?;
    let stack = check_range("stack", request.stack, limits::JOB_STACKS)?;
    let (lowest, highest) = limits::JOB_PRIORITIES.into_inner();
    let priority = request.priority.unwrap_or(limits::DEFAULT_JOB_PRIORITY).clamp(lowest, highest);
    context.need_memory(stack.into())?;
    context.check_abort()?;

    let command = keys::redact(&text::decode(line.as_bytes()));
    let job = NewJob {
        command,
        is_command_line: plan.is_none(),
        purpose,
        caller: context.caller(),
        priority,
        free_memory: os.free_memory(),
        time_limit: request.time_limit_s,
    };
    let Reserved { id, pid, input, output, errors } = context.tables(move |tables| tables.jobs.reserve(job))?;
    if let Some(plan) = plan {
        context.tables(move |tables| tables.jobs.put_in_sandbox(id, plan));
    }
    let start = || {
        os.delete(&output).found()?;
        os.delete(&errors).found()?;
        if let Some(stdin) = &stdin {
            files::write_scratch(os, &input, stdin)?;
        }
        os.start_command(CommandLaunch {
            job: id,
            line: &line,
            input: stdin.is_some().then_some(&input),
            output: &output,
            errors: &errors,
            drawer: drawer.as_ref(),
            priority: priority as i8,
            stack,
            pid,
        })
    };
    start().or_cannot("start the command with its output in", &output)?;
    context.tables(move |tables| tables.jobs.mark_started(id));
    Ok(id)
}

/// The path of a job's current drawer, which must exist.
fn drawer(os: &dyn Platform, cwd: &str) -> Result<Path> {
    let path = access::on_disk(os, "cwd", cwd)?;
    let is_drawer = os.examine(&path).or_cannot("run in", &path)?.is_drawer();
    if is_drawer { Ok(path) } else { Err(DosError::OBJECT_WRONG_TYPE.while_trying("run in", &path)) }
}

pub(crate) fn status_of(context: &mut Context<'_>, id: u32) -> Result<Status> {
    context.tables(move |tables| tables.jobs.status(id))
}

/// Marks a job that another caller has started, and hides its arguments from a read-only key.
fn adapt_to_caller(context: &Context<'_>, is_read_only: bool, status: &mut Status) {
    if is_read_only {
        status.command = log::program_of(&status.command);
    }
    if let (Some(starter), Some(caller)) = (&status.started_by, context.caller()) {
        status.foreign = !starter.is_same(&caller);
    }
}

pub fn status(context: &mut Context<'_>, request: GetStatus) -> Result<Later<Status>> {
    // After a wait, the context no longer knows the key.
    let is_read_only = context.is_read_only();
    Ok(Later::after(Awaited::Job(request.job_id), request.wait_s.0, move |context| {
        let mut status = status_of(context, request.job_id)?;
        adapt_to_caller(context, is_read_only, &mut status);
        let report = sandbox_report(context, &status.job.0, limits::SANDBOX_STATUS_OUTPUT);
        chain(context, report, move |_, report| {
            Ok(Later::Now(Status { sandbox: report?.map(|(sandbox, _)| sandbox), ..status }))
        })
    }))
}

pub fn output(context: &mut Context<'_>, request: GetOutput) -> Result<Output> {
    let max_bytes = check_range("max_bytes", request.max_bytes, 0..=limits::OUTPUT_PER_CALL)?;
    output_of(context, request.job_id, request.offset, max_bytes)
}

pub(crate) fn output_of(context: &mut Context<'_>, id: u32, offset: u64, max_bytes: u32) -> Result<Output> {
    // The state is read first: a job seen as exited has nothing more to print.
    let (status, files) =
        context.tables(move |tables| tables.jobs.status(id).map(|status| (status, tables.jobs.files(id))))?;
    if !status.output_available {
        let message = format!("The output of job {id} was deleted to make room for that of later jobs");
        return Err(Error::new(ErrorCode::NOT_FOUND, message).hint("Redirect long output to a file with >"));
    }
    let printed = files.measure(context, status.job.0.state != JobState::RUNNING)?;
    let total_bytes = printed.sizes().total();
    let length = total_bytes.saturating_sub(offset).min(max_bytes.into());
    if length > SHORT_OUTPUT {
        // The output is held as bytes, as UTF-8 of up to twice that length, and as the encoded reply.
        context.need_memory(4 * length)?;
    }
    let bytes = printed.read(context.os, offset, length)?;
    let output = text::decode(&bytes);
    let eof = status.job.0.state != JobState::RUNNING && offset.saturating_add(bytes.len() as u64) >= total_bytes;
    Ok(Output { job: status.job, output, offset, bytes: bytes.len() as u32, total_bytes, eof })
}

/// Fails if another caller holds the lease, unless the job is this caller's own.
fn require_own_or_free(context: &mut Context<'_>, id: u32) -> Result<()> {
    let starter = status_of(context, id).ok().and_then(|status| status.started_by);
    let is_own = starter.zip(context.caller()).is_some_and(|(starter, caller)| starter.is_same(&caller));
    if is_own { Ok(()) } else { context.require_lease_free() }
}

pub fn kill(context: &mut Context<'_>, request: Kill) -> Result<Later<Killed>> {
    let Kill { job_id, signal, wait_s, force } = request;
    require_own_or_free(context, job_id)?;
    if force && !context.tables(move |tables| tables.jobs.sandboxed(job_id))?.can_abort {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "Only SandboxVM 1.1 and later can end a program by force")
            .hint("Leave out `force` to send a break"));
    }
    let signal = if force { Signal::F } else { signal };
    check_range("signal", signal.0, Signal::C.0..=Signal::F.0)?;
    let sent = send_break(context, job_id, signal)?;
    Ok(Later::after_job(job_id, wait_s, move |context| {
        let job = status_of(context, job_id)?.job;
        let exited = job.0.state == JobState::EXITED;
        Ok(Killed { job, signal, sent, exited, forced: force && sent && exited })
    }))
}

pub fn stop(context: &mut Context<'_>, Stop { job_id, wait_s }: Stop) -> Result<Later<Stopped>> {
    require_own_or_free(context, job_id)?;
    context.tables(move |tables| tables.jobs.stop(job_id));
    Ok(Later::after_job(job_id, wait_s, move |context| {
        let Status { job, signals_sent, .. } = status_of(context, job_id)?;
        let is_sandboxed = context.tables(move |tables| tables.jobs.plan(job_id)).is_some();
        let forced = is_sandboxed && signals_sent.contains(&Signal::F);
        Ok(Stopped { stopped: job.0.state == JobState::EXITED, forced, job })
    }))
}

/// Sends a break signal to a job, and returns whether its process was there to receive it.
pub(crate) fn send_break(context: &mut Context<'_>, id: u32, signal: Signal) -> Result<bool> {
    if context.tables(move |tables| tables.jobs.break_own_work(id, signal)) {
        return Ok(true);
    }
    let Some(pid) = context.tables(move |tables| tables.jobs.running_pid(id))? else { return Ok(false) };
    for _ in 0..PAUSES_FOR_PID {
        if pid.load(Ordering::Relaxed) != 0 {
            break;
        }
        context.os.pause();
    }
    let pid = pid.load(Ordering::Relaxed);
    let sent = pid != 0 && context.os.send_break(pid, signal);
    if sent {
        context.tables(move |tables| tables.jobs.note_signal(id, signal));
    }
    Ok(sent)
}

pub fn list(context: &mut Context<'_>, _: List) -> Result<Jobs> {
    let mut jobs = context.tables(|tables| tables.jobs.all());
    for status in &mut jobs {
        adapt_to_caller(context, context.is_read_only(), status);
    }
    Ok(Jobs {
        jobs,
        worker_priority: limits::WORKER_PRIORITY.into(),
        default_priority: limits::DEFAULT_JOB_PRIORITY,
        max_priority: *limits::JOB_PRIORITIES.end(),
    })
}
