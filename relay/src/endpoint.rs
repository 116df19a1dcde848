//! QUIC endpoints for hosts and relays: their TLS and transport settings, dialling and accepting.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{Connection, ConnectionError, Endpoint, EndpointConfig, TransportConfig};
use quinn_proto::RandomConnectionIdGenerator;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{AlwaysResolvesServerRawPublicKeys, NoServerSessionStorage};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, DistinguishedName, SignatureScheme};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::identity::RelayIdentity;
use crate::limits;

const ALPN_PROTOCOL: &[u8] = b"mcpd-relay/1";
/// How often an idle connection sends a packet. That keeps a NAT's mapping, and shows the other side a new address.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// How long a relay that dials waits for a first response before it starts again. QUIC retransmits the first datagram
/// after one second and after three. Its next pause is longer than a host that runs one command listens.
const FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_millis(3500);
const CONNECTION_ID_BYTES: usize = 8;
/// With this many handshakes under way, a new caller must first prove that its address is its own.
const ADDRESS_VALIDATION_THRESHOLD: usize = 4;

/// Whose endpoint it is. Either may dial, but only a host opens streams.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndpointRole {
    Host,
    Relay,
}

/// Checks that the other side holds the private key of its certificate. Whether that certificate is a known one is
/// checked after the handshake and before any stream is used, where a refusal can carry its reason.
#[derive(Debug)]
struct KeyOwnershipVerifier;

/// The cryptography for TLS. It is ring, which builds for any small computer with only a C compiler.
#[allow(deprecated, reason = "it has no post-quantum exchange, but the sessions inside rest on shared keys")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

type SignatureResult = Result<HandshakeSignatureValid, rustls::Error>;

fn check_signature(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signed: &DigitallySignedStruct,
) -> SignatureResult {
    let algorithms = provider().signature_verification_algorithms;
    rustls::crypto::verify_tls13_signature_with_raw_key(message, &certificate.as_ref().into(), signed, &algorithms)
}

macro_rules! common_to_both_verifiers {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> SignatureResult {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> SignatureResult {
            check_signature(message, key, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for KeyOwnershipVerifier {
    common_to_both_verifiers!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for KeyOwnershipVerifier {
    common_to_both_verifiers!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }
}

fn transport(role: EndpointRole) -> Arc<TransportConfig> {
    let incoming_streams = if role == EndpointRole::Relay { limits::STREAMS } else { 0 };
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(incoming_streams.into())
        .max_concurrent_uni_streams(0_u32.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(limits::STREAM_WINDOW.into())
        .receive_window(limits::CONNECTION_WINDOW.into())
        .send_window(limits::CONNECTION_WINDOW.into())
        .max_idle_timeout(limits::IDLE_TIMEOUT.try_into().ok())
        .keep_alive_interval(Some(KEEP_ALIVE))
        // MTU probes would occupy a slow line for half a second.
        .mtu_discovery_config(None);
    Arc::new(transport)
}

/// Opens an endpoint that can dial. If `accepts` is true, others can also dial it.
pub fn bind(identity: &RelayIdentity, role: EndpointRole, address: SocketAddr, accepts: bool) -> io::Result<Endpoint> {
    let key = identity.certified_key().map_err(io::Error::other)?;
    let client = client_config(key.clone(), role)?;
    let server = server_config(key, role)?;

    let reset_key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &identity.reset_secret());
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    // quinn's default connection ids are signed with a key of the process, so after a restart it would ignore old ones.
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(CONNECTION_ID_BYTES)));

    let socket = UdpSocket::bind(address)?;
    let mut endpoint = Endpoint::new(config, accepts.then_some(server), socket, Arc::new(quinn::TokioRuntime))?;
    endpoint.set_default_client_config(client);
    Ok(endpoint)
}

/// The settings for connections that this side dials.
fn client_config(key: Arc<CertifiedKey>, role: EndpointRole) -> io::Result<quinn::ClientConfig> {
    let mut tls = rustls::ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(KeyOwnershipVerifier))
        .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(key)));
    tls.alpn_protocols = vec![ALPN_PROTOCOL.into()];
    tls.resumption = Resumption::disabled();

    let mut config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(io::Error::other)?));
    config.transport_config(transport(role));
    Ok(config)
}

/// The settings for connections that this side accepts.
fn server_config(key: Arc<CertifiedKey>, role: EndpointRole) -> io::Result<quinn::ServerConfig> {
    let mut tls = rustls::ServerConfig::builder_with_provider(Arc::new(provider()))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .with_client_cert_verifier(Arc::new(KeyOwnershipVerifier))
        .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key)));
    tls.alpn_protocols = vec![ALPN_PROTOCOL.into()];
    tls.session_storage = Arc::new(NoServerSessionStorage {});

    let crypto = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
    config.transport_config(transport(role)).max_incoming(4 * limits::HANDSHAKES).incoming_buffer_size_total(1 << 20);
    Ok(config)
}

/// Looks up `HOST:PORT`. An IPv4 address is preferred, since every network has IPv4.
pub async fn resolve(address: &str) -> io::Result<SocketAddr> {
    let found = timeout(limits::SETUP_TIMEOUT, tokio::net::lookup_host(address)).await??;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the name has no address"))
}

