//! The state that a link, its calls and its driver task share.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::link::caller::{Caller, Event};
use protocol::link::handshake::Welcome;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::options::Options;
use super::pace::Pace;
use crate::config::Channel;

/// After this much silence a connection has to show that it is alive before it carries a call.
pub const TRUSTED_SILENCE: Duration = Duration::from_secs(2);

pub struct State {
    pub caller: Caller,
    pub listeners: HashMap<u32, mpsc::UnboundedSender<Event>>,
    /// What the daemon said when we last connected.
    pub welcome: Option<Welcome>,
    pub last_heard: Instant,
    pub pace: Pace,
}

impl State {
    pub fn deliver_events(&mut self) {
        while let Some((sequence, event)) = self.caller.poll_event() {
            let is_last = matches!(event, Event::Finished(_));
            let _ = self.listeners.get(&sequence).map(|listener| listener.send(event));
            if is_last {
                self.listeners.remove(&sequence);
            }
        }
    }
}

pub struct Shared {
    pub channel: Channel,
    /// The machine's name in the config, for the daemon's records.
    pub target: String,
    pub options: Options,
    pub state: Mutex<State>,
    /// Tells the driver that there is something to send.
    pub work: Notify,
    /// Tells uploads that there may be credit.
    pub credit: Notify,
    pub closing: CancellationToken,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does something to the session that may give it bytes to send or events to deliver.
    pub fn act<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = action(&mut state);
        state.deliver_events();
        self.work.notify_one();
        result
    }
}
