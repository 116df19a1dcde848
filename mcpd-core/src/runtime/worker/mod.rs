//! The processes that run handlers, and the messages between them and the hub.

mod app_library;
mod context;
mod file_locks;
pub(crate) mod handshake;
pub(crate) mod local_stream;
mod stream;
pub(crate) mod unframed;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;

use protocol::link::chunk::Chunk;
use protocol::link::control::{Credit, FrameTimes, encode_failure};
use protocol::link::frame::LinkFrame;
use protocol::{Error, ErrorCode, MethodInfo};

use self::unframed::LegacyOutput;
use crate::platform::Platform;
use crate::runtime::charsets::CharsetTracker;
use crate::runtime::tables::Tables;
use crate::runtime::tables::watches::PollRequests;

pub(crate) use app_library::{AppRequest, Popup};
pub(crate) use context::{Context, Setup};
pub(crate) use stream::StreamEnd;

/// A message from the hub to a worker. Platforms only carry it.
pub struct WorkerOrder(pub(crate) OrderKind);

/// A message from a worker to the hub. Platforms only carry it.
pub struct WorkerReport(pub(crate) ReportKind);

impl WorkerReport {
    /// Whether the report may carry an allocation of at least this size to the hub.
    pub fn may_own_allocation_of(&self, bytes: usize) -> bool {
        match &self.0 {
            ReportKind::Frame(frame) => frame.capacity() >= bytes,
            ReportKind::Credit(..) | ReportKind::Progress(..) => false,
            _ => true,
        }
    }
}

/// A piece of work whose allocations may be freed if it panics.
///
/// It borrows nothing, and only this crate can make one. The crate has no `unsafe`, no locks and no static that can
/// hold an allocation, so whatever the work allocates can outlive it in two ways only: in a report that it sends, or
/// in its result.
/// An arbitrary closure could also store an allocation in a variable of its caller, and so is refused:
///
/// ```compile_fail,E0308
/// fn escape(mailbox: &dyn mcpd_core::worker::Mailbox) -> Vec<u8> {
///     let mut kept = Vec::new();
///     let _ = mailbox.survive(Box::new(|| {
///         kept = vec![0; 1 << 20];
///         panic!();
///     }));
///     kept
/// }
/// ```
pub struct IsolatedWork {
    setup: Box<Setup>,
    body: Body,
    run_method: RunMethod,
}

impl IsolatedWork {
    /// Does the work, and returns the report of its end.
    pub fn run(self, os: &dyn Platform, mailbox: &dyn Mailbox) -> WorkerReport {
        let finish = (self.body)(&mut Context::new(os, mailbox, *self.setup, self.run_method));
        WorkerReport(ReportKind::Finished(finish))
    }
}

/// A panic that has ended a piece of work.
pub struct Panic {
    /// The panic's location and message.
    pub message: String,
    /// Whether the heap had just failed to get memory.
    pub out_of_memory: bool,
}

