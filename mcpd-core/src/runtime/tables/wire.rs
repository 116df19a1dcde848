//! A buffered TCP socket for lines and tunnels, whose bytes the hub passes on without parsing them.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::base::limits::BULK_FRAME;
use crate::platform::{NetError, Socket, SocketWatch, Sockets};
use crate::runtime::files;

/// The most bytes in one read.
const PIECE: usize = 32 * 1024;
/// The most reads of one socket before the others get their turn.
const READS_PER_TURN: usize = 8;
/// The number of received bytes that may wait to be passed on. At this level the socket is no longer read.
pub const BACKLOG: usize = 128 * 1024;

/// The error for a connection that the other end has closed, or that has failed.
pub struct Closed;

/// A non-blocking socket with a queue of bytes to send.
pub struct BufferedSocket {
    pub socket: Socket,
    unsent: VecDeque<Vec<u8>>,
    /// How many bytes of the first piece in `unsent` have been sent.
    sent: usize,
    /// The socket's current `TCP_NODELAY` setting.
    no_delay: bool,
    /// When bytes were last sent, or were added to an empty queue.
    pub moved_ms: u64,
}

impl BufferedSocket {
    pub fn new(socket: Socket, now_ms: u64) -> Self {
        Self { socket, unsent: VecDeque::new(), sent: 0, no_delay: false, moved_ms: now_ms }
    }

    /// The number of bytes that wait to be sent.
    pub fn unsent(&self) -> usize {
        self.unsent.iter().map(Vec::len).sum::<usize>() - self.sent
    }

    pub fn queue(&mut self, bytes: Vec<u8>, now_ms: u64) {
        if self.unsent.is_empty() {
            self.moved_ms = now_ms;
        }
        if !bytes.is_empty() {
            self.unsent.push_back(bytes);
        }
    }

    /// What to wait for on the socket, if anything.
    pub fn watch(&self, wants_to_read: bool) -> Option<SocketWatch> {
        let wants_to_write = !self.unsent.is_empty();
        (wants_to_read || wants_to_write).then(|| SocketWatch::new(self.socket, wants_to_read, wants_to_write))
    }

    /// Sends as much as the socket takes. `TCP_NODELAY` is off from when bulk data is queued until all of it has been
    /// sent.
    pub fn flush(&mut self, sockets: &mut dyn Sockets, now_ms: u64) -> Result<(), Closed> {
        self.set_no_delay(sockets, self.no_delay && self.unsent() < BULK_FRAME as usize);
        while let Some(first) = self.unsent.front() {
            match sockets.send(self.socket, &first[self.sent..]) {
                Ok(0) | Err(NetError::WouldBlock) => return Ok(()),
                Ok(count) => {
                    self.sent += count;
                    self.moved_ms = now_ms;
                }
                Err(_) => return Err(Closed),
            }
            if self.sent == first.len() {
                self.sent = 0;
                self.unsent.pop_front();
            }
        }
        self.set_no_delay(sockets, true);
        Ok(())
    }

    fn set_no_delay(&mut self, sockets: &mut dyn Sockets, on: bool) {
        if self.no_delay != on {
            self.no_delay = on;
            sockets.set_no_delay(self.socket, on);
        }
    }

    /// Reads about `room` bytes at most, and passes each piece to `take`. It does nothing unless `watches` shows the
    /// socket as readable.
    pub fn read(
        &self,
        sockets: &mut dyn Sockets,
        watches: &[SocketWatch],
        mut room: usize,
        take: &mut dyn FnMut(Vec<u8>),
    ) -> Result<(), Closed> {
        if !watches.iter().any(|watch| watch.socket == self.socket && watch.readable) {
            return Ok(());
        }
        let mut buffer = files::buffer(PIECE).map_err(|_| Closed)?;
        for _ in 0..READS_PER_TURN {
            if room == 0 {
                break;
            }
            match sockets.receive(self.socket, &mut buffer) {
                Err(NetError::WouldBlock) => break,
                Ok(0) | Err(_) => return Err(Closed),
                Ok(count) => {
                    let mut piece = Vec::new();
                    piece.try_reserve_exact(count).map_err(|_| Closed)?;
                    piece.extend_from_slice(&buffer[..count]);
                    take(piece);
                    room = room.saturating_sub(count);
                }
            }
        }
        Ok(())
    }

    pub fn close(self, sockets: &mut dyn Sockets) {
        sockets.close(self.socket);
    }
}
