//! One direction: packets wait their turn, take their time, and arrive.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{State, Way};

/// Packets on their way.
const PACKETS: usize = 8192;
/// A home router's queue is deep, which is what makes a sender's restraint matter.
const QUEUE: Duration = Duration::from_secs(10);

type Delivery = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Lane {
    state: Arc<State>,
    way: Way,
    on_the_way: SyncSender<(Instant, Delivery)>,
}

impl Lane {
    pub fn new(state: Arc<State>, way: Way) -> Self {
        let (on_the_way, arriving) = sync_channel::<(Instant, Delivery)>(PACKETS);
        let own = state.clone();
        thread::spawn(move || {
            for (due, deliver) in arriving.iter().take_while(|_| !own.is_over.load(Relaxed)) {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                deliver();
            }
        });
        Self { state, way, on_the_way }
    }

    /// How long until there is room in the queue.
    pub fn backlog(&self) -> Duration {
        let busy_until = *self.state.busy_until[self.way as usize].lock().unwrap_or_else(PoisonError::into_inner);
        busy_until.saturating_duration_since(Instant::now() + QUEUE)
    }

    pub fn send(&self, bytes: usize, deliver: impl FnOnce() + Send + 'static) {
        let State { shape, carried, busy_until, .. } = &*self.state;
        carried[self.way as usize].fetch_add(bytes as u64, Relaxed);
        let sent = {
            let mut busy_until = busy_until[self.way as usize].lock().unwrap_or_else(PoisonError::into_inner);
            let takes = Duration::from_secs_f64(8.0 * bytes as f64 / shape.bits_per_second as f64);
            *busy_until = Instant::now().max(*busy_until) + takes;
            *busy_until
        };
        let _ = self.on_the_way.send((sent + shape.round_trip / 2, Box::new(deliver)));
    }
}
