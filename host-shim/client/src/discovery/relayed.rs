//! Discovery behind relays: each relay searches its own network.

use std::net::SocketAddrV4;

use data_encoding::HEXLOWER;
use futures_util::future::join_all;
use mcpd_relay::RelayedAnswer;
use mcpd_relay::host::RelayClient;
use protocol::Result;
use tokio::time::Instant;

use super::{FoundDaemon, read_answer};
use crate::config::{DaemonLocation, TargetConfig, Via};
use crate::link::relays;

fn via_of(target: &TargetConfig) -> Option<&Via> {
    if let DaemonLocation::Remote(channel) = &target.daemon { channel.via.as_deref() } else { None }
}

/// Searches behind each relay that one of the targets uses. Returns each relay's name with its outcome.
pub async fn search(
    targets: &[&TargetConfig],
    timeout_ms: u64,
    broadcast: bool,
) -> Vec<(String, Result<Vec<FoundDaemon>>)> {
    let mut used_relays: Vec<_> = targets
        .iter()
        .filter_map(|target| via_of(target))
        .filter_map(|via| Some((&via.name, relays::of(via)?)))
        .collect();
    used_relays.sort_by_key(|(name, _)| *name);
    used_relays.dedup_by_key(|(name, _)| *name);
    let searches = used_relays
        .iter()
        .map(async |(name, relay)| ((*name).clone(), ask(name, relay, targets, timeout_ms, broadcast).await));
    join_all(searches).await
}

async fn ask(
    name: &str,
    relay: &RelayClient,
    targets: &[&TargetConfig],
    timeout_ms: u64,
    broadcast: bool,
) -> Result<Vec<FoundDaemon>> {
    let tag = HEXLOWER.encode(&crate::random::<8>()?);
    let sent = Instant::now();
    let answers = relay.search(&tag, timeout_ms, broadcast).await?;

    let probes = [(tag, sent)];
    let found = |RelayedAnswer { source, target: known_as, datagram }: RelayedAnswer| {
        let found = read_answer(&datagram.0, SocketAddrV4::new(source.parse().ok()?, 0), &probes)?;
        let is_this_daemon = |via: &Via| via.name == name && Some(&via.peer) == known_as.as_ref();
        let target =
            targets.iter().find(|target| via_of(target).is_some_and(is_this_daemon)).map(|target| target.name.clone());
        // The relay returns its answers only after the whole timeout.
        let latency_ms = found.latency_ms.saturating_sub(timeout_ms);
        Some(FoundDaemon { target, latency_ms, relay: Some(name.into()), ..found })
    };
    Ok(answers.into_iter().filter_map(found).collect())
}
