//! A connection to another daemon, with one call at a time. It never reconnects, so no call runs twice.

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::link::LinkError;
use protocol::link::caller::{CallEvent, CallingSession};
use protocol::link::choice::CodecChooser;
use protocol::link::chunk::Chunk;
use protocol::link::codec::{self, AMIGA_CODECS, Codec};
use protocol::link::control::{Call, Credit};
use protocol::link::frame::FrameReader;
use protocol::link::handshake::{self, Initiator};
use protocol::link::stream::{Activity, ChunkReceiver, ChunkSender, Clock};
use protocol::methods::Stream;
use protocol::wire::Blob;
use protocol::{Error, ErrorCode, MethodInfo, Result};

use super::Callee;
use super::meter::Meter;
use crate::base::limits;
use crate::platform::{Address, NetError};
use crate::runtime::tables::handle::SocketHandle;
use crate::runtime::tables::lines::{PeerLineEnding, PeerLineStage};
use crate::runtime::worker::Context;
use crate::runtime::worker::handshake::fresh_random;
use crate::runtime::worker::local_stream::ChunkStream;

/// How often a waiting worker checks whether it should stop.
const BREAK_POLL_MS: u64 = 250;
/// How long the peer may be silent before it is pinged.
const PING_AFTER_MS: u64 = 10_000;
/// The codec for long replies, and for streams with a peer that gives no receipts.
const FIXED_CODEC: Codec = Codec::LZ4;

/// The error for a peer that cannot be reached.
pub fn unreachable(name: &str, endpoint: Address, problem: &str) -> Error {
    Error::new(ErrorCode::UNREACHABLE, format!("Cannot reach {name} at {endpoint}: {problem}"))
        .about(name)
        .hint(format!("Check that {name} is on, that MCPd runs there, and its endpoint in peer_list"))
}

/// Why a connection has ended, as the `problem` for [`unreachable()`].
pub fn describe(ending: PeerLineEnding) -> String {
    match ending {
        PeerLineEnding::NoStack => "this Amiga has no TCP/IP stack running".into(),
        PeerLineEnding::NotConnected(NetError::Refused) => "nothing listens there".into(),
        PeerLineEnding::NotConnected(NetError::NoRoute) => "there is no route to it, or it is off".into(),
        PeerLineEnding::NotConnected(error) => format!("the TCP/IP stack says {error:?}"),
        PeerLineEnding::Closed => "it hung up".into(),
    }
}

/// The calling side of a connection to a peer. The hub owns the socket, and this runs the protocol in a worker.
pub struct PeerClient {
    name: String,
    endpoint: Address,
    /// The hub's TCP connection.
    line: SocketHandle,
    caller: CallingSession,
    /// The handshake while it is under way, with the bytes of the peer's answer so far.
    pending_handshake: Option<(Initiator, Vec<u8>)>,
    /// The first handshake message, until it has been sent.
    hello: Option<Vec<u8>>,
    reader: FrameReader,
    /// The two ends for the current call's stream, of which it uses one at most.
    sender: ChunkSender,
    receiver: ChunkReceiver,
    /// Whether the peer gives the receipts by which a codec is chosen.
    gives_receipts: bool,
    /// When the request to attach the session left, until it is answered.
    asked_at_us: Option<u32>,
    /// How long that answer took.
    round_trip_us: Option<u32>,
    stage: PeerLineStage,
    silent_since_ms: u64,
    has_pinged: bool,
    /// The number of the current call.
    sequence: u32,
    /// The received chunks of the current call, each with the credit to return to the peer once it is taken.
    chunks: VecDeque<(Chunk, u32)>,
    /// The current call's encoded reply or error, once it has ended.
    outcome: Option<Result<Vec<u8>>>,
    /// Whether the handshake succeeded.
    pub was_paired: bool,
    /// Why the connection was given up.
    pub broken: Option<Error>,
    pub meter: Meter,
}

impl PeerClient {
    /// Starts connecting, and returns at once. A failure to connect is reported by the first call.
    pub fn dial(context: &mut Context<'_>, callee: &Callee) -> Result<Self> {
        context.need_memory(limits::TRANSFER_BUDGET)?;
        let (initiator, hello) = Initiator::start(&callee.key, fresh_random(context)?)?;
        let random = fresh_random(context)?;
        let session = u64::from_be_bytes(core::array::from_fn(|index| random[index]));
        let endpoint = callee.endpoint;
        let line = context.tables(move |tables| tables.lines.open(endpoint))?;
        let client = Self::new(callee.name.clone(), endpoint, line, session, context.os.uptime_ms());
        Ok(Self { pending_handshake: Some((initiator, Vec::new())), hello: Some(hello), ..client })
    }

