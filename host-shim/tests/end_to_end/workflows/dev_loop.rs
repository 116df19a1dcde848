//! `dev_run` and `watch`, and the crashes that they explain.

use std::fs;
use std::path::PathBuf;

use protocol::SecretKey;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, Setup, eventually, host};
use crate::shim::command_line::{Running, run};

run_on!(everything:
    a_script_runs_once_old_libraries_have_gone,
    watch_runs_the_build_again_when_it_changes,
    a_build_runs_only_its_own_present_files,
    a_build_can_be_named_by_a_relative_path,
    a_run_is_a_job_that_outlasts_its_key_and_reports_before_a_restart,
);

/// An Amiga, a build, and a host whose saved reports no other test sees.
struct Bench {
    client: Client,
    setup: Setup,
    build: PathBuf,
    amiga: Amiga,
}

impl Bench {
    fn new(backend: Backend, machine: &str) -> Self {
        let mut amiga = Amiga::new(backend);
        amiga.put("machine.toml", machine);
        amiga.pair();
        amiga.start();
        let (setup, build) = (Setup::new("").remote("amiga", amiga.port, ""), amiga.local("my build"));
        fs::create_dir_all(build.join("data")).unwrap();
        fs::write(build.join("data/wörter.txt"), "eins zwei").unwrap();
        Self { client: setup.client(), setup, build, amiga }
    }

    fn request(&self, mut more: Value) -> Value {
        more["local_path"] = json!(self.build);
        more["timeout_s"] = more.get("timeout_s").cloned().unwrap_or(json!(100));
        more
    }

    fn run(&mut self, more: Value) -> Value {
        self.client.call("dev_run", self.request(more))
    }

    fn fails(&mut self, more: Value, code: &str, text: &str) {
        self.client.fails("dev_run", self.request(more)).is(code, text);
    }

    fn watch(&self, flags: &str) -> std::process::Command {
        let mut command = host();
        command.arg("--config").arg(self.setup.path()).arg("watch").args(flags.split(' ')).arg(&self.build);
        command
    }
}

fn a_script_runs_once_old_libraries_have_gone(backend: Backend) {
    let mut bench = Bench::new(backend, "[loaded]\n'idle.library' = 0\n'idle.device' = 0\n'busy.library' = 2");
    fs::write(
        bench.build.join("check"),
        ".KEY WORD\nType data/w\u{f6}rter.txt\nEcho <WORD>\n".chars().map(|it| it as u8).collect::<Vec<_>>(),
    )
    .unwrap();
    bench.fails(json!({}), "invalid_params", "no ELF program");
    bench.fails(json!({"program": "chek", "command": "Echo"}), "invalid_params", "not both");
    bench.fails(json!({"program": "chek"}), "invalid_params", "no file");
    bench.fails(json!({"program": "check", "args": ["$x"]}), "invalid_params", "expand");
    bench.fails(json!({"program": "check", "sandbox": "always"}), "invalid_params", "only an ELF");
    bench.fails(json!({"program": "check", "max_bytes": 2 << 20}), "invalid_params", "max_bytes");
    bench.fails(json!({"program": "check", "stack": 1}), "invalid_params", "stack");
    bench.client.fails("fs_stat", json!({"path": "RAM:dev"})).is("not_found", "RAM:dev");

    fs::write(bench.build.join("Idle.library"), "new").unwrap();
    let ran = bench.run(json!({"program": "check", "args": ["drei"], "flush": ["idle.device", "absent.library"]}));
    assert_has!(ran, {"outcome": "passed", "output": "eins zweidrei\n", "copied_count": 3});
    assert!(ran["remote_path"].as_str().unwrap().starts_with("RAM:dev/my build-"), "{ran}");
    assert_eq!(crate::daemon::debugging::each(&ran["flushed"], "state"), json!(["removed", "removed", "not_loaded"]));
    assert!(!bench.client.call("sys_modules", json!({})).to_string().contains("idle"));
    assert_has!(bench.client.call("sys_expunge", json!({"name": "version.library"})), {"state": "refused"});

    fs::write(bench.build.join("busy.library"), "new").unwrap();
    bench.fails(json!({"program": "check"}), "in_use", "open 2 times");
    bench.fails(json!({"program": "check"}), "in_use", "may_stay");
    let ran = bench.run(json!({"command": "Quit 5", "may_stay": ["Busy.library"]}));
    fs::remove_file(bench.build.join("busy.library")).unwrap();
    assert_has!(ran, {"outcome": "failed", "exit_code": 5, "copied": []});
    let ran = bench.run(json!({"command": "Wait 600", "timeout_s": 0}));
    assert_has!(ran, {"outcome": "running", "leaked_bytes": null});
    assert_has!(bench.client.call("exec_kill", json!({"job_id": ran["job_id"], "wait_s": 100})), {"exited": true});
}

