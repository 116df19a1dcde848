//! How a daemon is reached: `[targets.NAME.channels.mcpd]`.

use std::net::IpAddr;
use std::time::Duration;

use protocol::SecretKey;
use toml::Spanned;

use super::error::{ConfigError, Result};
use super::schema::{BulkChoice, McpdTable};

const DEFAULT_ENDPOINT: &str = "127.0.0.1:4322";
/// How long a daemon may be silent, unless its channel sets `timeout_s`.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The address, key and options for connecting to a daemon.
#[derive(Clone, Debug)]
pub struct DaemonChannel {
    /// `host:port`. With `via`, it is only a description for messages, such as "a1222 via x5000".
    pub endpoint: String,
    /// The key that the daemon was paired with.
    pub key: Option<SecretKey>,
    /// Whether file data is sent unencrypted. `None` means that nothing was chosen, and it is encrypted.
    pub clear_bulk: Option<bool>,
    /// How long the daemon may be silent or unreachable while a call waits for it.
    pub timeout: Duration,
    /// The Amiga or the relay that forwards the link, if the daemon is not reached directly.
    pub via: Option<Box<Via>>,
}

/// The hop on the way to a daemon: another daemon, or a relay.
#[derive(Clone, Debug)]
pub struct Via {
    /// The name of the target or the relay that forwards the link.
    pub name: String,
    /// The channel to that hop. For a relay, the endpoint is its [`Place`](mcpd_relay::host::RelayAddress).
    pub channel: DaemonChannel,
    /// The name by which the hop knows the final target.
    pub peer: String,
}

impl DaemonChannel {
    /// `is_started_here` says that the target is a QEMU guest which this host starts.
    pub(super) fn read(table: &McpdTable, is_started_here: bool) -> Result<Self> {
        let endpoint = table.endpoint.validated()?.unwrap_or(DEFAULT_ENDPOINT.into());
        let clear_bulk = match table.bulk {
            Some(BulkChoice::Clear) => Some(true),
            Some(BulkChoice::Encrypted) => Some(false),
            // A loopback endpoint alone proves nothing, since a tunnel has one too.
            None if is_started_here && is_loopback(&endpoint) => Some(true),
            None => None,
        };
        Ok(Self {
            endpoint,
            key: table.key.as_ref().map(parse_key).transpose()?,
            clear_bulk,
            timeout: table.timeout_s.validated()?.map_or(DEFAULT_TIMEOUT, Duration::from_secs),
            via: None,
        })
    }
}

pub(super) fn parse_key(text: &Spanned<String>) -> Result<SecretKey> {
    let parsed: protocol::Result<SecretKey> = text.get_ref().parse();
    parsed.map_err(|error| ConfigError::at(text, error.to_string().trim_end_matches('.')))
}

/// Whether an endpoint is on this computer, judged by its text alone.
/// A name that merely resolves to loopback today is not trusted with unencrypted data.
pub fn is_loopback(endpoint: &str) -> bool {
    let host = endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host).trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
