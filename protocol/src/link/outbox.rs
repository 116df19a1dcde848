//! The send queue of one connection. Control frames go first, then replies, then file data.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::frame::{FrameKind, LinkFrame};

/// The frames that wait to be sent. Write [`pending`](Self::pending) to the socket, report how much was written with
/// [`sent`](Self::sent), and repeat.
#[derive(Default)]
pub struct Outbox {
    /// The frame that is being sent.
    current: Vec<u8>,
    /// How many bytes of `current` have been sent.
    offset: usize,
    urgent: VecDeque<Vec<u8>>,
    replies: VecDeque<Vec<u8>>,
    bulk: VecDeque<Vec<u8>>,
    /// The unsent bytes in `current` and all queues.
    length: usize,
}

impl Outbox {
    /// Queues a frame behind the others of its priority.
    pub fn push(&mut self, frame: LinkFrame) {
        self.length += frame.cost() as usize;
        let queue = match frame.kind() {
            FrameKind::Control => &mut self.urgent,
            FrameKind::Reply => &mut self.replies,
            FrameKind::Data | FrameKind::ClearData => &mut self.bulk,
        };
        queue.push_back(frame.into_bytes());
    }

    /// Queues a handshake message.
    pub fn push_handshake(&mut self, message: Vec<u8>) {
        self.push_bytes(message);
    }

    /// Queues raw bytes that are not a frame of this link. They are sent in the order in which they were queued.
    pub fn push_bytes(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.length += bytes.len();
            self.urgent.push_back(bytes);
        }
    }

    /// The bytes to send next; empty when there are none.
    pub fn pending(&mut self) -> &[u8] {
        if self.offset == self.current.len() {
            self.current = [&mut self.urgent, &mut self.replies, &mut self.bulk]
                .into_iter()
                .find_map(VecDeque::pop_front)
                .unwrap_or_default();
            self.offset = 0;
        }
        &self.current[self.offset..]
    }

    /// Records that the first `count` bytes of [`pending`](Self::pending) have been sent.
    pub fn sent(&mut self, count: usize) {
        self.offset += count;
        self.length -= count;
    }

    /// Whether all has been sent.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// How many bytes wait.
    pub fn len(&self) -> usize {
        self.length
    }
}
