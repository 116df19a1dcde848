//! A paired MCPd under os4run, and hosts that call it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::client::Client;
use crate::shell::{command, output_dir, output_of, run, target_dir};

const PAUSE: Duration = Duration::from_millis(20);
const PAUSES: usize = 30_000;

/// It is killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Machine {
    os4run: Process,
    pub host: PathBuf,
    pub folder: PathBuf,
    pub port: u16,
    pub key: String,
}

/// What os4run had counted before and after some work.
pub struct Cost([Value; 2]);

impl Cost {
    /// By how much the count at this JSON pointer has grown.
    pub fn of(&self, count: &str) -> f64 {
        self.now(count) - self.0[0].pointer(count).and_then(Value::as_f64).unwrap_or(0.0)
    }

    /// How many calls of the OS the work has made.
    pub fn os_calls(&self) -> f64 {
        let names = self.0[1]["calls"].as_object().into_iter().flat_map(|calls| calls.keys());
        // These two serve the daemon's own heap and guards, and are no part of the job.
        let needed = names.filter(|name| *name != "FindTask" && !name.starts_with("Mutex"));
        needed.map(|name| self.of(&format!("/calls/{name}"))).sum()
    }

    pub fn now(&self, count: &str) -> f64 {
        self.0[1].pointer(count).and_then(Value::as_f64).unwrap_or(f64::INFINITY)
    }
}

fn mcpd(folder: &Path, flags: &[&str], arguments: &[&str]) -> Command {
    let mut os4run = command(output_dir().join("os4run"), flags);
    os4run.current_dir(folder);
    os4run.arg("--root").arg(folder.join("root")).arg("--stats").arg(folder.join("stats.json"));
    os4run.arg(output_dir().join("MCPd")).args(arguments).stdin(Stdio::null());
    os4run
}

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let mut looks = (0..PAUSES).inspect(|_| thread::sleep(PAUSE));
    looks.find_map(|_| look()).with_context(|| format!("it never happened that {what}"))
}

/// What follows `start` on its line, once a log has that.
pub fn logged(log: &Path, start: &str) -> Result<String> {
    wait_for(start, || Some(fs::read_to_string(log).ok()?.split_once(start)?.1.split_once('\n')?.0.to_owned()))
}

pub fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    Ok(fs::write(path, content)?)
}

impl Machine {
    /// Its volumes are in the folder's `root`. Input and the legacy wire are open.
    pub fn start(host: &Path, folder: &Path) -> Result<Self> {
        Self::start_with(host, folder, &[])
    }

    /// The same, and each [`Self::cost`] leaves a profile in `target/bench/profiles`.
    pub fn start_profiled(host: &Path, folder: &Path) -> Result<Self> {
        Self::start_with(host, folder, &["--profile", "profile"])
    }

    fn start_with(host: &Path, folder: &Path, flags: &[&str]) -> Result<Self> {
        fs::create_dir_all(folder.join("root"))?;
        let key = output_of(command(host, &["keygen"])).context("the host made no key")?;
        output_of(mcpd(folder, &[], &["--pair", &key])).context("MCPd could not be paired")?;
        let arguments = ["--port", "any", "--discovery-port", "off", "--enable-input", "--enable-legacy"];
        let log = folder.join("log");
        let os4run =
            Process(mcpd(folder, flags, &arguments).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?);
        let ready = logged(&log, "[MCPd] ready ")?;
        let port = ready.split(' ').find_map(|word| word.strip_prefix("port=")?.parse().ok()).context("no port")?;
        Ok(Self { os4run, host: host.into(), folder: folder.into(), port, key })
    }

    /// A config for a host that reaches it at this port, with these lines in its channel.
    /// File data is clear unless they say otherwise, as for a guest of this computer.
    pub fn config(port: u16, channel: &str) -> String {
        let bulk = if channel.contains("bulk") { "" } else { "bulk = 'clear'" };
        format!(
            "[targets.amiga]\ntype = 'remote'\ninput.enabled = true\n\
             [targets.amiga.channels.mcpd]\nendpoint = '127.0.0.1:{port}'\n{bulk}\n{channel}\n"
        )
    }

    pub fn key_line(&self) -> String {
        format!("key = '{}'\n", self.key)
    }

    pub fn client_with(&self, config: &str) -> Result<Client> {
        Client::start(&self.host, &self.folder, config)
    }

    pub fn client(&self) -> Result<Client> {
        self.client_with(&Self::config(self.port, &self.key_line()))
    }

    /// Runs one command of the host against it.
    pub fn run_host(&self, arguments: &[&str]) -> Result<()> {
        let config = self.folder.join("command.toml");
        fs::write(&config, Self::config(self.port, &self.key_line()))?;
        let mut host = command(&self.host, arguments);
        host.current_dir(&self.folder)
            .env("AMIGA_FLEET_CONFIG", config)
            .env("AMIGA_FLEET_STATE", self.folder.join("state"));
        output_of(host).map(drop).with_context(|| format!("`{}` failed", arguments.join(" ")))
    }

    fn counted(&self) -> Result<Value> {
        let stats = self.folder.join("stats.json");
        let _ = fs::remove_file(&stats);
        output_of(command("kill", &["-USR1", &self.os4run.0.id().to_string()])).context("os4run has ended")?;
        wait_for("os4run counted", || serde_json::from_slice(&fs::read(&stats).ok()?).ok())
    }

    pub fn cost<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<Cost> {
        let cost = Cost([self.counted()?, work().and_then(|_| self.counted())?]);
        if let Ok(profile) = fs::read(self.folder.join("profile")) {
            put(&target_dir().join("bench/profiles").join(name), profile)?;
        }
        Ok(cost)
    }

    /// The instructions for an ARexx script that sends these commands to the daemon. Each must succeed.
    pub fn cost_of_script(
        &self,
        client: &mut Client,
        name: &str,
        commands: impl IntoIterator<Item = String>,
    ) -> Result<f64> {
        let mut script = String::from("/* A benchmark */\noptions results\naddress MCPD\n");
        for command in commands {
            script += &format!("'{command}'\nif rc ~= 0 then do; say MCPD.LASTERROR; exit 10; end\n");
        }
        put(&self.folder.join("root/Work/bench.rexx"), script)?;
        let cost = self.cost(name, || {
            let ran = client.call("rexx_run", json!({"script": "Work:bench.rexx", "timeout_s": 300}))?;
            ensure!(ran["exit_code"] == 0, "the script has failed: {ran}");
            Ok(())
        })?;
        Ok(cost.of("/instructions"))
    }

    /// Returns what os4run has counted.
    pub fn stop(mut self) -> Result<Value> {
        run(command("kill", &["-INT", &self.os4run.0.id().to_string()]))?;
        let status = wait_for("MCPd ended", || self.os4run.0.try_wait().ok()?)?;
        ensure!(status.success(), "os4run failed ({status}); see {}", self.folder.join("log").display());
        Ok(serde_json::from_slice(&fs::read(self.folder.join("stats.json"))?)?)
    }
}
