//! Power cuts, short memory and large transfers, which need os4run.

use std::fs;

use serde_json::{Value, json};

use super::powerpc::install;
use crate::assert_has;
use crate::rig::{Amiga, Backend, KEY, eventually, noise};

run_on!(powerpc:
    a_large_round_trip_takes_little_memory_and_lets_small_calls_pass,
    a_power_cut_while_pairing_keeps_the_old_keys,
    short_memory_answers_busy,
);
run_on!(powerpc sweep: a_power_cut_leaves_a_file_wholly_old_or_wholly_new);

const POWER_CUT: i32 = 122;

fn a_large_round_trip_takes_little_memory_and_lets_small_calls_pass(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.flags = vec!["--stats".into(), amiga.local("stats").display().to_string()];
    let (mut amiga, _) = amiga.connect();
    let mut client = amiga.client_at(amiga.port, &KEY, "bulk = 'encrypted'");
    let content = noise(14, 64 << 20);
    fs::write(amiga.local("there"), &content).unwrap();
    for (tool, local) in [("fs_upload", "there"), ("fs_download", "back")] {
        let transfer = client.begin(tool, json!({"local_path": amiga.local(local), "remote_path": "Work:big"}));
        client.await_progress(&transfer);
        (0..10).for_each(|_| assert_has!(client.stat("SYS:C"), {"type": "dir"}));
        assert!(!client.has_answered(&transfer));
        assert_has!(client.end(transfer).unwrap(), {"bytes_total": 64 << 20, "resumed_from": 0});
    }
    assert!(fs::read(amiga.local("back")).unwrap() == content);
    amiga.stop();
    let stats: Value = serde_json::from_slice(&fs::read(amiga.local("stats")).unwrap()).unwrap();
    println!("{stats}");
    assert!(stats["peak_memory"].as_u64().unwrap() < 16 << 20, "{stats}");
}

fn cut_power_at(amiga: &mut Amiga, operation: usize, unflushed: &str) {
    amiga.flags = ["--power-cut-at", &operation.to_string(), "--unflushed", unflushed].map(String::from).into();
}

fn a_power_cut_leaves_a_file_wholly_old_or_wholly_new(backend: Backend) {
    let old = noise(15, 1000);
    let (mut amiga, _) = Amiga::new(backend).connect();
    let upload = json!({"local_path": amiga.local("new"), "remote_path": "Work:file", "resume": true});
    let (mut were_new, mut were_resumed, mut were_missing) = (0, 0, 0);
    // A large file's number of writes follows the pace, so its sweep can step over the moment between the renames.
    // A file of one chunk always takes the same steps.
    for (size, unflushed) in [(150_000, "lose"), (150_000, "keep"), (500, "keep")] {
        let new = noise(16, size);
        fs::write(amiga.local("new"), &new).unwrap();
        let stages = (1..100).take_while(|operation| {
            let mut client = amiga.client();
            client.write("Work:file", &old);
            client.call("fs_set_comment", json!({"path": "Work:file", "comment": "mine"}));
            amiga.stop();

            cut_power_at(&mut amiga, *operation, unflushed);
            amiga.start();
            let mut client = amiga.client();
            let call = client.begin("fs_upload", upload.clone());
            eventually("the upload or the power ended", || client.has_answered(&call) || amiga.daemon().has_ended());
            let was_acknowledged = client.has_answered(&call) && client.end(call).is_ok();
            let daemon = amiga.daemon.take().unwrap();
            if !was_acknowledged {
                assert_eq!(daemon.finish().0, POWER_CUT);
                were_missing += usize::from(!amiga.disk("Work/file").exists());
            } else {
                drop(daemon);
            }

            amiga.flags.clear();
            amiga.start();
            let mut client = amiga.client();
            let content = client.read("Work:file");
            assert!(content == new || (content == old && !was_acknowledged), "{unflushed} at {operation}");
            assert_has!(client.stat("Work:file"), {"comment": "mine", "protection": "----rwed"});
            were_new += usize::from(content == new);

            let resumed = client.call("fs_upload", upload.clone());
            let from = resumed["resumed_from"].as_u64().unwrap();
            assert!(from == 0 || resumed["bytes_sent_compressed"] == size as u64 - from, "{resumed}");
            were_resumed += usize::from(content == old && from > 0);
            assert!(client.read("Work:file") == new && client.names("Work:") == ["file"]);
            !was_acknowledged
        });
        assert!((10..99).contains(&stages.count()));
    }
    assert!(were_new > 2 && were_resumed > 2 && were_missing > 0, "{were_new} {were_resumed} {were_missing}");
}

fn a_power_cut_while_pairing_keeps_the_old_keys(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    let stages = (1..100).take_while(|operation| {
        cut_power_at(&mut amiga, *operation, "keep");
        let code = amiga
            .mcpd(&format!("--pair {} --name second", protocol::SecretKey::new([*operation as u8 + 1; 16]).reveal()))
            .0;
        amiga.flags.clear();
        assert!(amiga.mcpd("--keys").1.contains("key1 full"), "at {operation}");
        code == POWER_CUT
    });
    assert!((8..99).contains(&stages.count()));
}

fn short_memory_answers_busy(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.flags = ["--memory", "32"].map(String::from).into();
    let (amiga, mut client) = amiga.connect();
    install(&mut client, "hog");
    amiga.put("Work/text", "x".repeat(1 << 20));
    (0..5000).for_each(|number| amiga.put(&format!("Work/many/{number}"), ""));
    let printed = client.call("exec_cmd", json!({"command": "Type Work:text", "max_bytes": 0}))["job_id"].take();
    let greedy = [
        ("fs_write", json!({"path": "Work:text", "content_b64": "eA=="})),
        ("fs_read", json!({"path": "Work:text"})),
        ("exec_cmd", json!({"command": "Echo"})),
        ("exec_output", json!({"job_id": printed, "max_bytes": 1 << 20})),
        ("fs_list", json!({"path": "Work:many", "limit": 5000})),
    ];
    for left_kib in [300, 16] {
        let hog = client.background(&format!("hog {left_kib}"));
        client.await_output(&hog, "held");
        greedy.iter().for_each(|(tool, call)| client.fails(tool, call.clone()).is("busy", "memory"));
        // What it takes to get out of it still works, also for a new host.
        assert_has!(amiga.client().call("exec_kill", json!({"job_id": hog, "wait_s": 100})), {"exited": true});
    }
    assert_has!(client.stat("Work:text"), {"size": 1 << 20});
    greedy.into_iter().for_each(|(tool, call)| _ = client.call(tool, call));
}
