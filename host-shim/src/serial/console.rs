//! What the `serial_` tools work on.

use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use super::cable::Progress;
use super::doctor::is_same_port;
use super::line::{Line, Order};
use super::{Channel, Log};
use crate::config::serial::Port;
use crate::fleet::{Fleet, Target};

/// A channel of a target.
pub struct Console<'a> {
    fleet: &'a Fleet,
    pub target: &'a Target,
    pub channel: Channel,
    cancel: &'a CancellationToken,
    port: &'a Port,
}

/// Where a console's bytes come from, and whether they are recorded.
pub struct Source {
    pub port: String,
    pub baud: u32,
    pub is_recorded: bool,
    /// Only a recording of this process has it.
    pub progress: Option<Progress>,
}

impl<'a> Console<'a> {
    pub fn of(fleet: &'a Fleet, target: &'a Target, channel: Channel, cancel: &'a CancellationToken) -> Result<Self> {
        Ok(Self { fleet, target, channel, cancel, port: channel.port(target)? })
    }

    fn line(&self) -> &'a Line {
        self.channel.line(self.target)
    }

    pub fn log(&self) -> Result<Log> {
        Ok(self.channel.log(self.fleet, self.target))
    }

    pub async fn source(&self) -> Result<Source> {
        let progress = self.line().progress();
        let is_recorded = progress.is_some() || self.log()?.has_writer();
        Ok(Source { port: self.port.name.clone(), baud: self.port.baud, is_recorded, progress })
    }

    /// Says whether it was recorded already, here or by another process. Then nothing changes.
    pub async fn record(&self, empties_log: bool) -> Result<bool> {
        if self.source().await?.is_recorded {
            return Ok(true);
        }
        self.record_here(empties_log).await
    }

    async fn record_here(&self, empties_log: bool) -> Result<bool> {
        let most_bytes = (self.fleet.settings.serial_log_max_total_mb << 20) / Channel::ALL.len() as u64;
        self.line().record(self.port, Order { log: self.log()?, most_bytes, empties_log }, self.cancel).await
    }

    pub async fn stop(&self) -> Result<Option<Progress>> {
        self.line().stop(self.cancel).await
    }

    pub async fn clear(&self) -> Result<()> {
        if self.source().await?.is_recorded {
            return Err(Error::new(ErrorCode::IN_USE, "The log is being recorded, so it was not emptied")
                .hint("Call serial_stop first, or read on from the next_offset of serial_tail"));
        }
        let log = self.log()?;
        log.writer(0).and_then(|_alone| log.empty())
    }

    /// Readies it for typing, with the answer being recorded.
    pub async fn keyboard(&self) -> Result<Keyboard<'a>> {
        let mut controllers = self.fleet.targets().iter().filter_map(|target| target.config.serial.mcu.as_ref());
        if controllers.any(|controller| is_same_port(controller, self.port)) {
            let message = format!("{} leads to a board's controller, which stray text can wedge", self.port.name);
            return Err(Error::invalid("channel", message).hint("Use power_shell, which guards against that"));
        }
        self.record_here(false).await?;
        Ok(Keyboard::Cable { line: self.line(), port: self.port, cancel: self.cancel })
    }
}

pub enum Keyboard<'a> {
    Cable { line: &'a Line, port: &'a Port, cancel: &'a CancellationToken },
}

impl Keyboard<'_> {
    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Cable { line, port, cancel } => {
                let bytes = bytes.to_vec();
                line.hold(port, cancel).await?.finish_with(move |cable| cable.write(&bytes)).await
            }
        }
    }

    /// Says whether all that was typed has left.
    pub async fn finish(self) -> bool {
        match self {
            Self::Cable { .. } => true,
        }
    }
}
