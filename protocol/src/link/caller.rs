//! The calling side of a session. It carries calls across reconnections, and never lets one run twice.
//!
//! The driver reports connections ([`CallingSession::connected`], [`CallingSession::disconnected`]), feeds in frames
//! ([`CallingSession::handle_frame`]) and starts calls. After each of those it sends what [`CallingSession::outbox`] holds and drains
//! [`CallingSession::poll_event`]. Every call ends with exactly one [`CallEvent::Finished`].

use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::vec::Vec;
use core::mem;

use super::chunk::{Chunk, ChunkLane};
use super::cipher::{ConnectionKeys, Lane};
use super::control::{
    self, Attach, Attached, Call, Cancel, Control, ControlLane, Credit, FrameTimes, Goodbye, Ping, Progress, Settle,
    Splice,
};
use super::frame::{FrameKind, LinkFrame};
use super::outbox::Outbox;
use super::{INITIAL_CREDIT, LinkError, MAX_CALLS, MAX_REPLY, MAX_REQUEST, WINDOW};
use crate::error::{Error, ErrorCode, Result};
use crate::methods::Stream;

/// How far a daemon's clock may fall behind ours, besides drift, before we suspect a restored snapshot.
const CLOCK_SLACK_MS: u64 = 2000;
/// The clocks may also drift apart by one part in this many.
const CLOCK_DRIFT_DIVISOR: u64 = 1000;
/// The credit of a cancelled call: so low that no grant lets it send again.
const CANCELLED_CREDIT: i64 = i64::MIN / 2;
/// How often a long reply may be interrupted. It restarts on each connection, so on a bad link it would never end.
const REPLY_ATTEMPTS: u32 = 5;

/// Something that happened to a call.
#[derive(Debug)]
#[non_exhaustive]
pub enum CallEvent {
    /// The next chunk of its stream. Once the chunk is consumed, [`grant`](CallingSession::grant) `cost` as new credit.
    Chunk {
        /// The chunk, still compressed.
        chunk: Chunk,
        /// The credit that it took.
        cost: u32,
    },
    /// The daemon's times for the next frame of our stream.
    Receipt(FrameTimes),
    /// How much is done, and the total if that is known.
    Progress(u64, Option<u64>),
    /// Its encoded reply, or its error.
    Finished(Result<Vec<u8>>),
    /// The daemon has joined the connection to its peer, after [`CallingSession::ask_for_splice`]. This belongs to no call.
    Spliced,
}

/// A call that has not finished.
struct PendingCall {
    call: Call,
    stream: Stream,
    /// The generation of the connection that it was last sent on; `None` while it waits to be sent.
    sent_in: Option<u32>,
    cancelled: bool,
    /// Our end of its stream. It is dropped after the last chunk, and when the connection is lost.
    lane: Option<ChunkLane>,
    /// How many more bytes of its stream may be sent. The last frame can take it below zero.
    credit: i64,
    /// How many frames of its stream the daemon has consumed.
    frames_taken: u32,
    /// Whether the last chunk of a stream from the daemon has arrived.
    stream_complete: bool,
    long_reply: Option<LongReply>,
    /// How often a connection was lost during its long reply.
    interrupted_replies: u32,
    /// A reply that overtook the end of its stream.
    early_reply: Option<Vec<u8>>,
}

impl PendingCall {
    fn has_used_up_reply_attempts(&self) -> bool {
        let attempts = if self.cancelled { 1 } else { REPLY_ATTEMPTS };
        self.interrupted_replies >= attempts
    }

    /// Whether the daemon is to send a stream, and its last chunk has not arrived.
    fn awaits_stream(&self) -> bool {
        matches!(self.stream, Stream::FromDaemon(_)) && !self.stream_complete
    }
}

/// An outcome that is too long for a control message, and arrives in reply frames.
struct LongReply {
    lane: ChunkLane,
    received: Vec<u8>,
}

/// Both clocks at one moment, in milliseconds.
#[derive(Clone, Copy)]
struct ClockReading {
    ours: u64,
    daemon: u64,
}