fn a_build_runs_only_its_own_present_files(backend: Backend) {
    let mut bench = Bench::new(backend, "");
    let [first, second] = ["a", "b"].map(|project| bench.build.join(project).join("build"));
    for build in [&first, &second] {
        fs::create_dir_all(build).unwrap();
    }
    fs::write(first.join("tool"), "Echo first\nEcho >result made\n").unwrap();
    fs::write(first.join("data"), "").unwrap();
    fs::write(second.join("data"), "").unwrap();
    let mut run_in = |build: &PathBuf, command: &str| {
        bench.client.call("dev_run", json!({"local_path": build, "command": command, "timeout_s": 100}))
    };
    let ran = run_in(&first, "Execute tool");
    assert_has!(ran, {"outcome": "passed", "output": "first\n"});
    assert_has!(run_in(&second, "Execute tool"), {"outcome": "failed"});
    assert_has!(run_in(&second.join("../../a/build"), "Echo"), {"remote_path": ran["remote_path"], "copied": []});

    // What the program has made stays.
    fs::remove_file(first.join("tool")).unwrap();
    assert_has!(run_in(&first, "Execute tool"), {"outcome": "failed", "removed": ["tool"]});
    assert_has!(run_in(&first, "Type result"), {"output": "made\n", "removed": []});
}

fn a_run_is_a_job_that_outlasts_its_key_and_reports_before_a_restart(backend: Backend) {
    let mut bench = Bench::new(backend, "");
    let request = bench.request(json!({"command": "Wait 600"}));
    let await_job = |client: &mut Client, count: usize| {
        eventually("the job runs", || client.call("exec_list", json!({}))["jobs"].as_array().unwrap().len() == count);
        client.call("exec_list", json!({}))["jobs"][0]["job_id"].take()
    };
    let key = SecretKey::new([9; 16]);
    bench.client.call("keys_add", json!({"name": "other", "key": key.reveal(), "role": "full", "confirm": true}));
    let mut other = bench.amiga.client_at(bench.amiga.port, &key, "");
    other.begin("dev_run", request.clone());
    let job = await_job(&mut bench.client, 1);
    bench.client.call("keys_revoke", json!({"name": "other", "confirm": true}));
    assert_has!(bench.client.call("exec_status", json!({"job_id": job, "wait_s": 0.5})), {"state": "running"});

    let mut runner = bench.setup.client();
    let call = runner.begin("dev_run", request);
    let job = await_job(&mut bench.client, 2);
    bench.client.call("sys_cold_reboot", json!({"confirm": true, "delay_ms": 3000}));
    assert_has!(runner.end(call).map_err(|refusal| refusal.text).unwrap(), {"outcome": "failed", "job_id": job});
    bench.amiga.daemon = None;
}

fn a_build_can_be_named_by_a_relative_path(backend: Backend) {
    let bench = Bench::new(backend, "");
    fs::write(bench.build.join("data/check"), "Echo checked\n").unwrap();
    for (folder, arguments) in [
        ("", "data/check"),
        ("", "./data/../data/check"),
        ("data", "check"),
        ("", "--program check data"),
        ("data", "--program data/check .."),
    ] {
        let mut watch = host();
        watch.current_dir(bench.build.join(folder)).arg("--config").arg(bench.setup.path());
        let (code, output, errors) = run(watch.args(["watch", "--once"]).args(arguments.split(' ')));
        assert!(code == 0 && output.contains("checked\n"), "{arguments}: {output}{errors}");
    }
}

