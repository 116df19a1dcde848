//! The `peer` methods: storing and discovering peers, copying to and from them, and passing a link on to one.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::net::Ipv4Addr;

use protocol::messages::peer::{
    self, Add, Copy, Copying, Dial, Dialled, Discover, Discovered, Found, GetTicket, List, Peers, Push, Pushed, Remove,
    Ticket,
};
use protocol::{DEFAULT_DISCOVERY_PORT, DEFAULT_PORT, Error, ErrorCode, Result, SecretKey};
use serde_json::Value;

use super::{Callee, client};
use crate::base::errors::check_range;
use crate::base::limits;
use crate::platform::Address;
use crate::runtime::config::peers::{PeerStore, StoredPeer, parse_address};
use crate::runtime::dispatch::Later;
use crate::runtime::ids::SessionId;
use crate::runtime::jobs::own_job::{self, OwnJob};
use crate::runtime::jobs::table::own_work::OwnWorkKind;
use crate::runtime::tables::handle::SocketHandle;
use crate::runtime::tables::lines::PeerLineStage;
use crate::runtime::worker::handshake::fresh_random;
use crate::runtime::worker::{Awaited, Context};
use crate::services::fs::access;
use crate::services::{exec, peers};

pub fn list(context: &mut Context<'_>, _: List) -> Result<Peers> {
    Ok(describe(&PeerStore::load(context.os)?))
}

pub fn add(context: &mut Context<'_>, Add { name, endpoint, key, scripts }: Add) -> Result<Peers> {
    let endpoint = parse_address("endpoint", &endpoint, DEFAULT_PORT)?;
    let key = key.map(|key| key.parse()).transpose()?;
    change(context, |store| store.add(StoredPeer { name, endpoint, key, scripts }))
}

pub fn remove(context: &mut Context<'_>, request: Remove) -> Result<Peers> {
    change(context, |store| store.remove(&request.name))
}

/// Applies `edit` to the stored peers and saves them.
fn change(context: &mut Context<'_>, edit: impl FnOnce(&mut PeerStore) -> Result<()>) -> Result<Peers> {
    context.claim(&PeerStore::path())?;
    let mut store = PeerStore::load(context.os)?;
    edit(&mut store)?;
    let described = describe(&store);
    store.save(context.os)?;
    Ok(described)
}

fn describe(store: &PeerStore) -> Peers {
    let describe = |stored: &StoredPeer| peer::Peer {
        name: stored.name.clone(),
        endpoint: stored.endpoint.to_string(),
        has_key: stored.key.is_some(),
        scripts: stored.scripts,
    };
    Peers { peers: store.peers.iter().map(describe).collect() }
}

pub fn discover(context: &mut Context<'_>, request: Discover) -> Result<Later<Discovered>> {
    check_range("wait_s", request.wait_s.0.div_ceil(1000), 1..=limits::SEARCH_SECONDS)?;
    check_range("the number of addresses", request.addresses.len(), 0..=limits::SEARCHED_ADDRESSES)?;
    let parsed = request.addresses.iter().map(|text| parse_address("addresses", text, DEFAULT_DISCOVERY_PORT));
    let mut addresses = parsed.collect::<Result<Vec<_>>>()?;
    if addresses.is_empty() {
        addresses.push(Address::new(Ipv4Addr::BROADCAST, DEFAULT_DISCOVERY_PORT));
    }

    let store = PeerStore::load(context.os)?.peers;
    let search = context.tables(|tables| tables.searches.start(addresses))?;
    Ok(Later::after(Awaited::Time, request.wait_s.0, move |context| {
        context.check_abort()?;
        let answers = context.tables(move |tables| tables.searches.answers(search.id())).ok_or_else(|| {
            Error::new(ErrorCode::NOT_CAPABLE, "This Amiga has no TCP/IP stack running, or no socket to spare")
                .hint("Start its network")
        })?;
        let found = answers.iter().filter_map(|(from, answer)| read_answer(*from, answer, &store)).collect();
        Ok(Later::Now(Discovered { found }))
    }))
}

/// Parses a daemon's JSON answer to a discovery request.
fn read_answer(from: Address, answer: &[u8], known: &[StoredPeer]) -> Option<Found> {
    let answer: Value = serde_json::from_slice(answer).ok()?;
    let endpoint = Address::new(*from.ip(), answer.get("tcp_port")?.as_u64()?.try_into().ok()?);
    let text = |name| answer.get(name).and_then(Value::as_str).map(String::from).unwrap_or_default();
    let name = known.iter().find(|peer| peer.endpoint == endpoint).map(|peer| peer.name.clone());
    Some(Found { endpoint: endpoint.to_string(), host: text("host"), server: text("server"), name })
}

