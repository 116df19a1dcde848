//! Our host and a stand-in for the original's daemon, with the faults of each version.

use std::fs;

use data_encoding::BASE64;
use serde_json::{Value, json};

use super::original::{Original, VERSIONS};
use crate::assert_has;
use crate::rig::{Client, Picture, Setup, contents, eventually, host, noise};
use crate::shim::command_line::run;

const UPGRADE: &str = "amiga-fleet-mcp upgrade";

#[test]
fn files_work_in_every_version() {
    for version in VERSIONS {
        let (original, mut client) = Original::start(version, &[]);
        client.call("fs_makedir", json!({"path": "Work:français/a b/", "parents": true}));
        for name in ["é", "Ã©", "#?", "empty"] {
            let path = format!("Work:français/a b/{name}");
            let content = if name == "empty" { "" } else { name };
            client.write(&path, "older and longer");
            assert_has!(client.write(&path, content), {"size": content.len(), "protection": "----rw-d"});
            assert_eq!(client.read(&path), content.as_bytes());
            assert_eq!(fs::read(original.disk(&format!("Work/français/a b/{name}"))).unwrap(), content.as_bytes());
        }
        assert_eq!(client.names("Work:français"), ["a b", "a b/#?", "a b/empty", "a b/Ã©", "a b/é"]);
        let page = client.call("fs_list", json!({"path": "Work:français/a b", "limit": 3}));
        assert_has!(page, {"truncated": true, "next_offset": 3});
        assert!(client.stat("work:FRANçAIS/a b/é")["modified_iso"].as_str().unwrap().starts_with("20"));
        let chunk = json!({"path": "Work:français/a b/é", "offset": 1, "content_b64": BASE64.encode(b"xy")});
        assert_has!(client.call("fs_write_chunk", chunk), {"total_so_far": 3});
        assert_has!(client.call("fs_read", json!({"path": "Work:français/a b/é", "offset": 1})), {"content_b64": "eHk="});

        assert_has!(client.call("fs_copy", json!({"src": "Work:français", "dst": "Work:copy"})), {"files": 4});
        assert_eq!(client.names("Work:copy"), client.names("Work:français"));
        client.call("fs_rename", json!({"src": "Work:copy/a b/é", "dst": "Work:moved"}));
        client.fails("fs_copy", json!({"src": "Work:copy/a b/#?", "dst": "RAM:"})).is("not_capable", UPGRADE);
        client.call("fs_delete", json!({"path": "Work:copy/a b/#?", "recursive": true}));
        #[cfg(unix)]
        std::os::unix::fs::symlink(original.disk("Work/français"), original.disk("Work/copy/link")).unwrap();
        assert_has!(client.call("fs_delete", json!({"path": "Work:copy", "recursive": true})), {"deleted": 5});
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(original.disk("Work/moved"), original.disk("RAM/moved")).unwrap();
            client.fails("fs_write", json!({"path": "RAM:moved", "text": "new"})).is("not_capable", "is a link");
            assert!(original.disk("RAM/moved").is_symlink());
        }
        assert_eq!(client.names("Work:français").len(), 5);

        client.call("fs_protect", json!({"path": "Work:moved", "bits": 1}));
        let before = contents(&original.disk("Work"));
        for (tool, path, code) in [
            ("fs_write", "Work:moved", "protected"),
            ("fs_write", "Work:nowhere/file", "not_found"),
            ("fs_write", "Work:français", "invalid_params"),
            ("fs_write", "Work:5€", "invalid_params"),
            ("fs_write", "Work:/up", "invalid_params"),
            ("fs_write", "SYS:System/MCPd/enable-input", "denied"),
            ("fs_delete", "Work:français", "failed"),
            ("fs_delete", "Work:", "invalid_params"),
            ("fs_read", "Work:missing", "not_found"),
            ("fs_read", "Work:français", "invalid_params"),
            ("fs_read_text", "Work:moved", "not_capable"),
        ] {
            let mut arguments = json!({"path": path});
            if tool == "fs_write" {
                arguments["content_b64"] = "AAAA".into();
            }
            let failure = client.fails(tool, arguments);
            assert!(failure.data["code"] == code && !failure.text.contains(".fleet-"), "{version} {path}: {failure:?}");
        }
        assert!(contents(&original.disk("Work")) == before);
        client.write("PIPE:x", "through");
        assert_eq!(fs::read(original.disk("pipe.bin")).unwrap(), b"through");
    }
}

