//! `peer_copy`.

use std::fs;

use serde_json::{Value, json};

use super::{Pair, add_peer};
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Way, connected, dead_port, eventually, noise};

run_on!(everything:
    a_tree_goes_there_and_back_and_then_only_its_changes,
    a_cut_or_broken_off_copy_goes_on_where_it_was,
    a_copy_loses_nothing_and_says_what_it_left,
    a_copy_goes_by_content_and_fits_a_nearly_full_disk,
    a_copy_into_itself_is_refused_through_a_peer,
    a_copy_to_another_character_set_keeps_the_bytes,
);

fn copy(source: &str, dest: &str, direction: &str) -> Value {
    json!({"source": source, "dest": dest, direction: "attic", "timeout_s": 110})
}

fn listing(client: &mut Client, path: &str) -> Vec<Value> {
    let mut entries =
        client.call("fs_list", json!({"path": path, "recursive": true}))["entries"].as_array().unwrap().clone();
    entries.sort_by_key(|entry| entry["name"].to_string());
    entries
}

fn a_tree_goes_there_and_back_and_then_only_its_changes(backend: Backend) {
    let Pair { here, there, amiga, .. } = &mut Pair::new(backend);
    let large = noise(1, 700_000);
    (0..12).for_each(|number| amiga.put(&format!("Work/Projekt/src/{number}.c"), noise(number, 30_000)));
    amiga.put("Work/Projekt/large", &large);
    here.shell("MakeDir Work:Projekt/leer\nEcho >Work:Projekt/Größe a\nMakeLink Work:Projekt/link SYS:C SOFT FORCE");
    here.write("Work:Projekt/empty", "");
    here.shell("Filenote Work:Projekt/large für\nProtect Work:Projekt/Größe rs\nFilenote Work:Projekt/src Quellen");
    for path in ["Work:Projekt/large", "Work:Projekt/src", "Work:Projekt"] {
        here.call("fs_set_date", json!({"path": path, "date": "1999-12-31T23:59:58"}));
    }

    let push = copy("Work:Projekt", "Work:Backups/Projekt", "to_peer");
    let first = here.call("peer_copy", push.clone());
    assert_has!(first, {"exit_code": 0, "copied": {"files": 15, "unchanged": 0, "bytes_sent": 1_060_002, "left_out": 0}});
    // A link has the date of its making.
    let without_link = |entries: Vec<Value>| entries.into_iter().filter(|it| it["link"].is_null()).collect::<Vec<_>>();
    let original = without_link(listing(here, "Work:Projekt"));
    assert_eq!(without_link(listing(there, "Work:Backups/Projekt")), original);
    assert_eq!(there.stat("Work:Backups/Projekt"), here.stat("Work:Projekt"));
    assert_eq!(there.names("Work:Backups/Projekt/link"), there.names("SYS:C"));

    here.call("peer_copy", copy("Work:Backups/Projekt", "RAM:back", "from_peer"));
    assert_eq!(without_link(listing(here, "RAM:back")), original);
    assert!(here.read("RAM:back/large") == large && here.read("RAM:back/src/7.c") == noise(7, 30_000));

    assert_has!(here.call("peer_copy", push.clone())["copied"], {"files": 0, "unchanged": 15, "bytes_sent": 0});
    here.write("Work:Projekt/src/3.c", "new");
    here.shell("Filenote Work:Projekt/empty nichts");
    assert_has!(here.call("peer_copy", push.clone())["copied"], {"files": 1, "unchanged": 14, "bytes_sent": 3});
    assert_eq!(without_link(listing(there, "Work:Backups/Projekt")), without_link(listing(here, "Work:Projekt")));

    here.shell("Delete Work:Projekt/link\nMakeLink Work:Projekt/link SYS:S SOFT FORCE");
    there.shell("Protect Work:Backups/Projekt/empty r");
    here.fails("peer_copy", push).is("protected", "except 1 of the entries");
    assert_eq!(there.names("Work:Backups/Projekt/link"), there.names("SYS:S"));
    assert_ne!(there.stat("Work:Backups/Projekt/empty")["bits"], here.stat("Work:Projekt/empty")["bits"]);

    here.call("peer_copy", copy("Work:Projekt/Größe", "RAM:", "to_peer"));
    assert_eq!(there.stat("RAM:Größe"), here.stat("Work:Projekt/Größe"));
}

