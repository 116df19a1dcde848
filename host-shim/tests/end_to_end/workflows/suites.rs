//! The `tests_` tools and the command `test`.

use std::fs;

use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::assert_has;
use crate::daemon::debugging::each;
use crate::rig::{Amiga, Backend, Client, KEY, Wire, connected, dead_port};
use crate::shim::command_line::{Home, expect};

run_on!(everything: a_suite_is_judged_by_its_output, tests_never_pass_on_an_older_build, the_dos_checks_pass_and_leave_nothing);

/// A home whose config has this port's Amiga, and the folder `checkout` for suites.
fn home_of(port: u16) -> Home {
    let home = Home::new();
    let (checkout, key) = (home.path("checkout"), KEY.reveal());
    let target = format!("type = 'remote'\nchannels.mcpd = {{ endpoint = '127.0.0.1:{port}', key = '{key}' }}");
    home.put(home.config(), format!("[paths]\namiga_qemu_tests = {checkout:?}\n[targets.amiga]\n{target}"));
    home
}

fn at_home(amiga: Amiga) -> (Amiga, Home, Client) {
    let (amiga, _) = amiga.connect();
    let home = home_of(amiga.port);
    let client = Client::with_config(&home.config());
    (amiga, home, client)
}

fn put_suite(home: &Home, file: &str, content: impl AsRef<[u8]>) {
    home.put(format!("checkout/config/projects/{file}"), content);
}

#[track_caller]
pub fn assert_holds(value: &Value, text: &str) {
    assert!(value.as_str().is_some_and(|it| it.contains(text)), "no {text:?} in {value}");
}

fn a_suite_is_judged_by_its_output(backend: Backend) {
    let (_amiga, home, mut client) = at_home(Amiga::new(backend));
    // The last line lies beyond the first range of output that is read.
    let log = format!("PASS: first\n{}Test 2: last ... PASS\n", format!("{}\n", "x".repeat(999)).repeat(270));
    home.put("checkout/demo/build/log", &log);
    let suite = json!({
        "project_dir": "demo",
        "upload_binaries": [{"src": "build\\log", "guest_dst": "RAM:log"}, {"src": "unbuilt", "guest_dst": "RAM:"}],
        "tests": [
            {"name": "long", "command": "Type RAM:log", "timeout": 100, "pass_markers": ["last"], "parse_passfail": true},
            {"command": "Echo café\nQuit 20", "timeout": 100, "pass_markers": ["café"], "exit_code": 20},
            {"command": "Echo ok", "timeout": 100, "pass_markers": ["ok", "OK"]},
            {"command": "Echo \"[PASS] a*N[FAIL] b\"", "timeout": 100, "parse_passfail": true},
            {"command": "Echo nothing", "timeout": 100, "parse_passfail": true},
            {"command": "Wait 1000\nEcho >RAM:late 1", "timeout": 0.2},
        ],
    });
    put_suite(&home, "demo.json", suite.to_string());
    let ran = client.call("tests_run_suite", json!({"suite": "demo", "priority": -7}));
    let entries = &ran["entries"];
    assert_eq!(each(entries, "passed"), json!([true, false, true, true, false, false, false, false]), "{ran}");
    assert_has!(ran, {"target": "amiga", "suite": "demo", "boot_ok": true, "passed": 3, "total": 8});
    assert_has!(entries[2], {"name": "long", "detail": "2 PASS, 0 FAIL.", "exit_code": 0});
    let excerpt = entries[2]["output_excerpt"].as_str().unwrap();
    assert!(excerpt.len() == 600 && excerpt.starts_with("PASS: first") && excerpt.ends_with("last ... PASS\n"));
    assert_has!(entries[3], {"exit_code": 20, "output_excerpt": "café\n"});
    let failures =
        [(1, "There is no file"), (4, "lacks \"OK\"."), (5, "1 PASS, 1 FAIL: \"b\""), (6, "no PASS or FAIL")];
    for (index, detail) in failures.into_iter().chain([(7, "timed out after 0.2 s and was broken off")]) {
        assert_holds(&entries[index]["detail"], detail);
    }
    assert_has!(client.call("exec_status", json!({"job_id": entries[7]["job_id"]})), {"state": "exited", "priority": -7});
    client.fails("fs_stat", json!({"path": "RAM:late"})).is("not_found", "");
}

