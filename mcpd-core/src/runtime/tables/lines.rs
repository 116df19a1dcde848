//! Lines: the outgoing TCP connections to peers. Each is opened for one piece of work, and the hub moves its bytes.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::{Error, Result};

use super::handle::SocketHandle;
use super::wire::{BACKLOG, BufferedSocket, Closed};
use crate::base::limits;
use crate::platform::{Address, NetError, SocketWatch, Sockets};
use crate::runtime::ids::SessionId;

/// Why a line has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PeerLineEnding {
    /// The TCP/IP stack is not running.
    NoStack,
    NotConnected(NetError),
    Closed,
}

/// The state of a line's connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PeerLineStage {
    Connecting,
    Open,
    Ended(PeerLineEnding),
}

/// What has happened on a line since the last exchange.
pub struct LineUpdate {
    /// The bytes that have been received.
    pub pieces: Vec<Vec<u8>>,
    pub stage: PeerLineStage,
    /// Whether nothing has happened. Only then will the hub wake the worker, so only then may it sleep.
    pub is_empty: bool,
}

/// One connection to a peer.
struct PeerLine {
    handle: SocketHandle,
    to: Address,
    stage: PeerLineStage,
    /// The stage that was last reported to the handle's holder.
    reported: PeerLineStage,
    /// The socket. It is `None` before the hub has begun to connect, and after the end.
    wire: Option<BufferedSocket>,
    unsent: Vec<Vec<u8>>,
    received: Vec<Vec<u8>>,
    /// The worker that has the handle now. A panic drops nothing, so the hub needs this to close the line after one.
    worker: Option<usize>,
    /// Set while the worker sleeps: when to wake it even if nothing has happened.
    wake_ms: Option<u64>,
    /// The session that may turn the line into a tunnel, and until when.
    offer: Option<(SessionId, u64)>,
    /// Whether its worker has panicked, so that the handle will never be dropped.
    is_lost: bool,
}

impl PeerLine {
    fn has_news(&self) -> bool {
        !self.received.is_empty() || self.stage != self.reported
    }

    /// How many more bytes may be received before the holder takes some.
    fn room(&self) -> usize {
        BACKLOG.saturating_sub(self.received.iter().map(Vec::len).sum())
    }

    /// Connects, sends and receives as far as the socket allows. An error ends the line.
    fn advance(
        &mut self,
        sockets: &mut dyn Sockets,
        watches: &[SocketWatch],
        now_ms: u64,
    ) -> Result<(), PeerLineEnding> {
        let room = self.room();
        let Some(wire) = &mut self.wire else {
            let socket = sockets.connect(self.to).map_err(PeerLineEnding::NotConnected)?;
            self.wire = Some(BufferedSocket::new(socket, now_ms));
            return Ok(());
        };
        if self.stage == PeerLineStage::Connecting {
            let is_ready =
                watches.iter().any(|watch| watch.socket == wire.socket && (watch.writable || watch.readable));
            if !is_ready {
                return Ok(());
            }
            match sockets.finish_connecting(wire.socket) {
                Ok(()) => self.stage = PeerLineStage::Open,
                Err(NetError::WouldBlock) => return Ok(()),
                Err(error) => return Err(PeerLineEnding::NotConnected(error)),
            }
        }

        for bytes in self.unsent.drain(..) {
            wire.queue(bytes, now_ms);
        }
        let read = wire.read(sockets, watches, room, &mut |piece| self.received.push(piece));
        read.and_then(|()| wire.flush(sockets, now_ms)).map_err(|Closed| PeerLineEnding::Closed)
    }

    /// Closes the socket. A line that has ended already keeps its first reason.
    fn end(&mut self, sockets: &mut dyn Sockets, ending: PeerLineEnding) {
        if let Some(wire) = self.wire.take() {
            wire.close(sockets);
        }
        if !matches!(self.stage, PeerLineStage::Ended(_)) {
            self.stage = PeerLineStage::Ended(ending);
        }
    }
}

/// The table of connections to peers.
#[derive(Default)]
pub struct PeerLines {
    lines: Vec<PeerLine>,
    last_id: u32,
    /// The worker whose request the hub is running now.
    pub(in crate::runtime) asker: usize,
}

impl PeerLines {
    fn get(&mut self, id: u32) -> Option<&mut PeerLine> {
        self.lines.iter_mut().find(|line| line.handle.id() == id)
    }

    /// Adds a line. The hub begins to connect in its next turn.
    pub fn open(&mut self, to: Address) -> Result<SocketHandle> {
        if self.lines.len() >= limits::PEER_LINES {
            let message = format!("{} calls to peers are under way, which is the limit", limits::PEER_LINES);
            return Err(Error::table_full(message).hint("Nothing was done; try again shortly"));
        }
        self.last_id = self.last_id.wrapping_add(1);
        let handle = SocketHandle(Arc::new(self.last_id));
        self.lines.push(PeerLine {
            handle: handle.clone(),
            to,
            stage: PeerLineStage::Connecting,
            reported: PeerLineStage::Connecting,
            wire: None,
            unsent: Vec::new(),
            received: Vec::new(),
            worker: Some(self.asker),
            wake_ms: None,
            offer: None,
            is_lost: false,
        });
        Ok(handle)
    }