    /// A client on a line that is still connecting, with no handshake begun.
    fn new(name: String, endpoint: Address, line: SocketHandle, session: u64, now_ms: u64) -> Self {
        Self {
            name,
            endpoint,
            line,
            caller: CallingSession::new(session),
            pending_handshake: None,
            hello: None,
            reader: FrameReader::default(),
            sender: ChunkSender::new(codec::encode, FIXED_CODEC, None),
            receiver: ChunkReceiver::default(),
            gives_receipts: false,
            asked_at_us: None,
            round_trip_us: None,
            stage: PeerLineStage::Connecting,
            silent_since_ms: now_ms,
            has_pinged: false,
            sequence: 0,
            chunks: VecDeque::new(),
            outcome: None,
            was_paired: false,
            broken: None,
            meter: Meter::default(),
        }
    }

    /// The id of the hub's TCP connection.
    pub fn line(&self) -> u32 {
        self.line.id()
    }

    /// Starts a call. The previous one must have ended.
    pub fn start(&mut self, method: &MethodInfo, request: Vec<u8>, confirmed: bool) -> Result<()> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        let round_trip_us = self.round_trip_us.unwrap_or(0);
        let chooses = self.gives_receipts && matches!(method.traits.stream, Stream::ToDaemon(_));
        let chooser = chooses.then(|| CodecChooser::new(AMIGA_CODECS, false, round_trip_us));
        self.sender = ChunkSender::new(codec::encode, FIXED_CODEC, chooser);
        self.receiver = ChunkReceiver::default();
        let call = Call {
            method: method.number,
            request: Blob(request),
            packing: FIXED_CODEC,
            round_trip_us: matches!(method.traits.stream, Stream::FromDaemon(_)).then_some(round_trip_us),
            confirmed,
            client: "another Amiga".into(),
            target: self.name.clone(),
            ..Call::default()
        };
        self.sequence = self.caller.call(call, method.traits.stream)?;
        self.chunks.clear();
        self.outcome = None;
        Ok(())
    }

    /// Sends a chunk of the call's stream. If the call has already ended, it drops the chunk and returns the call's
    /// error, if any.
    pub fn send(&mut self, context: &mut Context<'_>, chunk: Chunk) -> Result<()> {
        let os = context.os;
        let clock = &|| os.uptime_us();
        let length = chunk.data().len() as u64;
        self.sender.load(chunk, clock);
        while !self.sender.is_empty() {
            self.wait_until(context, &|client| {
                client.caller.can_send_chunk(client.sequence) && client.sender.may_send()
            });
            if let Some(outcome) = &self.outcome {
                return outcome.clone().map(drop);
            }
            let sent = self.sender.next_part(0, clock).and_then(|part| self.caller.send_chunk(self.sequence, part));
            sent.map_err(|error| self.give_up_on_link_error(error))?;
            self.sender.sent(clock);
            // Pass the frame on now, so that the line need not wait for the next chunk to be read.
            self.exchange_with_hub(context, None);
        }
        self.meter.done += length;
        Ok(())
    }

    /// The next chunk of the call's stream. Do not call it again after the last.
    pub fn receive(&mut self, context: &mut Context<'_>) -> Result<Chunk> {
        let os = context.os;
        let clock = &|| os.uptime_us();
        self.receiver.finish(Activity::File, clock);
        self.wait_until(context, &|client| !client.chunks.is_empty());
        self.receiver.finish(Activity::Waiting, clock);
        let Some((chunk, cost)) = self.chunks.pop_front() else {
            return Err(self.outcome.clone().and_then(Result::err).unwrap_or_else(Error::interrupted));
        };
        // No call asks for `piece`, so each frame is a whole chunk.
        let accepted = self.receiver.accept(chunk, clock).and_then(|chunk| chunk.ok_or(LinkError::BadFrame));
        let chunk = accepted.map_err(|error| self.give_up_on_link_error(error))?;
        let receipt = Some(self.receiver.receipt());
        self.caller.grant(Credit { sequence: self.sequence, bytes: cost, receipt, ..Credit::default() });
        self.meter.done += chunk.data().len() as u64;
        Ok(chunk)
    }

    /// Waits for the call's encoded reply.
    pub fn finish(&mut self, context: &mut Context<'_>) -> Result<Vec<u8>> {
        self.wait_until(context, &|_| false);
        self.outcome.take().unwrap_or_else(|| Err(Error::interrupted()))
    }

    /// Cancels a call whose stream this side cannot continue, and waits for it to end.
    pub fn abandon(&mut self, context: &mut Context<'_>) {
        self.caller.cancel(self.sequence);
        let _ = self.finish(context);
    }

    /// Returns the call's outcome without waiting. If there is none yet, the outer error is the number of milliseconds
    /// after which to poll again, unless data arrives sooner.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Result<Result<Vec<u8>>, u64> {
        while self.outcome.is_none() {
            if !self.exchange_with_hub(context, None) {
                break;
            }
        }
        self.outcome.take().ok_or_else(|| self.silence_deadline_ms().saturating_sub(context.os.uptime_ms()))
    }

    /// Cancels any call that is still under way, and says goodbye so that the peer can forget the session.
    pub fn hang_up(&mut self, context: &mut Context<'_>) {
        self.caller.cancel(self.sequence);
        self.caller.say_goodbye();
        self.exchange_with_hub(context, None);
    }

    /// Waits until `is_ready`, the call has ended or the connection is given up.
    fn wait_until(&mut self, context: &mut Context<'_>, is_ready: &dyn Fn(&Self) -> bool) {
        // The time that this side spent on other things does not count as the peer's silence.
        self.silent_since_ms = context.os.uptime_ms();
        loop {
            if let Err(stop) = self.meter.check(context) {
                self.give_up(stop);
            }
            let is_waiting = |client: &Self| client.outcome.is_none() && client.broken.is_none() && !is_ready(client);
            let wake_ms = is_waiting(self).then(|| context.os.uptime_ms() + BREAK_POLL_MS);
            self.exchange_with_hub(context, wake_ms);
            if !is_waiting(self) {
                return;
            }
        }
    }

    /// Gives the hub the bytes to send and handles those received. Returns whether there may be more to do. With
    /// `wake_ms`, it sleeps if nothing has arrived, until that uptime at the latest.
    fn exchange_with_hub(&mut self, context: &mut Context<'_>, wake_ms: Option<u64>) -> bool {
        if self.broken.is_some() {
            return false;
        }
        let mut unsent: Vec<Vec<u8>> = self.hello.take().into_iter().collect();
        while let Some(outbox) = self.caller.outbox().filter(|outbox| !outbox.is_empty()) {
            let bytes = outbox.pending().to_vec();
            outbox.sent(bytes.len());
            unsent.push(bytes);
        }

        let os = context.os;
        let clock = &|| os.uptime_us();
        if !unsent.is_empty() && self.expects_prompt_answer() {
            self.asked_at_us.get_or_insert_with(clock);
        }

        let id = self.line.id();
        let news = context.tables(move |tables| tables.lines.exchange(id, unsent, wake_ms));
        let now_ms = context.os.uptime_ms();
        if news.is_empty {
            if wake_ms.is_some() {
                context.sleep_until_woken();
            }
            return self.handle_silence(now_ms);
        }

        self.stage = news.stage;
        self.silent_since_ms = now_ms;
        self.has_pinged = false;
        if !news.pieces.is_empty() {
            self.note_answer(clock);
        }
        self.receiver.finish(Activity::Waiting, clock);
        let handled = news.pieces.iter().try_for_each(|piece| self.handle_bytes(piece, now_ms));
        self.receiver.finish(Activity::Cipher, clock);
        self.collect_events();
        match (handled, news.stage) {
            (Err(error), _) => self.give_up(error),
            (Ok(()), PeerLineStage::Ended(ending)) => self.give_up(self.unreachable(&describe(ending))),
            _ => {}
        }
        true
    }

    /// Whether the handshake is over and the session is being attached, which the peer's hub answers at once.
    fn expects_prompt_answer(&self) -> bool {
        self.was_paired && self.round_trip_us.is_none()
    }

    fn note_answer(&mut self, clock: Clock<'_>) {
        if let Some(asked_at_us) = self.asked_at_us.take() {
            self.round_trip_us = Some(clock().wrapping_sub(asked_at_us));
        }
    }

    /// The uptime at which a peer that stays silent is pinged or given up.
    fn silence_deadline_ms(&self) -> u64 {
        let timeout_ms = match self.stage {
            PeerLineStage::Connecting => limits::CONNECT_MS,
            _ if self.has_pinged => limits::PEER_SILENCE_MS,
            _ => PING_AFTER_MS,
        };
        self.silent_since_ms + timeout_ms
    }

    /// Pings or gives up a peer that has been silent for too long. Returns whether it did either.
    fn handle_silence(&mut self, now_ms: u64) -> bool {
        if now_ms < self.silence_deadline_ms() {
            return false;
        }
        if self.stage == PeerLineStage::Connecting || self.has_pinged {
            self.give_up(self.unreachable("it does not answer"));
        }
        self.has_pinged = true;
        self.caller.ping();
        true
    }

    /// Handles bytes from the peer: first its handshake answer, and then frames.
    fn handle_bytes(&mut self, mut bytes: &[u8], now_ms: u64) -> Result<()> {
        if let Some((initiator, mut answer)) = self.pending_handshake.take() {
            // A daemon says nothing after its answer until it has heard from us again.
            answer.extend_from_slice(bytes);
            match answer.first_chunk().map(handshake::message_length) {
                Some(Err(_)) => return Err(self.unreachable("another kind of server answers there")),
                Some(Ok(length)) if answer.len() >= length => {
                    let (keys, welcome) =
                        initiator.finish(&answer[..length]).map_err(|error| self.handshake_error(error))?;
                    self.caller.connected(keys);
                    self.was_paired = true;
                    self.gives_receipts = welcome.gives_receipts;
                }
                _ => self.pending_handshake = Some((initiator, answer)),
            }
            return Ok(());
        }

        while !bytes.is_empty() {
            let space = self.reader.space();
            let count = space.len().min(bytes.len());
            space[..count].copy_from_slice(&bytes[..count]);
            self.reader.filled(count);
            bytes = &bytes[count..];
            self.handle_frames(now_ms).map_err(|error| self.unreachable(&format!("{error}")))?;
        }
        Ok(())
    }

    fn handle_frames(&mut self, now_ms: u64) -> Result<(), LinkError> {
        while let Some(frame) = self.reader.next_frame()? {
            self.caller.handle_frame(frame, now_ms)?;
        }
        Ok(())
    }

    /// Moves the current call's chunks and outcome from the protocol state into `self`.
    fn collect_events(&mut self) {
        while let Some((sequence, event)) = self.caller.poll_event() {
            match event {
                _ if sequence != self.sequence => {}
                CallEvent::Chunk { chunk, cost } => self.chunks.push_back((chunk, cost)),
                CallEvent::Receipt(receipt) => self.sender.received(&receipt),
                CallEvent::Finished(Err(error)) if self.broken.is_none() => {
                    self.outcome = Some(Err(self.peer_error(error)))
                }
                CallEvent::Finished(outcome) => self.outcome = Some(outcome),
                _ => {}
            }
        }
    }

    /// Marks the connection as broken. Nothing is sent, so the peer keeps what it has of a file for the next attempt.
    fn give_up(&mut self, reason: Error) {
        self.caller.give_up(&reason);
        self.broken.get_or_insert(reason);
        self.collect_events();
    }

    fn give_up_on_link_error(&mut self, error: LinkError) -> Error {
        let error = self.unreachable(&format!("{error}"));
        self.give_up(error.clone());
        error
    }

    fn unreachable(&self, problem: &str) -> Error {
        unreachable(&self.name, self.endpoint, problem)
    }

    /// Adds the peer's name to an error that it has returned.
    fn peer_error(&self, error: Error) -> Error {
        Error { message: format!("On {}: {}", self.name, error.message), ..error }
    }

    /// The error for a failed handshake, with a hint about pairing if the key was refused.
    fn handshake_error(&self, error: Error) -> Error {
        let hint = format!("Run `MCPd --pair KEY` on {} with the key that peer_add was given", self.name);
        let error = if error.code == ErrorCode::DENIED { error.hint(hint) } else { error };
        self.peer_error(error).about(&self.name)
    }
}

