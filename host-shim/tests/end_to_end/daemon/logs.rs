//! The record of what happened: the daemon's log and trace, the host's log, and the bug report.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use protocol::SecretKey;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Wire, connected, contents, eventually, host};
use crate::shim::command_line::run;

run_on!(everything: every_front_end_is_logged, status_shows_what_is_under_way, a_trace_names_each_step_first);

/// Each entry as `what object outcome`.
fn lines(entries: &Value) -> Vec<String> {
    let line = |entry: &Value| ["what", "object", "outcome"].map(|name| entry[name].as_str().unwrap_or("-")).join(" ");
    entries.as_array().unwrap().iter().map(line).collect()
}

fn ask_over_the_legacy_wire(port: u16, method: &str, params: Value) {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(&[&(request.len() as u32).to_be_bytes(), request.as_bytes()].concat()).unwrap();
    stream.read_exact(&mut [0; 4]).unwrap();
}

fn every_front_end_is_logged(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    amiga.start_with("--port any --discovery-port off --enable-legacy");
    let mut client = amiga.client();
    client.call("fs_write", json!({"path": "RAM:a", "text": "secret"}));
    client.fails("fs_rename", json!({"src": "RAM:none", "dst": "RAM:b"}));
    client.shell(&format!("Echo {}", KEY.reveal()));
    let echo = client.latest_job();
    amiga.mcpd_beside(&mut client, "CALL FS.DELETE RAM:a");
    ask_over_the_legacy_wire(amiga.port, "fs.delete", json!({"path": "RAM:gone"}));
    amiga.client_at(amiga.port, &SecretKey::new([9; 16]), "").fails("sys_version", json!({})).is("denied", "");

    let changes = client.call("sys_log", json!({"changes_only": true}));
    let logged = lines(&changes["entries"]);
    let expected = [
        "fs.write RAM:a ok".into(),
        "fs.rename RAM:none RAM:b not_found".into(),
        format!("job {echo} Echo (a key) exit code 0"),
        "exec.cmd Echo (a key) ok".into(),
        "fs.delete RAM:a ok".into(),
    ];
    assert_eq!(logged[..5], expected);
    assert!(logged.last().unwrap().starts_with("fs.delete RAM:gone error -32"), "{logged:?}");
    let who = |index: usize| changes["entries"][index]["who"].as_str().unwrap();
    assert!(who(0).starts_with("test (") && who(0).contains("with the key"), "{changes}");
    assert_eq!([who(4), who(logged.len() - 1)], ["ARexx or a Shell on the Amiga", "a client of MCP-AmigaOS4"]);

    let all = client.call("sys_log", json!({"limit": 500}));
    let refusal = lines(&all["entries"]).into_iter().find(|line| line.starts_with("refusal 127.0.0.1:"));
    assert!(refusal.is_some_and(|line| line.ends_with("does not know the key")), "{all}");
    assert!(lines(&all["open"])[0].starts_with("connection 127.0.0.1:"), "{all}");
    client.fails("sys_log", json!({"limit": 501})).is("invalid_params", "500");

    let key = SecretKey::new([2; 16]);
    client.confirmed("keys_add", json!({"name": "guest", "key": key.reveal(), "role": "read-only"}));
    let mut guest = amiga.client_at(amiga.port, &key, "");
    let seen = guest.call("sys_log", json!({"changes_only": true}));
    assert_eq!(lines(&seen["entries"])[2..4], [format!("job {echo} Echo exit code 0"), "exec.cmd Echo ok".into()]);

    guest.call("events_wait", json!({"topics": ["job"], "timeout_ms": 0}));
    let waiting = guest.begin("events_wait", json!({"topics": ["job"], "timeout_ms": 60_000}));
    eventually("the guest waited", || client.call("sys_log", json!({}))["open"].to_string().contains("events.wait"));
    let job = client.call("exec_cmd", json!({"command": "Echo my-password"}))["job_id"].clone();
    for seen in [
        guest.end(waiting).unwrap(),
        guest.call("exec_list", json!({})),
        guest.call("exec_status", json!({"job_id": job})),
    ] {
        assert!(seen.to_string().contains("\"Echo\"") && !seen.to_string().contains("my-password"), "{seen}");
    }
    assert_eq!(client.call("exec_status", json!({"job_id": job}))["command"], "Echo my-password");
}

fn status_shows_what_is_under_way(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let waiting = client.begin("exec_cmd", json!({"command": "Wait 600", "timeout_s": 100}));
    eventually("the job ran", || client.call("exec_list", json!({}))["jobs"][0]["command"] == "Wait 600");
    let job = client.latest_job();
    let status = amiga.mcpd_beside(&mut client, "STATUS");
    for part in
        ["Connected:\n  127.0.0.1:", "Calls:\n  exec.cmd Wait 600 (test (", &format!("Jobs:\n  job {job} Wait 600 (")]
    {
        assert!(status.contains(part), "{status}");
    }
    client.call("exec_stop", json!({"job_id": job}));
    client.end(waiting).unwrap();
    assert_eq!(client.call("sys_log", json!({}))["open"].as_array().unwrap().len(), 1);
}

