//! What only the real executable can show: PowerPC programs as jobs, and AmigaOS's ways of starting a daemon.

use std::process::Command;

use serde_json::json;

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, built, connected, workspace};
use crate::shim::command_line::run;

run_on!(basic powerpc:
    an_uploaded_program_runs_at_once,
    a_program_gets_its_priority_stack_drawer_and_input,
    small_calls_are_answered_while_a_program_spins,
    a_program_that_ignores_a_break_delays_the_exit,
    a_crashed_program_does_not_take_the_daemon_along,
    the_daemon_starts_before_the_network,
    the_daemon_starts_from_workbench,
    a_question_mark_shows_the_template,
    an_old_dos_is_refused,
    a_running_daemon_is_told_of_a_new_key,
    the_official_python_client_runs_a_program,
);
run_on!(powerpc: the_official_typescript_client_develops_with_strings_and_core);

pub fn install(client: &mut Client, guest: &str) {
    client.call("fs_upload", json!({"local_path": built("amigaos/guests").join(guest), "remote_path": "C:"}));
}

fn an_uploaded_program_runs_at_once(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    // The shell makes files that may not execute, and a program that replaces one still has to.
    client.shell("Echo >C:hello placeholder");
    assert_has!(client.stat("C:hello"), {"protection": "----rw-d"});
    install(&mut client, "hello");
    install(&mut client, "exitcode");
    let ran = client.call("exec_cmd", json!({"command": "hello", "args": ["plain", "é \"*"]}));
    assert_has!(ran, {"exit_code": 0, "output": "Hello from PowerPC\nplain \"é *\"**\"\n"});
    assert_has!(client.call("exec_cmd", json!({"command": "exitcode 7"})), {"exit_code": 7, "result2": 212});
    client.call("fs_copy", json!({"src": "C:hello", "dst": "RAM:copy"}));
    assert!(client.shell("RAM:copy").starts_with("Hello"));
}

fn a_program_gets_its_priority_stack_drawer_and_input(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    install(&mut client, "whoami");
    install(&mut client, "cat");
    let ran = client.call("exec_cmd", json!({"command": "whoami", "priority": -9, "stack": 1 << 20, "cwd": "Work:"}));
    assert_has!(ran, {"output": "priority=-9 stack=1048576 cwd=Work:\n"});
    assert!(client.shell("whoami").starts_with("priority=-2 stack=65536 "));
    assert_has!(client.call("exec_cmd", json!({"command": "cat", "stdin": "über\n"})), {"output": "über\n"});
}

fn small_calls_are_answered_while_a_program_spins(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    install(&mut client, "spin");
    for priority in [-2, 0] {
        let job =
            client.call("exec_cmd", json!({"command": "spin", "timeout_s": 0, "priority": priority}))["job_id"].take();
        client.await_output(&job, "spinning");
        let mut newcomer = amiga.client();
        (0..10).for_each(|_| assert_has!(newcomer.stat("C:spin"), {"name": "spin"}));
        assert_has!(client.call("exec_status", json!({"job_id": job})), {"state": "running"});
        assert_has!(client.call("exec_kill", json!({"job_id": job, "wait_s": 100})), {"exited": true, "exit_code": 5});
    }
}

fn a_program_that_ignores_a_break_delays_the_exit(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    install(&mut client, "stubborn");
    let job = client.background("stubborn");
    client.await_output(&job, "waiting");
    assert_has!(client.call("exec_kill", json!({"job_id": job, "wait_s": 0.2})), {"sent": true, "exited": false, "state": "running"});
    assert_has!(client.call("exec_kill", json!({"job_id": job, "signal": "d", "wait_s": 100})), {"exited": true});
    let job = client.background("stubborn");
    client.await_output(&job, "waiting");
    assert!(amiga.stop().contains(&format!("MCPd will stop after job {job} (stubborn)")));
}

