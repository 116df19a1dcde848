//! Answering UDP discovery probes, in the format that MCP-AmigaOS4 uses.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::net::Ipv4Addr;

use protocol::methods::METHODS;

use crate::base::version::server_name;
use crate::platform::{Platform, Socket, Sockets};

/// The fewest bytes in a probe that is answered. Together with the rate limits, this keeps the daemon from amplifying
/// traffic towards a forged address.
const MIN_PROBE_BYTES: usize = 64;
/// The most characters of the tag, and of the host name, in an answer.
const MAX_ECHO_CHARACTERS: usize = 63;
/// The most source addresses that have a rate limit of their own.
const MAX_SOURCES: usize = 16;
/// The most probes that are read in one turn of the hub's loop.
const PROBES_PER_TURN: usize = 8;

/// A token bucket: it allows a burst of answers, and then one in each interval.
struct RateLimit {
    burst: u64,
    interval_ms: u64,
    /// When the bucket will be full again.
    paid_until_ms: u64,
}

/// The rate limit for all sources together.
const FOR_ALL: RateLimit = RateLimit { burst: 24, interval_ms: 125, paid_until_ms: 0 };
/// The rate limit for each source address.
const FOR_ONE: RateLimit = RateLimit { burst: 4, interval_ms: 1000, paid_until_ms: 0 };

impl RateLimit {
    /// Takes a token, and returns whether there was one.
    fn allows(&mut self, now_ms: u64) -> bool {
        let paid_until_ms = self.paid_until_ms.max(now_ms) + self.interval_ms;
        let allowed = paid_until_ms <= now_ms + self.burst * self.interval_ms;
        if allowed {
            self.paid_until_ms = paid_until_ms;
        }
        allowed
    }
}

/// The UDP socket on which the daemon answers probes.
pub struct Discovery {
    pub socket: Socket,
    pub port: u16,
    tcp_port: u16,
    host: String,
    overall: RateLimit,
    /// The rate limits of recent sources, the most recent last.
    sources: Vec<(Ipv4Addr, RateLimit)>,
}

impl Discovery {
    pub fn open(sockets: &mut dyn Sockets, port: u16, tcp_port: u16, host: &str) -> Option<Self> {
        let (socket, port) = sockets.bind_datagrams(port).ok()?;
        Some(Self { socket, port, tcp_port, host: host.into(), overall: FOR_ALL, sources: Vec::new() })
    }

    /// Answers the probes that have arrived, except this daemon's own, which carry `own_tag`.
    pub fn answer_probes(&mut self, sockets: &mut dyn Sockets, own_tag: &str, now_ms: u64) {
        let mut probe = [0; 512];
        for _ in 0..PROBES_PER_TURN {
            let Ok((length, from)) = sockets.receive_from(self.socket, &mut probe) else { return };
            let Some(tag) = tag_of(&probe[..length]) else { continue };
            if tag != own_tag && self.may_answer(*from.ip(), now_ms) {
                sockets.send_to(self.socket, self.answer(&tag).as_bytes(), from);
            }
        }
    }

    /// Counts an answer against the rate limits, and returns whether they allow it.
    fn may_answer(&mut self, source: Ipv4Addr, now_ms: u64) -> bool {
        let known = self.sources.iter().position(|(address, _)| *address == source);
        let mut limit = match known {
            Some(index) => self.sources.remove(index).1,
            None => FOR_ONE,
        };
        let allowed = limit.allows(now_ms) && self.overall.allows(now_ms);
        self.sources.push((source, limit));
        self.sources.drain(..self.sources.len().saturating_sub(MAX_SOURCES));
        allowed
    }

    fn answer(&self, tag: &str) -> String {
        let Self { tcp_port, host, .. } = self;
        let server = server_name();
        let methods = METHODS.len();
        format!(
            r#"{{"mcp_discovery":1,"v":1,"server":"{server}","protocol":"1.0","tcp_port":{tcp_port},"host":"{host}","methods":{methods},"tag":"{tag}"}}"#
        )
    }
}

/// The host name from the variable `HOSTNAME`, if that holds a useful one. `gethostname` is avoided, since it can wait
/// for a name server for ever.
pub fn name_from_variable(os: &dyn Platform) -> Option<String> {
    let mut buffer = [0; MAX_ECHO_CHARACTERS + 1];
    let length = os.read_variable(c"HOSTNAME", &mut buffer).unwrap_or(0);
    let name = plain(buffer[..length].trim_ascii());
    (!name.is_empty() && !name.eq_ignore_ascii_case("localhost")).then_some(name)
}

/// The tag to echo, if this is a probe. Like the original daemon, we search the text and do not parse it.
fn tag_of(probe: &[u8]) -> Option<String> {
    let after = |key: &[u8]| {
        let start = probe.windows(key.len()).position(|window| window == key)?;
        Some(&probe[start + key.len()..])
    };
    // Another daemon's answer has the same keys, and two daemons must not keep each other talking.
    if probe.len() < MIN_PROBE_BYTES || after(b"\"tcp_port\"").is_some() {
        return None;
    }
    if after(b"\"mcp_discovery\"").is_none() || after(b"\"v\"").is_none() {
        return None;
    }
    // The value lies between the next two quotes.
    let tag = after(b"\"tag\"").and_then(|rest| rest.split(|byte| *byte == b'"').nth(1));
    Some(plain(tag.unwrap_or_default()))
}

/// The start of `text`, as far as it needs no escapes in JSON.
fn plain(text: &[u8]) -> String {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
    text.iter().copied().take_while(is_plain).take(MAX_ECHO_CHARACTERS).map(char::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_probe_is_answered() {
        let probe = br#"{"mcp_discovery": 1, "v": 1, "client": "amiga-fleet-mcp", "tag": "0123456789abcdef"}"#;
        assert_eq!(tag_of(probe).unwrap(), "0123456789abcdef");
        assert_eq!(tag_of(br#"{"mcp_discovery":1,"v":1,"tag":"short"}"#), None);
        assert_eq!(tag_of(&[b'x'; 100]), None);
        assert_eq!(tag_of(&[&probe[..], br#""tcp_port""#].concat()), None);
    }

    #[test]
    fn a_burst_is_followed_by_a_steady_rate() {
        for (mut limit, expected) in [(FOR_ONE, [4, 0, 1, 4]), (FOR_ALL, [24, 7, 1, 24])] {
            let allowed_at = |now_ms| (0..30).filter(|_| limit.allows(now_ms)).count();
            assert_eq!([5000, 5999, 6000, 60_000].map(allowed_at), expected);
        }
    }
}
