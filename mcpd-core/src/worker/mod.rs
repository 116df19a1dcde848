//! The processes that run handlers, and the messages between them and the hub.

mod clerk;
mod context;
pub(crate) mod handshake;
mod stream;
mod unframed;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;

pub(crate) use clerk::{Errand, Popup};
pub(crate) use context::{Context, Setup};
use protocol::link::chunk::Chunk;
use protocol::link::control::{Credit, encode_failure};
use protocol::link::frame::Frame;
use protocol::{Error, ErrorCode};
pub(crate) use stream::StreamEnd;

use crate::hub::tables::Tables;
use crate::hub::watches::Ticket;
use crate::platform::{Mailbox, Platform};

/// A message from the hub to a worker. Platforms only carry it.
pub struct Order(pub(crate) OrderKind);

/// A message from a worker to the hub. Platforms only carry it.
pub struct Report(pub(crate) ReportKind);

impl Report {
    /// False if all that it hands over is at most one frame.
    pub fn may_own_large_buffers(&self) -> bool {
        !matches!(self.0, ReportKind::Frame(_) | ReportKind::Credit(_) | ReportKind::Progress(..))
    }
}

/// How a piece of work died.
pub struct Panic {
    /// Where and why.
    pub message: String,
    /// Whether the heap had just failed to get memory.
    pub out_of_memory: bool,
}

pub(crate) type Body = Box<dyn FnOnce(&mut Context<'_>) -> Finish + Send>;
pub(crate) type Answer = Box<dyn Any + Send>;

pub(crate) enum OrderKind {
    Run(Box<Setup>, Body),
    Frame(Frame),
    /// Bytes of a legacy client's stream.
    Unframed(Chunk),
    Credit(Credit),
    /// Give up at the next chance, with this error.
    Abort(Error),
    Answer(Answer),
    /// The worker's line has news, or the time that it named has come.
    Wake,
    /// Only the clerk gets these.
    Errand(Errand),
    Exit,
}

pub(crate) enum ReportKind {
    Frame(Frame),
    Credit(u32),
    Progress(u64, Option<u64>),
    Legacy(crate::legacy::Output),
    /// Only the hub touches its tables, so a worker sends it the code to run.
    Ask(Box<dyn FnOnce(&mut Tables) -> Answer + Send>),
    /// The next call in the method's queue may start.
    LeftQueue,
    Finished(Finish),
    /// The clerk is free again.
    ErrandDone(Option<u32>),
}

/// What a call can wait for, besides its time.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// The job's end or crash.
    Job(u32),
    /// Another version of the events than this, with the looks that may bring one.
    Events(u32, Ticket),
    /// The result of the pop-up with this number.
    Errand(u32),
    /// The answer to the ARexx command with this number.
    Rexx(u32),
    /// News on the line to a peer that has this id.
    Line(u32),
    Time,
}

/// How a piece of work ends.
pub(crate) enum Finish {
    /// An encoded reply or error.
    Outcome(Vec<u8>),
    /// Run `then` when that has come or the time is up.
    Wait {
        awaited: Awaited,
        timeout_ms: u64,
        then: Body,
    },
    Handshake(Box<handshake::Verdict>),
    /// A command has been read.
    Command(Box<crate::commands::Prepared>),
    /// The same for a legacy request, with its id as JSON.
    Legacy(Box<crate::commands::Prepared>, String),
    /// Whether the gate for the legacy wire is open.
    LegacyGate(bool),
    /// The return code of a job.
    Returned(i32),
    /// The work did not get to its end.
    Broken(Error),
    Nothing,
}

impl Finish {
    /// For a reply that is encoded already.
    pub(crate) fn reply(encoded: Vec<u8>) -> Self {
        Self::Outcome([&[0], &encoded[..]].concat())
    }

    pub(crate) fn failure(error: &Error) -> Self {
        Self::Outcome(encode_failure(error))
    }
}

/// The whole life of a worker.
pub fn serve(os: &dyn Platform, mailbox: &dyn Mailbox) {
    let mut clerk = clerk::Clerk::new(os);
    loop {
        match mailbox.receive().0 {
            OrderKind::Run(setup, body) => {
                let mut finish = Finish::Nothing;
                let work = || {
                    // The context goes first: after a panic, nothing that the work made may be used.
                    let result = body(&mut Context::new(os, mailbox, *setup));
                    finish = result;
                };
                if let Err(panic) = mailbox.survive(Box::new(work)) {
                    os.debug_line(&format!("[MCPd] worker_panic {}", panic.message));
                    finish = Finish::Broken(explain(&panic));
                }
                mailbox.report(Report(ReportKind::Finished(finish)));
            }
            OrderKind::Errand(errand) => mailbox.report(Report(ReportKind::ErrandDone(clerk.run(&errand)))),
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

fn explain(panic: &Panic) -> Error {
    if panic.out_of_memory {
        return Error::new(ErrorCode::BUSY, "The Amiga ran out of memory during the call, which may be partly done")
            .hint("Free some memory, for example in RAM:, and check the call's effect before repeating it");
    }
    Error::new(ErrorCode::INTERNAL, format!("The daemon hit a bug and gave up this call: {}", panic.message))
        .hint("The call may be partly done; other calls are not affected. Please report this")
}
