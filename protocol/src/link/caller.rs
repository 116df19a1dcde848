//! The calling side of a session, in which nothing runs twice.
//!
//! The driver reports connections ([`Caller::connected`], [`Caller::disconnected`]), feeds in frames
//! ([`Caller::handle_frame`]) and starts calls. After each of those it sends what [`Caller::outbox`] holds and drains
//! [`Caller::poll_event`]. Every call ends with exactly one [`Event::Finished`].

use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::vec::Vec;
use core::mem;

use super::chunk::{Chunk, ChunkLane};
use super::cipher::{Keys, Lane};
use super::control::{
    self, Attach, Attached, Call, Cancel, Control, ControlLane, Credit, Goodbye, Ping, Settle, Splice,
};
use super::frame::{Frame, Kind};
use super::outbox::Outbox;
use super::{INITIAL_CREDIT, LinkError, MAX_CALLS, MAX_REPLY, MAX_REQUEST, WINDOW};
use crate::error::{Error, ErrorCode, Result};
use crate::methods::Stream;

/// How far a daemon's clock may fall behind ours, besides drift, before we suspect a restored snapshot.
const CLOCK_SLACK_MS: u64 = 2000;
/// A long reply starts again on each connection, so on a bad enough link it would never end.
const REPLY_ATTEMPTS: u32 = 5;

/// Something that happened to a call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The next chunk of its stream. Give `cost` back with [`Caller::grant`] once the chunk is used.
    Chunk {
        /// The chunk, still packed.
        chunk: Chunk,
        /// The credit that it took.
        cost: u32,
    },
    /// This much is done, of a total that may be unknown.
    Progress(u64, Option<u64>),
    /// Its encoded reply, or its error.
    Finished(Result<Vec<u8>>),
    /// The daemon has done as [`Caller::ask_for_splice`] asked. It belongs to no call.
    Spliced,
}

struct Pending {
    call: Call,
    stream: Stream,
    /// The generation of the connection that it was last sent on.
    sent_in: Option<u32>,
    cancelled: bool,
    /// The open end of its stream; gone after the last chunk, and with the connection.
    lane: Option<ChunkLane>,
    credit: i64,
    frames_taken: u32,
    stream_complete: bool,
    long_reply: Option<(ChunkLane, Vec<u8>)>,
    cut_replies: u32,
    /// A reply that overtook the end of its stream.
    early_reply: Option<Vec<u8>>,
}

struct Connection {
    keys: Keys,
    control: ControlLane,
    outbox: Outbox,
    /// False until the daemon has shown that it knows the session. A call sent before that could only be in doubt.
    open_for_calls: bool,
}

impl Connection {
    fn send(&mut self, message: impl Into<Control>) {
        self.outbox.push(self.control.seal(&message.into()));
    }
}

/// One session with one daemon.
pub struct Caller {
    session: u64,
    generation: u32,
    confirmed: u32,
    last_sequence: u32,
    answered: u32,
    /// Our clock and the daemon's when it last attached.
    clocks: Option<(u64, u64)>,
    calls: BTreeMap<u32, Pending>,
    settled: Vec<u32>,
    connection: Option<Connection>,
    events: VecDeque<(u32, Event)>,
}

impl Caller {
    /// `session` must be random.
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

    /// A handshake has produced these keys.
    pub fn connected(&mut self, keys: Keys) {
        self.disconnected();
        self.generation += 1;
        self.settled.clear();
        let waiting: Vec<u32> = self.sequences_where(|pending| pending.sent_in.is_some());
        let (control, outbox) = (ControlLane::new(&keys), Outbox::default());
        let mut connection = Connection { keys, control, outbox, open_for_calls: false };
        let Self { session, generation, confirmed, answered, .. } = *self;
        connection.send(Attach { session, generation, confirmed, answered, waiting });
        self.connection = Some(connection);
    }

