//! `amiga-fleet-mcp` from a shell.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;
use tempfile::TempDir;

use crate::assert_has;
use crate::rig::{TIMEOUT, eventually, host};

/// The exit code, standard output and standard error.
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// A command that is watched while it runs.
pub struct Running {
    child: Child,
    lines: mpsc::Receiver<String>,
    shown: String,
}

impl Running {
    /// Its standard error is mixed into its output.
    pub fn start(mut command: Command, input: &str) -> Self {
        let ((output, sink), (sender, lines)) = (std::io::pipe().unwrap(), mpsc::channel());
        let mut child = command.stdin(Stdio::piped()).stdout(sink.try_clone().unwrap()).stderr(sink).spawn().unwrap();
        // It may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self { child, lines, shown: String::new() }
    }

    pub fn await_line(&mut self, text: &str) -> String {
        loop {
            let line = self.lines.recv_timeout(TIMEOUT).unwrap_or_else(|_| panic!("no {text:?} in:\n{}", self.shown));
            self.shown += &format!("{line}\n");
            if line.contains(text) {
                return line;
            }
        }
    }

    #[cfg(unix)]
    pub fn press_ctrl_c(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// The exit code and all that it has shown.
    pub fn finish(mut self) -> (i32, String) {
        while let Ok(line) = self.lines.recv_timeout(TIMEOUT) {
            self.shown += &format!("{line}\n");
        }
        eventually("the command ended", || self.child.try_wait().unwrap().is_some());
        (self.child.wait().unwrap().code().unwrap(), std::mem::take(&mut self.shown))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A new user's home folder, with no config, no MCP client and no program on the search path.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("René's home").tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn config(&self) -> PathBuf {
        self.path(".config").join("amiga-fleet-mcp").join("config.toml")
    }

    /// Where desktop programs keep their settings.
    pub fn applications(&self, name: &str) -> PathBuf {
        self.path(if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" }).join(name)
    }

    pub fn put(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = host();
        command.env_remove("AMIGA_FLEET_CONFIG").env_remove("XDG_CONFIG_HOME").env_remove("CLAUDE_CONFIG_DIR");
        command.env("HOME", self.0.path()).env("USERPROFILE", self.0.path()).env("APPDATA", self.path(".config"));
        command.env("PATH", self.path("bin")).env("AMIGA_FLEET_NO_BROADCAST", "1");
        command.current_dir(self.0.path()).args(arguments);
        command
    }

    pub fn answer(&self, arguments: &[&str], input: &str) -> (i32, String) {
        Running::start(self.command(arguments), input).finish()
    }

    pub fn run(&self, arguments: &[&str]) -> (i32, String) {
        self.answer(arguments, "")
    }
}

/// Demands this exit code and each of these texts.
#[track_caller]
pub fn expect((code, shown): (i32, String), expected_code: i32, texts: &[&str]) -> String {
    assert_eq!(code, expected_code, "{shown}");
    texts.iter().for_each(|text| assert!(shown.contains(text), "no {text:?} in:\n{shown}"));
    shown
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
        (["fs_stat", "{path: x}"], "not a JSON object"),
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
    let [first, second] = [(); 2].map(|()| run(host().arg("keygen")).1.parse::<protocol::SecretKey>().unwrap());
    assert_ne!(first, second);
}

#[test]
fn the_tools_are_listed_as_text_and_as_markdown() {
    assert!(
        run(host().arg("--list-tools"))
            .1
            .lines()
            .any(|line| line.starts_with("fs_list ") && line.contains("[fs.list]"))
    );
    // `.ci/generate_docs.py` splits this at its headings, and checks that the manual's copy is up to date.
    let markdown = run(host().arg("--list-tools=markdown")).1;
    assert!(markdown.contains("\n## fs_list\n"));
}

#[test]
fn flags_narrow_the_tools() {
    let home = Home::new();
    let names = |flags: &[&str]| -> Vec<String> {
        let tools: Vec<Value> = serde_json::from_str(&home.run(&[flags, &["--list-tools=json"]].concat()).1).unwrap();
        expect(home.run(&[flags, &["--list-tools"]].concat()), 0, &[&format!("\n{} tools\n", tools.len())]);
        tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    };
    let has = |flags: &[&str], name: &str| names(flags).iter().any(|it| it == name);
    assert!(names(&["--toolset", "core"]).len() <= 40 && names(&[]).len() > 40);
    assert!(has(&["--read-only"], "fs_list") && !has(&["--sim", "--read-only"], "fs_delete"));
    home.put(home.config(), "[server]\ntoolset = ['wb']");
    assert!(!has(&[], "fs_list") && has(&["--toolset", "fs,exec"], "fs_list"));
    expect(home.run(&["--toolset", "nonsense"]), 2, &["nonsense"]);
    expect(home.run(&["--sim", "--read-only", "call", "fs_makedir", r#"{"path": "RAM:x"}"#]), 1, &["denied"]);
}

#[test]
fn resources_and_prompts_are_listed_and_the_first_mode_wins() {
    let home = Home::new();
    expect(home.run(&["--list-prompts", "--list-resources"]), 0, &["://"]);
    assert!(!expect(home.run(&["--list-prompts"]), 0, &["("]).contains("://"));
    assert_eq!(home.run(&["--sim", "--list-tools", "--inspect"]), (0, "  sim: sim (mcpd=embedded)\n".into()));
    expect(home.run(&["--config", "absent.toml", "--list-prompts"]), 64, &["absent.toml"]);
    expect(home.run(&["--force"]), 2, &["--init"]);
}

#[test]
fn a_server_listens_on_http_when_asked() {
    let home = Home::new();
    let line = Running::start(home.command(&["--sim", "--http=127.0.0.1:0"]), "").await_line("http://127.0.0.1:");
    assert!(!line.contains(":7180"), "{line}");
}

#[test]
fn each_shell_gets_its_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        expect(Home::new().run(&["completions", shell]), 0, &["amiga-fleet-mcp", "health-check", "shot"]);
    }
}

#[cfg(unix)]
#[test]
fn a_transfer_draws_a_bar_only_on_a_terminal() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), vec![0; 200_000]).unwrap();
    let mut upload = host();
    upload.current_dir(&folder).env("TERM", "xterm");
    upload.args(["--sim", "put", "file", "RAM:"]);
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

#[test]
fn an_upgrades_trial_takes_from_a_second_to_an_hour() {
    let home = Home::new();
    let is_refused = |seconds| home.run(&["upgrade", "absent", "--timeout", seconds]).1.contains("1..=3600");
    assert_eq!(["0", "1", "3600", "3601"].map(is_refused), [true, false, false, true]);
}
