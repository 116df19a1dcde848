//! The host's client for a relay. It keeps one connection, made when it is first needed and again after it is lost.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use protocol::link::control::decode_outcome;
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Record, Result, SecretKey};
use quinn::{Connection, Endpoint, RecvStream, SendStream};
use tokio::io::Join;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use crate::endpoint::{self, CloseCode, EndpointRole};
use crate::identity::{Certificate, RelayIdentity};
use crate::limits;
use crate::messages::{self, DiscoveryRequest, RelayReply, RelayRequest, RelayedAnswer};

/// How long to wait for a relay to dial this host. That is enough for it to give up a dead connection and dial again.
const RELAY_DIAL_TIMEOUT: Duration = Duration::from_secs(20);
/// The pause after closing a connection, in which the last packet is sent.
const CLOSE_GRACE: Duration = Duration::from_millis(20);

/// A relay's address and pinned certificate. As text it is `quic://CERTIFICATE@HOST:PORT`, or
/// `quic+listen://CERTIFICATE@HOST:PORT` if this host listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelayAddress {
    certificate: Certificate,
    address: String,
    listens: bool,
}

impl RelayAddress {
    /// If `listens` is true, `address` is this computer's and the relay dials it.
    pub fn new(certificate: Certificate, address: String, listens: bool) -> Self {
        Self { certificate, address, listens }
    }
}

impl fmt::Display for RelayAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "quic{}://{}@{}", if self.listens { "+listen" } else { "" }, self.certificate, self.address)
    }
}

impl FromStr for RelayAddress {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (listens, rest) = match text.split_once("://") {
            Some(("quic", rest)) => (false, rest),
            Some(("quic+listen", rest)) => (true, rest),
            _ => return Err(()),
        };
        let (certificate, address) = rest.split_once('@').ok_or(())?;
        Ok(Self::new(certificate.parse().map_err(drop)?, address.into(), listens))
    }
}

/// A connection to a daemon, through the relay.
pub type Stream = Join<RecvStream, SendStream>;

/// The state of the connection to a relay. It shows whether silence is due to the network or to the Amiga.
#[derive(Clone)]
pub struct RelayLine(Connection);

impl RelayLine {
    /// How many datagrams have arrived from the relay.
    pub fn datagrams_received(&self) -> u64 {
        self.0.stats().udp_rx.datagrams
    }

    /// Whether the whole connection to the relay has ended.
    pub fn is_lost(&self) -> bool {
        self.0.close_reason().is_some()
    }
}

/// Who was at the other end of the latest connections, whichever side dialled.
#[derive(Default)]
struct RelayPeers {
    /// The latest connection to the relay, which may have ended.
    relay: Option<Connection>,
    /// The certificate of the latest connection, if that was not the pinned one.
    unknown_certificate: Option<Certificate>,
}

/// A host's client for one relay.
pub struct RelayClient {
    name: String,
    place: RelayAddress,
    identity: RelayIdentity,
    /// The local QUIC endpoint. Its lock is held while a connection is being made.
    endpoint: Mutex<Option<Endpoint>>,
    peers: Arc<watch::Sender<RelayPeers>>,
}

impl RelayClient {
    /// Makes a client without connecting yet. `key` is this host's own key for that relay.
    pub fn new(name: String, place: RelayAddress, key: SecretKey) -> Self {
        Self { name, place, identity: RelayIdentity(key), endpoint: Mutex::default(), peers: Arc::default() }
    }

    /// Whether this client was made with this place and key.
    pub fn is(&self, place: &RelayAddress, key: &SecretKey) -> bool {
        (&self.place, &self.identity.0) == (place, key)
    }

    /// Whether it has been reached, and the connection has not ended since.
    pub fn is_connected(&self) -> bool {
        self.live_connection().is_some()
    }

    /// The error that explains why the relay is not connected, as far as that is known.
    pub fn connection_error(&self) -> Error {
        let last = self.peers.borrow().relay.clone();
        let refusal = self.changed_certificate().or_else(|| self.refusal(&last?));
        refusal.unwrap_or_else(|| self.unreachable(&"it has not connected"))
    }

    /// Connects to the relay's target of this name.
    pub async fn open(&self, target: &str) -> Result<(Stream, RelayLine)> {
        let request = RelayRequest { target: Some(target.into()), search: None };
        let (_, stream, line) = self.request(&request, Duration::ZERO).await?;
        Ok((stream, line))
    }

