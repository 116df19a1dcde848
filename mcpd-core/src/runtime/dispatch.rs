//! What happens around every handler: the check of permissions, decoding the request, waiting, and encoding the reply.
//!
//! The table that maps methods to handlers is in `lifecycle::methods`.

use alloc::boxed::Box;
use alloc::format;

use protocol::link::MAX_REPLY;
use protocol::link::control::encode_outcome;
use protocol::messages::proto::Role;
use protocol::wire::{Millis, Unknown, WireError};
use protocol::{Effect, Error, ErrorCode, Method, MethodInfo, Record, Result, methods};

use crate::base::version::server_name;
use crate::runtime::worker::{Awaited, Body, Context, Finish};

/// A handler's reply, which may have to wait for something first. No worker is occupied during the wait.
pub(crate) enum Later<R> {
    /// The reply is ready.
    Now(R),
    /// What to wait for, the timeout in milliseconds, and what to run afterwards.
    After(Awaited, u64, Continuation<R>),
}

/// The rest of a handler, run once its wait is over. It has no caller's key, so check permissions before returning one.
type Continuation<R> = Box<dyn FnOnce(&mut Context<'_>) -> Result<Later<R>> + Send>;

impl<R> Later<R> {
    /// Runs `then` once `awaited` has happened or the timeout has passed.
    pub fn after(
        awaited: Awaited,
        timeout_ms: u64,
        then: impl FnOnce(&mut Context<'_>) -> Result<Self> + Send + 'static,
    ) -> Self {
        Self::After(awaited, timeout_ms, Box::new(then))
    }

    /// Runs `then` once the job has ended or crashed, or the timeout has passed.
    pub fn after_job(
        job: u32,
        timeout: Millis,
        then: impl FnOnce(&mut Context<'_>) -> Result<R> + Send + 'static,
    ) -> Self {
        Self::after(Awaited::Job(job), timeout.0, |context| then(context).map(Self::Now))
    }
}

/// A handler's return value: either the method's reply `R`, or a [`Later`] of it.
pub(crate) trait Returned<R> {
    /// Encodes the reply, or asks the hub to wait.
    fn finish(self) -> Finish;
}

impl<R: Record> Returned<R> for R {
    fn finish(self) -> Finish {
        let outcome = encode_outcome(Ok(&self));
        if outcome.len() > MAX_REPLY {
            return Finish::failure(&Error::reply_too_large(MAX_REPLY));
        }
        Finish::Outcome(outcome)
    }
}

impl<R: Record + 'static> Returned<R> for Later<R> {
    fn finish(self) -> Finish {
        match self {
            Self::Now(reply) => reply.finish(),
            Self::After(awaited, timeout_ms, then) => {
                let then: Body = Box::new(|context| finish::<R>(then(context)));
                Finish::Wait { awaited, timeout_ms, then }
            }
        }
    }
}

/// Converts a handler's result into the message that ends its work.
pub(crate) fn finish<R>(result: Result<impl Returned<R>>) -> Finish {
    match result {
        Ok(returned) => returned.finish(),
        Err(error) => Finish::failure(&error),
    }
}

/// Decodes a request. A field that this daemon does not know is an error.
pub(crate) fn decode<M: Method>(request: &[u8]) -> Result<M> {
    M::decode(request, Unknown::Refuse).map_err(|error| undecodable(M::INFO, error))
}

fn undecodable(method: &MethodInfo, error: WireError) -> Error {
    let message = format!("{} cannot run this {}: {error}", server_name(), method.name);
    match error {
        WireError::UnknownField => Error::new(ErrorCode::NOT_CAPABLE, message)
            .hint("Leave out the newer parameters, or install the MCPd that came with this host"),
        WireError::Malformed => Error::new(ErrorCode::INVALID_PARAMS, message),
    }
}

pub(crate) fn unknown_method(number: u32) -> Error {
    Error::new(ErrorCode::UNKNOWN_METHOD, format!("{} has no method {number}", server_name()))
        .hint("Install the MCPd that came with this host")
}

/// Checks that the caller's role and confirmation allow a method, and returns its row in the method table.
pub(crate) fn permit(number: u32, role: Role, confirmed: bool) -> Result<&'static MethodInfo> {
    let method = methods::by_number(number).ok_or_else(|| unknown_method(number))?;
    if method.traits.needs_full_key && role != Role::FULL {
        let what = if method.traits.effect == Effect::Read {
            "reaches raw memory, hardware or the network"
        } else {
            "changes the machine"
        };
        let message = format!("{} {what}, and this key is read-only", method.name);
        return Err(Error::new(ErrorCode::DENIED, message).hint("Use a key with the role full"));
    }
    if method.traits.needs_confirm && !confirmed {
        let message = format!("{} needs confirmation", method.name);
        return Err(Error::invalid("confirm", message).hint("Repeat the call with confirm: true if you mean it"));
    }
    Ok(method)
}

/// The second step of a [`chain`].
type Next<R, S> = Box<dyn FnOnce(&mut Context<'_>, Result<R>) -> Result<Later<S>> + Send>;

/// Runs `next` on the outcome of `first`: at once if that is ready, and otherwise after its waits.
pub fn chain<R: 'static, S: 'static>(
    context: &mut Context<'_>,
    first: Result<Later<R>>,
    next: impl FnOnce(&mut Context<'_>, Result<R>) -> Result<Later<S>> + Send + 'static,
) -> Result<Later<S>> {
    // `next` is boxed so that `follow` is not compiled again for every closure type.
    follow(context, first, Box::new(next))
}

#[inline(never)]
fn follow<R: 'static, S: 'static>(
    context: &mut Context<'_>,
    first: Result<Later<R>>,
    next: Next<R, S>,
) -> Result<Later<S>> {
    let outcome = match first {
        Ok(Later::Now(value)) => Ok(value),
        Err(error) => Err(error),
        Ok(Later::After(awaited, timeout_ms, then)) => {
            return Ok(Later::after(awaited, timeout_ms, move |context| {
                let first = then(context);
                follow(context, first, next)
            }));
        }
    };
    next(context, outcome)
}

#[cfg(test)]
mod tests {
    use protocol::link::control::decode_outcome;

    use super::*;

    protocol::record! {
        struct TextReply {
            /// Any text.
            text: alloc::string::String,
        }
    }

    #[test]
    fn a_reply_over_the_limit_says_that_the_call_has_run() {
        // The outcome's tag and the text's length take five bytes.
        let errors = [MAX_REPLY - 5, MAX_REPLY - 4].map(|length| {
            let Finish::Outcome(outcome) = TextReply { text: "x".repeat(length) }.finish() else { panic!() };
            decode_outcome(&outcome).unwrap().err().map(|error| error.code)
        });
        assert_eq!(errors, [None, Some(ErrorCode::REPLY_TOO_LARGE)]);
    }
}
