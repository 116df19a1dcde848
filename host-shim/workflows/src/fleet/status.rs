//! The tools that list the machines and report their state: `fleet_list_targets`, `fleet_target_status` and
//! `fleet_snapshot`.

use std::time::Duration;

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use fleet_machines::health::{self, HealthState};
use fleet_machines::qemu;
use futures_util::future::join_all;
use protocol::messages::sys::{GetLastAlert, GetMemory, GetUptime};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Result, record};
use tokio::time::{Instant, timeout_at};

use super::fan_out::{checked_timeout, has_tags};

const DEFAULT_TIMEOUT: Millis = Millis(5000);

record! {
    /// The tool `fleet_list_targets`.
    pub struct ListTargets {
        /// Only the machines that have every one of these tags.
        tags: Option<Vec<String>> = None,
    }

    /// The result of `fleet_list_targets`.
    pub struct Targets {
        /// In the config's order.
        targets: Vec<TargetSummary>,
    }

    /// One machine in the list of targets.
    pub struct TargetSummary {
        /// What calls pass as `target`.
        name: String,
        /// qemu, remote or sim.
        r#type: String,
        /// Its display name.
        display_name: Option<String>,
        /// Its board, as the config has it.
        machine: Option<String>,
        /// Its daemon's endpoint.
        mcpd: Option<String>,
        /// Its QMP endpoint.
        qmp: Option<String>,
        /// Its GDB stub's endpoint.
        gdb: Option<String>,
        /// Whether its QEMU runs; null if it is not a guest.
        qemu_running: Option<bool>,
        /// Its tags.
        tags: Vec<String>,
    }

    /// The tool `fleet_target_status`.
    pub struct GetTargetStatus {
        /// How long the machine may take to answer.
        timeout_s: Millis = DEFAULT_TIMEOUT,
    }

    /// The result of `fleet_target_status`.
    pub struct TargetStatus {
        /// The machine.
        name: String,
        /// qemu, remote or sim.
        r#type: String,
        /// ready, unpaired, booting, stopping, crashed, paused, off, no_daemon or unknown.
        state: HealthState,
        /// The evidence for that state.
        detail: String,
        /// What to do, unless it is ready.
        fix: Option<String>,
        /// Whether its QEMU runs; null if it is not a guest.
        qemu_running: Option<bool>,
        /// Whether its daemon answered a call; null if it has none.
        mcpd_reachable: Option<bool>,
        /// Whether its QEMU answered on QMP; null without that channel.
        qmp_reachable: Option<bool>,
    }

    /// The tool `fleet_snapshot`.
    pub struct TakeSnapshot {
        /// Only the machines that have every one of these tags.
        tags: Option<Vec<String>> = None,
        /// How long each machine may take to answer.
        timeout_s: Millis = DEFAULT_TIMEOUT,
    }

    /// The result of `fleet_snapshot`.
    pub struct FleetSnapshot {
        /// In the config's order.
        targets: Vec<Vitals>,
    }

    /// One machine in a snapshot.
    pub struct Vitals {
        /// Its status.
        status: Inline<TargetStatus>,
        /// Its display name.
        display_name: Option<String>,
        /// Seconds since it booted.
        uptime_s: Option<Millis>,
        /// Its free memory in MiB.
        free_ram_mb: Option<f64>,
        /// The code of its last alert, if it has had one.
        last_alert: Option<u32>,
        /// Why some of those are missing.
        error: Option<String>,
        /// Its tags.
        tags: Vec<String>,
    }
}

impl HostTool for ListTargets {
    type Reply = Targets;
    const TITLE: &str = "fleet.list_targets";
    const DESCRIPTION: &str = "The machines in the config. It contacts no Amiga.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<Targets> {
        Ok(Targets { targets: summaries(call.fleet, &self.tags).await })
    }
}

/// Describes the machines that have all of these tags.
pub async fn summaries(fleet: &Fleet, tags: &Option<Vec<String>>) -> Vec<TargetSummary> {
    join_all(tagged(fleet, tags).into_iter().map(|target| summary(fleet, target))).await
}

fn tagged<'a>(fleet: &'a Fleet, tags: &Option<Vec<String>>) -> Vec<&'a FleetTarget> {
    fleet.targets().iter().filter(|target| has_tags(target, tags)).collect()
}

