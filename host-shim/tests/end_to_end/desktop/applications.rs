//! Driving applications through ARexx: commands, scripts, and scripts for events.

use protocol::SecretKey;
use serde_json::json;

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, eventually};

run_on!(everything: commands_are_answered_refused_or_kept, a_machine_without_arexx_says_so);
#[cfg(feature = "powerpc-tests")]
run_on!(everything: scripts_run_as_jobs_and_for_events);
run_on!(powerpc: no_script_sets_itself_off_or_holds_up_a_stop, a_crash_starts_its_script);

fn machine(backend: Backend, rexx: &str, settings: &str) -> (Amiga, Client) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", format!("[rexx]\napplications = true\n{rexx}"));
    amiga.pair();
    amiga.put("System/System/MCPd/Config/Settings", settings);
    amiga.connect()
}

fn commands_are_answered_refused_or_kept(backend: Backend) {
    let (mut amiga, mut client) = machine(backend, "mast = false", "");
    let to = |port: &str, command: &str| json!({"port": port, "command": command, "timeout_s": 100});
    let host = |name: &str, unanswered: u32| json!({"name": name, "unanswered": unanswered});
    let hosts = |unanswered| json!([host("DEMO.ECHO", 0), host("DEMO.MUTE", unanswered), host("DEMO.STEMS", 0)]);
    assert_has!(client.call("rexx_ports", json!({})), {"hosts": hosts(0), "rexxmast": false});
    assert!(client.call("rexx_ports", json!({}))["others"].as_array().unwrap().contains(&json!("rexx_demo")));

    let text = format!("é \"$a\" `b` *N{}", "x".repeat(45_000));
    assert_has!(client.call("rexx_send", to("DEMO.ECHO", &format!("ECHO {text}"))), {"rc": 0, "result": text});
    assert_has!(client.call("rexx_send", to("DEMO.ECHO", "RC 5")), {"rc": 5, "result": null});
    assert_has!(client.call("rexx_send", to("DEMO.STEMS", "SPLIT a")), {"rc": 20});
    assert_has!(client.call("rexx_send", json!({"port": "rexx_demo", "command": "ECHO", "any_name": true})), {"result": ""});
    for (arguments, code, reason) in [
        (to("demo.echo", "ECHO"), "not_found", "the case of a name counts"),
        (to("rexx_demo", "ECHO"), "invalid_params", "any_name"),
        (to("MCPD", "HELP"), "invalid_params", "the daemon's own"),
        (json!({"port": "MCPd.keys", "command": "x", "any_name": true}), "invalid_params", "private"),
        (to("", "ECHO"), "invalid_params", "from 1 to 63"),
        (to("DEMO.ECHO", " "), "invalid_params", "empty"),
        (to("DEMO.ECHO", "ECHO €"), "invalid_params", "Latin-1"),
        (json!({"port": "DEMO.ECHO", "command": "x", "timeout_s": 301}), "invalid_params", "0 to 300"),
    ] {
        client.fails("rexx_send", arguments).is(code, reason);
    }
    client.fails("rexx_run", json!({"text": "SAY 1"})).is("not_capable", "RexxMast is not running");

    let key = SecretKey::new([2; 16]);
    client.call("keys_add", json!({"name": "guest", "key": key.reveal(), "role": "read-only", "confirm": true}));
    let mut guest = amiga.client_at(amiga.port, &key, "");
    guest.fails("rexx_send", to("DEMO.ECHO", "ECHO")).is("denied", "read-only");
    guest.fails("rexx_run", json!({"text": "SAY 1"})).is("denied", "read-only");

    // One caller gives up, one is cancelled, and two wait. The port is then full, and the others are not.
    let impatient = json!({"port": "DEMO.MUTE", "command": "first", "timeout_s": 0.01});
    client.fails("rexx_send", impatient.clone()).is("timeout", "may still carry it out");
    let [cancelled, waiting @ ..] = [(); 3].map(|()| client.begin("rexx_send", to("DEMO.MUTE", "next")));
    eventually("all were sent", || guest.call("rexx_ports", json!({}))["hosts"] == hosts(4));
    client.cancel(cancelled);
    client.fails("rexx_send", impatient.clone()).is("busy", "4 commands to DEMO.MUTE");
    assert_has!(client.call("rexx_send", to("DEMO.ECHO", "ECHO still")), {"result": "still"});
    client.write("RAM:Answer", "");
    waiting.into_iter().for_each(|call| assert_has!(client.end(call).unwrap(), {"result": "at last"}));
    eventually("the late replies came", || guest.call("rexx_ports", json!({}))["hosts"] == hosts(0));

    client.call("fs_delete", json!({"path": "RAM:Answer"}));
    client.fails("rexx_send", impatient).is("timeout", "DEMO.MUTE");
    let mut daemon = amiga.daemon.take().unwrap();
    daemon.send_break();
    daemon.await_line("MCPd will stop after the answer of DEMO.MUTE (first).");
    client.fails("rexx_send", to("DEMO.ECHO", "ECHO")).is("busy", "stopping");
    // The daemon may be gone before it has said that this worked.
    client.begin("fs_makedir", json!({"path": "RAM:Answer"}));
    let (code, said) = daemon.finish();
    assert_eq!(code, 0, "{said}");
}

fn a_machine_without_arexx_says_so(backend: Backend) {
    let (mut amiga, mut client) = machine(backend, "library = false", "on_job = Work:job.rexx");
    client.fails("rexx_send", json!({"port": "DEMO.ECHO", "command": "ECHO"})).is("not_capable", "rexxsyslib");
    client.shell("Echo");
    amiga.daemon.as_mut().unwrap().await_line("event_script topic=job error=\"RexxMast is not running\"");
}

