//! Reaching a daemon through another Amiga, the hop, which splices our connection onto one to its peer.
//!
//! The host then makes its own handshake with that peer.

use std::time::Duration;

use protocol::link::caller::{CallEvent, CallingSession};
use protocol::link::control::Call;
use protocol::link::frame::FrameReader;
use protocol::messages::peer::Dial;
use protocol::methods::Stream;
use protocol::wire::Blob;
use protocol::{Error, ErrorCode, Method, Record, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::connect::{self, ConnectFailure, Connected, Duplex, Pipe};
use crate::config::Via;

/// A little longer than a daemon waits for a peer that is off, so that the hop is not blamed for the peer's silence.
const PEER_DIAL_TIMEOUT: Duration = Duration::from_secs(12);

/// Connects to the hop and has it dial the peer. Returns a stream that leads to the peer.
pub async fn open(via: &Via) -> Result<Pipe, ConnectFailure> {
    let Via { name, channel, peer } = via;
    let hop_failed = |error: Error| {
        let state = match error.code {
            ErrorCode::UNREACHABLE => "is down",
            ErrorCode::BUSY => "is busy",
            _ => "refuses this host",
        };
        Error { message: format!("{name}, through which {peer} is reached, {state}. {}", error.message), ..error }
            .about(name)
    };
    let paired = async { connect::pair(connect::dial(channel).await?, channel).await };
    let Connected { mut pipe, keys, .. } =
        paired.await.map_err(|failure| ConnectFailure { error: hop_failed(failure.error), ..failure })?;

    let mut caller = CallingSession::new(u64::from_be_bytes(crate::random()?));
    caller.connected(keys);
    let request = Blob(Dial { name: peer.clone() }.encode());
    caller.call(Call { method: Dial::INFO.number, request, ..Call::default() }, Stream::None)?;
    let spliced = timeout(channel.timeout + PEER_DIAL_TIMEOUT, splice(&mut *pipe.stream, &mut caller)).await;
    let outcome = spliced.unwrap_or_else(|_| Err("it does not answer".into())).map_err(|problem| {
        hop_failed(connect::unreachable(channel, &problem.to_string(), "Check that the Amiga is on, and try again"))
    })?;

    outcome.map(|()| pipe).map_err(|error| {
        let state = if error.code == ErrorCode::UNREACHABLE { format!("{peer} is down. ") } else { String::new() };
        Error { message: format!("{state}On {name}: {}", error.message), ..error }.into()
    })
}

/// Runs the dial call, then asks for the splice. The outer error is the connection's, and the inner one the daemon's.
async fn splice(
    stream: &mut dyn Duplex,
    caller: &mut CallingSession,
) -> Result<Result<()>, Box<dyn std::error::Error + Send + Sync>> {
    let mut reader = FrameReader::default();
    let mut refusal = None;
    loop {
        while let Some(outbox) = caller.outbox().filter(|outbox| !outbox.is_empty()) {
            let count = stream.write(outbox.pending()).await?;
            outbox.sent(count);
        }
        if let Some(error) = refusal {
            return Ok(Err(error));
        }
        match stream.read(reader.space()).await? {
            0 => return Err("it hung up".into()),
            count => reader.filled(count),
        }
        while let Some(frame) = reader.next_frame().map_err(|error| error.to_string())? {
            caller.handle_frame(frame, 0).map_err(|error| error.to_string())?;
        }
        while let Some((_, event)) = caller.poll_event() {
            match event {
                CallEvent::Finished(Ok(_)) => caller.ask_for_splice(),
                CallEvent::Finished(Err(error)) => {
                    caller.say_goodbye();
                    refusal = Some(error);
                }
                // The peer says nothing until it is greeted, so none of its bytes have been read.
                CallEvent::Spliced => return Ok(Ok(())),
                _ => {}
            }
        }
    }
}
