//! One incoming TCP connection: its handshake, its buffers and its timeouts.

use alloc::boxed::Box;
use alloc::vec::Vec;

use protocol::Error;
use protocol::link::cipher::ConnectionKeys;
use protocol::link::control::{Control, ControlLane};
use protocol::link::frame::{FrameReader, LinkFrame};
use protocol::link::handshake::{self, PREFIX};
use protocol::link::outbox::Outbox;

use super::legacy_line::{LegacyLine, LegacyStage};
use crate::base::limits::{self, BULK_FRAME};
use crate::platform::{Address, NetError, Socket, SocketWatch, Sockets};
use crate::runtime::config::keys::NamedKey;
use crate::runtime::ids::{ConnectionId, SessionId};
use crate::runtime::worker::handshake::Accepted;

/// The most bytes in one read while the connection has no frame buffer.
const SCRATCH_BYTES: usize = 128;

/// The state of a connection whose handshake has succeeded.
pub struct PairedLink {
    /// The stored key that the caller has used.
    pub key: NamedKey,
    /// The cipher keys from the handshake.
    pub keys: ConnectionKeys,
    pub control: ControlLane,
    pub reader: FrameReader,
    /// Set by the first frame, which proves that the caller is not replaying a recording.
    pub session: Option<SessionId>,
}

/// The stage that a connection is in.
pub enum ConnectionState {
    /// Collecting the caller's hello.
    Greeting(Vec<u8>),
    /// A worker is checking the hello. If the stored keys change meanwhile, the worker may have read the old ones, so
    /// the new ones are kept here for a second check.
    Verifying(Option<Vec<NamedKey>>),
    /// The handshake has succeeded.
    Open(Box<PairedLink>),
    /// A client of the legacy wire: its first byte was not that of a hello.
    Legacy(Box<LegacyLine>),
    /// Sending its last bytes.
    Closing,
}

/// The result of reading from a connection.
pub enum Received {
    /// Nothing more until the socket is readable again.
    Nothing,
    /// Some bytes, which complete nothing yet.
    Part,
    Hello(Vec<u8>),
    Frame(LinkFrame),
    Closed,
}

/// A connection that the hub has accepted.
pub struct ClientConnection {
    pub id: ConnectionId,
    pub socket: Socket,
    /// The remote address.
    pub address: Address,
    pub state: ConnectionState,
    pub outbox: Outbox,
    opened_ms: u64,
    /// When the handshake was answered.
    answered_ms: u64,
    pub last_received_ms: u64,
    last_sent_ms: u64,
    /// Whether bulk data is being sent, during which `TCP_NODELAY` should be off.
    is_bulk: bool,
    /// The socket's current `TCP_NODELAY` setting.
    no_delay: bool,
}

impl ClientConnection {
    pub fn new(id: ConnectionId, socket: Socket, address: Address, now_ms: u64) -> Self {
        Self {
            id,
            socket,
            address,
            state: ConnectionState::Greeting(Vec::new()),
            outbox: Outbox::default(),
            opened_ms: now_ms,
            answered_ms: now_ms,
            last_received_ms: now_ms,
            last_sent_ms: now_ms,
            is_bulk: false,
            no_delay: false,
        }
    }

    pub fn link(&mut self) -> Option<&mut PairedLink> {
        if let ConnectionState::Open(link) = &mut self.state { Some(link) } else { None }
    }

    pub fn session(&self) -> Option<SessionId> {
        if let ConnectionState::Open(link) = &self.state { link.session } else { None }
    }

    /// When the caller last sent anything, or its handshake was answered.
    pub fn last_active_ms(&self) -> u64 {
        self.last_received_ms.max(self.answered_ms)
    }

    pub fn legacy(&mut self) -> Option<&mut LegacyLine> {
        if let ConnectionState::Legacy(line) = &mut self.state { Some(line) } else { None }
    }

    /// Whether it is a legacy client that has passed the gate.
    pub fn is_admitted_legacy(&self) -> bool {
        matches!(&self.state, ConnectionState::Legacy(line) if line.is_admitted)
    }

    pub fn is_sending_legacy_stream(&self) -> bool {
        let ConnectionState::Legacy(line) = &self.state else { return false };
        matches!(&line.stage, LegacyStage::Working(work) if work.worker.is_some())
    }

    /// Whether the hub should read the socket. A legacy client's next request stays there until the reply to its last
    /// one has been sent.
    pub fn wants_to_read(&self, now_ms: u64) -> bool {
        let ConnectionState::Legacy(line) = &self.state else { return true };
        let is_ready_for_request = line.is_idle() && self.outbox.is_empty();
        now_ms >= line.paused_until_ms && (line.expects_bytes() || is_ready_for_request)
    }