fn watch_runs_the_build_again_when_it_changes(backend: Backend) {
    let mut bench = Bench::new(backend, "");
    let script = bench.build.join("check");
    fs::write(&script, "Echo first\nQuit 7\n").unwrap();
    let (code, output, _) = run(&mut bench.watch("--once --program check"));
    assert!(code == 7 && output.contains("Sent 2 of 2 files") && output.contains("first\nIt returned 7"), "{output}");

    fs::write(&script, "Wait 600\n").unwrap();
    let (code, output, _) = run(&mut bench.watch("--once --program check --timeout 0.1"));
    assert!(code == 124 && output.contains("it was stopped") && !output.contains("still running"), "{output}");
    let mut watch = Running::start(bench.watch("--program check --timeout 0.1"), "");
    watch.await_line("still running");
    fs::write(&script, "Echo second\n").unwrap();
    watch.await_line("Sent 1 of 2 files");
    fs::remove_file(&script).unwrap();
    watch.await_line("has no file");
    let jobs = bench.client.call("exec_list", json!({}));
    assert_eq!(crate::daemon::debugging::each(&jobs["jobs"], "state"), json!(["exited", "exited", "exited", "exited"]));
    #[cfg(unix)]
    {
        watch.press_ctrl_c();
        assert_eq!(watch.finish().0, 130);
    }
}

#[cfg(feature = "powerpc-tests")]
mod crashing {
    use object::{Object, ObjectSection};

    use super::*;
    use crate::rig::built;

    run_on!(powerpc:
        a_null_write_is_named_by_its_line_and_the_fix_passes,
        a_report_outlasts_the_machine,
        a_slightly_different_build_gives_no_lines_and_none_are_saved,
        without_dwarf_the_symbols_name_the_function,
        offsets_that_are_four_bytes_short_give_the_same_lines,
        a_stack_overflow_is_named_and_its_recursion_folded,
    );

    const SOURCE: &str = include_str!("../../../../tools/guests/src/bin/tally.rs");

    fn place_of(code: &str) -> String {
        format!("tools/guests/src/bin/tally.rs:{}", SOURCE.lines().position(|line| line.contains(code)).unwrap() + 1)
    }

    #[track_caller]
    fn assert_names_the_line(reply: &Value, ending: &str) {
        let summary = reply["summary"].as_str().unwrap();
        let is_right = summary.contains("DSI trap: a write to 0x00000000 (a null pointer), in tally::count at ")
            && summary.ends_with(&(place_of("write_volatile") + ending));
        assert!(is_right, "{reply:#}");
    }

    impl Bench {
        fn compile(&self, guest: &str) {
            fs::copy(built("amigaos/guests").join(guest), self.build.join("tally")).unwrap();
        }

        /// A crashed process keeps the daemon from exiting, so this is a power cut.
        fn restart(&mut self) {
            self.amiga.daemon = None;
            self.amiga.start_with(&format!("--port {} --discovery-port off", self.amiga.port));
            self.client = self.setup.client();
        }
    }

    fn a_null_write_is_named_by_its_line_and_the_fix_passes(backend: Backend) {
        let mut bench = Bench::new(backend, "");
        bench.compile("tally");
        let ran = bench.run(json!({"args": ["one", "two"]}));
        assert_has!(ran, {"outcome": "crashed", "output": "counting\n", "copied_count": 2, "sandboxed": false});
        assert_names_the_line(&ran, ".");
        let frames = ran["crash"]["frames"].as_array().unwrap();
        let link = frames.iter().find(|frame| frame["function"] == "tally::main").unwrap();
        assert!(
            format!("{}:{}", link["file"].as_str().unwrap(), link["line"]).ends_with(&place_of("= count(")),
            "{link}"
        );
        assert_has!(ran["crash"]["origins"], {"registers": "daemon", "frames": "daemon"});
        assert!(ran["debug_ring"].to_string().contains("Trap type: DSI"), "{ran}");

        bench.compile("tally_fixed");
        let ran = bench.run(json!({"args": ["one", "two"]}));
        assert_has!(ran, {"outcome": "passed", "output": "counting\n2 words\n", "copied": ["tally"], "leaked_bytes": 0});
        assert_has!(bench.run(json!({"args": ["leak"]})), {"copied": [], "bytes_sent": 0, "leaked_bytes": 65536});

        // The lines that were found stay, and the new build is not taken for the old.
        let report = bench.client.call("dev_crash_report", json!({"elf": bench.build}));
        assert_names_the_line(&report, ".");
        assert!(report["crash"]["notes"][0].as_str().unwrap().contains("not the build that crashed"), "{report}");
        bench.restart();
        let report = bench.client.call("dev_crash_report", json!({}));
        assert!(report["saved_at"].is_string() && report["debug_ring"].to_string().contains("Trap type"), "{report}");
        assert_names_the_line(&report, ".");
    }

