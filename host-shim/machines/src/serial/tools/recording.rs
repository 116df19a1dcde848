//! The tools that start, stop and list serial recordings, and clear a log.

use std::time::{Duration, UNIX_EPOCH};

use fleet_client::caller::ToolClient;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, record};

use super::parameters::{console, default_channel};
use crate::serial::{SerialChannel, SerialConsole};

record! {
    pub struct StartRecording {
        /// uboot for the debug port or a QEMU guest's console, mcu for the board's controller.
        channel: String = default_channel(),
        /// Empty the log first, unless it is being recorded already.
        truncate: bool = false,
    }

    pub struct RecordingStarted {
        /// The channel.
        channel: String,
        /// The serial port, or qemu for a guest's console.
        port: String,
        /// Its speed; 0 for a QEMU guest.
        baud: u32,
        /// The log on this computer.
        log_path: String,
        /// Whether it was being recorded already.
        was_running: bool,
        /// Whether the log was emptied.
        truncated: bool,
        /// The offset of the next byte to arrive.
        next_offset: u64,
        /// How long the recording lasts.
        note: String,
    }

    pub struct StopRecording {
        /// uboot or mcu.
        channel: String = default_channel(),
    }

    pub struct RecordingStopped {
        /// The channel.
        channel: String,
        /// False if this process had no such recording.
        stopped: bool,
        /// The bytes that it recorded.
        total_bytes: u64,
        /// How long it lasted.
        duration_s: Millis,
        /// Why the recording goes on, if it does.
        note: Option<String>,
    }

    pub struct ListRecordings {
        /// The machine's name in the config. Without it, all of them.
        target: Option<String> = None,
        /// uboot or mcu. Without it, both.
        channel: Option<String> = None,
    }

    pub struct RecordingList {
        /// The recordings in progress.
        captures: Vec<RecordingInfo>,
    }

    pub struct RecordingInfo {
        /// The machine.
        target: String,
        /// The channel.
        channel: String,
        /// The serial port, or qemu for a guest's console.
        port: String,
        /// Its speed; 0 for a QEMU guest.
        baud: u32,
        /// The log on this computer.
        log_path: String,
        /// Whether it is being recorded.
        running: bool,
        /// False while the adapter is unplugged; null unless this process records.
        connected: Option<bool>,
        /// When this process began to record, in seconds since 1970, or else 0.
        started_at: Millis,
        /// The bytes that it has recorded since.
        total_bytes: u64,
        /// The offset of the next byte to arrive: the log's length, including dropped parts.
        file_size: u64,
        /// The latest error, even if it is over.
        last_error: Option<String>,
    }

    pub struct Clear {
        /// uboot or mcu.
        channel: String = default_channel(),
    }
}

const ELSEWHERE: &str = "QEMU or another amiga-fleet-mcp is recording, and does so for as long as it runs.";

fn millis(duration: Duration) -> Millis {
    Millis(duration.as_millis() as u64)
}

fn describe(console: &SerialConsole<'_>) -> Result<RecordingInfo> {
    let log = console.log();
    let mut capture = RecordingInfo {
        target: console.target.config.name.clone(),
        channel: console.channel.name().into(),
        port: console.port.map_or("qemu", |port| &port.name).into(),
        baud: console.port.map_or(0, |port| port.baud),
        log_path: log.path().display().to_string(),
        running: console.is_recorded(),
        file_size: log.end()?,
        ..RecordingInfo::default()
    };
    if let Some(progress) = console.progress() {
        capture.connected = Some(progress.is_connected);
        capture.started_at = millis(progress.started.duration_since(UNIX_EPOCH).unwrap_or_default());
        capture.total_bytes = progress.bytes;
        capture.last_error = progress.last_error;
    }
    Ok(capture)
}

impl HostTool for StartRecording {
    type Reply = RecordingStarted;
    const TITLE: &str = "serial.start";
    const DESCRIPTION: &str = "\
        Begins to record a serial port to a bounded log, until serial_stop or the end of this server. The recording \
        survives unplugging the adapter. A QEMU guest's console is always recorded.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RecordingStarted> {
        let console = console(call, &self.channel)?;
        let was_running = console.record(self.truncate).await?;
        let RecordingInfo { channel, port, baud, log_path, connected, file_size, total_bytes, .. } =
            describe(&console)?;
        let note = match connected {
            None => ELSEWHERE,
            Some(_) => {
                "The recording ends with this process. `amiga-fleet-mcp call` exits at once, so with that use \
                 serial_wait, which records while it waits."
            }
        };
        Ok(RecordingStarted {
            channel,
            port,
            baud,
            log_path,
            was_running,
            truncated: self.truncate && !was_running,
            next_offset: if was_running { file_size } else { file_size.saturating_sub(total_bytes) },
            note: note.into(),
        })
    }
}

impl HostTool for StopRecording {
    type Reply = RecordingStopped;
    const TITLE: &str = "serial.stop";
    const DESCRIPTION: &str =
        "Ends a recording and frees the port. The log stays. Without a recording it does nothing.";
    /// A read-only server can begin a recording with `serial_wait`, so it must be able to end one.
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RecordingStopped> {
        let console = console(call, &self.channel)?;
        if ToolClient::current().only_reads && console.is_recorded() {
            let message = "tools_read does not end a recording, since later output would be lost";
            return Err(Error::new(ErrorCode::DENIED, message).hint("Run it with tools_call"));
        }
        let nothing = RecordingStopped { channel: console.channel.name().into(), ..RecordingStopped::default() };
        Ok(match console.stop().await? {
            Some(progress) => RecordingStopped {
                stopped: true,
                total_bytes: progress.bytes,
                duration_s: millis(progress.started.elapsed().unwrap_or_default()),
                ..nothing
            },
            None => RecordingStopped { note: console.is_recorded().then(|| ELSEWHERE.into()), ..nothing },
        })
    }
}

impl HostTool for ListRecordings {
    type Reply = RecordingList;
    const TITLE: &str = "serial.status";
    const DESCRIPTION: &str = "The serial recordings in progress, of one target or of all.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<RecordingList> {
        let targets = match self.target.as_deref().filter(|name| !name.trim().is_empty()) {
            Some(name) => std::slice::from_ref(call.fleet.target(Some(name))?),
            None => call.fleet.targets(),
        };
        let wanted = self.channel.as_deref().map(SerialChannel::parse).transpose()?;
        let mut captures = Vec::new();
        for target in targets {
            for channel in
                SerialChannel::ALL.into_iter().filter(|channel| wanted.is_none_or(|wanted| wanted == *channel))
            {
                if let Ok(console) = SerialConsole::of(call.fleet, target, channel, &call.watcher.cancel)
                    && console.is_recorded()
                {
                    captures.push(describe(&console)?);
                }
            }
        }
        Ok(RecordingList { captures })
    }
}

impl HostTool for Clear {
    type Reply = RecordingInfo;
    const TITLE: &str = "serial.clear";
    const DESCRIPTION: &str = "\
        Empties a serial log whose recording is stopped, or that of a stopped QEMU guest. Offsets start at 0 again.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;

    async fn run(self, call: ToolContext<'_>) -> Result<RecordingInfo> {
        let console = console(call, &self.channel)?;
        console.clear()?;
        describe(&console)
    }
}