    /// When to read from a legacy client again, if reading is paused.
    pub fn end_of_pause(&self, now_ms: u64) -> Option<u64> {
        let ConnectionState::Legacy(line) = &self.state else { return None };
        Some(line.paused_until_ms).filter(|until_ms| *until_ms > now_ms)
    }

    /// What to wait for on the socket, if anything.
    pub fn watch(&self, now_ms: u64) -> Option<SocketWatch> {
        let wants_to_read = self.wants_to_read(now_ms);
        let wants_to_write = !self.outbox.is_empty();
        (wants_to_read || wants_to_write).then(|| SocketWatch::new(self.socket, wants_to_read, wants_to_write))
    }

    /// Queues the answer to a successful handshake, and opens the link.
    pub fn accept(&mut self, Accepted { key, keys, answer }: Accepted, now_ms: u64) {
        self.answered_ms = now_ms;
        self.outbox.push_handshake(answer);
        let control = ControlLane::new(&keys);
        let reader = FrameReader::default();
        self.state = ConnectionState::Open(Box::new(PairedLink { key, keys, control, reader, session: None }));
    }

    /// Queues the refusal of a handshake. The connection closes once that is sent.
    pub fn refuse(&mut self, reason: Error) {
        self.outbox.push_handshake(handshake::refusal(reason));
        self.state = ConnectionState::Closing;
    }

    /// Encrypts and queues a control message, if the link is open.
    pub fn send(&mut self, message: impl Into<Control>) {
        if let ConnectionState::Open(link) = &mut self.state {
            self.outbox.push(link.control.seal(&message.into()));
        }
    }

    pub fn send_frame(&mut self, frame: LinkFrame) {
        self.is_bulk |= frame.cost() >= BULK_FRAME;
        self.outbox.push(frame);
    }

    /// Queues raw bytes for a legacy client.
    pub fn send_unframed(&mut self, bytes: Vec<u8>) {
        self.is_bulk |= bytes.len() >= BULK_FRAME as usize;
        self.outbox.push_bytes(bytes);
    }

    /// Restarts the timeout for sending while there is nothing to send, since idle time is not a stall.
    pub fn tick(&mut self, now_ms: u64) {
        if self.outbox.is_empty() {
            self.last_sent_ms = now_ms;
        }
    }

    /// When the connection times out, if it is in the middle of a handshake, a frame or sending. An idle one never
    /// does.
    pub fn deadline(&self, stall_ms: u64) -> Option<u64> {
        let stalled = |is_receiving: bool| {
            let since_ms = match (is_receiving, !self.outbox.is_empty()) {
                (true, true) => self.last_received_ms.min(self.last_sent_ms),
                (true, false) => self.last_received_ms,
                (false, true) => self.last_sent_ms,
                (false, false) => return None,
            };
            Some(since_ms + stall_ms)
        };
        match &self.state {
            ConnectionState::Open(link) if link.session.is_some() => stalled(link.reader.is_inside_frame()),
            ConnectionState::Legacy(line) if line.is_admitted => stalled(line.expects_bytes()),
            ConnectionState::Legacy(_) => Some(self.last_received_ms + limits::HANDSHAKE_MS),
            ConnectionState::Closing => Some(self.last_sent_ms + limits::HANDSHAKE_MS),
            _ => Some(self.opened_ms + limits::HANDSHAKE_MS),
        }
    }

    /// Takes the next complete frame from the buffer, without reading the socket.
    pub fn buffered(&mut self) -> Received {
        match self.link().map(|link| link.reader.next_frame()) {
            Some(Ok(Some(frame))) => Received::Frame(frame),
            Some(Err(_)) => Received::Closed,
            Some(Ok(None)) | None => Received::Nothing,
        }
    }