fn a_crashed_program_does_not_take_the_daemon_along(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    install(&mut client, "fault");
    assert_has!(client.call("exec_cmd", json!({"command": "fault", "timeout_s": 100})), {"state": "crashed"});
    let job = client.latest_job();
    assert_eq!(client.shell("Echo alive"), "alive\n");

    // The suspended process never ends, so the daemon may not unload, and goes on answering.
    amiga.daemon().send_break();
    amiga.daemon().await_line(&format!("MCPd will stop after crashed job {job} (fault)"));
    let refusal = client.fails("exec_cmd", json!({"command": "Echo"}));
    refusal.is("busy", &format!("once crashed job {job} (fault) has ended"));
    assert!(refusal.text.contains("sys_cold_reboot") && !refusal.text.contains("exec_kill"), "{refusal:?}");
    assert_has!(client.stat("C:fault"), {"type": "file"});
    amiga.daemon().send_break();
    amiga.daemon().await_line("state=released");
    amiga.client().fails("sys_version", json!({})).is("unreachable", "Cannot reach");
    assert!(!amiga.daemon.take().unwrap().has_ended());
}

fn the_daemon_starts_before_the_network(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.flags = ["--network-after", "1500"].map(String::from).into();
    let (mut amiga, mut client) = amiga.connect();
    client.call("sys_version", json!({}));
    assert!(amiga.stop().contains("waiting for the TCP/IP stack"));

    amiga.flags = ["--network-after", "100000000"].map(String::from).into();
    amiga.daemon.insert(amiga.launch("")).await_line("network state=waiting");
    amiga.stop();
    let (code, report) = amiga.mcpd("--selftest");
    assert!(code == 10 && report.contains(" checks passed and 1 failed"), "{report}");
}

fn the_daemon_starts_from_workbench(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    amiga.mcpd("PORT=any DISCOVERYPORT=off SAVE");
    amiga.flags = vec!["--workbench".into()];
    amiga.start_with("");
    assert_eq!(amiga.client().shell("Echo hi"), "hi\n");
}

fn a_question_mark_shows_the_template(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    // The input is empty, so after the prompt it serves with these settings.
    amiga.mcpd("PORT=any DISCOVERYPORT=off SAVE");
    amiga.start_with("?");
    assert!(amiga.stop().contains("--port=PORT/K"));
}

fn an_old_dos_is_refused(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", "dos = '53.58'");
    let (code, said) = amiga.mcpd("--version");
    assert!(code == 20 && said.contains("needs dos.library 53.73"), "{said}");
}

fn a_running_daemon_is_told_of_a_new_key(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    client.call("fs_upload", json!({"local_path": built("amigaos/MCPd"), "remote_path": "SYS:System/MCPd/"}));
    let key = protocol::SecretKey::new([3; 16]);
    let said = client.shell(&format!("SYS:System/MCPd/MCPd --pair {}", key.reveal()));
    assert_eq!(said, "Paired as key2, with the role full. The running daemon was told.\n");
    amiga.daemon().await_line("[MCPd] keys count=2");
    amiga.client_at(amiga.port, &key, "").call("sys_version", json!({}));
}

fn the_official_python_client_runs_a_program(backend: Backend) {
    let (amiga, _) = connected(backend);
    let mut python = Command::new(built("prerequisites/python/bin/python"));
    python.arg(workspace().join("host-shim/tests/official_client.py")).arg(env!("CARGO_BIN_EXE_amiga-fleet-mcp"));
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    let served = crate::shim::http::Served::by(crate::rig::host().arg("--config").arg(&config));
    python.arg(config).arg(built("amigaos/guests")).arg(format!("http://{}/mcp", served.address));
    python.arg(crate::shim::http::TOKEN);
    python.env("HOME", amiga.local("home")).env("NO_PROXY", "127.0.0.1");
    let (code, said, errors) = run(&mut python);
    assert!(code == 0 && said == "2026-07-28 works\n2025-11-25 works\n".repeat(2), "{said}{errors}");
}

fn the_official_typescript_client_develops_with_strings_and_core(backend: Backend) {
    let (amiga, _) = connected(backend);
    let build = amiga.local("build");
    std::fs::create_dir(&build).unwrap();
    for program in ["hello", "fault"] {
        std::fs::copy(built("amigaos/guests").join(program), build.join(program)).unwrap();
    }
    let mut node = Command::new("node");
    node.arg(workspace().join("host-shim/tests/official_client.cjs")).arg(env!("CARGO_BIN_EXE_amiga-fleet-mcp"));
    node.arg(amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()))).arg(build);
    node.env("NODE_PATH", built("prerequisites/node/node_modules")).env("AMIGA_FLEET_STATE", amiga.local("state"));
    let (code, said, errors) = run(&mut node);
    // The crashed jobs would keep the daemon from a clean exit.
    drop({ amiga }.daemon.take());
    assert!(code == 0 && said == "auto works\nlegacy works\n", "{said}{errors}");
}
