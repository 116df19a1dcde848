//! The tool `notify_fleet`, which shows a pop-up on many machines.

use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::messages::app::Notify;
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Result, record};

use super::fan_out::{Selection, StopAfter, checked_timeout, fan_out};

record! {
    /// The tool `notify_fleet`.
    pub struct NotifyFleet {
        /// The pop-up.
        popup: Inline<Notify>,
        /// The machines.
        selection: Inline<Selection>,
        /// How long to wait for each machine.
        per_target_timeout_s: Millis = Millis(10_000),
    }

    /// The result of `notify_fleet`.
    pub struct FleetNotified {
        /// The pop-up.
        popup: Inline<Notify>,
        /// One for each machine.
        results: Vec<Delivery>,
    }

    /// The result for one machine.
    pub struct Delivery {
        /// The machine.
        target: String,
        /// Whether it has queued the pop-up.
        ok: bool,
        /// What application.library answered; 0 if it was not reached.
        result_code: u32,
        /// Why the pop-up was not shown.
        error: Option<String>,
    }
}

impl HostTool for NotifyFleet {
    type Reply = FleetNotified;
    const TITLE: &str = "notify.fleet";
    const DESCRIPTION: &str = "Shows the same pop-up on many machines at once.";
    const TRAITS: Traits = Traits::WRITE;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<FleetNotified> {
        let targets = self.selection.0.choose(call.fleet)?;
        let stop_after = StopAfter {
            time: Some(checked_timeout("per_target_timeout_s", self.per_target_timeout_s)?),
            successes: None,
        };
        let popup = &self.popup.0;
        let quiet = &call.watcher.quiet();
        let outcomes = fan_out(
            &targets,
            stop_after,
            call.watcher,
            |notified: &protocol::messages::app::Notified| notified.queued,
            |target| async move { target.link().await?.call(popup, quiet).await },
        );
        let deliveries = targets.iter().zip(outcomes.await).map(|(target, outcome)| {
            let target = target.config.name.clone();
            match outcome {
                Ok(reply) => Delivery { target, ok: reply.queued, result_code: reply.result_code, error: reply.reason },
                Err(error) => Delivery { target, ok: false, result_code: 0, error: Some(error.to_string()) },
            }
        });
        Ok(FleetNotified { results: deliveries.collect(), popup: self.popup })
    }
}
