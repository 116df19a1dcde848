//! This process's connections to relays.
//!
//! All links through one relay share one connection,
//! and so also the port on which the host listens if the relay dials in.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use mcpd_relay::host::{RelayAddress, RelayClient};

use crate::config::{DaemonChannel, Via};

static IN_USE: Mutex<Vec<Weak<RelayClient>>> = Mutex::new(Vec::new());

/// The shared connection to the relay that `via` names. `None` if `via` is an Amiga.
pub fn of(via: &Via) -> Option<Arc<RelayClient>> {
    let place: RelayAddress = via.channel.endpoint.parse().ok()?;
    let key = via.channel.key.as_ref()?;

    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    in_use.retain(|relay| relay.strong_count() > 0);
    if let Some(relay) = in_use.iter().filter_map(Weak::upgrade).find(|relay| relay.is(&place, key)) {
        return Some(relay);
    }
    let relay = Arc::new(RelayClient::new(via.name.clone(), place, key.clone()));
    in_use.push(Arc::downgrade(&relay));
    Some(relay)
}

/// The relay that is this channel's first hop, even if an Amiga comes after it.
pub fn on_the_way(channel: &DaemonChannel) -> Option<Arc<RelayClient>> {
    let via = channel.via.as_ref()?;
    of(via).or_else(|| on_the_way(&via.channel))
}

/// Whether another Amiga forwards the link. A relay does not count.
pub fn has_amiga_hop(channel: &DaemonChannel) -> bool {
    channel.via.as_ref().is_some_and(|via| via.channel.endpoint.parse::<RelayAddress>().is_err())
}
