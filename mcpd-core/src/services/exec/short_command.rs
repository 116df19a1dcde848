//! Commands that the daemon runs for its own purposes.

use alloc::string::String;

use protocol::Result;
use protocol::messages::exec::{Job, JobState, Run};

use crate::base::limits;
use crate::runtime::dispatch::Later;
use crate::runtime::jobs::table::Purpose;
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec;

/// How much of a command's output is returned.
const BYTES_READ: u32 = 1000;

/// Runs a command that should end at once, and gives the start of its output.
pub fn run_short(context: &mut Context<'_>, command: String, timeout_ms: u64) -> Result<Later<(Job, String)>> {
    // At the workers' priority, so that a job that spins does not keep it waiting.
    let run = Run { command, priority: Some(limits::WORKER_PRIORITY.into()), ..Run::default() };
    let id = exec::start(context, run, Purpose::Own)?;
    Ok(Later::after(Awaited::Job(id), timeout_ms, move |context| {
        let read = exec::output_of(context, id, 0, BYTES_READ)?;
        match read.job.0.state {
            JobState::EXITED => {
                context.tables(move |tables| tables.jobs.files(id)).delete(context.os);
                context.tables(move |tables| tables.jobs.remove(id));
            }
            _ => context.tables(move |tables| tables.jobs.stop(id)),
        }
        context.check_abort()?;
        Ok(Later::Now((read.job.0, read.output)))
    }))
}
