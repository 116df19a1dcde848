//! The hub's part in an upgrade: when to stop serving, so that the new daemon can have its trial.

use protocol::messages::upgrade::Stage;
use protocol::{Error, ErrorCode, Result};

use crate::runtime::config::settings::{DaemonSettings, Starter};

/// The delay before the daemon stops, which lets the reply to the upgrade call get out.
const LEAVING_DELAY_MS: u64 = 250;

/// How long other work may delay the switch to the new daemon before that is given up.
const LEAVING_TIMEOUT_MS: u64 = 10_000;

/// A switch to a new daemon that has been accepted and has yet to happen.
#[derive(Clone, Copy)]
struct Leaving {
    /// The earliest time to stop.
    due_ms: u64,
    /// How long the new daemon's trial may last.
    trial_ms: u64,
}

/// The hub's state of an upgrade.
#[derive(Clone, Default)]
pub struct UpgradeState {
    pub starter: Starter,
    /// The TCP port from the settings, so 0 for any free one.
    pub port: u16,
    /// Whether the last switch was given up because other work did not end.
    pub was_held_up: bool,
    leaving: Option<Leaving>,
}

impl UpgradeState {
    pub fn new(settings: &DaemonSettings) -> Self {
        Self { starter: settings.starter, port: settings.port, ..Self::default() }
    }

    pub fn stage(&self) -> Stage {
        match self.starter {
            Starter::Trial => Stage::TRIAL,
            _ if self.leaving.is_some() => Stage::LEAVING,
            _ => Stage::SETTLED,
        }
    }

    /// Fails during an upgrade, so that nothing begins that the coming restart would interrupt.
    pub fn require_settled(&self) -> Result<()> {
        if self.stage() != Stage::SETTLED {
            return Err(Error::new(ErrorCode::BUSY, "MCPd is being upgraded").hint("Try again when that has ended"));
        }
        Ok(())
    }

    /// Schedules the stop for a new daemon's trial.
    pub fn plan_to_leave(&mut self, now_ms: u64, trial_ms: u64) {
        self.leaving = Some(Leaving { due_ms: now_ms + LEAVING_DELAY_MS, trial_ms });
        self.was_held_up = false;
    }

    /// When the switch is due or, after that, when it times out.
    pub fn deadline(&self, now_ms: u64) -> Option<u64> {
        let due_ms = self.leaving?.due_ms;
        Some(if now_ms < due_ms { due_ms } else { due_ms + LEAVING_TIMEOUT_MS })
    }

    /// Returns the length of the trial if the daemon should stop for it now.
    ///
    /// Only an idle daemon stops. One that began to stop with a worker stuck would neither serve nor exit.
    pub fn take_turn(&mut self, now_ms: u64, is_idle: bool) -> Option<u64> {
        let Leaving { due_ms, trial_ms } = self.leaving.filter(|leaving| now_ms >= leaving.due_ms)?;
        if is_idle || now_ms >= due_ms + LEAVING_TIMEOUT_MS {
            self.leaving = None;
            self.was_held_up = !is_idle;
        }
        is_idle.then_some(trial_ms)
    }
}