/// The stream of the call that has been started.
impl ChunkStream for PeerClient {
    fn read(&mut self, context: &mut Context<'_>) -> Result<Chunk> {
        // Only this error makes a handler keep what it has for the next attempt.
        self.receive(context).map_err(|error| if self.broken.is_some() { Error::interrupted() } else { error })
    }

    fn write(&mut self, context: &mut Context<'_>, chunk: Chunk) -> Result<()> {
        self.send(context, chunk)
    }
}

#[cfg(test)]
mod tests {
    use core::net::Ipv4Addr;

    use super::*;
    use crate::runtime::tables::lines::PeerLines;

    /// A client that has heard nothing since 1000 ms.
    fn silent(stage: PeerLineStage) -> PeerClient {
        let endpoint = Address::new(Ipv4Addr::LOCALHOST, 1);
        let line = PeerLines::default().open(endpoint).unwrap();
        PeerClient { stage, ..PeerClient::new("attic".into(), endpoint, line, 1, 1000) }
    }

    #[test]
    fn a_peer_may_be_silent_for_10_seconds_while_it_connects_and_for_30_afterwards() {
        for (stage, limit_ms) in [(PeerLineStage::Connecting, 10_000), (PeerLineStage::Open, 30_000)] {
            let mut client = silent(stage);
            let given_up_ms = (1000..60_000).find(|now_ms| client.handle_silence(*now_ms) && client.broken.is_some());
            assert_eq!((given_up_ms, client.broken.unwrap().code), (Some(1000 + limit_ms), ErrorCode::UNREACHABLE));
        }
    }
}
