//! Limits of `docs/reference/limits.md` that are times: what would wait for ever ends, and says why. The waits run side by side.
//!
//! None may end early. How late it ends depends on the computer, and is not checked.

use std::net::TcpStream;
use std::time::Instant;

use serde_json::json;

use crate::client::pairing::is_dropped;
use crate::rig::{Backend, KEY, TIMEOUT, connected, silent_port};

run_on!(sweep: silent_strangers_and_peers_are_given_up);

fn silent_strangers_and_peers_are_given_up(backend: Backend) {
    let ((amiga, mut client), (_listener, port)) = (connected(backend), silent_port());
    let (began, stranger) = (Instant::now(), TcpStream::connect(("127.0.0.1", amiga.port)).unwrap());
    stranger.set_read_timeout(Some(TIMEOUT)).unwrap();
    let dropped = std::thread::spawn(move || is_dropped(stranger).then(|| began.elapsed()));
    client.confirmed("peer_add", json!({"name": "mute", "endpoint": format!("127.0.0.1:{port}"), "key": KEY.reveal()}));
    let copy = json!({"source": "S:Startup-Sequence", "dest": "RAM:", "to_peer": "mute", "timeout_s": 100});
    client.fails("peer_copy", copy).is("unreachable", "does not answer");
    assert!(began.elapsed().as_secs() >= 29 && dropped.join().unwrap().unwrap().as_secs() >= 19);
}

run_on!(slow: a_call_gives_up_on_workers_that_stand_still);

fn a_call_gives_up_on_workers_that_stand_still(backend: Backend) {
    let (_held, amiga) = &super::crowds::with_lengthy_workers_held(backend);
    let mut client = amiga.client();
    let (began, waiting) = (Instant::now(), client.begin("fs_read", json!({"path": "Work:large", "length": 1})));
    client.stat("Work:large");
    client.end(waiting).unwrap_err().is("busy", "No worker is free or making progress: fs.read for ");
    assert!(began.elapsed().as_secs() >= 29);
}

#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn a_search_may_take_a_minute() {
    let (_amiga, mut client) = connected(Backend::Simulator);
    let search = json!({"addresses": ["127.0.0.1:9"], "broadcast": false, "timeout_ms": 60_000});
    assert_eq!(client.call("fleet_discover", search)["timeout_ms"], 60_000);
}