#[test]
fn a_file_larger_than_a_frame_goes_there_and_back() {
    let content = [noise(1, 3 << 20), vec![0; 30 << 20]].concat();
    for (version, asked, transfer, up_check, down_check) in [
        ("1.2", "auto", "chunked", "sha256", "sha256"),
        ("2.3", "auto", "stream", "sha256", "sha256"),
        ("2.4", "auto", "stream", "crc32", "crc32"),
        ("2.5", "chunked", "chunked", "sha256", "sha256"),
    ] {
        let (original, mut client) = Original::start(version, &[]);
        let (here, back) = (original.local("here"), original.local("back"));
        fs::write(&here, &content).unwrap();
        let up = client.call("fs_upload", json!({"local_path": here, "remote_path": "Work:", "transfer": asked}));
        assert_has!(up, {"transfer": transfer, "integrity": up_check, "crc32_verified": up_check == "crc32"});
        assert_eq!(up["compressed_chunks"] != 0, transfer == "chunked");
        let down =
            client.call("fs_download", json!({"local_path": back, "remote_path": "Work:here", "transfer": asked}));
        assert_has!(down, {"transfer": transfer, "integrity": down_check});
        assert!(fs::read(back).unwrap() == content && client.names("Work:") == ["here"]);
        assert_eq!(original.calls("fs.sync").is_empty(), version == "1.2");
        client.fails("fs_read", json!({"path": "Work:here"})).is("invalid_params", "fs_download");
    }
}

#[test]
fn a_cut_or_damaged_transfer_loses_nothing() {
    let (original, mut client) = Original::start("2.4", &[]);
    let (content, here, back) = (noise(2, 2_500_000), original.local("here"), original.local("back"));
    fs::write(&here, &content).unwrap();
    let on_disk = || fs::read(original.disk("Work/file")).unwrap();
    let up = |mode| json!({"local_path": here, "remote_path": "Work:file", "transfer": mode});
    for (fault, mode) in [("fs.stream_put corrupt", "auto"), ("fs.write_chunk corrupt 1", "chunked")] {
        client.write("Work:file", "old");
        original.arm(fault);
        client.fails("fs_upload", up(mode)).is("failed", "damaged");
        assert!(on_disk() == b"old" && client.names("Work:") == ["file"]);
    }
    for (fault, mode) in [("fs.stream_put cut-midway", "auto"), ("fs.write_chunk cut-after 1", "chunked")] {
        original.arm(fault);
        assert_ne!(client.call("fs_upload", up(mode))["resumed_from"], 0);
        assert!(on_disk() == content);
    }
    let down = json!({"local_path": back, "remote_path": "Work:file"});
    original.arm("fs.stream_get corrupt");
    client.fails("fs_download", down.clone()).is("failed", "damaged");
    assert!(!back.exists());
    original.arm("fs.stream_get cut-midway");
    assert_has!(client.call("fs_download", down), {"sha256_verified": true});
    assert!(fs::read(back).unwrap() == content);

    // The shell cannot be given this name, so it is swapped by single calls.
    client.call("fs_delete", json!({"path": "Work:file"}));
    for fault in
        ["rename cut-before", "rename cut-after", "rename cut-before 1", "rename cut-after 1", "delete cut-before"]
    {
        client.write("Work:(file)", "old");
        original.arm(&format!("fs.{fault}"));
        client.fails("fs_write", json!({"path": "Work:(file)", "text": "new"})).is("may_have_run", "");
        let content = fs::read_to_string(original.disk("Work/(file)")).unwrap();
        assert!(["old", "new"].contains(&content.as_str()) && client.names("Work:") == ["(file)"], "{fault}");
    }
}

