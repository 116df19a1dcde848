//! Who is served, and what happens to bytes that are no part of the protocol.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use protocol::SecretKey;
use protocol::link::handshake::{self, Initiator};
use serde_json::json;

use crate::rig::{Amiga, Backend, Client, KEY, TIMEOUT, connected};

run_on!(basic everything:
    an_unpaired_daemon_serves_nobody_until_it_is_paired,
    a_wrong_or_missing_key_is_explained,
    strange_bytes_end_only_their_own_connection,
    silent_strangers_do_not_lock_out_a_paired_host,
);

fn open(amiga: &Amiga) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", amiga.port)).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// A connection that has finished its handshake.
pub fn shake_hands(amiga: &Amiga) -> TcpStream {
    let mut stream = open(amiga);
    let (initiator, hello) = Initiator::start(&KEY, [9; 32]).unwrap();
    // A byte at a time is allowed.
    hello.iter().for_each(|byte| stream.write_all(&[*byte]).unwrap());
    initiator.finish(&read_answer(&mut stream)).unwrap();
    stream
}

pub fn read_answer(stream: &mut TcpStream) -> Vec<u8> {
    let mut answer = vec![0; handshake::PREFIX];
    stream.read_exact(&mut answer).unwrap();
    answer.resize(handshake::message_length(answer.first_chunk().unwrap()).unwrap(), 0);
    stream.read_exact(&mut answer[handshake::PREFIX..]).unwrap();
    answer
}

/// Whether the daemon hangs up without another word.
pub fn is_dropped(mut stream: TcpStream) -> bool {
    stream.read(&mut [0]).map_or_else(|error| error.kind() == std::io::ErrorKind::ConnectionReset, |count| count == 0)
}

fn an_unpaired_daemon_serves_nobody_until_it_is_paired(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.start();
    let mut client = amiga.client();
    client.fails("sys_version", json!({})).is("denied", "MCPd --pair KEY");
    amiga.pair();
    client.call("sys_version", json!({}));
    assert!(amiga.stop().contains("MCPd has no key and serves nobody"));
}

fn a_wrong_or_missing_key_is_explained(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let wrong = SecretKey::new([2; 16]);
    let failure = amiga.client_at(amiga.port, &wrong, "").fails("exec_cmd", json!({"command": "MakeDir Work:x"}));
    failure.is("denied", "does not know the key");
    assert!(!failure.text.contains(&wrong.reveal()));
    Client::with_config(&amiga.config(amiga.port, ""))
        .fails("sys_version", json!({}))
        .is("denied", "amiga-fleet-mcp keygen");
    assert_eq!(client.names("Work:"), [""; 0]);
}

fn strange_bytes_end_only_their_own_connection(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    client.call("sys_version", json!({}));
    for greeting in [&b"GET / HTTP/1.0\r\n\r\n"[..], b"\xa4MCP\xff\xff"] {
        let mut stream = open(&amiga);
        stream.write_all(greeting).unwrap();
        assert!(is_dropped(stream));
    }
    let forged = [&b"\x01\0\0\x20\0\0\0\0"[..], &[7; 32]].concat();
    for frame in [
        &b"\x01\xff\xff\xff\0\0\0\0"[..],
        b"\x09\0\0\0\0\0\0\0",
        b"\x01\0\0\0\0\0\0\0",
        b"\x02\0\0\0\0\0\0\x01",
        &forged,
    ] {
        let mut stream = shake_hands(&amiga);
        stream.write_all(frame).unwrap();
        assert!(is_dropped(stream), "{frame:?}");
    }
    shake_hands(&amiga).write_all(&forged[..20]).unwrap();
    open(&amiga).write_all(b"\xa4MCP\0\x40cut").unwrap();
    client.call("sys_version", json!({}));
}

fn silent_strangers_do_not_lock_out_a_paired_host(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let mut strangers: Vec<TcpStream> = (0..73).map(|_| open(&amiga)).collect();
    let refusal = Initiator::start(&KEY, [8; 32]).unwrap().0.finish(&read_answer(&mut strangers[0])).err().unwrap();
    assert!(refusal.message.contains("72 clients are connecting") && refusal.retry_after_ms.is_some(), "{refusal}");
    assert!(is_dropped(strangers.remove(0)));
    let mut oldest = strangers.remove(0);
    oldest.write_all(&Initiator::start(&KEY, [9; 32]).unwrap().1).unwrap();
    assert!(!read_answer(&mut oldest).is_empty());
    strangers.push(open(&amiga));
    client.call("sys_version", json!({}));
}

#[test]
fn a_server_that_is_not_our_daemon_is_explained() {
    let (amiga, listener) = (Amiga::new(Backend::Simulator), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut client = amiga.client_at(listener.local_addr().unwrap().port(), &KEY, "timeout_s = 2");
    for (answer, explanation) in [(&b""[..], "MCP-AmigaOS4"), (b"SSH-2.0-x\r\n", "another kind of server")] {
        let call = client.begin("sys_version", json!({}));
        let mut stream = listener.accept().unwrap().0;
        assert!(stream.read(&mut [0; 200]).unwrap() > 0);
        stream.write_all(answer).unwrap();
        drop(stream);
        client.end(call).unwrap_err().is("unreachable", explanation);
    }
    client.fails("sys_version", json!({})).is("unreachable", "does not answer");
}
