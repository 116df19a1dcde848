//! Amigas that call each other.

mod commands;
mod copies;
#[cfg(feature = "powerpc-tests")]
mod examples;
mod relays;
mod via;

use std::fs;

use protocol::SecretKey;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Wire, confirming, connected, dead_port, field};

run_on!(everything: peers_are_stored_and_their_keys_kept_secret, a_daemon_finds_others_and_not_itself);

/// Two machines. The first knows the second as `attic`, through a wire, and lets scripts use it.
struct Pair {
    here: Client,
    there: Client,
    wire: Wire,
    amiga: Amiga,
    attic: Amiga,
}

impl Pair {
    fn new(backend: Backend) -> Self {
        Self::of(connected(backend), connected(backend))
    }

    fn of((amiga, mut here): (Amiga, Client), (attic, there): (Amiga, Client)) -> Self {
        let wire = Wire::to(attic.port);
        add_peer(&mut here, "Attic", wire.port, json!({"key": KEY.reveal(), "scripts": true}));
        Self { here, there, wire, amiga, attic }
    }
}

fn add_peer(client: &mut Client, name: &str, port: u16, mut more: Value) -> Value {
    (more["name"], more["endpoint"]) = (name.into(), format!("127.0.0.1:{port}").into());
    client.confirmed("peer_add", more)
}

fn peers_are_stored_and_their_keys_kept_secret(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    let secret = SecretKey::new([9; 16]).reveal();
    add_peer(&mut client, "Attic", 1, json!({"key": secret, "scripts": true}));
    client.confirmed("peer_add", json!({"name": "hop", "endpoint": "127.0.0.2"}));
    for (name, endpoint, problem) in
        [("a b", "127.0.0.1", "1 to 32"), ("a", "attic.local", "IPv4"), ("a", "127.0.0.1:99999", "1 to 65535")]
    {
        client.fails("peer_add", confirming(json!({"name": name, "endpoint": endpoint}))).is("invalid_params", problem);
    }
    client.fails("fs_read", json!({"path": "SYS:System/MCPd/Config/Peers"})).is("denied", "keys");
    drop(client);
    amiga.stop();
    assert_eq!(
        fs::read_to_string(amiga.disk("System/System/MCPd/Config/Peers")).unwrap(),
        format!("version = 1\npeer attic = 127.0.0.1:1 {secret} scripts\npeer hop = 127.0.0.2:4322\n")
    );

    amiga.start();
    let mut client = amiga.client();
    let attic = json!({"name": "attic", "endpoint": "127.0.0.1:1", "has_key": true, "scripts": true});
    let hop = json!({"name": "hop", "endpoint": "127.0.0.2:4322", "has_key": false, "scripts": false});
    assert_eq!(client.call("peer_list", json!({}))["peers"], json!([attic, hop]));
    // Another address does not inherit the key.
    assert_has!(add_peer(&mut client, "attic", 2, json!({}))["peers"][1], {"name": "attic", "has_key": false});
    assert_eq!(client.confirmed("peer_remove", json!({"name": "ATTIC"}))["peers"], json!([hop]));
    client.fails("peer_remove", confirming(json!({"name": "attic"}))).is("not_found", "Stored: hop");
}

fn a_daemon_finds_others_and_not_itself(backend: Backend) {
    let findable = || {
        let mut amiga = Amiga::new(backend);
        amiga.pair();
        let ready = amiga.start_with("--port any --discovery-port any");
        (amiga, format!("127.0.0.1:{}", field(&ready, "discovery_port")))
    };
    let ((amiga, own), (attic, other), (_dead, dead)) = (findable(), findable(), dead_port());
    let mut client = amiga.client();
    add_peer(&mut client, "attic", attic.port, json!({}));
    let search = json!({"addresses": [own, other, format!("127.0.0.1:{dead}")], "wait_s": 1});
    let mut found = Value::Null;
    crate::rig::eventually("the other answered in time", || {
        found = client.call("peer_discover", search.clone())["found"].take();
        found != json!([])
    });
    assert_eq!(found.as_array().unwrap().len(), 1, "{found}");
    assert_has!(found[0], {"endpoint": format!("127.0.0.1:{}", attic.port), "name": "attic"});
    client.fails("peer_discover", json!({"addresses": [other], "wait_s": 11})).is("invalid_params", "1 to 10");
}
