//! `fleet_relay` between two Amigas, and the tickets that it runs on.

use std::fs;

use fleet_client::link::{DaemonLink, StreamData, TransferState, Watcher};
use protocol::messages::fs::{ContentHasher, GetPartial, Put, Stat};
use protocol::messages::peer::GetTicket;
use protocol::wire::Millis;
use protocol::{ErrorCode, SecretKey};
use serde_json::json;

use super::add_peer;
use crate::assert_has;
use crate::rig::{Amiga, Backend, KEY, Setup, connected, dead_port, noise, with_link};

run_on!(everything: a_ticket_opens_one_connection_for_one_file, a_file_goes_through_the_host_if_it_must, a_push_keeps_the_bytes_of_a_comment);

#[cfg(feature = "powerpc-tests")]
#[test]
fn two_powerpc_daemons_copy_32_mib_past_the_host() {
    use crate::rig::{Way, Wire};

    let ((source, mut direct), (destination, _)) =
        (connected(Backend::PowerPc("x5000")), connected(Backend::PowerPc("a1222")));
    let content = noise(3, 32 << 20);
    source.put("Work/large", &content);
    add_peer(&mut direct, "b", destination.port, json!({}));
    let wires = [Wire::to(source.port), Wire::to(destination.port)];
    let setup = Setup::new("").remote("a", wires[0].port, "").remote("b", wires[1].port, "");
    let relay = json!({"src_target": "a", "src_path": "Work:large", "dst_target": "b", "dst_path": "Work:"});
    assert_has!(setup.client().call("fleet_relay", relay), {"route": "direct", "bytes": 32 << 20, "route_reason": null});
    assert!(fs::read(destination.disk("Work/large")).unwrap() == content);
    let ways = wires.iter().flat_map(|wire| [Way::ToDaemon, Way::ToHost].map(|way| wire.take_passed(way).len()));
    let carried: usize = ways.sum();
    println!("The host's links carried {carried} bytes");
    assert!(carried < 64 << 10, "{carried}");
}

fn a_file_goes_through_the_host_if_it_must(backend: Backend) {
    let ((source, mut here), (destination, mut there), (_dead, dead)) =
        (connected(backend), connected(backend), dead_port());
    here.write("Work:file", noise(4, 200_000));
    here.shell("Filenote Work:file Grüße\nProtect Work:file rwds");
    // The host reaches b only through c, so it has no address to give, and the one that a has is wrong.
    let (hop, mut between) = connected(backend);
    add_peer(&mut between, "b", destination.port, json!({}));
    add_peer(&mut here, "b", dead, json!({}));
    let setup = Setup::new("").remote("a", source.port, "").remote("b", dead, "via = 'c'").remote("c", hop.port, "");
    let relay = json!({"src_target": "a", "src_path": "Work:file", "dst_target": "b", "dst_path": "Work:"});
    let relayed = setup.client().call("fleet_relay", relay);
    assert_has!(relayed, {"route": "host", "bytes": 200_000, "warning": null});
    assert!(relayed["route_reason"].as_str().unwrap().contains("Cannot reach b at"), "{relayed}");
    assert_eq!(there.stat("Work:file"), here.stat("Work:file"));
    assert!(fs::read(destination.disk("Work/file")).unwrap() == noise(4, 200_000));
}

fn a_push_keeps_the_bytes_of_a_comment(backend: Backend) {
    let [(source, mut here), (destination, mut there)] = ["ISO-8859-2", "Amiga-1251"].map(|charset| {
        let amiga = Amiga::new(backend);
        amiga.put("machine.toml", format!("charset = '{charset}'"));
        amiga.connect()
    });
    here.write("Work:file", "x");
    here.call("fs_set_comment", json!({"path": "Work:file", "comment": "ęó"}));
    add_peer(&mut here, "b", destination.port, json!({}));
    let setup = Setup::new("").remote("a", source.port, "").remote("b", destination.port, "");
    let relay = json!({"src_target": "a", "src_path": "Work:file", "dst_target": "b", "dst_path": "Work:"});
    assert_has!(setup.client().call("fleet_relay", relay), {"route": "direct"});
    assert_has!(there.stat("Work:file"), {"comment": "ку"});
}

async fn put(link: &DaemonLink, path: &str, announced: &[u8], sent: &[u8]) -> Result<(), ErrorCode> {
    let mut hasher = ContentHasher::new(0);
    hasher.update(announced);
    let request = Put { path: path.into(), size: announced.len() as u64, xxh64: hasher.digest(), ..Put::default() };
    let written = link
        .transfer(&request, StreamData::From(&mut &sent[..]), &mut TransferState::default(), &Watcher::default())
        .await;
    written.map(drop).map_err(|error| error.code)
}

fn a_ticket_opens_one_connection_for_one_file(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let watcher = &Watcher::default();
    let issue = |path: &str, ms| {
        let request = GetTicket { path: path.into(), valid_s: Millis(ms) };
        with_link(&amiga, &KEY, async |link| link.call(&request, watcher).await)
            .map(|it| it.ticket.parse::<SecretKey>().unwrap())
    };
    let refusal = |ticket: &SecretKey| {
        let request = GetPartial { path: "Work:file".into() };
        with_link(&amiga, ticket, async |link| link.call(&request, watcher).await).unwrap_err().to_string()
    };
    client.write("Work:file", "old");
    let ticket = issue("Work:file", 300_000).unwrap();
    with_link(&amiga, &ticket, async |link| {
        assert_eq!(put(link, "Work:other", b"new", b"new").await, Err(ErrorCode::DENIED));
        assert_eq!(link.call(&Stat { path: "Work:file".into() }, watcher).await.unwrap_err().code, ErrorCode::DENIED);
        let another = GetTicket { path: "Work:file".into(), valid_s: Millis(1000) };
        assert_eq!(link.call(&another, watcher).await.unwrap_err().code, ErrorCode::DENIED);
        assert_eq!(put(link, "Work:file", b"new", b"nEw").await, Err(ErrorCode::MISMATCH));
        assert_eq!(fs::read(amiga.disk("Work/file")).unwrap(), b"old");
        assert_eq!(put(link, "Work:file", b"new", b"new").await, Ok(()));
    });
    assert_eq!((client.read("Work:file"), amiga.disk("Work/other").exists()), (b"new".into(), false));
    assert!(refusal(&ticket).contains("The ticket has been used"));

    let brief = issue("Work:file", 1).unwrap();
    client.shell("Wait 1");
    assert!(refusal(&brief).contains("The ticket has expired"));
    assert_eq!(issue("SYS:System/MCPd/Config/Keys", 1000).unwrap_err().code, ErrorCode::DENIED);

    let outlived = issue("Work:file", 300_000).unwrap();
    client.confirmed("keys_add", json!({"name": "other", "key": SecretKey::new([8; 16]).reveal(), "role": "full"}));
    assert!(refusal(&outlived).contains("does not know the key"));
}
