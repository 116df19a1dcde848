//! The hub's table of calls. A call is admitted once, queued and run, and its outcome is kept until the caller has it.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use protocol::link::chunk::ChunkLane;
use protocol::link::cipher::Lane;
use protocol::link::codec::Codec;
use protocol::link::control::{Call, Credit, Reply, encode_failure};
use protocol::link::frame::LinkFrame;
use protocol::link::{INITIAL_CREDIT, LinkError, MAX_CALLS};
use protocol::messages::proto::{Caller, Role};
use protocol::messages::upgrade::Confirm;
use protocol::methods::{Queue, Stream};
use protocol::wire::Blob;
use protocol::{Effect, Error, ErrorCode, MethodInfo, Result};

use super::connection::{ClientConnection, ConnectionState};
use super::pool::WorkOwner;
use super::{Hub, Phase};
use crate::base::errors::stopping;
use crate::base::limits;
use crate::runtime::dispatch;
use crate::runtime::ids::{CallId, ConnectionId, SessionId};
use crate::runtime::log::{self, Subject};
use crate::runtime::worker::{Awaited, Body, Finish, OrderKind, Prepared, Setup, StreamEnd, WorkerOrder};

/// How far a call has got.
pub enum CallStage {
    /// Waiting for a worker.
    Queued {
        setup: Box<Setup>,
        body: Body,
        /// When it was admitted, if none of it has run yet and it can still be refused. `None` after a wait.
        since_ms: Option<u64>,
    },
    /// Running on the worker with this index.
    Running(usize),
    /// Waiting without a worker. `then` is queued once `awaited` has happened or the deadline has passed.
    Waiting { awaited: Awaited, deadline_ms: u64, then: Body },
    /// Finished, with its encoded outcome.
    Done(Arc<Vec<u8>>),
}

/// The flow-control state of a call's stream. A stream uses the keys of one connection, and ends with that connection.
pub struct StreamFlow {
    pub connection: ConnectionId,
    /// The bytes that the caller may still send.
    pub credit: i64,
    pub last_activity_ms: u64,
}

/// One call in the table.
pub struct CallEntry {
    pub id: CallId,
    pub method: &'static MethodInfo,
    pub caller: Arc<Caller>,
    pub stage: CallStage,
    /// Set while the call has a stream.
    pub flow: Option<StreamFlow>,
    /// The compression that the caller wants for a long reply.
    compression: Codec,
    /// False once the caller has given up on the outcome.
    wanted: bool,
    /// Whether it has started a job and gone on to wait for that.
    pub follows_job: bool,
}

impl CallEntry {
    /// A queued call that has no paired link: a local command or a legacy request.
    pub fn unpaired(id: CallId, method: &'static MethodInfo, caller: Arc<Caller>, body: Body, now_ms: u64) -> Self {
        let setup = Box::new(Setup { is_local: id.session == SessionId::LOCAL, ..Setup::default() });
        let stage = CallStage::Queued { setup, body, since_ms: Some(now_ms) };
        Self { id, method, caller, stage, flow: None, compression: Codec::NONE, wanted: true, follows_job: false }
    }

    /// Whether it may still do lengthy work. A call that only follows its job does not, and aborting it would stop the
    /// job and lose its result.
    pub fn is_lengthy(&self) -> bool {
        self.method.traits.lengthy && !self.follows_job
    }

    /// The size of the outcome, or `None` while the call is unfinished.
    fn held_bytes(&self) -> Option<usize> {
        if let CallStage::Done(outcome) = &self.stage { Some(outcome.len()) } else { None }
    }

    fn is_unfinished(&self) -> bool {
        !matches!(self.stage, CallStage::Done(_))
    }
}

/// All calls in the order of arrival, which is the order in which they start.
#[derive(Default)]
pub struct Calls(pub Vec<CallEntry>);

impl Calls {
    pub fn get(&mut self, id: CallId) -> Option<&mut CallEntry> {
        self.0.iter_mut().find(|entry| entry.id == id)
    }

    fn of(&self, session: SessionId) -> impl Iterator<Item = &CallEntry> {
        self.0.iter().filter(move |entry| entry.id.session == session)
    }

    pub fn ids_where(&self, wanted: impl Fn(&CallEntry) -> bool) -> Vec<CallId> {
        self.0.iter().filter(|entry| wanted(entry)).map(|entry| entry.id).collect()
    }

