//! `cargo xtask bench`: figures of the PowerPC executable under os4run. A new one is a module and a row of [`BENCHES`].

mod client;
mod costs;
mod install;
mod machine;
mod remote;
mod samples;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::shell::{self, cargo, run};

/// Gets the host's executable, and an empty folder.
type Bench = fn(&Path, &Path) -> Result<Vec<Figure>>;

const BENCHES: [(&str, Bench); 6] = [
    ("costs", costs::measure),
    ("deltas", remote::deltas::measure),
    ("screens", remote::screens::measure),
    ("slow-line", remote::slow_line::measure),
    ("broken-line", remote::broken_line::measure),
    ("install", install::measure),
];

struct Figure {
    name: String,
    value: f64,
    /// The most that it may be.
    limit: Option<f64>,
}

impl Figure {
    fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value: (value * 100.0).round() / 100.0, limit: None }
    }

    fn at_most(self, limit: impl Into<Option<f64>>) -> Self {
        Self { limit: limit.into(), ..self }
    }
}

/// Runs the benches of these names, or all.
pub fn run_all(host: Option<PathBuf>, names: &[String]) -> Result<()> {
    let known = BENCHES.map(|(name, _)| name);
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the benches are: {}", known.join(", "));
    if host.is_none() {
        run(cargo("build --release --package amiga-fleet-mcp --package mcpd-relay"))?;
    }
    let host = host.unwrap_or_else(|| shell::target_dir().join("release").join("amiga-fleet-mcp"));
    let mut exceeded = Vec::new();
    for (bench, measure) in BENCHES.into_iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.0)) {
        let folder = shell::target_dir().join("bench").join(bench);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        for Figure { name, value, limit } in measure(&host, &folder)? {
            println!("{bench}: {name} = {value}{}", limit.map(|it| format!(" (limit {it})")).unwrap_or_default());
            exceeded.extend(limit.filter(|limit| value > *limit).map(|_| format!("{bench}: {name}")));
        }
        fs::remove_dir_all(folder)?;
    }
    ensure!(exceeded.is_empty(), "over the limit: {}", exceeded.join("; "));
    Ok(())
}
