//! The state that a link, its calls and its driver task share.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::link::caller::{CallEvent, CallingSession};
use protocol::link::handshake::Welcome;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::options::LinkOptions;
use super::pace::LinkPace;
use crate::config::DaemonChannel;

/// After this much silence, a connection is probed before it carries another call.
pub const PROBE_AFTER_SILENCE: Duration = Duration::from_secs(2);

/// The mutable state of a session.
pub struct SessionState {
    pub caller: CallingSession,
    /// Where each running call receives its events, by sequence number.
    pub listeners: HashMap<u32, mpsc::UnboundedSender<CallEvent>>,
    /// The daemon's answer in the latest handshake.
    pub welcome: Option<Welcome>,
    /// When the daemon last sent something, or when a call ended an idle period.
    pub last_heard: Instant,
    pub pace: LinkPace,
}

impl SessionState {
    /// Passes the session's pending events on to their calls.
    pub fn deliver_events(&mut self) {
        while let Some((sequence, event)) = self.caller.poll_event() {
            let is_last = matches!(event, CallEvent::Finished(_));
            if let Some(listener) = self.listeners.get(&sequence) {
                let _ = listener.send(event);
            }
            if is_last {
                self.listeners.remove(&sequence);
            }
        }
    }
}

/// What a link, its calls and its driver task share.
pub struct SharedSession {
    pub channel: DaemonChannel,
    /// The machine's name in the config, for the daemon's records.
    pub target: String,
    pub options: LinkOptions,
    pub state: Mutex<SessionState>,
    /// Wakes the driver when there is something to send.
    pub work: Notify,
    /// Wakes the uploads when they may have new credit.
    pub credit: Notify,
    /// Cancelled when the link is closed or dropped.
    pub closing: CancellationToken,
}

impl SharedSession {
    pub fn state(&self) -> MutexGuard<'_, SessionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state under its lock, then delivers any events and wakes the driver to send.
    pub fn update<T>(&self, action: impl FnOnce(&mut SessionState) -> T) -> T {
        let mut state = self.state();
        let result = action(&mut state);
        state.deliver_events();
        self.work.notify_one();
        result
    }
}
