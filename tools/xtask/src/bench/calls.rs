//! What everyday calls cost the daemon, in PowerPC instructions.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::Figure;
use super::machine::{Machine, put};

const REPEATS: usize = 20;
const TREE_FILES: usize = 100;

/// A row of the bench. `arguments` gets the number of the repeat.
struct Row {
    name: &'static str,
    tool: &'static str,
    arguments: fn(usize) -> Value,
    limit: f64,
}

fn text(path: String) -> Value {
    json!({"path": path, "text": "Grüße from a line of text.\n".repeat(40)})
}

fn copy_of_tree(number: usize) -> Value {
    json!({"src": "Work:tree", "dst": format!("Work:copy{number}")})
}

/// In order, since some work on what those before them have made.
const ROWS: [Row; 11] = [
    Row {
        name: "fs_write of text, a new file",
        tool: "fs_write",
        arguments: |n| text(format!("Work:{n}")),
        limit: 460_000.0,
    },
    Row {
        name: "fs_write, keeping the old version",
        tool: "fs_write",
        arguments: |n| text(format!("Work:{n}")),
        limit: 550_000.0,
    },
    Row { name: "fs_undo", tool: "fs_undo", arguments: |n| json!({"path": format!("Work:{n}")}), limit: 880_000.0 },
    Row {
        name: "fs_history of 50 changes",
        tool: "fs_history",
        arguments: |_| json!({"limit": 50}),
        limit: 1_650_000.0,
    },
    Row {
        name: "fs_write, appending a line",
        tool: "fs_write",
        arguments: |_| json!({"path": "Work:0", "text": "more\n", "append": true}),
        limit: 215_000.0,
    },
    Row {
        name: "fs_write, appending an accented line to 1 MiB of ASCII",
        tool: "fs_write",
        arguments: |n| json!({"path": format!("Work:logs/{n}"), "text": "Grüße\n", "append": true}),
        limit: 3_000_000.0,
    },
    Row { name: "fs_copy of 100 small files", tool: "fs_copy", arguments: copy_of_tree, limit: 10_900_000.0 },
    Row { name: "the same, unchanged", tool: "fs_copy", arguments: copy_of_tree, limit: 9_400_000.0 },
    Row {
        name: "exec_cmd that its time limit stops",
        tool: "exec_cmd",
        arguments: |_| json!({"command": "Wait 60", "time_limit_s": 0.1}),
        limit: 350_000.0,
    },
    Row { name: "sys_log of 50 entries", tool: "sys_log", arguments: |_| json!({}), limit: 1_100_000.0 },
    Row { name: "lease_acquire", tool: "lease_acquire", arguments: |_| json!({"reason": "bench"}), limit: 70_000.0 },
];

/// Commands of the host that are run once, in order: a name, the arguments and the limit.
const COMMANDS: [(&str, &[&str], f64); 5] = [
    ("report", &["report", "report.zip"], 22e6),
    ("test --first-run", &["test", "--first-run", "Work:"], 1.23e9),
    ("watch --once, a new build of one script", &["watch", "--once", "--program", "check", "build"], 9.3e6),
    ("the same, unchanged", &["watch", "--once", "--program", "check", "build"], 9.3e6),
    ("run of MCPd CALL DEV.RUN", &["run", "Work:MCPd CALL DEV.RUN PROGRAM Work:check"], 9.3e6),
];

pub fn measure(host: &Path, folder: &Path) -> Result<Vec<Figure>> {
    for number in 0..TREE_FILES {
        put(&folder.join(format!("root/Work/tree/{number}")), [number as u8; 1000])?;
    }
    for number in 0..REPEATS {
        put(&folder.join(format!("root/Work/logs/{number}")), "a line.\n".repeat(128 << 10))?;
    }
    for script in ["build/check", "root/Work/check"] {
        put(&folder.join(script), "Echo checked\n")?;
    }
    put(&folder.join("root/Work/MCPd"), std::fs::read(crate::shell::output_dir().join("MCPd"))?)?;
    let machine = Machine::start_profiled(host, folder)?;
    let (mut client, mut figures) = (machine.client()?, Vec::new());
    client.call("sys_version", json!({}))?;
    for (index, Row { name, tool, arguments, limit }) in ROWS.into_iter().enumerate() {
        let calls = || (0..REPEATS).try_for_each(|number| client.call(tool, arguments(number)).map(drop));
        let each = machine.cost(&format!("calls-{index}-{tool}"), calls)?.of("/instructions") / REPEATS as f64;
        figures.push(Figure::new(format!("{name}, instructions"), each.round()).at_most(limit));
    }
    client.call("lease_release", json!({}))?;
    for (index, (name, arguments, limit)) in COMMANDS.into_iter().enumerate() {
        let cost = machine.cost(&format!("calls-command-{index}"), || machine.run_host(arguments))?;
        figures.push(Figure::new(format!("{name}, instructions"), cost.of("/instructions")).at_most(limit));
    }
    Ok(figures)
}
