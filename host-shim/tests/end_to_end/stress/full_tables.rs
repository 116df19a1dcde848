//! Limits of `docs/reference/limits.md` on what the daemon remembers: a full table loses nothing, and one more ousts the oldest.

use std::fs;

use fleet_client::config::DaemonChannel;
use fleet_client::link::{DaemonLink, Watcher};
use protocol::link::handshake::MAGIC;
use protocol::messages::sys::GetVersion;
use serde_json::json;

use crate::rig::{Backend, Client, KEY, Setup, TIMEOUT, Way, Wire, connected, eventually};

run_on!(sweep: the_job_that_ended_first_is_forgotten);
run_on!(slow: the_longest_idle_link_to_a_peer_is_closed);
run_on!(slow: the_longest_absent_caller_is_forgotten);

fn the_job_that_ended_first_is_forgotten(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    let running = client.background("Wait 1000");
    let first = client.call("exec_cmd", json!({"command": "Echo first"}))["job_id"].take();
    (2..64).for_each(|_| drop(client.shell("Echo")));
    assert_eq!(client.call("exec_output", json!({"job_id": first}))["output"], "first\n");
    client.shell("Echo");
    client.fails("exec_output", json!({"job_id": first})).is("not_found", "the last 64");
    assert_eq!(client.call("exec_status", json!({"job_id": running}))["state"], "running");
}

fn the_longest_absent_caller_is_forgotten(backend: Backend) {
    for sessions in [256, 257] {
        let (amiga, mut present) = connected(backend);
        let wire = Wire::to(amiga.port);
        let mut absent = amiga.client_at(wire.port, &KEY, "timeout_s = 1000");
        let call = absent.begin("exec_cmd", json!({"command": "Echo >Work:began\nType PIPE:gate", "timeout_s": 1000}));
        eventually("it began", || fs::exists(amiga.disk("Work/began")).unwrap());
        wire.lead_to(0);
        wire.cut_now();
        present.write("PIPE:gate", "kept");

        let runtime = tokio::runtime::Runtime::new().unwrap();
        let visit = async || {
            let endpoint = format!("127.0.0.1:{}", amiga.port);
            let link = DaemonLink::new(DaemonChannel {
                endpoint,
                key: Some(KEY),
                clear_bulk: None,
                timeout: TIMEOUT,
                via: None,
            });
            let link = link.unwrap();
            link.call(&GetVersion {}, &Watcher::default()).await.unwrap();
            link
        };
        let _others: Vec<DaemonLink> = (2..sessions).map(|_| runtime.block_on(visit())).collect();
        wire.lead_to(amiga.port);
        match (sessions, absent.end(call)) {
            (256, outcome) => assert_eq!(outcome.unwrap()["output"], "kept"),
            (_, outcome) => outcome.unwrap_err().is("may_have_run", "restarted or put back"),
        }
    }
}

fn the_longest_idle_link_to_a_peer_is_closed(backend: Backend) {
    let ((hop, mut direct), (far, _)) = (connected(backend), connected(Backend::Simulator));
    let (wire, key) = (Wire::to(far.port), KEY.reveal());
    direct.confirmed("peer_add", json!({"name": "far", "endpoint": format!("127.0.0.1:{}", wire.port)}));
    let setup = Setup::new("default_target = 'far'")
        .remote("hop", hop.port, "")
        .with(&format!("[targets.far]\ntype = 'remote'\nvia = 'hop'\nchannels.mcpd.key = '{key}'"));
    let config = setup.path();
    let mut clients: Vec<Client> = (0..65).map(|_| Client::unchecked(&config)).collect();
    let handshakes = |clients: &mut [Client]| {
        clients.iter_mut().for_each(Client::greet_the_amiga);
        wire.take_passed(Way::ToHost).windows(4).filter(|it| *it == MAGIC).count()
    };
    assert_eq!([0..64, 0..64, 64..65, 1..65, 0..1].map(|some| handshakes(&mut clients[some])), [64, 0, 1, 0, 1]);
}
