//! The sandbox, around the model's stand-in for SandboxVM. Its guests here are scripts; `guests` has PowerPC ones.

#[cfg(feature = "powerpc-tests")]
mod guests;
mod setting_up;

use amiga_model::SandboxStandIn;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, eventually};

/// `run_on!` has a Pegasos II, which has no sandbox.
macro_rules! run_with_extmem {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::rig::Backend;

            #[test]
            fn simulator() {
                super::$test(Backend::Simulator);
            }

            #[cfg(feature = "powerpc-tests")]
            #[test]
            fn a1222() {
                super::$test(Backend::PowerPc("a1222"));
            }
        }
    )*};
}
use run_with_extmem;

run_with_extmem!(
    both_versions_tell_how_a_run_ended,
    a_late_report_is_awaited_and_an_older_trap_is_not_blamed,
    a_full_debug_buffer_is_said,
    a_batch_and_a_driver_give_each_result,
    a_run_that_is_stopped_leaves_no_files,
    text_stays_text_and_limits_are_said,
);

const PATH: &str = "SYS:Tools/sandboxvm";
const TRAPS: &str = ";trap 300 40 42000000\nEcho before";

/// Installs version 1.1 of the stand-in. The machine must be no Pegasos II, which a simulator is by default.
pub fn deploy_stand_in(client: &mut Client) {
    deploy(client, SandboxStandIn::V1_1);
}

fn deploy(client: &mut Client, version: SandboxStandIn) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, version.file()).unwrap();
    let deployed = client.call("sandbox_deploy", json!({"source": file.path(), "confirm": true}));
    assert_has!(deployed["probe_after"], {"available": true, "abort_supported": version.aborts});
}

/// A machine with ExtMem, and these lines in its machine.toml.
pub fn with_extmem(backend: Backend, settings: &str) -> (Amiga, Client) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", format!("board = 'a1222'\n{settings}"));
    amiga.connect()
}

fn run(client: &mut Client, script: &str) -> Value {
    client.write("RAM:guest.x", script);
    client.call("sandbox_run_guest", json!({"guest": "RAM:guest.x"}))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn captures(client: &mut Client) -> Vec<String> {
    client.names("T:").into_iter().filter(|name| name.starts_with("sandboxvm")).collect()
}

fn batch(client: &mut Client, scripts: &[&str]) -> Value {
    let guest = |(index, script): (usize, &&str)| {
        client.write(&format!("RAM:{index}"), script);
        json!({"guest": format!("RAM:{index}")})
    };
    let guests: Vec<Value> = scripts.iter().enumerate().map(guest).collect();
    client.call("sandbox_run_batch", json!({"guests": guests}))
}

fn both_versions_tell_how_a_run_ended(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "");
    for (version, trapped, large) in [(SandboxStandIn::V1_0, -768, 200), (SandboxStandIn::V1_1, 50, 127)] {
        deploy(&mut client, version);
        let ran = run(&mut client, "FailAt 21\nEcho out\nNoSuchCommand\nQuit 7");
        let name = text(&ran["name"]);
        assert!(name.starts_with("guest-"), "{name}");
        assert_has!(ran, {
            "exit_code": 7, "end_reason": "exit", "trap_kind": null, "stdout": "out\n",
            "stderr": "NoSuchCommand: Unknown command\n", "truncated": false,
            "capture_paths": [format!("T:sandboxvm-{name}.out"), format!("T:sandboxvm-{name}.err")],
        });
        let ran = run(&mut client, TRAPS);
        assert_has!(ran, {
            "exit_code": trapped, "guest_exit_code": -768, "end_reason": "trap", "trap_kind": "DSI",
            "trap_fingerprint": null, "stdout": "before\n", "ring_usable": true, "note": null,
        });
        assert_eq!(ran["trap_lines"].as_array().unwrap().len(), 6);
        assert_has!(run(&mut client, ";trap 300 4 800000"), {"trap_fingerprint": "kmod_libcall_null4"});
        assert_has!(run(&mut client, "Quit 200"), {"exit_code": large, "guest_exit_code": 200});
        for code in [50, 51, 52] {
            assert_has!(run(&mut client, &format!("Quit {code}")), {"end_reason": "exit", "trap_lines": []});
        }
    }
    assert_eq!(captures(&mut client), [""; 0]);
}