    /// The connection is gone. Calls wait for the next one, but a stream from the daemon cannot.
    pub fn disconnected(&mut self) {
        self.connection = None;
        for pending in self.calls.values_mut() {
            pending.lane = None;
            pending.cut_replies += u32::from(pending.long_reply.take().is_some());
        }
        for sequence in self.sequences_where(|it| it.cut_replies >= if it.cancelled { 1 } else { REPLY_ATTEMPTS }) {
            self.finish(
                sequence,
                Err(Error::may_have_run("it has ended, but the link keeps breaking under its reply")),
            );
        }
        let is_cut = |it: &Pending| it.sent_in.is_some() && matches!(it.stream, Stream::FromDaemon(_));
        for sequence in self.sequences_where(|pending| is_cut(pending) && !pending.stream_complete) {
            self.finish(sequence, Err(Error::interrupted()));
        }
    }

    /// No connection is coming. A call that was never sent fails with `reason`; any other may have run.
    pub fn give_up(&mut self, reason: &Error) {
        self.disconnected();
        for sequence in self.sequences_where(|_| true) {
            let was_sent = self.calls[&sequence].sent_in.is_some();
            let lost = || Error::may_have_run(&format!("the link broke before its answer came. {}", reason.message));
            self.finish(sequence, Err(if was_sent { lost() } else { reason.clone() }));
        }
    }

    /// Starts a call and returns its sequence number. The fields of `call` that steer the link are filled in here,
    /// but a caller that names a `piece` keeps its own pace, and so its own first `credit`.
    pub fn call(&mut self, mut call: Call, stream: Stream) -> Result<u32> {
        let length = call.request.0.len();
        if length > MAX_REQUEST {
            let message = format!("The parameters take {length} bytes, and the limit is {MAX_REQUEST}");
            return Err(Error::new(ErrorCode::INVALID_PARAMS, message).hint("Put long text in a file with fs_write"));
        }
        let next = self.last_sequence.checked_add(1).filter(|_| self.calls.len() < MAX_CALLS);
        self.last_sequence = next.ok_or_else(|| {
            Error::new(ErrorCode::BUSY, format!("{MAX_CALLS} calls are under way already")).hint("Wait for one to end")
        })?;
        call.sequence = self.last_sequence;
        call.credit = match stream {
            Stream::FromDaemon(_) if call.piece > 0 => call.credit.clamp(1, WINDOW),
            Stream::FromDaemon(_) => WINDOW,
            _ => 0,
        };
        let pending = Pending {
            call,
            stream,
            sent_in: None,
            cancelled: false,
            lane: None,
            credit: 0,
            frames_taken: 0,
            stream_complete: false,
            long_reply: None,
            cut_replies: 0,
            early_reply: None,
        };
        self.calls.insert(self.last_sequence, pending);
        self.send_unsent();
        Ok(self.last_sequence)
    }

    /// Whether [`send_chunk`](Self::send_chunk) would take a chunk of this call now.
    pub fn can_send_chunk(&self, sequence: u32) -> bool {
        self.calls.get(&sequence).is_some_and(|pending| pending.lane.is_some() && pending.credit > 0)
    }

    /// Sends the next chunk of a stream to the daemon, and returns the credit that it took.
    pub fn send_chunk(&mut self, sequence: u32, chunk: Chunk) -> Result<u32, LinkError> {
        let pending = self.calls.get_mut(&sequence).filter(|pending| pending.credit > 0);
        let (pending, connection) = pending.zip(self.connection.as_mut()).ok_or(LinkError::BadMessage)?;
        let last = chunk.last;
        let frame = pending.lane.as_mut().ok_or(LinkError::BadMessage)?.seal(chunk)?;
        let cost = frame.cost();
        pending.credit -= i64::from(cost);
        pending.lane.take_if(|_| last);
        connection.outbox.push(frame);
        Ok(cost)
    }

    /// Lets the daemon stream this many more bytes.
    pub fn grant(&mut self, sequence: u32, bytes: u32) {
        self.grant_with(Credit { sequence, bytes, ..Credit::default() });
    }