    /// Has the relay probe its targets, or with `broadcast` its whole network.
    pub async fn search(&self, tag: &str, timeout_ms: u64, broadcast: bool) -> Result<Vec<RelayedAnswer>> {
        let request =
            RelayRequest { target: None, search: Some(DiscoveryRequest { tag: tag.into(), timeout_ms, broadcast }) };
        let (reply, ..) = self.request(&request, Duration::from_millis(timeout_ms)).await?;
        Ok(reply.answers)
    }

    /// Closes the connection, so that a relay which dials starts to look for the next host at once.
    pub async fn close(&self) {
        if let Some(connection) = self.live_connection() {
            endpoint::close(&connection, CloseCode::Done, "the host has ended");
            sleep(CLOSE_GRACE).await;
        }
    }

    /// Sends a request on a new stream and reads the reply. `extra_time` is how long the relay's own work may take.
    async fn request(&self, request: &RelayRequest, extra_time: Duration) -> Result<(RelayReply, Stream, RelayLine)> {
        let mut may_be_stale = true;
        loop {
            let connection = self.connection().await?;
            let mut has_stream = false;
            let exchange = async {
                let (mut send, mut receive) = connection.open_bi().await?;
                has_stream = true;
                messages::send(&mut send, &request.encode()).await?;
                io::Result::Ok((messages::receive(&mut receive).await?, tokio::io::join(receive, send)))
            };
            let datagrams_before = connection.stats().udp_rx.datagrams;
            let (outcome, stream) = match timeout(limits::SETUP_TIMEOUT + extra_time, exchange).await {
                Ok(Ok(answered)) => answered,
                Ok(Err(error)) => {
                    if let Some(refusal) = self.refusal(&connection) {
                        return Err(refusal);
                    }
                    if !may_be_stale {
                        return Err(self.unreachable(&error));
                    }
                    // A restart of the relay shows only when the old connection is used, so retry once.
                    may_be_stale = false;
                    continue;
                }
                // The relay is alive, but has no stream to spare.
                Err(_) if !has_stream && connection.stats().udp_rx.datagrams > datagrams_before => {
                    let message = format!(
                        "The relay {} carries {} connections for this host, which is the limit",
                        self.name,
                        limits::STREAMS
                    );
                    return Err(Error::new(ErrorCode::BUSY, message).hint("Try again"));
                }
                Err(_) => return Err(self.unreachable(&"the line to it has gone silent")),
            };

            let on_relay =
                |error: Error| Error { message: format!("The relay {} says: {}", self.name, error.message), ..error };
            let outcome = decode_outcome(&outcome).map_err(|error| self.unreachable(&error))?.map_err(on_relay)?;
            let outcome = RelayReply::decode(&outcome, Unknown::Skip).map_err(|error| self.unreachable(&error))?;
            return Ok((outcome, stream, RelayLine(connection)));
        }
    }

    fn live_connection(&self) -> Option<Connection> {
        self.peers.borrow().relay.clone().filter(|connection| connection.close_reason().is_none())
    }

    /// Returns the live connection. If there is none, dials the relay or waits for it to dial.
    async fn connection(&self) -> Result<Connection> {
        let mut endpoint = self.endpoint.lock().await;
        if let Some(connection) = self.live_connection() {
            return Ok(connection);
        }
        if self.place.listens {
            if endpoint.is_none() {
                *endpoint = Some(self.listen().await?);
            }
            drop(endpoint);
            return self.await_relay().await;
        }

        let dialled = endpoint::dial(&self.identity, EndpointRole::Host, &self.place.address).await;
        let (own, connection) = match dialled {
            Ok(dialled) => dialled,
            Err(error) if endpoint::was_refused(&error) => {
                let message = format!("The relay {} has {} handshakes under way", self.name, limits::HANDSHAKES);
                return Err(Error::table_full(message).hint("Try again shortly"));
            }
            Err(error) => return Err(self.unreachable(&error)),
        };
        *endpoint = Some(own);
        self.peers.send_modify(|peers| peers.admit(connection, self.place.certificate));
        self.live_connection().ok_or_else(|| self.connection_error())
    }

