//! `--init`: the dialogue that writes a config, registers the server with MCP clients and pairs a machine.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fleet_client::config::HostConfig;
use fleet_client::config::draft::ConfigDraft;
use fleet_client::discovery::DiscoverySearch;
use fleet_client::fleet::Fleet;
use fleet_machines::health::{self, HealthState};
use protocol::SecretKey;
use tokio::time::{Instant, sleep};

use super::clients::{McpClient, ServerCommand};
use super::dialogue::{choose, offer, report_backup};
use super::machine::NewMachine;

const PAIRING_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const PAIRING_POLL: Duration = Duration::from_secs(1);
const MCPD: &str = "SYS:System/MCPd/MCPd";

/// Writes a config without targets. It asks nothing and sends nothing.
pub fn write_empty_config(path: &Path, force: bool) -> Result<()> {
    let mut file = ConfigDraft::open(path)?;
    ensure!(force || !file.exists(), "There is a config at {} already. --force replaces it.", path.display());
    file.start_afresh();
    save(file, path)?;
    say!("It has no targets yet. Add one with --init, or by hand.");
    Ok(())
}

pub async fn ask_and_write(path: &Path, force: bool, search: &DiscoverySearch) -> Result<()> {
    let path = &std::path::absolute(path)?;
    let mut file = ConfigDraft::open(path)?;
    let earlier = if file.exists() && !force {
        match choose_what_to_do(path)? {
            ("add", config) => config,
            ("replace", _) => None,
            ("clients", _) => return register_with_clients(path),
            _ => return Ok(()),
        }
    } else {
        None
    };
    let earlier = earlier.unwrap_or_else(|| {
        file.start_afresh();
        HostConfig::default()
    });

    let machine = NewMachine::ask(&earlier, path, search).await?;
    file.append(&machine.tables);
    // A single target is the default without being named as such. It stays the default when a second is added.
    if let (None, [only]) = (&earlier.default_target, &earlier.targets[..]) {
        say!("Calls that name no target should still go to {}.", only.name);
        file.set("server", "default_target", &only.name)?;
    }
    if let Some(binary) = &machine.qemu_binary {
        file.set("paths", "qemu_binary", binary)?;
    }
    let fleet = Fleet::new(save(file, path)?);

    register_with_clients(path)?;
    let command = ServerCommand::for_config(path)?.shell_start();
    if let Some(key) = &machine.key {
        if fleet.target(Some(&machine.name))?.config.kind == "qemu" {
            say!("\nStart the guest with: {command} call --target {} qemu_start", machine.name);
        }
        explain_pairing(key);
        // Nobody is there to type on the Amiga when a script gives the answers.
        if offer("Wait for that now?", io::stdin().is_terminal()) {
            let paired = await_pairing(&fleet, &machine.name).await;
            fleet_machines::release(&fleet).await;
            paired?;
        }
    }
    say!("\nNext:\n  {command} --doctor\n  {command} ls --target {} SYS:", machine.name);
    Ok(())
}

fn save(file: ConfigDraft, path: &Path) -> Result<HostConfig> {
    let (config, backup) = file.save()?;
    report_backup(backup);
    say!("Wrote {}.", path.display());
    Ok(config)
}

