//! A loopback relay between host and daemon that can cut, hold, delay, repeat, damage and record what passes.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use super::{TIMEOUT, eventually};

/// The most connections that one test makes.
const CONNECTIONS: usize = 10_000;
const DELAY: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    ToDaemon,
    ToHost,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Cut,
    /// Pass nothing more that way on this connection until released, and say nothing.
    Hold,
    FlipBit,
    Delay,
    /// What comes next comes twice.
    Repeat,
}

#[derive(Default)]
struct State {
    daemon_port: u16,
    /// Each happens once this many more bytes have gone that way, after the one before it.
    faults: VecDeque<(Way, usize, Fault)>,
    is_holding: bool,
    passed: [Vec<u8>; 2],
    sockets: Vec<TcpStream>,
    is_closed: bool,
}

pub struct Wire {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Wire {
    pub fn to(daemon_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new((Mutex::new(State { daemon_port, ..State::default() }), Condvar::new()));
        let wire = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        thread::spawn(move || {
            for host in listener.incoming().take(CONNECTIONS).map_while(Result::ok) {
                let mut state = shared.0.lock().unwrap();
                if state.is_closed {
                    return;
                }
                let Ok(daemon) = TcpStream::connect(("127.0.0.1", state.daemon_port)) else { continue };
                for (way, from, to) in [(Way::ToDaemon, &host, &daemon), (Way::ToHost, &daemon, &host)] {
                    let (shared, from, to) = (shared.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || relay(&shared, way, from, to));
                }
                state.sockets = vec![host, daemon];
            }
        });
        wire
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    /// Port 0 leads nowhere.
    pub fn lead_to(&self, daemon_port: u16) {
        self.state().daemon_port = daemon_port;
    }

    pub fn cut_after(&self, way: Way, bytes: usize) {
        self.state().faults.push_back((way, bytes, Fault::Cut));
    }

    pub fn hold_after(&self, way: Way, bytes: usize) {
        self.state().faults.push_back((way, bytes, Fault::Hold));
    }

    pub fn damage_after(&self, way: Way, bytes: usize) {
        self.state().faults.push_back((way, bytes, Fault::FlipBit));
    }

    pub fn delay_after(&self, way: Way, bytes: usize) {
        self.state().faults.push_back((way, bytes, Fault::Delay));
    }

    pub fn repeat_after(&self, way: Way, bytes: usize) {
        self.state().faults.push_back((way, bytes, Fault::Repeat));
    }

    pub fn await_faults(&self) {
        eventually("the faults happened", || self.state().faults.is_empty());
    }

    /// Drops the faults that have not happened, and says whether all had.
    pub fn mend(&self) -> bool {
        std::mem::take(&mut self.state().faults).is_empty()
    }

    pub fn release(&self) {
        self.state().is_holding = false;
        self.shared.1.notify_all();
    }

    /// Cuts the latest connection.
    pub fn cut_now(&self) {
        self.state().sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// What has gone that way since this was last asked.
    pub fn take_passed(&self, way: Way) -> Vec<u8> {
        std::mem::take(&mut self.state().passed[way as usize])
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.cut_now();
        self.release();
        self.state().is_closed = true;
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn relay(shared: &(Mutex<State>, Condvar), way: Way, mut from: TcpStream, mut to: TcpStream) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let mut state = shared.0.lock().unwrap();
        let (mut before, mut fault) = (count, None);
        match state.faults.front_mut().filter(|(fault_way, ..)| *fault_way == way) {
            Some((_, left, _)) if *left >= count => *left -= count,
            Some(&mut (_, left, kind)) => (before, fault) = (left, state.faults.pop_front().map(|_| kind)),
            None => {}
        }
        state.is_holding |= fault == Some(Fault::Hold);
        state.passed[way as usize].extend(&buffer[..before]);
        drop(state);
        let (first, rest) = buffer[..count].split_at_mut(before);
        if to.write_all(first).is_err() {
            break;
        }
        match fault {
            Some(Fault::Cut) => break,
            Some(Fault::Hold) => {
                drop(shared.1.wait_timeout_while(shared.0.lock().unwrap(), TIMEOUT, |it| it.is_holding))
            }
            Some(Fault::FlipBit) => rest[0] ^= 1,
            Some(Fault::Delay) => thread::sleep(DELAY),
            Some(Fault::Repeat) => drop(to.write_all(rest)),
            None => {}
        }
        let _ = to.write_all(rest);
    }
    // What was passed on still arrives, as it would when a cable is pulled.
    let _ = to.shutdown(Shutdown::Write);
    let _ = from.shutdown(Shutdown::Write);
}
