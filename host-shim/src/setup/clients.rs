//! The MCP clients on this computer, and our entry in their lists of servers.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fleet_client::config::HostConfig;
use fleet_client::user_files::{self, PendingFile};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::claude_code::{self, ProjectEntry};
use super::dialogue::report_backup;
use crate::SERVER_NAME;

const PROGRAM: &str = "amiga-fleet-mcp";

/// How a client starts a server.
#[derive(Clone)]
pub struct ServerCommand {
    pub command: String,
    pub args: Vec<String>,
}

impl ServerCommand {
    /// This program with this config. The paths are explicit, since a client lacks this shell's environment.
    pub fn for_config(config: &Path) -> Result<Self> {
        let command = env::current_exe().context("Cannot find this program's own file")?.display().to_string();
        Ok(Self { command, args: vec!["--config".into(), config.display().to_string()] })
    }

    /// Whether it runs `other`'s program with `other`'s arguments, whatever further flags it adds after them.
    pub fn starts_like(&self, other: &Self) -> bool {
        self.command == other.command && self.args.starts_with(&other.args)
    }

    /// Whether it starts another program than this one, such as the server of MCP-AmigaOS4.
    pub fn is_another_program(&self) -> bool {
        let (Ok(found), Ok(own)) = (which::which(&self.command), env::current_exe()) else {
            // A program that cannot be found is not this one. For an HTTP entry, `command` is a URL and no program.
            return !self.command.starts_with("http");
        };
        !same_file::is_same_file(found, own).unwrap_or(false)
    }

    /// This command with the `--read-only` and `--toolset` of the one that it replaces, so that registering again changes
    /// neither what a client may do nor which tools it has. `default_toolset` is for an entry that names none.
    pub fn replacing(&self, old: Option<&Self>, default_toolset: Option<&str>) -> Self {
        let mut args = self.args.clone();
        let old = old.map_or(&[][..], |old| &old.args);
        args.extend(old.iter().find(|word| *word == "--read-only").cloned());
        let toolset = old.iter().enumerate().find_map(|(index, word)| match word.strip_prefix("--toolset")? {
            "" => old.get(index + 1).map(String::as_str),
            joined => joined.strip_prefix('='),
        });
        if let Some(toolset) = toolset.or(default_toolset) {
            args.extend(["--toolset".into(), toolset.into()]);
        }
        Self { args, ..self.clone() }
    }

    /// Whether the config that it names chooses a toolset, which a flag would overrule. The config
    /// must be the last argument, as it is after [`Self::for_config`].
    fn has_toolset_in_config(&self) -> bool {
        let config = self.args.last().and_then(|path| HostConfig::load(path.as_ref()).ok());
        config.is_some_and(|config| config.settings.names_toolset)
    }

    /// The command as it is typed in a shell of this computer.
    pub fn shell_line(&self) -> String {
        let is_plain = |character: char| character.is_alphanumeric() || r"\/:._-".contains(character);
        let quote = |word: &String| {
            if !cfg!(windows) {
                shlex::try_quote(word).unwrap_or_default().into()
            } else if word.chars().all(is_plain) {
                word.clone()
            } else {
                format!("\"{word}\"")
            }
        };
        [&self.command].into_iter().chain(&self.args).map(quote).collect::<Vec<_>>().join(" ")
    }

    /// The shortest way to type it in this shell.
    pub fn shell_start(mut self) -> String {
        if which::which(PROGRAM).is_ok_and(|found| found == Path::new(&self.command)) {
            self.command = PROGRAM.into();
        }
        if self.args.last().is_some_and(|config| HostConfig::default_path() == Path::new(config)) {
            self.args.clear();
        }
        self.shell_line()
    }
}

/// An entry in a list of servers.
pub struct ServerEntry {
    pub name: String,
    pub entry: ServerCommand,
    /// The whole entry as the file has it.
    pub json: Value,
}

/// The entries for this server or for that of MCP-AmigaOS4, the one with our name first.
pub fn listed_in(servers: &Value) -> Vec<ServerEntry> {
    let mut servers: Vec<_> = servers.as_object().into_iter().flatten().collect();
    servers.retain(|(name, server)| *name == SERVER_NAME || server.to_string().contains(PROGRAM));
    servers.sort_by_key(|(name, _)| *name != SERVER_NAME);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let listed = |(name, server): (&String, &Value)| {
        let command = text(server.get("command").unwrap_or(&server["url"]));
        let args = server["args"].as_array().into_iter().flatten().map(text).collect();
        ServerEntry { name: name.clone(), entry: ServerCommand { command, args }, json: server.clone() }
    };
    servers.into_iter().map(listed).collect()
}

/// Claude Desktop's folder. Its MSIX build for Windows has one of its own below `local_data`, and reads no other.
fn claude_desktop_folder(applications: &Path, local_data: Option<&Path>) -> PathBuf {
    let packages = local_data.and_then(|folder| fs::read_dir(folder.join("Packages")).ok());
    let mut packages = packages.into_iter().flatten().flatten();
    match packages.find(|package| package.file_name().to_string_lossy().starts_with("Claude_")) {
        Some(package) => package.path().join("LocalCache").join("Roaming").join("Claude"),
        None => applications.join("Claude"),
    }
}

