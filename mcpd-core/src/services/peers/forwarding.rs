//! Forwarding a call to a peer.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use protocol::methods::Stream;
use protocol::{Error, MethodInfo, Result};

use super::client::PeerClient;
use crate::runtime::worker::{Awaited, Context, Finish};

/// Acts as the method's handler does, but runs the call on a peer.
pub fn forward(
    context: &mut Context<'_>,
    peer: &str,
    method: &'static MethodInfo,
    request: Vec<u8>,
    confirmed: bool,
) -> Finish {
    context.leave_queue();
    let dialled = super::callee(context, peer).and_then(|callee| PeerClient::dial(context, &callee));
    let mut client = match dialled {
        Ok(client) => Box::new(client),
        Err(error) => return Finish::failure(&error),
    };
    if let Err(error) = client.start(method, request, confirmed) {
        return hang_up_and_finish(context, client, Err(error));
    }
    if method.traits.stream == Stream::None {
        return await_outcome(context, client);
    }
    let outcome = stream(context, &mut client, method.traits.stream);
    hang_up_and_finish(context, client, outcome)
}

/// Waits for the peer's reply without holding a worker.
fn await_outcome(context: &mut Context<'_>, mut client: Box<PeerClient>) -> Finish {
    // An `Err` from `poll` is no failure: the reply has not come yet, and it says how long to wait.
    let polled = client.poll(context);
    match (polled, context.check_abort()) {
        (Ok(outcome), _) => hang_up_and_finish(context, client, outcome),
        (Err(_), Err(stop)) => {
            let message = format!("{}, but the peer may have run it", stop.message);
            hang_up_and_finish(context, client, Err(Error { message, ..stop }.hint("Check its effect there")))
        }
        (Err(timeout_ms), Ok(())) => {
            let awaited = Awaited::Line(client.line());
            Finish::Wait { awaited, timeout_ms, then: Box::new(|context| await_outcome(context, client)) }
        }
    }
}

/// Relays the call's stream between the caller and the peer, and returns the peer's encoded reply.
fn stream(context: &mut Context<'_>, client: &mut PeerClient, stream: Stream) -> Result<Vec<u8>> {
    let is_upload = matches!(stream, Stream::ToDaemon(_));
    loop {
        let chunk = if is_upload { context.receive_chunk()? } else { client.receive(context)? };
        let last = chunk.last;
        if is_upload {
            client.send(context, chunk)?;
        } else {
            context.send_chunk(chunk)?;
        }
        if last {
            return client.finish(context);
        }
    }
}

fn hang_up_and_finish(context: &mut Context<'_>, mut client: Box<PeerClient>, outcome: Result<Vec<u8>>) -> Finish {
    client.hang_up(context);
    match outcome {
        Ok(reply) => Finish::reply(reply),
        Err(error) => Finish::failure(&error),
    }
}
