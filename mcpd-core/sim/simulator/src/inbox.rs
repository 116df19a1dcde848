//! The queue through which other threads reach the hub.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mcpd_core::event_loop::Message;
use mcpd_core::platform::Wakeup;
use mio::{Poll, Token, Waker};

/// What other threads have for the hub.
pub struct Inbox {
    pending: Mutex<(VecDeque<Message>, Wakeup)>,
    poll: Mutex<Poll>,
    waker: Waker,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self {
            waker: Waker::new(poll.registry(), Token(usize::MAX))?,
            poll: Mutex::new(poll),
            pending: Mutex::default(),
        })
    }

    pub fn pending(&self) -> MutexGuard<'_, (VecDeque<Message>, Wakeup)> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only the hub's thread uses it.
    pub fn poll(&self) -> MutexGuard<'_, Poll> {
        self.poll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn send(&self, message: Message) {
        self.pending().0.push_back(message);
        let _ = self.waker.wake();
    }

    pub fn has_break(&self) -> bool {
        self.pending().1.stop
    }

    pub fn signal(&self, set: impl FnOnce(&mut Wakeup)) {
        set(&mut self.pending().1);
        let _ = self.waker.wake();
    }
}