impl ClockReading {
    /// Whether the daemon's clock has advanced much less than ours, as it does when a snapshot is restored.
    fn daemon_fell_behind_since(self, earlier: Self) -> bool {
        let elapsed = self.ours.saturating_sub(earlier.ours);
        self.daemon.saturating_sub(earlier.daemon) + CLOCK_SLACK_MS + elapsed / CLOCK_DRIFT_DIVISOR < elapsed
    }
}

struct CallerConnection {
    keys: ConnectionKeys,
    control: ControlLane,
    outbox: Outbox,
    /// False until the daemon has shown that it knows the session. If a call were sent earlier, its fate could be
    /// unknown.
    open_for_calls: bool,
}

impl CallerConnection {
    fn send(&mut self, message: impl Into<Control>) {
        self.outbox.push(self.control.seal(&message.into()));
    }
}

/// One session with one daemon.
pub struct CallingSession {
    session: u64,
    /// The number of the current connection, from 1.
    generation: u32,
    /// The last generation that the daemon has acknowledged.
    confirmed: u32,
    last_sequence: u32,
    /// The highest sequence number of a call that the daemon has answered.
    answered: u32,
    /// The clocks when the daemon last attached.
    clocks: Option<ClockReading>,
    /// The unfinished calls, by sequence number.
    calls: BTreeMap<u32, PendingCall>,
    /// Finished calls that the daemon has yet to be told it can forget.
    settled: Vec<u32>,
    connection: Option<CallerConnection>,
    events: VecDeque<(u32, CallEvent)>,
}

impl CallingSession {
    /// Starts a session. Its id, `session`, must be random.
    pub fn new(session: u64) -> Self {
        Self {
            session,
            generation: 0,
            confirmed: 0,
            last_sequence: 0,
            answered: 0,
            clocks: None,
            calls: BTreeMap::new(),
            settled: Vec::new(),
            connection: None,
            events: VecDeque::new(),
        }
    }

    /// Starts to use a new connection, with the keys from its handshake.
    pub fn connected(&mut self, keys: ConnectionKeys) {
        self.disconnected();
        self.generation += 1;
        // `Attach` makes the daemon forget every call that is not in `waiting`, which includes these.
        self.settled.clear();
        let waiting: Vec<u32> = self.sequences_where(|pending| pending.sent_in.is_some());
        let control = ControlLane::new(&keys);
        let mut connection = CallerConnection { keys, control, outbox: Outbox::default(), open_for_calls: false };
        let Self { session, generation, confirmed, answered, .. } = *self;
        connection.send(Attach { session, generation, confirmed, answered, waiting });
        self.connection = Some(connection);
    }

    /// Records that the connection is lost. Calls wait for the next one, except that a stream from the daemon fails.
    pub fn disconnected(&mut self) {
        self.connection = None;
        for pending in self.calls.values_mut() {
            pending.lane = None;
            if pending.long_reply.take().is_some() {
                pending.interrupted_replies += 1;
            }
        }
        for sequence in self.sequences_where(PendingCall::has_used_up_reply_attempts) {
            self.finish(
                sequence,
                Err(Error::may_have_run("it has ended, but the link keeps breaking under its reply")),
            );
        }
        for sequence in self.sequences_where(|pending| pending.sent_in.is_some() && pending.awaits_stream()) {
            self.finish(sequence, Err(Error::interrupted()));
        }
    }

    /// Fails all calls, because no new connection will come. One that was never sent fails with `reason`, and any other
    /// as "may have run".
    pub fn give_up(&mut self, reason: &Error) {
        self.disconnected();
        for sequence in self.sequences_where(|_| true) {
            let was_sent = self.calls[&sequence].sent_in.is_some();
            let lost = || Error::may_have_run(&format!("the link broke before its answer came. {}", reason.message));
            self.finish(sequence, Err(if was_sent { lost() } else { reason.clone() }));
        }
    }