#[test]
fn a_small_upload_takes_few_calls() {
    for (version, volume, flush) in [("2.5", "Work", " fs.sync"), ("2.5", "RAM", ""), ("1.2", "Work", "")] {
        let (original, mut client) = Original::start(version, &[]);
        client.call("sys_uptime", json!({}));
        let mut upload = |name: &str, content: &[u8]| {
            fs::write(original.local(name), content).unwrap();
            let request = json!({"local_path": original.local(name), "remote_path": format!("{volume}:")});
            let methods =
                original.methods_during(|| assert_has!(client.call("fs_upload", request), {"integrity": "adler32"}));
            assert_eq!(fs::read(original.disk(volume).join(name)).unwrap(), content);
            methods
        };
        assert_eq!(upload("data", &noise(1, 64 << 10)), format!("fs.stat fs.write{flush}"));
        assert_eq!(upload("program", b"\x7fELF old"), format!("fs.stat fs.write fs.protect{flush}"));
        assert_eq!(upload("program", b"\x7fELF new"), format!("fs.stat exec.cmd fs.write{flush} exec.cmd{flush}"));
        assert_eq!(client.shell(&format!("List {volume}:program LFORMAT %A")), "----rwed\n");
        assert!(!client.names(&format!("{volume}:")).iter().any(|name| name.starts_with(".fleet-")));
    }
}

#[cfg(unix)]
#[test]
fn a_write_through_a_link_from_ram_to_a_disk_is_flushed() {
    let (original, mut client) = Original::start("2.5", &[]);
    std::os::unix::fs::symlink(original.disk("Work"), original.disk("RAM/link")).unwrap();
    client.write("RAM:link/file", "text");
    assert_eq!(original.calls("fs.sync"), [json!({"path": "RAM:link"})]);
}

#[test]
fn a_swap_by_the_shell_loses_nothing() {
    let (original, mut client) = Original::start("2.4", &[]);
    let on_disk = || fs::read_to_string(original.disk("Work/file")).unwrap();
    let write = json!({"path": "Work:file", "text": "new"});
    for (fault, code, content) in [
        ("fs.write cut-after", "interrupted", "old"),
        ("fs.sync cut-before", "may_have_run", "old"),
        ("exec.cmd cut-before 1", "may_have_run", "old"),
        ("exec.cmd cut-after 1", "may_have_run", "new"),
    ] {
        client.write("Work:file", "old");
        original.arm(fault);
        client.fails("fs_write", write.clone()).is(code, "");
        assert_eq!(on_disk(), content, "{fault}");
    }

    client.write("Work:file", "old");
    original.arm("fs.write vanish");
    client.fails("fs_write", write).is("may_have_run", "temporary file has gone");
    assert_eq!(on_disk(), "old");
}

#[test]
fn what_an_interrupted_swap_has_left_stops_no_write_in_any_shell() {
    for lines in ["until-failure", "all", "first"] {
        let (original, mut client) = Original::start("2.4", &["--script-lines", lines]);
        client.write("Work:file", "older");
        client.write("Work:file", "old");
        let temporary = original.calls("fs.write").pop().unwrap()["path"].as_str().unwrap().replace(':', "/");
        fs::write(original.disk(&temporary.replace(".new", ".old")), "older").unwrap();
        client.write("Work:file", "new");
        assert!(client.read("Work:file") == b"new" && client.names("Work:") == ["file"], "{lines}");
        let has_deleted_by_shell = original.calls("exec.cmd").iter().any(|call| call.to_string().contains("Delete"));
        assert_eq!(has_deleted_by_shell, lines == "until-failure");
    }
}

#[test]
fn a_transfer_is_checked_where_the_daemon_gives_no_crc() {
    let (original, mut client) = Original::start("2.3", &[]);
    let (content, here, back) = (noise(3, 200_000), original.local("here"), original.local("back"));
    fs::write(&here, &content).unwrap();
    original.arm("fs.stream_put cut-midway");
    let resumed = client.call("fs_upload", json!({"local_path": here, "remote_path": "Work:file"}));
    assert!(resumed["resumed_from"] != 0 && resumed["integrity"] == "sha256", "{resumed}");
    assert_eq!(original.calls("fs.read")[0]["offset"], resumed["resumed_from"]);

    original.arm("fs.stream_get corrupt");
    client.fails("fs_download", json!({"local_path": back, "remote_path": "Work:file"})).is("failed", "damaged");
    assert!(!back.exists());
}