    /// The same, with a say in how they are sent.
    pub fn grant_with(&mut self, credit: Credit) {
        if self.calls.get(&credit.sequence).is_some_and(|pending| pending.lane.is_some()) {
            self.send(credit);
        }
    }

    /// How many frames of its stream the daemon has taken.
    pub fn frames_taken(&self, sequence: u32) -> u32 {
        self.calls.get(&sequence).map_or(0, |pending| pending.frames_taken)
    }

    /// Asks a call to stop. It may be too late, so it still ends with whatever outcome the daemon gives.
    pub fn cancel(&mut self, sequence: u32) {
        let Some(pending) = self.calls.get_mut(&sequence) else { return };
        (pending.cancelled, pending.credit) = (true, i64::MIN / 2);
        if pending.sent_in.is_none() {
            self.finish(sequence, Err(Error::cancelled()));
        } else {
            self.send(Cancel { sequence });
        }
    }

    /// Ends a call that has not been sent. One that has is left to finish.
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

    /// Lets the daemon forget the session. Nothing but sending the outbox may follow.
    pub fn say_goodbye(&mut self) {
        self.send(Goodbye {});
    }

    /// Ends the session, to talk to the peer that it has dialled. Send nothing more until [`Event::Spliced`].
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
    pub fn poll_event(&mut self) -> Option<(u32, Event)> {
        self.events.pop_front()
    }

    /// Takes a frame from the daemon. `now_ms` is any monotonic clock. After an error, drop the connection.
    pub fn handle_frame(&mut self, frame: Frame, now_ms: u64) -> Result<(), LinkError> {
        let connection = self.connection.as_mut().ok_or(LinkError::BadMessage)?;
        match frame.kind() {
            Kind::Data | Kind::ClearData => self.handle_data(frame)?,
            Kind::Reply => self.handle_reply_part(frame)?,
            Kind::Control => match connection.control.open(frame)? {
                Control::Attached(attached) => self.handle_attached(&attached, now_ms),
                Control::Reply(reply) => self.handle_outcome(reply.sequence, &reply.outcome.0)?,
                Control::Credit(Credit { sequence, bytes, .. }) => {
                    let upload = self.calls.get_mut(&sequence).filter(|it| matches!(it.stream, Stream::ToDaemon(_)));
                    if let Some(pending) = upload {
                        pending.credit += i64::from(bytes);
                        pending.frames_taken = pending.frames_taken.saturating_add(1);
                    }
                }
                Control::Progress(it) => self.events.push_back((it.sequence, Event::Progress(it.done, it.total))),
                Control::Pong(_) => self.open_for_calls(),
                Control::Splice(_) => self.events.push_back((0, Event::Spliced)),
                _ => return Err(LinkError::BadMessage),
            },
        }
        Ok(())
    }

    fn handle_attached(&mut self, attached: &Attached, now_ms: u64) {
        let clock_fell_behind = self.clocks.replace((now_ms, attached.clock)).is_some_and(|(ours, theirs)| {
            let elapsed = now_ms.saturating_sub(ours);
            attached.clock.saturating_sub(theirs) + CLOCK_SLACK_MS + elapsed / 1000 < elapsed
        });
        self.confirmed = self.generation;
        let generation = self.generation;
        for sequence in self.sequences_where(|pending| pending.sent_in.is_some_and(|sent_in| sent_in < generation)) {
            let Some(pending) = self.calls.get_mut(&sequence) else { continue };
            let arrived = sequence <= attached.highest;
            if pending.sent_in < Some(attached.since) || (clock_fell_behind && !arrived) {
                let reason = "the daemon was restarted or put back to a snapshot before its answer came";
                self.finish(sequence, Err(Error::may_have_run(reason)));
            } else if arrived {
                if pending.cancelled {
                    self.send(Cancel { sequence });
                }
            } else if pending.cancelled {
                self.finish(sequence, Err(Error::cancelled()));
            } else if pending.stream == Stream::None {
                pending.sent_in = None;
            } else {
                self.finish(sequence, Err(Error::interrupted()));
            }
        }
        self.open_for_calls();
    }