    /// Starts a call and returns its sequence number.
    ///
    /// `call.sequence` and `call.credit` are filled in here. A caller that sets `call.piece` paces the stream itself,
    /// so its own `credit` is kept.
    pub fn call(&mut self, mut call: Call, stream: Stream) -> Result<u32> {
        let length = call.request.0.len();
        if length > MAX_REQUEST {
            let message = format!("The parameters take {length} bytes, and the limit is {MAX_REQUEST}");
            return Err(Error::new(ErrorCode::INVALID_PARAMS, message).hint("Put long text in a file with fs_write"));
        }
        let next = self.last_sequence.checked_add(1);
        let Some(sequence) = next.filter(|_| self.calls.len() < MAX_CALLS) else {
            let message = format!("{MAX_CALLS} calls are under way already");
            return Err(Error::new(ErrorCode::BUSY, message).hint("Wait for one to end"));
        };

        self.last_sequence = sequence;
        call.sequence = sequence;
        call.credit = match stream {
            Stream::FromDaemon(_) if call.piece > 0 => call.credit.clamp(1, WINDOW),
            Stream::FromDaemon(_) => WINDOW,
            _ => 0,
        };
        let pending = PendingCall {
            call,
            stream,
            sent_in: None,
            cancelled: false,
            lane: None,
            credit: 0,
            frames_taken: 0,
            stream_complete: false,
            long_reply: None,
            interrupted_replies: 0,
            early_reply: None,
        };
        self.calls.insert(sequence, pending);
        self.send_unsent();
        Ok(sequence)
    }

    /// Whether [`send_chunk`](Self::send_chunk) would take a chunk of this call now.
    pub fn can_send_chunk(&self, sequence: u32) -> bool {
        self.calls.get(&sequence).is_some_and(|pending| pending.lane.is_some() && pending.credit > 0)
    }

    /// Sends the next chunk of a stream to the daemon, and returns the credit that it took.
    pub fn send_chunk(&mut self, sequence: u32, chunk: Chunk) -> Result<u32, LinkError> {
        let pending = self.calls.get_mut(&sequence).filter(|pending| pending.credit > 0);
        let (Some(pending), Some(connection)) = (pending, &mut self.connection) else {
            return Err(LinkError::BadMessage);
        };
        let last = chunk.last;
        let frame = pending.lane.as_mut().ok_or(LinkError::BadMessage)?.seal(chunk)?;
        let cost = frame.cost();
        pending.credit -= i64::from(cost);
        if last {
            pending.lane = None;
        }
        connection.outbox.push(frame);
        Ok(cost)
    }

    /// Lets the daemon stream more bytes. It can also change the stream's frame size and compression.
    pub fn grant(&mut self, credit: Credit) {
        if self.calls.get(&credit.sequence).is_some_and(|pending| pending.lane.is_some()) {
            self.send(credit);
        }
    }

    /// How many frames of this call's stream the daemon has consumed.
    pub fn frames_taken(&self, sequence: u32) -> u32 {
        self.calls.get(&sequence).map_or(0, |pending| pending.frames_taken)
    }

    /// Asks a call to stop. It may be too late, so it still ends with whatever outcome the daemon gives.
    pub fn cancel(&mut self, sequence: u32) {
        let Some(pending) = self.calls.get_mut(&sequence) else { return };
        pending.cancelled = true;
        pending.credit = CANCELLED_CREDIT;
        if pending.sent_in.is_none() {
            self.finish(sequence, Err(Error::cancelled()));
        } else {
            self.send(Cancel { sequence });
        }
    }

    /// Cancels a call only if it has not been sent yet.
    pub fn withdraw(&mut self, sequence: u32) {
        if self.calls.get(&sequence).is_some_and(|pending| pending.sent_in.is_none()) {
            self.cancel(sequence);
        }
    }

    /// Asks the daemon for a sign of life.
    pub fn ping(&mut self) {
        self.send(Ping {});
    }

    /// Holds new calls back until the daemon has answered a ping. After a long silence the Amiga may have rebooted,
    /// and a call sent into the dead connection could only end as "may have run".
    pub fn probe(&mut self) {
        if let Some(connection) = self.connection.as_mut().filter(|connection| connection.open_for_calls) {
            connection.open_for_calls = false;
            connection.send(Ping {});
        }
    }

    /// Whether a call was sent and has yet to finish, so that it is worth trying hard to connect again.
    pub fn is_in_doubt(&self) -> bool {
        self.calls.values().any(|pending| pending.sent_in.is_some())
    }