async fn summary(fleet: &Fleet, target: &FleetTarget) -> TargetSummary {
    let config = &target.config;
    TargetSummary {
        name: config.name.clone(),
        r#type: config.kind.clone(),
        display_name: config.display_name.clone(),
        machine: config.machine.clone(),
        mcpd: if let DaemonLocation::Remote(channel) = &config.daemon { Some(channel.endpoint.clone()) } else { None },
        qmp: qemu::endpoint(fleet, target, qemu::ControlPort::Qmp),
        gdb: qemu::endpoint(fleet, target, qemu::ControlPort::Gdb),
        qemu_running: qemu::state(fleet, target).await.map(|guest| guest.is_running),
        tags: config.tags.clone(),
    }
}

impl HostTool for GetTargetStatus {
    type Reply = TargetStatus;
    const TITLE: &str = "fleet.target_status";
    const DESCRIPTION: &str = "\
        Whether a machine is ready, off, booting, crashed or unpaired, why it seems so, and what to do. \
        Use it when a call cannot reach the machine.";
    const TRAITS: Traits = Traits::READ;

    async fn run(self, call: ToolContext<'_>) -> Result<TargetStatus> {
        Ok(status(call.fleet, call.target()?, checked_timeout("timeout_s", self.timeout_s)?).await)
    }
}

/// Probes a machine, and reports its state.
pub async fn status(fleet: &Fleet, target: &FleetTarget, timeout: Duration) -> TargetStatus {
    let health = health::probe(fleet, target, timeout).await;
    TargetStatus {
        name: target.config.name.clone(),
        r#type: target.config.kind.clone(),
        state: health.state,
        detail: health.detail,
        fix: health.fix.map(fleet_client::config::with_restart_advice),
        qemu_running: health.guest.as_ref().map(|guest| guest.is_running),
        mcpd_reachable: (!matches!(target.config.daemon, DaemonLocation::None)).then_some(health.daemon.is_some()),
        qmp_reachable: health.guest.and_then(|guest| guest.qmp_answers),
    }
}

impl HostTool for TakeSnapshot {
    type Reply = FleetSnapshot;
    const TITLE: &str = "fleet.snapshot";
    const DESCRIPTION: &str = "The state, uptime, free memory and last alert of every machine, asked at once.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<FleetSnapshot> {
        let timeout = checked_timeout("timeout_s", self.timeout_s)?;
        let each =
            tagged(call.fleet, &self.tags).into_iter().map(|target| vitals(call.fleet, target, timeout, call.watcher));
        Ok(FleetSnapshot { targets: join_all(each).await })
    }
}

/// Probes a machine and, if it is ready, fetches its figures. The timeout covers both.
async fn vitals(fleet: &Fleet, target: &FleetTarget, timeout: Duration, watcher: &Watcher) -> Vitals {
    let deadline = Instant::now() + timeout;
    let mut vitals = Vitals {
        status: Inline(status(fleet, target, timeout).await),
        display_name: target.config.display_name.clone(),
        tags: target.config.tags.clone(),
        ..Vitals::default()
    };
    vitals.error = match vitals.status.0.state {
        HealthState::READY => match timeout_at(deadline, measure(target, &mut vitals, watcher)).await {
            Ok(measured) => measured.err().map(|error| error.to_string()),
            Err(_) => Some(format!("It did not answer within {timeout:?}.")),
        },
        _ => Some(vitals.status.0.detail.clone()),
    };
    vitals
}

/// Fills in the uptime, the free memory and the last alert.
async fn measure(target: &FleetTarget, vitals: &mut Vitals, watcher: &Watcher) -> Result<()> {
    let link = target.link().await?;
    let (uptime, memory, alert) = tokio::try_join!(
        link.call(&GetUptime {}, watcher),
        link.call(&GetMemory {}, watcher),
        link.call(&GetLastAlert {}, watcher)
    )?;
    vitals.uptime_s = Some(uptime.seconds);
    let free_mib = memory.any.free as f64 / f64::from(1 << 20);
    vitals.free_ram_mb = Some((free_mib * 10.0).round() / 10.0);
    vitals.last_alert = (!alert.no_alert_recorded).then_some(alert.alert_code);
    Ok(())
}