#[test]
fn no_test_passes_that_went_wrong_or_was_not_understood() {
    let (_amiga, home, mut client) = at_home(Amiga::new(Backend::Simulator));
    let cases = [
        (json!({"command": "NoSuchProgram"}), false, "It returned 10."),
        (json!({"command": "Echo ok\nQuit 20", "pass_markers": ["ok"]}), false, "It returned 20."),
        (json!({"command": "Quit 9", "description": "a warning", "_why": 1}), true, "It returned 9."),
        (json!({"command": "Quit 5", "exit_code": 0}), false, "It returned 5, and not 0."),
        (json!({"command": "Echo", "exit_code": ["10", 20.0]}), false, "It returned 0, and not 10 or 20."),
        (json!({"command": "Echo", "pass_marker": ["x"]}), false, "Did you mean pass_markers?"),
        (json!({"command": "Echo", "expected_output": "x"}), false, "tests[6].expected_output is not known"),
    ];
    put_suite(&home, "codes.json", json!({"tests": cases.each_ref().map(|(test, ..)| test)}).to_string());
    let entries = client.call("tests_run_suite", json!({"suite": "codes"}))["entries"].take();
    for (index, (_, passed, detail)) in cases.iter().enumerate() {
        assert_has!(entries[index], {"passed": passed});
        assert_holds(&entries[index]["detail"], detail);
    }

    // Without their return codes, the lines alone have to decide.
    put_suite(&home, "lines.json", include_str!("../../logs/suite-false-pass.json").replace("Quit 20", "Quit 0"));
    let entries = client.call("tests_run_suite", json!({"suite": "lines"}))["entries"].take();
    assert_eq!(each(&entries, "passed"), json!([false, false, false, true]), "{entries:#}");
}

fn tests_never_pass_on_an_older_build(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", "[loaded]\n'idle.library' = 0");
    let (_amiga, home, mut client) = at_home(amiga);
    home.put("checkout/check", "Echo fine\n");
    home.put("checkout/idle.library", "new");
    let suite = json!({
        "upload_binaries": [{"src": "check", "guest_dst": "RAM:"}, {"src": "idle.library", "guest_dst": "RAM:"}],
        "tests": [{"command": "Execute RAM:check", "timeout": 100}],
    });
    put_suite(&home, "demo.json", suite.to_string());
    assert_has!(client.call("tests_run_suite", json!({"suite": "demo"})), {"passed": 3});
    assert!(!client.call("sys_modules", json!({})).to_string().contains("idle"));

    fs::remove_file(home.path("checkout/check")).unwrap();
    let entries = client.call("tests_run_suite", json!({"suite": "demo"}))["entries"].take();
    assert_eq!(each(&entries, "passed"), json!([false, true, false]));
    assert_holds(&entries[2]["detail"], "RAM:check is an older build");
}

#[cfg(feature = "powerpc-tests")]
#[test]
fn a_crash_fails_its_test_and_the_suite_goes_on() {
    let (mut amiga, home, mut client) = at_home(Amiga::new(Backend::PowerPc("pegasos2")));
    let suite = json!({
        "project_dir": crate::rig::built("amigaos/guests"),
        "upload_binaries": [{"src": "fault", "guest_dst": "C:"}],
        "tests": [{"command": "fault write 1234", "timeout": 100, "pass_markers": ["faulting"]}, {"command": "Echo"}],
    });
    put_suite(&home, "crash.json", suite.to_string());
    let entries = client.call("tests_run_suite", json!({"suite": "crash"}))["entries"].take();
    assert_eq!(each(&entries, "passed"), json!([true, false, true]));
    assert_holds(&entries[1]["detail"], &format!("It crashed as job {}: DSI trap at 0x", entries[1]["job_id"]));
    assert_holds(&entries[1]["detail"], "address 0x00001234.");
    // A crashed process never ends, so the daemon cannot unload.
    amiga.daemon = None;
}

#[test]
fn a_lost_machine_fails_the_rest_untried() {
    let (amiga, mut direct) = connected(Backend::Simulator);
    let wire = Wire::to(amiga.port);
    let home = home_of(wire.port);
    home.put(home.config(), fs::read_to_string(home.config()).unwrap().replace(" }", ", timeout_s = 3 }"));
    let (wait, echo) = (json!({"command": "Wait 1000", "timeout": 1000}), json!({"command": "Echo"}));
    put_suite(&home, "lost.json", json!({"tests": [wait, echo, echo]}).to_string());
    let mut client = Client::with_config(&home.config());
    let call = client.begin("tests_run_suite", json!({"suite": "lost"}));
    crate::rig::eventually("the first test ran", || direct.call("exec_list", json!({}))["jobs"] != json!([]));
    wire.lead_to(0);
    wire.cut_now();
    let ran = client.end(call).unwrap();
    assert_has!(ran, {"passed": 0, "total": 3});
    assert_holds(&ran["entries"][2]["detail"], "Not run");
}