    /// Opens the endpoint that the relay dials, and accepts connections on it in the background.
    async fn listen(&self) -> Result<Endpoint> {
        let bound = async {
            endpoint::bind(&self.identity, EndpointRole::Host, endpoint::resolve(&self.place.address).await?, true)
        };
        let endpoint = bound.await.map_err(|error| {
            let message = format!("Cannot listen for the relay {} on UDP {}: {error}", self.name, self.place.address);
            Error::new(ErrorCode::IN_USE, message).hint("Only one amiga-fleet-mcp at a time can have that port")
        })?;

        let peers = self.peers.clone();
        let pinned = self.place.certificate;
        let on_connection = move |connection| peers.send_modify(|peers| peers.admit(connection, pinned));
        tokio::spawn(endpoint::accept_all(endpoint.clone(), on_connection));
        Ok(endpoint)
    }

    /// Waits for the relay to dial. Anybody can dial, so an unknown certificate is reported only after the timeout.
    async fn await_relay(&self) -> Result<Connection> {
        let mut peers = self.peers.subscribe();
        let is_connected =
            |peers: &RelayPeers| peers.relay.as_ref().is_some_and(|relay| relay.close_reason().is_none());
        let connection = match timeout(RELAY_DIAL_TIMEOUT, peers.wait_for(is_connected)).await {
            Ok(Ok(peers)) => peers.relay.clone(),
            _ => None,
        };
        connection.ok_or_else(|| self.connection_error())
    }

    /// The error for a connection that the relay closed because it does not know this host, or is full.
    fn refusal(&self, connection: &Connection) -> Option<Error> {
        if endpoint::was_closed_for(connection, CloseCode::UnknownCertificate) {
            let hint = format!(
                "Check `key` under [relays.{}], or add this host's certificate {} to [hosts] in the relay's config",
                self.name,
                self.identity.certificate()
            );
            return Some(
                Error::new(ErrorCode::DENIED, format!("The relay {} does not know this host", self.name)).hint(hint),
            );
        }
        if endpoint::was_closed_for(connection, CloseCode::Full) {
            let message = format!("The relay {} has {} active hosts, which is the limit", self.name, limits::HOSTS);
            return Some(Error::table_full(message).hint("Try again when one has finished"));
        }
        None
    }

    /// The error for a latest connection whose certificate was not the pinned one.
    fn changed_certificate(&self) -> Option<Error> {
        let shown = self.peers.borrow().unknown_certificate?;
        let name = &self.name;
        let message =
            format!("The relay {name} has shown another certificate than the pinned one, so nothing was sent: {shown}");
        Some(Error::new(ErrorCode::DENIED, message).hint(format!(
            "Somebody may be posing as it. Change `certificate` under [relays.{name}] only if `mcpd-relay show` prints this one"
        )))
    }

    fn unreachable(&self, problem: &dyn fmt::Display) -> Error {
        let (name, address) = (&self.name, &self.place.address);
        let (place, hint) = match self.place.listens {
            true => (
                format!(", which should dial UDP {address}"),
                "Check that it runs, its `dial`, and that this port is open to it",
            ),
            false => (format!(" at UDP {address}"), "Check that it runs, and that its port is open and forwarded"),
        };
        Error::new(ErrorCode::UNREACHABLE, format!("Cannot reach the relay {name}{place}: {problem}"))
            .about(name)
            .hint(hint)
    }
}

impl RelayPeers {
    /// Keeps a new connection if it has the pinned certificate, and otherwise closes it.
    fn admit(&mut self, connection: Connection, pinned: Certificate) {
        let shown = Certificate::of_peer(&connection);
        if shown != Some(pinned) {
            self.unknown_certificate = shown;
            endpoint::close(&connection, CloseCode::UnknownCertificate, "the host has pinned another certificate");
            return;
        }
        self.unknown_certificate = None;
        // A relay that connects again has restarted, or lost the old connection.
        if let Some(old) = self.relay.replace(connection) {
            endpoint::close(&old, CloseCode::Done, "it has connected again");
        }
    }
}

impl Drop for RelayClient {
    fn drop(&mut self) {
        if let Some(endpoint) = self.endpoint.get_mut() {
            endpoint.close((CloseCode::Done as u32).into(), b"the host has ended");
        }
    }
}
