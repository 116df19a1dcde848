//! Limits of `docs/reference/limits.md` on what may go on at once: of one more than fits, exactly one is refused.

use fleet_client::link::Watcher;
use protocol::messages::peer::GetTicket;
use protocol::wire::Millis;
use serde_json::{Value, json};

use crate::rig::{Amiga, Backend, Client, KEY, Way, Wire, connected, eventually, silent_port, with_link};

run_on!(sweep: one_call_too_many_is_busy, one_transfer_too_many_is_busy, one_ticket_or_copy_too_many_is_busy);

/// Each client sends its share of calls that wait. The first answer is the refusal, and the others go on waiting.
#[track_caller]
fn assert_one_is_busy(amiga: &Amiga, shares: &[usize], tool: &str, arguments: Value, reason: &str) {
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    let mut clients: Vec<_> = shares.iter().map(|_| Client::unchecked(&config)).collect();
    clients.iter_mut().for_each(Client::greet_the_amiga);
    let owners = shares.iter().enumerate().flat_map(|(index, share)| vec![index; *share]);
    let mut calls: Vec<_> = owners.map(|index| (index, clients[index].begin(tool, arguments.clone()))).collect();
    let mut answered = None;
    eventually("one was answered", || {
        answered = calls.iter().position(|(index, call)| clients[*index].has_answered(call));
        answered.is_some()
    });
    let (index, refused) = calls.remove(answered.unwrap());
    let refusal = clients[index].end(refused).unwrap_err();
    // A host cannot know the fate of a call that it sent just as its idle connection was dropped.
    refusal.is(if refusal.text.contains("the link broke") { "may_have_run" } else { "busy" }, reason);
    assert!(!calls.iter().any(|(index, call)| clients[*index].has_answered(call)));
    calls.into_iter().for_each(|(index, call)| clients[index].cancel(call));
    clients.into_iter().for_each(Client::close);
}

fn one_call_too_many_is_busy(backend: Backend) {
    let wait = || json!({"topics": ["crash"], "timeout_ms": 300_000});
    let search = json!({"addresses": ["127.0.0.1:9"], "wait_s": 10});
    assert_one_is_busy(&connected(backend).0, &[64, 64, 64, 64, 1], "events_wait", wait(), "256 calls");
    assert_one_is_busy(&connected(backend).0, &[1; 73], "events_wait", wait(), "72 clients");
    assert_one_is_busy(&connected(backend).0, &[5], "peer_discover", search, "4 ");
}

#[test]
fn one_call_too_many_waits_in_its_host() {
    let (amiga, mut client) = connected(Backend::Simulator);
    let mut other = amiga.client();
    let job = other.background("Wait 1000");
    let mut calls: Vec<_> =
        (0..63).map(|_| client.begin("exec_status", json!({"job_id": job, "wait_s": 300}))).collect();
    other.shell("Wait 1");
    client.stat("RAM:");
    calls.push(client.begin("exec_status", json!({"job_id": job, "wait_s": 300})));
    let mut late = None;
    let waits = (0..20).any(|_| {
        let call = late.insert(client.begin("sys_version", json!({})));
        other.shell("Wait 1");
        !client.has_answered(call)
    });
    assert!(waits);
    other.call("exec_kill", json!({"job_id": job}));
    calls.into_iter().chain(late).for_each(|call| drop(client.end(call).unwrap()));
}

/// An Amiga on which four downloads stand still, and so hold every worker that a lengthy call may have.
pub fn with_lengthy_workers_held(backend: Backend) -> (Vec<(Wire, Client)>, Amiga) {
    let amiga = Amiga::new(backend);
    amiga.put("System/System/MCPd/Config/Settings", "stall_s = 3600");
    amiga.put("Work/large", crate::rig::noise(1, 16 << 20));
    let (amiga, _) = amiga.connect();
    let hold = |_| {
        let wire = Wire::to(amiga.port);
        wire.hold_after(Way::ToHost, 20_000);
        let mut client = amiga.client_at(wire.port, &KEY, "timeout_s = 3600");
        client.begin("fs_read", json!({"path": "Work:large", "length": 16 << 20}));
        wire.await_faults();
        (wire, client)
    };
    ((0..4).map(hold).collect(), amiga)
}

fn one_transfer_too_many_is_busy(backend: Backend) {
    let (_held, amiga) = &with_lengthy_workers_held(backend);
    assert_one_is_busy(
        amiga,
        &[8, 8, 8, 8, 8, 5],
        "fs_read",
        json!({"path": "Work:large", "length": 1}),
        "48 transfers",
    );
}

fn one_ticket_or_copy_too_many_is_busy(backend: Backend) {
    let ((amiga, mut client), (_listener, port)) = (connected(backend), silent_port());
    with_link(&amiga, &KEY, async |link| {
        let (request, watcher) = (GetTicket { path: "Work:file".into(), valid_s: Millis(300_000) }, Watcher::default());
        for _ in 0..16 {
            link.call(&request, &watcher).await.unwrap();
        }
        assert!(link.call(&request, &watcher).await.unwrap_err().to_string().contains("16 tickets"));
        let lasting = GetTicket { valid_s: Millis(300_001), ..request };
        assert!(link.call(&lasting, &watcher).await.unwrap_err().to_string().contains("to 300"));
    });

    client.confirmed("peer_add", json!({"name": "mute", "endpoint": format!("127.0.0.1:{port}"), "key": KEY.reveal()}));
    let copy = json!({"source": "S:Startup-Sequence", "dest": "RAM:", "to_peer": "mute", "timeout_s": 0});
    (0..2).for_each(|_| drop(client.call("peer_copy", copy.clone())));
    client.fails("peer_copy", copy).is("busy", "only 2 of its kind");
}

run_on!(powerpc slow: one_command_too_many_is_busy);

#[cfg(feature = "powerpc-tests")]
fn one_command_too_many_is_busy(backend: Backend) {
    const WAIT: &str = "EVENTS.WAIT TOPICS crash TIMEOUT_MS 300000";
    for (limit, suffix, reason) in [(64, "", "64 commands"), (16, "PEER attic", "16 calls to peers")] {
        let (crate::daemon::commands::shell::Machine { client, amiga }, (attic, _)) =
            (&mut crate::daemon::commands::shell::Machine::new(backend), connected(Backend::Simulator));
        let endpoint = format!("127.0.0.1:{}", attic.port);
        client.confirmed(
            "peer_add",
            json!({"name": "attic", "endpoint": endpoint, "key": KEY.reveal(), "scripts": true}),
        );
        client.call("fs_makedir", json!({"path": "Work:said"}));
        (0..=limit)
            .for_each(|number| drop(client.shell(&format!("Run >NIL: MCPd >Work:said/{number} CALL {WAIT} {suffix}"))));
        let refused = || {
            crate::rig::contents(&amiga.disk("Work/said"))
                .into_values()
                .map(String::from_utf8)
                .filter(|it| it.as_ref().is_ok_and(|it| it.contains(reason)))
                .count()
        };
        eventually("one was refused", || refused() > 0);
        client.shell("Wait 2");
        assert_eq!(refused(), 1);
        drop(amiga.daemon.take());
    }
}
