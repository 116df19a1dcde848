//! `amiga-fleet-mcp` from a shell.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::assert_has;
use crate::rig::{host, workspace};

/// The exit code, standard output and standard error.
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_demo_ends_by_itself_and_leaves_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let (code, shown, errors) = run(host().arg("demo").env("TMPDIR", scratch.path()));
    assert!(
        code == 0 && shown.contains("simulated Amiga") && shown.contains("Hello from the Amiga"),
        "{shown}{errors}"
    );
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_call_prints_json_or_fails() {
    let folder = tempfile::tempdir().unwrap();
    let call =
        |arguments: &[&str]| run(host().arg(format!("--sim={}", folder.path().display())).arg("call").args(arguments));
    assert_eq!(call(&["fs_makedir", r#"{"path": "Work:kept"}"#]).0, 0);
    let (code, result, _) = call(&["fs.stat", r#"{"path": "Work:kept"}"#]);
    assert_has!(serde_json::from_str::<Value>(&result).unwrap(), {"type": "dir"});
    assert_eq!(code, 0);
    for (arguments, complaint) in [
        (["fs_stat", r#"{"path": "Work:absent"}"#], r#""code":"not_found""#),
        (["fs_stat", "{path: x}"], "no JSON object"),
        (["fs_sat", "{}"], "Did you mean fs_stat?"),
    ] {
        let (code, result, errors) = call(&arguments);
        assert!(code == 1 && result.is_empty() && errors.contains(complaint), "{errors}");
    }
}

#[test]
fn a_config_chooses_targets_and_defaults() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.toml");
    let targets =
        "[targets.one]\r\ntype = 'sim'\r\n[targets.two]\r\ntype = 'sim'\r\n[targets.off]\r\ntype = 'qemu'\r\n";
    let with_config = |arguments: &[&str]| run(host().env("AMIGA_FLEET_CONFIG", &config).args(arguments));
    fs::write(&config, format!("\u{feff}{targets}")).unwrap();
    assert_eq!(
        with_config(&["--inspect"]).1,
        "  one: sim (mcpd=embedded)\n  two: sim (mcpd=embedded)\n  off: qemu (no-mcpd)\n"
    );
    assert!(with_config(&["call", "sys_version"]).2.contains("Pass one of these as `target`: one, two, off"));
    assert!(with_config(&["call", "sys_version", r#"{"target": "off"}"#]).2.contains("[targets.off.channels.mcpd]"));

    fs::write(&config, format!("{targets}[server]\ndefault_target = 'two'\n[defaults]\nexec_priority = -7\n")).unwrap();
    assert!(with_config(&["call", "exec_cmd", r#"{"command": "Echo"}"#]).1.contains(r#""priority": -7"#));

    fs::write(&config, targets.replace("type = 'qemu'", "tpye = 'qemu'")).unwrap();
    let (code, _, errors) = with_config(&[]);
    assert!(code == 64 && errors.contains("line 6") && errors.contains("Write `type`"), "{errors}");
    let (code, _, errors) = run(&mut host());
    assert!(code == 64 && errors.contains("--sim"), "{errors}");
}

#[test]
fn keygen_prints_a_new_key_and_nothing_else() {
    let [first, second] = [(); 2].map(|()| run(host().arg("keygen")).1.parse::<protocol::Key>().unwrap());
    assert_ne!(first, second);
}

#[test]
fn the_tools_are_listed_and_the_reference_page_is_fresh() {
    assert!(
        run(host().arg("--list-tools"))
            .1
            .lines()
            .any(|line| line.starts_with("fs_list ") && line.contains("[fs.list]"))
    );
    let page = fs::read_to_string(workspace().join("docs/tools.md")).unwrap().replace("\r\n", "\n");
    let is_fresh = run(host().arg("--list-tools=markdown")).1 == page;
    assert!(is_fresh, "run: cargo run -- --list-tools=markdown > docs/tools.md");
}

#[cfg(unix)]
#[test]
fn a_transfer_draws_a_bar_only_on_a_terminal() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), vec![0; 200_000]).unwrap();
    let mut upload = host();
    upload.current_dir(&folder).env("TERM", "xterm");
    upload.args(["--sim", "call", "fs_upload", r#"{"local_path": "file", "remote_path": "RAM:"}"#]);
    assert_eq!(run(&mut upload).2, "");

    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let screen = fs::File::options().write(true).open(ptsname(&terminal, []).unwrap().to_str().unwrap()).unwrap();
    assert_eq!(run(upload.stderr(screen)).0, 0);
    drop(upload);
    let mut drawn = Vec::new();
    // Reading ends in an error once the other side has closed.
    let _ = std::io::Read::read_to_end(&mut fs::File::from(terminal), &mut drawn);
    assert!(String::from_utf8_lossy(&drawn).contains("of 195.31 KiB"));
}
