//! `--doctor` and `--health-check`.

use serde_json::json;

use super::command_line::{Home, expect};
use crate::rig::{Backend, KEY, connected, silent_port};

/// Also demands a fix under each problem.
#[track_caller]
fn doctor(home: &Home, failures: i32, texts: &[&str]) -> String {
    let shown = expect(home.run(&["--doctor"]), failures, texts);
    let count = |start| shown.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!((count("FAIL"), count("      fix: ")), (failures as usize, count("FAIL") + count("WARN")), "{shown}");
    shown
}

#[test]
fn a_missing_wrong_or_empty_config_is_a_failure() {
    let home = Home::new();
    doctor(&home, 1, &["FAIL  There is no config", "--init", "WARN  None of Claude Code"]);
    expect(home.run(&["--health-check"]), 64, &[]);
    home.put(home.config(), "[targets.a]\ntpye = 'sim'");
    doctor(&home, 1, &["line 2", "Write `type`"]);
    home.put(home.config(), "[server]\ncolour = 1");
    doctor(&home, 1, &["FAIL  It has no targets", "`colour`"]);
    expect(home.run(&["--sim", "--doctor"]), 0, &["ok    sim answers: mcpd/0.1, simulated"]);
}

#[test]
fn each_target_gets_its_own_verdict() {
    let ((amiga, _client), home) = (connected(Backend::Simulator), Home::new());
    let (_listener, silent) = silent_port();
    let target = |name: &str, kind: &str, port: u16, key: &protocol::SecretKey| {
        let channel = format!("{{ endpoint = '127.0.0.1:{port}', key = '{}' }}", key.reveal());
        format!("[targets.{name}]\ntype = '{kind}'\nchannels.mcpd = {channel}\n")
    };
    let targets = [
        target("silent", "remote", silent, &KEY),
        target("good", "remote", amiga.port, &KEY),
        target("stranger", "remote", amiga.port, &protocol::SecretKey::new([2; 16])),
        target("guest", "qemu", silent, &KEY),
        "[targets.cables]\ntype = 'remote'\n".into(),
    ];
    home.put(home.config(), targets.concat());
    #[cfg(unix)]
    std::fs::set_permissions(home.config(), std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let lines = ["DOWN  silent: remote", "UP    good: remote mcpd=127.0.0.1:", " kickstart=5", "unpaired"];
            expect(home.run(&["--health-check"]), 4, &lines);
        });
        let verdicts =
            ["FAIL  silent is", "ok    good", "FAIL  stranger is unpaired", "WARN  guest is", "WARN  cables"];
        let shown = doctor(&home, 2, &verdicts);
        assert!(shown.contains("default_target") && shown.contains("chmod 600") == cfg!(unix), "{shown}");
        assert!(!shown.contains(&KEY.reveal()));
    });
}

#[test]
fn a_clients_entry_is_checked() {
    let home = Home::new();
    home.put(home.config(), "[targets.sim]\ntype = 'sim'");
    home.put(".cursor/mcp.json", "{}");
    doctor(&home, 0, &["WARN  This server is not registered with Cursor"]);
    let entry = |command: &str| json!({"mcpServers": {"mine": {"command": command}}}).to_string();
    home.put(".claude.json", entry(home.path("moved/amiga-fleet-mcp").to_str().unwrap()));
    doctor(&home, 0, &["WARN  Claude Code runs", "which is not there"]);
    home.put(".claude.json", entry(env!("CARGO_BIN_EXE_amiga-fleet-mcp")));
    doctor(&home, 0, &["ok    Claude Code runs", "Failures: 0. Warnings: 0."]);
}

#[cfg(feature = "qemu-tests")]
#[test]
fn a_guests_missing_file_is_a_failure() {
    let (guest, home) = (crate::rig::qemu::Guest::new(""), Home::new());
    std::fs::remove_file(guest.path("guest.elf")).unwrap();
    let mut command = home.command(&["--doctor", "--config", guest.path("config.toml").to_str().unwrap()]);
    let (code, shown, _) = crate::shim::command_line::run(command.env("PATH", std::env::var_os("PATH").unwrap()));
    assert!(code > 0 && shown.contains("FAIL  guest: ") && shown.contains("guest.elf does not exist"), "{shown}");
}
