//! What the daemon spends on each of many small files or entries, and on each second of waiting.

use std::fs::File;
use std::path::Path;

use amiga_packer::{Archive, Member, Method};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Figure;
use super::machine::{Machine, put};
use super::samples::{self, desktop};

const FILES: usize = 1000;
const FILES_PER_DRAWER: usize = 50;
/// The size of a file whose data is to count for next to nothing.
const TINY_BYTES: usize = 16;
const SMALL_BYTES: usize = 1000;
const WAIT_SECONDS: f64 = 10.0;

fn name_of(number: usize) -> String {
    format!("module-{}/source-{number}.c", number / FILES_PER_DRAWER)
}

fn make_files(folder: &Path) -> Result<()> {
    let work = folder.join("root/Work");
    put(&folder.join("root/desktop.toml"), desktop())?;
    put(&work.join("unpacked/.keep"), "")?;
    let mut archive = Archive::new(File::create(work.join("tiny.lha"))?);
    for (number, content) in samples::text(FILES * SMALL_BYTES)?.chunks(SMALL_BYTES).enumerate() {
        let tiny = &content[..TINY_BYTES];
        put(&folder.join("small").join(name_of(number)), content)?;
        put(&work.join("tiny").join(name_of(number)), tiny)?;
        put(&work.join(format!("flat/source-{number}.c")), tiny)?;
        // LhA stores a file that compression would make larger.
        archive.file(&Member { method: Method::Stored, ..Member::new(&name_of(number)) }, tiny)?;
    }
    archive.finish()?;
    Ok(())
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    make_files(folder)?;
    let machine = Machine::start_profiled(host, folder)?;
    let config = Machine::config(machine.port, &format!("{}bulk = 'encrypted'", machine.key_line()));
    let mut client = machine.client_with(&config)?;
    let mirror = json!({"local_path": folder.join("small"), "remote_path": "Work:small"});
    client.call("sys_version", json!({}))?;

    let unpack = json!({"archive": "Work:tiny.lha", "dest": "Work:unpacked", "confirm": true});
    let copy = json!({"src": "Work:tiny", "dst": "Work:copy"});
    let calls: [(&str, &str, Value, Option<f64>); 7] = [
        ("copying", "fs_copy", copy.clone(), Some(25_000.0)),
        ("copying-unchanged", "fs_copy", copy, Some(25_000.0)),
        ("extracting", "installer_apply_lha", unpack.clone(), Some(25_000.0)),
        ("extracting-over", "installer_apply_lha", unpack, Some(55_000.0)),
        ("mirror-new", "fs_mirror", mirror.clone(), None),
        ("mirror-unchanged", "fs_mirror", mirror, Some(15_000.0)),
        ("listing", "fs_list", json!({"path": "Work:flat", "limit": FILES}), Some(5000.0)),
    ];
    let for_each_file = |name: &str, instructions: f64| {
        Figure::new(format!("{name}, instructions a file"), (instructions / FILES as f64).round())
    };
    let mut figures = Vec::new();
    for (name, tool, arguments, limit) in calls {
        let cost = machine.cost(name, || client.call(tool, arguments))?;
        figures.push(for_each_file(name, cost.of("/instructions")).at_most(limit));
    }
    let into_stem = [format!("FS.LIST Work:flat LIMIT {FILES} STEM files.")];
    let instructions = machine.cost_of_script(&mut client, "listing-into-stem", into_stem)?;
    figures.push(for_each_file("listing-into-stem", instructions).at_most(20_000.0));

    let installing = super::install::cost_of_a_file(host, &folder.join("install"))?;
    figures
        .push(Figure::new("installing, instructions a file", installing.round()).at_most(32_000.0).short_of(25_000.0));

    client.call("events_wait", json!({"timeout_ms": 500}))?;
    let cost = machine.cost("waiting", || {
        let waited = client.call("events_wait", json!({"timeout_ms": WAIT_SECONDS * 1000.0}))?;
        ensure!(waited["events"] == json!([]), "something has happened: {waited}");
        Ok(())
    })?;
    let each_second = (cost.of("/instructions") / WAIT_SECONDS).round();
    figures.push(Figure::new("waiting for all events, instructions a second", each_second).at_most(150_000.0));
    Ok(figures)
}