/// Asks what to do with an existing config, and returns the choice and the config if it is valid.
fn choose_what_to_do(path: &Path) -> Result<(&'static str, Option<HostConfig>)> {
    let (replace, quit) = (("replace", "Start a new config, and keep a copy of this one"), ("quit", "Change nothing"));
    match HostConfig::load(path) {
        Ok(config) => {
            let names: Vec<&str> = config.targets.iter().map(|target| target.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            say!("There is a config at {}. Its targets: {names}.", path.display());
            let choices = [("add", "Add a machine"), ("clients", "Only set up MCP clients"), replace, quit];
            Ok((choose("What to do", &choices)?, Some(config)))
        }
        Err(error) => {
            say!("There is a config, but nothing can be added to it until this is put right:\n{error:#}");
            Ok((choose("What to do", &[quit, replace])?, None))
        }
    }
}

/// Offers to register the server with each client, and prints how to do it by hand for the rest.
fn register_with_clients(config_path: &Path) -> Result<()> {
    let entry = ServerCommand::for_config(config_path)?;
    say!();
    let mut unregistered = Vec::new();
    for client in McpClient::all() {
        let has_entry = register_with(&client, &entry);
        register_with_projects(&client, &entry);
        if !has_entry {
            unregistered.push(client);
        }
    }
    for client in unregistered {
        say!("{}\n", client.instructions(&entry));
    }
    Ok(())
}

/// Offers to replace each entry of a single project that starts another program.
fn register_with_projects(client: &McpClient, entry: &ServerCommand) {
    for project in client.project_entries().iter().filter(|project| project.listed.entry.is_another_program()) {
        let (name, folder, other) = (client.name, project.folder.display(), project.listed.entry.shell_line());
        if !offer(&format!("In {folder}, {name} runs `{other}`. Make it run this server there?"), false) {
            say!("So in {folder}, {name} goes on running that.");
            continue;
        }
        match project.replace_with(entry) {
            Ok(()) => say!("In {folder}, {name} runs this server after a restart."),
            Err(error) => say!("It was not replaced: {error:#}"),
        }
    }
}

/// Offers to register the server with one client, and returns whether it is registered afterwards.
fn register_with(client: &McpClient, entry: &ServerCommand) -> bool {
    let name = client.name;
    let question = match client.entries().unwrap_or_default().first() {
        _ if !client.is_installed() => return false,
        Some(present) if present.starts_like(entry) => {
            say!("{name} has this server already.");
            return true;
        }
        Some(other) => format!("{name} runs `{}`. Make its entry amiga-fleet run this server?", other.shell_line()),
        None => format!("Register this server with {name}?"),
    };
    if !offer(&question, false) {
        return false;
    }
    let registered = client.register(entry);
    match &registered {
        Ok(()) => say!("Registered with {name}, which sees it after a restart."),
        Err(error) => say!("It was not registered: {error:#}"),
    }
    registered.is_ok()
}

fn explain_pairing(key: &SecretKey) {
    let key = key.reveal();
    say!("\nUnpack the MCPd archive on the Amiga, type this in a Shell there, and restart it:\n");
    say!("  Execute MCPd/MCPd-Install {key}\n\nIf MCPd runs already, type only this:\n\n  {MCPD} --pair {key}\n");
}

async fn await_pairing(fleet: &Fleet, name: &str) -> Result<()> {
    let target = fleet.target(Some(name))?;
    let deadline = Instant::now() + PAIRING_TIMEOUT;
    let mut shown_state = None;
    say!("Waiting. Everything is saved, so Ctrl-C loses nothing.");
    while Instant::now() < deadline {
        let health = health::probe(fleet, target, super::probing::PROBE_TIMEOUT).await;
        if health.state == HealthState::READY {
            say!("{name} is paired.");
            return Ok(());
        }
        if shown_state != Some(health.state) {
            shown_state = Some(health.state);
            say!("  {}: {}", health.state, health.detail);
        }
        sleep(PAIRING_POLL).await;
    }
    bail!(
        "{name} was not paired in {} minutes. The config is saved; --doctor checks again.",
        PAIRING_TIMEOUT.as_secs() / 60
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pairing_is_awaited_for_15_minutes() {
        let ((fleet, _folder), began) = (fleet_client::testing::fleet("[targets.a]\ntype = 'remote'"), Instant::now());
        let error = await_pairing(&fleet, "a").await.unwrap_err();
        assert!(error.to_string().contains("not paired in 15 minutes"), "{error}");
        assert_eq!(began.elapsed(), Duration::from_secs(15 * 60));
    }
}