fn a_late_report_is_awaited_and_an_older_trap_is_not_blamed(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "");
    deploy(&mut client, SandboxStandIn { reports_late: true, ..SandboxStandIn::V1_1 });
    assert_has!(client.call("sandbox_last_trap", json!({})), {"found": false, "attempts": 3, "ring_usable": true});
    let first = run(&mut client, ";trap 300 4 800000");
    let second = run(&mut client, ";trap 700 0 0");
    assert_has!(first, {"trap_fingerprint": "kmod_libcall_null4"});
    assert_has!(second, {"trap_kind": "program", "trap_fingerprint": null});
    assert!(text(&second["trap_lines"][0]).contains("Traptype=0x00000700"), "{second}");

    let last = client.call("sandbox_last_trap", json!({"since_s": 1000}));
    assert_has!(last, {"found": true, "traptype_hex": "0x700", "raw_lines": second["trap_lines"], "name": second["name"]});
    let named = client.call("sandbox_last_trap", json!({"name": first["name"], "max_lines": 2}));
    assert_has!(named, {"trap_kind": "DSI", "fingerprint": "kmod_libcall_null4", "truncated": true});
    let too_old = client.call("sandbox_last_trap", json!({"since_s": 0.1, "retry_count": 1}));
    assert!(too_old["found"] == false && text(&too_old["note"]).contains("since_s"), "{too_old}");
}

fn a_full_debug_buffer_is_said(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "debug_output = 'full'");
    deploy_stand_in(&mut client);
    let ran = run(&mut client, TRAPS);
    assert_has!(ran, {"end_reason": "trap", "trap_kind": null, "trap_lines": [], "ring_usable": false});
    assert!(text(&ran["note"]).contains("serial"), "{ran}");
    assert_has!(client.call("sandbox_last_trap", json!({})), {"found": false, "ring_usable": false});
    let mixed = batch(&mut client, &["Echo a", "Quit 5"]);
    assert_has!(mixed, {"aggregate_exit_code": 5, "all_clean": false, "ring_usable": false});
    assert_has!(mixed["entries"][0], {"exit_code": -1, "exit_code_known": false, "end_reason": null, "stdout": "a\n"});
    assert_has!(batch(&mut client, &["Echo a", "Echo b"]), {"all_clean": true});
    deploy(&mut client, SandboxStandIn::V1_0);
    assert_has!(run(&mut client, TRAPS), {"trap_kind": "DSI", "ring_usable": false});
}

fn a_batch_and_a_driver_give_each_result(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "");
    for (version, code) in [(SandboxStandIn::V1_0, 5), (SandboxStandIn::V1_1, 50)] {
        deploy(&mut client, version);
        let ran = batch(&mut client, &["Echo a", TRAPS, ";trap 400 0 0", "Echo d\nQuit 5"]);
        assert_has!(ran, {"aggregate_exit_code": code, "all_clean": false, "end_reason": "trap", "ring_usable": true});
        let expected = [(0, None, "a\n"), (-768, Some("DSI"), "before\n"), (-1024, Some("ISI"), ""), (5, None, "d\n")];
        for (index, (code, kind, stdout)) in expected.into_iter().enumerate() {
            let name = format!("{}.{index}", text(&ran["batch_name"]));
            assert_has!(ran["entries"][index], {
                "name": name, "exit_code": code, "exit_code_known": true, "trap_kind": kind, "stdout": stdout,
            });
        }
        let status = client.call("exec_status", json!({"job_id": ran["job_id"]}));
        assert_has!(status["sandbox"], {"end_reason": "trap", "trap_kind": "DSI", "stdout": "a\nbefore\nd\n"});
    }
    let guests = vec![json!({"guest": "RAM:0", "name": "my é"}); 16];
    for guests in [&guests[..1], &guests] {
        let ran = client.call("sandbox_run_batch", json!({"guests": guests}));
        assert_has!(ran, {"all_clean": true});
        assert_has!(ran["entries"][guests.len() - 1], {"name": "my é", "stdout": "a\n"});
    }

    let ran = client.call("sandbox_run_driver", json!({"driver": "RAM:0", "test": "RAM:1"}));
    assert!(text(&ran["command"]).ends_with(" -r -t RAM:1 RAM:0"), "{ran}");
    assert_has!(ran, {"guest": "RAM:0", "trap_kind": "DSI", "stdout": "a\nbefore\n"});
    let failed = client.call("sandbox_run_driver", json!({"driver": "RAM:3", "test": "RAM:1"}));
    assert_has!(failed, {"exit_code": 5, "end_reason": "exit", "stdout": "d\n"});
    assert_eq!(captures(&mut client), [""; 0]);
}

