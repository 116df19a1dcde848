//! Checks of the shell and its processes.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU32, Ordering};

use protocol::messages::exec::Signal;

use super::{CheckContext, CheckFailure, CheckResult, NamedCheck, expect};
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{CommandLaunch, FileOpenMode};
use crate::runtime::event_loop::Message;
use crate::runtime::files::{read_whole, replace};
use crate::runtime::jobs::output;
use crate::services::exec::quoting;

pub(super) const CHECKS: &[NamedCheck] = &[
    ("a job's output is captured, and quoted arguments stay text", quoting),
    ("a failed job gives its return code and IoErr", failure),
    ("a job's shell closes its error stream", closes_errors),
    ("a job runs in the drawer that it was given", drawer),
    ("a job opens no requester", no_requester),
    ("a job reports its process id, and a break reaches it", interrupt),
    ("a job has the crash hook", hook),
    ("protecting a job's open output file stops its writes", bounded_output),
];

pub(super) const TIMEOUT_MS: u64 = 10_000;
pub(super) const POLL_MS: u64 = 200;

/// How a command or a script ended.
pub(super) struct EndedJob {
    pub return_code: i32,
    io_error: i32,
    pub output: String,
}

/// Runs a command to its end. While it runs, `meanwhile` is called periodically with its process id.
fn run(
    context: &mut CheckContext<'_>,
    command: &str,
    arguments: &[String],
    meanwhile: impl FnMut(u32),
) -> Result<EndedJob, CheckFailure> {
    let output = context.scratch.join(b"output");
    let pid = Arc::new(AtomicU32::new(0));
    let line = quoting::command_line(command, arguments)?;
    context.os.start_command(CommandLaunch {
        job: 0,
        line: &line,
        input: None,
        output: &output,
        errors: &context.scratch.join(b"errors"),
        drawer: Some(&context.scratch),
        priority: limits::DEFAULT_JOB_PRIORITY as i8,
        stack: 65_536,
        pid: pid.clone(),
    })?;
    await_end(context, &output, &pid, meanwhile)
}

/// Waits for the job that has just been started, calling `meanwhile` after each poll.
pub(super) fn await_end(
    context: &mut CheckContext<'_>,
    output: &Path,
    pid: &AtomicU32,
    mut meanwhile: impl FnMut(u32),
) -> Result<EndedJob, CheckFailure> {
    let deadline = context.os.uptime_ms() + TIMEOUT_MS;
    while context.os.uptime_ms() < deadline {
        if let Some(Message::JobEnded { return_code, io_error, .. }) = context.events.next_message() {
            return Ok(EndedJob {
                return_code,
                io_error,
                output: text::decode(&read_whole(context.os, output, 4096)?),
            });
        }
        context.events.wait(&mut [], Some(POLL_MS));
        meanwhile(pid.load(Ordering::Relaxed));
    }
    Err("the job did not end; if a requester is open, cancel it".into())
}

fn quoting(context: &mut CheckContext<'_>) -> CheckResult {
    let argument = "a \"b\" * ; > | é\nc";
    let ended = run(context, "Echo", &[argument.into()], drop)?;
    expect((ended.return_code, ended.output), (0, format!("{argument}\n")))
}

fn failure(context: &mut CheckContext<'_>) -> CheckResult {
    let ended = run(context, "MCPdNoSuchCommand", &[], drop)?;
    let errors = text::decode(&read_whole(context.os, &context.scratch.join(b"errors"), 4096)?);
    let EndedJob { return_code, io_error, output } = &ended;
    let remark = format!("{return_code} and {io_error}, with the output {output:?} and the errors {errors:?}");
    if ended.return_code >= 10 && ended.io_error != 0 { Ok(remark) } else { Err(remark.into()) }
}

fn closes_errors(context: &mut CheckContext<'_>) -> CheckResult {
    run(context, "Echo", &[], drop)?;
    expect(context.os.delete(&context.scratch.join(b"errors")), Ok(()))
}

fn drawer(context: &mut CheckContext<'_>) -> CheckResult {
    run(context, "Echo >here x", &[], drop)?;
    expect(read_whole(context.os, &context.scratch.join(b"here"), 16)?, b"x\n".to_vec())
}

fn no_requester(context: &mut CheckContext<'_>) -> CheckResult {
    expect(run(context, "Echo >MCPdNoSuchVolume:x x", &[], drop)?.return_code != 0, true)
}

fn interrupt(context: &mut CheckContext<'_>) -> CheckResult {
    let os = context.os;
    let mut sent = false;
    let start = os.uptime_ms();
    let ended = run(context, "Wait 8", &[], |pid| {
        if pid != 0 && os.send_break(pid, Signal::C) {
            sent = true;
        }
    })?;
    expect((sent, os.uptime_ms() - start < 8000), (true, true))?;
    Ok(format!("it returned {}", ended.return_code))
}

fn bounded_output(context: &mut CheckContext<'_>) -> CheckResult {
    let path = context.scratch.join(b"output");
    let mut file = context.os.open(&path, FileOpenMode::Update)?;
    file.write(b"before")?;
    output::forbid_writes(context.os, &path)?;
    let is_refused = file.write(b"after").is_err();
    drop(file);
    replace::discard(context.os, &path)?;
    expect(is_refused, true)
}

/// Checks that the hook is called when a job ends. A real crash would open the system's crash window.
fn hook(context: &mut CheckContext<'_>) -> CheckResult {
    if context.os.is_simulated() {
        return Ok("the simulator's jobs cannot trap".into());
    }
    let (before, _) = context.os.hook_counts();
    run(context, "Echo", &[], drop)?;
    // DOS may send the death message before the task's end.
    for _ in 0..10 {
        context.os.pause();
    }
    expect(context.os.hook_counts().0 != before, true)
}
