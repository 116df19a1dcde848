//! The hub's incoming connections: accepting, authenticating, reading, writing and dropping them.
//!
//! A "stranger" is a connection that has yet to prove its key.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::Error;
use protocol::link::LinkError;
use protocol::link::control::{Attach, Attached, Control, Pong};
use protocol::link::frame::{FrameKind, LinkFrame};
use protocol::messages::proto::Caller;

use super::connection::{ClientConnection, ConnectionState, Received};
use super::pool::WorkOwner;
use super::sessions::AttachedSession;
use super::{Hub, Network};
use crate::base::limits;
use crate::platform::{Socket, SocketWatch};
use crate::runtime::config::keys::NamedKey;
use crate::runtime::ids::{CallId, ConnectionId};
use crate::runtime::log::Subject;
use crate::runtime::worker::handshake::{self, Verdict};
use crate::runtime::worker::{Body, Finish};

/// The most reads of one socket before the others get their turn.
const READS_PER_TURN: usize = 16;
/// How long a stranger whose handshake has been answered is safe from being dropped for a newer one.
const ATTACH_GRACE_MS: u64 = 2000;

impl Hub<'_> {
    pub(super) fn connection(&mut self, id: ConnectionId) -> Option<&mut ClientConnection> {
        self.connections.iter_mut().find(|connection| connection.id == id)
    }

    /// Handles each socket that the last wait found readable.
    pub(super) fn read_sockets(&mut self, watches: &[SocketWatch]) {
        for socket in watches.iter().filter(|watch| watch.readable).map(|watch| watch.socket) {
            if let Some(connection) = self.connections.iter().find(|connection| connection.socket == socket) {
                self.read_connection(connection.id);
            } else if let Network::Up { listener, discovery } = &mut self.network {
                match discovery.as_mut().filter(|discovery| discovery.socket == socket) {
                    Some(discovery) => discovery.answer_probes(self.events, &self.tables.searches.tag, self.now_ms),
                    None if *listener == socket => self.accept(socket),
                    None => {}
                }
            }
        }
    }

    /// Accepts a connection. If there are too many strangers, one of them or the new connection is turned away.
    fn accept(&mut self, listener: Socket) {
        let Ok((socket, address)) = self.events.accept(listener) else { return };
        self.last_connection_id = self.last_connection_id.wrapping_add(1);
        let newcomer = ConnectionId(self.last_connection_id);
        let is_full = self.strangers().count() >= limits::UNAUTHENTICATED_CONNECTIONS;
        let surplus = if is_full { Some(self.longest_silent_stranger().unwrap_or(newcomer)) } else { None };
        self.connections.push(ClientConnection::new(newcomer, socket, address, self.now_ms));
        if let Some(id) = surplus {
            self.turn_away(id);
        }
    }

    /// The connections that have yet to prove their key.
    fn strangers(&self) -> impl Iterator<Item = &ClientConnection> {
        self.connections.iter().filter(|connection| connection.session().is_none() && !connection.is_admitted_legacy())
    }

    /// The stranger to drop for a new one, so that silent connections cannot lock out a caller that has a key.
    ///
    /// One whose handshake is in progress is spared, or a flood of connections would keep every handshake from
    /// finishing.
    fn longest_silent_stranger(&self) -> Option<ConnectionId> {
        let is_silent = |stranger: &&ClientConnection| match stranger.state {
            ConnectionState::Greeting(_) | ConnectionState::Legacy(_) | ConnectionState::Closing => true,
            ConnectionState::Verifying(_) => false,
            ConnectionState::Open(_) => self.now_ms >= stranger.last_active_ms() + ATTACH_GRACE_MS,
        };
        self.strangers().filter(is_silent).min_by_key(|stranger| stranger.last_received_ms).map(|stranger| stranger.id)
    }

    /// Drops a stranger. If it has yet to finish its hello, it is first sent a "try again" refusal.
    fn turn_away(&mut self, id: ConnectionId) {
        let connection = self.connections.iter_mut().find(|connection| connection.id == id);
        if let Some(connection) = connection
            && matches!(connection.state, ConnectionState::Greeting(_))
        {
            let message = format!("{} clients are connecting, which is the limit", limits::UNAUTHENTICATED_CONNECTIONS);
            connection.refuse(Error::table_full(message).hint("Try again shortly"));
            connection.flush(self.events, false, self.now_ms);
        }
        self.drop_connection(id);
    }

    /// Reads from a connection and handles what came, until it has no more or its turn is over.
    fn read_connection(&mut self, id: ConnectionId) {
        let mut reads = 0;
        while let Some(connection) = self.connections.iter_mut().find(|connection| connection.id == id) {
            if connection.legacy().is_some() {
                while reads < READS_PER_TURN && self.read_legacy(id) {
                    reads += 1;
                }
                return;
            }
            let received = match connection.buffered() {
                Received::Nothing if reads < READS_PER_TURN => {
                    reads += 1;
                    connection.receive(self.events, self.now_ms)
                }
                buffered => buffered,
            };
            match received {
                Received::Nothing => return,
                Received::Part => {}
                Received::Hello(hello) => self.verify(id, hello),
                Received::Frame(frame) => {
                    if self.handle_frame(id, frame).is_err() {
                        self.drop_connection(id);
                    }
                }
                Received::Closed => self.drop_connection(id),
            }
        }
    }

    /// Has a worker check a hello and compute its answer.
    fn verify(&mut self, id: ConnectionId, hello: Vec<u8>) {
        let body: Body = Box::new(move |context| Finish::Handshake(Box::new(handshake::answer(context, &hello))));
        self.pool.enqueue(WorkOwner::Handshake(id), Box::default(), body);
    }

    /// Accepts or refuses a connection once a worker has checked its hello.
    pub(super) fn handle_verdict(&mut self, id: ConnectionId, verdict: Verdict) {
        let now_ms = self.now_ms;
        // Even a good key is refused if all connections are taken and none of them is idle.
        let verdict = verdict.and_then(|accepted| self.longest_idle_if_full().map(|_| accepted));
        let Some(connection) = self.connection(id) else { return };
        let ConnectionState::Verifying(new_keys) = &connection.state else { return };
        let is_revoked = |key: &NamedKey| new_keys.as_ref().is_some_and(|keys| !keys.contains(key));
        let reason = match verdict {
            Ok(accepted) if is_revoked(&accepted.key) => handshake::unknown_key(),
            Ok(accepted) => return connection.accept(accepted, now_ms),
            Err(reason) => reason,
        };
        let address = connection.address.to_string();
        let message = reason.message.clone();
        connection.refuse(reason);
        self.tables.log.refuse(address, &message);
    }

    /// The connection to drop to make room for another, or `None` if there is room. Fails if all of them are busy.
    ///
    /// An idle caller may have vanished. If it has not, it loses nothing by being dropped, since it connects again.
    fn longest_idle_if_full(&self) -> Result<Option<ConnectionId>, Error> {
        let paired = || self.connections.iter().filter(|connection| connection.session().is_some());
        if paired().count() < limits::CONNECTIONS {
            return Ok(None);
        }
        let is_idle = |connection: &&ClientConnection| {
            connection.session().is_some_and(|session| !self.calls.any_unfinished(session))
        };
        let Some(longest_idle) = paired().filter(is_idle).min_by_key(|connection| connection.last_received_ms) else {
            let message = format!("{} clients have calls under way, which is the limit", limits::CONNECTIONS);
            return Err(Error::table_full(message).hint("Try again when one has finished"));
        };
        Ok(Some(longest_idle.id))
    }

    /// Acts on a frame from a paired link. After an error, the connection must be dropped.
    fn handle_frame(&mut self, id: ConnectionId, frame: LinkFrame) -> Result<(), LinkError> {
        let link = self.connection(id).and_then(ClientConnection::link).ok_or(LinkError::BadMessage)?;
        let (session, message) = match (link.session, frame.kind()) {
            (session, FrameKind::Control) => (session, link.control.open(frame)?),
            (Some(session), FrameKind::Data | FrameKind::ClearData) => return self.handle_data(id, session, frame),
            _ => return Err(LinkError::BadMessage),
        };
        match (session, message) {
            (None, Control::Attach(attach)) => self.attach(id, &attach)?,
            (Some(session), Control::Call(call)) => self.admit(id, session, call)?,
            (Some(session), Control::Credit(credit)) => self.grant(session, &credit),
            (Some(session), Control::Cancel(cancel)) => {
                self.abort_call(CallId { session, sequence: cancel.sequence }, Error::cancelled());
            }
            (Some(session), Control::Settle(settle)) => {
                self.disown_calls(session, |call| settle.settled.contains(&call))
            }
            (Some(_), Control::Ping(_)) => {
                if let Some(connection) = self.connection(id) {
                    connection.send(Pong {});
                }
            }
            (Some(session), Control::Goodbye(_)) => self.end_session(session),
            (Some(session), Control::Splice(_)) => self.splice(id, session)?,
            _ => return Err(LinkError::BadMessage),
        }
        Ok(())
    }

    /// Handles a connection's first frame: starts or resumes its session, and resends the outcomes that the caller has
    /// missed.
    fn attach(&mut self, id: ConnectionId, attach: &Attach) -> Result<(), LinkError> {
        let key = self.connection(id).and_then(ClientConnection::link).ok_or(LinkError::BadMessage)?.key.clone();
        if key.only_file.is_some() && !self.tables.tickets.spend(&key, self.now_ms) {
            return Err(LinkError::BadMessage);
        }
        if let Some(previous) = self.sessions.displaced_by(&key, attach)? {
            self.drop_connection(previous);
        }
        if let Some(idle) = self.longest_idle_if_full().map_err(|_| LinkError::NoMemory)? {
            self.drop_connection(idle);
        }

        let caller = Arc::new(Caller { key: key.name.clone(), ..Caller::default() });
        let AttachedSession { id: session, since, highest } = self.sessions.attach(key, attach, id);
        if let Some(connection) = self.connections.iter_mut().find(|connection| connection.id == id) {
            if let Some(link) = connection.link() {
                link.session = Some(session);
            }
            connection.send(Attached { since, highest, clock: self.now_ms });
            self.tables.log.begin(Subject::Connection(id.0), Some(caller), connection.address.to_string());
        }

        self.disown_calls(session, |call| !attach.waiting.contains(&call));
        self.repeat_outcomes(session, attach.waiting.iter().copied().filter(|call| *call <= highest));
        self.forget_absent_callers();
        self.housekeeping.settle_files_hourly(self.now_ms);
        Ok(())
    }

    /// Removes a connection and closes its socket.
    pub(super) fn drop_connection(&mut self, id: ConnectionId) {
        if let Some(connection) = self.forget_connection(id) {
            self.events.close(connection.socket);
        }
    }

    /// Removes a connection and aborts the work that depends on it, but leaves its socket open.
    pub(super) fn forget_connection(&mut self, id: ConnectionId) -> Option<ClientConnection> {
        let index = self.connections.iter().position(|connection| connection.id == id)?;
        let mut connection = self.connections.swap_remove(index);
        self.tables.log.end_connection(id.0);
        if let Some(session) = connection.session() {
            self.stop_input_of(session);
        }
        self.cut_legacy_stream(&mut connection);
        self.pool.forget_connection(id);
        self.sessions.detach(id, self.now_ms);
        self.cut_streams(id);
        Some(connection)
    }

    /// Ends the sessions and tunnels of keys that are no longer stored. All tickets are revoked too, since such a key
    /// may have issued one.
    pub(super) fn keep_only_keys(&mut self, stored: &[NamedKey]) {
        self.tables.tickets.0.clear();
        self.tunnels.keep_only(self.events, |key| stored.contains(key));
        for connection in &mut self.connections {
            if connection.link().is_some_and(|link| !stored.contains(&link.key)) {
                connection.state = ConnectionState::Closing;
            } else if let ConnectionState::Verifying(new_keys) = &mut connection.state {
                *new_keys = Some(stored.to_vec());
            }
        }
        while let Some(session) = self.sessions.first_without_key(stored) {
            self.abort_lengthy_calls_of(session);
            self.end_session(session);
        }
    }

    /// Drops the connections that have timed out.
    pub(super) fn expire_connections(&mut self) {
        let now_ms = self.now_ms;
        let stall_ms = self.settings.stall_ms;
        let is_late = |connection: &&mut ClientConnection| {
            connection.deadline(stall_ms).is_some_and(|deadline_ms| deadline_ms <= now_ms)
        };
        while let Some(connection) = self.connections.iter_mut().find(is_late) {
            let id = connection.id;
            if matches!(connection.state, ConnectionState::Verifying(_)) {
                connection.refuse(self.pool.all_stuck(now_ms));
                connection.flush(self.events, false, now_ms);
            }
            self.drop_connection(id);
        }
    }

    /// Sends what each connection has queued, and drops those that have failed or finished closing.
    pub(super) fn write_sockets(&mut self) {
        let mut dead = Vec::new();
        for connection in &mut self.connections {
            let more_bulk_follows = self.calls.is_streaming_to(connection.id) || connection.is_sending_legacy_stream();
            if !connection.flush(self.events, more_bulk_follows, self.now_ms) {
                dead.push(connection.id);
            }
        }
        for id in dead {
            self.drop_connection(id);
        }
        self.credit_legacy_streams();
    }
}
