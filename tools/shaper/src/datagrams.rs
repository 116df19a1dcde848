//! The line for UDP.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use crate::lane::Lane;
use crate::{LOOK, State, Way};

const HEADERS: usize = 28;
/// The addresses that it gives out in its life.
const MAPPINGS: usize = 1024;

fn socket() -> io::Result<Arc<UdpSocket>> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_read_timeout(Some(LOOK)).map(|()| Arc::new(socket))
}

/// `route` gives the socket to send a source's datagrams from, and where to.
fn forward(
    state: &State,
    lane: &Lane,
    from: &UdpSocket,
    is_wanted: impl Fn() -> bool,
    mut route: impl FnMut(SocketAddr) -> Option<(Arc<UdpSocket>, SocketAddr)>,
    seed: u64,
) {
    let (mut luck, mut buffer) = (fastrand::Rng::with_seed(seed), vec![0; 65_536]);
    while !state.is_over.load(Relaxed) && is_wanted() {
        let Ok((length, source)) = from.recv_from(&mut buffer) else { continue };
        if Instant::now() < state.out_until() || !lane.backlog().is_zero() {
            continue;
        }
        let Some((socket, to)) = route(source) else { continue };
        let (datagram, is_lost) = (buffer[..length].to_vec(), luck.u8(..100) < state.shape.loss_percent);
        lane.send(length + HEADERS, move || drop((!is_lost).then(|| socket.send_to(&datagram, to))));
    }
}

pub fn start(to: SocketAddr, state: Arc<State>) -> io::Result<u16> {
    let near = socket()?;
    let (port, [there, back]) =
        (near.local_addr()?.port(), [Way::There, Way::Back].map(|way| Lane::new(state.clone(), way)));
    thread::spawn(move || {
        let mut mappings: Vec<((SocketAddr, u64), Arc<UdpSocket>)> = Vec::new();
        let route = |source| {
            let epoch = state.addresses.load(Relaxed);
            if let Some((_, far)) = mappings.iter().find(|(known, _)| *known == (source, epoch)) {
                return Some((far.clone(), to));
            }
            let far = socket().ok().filter(|_| mappings.len() < MAPPINGS)?;
            mappings.push(((source, epoch), far.clone()));
            let (state, back, near, own) = (state.clone(), back.clone(), near.clone(), far.clone());
            let seed = state.shape.seed + mappings.len() as u64;
            thread::spawn(move || {
                let is_current = || state.addresses.load(Relaxed) == epoch;
                forward(&state, &back, &own, is_current, |_| is_current().then(|| (near.clone(), source)), seed);
            });
            Some((far, to))
        };
        forward(&state, &there, &near, || true, route, state.shape.seed);
    });
    Ok(port)
}
