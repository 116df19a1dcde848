//! Asking the relay's network for daemons. The probe is the relay's own, so a host can have nothing else sent there.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use protocol::wire::Blob;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout_at};

use crate::config::Config;
use crate::messages::{Answer, Search};
use crate::{endpoint, limits};

const LONGEST_ANSWER: usize = 512;
const ROUNDS: u32 = 2;

pub async fn search(config: &Config, Search { tag, timeout_ms, broadcast }: Search) -> io::Result<Vec<Answer>> {
    let tag: String = tag.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    let probe = format!(r#"{{"mcp_discovery":1,"v":1,"client":"amiga-fleet-mcp","tag":"{tag}"}}"#);
    let mut targets = Vec::new();
    for (name, address) in &config.targets {
        targets
            .extend(endpoint::resolve(address).await.ok().filter(SocketAddr::is_ipv4).map(|address| (name, address)));
    }
    let mut places: Vec<_> =
        targets.iter().map(|(_, address)| address.ip()).chain(broadcast.then(|| Ipv4Addr::BROADCAST.into())).collect();
    places.sort();
    places.dedup();
    let Some(farthest) = places.iter().min_by_key(|place| place.is_loopback()) else { return Ok(Vec::new()) };
    let socket = UdpSocket::bind(endpoint::facing(*farthest)).await?;
    socket.set_broadcast(broadcast)?;

    let (mut answers, mut datagram) = (Vec::<Answer>::new(), [0; LONGEST_ANSWER]);
    for _ in 0..ROUNDS {
        for place in &places {
            let _ = socket.send_to(probe.as_bytes(), (*place, config.discovery_port)).await;
        }
        let end = Instant::now() + Duration::from_millis(timeout_ms).min(limits::SEARCH) / ROUNDS;
        while let (Ok(received), true) = (timeout_at(end, socket.recv_from(&mut datagram)).await, Instant::now() < end)
        {
            let Ok((length, from)) = received else { continue };
            let (source, datagram) = (from.ip().to_string(), Blob(datagram[..length].into()));
            if answers.len() < limits::ANSWERS && answers.iter().all(|earlier| earlier.source != source) {
                let target =
                    targets.iter().find(|(_, address)| address.ip() == from.ip()).map(|(name, _)| (*name).clone());
                answers.push(Answer { source, target, datagram });
            }
        }
    }
    Ok(answers)
}
