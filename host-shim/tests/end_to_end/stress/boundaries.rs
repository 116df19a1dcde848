//! Limits of `docs/reference/limits.md`, at them and one past them.

use serde_json::{Value, json};

use crate::daemon::sandbox::deploy_stand_in;
use crate::rig::{Amiga, Backend, Client, INPUT_UNLOCKED, KEY, confirming, connected, driven};

run_on!(sweep: what_a_call_brings_and_a_job_prints_is_bounded, a_parameter_is_taken_at_its_limit_and_refused_past_it, a_table_fills_to_its_limit_and_no_further);

/// A tool, a limit, and its parameters for any value.
pub type Boundary = (&'static str, usize, fn(usize) -> Value);

fn letters(count: usize) -> String {
    "x".repeat(count)
}

const PARAMETERS: &[Boundary] = &[
    ("fs_stat", 3999, |n| json!({"path": format!("Work:{}", &"a/".repeat(2000)[..n - 6]) + "b"})),
    ("fs_list", 10_000, |n| json!({"path": "RAM:", "limit": n})),
    ("fs_search", 1000, |n| json!({"path": "RAM:", "text": "a", "limit": n})),
    ("fs_search", 1000, |n| json!({"path": "RAM:", "text": letters(n)})),
    ("fs_search", 128, |n| json!({"path": "RAM:", "text": "a", "max_depth": n})),
    ("fs_read_text", 1 << 20, |n| json!({"path": "S:Startup-Sequence", "max_bytes": n})),
    ("fs_set_comment", 79, |n| json!({"path": "S:Startup-Sequence", "comment": letters(n)})),
    ("exec_cmd", 4000, |n| json!({"command": format!("Echo {}", letters(n - 5))})),
    ("exec_cmd", 64 << 20, |n| json!({"command": "Echo", "stack": n})),
    ("exec_cmd", 1 << 20, |n| json!({"command": "Echo", "max_bytes": n})),
    ("app_notify", 64, |n| json!({"title": letters(n), "text": "a"})),
    ("app_notify", 160, |n| json!({"title": "a", "text": letters(n)})),
    ("wb_wait", 300, |n| json!({"until": "disappears", "window": "None", "timeout_s": n})),
    ("input_click", 8, |n| confirming(json!({"x": 1, "y": 300, "count": n}))),
    ("input_scroll", 32, |n| json!({"clicks": n})),
    ("input_mouse_move", 4096, |n| json!({"dx": n, "dy": 0})),
    ("debug_read_memory", 65_536, |n| json!({"addr": 16, "length": n})),
    ("sys_debug_ring", 10_000, |n| json!({"max_lines": n})),
    ("sys_executable_symbols", 4096, |n| json!({"path": "Work:none", "max": n})),
    ("rexx_send", 63, |n| json!({"port": letters(n), "command": "a"})),
    ("rexx_send", 300, |n| json!({"port": "NONE", "command": "a", "timeout_s": n})),
    ("input_type", 1000, |n| confirming(json!({"text": "a", "delay_ms": n, "window": "None"}))),
    ("sandbox_run_batch", 16, |n| json!({"guests": vec![json!({"guest": "a"}); n]})),
    ("sandbox_last_trap", 20, |n| json!({"retry_count": n, "retry_delay_s": 0})),
    ("sandbox_last_trap", 5, |n| json!({"retry_count": 1, "retry_delay_s": n})),
    ("sandbox_last_trap", 10_000, |n| json!({"retry_count": 1, "max_lines": n})),
    ("installer_mount_iso", 600, |n| json!({"iso_path": "Work:none", "timeout_s": n})),
    ("installer_mount_iso", 600, |n| json!({"iso_path": "Work:none", "settle_s": n})),
    ("events_wait", 300_000, |n| json!({"cursor": 0, "timeout_ms": n})),
    ("serial_send", 4096, |n| confirming(json!({"text": letters(n)}))),
    ("serial_send", 60, |n| confirming(json!({"text": "a", "listen_s": n}))),
    ("serial_wait", 1024, |n| json!({"pattern": letters(n)})),
    ("serial_wait", 600, |n| json!({"pattern": "a", "timeout_s": n})),
    ("power_shell", 64, |n| confirming(json!({"cmd": letters(n)}))),
    ("fleet_barrier", 86_400, |n| json!({"method": "sys_version", "per_target_timeout_s": n})),
    ("fs_search", 255, |n| json!({"path": "RAM:", "name": letters(n)})),
    ("input_mouse_move", 64, |n| json!({"x": 5, "y": 5, "steps": n})),
    ("input_key", 8, |n| confirming(json!({"keys": vec!["shift"; n], "window": "None"}))),
    ("wb_screenshot", 16, |n| json!({"window": "None", "scale": n})),
    ("app_notify", 10, |n| json!({"title": "a", "text": "a", "priority": n})),
    ("debug_task_snapshot", 64, |n| json!({"name": "None", "max_frames": n})),
    ("debug_stacktrace", 128, |n| json!({"name": "None", "max_frames": n})),
    ("dev_crash_report", 200, |n| json!({"log_text": "a", "max_lines": n})),
    ("dev_recover", 600, |n| confirming(json!({"dry_run": true, "patience_s": n}))),
    ("dev_recover", 3600, |n| confirming(json!({"dry_run": true, "boot_s": n}))),
    ("dev_recover", 30, |n| confirming(json!({"dry_run": true, "min_off_s": n}))),
    ("qemu_events", 3600, |n| json!({"timeout_s": n})),
    ("qemu_stop", 600, |n| json!({"settle_s": n})),
    ("fleet_discover", 256, |n| json!({"addresses": vec!["127.0.0.1:9"; n], "broadcast": false, "timeout_ms": 10})),
    ("installer_write_kicklayout", 16, |n| {
        confirming(json!({"dest_volume": "Work:", "content": "LABEL a\nEXEC b\n", "backup_suffix": letters(n)}))
    }),
    ("input_type", 512, |n| confirming(json!({"text": letters(n), "window": "None"}))),
    ("input_type", 60, |n| confirming(json!({"text": letters(50), "delay_ms": 10 * n, "window": "None"}))),
    ("installer_mount_iso", 30, |n| json!({"iso_path": "Work:none", "dos_device": letters(n)})),
    ("power_toggle_stream", 30, |n| confirming(json!({"watch_s": n}))),
    ("keys_add", 32, |n| new_key(&letters(n), 2)),
    ("peer_add", 32, |n| new_peer(&letters(n))),
    ("peer_discover", 16, |n| json!({"addresses": vec!["127.0.0.1:9"; n], "wait_s": 0.01})),
];

/// A Pegasos II has neither physical addresses to read nor a sandbox.
const PARAMETERS_ON_AN_X5000: &[Boundary] = &[
    ("sys_read_pa", 4096, |n| json!({"pa": 0, "width": 1, "count": n})),
    ("sys_read_ccsr", 256, |n| json!({"offset": 0, "count": n})),
    ("sandbox_run_guest", 65_536, |n| json!({"guest": "RAM:guest", "extmem_mb": n})),
    ("sandbox_run_guest", 65_536, |n| json!({"guest": "RAM:guest", "window_mb": n})),
];

fn new_key(name: &str, seed: usize) -> Value {
    confirming(json!({"name": name, "key": protocol::SecretKey::new([seed as u8; 16]).reveal(), "role": "full"}))
}

fn new_peer(name: &str) -> Value {
    confirming(json!({"name": name, "endpoint": "127.0.0.1:9", "key": KEY.reveal()}))
}

/// The error's text, if the parameters as such were refused. What they name need not exist.
fn refusal(client: &mut Client, tool: &str, arguments: Value) -> Option<String> {
    client.attempt(tool, arguments).err().filter(|failure| failure.data["code"] == "invalid_params").map(|it| it.text)
}

fn a_parameter_is_taken_at_its_limit_and_refused_past_it(backend: Backend) {
    let (amiga, _) = driven(backend, "");
    let mut client =
        amiga.client_at(amiga.port, &KEY, &format!("{INPUT_UNLOCKED}\nmax_text_len = 1000\nmax_events = 4000"));
    assert_boundaries(&mut client, PARAMETERS);
    let mut job = |name: &str, value: i32| client.attempt("exec_cmd", json!({"command": "Echo", name: value}));
    assert_eq!([16_384, 16_383].map(|stack| job("stack", stack).is_ok()), [true, false]);
    assert_eq!([-21, -20, 0, 1].map(|it| job("priority", it).unwrap()["priority"].take()), [-20, -20, 0, 0]);
}

#[test]
fn so_is_one_that_needs_a_newer_board() {
    let amiga = Amiga::new(Backend::Simulator);
    amiga.put("machine.toml", "board = 'x5000'");
    let (_amiga, mut client) = amiga.connect();
    deploy_stand_in(&mut client);
    client.write("RAM:guest", "");
    assert_boundaries(&mut client, PARAMETERS_ON_AN_X5000);
}

pub fn assert_boundaries(client: &mut Client, boundaries: &[Boundary]) {
    let wrong = boundaries.iter().filter_map(|(tool, limit, arguments)| {
        let [at, past] = [*limit, limit + 1].map(|value| refusal(client, tool, arguments(value)));
        let names_the_limit = past.as_ref().is_some_and(|text| text.contains(&limit.to_string()));
        (at.is_some() || !names_the_limit)
            .then(|| format!("{tool} at {limit}: {at:.200?}, and past it: {past:.200?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn what_a_call_brings_and_a_job_prints_is_bounded(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put("System/System/MCPd/Config/Settings", "job_output_mb = 1\n");
    [0, 1].iter().for_each(|more| amiga.put(&format!("Work/{more}"), letters((1 << 20) + more)));
    let (_amiga, mut client) = amiga.connect();

    let mut feed = |count| client.attempt("exec_cmd", json!({"command": "Echo", "stdin": letters(count)}));
    let said = feed(70_000).unwrap_err().text;
    let taken: usize = said.split(' ').find_map(|word| word.parse().ok()).unwrap();
    let room = (60 << 10) - (taken - 70_000);
    assert_eq!([room, room + 1].map(|count| feed(count).is_ok()), [true, false]);

    let jobs = [0, 1]
        .map(|more| client.begin("exec_cmd", json!({"command": format!("Type Work:{more}\nWait 3"), "max_bytes": 1})));
    assert_eq!(jobs.map(|job| client.end(job).unwrap()["output_limit_reached"].take()), [false, true]);
}

/// The daemon has its first key already.
const TABLES: &[Boundary] = &[
    ("keys_add", 15, |n| new_key(&format!("new{n}"), n + 2)),
    ("peer_add", 32, |n| new_peer(&format!("peer{n}"))),
    ("exec_cmd", 32, |_| json!({"command": "Wait 1000", "timeout_s": 0})),
];

fn a_table_fills_to_its_limit_and_no_further(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    for (tool, room, arguments) in TABLES {
        (0..*room).for_each(|number| drop(client.call(tool, arguments(number))));
        let refused = client.fails(tool, arguments(*room));
        assert!(refused.text.contains(&room.next_multiple_of(2).to_string()), "{}", refused.text);
    }
}

run_on!(sweep: a_setting_and_its_file_are_read_at_their_limits_and_refused_past_them);

fn a_setting_and_its_file_are_read_at_their_limits_and_refused_past_them(backend: Backend) {
    type File = (usize, fn(usize) -> String);
    const SETTINGS: [File; 3] = [
        (2048, |n| format!("job_output_mb = {n}")),
        (3600, |n| format!("stall_s = {n}")),
        (65_536, |n| format!(";{}", letters(n - 1))),
    ];
    let mut amiga = Amiga::new(backend);
    for (limit, content) in SETTINGS {
        amiga.put("System/System/MCPd/Config/Settings", content(limit));
        amiga.start();
        amiga.stop();
        amiga.put("System/System/MCPd/Config/Settings", content(limit + 1));
        let (code, said) = amiga.mcpd("--port any --discovery-port off");
        assert!(code == 20 && said.contains(&limit.to_string()), "{said}");
    }
}
