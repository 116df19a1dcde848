//! The job table's record of jobs that run programs in SandboxVM.
//!
//! SandboxVM writes each program's output to files of its own, the "captures". When a run is over, those are collected
//! into the job's output.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use protocol::{Error, ErrorCode, Result};

use super::{JobEnding, JobRecord, JobTable};
use crate::runtime::jobs::output::JobFiles;

/// The extra state of a sandboxed job.
pub(super) struct Sandboxed {
    plan: Arc<SandboxPlan>,
    /// How its process ended. The job itself counts as ended only once the captures have been collected.
    pub(super) ending: Option<JobEnding>,
    /// `None` until they have been collected.
    captures: Option<Vec<SandboxCapture>>,
}

impl Sandboxed {
    pub(super) fn is_collected(&self) -> bool {
        self.captures.is_some()
    }
}

impl JobRecord {
    /// Whether the job is a SandboxVM that ends its program on CTRL-F.
    pub(super) fn can_be_forced(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.plan.can_abort)
    }
}

impl JobTable {
    /// A number for naming a run, which no other run has had since the machine started.
    pub fn new_tag(&mut self) -> u32 {
        self.last_tag = self.now_ms.max(self.last_tag + 1);
        self.last_tag as u32
    }

    pub fn put_in_sandbox(&mut self, id: u32, plan: Arc<SandboxPlan>) {
        if let Ok(job) = self.get(id) {
            job.sandbox = Some(Sandboxed { plan, ending: None, captures: None });
        }
    }

    /// The plan of a job that is to be ended by force. Fails if the job is not sandboxed.
    pub fn sandboxed(&mut self, id: u32) -> Result<Arc<SandboxPlan>> {
        self.get(id)?.sandbox.as_ref().map(|sandbox| sandbox.plan.clone()).ok_or_else(|| {
            Error::new(ErrorCode::NOT_CAPABLE, format!("Job {id} is in no sandbox, so nothing can end it by force"))
                .hint("Leave out `force` to send a break")
        })
    }

    /// The plan of a job, if it is sandboxed.
    pub fn plan(&self, id: u32) -> Option<Arc<SandboxPlan>> {
        Some(self.all.iter().find(|job| job.id == id)?.sandbox.as_ref()?.plan.clone())
    }

    /// The captures of a job. Empty until they have been collected.
    pub fn captures(&mut self, id: u32) -> Vec<SandboxCapture> {
        self.get(id).ok().and_then(|job| job.sandbox.as_ref()?.captures.clone()).unwrap_or_default()
    }

    /// The runs that have ended or crashed, and whose captures have yet to be collected: each job's id, plan and files.
    pub fn uncollected(&self) -> Vec<(u32, Arc<SandboxPlan>, JobFiles)> {
        let mut runs = Vec::new();
        for job in &self.all {
            let Some(sandbox) = &job.sandbox else { continue };
            let is_over = sandbox.ending.is_some() || job.crash.is_some();
            if is_over && !sandbox.is_collected() {
                runs.push((job.id, sandbox.plan.clone(), self.files(job.id)));
            }
        }
        runs
    }

    /// Stores a run's captures, and ends its job if the process has ended.
    pub fn note_captures(&mut self, id: u32, captures: Vec<SandboxCapture>) {
        let Some(sandbox) = self.get(id).ok().and_then(|job| job.sandbox.as_mut()) else { return };
        sandbox.captures = Some(captures);
        if let Some(ending) = sandbox.ending.take() {
            self.finish(id, ending);
        }
    }

    /// Milliseconds since the run of this name ended: 0 while it runs, and `None` if there is no such job.
    pub fn age_of_run(&self, name: &str) -> Option<u64> {
        let job = self.all.iter().find(|job| job.sandbox.as_ref().is_some_and(|sandbox| sandbox.plan.name == name))?;
        Some(job.ending.as_ref().map_or(0, |ending| self.now_ms - ending.at_ms))
    }
}

/// What one run of SandboxVM was asked to do.
pub struct SandboxPlan {
    pub name: String,
    /// The programs' paths, in the order in which they run.
    pub programs: Vec<String>,
    /// Whether each program has output and a result of its own.
    pub is_batch: bool,
    /// Whether this version of SandboxVM can end a program by force.
    pub can_abort: bool,
    pub has_time_limit: bool,
}

/// One of SandboxVM's output files, whose content has been moved into the job's output.
#[derive(Clone)]
pub struct SandboxCapture {
    pub path: String,
    /// The index of the program in a batch that it is from.
    pub guest: usize,
    /// Whether it holds the program's errors, and not its normal output.
    pub is_error: bool,
    /// Where it is in the job's output, unless it could not be copied.
    pub range: Option<Range<u64>>,
}
