//! PowerPC programs inside the stand-in.

use amiga_model::SandboxStandIn;
use serde_json::{Value, json};

use super::{PATH, captures, deploy, deploy_stand_in, text};
use crate::assert_has;
use crate::daemon::events::subscribe;
use crate::daemon::powerpc::install;
use crate::rig::{Backend, Client, connected, eventually};

#[test]
fn a_pegasos_is_not_capable() {
    super::setting_up::a_pegasos_is_not_capable(Backend::PowerPc("pegasos2"));
}

fn sandboxed(client: &mut Client, command: &str, args: &[&str]) -> Value {
    client.call("exec_cmd", json!({"command": command, "args": args, "sandbox": true, "timeout_s": 100}))
}

/// Starts a guest, and waits until it has printed.
fn background(client: &mut Client, command: &str) -> Value {
    let job = client.call("exec_cmd", json!({"command": command, "sandbox": true, "timeout_s": 0}));
    let name = format!("sandboxvm-{}.out", text(&job["sandbox"]["name"]));
    eventually("the guest printed", || {
        let listing = client.call("fs_list", json!({"path": "T:"}));
        listing["entries"].as_array().unwrap().iter().any(|entry| entry["name"] == name && entry["size"] != 0)
    });
    job["job_id"].clone()
}

#[test]
fn a_real_trap_is_reported_and_leaves_nothing() {
    let (mut amiga, mut client) = connected(Backend::PowerPc("x5000"));
    deploy_stand_in(&mut client);
    ["hello", "fault", "exitcode"].into_iter().for_each(|guest| install(&mut client, guest));
    let ran = sandboxed(&mut client, "hello", &["-r", "é \"*; >x"]);
    assert_has!(ran["sandbox"], {"end_reason": "exit", "stdout": "Hello from PowerPC\n-r \"é *\"**; >x\"\n"});
    assert_has!(sandboxed(&mut client, "C:exitcode", &["7"]), {"exit_code": 7, "state": "exited"});

    let open_counts = |client: &mut Client| client.call("sys_libraries", json!({}));
    subscribe(&mut client, &["crash", "alert"]);
    let before = open_counts(&mut client);
    for (how, kind, detail) in [
        ("write", "DSI", "dar=0x00001234 dsisr=0x42000000"),
        ("jump", "ISI", "Traptype=0x00000400"),
        ("illegal", "program", "r5=0x00001234"),
    ] {
        let ran = sandboxed(&mut client, "fault", &[how, "1234"]);
        assert_has!(ran, {"state": "exited", "exit_code": 50, "crash": null});
        assert_has!(ran["sandbox"], {"end_reason": "trap", "trap_kind": kind});
        let ip = text(&ran["sandbox"]["stdout"]).trim().replace("faulting at ", "ip=");
        let lines = ran["sandbox"]["trap_lines"].to_string();
        assert!(ip.starts_with("ip=0x") && lines.contains(&ip) && lines.contains(detail), "{ran}");
    }
    let denied = client.call("sandbox_run_guest", json!({"guest": "C:hello", "deny_libs": ["dos.library"]}));
    assert_has!(denied, {"end_reason": "trap", "stdout": ""});
    let tested = client.call("sandbox_run_driver", json!({"driver": "C:hello", "test": "C:exitcode", "args": ["9"]}));
    assert_has!(tested, {"exit_code": 9, "stdout": "Hello from PowerPC\n\n"});

    assert_eq!(open_counts(&mut client), before);
    // A trap that was caught is no crash.
    subscribe(&mut client, &["crash", "alert"]);
    assert!(!client.call("sys_tasks", json!({})).to_string().contains("fault"));
    client.call("fs_copy", json!({"src": "C:hello", "dst": PATH}));
    assert_has!(client.call("sandbox_probe", json!({})), {"code": "SANDBOXVM_BROKEN"});
    assert_eq!(captures(&mut client), [""; 0]);
    let said = amiga.stop();
    assert!(!said.contains("leaked") && !said.contains("crash in"), "{said}");
}

#[test]
fn only_the_later_version_ends_a_stubborn_guest() {
    let (mut amiga, mut client) = connected(Backend::PowerPc("amigaone"));
    ["spin", "stubborn"].into_iter().for_each(|guest| install(&mut client, guest));
    deploy(&mut client, SandboxStandIn::V1_0);
    let job = background(&mut client, "stubborn");
    client.fails("exec_kill", json!({"job_id": job, "force": true})).is("not_capable", "1.1");
    assert_has!(client.call("exec_kill", json!({"job_id": job, "signal": "d", "wait_s": 100})), {"exit_code": 0});
    let late = client.call("sandbox_run_guest", json!({"guest": "C:stubborn", "timeout_s": 2}));
    assert_has!(late, {"end_reason": "timeout", "stdout": "waiting\n"});

    deploy_stand_in(&mut client);
    let job = background(&mut client, "stubborn");
    assert_has!(client.call("exec_kill", json!({"job_id": job, "wait_s": 0.1})), {"sent": true, "exited": false});
    assert_has!(client.call("exec_kill", json!({"job_id": job, "force": true, "wait_s": 100})), {"forced": true});
    let deaf = json!({"command": "C:stubborn", "args": ["deaf"], "sandbox": true, "timeout_s": 0});
    let job = client.call("exec_cmd", deaf)["job_id"].take();
    assert_has!(client.call("exec_stop", json!({"job_id": job, "wait_s": 100})), {"stopped": true, "forced": true});
    let ran = client.call("sandbox_run_guest", json!({"guest": "C:spin", "timeout_s": 1}));
    assert_has!(ran, {"end_reason": "timeout"});
    assert_eq!(captures(&mut client), [""; 0]);

    // The daemon's exit ends it too.
    background(&mut client, "stubborn");
    let said = amiga.stop();
    assert!(!said.contains("leaked"), "{said}");
    assert_eq!(std::fs::read_dir(amiga.disk("RAM/T")).unwrap().flatten().filter(|it| it.path().is_file()).count(), 0);
}
