//! The `MCPd` command itself.

use std::fs;
use std::net::UdpSocket;

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, KEY, TIMEOUT, connected, field};

run_on!(everything:
    options_work_as_flags_and_as_keywords,
    settings_are_saved_and_checked,
    a_port_that_is_taken_is_reported,
    discovery_is_answered,
    the_self_test_passes_and_leaves_only_its_report,
    stopping_breaks_the_jobs_and_clears_their_files,
);

const SETTINGS: &str = "System/System/MCPd/Config/Settings";

fn options_work_as_flags_and_as_keywords(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    let slip = KEY.reveal().replacen('0', "2", 1);
    let cases = [
        ("--version", 0, "MCPd 0.1 ("),
        ("version", 0, "MCPd 0.1 ("),
        ("-h", 0, "--pair KEY"),
        ("--bogus", 10, "MCPd --help"),
        ("--enable-legacy --disable-legacy", 10, "only one"),
        ("--enable-input --disable-input", 10, "only one"),
        ("--port", 10, "Wrong arguments"),
        ("--port 70000", 10, "from 1 to 65535"),
        ("PORT=x", 10, "from 1 to 65535"),
        ("--keys --selftest", 10, "only one"),
        ("--pair nonsense", 10, "keygen"),
        (&format!("--pair {slip}"), 10, "typing mistake"),
        (&format!("PAIR={}", KEY.reveal().to_lowercase()), 0, "Paired as key1"),
        (&format!("--pair {}", KEY.reveal()), 0, "Paired as key1"),
        ("KEYS", 0, "key1 full\n1 of at most 16"),
    ];
    for (arguments, expected_code, expected_text) in cases {
        let (code, said) = amiga.mcpd(arguments);
        assert!(code == expected_code && said.contains(expected_text), "{arguments}: {code} {said}");
    }
    let ready = amiga.start_with("PORT=any DISCOVERYPORT off");
    assert!(ready.starts_with("[MCPd] ready name=MCPd version=0.1 build_date="), "{ready}");
    amiga.client().call("sys_version", json!({}));
}

fn settings_are_saved_and_checked(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.put(SETTINGS, b"; f\xfcr mich\r\nPort = 1\r\n");
    assert_eq!(amiga.mcpd("--port any --discovery-port off --save").0, 0);
    assert_eq!(
        fs::read(amiga.disk(SETTINGS)).unwrap(),
        b"version = 1\n; f\xfcr mich\nport = any\ndiscovery_port = off\n"
    );
    assert_eq!(field(&amiga.start_with(""), "discovery_port"), "off");
    amiga.stop();

    for (file, complaint) in [("port = any\nprot = 5\n", "Settings, line 2"), ("version = 2\n", "newer MCPd")] {
        amiga.put(SETTINGS, file);
        let (code, said) = amiga.mcpd("");
        assert!(code == 20 && said.contains(complaint) && said.contains("startup_failed"), "{said}");
    }
    assert_eq!(
        (amiga.mcpd("--port 5 --save").0, fs::read(amiga.disk(SETTINGS)).unwrap()),
        (20, b"version = 2\n".into())
    );
}

fn a_port_that_is_taken_is_reported(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let (code, said) = Amiga::new(backend).mcpd(&format!("--port {} --discovery-port off", amiga.port));
    assert!(
        code == 20 && said.contains(&format!("reason=bind port={}", amiga.port)) && said.contains("--port"),
        "{said}"
    );
    client.call("sys_version", json!({}));
}

fn discovery_is_answered(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.put("machine.toml", "host_name = 'lounge'");
    let port: u16 = field(&amiga.start_with("--port any --discovery-port any"), "discovery_port").parse().unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket.send(br#"{"mcp_discovery":1,"v":1,"tag":"too short"}"#).unwrap();
    socket.send(&[0xff; 1000]).unwrap();
    socket.send(br#"{"mcp_discovery":1,"v":1,"client":"amiga-fleet-mcp","tag":"0123456789abcdef"}"#).unwrap();
    let mut answer = [0; 1000];
    let length = socket.recv(&mut answer).unwrap();
    let answer: Value = serde_json::from_slice(&answer[..length]).unwrap();
    assert_has!(answer, {"mcp_discovery": 1, "v": 1, "server": "mcpd/0.1", "protocol": "1.0", "tcp_port": amiga.port, "host": "lounge", "tag": "0123456789abcdef"});
    assert_eq!(answer["methods"], protocol::methods::METHODS.len());
}

fn the_self_test_passes_and_leaves_only_its_report(backend: Backend) {
    let amiga = Amiga::new(backend);
    let (code, said) = amiga.mcpd("--selftest");
    assert!(code == 0 && said.contains(" checks passed and 0 failed"), "{said}");
    assert_eq!(
        fs::read_dir(amiga.disk("RAM/T"))
            .unwrap()
            .map(|it| it.unwrap().file_name())
            .filter(|name| name != "%attributes")
            .collect::<Vec<_>>(),
        ["MCPd-SelfTest.txt"]
    );
}

fn stopping_breaks_the_jobs_and_clears_their_files(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    let waiting =
        client.begin("exec_cmd", json!({"command": "Echo begun\nWait 1000", "stdin": "x", "timeout_s": 1000}));
    crate::rig::eventually("the job ran", || client.call("exec_list", json!({}))["jobs"][0].is_object());
    let job = client.latest_job();
    client.await_output(&job, "begun");
    let said = amiga.stop();
    assert!(said.contains(&format!("MCPd will stop after job {job} (Echo)")) && !said.contains("begun"), "{said}");
    assert_has!(client.end(waiting).unwrap(), {"state": "exited", "result2": 304});
    assert!(
        !fs::read_dir(amiga.disk("RAM/T")).unwrap().any(|it| it
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("MCPd"))
    );
    client.fails("sys_version", json!({})).is("unreachable", "Cannot reach MCPd");
}
