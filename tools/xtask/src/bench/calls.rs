//! What calls cost the daemon in the cases that the benchmark `methods` lacks, in PowerPC instructions.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::Figure;
use super::machine::{Machine, put};

const REPEATS: usize = 20;

/// A row of the bench. `arguments` gets the number of the repeat.
struct Row {
    name: &'static str,
    tool: &'static str,
    arguments: fn(usize) -> Value,
    limit: f64,
}

const ROWS: [Row; 3] = [
    Row {
        name: "fs_write of 1,000 bytes, keeping the old version",
        tool: "fs_write",
        arguments: |_| json!({"path": "Work:text", "text": "Grüße from a line of text.\n".repeat(40)}),
        limit: 270_000.0,
    },
    Row {
        name: "fs_write, appending an accented line to 1 MiB of ASCII",
        tool: "fs_write",
        arguments: |n| json!({"path": format!("Work:logs/{n}"), "text": "Grüße\n", "append": true}),
        limit: 2_200_000.0,
    },
    Row {
        name: "exec_cmd that its time limit stops",
        tool: "exec_cmd",
        arguments: |_| json!({"command": "Wait 60", "time_limit_s": 0.1}),
        limit: 250_000.0,
    },
];

/// Commands of the host that are run once, in order: a name, the arguments and the limit.
const COMMANDS: [(&str, &[&str], f64); 3] = [
    ("report", &["report", "report.zip"], 16e6),
    ("test --first-run", &["test", "--first-run", "Work:"], 4e8),
    ("run of MCPd CALL DEV.RUN", &["run", "Work:MCPd CALL DEV.RUN PROGRAM Work:check"], 7.5e6),
];

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    for number in 0..REPEATS {
        put(&folder.join(format!("root/Work/logs/{number}")), "a line.\n".repeat(128 << 10))?;
    }
    put(&folder.join("root/Work/check"), "Echo checked\n")?;
    put(&folder.join("root/Work/MCPd"), std::fs::read(crate::shell::output_dir().join("MCPd"))?)?;
    let machine = Machine::start_profiled(host, folder)?;
    let (mut client, mut figures) = (machine.client()?, Vec::new());
    client.call("sys_version", json!({}))?;
    for (index, Row { name, tool, arguments, limit }) in ROWS.into_iter().enumerate() {
        let calls = || (0..REPEATS).try_for_each(|number| client.call(tool, arguments(number)).map(drop));
        let each = machine.cost(&format!("calls-{index}-{tool}"), calls)?.of("/instructions") / REPEATS as f64;
        figures.push(Figure::new(format!("{name}, instructions"), each.round()).at_most(limit));
    }
    for (index, (name, arguments, limit)) in COMMANDS.into_iter().enumerate() {
        let cost = machine.cost(&format!("calls-command-{index}"), || machine.run_host(arguments))?;
        figures.push(Figure::new(format!("{name}, instructions"), cost.of("/instructions")).at_most(limit));
    }
    Ok(figures)
}
