//! The pool of workers: what each one is doing, and the queue of the daemon's own work.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::methods::Queue;
use protocol::{Error, ErrorCode, MethodInfo};

use super::housekeeping::HousekeepingTask;
use crate::base::limits;
use crate::runtime::ids::{CallId, ConnectionId};
use crate::runtime::worker::{Body, Setup};

/// For whom a piece of work is done.
#[derive(Clone, Copy)]
pub enum WorkOwner {
    Call(CallId, &'static MethodInfo),
    Handshake(ConnectionId),
    /// Parsing the command with this number.
    Command(u32),
    /// Parsing a legacy request, checking the legacy gate, or sending events to that client.
    Legacy(ConnectionId),
    /// Encrypting a long reply.
    Reply(ConnectionId),
    Housekeeping(HousekeepingTask),
    /// Long work of the daemon's own, which runs as the job with this id.
    Job(u32),
}

impl WorkOwner {
    /// The queue that the work belongs to, if any. Only one piece of work from each queue runs at a time.
    fn queue(self) -> Option<Queue> {
        match self {
            Self::Call(_, method) => method.traits.queue,
            Self::Housekeeping(task) => task.queue(),
            Self::Handshake(_) | Self::Command(_) | Self::Legacy(_) | Self::Reply(_) | Self::Job(_) => None,
        }
    }
}

/// The work that a worker is doing.
pub struct Assignment {
    pub owner: WorkOwner,
    /// The queue that is blocked until this work ends or leaves it.
    queue: Option<Queue>,
    started_ms: u64,
    last_report_ms: u64,
    /// Why the work was asked to abort. The worker may have missed that, so it is repeated if the call goes on to wait.
    pub abort: Option<Error>,
}

impl Assignment {
    fn is_lengthy(&self) -> bool {
        matches!(self.owner, WorkOwner::Call(_, method) if method.traits.lengthy)
            || matches!(self.owner, WorkOwner::Job(_))
    }
}

#[derive(Default)]
pub struct WorkerPool {
    /// Each worker's assignment, or `None` while it is free.
    workers: [Option<Assignment>; limits::WORKERS],
    /// The daemon's own work that waits for a worker. Queued calls are in the table of calls.
    queue: VecDeque<(WorkOwner, Box<Setup>, Body)>,
    /// When any work other than housekeeping last made progress.
    last_report_ms: u64,
    /// When any lengthy work last made progress.
    last_lengthy_report_ms: u64,
}

impl WorkerPool {
    /// Queues work of the daemon's own, which goes before calls.
    pub fn enqueue(&mut self, owner: WorkOwner, setup: Box<Setup>, body: Body) {
        self.queue.push_back((owner, setup, body));
    }

    /// Takes the oldest queued work that may start now.
    pub fn dequeue(&mut self) -> Option<(WorkOwner, Box<Setup>, Body)> {
        let may_start = |owner: &WorkOwner| match owner {
            WorkOwner::Job(_) => self.has_room_for_lengthy(),
            other => self.holder_of(other.queue()).is_none(),
        };
        let index = self.queue.iter().position(|(owner, ..)| may_start(owner))?;
        self.queue.remove(index)
    }

    /// The running work that blocks this queue, if any.
    fn holder_of(&self, queue: Option<Queue>) -> Option<&Assignment> {
        self.workers.iter().flatten().find(|assignment| queue.is_some() && assignment.queue == queue)
    }

    /// Unblocks the worker's queue before its work has ended.
    pub fn leave_queue(&mut self, worker: usize) {
        if let Some(Some(assignment)) = self.workers.get_mut(worker) {
            assignment.queue = None;
        }
    }

    /// Whether the method's queue and the limit on lengthy work allow a call to start.
    pub fn has_room_for(&self, method: &MethodInfo) -> bool {
        (!method.traits.lengthy || self.has_room_for_lengthy()) && self.holder_of(method.traits.queue).is_none()
    }

    /// Drops the queued work for a connection that has gone.
    pub fn forget_connection(&mut self, gone: ConnectionId) {
        self.queue.retain(|(owner, ..)| match owner {
            WorkOwner::Handshake(id) | WorkOwner::Legacy(id) | WorkOwner::Reply(id) => *id != gone,
            _ => true,
        });
    }

    pub fn free_worker(&self) -> Option<usize> {
        self.workers.iter().position(Option::is_none)
    }

    fn has_room_for_lengthy(&self) -> bool {
        self.workers.iter().flatten().filter(|assignment| assignment.is_lengthy()).count() < limits::LENGTHY_WORKERS
    }

    pub fn is_idle(&self) -> bool {
        self.workers.iter().all(Option::is_none)
    }

    pub fn assign(&mut self, worker: usize, owner: WorkOwner, now_ms: u64) {
        self.workers[worker] =
            Some(Assignment { owner, queue: owner.queue(), started_ms: now_ms, last_report_ms: now_ms, abort: None });
        self.note_progress(worker, now_ms);
    }

    /// Records that a worker has made progress, and returns for whom it works.
    pub fn note_progress(&mut self, worker: usize, now_ms: u64) -> Option<WorkOwner> {
        let assignment = self.workers.get_mut(worker)?.as_mut()?;
        assignment.last_report_ms = now_ms;
        // Regular housekeeping would hide that every call is stuck.
        if !matches!(assignment.owner, WorkOwner::Housekeeping(_)) {
            self.last_report_ms = now_ms;
        }
        if assignment.is_lengthy() {
            self.last_lengthy_report_ms = now_ms;
        }
        Some(assignment.owner)
    }

    /// When the work that a call of this method is waiting behind last made progress.
    pub fn last_progress_ms(&self, method: &MethodInfo) -> u64 {
        if let Some(holder) = self.holder_of(method.traits.queue) {
            holder.last_report_ms
        } else if method.traits.lengthy && !self.has_room_for_lengthy() {
            self.last_lengthy_report_ms
        } else {
            self.last_report_ms
        }
    }

    pub fn note_abort(&mut self, worker: usize, reason: Error) {
        if let Some(Some(assignment)) = self.workers.get_mut(worker) {
            assignment.abort = Some(reason);
        }
    }

    /// Marks a worker as free, and returns what it was doing.
    pub fn release(&mut self, worker: usize) -> Option<Assignment> {
        self.workers.get_mut(worker)?.take()
    }

    /// Lists what each busy worker is doing and for how long, for messages.
    pub fn describe(&self, now_ms: u64) -> String {
        let describe = |assignment: &Assignment| {
            let work = match assignment.owner {
                WorkOwner::Call(_, method) => method.name,
                WorkOwner::Handshake(_) => "a handshake",
                WorkOwner::Command(_) => "a command",
                WorkOwner::Legacy(_) => "a legacy request",
                WorkOwner::Reply(_) => "a reply",
                WorkOwner::Housekeeping(_) => "housekeeping",
                WorkOwner::Job(_) => "a job",
            };
            format!("{work} for {} s", (now_ms - assignment.started_ms) / 1000)
        };
        self.workers.iter().flatten().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// The error for work that has timed out waiting for a worker.
    pub fn all_stuck(&self, now_ms: u64) -> Error {
        Error::new(ErrorCode::BUSY, format!("No worker is free or making progress: {}", self.describe(now_ms)))
            .hint("Nothing was done. A drive, a handler or the desktop is not answering, or a program has the CPU")
    }
}

#[cfg(test)]
mod tests;