/// The local address to bind in order to reach `other`.
pub fn bind_address_for(other: IpAddr) -> SocketAddr {
    let own: IpAddr = match other {
        _ if other.is_loopback() => other,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    (own, 0).into()
}

/// Connects to `address`. Each call looks the name up again, and opens a socket of its own.
pub async fn dial(identity: &RelayIdentity, role: EndpointRole, address: &str) -> io::Result<(Endpoint, Connection)> {
    let address = resolve(address).await?;
    let endpoint = bind(identity, role, bind_address_for(address.ip()), false)?;
    let mut connecting = endpoint.connect(address, "mcpd-relay").map_err(io::Error::other)?;
    let no_answer = |_| io::Error::new(io::ErrorKind::TimedOut, "nothing answers there");
    if role == EndpointRole::Relay {
        timeout(FIRST_RESPONSE_TIMEOUT, connecting.handshake_data()).await.map_err(no_answer)??;
    }
    Ok((endpoint, timeout(limits::SETUP_TIMEOUT, connecting).await.map_err(no_answer)??))
}

/// Accepts connections until the endpoint is closed, and calls `on_connection` for each whose handshake succeeds.
pub async fn accept_all(endpoint: Endpoint, on_connection: impl Fn(Connection) + Clone + Send + 'static) {
    let handshakes = Arc::new(Semaphore::new(limits::HANDSHAKES));
    while let Some(incoming) = endpoint.accept().await {
        let under_way = limits::HANDSHAKES - handshakes.available_permits();
        if under_way >= ADDRESS_VALIDATION_THRESHOLD && !incoming.remote_address_validated() {
            let _ = incoming.retry();
            continue;
        }
        let Ok(permit) = handshakes.clone().try_acquire_owned() else {
            incoming.refuse();
            continue;
        };
        let on_connection = on_connection.clone();
        tokio::spawn(async move {
            let handshake = timeout(limits::SETUP_TIMEOUT, incoming).await;
            drop(permit);
            if let Ok(Ok(connection)) = handshake {
                on_connection(connection);
            }
        });
    }
}

/// Closes the connection, and sends the code and the reason to the other side.
pub fn close(connection: &Connection, code: CloseCode, reason: &str) {
    connection.close((code as u32).into(), reason.as_bytes());
}

/// Whether the other side has closed the connection with this code.
pub fn was_closed_for(connection: &Connection, code: CloseCode) -> bool {
    match connection.close_reason() {
        Some(ConnectionError::ApplicationClosed(close)) => close.error_code == (code as u32).into(),
        _ => false,
    }
}

/// Whether [`dial`] has failed because the other side had no room for one more handshake.
pub fn was_refused(error: &io::Error) -> bool {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(ConnectionError::ConnectionClosed(close)) => {
            close.error_code == quinn::TransportErrorCode::CONNECTION_REFUSED
        }
        _ => false,
    }
}

/// Why a connection was closed. The numbers never change.
#[derive(Clone, Copy)]
pub enum CloseCode {
    Done = 0,
    UnknownCertificate = 1,
    Full = 2,
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use protocol::SecretKey;
    use tokio::sync::oneshot;
    use tokio::time::Instant;

    use super::*;

    const TEST_TIMEOUT: Duration = Duration::from_secs(120);

    async fn dial_as_host(relay: SocketAddr) -> io::Result<(Endpoint, Connection)> {
        dial(&RelayIdentity(SecretKey::new([2; 16])), EndpointRole::Host, &relay.to_string()).await
    }

    /// A host's connection to a relay that stands still after the handshake, until the sender is dropped.
    async fn to_frozen_relay() -> (Connection, mpsc::Sender<()>) {
        let (listening, address) = oneshot::channel();
        let (frozen, has_frozen) = oneshot::channel();
        let (keep_frozen, thawed) = mpsc::channel::<()>();
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let _connection = runtime.block_on(async {
                let own = (Ipv4Addr::LOCALHOST, 0).into();
                let endpoint = bind(&RelayIdentity(SecretKey::new([1; 16])), EndpointRole::Relay, own, true).unwrap();
                listening.send(endpoint.local_addr().unwrap()).unwrap();
                timeout(TEST_TIMEOUT, endpoint.accept()).await.unwrap().unwrap().await.unwrap()
            });
            frozen.send(()).unwrap();
            let _ = thawed.recv();
        });
        let (_, connection) = dial_as_host(address.await.unwrap()).await.unwrap();
        has_frozen.await.unwrap();
        (connection, keep_frozen)
    }

    #[tokio::test]
    async fn a_stream_has_512_kib_on_their_way_and_a_host_4_mib() {
        let (connection, _relay) = to_frozen_relay().await;
        let data = vec![0; 1 << 20];
        let mut taken = Vec::new();
        let mut streams = Vec::new();
        for _ in 0..9 {
            let (mut send, receive) = connection.open_bi().await.unwrap();
            taken.push(timeout(Duration::ZERO, send.write(&data)).await.ok().map(Result::unwrap));
            streams.push((send, receive));
        }
        assert_eq!((&taken[..8], taken[8]), (&[Some(512 << 10); 8][..], None));
    }

    #[tokio::test]
    async fn a_connection_ends_after_20_seconds_of_silence() {
        let dialled = Instant::now();
        let (connection, _relay) = to_frozen_relay().await;
        tokio::time::pause();
        let frozen = Instant::now();
        assert_eq!(timeout(TEST_TIMEOUT, connection.closed()).await.unwrap(), ConnectionError::TimedOut);
        // QUIC counts from the first unanswered packet, which may be the keep-alive after 5 s.
        assert!(dialled.elapsed().as_secs() >= 20 && frozen.elapsed().as_secs() <= 25, "{:?}", frozen.elapsed());
    }

    #[tokio::test(start_paused = true)]
    async fn a_host_gives_a_handshake_15_seconds() {
        let silent = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let began = Instant::now();
        let error = dial_as_host(silent.local_addr().unwrap()).await.unwrap_err();
        assert_eq!((error.kind(), began.elapsed()), (io::ErrorKind::TimedOut, Duration::from_secs(15)));
    }
}
