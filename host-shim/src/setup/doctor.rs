//! `--doctor`: what is wrong with the set-up, and beside each problem its fix.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use fleet_client::VERSION;
use fleet_client::config::HostConfig;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_machines::health::{self, HealthState};
use fleet_machines::{qemu, serial};
use protocol::messages::proto::Capabilities;

use super::clients::{McpClient, ServerCommand};

/// The outcome of one check: a fact, or a problem and its fix.
enum DoctorCheck {
    Ok(String),
    Warn(String, String),
    Fail(String, String),
}

pub struct Diagnosis {
    /// A line for each check, and the totals.
    pub text: String,
    pub failures: usize,
}

/// Runs every check. `path` is the config's, or `None` with `--sim`.
pub async fn examine(path: Option<&Path>, config: Result<HostConfig>) -> Result<Diagnosis> {
    let mut checks = Vec::new();
    match config {
        Ok(config) => {
            checks.extend(path.map(|path| check_config(path, &config)).unwrap_or_default());
            let fleet = Arc::new(Fleet::new(config));
            let check = |fleet: Arc<Fleet>, index| async move { check_target(&fleet, &fleet.targets()[index]).await };
            checks.extend(super::probing::for_each_target(&fleet, check).await?.into_iter().flatten());
            fleet_machines::release(&fleet).await;
        }
        Err(error) => checks.push(match path.filter(|path| !path.exists()) {
            Some(path) => DoctorCheck::Fail(format!("There is no config at {}", path.display()), run_init(Some(path))),
            None => DoctorCheck::Fail(format!("{error:#}"), "Put that right, or replace the file with --init".into()),
        }),
    }
    checks.extend(check_clients(path));

    let line = |check: &DoctorCheck| match check {
        DoctorCheck::Ok(fact) => format!("ok    {fact}\n"),
        DoctorCheck::Warn(problem, fix) => format!("WARN  {problem}\n      fix: {fix}\n"),
        DoctorCheck::Fail(problem, fix) => format!("FAIL  {problem}\n      fix: {fix}\n"),
    };
    let lines: String = checks.iter().map(line).collect();
    let failures = checks.iter().filter(|check| matches!(check, DoctorCheck::Fail(..))).count();
    let warnings = checks.iter().filter(|check| matches!(check, DoctorCheck::Warn(..))).count();
    Ok(Diagnosis { text: format!("{lines}\nFailures: {failures}. Warnings: {warnings}.\n"), failures })
}

/// The advice to run `--init` for this config.
fn run_init(path: Option<&Path>) -> String {
    let start = path.and_then(|path| ServerCommand::for_config(path).ok()).map(ServerCommand::shell_start);
    format!("Run `{} --init`", start.as_deref().unwrap_or("amiga-fleet-mcp"))
}

fn check_config(path: &Path, config: &HostConfig) -> Vec<DoctorCheck> {
    let mut checks = vec![DoctorCheck::Ok(format!("The config {} is valid", path.display()))];
    checks.extend(config.warnings.iter().map(|it| DoctorCheck::Warn(it.clone(), "Remove or correct that line".into())));
    match (&config.targets[..], &config.default_target) {
        ([], _) => checks.push(DoctorCheck::Fail("It has no targets".into(), run_init(Some(path)))),
        ([first, _, ..], None) => checks.push(DoctorCheck::Warn(
            "It has several targets and no default, so every call must name one".into(),
            format!("Add default_target = {:?} to [server]", first.name),
        )),
        _ => {}
    }
    for root in config.settings.local_roots.iter().flatten().filter(|root| !root.exists()) {
        let problem = format!("{} in local_roots does not exist", root.display());
        checks.push(DoctorCheck::Warn(problem, "Correct it, or make that folder".into()));
    }
    for target in config.targets.iter().filter(|target| target.qemu.is_described()) {
        checks.extend(qemu::open_ports_warning(target).map(|(problem, fix)| DoctorCheck::Warn(problem, fix)));
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;

        use fleet_client::config::{DaemonChannel, DaemonLocation};

        let has_key = config
            .targets
            .iter()
            .any(|it| matches!(it.daemon, DaemonLocation::Remote(DaemonChannel { key: Some(_), .. })));
        if has_key && path.metadata().is_ok_and(|metadata| metadata.mode() & 0o044 != 0) {
            let quoted = shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
            checks.push(DoctorCheck::Warn("Other users may read its keys".into(), format!("Run `chmod 600 {quoted}`")));
        }
    }
    checks
}

