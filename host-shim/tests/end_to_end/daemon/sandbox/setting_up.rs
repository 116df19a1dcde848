//! The probe, deployment and the config.

use amiga_model::SandboxStandIn;
use serde_json::json;

use super::{PATH, captures, deploy_stand_in, run_with_extmem, text, with_extmem};
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, Setup, connected, dead_port};

run_with_extmem!(the_probe_follows_the_file, the_config_adds_its_part, a_guest_that_prints_too_much_is_stopped);

fn the_probe_follows_the_file(backend: Backend) {
    let (amiga, mut client) = with_extmem(backend, "");
    let probe = |client: &mut Client| client.call("sandbox_probe", json!({}));
    assert_has!(probe(&mut client), {
        "target": "amiga", "available": false, "code": "SANDBOXVM_MISSING", "machine": "a1222", "machine_ok": true,
        "searched": [PATH, "SYS:Utilities/sandboxvm", "C:sandboxvm"],
    });
    client.fails("sandbox_run_guest", json!({"guest": "C:x"})).is("not_capable", "sandbox_deploy");

    client.write("C:sandboxvm", SandboxStandIn::V1_0.file());
    assert_has!(probe(&mut client), {"path": "C:sandboxvm", "sandboxvm_version": "1.0", "cached": false});
    assert_has!(probe(&mut client), {"available": true, "abort_supported": false, "cached": true});
    assert_has!(client.call("sandbox_probe", json!({"refresh": true})), {"cached": false});
    client.write("C:sandboxvm", &SandboxStandIn::V1_0.file()[..20]);
    assert_has!(probe(&mut client), {"available": false, "code": "SANDBOXVM_BROKEN"});

    deploy_stand_in(&mut client);
    assert_has!(probe(&mut client), {"path": PATH, "version_banner": "sandboxvm 1.1", "abort_supported": true});
    assert_has!(client.call("exec_list", json!({})), {"jobs": []});
    let archive = amiga.local("sandboxvm.lha");
    std::fs::write(&archive, "-lh5-").unwrap();
    client.fails("sandbox_deploy", json!({"source": archive, "confirm": true})).is("invalid_params", "unpack");
    client.fails("sandbox_deploy", json!({"source": archive})).is("invalid_params", "confirm");
    client.fails("sandbox_deploy", json!({"confirm": true})).is("invalid_params", "[paths]");
    assert_eq!(client.read(PATH), SandboxStandIn::V1_1.file());
}

fn the_config_adds_its_part(backend: Backend) {
    let (amiga, _first) = with_extmem(backend, "");
    let ((_held, dead), source) = (dead_port(), amiga.local("vm"));
    std::fs::write(&source, SandboxStandIn::V1_1.file()).unwrap();
    let setup = Setup::new("default_target = 'a'")
        .with(&format!("[paths]\nsandboxvm = '{}'", source.display()))
        .remote("a", amiga.port, "")
        .with("[targets.a.sandbox]\npath = 'Work:My Tools/vm'\ndefault_extmem_mb = 512\ndefault_window_mb = 64")
        .with("deny_libs = ['a.library', 'b.library']")
        .remote("tagged", amiga.port, "tags = ['Pegasos2']")
        .remote("named", dead, "machine = 'pegasos2'")
        .remote("off", dead, "")
        .with("timeout_s = 1");
    let mut client = setup.client();
    let deployed = client.call("sandbox_deploy", json!({"confirm": true}));
    assert_has!(deployed, {"dest_path": "Work:My Tools/vm", "bytes_total": SandboxStandIn::V1_1.file().len(), "note": null});
    assert_eq!(text(&deployed["sha256"]).len(), 64);
    let elsewhere = client.call("sandbox_deploy", json!({"dest_path": "RAM:", "confirm": true}));
    assert!(text(&elsewhere["note"]).contains("[targets.a.sandbox]"), "{elsewhere}");

    client.write("RAM:g", "Echo ran");
    let ran = client.call("sandbox_run_guest", json!({"guest": "RAM:g", "window_mb": 8, "deny_libs": ["b.library"]}));
    let expected = format!("-m 512 -w 8 -n {} -x b.library -x a.library -T 120 RAM:g", text(&ran["name"]));
    assert_has!(ran, {"command": format!("\"Work:My Tools/vm\" {expected}"), "stdout": "ran\n"});
    let job = client.call("exec_cmd", json!({"command": "g", "cwd": "RAM:", "sandbox": true}));
    let status = client.call("exec_status", json!({"job_id": job["job_id"]}));
    let expected = format!("-m 512 -w 64 -n {} -x a.library -x b.library RAM:g", text(&job["sandbox"]["name"]));
    assert!(text(&status["command"]).ends_with(&expected), "{status}");

    for target in ["tagged", "named"] {
        assert_has!(client.call("sandbox_probe", json!({"target": target})), {"code": "SANDBOXVM_INCOMPATIBLE_TARGET"});
        let call = json!({"target": target, "command": "RAM:g", "sandbox": true});
        client.fails("exec_cmd", call).is("not_capable", "ExtMem");
    }
    assert_has!(client.call("sandbox_probe", json!({"target": "off"})), {"code": "SANDBOXVM_TARGET_UNREACHABLE"});
}

fn a_guest_that_prints_too_much_is_stopped(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", "board = 'a1222'");
    amiga.put("System/System/MCPd/Config/Settings", "job_output_mb = 1");
    amiga.put("Work/text", "x".repeat(1_100_000));
    amiga.put("Work/guest", "Type Work:text\nWait 1000");
    let (_amiga, mut client) = amiga.connect();
    deploy_stand_in(&mut client);
    let ran =
        client.call("exec_cmd", json!({"command": "Work:guest", "sandbox": true, "max_bytes": 9, "timeout_s": 100}));
    assert_has!(ran, {"state": "exited", "output_limit_reached": true, "truncated": true});
    assert_has!(ran["sandbox"], {"end_reason": "aborted"});
    assert!(
        ran["output_bytes"].as_u64() > Some(1 << 20) && text(&ran["sandbox"]["stdout"]).starts_with("xxxx"),
        "{ran}"
    );
    assert_eq!(captures(&mut client), [""; 0]);
}

#[test]
fn a_simulated_pegasos_is_not_capable() {
    a_pegasos_is_not_capable(Backend::Simulator);
}

pub fn a_pegasos_is_not_capable(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    std::fs::write(amiga.local("vm"), SandboxStandIn::V1_1.file()).unwrap();
    assert_has!(client.call("sandbox_probe", json!({})), {"code": "SANDBOXVM_INCOMPATIBLE_TARGET", "machine_ok": false});
    let calls = [
        ("sandbox_deploy", json!({"source": amiga.local("vm"), "confirm": true})),
        ("sandbox_run_guest", json!({"guest": "C:x"})),
        ("sandbox_run_driver", json!({"driver": "C:x"})),
        ("sandbox_run_batch", json!({"guests": [{"guest": "C:x"}]})),
        ("sandbox_last_trap", json!({})),
    ];
    calls.into_iter().for_each(|(tool, call)| client.fails(tool, call).is("not_capable", "ExtMem"));
}
