//! The line for TCP.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::lane::Lane;
use crate::{LOOK, State, Way};

const SEGMENT: usize = 1460;
const HEADERS: usize = 40;
/// The connections that it takes in its life.
const CONNECTIONS: usize = 1024;

pub fn start(to: SocketAddr, state: Arc<State>) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.set_nonblocking(true).and_then(|()| listener.local_addr())?.port();
    thread::spawn(move || {
        let looks = std::iter::repeat_with(|| listener.accept()).take_while(|_| !state.is_over.load(Relaxed));
        let accepted =
            looks.filter_map(|accepted| accepted.inspect_err(|_| thread::sleep(Duration::from_millis(2))).ok());
        accepted.take(CONNECTIONS).for_each(|(near, _)| drop(join(&state, near, to)));
    });
    Ok(port)
}

fn join(state: &Arc<State>, near: TcpStream, to: SocketAddr) -> io::Result<()> {
    let (near, far) = (Arc::new(near), Arc::new(TcpStream::connect(to)?));
    for (way, from, to) in [(Way::There, near.clone(), far.clone()), (Way::Back, far, near)] {
        from.set_nonblocking(false).and(from.set_nodelay(true)).and(from.set_read_timeout(Some(LOOK)))?;
        let state = state.clone();
        thread::spawn(move || pass(&state, &Lane::new(state.clone(), way), &from, &to));
    }
    Ok(())
}

fn pass(state: &State, lane: &Lane, mut from: &TcpStream, to: &Arc<TcpStream>) {
    let mut segment = [0; SEGMENT];
    while !state.is_over.load(Relaxed) {
        let read = from.read(&mut segment);
        thread::sleep(lane.backlog().max(state.out_until().saturating_duration_since(Instant::now())));
        let to = to.clone();
        match read {
            Ok(length @ 1..) => lane.send(length + HEADERS, move || drop((&*to).write_all(&segment[..length]))),
            Err(error) if [io::ErrorKind::WouldBlock, io::ErrorKind::TimedOut].contains(&error.kind()) => {}
            _ => return lane.send(HEADERS, move || drop(to.shutdown(Shutdown::Write))),
        }
    }
}