/// An MCP client that we can register this server with.
pub struct McpClient {
    pub name: &'static str,
    /// The user's list of servers.
    file: PathBuf,
    /// The object in it that holds them.
    section: &'static str,
    /// Whether it is Claude Code, which keeps rewriting the file itself, and so is asked to make each change.
    is_claude_code: bool,
    /// Whether it limits the number of tools to fewer than we have.
    caps_tools: bool,
}

impl McpClient {
    pub fn all() -> [Self; 4] {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = env::home_dir().unwrap_or_default();
        let applications = match env::consts::OS {
            "windows" => variable("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming")),
            "macos" => home.join("Library").join("Application Support"),
            _ => variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
        };
        let client = |name, file| Self { name, file, section: "mcpServers", is_claude_code: false, caps_tools: false };
        let claude_code = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.clone()).join(".claude.json");
        let desktop = claude_desktop_folder(&applications, variable("LOCALAPPDATA").as_deref());
        let vs_code = applications.join("Code").join("User").join("mcp.json");
        [
            Self { is_claude_code: true, ..client("Claude Code", claude_code) },
            client("Claude Desktop", desktop.join("claude_desktop_config.json")),
            Self { section: "servers", caps_tools: true, ..client("VS Code", vs_code) },
            Self { caps_tools: true, ..client("Cursor", home.join(".cursor").join("mcp.json")) },
        ]
    }

    pub fn is_installed(&self) -> bool {
        if self.is_claude_code {
            return which::which(claude_code::PROGRAM).is_ok() || self.file.exists();
        }
        self.file.parent().is_some_and(Path::is_dir)
    }

    /// The file's bytes, its byte order mark, and its syntax tree, which keeps comments and spacing.
    fn read(&self) -> Result<(Option<Vec<u8>>, &'static str, CstRootNode)> {
        let (bytes, shown) = (user_files::read(&self.file)?, self.file.display());
        let text = str::from_utf8(bytes.as_deref().unwrap_or_default());
        let text = text.ok().with_context(|| format!("{shown} is not UTF-8"))?;
        let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let root =
            CstRootNode::parse(&text[mark.len()..], &options).with_context(|| format!("{shown} is not valid JSON"))?;
        Ok((bytes, mark, root))
    }

    fn root(&self) -> Result<Value> {
        Ok(self.read()?.2.to_serde_value().unwrap_or_default())
    }

    /// Its entries for this server or for that of MCP-AmigaOS4, the one with our name first.
    pub fn entries(&self) -> Result<Vec<ServerCommand>> {
        Ok(listed_in(&self.root()?[self.section]).into_iter().map(|listed| listed.entry).collect())
    }

    /// The entries of single projects, which override the user's list there.
    pub fn project_entries(&self) -> Vec<ProjectEntry> {
        if self.is_claude_code { claude_code::project_entries(&self.root().unwrap_or_default()) } else { Vec::new() }
    }

    /// The command with the toolset for this client. A new entry gets `core`. One that replaces another keeps all tools if
    /// the client allows that many, since the user's permissions and prompts name them.
    fn with_toolset(&self, entry: &ServerCommand) -> ServerCommand {
        let old = self.entries().unwrap_or_default().into_iter().next();
        let wants_core = (old.is_none() || self.caps_tools) && !entry.has_toolset_in_config();
        entry.replacing(old.as_ref(), wants_core.then_some("core"))
    }

    /// How to register it by hand.
    pub fn instructions(&self, entry: &ServerCommand) -> String {
        let entry = self.with_toolset(entry);
        if self.is_claude_code {
            let lines = claude_code::user_commands(&self.root().unwrap_or_default(), &entry);
            return format!("For {}, run:\n  {}", self.name, lines.join("\n  "));
        }
        let ServerCommand { command, args } = entry;
        let servers = json!({self.section: {SERVER_NAME: {"type": "stdio", "command": command, "args": args}}});
        format!("For {}, merge this into {}:\n  {servers}", self.name, self.file.display())
    }

    pub fn register(&self, entry: &ServerCommand) -> Result<()> {
        if self.is_claude_code {
            return claude_code::register_for_user(&self.root()?, &self.with_toolset(entry));
        }
        self.edit(self.with_toolset(entry))
    }

    /// Writes the command into the client's file. The other settings of an existing entry are kept.
    fn edit(&self, ServerCommand { command, args }: ServerCommand) -> Result<()> {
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
                None => {
                    server.append(name, value);
                }
            }
        }
        if let Some(url) = server.get("url") {
            url.remove();
        }
        let staged = PendingFile::new(&self.file, format!("{mark}{root}").as_bytes())?;
        if let Ok(metadata) = fs::metadata(&self.file) {
            ensure!(!metadata.permissions().readonly(), "{} is write-protected", self.file.display());
            fs::set_permissions(staged.path(), metadata.permissions())?;
        }
        report_backup(staged.commit(old.as_deref())?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packaged_claude_desktop_has_a_folder_of_its_own() {
        let local = tempfile::tempdir().unwrap();
        let folder = || claude_desktop_folder(Path::new("Roaming"), Some(local.path()));
        fs::create_dir_all(local.path().join("Packages/Other_1")).unwrap();
        assert_eq!(folder(), Path::new("Roaming/Claude"));
        fs::create_dir(local.path().join("Packages/Claude_abc123")).unwrap();
        assert_eq!(folder(), local.path().join("Packages/Claude_abc123/LocalCache/Roaming/Claude"));
    }
}