/// Notes its argument in `RAM:log`.
#[cfg(feature = "powerpc-tests")]
fn install_logger(client: &mut Client) {
    crate::rig::built("amigaos/amiga-rexx");
    client.write("RAM:log", "");
    client.write("Work:log.rexx", "/* */ CALL OPEN f, 'RAM:log', 'A'; CALL WRITELN f, ARG(1); CALL CLOSE f");
}

/// Waits until the log has this many lines, and every script has ended.
#[cfg(feature = "powerpc-tests")]
fn logged(client: &mut Client, count: usize) -> Vec<String> {
    let mut lines = Vec::new();
    eventually("the scripts ran", || {
        lines = String::from_utf8(client.read("RAM:log")).unwrap().lines().map(String::from).collect();
        let jobs = client.call("exec_list", json!({}));
        lines.len() >= count && jobs["jobs"].as_array().unwrap().iter().all(|job| job["state"] != "running")
    });
    lines
}

#[cfg(feature = "powerpc-tests")]
fn scripts_run_as_jobs_and_for_events(backend: Backend) {
    let (_amiga, mut client) = machine(backend, "", "on_job = Work:log");
    install_logger(&mut client);
    let text = "OPTIONS RESULTS\r\n'SPLIT a b'\r\nSAY words.2 ARG(1)\r\nEXIT 7";
    let run = json!({"text": text, "port": "DEMO.STEMS", "arguments": "$x `y` \"z\"", "timeout_s": 100});
    let ran = client.call("rexx_run", run);
    let job = &ran["job_id"];
    assert_has!(ran, {"exit_code": 7, "output": "b $x `y` \"z\"\n"});
    let name = r#"name="RX (text) $x `y` *"z*"""#;
    let told = [
        format!("job job_id={job} action=started {name} state=running"),
        format!("job job_id={job} action=exited {name} state=exited exit_code=7"),
    ];
    assert_eq!(logged(&mut client, 2), told);

    client.write(
        "Work:ask.rexx",
        "/* */ OPTIONS RESULTS; ADDRESS MCPD 'REXX.SEND DEMO.ECHO \"ECHO hi\" FIELD result'; SAY RESULT",
    );
    assert_has!(client.call("rexx_run", json!({"script": "Work:ask", "timeout_s": 100})), {"exit_code": 0, "output": "hi\n"});
    assert_has!(client.call("rexx_run", json!({"text": "SAY Nothing()", "timeout_s": 100})), {"exit_code": 10, "result2": 15});
    client.fails("rexx_run", json!({"script": "Work:none", "timeout_s": 100})).is("not_found", "comment");
    client.fails("rexx_run", json!({"script": "'SAY 1'"})).is("invalid_params", "opening quote");
    client.fails("rexx_run", json!({})).is("invalid_params", "either");
    client.fails("rexx_send", json!({"port": "REXX", "command": "x"})).is("invalid_params", "rexx_run");

    let text = "CALL ADDLIB 'rexxsupport.library', 0, -30; CALL DELAY 50000";
    let job = client.call("rexx_run", json!({"text": text, "timeout_s": 0}))["job_id"].clone();
    assert_has!(client.call("exec_kill", json!({"job_id": job, "wait_s": 100})), {"exited": true, "exit_code": 10, "result2": 2});
    // The scripts for events made none of their own.
    assert_eq!(logged(&mut client, 10).len(), 10);

    let ran = client.call("rexx_run", json!({"text": text, "time_limit_s": 0.2, "timeout_s": 100}));
    assert_has!(ran, {"state": "exited", "time_limit_reached": true});
    logged(&mut client, 12);
}

#[cfg(feature = "powerpc-tests")]
fn a_crash_starts_its_script(backend: Backend) {
    let (mut amiga, mut client) = machine(backend, "", "on_crash = Work:log.rexx");
    install_logger(&mut client);
    crate::daemon::powerpc::install(&mut client, "fault");
    let job = client.call("exec_cmd", json!({"command": "fault write 1234", "timeout_s": 100}))["job_id"].take();
    let line = logged(&mut client, 1).remove(0);
    assert!(
        line.starts_with("crash source=crash_hook ")
            && line.contains(&format!(" job_id={job} trap=DSI fault_address=4660 ")),
        "{line}"
    );
    // A crashed job keeps the daemon for ever.
    amiga.daemon = None;
}

#[cfg(feature = "powerpc-tests")]
fn no_script_sets_itself_off_or_holds_up_a_stop(backend: Backend) {
    let (mut amiga, mut client) = machine(backend, "", "on_job = Work:echo");
    client.write("Work:echo.rexx", "/* */ OPTIONS FAILAT 21; ADDRESS MCPD 'EXEC.CMD Echo'; EXIT 7");
    client.shell("Echo");
    // The script and its command are jobs too: two for the start, and two for the end.
    for _ in 0..2 {
        assert!(amiga.daemon().await_line("event_script job=").contains(" exit_code=7"));
    }
    assert_eq!(client.call("exec_list", json!({}))["jobs"].as_array().unwrap().len(), 5);

    let text = "OPTIONS FAILAT 21; SAY 'waiting'; ADDRESS MCPD 'EVENTS.WAIT TOPICS crash TIMEOUT_MS 300000'";
    let job = client.call("rexx_run", json!({"text": text, "timeout_s": 0}))["job_id"].take();
    client.await_output(&job, "waiting");
    amiga.daemon().await_line("event_script job=");
    drop(client);
    amiga.stop();
}
