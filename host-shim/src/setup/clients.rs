//! The MCP clients on this computer, and our entry in their lists of servers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::saving::{self, Staged};
use crate::SERVER_NAME;
use crate::config::Config;

const PROGRAM: &str = "amiga-fleet-mcp";
const LONGEST_REGISTRATION: Duration = Duration::from_secs(60);

/// How a client starts a server.
#[derive(Clone)]
pub struct Entry {
    pub command: String,
    args: Vec<String>,
}

impl Entry {
    /// A client has neither the search path nor the variables of this shell, so all is spelt out.
    pub fn for_config(config: &Path) -> Result<Self> {
        let command = env::current_exe().context("Cannot find this program's own file")?.display().to_string();
        Ok(Self { command, args: vec!["--config".into(), config.display().to_string()] })
    }

    /// Whether it is the same program and config, whatever flags follow.
    pub fn starts_like(&self, other: &Self) -> bool {
        self.command == other.command && self.args.starts_with(&other.args)
    }

    pub fn shell_line(&self) -> String {
        let quote = |word: &String| match cfg!(windows) {
            true if word.contains(|it: char| !it.is_alphanumeric() && !r"\/:._-".contains(it)) => format!("\"{word}\""),
            true => word.clone(),
            false => shlex::try_quote(word).unwrap_or_default().into(),
        };
        [&self.command].into_iter().chain(&self.args).map(quote).collect::<Vec<_>>().join(" ")
    }

    /// The shortest way to type it in this shell.
    pub fn shell_start(mut self) -> String {
        if which::which(PROGRAM).is_ok_and(|found| found == Path::new(&self.command)) {
            self.command = PROGRAM.into();
        }
        if self.args.last().is_some_and(|config| Config::default_path() == Path::new(config)) {
            self.args.clear();
        }
        self.shell_line()
    }
}

pub struct Client {
    pub name: &'static str,
    /// The user's list of servers.
    file: PathBuf,
    /// The object in it that holds them.
    section: &'static str,
    /// The program that changes the list, for a client that keeps rewriting the file itself.
    program: Option<&'static str>,
    /// Whether it takes fewer tools than we have.
    caps_tools: bool,
}

