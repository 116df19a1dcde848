//! The tool `fleet_wait_ready`, which polls machines until their daemons answer.

use std::time::Duration;

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::FleetTarget;
use fleet_client::tool::{HostTool, ToolContext};
use fleet_machines::health::HealthState;
use futures_util::future::join_all;
use protocol::messages::sys::GetUptime;
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use tokio::time::{Instant, sleep, timeout};

use super::fan_out::{Selection, checked_timeout};
use super::status::{TargetStatus, status};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The longest timeout for one probe. A booting machine drops packets, and a new connection gets through sooner than an
/// old one's retries.
const MAX_PROBE_TIMEOUT: Duration = Duration::from_secs(5);

record! {
    /// The tool `fleet_wait_ready`.
    pub struct WaitReady {
        /// Several machines, in place of `target`.
        selection: Inline<Selection>,
        /// How long to wait.
        timeout_s: Millis = Millis(120_000),
        /// After a restart that the daemon does not know of, the seconds since you asked for it. A machine with a
        /// longer uptime has not restarted yet, and is not ready.
        booted_within_s: Option<Millis> = None,
    }

    /// The result of `fleet_wait_ready`.
    pub struct FleetReadiness {
        /// Whether every machine answered in time.
        ready: bool,
        /// How long it waited.
        waited_s: Millis,
        /// Each machine as it was last seen.
        targets: Vec<Readiness>,
    }

    /// The result for one machine.
    pub struct Readiness {
        /// Whether this one answered in time.
        ready: bool,
        /// Its status.
        status: Inline<TargetStatus>,
    }
}

impl HostTool for WaitReady {
    type Reply = FleetReadiness;
    const TITLE: &str = "fleet.wait_ready";
    const DESCRIPTION: &str = "\
        Waits until a machine's daemon answers a call, as after qemu_start, power_on or a restart. \
        An open port is not enough, nor is a daemon that is about to exit. \
        If time runs out, `ready` is false and the result says why.";
    const TRAITS: Traits = Traits::READ;

    async fn run(self, call: ToolContext<'_>) -> Result<FleetReadiness> {
        let targets = match (&self.selection.0, call.target_name) {
            (Selection { targets: None, tags: None }, _) => vec![call.target()?],
            (selection, None) => selection.choose(call.fleet)?,
            (_, Some(_)) => return Err(Error::invalid("target", "Pass either `target`, or `targets` and `tags`")),
        };
        let started = Instant::now();
        let time_limit = checked_timeout("timeout_s", self.timeout_s)?;
        let all = join_all(targets.into_iter().map(|target| self.wait(call, target, started, time_limit)));
        let targets = call.watcher.cancel.run_until_cancelled(all).await.ok_or_else(Error::cancelled)?;
        let waited_s = Millis(started.elapsed().as_millis() as u64);
        Ok(FleetReadiness { ready: targets.iter().all(|target| target.ready), waited_s, targets })
    }
}

impl WaitReady {
    /// Polls one machine until it is ready, it can never become ready, or the time is up.
    async fn wait(
        &self,
        call: ToolContext<'_>,
        target: &FleetTarget,
        started: Instant,
        time_limit: Duration,
    ) -> Readiness {
        let time_left = || time_limit.saturating_sub(started.elapsed());
        // The config is read only once, so waiting cannot help a target that lacks a key or a daemon.
        let is_hopeless = |state| match &target.config.daemon {
            DaemonLocation::Remote(channel) => channel.key.is_none() && state == HealthState::UNPAIRED,
            other => matches!(other, DaemonLocation::None),
        };
        loop {
            let probe_timeout = time_left().clamp(POLL_INTERVAL.min(time_limit), MAX_PROBE_TIMEOUT);
            let mut status = status(call.fleet, target, probe_timeout).await;
            let mut ready = status.state == HealthState::READY;
            if ready && let Some(within) = self.booted_within_s {
                let uptime = async { target.link().await?.call(&GetUptime {}, call.watcher).await };
                let uptime = timeout(time_left().clamp(POLL_INTERVAL, MAX_PROBE_TIMEOUT), uptime)
                    .await
                    .ok()
                    .and_then(Result::ok);
                ready =
                    uptime.is_some_and(|uptime| uptime.seconds.0 <= within.0 + started.elapsed().as_millis() as u64);
                if !ready {
                    status.detail += " It has not been seen to restart.";
                }
            }
            if ready || is_hopeless(status.state) || time_left() <= POLL_INTERVAL {
                return Readiness { ready, status: Inline(status) };
            }
            call.watcher.report(started.elapsed().as_secs(), Some(time_limit.as_secs()));
            sleep(POLL_INTERVAL).await;
        }
    }
}
