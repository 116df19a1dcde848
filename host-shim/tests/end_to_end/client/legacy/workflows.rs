//! Mirrors and `dev_run` without a key.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::original::{Original, VERSIONS};
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, contents, host, noise};
use crate::shim::command_line::run;

fn put(folder: &Path, file: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
    fs::write(folder.join(file), content).unwrap();
}

/// Every file below a folder, by its path in there, with its content.
fn files_in(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    contents(folder).into_iter().map(|(path, content)| (path.strip_prefix(folder).unwrap().into(), content)).collect()
}

fn request(local: &Path, remote: &str, mut more: Value) -> Value {
    more["local_path"] = json!(local);
    more["remote_path"] = json!(remote);
    more
}

#[test]
fn a_mirror_sends_only_what_differs_in_every_version() {
    for version in VERSIONS {
        let (original, mut client) = Original::start(version, &[]);
        let (tree, there) = (original.local("tree"), original.disk("Work/a/tree"));
        put(&tree, "tool", b"\x7fELF");
        put(&tree, "empty", "");
        put(&tree, "données/(1)/large", noise(1, 200_000));
        put(&tree, "données/text", "one");
        let mirror = |more| request(&tree, "Work:a/tree", more);

        assert_has!(client.call("fs_mirror", mirror(json!({"dry_run": true}))), {"copied_count": 4});
        assert!(!original.disk("Work/a").exists());
        assert_has!(client.call("fs_mirror", mirror(json!({}))), {"ok": true, "copied_count": 4});
        assert!(files_in(&tree) == files_in(&there));
        assert_eq!(client.shell("List Work:a/tree/tool LFORMAT %A"), "----rwed\n");
        let methods = original.methods_during(|| {
            assert_has!(client.call("fs_mirror", mirror(json!({}))), {"unchanged_count": 4, "updated": []});
        });
        assert!(["read", "stream", "write", "protect"].iter().all(|word| !methods.contains(word)), "{methods}");

        put(&tree, "données/text", "two");
        put(&tree, "données/(1)/large", noise(2, 200_000));
        fs::rename(tree.join("tool"), tree.join("Tool")).unwrap();
        put(&tree, "main.o", "here");
        put(&there, "other.o", "there");
        put(&there, "old/file", "");
        let mirrored = client.call("fs_mirror", mirror(json!({"exclude": ["*.o"], "delete": true, "confirm": true})));
        assert_has!(mirrored, {"ok": true, "copied_count": 2, "updated": ["Tool"], "deleted": ["old", "old/file"]});
        fs::remove_file(tree.join("main.o")).unwrap();
        fs::remove_file(there.join("other.o")).unwrap();
        assert!(files_in(&tree) == files_in(&there));
    }
}

#[test]
fn a_backup_and_its_restore_keep_bits_comments_and_dates() {
    for version in ["1.2", "2.4"] {
        let (original, mut client) = Original::start(version, &[]);
        put(&original.disk("Work/tree"), "s/script", "Echo");
        put(&original.disk("Work/tree"), "large", noise(1, 200_000));
        client.shell("Filenote Work:tree/s/script \"a/note\"\nFilenote Work:tree/s drawer");
        client.shell("SetDate Work:tree/s/script 29-Feb-96 13:05:07\nProtect Work:tree/s/script sar");
        let backup = original.local("backup");
        let back_up = request(&backup, "Work:tree", json!({"direction": "from_amiga"}));
        assert_has!(client.call("fs_mirror", back_up.clone()), {"ok": true, "copied": ["large", "s/script"]});
        assert_has!(client.call("fs_mirror", back_up), {"copied": [], "updated": []});

        assert_has!(client.call("fs_mirror", request(&backup, "Work:copy", json!({}))), {"failed": []});
        assert!(files_in(&original.disk("Work/copy")) == files_in(&original.disk("Work/tree")));
        let listed = client.shell("List Work:copy/s/script LFORMAT \"%A %C\"\nList Work:copy/? LFORMAT %C");
        assert_eq!(listed, "-s-ar--- a/note\ndrawer\n");
        assert_has!(client.stat("Work:copy/s/script"), {"modified_iso": "1996-02-29T13:05:07"});
        assert_has!(client.call("fs_mirror", request(&backup, "Work:copy", json!({}))), {"copied": [], "updated": []});

        put(&backup, "s/script", "Quit");
        assert_has!(client.call("fs_mirror", request(&backup, "Work:copy", json!({}))), {"failed_count": 1});
        let forced = client.call("fs_mirror", request(&backup, "Work:copy", json!({"force": true})));
        assert_has!(forced, {"ok": true, "copied": ["s/script"]});
        assert_eq!(client.names("Work:copy/s"), ["script"]);

        let single = request(&original.local("single"), "Work:copy/s/script", json!({"direction": "from_amiga"}));
        assert_has!(client.call("fs_mirror", single), {"copied": ["script"]});
        assert_eq!(fs::read(original.local("single")).unwrap(), b"Quit");
    }
}

