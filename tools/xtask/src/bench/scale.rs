//! The same work at a usual size and at ten times that.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Figure;
use super::client::Client;
use super::machine::{Machine, put};

const MIB: u64 = 1 << 20;
/// They end a file of zeros, and would be lost if an offset wrapped.
const LAST_BYTES: &[u8] = b"the end";
/// By this much the cost of a unit may exceed that at the usual size.
const TOLERANCE: f64 = 1.2;

struct Work {
    name: &'static str,
    unit: &'static str,
    /// In those units.
    usual: u64,
    prepare: fn(&Path, u64) -> Result<()>,
    run: fn(&mut Client, &Path, u64) -> Result<()>,
    /// The bound of a buffer that only the larger size fills.
    buffer_bytes: f64,
}

const WORKS: [Work; 5] = [
    Work {
        name: "one page of fs_list",
        unit: "entry",
        usual: 10_000,
        prepare: drawer,
        run: last_page,
        buffer_bytes: 0.0,
    },
    Work { name: "all pages of fs_list", unit: "entry", usual: 10_000, prepare: drawer, run: pages, buffer_bytes: 9e6 },
    Work { name: "fs_delete", unit: "entry", usual: 10_000, prepare: drawer, run: delete, buffer_bytes: 0.0 },
    Work { name: "a file up and down", unit: "MiB", usual: 420, prepare: file, run: up_and_down, buffer_bytes: 0.0 },
    Work { name: "a job's output", unit: "MiB", usual: 10, prepare: text, run: output, buffer_bytes: 0.0 },
];

fn drawer(folder: &Path, entries: u64) -> Result<()> {
    let drawer = folder.join("root/Work/drawer");
    fs::create_dir_all(&drawer)?;
    (0..entries).try_for_each(|number| Ok(fs::write(drawer.join(format!("file-{number}")), "")?))
}

fn page(client: &mut Client, offset: u64, limit: u64) -> Result<Value> {
    client.call("fs_list", json!({"path": "Work:drawer", "offset": offset, "limit": limit}))
}

fn last_page(client: &mut Client, _: &Path, entries: u64) -> Result<()> {
    ensure!(page(client, entries - 1, 10)?["entries"].as_array().is_some_and(|last| last.len() == 1), "no last entry");
    Ok(())
}

fn pages(client: &mut Client, _: &Path, entries: u64) -> Result<()> {
    let mut offset = 0;
    while offset < entries {
        let listed = page(client, offset, 10_000)?["entries"].as_array().map_or(0, Vec::len);
        ensure!(listed > 0, "the listing ends at {offset}");
        offset += listed as u64;
    }
    Ok(())
}

fn delete(client: &mut Client, folder: &Path, _: u64) -> Result<()> {
    client.call("fs_delete", json!({"path": "Work:drawer", "recursive": true}))?;
    ensure!(!folder.join("root/Work/drawer").exists(), "the drawer is still there");
    Ok(())
}

fn file(folder: &Path, mib: u64) -> Result<()> {
    let mut file = File::create(folder.join("data"))?;
    file.seek(SeekFrom::Start(mib * MIB - LAST_BYTES.len() as u64))?;
    Ok(file.write_all(LAST_BYTES)?)
}

fn up_and_down(client: &mut Client, folder: &Path, mib: u64) -> Result<()> {
    let local = folder.join("data");
    for tool in ["fs_upload", "fs_download"] {
        client.call(tool, json!({"local_path": local, "remote_path": "Work:data", "compression": "none"}))?;
        let (mut file, mut end) = (File::open(&local)?, Vec::new());
        file.seek(SeekFrom::Start(mib * MIB - LAST_BYTES.len() as u64)).and_then(|_| file.read_to_end(&mut end))?;
        ensure!(end == LAST_BYTES, "the file has not come back whole");
        fs::remove_file(&local)?;
    }
    Ok(())
}

fn text(folder: &Path, mib: u64) -> Result<()> {
    put(&folder.join("root/System/System/MCPd/Config/Settings"), "job_output_mb = 200\n")?;
    put(&folder.join("root/Work/text"), format!("{:63}\n", "A line.").repeat((mib * MIB / 64) as usize))
}

fn output(client: &mut Client, _: &Path, mib: u64) -> Result<()> {
    let job = client.call("exec_cmd", json!({"command": "Type Work:text", "timeout_s": 300, "max_bytes": 1}))?;
    (0..mib).try_for_each(|number| {
        let range = json!({"job_id": job["job_id"], "offset": number * MIB, "max_bytes": MIB});
        let bytes = client.call("exec_output", range)?["bytes"].as_u64().context("no output")?;
        ensure!(bytes == MIB, "the output ends in MiB {number}");
        Ok(())
    })
}

/// The instructions for each unit, and the daemon's peak memory.
fn cost(host: &Path, folder: &Path, work: &Work, size: u64) -> Result<[f64; 2]> {
    fs::create_dir_all(folder)?;
    (work.prepare)(folder, size)?;
    let machine = Machine::start(host, folder)?;
    let mut client = machine.client()?;
    client.call("sys_version", json!({}))?;
    let cost = machine.cost(work.name, || (work.run)(&mut client, folder, size))?;
    drop(machine);
    fs::remove_dir_all(folder)?;
    Ok([(cost.of("/instructions") / size as f64).round(), cost.now("/peak_memory")])
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for work in &WORKS {
        let (folder, size) = (folder.join("machine"), 10 * work.usual);
        let (usual, large) = (cost(host, &folder, work, work.usual)?, cost(host, &folder, work, size)?);
        let measures = [format!("instructions for each {}", work.unit), "peak memory".into()];
        for (((measure, usual), large), allowance) in
            measures.iter().zip(usual).zip(large).zip([0.0, work.buffer_bytes])
        {
            let figure = Figure::new(format!("{}, size {size}, {measure}", work.name), large).against(usual);
            figures.push(figure.at_most(usual * TOLERANCE + allowance));
        }
    }
    Ok(figures)
}
