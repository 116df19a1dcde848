//! The sockets that the daemon opens itself, to reach peers. The hub only moves their bytes; workers encrypt and parse
//! them.

mod tunnels;

use alloc::vec::Vec;

use protocol::link::LinkError;
use protocol::link::control::Splice;

pub(super) use self::tunnels::Tunnels;
use super::{Hub, Network};
use crate::platform::SocketWatch;
use crate::runtime::ids::{ConnectionId, SessionId};
use crate::runtime::tables::wire::BufferedSocket;
use crate::runtime::worker::{OrderKind, WorkerOrder};

impl Hub<'_> {
    /// Moves the bytes of all outgoing sockets, and wakes the workers that wait for them.
    pub(super) fn advance_outgoing(&mut self, watches: &[SocketWatch]) {
        let is_online = matches!(self.network, Network::Up { .. });
        self.tables.lines.advance(self.events, watches, is_online, self.now_ms);
        self.tables.searches.advance(self.events, watches, is_online);
        self.tunnels.advance(self.events, watches, self.now_ms, self.settings.stall_ms);
        while let Some(worker) = self.tables.lines.next_to_wake(self.now_ms) {
            self.events.post(worker, WorkerOrder(OrderKind::Wake));
        }
    }

    pub(super) fn watch_outgoing(&self, watches: &mut Vec<SocketWatch>) {
        watches.extend(self.tables.lines.watches());
        watches.extend(self.tables.searches.watches());
        watches.extend(self.tunnels.watches());
    }

    /// The earliest deadline of any line or tunnel.
    pub(super) fn outgoing_deadline(&self) -> Option<u64> {
        match (self.tables.lines.deadline(), self.tunnels.deadline(self.settings.stall_ms)) {
            (Some(line), Some(tunnel)) => Some(line.min(tunnel)),
            (line, tunnel) => line.or(tunnel),
        }
    }

    pub(super) fn close_outgoing(&mut self) {
        self.tables.lines.close_all(self.events);
        self.tables.searches.close_all(self.events);
        self.tunnels.keep_only(self.events, |_| false);
    }

    /// Makes a tunnel from a caller's connection and the line to a peer that its session has dialled. This ends the
    /// session.
    pub(super) fn splice(&mut self, id: ConnectionId, session: SessionId) -> Result<(), LinkError> {
        let key = self.sessions.get(session).ok_or(LinkError::BadMessage)?.key.clone();
        let far = self.tables.lines.take_offered(session).ok_or(LinkError::BadMessage)?;
        let Some(mut connection) = self.forget_connection(id) else {
            far.close(self.events);
            return Ok(());
        };

        // The confirmation, and whatever else is still unsent, goes out before the peer's bytes.
        connection.send(Splice {});
        let mut near = BufferedSocket::new(connection.socket, self.now_ms);
        while !connection.outbox.is_empty() {
            let bytes = connection.outbox.pending().to_vec();
            connection.outbox.sent(bytes.len());
            near.queue(bytes, self.now_ms);
        }
        self.end_session(session);
        self.tunnels.add(self.events, key, [near, far]);
        Ok(())
    }
}