    /// The total size of the outcomes that a session has yet to collect.
    pub fn held_bytes(&self, session: SessionId) -> usize {
        self.of(session).filter_map(CallEntry::held_bytes).sum()
    }

    pub fn any_unfinished(&self, session: SessionId) -> bool {
        self.of(session).any(|entry| entry.is_unfinished())
    }

    /// Whether any transfer is in progress, on a paired link or on the legacy wire.
    pub fn any_streaming(&self) -> bool {
        self.0.iter().any(|entry| {
            entry.flow.is_some()
                || (entry.id.session == SessionId::LEGACY && entry.method.traits.stream != Stream::None)
        })
    }

    /// Whether the daemon is sending a stream on this connection.
    pub fn is_streaming_to(&self, connection: ConnectionId) -> bool {
        let mut downloads = self.0.iter().filter(|entry| matches!(entry.method.traits.stream, Stream::FromDaemon(_)));
        downloads.any(|entry| entry.flow.as_ref().is_some_and(|flow| flow.connection == connection))
    }

    /// Fails if one more call of this method would exceed a limit.
    fn check_room(&self, session: SessionId, method: &MethodInfo) -> Result<()> {
        let unfinished = self.0.iter().filter(|entry| entry.is_unfinished()).count();
        let streams = self.0.iter().filter(|entry| entry.flow.is_some()).count();
        let of_session = self.of(session).filter(|entry| entry.wanted).count();
        let (limit, what) = if of_session >= MAX_CALLS {
            (MAX_CALLS, "calls of this client")
        } else if unfinished >= limits::ACTIVE_CALLS {
            (limits::ACTIVE_CALLS, "calls")
        } else if method.traits.stream != Stream::None && streams >= limits::STREAMS {
            (limits::STREAMS, "transfers")
        } else {
            return Ok(());
        };
        let message = format!("{limit} {what} are under way, which is the limit");
        Err(Error::table_full(message).hint("Nothing was done; try again shortly"))
    }
}

/// Truncates the client or target name that a caller has sent.
fn truncated(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(limits::CALLER_TEXT));
    text
}

/// The identity of a caller that has no key.
pub fn keyless(client: &str) -> Arc<Caller> {
    Arc::new(Caller { client: client.into(), ..Caller::default() })
}

