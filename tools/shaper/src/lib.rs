//! A bad line between two ports of loopback. Its queues are bounded, and its losses follow a seed.

#![forbid(unsafe_code)]

mod datagrams;
mod lane;
mod streams;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often a thread looks whether the line is still wanted.
const LOOK: Duration = Duration::from_millis(50);

/// What the line is like, the same each way.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Its speed. Each packet also pays for its IP and UDP or TCP header.
    pub bits_per_second: u64,
    /// Its delay there and back.
    pub round_trip: Duration,
    /// The share of datagrams that are lost, in percent. A stream loses nothing.
    pub loss_percent: u8,
    /// Decides which.
    pub seed: u64,
}

impl Shape {
    /// A line that loses nothing.
    pub fn new(kilobits_per_second: u64, round_trip_ms: u64) -> Self {
        let (bits_per_second, round_trip) = (1000 * kilobits_per_second, Duration::from_millis(round_trip_ms));
        Self { bits_per_second, round_trip, loss_percent: 0, seed: 1 }
    }
}

/// A direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From whoever uses the line's port.
    There,
    /// To them.
    Back,
}

struct State {
    shape: Shape,
    carried: [AtomicU64; 2],
    /// When each way will have sent all that it has been given.
    busy_until: [Mutex<Instant>; 2],
    out_until: Mutex<Instant>,
    addresses: AtomicU64,
    is_over: AtomicBool,
}

impl State {
    fn out_until(&self) -> Instant {
        *self.out_until.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It ends when it is dropped.
pub struct Line {
    /// Use this in place of the real port.
    pub port: u16,
    state: Arc<State>,
}

impl Line {
    /// To a UDP port. Like a NAT, it gives each sender an address of its own.
    pub fn for_datagrams(to: u16, shape: Shape) -> io::Result<Self> {
        Self::start(to, shape, datagrams::start)
    }

    /// To a TCP port.
    pub fn for_streams(to: u16, shape: Shape) -> io::Result<Self> {
        Self::start(to, shape, streams::start)
    }

    fn start(to: u16, shape: Shape, start: fn(SocketAddr, Arc<State>) -> io::Result<u16>) -> io::Result<Self> {
        let now = || Mutex::new(Instant::now());
        let (carried, addresses, is_over) = Default::default();
        let state =
            Arc::new(State { shape, carried, busy_until: [now(), now()], out_until: now(), addresses, is_over });
        Ok(Self { port: start((Ipv4Addr::LOCALHOST, to).into(), state.clone())?, state })
    }

    /// The bytes that have taken the line that way, with their headers. Those lost on it count, and those of an outage do not.
    pub fn carried(&self, way: Way) -> u64 {
        self.state.carried[way as usize].load(Relaxed)
    }

    /// For this long, datagrams vanish and streams stand still.
    pub fn go_out_for(&self, length: Duration) {
        *self.state.out_until.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now() + length;
    }

    /// The far end sees datagrams come from new addresses from now on, and the old ones lead nowhere.
    pub fn change_addresses(&self) {
        self.state.addresses.fetch_add(1, Relaxed);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.state.is_over.store(true, Relaxed);
    }
}
