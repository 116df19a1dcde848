//! The legacy wire: the JSON-RPC protocol of MCP-AmigaOS4, as a codec in front of the same handlers.
//!
//! The hub only splits the bytes into frames. A worker parses a frame into a [`LegacyCall`], which the hub admits like
//! any other, and the worker that runs it writes the reply. Most methods are converted by `protocol::json`; the other
//! modules here adapt those that differ.

mod call;
mod describe;
mod events;
mod fault;
mod files;
mod frame;
pub(crate) mod gate;
mod jobs;
mod parameters;
pub(crate) mod request;
mod results;
mod streams;
mod values;

use alloc::boxed::Box;
use alloc::vec::Vec;

use protocol::legacy::INTERNAL;
use protocol::messages::fs::{Read, Write};
use protocol::{Error, Method, MethodInfo};

use self::call::LegacyCall;
use self::fault::LegacyError;
use self::request::LegacyRequest;
use crate::runtime::log::object;
use crate::runtime::worker::unframed::{LegacyArrival, LegacyClientState};
use crate::runtime::worker::{Body, Context, Finish, Prepared};

pub use self::events::announce;

/// The error frame for a request that the hub fails by itself. `id` is the request's id as JSON text.
pub fn failure(id: &str, error: &Error) -> Vec<u8> {
    frame::error(id, LegacyError::of(error))
}

/// Parses a request. Returns [`Finish::Legacy`] for the hub to admit, unless the request could be answered at once.
pub fn prepare(
    context: &mut Context<'_>,
    arrival: LegacyArrival,
    is_open_for_this_run: bool,
    memory: LegacyClientState,
) -> Finish {
    let is_open = || is_open_for_this_run || gate::FILE.exists(context.os);
    let parsed = match arrival {
        LegacyArrival::Whole(body) if is_open() => LegacyRequest::parse(body),
        LegacyArrival::Whole(start) | LegacyArrival::GateShut(start) => Err((request::id_in(&start), gate::refusal())),
        LegacyArrival::NoMemory(start) => {
            let message = "The Amiga has no memory for a frame of this size. Send smaller chunks, or a stream.";
            Err((request::id_in(&start), LegacyError::new(INTERNAL, message)))
        }
    };
    let call = match parsed {
        Ok(request) => LegacyCall::new(request, memory),
        Err((id, fault)) => return call::answer(context, frame::error(&id, fault)),
    };
    if let Err(refusal) = call.check_gate_and_confirmation(context) {
        return call.conclude(context, Err(refusal));
    }

    let Some(method) = admitted_as(&call) else { return run_without_handler(context, call) };
    let id = call.id.clone();
    let object = object::of_parameters(&call.given);
    let body: Body = Box::new(move |context| run(context, call, method));
    Finish::Legacy(Box::new(Prepared { method, confirmed: true, object, body }), id)
}

/// The method of ours whose limits and queue apply to a call. `None` if we have no equivalent.
fn admitted_as(call: &LegacyCall) -> Option<&'static MethodInfo> {
    match call.row.name {
        "fs.stream_get" => Some(Read::INFO),
        "fs.stream_put" => Some(Write::INFO),
        _ => call.row.method(),
    }
}

/// Runs an admitted call, through its own adapter if it has one.
fn run(context: &mut Context<'_>, call: LegacyCall, method: &'static MethodInfo) -> Finish {
    match call.row.name {
        "proto.version" | "proto.capabilities" => run_without_handler(context, call),
        "fs.list" => files::list(context, call),
        "fs.read" => files::read(context, call),
        "fs.stream_get" => streams::get(context, call),
        "fs.stream_put" => streams::put(context, call),
        "exec.cmd" => jobs::cmd(context, call),
        "exec.kill" => jobs::kill(context, call),
        _ => call.forward(context, method),
    }
}

/// Answers the methods that concern only the connection or the daemon, and so need no handler.
fn run_without_handler(context: &mut Context<'_>, mut call: LegacyCall) -> Finish {
    let outcome = match call.row.name {
        "proto.version" => Ok(describe::version()),
        "proto.capabilities" => Ok(describe::capabilities(context)),
        "sys.crashhook_status" => Ok(describe::crash_hook(context)),
        "fs.stream_status" => streams::status(&call),
        "events.subscribe" => events::subscribe(context, &mut call),
        "events.unsubscribe" => Ok(events::unsubscribe(context, &mut call)),
        "events.test_emit" => events::test_emit(context, &call),
        other => Err(LegacyError::no_such_method(other)),
    };
    call.conclude(context, outcome)
}
