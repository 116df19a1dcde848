//! Many machines at once, of which some are dead.

use std::fs;

use protocol::SecretKey;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Setup, Way, Wire, connected, dead_port, noise, silent_port};

run_on!(everything:
    a_mixed_fleet_gives_one_answer_for_each_target,
    a_file_is_relayed_with_its_attributes,
    waiting_ends_with_a_real_reply,
    a_daemon_that_is_about_to_reboot_is_not_ready,
    a_flush_tells_a_failure_from_a_file_system_that_has_none,
);

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn a_mixed_fleet_gives_one_answer_for_each_target(backend: Backend) {
    let ((amiga, _), (_dead, dead), (_silent, silent)) = (connected(backend), dead_port(), silent_port());
    let setup = Setup::new("")
        .remote("silent", silent, "")
        .with("timeout_s = 3600")
        .remote("dead", dead, "tags = ['lab']")
        .simulated("sim", "tags = ['lab', 'fast']")
        .remote("amiga", amiga.port, "tags = ['Lab']");
    let mut client = setup.client();

    let ran = client.call("fleet_run_on_all", json!({"method": "sys.version", "tags": ["lab"]}));
    assert_has!(ran, {"method": "sys.version", "succeeded": ["sim", "amiga"], "failed": ["dead"]});
    assert_eq!(ran["results"]["amiga"]["ok"]["simulated"], backend == Backend::Simulator);
    assert_eq!(
        (&ran["results"]["dead"]["ok"], &ran["results"]["dead"]["error"]["code"]),
        (&Value::Null, &json!("unreachable"))
    );

    // The silent machine's own deadline is an hour, far beyond the client's patience.
    let echo = json!({"command": "Echo hello"});
    let ran = client.call("fleet_quorum_run", json!({"method": "exec_cmd", "params": echo, "quorum": 2}));
    assert_has!(ran, {"reached": true, "succeeded": ["sim", "amiga"], "failed": ["silent", "dead"]});
    assert_eq!(ran["results"]["amiga"]["ok"]["output"], "hello\n");
    let ran = client.call("fleet_barrier", json!({"method": "sys.uptime", "per_target_timeout_s": 6}));
    assert_has!(ran, {"succeeded": ["sim", "amiga"], "failed": ["silent", "dead"]});
    assert_has!(ran["results"]["silent"]["error"], {"code": "timeout", "object": "silent"});
    let ran = client.call("fleet_quorum_run", json!({"method": "sys.uptime", "quorum": 3, "tags": ["lab"]}));
    assert_has!(ran, {"reached": false, "failed": ["dead"]});

    let seen = client.call("fleet_snapshot", json!({"timeout_s": 6}))["targets"].take();
    assert_eq!(column(&seen, "state"), json!(["crashed", "off", "ready", "ready"]));
    assert!(
        seen[3]["free_ram_mb"].as_f64().unwrap() > 1.0
            && seen[3]["uptime_s"].is_number()
            && seen[1]["error"].is_string()
    );
    let shown = client.call("notify_fleet", json!({"title": "Build", "text": "Done", "tags": ["lab"]}));
    assert_eq!(column(&shown["results"], "ok"), json!([false, true, true]));
    let listed = client.call("fleet_list_targets", json!({"tags": ["lab", "fast"]}));
    assert_eq!(column(&listed["targets"], "name"), json!(["sim"]));
}

#[test]
fn a_call_that_was_given_up_on_does_not_start_late() {
    let (amiga, _) = connected(Backend::Simulator);
    let wire = Wire::to(amiga.port);
    let setup = Setup::new("").remote("slow", wire.port, "");
    let mut client = setup.client();
    wire.hold_after(Way::ToDaemon, 1);
    let make = json!({"method": "fs.makedir", "params": {"path": "Work:late"}, "per_target_timeout_s": 0.2});
    assert_eq!(client.call("fleet_barrier", make)["results"]["slow"]["error"]["code"], "timeout");
    wire.await_faults();
    wire.release();
    client.call("fs_makedir", json!({"path": "Work:next"}));
    client.fails("fs_stat", json!({"path": "Work:late"})).is("not_found", "late");
}

