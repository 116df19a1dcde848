//! The command line.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::{Parser, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use protocol::Key;
use protocol::json::Object;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Daemon};
use crate::fleet::Fleet;
use crate::link::Watcher;
use crate::tools::{self, TOOLS, reference};
use crate::{demo, rotation, server};

/// The exit code of MCP-AmigaOS4 for a config file that is missing or wrong.
const BAD_CONFIG: u8 = 64;

/// Lets AI clients and people drive AmigaOS 4.1 machines. Without a command it serves MCP on stdio.
#[derive(Parser)]
#[command(name = "amiga-fleet-mcp", version)]
struct Arguments {
    /// The config file [default: $AMIGA_FLEET_CONFIG, else amiga-fleet-mcp/config.toml in ~/.config or %APPDATA%]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use no config and one simulated Amiga, `sim`, whose volumes are kept in DIR or else thrown away
    #[arg(long, global = true, value_name = "DIR", require_equals = true, conflicts_with = "config")]
    sim: Option<Option<PathBuf>>,
    /// Print the configured targets
    #[arg(long)]
    inspect: bool,
    /// Print the tools
    #[arg(long, value_name = "FORMAT", require_equals = true, num_args = 0..=1, default_missing_value = "text")]
    list_tools: Option<Format>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A line for each
    Text,
    /// As MCP's tools/list
    Json,
    /// As a reference page
    Markdown,
}

#[derive(Subcommand)]
enum Command {
    /// Call one tool and print its result as JSON
    Call {
        /// Such as fs_list
        tool: String,
        /// The parameters, such as '{"path": "SYS:"}'; - reads them from standard input
        json: Option<String>,
    },
    /// Start a simulated Amiga, drive it through MCP and show each step
    Demo,
    /// Print a new key, for the config and for `MCPd --pair`
    Keygen,
    /// Replace a target's key with a new one, on the Amiga and in the config file
    RotateKey {
        /// The target [default: the default target]
        target: Option<String>,
    },
}

#[derive(Debug)]
struct BadConfig(anyhow::Error);

impl std::fmt::Display for BadConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "amiga-fleet-mcp: {error:#}");
    if error.is::<BadConfig>() { BAD_CONFIG.into() } else { ExitCode::FAILURE }
}

fn run(arguments: Arguments) -> Result<()> {
    if arguments.inspect {
        return inspect(&arguments.load_config()?);
    }
    if let Some(format) = arguments.list_tools {
        // The tools are the same for every config, so only one that was asked for has to be right.
        arguments.config.iter().try_for_each(|_| arguments.load_config().map(drop))?;
        return list_tools(format);
    }
    match &arguments.command {
        Some(Command::Keygen) => keygen(),
        Some(Command::Demo) => with_fleet(Config::simulated(None), demo::run),
        Some(Command::Call { tool, json }) => {
            let (tool, parameters) = (tools::find(tool)?, parse_parameters(json.as_deref())?);
            with_fleet(arguments.load_config()?, async |fleet| call(&fleet, tool, parameters).await)
        }
        Some(Command::RotateKey { target }) => with_fleet(arguments.load_config()?, async |fleet| {
            let name = rotation::rotate(&arguments.config_path(), fleet.target(target.as_deref())?).await?;
            print(&format!("The key {name} is new. Restart any MCP server that has read the old config.\n"))
        }),
        None => with_fleet(arguments.load_config()?, serve),
    }
}

impl Arguments {
    fn config_path(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(Config::default_path)
    }

    fn load_config(&self) -> Result<Config> {
        if let Some(root) = &self.sim {
            return Ok(Config::simulated(root.clone()));
        }
        let config = Config::load(&self.config_path()).map_err(|error| anyhow!(BadConfig(error)))?;
        config.warnings.iter().for_each(|warning| eprintln!("amiga-fleet-mcp: {warning}"));
        Ok(config)
    }
}

fn with_fleet(config: Config, work: impl AsyncFnOnce(Arc<Fleet>) -> Result<()>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let fleet = Arc::new(Fleet::new(config));
    let outcome = runtime.block_on(async {
        let outcome = work(fleet.clone()).await;
        fleet.say_goodbye().await;
        outcome
    });
    // A read of standard input cannot be interrupted, so it must not be waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    outcome
}

fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn inspect(config: &Config) -> Result<()> {
    config.targets.iter().try_for_each(|target| {
        let daemon = match &target.daemon {
            Daemon::Remote(channel) if channel.key.is_none() => format!("(mcpd={}) no key", channel.endpoint),
            Daemon::Remote(channel) => format!("(mcpd={})", channel.endpoint),
            Daemon::Simulated(_) => "(mcpd=embedded)".into(),
            Daemon::None => "(no-mcpd)".into(),
        };
        print(&format!("  {}: {} {daemon}\n", target.name, target.kind))
    })
}

fn list_tools(format: Format) -> Result<()> {
    print(&match format {
        Format::Text => reference::summary(),
        Format::Json => serde_json::to_string_pretty(&TOOLS.iter().map(server::describe).collect::<Vec<_>>())? + "\n",
        Format::Markdown => reference::markdown(),
    })
}

fn keygen() -> Result<()> {
    let key = Key::new(crate::random()?).reveal();
    print(&format!("{key}\n"))?;
    if io::stdout().is_terminal() {
        eprintln!(
            "\nIn [targets.NAME.channels.mcpd]:  key = \"{key}\"\nOn the Amiga:                     MCPd --pair {key}"
        );
    }
    Ok(())
}

fn parse_parameters(json: Option<&str>) -> Result<Object> {
    let text = match json {
        Some("-") => io::read_to_string(io::stdin()).context("Cannot read the parameters from standard input")?,
        other => other.unwrap_or("{}").into(),
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        anyhow!(
            "The parameters are no JSON object: {error}. Quote them for your shell, as in '{{\"path\": \"SYS:\"}}'."
        )
    })
}

async fn call(fleet: &Fleet, tool: &tools::Tool, parameters: Object) -> Result<()> {
    // It draws only on a terminal.
    let bar = ProgressBar::no_length();
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left")?;
    let shown = bar.clone().with_style(style);
    let report = move |done, total: Option<u64>| {
        if let Some(total) = total {
            shown.set_length(total);
            shown.set_position(done);
        }
    };
    let watcher = Watcher { cancel: CancellationToken::new(), progress: Some(Box::new(report)) };
    let interrupted_twice = async {
        termination().await;
        watcher.cancel.cancel();
        termination().await;
    };
    let outcome = tokio::select! {
        outcome = tool.call(fleet, parameters, &watcher) => outcome,
        () = interrupted_twice => Err(protocol::Error::may_have_run("it was interrupted")),
    };
    bar.finish_and_clear();
    let result = outcome.map_err(|error| anyhow!(tools::error_text(&error)))?;
    print(&(serde_json::to_string_pretty(&result)? + "\n"))
}

async fn serve(fleet: Arc<Fleet>) -> Result<()> {
    if io::stdin().is_terminal() {
        eprintln!(
            "amiga-fleet-mcp: waiting for an MCP client on stdio. To try it by hand, run `amiga-fleet-mcp demo`."
        );
    }
    tokio::select! {
        served = server::serve(fleet, tokio::io::stdin(), tokio::io::stdout()) => served,
        () = termination() => Ok(()),
    }
}

/// Waits for Ctrl-C, or for the signal with which MCP clients end their servers.
async fn termination() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            Ok(()) = tokio::signal::ctrl_c() => return,
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
