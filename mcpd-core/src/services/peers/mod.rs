//! Calling other Amigas, with this daemon as a client of its own protocol.

mod client;
mod copy;
mod ends;
mod file;
mod forwarding;
pub(crate) mod handlers;
mod meter;
mod transport;

use alloc::format;

pub(crate) use forwarding::forward;
use protocol::{Error, ErrorCode, Result, SecretKey};

use crate::platform::Address;
use crate::runtime::config::peers::PeerStore;
use crate::runtime::worker::Context;

/// A daemon to call.
#[derive(Clone)]
pub(crate) struct Callee {
    pub name: alloc::string::String,
    pub endpoint: Address,
    pub key: SecretKey,
}

/// The stored peer of this name, if this caller may use its key.
pub(crate) fn callee(context: &Context<'_>, name: &str) -> Result<Callee> {
    let peer = PeerStore::load(context.os)?.get(name)?.clone();
    let refuse = |problem: &str, hint: &str| {
        Error::new(ErrorCode::DENIED, format!("The peer {} {problem}", peer.name)).about(&peer.name).hint(hint)
    };
    if context.key().is_none() && !peer.scripts {
        return Err(refuse(
            "is not open to scripts",
            "Store it again with peer_add, giving its key and the `scripts` switch",
        ));
    }
    let key = peer.key.clone().ok_or_else(|| refuse("has no key", "Store it again with peer_add and its key"))?;
    Ok(Callee { name: peer.name, endpoint: peer.endpoint, key })
}
