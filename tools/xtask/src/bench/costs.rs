//! What the daemon's work costs in PowerPC instructions.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Figure;
use super::machine::{Machine, put};
use super::samples::noise;
use crate::shell::output_dir;

const BULK: usize = 16 << 20;
const STATS: u32 = 200;
const IDLE: Duration = Duration::from_secs(10);
/// In instructions a byte.
const ORIGINAL_CHECKSUM: f64 = 4.75;
const STOCK_CIPHER: f64 = 43.0;
const STOCK_CIPHER_FOR_A_CALL: f64 = 13_300.0;
const ORIGINAL_BYTES: f64 = 300.0 * 1024.0;
const MIB: f64 = (1 << 20) as f64;

fn bulk(machine: &Machine) -> Result<Vec<Figure>> {
    let (local, mut figures) = (machine.folder.join("data"), Vec::new());
    put(&local, noise(BULK))?;
    for (bulk, baseline, limit) in [("clear", ORIGINAL_CHECKSUM, 2.4), ("encrypted", STOCK_CIPHER, 40.0)] {
        let channel = format!("{}bulk = '{bulk}'", machine.key_line());
        let mut client = machine.client_with(&Machine::config(machine.port, &channel))?;
        client.call("sys_version", json!({}))?;
        let transfer = |client: &mut super::client::Client, tool: &str, name: &str| {
            let arguments = json!({"local_path": local, "remote_path": "Work:data", "transfer": "stream"});
            let cost = machine.cost(&format!("{bulk}-{name}"), || client.call(tool, arguments))?;
            let name = format!("{name}, {bulk}, instructions a byte");
            anyhow::Ok(Figure::new(name, cost.of("/instructions") / BULK as f64).against(baseline))
        };
        figures.push(transfer(&mut client, "fs_upload", "fs_upload")?.at_most(limit));
        // A file that has only just been written may be a growing log, so the daemon hashes what it reads of it.
        figures.push(transfer(&mut client, "fs_download", "fs_download-fresh")?);
        client.call("fs_set_date", json!({"path": "Work:data", "date": "2000-01-01T00:00:00"}))?;
        figures.push(transfer(&mut client, "fs_download", "fs_download")?.at_most(limit));
    }
    Ok(figures)
}

fn small_calls(machine: &Machine) -> Result<Vec<Figure>> {
    let mut client = machine.client()?;
    let mut stat = || client.call("fs_stat", json!({"path": "S:Startup-Sequence"})).map(drop);
    stat()?;
    let cost = machine.cost("fs_stat", || (0..STATS).try_for_each(|_| stat()))?;
    let each = |count| cost.of(count) / f64::from(STATS);
    Ok(vec![
        Figure::new("fs_stat, instructions", each("/instructions").round())
            .against(STOCK_CIPHER_FOR_A_CALL)
            .at_most(38_000.0)
            .short_of(25_000.0),
        // A send that os4run cuts short needs a second, which is not the daemon's doing.
        Figure::new("fs_stat, sends", each("/calls/send") - each("/short_sends")).at_most(1.0),
    ])
}

fn idle(machine: &Machine) -> Result<Vec<Figure>> {
    let mut client = machine.client()?;
    client.call("exec_cmd", json!({"command": "Echo"}))?;
    thread::sleep(IDLE / 5);
    let cost = machine.cost("idle", || {
        thread::sleep(IDLE);
        Ok(())
    })?;
    Ok(vec![
        Figure::new("idle with a host connected, instructions in 10 s", cost.of("/instructions")).at_most(0.0),
        Figure::new("idle, bytes of heap", cost.now("/heap")).at_most(2.0 * MIB),
        Figure::new("idle, bytes with code and stacks", cost.now("/memory")),
    ])
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let machine = Machine::start_profiled(host, folder)?;
    let size = Figure::new("MCPd, bytes", output_dir().join("MCPd").metadata()?.len() as f64).against(ORIGINAL_BYTES);
    let all = [idle(&machine)?, bulk(&machine)?, small_calls(&machine)?];
    Ok(all.into_iter().flatten().chain([size.at_most(3.0 * MIB).short_of(1.5 * MIB)]).collect())
}
