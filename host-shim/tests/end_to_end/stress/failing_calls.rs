//! Each OS call of a typical workload fails in its turn.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Amiga, Backend, Client, KEY, noise};

run_on!(powerpc sweep: a_failed_call_is_an_error_and_damages_nothing);

/// The first is for a command line that could not be read.
const REFUSALS: [i32; 2] = [10, 20];
const USUAL_STRIDE: usize = 29;

/// Each call may fail, but none may be wrong. Gives how many have failed.
fn work(amiga: &Amiga, client: &mut Client) -> usize {
    let (old, new, mut failures) = (noise(1, 40_000), [noise(1, 30_000), noise(2, 70_000)].concat(), 0);
    let mut attempt =
        |tool: &str, arguments: Value| client.attempt(tool, arguments).inspect_err(|_| failures += 1).ok();
    let on_disk = |path: &str| fs::read(amiga.disk(path)).ok();
    fs::create_dir_all(amiga.local("tree/sub")).unwrap();
    ["new", "tree/sub/a"].iter().for_each(|name| fs::write(amiga.local(name), &new).unwrap());

    for (name, transfer) in [("file", "stream"), ("patched", "delta")] {
        let upload =
            json!({"local_path": amiga.local("new"), "remote_path": format!("Work:{name}"), "transfer": transfer});
        let (is_done, content) = (attempt("fs_upload", upload).is_some(), on_disk(&format!("Work/{name}")));
        assert!(content == Some(new.clone()) || (content == Some(old.clone()) && !is_done), "{name} is damaged");
    }
    if attempt("fs_download", json!({"local_path": amiga.local("back"), "remote_path": "Work:drawer/one"})).is_some() {
        assert!(fs::read(amiga.local("back")).unwrap() == old);
    }
    if let Some(listing) = attempt("fs_list", json!({"path": "Work:drawer"})) {
        assert_eq!(listing["entries"].as_array().unwrap().len(), 2);
    }
    let is_copied = attempt("fs_copy", json!({"src": "Work:drawer/one", "dst": "Work:copy"})).is_some();
    assert!(on_disk("Work/copy").map_or(!is_copied, |copy| copy == old));
    let is_edited = attempt("fs_edit", json!({"path": "Work:drawer/two", "old_text": "b", "new_text": "B"})).is_some();
    assert!(on_disk("Work/drawer/two").is_some_and(|text| text == b"aBc" || (text == b"abc" && !is_edited)));
    let mirrored = attempt("fs_mirror", json!({"local_path": amiga.local("tree"), "remote_path": "Work:tree"}));
    let is_mirrored = mirrored.is_some_and(|done| done["failed_count"] == 0);
    assert!(on_disk("Work/tree/sub/a").map_or(!is_mirrored, |copy| copy == new));
    if let Some(ran) = attempt("exec_cmd", json!({"command": "Echo >>Work:count x\nEcho hello", "cwd": "Work:"})) {
        let is_honest = ran["output"] == "hello\n" || ran["truncated"] == true;
        assert!(ran["exit_code"] != 0 || (is_honest && on_disk("Work/count").is_some()), "{ran}");
    }
    assert!(on_disk("Work/count").is_none_or(|count| count == b"x\n"));
    let key = protocol::SecretKey::new([2; 16]).reveal();
    attempt("keys_add", json!({"name": "second", "key": key, "role": "full", "confirm": true}));
    attempt("sys_setenv", json!({"name": "Ordeal", "value": "1"}));
    for tool in ["sys_version", "sys_volumes", "sys_tasks", "wb_snapshot"] {
        attempt(tool, json!({}));
    }
    let shot = json!({"name": "wb_screenshot", "arguments": {"width": 64, "height": 64}});
    let is_shot = client.ask("tools/call", shot)["result"]["isError"] != true;
    let is_deleted = client.attempt("fs_delete", json!({"path": "Work:drawer", "recursive": true})).is_ok();
    assert!(!is_deleted || !amiga.disk("Work/drawer").exists());
    failures + usize::from(!is_shot) + usize::from(!is_deleted)
}

/// Gives the calls that could have failed, and the tools that have; nothing if the daemon has refused to start.
fn run_with_failing_call(backend: Backend, number: usize) -> Option<(usize, usize)> {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    ["file", "patched", "drawer/one"].iter().for_each(|name| amiga.put(&format!("Work/{name}"), noise(1, 40_000)));
    amiga.put("Work/drawer/two", "abc");
    let stats = amiga.local("stats");
    amiga.flags = ["--fail-call", &number.to_string(), "--stats", stats.to_str().unwrap()].map(String::from).into();
    let mut daemon = amiga.launch("--port any --discovery-port off");
    let failures = daemon.line_before_the_end("[MCPd] ready ").map(|ready| {
        let port = crate::rig::field(&ready, "port").parse().unwrap();
        let failures = work(&amiga, &mut amiga.client_at(port, &KEY, ""));
        daemon.send_break();
        failures
    });
    let (code, said) = daemon.finish();
    assert!(if failures.is_some() { code == 0 } else { REFUSALS.contains(&code) }, "return code {code}:\n{said}");
    amiga.flags.clear();
    assert!(amiga.mcpd("--keys").1.contains("key1 full"), "the keys are damaged:\n{said}");
    let stats: Value = serde_json::from_slice(&fs::read(stats).unwrap()).unwrap();
    failures.map(|failures| (stats["fallible_calls"].as_u64().unwrap() as usize, failures))
}

fn a_failed_call_is_an_error_and_damages_nothing(backend: Backend) {
    let (calls, failures) = run_with_failing_call(backend, 0).unwrap();
    assert!(calls > 300 && failures == 0, "{calls} {failures}");
    let numbers: Vec<_> = (1..=calls).step_by(if super::is_long() { 1 } else { USUAL_STRIDE }).collect();
    let run =
        |number: &usize| std::panic::catch_unwind(|| run_with_failing_call(backend, *number)).map_err(|_| *number);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let parts = numbers.chunks(numbers.len().div_ceil(3));
        let threads: Vec<_> = parts.map(|part| scope.spawn(move || part.iter().map(run).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let bad: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.err()).collect();
    let refused = outcomes.iter().filter(|outcome| **outcome == Ok(None)).count();
    let felt = outcomes.iter().filter(|outcome| matches!(outcome, Ok(Some((_, 1..))))).count();
    println!("of {calls} calls, {} were failed: {refused} refusals to start, {felt} error replies", numbers.len());
    assert!(bad.is_empty() && refused > 0 && felt > 0, "wrong with --fail-call {bad:?}");
}
