//! Discovering daemons over UDP, in the format that MCP-AmigaOS4 uses.

mod relayed;
mod tool;

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;
use std::{env, io};

use data_encoding::HEXLOWER;
use if_addrs::IfAddr;
use protocol::{DEFAULT_DISCOVERY_PORT, Error, ErrorCode, Result, record};
use serde_json::{Value, json};
use tokio::net::{UdpSocket, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

pub use self::tool::FleetDiscover;
use crate::config::{DaemonLocation, TargetConfig};

/// How long a search waits for answers by default.
pub const DEFAULT_TIMEOUT_MS: u64 = 1500;
/// The maximum timeout of a search.
pub const MAX_TIMEOUT_MS: u64 = 60_000;
const MAX_ADDRESSES: usize = 256;
const MAX_DAEMONS: usize = 256;
/// The limit on each text that is taken from an answer.
const MAX_TEXT_CHARS: usize = 63;
const MAX_DATAGRAM: usize = 2048;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// How many probes each address is sent.
/// A datagram can be lost, but a daemon answers one address only four times in a row.
const ROUNDS: u32 = 2;
const NO_BROADCAST_VARIABLE: &str = "AMIGA_FLEET_NO_BROADCAST";

record! {
    /// A daemon that has answered.
    pub struct FoundDaemon {
        /// The address that the answer came from.
        ip: String,
        /// The TCP port that it reports. For a QEMU guest, the port inside the guest.
        tcp_port: u32,
        /// The value for `endpoint` in the config.
        endpoint: String,
        /// The daemon's name and version.
        server: String,
        /// The version of the discovery format.
        protocol: String,
        /// The Amiga's host name.
        host: String,
        /// How many methods it has.
        methods: u64,
        /// How long the answer took.
        latency_ms: u64,
        /// Its name, if it is a configured target.
        target: Option<String>,
        /// The relay that it is behind. Its address is then on the relay's network.
        relay: Option<String> = None,
    }

    /// What a search has found.
    pub struct DiscoveryResult {
        /// How long answers were waited for.
        timeout_ms: u64,
        /// The daemons, the quickest first. Anybody on the network can answer, so this proves nothing.
        targets: Vec<FoundDaemon>,
        /// Whether more than 256 answered.
        truncated: bool,
        /// The addresses that were asked.
        asked: Vec<String>,
        /// The addresses that could not be asked, and why.
        problems: Vec<String>,
    }
}

/// The parameters of a search.
/// Relays, and the forwarded ports of QEMU guests, which no broadcast reaches, are always asked.
pub struct DiscoverySearch {
    /// The hosts to ask, each with or without a port.
    pub addresses: Vec<String>,
    /// Whether to ask the local networks. Without a choice it is done if there are no `addresses`.
    pub broadcast: Option<bool>,
    /// How long to wait for answers.
    pub timeout_ms: u64,
}

/// A configured target, and the address by which its answer is recognised.
struct KnownTarget {
    name: String,
    endpoint: String,
    address: SocketAddrV4,
}

impl DiscoverySearch {
    /// Sends the probes and collects the answers. It marks those that are among `targets`.
    pub async fn run(&self, targets: &[&TargetConfig]) -> Result<DiscoveryResult> {
        if !(1..=MAX_TIMEOUT_MS).contains(&self.timeout_ms) {
            return Err(Error::invalid("timeout_ms", format!("The timeout must be from 1 to {MAX_TIMEOUT_MS} ms")));
        }
        let mut findings = DiscoveryResult { timeout_ms: self.timeout_ms, ..DiscoveryResult::default() };
        let (guests, others): (Vec<&TargetConfig>, _) = targets.iter().partition(|target| target.kind == "qemu");
        let (destinations, forwards, machines) = tokio::join!(self.destinations(), locate(&guests), locate(&others));
        let mut destinations = destinations?;
        let broadcasts = destinations.iter().any(|destination| destination.ip().is_broadcast());
        destinations.extend(forwards.iter().map(|forward| forward.address));
        destinations.sort();
        destinations.dedup();

        let (answers, relayed) =
            tokio::join!(ask(&destinations, &mut findings), relayed::search(&others, self.timeout_ms, broadcasts));
        for (source, mut found) in answers? {
            let forward = forwards.iter().find(|forward| forward.address == source);
            let machine = || machines.iter().find(|machine| machine.address.to_string() == found.endpoint);
            if let Some(known) = forward.or_else(machine) {
                found.target = Some(known.name.clone());
                found.endpoint = known.endpoint.clone();
            }
            if !findings.targets.iter().any(|earlier| earlier.endpoint == found.endpoint) {
                findings.targets.push(found);
            }
        }
        findings.targets.sort_by_key(|found| found.latency_ms);

        for (relay, outcome) in relayed {
            match outcome {
                Ok(found) => {
                    findings.targets.extend(found);
                    findings.asked.push(format!("the relay {relay}"));
                }
                Err(error) => findings.problems.push(format!("the relay {relay}: {error}")),
            }
        }
        Ok(findings)
    }

    /// The addresses to probe: those that were given, and the broadcast addresses if they are wanted.
    async fn destinations(&self) -> Result<Vec<SocketAddrV4>> {
        if self.addresses.len() > MAX_ADDRESSES {
            return Err(Error::invalid("addresses", format!("At most {MAX_ADDRESSES} addresses can be asked")));
        }
        let with_port = |text: &str| match text.contains(':') {
            true => text.to_owned(),
            false => format!("{text}:{DEFAULT_DISCOVERY_PORT}"),
        };
        let lookups = self.addresses.iter().cloned().map(|text| {
            let lookup = resolve(with_port(text.trim()));
            async move {
                lookup.await.ok_or_else(|| {
                    Error::invalid("addresses", format!("{text:?} resolves to no IPv4 address and port"))
                        .hint("Write a host name or an address, such as 192.168.1.20 or 192.168.1.20:4323")
                })
            }
        });
        let mut destinations =
            lookups.collect::<JoinSet<_>>().join_all().await.into_iter().collect::<Result<Vec<_>>>()?;

        let is_forbidden = env::var_os(NO_BROADCAST_VARIABLE).is_some_and(|value| !value.is_empty());
        if self.broadcast == Some(true) && is_forbidden {
            let message = format!("Broadcasts are switched off by {NO_BROADCAST_VARIABLE}");
            return Err(Error::new(ErrorCode::DENIED, message).hint("Name the machines in `addresses`"));
        }
        if self.broadcast.unwrap_or(destinations.is_empty() && !is_forbidden) {
            destinations.extend(local_networks());
        }
        Ok(destinations)
    }
}

/// The broadcast addresses, and loopback.
/// 255.255.255.255 leaves by one interface only, so each network's own is included.
fn local_networks() -> impl Iterator<Item = SocketAddrV4> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let networks = interfaces.filter_map(|interface| match interface.addr {
        // A /31 or /32 network has no broadcast address.
        IfAddr::V4(own) if !own.is_loopback() && own.prefixlen < 31 => Some(own.ip | !own.netmask),
        _ => None,
    });
    networks.chain([Ipv4Addr::BROADCAST, Ipv4Addr::LOCALHOST]).map(|ip| SocketAddrV4::new(ip, DEFAULT_DISCOVERY_PORT))
}

