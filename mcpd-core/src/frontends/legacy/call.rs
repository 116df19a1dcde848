//! A legacy call, from its parsed request through a handler to the reply frame.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::json::{self, Object};
use protocol::legacy::{INVALID_PARAMS, LegacyMethod};
use protocol::link::control::decode_outcome;
use protocol::methods::Stream;
use protocol::wire::Unknown;
use protocol::{Error, Method, MethodInfo, Result};
use serde_json::Value;

use super::fault::LegacyError;
use super::request::LegacyRequest;
use super::{events, frame, parameters, results, values};
use crate::base::limits;
use crate::runtime::worker::local_stream::LocalStream;
use crate::runtime::worker::unframed::{LegacyClientState, LegacyOutput};
use crate::runtime::worker::{Context, Finish};
use crate::services::desktop::input;

/// A decoded reply and its JSON take about this many times its encoded size.
const DECODED_GROWTH: u64 = 24;

/// A callback that receives a handler's encoded reply.
pub type ReplyCallback = Box<dyn FnOnce(&mut Context<'_>, Result<Vec<u8>>) -> Finish + Send>;

pub struct LegacyCall {
    /// The request's id as JSON text.
    pub id: String,
    /// The method's row in the table of legacy methods.
    pub row: &'static LegacyMethod,
    /// The parameters as the client gave them.
    pub given: Object,
    /// The decoded data of the method's base64 parameter.
    content: Option<Vec<u8>>,
    /// The state that the connection keeps between requests.
    pub memory: LegacyClientState,
}

impl LegacyCall {
    pub fn new(LegacyRequest { id, row, given, content }: LegacyRequest, memory: LegacyClientState) -> Self {
        Self { id, row, given, content, memory }
    }

    /// Refuses an `input.` method while the input gate is shut, and a method that needs `confirm` without it.
    pub fn check_gate_and_confirmation(&self, context: &mut Context<'_>) -> Result<(), LegacyError> {
        if self.row.name.starts_with("input.") {
            input::gate::require_open(context.os, &context.tables(|tables| tables.input.clone()))?;
        }
        // The handler of `sys.mcu_cmd` decides for itself which commands need confirmation.
        if self.row.takes("confirm") && self.row.name != "sys.mcu_cmd" && !values::is_set(&self.given, "confirm") {
            return Err(LegacyError::new(INVALID_PARAMS, "This needs confirm: true.").with("missing", "confirm"));
        }
        Ok(())
    }

    /// Translates the parameters into the request of our method `M`.
    pub fn request<M: Method>(&self) -> Result<M, LegacyError> {
        let translated = parameters::translate(self.row.name, M::FIELDS, &self.given)?;
        Ok(M::decode(&json::to_message(M::FIELDS, &translated)?, Unknown::Refuse).map_err(|_| results::unreadable())?)
    }

    /// Converts an error to the legacy form, with details about this call.
    pub fn fault(&self, error: &Error) -> LegacyError {
        LegacyError::of_call(error, self.row.name, &self.given)
    }

    /// Sends the connection's changed state to the hub, which keeps it for the next request.
    pub fn save_state(&self, context: &Context<'_>) {
        context.report_legacy(LegacyOutput::Remember(self.memory));
    }

    /// Runs the handler of a method that needs no adapter of its own.
    pub fn forward(mut self, context: &mut Context<'_>, method: &'static MethodInfo) -> Finish {
        let (request, translated) = match self.prepare_forward(context, method) {
            Ok(prepared) => prepared,
            Err(fault) => return self.conclude(context, Err(fault)),
        };
        let then: ReplyCallback = Box::new(move |context, reply| {
            let reply = reply.and_then(|reply| decode(context, method, &reply));
            let outcome =
                reply.map(|reply| results::adapt(self.row, &translated, reply)).map_err(|error| self.fault(&error));
            self.conclude(context, outcome)
        });
        invoke(context, method, &request, then)
    }

    /// Sets up the method's stream. Returns its encoded request, and the translated parameters that it was made from.
    fn prepare_forward(
        &mut self,
        context: &mut Context<'_>,
        method: &MethodInfo,
    ) -> Result<(Vec<u8>, Object), LegacyError> {
        let translated = parameters::translate(self.row.name, method.request, &self.given)?;
        context.local_stream = match method.traits.stream {
            Stream::ToDaemon(name) => {
                let content = self.content.take().ok_or_else(|| LegacyError::missing(name))?;
                Some(LocalStream::Memory(content, 0))
            }
            Stream::FromDaemon(_) => Some(LocalStream::Memory(Vec::new(), 0)),
            Stream::None => None,
        };
        Ok((json::to_message(method.request, &translated)?, translated))
    }

    /// Ends the call with a result or an error.
    pub fn conclude(self, context: &mut Context<'_>, outcome: Result<Value, LegacyError>) -> Finish {
        let reply = outcome.and_then(|result| Ok(frame::result(&self.id, &result)?));
        self.conclude_with(context, reply)
    }

    /// Ends the call with a ready-made reply frame or an error. Pending notifications are sent first.
    pub fn conclude_with(mut self, context: &mut Context<'_>, reply: Result<Vec<u8>, LegacyError>) -> Finish {
        events::send_pending_events(context, &mut self.memory);
        if let Err(fault) = &reply {
            context.report_legacy(LegacyOutput::Failed(fault.code));
        }
        answer(context, reply.unwrap_or_else(|fault| frame::error(&self.id, fault)))
    }
}

/// Decodes a handler's reply into JSON, if there is enough memory.
pub fn decode(context: &Context<'_>, method: &MethodInfo, reply: &[u8]) -> Result<Value> {
    // A call that frees memory must still be able to report that it did.
    if reply.len() > limits::SHORT_REPLY {
        context.need_memory(reply.len() as u64 * DECODED_GROWTH)?;
    }
    results::decode(method.reply, reply)
}

/// Sends a reply frame, and ends the call.
pub fn answer(context: &Context<'_>, frame: Vec<u8>) -> Finish {
    context.report_legacy(LegacyOutput::Reply(frame));
    done()
}

/// Ends a call whose client has already been sent everything.
pub fn done() -> Finish {
    Finish::reply(Vec::new())
}

/// Runs a method's handler, and passes its reply to `then`.
pub fn invoke(context: &mut Context<'_>, method: &MethodInfo, request: &[u8], then: ReplyCallback) -> Finish {
    let finish = context.run_method(method.number, request);
    continue_with(context, finish, then)
}

/// Passes the handler's outcome to `then`. If the handler waits, this is repeated when it resumes.
fn continue_with(context: &mut Context<'_>, finish: Finish, then: ReplyCallback) -> Finish {
    match finish {
        Finish::Wait { awaited, timeout_ms, then: handler } => Finish::Wait {
            awaited,
            timeout_ms,
            then: Box::new(move |context| {
                let finish = handler(context);
                continue_with(context, finish, then)
            }),
        },
        Finish::Outcome(outcome) => {
            context.leave_queue();
            context.local_stream = None;
            then(context, decode_outcome(&outcome).unwrap_or_else(|_| Err(results::unreadable())))
        }
        other => other,
    }
}
