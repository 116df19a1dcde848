//! The archive as the `amiga://runs/` resources show it.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{BEGUN_FILE, CALLS_FILE, CallArchive};

/// How many of a run's unfinished calls are shown.
const UNFINISHED_SHOWN: usize = 50;
/// How many of the latest runs have their unfinished calls in a bug report.
const RUNS_REPORTED: usize = 5;

/// The calls in a file. Lines that cannot be parsed, such as one that a crash cut short, are left out.
fn calls_in(file: &Path) -> impl Iterator<Item = Value> + use<> {
    let lines = File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.filter_map(|line| serde_json::from_slice(&line).ok())
}

/// A call as a bug report shows it. Of its parameters only the paths stay, and the first word of a command.
fn for_report(mut call: Value) -> Value {
    if let Some(parameters) = call["params"].as_object_mut() {
        parameters.retain(|name, _| name.ends_with("path") || ["src", "dst", "command"].contains(&name.as_str()));
        if let Some(command) = parameters.get_mut("command") {
            *command = command.as_str().and_then(|line| line.split_whitespace().next()).into();
        }
    }
    call
}

fn is_run_id(name: &str) -> bool {
    let pattern = name.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    pattern.eq(*b"00000000T000000Z")
}

impl CallArchive {
    /// The names of the runs, oldest first.
    pub(super) fn run_ids(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut ids: Vec<String> =
            folders.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_run_id(name)).collect();
        ids.sort();
        ids
    }

    /// The path of a run's calls, if it exists. The id is validated, so that it cannot lead to another file.
    fn calls_path(&self, id: &str) -> Option<PathBuf> {
        is_run_id(id).then(|| self.root.join(id).join(CALLS_FILE)).filter(|path| path.is_file())
    }

    /// Describes every run.
    pub fn list(&self) -> Value {
        let describe = |id: &String| {
            let path = self.calls_path(id)?;
            let size = fs::metadata(&path).ok()?.len();
            Some(json!({"run_id": id, "calls_path": path.to_string_lossy(), "calls_size_bytes": size}))
        };
        self.run_ids().iter().filter_map(describe).collect()
    }

    /// The latest calls of a run that have begun and not ended: they hang, or their host has died.
    fn unfinished(&self, id: &str) -> Vec<Value> {
        let identity = |call: &Value| format!("{} {}", call["id"], call["ts"]);
        let folder = self.root.join(id);
        let mut begun: Vec<Value> = calls_in(&folder.join(BEGUN_FILE)).collect();
        let ended: HashSet<String> = calls_in(&folder.join(CALLS_FILE)).map(|call| identity(&call)).collect();
        begun.retain(|call| !ended.contains(&identity(call)));
        begun.split_off(begun.len().saturating_sub(UNFINISHED_SHOWN))
    }

    /// The unfinished calls of the latest runs, a line each, for a bug report.
    pub fn latest_unfinished(&self) -> String {
        let ids = self.run_ids();
        let latest = &ids[ids.len().saturating_sub(RUNS_REPORTED)..];
        latest.iter().flat_map(|id| self.unfinished(id)).map(|call| format!("{}\n", for_report(call))).collect()
    }

    /// Counts one run's calls and errors.
    pub fn summary(&self, id: &str) -> io::Result<Value> {
        let Some(path) = self.calls_path(id) else { return Ok(json!({"run_id": id, "exists": false})) };
        let mut calls = 0;
        let mut errors = 0;
        let mut duration = 0.0;
        let mut tools = BTreeMap::<String, u64>::new();
        let (mut first, mut last) = (None, None);

        // A file that cannot be opened must not look like an empty run.
        File::open(&path)?;
        for call in calls_in(&path) {
            let Some(tool) = call["tool"].as_str() else { continue };
            *tools.entry(tool.into()).or_default() += 1;
            calls += 1;
            errors += u64::from(!call["error"].is_null());
            duration += call["duration_ms"].as_f64().unwrap_or_default();
            last = Some(call["ts"].clone());
            first = first.or(last.clone());
        }
        Ok(json!({
            "run_id": id, "exists": true, "calls": calls, "errors": errors, "tools": tools,
            "total_duration_ms": duration, "first_ts": first, "last_ts": last,
            "calls_path": path.to_string_lossy(), "unfinished": self.unfinished(id),
        }))
    }

    /// The whole lines within the first `max_bytes` of a run. If there are more, a last line says so.
    pub fn calls(&self, id: &str, max_bytes: u64) -> io::Result<Option<String>> {
        let Some(path) = self.calls_path(id) else { return Ok(None) };
        let mut bytes = Vec::new();
        File::open(&path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_bytes {
            bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            bytes.extend(format!("{}\n", json!({"truncated": true, "calls_path": path.to_string_lossy()})).bytes());
        }
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }
}
