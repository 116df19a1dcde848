//! The queue through which other threads reach the hub.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mcpd_core::event_loop::Message;
use mcpd_core::platform::Wakeup;
use mio::{Poll, Token, Waker};

/// The messages and signals that other threads have sent to one daemon's hub, and the means to wake it.
pub struct Inbox {
    pending: Mutex<InboxContents>,
    poll: Mutex<Poll>,
    waker: Waker,
}

#[derive(Default)]
pub struct InboxContents {
    pub messages: VecDeque<Message>,
    pub wakeup: Wakeup,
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

    pub fn pending(&self) -> MutexGuard<'_, InboxContents> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The poller on which the hub waits. Only the hub's thread uses it.
    pub fn poll(&self) -> MutexGuard<'_, Poll> {
        self.poll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn send(&self, message: Message) {
        self.pending().messages.push_back(message);
        let _ = self.waker.wake();
    }

    pub fn has_break(&self) -> bool {
        self.pending().wakeup.stop
    }

    /// Lets `set` change the pending signals, and wakes the hub.
    pub fn signal(&self, set: impl FnOnce(&mut Wakeup)) {
        set(&mut self.pending().wakeup);
        let _ = self.waker.wake();
    }
}