fn a_run_that_is_stopped_leaves_no_files(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "");
    client.write("RAM:slow", "Echo begun\nEcho >RAM:begun\nWait 1000");
    let await_start = |client: &mut Client| {
        eventually("the guest began", || client.attempt("fs_delete", json!({"path": "RAM:begun"})).is_ok());
    };
    for version in [SandboxStandIn::V1_0, SandboxStandIn::V1_1] {
        deploy(&mut client, version);
        let call = client.begin("sandbox_run_guest", json!({"guest": "RAM:slow"}));
        await_start(&mut client);
        assert_eq!(captures(&mut client).len(), 2);
        client.cancel(call);
        eventually("the files went", || captures(&mut client).is_empty());
    }

    let job = client.call("exec_cmd", json!({"command": "RAM:slow", "sandbox": true, "timeout_s": 0}));
    assert_has!(job, {"state": "running"});
    assert_has!(job["sandbox"], {"end_reason": null});
    await_start(&mut client);
    let killed = client.call("exec_kill", json!({"job_id": job["job_id"], "force": true, "wait_s": 100}));
    assert_has!(killed, {"signal": "f", "forced": true, "exit_code": 51});
    assert_eq!(captures(&mut client), [""; 0]);
    let status = client.call("exec_status", json!({"job_id": job["job_id"]}));
    assert_has!(status["sandbox"], {"name": job["sandbox"]["name"], "end_reason": "aborted"});
    assert!(text(&status["sandbox"]["stdout"]).starts_with("begun\n"), "{status}");

    let limited = json!({"command": "RAM:slow", "sandbox": true, "sandbox_time_limit_s": 1, "timeout_s": 100});
    assert_has!(client.call("exec_cmd", limited.clone())["sandbox"], {"end_reason": "timeout"});
    for version in [SandboxStandIn::V1_1, SandboxStandIn::V1_0] {
        deploy(&mut client, version);
        let ran = client.call("sandbox_run_guest", json!({"guest": "RAM:slow", "timeout_s": 0.2}));
        assert_has!(ran, {"end_reason": "timeout"});
    }
    client.fails("exec_cmd", limited).is("not_capable", "1.1");
    assert_eq!(captures(&mut client), [""; 0]);
}

fn text_stays_text_and_limits_are_said(backend: Backend) {
    let (_amiga, mut client) = with_extmem(backend, "");
    deploy_stand_in(&mut client);
    let odd = "RAM:é \"a\"; >b * returned 3";
    client.write(odd, "Echo 0123456789\nQuit 50");
    let call = json!({"guest": odd, "name": "-x ../$a:é", "deny_libs": ["a b; >c"], "max_bytes": 4});
    let ran = client.call("sandbox_run_guest", call);
    assert_has!(ran, {"end_reason": "exit", "guest_exit_code": 50, "stdout": "0123", "truncated": true});
    assert!(text(&ran["name"]).starts_with("_x_____a__-"), "{ran}");
    assert_has!(client.call("exec_output", json!({"job_id": ran["job_id"]})), {"output": "0123456789\n"});

    for length in [32, 33] {
        let ran = client.call("sandbox_run_guest", json!({"guest": odd, "name": "n".repeat(length)}));
        assert!(text(&ran["name"]).starts_with(&("n".repeat(32) + "-")), "{ran}");
    }

    client.write("RAM:$x", "");
    let cases = [
        (json!({"guest": "RAM:$x"}), "invalid_params", "expand"),
        (json!({"guest": "RAM:none --flag"}), "not_found", "`args`"),
        (json!({"guest": "SYS:Tools"}), "invalid_params", "drawer"),
        (json!({"guest": odd, "args": ["`Delete`"]}), "invalid_params", "backquote"),
        (json!({"guest": odd, "args": ["x".repeat(4000)]}), "invalid_params", "limit is 4000"),
        (json!({"guest": odd, "deny_libs": ["-r"]}), "invalid_params", "option"),
        (json!({"guest": odd, "extmem_mb": 0}), "invalid_params", "from 1 to 65536"),
        (json!({"guest": odd, "timeout_s": 0}), "invalid_params", "exec_cmd"),
    ];
    cases.into_iter().for_each(|(call, code, text)| client.fails("sandbox_run_guest", call).is(code, text));
    for count in [0, 17] {
        let call = json!({"guests": vec![json!({"guest": odd}); count]});
        client.fails("sandbox_run_batch", call).is("invalid_params", "from 1 to 16");
    }
    client.fails("sandbox_last_trap", json!({"retry_count": 21})).is("invalid_params", "to 20");
}
