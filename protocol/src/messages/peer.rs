//! The `peer` messages: storing, discovering and copying to other Amigas. No reply holds a peer's key.

use alloc::string::String;
use alloc::vec::Vec;

use super::exec::Job;
use crate::record;
use crate::wire::{Inline, Millis};

record! {
    /// Asks for [`Peers`].
    pub struct List {}

    /// Stores a peer.
    pub struct Add {
        /// The peer's name: up to 32 letters, digits, dots, dashes and underscores. A peer of that name is replaced.
        name: String,
        /// Its IPv4 address, as ADDRESS or ADDRESS:PORT. The default port is 4322.
        endpoint: String,
        /// A key that the peer is paired with. Without one, this Amiga only forwards hosts' connections to it.
        key: Option<String> = None,
        /// Whether ARexx scripts and the Shell on this Amiga may use it.
        scripts: bool = false,
    }

    /// Forgets a peer.
    pub struct Remove {
        /// The peer's name.
        name: String,
    }

    /// The stored peers.
    pub struct Peers {
        /// One entry for each.
        peers: Vec<Peer>,
    }

    /// One stored peer.
    pub struct Peer {
        /// Its name.
        name: String,
        /// Its address and port.
        endpoint: String,
        /// Whether a key for it is stored.
        has_key: bool,
        /// Whether scripts on this Amiga may use it.
        scripts: bool,
    }

    /// Searches the network for daemons.
    pub struct Discover {
        /// Up to 16 IPv4 addresses to probe, as ADDRESS or ADDRESS:PORT (UDP, 4323 by default). The default is
        /// 255.255.255.255; some networks need their own broadcast address instead.
        addresses: Vec<String> = Vec::<String>::new(),
        /// How long to collect answers, up to 10 seconds.
        wait_s: Millis = Millis(1500),
    }

    /// The daemons that answered. Answers are not authenticated, and a daemon may be there without answering.
    pub struct Discovered {
        /// The daemons that answered, at most 64, not counting this one.
        found: Vec<Found>,
    }

    /// One daemon.
    pub struct Found {
        /// Its address, as peer_add takes it.
        endpoint: String,
        /// Its machine's name on the network.
        host: String,
        /// Its name and version.
        server: String,
        /// Its name as a stored peer, if it is one.
        name: Option<String>,
    }

    /// Copies between this Amiga and a peer.
    pub struct Copy {
        /// The file or drawer to copy.
        source: String,
        /// The destination. A drawer is created if it is missing, and keeps its other contents. If it ends in a colon
        /// or slash, a file's own name is added.
        dest: String,
        /// The peer that has dest, if source is on this Amiga.
        to_peer: Option<String> = None,
        /// The peer that has source, if dest is on this Amiga.
        from_peer: Option<String> = None,
        /// Also replace files that are protected.
        force: bool = false,
        /// How long to wait for the copy. After that its job keeps running: follow it with exec_status and exec_output.
        timeout_s: Millis = Millis(30_000),
    }

    /// A copy that has succeeded, or still runs.
    pub struct Copying {
        /// Its job.
        job: Inline<Job>,
        /// The totals, once the copy has ended.
        copied: Option<Copied>,
    }

    /// The totals of a copy.
    pub struct Copied {
        /// How many files were written.
        files: u64,
        /// How many files had the same content at both ends, and were not sent.
        unchanged: u64,
        /// The bytes of content that crossed the network, before compression.
        bytes_sent: u64,
        /// How many objects were left out: the daemon's own files, and hard links to drawers.
        left_out: u64,
    }

    /// Asks for a [`Ticket`].
    pub struct GetTicket {
        /// The file that the ticket's holder may write.
        path: String,
        /// How long the ticket is valid, up to 300 seconds.
        valid_s: Millis = Millis(60_000),
    }

    /// A key that is valid for one connection, and can only write one file.
    pub struct Ticket {
        /// The key.
        ticket: String,
    }

    /// Sends a file to the daemon that made a ticket.
    pub struct Push {
        /// The file.
        source: String,
        /// The path that the ticket was made for.
        dest: String,
        /// The ticket.
        ticket: String,
        /// The other machine's name. A peer that has this name is tried first.
        name: String,
        /// Another IPv4 address and port at which to try that machine.
        endpoint: Option<String> = None,
    }

    /// The reply once the whole file has arrived, with its attributes.
    pub struct Pushed {
        /// Its length.
        bytes: u64,
    }

    /// Connects to a peer. The caller then sends [`Splice`](crate::link::control::Splice) to talk to it through this
    /// daemon.
    pub struct Dial {
        /// The peer.
        name: String,
    }

    /// The reply once the connection is ready for the splice.
    pub struct Dialled {}
}
