//! The legacy `exec.cmd`, with its timeout error and its streamed output, and `exec.kill`.

use alloc::boxed::Box;
use alloc::format;

use protocol::legacy::{FAILED, INVALID_PARAMS};
use protocol::messages::exec::{JobState, Kill, Run};
use protocol::wire::Millis;
use protocol::{Method, Record, Result};
use serde_json::Value;

use super::call::{self, LegacyCall, ReplyCallback};
use super::fault::LegacyError;
use super::parameters::integer;
use super::values::{is_set, object};
use super::{frame, results};
use crate::base::limits;
use crate::runtime::jobs::table::Purpose;
use crate::runtime::worker::unframed::LegacyOutput;
use crate::runtime::worker::{Awaited, Context, Finish};
use crate::services::exec;

const DEFAULT_TIMEOUT_S: i64 = 30;
const DEFAULT_KILL_WAIT_MS: i64 = 2000;
const MAX_KILL_WAIT_MS: i64 = 60_000;
/// How often a job whose output is streamed is polled.
const POLL_MS: u64 = 200;
/// The most output that goes into one notification.
const STREAMED_CHUNK: u32 = 8 << 10;
/// The most notifications for one poll, so that a job that prints a lot does not hold on to a worker.
const CHUNKS_PER_POLL: usize = 32;

/// An `exec.cmd` that is waiting for its job.
struct LegacyCommand {
    call: LegacyCall,
    job: u32,
    timeout_ms: u64,
    deadline_ms: u64,
    /// How many bytes of output have been streamed. `None` if streaming was not asked for.
    streamed: Option<u64>,
}

/// Starts a command, and waits until it ends or times out.
pub fn cmd(context: &mut Context<'_>, call: LegacyCall) -> Finish {
    let started = call
        .request()
        .and_then(|request: Run| exec::start(context, request, Purpose::Callers).map_err(|error| call.fault(&error)));
    let job = match started {
        Ok(job) => job,
        Err(fault) => return call.conclude(context, Err(fault)),
    };
    if is_set(&call.given, "sandboxed") {
        context.tables(move |tables| {
            let jobs = &mut tables.legacy.sandboxed_jobs;
            jobs.drain(..jobs.len().saturating_sub(limits::JOB_RECORDS));
            jobs.push(job);
        });
    }

    let from_timeout_s = || integer(&call.given, "timeout_s").unwrap_or(DEFAULT_TIMEOUT_S).saturating_mul(1000).max(0);
    let timeout_ms = integer(&call.given, "timeout_ms").filter(|ms| *ms > 0).unwrap_or_else(from_timeout_s) as u64;
    let deadline_ms = context.os.uptime_ms() + timeout_ms;
    let streamed = is_set(&call.given, "stream").then_some(0);
    LegacyCommand { call, job, timeout_ms, deadline_ms, streamed }.wait(context)
}

impl LegacyCommand {
    fn wait(self, context: &Context<'_>) -> Finish {
        let left_ms = self.deadline_ms.saturating_sub(context.os.uptime_ms());
        let timeout_ms = if self.streamed.is_some() { left_ms.min(POLL_MS) } else { left_ms };
        Finish::Wait { awaited: Awaited::Job(self.job), timeout_ms, then: Box::new(|context| self.poll(context)) }
    }

    /// Streams any new output, and then waits again or ends the call.
    fn poll(mut self, context: &mut Context<'_>) -> Finish {
        let job = self.job;
        let is_at_work = context.tables(move |tables| tables.jobs.is_at_work(job));
        let has_more = self.stream(context).unwrap_or(false);
        let has_time = context.os.uptime_ms() < self.deadline_ms;
        let should_wait = if is_at_work { has_time } else { has_more };
        if context.check_abort().is_ok() && should_wait {
            return self.wait(context);
        }
        let outcome = self.result(context);
        self.call.conclude(context, outcome)
    }