/// The IPv4 address of `host:port`, if its lookup succeeds in time.
pub async fn resolve(host_and_port: String) -> Option<SocketAddrV4> {
    timeout(LOOKUP_TIMEOUT, lookup_host(host_and_port)).await.ok()?.ok()?.find_map(|address| match address {
        SocketAddr::V4(address) if address.port() != 0 => Some(address),
        _ => None,
    })
}

/// Resolves the targets that are reached directly.
/// A guest's address is its forwarded UDP port, and any other's its endpoint.
async fn locate(targets: &[&TargetConfig]) -> Vec<KnownTarget> {
    let lookups = targets.iter().filter_map(|target| {
        let DaemonLocation::Remote(channel) = &target.daemon else { return None };
        if channel.via.is_some() {
            return None;
        }
        let name = target.name.clone();
        let endpoint = channel.endpoint.clone();
        let forwarded_port = target.qemu.discovery_port.filter(|_| target.kind == "qemu");
        Some(async move {
            let mut address = resolve(endpoint.clone()).await?;
            address.set_port(forwarded_port.unwrap_or(address.port()));
            Some(KnownTarget { name, endpoint, address })
        })
    });
    lookups.collect::<JoinSet<_>>().join_all().await.into_iter().flatten().collect()
}

/// Opens a socket that is bound to loopback if all `destinations` are there, and otherwise one that may broadcast.
async fn open_socket(destinations: &[SocketAddrV4]) -> io::Result<UdpSocket> {
    let is_loopback_only = destinations.iter().all(|destination| destination.ip().is_loopback());
    let own_ip = if is_loopback_only { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
    let socket = UdpSocket::bind((own_ip, 0)).await?;
    socket.set_broadcast(!is_loopback_only)?;
    Ok(socket)
}

/// Sends the probes, and returns the first answer of each daemon with its source, in the order of arrival.
async fn ask(
    destinations: &[SocketAddrV4],
    findings: &mut DiscoveryResult,
) -> Result<Vec<(SocketAddrV4, FoundDaemon)>> {
    let mut answers: Vec<(SocketAddrV4, FoundDaemon)> = Vec::new();
    if destinations.is_empty() {
        return Ok(answers);
    }
    let socket = open_socket(destinations)
        .await
        .map_err(|error| Error::new(ErrorCode::FAILED, format!("Cannot open a UDP socket: {error}")))?;

    let mut probes = Vec::new();
    let mut datagram = [0; MAX_DATAGRAM];
    for round in 0..ROUNDS {
        let tag = HEXLOWER.encode(&crate::random::<8>()?);
        let sent = Instant::now();
        let probe = json!({"mcp_discovery": 1, "v": 1, "client": "amiga-fleet-mcp", "tag": tag}).to_string();
        probes.push((tag, sent));
        for destination in destinations {
            match socket.send_to(probe.as_bytes(), destination).await {
                Ok(_) if round == 0 => findings.asked.push(destination.to_string()),
                Err(error) if round == 0 => findings.problems.push(format!("{destination}: {error}")),
                _ => {}
            }
        }

        let end = sent + Duration::from_millis(findings.timeout_ms) / ROUNDS;
        while let Ok(received) = timeout_at(end, socket.recv_from(&mut datagram)).await {
            // Windows reports a closed port as an error of the next receive.
            if let Ok((length, SocketAddr::V4(source))) = received
                && let Some(found) = read_answer(&datagram[..length], source, &probes)
                && !answers.iter().any(|(address, earlier)| *address == source && earlier.tcp_port == found.tcp_port)
            {
                answers.push((source, found));
                findings.truncated |= answers.len() > MAX_DAEMONS;
                answers.truncate(MAX_DAEMONS);
            }
            // Under a flood of datagrams the receive is always ready, so its timeout would never fire.
            if Instant::now() >= end {
                break;
            }
        }
    }
    Ok(answers)
}

/// The daemon that a datagram describes, if it answers one of the `probes`, which are tags with their times of sending.
pub fn read_answer(datagram: &[u8], source: SocketAddrV4, probes: &[(String, Instant)]) -> Option<FoundDaemon> {
    let answer: Value = serde_json::from_str(&encoding_rs::mem::decode_latin1(datagram)).ok()?;
    let (_, sent) = probes.iter().find(|(tag, _)| answer["tag"] == *tag && answer["mcp_discovery"] == 1)?;
    let tcp_port = u16::try_from(answer["tcp_port"].as_u64()?).ok().filter(|port| *port != 0)?;
    let text = |name: &str| {
        answer[name]
            .as_str()
            .unwrap_or_default()
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_TEXT_CHARS)
            .collect()
    };
    Some(FoundDaemon {
        ip: source.ip().to_string(),
        tcp_port: tcp_port.into(),
        endpoint: format!("{}:{tcp_port}", source.ip()),
        server: text("server"),
        protocol: text("protocol"),
        host: text("host"),
        methods: answer["methods"].as_u64().unwrap_or_default(),
        latency_ms: sent.elapsed().as_millis() as u64,
        target: None,
        relay: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_search_waits_for_up_to_a_minute() {
        let (silent, began) = (std::net::UdpSocket::bind("127.0.0.1:0").unwrap(), Instant::now());
        let addresses = vec![silent.local_addr().unwrap().to_string()];
        let search = |timeout_ms| DiscoverySearch { addresses: addresses.clone(), broadcast: Some(false), timeout_ms };
        assert_eq!(search(60_001).run(&[]).await.err().unwrap().code, ErrorCode::INVALID_PARAMS);
        search(60_000).run(&[]).await.unwrap();
        assert_eq!(began.elapsed(), Duration::from_secs(60));
    }
}
