//! `fleet_discover` and `--discover`. Only the test that has a network namespace of its own may broadcast.

use std::net::UdpSocket;
use std::thread;

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, TIMEOUT, eventually, field};
use crate::shim::command_line::{Home, expect};

run_on!(everything: a_daemon_is_found_at_its_address_and_behind_a_forward);

/// A running daemon that has no key, and its UDP port.
pub fn findable(backend: Backend) -> (Amiga, u16) {
    let mut amiga = Amiga::new(backend);
    amiga.put("machine.toml", "host_name = 'Lounge'");
    let port = field(&amiga.start_with("--port any --discovery-port any"), "discovery_port").parse().unwrap();
    (amiga, port)
}

fn client(home: &Home, config: &str) -> Client {
    home.put(home.config(), config);
    Client::spawn(&mut home.command(&[])).initialized()
}

/// On a busy machine an answer can miss a search, so this repeats it.
fn found(client: &mut Client, mut request: Value) -> Value {
    let mut findings = Value::Null;
    request["timeout_ms"] = 600.into();
    eventually("a daemon answered", || {
        findings = client.call("fleet_discover", request.clone());
        findings["targets"] != json!([])
    });
    assert_eq!(findings["targets"].as_array().unwrap().len(), 1, "{findings}");
    findings["targets"][0].take()
}

fn a_daemon_is_found_at_its_address_and_behind_a_forward(backend: Backend) {
    let ((amiga, port), home) = (findable(backend), Home::new());
    let (place, endpoint) = (format!("127.0.0.1:{port}"), format!("127.0.0.1:{}", amiga.port));
    let mut printed = String::new();
    eventually("the daemon was printed", || {
        let code;
        (code, printed) = home.run(&["--discover", "--discover-at", &place, "--discover-timeout-ms", "600"]);
        code == 0
    });
    assert!(printed.starts_with(&endpoint) && printed.contains("mcpd/0.1 proto=1.0 host=Lounge methods="), "{printed}");

    let config = |kind, endpoint: &str| {
        format!("[targets.a]\ntype = '{kind}'\nchannels.mcpd = {{ endpoint = '{endpoint}', discovery_port = {port} }}")
    };
    let daemon = found(&mut client(&home, &config("remote", &endpoint)), json!({"addresses": [place, place]}));
    assert_has!(daemon, {"ip": "127.0.0.1", "tcp_port": amiga.port, "endpoint": endpoint, "host": "Lounge", "target": "a"});
    let guest = found(&mut client(&home, &config("qemu", "127.0.0.1:4422")), json!({"broadcast": false}));
    assert_has!(guest, {"tcp_port": amiga.port, "endpoint": "127.0.0.1:4422", "target": "a"});
}

/// Answers each probe with these changes to a daemon's answer, until it gets an empty datagram.
fn answer_probes(listener: &UdpSocket, changes: &[Value]) {
    let mut probe = [0; 512];
    listener.set_read_timeout(Some(TIMEOUT)).unwrap();
    while let Ok((length @ 1.., asker)) = listener.recv_from(&mut probe) {
        assert_eq!(length, 77);
        let tag = serde_json::from_slice::<Value>(&probe[..length]).unwrap()["tag"].take();
        listener.send_to(&[0xff; 3000], asker).unwrap();
        for change in changes {
            let mut answer = json!({"mcp_discovery": 1, "v": 1, "server": "mcpd/2.4", "tcp_port": 4322, "tag": tag});
            answer.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            listener.send_to(answer.to_string().as_bytes(), asker).unwrap();
        }
    }
}

#[test]
fn strange_answers_are_dropped_and_a_guest_is_asked_at_its_endpoints_port() {
    let (listener, home) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Home::new());
    let place = listener.local_addr().unwrap();
    let changes = [json!({"tag": "stale", "tcp_port": 1}), json!({"tcp_port": 70_000}), json!({"host": "a\u{1b}b"})];
    let answering = thread::spawn(move || answer_probes(&listener, &changes));
    let mut client = client(&home, &format!("[targets.g]\ntype = 'qemu'\nchannels.mcpd.endpoint = '{place}'"));
    let daemon = found(&mut client, json!({"broadcast": false}));
    assert_has!(daemon, {"tcp_port": 4322, "endpoint": place.to_string(), "host": "ab", "target": "g"});
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&[], place).unwrap();
    answering.join().unwrap();
}

