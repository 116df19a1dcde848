//! `ls`, `get`, `put`, `run` and `shot`.

use std::fs;

use serde_json::{Value, json};

use super::command_line::{Home, Running, expect};
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Picture, connected, noise};

run_on!(everything:
    files_go_there_and_back_and_are_listed,
    a_command_gives_its_output_and_return_code,
    a_job_is_broken_when_nobody_waits_for_it,
    a_shot_is_a_png,
);
#[cfg(unix)]
run_on!(everything: output_is_live_and_ctrl_c_breaks_the_job);
#[cfg(feature = "powerpc-tests")]
run_on!(powerpc: a_program_gives_its_code_or_its_crash);

/// The Amiga is the default target, beside one that is the simulator.
fn at_home(backend: Backend) -> (Amiga, Client, Home) {
    let ((amiga, client), home) = (connected(backend), Home::new());
    let rest = format!("key = '{}'\n[targets.other]\ntype = 'sim'\n[server]\ndefault_target = 'amiga'", KEY.reveal());
    home.put(home.config(), fs::read(amiga.config(amiga.port, &rest)).unwrap());
    (amiga, client, home)
}

fn files_go_there_and_back_and_are_listed(backend: Backend) {
    let (_amiga, mut client, home) = at_home(backend);
    home.put("Zebra", noise(1, 200_000));
    home.put("café au lait", "x");
    client.call("fs_makedir", json!({"path": "Work:in/sub", "parents": true}));
    expect(home.run(&["put", "--verify", "Zebra", "café au lait", "Work:in"]), 0, &["Zebra -> Work:in/Zebra, 200000"]);
    expect(home.run(&["put", "café au lait", "Work:in/sub/renamed"]), 0, &[]);
    assert!(client.read("Work:in/Zebra") == noise(1, 200_000));

    let listing = expect(home.run(&["ls", "-R", "work:in"]), 0, &["----rwed     200000 ", " Dir "]);
    let names: Vec<&str> = listing.lines().map(|line| &line[40..]).collect();
    assert_eq!(names, ["café au lait", "sub/", "sub/renamed", "Zebra"]);
    let entries: Value = serde_json::from_str(&home.run(&["ls", "--json", "Work:in/zebra"]).1).unwrap();
    assert_has!(entries[0], {"name": "Zebra", "size": 200_000});

    expect(home.run(&["get", "Work:in/Zebra", "out/"]), 0, &["200000 bytes"]);
    expect(home.run(&["get", "Work:in/sub/renamed"]), 0, &[]);
    assert!(fs::read(home.path("out/Zebra")).unwrap() == noise(1, 200_000) && home.path("renamed").is_file());
    assert_eq!(home.run(&["get", "Work:in/sub/renamed", "-"]), (0, "x\n".into()));

    expect(home.run(&["ls", "--target", "other", "Work:in"]), 1, &["Work:in"]);
    expect(home.run(&["call", "-t", "other", "fs_stat", r#"{"path": "Work:in"}"#]), 1, &["not_found"]);
    expect(home.run(&["get", "-t", "nobody", "RAM:x"]), 1, &["amiga, other"]);
    expect(home.run(&["put", "absent", "RAM:"]), 1, &["absent"]);
    expect(home.run(&["put", "Zebra", "renamed"]), 1, &["not a path on the Amiga"]);
    expect(home.run(&["put", "Zebra", "renamed", "Work:in/Zebra"]), 1, &["not a drawer"]);
    assert_has!(client.stat("Work:in/Zebra"), {"size": 200_000});
}

#[test]
fn a_listing_has_all_its_pages() {
    let (amiga, _client, home) = at_home(Backend::Simulator);
    (0..1001).for_each(|number| amiga.put(&format!("Work/many/{number}"), ""));
    assert_eq!(expect(home.run(&["ls", "Work:many"]), 0, &[]).lines().count(), 1001);
}

fn a_command_gives_its_output_and_return_code(backend: Backend) {
    let (_amiga, mut client, home) = at_home(backend);
    for text in ["grüß  dich", "x; Delete Work:#?", ">Work:made", "say \"hi\"", "--target", "--help"] {
        assert_eq!(home.run(&["run", "Echo", text]), (0, format!("{text}\n")));
    }
    assert_eq!(client.names("Work:"), [""; 0]);
    client.write("RAM:script", "Echo warned\nQuit 5\n");
    assert_eq!(home.run(&["run", "--cwd", "RAM:", "Execute script"]), (5, "warned\n".into()));
    client.write("RAM:script", "Quit 256\n");
    expect(home.run(&["run", "Execute", "RAM:script"]), 255, &["256"]);
    expect(home.run(&["run", "NoSuchCommand"]), 10, &["NoSuchCommand"]);
    expect(home.run(&["run", "Echo", "$RC"]), 125, &["would expand"]);
    assert_eq!(home.answer(&["run", "--stdin", "Type"], "één\n"), (0, "één\n".into()));
    client.write("RAM:long", b"\xe9234567\n".repeat(70_000));
    assert!(home.run(&["run", "Type RAM:long"]) == (0, "é234567\n".repeat(70_000)));
}

fn a_job_is_broken_when_nobody_waits_for_it(backend: Backend) {
    let (_amiga, mut client, home) = at_home(backend);
    expect(home.run(&["run", "--timeout", "0.3", "Wait 1000"]), 124, &["time is up"]);
    let job = client.latest_job();
    assert_has!(client.call("exec_status", json!({"job_id": job})), {"state": "exited", "time_limit_reached": true});

    let (_, without_reader) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
    let status = home.command(&["run", "Echo unheard\nWait 1000"]).stdout(without_reader).status().unwrap();
    assert_eq!(status.code(), Some(141));
    let job = client.latest_job();
    assert_has!(client.call("exec_status", json!({"job_id": job, "wait_s": 100})), {"state": "exited"});
}

#[cfg(unix)]
fn output_is_live_and_ctrl_c_breaks_the_job(backend: Backend) {
    let (_amiga, mut client, home) = at_home(backend);
    client.write("RAM:script", "Echo begun\nWait 1000\nEcho too late\n");
    let mut running = Running::start(home.command(&["run", "Execute RAM:script"]), "");
    running.await_line("begun");
    let job = client.latest_job();
    assert_has!(client.call("exec_status", json!({"job_id": job})), {"state": "running"});
    running.press_ctrl_c();
    assert!(!expect(running.finish(), 130, &[]).contains("too late"));
    assert_has!(client.call("exec_status", json!({"job_id": job, "wait_s": 100})), {"state": "exited"});
}

#[cfg(feature = "powerpc-tests")]
fn a_program_gives_its_code_or_its_crash(backend: Backend) {
    let (mut amiga, _client, home) = at_home(backend);
    let [exitcode, fault] = ["exitcode", "fault"].map(|name| crate::rig::built("amigaos/guests").join(name));
    expect(home.run(&["put", exitcode.to_str().unwrap(), fault.to_str().unwrap(), "RAM:"]), 0, &[]);
    expect(home.run(&["run", "RAM:exitcode", "7"]), 7, &[]);
    let told = ["faulting at", " crashed: DSI trap", "address 0x00001234"];
    expect(home.run(&["run", "RAM:fault", "write", "1234"]), 139, &told);
    // A crashed process never ends, so the daemon cannot unload.
    amiga.daemon = None;
}

fn a_shot_is_a_png(backend: Backend) {
    let (_amiga, mut client, home) = at_home(backend);
    let (_, expected) = client.screenshot(json!({"window": "Notepad"}));
    expect(home.run(&["shot", "--window", "Notepad"]), 0, &[&format!("screenshot.png, {} x ", expected.width)]);
    assert!(Picture::decode(&fs::read(home.path("screenshot.png")).unwrap()) == expected);
    let piped = home.command(&["shot", "--window", "Notepad", "-"]).output().unwrap().stdout;
    assert!(Picture::decode(&piped) == expected);
    expect(home.run(&["shot", "--window", "No such title", "none.png"]), 1, &["No such title"]);
    assert!(!home.path("none.png").exists());
}

#[test]
fn a_simulator_keeps_its_ram_from_one_command_to_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let sim = format!("--sim={}", folder.path().display());
    let run = |words: &[&str]| crate::shim::command_line::run(crate::rig::host().arg(&sim).args(words));
    assert_eq!(run(&["run", "Echo >RAM:note kept"]).0, 0);
    assert_eq!(run(&["run", "Type", "RAM:note"]).1, "kept\n");
}
