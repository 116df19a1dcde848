//! The machine's uptime, which a test can replace with a pretend one.

use std::thread;
use std::time::Duration;

use crate::simulator::{Simulator, State};

/// An uptime that moves only when the daemon pauses.
pub struct PretendClock {
    now: Duration,
    slowdown: u32,
}

impl State {
    pub fn uptime(&self) -> Duration {
        self.pretend_clock.as_ref().map_or_else(|| self.machine.uptime(), |clock| clock.now)
    }
}

impl Simulator {
    /// The time since the machine started.
    pub fn uptime(&self) -> Duration {
        self.lock().uptime()
    }

    /// Stops the uptime. From now on a worker's pause takes no real time, and adds its length times `slowdown` to the
    /// uptime. A timeout of the hub's passes only if such pauses reach it.
    pub fn use_pretend_clock(&self, slowdown: u32) {
        let mut state = self.lock();
        state.pretend_clock = Some(PretendClock { now: state.uptime(), slowdown });
    }

    pub(crate) fn pause(&self, length: Duration) {
        if let Some(clock) = &mut self.lock().pretend_clock {
            clock.now += length * clock.slowdown;
            return;
        }
        thread::sleep(length);
    }
}
