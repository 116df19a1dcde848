//! `--init`, with its answers from a pipe.

use std::fs;

use serde_json::{Value, json};

use super::command_line::{Home, Running, expect, run};
use crate::client::discovery::findable;
use crate::rig::{Backend, Client, eventually};

run_on!(everything: a_new_user_gets_from_nothing_to_a_running_command);

const INIT: &[&str] = &["--init", "--no-broadcast"];

fn a_new_user_gets_from_nothing_to_a_running_command(backend: Backend) {
    let ((amiga, port), home) = (findable(backend), Home::new());
    let arguments = ["--init", "--discover-at", &format!("127.0.0.1:{port}")];
    let mut init = None;
    // On a busy machine the answer can miss a search, and then nothing is written.
    eventually("the daemon was offered", || {
        let running = init.insert(Running::start(home.command(&arguments), "\n\n\nyes\n"));
        running.await_line("address").starts_with("A number")
    });
    let mut init = init.unwrap();
    let typed = init.await_line("SYS:System/MCPd/MCPd --pair ");
    init.await_line("unpaired");
    assert_eq!(amiga.mcpd(typed.split_once("MCPd ").unwrap().1).0, 0);
    expect(init.finish(), 0, &["Lounge, mcpd/", "lounge is paired"]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.config().metadata().unwrap()) & 0o777, 0o600);

    expect(home.run(&["--doctor"]), 0, &["ok    lounge answers"]);
    home.put("hello", "Echo hello\nQuit 5\n");
    expect(home.run(&["put", "hello", "sub/Hello", "RAM:"]), 1, &["would both be"]);
    expect(home.run(&["--inspect", "put", "hello", "RAM:"]), 2, &["takes the place of a command"]);
    expect(home.run(&["put", "hello", "RAM:"]), 0, &[]);
    assert_eq!(home.run(&["run", "Execute", "RAM:hello"]), (5, "hello\n".into()));
    expect(home.run(&["shot"]), 0, &["screenshot.png"]);
}

#[test]
fn without_questions_an_empty_config_is_written_and_no_old_one_is_lost() {
    let home = Home::new();
    expect(home.run(&["--init", "--non-interactive"]), 0, &["Wrote"]);
    assert_eq!(home.run(&["--inspect"]), (0, String::new()));
    for (number, old) in [(1, "no = config ="), (2, "# second")] {
        home.put(home.config(), old);
        expect(home.run(&["--init", "--non-interactive"]), 1, &["--force"]);
        expect(home.run(INIT), 1, &["input ended"]);
        expect(home.answer(INIT, "quit\n"), 0, &[]);
        assert_eq!(fs::read_to_string(home.config()).unwrap(), old);
        expect(home.run(&["--init", "--non-interactive", "--force"]), 0, &["is kept as"]);
        assert_eq!(fs::read_to_string(home.config().with_extension(format!("toml.{number}.bak"))).unwrap(), old);
    }
    expect(home.answer(INIT, "replace\nsim\n\n\n"), 0, &["config.toml.3.bak"]);
    expect(home.run(&["--init", "--non-interactive", "--force", "--config", "."]), 1, &["not a file"]);
}

#[test]
fn a_wrong_or_missing_answer_writes_nothing() {
    let home = Home::new();
    home.put("other.json", "{}");
    for (answers, complaint) in [
        ("", "--non-interactive"),
        ("sim\n", "input ended"),
        ("4\n", "remote, qemu, sim"),
        ("sim\nmy amiga\n", "only letters"),
        ("sim\n\nother.json\n", "not a folder"),
        ("remote\n127.0.0.1:x\n", "not an address"),
        ("remote\n1\n", "No daemon has that number"),
        ("qemu\nabsent.json\n", "There is no file"),
        ("qemu\nother.json\n", "no `args`"),
        (&format!("{:4094}\n", "sim"), "input ended"),
        (&format!("{:4095}\n", "sim"), "fewer than 4096"),
    ] {
        expect(home.answer(INIT, answers), 1, &[complaint]);
        assert!(!home.path(".config").exists());
    }
}

#[test]
fn a_machine_is_added_to_a_config_however_it_was_saved() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.chars().map(|character| character as u8).collect(),
    ];
    for encode in encodings {
        let (home, rest) = (Home::new(), "# café\r\n[targets.sim]\r\ntype = 'sim'");
        home.put(home.config(), encode(&format!("[server] # mine\r\n{rest}")));
        expect(home.answer(INIT, "add\nsim\nSIM\n"), 1, &["already"]);
        expect(home.answer(INIT, "\u{feff}\r\nSim\r\n\r\n\"~/my volumes\"\r\n"), 0, &["still go to sim"]);
        let kept = encode(&format!("[server] # mine\r\ndefault_target = \"sim\"\r\n{rest}\r\n\r\n[targets.sim-2]\r\n"));
        assert!(fs::read(home.config()).unwrap().starts_with(&kept));
        expect(home.run(&["run", "--target", "sim-2", "MakeDir Work:made"]), 0, &[]);
        assert!(home.path("my volumes/Work/made").is_dir());
    }
}

