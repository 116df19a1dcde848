//! The `mcpd-relay` command: it writes and shows the relay's config, and runs the relay.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Parser, Subcommand};
use mcpd_relay::config::{self, RelayConfig};
use mcpd_relay::server::RelayServer;
use mcpd_relay::{DEFAULT_PORT, RelayIdentity};
use protocol::SecretKey;

/// Forwards connections from amiga-fleet hosts to the Amigas on this network. Without a command, it runs the relay.
#[derive(Parser)]
#[command(version)]
struct RelayArguments {
    /// The relay's config file
    #[arg(long, global = true, value_name = "FILE", default_value = "/etc/mcpd-relay.toml")]
    config: PathBuf,
    #[command(subcommand)]
    command: Option<RelayCommand>,
}

#[derive(Subcommand)]
enum RelayCommand {
    /// Write a new config file, and print the lines to add to the first host's config
    Init(Init),
    /// Allow another host to connect, and print the lines to add to its config
    AddHost {
        /// The host's name, as the relay's log will show it
        #[arg(value_parser = parse_name)]
        name: String,
    },
    /// Print the relay's certificate, hosts and targets
    Show,
}

#[derive(Args)]
struct Init {
    /// An Amiga, as NAME=ADDRESS or NAME=ADDRESS:PORT
    #[arg(value_name = "TARGET", required = true, value_parser = parse_target)]
    targets: Vec<(String, String)>,
    /// Listen at this UDP address [default: 0.0.0.0:4324, unless --dial is given]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_udp_address)]
    listen: Option<String>,
    /// Dial the host at this UDP address, so that no port has to be opened here
    #[arg(long, value_name = "ADDRESS", value_parser = parse_udp_address)]
    dial: Option<String>,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err("a name has only letters, digits, - and _");
    }
    Ok(text.into())
}

/// Parses `NAME=ADDRESS`.
fn parse_target(text: &str) -> Result<(String, String), &'static str> {
    let (name, address) = text.split_once('=').ok_or("write NAME=ADDRESS, as in x5000=192.168.1.20")?;
    Ok((parse_name(name)?, config::parse_address(address, protocol::DEFAULT_PORT)?))
}

fn parse_udp_address(text: &str) -> Result<String, &'static str> {
    config::parse_address(text, DEFAULT_PORT)
}

fn main() -> ExitCode {
    let RelayArguments { config: path, command } = RelayArguments::parse();
    let outcome = match command {
        Some(RelayCommand::Init(init)) => init.run(&path),
        Some(RelayCommand::AddHost { name }) => add_host(&path, &name),
        Some(RelayCommand::Show) => load(&path).and_then(|config| show(&config)),
        None => load(&path).and_then(serve),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn log(line: &str) {
    let _ = writeln!(io::stderr(), "mcpd-relay: {line}");
}

fn load(path: &Path) -> Result<RelayConfig> {
    RelayConfig::parse(&path.display().to_string(), &config::read(path)?)
}

fn new_key() -> Result<SecretKey> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| anyhow!("No random numbers: {error}"))?;
    Ok(SecretKey::new(random))
}

/// Validates a config's text, and writes it to a temporary file beside `path` that only its owner can read.
fn write_temporary(path: &Path, text: &str) -> Result<(RelayConfig, tempfile::NamedTempFile)> {
    let config = RelayConfig::parse(&path.display().to_string(), text)?;
    let write = || -> io::Result<_> {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(file)
    };
    let file = write().with_context(|| format!("Cannot write {}. Use sudo, or --config", path.display()))?;
    Ok((config, file))
}

impl Init {
    /// The text of a new config, which admits one host.
    fn config_text(&self, relay_key: &SecretKey, host_key: &SecretKey) -> String {
        let mut text =
            format!("version = {}\n# The relay's own secret.\nkey = \"{}\"\n", config::VERSION, relay_key.reveal());
        if let Some(address) = &self.listen {
            text += &format!("listen = \"{address}\"\n");
        } else if self.dial.is_none() {
            text += &format!("listen = \"0.0.0.0:{DEFAULT_PORT}\"\n");
        }
        if let Some(address) = &self.dial {
            text += &format!("dial = [\"{address}\"]\n");
        }
        text += "\n[targets]\n";
        for (name, address) in &self.targets {
            text += &format!("{name} = \"{address}\"\n");
        }
        text += &format!("\n[hosts]\nfirst = \"{}\"\n", RelayIdentity(host_key.clone()).certificate());
        text
    }

