//! The job table's record of jobs that run on one of the daemon's workers, and have no process of their own.

use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::exec::{Progress, Signal};
use protocol::messages::peer::Copied;

use super::JobTable;
use crate::runtime::worker::Body;

/// The extra state of a job that runs on a worker.
pub(super) struct OwnWork {
    kind: OwnWorkKind,
    /// The work, until the hub takes it to queue it for a worker.
    body: Option<Body>,
    pub progress: Option<Progress>,
    /// Whether the job has been sent CTRL-C or CTRL-D.
    got_break: bool,
    /// The result, if the job is a copy that has finished.
    copied: Option<Result<Copied>>,
}

impl JobTable {
    /// The ids of the running jobs of this kind.
    pub fn own_work(&self, kind: OwnWorkKind) -> Vec<u32> {
        self.running()
            .filter(|job| job.own_work.as_ref().is_some_and(|work| work.kind == kind))
            .map(|job| job.id)
            .collect()
    }

    /// The state of a job, if it is the daemon's own work and has not ended.
    fn own_work_of(&mut self, id: u32) -> Option<&mut OwnWork> {
        self.get(id).ok().filter(|job| job.ending.is_none())?.own_work.as_mut()
    }

    /// Gives a reserved job its work, and marks it as started.
    pub fn start_own_work(&mut self, id: u32, kind: OwnWorkKind, body: Body) {
        if let Ok(job) = self.get(id) {
            job.own_work = Some(OwnWork { kind, body: Some(body), progress: None, got_break: false, copied: None });
        }
        self.mark_started(id);
    }

    /// Takes work that has yet to be queued for a worker, with its job's id.
    pub(in crate::runtime) fn take_own_work(&mut self) -> Option<(u32, Body)> {
        let id = self.running().find(|job| job.own_work.as_ref().is_some_and(|work| work.body.is_some()))?.id;
        Some((id, self.own_work_of(id)?.body.take()?))
    }

    /// Delivers a signal to the daemon's own work. Returns false if the job is not such work, or has ended.
    pub fn break_own_work(&mut self, id: u32, signal: Signal) -> bool {
        let Some(work) = self.own_work_of(id) else { return false };
        work.got_break |= [Signal::C, Signal::D].contains(&signal);
        self.note_signal(id, signal);
        true
    }

    /// Stores the result of a copy to or from a peer.
    pub fn note_copy(&mut self, id: u32, outcome: Result<Copied>) {
        if let Some(work) = self.own_work_of(id) {
            work.copied = Some(outcome);
        }
    }

    /// The result of a copy, once it has finished.
    pub fn outcome_of_copy(&mut self, id: u32) -> Option<Result<Copied>> {
        self.get(id).ok()?.own_work.as_ref()?.copied.clone()
    }

    /// Stores a job's progress. Returns true if its work should stop, because it was sent a break or the job is gone.
    pub fn note_progress(&mut self, id: u32, progress: Progress) -> bool {
        let Some(work) = self.own_work_of(id) else { return true };
        work.progress = Some(progress);
        work.got_break
    }
}

/// The kinds of work that the daemon runs as a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnWorkKind {
    /// An install of AmigaOS.
    Install,
    /// A copy to or from a peer.
    Copy,
}