    fn open_for_calls(&mut self) {
        if let Some(connection) = self.connection.as_mut().filter(|_| self.confirmed == self.generation) {
            connection.open_for_calls = true;
        }
        self.send_unsent();
    }

    fn handle_data(&mut self, frame: Frame) -> Result<(), LinkError> {
        let (sequence, cost) = (frame.call(), frame.cost());
        // An error overtakes the chunks of its call.
        let Some(pending) = self.calls.get_mut(&sequence) else { return Ok(()) };
        let lane = pending.lane.as_mut().filter(|_| matches!(pending.stream, Stream::FromDaemon(_)));
        let chunk = lane.ok_or(LinkError::BadMessage)?.open(frame)?;
        if chunk.last {
            (pending.lane, pending.stream_complete) = (None, true);
        }
        let reply = pending.early_reply.take_if(|_| chunk.last);
        self.events.push_back((sequence, Event::Chunk { chunk, cost }));
        if let Some(reply) = reply {
            self.finish(sequence, Ok(reply));
        }
        Ok(())
    }

    fn handle_reply_part(&mut self, frame: Frame) -> Result<(), LinkError> {
        let sequence = frame.call();
        let Some((pending, connection)) = self.calls.get_mut(&sequence).zip(self.connection.as_ref()) else {
            return Ok(());
        };
        let begin = || (ChunkLane::receiving(&connection.keys, Lane::Reply(sequence), false), Vec::new());
        let (lane, outcome) = pending.long_reply.get_or_insert_with(begin);
        let chunk = super::codec::unpack(lane.open(frame)?)?;
        if outcome.len() + chunk.data().len() > MAX_REPLY {
            return Err(LinkError::BadFrame);
        }
        outcome.extend_from_slice(chunk.data());
        if chunk.last {
            let outcome = mem::take(outcome);
            self.handle_outcome(sequence, &outcome)?;
            // The daemon should not hold this much until the next call.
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
            Ok(reply) if matches!(pending.stream, Stream::FromDaemon(_)) && !pending.stream_complete => {
                pending.early_reply = Some(reply);
            }
            outcome => self.finish(sequence, outcome),
        }
        Ok(())
    }

    fn finish(&mut self, sequence: u32, outcome: Result<Vec<u8>>) {
        if self.calls.remove(&sequence).is_some_and(|pending| pending.sent_in.is_some()) {
            self.settled.push(sequence);
        }
        self.events.push_back((sequence, Event::Finished(outcome)));
    }

    fn send_unsent(&mut self) {
        let Some(connection) = self.connection.as_mut().filter(|connection| connection.open_for_calls) else { return };
        for (&sequence, pending) in self.calls.iter_mut().filter(|(_, pending)| pending.sent_in.is_none()) {
            connection.send(Call { settled: mem::take(&mut self.settled), ..pending.call.clone() });
            pending.sent_in = Some(self.generation);
            let (keys, lane, clear) = (&connection.keys, Lane::Stream(sequence), pending.call.clear);
            (pending.lane, pending.credit) = match pending.stream {
                Stream::None => (None, 0),
                Stream::ToDaemon(_) => (Some(ChunkLane::sending(keys, lane, clear)), INITIAL_CREDIT.into()),
                Stream::FromDaemon(_) => (Some(ChunkLane::receiving(keys, lane, clear)), 0),
            };
        }
    }

    fn send(&mut self, message: impl Into<Control>) {
        if let Some(connection) = &mut self.connection {
            connection.send(message);
        }
    }

    fn sequences_where(&self, wanted: impl Fn(&Pending) -> bool) -> Vec<u32> {
        self.calls.iter().filter(|(_, pending)| wanted(pending)).map(|(sequence, _)| *sequence).collect()
    }
}