impl Hub<'_> {
    /// Logs, checks and queues a local command or a legacy request.
    pub(super) fn admit_unpaired(&mut self, id: CallId, client: &str, prepared: Prepared) -> Result<()> {
        let Prepared { method, confirmed, object, body } = prepared;
        let caller = keyless(client);
        self.tables.log.begin(Subject::Call(id, method), Some(caller.clone()), object);
        let permitted = self.permit(id.session, method.number, Role::FULL, confirmed);
        if let Err(refusal) = permitted.and_then(|method| self.check_lease(id.session, method, &caller)) {
            self.tables.log.end_call(id, refusal.code.name());
            return Err(refusal);
        }
        self.calls.0.push(CallEntry::unpaired(id, method, caller, body, self.now_ms));
        Ok(())
    }

    /// Checks that this caller may start the method now, and returns its row in the method table.
    fn permit(&self, session: SessionId, number: u32, role: Role, confirmed: bool) -> Result<&'static MethodInfo> {
        let method = dispatch::permit(number, role, confirmed)?;
        if self.phase == Phase::Closing {
            return Err(stopping());
        }
        self.calls.check_room(session, method)?;
        if self.tables.shutdown.is_some() && method.traits.effect != Effect::Read {
            return Err(super::going_down());
        }
        if method.traits.effect != Effect::Read && method.number != <Confirm as protocol::Method>::INFO.number {
            self.tables.upgrade.require_settled()?;
        }
        Ok(method)
    }

    /// Returns `method` unless another caller's lease forbids it. A call by the lease's holder renews the lease.
    fn check_lease(
        &mut self,
        session: SessionId,
        method: &'static MethodInfo,
        caller: &Caller,
    ) -> Result<&'static MethodInfo> {
        let Some(holder) = self.tables.lease.holder().cloned() else { return Ok(method) };
        // A lease does not expire while its holder has a call in progress.
        if self.calls.0.iter().any(|entry| entry.caller.is_same(&holder) && entry.is_unfinished()) {
            self.tables.lease.renew(&holder, self.now_ms);
        }
        let verdict = self.tables.require_lease_free(caller, session == SessionId::LOCAL, self.now_ms);
        self.tables.lease.renew(caller, self.now_ms);
        if method.traits.despite_lease { Ok(method) } else { verdict.map(|()| method) }
    }

    /// Logs, checks and queues a call from a paired link, or sends its refusal. An error means a protocol violation.
    pub(super) fn admit(
        &mut self,
        connection: ConnectionId,
        session: SessionId,
        mut call: Call,
    ) -> Result<(), LinkError> {
        let known = self.sessions.get(session).ok_or(LinkError::BadMessage)?;
        // Sequence numbers must rise, so that no call runs twice.
        if call.sequence <= known.highest {
            return Err(LinkError::BadMessage);
        }
        known.highest = call.sequence;
        let key = known.key.clone();
        let id = CallId { session, sequence: call.sequence };
        self.disown_calls(session, |sequence| call.settled.contains(&sequence));

        let caller = Arc::new(Caller {
            key: key.name.clone(),
            client: truncated(mem::take(&mut call.client)),
            target: truncated(mem::take(&mut call.target)),
        });
        if let Some(method) = protocol::methods::by_number(call.method) {
            let object = log::object::of_request(method, &call.request.0);
            self.tables.log.begin(Subject::Call(id, method), Some(caller.clone()), object);
        }
        let mut permitted = self.permit(session, call.method, key.role, call.confirmed);
        // A ticket skips the lease check, which the call that issued it has passed.
        if key.only_file.is_none() {
            permitted = permitted.and_then(|method| self.check_lease(session, method, &caller));
        }
        let method = match permitted {
            Ok(method) => method,
            Err(refusal) => {
                self.tables.log.end_call(id, refusal.code.name());
                self.send_outcome(id, &Arc::new(encode_failure(&refusal)), Codec::NONE);
                return Ok(());
            }
        };

        let keys = &self.connection(connection).and_then(ClientConnection::link).ok_or(LinkError::BadMessage)?.keys;
        let lane = Lane::Stream(id.sequence);
        let lane_and_credit = match method.traits.stream {
            Stream::None => None,
            Stream::ToDaemon(_) => Some((ChunkLane::receiving(keys, lane, call.clear), INITIAL_CREDIT)),
            Stream::FromDaemon(_) => Some((ChunkLane::sending(keys, lane, call.clear), 0)),
        };
        let mut flow = None;
        let mut stream = None;
        if let Some((lane, credit)) = lane_and_credit {
            stream = Some(StreamEnd::of_call(lane, &call));
            flow = Some(StreamFlow { connection, credit: credit.into(), last_activity_ms: self.now_ms });
        }

        let setup = Box::new(Setup {
            key: Some(key),
            session: Some(session),
            wants_no_change: call.read_only,
            stream,
            credit: call.credit.into(),
            ..Setup::default()
        });
        let body: Body = Box::new(move |context| context.run_method(method.number, &call.request.0));
        let stage = CallStage::Queued { setup, body, since_ms: Some(self.now_ms) };
        self.calls.0.push(CallEntry {
            id,
            method,
            caller,
            stage,
            flow,
            compression: call.packing,
            wanted: true,
            follows_job: false,
        });
        Ok(())
    }

    /// Passes a frame of an incoming stream on to its call, and charges it against the caller's credit.
    pub(super) fn handle_data(
        &mut self,
        from: ConnectionId,
        session: SessionId,
        frame: LinkFrame,
    ) -> Result<(), LinkError> {
        // A call that failed early still has chunks on their way.
        let Some(entry) = self.calls.get(CallId { session, sequence: frame.call() }) else { return Ok(()) };
        let Some(flow) = entry.flow.as_mut().filter(|flow| flow.connection == from) else { return Ok(()) };
        if flow.credit <= 0 {
            return Err(LinkError::BadMessage);
        }
        flow.credit -= i64::from(frame.cost());
        flow.last_activity_ms = self.now_ms;
        match &mut entry.stage {
            CallStage::Queued { setup, .. } => setup.frames.push_back(frame),
            CallStage::Running(worker) => self.events.post(*worker, WorkerOrder(OrderKind::Frame(frame))),
            CallStage::Waiting { .. } | CallStage::Done(_) => {}
        }
        Ok(())
    }

    /// Passes the caller's credit on to the call that is sending it a stream.
    pub(super) fn grant(&mut self, session: SessionId, credit: &Credit) {
        let id = CallId { session, sequence: credit.sequence };
        let Some(CallEntry { stage, flow: Some(flow), .. }) = self.calls.get(id) else { return };
        flow.last_activity_ms = self.now_ms;
        match stage {
            CallStage::Queued { setup, .. } => setup.take_credit(credit),
            CallStage::Running(worker) => self.events.post(*worker, WorkerOrder(OrderKind::Credit(credit.clone()))),
            CallStage::Waiting { .. } | CallStage::Done(_) => {}
        }
    }

    /// Fails a call with `reason` if it has not started, and otherwise asks it to stop.
    pub(super) fn abort_call(&mut self, id: CallId, reason: Error) {
        let Some(entry) = self.calls.get(id) else { return };
        entry.flow = None;
        match &mut entry.stage {
            CallStage::Queued { since_ms: Some(_), .. } => self.conclude(id, encode_failure(&reason)),
            CallStage::Queued { setup, .. } => setup.abort = Some(reason),
            CallStage::Running(worker) => {
                self.pool.note_abort(*worker, reason.clone());
                self.events.post(*worker, WorkerOrder(OrderKind::Abort(reason)));
            }
            CallStage::Waiting { .. } => self.resume(id, Some(reason)),
            CallStage::Done(_) => {}
        }
    }

    /// Cancels a session's lengthy calls. Its jobs keep running.
    pub(super) fn abort_lengthy_calls_of(&mut self, session: SessionId) {
        for id in self.calls.ids_where(|entry| entry.id.session == session && entry.is_lengthy()) {
            self.abort_call(id, Error::cancelled());
        }
    }

    /// Aborts the input calls of a session that has lost its connection, since nobody could watch or cancel them.
    pub(super) fn stop_input_of(&mut self, session: SessionId) {
        let reason = Error::new(ErrorCode::INTERRUPTED, "The link broke").hint("Look at the screen before going on");
        let injecting = self
            .calls
            .ids_where(|entry| entry.id.session == session && entry.method.traits.queue == Some(Queue::Input));
        for id in injecting {
            self.abort_call(id, reason.clone());
        }
    }

    /// Aborts the calls that are lengthy, waiting or not yet started. One that waits for a job is left to report on
    /// that job.
    pub(super) fn abort_all_calls(&mut self, reason: &Error) {
        let must_abort = |entry: &CallEntry| match entry.stage {
            CallStage::Waiting { awaited, .. } => !matches!(awaited, Awaited::Job(_)),
            CallStage::Queued { since_ms: Some(_), .. } => true,
            _ => entry.is_lengthy(),
        };
        for id in self.calls.ids_where(must_abort) {
            self.abort_call(id, reason.clone());
        }
    }

    /// Aborts the calls that have a stream on this connection.
    pub(super) fn cut_streams(&mut self, connection: ConnectionId) {
        let cut = self.calls.ids_where(|entry| entry.flow.as_ref().is_some_and(|flow| flow.connection == connection));
        for id in cut {
            self.abort_call(id, Error::interrupted());
        }
    }

    /// Ends a call's wait, and queues the rest of its handler. With `abort`, the handler finds the call aborted.
    pub(super) fn resume(&mut self, id: CallId, abort: Option<Error>) {
        let Some(entry) = self.calls.get(id) else { return };
        // `Running` is only a placeholder, while the old stage is taken apart.
        entry.stage = match core::mem::replace(&mut entry.stage, CallStage::Running(usize::MAX)) {
            CallStage::Waiting { then, .. } => {
                CallStage::Queued { setup: Box::new(Setup { abort, ..Setup::default() }), body: then, since_ms: None }
            }
            other => other,
        };
    }

    /// Finishes a call: logs its encoded outcome, and sends or keeps that for the caller.
    pub(super) fn conclude(&mut self, id: CallId, outcome: Vec<u8>) {
        self.tables.log.end_call(id, log::outcome_name(&outcome));
        if let Some(entry) = self.calls.get(id) {
            self.tables.lease.renew(&entry.caller, self.now_ms);
        }

        // A caller without a paired link cannot come back for its outcome, so nothing is kept.
        if id.session == SessionId::LOCAL || id.session == SessionId::LEGACY {
            self.calls.0.retain(|entry| entry.id != id);
            if id.session == SessionId::LOCAL {
                self.conclude_command(id.sequence, &outcome);
            } else {
                self.conclude_legacy_call(ConnectionId(id.sequence), &outcome);
            }
            return;
        }

        let Some(entry) = self.calls.get(id) else { return };
        let outcome = Arc::new(outcome);
        let compression = entry.compression;
        entry.stage = CallStage::Done(outcome.clone());
        entry.flow = None;
        if !entry.wanted {
            self.calls.0.retain(|entry| entry.id != id);
        } else if !self.send_outcome(id, &outcome, compression) {
            self.forget_absent_callers();
        }
    }

    /// Sends an outcome: a short one directly, and a long one through a worker. Returns false if the caller is not
    /// connected.
    fn send_outcome(&mut self, call: CallId, outcome: &Arc<Vec<u8>>, compression: Codec) -> bool {
        let CallId { session, sequence } = call;
        let Some(id) = self.sessions.get(session).and_then(|session| session.connection) else { return false };
        let Some(connection) = self.connection(id) else { return false };
        if outcome.len() <= limits::SHORT_REPLY {
            connection.send(Reply { sequence, outcome: Blob(outcome.to_vec()) });
        } else if let Some(link) = connection.link() {
            let stream =
                StreamEnd::new(ChunkLane::sending(&link.keys, Lane::Reply(sequence), false), compression, None);
            let setup = Box::new(Setup { stream: Some(stream), credit: i64::MAX, ..Setup::default() });
            let outcome = outcome.clone();
            let body: Body = Box::new(move |context| match context.send_all(&outcome) {
                Ok(()) => Finish::Nothing,
                Err(error) => Finish::Broken(error),
            });
            self.pool.enqueue(WorkOwner::Reply(id), setup, body);
        }
        true
    }

    /// Sends a caller that has reconnected the outcomes of these calls again, as far as they have finished.
    pub(super) fn repeat_outcomes(&mut self, session: SessionId, sequences: impl Iterator<Item = u32>) {
        let mut previous = 0;
        for sequence in sequences.take(MAX_CALLS) {
            // Skip repeats, since a reply's lane may be used for encryption only once on a connection.
            if sequence <= previous {
                continue;
            }
            previous = sequence;

            let id = CallId { session, sequence };
            let (outcome, compression) = match self.calls.get(id) {
                Some(CallEntry { stage: CallStage::Done(outcome), compression, .. }) => (outcome.clone(), *compression),
                Some(_) => continue,
                None => (Arc::new(encode_failure(&Error::may_have_run("its outcome is no longer kept"))), Codec::NONE),
            };
            self.send_outcome(id, &outcome, compression);
        }
    }

    /// Forgets the calls whose outcomes the caller has received, or no longer wants. `matches` picks them by sequence
    /// number. A call that is running goes on.
    pub(super) fn disown_calls(&mut self, session: SessionId, matches: impl Fn(u32) -> bool) {
        self.calls.0.retain_mut(|entry| {
            if entry.id.session == session && matches(entry.id.sequence) {
                entry.wanted = false;
            }
            // The rest of an aborted handler must still run, since it may have to send its job a break.
            let has_a_break_to_send = matches!(&entry.stage, CallStage::Queued { setup, .. } if setup.abort.is_some());
            let stays = entry.wanted || has_a_break_to_send || matches!(entry.stage, CallStage::Running(_));
            if !stays && entry.is_unfinished() {
                self.tables.log.end_call(entry.id, "abandoned");
            }
            stays
        });
    }

    /// Forgets a session and its calls, and closes its connection.
    pub(super) fn end_session(&mut self, session: SessionId) {
        self.disown_calls(session, |_| true);
        if let Some(id) = self.sessions.get(session).and_then(|session| session.connection) {
            if let Some(connection) = self.connection(id) {
                connection.state = ConnectionState::Closing;
            }
            self.cut_streams(id);
        }
        self.sessions.remove(session);
        self.tables.events.forget(session);
    }

    /// Ends disconnected sessions, the oldest first, until the number of sessions and their kept outcomes are within
    /// the limits.
    pub(super) fn forget_absent_callers(&mut self) {
        let mut held: usize = self.sessions.absent().map(|session| self.calls.held_bytes(session)).sum();
        for session in self.sessions.absent() {
            if self.sessions.count() > limits::SESSIONS || held > limits::HELD_FOR_ABSENT {
                held -= self.calls.held_bytes(session);
                self.end_session(session);
            }
        }
    }
}