#[test]
fn each_guest_gets_its_own_ports_and_the_qemu_of_kyvos() {
    let (home, any_program) = (Home::new(), env!("CARGO_BIN_EXE_amiga-fleet-mcp"));
    let file = home.put("vm/config.json", "\u{feff}{\"args\": {\"machine\": \"-M pegasos2\"}}");
    home.put(".kyvos/prefs.json", json!({"qemuppc": any_program}).to_string());
    expect(home.answer(INIT, "qemu\nvm\n\n\nno\n"), 0, &["call --target guest qemu_start", "--pair "]);
    expect(home.answer(INIT, "add\nqemu\nvm/config.json\n\n"), 0, &[]);
    let listed = "  guest: qemu (mcpd=127.0.0.1:4422)\n  guest-2: qemu (mcpd=127.0.0.1:4423)\n";
    assert_eq!(home.run(&["--inspect"]).1, listed);
    let config = fleet_client::config::HostConfig::load(&home.config()).unwrap();
    assert_eq!(config.settings.qemu_binary.unwrap().to_str(), Some(any_program));
    let second = &config.targets[1].qemu;
    assert_eq!(second.kyvos_file.as_ref().unwrap().canonicalize().unwrap(), file.canonicalize().unwrap());
    assert!(second.gdb.is_some() && !second.names_gdb && !second.names_qmp, "both get private sockets");
}

#[test]
fn clients_get_an_entry_that_works_and_keep_all_else() {
    let home = Home::new();
    let old = json!({"theme": "dark", "mcpServers": {
        "amiga-fleet": {"command": "uv", "args": ["run", "amiga-fleet-mcp"], "env": {"A": "b"}}, "z": {"command": "z"},
    }});
    let desktop = home.put(home.applications("Claude/claude_desktop_config.json"), old.to_string());
    let commented = "\u{feff}// mine\r\n{\r\n\t\"servers\": {\r\n\t\t/* keep */ \"z\": {\"command\": \"z\"},";
    let vs_code = home.put(home.applications("Code/User/mcp.json"), format!("{commented}\r\n\t}},\r\n}}\r\n"));
    let cursor = home.put(".cursor/mcp.json", "{ broken");

    let printed = ["mcp add --scope user amiga-fleet -- ", "For Claude Desktop", "For VS Code", "For Cursor"];
    expect(home.answer(INIT, "sim\n\n\n"), 0, &printed);
    assert_eq!(fs::read_to_string(&desktop).unwrap(), old.to_string());
    let told = ["`uv run amiga-fleet-mcp`", "Registered with VS Code", "is not valid JSON", "For Cursor"];
    expect(home.answer(INIT, "clients\ny\ny\ny\n"), 0, &told);
    assert_eq!(fs::read_to_string(&cursor).unwrap(), "{ broken");
    assert!(fs::read_to_string(vs_code).unwrap().starts_with(commented));
    let new: Value = serde_json::from_slice(&fs::read(&desktop).unwrap()).unwrap();
    let entry = &new["mcpServers"]["amiga-fleet"];
    assert_eq!(
        json!([new["theme"], new["mcpServers"]["z"], entry["env"]]),
        json!(["dark", {"command": "z"}, {"A": "b"}])
    );
    assert_eq!(fs::read_to_string(desktop.with_extension("json.1.bak")).unwrap(), old.to_string());

    fs::remove_file(&cursor).unwrap();
    expect(home.answer(INIT, "clients\ny\n"), 0, &["VS Code has this server already", "Registered with Cursor"]);
    let entry =
        serde_json::from_slice::<Value>(&fs::read(cursor).unwrap()).unwrap()["mcpServers"]["amiga-fleet"].take();
    let mut server = std::process::Command::new(entry["command"].as_str().unwrap());
    server.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    let mut client = Client::spawn(server.env("AMIGA_FLEET_STATE", home.path("state"))).initialized();
    assert!(client.tools.len() <= 40 && client.shell("Echo works") == "works\n");
}