#[test]
fn commands_are_jobs_in_every_version() {
    for version in VERSIONS {
        let (original, mut client) = Original::start(version, &[]);
        let ran = client.call("exec_cmd", json!({"command": "Echo", "args": ["é;x", ">RAM:no", "a\"b"]}));
        assert_has!(ran, {"output": "é;x >RAM:no a\"b\n", "exit_code": 0, "truncated": false, "streamed": false, "state": "exited"});
        assert_has!(client.call("exec_output", json!({"job_id": ran["job_id"], "offset": 1, "max_bytes": 2})), {"output": ";x"});
        assert_has!(client.call("exec_cmd", json!({"command": "Spew 640", "max_bytes": 64})), {"truncated": true, "output_bytes": 640});
        assert_has!(client.call("exec_cmd", json!({"command": "Spew 2000000"})), {"truncated": true});
        client.fails("exec_cmd", json!({"command": "Echo", "stdin": "x"})).is("not_capable", "`stdin`");
        client.fails("exec_cmd", json!({"command": "Echo", "cwd": "Work:missing"}));
        client.fails("exec_status", json!({"job_id": 99})).is("not_found", "");

        // A command that goes on holds up no other call.
        let endless = client.background("Wait 600");
        let slow = client.background("Wait 1\nEcho done");
        assert_has!(client.call("exec_status", json!({"job_id": slow, "wait_s": 100})), {"state": "exited", "exit_code": 0});
        assert_has!(client.call("exec_output", json!({"job_id": slow})), {"output": "done\n", "eof": true});
        assert_has!(client.call("exec_list", json!({}))["jobs"][1], {"job_id": endless, "state": "running"});
        match client.attempt("exec_kill", json!({"job_id": endless, "wait_s": 100})) {
            Ok(killed) => {
                assert!(version >= "2.0" && killed["exited"] == true && killed["exit_code"] == 10, "{killed}")
            }
            Err(failure) => assert!(version < "2.0" && failure.text.contains(UPGRADE), "{failure:?}"),
        }

        if version >= "2.0" {
            let job = client.background("Wait 600");
            assert_has!(client.call("exec_stop", json!({"job_id": job, "wait_s": 100})), {"stopped": true});
            assert_has!(original.calls("exec.kill")[1], {"job_id": job, "signal": "d"});
            let late = client.call("exec_cmd", json!({"command": "Wait 600", "time_limit_s": 0.1, "timeout_s": 100}));
            assert_has!(late, {"state": "exited", "time_limit_reached": true});
        } else {
            client.fails("exec_stop", json!({"job_id": endless})).is("not_capable", UPGRADE);
            let mut next_host = original.setup.client();
            next_host.shell("Echo");
            next_host.fails("exec_status", json!({"job_id": ran["job_id"]})).is("not_found", "");
        }

        original.arm("exec.cmd cut-after");
        client.fails("exec_cmd", json!({"command": "Echo once"})).is("may_have_run", "");
        assert_eq!(original.calls("exec.cmd").iter().filter(|call| call["command"] == "Echo once").count(), 1);
        let (code, said, _) = run(host().arg("--config").arg(original.setup.path()).args(["run", "Echo hi\nQuit 5"]));
        assert_eq!((code, said.as_str()), (5, "hi\n"));
        let (_, said, errors) = run(host().arg("--config").arg(original.setup.path()).args(["run", "Spew 2000000"]));
        assert!(said.len() == 2_000_000 || errors.contains("incomplete"), "{errors}");
        let suite = client.call("tests_run_standard_dos_tests", json!({}));
        assert_ne!(suite["passed"], 0, "{suite}");
    }
}

