//! The trait through which the hub waits for sockets, messages and signals.
//!
//! A platform implements it, but it is declared here because it carries the runtime's own messages.

use alloc::sync::Arc;
use core::ffi::CStr;

use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::DosResult;
use crate::platform::{Command, NotSent, OpenedPorts, RexxReply};
use crate::platform::{SocketWatch, Sockets, Wakeup};
use crate::runtime::worker::{OrderKind, WorkerOrder, WorkerReport};

/// A message that the hub receives.
pub enum Message {
    /// A report from the worker with this index.
    Worker(usize, WorkerReport),
    /// A command from a script or the Shell.
    Command(Arc<dyn Command>),
    /// The answer to [`EventLoop::send_rexx`] with this number.
    RexxReply(u32, RexxReply),
    /// A job's command or script has ended.
    JobEnded {
        /// The id that the job was started with.
        job: u32,
        /// Its return code.
        return_code: i32,
        /// Its `IoErr`.
        io_error: i32,
    },
}

/// The OS operations of the process that becomes the hub.
pub trait EventLoop: Sockets {
    /// Starts the worker with the next index, from 0. It calls `program::serve_as_worker`.
    fn start_worker(&mut self, stack: u32) -> DosResult<()>;
    /// Raises this process to the hub's priority. Start-up can take long, so it runs before this, at a priority that
    /// does not starve the desktop.
    fn take_hub_priority(&mut self);
    /// Waits until every worker has ended. Each must have been ordered to exit.
    fn join_workers(&mut self);
    /// Makes the public ports for commands.
    fn open_ports(&mut self) -> OpenedPorts;
    /// Removes the command ports from the system's list. Commands that they have already received still arrive as
    /// messages.
    fn close_ports(&mut self);
    /// Sends a command to an ARexx port. The process cannot end before the reply.
    fn send_rexx(&mut self, number: u32, port: &CStr, command: &[u8]) -> Result<(), NotSent>;
    /// Sends an order to a worker.
    fn post(&mut self, worker: usize, order: WorkerOrder);
    /// The next message, if one has come.
    fn next_message(&mut self) -> Option<Message>;
    /// Sleeps until a socket is ready, a message or signal comes, or the time is up. It works without a stack too.
    fn wait(&mut self, sockets: &mut [SocketWatch], timeout_ms: Option<u64>) -> Wakeup;
}

/// Starts one worker for each stack size, runs `work`, and stops the workers again. `work` must leave them idle.
pub(crate) fn with_workers<T>(
    events: &mut dyn EventLoop,
    stacks: &[u32],
    work: impl FnOnce(&mut dyn EventLoop) -> T,
) -> Result<T> {
    let mut started = 0;
    while started < stacks.len() && events.start_worker(stacks[started]).is_ok() {
        started += 1;
    }
    let result = if started == stacks.len() { Some(work(events)) } else { None };

    for worker in 0..started {
        events.post(worker, WorkerOrder(OrderKind::Exit));
    }
    events.join_workers();
    result.ok_or_else(|| Error::new(ErrorCode::BUSY, "Cannot start the worker processes").hint("Free some memory"))
}