fn a_cut_or_broken_off_copy_goes_on_where_it_was(backend: Backend) {
    let Pair { here, there, wire, amiga, attic } = &mut Pair::new(backend);
    let content = noise(2, 2_000_000);
    amiga.put("Work/large", &content);
    for (way, order) in [
        (Way::ToDaemon, copy("Work:large", "Work:copy", "to_peer")),
        (Way::ToHost, copy("Work:copy", "Work:back", "from_peer")),
    ] {
        wire.take_passed(way);
        wire.cut_after(way, 1_500_000);
        let job = here.call("peer_copy", order)["job_id"].take();
        assert!(wire.mend() && wire.take_passed(way).len() < 2_700_000);
        here.await_output(&job, "Trying again");
    }
    assert!(
        fs::read(attic.disk("Work/copy")).unwrap() == content && fs::read(amiga.disk("Work/back")).unwrap() == content
    );

    // A file that some program holds does not stop the rest, after a cut either.
    amiga.put("Work/d/large", &content[..600_000]);
    amiga.put("Work/d/sub/last", "x");
    let holder = here.background("Wait >Work:d/log 600");
    eventually("the log was open", || amiga.disk("Work/d/log").exists());
    wire.cut_after(Way::ToDaemon, 300_000);
    here.fails("peer_copy", copy("Work:d", "Work:d", "to_peer")).is("in_use", "except 1 of the entries");
    assert!(wire.mend() && there.read("Work:d/sub/last") == b"x");
    here.call("exec_kill", json!({"job_id": holder}));

    there.write("Work:old", "precious");
    wire.hold_after(Way::ToDaemon, 1_500_000);
    let mut order = copy("Work:large", "Work:old", "to_peer");
    order["timeout_s"] = 0.into();
    let job = here.call("peer_copy", order)["job_id"].take();
    wire.await_faults();
    eventually("the job showed its progress", || {
        here.call("exec_status", json!({"job_id": job}))["progress"]["done_bytes"].as_u64() > Some(1_000_000)
    });
    here.call("exec_kill", json!({"job_id": job}));
    here.await_output(&job, "was sent a break");
    wire.cut_now();
    wire.release();
    assert_eq!(there.read("Work:old"), b"precious");
    let mut copied = Value::Null;
    eventually("the peer let go of the file", || {
        here.attempt("peer_copy", copy("Work:large", "Work:old", "to_peer")).map(|it| copied = it).is_ok()
    });
    assert!(copied["copied"]["bytes_sent"].as_u64().unwrap() < 1_000_000, "{copied}");
    assert!(fs::read(attic.disk("Work/old")).unwrap() == content);
}

fn a_copy_loses_nothing_and_says_what_it_left(backend: Backend) {
    let Pair { here, there, amiga, attic, .. } = &mut Pair::new(backend);
    for name in ["fine", "locked", "clash", "linked/file"] {
        amiga.put(&format!("Work/d/{name}"), "new!");
    }
    attic.put("Work/d/clash/kept", "old");
    attic.put("Work/d/locked", "old");
    there.shell("Protect Work:d/locked r\nMakeDir Work:outside\nMakeLink Work:d/linked Work:outside SOFT FORCE");
    let mut order = copy("Work:d", "Work:d", "to_peer");
    here.fails("peer_copy", order.clone()).is("exists", "except 3 of the entries");
    assert_eq!(
        ["fine", "locked", "clash/kept"].map(|it| there.read(&format!("Work:d/{it}"))),
        [&b"new!"[..], b"old", b"old"]
    );
    assert!(there.names("Work:outside").is_empty());
    order["force"] = true.into();
    here.fails("peer_copy", order).is("exists", "except 2 of the entries");
    assert_eq!(there.read("Work:d/locked"), b"new!");

    // Neither machine's keys travel, and no gate can be opened.
    assert_has!(here.call("peer_copy", copy("SYS:System/MCPd", "RAM:theirs", "from_peer"))["copied"], {"left_out": 1});
    here.fails("peer_copy", copy("SYS:System/MCPd/Config/Peers", "RAM:", "to_peer")).is("denied", "keys");
    here.fails("peer_copy", copy("Work:d/fine", "SYS:System/MCPd/ENABLE-INPUT", "from_peer")).is("denied", "gates");

    here.fails("peer_copy", copy("Work:none", "RAM:", "from_peer")).is("not_found", "Work:none");
    here.fails("peer_copy", copy("Work:d", "Work:d/fine", "to_peer")).is("exists", "is a file");
    here.fails("peer_copy", json!({"source": "a:", "dest": "b:"})).is("invalid_params", "either");
    let (_dead, dead) = dead_port();
    add_peer(here, "attic", dead, json!({"key": KEY.reveal()}));
    here.fails("peer_copy", copy("Work:d", "RAM:", "to_peer")).is("unreachable", "Cannot reach attic at 127.0.0.1");
    add_peer(here, "attic", attic.port, json!({"key": protocol::SecretKey::new([8; 16]).reveal()}));
    here.fails("peer_copy", copy("Work:d", "RAM:", "to_peer"))
        .is("denied", "On attic: This Amiga does not know the key");
}

