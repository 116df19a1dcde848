//! What the `serial_` tools work on: a cable, or the first serial port of a QEMU guest.

use fleet_client::config::serial::Port;
use fleet_client::fleet::{Fleet, Target};
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use super::cable::Progress;
use super::channel::Channel;
use super::doctor::is_same_port;
use super::keyboard::Keyboard;
use super::line::{Line, Order};
use crate::qemu;
use crate::qemu::store::Store;
use crate::serial_log::Log;

/// A channel of a target.
#[derive(Clone, Copy)]
pub struct Console<'a> {
    pub(super) fleet: &'a Fleet,
    pub target: &'a Target,
    pub channel: Channel,
    pub(super) cancel: &'a CancellationToken,
    /// A guest has none. QEMU records its console for as long as it runs.
    pub port: Option<&'a Port>,
}

impl<'a> Console<'a> {
    pub fn of(fleet: &'a Fleet, target: &'a Target, channel: Channel, cancel: &'a CancellationToken) -> Result<Self> {
        let port = match channel.port(target) {
            Err(_) if channel == Channel::Uboot && qemu::require_guest(target).is_ok() => None,
            port => Some(port?),
        };
        Ok(Self { fleet, target, channel, cancel, port })
    }

    pub(super) fn line(&self) -> &'a Line {
        self.channel.line(self.target)
    }

    pub fn is_guest(&self) -> bool {
        self.port.is_none()
    }

    /// A guest has a new one at each start.
    pub fn log(&self) -> Log {
        match self.is_guest() {
            true => qemu::serial_log(self.fleet, self.target).unwrap_or_default(),
            false => self.channel.log(self.fleet, self.target),
        }
    }

    /// Only a recording of this process has it.
    pub fn progress(&self) -> Option<Progress> {
        self.line().progress()
    }

    /// By this process or by any other.
    pub fn is_recorded(&self) -> bool {
        match self.is_guest() {
            true => {
                let started = Store::of(self.fleet, self.target).running();
                started.is_some_and(|started| started.socket_folder.is_none() || self.log().has_writer())
            }
            false => self.progress().is_some() || self.log().has_writer(),
        }
    }

    /// Says whether it was recorded already. Then nothing changes.
    pub async fn record(&self, empties_log: bool) -> Result<bool> {
        match self.port {
            _ if self.is_recorded() => Ok(true),
            Some(port) => self.record_here(port, empties_log).await,
            None => {
                qemu::lifecycle::revive_recorder(self.fleet, self.target).await?;
                qemu::console(self.fleet, self.target).await.map(|_| true)
            }
        }
    }

    async fn record_here(&self, port: &Port, empties_log: bool) -> Result<bool> {
        let most_bytes = (self.fleet.settings.serial_log_max_total_mb << 20) / Channel::ALL.len() as u64;
        self.line().record(port, Order { log: self.log(), most_bytes, empties_log }, self.cancel).await
    }

    pub async fn stop(&self) -> Result<Option<Progress>> {
        self.line().stop(self.cancel).await
    }

    pub fn clear(&self) -> Result<()> {
        let log = self.log();
        if self.is_recorded() {
            let stop = if self.is_guest() { "qemu_stop" } else { "serial_stop" };
            return Err(Error::new(ErrorCode::IN_USE, "The log is being recorded, so it was not emptied")
                .hint(format!("Call {stop} first, or read on from the next_offset of serial_tail")));
        }
        let _sole_writer = self.port.map(|_| log.writer(0)).transpose()?;
        log.empty()
    }

    /// Readies it for typing, with the answer being recorded.
    pub async fn keyboard(&self) -> Result<Keyboard<'a>> {
        if let Some(port) = self.port {
            let mut controllers = self.fleet.targets().iter().filter_map(|target| target.config.serial.mcu.as_ref());
            if controllers.any(|controller| is_same_port(controller, port)) {
                let message = format!("{} leads to a board's controller, which stray text can wedge", port.name);
                return Err(Error::invalid("channel", message).hint("Use power_shell, which guards against that"));
            }
            self.record_here(port, false).await?;
        }
        Ok(Keyboard::new(*self))
    }
}