impl Client {
    pub fn all() -> [Self; 4] {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = env::home_dir().unwrap_or_default();
        let applications = match env::consts::OS {
            "windows" => variable("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming")),
            "macos" => home.join("Library").join("Application Support"),
            _ => variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
        };
        let client = |name, file| Self { name, file, section: "mcpServers", program: None, caps_tools: false };
        let claude_code = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.clone()).join(".claude.json");
        let vs_code = applications.join("Code").join("User").join("mcp.json");
        [
            Self { program: Some("claude"), ..client("Claude Code", claude_code) },
            client("Claude Desktop", applications.join("Claude").join("claude_desktop_config.json")),
            Self { section: "servers", caps_tools: true, ..client("VS Code", vs_code) },
            Self { caps_tools: true, ..client("Cursor", home.join(".cursor").join("mcp.json")) },
        ]
    }

    pub fn is_installed(&self) -> bool {
        match self.program {
            Some(program) => which::which(program).is_ok() || self.file.exists(),
            None => self.file.parent().is_some_and(Path::is_dir),
        }
    }

    /// The file's bytes, its byte order mark, and the rest with every comment and space.
    fn read(&self) -> Result<(Option<Vec<u8>>, &'static str, CstRootNode)> {
        let (bytes, shown) = (saving::read(&self.file)?, self.file.display());
        let text = str::from_utf8(bytes.as_deref().unwrap_or_default());
        let text = text.ok().with_context(|| format!("{shown} is not UTF-8"))?;
        let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let root = CstRootNode::parse(&text[mark.len()..], &options).with_context(|| format!("{shown} is no JSON"))?;
        Ok((bytes, mark, root))
    }

    /// Its entries for this server or for that of MCP-AmigaOS4, the one with our name first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let root = self.read()?.2.to_serde_value().unwrap_or_default();
        let mut servers: Vec<_> = root[self.section].as_object().into_iter().flatten().collect();
        servers.retain(|(name, server)| *name == SERVER_NAME || server.to_string().contains(PROGRAM));
        servers.sort_by_key(|(name, _)| *name != SERVER_NAME);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entry = |(_, server): (_, &Value)| Entry {
            command: text(server.get("command").unwrap_or(&server["url"])),
            args: server["args"].as_array().into_iter().flatten().map(text).collect(),
        };
        Ok(servers.into_iter().map(entry).collect())
    }

    fn fitted(&self, entry: &Entry) -> Entry {
        // Registering again must not widen what the user has narrowed.
        let old = self.entries().unwrap_or_default().into_iter().next().map(|old| old.args).unwrap_or_default();
        let mut args = entry.args.clone();
        args.extend(old.iter().find(|word| *word == "--read-only").cloned());
        let toolset = old.iter().enumerate().find_map(|(index, word)| match word.strip_prefix("--toolset")? {
            "" => old.get(index + 1).map(String::as_str),
            joined => joined.strip_prefix('='),
        });
        if let Some(toolset) = toolset.or(self.caps_tools.then_some("core")) {
            args.extend(["--toolset".into(), toolset.into()]);
        }
        Entry { args, ..entry.clone() }
    }

    fn adding(&self, program: &str, entry: &Entry) -> Entry {
        let Entry { command, args } = self.fitted(entry);
        let words = ["mcp", "add", "--scope", "user", SERVER_NAME, "--", &command].map(String::from);
        Entry { command: program.into(), args: words.into_iter().chain(args).collect() }
    }

    /// How to register it by hand.
    pub fn instructions(&self, entry: &Entry) -> String {
        if let Some(program) = self.program {
            return format!("For {}, run:\n  {}", self.name, self.adding(program, entry).shell_line());
        }
        let Entry { command, args } = self.fitted(entry);
        let servers = json!({self.section: {SERVER_NAME: {"type": "stdio", "command": command, "args": args}}});
        format!("For {}, merge this into {}:\n  {servers}", self.name, self.file.display())
    }

    pub fn register(&self, entry: &Entry) -> Result<()> {
        match self.program {
            Some(program) => run(&self.adding(program, entry)),
            None => self.edit(self.fitted(entry)),
        }
    }

    /// Of an entry that is there, all but the way to start it is kept.
    fn edit(&self, Entry { command, args }: Entry) -> Result<()> {
        let (old, mark, root) = self.read()?;
        let servers = root.object_value_or_create().and_then(|root| root.object_value_or_create(self.section));
        let server = servers.and_then(|servers| servers.object_value_or_create(SERVER_NAME));
        let server =
            server.with_context(|| format!("{} is laid out in a way that we do not know", self.file.display()))?;
        let args = CstInputValue::Array(args.into_iter().map(CstInputValue::String).collect());
        let text = CstInputValue::String;
        for (name, value) in [("type", text("stdio".into())), ("command", text(command)), ("args", args)] {
            match server.get(name) {
                Some(property) => property.set_value(value),
                None => _ = server.append(name, value),
            }
        }
        server.get("url").into_iter().for_each(|url| url.remove());
        let staged = Staged::new(&self.file, format!("{mark}{root}").as_bytes())?;
        if let Ok(metadata) = fs::metadata(&self.file) {
            ensure!(!metadata.permissions().readonly(), "{} is write-protected", self.file.display());
            fs::set_permissions(staged.path(), metadata.permissions())?;
        }
        staged.commit(old.as_deref())
    }
}

/// It prints to our own output, so that its complaint reaches the user.
fn run(Entry { command, args }: &Entry) -> Result<()> {
    let program = which::which(command).ok().with_context(|| format!("`{command}` is not on the search path"))?;
    let mut child = Command::new(program).args(args).stdin(Stdio::null()).spawn()?;
    let deadline = Instant::now() + LONGEST_REGISTRATION;
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(_) => bail!("`{command}` refused. An old entry goes with `{command} mcp remove {SERVER_NAME}`"),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    child.kill().and_then(|()| child.wait())?;
    bail!("`{command}` did not end in {} s", LONGEST_REGISTRATION.as_secs())
}
