//! The flags and commands of the command line.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand, ValueEnum, value_parser};
use fleet_client::config::{HostConfig, Toolset};
use fleet_client::discovery::{DEFAULT_TIMEOUT_MS, DiscoverySearch, MAX_TIMEOUT_MS};

use super::output::warn;
use super::session::TargetFlag;
use super::{crash, files, history, job, mirror, report, suites, upgrade, watch};

/// Lets AI clients and people drive AmigaOS 4.1 machines. Without a command it serves MCP on stdio.
#[derive(Parser)]
#[command(name = "amiga-fleet-mcp", version, after_help = "Start with --init, or without an Amiga with `demo`.")]
pub struct CommandLine {
    /// The config file [default: $AMIGA_FLEET_CONFIG, else amiga-fleet-mcp/config.toml in ~/.config or %APPDATA%]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use no config and one simulated Amiga, `sim`, whose volumes are kept in DIR or else deleted at exit
    #[arg(long, global = true, value_name = "DIR", require_equals = true, conflicts_with = "config")]
    pub sim: Option<Option<PathBuf>>,
    /// Allow only the tools that change nothing
    #[arg(long, global = true)]
    read_only: bool,
    /// The tools to offer: all, core, or namespaces such as fs,exec
    #[arg(long, value_name = "SET")]
    toolset: Option<Toolset>,
    /// Serve MCP over HTTP [default address: mcp_http_addr, else 127.0.0.1:7180]
    #[arg(long, value_name = "ADDRESS", require_equals = true, num_args = 0..=1, default_missing_value = "")]
    pub http: Option<String>,
    #[command(subcommand)]
    pub command: Option<CliCommand>,

    /// Set up a machine and the MCP clients interactively
    #[arg(long, help_heading = "Setting up", conflicts_with_all = ["sim", "read_only", "toolset", "http"])]
    pub init: bool,
    /// With --init: ask nothing, and write a config without targets
    #[arg(long, help_heading = "Setting up", requires = "init")]
    pub non_interactive: bool,
    /// With --init: replace an existing config without asking; a copy is kept
    #[arg(long, help_heading = "Setting up", requires = "init")]
    pub force: bool,
    /// Check the config, the targets and the MCP clients; the exit code is the number of failures
    #[arg(long, help_heading = "Setting up")]
    pub doctor: bool,