fn a_trace_names_each_step_first(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    amiga.start_with("--trace --port any --discovery-port off");
    amiga.client().call("fs_makedir", json!({"path": "RAM:new"}));
    amiga.client().call("exec_cmd", json!({"command": "Echo my-password"}));
    let said = amiga.stop();
    assert!(said.contains("begin exec.cmd object=\"Echo\"") && !said.contains("my-password"), "{said}");
    let first = if backend == Backend::Simulator { "read_arguments" } else { "start" };
    assert_eq!(said.lines().find(|line| line.contains("[MCPd]")), Some(&*format!("[MCPd] trace {first}")), "{said}");
    let steps = [
        "read_keys",
        "listen",
        "run handshake",
        "begin fs.makedir object=\"RAM:new\"",
        "run fs.makedir",
        "end fs.makedir",
    ];
    let places = steps.map(|step| said.find(&format!("[MCPd] trace {step}")));
    assert!(places[0].is_some() && places.is_sorted(), "{said}");

    amiga.start();
    assert!(!amiga.stop().contains("trace"));
}

#[test]
fn a_report_has_both_logs_and_the_call_that_hung_and_no_key() {
    let mut amiga = Amiga::new(Backend::Simulator);
    amiga.pair();
    amiga.start();
    let (wire, state) = (Wire::to(amiga.port), amiga.local("state"));
    let config = amiga.config(wire.port, &format!("key = '{}'\n[server]\nlog_level = 'debug'", KEY.reveal()));
    let program = || {
        let mut command = host();
        command.env("AMIGA_FLEET_STATE", &state).arg("--config").arg(&config);
        command
    };
    let mut client = Client::spawn(&mut program()).initialized();
    amiga.mcpd_beside(&mut client, "--selftest");
    client.call("fs_makedir", json!({"path": format!("RAM:{}", KEY.reveal())}));
    wire.cut_now();
    client.begin("exec_cmd", json!({"command": "Wait 600", "timeout_s": 100}));
    eventually("the job ran", || client.call("exec_list", json!({}))["jobs"][0]["command"] == "Wait 600");
    drop(client);

    let file = amiga.local("report.zip");
    assert_eq!(run(program().arg("report").arg(&config)).0, 1);
    let other_zip = amiga.local("letter.docx");
    zip::ZipWriter::new(fs::File::create(&other_zip).unwrap()).finish().unwrap();
    assert!(run(program().arg("report").arg(&other_zip)).2.contains("not an earlier report"));
    let (code, said, errors) = run(program().arg("report").arg(&file));
    assert_eq!(code, 0, "{said}{errors}");
    let mut zip = zip::ZipArchive::new(fs::File::open(&file).unwrap()).unwrap();
    let entry = |index| {
        let mut entry = zip.by_index(index).unwrap();
        (String::from_utf8(entry.name_raw().into()).unwrap(), std::io::read_to_string(&mut entry).unwrap())
    };
    let files: BTreeMap<String, String> = (0..said.lines().count() - 1).map(entry).collect();
    for (name, part) in [
        ("versions.txt", "amiga-fleet-mcp 0."),
        ("doctor.txt", "amiga answers"),
        ("host.log", "the connection was lost"),
        ("host.log", "reconnected"),
        ("host.log", "a call begins tool=\"fs_makedir\""),
        ("unfinished-calls.ndjson", r#""command":"Wait""#),
        ("amiga/log.json", r#""object": "Wait""#),
        ("amiga/log.json", "RAM:(a key)"),
        ("amiga/selftest.txt", " checks passed"),
    ] {
        assert!(files[name].contains(part), "{name}: {}", files[name]);
    }
    assert_eq!(files["unfinished-calls.ndjson"].lines().count(), 1);
    assert!(files.values().all(|text| !text.contains(&KEY.reveal()) && !text.contains("Wait 600")));

    amiga.stop();
    assert_eq!(run(program().arg("report").arg(&file)).0, 0);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(file).unwrap()) & 0o777, 0o600);
}

#[test]
fn the_first_run_stops_at_its_first_failure_and_leaves_nothing() {
    let (amiga, mut client) = connected(Backend::Simulator);
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    let first_run = || run(host().arg("--config").arg(&config).args(["test", "--first-run", "Work:Trial"]));
    let (code, said, _) = first_run();
    assert!(code == 1 && said.matches("PASS").count() == 1 && said.contains("a drawer that exists"), "{said}");
    assert_has!(client.call("sys_log", json!({"changes_only": true})), {"entries": []});

    client.call("fs_makedir", json!({"path": "Work:Trial"}));
    let (code, said, _) = first_run();
    assert!(code == 0 && said.matches("PASS").count() == 11 && said.matches("MiB/s").count() == 3, "{said}");
    assert!(contents(&amiga.disk("Work/Trial")).keys().all(|path| path.ends_with("%attributes")));
}