#[test]
fn a_fan_out_that_would_miss_its_mark_is_refused() {
    let setup = Setup::new("").simulated("a", "tags = ['lab']").simulated("b", "");
    let mut client = setup.client();
    let shots = setup.folder.path().join("{target}.png");
    for (arguments, code, text) in [
        (json!({"method": "sys.verison"}), "unknown_method", "Did you mean sys_version"),
        (json!({"method": "fleet.run_on_all"}), "invalid_params", "does not work on one machine"),
        (json!({"method": "sys.version", "tags": ["lba"]}), "invalid_params", "\"lab\""),
        (json!({"method": "sys.version", "targets": []}), "invalid_params", "No machine fits"),
        (json!({"method": "sys.version", "targets": ["a", "c"]}), "invalid_params", "no target \"c\""),
        (json!({"method": "sys.version", "params": {"target": "a"}}), "invalid_params", "cannot name a target"),
        (json!({"method": "wb.screenshot", "params": {"save_path": "x.png"}}), "invalid_params", "{target}"),
        (
            json!({"method": "fs_mirror", "params": {"local_path": "x", "remote_path": "S:", "direction": "from_amiga"}}),
            "invalid_params",
            "{target}",
        ),
    ] {
        client.fails("fleet_run_on_all", arguments).is(code, text);
    }
    client.fails("fleet_quorum_run", json!({"method": "sys.version", "quorum": 3})).is("invalid_params", "from 1 to 2");
    let unconfirmed = client.call("fleet_run_on_all", json!({"method": "sys.cold_reboot", "targets": ["b", "b"]}));
    assert_has!(unconfirmed, {"succeeded": [], "failed": ["b"]});
    client
        .call("fleet_run_on_all", json!({"method": "wb.screenshot", "params": {"save_path": shots, "inline": false}}));
    assert!(
        ["a.png", "b.png"].iter().all(|name| fs::read(shots.with_file_name(name)).unwrap().starts_with(b"\x89PNG"))
    );
}

#[test]
fn the_status_tells_why_a_machine_does_not_answer() {
    let ((amiga, _), (_dead, dead)) = (connected(Backend::Simulator), dead_port());
    let setup = Setup::new("")
        .remote("ready", amiga.port, "")
        .keyless("keyless", amiga.port, "")
        .keyless("stranger", amiga.port, "")
        .with(&format!("key = '{}'", SecretKey::new([9; 16]).reveal()))
        .keyless("dead", dead, "")
        .with("[targets.bare]\ntype = 'remote'");
    let mut client = setup.client();
    let mut status = |name| client.call("fleet_target_status", json!({"target": name, "timeout_s": 100}));
    assert_has!(status("ready"), {"state": "ready", "mcpd_reachable": true, "qemu_running": null, "fix": null});
    assert_has!(status("dead"), {"state": "off", "mcpd_reachable": false});
    assert_has!(status("bare"), {"state": "no_daemon", "mcpd_reachable": null});
    for name in ["keyless", "stranger"] {
        let status = status(name);
        assert!(status["state"] == "unpaired" && status["fix"].as_str().unwrap().contains("--pair"), "{status}");
    }
}

fn a_file_is_relayed_with_its_attributes(backend: Backend) {
    let (amiga, mut there) = connected(backend);
    let setup = Setup::new("default_target = 'sim'").simulated("sim", "").remote("amiga", amiga.port, "");
    let (mut client, content) = (setup.client(), noise(5, 300_000));
    client.write("Work:Größe", &content);
    client.call("fs_set_comment", json!({"path": "Work:Größe", "comment": "für dich"}));
    client.call("fs_set_date", json!({"path": "Work:Größe", "date": "1999-12-31T23:59:58"}));
    client.call("fs_protect", json!({"path": "Work:Größe", "bits": 0x42}));
    let relay =
        |from: &str, to: &str| json!({"src_target": "sim", "src_path": from, "dst_target": "amiga", "dst_path": to});

    let relayed = client.call("fleet_relay", relay("Work:Größe", "Work:"));
    assert_has!(relayed, {"bytes": 300_000, "dst_path": "Work:Größe", "warning": null, "route": "direct"});
    assert_eq!((there.read("Work:Größe"), there.stat("Work:Größe")), (content, client.stat("Work:Größe")));
    client.fails("fleet_relay", relay("Work:none", "RAM:")).is("not_found", "On sim: ");
    client.fails("fleet_relay", relay("Work:Größe", "Work:no/x")).is("not_found", "On amiga: ");
    client.fails("fleet_relay", relay("SYS:C", "RAM:")).is("invalid_params", "is a drawer");
}

