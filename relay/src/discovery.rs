//! Searching the relay's network for daemons. The relay builds the probe itself, so a host cannot make it send anything
//! else.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use protocol::wire::Blob;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout_at};

use crate::config::RelayConfig;
use crate::messages::{DiscoveryRequest, RelayedAnswer};
use crate::{endpoint, limits};

const MAX_ANSWER_BYTES: usize = 512;
const MAX_TAG_LENGTH: usize = 32;
/// How often the probe is sent. The rounds share the search's timeout.
const ROUNDS: u32 = 2;

/// Probes the targets, or with `broadcast` the whole network. Returns the first answer from each address.
pub async fn search(config: &RelayConfig, request: DiscoveryRequest) -> io::Result<Vec<RelayedAnswer>> {
    let DiscoveryRequest { tag, timeout_ms, broadcast } = request;
    let tag: String = tag.chars().filter(char::is_ascii_alphanumeric).take(MAX_TAG_LENGTH).collect();
    let probe = format!(r#"{{"mcp_discovery":1,"v":1,"client":"amiga-fleet-mcp","tag":"{tag}"}}"#);

    let targets = ipv4_targets(config).await;
    let mut destinations: Vec<IpAddr> = targets.iter().map(|(_, address)| *address).collect();
    if broadcast {
        destinations.push(Ipv4Addr::BROADCAST.into());
    }
    destinations.sort();
    destinations.dedup();

    // The socket is bound to loopback only if every destination is there.
    let Some(farthest) = destinations.iter().min_by_key(|address| address.is_loopback()) else { return Ok(Vec::new()) };
    let socket = UdpSocket::bind(endpoint::bind_address_for(*farthest)).await?;
    socket.set_broadcast(broadcast)?;

    let mut answers = Vec::<RelayedAnswer>::new();
    let mut buffer = [0; MAX_ANSWER_BYTES];
    for _ in 0..ROUNDS {
        for destination in &destinations {
            let _ = socket.send_to(probe.as_bytes(), (*destination, config.discovery_port)).await;
        }
        let deadline = Instant::now() + Duration::from_millis(timeout_ms).min(limits::SEARCH_TIME) / ROUNDS;
        while let Ok(received) = timeout_at(deadline, socket.recv_from(&mut buffer)).await {
            // The timeout does not fire while datagrams are waiting.
            if Instant::now() >= deadline {
                break;
            }
            let Ok((length, from)) = received else { continue };
            let source = from.ip().to_string();
            if answers.len() < limits::ANSWERS && answers.iter().all(|earlier| earlier.source != source) {
                let target = targets.iter().find(|(_, address)| *address == from.ip());
                let target = target.map(|(name, _)| name.to_string());
                answers.push(RelayedAnswer { source, target, datagram: Blob(buffer[..length].into()) });
            }
        }
    }
    Ok(answers)
}

/// The name and address of each target that resolves to an IPv4 address.
async fn ipv4_targets(config: &RelayConfig) -> Vec<(&str, IpAddr)> {
    let mut targets = Vec::new();
    for (name, address) in &config.targets {
        if let Ok(address) = endpoint::resolve(address).await
            && address.is_ipv4()
        {
            targets.push((name.as_str(), address.ip()));
        }
    }
    targets
}

/// Only Linux has all of 127.0.0.0/8 without setting it up.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use protocol::SecretKey;

    use super::*;

    /// How many answers a search keeps when `count` addresses answer its probe.
    async fn answers_kept(count: u8) -> usize {
        let amiga = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        amiga.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let (key, port) = (SecretKey::new([1; 16]).reveal(), amiga.local_addr().unwrap().port());
        let text = format!(
            "key = '{key}'\nlisten = '127.0.0.1:0'\ndiscovery_port = {port}\ntargets.amiga = '127.0.0.1:{port}'"
        );
        // The paused clock stands still while a blocking task runs.
        let responders = tokio::task::spawn_blocking(move || {
            let (_, relay) = amiga.recv_from(&mut [0; 512]).unwrap();
            for number in 1..=count {
                std::net::UdpSocket::bind((Ipv4Addr::new(127, 0, 1, number), 0))
                    .unwrap()
                    .send_to(b"{}", relay)
                    .unwrap();
            }
        });
        let request = DiscoveryRequest { tag: "a".into(), timeout_ms: 1000, broadcast: false };
        let answers = search(&RelayConfig::parse("test", &text).unwrap(), request).await.unwrap();
        responders.await.unwrap();
        answers.len()
    }

    #[tokio::test(start_paused = true)]
    async fn a_search_keeps_64_answers() {
        assert_eq!([answers_kept(63).await, answers_kept(64).await, answers_kept(65).await], [63, 64, 64]);
    }
}
