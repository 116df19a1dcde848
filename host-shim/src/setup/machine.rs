//! The questions of `--init` about one machine, and the config tables made from the answers.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fleet_client::config::draft::setting;
use fleet_client::config::{DaemonLocation, HostConfig};
use fleet_client::discovery::{DiscoverySearch, FoundDaemon};
use fleet_client::user_files;
use protocol::{DEFAULT_PORT, SecretKey};
use serde_json::Value;

use super::dialogue::{ask, choose, typed_path};

/// The port on this computer that customarily leads to a guest's daemon.
const GUEST_PORT: u16 = 4422;

pub struct NewMachine {
    pub name: String,
    /// Its part of the config.
    pub tables: String,
    /// The new key, with which the Amiga has to be paired.
    pub key: Option<SecretKey>,
    /// The value for `qemu_binary` in `[paths]`, if it needs one.
    pub qemu_binary: Option<String>,
}

impl NewMachine {
    pub async fn ask(config: &HostConfig, config_path: &Path, search: &DiscoverySearch) -> Result<Self> {
        let kinds = [
            ("remote", "An Amiga on the network, or a guest that you start yourself"),
            ("qemu", "A QEMU guest that was made with Kyvos"),
            ("sim", "The simulator, which needs no Amiga"),
        ];
        match choose("Kind of machine", &kinds)? {
            "remote" => Self::remote(config, search).await,
            "qemu" => Self::guest(config),
            _ => Self::simulator(config, config_path),
        }
    }

    /// Asks for the machine's name, and starts its table.
    fn named(config: &HostConfig, kind: &str, suggestion: &str) -> Result<Self> {
        let is_free = |name: &str| !config.targets.iter().any(|target| target.name.eq_ignore_ascii_case(name));
        let mut names = [suggestion.into()].into_iter().chain((2..).map(|number| format!("{suggestion}-{number}")));
        let name = ask("Name", &names.find(|name| is_free(name)).unwrap_or_default(), |name| {
            ensure!(is_plain(name), "A name has only letters from a to z, digits, - and _.");
            ensure!(is_free(name), "There is a target {name} already. Choose another name.");
            Ok(name.to_owned())
        })?;
        let tables = format!("[targets.{name}]\n{}", setting("type", kind));
        Ok(Self { name, tables, key: None, qemu_binary: None })
    }

    fn add_channel(&mut self, channel: &str, endpoint: &str) {
        self.tables += &format!("\n[targets.{}.channels.{channel}]\n{}", self.name, setting("endpoint", endpoint));
    }

    fn add_daemon(&mut self, endpoint: &str) -> Result<()> {
        self.add_channel("mcpd", endpoint);
        let key = SecretKey::new(fleet_client::random()?);
        self.tables += &setting("key", &key.reveal());
        self.key = Some(key);
        Ok(())
    }

    async fn remote(config: &HostConfig, search: &DiscoverySearch) -> Result<Self> {
        say!("Looking for daemons...");
        let mut found = search.run(&config.targets.iter().collect::<Vec<_>>()).await?.targets;
        found.retain(|daemon| daemon.target.is_none());
        for (FoundDaemon { endpoint, host, server, .. }, number) in found.iter().zip(1..) {
            say!("  {number}  {endpoint}  {host}, {server}");
        }
        let (question, default) = if found.is_empty() {
            say!("No new daemon answered. MCPd does not have to be running yet.");
            ("The Amiga's address or host name", "")
        } else {
            ("A number, or another address", "1")
        };
        let (endpoint, host) = ask(question, default, |answer| match answer.parse::<usize>() {
            Ok(number) => {
                let daemon = found.get(number.wrapping_sub(1)).context("No daemon has that number.")?;
                Ok((daemon.endpoint.clone(), daemon.host.to_lowercase()))
            }
            Err(_) => Ok((typed_endpoint(answer)?, String::new())),
        })?;
        let mut machine = Self::named(config, "remote", if is_plain(&host) { &host } else { "amiga" })?;
        machine.add_daemon(&endpoint)?;
        Ok(machine)
    }

    fn guest(config: &HostConfig) -> Result<Self> {
        let file = ask("The guest's config.json, or its folder", "", kyvos_file)?;
        let binary = match config.settings.qemu_binary {
            Some(_) => None,
            None => ask("QEMU's program, or none if it is not installed yet", &default_qemu(), qemu_binary)?,
        };
        let mut machine = Self { qemu_binary: binary, ..Self::named(config, "qemu", "guest")? };
        machine.tables += &setting("qemu_config", &file);
        machine.add_daemon(&format!("127.0.0.1:{}", unused_port(config, GUEST_PORT)))?;
        // Without an endpoint the stub gets a private socket, as the monitor does.
        machine.tables += &format!("\n[targets.{}.channels.gdb]\n", machine.name);
        Ok(machine)
    }