pub fn copy(context: &mut Context<'_>, order: Copy) -> Result<Later<Copying>> {
    let (peer, title) = match (&order.to_peer, &order.from_peer) {
        (Some(peer), None) => (peer, format!("peer_copy {} to {} on {peer}", order.source, order.dest)),
        (None, Some(peer)) => (peer, format!("peer_copy {} on {peer} to {}", order.source, order.dest)),
        _ => return Err(Error::invalid("to_peer", "Name either to_peer or from_peer")),
    };
    let callee = peers::callee(context, peer)?;
    let timeout = order.timeout_s;

    let work = move |job: &mut OwnJob<'_, '_>| {
        let id = job.id;
        let outcome = peers::copy::run(job, &callee, &order);
        let ending = outcome.clone().map(drop);
        job.context.tables(move |tables| tables.jobs.note_copy(id, outcome));
        ending
    };
    let id = own_job::start(context, OwnWorkKind::Copy, &title, Box::new(work), |_, _| ())?;
    Ok(Later::after_job(id, timeout, move |context| {
        let job = exec::output_of(context, id, 0, 0)?.job;
        let copied = context
            .tables(move |tables| tables.jobs.outcome_of_copy(id))
            .transpose()
            .map_err(|error| Error { message: format!("{} (job {id})", error.message), ..error })?;
        Ok(Copying { job, copied })
    }))
}

pub fn ticket(context: &mut Context<'_>, GetTicket { path, valid_s }: GetTicket) -> Result<Ticket> {
    check_range("valid_s", valid_s.0.div_ceil(1000), 1..=limits::TICKET_SECONDS)?;
    access::admit(context.os, "path", &path)?;
    let key = SecretKey::new(*fresh_random(context)?.first_chunk().expect("32 bytes hold 16"));
    let ticket = key.reveal();
    let now_ms = context.os.uptime_ms();
    context.tables(move |tables| tables.tickets.issue(key, path, now_ms, valid_s.0))?;
    Ok(Ticket { ticket })
}

pub fn push(context: &mut Context<'_>, request: Push) -> Result<Pushed> {
    let key: SecretKey = request.ticket.parse()?;
    let given = request.endpoint.map(|text| parse_address("endpoint", &text, DEFAULT_PORT)).transpose()?;
    let stored = PeerStore::load(context.os)?.get(&request.name).ok().map(|peer| peer.endpoint);
    let mut failure = Error::new(ErrorCode::UNREACHABLE, format!("No address is known for {}", request.name))
        .hint("Store it with peer_add");
    // Try the stored endpoint first, and then the given one.
    for endpoint in stored.into_iter().chain(given.filter(|_| given != stored)) {
        let callee = Callee { name: request.name.clone(), endpoint, key: key.clone() };
        match peers::copy::push(context, &callee, &request.source, &request.dest) {
            Ok(bytes) => return Ok(Pushed { bytes }),
            // The ticket is unspent: nobody answered there, or a daemon that did not issue it or no longer accepts it.
            Err((error, false)) if [ErrorCode::UNREACHABLE, ErrorCode::DENIED].contains(&error.code) => failure = error,
            Err((error, _)) => return Err(error),
        }
    }
    Err(failure)
}

pub fn dial(context: &mut Context<'_>, request: Dial) -> Result<Later<Dialled>> {
    let peer = PeerStore::load(context.os)?.get(&request.name)?.clone();
    let session = context.session().ok_or_else(|| {
        Error::new(ErrorCode::NOT_CAPABLE, "Only a host's link can be passed on to a peer")
            .hint("Add PEER to the command instead")
    })?;
    let endpoint = peer.endpoint;
    let line = context.tables(move |tables| tables.lines.open(endpoint))?;
    let awaited = Awaited::Line(line.id());
    Ok(Later::after(awaited, limits::CONNECT_MS, move |context| offer(context, &peer, line, session).map(Later::Now)))
}

/// Offers the connection to the peer to the caller's session, or fails if it has not opened.
fn offer(context: &mut Context<'_>, peer: &StoredPeer, line: SocketHandle, session: SessionId) -> Result<Dialled> {
    context.check_abort()?;
    let now_ms = context.os.uptime_ms();
    let stage = context.tables(move |tables| {
        let stage = tables.lines.exchange(line.id(), Vec::new(), None).stage;
        if stage == PeerLineStage::Open {
            tables.lines.offer(line.id(), session, now_ms);
        }
        stage
    });
    match stage {
        PeerLineStage::Open => Ok(Dialled {}),
        PeerLineStage::Connecting => Err(client::unreachable(&peer.name, peer.endpoint, "it does not answer")),
        PeerLineStage::Ended(ending) => Err(client::unreachable(&peer.name, peer.endpoint, &client::describe(ending))),
    }
}
