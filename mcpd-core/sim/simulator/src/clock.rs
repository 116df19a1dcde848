//! The machine's uptime, which a test can replace with a pretend one.

use std::thread;
use std::time::Duration;

use crate::simulator::{Simulator, SimulatorState};

/// An uptime that moves only when the daemon pauses.
pub struct PretendClock {
    now: Duration,
    /// The factor by which a pause is longer on this clock than was asked for.
    slowdown: u32,
}

impl SimulatorState {
    pub fn uptime(&self) -> Duration {
        self.pretend_clock.as_ref().map_or_else(|| self.machine.uptime(), |clock| clock.now)
    }
}

impl Simulator {
    /// The time since the machine started.
    pub fn uptime(&self) -> Duration {
        self.lock().uptime()
    }

    /// Freezes the uptime. From now on a worker's pause takes no real time, and adds its length times `slowdown` to the
    /// uptime. A timeout in the hub expires only if such pauses reach it.
    pub fn use_pretend_clock(&self, slowdown: u32) {
        let mut state = self.lock();
        state.pretend_clock = Some(PretendClock { now: state.uptime(), slowdown });
    }

    /// Sleeps for `length`, or advances the pretend clock if there is one.
    pub(crate) fn pause(&self, length: Duration) {
        if let Some(clock) = &mut self.lock().pretend_clock {
            clock.now += length * clock.slowdown;
            return;
        }
        thread::sleep(length);
    }
}
