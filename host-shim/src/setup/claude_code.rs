//! Claude Code's three lists of servers, which only its own `claude mcp` may change.
//!
//! In a project, an entry of the local scope wins over one in the project's `.mcp.json`, and that wins over the user's.
//! `claude mcp add` refuses a name that its scope has already.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::clients::{ServerCommand, ServerEntry, listed_in};
use crate::SERVER_NAME;

pub const PROGRAM: &str = "claude";
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The entry that Claude Code uses in one project.
pub struct ProjectEntry {
    pub folder: PathBuf,
    pub listed: ServerEntry,
    /// Whether it is in `.mcp.json`, which the project shares with other people.
    is_shared: bool,
}

/// The entries of each project in `.claude.json`, whose content is `root`, and those of the current folder.
pub fn project_entries(root: &Value) -> Vec<ProjectEntry> {
    let known = root["projects"].as_object().into_iter().flatten();
    let mut projects: Vec<(PathBuf, &Value)> =
        known.map(|(folder, project)| (folder.into(), &project["mcpServers"])).collect();
    if let Some(here) = env::current_dir().ok().filter(|here| projects.iter().all(|(folder, _)| folder != here)) {
        projects.push((here, &Value::Null));
    }
    let mut entries = Vec::new();
    for (folder, local) in projects.into_iter().filter(|(folder, _)| folder.is_dir()) {
        let shared: Value =
            fs::read(folder.join(".mcp.json")).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        for listed in listed_in(local) {
            entries.push(ProjectEntry { folder: folder.clone(), listed, is_shared: false });
        }
        for listed in listed_in(&shared["mcpServers"]).into_iter().filter(|it| local.get(&it.name).is_none()) {
            entries.push(ProjectEntry { folder: folder.clone(), listed, is_shared: true });
        }
    }
    entries
}

impl ProjectEntry {
    /// Makes the project run `entry`. A shared file is not changed: a local entry overrides it.
    pub fn replace_with(&self, entry: &ServerCommand) -> Result<()> {
        let ServerEntry { name, json, entry: old } = &self.listed;
        let in_scope = if self.is_shared { None } else { Some(json) };
        replace(&self.folder, "local", name, in_scope, &entry.replacing(Some(old), None))
    }
}

/// Registers the server in the user scope. `root` is the content of `.claude.json`.
pub fn register_for_user(root: &Value, entry: &ServerCommand) -> Result<()> {
    replace(Path::new("."), "user", SERVER_NAME, root["mcpServers"].get(SERVER_NAME), entry)
}

/// The commands with which the user can do what [`register_for_user`] does.
pub fn user_commands(root: &Value, entry: &ServerCommand) -> Vec<String> {
    let removal = root["mcpServers"].get(SERVER_NAME).map(|_| mcp(&["remove", "--scope", "user", SERVER_NAME]));
    removal.iter().chain([&add_command("user", SERVER_NAME, None, entry)]).map(ServerCommand::shell_line).collect()
}

/// Replaces the entry `old`, and restores it if the new one cannot be added.
fn replace(folder: &Path, scope: &str, name: &str, old: Option<&Value>, entry: &ServerCommand) -> Result<()> {
    if old.is_some() {
        run(folder, &mcp(&["remove", "--scope", scope, name]))?;
    }
    let added = run(folder, &add_command(scope, name, old, entry));
    if let (Err(_), Some(old)) = (&added, old) {
        let restoring = mcp(&["add-json", "--scope", scope, name, &old.to_string()]);
        run(folder, &restoring).with_context(|| format!("the old entry is gone. Run: {}", restoring.shell_line()))?;
    }
    added
}

/// The `claude mcp add` command for an entry. It keeps the environment variables of the old one.
fn add_command(scope: &str, name: &str, old: Option<&Value>, entry: &ServerCommand) -> ServerCommand {
    let mut adding = mcp(&["add", "--scope", scope, name]);
    for (variable, value) in old.and_then(|old| old["env"].as_object()).into_iter().flatten() {
        adding.args.extend(["--env".into(), format!("{variable}={}", value.as_str().unwrap_or_default())]);
    }
    adding.args.extend(["--".into(), entry.command.clone()]);
    adding.args.extend(entry.args.iter().cloned());
    adding
}

/// The command `claude mcp` with these arguments.
fn mcp(words: &[&str]) -> ServerCommand {
    ServerCommand { command: PROGRAM.into(), args: ["mcp"].iter().chain(words).map(|word| (*word).into()).collect() }
}

/// Runs a command in a folder. It shares our output, so that the user sees its errors.
fn run(folder: &Path, ServerCommand { command, args }: &ServerCommand) -> Result<()> {
    let program = which::which(command).ok().with_context(|| format!("`{command}` is not on the search path"))?;
    let mut child = Command::new(program).args(args).current_dir(folder).stdin(Stdio::null()).spawn()?;
    let deadline = Instant::now() + TIME_LIMIT;
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(_) => bail!("`{command} mcp {}` refused", args[1]),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    child.kill().and_then(|()| child.wait())?;
    bail!("`{command}` did not end in {} s", TIME_LIMIT.as_secs())
}
