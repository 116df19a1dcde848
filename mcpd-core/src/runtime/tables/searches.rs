//! Searches for peers, which send UDP discovery probes and collect the answers.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use super::handle::SocketHandle;
use crate::base::limits;
use crate::platform::{Address, Socket, SocketWatch, Sockets};

/// The most datagrams that one search reads in one turn of the hub's loop.
const ANSWERS_PER_TURN: usize = 8;

/// The address that a datagram came from, and its bytes.
pub type Answer = (Address, Vec<u8>);

struct PeerSearch {
    handle: SocketHandle,
    /// The addresses that have yet to be probed.
    addresses: Vec<Address>,
    socket: Option<Socket>,
    answers: Vec<Answer>,
}

/// The searches in progress.
pub struct Searches {
    searches: Vec<PeerSearch>,
    last_id: u32,
    /// A random tag that goes into each probe, so that the daemon does not answer its own.
    pub tag: String,
}

impl Searches {
    pub fn new(random: u32) -> Self {
        Self { searches: Vec::new(), last_id: 0, tag: format!("{random:08x}") }
    }

    /// Adds a search. The hub sends its probes in its next turn.
    pub fn start(&mut self, addresses: Vec<Address>) -> Result<SocketHandle> {
        if self.searches.len() >= limits::SEARCHES {
            let message = format!("{} searches are under way, which is the limit", limits::SEARCHES);
            return Err(Error::new(ErrorCode::BUSY, message).hint("Try again shortly"));
        }
        self.last_id = self.last_id.wrapping_add(1);
        let handle = SocketHandle(Arc::new(self.last_id));
        self.searches.push(PeerSearch { handle: handle.clone(), addresses, socket: None, answers: Vec::new() });
        Ok(handle)
    }

    /// Takes the answers that a search has received. Returns `None` if no socket could be opened for it.
    pub fn answers(&mut self, id: u32) -> Option<Vec<Answer>> {
        let search = self.searches.iter_mut().find(|search| search.handle.id() == id)?;
        if search.socket.is_some() { Some(core::mem::take(&mut search.answers)) } else { None }
    }

    /// Ends the searches whose handles were dropped, sends the probes of new ones, and receives answers.
    pub(in crate::runtime) fn advance(&mut self, sockets: &mut dyn Sockets, watches: &[SocketWatch], is_online: bool) {
        for search in self.searches.extract_if(.., |search| search.handle.is_abandoned()) {
            if let Some(socket) = search.socket {
                sockets.close(socket);
            }
        }

        for search in &mut self.searches {
            let addresses = core::mem::take(&mut search.addresses);
            if is_online && !addresses.is_empty() {
                search.socket = send_probes(sockets, &addresses, &self.tag);
            }
            let is_readable = |socket: &Socket| watches.iter().any(|watch| watch.socket == *socket && watch.readable);
            let Some(socket) = search.socket.filter(is_readable) else { continue };
            let mut answer = [0; 512];
            for _ in 0..ANSWERS_PER_TURN {
                let Ok((length, from)) = sockets.receive_from(socket, &mut answer) else { break };
                let is_new = search.answers.iter().all(|(other, _)| *other != from);
                if is_new && search.answers.len() < limits::FOUND_PEERS {
                    search.answers.push((from, answer[..length].to_vec()));
                }
            }
        }
    }

    pub(in crate::runtime) fn watches(&self) -> impl Iterator<Item = SocketWatch> {
        self.searches.iter().filter_map(|search| Some(SocketWatch::new(search.socket?, true, false)))
    }

    pub(in crate::runtime) fn close_all(&mut self, sockets: &mut dyn Sockets) {
        for search in &mut self.searches {
            if let Some(socket) = search.socket.take() {
                sockets.close(socket);
            }
        }
    }
}

/// Opens a UDP socket and sends a probe to each address. Returns the socket, on which the answers will arrive.
fn send_probes(sockets: &mut dyn Sockets, addresses: &[Address], tag: &str) -> Option<Socket> {
    let (socket, _) = sockets.bind_datagrams(0).ok()?;
    sockets.allow_broadcast(socket);
    // A daemon ignores a probe of less than 64 bytes.
    let probe = format!(r#"{{"mcp_discovery": 1, "v": 1, "client": "MCPd looking for peers", "tag": "{tag}"}}"#);
    for address in addresses {
        sockets.send_to(socket, probe.as_bytes(), *address);
    }
    Some(socket)
}