fn waiting_ends_with_a_real_reply(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    // Like QEMU's forward, this port is open long before the daemon is.
    let forward = Wire::to(0);
    let setup = Setup::new("").remote("amiga", forward.port, "");
    let mut client = setup.client();
    assert_has!(client.call("fleet_wait_ready", json!({"timeout_s": 1})), {"ready": false});

    let waiting = client.begin("fleet_wait_ready", json!({"timeout_s": 110}));
    amiga.pair();
    amiga.start();
    assert!(!client.has_answered(&waiting));
    forward.lead_to(amiga.port);
    let waited = client.end(waiting).unwrap();
    assert_eq!((&waited["ready"], &waited["targets"][0]["state"]), (&json!(true), &json!("ready")));

    assert_has!(client.call("fleet_wait_ready", json!({"timeout_s": 1, "booted_within_s": 0})), {"ready": false});
    assert_has!(client.call("fleet_wait_ready", json!({"targets": ["amiga"], "booted_within_s": 1e6})), {"ready": true});
}

fn a_daemon_that_is_about_to_reboot_is_not_ready(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    assert_has!(client.call("proto_capabilities", json!({"target": "amiga"}))["daemon"], {"departure": null});
    client.confirmed("sys_cold_reboot", json!({"delay_ms": 5000}));
    // Nothing starts the daemon again, so this also holds if the machine has gone by now.
    let waited = client.call("fleet_wait_ready", json!({"timeout_s": 0.5}));
    assert_has!(waited, {"ready": false});
    let status = &waited["targets"][0];
    assert_eq!(status["state"] == "stopping", status["mcpd_reachable"] == true, "{status}");
    amiga.daemon = None;
}

#[cfg(feature = "powerpc-tests")]
#[test]
fn a_daemon_that_waits_to_stop_is_not_ready() {
    let (mut amiga, mut client) = connected(Backend::PowerPc("pegasos2"));
    // A job that has crashed never ends.
    client.write("Work:fault", fs::read(crate::rig::built("amigaos/guests/fault")).unwrap());
    assert_has!(client.call("exec_cmd", json!({"command": "Work:fault", "timeout_s": 100})), {"state": "crashed"});
    amiga.daemon().send_break();
    amiga.daemon().await_line("[MCPd] stopping");
    assert_has!(client.call("fleet_target_status", json!({"timeout_s": 100})), {"state": "stopping"});
    amiga.daemon = None;
}

fn a_flush_tells_a_failure_from_a_file_system_that_has_none(backend: Backend) {
    const ERROR_ACTION_NOT_KNOWN: i32 = 209;
    const ERROR_NOT_A_DOS_DISK: i32 = 225;
    for (error, only_unsupported) in [(ERROR_ACTION_NOT_KNOWN, true), (ERROR_NOT_A_DOS_DISK, false)] {
        let amiga = Amiga::new(backend);
        amiga.put("machine.toml", format!("[volumes.Work]\nflush_error = {error}"));
        let (_amiga, mut client) = amiga.connect();
        let flushed = client.call("sys_flush", json!({}));
        assert_has!(flushed, {"not_flushed": ["Work:"], "only_unsupported": only_unsupported});
    }
}

#[test]
fn a_command_that_fails_counts_towards_no_quorum() {
    let setup = Setup::new("").simulated("a", "").simulated("b", "");
    let mut client = setup.client();
    let running = |command: &str| json!({"method": "exec_cmd", "params": {"command": command}, "quorum": 1});
    let ran = client.call("fleet_quorum_run", running("Quit 20"));
    assert_has!(ran, {"reached": false, "succeeded": [], "failed": ["a", "b"]});
    assert_has!(ran["results"]["a"], {"problem": "exit_code is 20", "error": null});
    assert_eq!(ran["results"]["a"]["ok"]["exit_code"], 20);

    // The machine that fails at once does not end the wait for the other.
    client.call("exec_cmd", json!({"target": "b", "command": "Echo >Work:test \"Wait 1\""}));
    assert_has!(client.call("fleet_quorum_run", running("Execute Work:test")), {"reached": true, "succeeded": ["b"]});
    for tool in ["fleet_run_on_all", "fleet_barrier"] {
        let ran = client.call(tool, json!({"method": "exec_cmd", "params": {"command": "NoSuchCommand"}}));
        assert_has!(ran, {"succeeded": [], "failed": ["a", "b"]});
    }
}
