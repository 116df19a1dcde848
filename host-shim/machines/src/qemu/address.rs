//! The TCP addresses that QEMU listens on.

use std::net::Ipv4Addr;

pub(super) const LOOPBACK: &str = "127.0.0.1";

/// A TCP address for QEMU to listen on.
#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Parses `HOST:PORT`. A host that is not a literal IPv4 address or `[::1]` becomes loopback, and a missing port 0.
    pub fn of(endpoint: &str) -> Self {
        let (host, port) = endpoint.rsplit_once(':').unwrap_or_default();
        let is_spelt_out = host.parse::<Ipv4Addr>().is_ok() || host == "[::1]";
        let host = if is_spelt_out { host } else { LOOPBACK };
        Self { host: host.into(), port: port.parse().unwrap_or_default() }
    }

    pub fn endpoint(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}