    /// Reads from the socket once. Call [`buffered`](Self::buffered) until it has nothing before calling this again.
    pub fn receive(&mut self, sockets: &mut dyn Sockets, now_ms: u64) -> Received {
        let mut piece = [0; SCRATCH_BYTES];
        let space = match &mut self.state {
            ConnectionState::Open(link) => link.reader.space(),
            // The first byte shows which wire the client speaks.
            ConnectionState::Greeting(hello) if hello.is_empty() => &mut piece[..1],
            ConnectionState::Legacy(_) => return Received::Nothing,
            ConnectionState::Greeting(hello) => match hello_length(hello) {
                Some(length) => &mut piece[..(length - hello.len()).min(SCRATCH_BYTES)],
                None => return Received::Closed,
            },
            ConnectionState::Verifying(_) | ConnectionState::Closing => &mut piece,
        };

        let count = match sockets.receive(self.socket, space) {
            Err(NetError::WouldBlock) => return Received::Nothing,
            Ok(0) | Err(_) => return Received::Closed,
            Ok(count) => count,
        };
        self.last_received_ms = now_ms;

        match &mut self.state {
            ConnectionState::Open(link) => link.reader.filled(count),
            ConnectionState::Greeting(hello) if hello.is_empty() && piece[0] != handshake::MAGIC[0] => {
                self.state = ConnectionState::Legacy(Box::new(LegacyLine::starting_with(piece[0])));
            }
            ConnectionState::Greeting(hello) => {
                hello.extend_from_slice(&piece[..count]);
                match hello_length(hello) {
                    None => return Received::Closed,
                    Some(length) if length == hello.len() => {
                        let hello = core::mem::take(hello);
                        self.state = ConnectionState::Verifying(None);
                        return Received::Hello(hello);
                    }
                    Some(_) => {}
                }
            }
            ConnectionState::Verifying(_) => return Received::Closed,
            ConnectionState::Legacy(_) | ConnectionState::Closing => {}
        }
        Received::Part
    }

    /// Sends as much as the socket takes. Returns false if the connection should be dropped.
    pub fn flush(&mut self, sockets: &mut dyn Sockets, more_bulk_follows: bool, now_ms: u64) -> bool {
        self.update_no_delay(sockets);
        let max_unsent = if self.is_admitted_legacy() { limits::LEGACY_UNSENT_BYTES } else { limits::UNSENT_BYTES };
        while !self.outbox.is_empty() {
            match sockets.send(self.socket, self.outbox.pending()) {
                Ok(0) | Err(NetError::WouldBlock) => return self.outbox.len() <= max_unsent,
                Ok(count) => self.outbox.sent(count),
                Err(_) => return false,
            }
            self.last_sent_ms = now_ms;
        }
        // Switching `TCP_NODELAY` back on also pushes out the tail of the bulk data.
        self.is_bulk &= more_bulk_follows;
        self.update_no_delay(sockets);
        !matches!(self.state, ConnectionState::Closing)
    }

    /// Turns `TCP_NODELAY` off for bulk data, and on otherwise.
    fn update_no_delay(&mut self, sockets: &mut dyn Sockets) {
        let no_delay = !self.is_bulk;
        if self.no_delay != no_delay {
            self.no_delay = no_delay;
            sockets.set_no_delay(self.socket, no_delay);
        }
    }
}

/// The length of the hello that begins with `start`, or the length of its prefix while that is incomplete. Returns
/// `None` if these bytes cannot begin a hello.
fn hello_length(start: &[u8]) -> Option<usize> {
    match start.first_chunk() {
        Some(prefix) => handshake::message_length(prefix).ok(),
        None => start.iter().zip(handshake::MAGIC).all(|(byte, magic)| *byte == magic).then_some(PREFIX),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALL_MS: u64 = 7000;

    #[test]
    fn a_stranger_has_20_seconds_to_prove_its_key_even_if_it_keeps_sending() {
        let mut connection =
            ClientConnection::new(ConnectionId(1), Socket(1), Address::new([127, 0, 0, 1].into(), 1), 1000);
        connection.last_received_ms = 15_000;
        assert_eq!(connection.deadline(STALL_MS), Some(21_000));
        connection.state = ConnectionState::Verifying(None);
        assert_eq!(connection.deadline(STALL_MS), Some(21_000));
    }

    #[test]
    fn a_legacy_client_may_be_silent_for_20_seconds_and_once_admitted_for_stall_s_inside_a_frame() {
        let mut connection =
            ClientConnection::new(ConnectionId(1), Socket(1), Address::new([127, 0, 0, 1].into(), 1), 0);
        connection.state = ConnectionState::Legacy(Box::new(LegacyLine::starting_with(0)));
        connection.last_received_ms = 1000;
        assert_eq!(connection.deadline(STALL_MS), Some(21_000));
        connection.legacy().unwrap().is_admitted = true;
        assert_eq!(connection.deadline(STALL_MS), Some(8000));
        connection.legacy().unwrap().stage = LegacyStage::Header([0; 4], 0);
        assert_eq!(connection.deadline(STALL_MS), None);
    }
}