fn the_dos_checks_pass_and_leave_nothing(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.shell("MakeDir RAM:_aqt_test\nEcho >RAM:_aqt_test/sample mine");
    let report = client.call("tests_run_standard_dos_tests", json!({}));
    assert_has!(report, {"target": "amiga", "passed": 10, "total": 10});
    let left: Vec<String> = client.names("RAM:").into_iter().filter(|name| name.contains("_aqt")).collect();
    assert_eq!(left, ["_aqt_test", "_aqt_test/sample"]);
    assert_eq!(client.read("RAM:_aqt_test/sample"), b"mine\n");
}

#[test]
fn a_failed_dos_check_says_what_was_expected_and_seen() {
    let (_amiga, mut client) = connected(Backend::Simulator);
    // A job's output goes to T:, so no command can start.
    client.attempt("exec_cmd", json!({"command": "Assign T: REMOVE"})).unwrap();
    let report = client.call("tests_run_standard_dos_tests", json!({}));
    assert_has!(report, {"passed": 9, "total": 10});
    assert_holds(&report["entries"][6]["detail"], "Expected a copy with the same bytes, and saw the error: Cannot");
    assert!(!client.names("RAM:").iter().any(|name| name.contains("_aqt")));
}

#[test]
fn suites_are_read_as_people_save_them_and_a_broken_one_hides_none() {
    let (_socket, port) = dead_port();
    let home = home_of(port);
    let mut client = Client::with_config(&home.config());
    client.fails("tests_list_suites", json!({})).is("not_found", "amiga_qemu_tests");
    let text = "// Mine\r\n{\"name\": \"Café\", \"supported_machines\": [\"pegasos2\",], \"notes\": 1,\r\n\
                \"tests\": [{\"command\": \"Echo\", \"timeout\": \"5\", \"pass_marker\": [\"x\"]},],}\r\n";
    put_suite(&home, "bom.JSON", format!("\u{feff}{text}"));
    put_suite(&home, "latin1.json", text.chars().map(|it| it as u8).collect::<Vec<_>>());
    put_suite(
        &home,
        "utf16.json",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    put_suite(&home, "._bom.json", [0, 5, 22, 7]);
    let mistakes = [
        ("{", "is not valid JSON"),
        ("[]", "a suite must be an object"),
        (r#"{"tests": [{"name": "a"}]}"#, "tests[0].command is missing"),
        (r#"{"tests": [{"command": "a", "timeout": -1}]}"#, "tests[0].timeout must be seconds"),
        (r#"{"upload_binaries": [{"src": "a"}]}"#, "upload_binaries[0].guest_dst is missing"),
        (r#"{"project_dir": "C:\Users"}"#, "between its folders"),
        (r#"{"project_dir": "C:\temp"}"#, "between its folders"),
        (&"[".repeat(100_000), "is not valid JSON"),
        (r#"{"tests": [{"command": "a", "exit_code": "none"}]}"#, "exit_code must be a whole number"),
        (r#"{"tests": [{"command": "a", "pass_markers": "x", "pass_markers": []}]}"#, "pass_markers twice"),
        (r#"{"upload_binarys": [], "tests": [{"command": "a"}]}"#, "Did you mean upload_binaries?"),
        (r#"{"parse_passfail": true, "tests": [{"command": "a"}]}"#, "belongs in each test"),
    ];
    for (index, (text, _)) in mistakes.iter().enumerate() {
        put_suite(&home, &format!("bad{index:02}.json"), text);
    }
    let listing = client.call("tests_list_suites", json!({}));
    assert_eq!(each(&listing["suites"], "suite"), json!(["bom", "latin1", "utf16"]));
    for suite in listing["suites"].as_array().unwrap() {
        assert_has!(suite, {"name": "Café", "project_dir": null, "supported_machines": ["pegasos2"], "test_count": 1});
        assert_has!(suite, {"warnings": ["tests[0].pass_marker is not known. Did you mean pass_markers?"]});
    }
    assert_eq!(listing["broken"].as_array().unwrap().len(), mistakes.len());
    mistakes
        .iter()
        .enumerate()
        .for_each(|(index, (_, problem))| assert_holds(&listing["broken"][index]["problem"], problem));

    let mut run = |suite: &str| client.fails("tests_run_suite", json!({"suite": suite}));
    run("BOM.json").is("unreachable", "Cannot reach");
    run("../projects/bom").is("invalid_params", "is a path");
    run("Café").is("invalid_params", "bom.JSON, latin1.json, utf16.json");
    run("other").is("not_found", "bom, latin1, utf16");
}

#[test]
fn every_shape_of_line_is_counted_and_no_summary() {
    let mut client = Client::spawn(crate::rig::host().arg("--sim")).initialized();
    let mut parse = |log: &[u8]| client.call("tests_parse_output", json!({"output_b64": BASE64.encode(log)}));
    let parsed = parse(
        b"Test 3: caf\xe9 ... PASS\r\nb......fail (wanted ... pass)\n  pass: c\n\x9b31mFAIL:\x9b0m d\r[PASS] e\n\
          \x1b[1m[Fail]\x1b[0m f\nTest 7: ... FAILED\nResults: 9/10 passed\nResults: 10 tests, 9 passed, 1 failed\n\
          PASS: 9  FAIL: 1\nFailed: 0\nFAIL: 0\nPassword: x\nOpening ... failed to find it\nLoading ... passive\n",
    );
    assert_eq!(each(&parsed["entries"], "name"), json!(["café", "b", "c", "d", "e", "f", "Test 7:"]));
    assert_eq!(each(&parsed["entries"], "passed"), json!([true, false, true, false, true, false, false]));
    assert_has!(parsed, {"pass_count": 3, "fail_count": 4, "truncated": false});
    let parsed = parse(("PASS: a\n".repeat(600) + "FAIL: z").as_bytes());
    assert_has!(parsed, {"pass_count": 600, "fail_count": 1, "truncated": true});
    assert_has!(parsed["entries"][500], {"name": "z"});
    client.fails("tests_parse_output", json!({"output_b64": "PASS: a"})).is("invalid_params", "not base64");
}

/// The attributes `tests`, `failures` and `errors` of a report, which a strict parser must accept.
fn totals(xml: &str) -> [String; 3] {
    let document = roxmltree::Document::parse(xml).unwrap();
    ["tests", "failures", "errors"].map(|name| document.root_element().attribute(name).unwrap().into())
}

#[test]
fn the_command_writes_junit_whatever_a_test_prints() {
    let (_amiga, home, _) = at_home(Amiga::new(Backend::Simulator));
    home.put("project/bytes", (0..=255).chain(*b"]]>").collect::<Vec<u8>>());
    let name = "<a & \"b\">\u{1}\u{ffff}";
    let suite = json!({
        "upload_binaries": [{"src": "bytes", "guest_dst": "RAM:"}],
        "tests": [{"name": name, "command": "Type RAM:bytes", "pass_markers": ["\u{0}<&"]}],
    });
    home.put("project/bytes.JSON", suite.to_string());
    put_suite(&home, "good.json", r#"{"tests": [{"command": "Echo hi", "pass_markers": "hi"}]}"#);
    let report = || fs::read_to_string(home.path("out/r.xml")).unwrap();

    let shown = home.run(&["test", "--dos", "project/bytes.JSON", "good", "--junit", "out/r.xml"]);
    let shown =
        expect(shown, 1, &["DOS checks on amiga", "10 of 10 passed.", "  FAIL  <a", "  PASS  Echo hi", "1 of 2"]);
    assert!(!shown.contains('\x1b'));
    let xml = report();
    assert_eq!(totals(&xml), ["13", "1", "0"]);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let case = document.descendants().find(|it| it.has_tag_name("failure")).unwrap().parent().unwrap();
    assert_eq!(case.attribute("name"), Some("<a & \"b\">\\x01\u{fffd}"));
    let output = case.last_element_child().unwrap().text().unwrap();
    assert!(output.starts_with("\\x00\\x01") && output.ends_with("þÿ]]>"), "{output}");

    expect(home.run(&["test", "good"]), 0, &["1 of 1 passed."]);
    expect(home.run(&["test", "--skip-uploads", "project/bytes.JSON"]), 1, &["0 of 1 passed."]);
    expect(home.run(&["test", "missing", "good", "--junit", "out/r.xml"]), 125, &["no suite \"missing\"", "1 of 1"]);
    assert_eq!(totals(&report()), ["2", "0", "1"]);
    expect(home.run(&["--read-only", "test", "good"]), 125, &["read-only"]);
    expect(home.run(&["test", "--junit", "project/bytes.JSON", "good"]), 125, &["looks like a suite"]);
    home.put("empty.json", "{}");
    expect(home.run(&["test", "empty.json"]), 125, &["has no tests"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_breaks_the_test_and_keeps_the_results_so_far() {
    let (_amiga, home, mut client) = at_home(Amiga::new(Backend::Simulator));
    let wait = json!({"command": "Wait 1000", "timeout": 1000});
    put_suite(&home, "slow.json", json!({"tests": [{"command": "Echo"}, wait, wait]}).to_string());
    let running = crate::shim::command_line::Running::start(home.command(&["test", "slow", "--junit", "r.xml"]), "");
    let mut states = || each(&client.call("exec_list", json!({}))["jobs"], "state");
    crate::rig::eventually("the second test ran", || states() == json!(["running", "exited"]));
    running.press_ctrl_c();
    expect(running.finish(), 130, &["PASS  Echo", "cancelled"]);
    assert_eq!(totals(&fs::read_to_string(home.path("r.xml")).unwrap()), ["2", "0", "1"]);
    crate::rig::eventually("it ended", || states() == json!(["exited", "exited"]));
}

#[test]
fn a_listing_stops_at_500_suites() {
    let home = home_of(9);
    let config = std::fs::read_to_string(home.config()).unwrap();
    home.put(home.config(), format!("[server]\nmax_result_chars = 0\n{config}"));
    let mut client = Client::with_config(&home.config());
    for count in [500, 501] {
        (0..count)
            .for_each(|number| put_suite(&home, &format!("{number}.json"), r#"{"tests": [{"command": "Echo"}]}"#));
        let listing = client.call("tests_list_suites", json!({}));
        assert_eq!((listing["suites"].as_array().unwrap().len(), &listing["truncated"]), (500, &json!(count > 500)));
    }
}

#[test]
fn warnings_details_and_output_are_bounded() {
    let (amiga, home, mut client) = at_home(Amiga::new(Backend::Simulator));
    for more in [0, 1] {
        let tests = vec![json!({"command": "Echo", "timeuot": 1}); 20 + more];
        put_suite(&home, "slips.json", json!({"tests": tests}).to_string());
        let listing = client.call("tests_list_suites", json!({}));
        assert_eq!(listing["suites"][0]["warnings"].as_array().unwrap().len(), 20, "{listing}");

        let failing = |printed: usize, marker: usize| {
            let command = format!("Echo NOLINE {}", "a".repeat(printed));
            json!({"tests": [{"command": command, "timeout": 100, "pass_markers": ["b".repeat(marker)]}]}).to_string()
        };
        let mut texts = |suite: String| {
            put_suite(&home, "wordy.json", suite);
            let entry = client.call("tests_run_suite", json!({"suite": "wordy"}))["entries"][0].take();
            ["output_excerpt", "detail"].map(|field| entry[field].as_str().unwrap().to_owned())
        };
        let [_, wording] = texts(failing(1, 1));
        let cuts = texts(failing(600 + more, 1001 - wording.len() + more)).map(|it| (it.len(), it.contains("[...]")));
        assert_eq!(cuts, [(600, more == 1), (1000, more == 1)]);

        amiga.put("Work/log", "a".repeat(65_536 + more));
        home.put("long.json", json!({"tests": [{"command": "Type Work:log", "timeout": 100}]}).to_string());
        expect(home.run(&["test", "long.json", "--junit", "r.xml"]), 0, &[]);
        assert_eq!(fs::read_to_string(home.path("r.xml")).unwrap().contains("[...]"), more == 1);
    }
}

#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn output_is_searched_up_to_64_mib() {
    let amiga = Amiga::new(Backend::Simulator);
    amiga.put("System/System/MCPd/Config/Settings", "job_output_mb = 100");
    let (amiga, home, _) = at_home(amiga);
    let test = json!({"command": "Type Work:log", "timeout": 100, "pass_markers": ["end"]});
    home.put("long.json", json!({"tests": [test]}).to_string());
    for (more, code, said) in [(0, 0, "1 of 1"), (1, 1, "over 64 MiB")] {
        amiga.put("Work/log", "a".repeat((64 << 20) + more - 3) + "end");
        expect(home.run(&["test", "long.json"]), code, &[said]);
    }
}