    fn simulator(config: &HostConfig, config_path: &Path) -> Result<Self> {
        let mut machine = Self::named(config, "sim", "sim")?;
        let default = config_path.with_file_name(format!("{}-volumes", machine.name));
        let root = ask("A folder for its volumes", &default.to_string_lossy(), |answer| {
            let root = typed_path(answer)?;
            ensure!(root.is_dir() || !root.exists(), "{} is a file, not a folder.", root.display());
            as_text(root)
        })?;
        machine.tables += &setting("root", &root);
        Ok(machine)
    }
}

/// Whether a name can be a TOML key without quotes.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
}

fn as_text(path: PathBuf) -> Result<String> {
    path.into_os_string().into_string().ok().context("A config can hold only a path that is Unicode.")
}

/// Parses an address or a host name, and adds the default port if it has none.
fn typed_endpoint(answer: &str) -> Result<String> {
    if let Ok(ip) = answer.parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, DEFAULT_PORT).to_string());
    }
    let (host, port) = answer.rsplit_once(':').map_or((answer, Ok(DEFAULT_PORT)), |(host, port)| (host, port.parse()));
    let is_name = host.split('.').all(is_plain) && host.contains(char::is_alphabetic);
    match port {
        Ok(port @ 1..) if is_name || answer.parse::<SocketAddr>().is_ok() => Ok(format!("{host}:{port}")),
        _ => bail!("{answer:?} is not an address. Write one such as 192.168.1.20, amiga.local or 192.168.1.20:4322."),
    }
}

fn read_json(path: &Path) -> Result<Value> {
    let bytes = user_files::read(path)?.with_context(|| format!("There is no file {}.", path.display()))?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .with_context(|| format!("{} is not valid JSON", path.display()))
}

fn kyvos_file(answer: &str) -> Result<String> {
    let path = typed_path(answer)?;
    let path = if path.is_dir() { path.join("config.json") } else { path };
    ensure!(read_json(&path)?["args"].is_object(), "{} has no `args`, so Kyvos did not write it.", path.display());
    as_text(path)
}

/// The QEMU program that Kyvos uses, or else the one on the search path.
fn default_qemu() -> String {
    let preferences = std::env::home_dir().and_then(|home| read_json(&home.join(".kyvos").join("prefs.json")).ok());
    let of_kyvos = preferences.as_ref().and_then(|preferences| preferences["qemuppc"].as_str());
    let found = of_kyvos.into_iter().chain(["qemu-system-ppc"]).find_map(|program| which::which(program).ok());
    found.and_then(|path| as_text(path).ok()).unwrap_or("none".into())
}

fn qemu_binary(answer: &str) -> Result<Option<String>> {
    if answer.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let path = typed_path(answer)?;
    let found = which::which(&path).or_else(|_| which::which(answer)).ok();
    as_text(found.with_context(|| format!("{} is not a program.", path.display()))?).map(Some)
}

/// The first port from `default` on that no target in the config uses.
fn unused_port(config: &HostConfig, default: u16) -> u16 {
    let is_used = |port: u16| {
        config.targets.iter().any(|target| {
            let mcpd =
                if let DaemonLocation::Remote(channel) = &target.daemon { Some(&channel.endpoint) } else { None };
            let mut endpoints = mcpd.into_iter().chain(&target.qemu.qmp).chain(&target.qemu.gdb);
            target.qemu.discovery_port == Some(port) || endpoints.any(|it| it.ends_with(&format!(":{port}")))
        })
    };
    (default..=u16::MAX).find(|port| !is_used(*port)).unwrap_or(default)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_gets_the_usual_port_or_is_refused() {
        let typed = ["192.0.2.7", "amiga.example", "x5000:5000", "192.0.2.7:1", "::1", "[::1]:9"];
        let meant = ["192.0.2.7:4322", "amiga.example:4322", "x5000:5000", "192.0.2.7:1", "[::1]:4322", "[::1]:9"];
        assert_eq!(typed.map(|it| super::typed_endpoint(it).unwrap()), meant);
        for wrong in ["", ":4322", "a b", "a:", "a:0", "a:65536", "192.0.2.256", "http://amiga", "a\"\nb = 1"] {
            assert!(super::typed_endpoint(wrong).is_err(), "{wrong}");
        }
    }
}