async fn check_target(fleet: &Fleet, target: &FleetTarget) -> Vec<DoctorCheck> {
    let name = &target.config.name;
    let (health, findings) =
        tokio::join!(health::probe(fleet, target, super::probing::PROBE_TIMEOUT), qemu::diagnose(fleet, target));
    let problem = format!("{name} is {}: {}", health.state, health.detail);
    let fix = health.fix.unwrap_or("Check that the Amiga is on and that MCPd runs there".into());
    // A guest is started when it is needed, and a target may be there only for its cables.
    let is_to_be_expected = match health.state {
        HealthState::NO_DAEMON => true,
        HealthState::UNPAIRED | HealthState::CRASHED => false,
        _ => target.config.kind == "qemu",
    };
    let mut checks = match health.daemon.filter(|_| health.state == HealthState::READY) {
        Some(daemon) => check_daemon(name, &daemon),
        None if is_to_be_expected => vec![DoctorCheck::Warn(problem, fix)],
        None => vec![DoctorCheck::Fail(problem, fix)],
    };
    checks.extend(findings.into_iter().map(|finding| {
        let check = if finding.is_failure { DoctorCheck::Fail } else { DoctorCheck::Warn };
        check(format!("{name}: {}", finding.problem), finding.fix)
    }));
    checks.extend(serial::diagnose(target).into_iter().map(|(problem, fix)| DoctorCheck::Warn(problem, fix)));
    checks
}

fn check_daemon(name: &str, daemon: &Capabilities) -> Vec<DoctorCheck> {
    let version = &daemon.version.0;
    if daemon.key_name.is_empty() {
        let problem =
            format!("{name} answers: {}, with no key, so anybody on the network can control it", version.server);
        return vec![DoctorCheck::Warn(problem, format!("Run `amiga-fleet-mcp upgrade --target {name}`"))];
    }
    if fleet_workflows::upgrade::rotation::is_overdue(daemon) {
        let problem = format!("{name} still has the key that its upgrade sent in clear");
        return vec![DoctorCheck::Fail(problem, format!("Run `amiga-fleet-mcp rotate-key --target {name}`"))];
    }
    let simulated = if version.simulated { ", simulated" } else { "" };
    let fact = format!("{name} answers: {}{simulated}, with a {} key", version.server, daemon.role.name());
    [DoctorCheck::Ok(fact)].into_iter().chain(check_version(name, &version.server)).collect()
}

/// A warning if the daemon is of another release than this host. Patch levels may differ.
fn check_version(name: &str, server: &str) -> Option<DoctorCheck> {
    let release = |version: &str| version.split('.').take(2).collect::<Vec<_>>().join(".");
    let (theirs, ours) = (release(server.rsplit('/').next().unwrap_or_default()), release(VERSION));
    (theirs != ours).then(|| {
        let problem = format!("{name} has MCPd {theirs} and this host is {ours}, so some tools may be missing");
        DoctorCheck::Warn(problem, "Install the same release on both".into())
    })
}

fn check_clients(config: Option<&Path>) -> Vec<DoctorCheck> {
    let register_again = format!("{}, and choose `clients`", run_init(config));
    let mut checks = Vec::new();
    let mut unregistered = Vec::new();
    for client in McpClient::all().into_iter().filter(McpClient::is_installed) {
        let name = client.name;
        match client.entries().as_deref() {
            Ok([]) => unregistered.push(name),
            Ok([entry, ..]) if Path::new(&entry.command).is_absolute() && which::which(&entry.command).is_err() => {
                checks.push(DoctorCheck::Warn(
                    format!("{name} runs {}, which is not there", entry.command),
                    register_again.clone(),
                ));
            }
            Ok([entry, ..]) if entry.is_another_program() => {
                let problem = format!("{name} runs `{}`, which is not this program", entry.shell_line());
                checks.push(DoctorCheck::Warn(problem, register_again.clone()));
            }
            Ok([entry, ..]) => checks.push(DoctorCheck::Ok(format!("{name} runs {}", entry.shell_line()))),
            Err(error) => checks.push(DoctorCheck::Warn(format!("{name}: {error:#}"), "Put that file right".into())),
        }
        for project in client.project_entries() {
            let entry = &project.listed.entry;
            let fact = format!("In {}, {name} runs `{}`", project.folder.display(), entry.shell_line());
            checks.push(if entry.is_another_program() {
                DoctorCheck::Warn(format!("{fact}, which is not this program"), register_again.clone())
            } else {
                DoctorCheck::Ok(fact)
            });
        }
    }
    // One client that has the server is enough.
    if !checks.iter().any(|check| matches!(check, DoctorCheck::Ok(_))) && !unregistered.is_empty() {
        checks.push(DoctorCheck::Warn(
            format!("This server is not registered with {}", unregistered.join(" or ")),
            register_again,
        ));
    } else if checks.is_empty() {
        let problem = "None of Claude Code, Claude Desktop, VS Code and Cursor was found";
        checks
            .push(DoctorCheck::Warn(problem.into(), "Install one, or have another MCP client run this program".into()));
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_release_is_worth_a_warning() {
        assert!(check_version("a", &format!("mcpd/{VERSION}")).is_none());
        assert!(matches!(check_version("a", "mcpd/99.4"), Some(DoctorCheck::Warn(it, _)) if it.contains("MCPd 99.4")));
    }
}