    /// Ends the session, so that the daemon can forget it. Afterwards, only send what is in the outbox.
    pub fn say_goodbye(&mut self) {
        self.send(Goodbye {});
    }

    /// Ends the session, to talk to the peer that it has dialled. Send nothing more until [`CallEvent::Spliced`].
    pub fn ask_for_splice(&mut self) {
        self.send(Splice {});
    }

    /// Whether any call has yet to finish.
    pub fn is_busy(&self) -> bool {
        !self.calls.is_empty()
    }

    /// What to send, while there is a connection.
    pub fn outbox(&mut self) -> Option<&mut Outbox> {
        self.connection.as_mut().map(|connection| &mut connection.outbox)
    }

    /// The next event, with the sequence number of its call.
    pub fn poll_event(&mut self) -> Option<(u32, CallEvent)> {
        self.events.pop_front()
    }

    /// Handles a frame from the daemon. `now_ms` is any monotonic clock. After an error, drop the connection.
    pub fn handle_frame(&mut self, frame: LinkFrame, now_ms: u64) -> Result<(), LinkError> {
        let connection = self.connection.as_mut().ok_or(LinkError::BadMessage)?;
        match frame.kind() {
            FrameKind::Data | FrameKind::ClearData => self.handle_data(frame)?,
            FrameKind::Reply => self.handle_reply_part(frame)?,
            FrameKind::Control => match connection.control.open(frame)? {
                Control::Attached(attached) => self.handle_attached(&attached, now_ms),
                Control::Reply(reply) => self.handle_outcome(reply.sequence, &reply.outcome.0)?,
                Control::Credit(credit) => self.handle_credit(credit),
                Control::Progress(Progress { sequence, done, total }) => {
                    self.events.push_back((sequence, CallEvent::Progress(done, total)));
                }
                Control::Pong(_) => self.open_for_calls(),
                Control::Splice(_) => self.events.push_back((0, CallEvent::Spliced)),
                _ => return Err(LinkError::BadMessage),
            },
        }
        Ok(())
    }

    fn handle_credit(&mut self, credit: Credit) {
        if let Some(pending) = self.calls.get_mut(&credit.sequence)
            && matches!(pending.stream, Stream::ToDaemon(_))
        {
            pending.credit += i64::from(credit.bytes);
            pending.frames_taken = pending.frames_taken.saturating_add(1);
            if let Some(receipt) = credit.receipt {
                self.events.push_back((credit.sequence, CallEvent::Receipt(receipt)));
            }
        }
    }

    /// Decides what becomes of each call that was sent on an earlier connection: it waits, is sent again, or fails.
    fn handle_attached(&mut self, attached: &Attached, now_ms: u64) {
        let clocks = ClockReading { ours: now_ms, daemon: attached.clock };
        let clock_fell_behind = self.clocks.is_some_and(|earlier| clocks.daemon_fell_behind_since(earlier));
        self.clocks = Some(clocks);
        self.confirmed = self.generation;

        let generation = self.generation;
        for sequence in self.sequences_where(|pending| pending.sent_in.is_some_and(|sent_in| sent_in < generation)) {
            let Some(pending) = self.calls.get_mut(&sequence) else { continue };
            let arrived = sequence <= attached.highest;
            let is_forgotten = pending.sent_in < Some(attached.since);
            if is_forgotten || (clock_fell_behind && !arrived) {
                let reason = "the daemon was restarted or put back to a snapshot before its answer came";
                self.finish(sequence, Err(Error::may_have_run(reason)));
            } else if arrived {
                if pending.cancelled {
                    self.send(Cancel { sequence });
                }
            } else if pending.cancelled {
                self.finish(sequence, Err(Error::cancelled()));
            } else if pending.stream == Stream::None {
                // It never arrived, so it is safe to send again.
                pending.sent_in = None;
            } else {
                self.finish(sequence, Err(Error::interrupted()));
            }
        }
        self.open_for_calls();
    }

    /// Sends the calls that were held back, if the daemon has acknowledged this connection.
    fn open_for_calls(&mut self) {
        if self.confirmed == self.generation
            && let Some(connection) = &mut self.connection
        {
            connection.open_for_calls = true;
        }
        self.send_unsent();
    }

