//! Calling a daemon that may be down, frozen or just restarted.

mod flush;

use std::io;
use std::time::Duration;

use fleet_client::config::{DaemonChannel, DaemonLocation};
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{self, DaemonLink, Watcher};
use protocol::messages::proto::{Capabilities, GetCapabilities};
use protocol::{Error, ErrorCode, Method, Result, SecretKey};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

pub use self::flush::{FlushOutcome, flush, flush_if_answering};

/// A link timeout so long that the probe's deadline always comes first, which tells silence from an error.
const PROBE_LINK_TIMEOUT: Duration = Duration::from_secs(2 * 86_400);

/// The result of probing a daemon.
pub enum DaemonProbe {
    /// There is no daemon to ask.
    NotAsked,
    /// The daemon replied.
    Reply(Capabilities),
    /// The port is open, and the call failed.
    Failed(Error),
    /// The port is open, but no reply came before the deadline.
    Mute,
    /// The machine refused the connection: it is up, but the port is closed.
    Refused,
    /// Nothing answers at the address. The text is the reason.
    Absent(String),
    /// The relay cannot be reached, so nothing is known about the machine behind it.
    NoRelay(Error),
}

impl DaemonProbe {
    /// Whether this proves that the daemon is running. A refused key or a "busy" can only come from a daemon too.
    pub fn is_from_daemon(&self) -> bool {
        match self {
            Self::Failed(error) => [ErrorCode::DENIED, ErrorCode::BUSY].contains(&error.code),
            other => matches!(other, Self::Reply(_)),
        }
    }

    /// Whether some TCP/IP stack is at the address.
    pub fn shows_a_tcp_stack(&self) -> bool {
        !matches!(self, Self::NotAsked | Self::Absent(_) | Self::NoRelay(_))
    }
}

/// Whether the daemon's port is on this computer, and so says nothing about the Amiga's TCP/IP stack.
pub fn is_forwarded(target: &FleetTarget) -> bool {
    matches!(&target.config.daemon, DaemonLocation::Remote(channel) if fleet_client::config::is_loopback(&channel.endpoint))
}

/// Probes the daemon by asking for its capabilities over a new connection.
pub async fn ask(target: &FleetTarget, deadline: Instant) -> DaemonProbe {
    let replied = match &target.config.daemon {
        DaemonLocation::None => return DaemonProbe::NotAsked,
        DaemonLocation::Simulated(_) => timeout_at(deadline, async { capabilities(target.link().await?).await }).await,
        DaemonLocation::Remote(channel) if channel.via.is_some() => {
            // The target's own link keeps the connection to a relay open for the next probe.
            let relay = target.link().await.ok().and_then(DaemonLink::relay);
            let absent_relay = || relay.as_ref().filter(|relay| !relay.is_connected());
            match timeout_at(deadline, ask_over_new_link(channel)).await {
                Ok(Err(error)) if absent_relay().is_some() => return DaemonProbe::NoRelay(error),
                Ok(Err(error)) if error.code == protocol::ErrorCode::UNREACHABLE => {
                    return DaemonProbe::Absent(error.message);
                }
                Err(_) if let Some(relay) = absent_relay() => return DaemonProbe::NoRelay(relay.connection_error()),
                replied => replied,
            }
        }
        DaemonLocation::Remote(channel) => {
            match timeout_at(deadline, TcpStream::connect(&channel.endpoint)).await.map(|connected| connected.map(drop))
            {
                Ok(Ok(())) => timeout_at(deadline, ask_over_new_link(channel)).await,
                Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => return DaemonProbe::Refused,
                Ok(Err(error)) => return DaemonProbe::Absent(error.to_string()),
                Err(_) => return DaemonProbe::Absent("no answer".into()),
            }
        }
    };
    match replied {
        Ok(Ok(capabilities)) => DaemonProbe::Reply(capabilities),
        Ok(Err(error)) => DaemonProbe::Failed(error),
        Err(_) => DaemonProbe::Mute,
    }
}

/// Asks over a new link, since the target's own may be stuck on a connection from before a restart.
async fn ask_over_new_link(channel: &DaemonChannel) -> Result<Capabilities, Error> {
    let replied = ask_with(channel, channel.key.clone()).await;
    if channel.key.is_some() || replied.is_ok() {
        return replied;
    }
    // No key is configured, so try a random one. A daemon that refuses it has at least shown that it is running.
    match ask_with(channel, Some(SecretKey::new(fleet_client::random()?))).await {
        Err(refusal) if refusal.code == protocol::ErrorCode::DENIED => Err(refusal),
        other if link::relays::has_amiga_hop(channel) => other,
        _ => replied,
    }
}

async fn ask_with(channel: &DaemonChannel, key: Option<SecretKey>) -> Result<Capabilities, Error> {
    let link = DaemonLink::new(DaemonChannel { key, timeout: PROBE_LINK_TIMEOUT, ..channel.clone() })?;
    let replied = capabilities(&link).await;
    link.close().await;
    replied
}

async fn capabilities(link: &DaemonLink) -> Result<Capabilities> {
    link.call(&GetCapabilities {}, &Watcher::default()).await
}

/// Calls a method that is safe to run twice, and retries once if the outcome was lost. That happens on the first call
/// after a restart, because the new daemon does not know the session.
pub async fn call_with_retry<M: Method>(link: &DaemonLink, request: &M, watcher: &Watcher) -> Result<M::Reply> {
    match link.call(request, watcher).await {
        Err(error) if error.code == ErrorCode::MAY_HAVE_RUN => {}
        outcome => return outcome,
    }
    link.call(request, watcher).await
}
