//! What the `serial_` tools work on: a cable, or the first serial port of a QEMU guest.

use fleet_client::config::serial::SerialPortConfig;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use super::cable::RecordingProgress;
use super::channel::SerialChannel;
use super::doctor::is_same_port;
use super::keyboard::Keyboard;
use super::line::{RecordingSettings, SharedCable};
use crate::qemu;
use crate::qemu::store::GuestStore;
use crate::serial_log::RotatingLog;

/// One serial channel of a target, for the length of one call.
#[derive(Clone, Copy)]
pub struct SerialConsole<'a> {
    pub(super) fleet: &'a Fleet,
    pub target: &'a FleetTarget,
    pub channel: SerialChannel,
    pub(super) cancel: &'a CancellationToken,
    /// The cable's port. It is `None` for a QEMU guest, whose console is recorded for as long as it runs.
    pub port: Option<&'a SerialPortConfig>,
}

impl<'a> SerialConsole<'a> {
    pub fn of(
        fleet: &'a Fleet,
        target: &'a FleetTarget,
        channel: SerialChannel,
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        let port = match channel.port(target) {
            Err(_) if channel == SerialChannel::Uboot && qemu::require_guest(target).is_ok() => None,
            port => Some(port?),
        };
        Ok(Self { fleet, target, channel, cancel, port })
    }

    pub(super) fn line(&self) -> &'a SharedCable {
        self.channel.line(self.target)
    }

    pub fn is_guest(&self) -> bool {
        self.port.is_none()
    }

    /// The channel's current log. A guest gets a new one at each start.
    pub fn log(&self) -> RotatingLog {
        match self.is_guest() {
            true => qemu::serial_log(self.fleet, self.target).unwrap_or_default(),
            false => self.channel.log(self.fleet, self.target),
        }
    }

    /// The status of the recording, if this process is the one that records.
    pub fn progress(&self) -> Option<RecordingProgress> {
        self.line().progress()
    }

    /// Whether this process or any other is recording the channel.
    pub fn is_recorded(&self) -> bool {
        match self.is_guest() {
            true => {
                let started = GuestStore::of(self.fleet, self.target).running();
                // Without a private folder there is no recorder, and QEMU writes the log itself.
                started.is_some_and(|started| started.socket_folder.is_none() || self.log().has_writer())
            }
            false => self.progress().is_some() || self.log().has_writer(),
        }
    }

    /// Starts recording. Returns true, and leaves the log as it is, if the channel was being recorded already.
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

    /// Records a cable in this process. Each channel gets an equal share of the size limit.
    async fn record_here(&self, port: &SerialPortConfig, empties_log: bool) -> Result<bool> {
        let max_bytes = (self.fleet.settings.serial_log_max_total_mb << 20) / SerialChannel::ALL.len() as u64;
        self.line().record(port, RecordingSettings { log: self.log(), max_bytes, empties_log }, self.cancel).await
    }

    pub async fn stop(&self) -> Result<Option<RecordingProgress>> {
        self.line().stop(self.cancel).await
    }

    /// Empties the log. Fails while it is being recorded.
    pub fn clear(&self) -> Result<()> {
        let log = self.log();
        if self.is_recorded() {
            let stop = if self.is_guest() { "qemu_stop" } else { "serial_stop" };
            return Err(Error::new(ErrorCode::IN_USE, "The log is being recorded, so it was not emptied")
                .hint(format!("Call {stop} first, or read on from the next_offset of serial_tail")));
        }
        // Hold the writer's lock, so that no other process starts to record the cable meanwhile.
        let _sole_writer = if self.is_guest() { None } else { Some(log.writer(0)?) };
        log.empty()
    }

    /// Prepares the console for typing, and starts recording so that the answer is captured.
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
