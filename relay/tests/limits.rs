//! Tests of a relay's limits on hosts, streams, buffered data and handshakes.

use std::net::SocketAddr;

use mcpd_relay::config::RelayConfig;
use mcpd_relay::host::{RelayAddress, RelayClient};
use mcpd_relay::server::RelayServer;
use mcpd_relay::{RelayIdentity, limits};
use protocol::{ErrorCode, SecretKey};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};
use tokio::time::{Duration, timeout};

const RELAY_KEY: SecretKey = SecretKey::new([1; 16]);
const HOST_KEY: SecretKey = SecretKey::new([2; 16]);

/// Starts a relay. Returns it, the listener that is its target `amiga`, and a function that makes a new client.
async fn start() -> (RelayServer, TcpListener, impl Fn() -> RelayClient) {
    let amiga = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (key, host, address) = (RELAY_KEY.reveal(), RelayIdentity(HOST_KEY).certificate(), amiga.local_addr().unwrap());
    let text = format!("key = '{key}'\nlisten = '127.0.0.1:0'\nhosts.pc = '{host}'\ntargets.amiga = '{address}'");
    let server = RelayServer::start(RelayConfig::parse("test", &text).unwrap(), Box::new(|_| {})).await.unwrap();
    let place = RelayAddress::new(RelayIdentity(RELAY_KEY).certificate(), server.address.unwrap().to_string(), false);
    (server, amiga, move || RelayClient::new("far".into(), place.clone(), HOST_KEY))
}

#[tokio::test]
async fn one_host_too_many_is_refused_until_another_is_idle() {
    let (_server, amiga, host) = start().await;
    let mut working = Vec::new();
    for _ in 0..limits::HOSTS {
        let host = host();
        working.push((host.open("amiga").await.unwrap(), amiga.accept().await.unwrap().0, host));
    }
    let refusal = host().open("amiga").await.map(drop).unwrap_err();
    assert!(refusal.code == ErrorCode::BUSY && refusal.message.contains("16 active hosts"), "{refusal}");
    let (stream, mut daemon, _idle) = working.remove(3);
    drop(stream);
    assert!(!daemon.read(&mut [0]).await.is_ok_and(|count| count > 0));
    host().open("amiga").await.unwrap();
    assert!(working.iter().all(|(.., host)| host.is_connected()));
}

#[tokio::test]
async fn one_stream_too_many_is_refused_until_another_has_ended() {
    let (_server, amiga, host) = start().await;
    let mut streams = Vec::new();
    let host = host();
    for _ in 0..limits::STREAMS {
        streams.push((host.open("amiga").await.unwrap(), amiga.accept().await.unwrap()));
    }
    let refusal = host.open("amiga").await.map(drop).unwrap_err();
    assert!(refusal.code == ErrorCode::BUSY && refusal.message.contains("64 connections"), "{refusal}");
    // QUIC allows new streams only when an eighth of them are free.
    streams.truncate(streams.len() * 3 / 4);
    host.open("amiga").await.unwrap();
}

#[tokio::test]
async fn an_amiga_that_does_not_read_stops_the_host_and_fills_no_memory() {
    // The kernel's buffers towards the Amiga take several MiB as well.
    const TOO_MUCH: usize = 64 << 20;
    let (_server, amiga, host) = start().await;
    let host = host();
    let (mut stream, _) = host.open("amiga").await.unwrap();
    let _daemon = amiga.accept().await.unwrap();
    let mut sent = 0;
    while let Ok(count) = timeout(Duration::from_millis(500), stream.write(&[0; 1 << 16])).await {
        sent += count.unwrap();
        assert!(sent < TOO_MUCH);
    }
}

/// How a relay responded to a new caller.
#[derive(Debug, PartialEq)]
struct FirstResponse {
    asked_to_prove_address: bool,
    began_handshake: bool,
}

/// Forwards a host's first datagrams and withholds the relay's answer, so that the handshake stays unfinished. The
/// forwarding socket is kept open in `sockets`.
async fn begin_a_handshake(relay: SocketAddr, sockets: &mut Vec<UdpSocket>) -> FirstResponse {
    /// The first byte of a QUIC Retry packet is at least this, once its fixed bit is set.
    const RETRY: u8 = 0xf0;
    const FIXED_BIT: u8 = 0x40;
    /// QUIC pads the start of a handshake to this length, but does not pad a refusal.
    const PADDED: usize = 1200;
    let proxy = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let place =
        RelayAddress::new(RelayIdentity(RELAY_KEY).certificate(), proxy.local_addr().unwrap().to_string(), false);
    let calling =
        tokio::spawn(async move { RelayClient::new("far".into(), place, HOST_KEY).open("amiga").await.map(drop) });
    let mut datagram = [0; 2048];
    let mut host = None;
    let mut had_to_prove = false;
    for _ in 0..100 {
        let (length, from) = timeout(Duration::from_secs(120), proxy.recv_from(&mut datagram)).await.unwrap().unwrap();
        let to = if from != relay {
            host = Some(from);
            relay
        } else if datagram[0] | FIXED_BIT >= RETRY {
            had_to_prove = true;
            host.unwrap()
        } else {
            calling.abort();
            sockets.push(proxy);
            return FirstResponse { asked_to_prove_address: had_to_prove, began_handshake: length >= PADDED };
        };
        proxy.send_to(&datagram[..length], to).await.unwrap();
    }
    panic!("the relay never answered");
}

#[tokio::test]
async fn many_callers_must_prove_their_addresses_and_one_handshake_too_many_is_refused() {
    let (server, ..) = start().await;
    let mut sockets = Vec::new();
    for number in 0..=limits::HANDSHAKES {
        assert_eq!(
            begin_a_handshake(server.address.unwrap(), &mut sockets).await,
            FirstResponse { asked_to_prove_address: number >= 4, began_handshake: number < 16 },
            "{number}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_handshake_keeps_its_place_for_15_seconds() {
    // While a blocking task runs, only `advance` moves the paused clock.
    let (_is_running, has_ended) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || has_ended.recv_timeout(Duration::from_secs(120)));

    let (server, ..) = start().await;
    let mut sockets = Vec::new();
    for _ in 0..16 {
        assert!(begin_a_handshake(server.address.unwrap(), &mut sockets).await.began_handshake);
    }
    for (later_ms, has_room) in [(14_999, false), (1, true)] {
        tokio::time::advance(Duration::from_millis(later_ms)).await;
        assert_eq!(begin_a_handshake(server.address.unwrap(), &mut sockets).await.began_handshake, has_room);
    }
}
