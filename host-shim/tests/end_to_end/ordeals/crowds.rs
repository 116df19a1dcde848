//! Limits of `docs/limits.md` on what may go on at once: of one more than fits, exactly one is refused.

use amiga_fleet_mcp::link::Watcher;
use protocol::messages::peer::GetTicket;
use protocol::wire::Millis;
use serde_json::{Value, json};

use crate::rig::{Amiga, Client, KEY, Stand, connected, eventually, silent_port, with_link};

run_on!(sweep: one_call_too_many_is_busy, one_ticket_or_copy_too_many_is_busy);

/// Each client sends its share of calls that wait. The first answer is the refusal, and the others go on waiting.
#[track_caller]
fn assert_one_is_busy(amiga: &Amiga, shares: &[usize], tool: &str, arguments: Value, reason: &str) {
    let mut clients: Vec<_> = shares.iter().map(|_| amiga.unchecked_client()).collect();
    let owners = shares.iter().enumerate().flat_map(|(index, share)| vec![index; *share]);
    let mut calls: Vec<_> = owners.map(|index| (index, clients[index].begin(tool, arguments.clone()))).collect();
    let mut answered = None;
    eventually("one was answered", || {
        answered = calls.iter().position(|(index, call)| clients[*index].has_answered(call));
        answered.is_some()
    });
    let (index, refused) = calls.remove(answered.unwrap());
    clients[index].end(refused).unwrap_err().is("busy", reason);
    assert!(!calls.iter().any(|(index, call)| clients[*index].has_answered(call)));
    calls.into_iter().for_each(|(index, call)| clients[index].cancel(call));
    clients.into_iter().for_each(Client::close);
}

impl Amiga {
    /// It is connected, and has not fetched the tools' schemas, which would take most of the time.
    fn unchecked_client(&self) -> Client {
        let config = self.config(self.port, &format!("key = '{}'", KEY.reveal()));
        let mut client = Client::spawn(crate::rig::host().arg("--config").arg(config));
        client.initialize("2025-11-25");
        client.ask("tools/call", json!({"name": "sys_version"}));
        client
    }
}

fn one_call_too_many_is_busy(stand: Stand) {
    let wait = || json!({"topics": ["crash"], "timeout_ms": 300_000});
    let search = json!({"addresses": ["127.0.0.1:9"], "wait_s": 10});
    assert_one_is_busy(&connected(stand).0, &[64, 64, 64, 64, 1], "events_wait", wait(), "256 calls");
    assert_one_is_busy(&connected(stand).0, &[1; 25], "events_wait", wait(), "24 clients");
    assert_one_is_busy(&connected(stand).0, &[5], "peer_discover", search, "4 ");
}

fn one_ticket_or_copy_too_many_is_busy(stand: Stand) {
    let ((amiga, mut client), (_listener, port)) = (connected(stand), silent_port());
    with_link(&amiga, &KEY, async |link| {
        let (request, watcher) = (GetTicket { path: "Work:file".into(), valid_s: Millis(300_000) }, Watcher::default());
        for _ in 0..16 {
            link.call(&request, &watcher).await.unwrap();
        }
        assert!(link.call(&request, &watcher).await.unwrap_err().to_string().contains("16 tickets"));
    });

    client.confirmed("peer_add", json!({"name": "mute", "endpoint": format!("127.0.0.1:{port}"), "key": KEY.reveal()}));
    let copy = json!({"source": "S:Startup-Sequence", "dest": "RAM:", "to_peer": "mute", "timeout_s": 0});
    (0..2).for_each(|_| drop(client.call("peer_copy", copy.clone())));
    client.fails("peer_copy", copy).is("busy", "2 of these");
}