/// Puts the stand-in for `claude` on the home's search path, and returns a way to run it in a folder.
#[cfg(unix)]
fn install_claude(home: &Home) -> impl Fn(&str, &[&str]) -> String {
    let python = which::which("python3").unwrap();
    let python = run(std::process::Command::new(python).args(["-c", "import sys; print(sys.executable)"])).1;
    let script = crate::rig::workspace().join("host-shim/tests/claude_stand_in.py");
    // Written by a process of its own, since a file that another test's child holds open cannot be run.
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-ec",
        r#"mkdir -p bin; printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$0" "$1" >bin/claude; chmod +x bin/claude"#,
    ]);
    assert!(shell.arg(python.trim()).arg(script).current_dir(home.path("")).status().unwrap().success());
    move |folder, words| {
        fs::create_dir_all(home.path(folder)).unwrap();
        let mut claude = std::process::Command::new(home.path("bin/claude"));
        let (code, said, errors) =
            run(claude.arg("mcp").args(words).current_dir(home.path(folder)).env("HOME", home.path("")));
        assert_eq!(code, 0, "{errors}");
        said
    }
}

#[cfg(unix)]
#[test]
fn claude_code_gets_the_core_if_it_had_no_entry() {
    let home = Home::new();
    let claude = install_claude(&home);
    expect(home.answer(INIT, "sim\n\n\nyes\n"), 0, &["Registered with Claude Code"]);
    let entry: Value = serde_json::from_str(&claude("", &["get", "amiga-fleet"])).unwrap();
    let args = json!(["--config", home.config(), "--toolset", "core"]);
    assert_eq!((&entry["command"], &entry["args"]), (&json!(env!("CARGO_BIN_EXE_amiga-fleet-mcp")), &args));
}

#[cfg(unix)]
#[test]
fn the_original_is_replaced_in_each_of_claude_codes_scopes() {
    let home = Home::new();
    let claude = install_claude(&home);
    let original = ["--", "uv", "run", "amiga-fleet-mcp"];
    claude("", &[&["add", "--scope", "user", "amiga-fleet", "--env", "A=b"], &original[..]].concat());
    claude("mine", &[&["add", "amiga-fleet"], &original[..], &["--read-only"]].concat());
    claude("shared", &[&["add", "--scope", "project", "amiga-fleet"], &original[..]].concat());
    let shared_file = fs::read(home.path("shared/.mcp.json")).unwrap();
    let runs_in = |folder: &str| serde_json::from_str::<Value>(&claude(folder, &["get", "amiga-fleet"])).unwrap();

    home.put("refuse-add", "");
    let told = ["not registered", "claude mcp remove --scope user amiga-fleet", "goes on running that"];
    expect(home.answer(INIT, "sim\n\n\nyes\nno\nno\n"), 0, &told);
    assert_eq!(runs_in("")["command"], "uv", "the old entry is back");
    fs::remove_file(home.path("refuse-add")).unwrap();

    expect(home.answer(INIT, "clients\nyes\nno\nno\n"), 0, &["Registered with Claude Code"]);
    let warned = ["mine, Claude Code runs `uv run amiga-fleet-mcp --read-only`, which is not", "Warnings: 2."];
    expect(home.run(&["--doctor"]), 0, &warned);
    expect(
        home.answer(INIT, "clients\nyes\nyes\n"),
        0,
        &["has this server already", "runs this server after a restart"],
    );
    expect(home.run(&["--doctor"]), 0, &["Warnings: 0."]);
    let (program, config) = (env!("CARGO_BIN_EXE_amiga-fleet-mcp"), home.config());
    crate::assert_has!(runs_in(""), {"command": program, "args": ["--config", config], "env": {"A": "b"}});
    crate::assert_has!(runs_in("mine"), {"command": program, "args": ["--config", config, "--read-only"]});
    crate::assert_has!(runs_in("shared"), {"command": program});
    assert_eq!(fs::read(home.path("shared/.mcp.json")).unwrap(), shared_file);
}

#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn a_clients_file_is_edited_up_to_64_mib() {
    for (length, said) in [(64 << 20, "Registered with Cursor"), ((64 << 20) + 1, "longer than 67108864")] {
        let home = Home::new();
        home.put(".cursor/mcp.json", format!("{{\"a\":\"{}\"}}", "a".repeat(length - 8)));
        expect(home.answer(INIT, "sim\n\n\n"), 0, &[]);
        expect(home.answer(INIT, "clients\ny\n"), 0, &[said]);
    }
}

#[cfg(unix)]
#[test]
fn a_config_that_asks_for_all_tools_is_not_overruled() {
    let home = Home::new();
    let claude = install_claude(&home);
    std::fs::create_dir_all(home.config().parent().unwrap()).unwrap();
    std::fs::write(home.config(), "[server]\ntoolset = 'all'\n").unwrap();
    expect(home.answer(INIT, "clients\nyes\n"), 0, &["Registered with Claude Code"]);
    let entry: Value = serde_json::from_str(&claude("", &["get", "amiga-fleet"])).unwrap();
    assert_eq!(entry["args"], json!(["--config", home.config()]));
}