#[test]
fn the_system_is_told_in_our_shapes() {
    for version in VERSIONS {
        let (original, mut client) = Original::start(version, &[]);
        for (tool, field) in [
            ("sys_tasks", "/waiting/0/name"),
            ("sys_libraries", "/libraries/0/version"),
            ("sys_devices", "/devices/0/name"),
            ("sys_ports", "/ports/0/name"),
            ("sys_modules", "/modules/0/base"),
            ("sys_volumes", "/volumes/0/name"),
            ("sys_assigns", "/assigns/0/name"),
            ("sys_version", "/kickstart"),
            ("sys_memory", "/any/total"),
            ("sys_hardware", "/cpu/speed_hz"),
            ("sys_applications", "/applications/0/appID"),
            ("sys_tlb_dump", "/table/0/rpn_36bit_hex"),
            ("sys_lastalert", "/no_alert_recorded"),
            ("sys_debug_ring", "/lines/1"),
            ("wb_screens", "/screens/0/width"),
            ("wb_windows", "/windows/0/screen"),
            ("wb_publicscreens", "/public_screens/0/name"),
            ("wb_frontmost", "/frontmost_screen/width"),
            ("proto_version", "/server"),
            ("fleet_snapshot", "/targets/0/free_ram_mb"),
        ] {
            let result = client.call(tool, json!({}));
            let value = result.pointer(field).unwrap_or(&Value::Null);
            assert!(![json!(null), json!(0), json!(""), json!(false)].contains(value), "{version} {tool}: {result}");
        }
        let applications = client.call("sys_applications", json!({})).to_string();
        assert!(!applications.is_ascii() && !applications.contains('\u{fffd}'), "{applications}");
        assert_has!(client.call("sys_mcu_cmd", json!({"cmd": "t"}))["parsed"], {"cpu_c": 0x30});
        assert_has!(client.call("debug_task_snapshot", json!({"name": "Workbench"})), {"name": "Workbench"});
        client.fails("debug_stacktrace", json!({"name": "nobody"})).is("not_found", "sys_tasks");
        client.fails("sys_read_pa", json!({"pa": 0xf000_0000_u32})).is("invalid_params", "stop the machine");
        for tool in ["sys_pci", "wb_snapshot", "keys_list", "sandbox_last_trap"] {
            client.fails(tool, json!({})).is("not_capable", UPGRADE);
        }
        assert_has!(client.call("fleet_target_status", json!({})), {"state": "ready"});

        let popup = client.attempt("app_notify", json!({"title": "a", "text": "b"}));
        assert_eq!((popup.is_ok(), original.calls("app.notify").len()), (version == "2.5", (version == "2.5").into()));
        client.fails("sys_cold_reboot", json!({})).is("invalid_params", "confirm");
        match client.attempt("sys_cold_reboot", json!({"confirm": true})) {
            Ok(rebooting) => assert!(rebooting["flushed"].as_array().unwrap().contains(&json!("Work")), "{rebooting}"),
            Err(failure) => assert!(version < "2.0" && failure.text.contains("force"), "{failure:?}"),
        }
        assert_eq!(original.calls("sys.cold_reboot").len(), usize::from(version >= "2.0"));
    }
    let (original, mut client) = Original::start("2.4", &["--board", "pegasos2"]);
    client.fails("sys_read_ccsr", json!({"offset": 0})).is("not_capable", "X5000");
    client.fails("sys_mcu_cmd", json!({"cmd": "t"})).is("not_capable", "X5000");
    assert!(original.calls("sys.read_ccsr").is_empty());
    let (_, said, _) =
        run(host().env("HOME", original.local("")).arg("--config").arg(original.setup.path()).arg("--doctor"));
    assert!(said.contains("mcpd/2.4, with no key") && said.contains(UPGRADE), "{said}");
}

