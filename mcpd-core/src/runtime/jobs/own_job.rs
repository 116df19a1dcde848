//! Running long work of the daemon's own, such as an install, as a job. Like a command, it has an id, output and
//! progress, outlives its caller, and stops at a break.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::ToString;

use protocol::messages::exec::Progress;
use protocol::{Error, ErrorCode, Result};

use super::table::own_work::OwnWorkKind;
use super::table::{NewJob, Purpose, Reserved};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::return_codes::{RETURN_FAIL, RETURN_OK};
use crate::base::{limits, text};
use crate::platform::FileOpenMode;
use crate::runtime::files;
use crate::runtime::tables::Tables;
use crate::runtime::worker::{Context, Finish};

/// The least time between two progress reports to the hub.
const REPORT_INTERVAL_MS: u64 = 100;

/// The function that a job runs. An error is printed to the job's output, and makes the job fail.
pub type OwnJobBody = Box<dyn FnOnce(&mut OwnJob<'_, '_>) -> Result<()> + Send>;

/// The handle through which the work prints and reports its progress.
pub struct OwnJob<'a, 'b> {
    pub context: &'a mut Context<'b>,
    pub id: u32,
    output: Path,
    reporter: Reporter,
}

/// Reports a job's progress to the hub, and learns in return whether the job should stop.
pub struct Reporter {
    job: u32,
    next_report_ms: u64,
    /// Why the job should stop, once it should.
    stop: Option<Error>,
}

/// Starts `work` as a job, and returns its id. `announce` runs in the hub with that id, before the work can begin.
pub fn start(
    context: &mut Context<'_>,
    kind: OwnWorkKind,
    name: &str,
    work: OwnJobBody,
    announce: impl FnOnce(&mut Tables, u32) + Send + 'static,
) -> Result<u32> {
    let job = NewJob {
        command: name.into(),
        is_command_line: false,
        purpose: Purpose::Callers,
        caller: context.caller(),
        priority: limits::WORKER_PRIORITY.into(),
        free_memory: context.os.free_memory(),
        time_limit: None,
    };
    let Reserved { id, output, .. } = context.tables(move |tables| tables.jobs.reserve(job))?;
    files::write_scratch(context.os, &output, b"").or_cannot("write", &output)?;

    let body = move |context: &mut Context<'_>| {
        let mut job = OwnJob { context, id, output, reporter: Reporter::new(id) };
        match work(&mut job) {
            Ok(()) => Finish::Returned(RETURN_OK),
            Err(error) => {
                job.print(&error.to_string());
                Finish::Returned(RETURN_FAIL)
            }
        }
    };
    context.tables(move |tables| {
        let others = tables.jobs.own_work(kind);
        let limit = if kind == OwnWorkKind::Copy { limits::PEER_COPIES } else { 1 };
        if others.len() >= limit {
            let message =
                format!("The daemon is busy with job {}, and runs only {limit} of its kind at a time", others[0]);
            return Err(Error::new(ErrorCode::BUSY, message).hint("Wait for it to end"));
        }
        tables.jobs.start_own_work(id, kind, Box::new(body));
        announce(tables, id);
        Ok(id)
    })
}

impl OwnJob<'_, '_> {
    /// Adds a line to the job's output, if `T:` has room.
    pub fn print(&self, line: &str) {
        let line = text::encode_for_display(&format!("{line}\n"));
        let _ = self.context.os.open(&self.output, FileOpenMode::Update).and_then(|mut file| {
            let end = file.size()?;
            file.seek(end).and_then(|()| file.write(line.as_bytes()))
        });
    }

    /// Reports progress. Call it often: it fails once the job should stop.
    pub fn progress(&mut self, step: &str, done_bytes: u64, total_bytes: u64) -> Result<()> {
        self.reporter.progress(self.context, step, done_bytes, total_bytes)
    }
}

impl Reporter {
    pub fn new(job: u32) -> Self {
        Self { job, next_report_ms: 0, stop: None }
    }

    /// See [`OwnJob::progress`].
    pub fn progress(&mut self, context: &mut Context<'_>, step: &str, done_bytes: u64, total_bytes: u64) -> Result<()> {
        let now_ms = context.os.uptime_ms();
        if now_ms >= self.next_report_ms && self.stop.is_none() {
            self.next_report_ms = now_ms + REPORT_INTERVAL_MS;
            let id = self.job;
            let progress = Progress { step: step.into(), done_bytes, total_bytes };
            self.stop = context.tables(move |tables| {
                let got_break = tables.jobs.note_progress(id, progress);
                if tables.shutdown.is_some() {
                    Some(Error::new(ErrorCode::CANCELLED, "The machine is going down"))
                } else if got_break {
                    Some(Error::new(ErrorCode::CANCELLED, "The job was sent a break"))
                } else {
                    None
                }
            });
        }
        match &self.stop {
            Some(reason) => Err(reason.clone()),
            None => Ok(()),
        }
    }
}