    fn handle_data(&mut self, frame: LinkFrame) -> Result<(), LinkError> {
        let sequence = frame.call();
        let cost = frame.cost();
        // The call may have finished already, since an error overtakes its chunks.
        let Some(pending) = self.calls.get_mut(&sequence) else { return Ok(()) };
        let lane = pending.lane.as_mut().filter(|_| matches!(pending.stream, Stream::FromDaemon(_)));
        let chunk = lane.ok_or(LinkError::BadMessage)?.open(frame)?;
        let mut reply = None;
        if chunk.last {
            pending.lane = None;
            pending.stream_complete = true;
            reply = pending.early_reply.take();
        }
        self.events.push_back((sequence, CallEvent::Chunk { chunk, cost }));
        if let Some(reply) = reply {
            self.finish(sequence, Ok(reply));
        }
        Ok(())
    }

    fn handle_reply_part(&mut self, frame: LinkFrame) -> Result<(), LinkError> {
        let sequence = frame.call();
        let (Some(pending), Some(connection)) = (self.calls.get_mut(&sequence), &self.connection) else {
            return Ok(());
        };
        let LongReply { lane, received: outcome } = pending.long_reply.get_or_insert_with(|| LongReply {
            lane: ChunkLane::receiving(&connection.keys, Lane::Reply(sequence), false),
            received: Vec::new(),
        });
        let chunk = super::codec::decompress_chunk(lane.open(frame)?)?;
        if outcome.len() + chunk.data().len() > MAX_REPLY {
            return Err(LinkError::BadFrame);
        }
        outcome.extend_from_slice(chunk.data());
        if chunk.last {
            let outcome = mem::take(outcome);
            self.handle_outcome(sequence, &outcome)?;
            // Acknowledge at once, so that the daemon does not keep a long reply until the next call.
            let settled = mem::take(&mut self.settled);
            self.send(Settle { settled });
        }
        Ok(())
    }

    fn handle_outcome(&mut self, sequence: u32, outcome: &[u8]) -> Result<(), LinkError> {
        let outcome = control::decode_outcome(outcome)?;
        self.answered = self.answered.max(sequence);
        let Some(pending) = self.calls.get_mut(&sequence) else { return Ok(()) };
        match outcome {
            Ok(reply) if pending.awaits_stream() => {
                pending.early_reply = Some(reply);
            }
            outcome => self.finish(sequence, outcome),
        }
        Ok(())
    }

    fn finish(&mut self, sequence: u32, outcome: Result<Vec<u8>>) {
        let pending = self.calls.remove(&sequence);
        if pending.is_some_and(|pending| pending.sent_in.is_some()) {
            self.settled.push(sequence);
        }
        self.events.push_back((sequence, CallEvent::Finished(outcome)));
    }

    fn send_unsent(&mut self) {
        let Some(connection) = self.connection.as_mut().filter(|connection| connection.open_for_calls) else { return };
        for (&sequence, pending) in self.calls.iter_mut().filter(|(_, pending)| pending.sent_in.is_none()) {
            connection.send(Call { settled: mem::take(&mut self.settled), ..pending.call.clone() });
            pending.sent_in = Some(self.generation);
            let lane = Lane::Stream(sequence);
            pending.lane = match pending.stream {
                Stream::None => None,
                Stream::ToDaemon(_) => Some(ChunkLane::sending(&connection.keys, lane, pending.call.clear)),
                Stream::FromDaemon(_) => Some(ChunkLane::receiving(&connection.keys, lane, pending.call.clear)),
            };
            pending.credit = if matches!(pending.stream, Stream::ToDaemon(_)) { INITIAL_CREDIT.into() } else { 0 };
        }
    }

    fn send(&mut self, message: impl Into<Control>) {
        if let Some(connection) = &mut self.connection {
            connection.send(message);
        }
    }

    fn sequences_where(&self, wanted: impl Fn(&PendingCall) -> bool) -> Vec<u32> {
        self.calls.iter().filter(|(_, pending)| wanted(pending)).map(|(sequence, _)| *sequence).collect()
    }
}