    fn run(self, path: &Path) -> Result<()> {
        ensure!(!path.exists(), "{} is there already. Edit it, or use `mcpd-relay add-host`.", path.display());
        let relay_key = new_key()?;
        let host_key = new_key()?;
        let (config, file) = write_temporary(path, &self.config_text(&relay_key, &host_key))?;
        print_for_host(&config, &host_key)?;
        file.persist_noclobber(path)?;
        log(&format!("Wrote {}. The host's key is stored nowhere here, so keep those lines.", path.display()));
        Ok(())
    }
}

/// Makes a key for a new host, and adds its certificate to the file. The file's other lines stay as they are.
fn add_host(path: &Path, name: &str) -> Result<()> {
    ensure!(load(path)?.hosts.iter().all(|(other, _)| other != name), "There is a host {name} already.");
    let text = config::read(path)?;
    let key = new_key()?;

    let mut lines: Vec<&str> = text.lines().collect();
    let entry = format!("{name} = \"{}\"", RelayIdentity(key.clone()).certificate());
    match lines.iter().position(|line| line.trim_start().starts_with("[hosts]")) {
        Some(heading) => lines.insert(heading + 1, &entry),
        None => lines.extend(["", "[hosts]", &entry]),
    }

    let path = std::fs::canonicalize(path)?;
    let (config, file) = write_temporary(&path, &(lines.join("\n") + "\n"))?;
    print_for_host(&config, &key)?;
    file.persist(path)?;
    log("Restart the relay so that the new host can connect.");
    Ok(())
}

/// Prints the lines that the host with this key needs in its own config.
fn print_for_host(config: &RelayConfig, key: &SecretKey) -> Result<()> {
    let port = |address: &str| address.rsplit(':').next().unwrap_or_default().to_owned();
    let address_line = match (&config.listen, config.dial.last()) {
        (Some(own), _) if own.starts_with("0.0.0.0:") || own.starts_with("[::]:") => {
            format!(
                "# Put the name or address under which the relay is reached in place of ADDRESS.\nendpoint = \"ADDRESS:{}\"",
                port(own)
            )
        }
        (Some(own), _) => format!("endpoint = \"{own}\""),
        (None, Some(host)) if host.starts_with("127.") => format!("listen = \"{host}\""),
        (None, host) => format!("listen = \"0.0.0.0:{}\"", port(host.map_or("", String::as_str))),
    };

    let certificate = RelayIdentity(config.key.clone()).certificate();
    let mut text =
        format!("[relays.remote]\n{address_line}\ncertificate = \"{certificate}\"\nkey = \"{}\"\n", key.reveal());
    for (name, _) in &config.targets {
        let name = parse_name(name).unwrap_or_else(|_| format!("{name:?}"));
        text += &format!(
            "\n[targets.{name}]\ntype = \"remote\"\nrelay = \"remote\"\n\n[targets.{name}.channels.mcpd]\n\
             # key = the key that this Amiga was paired with, in quotes\n"
        );
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn show(config: &RelayConfig) -> Result<()> {
    let mut text = format!("certificate {}\n", RelayIdentity(config.key.clone()).certificate());
    text.extend(config.hosts.iter().map(|(name, certificate)| format!("host {name} {certificate}\n")));
    text.extend(config.targets.iter().map(|(name, address)| format!("target {name} {address}\n")));
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn serve(config: RelayConfig) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listen = config.listen.clone().unwrap_or_default();
        let server = RelayServer::start(config, Box::new(log))
            .await
            .with_context(|| format!("Cannot listen on UDP {listen}"))?;
        stop_signal().await?;
        server.stop().await;
        Ok(())
    })
}

#[cfg(unix)]
async fn stop_signal() -> io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn stop_signal() -> io::Result<()> {
    tokio::signal::ctrl_c().await
}