    /// Queues bytes to send, and takes what has been received. If nothing has happened, the hub wakes the worker when
    /// something does, or at `wake_ms`.
    pub fn exchange(&mut self, id: u32, mut unsent: Vec<Vec<u8>>, wake_ms: Option<u64>) -> LineUpdate {
        let asker = self.asker;
        let Some(line) = self.get(id) else {
            return LineUpdate {
                pieces: Vec::new(),
                stage: PeerLineStage::Ended(PeerLineEnding::Closed),
                is_empty: false,
            };
        };
        let is_empty = !line.has_news();
        line.unsent.append(&mut unsent);
        line.worker = Some(asker);
        line.reported = line.stage;
        line.wake_ms = if is_empty { wake_ms } else { None };
        LineUpdate { pieces: core::mem::take(&mut line.received), stage: line.stage, is_empty }
    }

    /// Offers a line to a session for a tunnel, in place of any earlier offer. The line stays open without its handle
    /// for as long as the caller may take to ask for the splice.
    pub fn offer(&mut self, id: u32, session: SessionId, now_ms: u64) {
        for line in &mut self.lines {
            line.offer.take_if(|(earlier, _)| *earlier == session);
            if line.handle.id() == id {
                line.offer = Some((session, now_ms + limits::HANDSHAKE_MS));
            }
        }
    }

    /// Removes the line that was offered to this session, and returns its socket.
    pub(in crate::runtime) fn take_offered(&mut self, session: SessionId) -> Option<BufferedSocket> {
        let index = self.lines.iter().position(|line| line.offer.is_some_and(|(to, _)| to == session))?;
        self.lines.swap_remove(index).wire
    }

    /// Whether a line has received bytes or changed its stage since the last exchange, or is gone.
    pub fn has_news(&self, id: u32) -> bool {
        self.lines.iter().find(|line| line.handle.id() == id).is_none_or(PeerLine::has_news)
    }

    /// Detaches a worker from its lines when its work ends. After a panic, those lines will be closed.
    pub(in crate::runtime) fn release(&mut self, worker: usize, has_panicked: bool) {
        for line in self.lines.iter_mut().filter(|line| line.worker == Some(worker)) {
            line.worker = None;
            line.wake_ms = None;
            line.is_lost = has_panicked;
        }
    }

    /// Moves the bytes of every line, and removes the lines that nobody wants any more.
    pub(in crate::runtime) fn advance(
        &mut self,
        sockets: &mut dyn Sockets,
        watches: &[SocketWatch],
        is_online: bool,
        now_ms: u64,
    ) {
        self.lines.retain_mut(|line| {
            if !matches!(line.stage, PeerLineStage::Ended(_)) {
                let advanced =
                    if is_online { line.advance(sockets, watches, now_ms) } else { Err(PeerLineEnding::NoStack) };
                if let Err(ending) = advanced {
                    line.end(sockets, ending);
                }
            }
            line.offer.take_if(|(_, until_ms)| *until_ms <= now_ms);
            let is_wanted = !line.is_lost && (line.offer.is_some() || !line.handle.is_abandoned());
            if !is_wanted {
                line.end(sockets, PeerLineEnding::Closed);
            }
            is_wanted
        });
    }

    /// Takes the next sleeping worker whose line has news, or whose time has come.
    pub(in crate::runtime) fn next_to_wake(&mut self, now_ms: u64) -> Option<usize> {
        let is_due = |line: &&mut PeerLine| line.wake_ms.is_some_and(|wake_ms| wake_ms <= now_ms || line.has_news());
        let line = self.lines.iter_mut().find(is_due)?;
        line.wake_ms = None;
        line.worker
    }

    pub(in crate::runtime) fn watches(&self) -> impl Iterator<Item = SocketWatch> {
        self.lines.iter().filter_map(|line| match (line.wire.as_ref()?, line.stage) {
            (wire, PeerLineStage::Connecting) => Some(SocketWatch::new(wire.socket, true, true)),
            (wire, _) => wire.watch(line.room() > 0),
        })
    }

    /// The earliest time at which a worker must be woken or an offer expires.
    pub(in crate::runtime) fn deadline(&self) -> Option<u64> {
        self.lines.iter().flat_map(|line| [line.wake_ms, line.offer.map(|(_, until_ms)| until_ms)]).flatten().min()
    }

    pub(in crate::runtime) fn close_all(&mut self, sockets: &mut dyn Sockets) {
        for line in &mut self.lines {
            line.end(sockets, PeerLineEnding::NoStack);
        }
    }
}

#[cfg(test)]
mod tests {
    use core::net::Ipv4Addr;

    use protocol::ErrorCode;

    use super::*;

    #[test]
    fn a_17th_connection_to_a_peer_is_busy() {
        let mut lines = PeerLines::default();
        let peer = Address::new(Ipv4Addr::LOCALHOST, 1);
        let _open: Vec<SocketHandle> = (0..16).map(|_| lines.open(peer).unwrap()).collect();
        assert_eq!(lines.open(peer).err().unwrap().code, ErrorCode::BUSY);
    }
}
