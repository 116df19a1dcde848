//! Tunnels, which relay a caller's connection to a peer. The traffic is encrypted with keys that this daemon never has.

use alloc::vec::Vec;

use crate::base::limits;
use crate::platform::{SocketWatch, Sockets};
use crate::runtime::config::keys::NamedKey;
use crate::runtime::tables::wire::{BACKLOG, BufferedSocket};

/// Two sockets whose bytes are copied to each other.
struct Tunnel {
    /// The key of the caller that asked for the tunnel.
    key: NamedKey,
    /// The caller's socket and the peer's.
    ends: [BufferedSocket; 2],
    /// One end has closed. What it sent last, such as a refusal, is still delivered.
    is_closing: bool,
}

impl Tunnel {
    /// Moves bytes in both directions. Returns false if the tunnel should be closed.
    fn advance(&mut self, sockets: &mut dyn Sockets, watches: &[SocketWatch], now_ms: u64) -> bool {
        // The ends are swapped after each direction, and so finish in their original order.
        for _ in 0..2 {
            let [from, to] = &mut self.ends;
            if !self.is_closing {
                let room = BACKLOG.saturating_sub(to.unsent());
                self.is_closing = from.read(sockets, watches, room, &mut |piece| to.queue(piece, now_ms)).is_err();
            }
            if to.flush(sockets, now_ms).is_err() {
                return false;
            }
            self.ends.reverse();
        }
        !self.is_closing || self.waiting_since().is_some()
    }

    /// When unsent bytes last made progress, or `None` if there are none.
    fn waiting_since(&self) -> Option<u64> {
        self.ends.iter().filter(|end| end.unsent() > 0).map(|end| end.moved_ms).min()
    }

    fn close(self, sockets: &mut dyn Sockets) {
        for end in self.ends {
            end.close(sockets);
        }
    }
}

#[derive(Default)]
pub struct Tunnels(Vec<Tunnel>);

impl Tunnels {
    /// Adds a tunnel. At the limit, the one that has been idle longest is closed: its caller has vanished, or connects
    /// again.
    pub(super) fn add(&mut self, sockets: &mut dyn Sockets, key: NamedKey, ends: [BufferedSocket; 2]) {
        if self.0.len() >= limits::TUNNELS {
            self.0.sort_unstable_by_key(|tunnel| tunnel.ends[0].moved_ms.max(tunnel.ends[1].moved_ms));
            self.0.remove(0).close(sockets);
        }
        self.0.push(Tunnel { key, ends, is_closing: false });
    }

    /// Moves the bytes of every tunnel, and closes those that have ended or stalled.
    pub(super) fn advance(&mut self, sockets: &mut dyn Sockets, watches: &[SocketWatch], now_ms: u64, stall_ms: u64) {
        for mut tunnel in core::mem::take(&mut self.0) {
            let is_open = tunnel.advance(sockets, watches, now_ms);
            let has_stalled = tunnel.waiting_since().is_some_and(|since| now_ms >= since + stall_ms);
            if is_open && !has_stalled {
                self.0.push(tunnel);
            } else {
                tunnel.close(sockets);
            }
        }
    }

    /// Closes every tunnel whose key is not allowed.
    pub fn keep_only(&mut self, sockets: &mut dyn Sockets, is_allowed: impl Fn(&NamedKey) -> bool) {
        for tunnel in self.0.extract_if(.., |tunnel| !is_allowed(&tunnel.key)) {
            tunnel.close(sockets);
        }
    }

    /// The sockets to wait for. An end is not read while the other end has a full backlog.
    pub(super) fn watches(&self) -> impl Iterator<Item = SocketWatch> {
        self.0.iter().flat_map(|Tunnel { ends: [near, far], is_closing, .. }| {
            [(near, far), (far, near)]
                .into_iter()
                .filter_map(|(from, to)| from.watch(!*is_closing && to.unsent() < BACKLOG))
        })
    }

    pub(super) fn deadline(&self, stall_ms: u64) -> Option<u64> {
        self.0.iter().filter_map(Tunnel::waiting_since).min().map(|since| since + stall_ms)
    }
}
