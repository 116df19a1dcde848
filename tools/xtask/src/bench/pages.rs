//! Reading all pages of a file or a search with default settings, at a usual size and at ten times that.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Figure;
use super::client::Client;
use super::machine::{Machine, put};
use super::samples::text;

const USUAL_BYTES: usize = 1 << 20;
/// By this factor the cost of a byte may grow.
const TOLERANCE: f64 = 1.2;
const FILE_BYTES: usize = 16 << 10;
const FILES_PER_DRAWER: usize = 25;
const WANTED: &str = "return";

struct Work {
    name: &'static str,
    tool: &'static str,
    /// Its arguments, given the drawer that has `file` and `tree`.
    arguments: fn(&str) -> Value,
    /// The field of a page that says where the next one starts, and the parameter that takes it.
    cursor: (&'static str, &'static str),
}

const WORKS: [Work; 3] = [
    Work {
        name: "fs_read_text",
        tool: "fs_read_text",
        arguments: |drawer| json!({"path": format!("{drawer}/file")}),
        cursor: ("next_line", "start_line"),
    },
    Work {
        name: "fs_search in a file",
        tool: "fs_search",
        arguments: |drawer| json!({"path": format!("{drawer}/file"), "text": WANTED}),
        cursor: ("next_offset", "offset"),
    },
    Work {
        name: "fs_search in a tree",
        tool: "fs_search",
        arguments: |drawer| json!({"path": format!("{drawer}/tree"), "text": WANTED}),
        cursor: ("next_offset", "offset"),
    },
];

/// Writes a file that is an hour old, as the daemon trusts nothing about one that may still be changing.
fn put_old(path: &Path, content: &[u8]) -> Result<()> {
    put(path, content)?;
    Ok(File::open(path)?.set_modified(SystemTime::now() - Duration::from_secs(3600))?)
}

/// Lays the text out as one file, and again as a tree of small ones.
fn prepare(drawer: &Path, text: &[u8]) -> Result<()> {
    for (number, content) in text.chunks(FILE_BYTES).enumerate() {
        put_old(&drawer.join(format!("tree/{}/{number}", number / FILES_PER_DRAWER)), content)?;
    }
    put_old(&drawer.join("file"), text)
}

fn read_all_pages(client: &mut Client, work: &Work, drawer: &str) -> Result<()> {
    let (mut arguments, (field, parameter)) = ((work.arguments)(drawer), work.cursor);
    loop {
        let next = client.call(work.tool, arguments.clone())?[field].take();
        if next.is_null() {
            return arguments.get(parameter).map(drop).context("there is only one page");
        }
        ensure!(next != arguments[parameter], "the pages do not advance");
        arguments[parameter] = next;
    }
}

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    // The large text repeats the usual one, so that both have as many lines and matches to a byte.
    let usual = text(USUAL_BYTES)?;
    for times in [1, 10] {
        prepare(&folder.join(format!("root/Work/{times}")), &usual.repeat(times))?;
    }
    let machine = Machine::start_profiled(host, folder)?;
    let (mut client, mut figures) = (machine.client()?, Vec::new());
    client.call("sys_version", json!({}))?;
    for (number, work) in WORKS.iter().enumerate() {
        let mut per_byte = |times: usize| {
            let read = || read_all_pages(&mut client, work, &format!("Work:{times}"));
            let cost = machine.cost(&format!("pages-{number}-{times}"), read)?;
            anyhow::Ok(cost.of("/instructions") / (times * USUAL_BYTES) as f64)
        };
        let (usual, large) = (per_byte(1)?, per_byte(10)?);
        let figure = Figure::new(format!("all pages of {}, 10 MiB, instructions a byte", work.name), large);
        figures.push(figure.against(usual).at_most(usual * TOLERANCE));
    }
    Ok(figures)
}