    /// Print the configured targets
    #[arg(long, help_heading = "Information")]
    pub inspect: bool,
    /// Ask each target whether it is up; the exit code is the number that are down
    #[arg(long, help_heading = "Information")]
    pub health_check: bool,
    /// Print the tools
    #[arg(long, help_heading = "Information", value_name = "FORMAT")]
    #[arg(require_equals = true, num_args = 0..=1, default_missing_value = "text")]
    pub list_tools: Option<ToolListFormat>,
    /// Print the resources
    #[arg(long, help_heading = "Information")]
    pub list_resources: bool,
    /// Print the prompts
    #[arg(long, help_heading = "Information")]
    pub list_prompts: bool,
    /// Search for daemons; the exit code is 1 if none answers
    #[arg(long, help_heading = "Information")]
    discover: bool,
    /// Search at this address instead of the local networks; may be repeated
    #[arg(long, help_heading = "Information", value_name = "HOST[:PORT]")]
    discover_at: Vec<String>,
    /// How long a search waits for answers
    #[arg(long, help_heading = "Information", value_name = "N", default_value_t = DEFAULT_TIMEOUT_MS)]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_TIMEOUT_MS))]
    discover_timeout_ms: u64,
    /// Do not broadcast a search on the local networks
    #[arg(long, help_heading = "Information")]
    no_broadcast: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ToolListFormat {
    /// One line for each tool
    Text,
    /// As MCP's tools/list
    Json,
    /// As a reference page
    Markdown,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// List a drawer of the Amiga
    Ls(files::LsCommand),
    /// Copy a file or a drawer from the Amiga
    Get(files::GetCommand),
    /// Copy files or folders to the Amiga
    Put(files::PutCommand),
    /// Synchronise a drawer with a folder, in either direction, copying only what changed
    Mirror(mirror::MirrorCommand),
    /// List who has changed or deleted which files
    History(history::HistoryCommand),
    /// Undo the latest change of a file
    Undo(history::UndoCommand),
    /// Run a command on the Amiga, show its output and exit with its return code
    Run(job::RunCommand),
    /// Deploy a build and run it, and repeat whenever its files change
    Watch(watch::WatchCommand),
    /// Explain the latest crash, or those in a log
    Crash(crash::CrashCommand),
    /// Save a screenshot
    Shot(files::ShotCommand),
    /// Call one tool and print its result as JSON
    Call {
        #[command(flatten)]
        machine: TargetFlag,
        /// Such as fs_list
        tool: String,
        /// The parameters, such as '{"path": "SYS:"}'; - reads them from standard input
        json: Option<String>,
    },
    /// Run test suites, the built-in DOS checks or a machine's first checks; the exit code is 1 if a test fails
    Test(suites::TestCommand),
    /// Write a zip file for a bug report, with versions, checks, logs and crashes but no keys
    Report(report::ReportCommand),
    /// Start a simulated Amiga, drive it through MCP and show each step
    Demo,
    /// Print a new key, for the config and for `MCPd --pair`
    Keygen,
    /// Replace a target's key with a new one, on the Amiga and in the config file
    RotateKey {
        /// The target [default: the default target]
        target: Option<String>,
    },
    /// Replace MCPd on the Amiga; the old one is restored if the new one does not answer
    Upgrade(upgrade::UpgradeCommand),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// An error in the config, which has an exit code of its own.
#[derive(Debug)]
pub struct BadConfig(anyhow::Error);

impl Display for BadConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl CommandLine {
    pub fn config_path(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(HostConfig::default_path)
    }

    /// The config file's path, or `None` with `--sim`, which uses no file.
    pub fn config_file(&self) -> Option<PathBuf> {
        self.sim.is_none().then(|| self.config_path())
    }

    /// Reads the config, and applies the flags that override it.
    pub fn read_config(&self) -> Result<HostConfig> {
        Ok(self.with_flags(match &self.sim {
            Some(root) => HostConfig::simulated(root.clone()),
            None => HostConfig::load(&self.config_path())?,
        }))
    }

    /// Reads the config, prints its warnings and starts the log. An error is a [`BadConfig`].
    pub fn load_config(&self) -> Result<HostConfig> {
        let config = self.read_config().map_err(|error| anyhow!(BadConfig(error)))?;
        for warning in &config.warnings {
            warn(warning);
        }
        fleet_client::logging::start(&config.settings);
        Ok(config)
    }

    /// Like [`Self::load_config`], but with an empty config if none was named and none exists.
    pub fn load_config_if_any(&self) -> Result<HostConfig> {
        let is_wanted = self.sim.is_some() || self.config.is_some() || HostConfig::default_path().exists();
        if is_wanted { self.load_config() } else { Ok(self.with_flags(HostConfig::default())) }
    }

    fn with_flags(&self, mut config: HostConfig) -> HostConfig {
        config.settings.read_only |= self.read_only;
        config.settings.toolset = self.toolset.clone().unwrap_or(config.settings.toolset);
        config
    }

    /// Whether there is a flag that takes the place of a command, such as `--doctor`.
    pub fn has_mode(&self) -> bool {
        let lists = self.list_tools.is_some() || self.list_resources || self.list_prompts;
        self.init
            || self.doctor
            || self.inspect
            || self.health_check
            || self.http.is_some()
            || lists
            || self.wants_discovery()
    }

    pub fn wants_discovery(&self) -> bool {
        self.discover || !self.discover_at.is_empty()
    }

    /// The discovery search that the flags describe.
    pub fn search(&self) -> DiscoverySearch {
        let broadcast = self.no_broadcast.then_some(false);
        DiscoverySearch { addresses: self.discover_at.clone(), broadcast, timeout_ms: self.discover_timeout_ms }
    }
}