    #[test]
    fn in_the_sandbox_a_crash_gets_its_line_and_leaves_nothing_behind() {
        let mut bench = Bench::new(Backend::PowerPc("a1222"), "");
        bench.compile("tally");
        bench.fails(json!({"sandbox": "always"}), "not_capable", "nothing was run");
        crate::daemon::sandbox::deploy_stand_in(&mut bench.client);
        let ran = bench.run(json!({"args": ["one"]}));
        assert_has!(ran, {"outcome": "crashed", "output": "counting\n", "sandboxed": true});
        assert_names_the_line(&ran, " (inferred).");
        bench.compile("tally_fixed");
        let ran = bench.run(json!({"args": ["one"]}));
        assert_has!(ran, {"outcome": "passed", "output": "counting\n1 words\n", "sandboxed": true, "exit_code": 0});
        assert_has!(bench.run(json!({"sandbox": "never"})), {"outcome": "passed", "sandboxed": false});
    }

    fn a_slightly_different_build_gives_no_lines_and_none_are_saved(backend: Backend) {
        let mut bench = Bench::new(backend, "");
        crate::daemon::powerpc::install(&mut bench.client, "tally");
        assert_has!(bench.client.call("exec_cmd", json!({"command": "tally", "timeout_s": 100})), {"state": "crashed"});
        let crash = bench.client.call("dev_crash_report", json!({}))["crash"].take();

        // Every function stays where it was, and only the faulting instruction changes places with the one before.
        let mut elf = fs::read(built("amigaos/guests/tally")).unwrap();
        let offset = crash["frames"][0]["offset"].as_u64().unwrap() as usize;
        let text = object::File::parse(&elf[..]).unwrap().section_by_name(".text").unwrap().file_range().unwrap();
        elf[text.0 as usize + offset - 4..][..8].rotate_left(4);
        fs::write(bench.build.join("tally"), elf).unwrap();
        for is_restarted in [false, true] {
            if is_restarted {
                bench.restart();
            }
            let crash = bench.client.call("dev_crash_report", json!({"elf": bench.build}))["crash"].take();
            assert_has!(crash["frames"][0], {"line": null});
            assert!(crash["notes"].to_string().contains("not the build that crashed"), "{crash}");
            let saved = bench.client.call("dev_crash_report", json!({}))["crash"].take();
            assert!(saved["frames"][0]["line"].is_null() && saved["notes"] == json!([]), "{saved}");
        }
        let report = bench.client.call("dev_crash_report", json!({"elf": built("amigaos/guests/tally")}));
        assert_names_the_line(&report, ".");
        assert_has!(report["crash"], {"notes": []});
    }

    fn offsets_that_are_four_bytes_short_give_the_same_lines(backend: Backend) {
        let mut bench = Bench::new(backend, "");
        bench.compile("tally");
        let frames = bench.run(json!({}))["crash"]["frames"].take();
        bench.amiga.daemon = None;
        let lines = |frames: &Value| crate::daemon::debugging::each(frames, "line");
        let own = frames.as_array().unwrap().iter().filter(|it| it["inlined"] != true && it["section"].is_number());
        let own: Vec<&Value> = own.collect();
        // With the callers their calls decide, and without them the instruction that can trap.
        for (depth, shortfall) in [(own.len(), 0), (own.len(), 4), (1, 0), (1, 4)] {
            let line = |frame: &&Value| {
                let (section, offset) = (&frame["section"], frame["offset"].as_u64().unwrap() - shortfall);
                format!("module tally at 0x7F000000 (section {section} @ {offset:#x})\n")
            };
            let trace: String = own[..depth].iter().map(line).collect();
            let log = format!("Crash log for task \"tally\"\nType of crash: DSI exception\nStack trace:\n{trace}");
            let read =
                bench.client.call("dev_crash_report", json!({"log_text": log, "elf": bench.build}))["crash"].take();
            let (found, expected) = (lines(&read["frames"]), lines(&frames));
            assert!(expected.as_array().unwrap().starts_with(found.as_array().unwrap()), "{depth} {shortfall}: {read}");
        }
    }