#[test]
fn silence_and_mistakes_are_explained() {
    let (silent, home) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Home::new());
    let place = silent.local_addr().unwrap().to_string();
    expect(home.run(&["--discover-at", &place, "--discover-timeout-ms", "50"]), 1, &["No daemon answered at", &place]);
    expect(home.run(&["--discover", "--no-broadcast"]), 1, &["no place to ask"]);
    expect(home.run(&["--discover-at", &place, "--discover-timeout-ms", "0"]), 2, &["60000"]);
    let mut client = client(&home, "");
    let findings = client.call("fleet_discover", json!({"addresses": [place], "timeout_ms": 50}));
    assert_has!(findings, {"timeout_ms": 50, "targets": [], "asked": [place]});
    for (request, complaint) in [
        (json!({"addresses": ["127.0.0.1:x"]}), "no IPv4 address"),
        (json!({"addresses": vec![&place; 257]}), "At most 256"),
        (json!({"addresses": [place], "timeout_ms": 60_001}), "from 1 to 60000"),
    ] {
        client.fails("fleet_discover", request).is("invalid_params", complaint);
    }
}

/// It runs itself again, inside a network namespace that leads nowhere.
#[cfg(all(feature = "powerpc-tests", target_os = "linux"))]
#[test]
fn a_broadcast_reaches_each_local_network() {
    use std::process::Command;

    use crate::shim::command_line::run;

    const INSIDE: &str = "AMIGA_FLEET_TEST_NAMESPACE";
    if std::env::var_os(INSIDE).is_none() {
        let mut unshare = Command::new("unshare");
        unshare.arg("-rn").arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
        let (code, shown, errors) =
            run(unshare.args(["--exact", "client::discovery::a_broadcast_reaches_each_local_network"]));
        return assert!(code == 0 && shown.contains("1 passed"), "it needs `unshare -rn` and `ip`:\n{shown}{errors}");
    }
    assert!(if_addrs::get_if_addrs().unwrap().is_empty(), "this is no fresh namespace");
    let script = "PATH=$PATH:/usr/sbin:/sbin; ip link add v1 type veth peer name v2; ip addr add 192.0.2.1/24 dev v1; \
                  ip addr add 198.51.100.1/25 dev v2; for name in lo v1 v2; do ip link set $name up; done";
    assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success());
    let listener = UdpSocket::bind("0.0.0.0:4323").unwrap();
    thread::spawn(move || answer_probes(&listener, &[json!({})]));

    let home = Home::new();
    let mut forbidden = client(&home, "");
    assert_has!(forbidden.call("fleet_discover", json!({})), {"asked": [], "targets": []});
    forbidden.fails("fleet_discover", json!({"broadcast": true})).is("denied", "AMIGA_FLEET_NO_BROADCAST");
    eventually("each network answered", || {
        let (_, shown, _) = run(home.command(&["--discover"]).env_remove("AMIGA_FLEET_NO_BROADCAST"));
        ["192.0.2.1:4322", "198.51.100.1:4322", "127.0.0.1:4322"].iter().all(|endpoint| shown.contains(endpoint))
    });
}

#[test]
fn a_search_keeps_so_many_answers_and_no_more() {
    let (_amiga, mut client) = crate::rig::connected(Backend::Simulator);
    for (tool, list, limit) in [("fleet_discover", "targets", 256), ("peer_discover", "found", 64)] {
        for count in [limit, limit + 1] {
            let listener = UdpSocket::bind("127.0.0.1:0").unwrap();
            let place = listener.local_addr().unwrap();
            let crowd = thread::spawn(move || answer_as_a_crowd(&listener, count));
            // On a busy computer the crowd takes longer.
            let has_all = [1, 2, 4, 8, 10].into_iter().any(|seconds| {
                let search = match tool {
                    "fleet_discover" => json!({"addresses": [place], "timeout_ms": 1000 * seconds}),
                    _ => json!({"addresses": [place], "wait_s": seconds}),
                };
                let found = client.call(tool, search);
                let kept = found[list].as_array().unwrap().len();
                assert!(kept <= limit && (count > limit || found["truncated"] != true));
                kept == limit && found.get("truncated").is_none_or(|is_cut| *is_cut == (count > limit))
            });
            assert!(has_all, "{tool} with {count} answers");
            UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&[], place).unwrap();
            crowd.join().unwrap();
        }
    }
}

/// Answers each probe from this many sockets, until it gets an empty datagram.
fn answer_as_a_crowd(listener: &UdpSocket, count: usize) {
    let (mut probe, crowd): (_, Vec<_>) =
        ([0; 512], (0..count).map(|_| UdpSocket::bind("127.0.0.1:0").unwrap()).collect());
    listener.set_read_timeout(Some(TIMEOUT)).unwrap();
    while let Ok((length @ 1.., asker)) = listener.recv_from(&mut probe) {
        let tag = serde_json::from_slice::<Value>(&probe[..length]).unwrap()["tag"].take();
        for (socket, port) in crowd.iter().zip(1..) {
            let answer = json!({"mcp_discovery": 1, "v": 1, "server": "mcpd/2.4", "tcp_port": port, "tag": tag});
            socket.send_to(answer.to_string().as_bytes(), asker).unwrap();
            // All at once would overflow the asker's buffer.
            thread::sleep(std::time::Duration::from_micros(500));
        }
    }
}
