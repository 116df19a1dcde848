//! The TCP addresses that QEMU listens on.

use std::net::Ipv4Addr;

pub(super) const LOOPBACK: &str = "127.0.0.1";

/// Where QEMU is to listen.
#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Only an address that is spelt out leads anywhere but to loopback.
    pub fn of(endpoint: &str) -> Self {
        let (host, port) = endpoint.rsplit_once(':').unwrap_or_default();
        let is_spelt_out = host.parse::<Ipv4Addr>().is_ok() || host == "[::1]";
        Self { host: if is_spelt_out { host } else { LOOPBACK }.into(), port: port.parse().unwrap_or_default() }
    }

    pub fn endpoint(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}