#[test]
fn a_mirror_that_deletes_spares_the_boot_volume_and_the_gates() {
    let (original, mut client) = Original::start("2.4", &[]);
    let tree = original.local("tree");
    put(&tree, "only", "");
    for file in
        ["System/tools/a", "System/tools/b", "Work/other", "Work/tools/a", "Work/tools/ENABLE-INPUT", "RAM/T/tools/a"]
    {
        put(&original.disk(""), file, "");
    }
    let deleting = |remote| request(&tree, remote, json!({"delete": true, "confirm": true}));
    for remote in ["Work:", "SYS:tools", "System:tools", "T:tools"] {
        client.fails("fs_mirror", deleting(remote)).is("invalid_params", "most of");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(original.disk("System/tools"), original.disk("Work/link")).unwrap();
        client.fails("fs_mirror", deleting("Work:link")).is("invalid_params", "most of");
    }
    assert_has!(client.call("fs_mirror", deleting("Work:tools")), {"deleted": ["a"], "skipped_count": 1});
}

#[cfg(unix)]
#[test]
fn a_mirror_follows_no_link() {
    let (original, mut client) = Original::start("2.4", &[]);
    let (tree, there, outside) = (original.local("tree"), original.disk("Work/tree"), original.disk("Work/outside"));
    put(&outside, "same/precious", "old");
    put(&outside, "file", "old");
    put(&there, "own", "");
    for (link, target) in [("same", "same"), ("renamed", "same"), ("file", "file"), ("dangling", "missing")] {
        std::os::unix::fs::symlink(outside.join(target), there.join(link)).unwrap();
    }
    let before = files_in(&outside);
    let backup = request(&original.local("backup"), "Work:tree", json!({"direction": "from_amiga"}));
    let backed_up = client.call("fs_mirror", backup);
    assert_has!(backed_up, {"ok": true, "copied": ["file", "own"], "skipped_count": 3});
    assert!(backed_up["skipped"].to_string().contains("It is a link"), "{backed_up}");

    put(&tree, "same/precious", "new");
    put(&tree, "file", "new");
    assert_has!(client.call("fs_mirror", request(&tree, "Work:tree", json!({}))), {"copied": [], "failed_count": 2});
    fs::remove_dir_all(tree.join("same")).unwrap();
    fs::rename(tree.join("file"), tree.join("own")).unwrap();
    let deleting = request(&tree, "Work:tree", json!({"delete": true, "confirm": true}));
    assert_has!(client.call("fs_mirror", deleting), {"deleted": ["file"], "skipped_count": 3});
    assert!(files_in(&outside) == before);
}

#[cfg(unix)]
#[test]
fn a_mirror_follows_no_link_into_a_copy_of_its_tree() {
    let (original, mut client) = Original::start("2.4", &[]);
    let (tree, there, copy) = (original.local("tree"), original.disk("Work/v2/src"), original.disk("Work/v1/src"));
    put(&tree, "own", "");
    put(&there, "own", "");
    put(&copy, "lib/precious", "old");
    std::os::unix::fs::symlink(copy.join("lib"), there.join("lib")).unwrap();
    client.shell("SetDate Work:v1/src 29-Feb-96 13:05:07\nSetDate Work:v2/src 29-Feb-96 13:05:07");
    let deleting = request(&tree, "Work:v2/src", json!({"delete": true, "confirm": true}));
    assert_has!(client.call("fs_mirror", deleting), {"deleted": [], "skipped_count": 1});
    assert!(copy.join("lib/precious").exists());
}

#[test]
fn a_mirror_leaves_the_later_drawers_of_a_multi_assign_alone() {
    let (original, mut client) = Original::start("2.4", &[]);
    let tree = original.local("tree");
    put(&tree, "later", "new");
    put(&original.disk("System"), "Libs/first", "old");
    put(&original.disk("System"), "Classes/later", "old");
    assert_has!(client.call("fs_mirror", request(&tree, "LIBS:", json!({}))), {"copied": [], "failed_count": 1});
    assert_eq!(fs::read(original.disk("System/Classes/later")).unwrap(), b"old");
}

