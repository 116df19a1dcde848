//! A read-only host changes nothing, by a command or by a read, although its key could.

use std::fs;

use serde_json::json;

use crate::rig::{Backend, Client, KEY, connected, contents, host};

run_on!(everything: a_read_only_host_opens_no_handler);

fn a_read_only_host_opens_no_handler(backend: Backend) {
    let (amiga, mut owner) = connected(backend);
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    let mut reader = Client::spawn(host().arg("--read-only").arg("--config").arg(config)).initialized();
    for path in ["SER:", "PIPE:message"] {
        reader.fails("fs_read", json!({"path": path, "length": 1})).is("denied", "read-only");
        for tool in ["fs_read_text", "fs_hash", "fs_stat"] {
            assert!(reader.fails(tool, json!({"path": path})).text.contains("not a file system"), "{tool}");
        }
    }
    owner.write("RAM:note", "text");
    assert_eq!(reader.read("RAM:note"), b"text");
    // Unlike a read-only key, it may still look at all that a full key sees.
    reader.call("wb_snapshot", json!({"contents": true}));
}

#[test]
fn no_command_gets_around_read_only() {
    let (amiga, _) = connected(Backend::Simulator);
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    fs::create_dir(amiga.local("build")).unwrap();
    fs::write(amiga.local("build/script"), "MakeDir Work:new").unwrap();
    let before = contents(&amiga.local(""));
    for command in [
        "rotate-key",
        "upgrade build/script",
        "put build/script Work:",
        "put build Work:",
        "get S:User-Startup",
        "get S: copy",
        "mirror build Work:build",
        "run MakeDir Work:new",
        "watch --once --program script build",
        "shot",
        "test --dos --junit report.xml",
        r#"call fs_makedir {"path":"Work:new"}"#,
    ] {
        let mut host = host();
        host.current_dir(amiga.local("")).arg("--read-only").arg("--config").arg(&config);
        let ran = host.args(command.split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).replace('_', "-");
        assert!(!ran.status.success() && said.contains("read-only"), "{command}: {said}");
        assert!(!said.contains("Usage:"), "{command}: {said}");
        assert!(contents(&amiga.local("")) == before, "{command} has changed something");
    }
}