    /// Sends new output as notifications. Returns whether there may be more to send.
    fn stream(&mut self, context: &mut Context<'_>) -> Result<bool> {
        let Some(offset) = &mut self.streamed else { return Ok(false) };
        for _ in 0..CHUNKS_PER_POLL {
            context.need_memory(0)?;
            let range = exec::output_of(context, self.job, *offset, STREAMED_CHUNK)?;
            if range.bytes == 0 {
                return Ok(false);
            }
            *offset += u64::from(range.bytes);
            let data = [("chunk", range.output.into()), ("size", range.bytes.into()), ("job_id", self.job.into())];
            context.report_legacy(LegacyOutput::Notification(frame::notification("proc.stdout", &object(data))));
        }
        Ok(true)
    }

    /// The call's result, or the timeout error if the job has not exited.
    fn result(&self, context: &mut Context<'_>) -> Result<Value, LegacyError> {
        // If the output cannot be read, the result goes without it. The command has run, and an out-of-memory error
        // would invite running it again.
        let (job, output, sent, total) = match exec::output_of(context, self.job, 0, limits::OUTPUT_PER_CALL) {
            Ok(range) => (range.job.0, range.output, range.bytes.into(), Some(range.total_bytes)),
            Err(_) => (exec::status_of(context, self.job)?.job.0, "".into(), 0, None),
        };
        if job.state != JobState::EXITED && !is_set(&self.call.given, "return_running") {
            let what = if job.state == JobState::CRASHED { "has crashed" } else { "timed out, and goes on" };
            let fault = LegacyError::new(FAILED, format!("The command {what} as job {}.", job.job_id));
            return Err(fault.with("job_id", job.job_id).with("state", "running").with("timeout_ms", self.timeout_ms));
        }

        let mut result = results::of(&job)?;
        result["output"] = output.into();
        result["output_bytes"] = total.unwrap_or(0).into();
        result["truncated"] = (total != Some(sent)).into();
        result["streamed"] = self.streamed.is_some().into();
        if let Some(asked) = integer(&self.call.given, "priority").filter(|asked| *asked != i64::from(job.priority)) {
            result["priority_requested"] = asked.into();
        }
        Ok(result)
    }
}

fn wait_after_kill(wait_ms: Option<i64>) -> Millis {
    Millis(wait_ms.unwrap_or(DEFAULT_KILL_WAIT_MS).clamp(0, MAX_KILL_WAIT_MS) as u64)
}

/// Sends a job a break signal. For a job that was started with `sandboxed`, `force` means CTRL-F.
pub fn kill(context: &mut Context<'_>, mut call: LegacyCall) -> Finish {
    let job = integer(&call.given, "job_id");
    let is_forced = is_set(&call.given, "force")
        && context.tables(move |tables| tables.legacy.sandboxed_jobs.iter().any(|id| Some(i64::from(*id)) == job));
    let letter = call.given.get("signal").and_then(Value::as_str).and_then(|name| name.chars().next()).unwrap_or('c');
    let letter = if is_forced { 'f' } else { letter.to_ascii_lowercase() };
    let request = match letter {
        'c'..='f' => {
            call.given.insert("signal".into(), format!("{letter}").into());
            call.request()
        }
        _ => Err(LegacyError::new(INVALID_PARAMS, "The signal must be c, d, e or f.")),
    };
    let wait_s = wait_after_kill(integer(&call.given, "wait_ms"));
    let request = match request {
        Ok(request @ Kill { force, .. }) => Kill { wait_s, force: force && !is_forced, ..request },
        Err(fault) => return call.conclude(context, Err(fault)),
    };

    let then: ReplyCallback = Box::new(move |context, reply| {
        let outcome = reply.and_then(|reply| call::decode(context, Kill::INFO, &reply)).map(|mut result| {
            result["forced"] = (result["forced"] == true || (is_forced && result["sent"] == true)).into();
            result
        });
        let outcome = outcome.map_err(|error| call.fault(&error));
        call.conclude(context, outcome)
    });
    call::invoke(context, Kill::INFO, &request.encode(), then)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_after_a_kill_is_brought_within_a_minute() {
        assert_eq!([-1, 59_999, 60_000, 60_001].map(|ms| wait_after_kill(Some(ms)).0), [0, 59_999, 60_000, 60_000]);
    }
}
