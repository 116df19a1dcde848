//! A machine at the end of a shaped line.

pub mod broken_line;
pub mod choices;
pub mod deltas;
pub mod dev_loop;
pub mod mirror;
mod rsync;
pub mod screens;
pub mod slow_line;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, thread};

use amiga_shaper::{Line, Shape, Way};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Figure;
use super::client::Client;
use super::machine::{Machine, Process, logged, put};
use super::samples::noise;
use crate::shell::{command, output_of};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Direct,
    Relay,
    /// Our host and our daemon, speaking the JSON wire of MCP-AmigaOS4 with its raw streams.
    Legacy,
}

impl Route {
    const ALL: [Self; 3] = [Self::Direct, Self::Relay, Self::Legacy];

    /// The legacy wire is the baseline, and is held to nothing.
    fn limit(self, limit: f64) -> Option<f64> {
        (self != Self::Legacy).then_some(limit)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["direct", "relay", "legacy wire"][*self as usize])
    }
}

/// Each tool, with the way that its data takes.
const TRANSFERS: [(&str, Way); 2] = [("fs_upload", Way::There), ("fs_download", Way::Back)];

struct Site {
    client: Client,
    line: Line,
    _relay: Option<Process>,
    machine: Machine,
}

impl Site {
    /// It is connected already, so that no figure holds a handshake.
    fn start(host: &Path, folder: &Path, route: Route, shape: Shape) -> Result<Self> {
        let machine = Machine::start(host, folder)?;
        let (line, relay, config) = if route == Route::Relay {
            let (relay, port, lines) = start_relay(&machine)?;
            let line = Line::for_datagrams(port, shape)?;
            let config = lines.replace("127.0.0.1:0", &format!("127.0.0.1:{}", line.port)) + "\n" + &machine.key_line();
            (line, Some(relay), config)
        } else {
            let line = Line::for_streams(machine.port, shape)?;
            let key = if route == Route::Direct { machine.key_line() } else { String::new() };
            let config = Machine::config(line.port, &key);
            (line, None, config)
        };
        let mut client = machine.client_with(&config)?;
        client.call("sys_version", json!({}))?;
        Ok(Self { client, line, _relay: relay, machine })
    }

    fn carried(&self) -> f64 {
        (self.line.carried(Way::There) + self.line.carried(Way::Back)) as f64
    }

    /// The file that the data comes from, and the one that it goes to.
    fn ends(&self, way: Way) -> [PathBuf; 2] {
        let ends = if way == Way::There { ["data", "root/Work/data"] } else { ["root/Work/data", "data"] };
        ends.map(|end| self.machine.folder.join(end))
    }

    /// Lays the files out, and gives the arguments that replace `old` by `new`.
    fn prepare(&self, way: Way, new: &[u8], old: &[u8]) -> Result<Value> {
        let [from, to] = self.ends(way);
        put(&from, new).and(put(&to, old))?;
        Ok(json!({"local_path": self.machine.folder.join("data"), "remote_path": "Work:data"}))
    }

    fn check(&self, way: Way, content: &[u8]) -> Result<()> {
        ensure!(fs::read(&self.ends(way)[1])? == content, "the file has not arrived whole");
        Ok(())
    }
}

/// Gives its UDP port, and the lines that it printed for the host.
fn start_relay(machine: &Machine) -> Result<(Process, u16, String)> {
    let (file, log) = (machine.folder.join("relay.toml"), machine.folder.join("relay.log"));
    let relay = |arguments: &[&str]| {
        let mut relay = command(machine.host.with_file_name("mcpd-relay"), arguments);
        relay.arg("--config").arg(&file);
        relay
    };
    let init = relay(&["init", &format!("amiga=127.0.0.1:{}", machine.port), "--listen", "127.0.0.1:0"]);
    let lines = output_of(init).context("there is no mcpd-relay beside the host")?;
    let process = Process(relay(&[]).stderr(File::create(&log)?).spawn()?);
    Ok((process, logged(&log, "listening on UDP 127.0.0.1:")?.parse()?, lines))
}

/// A slow line leaves the processor idle, so the cases run at once, each in a folder of its own.
fn side_by_side<Case: Send>(
    folder: &Path,
    cases: impl IntoIterator<Item = Case>,
    measure: impl Fn(&Path, Case) -> Result<Vec<Figure>> + Sync,
) -> Result<Vec<Figure>> {
    let measure = &measure;
    thread::scope(|scope| {
        let begin =
            |(number, case): (usize, Case)| scope.spawn(move || measure(&folder.join(number.to_string()), case));
        let threads: Vec<_> = cases.into_iter().enumerate().map(begin).collect();
        let all = threads.into_iter().map(|thread| thread.join().ok().context("a case has panicked")?);
        Ok(all.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