    fn a_stack_overflow_is_named_and_its_recursion_folded(backend: Backend) {
        let mut bench = Bench::new(backend, "");
        bench.compile("misbehave");
        let ran = bench.run(json!({"args": ["stack-overflow"], "stack": 32768}));
        bench.amiga.daemon = None;
        let summary = ran["summary"].as_str().unwrap();
        assert!(summary.contains("Stack overflow (32768 bytes were not enough), in misbehave::recurse"), "{ran}");
        let frames = ran["crash"]["frames"].as_array().unwrap();
        assert!(frames.len() < 5 && frames.last().unwrap()["repeated"]["times"].as_u64() > Some(25), "{ran}");
        assert!(ran["crash"]["notes"].to_string().contains("$STACK:"), "{ran}");
    }

    fn a_report_outlasts_the_machine(backend: Backend) {
        let mut bench = Bench::new(backend, "debug_output = 'full'");
        let elf = built("amigaos/guests/tally");
        crate::daemon::powerpc::install(&mut bench.client, "tally");
        assert_has!(bench.client.call("exec_cmd", json!({"command": "tally", "timeout_s": 100})), {"state": "crashed"});
        bench.amiga.daemon = None;
        let report = bench.client.call("dev_crash_report", json!({"elf": elf}));
        assert_has!(report, {"daemon_answered": false});
        assert_names_the_line(&report, " (inferred).");
        assert!(report["crash"]["notes"].to_string().contains("Nothing shows that"), "{report}");

        // Nobody is told of this one before the reboot.
        bench.restart();
        crate::daemon::powerpc::install(&mut bench.client, "tally");
        crate::daemon::events::subscribe(&mut bench.client, &["crash"]);
        bench.client.shell("Run tally a b c");
        crate::daemon::events::next(&mut bench.client, "crash", 1);
        bench.client.call("sys_cold_reboot", json!({"confirm": true, "delay_ms": 100}));
        assert_eq!(bench.amiga.daemon.take().unwrap().finish().0, 123);
        bench.restart();
        let report = bench.client.call("dev_crash_report", json!({"elf": elf}));
        assert_names_the_line(&report, ".");
        assert_eq!(report["all"].as_array().unwrap().len(), 2);
    }

    fn without_dwarf_the_symbols_name_the_function(backend: Backend) {
        let mut bench = Bench::new(backend, "");
        let mut elf = fs::read(built("amigaos/guests/tally")).unwrap();
        let names: Vec<usize> = (0..elf.len()).filter(|at| elf[*at..].starts_with(b".debug_")).collect();
        names.into_iter().for_each(|at| elf[at] = b'x');
        fs::write(bench.build.join("tally"), elf).unwrap();
        let ran = bench.run(json!({}));
        assert_has!(ran["crash"]["frames"][0], {"function": "tally::count", "line": null});
        assert!(ran["crash"]["notes"][0].as_str().unwrap().contains("no source lines"), "{ran}");

        fs::copy(built("amigaos/guests/tally"), bench.build.join("tally.debug")).unwrap();
        assert_names_the_line(&bench.run(json!({"exclude": ["*.debug"]})), ".");

        // A script that starts it in the background does not pass, and a stale copy with symbols misleads nobody.
        fs::copy(built("amigaos/guests/tally_fixed"), bench.build.join("tally.debug")).unwrap();
        bench.compile("tally");
        assert_names_the_line(&bench.run(json!({"command": "Run tally again\nWait 2"})), ".");
        bench.amiga.daemon = None;
    }
}