#[test]
fn a_mirror_outlasts_a_cut_and_reports_damage() {
    let (original, mut client) = Original::start("2.4", &[]);
    let (tree, there) = (original.local("tree"), original.disk("Work/tree"));
    let faults =
        ["write cut-after", "stream_put cut-midway", "rename cut-after", "rename cut-before 1", "list cut-after"];
    for (fault, seed) in faults.into_iter().zip(1..) {
        put(&tree, "large", noise(seed, 100_000));
        put(&tree, "small", noise(seed, 100));
        original.arm(&format!("fs.{fault}"));
        assert_has!(client.call("fs_mirror", request(&tree, "Work:tree", json!({}))), {"ok": true});
        assert!(files_in(&tree) == files_in(&there) && !original.disk("fault").exists(), "{fault}");
    }

    let before = files_in(&there);
    put(&tree, "large", noise(9, 100_000));
    original.arm("fs.stream_put corrupt");
    assert_has!(client.call("fs_mirror", request(&tree, "Work:tree", json!({}))), {"copied": [], "failed_count": 1});
    assert!(files_in(&there) == before);
    original.arm("fs.stream_get corrupt");
    let backup = request(&original.local("backup"), "Work:tree", json!({"direction": "from_amiga"}));
    assert_has!(client.call("fs_mirror", backup), {"copied": ["small"], "failed_count": 1});
    assert!(!original.local("backup/large").exists());
}

#[test]
fn a_build_runs_in_every_version() {
    for version in VERSIONS {
        let (original, mut client) = Original::start(version, &[]);
        let build = original.local("my build");
        put(&build, "check", "Type data/words\n");
        put(&build, "data/words", "one");
        put(&build, "stale", "");
        let dev_run = |mut more: Value| {
            more["local_path"] = json!(build);
            more["program"] = json!("check");
            more
        };
        let leaked_bytes = (version >= "2.0").then_some(0);
        let ran = client.call("dev_run", dev_run(json!({"flush": ["absent.library"]})));
        assert_has!(ran, {"outcome": "passed", "output": "one", "copied_count": 3, "leaked_bytes": leaked_bytes});
        assert_has!(ran["flushed"][0], {"state": "not_loaded"});

        put(&build, "data/words", "two");
        fs::remove_file(build.join("stale")).unwrap();
        let ran = client.call("dev_run", dev_run(json!({})));
        assert_has!(ran, {"output": "two", "copied": ["data/words"], "removed": ["stale"], "notes": []});
        client.fails("dev_run", dev_run(json!({"flush": ["timer.device"]}))).is("in_use", "open 40 times");
        client.fails("dev_run", dev_run(json!({"stdin": "text"}))).is("not_capable", "`stdin`");

        put(&build, "check", "Crash\n");
        let ran = client.call("dev_run", dev_run(json!({})));
        assert_has!(ran, {"outcome": "failed", "exit_code": 20, "crash": null});
        assert!(ran["notes"].to_string().contains("a crash is not reported"), "{ran}");

        put(&build, "check", "Echo watched\nQuit 7\n");
        let mut watch = host();
        watch.arg("--config").arg(original.setup.path()).args(["watch", "--once", "--program", "check"]).arg(&build);
        let (code, output, errors) = run(&mut watch);
        assert!(code == 7 && output.contains("Sent 1 of 2 files") && output.contains("watched\n"), "{output}{errors}");

        put(&build, "check", "Wait 600\n");
        let late = client
            .call("dev_run", dev_run(json!({"time_limit_s": 0.1, "timeout_s": if version < "2.0" { 0 } else { 100 }})));
        assert_has!(late, {"outcome": if version < "2.0" { "running" } else { "timed_out" }});
    }
}

#[test]
fn a_build_runs_on_our_daemon_once_its_old_library_has_gone() {
    let mut amiga = Amiga::new(Backend::Simulator);
    amiga.put("machine.toml", "[loaded]\n'idle.library' = 0");
    amiga.pair();
    amiga.start_with("--port any --discovery-port off --enable-legacy");
    let (build, mut client) = (amiga.local("build"), Client::with_config(&amiga.config(amiga.port, "")));
    put(&build, "libs/idle.library", "new");
    for (word, state) in [("one", "removed"), ("two", "not_loaded")] {
        put(&build, "check", format!("Echo {word}\n"));
        let ran = client.call("dev_run", json!({"local_path": build, "program": "check"}));
        assert_has!(ran, {"outcome": "passed", "output": format!("{word}\n")});
        assert_has!(ran["flushed"][0], {"name": "idle.library", "state": state});
    }
}
