//! `cargo xtask bench`: figures of the PowerPC executable under os4run. A new one is a module and a row of [`BENCHES`].

mod calls;
mod client;
mod costs;
mod entries;
mod formats;
mod host;
mod install;
mod machine;
mod methods;
mod pages;
mod remote;
mod samples;
mod scale;
mod screenshots;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Result, ensure};

use crate::shell::{self, cargo, run};

/// Gets the host's executable, and an empty folder.
type Bench = fn(&Path, &Path) -> Result<Vec<Figure>>;

const BENCHES: &[(&str, Bench)] = &[
    ("costs", costs::measure),
    ("calls", calls::measure),
    ("entries", entries::measure),
    ("methods", methods::measure),
    ("formats", formats::measure),
    ("pages", pages::measure),
    ("screenshots", screenshots::measure),
    ("host", host::measure),
    ("scale", scale::measure),
    ("mirror", remote::mirror::measure),
    ("dev-loop", remote::dev_loop::measure),
    ("choices", remote::choices::measure),
    ("deltas", remote::deltas::measure),
    ("screens", remote::screens::measure),
    ("slow-line", remote::slow_line::measure),
    ("broken-line", remote::broken_line::measure),
    ("install", install::measure),
];

struct Figure {
    name: String,
    value: f64,
    baseline: Option<f64>,
    /// The most that it may be.
    limit: Option<f64>,
    /// What it should be, where the limit only holds what has been reached.
    goal: Option<f64>,
}

impl Figure {
    fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, baseline: None, limit: None, goal: None }
    }

    fn against(self, baseline: f64) -> Self {
        Self { baseline: Some(baseline), ..self }
    }

    fn at_most(self, limit: impl Into<Option<f64>>) -> Self {
        Self { limit: limit.into(), ..self }
    }

    fn short_of(self, goal: f64) -> Self {
        Self { goal: Some(goal), ..self }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = |value: f64| (value * 100.0).round() / 100.0;
        write!(f, "{} = {}", self.name, rounded(self.value))?;
        let others = [("baseline", self.baseline), ("limit", self.limit), ("goal", self.goal)];
        others
            .into_iter()
            .try_for_each(|(word, value)| value.map_or(Ok(()), |it| write!(f, "; {word} {}", rounded(it))))
    }
}

/// Runs the benches of these names, or all.
pub fn run_all(host: Option<PathBuf>, names: &[String]) -> Result<()> {
    let known: Vec<&str> = BENCHES.iter().map(|(name, _)| *name).collect();
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the benches are: {}", known.join(", "));
    if host.is_none() {
        run(cargo("build --release --package amiga-fleet-mcp --package mcpd-relay"))?;
    }
    let host = host.unwrap_or_else(|| shell::target_dir().join("release").join("amiga-fleet-mcp"));
    let mut exceeded = Vec::new();
    for (bench, measure) in BENCHES.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.0)) {
        let folder = shell::target_dir().join("bench").join(bench);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        for figure in measure(&host, &folder)? {
            println!("{bench}: {figure}");
            exceeded.extend(figure.limit.filter(|it| figure.value > *it).map(|_| format!("{bench}: {}", figure.name)));
        }
        fs::remove_dir_all(folder)?;
    }
    ensure!(exceeded.is_empty(), "over the limit: {}", exceeded.join("; "));
    Ok(())
}
