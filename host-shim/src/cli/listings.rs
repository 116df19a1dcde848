//! The flags that print information and exit: `--inspect`, `--list-tools`, `--health-check` and `--discover`.

use std::sync::Arc;

use anyhow::{Result, ensure};
use fleet_client::config::{self, DaemonLocation, HostConfig, HostSettings};
use fleet_client::discovery::DiscoverySearch;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_machines::health::{Health, HealthState};
use protocol::messages::sys::{GetVersion, Version};

use super::arguments::ToolListFormat;
use super::output::{print, print_or_ignore, warn};
use crate::tools::{TOOLS, offer, reference, typed};
use crate::{server, setup};

fn daemon_of(target: &config::TargetConfig) -> String {
    match &target.daemon {
        DaemonLocation::Remote(channel) => format!("mcpd={}", channel.endpoint),
        DaemonLocation::Simulated(_) => "mcpd=embedded".into(),
        DaemonLocation::None => "no-mcpd".into(),
    }
}

pub fn inspect(config: &HostConfig) -> Result<()> {
    for target in &config.targets {
        let lacks_key = matches!(&target.daemon, DaemonLocation::Remote(channel) if channel.key.is_none());
        let remark = if lacks_key { " no key" } else { "" };
        print(&format!("  {}: {} ({}){remark}\n", target.name, target.kind, daemon_of(target)))?;
    }
    Ok(())
}

pub fn list_tools(format: ToolListFormat, settings: &HostSettings) -> Result<()> {
    let offered: Vec<_> = offer::offered(&TOOLS, settings).collect();
    print(&match format {
        ToolListFormat::Text => reference::summary(&offered),
        ToolListFormat::Json => {
            serde_json::to_string_pretty(&offered.into_iter().map(server::describe).collect::<Vec<_>>())? + "\n"
        }
        ToolListFormat::Markdown => reference::markdown(&TOOLS),
    })
}

/// Prints a line for each target, and returns how many are down.
pub async fn health_check(fleet: Arc<Fleet>) -> Result<usize> {
    let reports = setup::for_each_target(&fleet, |fleet, index| async move {
        let target = &fleet.targets()[index];
        let health = fleet_machines::health::probe(&fleet, target, setup::PROBE_TIMEOUT).await;
        let (name, kind, daemon) = (&target.config.name, &target.config.kind, daemon_of(&target.config));
        match health {
            Health { state: HealthState::READY, daemon: Some(capabilities), .. } => {
                let methods = capabilities.method_names.len();
                let kickstart = kickstart(&fleet, target).await.unwrap_or("?".into());
                (true, format!("UP    {name}: {kind} {daemon} methods={methods} kickstart={kickstart}\n"))
            }
            Health { state, detail, .. } => (false, format!("DOWN  {name}: {kind} {daemon} {state}: {detail}\n")),
        }
    })
    .await?;
    print_or_ignore(&reports.iter().map(|(_, line)| line.as_str()).collect::<String>());
    if reports.is_empty() {
        warn("The config has no targets. Add one with --init.");
    }
    Ok(reports.iter().filter(|(is_up, _)| !is_up).count())
}

async fn kickstart(fleet: &Fleet, target: &FleetTarget) -> Option<String> {
    let answer =
        tokio::time::timeout(setup::PROBE_TIMEOUT, TOOLS.call_method(fleet, target, &GetVersion {})).await.ok()?;
    typed::reply::<Version>(answer.ok()?).ok()?.kickstart
}

pub async fn discover(search: &DiscoverySearch, config: &HostConfig) -> Result<()> {
    let findings = search.run(&config.targets.iter().collect::<Vec<_>>()).await?;
    for found in &findings.targets {
        let target = found.target.as_ref().map(|name| format!(" target={name}")).unwrap_or_default();
        let relay = found.relay.as_ref().map(|name| format!(" relay={name}")).unwrap_or_default();
        print(&format!(
            "{:21} {} proto={} host={} methods={} {} ms{target}{relay}\n",
            found.endpoint, found.server, found.protocol, found.host, found.methods, found.latency_ms
        ))?;
    }
    if findings.truncated {
        warn("More daemons answered than are shown. Name some with --discover-at.");
    }
    for problem in &findings.problems {
        warn(format_args!("Cannot ask {problem}"));
    }
    ensure!(!findings.asked.is_empty(), "There was no place to ask. Name one with --discover-at HOST.");
    ensure!(
        !findings.targets.is_empty(),
        "No daemon answered at {}. Check that MCPd runs; behind a router, name it with --discover-at HOST.",
        findings.asked.join(", ")
    );
    Ok(())
}
