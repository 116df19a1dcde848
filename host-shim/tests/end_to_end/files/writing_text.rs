//! `fs_write` with text, appending, and writes that depend on what was read.

use std::fs;

use serde_json::json;

use crate::assert_has;
use crate::rig::{Backend, connected, host};
use crate::shim::command_line::run;

run_on!(files everything: text_becomes_the_amigas_own, appending_and_editing_follow_the_file, a_write_can_depend_on_the_version_that_was_read);

fn text_becomes_the_amigas_own(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let path = "Work:a/b/notes";
    client.fails("fs_write", json!({"path": path, "text": "x"})).is("not_found", "parents: true");
    client.call("fs_write", json!({"path": path, "text": "\u{feff}Gro\u{308}ße\r\n", "parents": true, "append": true}));
    assert_has!(client.call("fs_write", json!({"path": path, "text": "é\n", "append": true})), {"size": 8});
    assert_eq!(client.read(path), b"Gr\xf6\xdfe\n\xe9\n");
    client.fails("fs_write", json!({"path": path, "text": "5 €"})).is("invalid_params", "encoding: \"utf-8\"");
    client.fails("fs_write", json!({"path": path})).is("invalid_params", "Give either");
    client.fails("fs_write", json!({"path": path, "text": "a", "content_b64": "Yg=="})).is("invalid_params", "either");
    client.shell("Protect Work:a/b/notes rd");
    client.fails("fs_write", json!({"path": path, "text": "x", "append": true})).is("protected", "w bit");
    assert_eq!(client.read(path).len(), 8);

    client.call("fs_write", json!({"path": "Work:source", "text": "5 €\n", "encoding": "UTF-8"}));
    client.call("fs_write", json!({"path": "Work:source", "text": "é\n", "append": true}));
    assert_eq!(fs::read_to_string(amiga.disk("Work/source")).unwrap(), "5 €\né\n");
    assert_has!(client.call("fs_write", json!({"path": "Work:long", "text": "x".repeat(200_000)})), {"size": 200_000});
    assert_has!(client.call("fs_write", json!({"path": "Work:long", "text": ""})), {"size": 0});
}

fn a_write_can_depend_on_the_version_that_was_read(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    for padding in [0, 300_000] {
        let (path, content) = ("Work:file", |word: &str| format!("{word}\n{}", " ".repeat(padding)));
        client.write(path, content("one"));
        let read = client.call("fs_read_text", json!({"path": path, "lines": 1}))["version"].take();
        let edit = json!({"path": path, "old_text": "one", "new_text": "two", "if_version": read});
        let edited = client.call("fs_edit", edit)["version"].take();
        for append in [false, true] {
            let stale = json!({"path": path, "text": "lost", "append": append, "if_version": read});
            client.fails("fs_write", stale).is("mismatch", "Read it again");
        }
        assert!(fs::read_to_string(amiga.disk("Work/file")).unwrap() == content("two"));
        client.call("fs_write", json!({"path": path, "text": content("three"), "if_version": edited}));

        let hash = client.call("fs_hash", json!({"path": path, "algo": "xxh64"}))["hash"].take();
        let write = json!({"path": path, "text": content("other"), "if_version": hash});
        client.call("fs_write", write.clone());
        client.fails("fs_write", write).is("mismatch", "Nothing was written");
    }
    let hash = client.call("fs_hash", json!({"path": "Work:file"}))["hash"].take();
    let write = json!({"path": "Work:file", "text": "four", "if_version": hash});
    client.call("fs_write", write.clone());
    client.fails("fs_write", write.clone()).is("mismatch", "Nothing was written");
    client.call("fs_delete", json!({"path": "Work:file"}));
    client.fails("fs_write", write).is("mismatch", "Nothing was written");
}

#[test]
fn put_warns_of_a_script_with_crlf() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str| run(host().args(["--sim", "put"]).arg(folder.path().join(name)).arg("RAM:"));
    fs::create_dir(folder.path().join("s")).unwrap();
    for (name, content, warns) in [
        ("User-Startup", "Echo a\r\n", true),
        ("s/a.rexx", "/* */\r\n", true),
        ("clean", "Echo a\n", false),
        ("main.c", "int a;\r\n", false),
        ("program", "\x7fELF\0\r\n", false),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
        let (code, _, errors) = put(name);
        assert!(code == 0 && errors.contains("CRLF") == warns, "{name}: {errors}");
    }
    assert!(put("s").2.contains("a.rexx has CRLF"));
}

fn appending_and_editing_follow_the_file(backend: Backend) {
    let amiga = crate::rig::Amiga::new(backend);
    amiga.put("machine.toml", "[volumes.Work]\ncapacity = 300_000");
    let (_amiga, mut client) = amiga.connect();
    let log = "ascii\n".repeat(15_000) + "é\n";
    client.write("Work:log", &log);
    client.call("fs_write", json!({"path": "Work:log", "text": "ü\n", "append": true, "if_version": "null"}));
    let append = |bytes: usize| json!({"path": "Work:log", "text": "x".repeat(bytes), "append": true});
    client.fails("fs_write", append(300_000)).is("disk_full", "");
    assert_eq!(client.read("Work:log"), (log + "ü\n").as_bytes());
    client.fails("fs_write", append(210_000)).is("disk_full", "209994 bytes were appended");

    client.write("RAM:script", "one\n");
    client.call("fs_edit", json!({"path": "RAM:script", "old_text": "one\r\n", "new_text": "one\r\ntwo\r\n"}));
    assert_eq!(client.read("RAM:script"), b"one\ntwo\n");
    client.fails("fs_write", json!({"path": "RAM:a/../b", "text": "", "parents": true})).is("not_found", "no . or ..");
}

run_on!(everything: the_whole_file_decides_the_encoding_of_appended_text);

fn the_whole_file_decides_the_encoding_of_appended_text(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    // What follows this lies across two of the daemon's blocks.
    let ascii = "a\n".repeat(128 << 10);
    let (start, end) = (&ascii.as_bytes()[1..], ascii.as_bytes());
    let (utf8, latin1): (&[u8], &[u8]) = ("é".as_bytes(), b"\xe9");
    for (content, appended) in [
        ([start, utf8, end].concat(), utf8),
        ([start, latin1, end].concat(), latin1),
        ([utf8, start, latin1].concat(), latin1),
        ([start, end].concat(), latin1),
    ] {
        client.write("Work:log", &content);
        client.call("fs_write", json!({"path": "Work:log", "text": "é", "append": true}));
        assert_eq!(&client.read("Work:log")[content.len()..], appended);
    }
    client.shell("Protect Work:log wd");
    client.fails("fs_write", json!({"path": "Work:log", "text": "é"})).is("protected", "Pass encoding");
    client.call("fs_write", json!({"path": "Work:log", "text": "é", "encoding": "system"}));
}