fn a_copy_goes_by_content_and_fits_a_nearly_full_disk(backend: Backend) {
    let Pair { here, there, amiga, .. } = &mut Pair::of(connected(backend), crate::files::trees::nearly_full(backend));
    for number in 0..20 {
        amiga.put(&format!("Work/full/{number}"), noise(100 + number, 40_000));
        for client in [&mut *here, &mut *there] {
            client.call("fs_set_date", json!({"path": format!("Work:full/{number}"), "date": "2001-02-03"}));
        }
    }
    assert_has!(here.call("peer_copy", copy("Work:full/0", "Work:full/", "to_peer"))["copied"], {"files": 1});
    let copied = here.call("peer_copy", copy("Work:full", "Work:full", "to_peer"));
    assert_has!(copied["copied"], {"files": 19, "unchanged": 1});
    assert!((0..20).all(|number| there.read(&format!("Work:full/{number}")) == noise(100 + number, 40_000)));
}

fn a_copy_into_itself_is_refused_through_a_peer(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    add_peer(&mut client, "attic", amiga.port, json!({"key": KEY.reveal()}));
    amiga.put("Work/d/file", "text");
    for (source, dest) in [("Work:d", "DH1:d/inner"), ("Work:d", "Work:D"), ("Work:d/file", "Work:d/")] {
        for direction in ["to_peer", "from_peer"] {
            client.fails("peer_copy", copy(source, dest, direction)).is("invalid_params", "into itself");
        }
    }
    assert_has!(client.call("peer_copy", copy("Work:d", "Work:e", "to_peer"))["copied"], {"files": 1});
    assert_eq!(client.names("Work:"), ["d", "d/file", "e", "e/file"]);
}

run_on!(slow: a_copy_goes_128_drawers_deep);

fn a_copy_goes_128_drawers_deep(backend: Backend) {
    let Pair { here, amiga, attic, .. } = &mut Pair::new(backend);
    let path = format!("{}last", "d/".repeat(128));
    amiga.put(&format!("Work/top/d/{path}"), "text");
    here.call("peer_copy", copy("Work:top/d", "Work:whole", "to_peer"));
    assert!(attic.disk("Work/whole").join(path).exists());
    assert!(here.fails("peer_copy", copy("Work:top", "Work:cut", "to_peer")).text.contains("128 drawers deep"));
}

run_on!(sweep: a_copy_names_a_hundred_problems_and_counts_the_rest);

fn a_copy_names_a_hundred_problems_and_counts_the_rest(backend: Backend) {
    let Pair { here, amiga, attic, .. } = &mut Pair::new(backend);
    for count in [100, 101] {
        for number in 0..count {
            amiga.put(&format!("Work/d/clash{number}"), "new");
            attic.put(&format!("Work/d/clash{number}/kept"), "old");
        }
        here.fails("peer_copy", copy("Work:d", "Work:d", "to_peer")).is("exists", &format!("except {count} of"));
        let job = here.call("exec_list", json!({}))["jobs"][0]["job_id"].take();
        let said = here.call("exec_output", json!({"job_id": job}))["output"].take();
        let named = said.as_str().unwrap().lines().filter(|line| line.contains("clash") && !line.contains("except"));
        assert_eq!(named.count(), 100, "{said}");
    }
}

run_on!(slow: a_copy_connects_again_ten_times);

fn a_copy_connects_again_ten_times(backend: Backend) {
    let Pair { here, amiga, wire, .. } = &mut Pair::new(backend);
    amiga.put("Work/large", noise(5, 1 << 20));
    wire.hold_after(Way::ToDaemon, 200_000);
    let mut order = copy("Work:large", "Work:large", "to_peer");
    order["timeout_s"] = 0.into();
    let job = json!({"job_id": here.call("peer_copy", order)["job_id"], "wait_s": 110});
    wire.await_faults();
    wire.lead_to(0);
    wire.cut_now();
    assert_has!(here.call("exec_status", job.clone()), {"state": "exited"});
    let said = here.call("exec_output", json!({"job_id": job["job_id"]}))["output"].to_string();
    assert_eq!(said.matches("Trying again").count(), 10, "{said}");
}

fn a_copy_to_another_character_set_keeps_the_bytes(backend: Backend) {
    let polish = Amiga::new(backend);
    polish.put("machine.toml", "charset = 'ISO-8859-2'");
    let Pair { here, there, amiga, .. } = &mut Pair::of(polish.connect(), connected(backend));
    amiga.put("Work/from/¿aba/³±ka", "small");
    amiga.put("Work/from/¿uk", noise(1, 300_000));
    here.call("fs_set_comment", json!({"path": "Work:from/żuk", "comment": "żółw"}));
    for (files, unchanged) in [(2, 0), (0, 2)] {
        let done = here.call("peer_copy", copy("Work:from", "Work:to", "to_peer"));
        assert_has!(done["copied"], {"files": files, "unchanged": unchanged});
    }
    assert_eq!(there.read("Work:to/¿aba/³±ka"), b"small");
    here.call("peer_copy", copy("Work:to/¿uk", "RAM:", "from_peer"));
    assert_has!(here.stat("RAM:żuk"), {"comment": "żółw", "size": 300_000});
}
