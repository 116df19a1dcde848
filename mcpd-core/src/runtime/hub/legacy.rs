//! The hub's side of the legacy wire. The hub only moves the clients' bytes; `frontends::legacy` parses them.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::Error;
use protocol::legacy::HEADER;
use protocol::link::WINDOW;
use protocol::link::control::{Credit, decode_outcome};

use super::Hub;
use super::calls::keyless;
use super::connection::{ClientConnection, ConnectionState};
use super::legacy_line::{LegacyLine, LegacyRead, LegacyStage, LegacyWork};
use super::pool::WorkOwner;
use crate::base::limits;
use crate::runtime::ids::{CallId, ConnectionId};
use crate::runtime::log::Subject;
use crate::runtime::worker::unframed::LegacyOutput;
use crate::runtime::worker::{Body, Finish, OrderKind, Prepared, WorkerOrder};

/// How long reading from a refused client pauses, so that it cannot keep the workers from paired callers.
const REFUSED_PAUSE_MS: u64 = 50;
/// The caller name that all legacy clients share, in the log and for leases.
const CLIENT: &str = "a client of MCP-AmigaOS4";

impl Hub<'_> {
    fn line(&mut self, id: ConnectionId) -> Option<&mut LegacyLine> {
        self.connection(id)?.legacy()
    }

    fn work_of(&mut self, id: ConnectionId) -> Option<&mut LegacyWork> {
        if let LegacyStage::Working(work) = &mut self.line(id)?.stage { Some(work) } else { None }
    }

    fn enqueue_legacy(&mut self, id: ConnectionId, body: Body) {
        self.pool.enqueue(WorkOwner::Legacy(id), Box::default(), body);
    }

    /// Reads once from a legacy client and acts on what came. Returns whether there may be more to read.
    pub(super) fn read_legacy(&mut self, id: ConnectionId) -> bool {
        let Self { now_ms, system, hooks, .. } = *self;
        let is_open = self.tables.legacy.is_open_for_this_run;
        let connection =
            self.connections.iter_mut().find(|connection| connection.id == id && connection.wants_to_read(now_ms));
        let Some(ClientConnection { state: ConnectionState::Legacy(line), socket, last_received_ms, .. }) = connection
        else {
            return false;
        };
        let read = line.receive(self.events, *socket, now_ms, &|| system.free_memory());
        let memory = line.memory;
        if !matches!(read, LegacyRead::Nothing) {
            *last_received_ms = now_ms;
        }

        match read {
            LegacyRead::Nothing => return false,
            LegacyRead::Part => {}
            LegacyRead::GateCheck if is_open => self.answer_gate_check(id, true),
            LegacyRead::GateCheck => {
                self.enqueue_legacy(id, Box::new(|context| Finish::LegacyGate((hooks.has_legacy_gate_file)(context))));
            }
            LegacyRead::Request(arrival) => {
                self.enqueue_legacy(
                    id,
                    Box::new(move |context| (hooks.prepare_legacy)(context, arrival, is_open, memory)),
                );
            }
            LegacyRead::Data(worker, chunk) => self.events.post(worker, WorkerOrder(OrderKind::Unframed(chunk))),
            LegacyRead::Closed => self.drop_connection(id),
        }
        true
    }

    /// Admits or refuses a client once the state of the gate is known, and goes on to read the body of its request.
    pub(super) fn answer_gate_check(&mut self, id: ConnectionId, is_open: bool) {
        let Some(address) = self.connection(id).map(|connection| connection.address.to_string()) else { return };
        if !is_open {
            self.tables.log.refuse(address, "The legacy wire is shut");
        } else if self.make_room_for_legacy() {
            self.tables.log.end_connection(id.0);
            self.tables.log.begin(Subject::Connection(id.0), Some(keyless(CLIENT)), address);
        } else {
            self.tables.log.refuse(address, "There are too many legacy clients");
            return self.drop_connection(id);
        }

        if let Some(line) = self.line(id)
            && let LegacyStage::AskingGate(length) = line.stage
        {
            line.is_admitted = is_open;
            line.begin_body(length);
        }
    }

    /// Returns whether there is room for one more client. At the limit, one that has long been idle is dropped, since
    /// it may have vanished.
    fn make_room_for_legacy(&mut self) -> bool {
        let admitted = || self.connections.iter().filter(|connection| connection.is_admitted_legacy());
        if admitted().count() < limits::LEGACY_CLIENTS {
            return true;
        }
        let is_stale = |connection: &&ClientConnection| {
            matches!(&connection.state, ConnectionState::Legacy(line) if line.is_idle())
                && self.now_ms >= connection.last_received_ms + self.settings.stall_ms
        };
        let stalest =
            admitted().filter(is_stale).min_by_key(|connection| (connection.last_received_ms, connection.id.0));
        let Some(stalest) = stalest else { return false };
        self.drop_connection(stalest.id);
        true
    }

    /// Queues the call of a request that has been parsed, or sends its refusal.
    pub(super) fn admit_legacy(&mut self, id: ConnectionId, prepared: Prepared, request_id: String) {
        let Some(work) = self.work_of(id) else { return };
        work.id = Some(request_id);
        if let Err(refusal) = self.admit_unpaired(CallId::legacy(id), CLIENT, prepared) {
            self.conclude_legacy(id, Some(refusal));
        }
    }

    /// Acts on a message from the worker that serves this client.
    pub(super) fn handle_legacy_output(&mut self, worker: usize, id: ConnectionId, output: LegacyOutput) {
        if let LegacyOutput::Failed(code) = output {
            self.tables.log.end_call(CallId::legacy(id), &alloc::format!("error {code}"));
            return;
        }
        let now_ms = self.now_ms;
        let Some(connection) = self.connection(id) else {
            if matches!(output, LegacyOutput::Data(_) | LegacyOutput::Expect(_)) {
                self.abort_call(CallId::legacy(id), Error::interrupted());
            }
            return;
        };
        let Some(LegacyLine { stage: LegacyStage::Working(work), memory, .. }) = connection.legacy() else { return };
        let bytes = match output {
            LegacyOutput::Notification(frame) => frame,
            LegacyOutput::Reply(frame) => {
                work.has_replied = true;
                frame
            }
            LegacyOutput::Data(bytes) => {
                work.worker = Some(worker);
                work.uncredited += bytes.len() as u32;
                bytes
            }
            LegacyOutput::Expect(length) => {
                work.worker = Some(worker);
                work.expected = length;
                connection.last_received_ms = now_ms;
                return;
            }
            LegacyOutput::Taken => {
                work.untaken_chunks = work.untaken_chunks.saturating_sub(1);
                // Time in which the hub had no room for more does not count as a stall of the client.
                connection.last_received_ms = now_ms;
                return;
            }
            LegacyOutput::Remember(new) => {
                *memory = new;
                return;
            }
            LegacyOutput::Failed(_) => return,
        };
        connection.send_unframed(bytes);
    }

    /// Like [`conclude_legacy`](Self::conclude_legacy), given the encoded outcome.
    pub(super) fn conclude_legacy_call(&mut self, id: ConnectionId, outcome: &[u8]) {
        self.conclude_legacy(id, decode_outcome(outcome).ok().and_then(Result::err));
    }

    /// Finishes a request. On success the worker has sent the reply already. A failure is sent as an error frame, or
    /// ends the connection if it is too late for that.
    pub(super) fn conclude_legacy(&mut self, id: ConnectionId, failure: Option<Error>) {
        let Self { now_ms, hooks, .. } = *self;
        let Some(connection) = self.connection(id) else { return };
        connection.last_received_ms = now_ms;
        let Some(line) = connection.legacy() else { return };
        line.paused_until_ms = if line.is_admitted { 0 } else { now_ms + REFUSED_PAUSE_MS };
        let finished = core::mem::replace(&mut line.stage, LegacyStage::Header([0; HEADER], 0));
        match (finished, failure) {
            (LegacyStage::Working(_), None) => {}
            (LegacyStage::Working(LegacyWork { id: Some(request_id), has_replied: false, .. }), Some(error)) => {
                connection.send_unframed((hooks.legacy_failure)(&request_id, &error));
            }
            _ => self.drop_connection(id),
        }
    }

    /// Aborts the stream of a connection that has gone, if it has one. Other calls run to their end, as in
    /// MCP-AmigaOS4.
    pub(super) fn cut_legacy_stream(&mut self, connection: &mut ClientConnection) {
        let id = connection.id;
        let Some(LegacyLine { stage: LegacyStage::Working(work), .. }) = connection.legacy() else { return };
        if work.worker.is_none() {
            return;
        }
        if let Some((worker, chunk)) = work.take_filled() {
            self.events.post(worker, WorkerOrder(OrderKind::Unframed(chunk)));
        }
        self.abort_call(CallId::legacy(id), Error::interrupted());
    }

    /// Gives the workers of outgoing streams new credit, once their connection's outbox has drained to half a window.
    pub(super) fn credit_legacy_streams(&mut self) {
        for connection in &mut self.connections {
            if connection.outbox.len() <= WINDOW as usize / 2
                && let Some(LegacyLine { stage: LegacyStage::Working(work), .. }) = connection.legacy()
                && let Some(worker) = work.worker
                && work.uncredited > 0
            {
                let credit = Credit { bytes: core::mem::take(&mut work.uncredited), ..Credit::default() };
                self.events.post(worker, WorkerOrder(OrderKind::Credit(credit)));
            }
        }
    }

    /// Drops every client if the gate has just been shut, and sends new events to idle subscribers.
    pub(super) fn advance_legacy(&mut self) {
        if core::mem::take(&mut self.tables.legacy.was_shut) {
            self.drop_legacy_clients();
            self.system.debug_line("[MCPd] legacy_gate state=disabled source=command");
        }
        self.notify_legacy_subscribers();
    }

    fn drop_legacy_clients(&mut self) {
        let clients =
            self.connections.iter().filter(|connection| matches!(connection.state, ConnectionState::Legacy(_)));
        let ids: Vec<ConnectionId> = clients.map(|connection| connection.id).collect();
        for id in ids {
            self.drop_connection(id);
        }
    }

    fn notify_legacy_subscribers(&mut self) {
        let events = &self.tables.events;
        let is_open = self.tables.legacy.is_open_for_this_run;
        let announce = self.hooks.announce_legacy;
        for ClientConnection { id, state, .. } in &mut self.connections {
            let ConnectionState::Legacy(line) = state else { continue };
            let Some((subscription, ticket)) = line.memory.subscription else { continue };
            self.tables.watches.renew(ticket, self.now_ms);
            if !line.is_idle() || line.seen_version == events.version {
                continue;
            }

            line.seen_version = events.version;
            if !events.read(&subscription).events.is_empty() {
                let memory = line.memory;
                line.stage = LegacyStage::Working(LegacyWork::default());
                let body: Body = Box::new(move |context| announce(context, is_open, memory));
                self.pool.enqueue(WorkOwner::Legacy(*id), Box::default(), body);
            }
        }
    }
}
