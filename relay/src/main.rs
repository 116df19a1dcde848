//! The `mcpd-relay` command.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Parser, Subcommand};
use mcpd_relay::config::{self, Config};
use mcpd_relay::server::Server;
use mcpd_relay::{DEFAULT_PORT, Identity};
use protocol::Key;

/// Carries the sessions of amiga-fleet hosts to the Amigas beside it. Without a command it serves.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The relay's file
    #[arg(long, global = true, value_name = "FILE", default_value = "/etc/mcpd-relay.toml")]
    config: PathBuf,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Write a new config, and print the lines for the first host's
    Init(Init),
    /// Let one more host in, and print the lines for its config
    AddHost {
        /// A name for the log
        #[arg(value_parser = name)]
        name: String,
    },
    /// Print the relay's certificate, hosts and targets
    Show,
}

#[derive(Args)]
struct Init {
    /// An Amiga, as NAME=ADDRESS or NAME=ADDRESS:PORT
    #[arg(value_name = "TARGET", required = true, value_parser = target)]
    targets: Vec<(String, String)>,
    /// Listen at this UDP address [default: 0.0.0.0:4324, unless --dial is given]
    #[arg(long, value_name = "ADDRESS", value_parser = udp_address)]
    listen: Option<String>,
    /// Dial the host at this UDP address, so that no port has to be opened here
    #[arg(long, value_name = "ADDRESS", value_parser = udp_address)]
    dial: Option<String>,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    is_plain.then(|| text.into()).ok_or("a name has only letters, digits, - and _")
}

fn target(text: &str) -> Result<(String, String), &'static str> {
    let (before, after) = text.split_once('=').ok_or("write NAME=ADDRESS, as in x5000=192.168.1.20")?;
    Ok((name(before)?, config::address(after, protocol::DEFAULT_PORT)?))
}

fn udp_address(text: &str) -> Result<String, &'static str> {
    config::address(text, DEFAULT_PORT)
}

fn main() -> ExitCode {
    let Arguments { config: path, command } = Arguments::parse();
    let outcome = match command {
        Some(Command::Init(init)) => init.run(&path),
        Some(Command::AddHost { name }) => add_host(&path, &name),
        Some(Command::Show) => load(&path).and_then(|config| show(&config)),
        None => load(&path).and_then(serve),
    };
    outcome.inspect_err(|error| log(&format!("{error:#}"))).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn log(line: &str) {
    let _ = writeln!(io::stderr(), "mcpd-relay: {line}");
}

fn load(path: &Path) -> Result<Config> {
    Config::parse(&path.display().to_string(), &config::read(path)?)
}

fn new_key() -> Result<Key> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map(|()| Key::new(random)).map_err(|error| anyhow!("No random numbers: {error}"))
}

/// Checks the text, and puts it beside the file, for its owner alone.
fn staged(path: &Path, text: &str) -> Result<(Config, tempfile::NamedTempFile)> {
    let config = Config::parse(&path.display().to_string(), text)?;
    let stage = || {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).map(|()| file)
    };
    Ok((config, stage().with_context(|| format!("Cannot write {}. Use sudo, or --config", path.display()))?))
}

impl Init {
    fn run(self, path: &Path) -> Result<()> {
        ensure!(!path.exists(), "{} is there already. Edit it, or use `mcpd-relay add-host`.", path.display());
        let listen = self.listen.or_else(|| self.dial.is_none().then(|| format!("0.0.0.0:{DEFAULT_PORT}")));
        let (own, host) = (new_key()?, new_key()?);
        let mut text =
            format!("version = {}\n# The relay's own secret.\nkey = \"{}\"\n", config::VERSION, own.reveal());
        text.extend(listen.map(|address| format!("listen = \"{address}\"\n")));
        text.extend(self.dial.map(|address| format!("dial = [\"{address}\"]\n")));
        text += "\n[targets]\n";
        text.extend(self.targets.iter().map(|(name, address)| format!("{name} = \"{address}\"\n")));
        text += &format!("\n[hosts]\nfirst = \"{}\"\n", Identity(host.clone()).certificate());
        let (config, file) = staged(path, &text)?;
        print_for_host(&config, &host)?;
        file.persist_noclobber(path)?;
        log(&format!("Wrote {}. The host's key is stored nowhere here, so keep those lines.", path.display()));
        Ok(())
    }
}

fn add_host(path: &Path, name: &str) -> Result<()> {
    ensure!(load(path)?.hosts.iter().all(|(other, _)| other != name), "There is a host {name} already.");
    let (text, key) = (config::read(path)?, new_key()?);
    let mut lines: Vec<&str> = text.lines().collect();
    let entry = format!("{name} = \"{}\"", Identity(key.clone()).certificate());
    match lines.iter().position(|line| line.trim_start().starts_with("[hosts]")) {
        Some(heading) => lines.insert(heading + 1, &entry),
        None => lines.extend(["", "[hosts]", &entry]),
    }
    let path = std::fs::canonicalize(path)?;
    let (config, file) = staged(&path, &(lines.join("\n") + "\n"))?;
    print_for_host(&config, &key)?;
    file.persist(path)?;
    log("Restart the relay to let that host in.");
    Ok(())
}

fn print_for_host(config: &Config, key: &Key) -> Result<()> {
    let port = |address: &str| address.rsplit(':').next().unwrap_or_default().to_owned();
    let way = match (&config.listen, config.dial.last()) {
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
    let certificate = Identity(config.key.clone()).certificate();
    let mut text = format!("[relays.remote]\n{way}\ncertificate = \"{certificate}\"\nkey = \"{}\"\n", key.reveal());
    for (name, _) in &config.targets {
        let name = self::name(name).unwrap_or_else(|_| format!("{name:?}"));
        text += &format!(
            "\n[targets.{name}]\ntype = \"remote\"\nrelay = \"remote\"\n\n[targets.{name}.channels.mcpd]\n\
             # key = the key that this Amiga was paired with, in quotes\n"
        );
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn show(config: &Config) -> Result<()> {
    let mut text = format!("certificate {}\n", Identity(config.key.clone()).certificate());
    text.extend(config.hosts.iter().map(|(name, certificate)| format!("host {name} {certificate}\n")));
    text.extend(config.targets.iter().map(|(name, address)| format!("target {name} {address}\n")));
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn serve(config: Config) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listen = config.listen.clone().unwrap_or_default();
        let server =
            Server::start(config, Box::new(log)).await.with_context(|| format!("Cannot listen on UDP {listen}"))?;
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