/// The code of a piece of work.
pub(crate) type Body = Box<dyn FnOnce(&mut Context<'_>) -> Finish + Send>;
/// Runs the handler of the method with this number on an encoded request.
pub(crate) type RunMethod = fn(&mut Context<'_>, u32, &[u8]) -> Finish;
/// The result of a closure that a worker has had the hub run on its tables.
pub(crate) type Answer = Box<dyn Any + Send>;

/// The content of a message from the hub to a worker.
pub(crate) enum OrderKind {
    /// Start this work.
    Run(Box<Setup>, Body),
    /// A frame of the caller's stream.
    Frame(LinkFrame),
    /// Bytes of a legacy client's stream.
    Unframed(Chunk),
    /// The worker may send more of its stream.
    Credit(Credit),
    /// Give up at the next chance, with this error.
    Abort(Error),
    /// The result of the worker's [`ReportKind::Ask`].
    Answer(Answer),
    /// The worker's line to a peer has news, or the wake-up time that it asked for has come.
    Wake,
    /// Only the worker for application.library gets these.
    AppRequest(AppRequest),
    /// End the worker's process.
    Exit,
}

/// The content of a message from a worker to the hub.
pub(crate) enum ReportKind {
    /// A frame to send to the caller.
    Frame(LinkFrame),
    /// The caller may send this many more bytes. The times are the receipt for a frame.
    Credit(u32, FrameTimes),
    /// How much is done, and the total if that is known.
    Progress(u64, Option<u64>),
    /// A message about a legacy connection.
    Legacy(LegacyOutput),
    /// A closure for the hub to run on its tables, which only the hub may touch.
    Ask(Box<dyn FnOnce(&mut Tables) -> Answer + Send>),
    /// The next call in the method's queue may start.
    LeftQueue,
    Finished(Finish),
    /// The worker for application.library is free again, with the library's result code for a pop-up.
    AppRequestDone(Option<u32>),
}

/// What a waiting call is waiting for. The wait also ends at its timeout.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// The job's end or crash.
    Job(u32),
    /// A change of the event ring from this version. The polls in the second field are kept going meanwhile.
    Events(u32, PollRequests),
    /// The result of the pop-up with this number.
    AppRequest(u32),
    /// The answer to the ARexx command with this number.
    Rexx(u32),
    /// News on the line to a peer that has this id.
    Line(u32),
    /// Only the timeout.
    Time,
}

/// How a piece of work ends.
pub(crate) enum Finish {
    /// An encoded reply or error.
    Outcome(Vec<u8>),
    /// The call waits without a worker. `then` runs once `awaited` has happened or the timeout has passed.
    Wait { awaited: Awaited, timeout_ms: u64, then: Body },
    /// A hello has been checked.
    Handshake(Box<handshake::Verdict>),
    /// An ARexx or Shell command has been parsed.
    Command(Box<Prepared>),
    /// A legacy request has been parsed. The string is its id as JSON.
    Legacy(Box<Prepared>, String),
    /// Whether the gate for the legacy wire is open.
    LegacyGate(bool),
    /// The return code of a job.
    Returned(i32),
    /// The work has panicked, or could not send its reply.
    Broken(Error),
    /// The work has no result.
    Nothing,
}

impl Finish {
    /// A successful outcome, from a reply that is encoded already.
    pub(crate) fn reply(encoded: Vec<u8>) -> Self {
        const SUCCESS_TAG: u8 = 0;
        Self::Outcome([&[SUCCESS_TAG], &encoded[..]].concat())
    }

    pub(crate) fn failure(error: &Error) -> Self {
        Self::Outcome(encode_failure(error))
    }
}

/// A worker's main loop. It runs the hub's orders until it is ordered to exit.
pub(crate) fn serve(os: &dyn Platform, mailbox: &dyn Mailbox, run_method: RunMethod) {
    let mut app_library = app_library::AppLibrary::new(os);
    let mut charset = CharsetTracker::default();
    loop {
        match mailbox.receive().0 {
            OrderKind::Run(setup, body) => {
                charset.check(os);
                let report = mailbox.survive(IsolatedWork { setup, body, run_method }).unwrap_or_else(|panic| {
                    os.debug_line(&format!("[MCPd] worker_panic {}", panic.message));
                    WorkerReport(ReportKind::Finished(Finish::Broken(explain(&panic))))
                });
                mailbox.report(report);
            }
            OrderKind::AppRequest(request) => {
                mailbox.report(WorkerReport(ReportKind::AppRequestDone(app_library.run(&request))))
            }
            OrderKind::Exit => return,
            // These were meant for work that had already ended.
            OrderKind::Frame(_)
            | OrderKind::Unframed(_)
            | OrderKind::Credit(_)
            | OrderKind::Abort(_)
            | OrderKind::Answer(_)
            | OrderKind::Wake => {}
        }
    }
}

/// The error that a caller gets when its call has panicked.
fn explain(panic: &Panic) -> Error {
    if panic.out_of_memory {
        return Error::new(ErrorCode::BUSY, "The Amiga ran out of memory during the call, which may be partly done")
            .hint("Free some memory, for example in RAM:, and check the call's effect before repeating it");
    }
    Error::new(ErrorCode::INTERNAL, format!("The daemon hit a bug and gave up this call: {}", panic.message))
        .hint("The call may be partly done; other calls are not affected. Please report this")
}

/// A worker's link to the hub.
pub trait Mailbox {
    /// Sends a report.
    fn report(&self, report: WorkerReport);
    /// Waits for the next order.
    fn receive(&self) -> WorkerOrder;
    /// The next order, if one has come.
    fn try_receive(&self) -> Option<WorkerOrder>;
    /// Runs `work` with this worker's own platform and mailbox. If it panics, what it held is released and the panic is
    /// returned.
    fn survive(&self, work: IsolatedWork) -> Result<WorkerReport, Panic>;
}

/// A local command or a legacy request that has been parsed, and is ready to be admitted as a call.
pub(crate) struct Prepared {
    pub method: &'static MethodInfo,
    pub confirmed: bool,
    /// What it works on, for the log.
    pub object: String,
    pub body: Body,
}