#[test]
fn a_crash_is_an_event_however_it_is_delivered() {
    for version in ["2.4", "2.5"] {
        let (original, mut client) = Original::start(version, &[]);
        let waiting = client.begin("events_wait", json!({"topics": ["crash"], "timeout_ms": 100_000}));
        eventually("the wait began", || !original.calls("events.wait").is_empty());
        client.call("exec_cmd", json!({"command": "Crash"}));
        let mut told = client.end(waiting).unwrap()["events"].to_string();
        if !told.contains("crash_hook") {
            told =
                client.call("events_wait", json!({"topics": ["crash"], "timeout_ms": 100_000}))["events"].to_string();
        }
        assert!(
            told.contains(r#""topic":"crash""#) && told.contains("crash_hook") && told.contains("\"pc\""),
            "{told}"
        );
        client.fails("events_wait", json!({"topics": ["window"]})).is("not_capable", UPGRADE);
    }
}

#[test]
fn screenshots_and_input_work_where_the_daemon_has_them() {
    for version in ["1.3", "2.4"] {
        let (original, mut client) = Original::start(version, &["--enable-input"]);
        let whole = client.screenshot(json!({"fit": true, "remote_path": "Work:kept.png"})).1;
        assert_eq!((whole.width, whole.rgb.len(), &whole.rgb[..3]), (640, 640 * 480 * 3, &[255, 0, 0][..]));
        assert!(Picture::decode(&client.read("Work:kept.png")) == whole);
        let part = client.screenshot(json!({"x": 317, "y": 5, "width": 6, "height": 2, "scale": 2})).1;
        assert_eq!(part.rgb, [255, 0, 0, 127, 0, 127, 0, 0, 255]);
        client.fails("wb_screenshot", json!({"window": "Workbench"})).is("not_capable", "`window`");
        assert!(!client.names("T:").iter().any(|name| name.contains("shot")));

        client.fails("input_type", json!({"text": "é"})).is("invalid_params", "confirm");
        assert_has!(client.call("input_type", json!({"text": "é", "confirm": true})), {"text_len": 1});
        assert_has!(client.call("input_key", json!({"chord": "ramiga+q", "confirm": true})), {"keys": ["ramiga", "q"]});
        client.call("input_click", json!({"x": 10, "y": 20, "scale": 2, "left": 100, "top": 0, "confirm": true}));
        assert_has!(original.calls("input.click")[0], {"x": 121, "y": 41});
        client.fails("input_click", json!({"label": "OK", "confirm": true})).is("not_capable", "`label`");
    }
    for (version, flags, reason) in [("1.2", &[][..], "no wb.screenshot"), ("2.3", &["--depth", "8"], "garbage")] {
        let (_original, mut client) = Original::start(version, flags);
        client.fails("wb_screenshot", json!({})).is("not_capable", reason);
    }
    let (_original, mut client) = Original::start("2.4", &["--depth", "8"]);
    assert_eq!(client.screenshot(json!({})).1.width, 640);
    client.fails("input_state", json!({})).is("not_capable", "MCPd-Enable-Input");
}

#[test]
fn many_calls_at_once_a_lost_greeting_and_a_cut_read_all_get_their_answers() {
    let (original, mut client) = Original::start("2.0", &[]);
    original.arm("proto.capabilities swallow");
    client.call("sys_uptime", json!({}));
    original.arm("sys.memory cut-before");
    client.call("sys_memory", json!({}));
    let calls: Vec<_> = (0..40).map(|it| client.begin("exec_cmd", json!({"command": format!("Echo {it}")}))).collect();
    for (call, number) in calls.into_iter().zip(0..) {
        assert_has!(client.end(call).unwrap(), {"output": format!("{number}\n")});
    }
}

#[test]
fn a_host_with_a_key_is_not_talked_down() {
    let (original, _) = Original::start("2.4", &[]);
    let setup = Setup::new("").remote("amiga", original.port, "");
    let mut client = setup.client();
    client.fails("sys_version", json!({})).is("unreachable", "only for a target that has no key");
    assert_ne!(client.call("fleet_target_status", json!({}))["state"], "ready");
    let upgrade = run(host().arg("--config").arg(setup.path()).arg("upgrade").arg(crate::rig::built("amigaos/MCPd")));
    assert_eq!((upgrade.0, fs::read(original.disk("calls.ndjson")).unwrap_or_default()), (1, Vec::new()));
}

#[test]
fn its_jobs_and_the_paths_of_its_copies_are_bounded() {
    let (original, mut client) = Original::start("2.5", &[]);
    let first = json!({"job_id": client.call("exec_cmd", json!({"command": "Echo"}))["job_id"]});
    (1..32).for_each(|_| drop(client.shell("Echo")));
    client.call("exec_output", first.clone());
    client.shell("Echo");
    client.fails("exec_output", first).is("not_found", "");

    let drawer = "d/".repeat(244);
    fs::create_dir_all(original.disk(&format!("Work/{drawer}"))).unwrap();
    client.write(&format!("Work:{drawer}aa"), "text");
    let copy = |name: &str| json!({"src": format!("Work:{drawer}aa"), "dst": format!("Work:{drawer}{name}")});
    client.call("fs_copy", copy("bb"));
    client.fails("fs_copy", copy("ccc")).is("not_capable", "no long name");
}

#[test]
fn a_replaced_file_keeps_its_protection_and_comment() {
    let (original, mut client) = Original::start("2.5", &[]);
    let listed = |client: &mut Client| client.shell("List Work:a?b LFORMAT \"%A %C\"");
    client.write("Work:a$b", "old");
    client.shell("Filenote Work:a$b \"my note\"");
    client.call("fs_protect", json!({"path": "Work:a$b", "bits": 64 + 16 + 2}));
    assert_has!(client.write("Work:a$b", "new"), {"protection": "-s--rw-d"});
    assert_eq!(listed(&mut client), "-s--rw-d my note\n");
    assert_has!(client.write("Work:a$b", b"\x7fELF"), {"protection": "-s--rwed"});

    client.call("fs_protect", json!({"path": "Work:a$b", "bits": 4}));
    client.fails("fs_write", json!({"path": "Work:a$b", "content_b64": ""})).is("protected", "w bit is off");
    assert_eq!(listed(&mut client), "----r-ed my note\n");
    assert_eq!(fs::read(original.disk("Work/a$b")).unwrap(), b"\x7fELF");
}

#[test]
fn a_replaced_file_keeps_a_comment_of_several_lines() {
    let (_original, mut client) = Original::start("2.5", &[]);
    client.write("Work:file", "old");
    client.shell("Filenote Work:file \"one*N----r---/3/file/*\"two**\"");
    client.write("Work:file", "new");
    assert_eq!(client.shell("List Work:file LFORMAT %C"), "one\n----r---/3/file/\"two*\n");
}

#[test]
fn parallel_calls_on_one_file_take_turns_and_a_deep_listing_says_that_it_is_cut() {
    let (_original, mut client) = Original::start("2.5", &[]);
    client.write("Work:file", "text");
    let write = json!({"path": "Work:file", "content_b64": BASE64.encode(b"text")});
    let calls = [("fs_write", write), ("fs_read", json!({"path": "Work:file"}))];
    let pending: Vec<_> = calls.iter().cycle().take(10).map(|(tool, it)| client.begin(tool, it.clone())).collect();
    for call in pending {
        assert_has!(client.end(call).unwrap(), {"size": 4});
    }

    client.call("fs_makedir", json!({"path": format!("Work:deep{}", "/d".repeat(9)), "parents": true}));
    let mut list =
        |max_depth| client.call("fs_list", json!({"path": "Work:deep", "recursive": true, "max_depth": max_depth}));
    assert_has!(list(8), {"truncated": true, "too_deep": 1});
    assert_has!(list(9), {"truncated": false, "too_deep": 0});
}

#[cfg(feature = "powerpc-tests")]
#[test]
fn an_upgrade_waits_for_the_originals_jobs() {
    let (original, mut client) = Original::start("2.4", &[]);
    client.background("Wait 100");
    let (config, daemon) = (original.local("config.toml"), crate::rig::built("amigaos/MCPd"));
    let (code, _, errors) = run(host().arg("--config").arg(config).arg("upgrade").arg(daemon));
    assert!(code == 1 && errors.contains("cannot stop before job"), "{errors}");
}
