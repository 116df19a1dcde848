//! The command line. `arguments` declares it, and this file runs the mode or the command that it asks for.
//!
//! Each command has a file with its flags and its work. Most call tools through a `session`, as an MCP client would.

mod arguments;
mod crash;
mod exit_codes;
mod files;
mod history;
mod interrupts;
mod job;
mod listings;
mod mirror;
mod output;
mod report;
mod runtime;
mod session;
mod suites;
mod upgrade;
mod watch;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use fleet_client::config::HostConfig;
use fleet_client::fleet::Fleet;
use fleet_client::link;
use fleet_workflows::upgrade::rotation;
use protocol::SecretKey;

use self::arguments::{BadConfig, CliCommand, CommandLine};
use self::exit_codes::{BAD_CONFIG, NOT_RUN};
use self::interrupts::Interrupts;
use self::output::{is_broken_pipe, print, print_or_ignore, warn};
use self::runtime::{block_on, run_with, with_fleet};
use self::session::CliSession;
use crate::tools::TOOLS;
use crate::{demo, server, setup};

/// How long a command retries while the daemon is full, as it can be under `make -j`.
const TURN_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs the program.
pub fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(code) = fleet_machines::qemu::recorder::run_if_asked() {
        return code;
    }
    let error = match run(&CommandLine::parse()) {
        Ok(code) => return code.into(),
        Err(error) if is_broken_pipe(&error) => return ExitCode::SUCCESS,
        Err(error) => error,
    };
    warn(format_args!("{error:#}"));
    if error.is::<BadConfig>() { BAD_CONFIG.into() } else { ExitCode::FAILURE }
}

/// Does what the arguments ask for, and returns the exit code. If they name several modes, the first in this order
/// wins, as in MCP-AmigaOS4.
fn run(arguments: &CommandLine) -> Result<u8> {
    if arguments.has_mode() && arguments.command.is_some() {
        let message = "a flag such as --doctor or --http takes the place of a command. Run the two one after the other";
        CommandLine::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    if arguments.init {
        let path = arguments.config_path();
        if arguments.non_interactive {
            setup::write_empty_config(&path, arguments.force)?;
        } else {
            block_on(setup::ask_and_write(&path, arguments.force, &arguments.search()))?;
        }
    } else if arguments.doctor {
        let diagnosis = block_on(setup::examine(arguments.config_file().as_deref(), arguments.read_config()))?;
        print_or_ignore(&diagnosis.text);
        return Ok(exit_codes::from_count(diagnosis.failures));
    } else if arguments.inspect {
        listings::inspect(&arguments.load_config()?)?;
    } else if arguments.health_check {
        return with_fleet(arguments.load_config()?, listings::health_check).map(exit_codes::from_count);
    } else if let Some(format) = arguments.list_tools {
        listings::list_tools(format, &arguments.load_config_if_any()?.settings)?;
    } else if arguments.list_resources {
        arguments.load_config_if_any()?;
        print(&server::resources::summary())?;
    } else if arguments.list_prompts {
        arguments.load_config_if_any()?;
        print(&server::prompts::summary())?;
    } else if arguments.wants_discovery() {
        block_on(listings::discover(&arguments.search(), &arguments.load_config_if_any()?))?;
    } else if let Some(command) = &arguments.command {
        return run_command(command, arguments);
    } else {
        with_fleet(arguments.load_config()?, async |fleet| serve(fleet, arguments.http.clone()).await)?;
    }
    Ok(0)
}

fn run_command(command: &CliCommand, arguments: &CommandLine) -> Result<u8> {
    match command {
        CliCommand::Ls(ls) => in_session(arguments, async |session| ls.run(session).await)?,
        CliCommand::Get(get) => in_session(arguments, async |session| get.run(session).await)?,
        CliCommand::Put(put) => in_session(arguments, async |session| put.run(session).await)?,
        CliCommand::Mirror(mirror) => in_session(arguments, async |session| mirror.run(session).await)?,
        CliCommand::History(history) => in_session(arguments, async |session| history.run(session).await)?,
        CliCommand::Undo(undo) => in_session(arguments, async |session| undo.run(session).await)?,
        CliCommand::Shot(shot) => in_session(arguments, async |session| shot.run(session).await)?,
        CliCommand::Run(job) => return in_session(arguments, async |session| Ok(job.run(session).await)),
        CliCommand::Watch(watch) => return in_session(arguments, async |session| watch.run(session).await),
        CliCommand::Crash(crash) => {
            let config = if crash.has_log() { arguments.load_config_if_any()? } else { arguments.load_config()? };
            return with_fleet(config, async |fleet| crash.run(&mut CliSession::new(fleet)?).await);
        }
        CliCommand::Call { machine, tool, json } => {
            let tool = TOOLS.find(tool)?;
            let parameters = session::parse_parameters(json.as_deref(), machine)?;
            in_session(arguments, async |session| session::print_result(session, tool, parameters).await)?
        }
        CliCommand::Test(test) => {
            return in_session(arguments, async |session| {
                if session.fleet.settings.read_only {
                    warn("Tests change the machine, and this host is read-only.");
                    return Ok(NOT_RUN);
                }
                Ok(test.run(session).await)
            });
        }
        CliCommand::Upgrade(upgrade) => {
            in_session(arguments, async |session| upgrade.run(session, &arguments.config_path()).await)?
        }
        CliCommand::Report(report) => report.write(arguments)?,
        CliCommand::Keygen => keygen()?,
        CliCommand::Demo => with_fleet(HostConfig::simulated(None), demo::run)?,
        CliCommand::RotateKey { target } => with_fleet(arguments.load_config()?, async |fleet| {
            ensure!(!fleet.settings.read_only, "A new key changes the machine and the config, and read_only is set.");
            let name = rotation::rotate(&arguments.config_path(), fleet.target(target.as_deref())?).await?;
            print(&format!("The key {name} is new. Restart any MCP server that has read the old config.\n"))
        })?,
        CliCommand::Completions { shell } => {
            // The generator panics if it cannot write, so it gets a buffer.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut CommandLine::command(), "amiga-fleet-mcp", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(0)
}

/// Runs a command that calls tools. It waits for a full daemon, where an MCP client would get `busy`.
fn in_session<T>(arguments: &CommandLine, work: impl AsyncFnOnce(&mut CliSession) -> Result<T>) -> Result<T> {
    let options = link::LinkOptions {
        busy_timeout: TURN_TIMEOUT,
        on_long_wait: |refusal| warn(format_args!("{}, so this command waits its turn.", refusal.message)),
        ..link::LinkOptions::default()
    };
    let fleet = Fleet::with_link_options(arguments.load_config()?, options);
    run_with(fleet, async |fleet| work(&mut CliSession::new(fleet)?).await)
}

fn keygen() -> Result<()> {
    let key = SecretKey::new(fleet_client::random()?).reveal();
    print(&format!("{key}\n"))?;
    if io::stdout().is_terminal() {
        eprintln!(
            "\nIn [targets.NAME.channels.mcpd]:  key = \"{key}\"\nOn the Amiga:                     MCPd --pair {key}"
        );
    }
    Ok(())
}

async fn serve(fleet: Arc<Fleet>, http: Option<String>) -> Result<()> {
    let mut interrupts = Interrupts::listen()?;
    tracing::info!(version = fleet_client::VERSION, targets = fleet.targets().len(), "serving MCP");
    tokio::select! {
        served = server::run(fleet, http) => served,
        () = interrupts.next() => Ok(()),
    }
}
