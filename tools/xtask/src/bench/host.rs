//! The host alone: its start, and one call on many simulators.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Figure;
use super::client::Client;
use super::machine::Machine;

const RUNS: usize = 21;
const TARGETS: usize = 200;
/// Those of MCP-AmigaOS4's host.
const ORIGINAL_MS: f64 = 970.0;
const ORIGINAL_MIB: f64 = 67.0;

fn median_ms(mut time: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..RUNS).map(|_| time()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2].as_secs_f64() * 1000.0)
}

fn peak_mib(client: &Client) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", client.process_id())).context("this needs Linux")?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    kib.map(|kib: f64| kib / 1024.0).context("the kernel does not say how much memory a process has had")
}

fn simulators(count: usize) -> String {
    (0..count).map(|number| format!("[targets.sim{number}]\ntype = 'sim'\n")).collect()
}

fn start(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let mut memory = 0.0;
    let time = median_ms(|| {
        let began = Instant::now();
        let mut client = Client::start(host, folder, &Machine::config(9, ""))?;
        let time = began.elapsed() + client.ask("tools/list", json!({}))?.1;
        memory = peak_mib(&client)?.max(memory);
        Ok(time)
    })?;
    Ok(vec![
        Figure::new("start to tools/list, ms", time).against(ORIGINAL_MS).at_most(40.0),
        Figure::new("start to tools/list, MiB", memory).against(ORIGINAL_MIB).at_most(24.0).short_of(20.0),
    ])
}

/// The milliseconds of the first call, which starts the simulators and connects, and of those after it.
fn fan_out(host: &Path, folder: &Path, targets: usize) -> Result<[f64; 2]> {
    let mut client = Client::start(host, folder, &simulators(targets))?;
    let mut call = || {
        let pending = client.begin("fleet_run_on_all", json!({"method": "sys_version"}))?;
        let (result, time) = client.end(pending)?;
        ensure!(result["succeeded"].as_array().is_some_and(|all| all.len() == targets), "{}", result["failed"]);
        Ok(time)
    };
    Ok([call()?.as_secs_f64() * 1000.0, median_ms(call)?])
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let mut figures = start(host, folder)?;
    let ([first_on_one, on_one], [first, later]) = (fan_out(host, folder, 1)?, fan_out(host, folder, TARGETS)?);
    figures.push(Figure::new("one call on 200 simulators, ms", later).against(on_one).at_most(250.0));
    figures.push(Figure::new("the first such call, which starts them, ms", first).against(first_on_one));
    Ok(figures)
}
