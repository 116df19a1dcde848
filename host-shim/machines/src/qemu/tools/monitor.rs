//! The tools that send a raw QMP command and read QMP events.

use std::time::{Duration, Instant};

use fleet_client::tool::{HostTool, ToolContext};
use protocol::json::Json;
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, record};
use serde_json::Value;
use tokio::time::sleep;

use super::common::{flush_before_reset, open_monitor};
use crate::qemu::store::GuestStore;
use crate::qemu::{self, POLL_INTERVAL, events};

const MAX_WAIT: Duration = Duration::from_secs(3600);
const MAX_EVENTS: usize = 200;
const MAX_REPLY_BYTES: usize = 256 << 10;
/// The commands that are allowed besides the queries. It is an allow-list because QEMU has too many ways to reach the
/// host, and gains more.
const ALLOWED: &[&str] = &[
    "stop",
    "cont",
    "system_reset",
    "system_powerdown",
    "system_wakeup",
    "inject-nmi",
    "set_link",
    "eject",
    "blockdev-open-tray",
    "blockdev-close-tray",
    "chardev-send-break",
    "qom-get",
    "qom-list",
    "qom-list-types",
    "qom-list-properties",
    "device-list-properties",
];
/// The commands that are allowed only if the config enables input.
const INPUT: &[&str] = &["send-key", "input-send-event"];
/// The commands that end what the guest is doing.
const RESETTING: &[&str] = &["system_reset", "system_powerdown"];
/// The commands that `human-monitor-command` may run.
const ALLOWED_LINES: &[&str] = &["info", "x", "xp", "help"];

record! {
    pub struct Raw {
        /// Such as query-pci, stop or cont.
        command: String,
        /// Its arguments.
        arguments: Option<Json> = None,
    }

    pub struct RawReply {
        /// QEMU's reply, with the result in `return`.
        response: Json,
    }

    pub struct GetEvents {
        /// The cursor from the last call. 0 reads from the guest's start.
        cursor: u64 = 0,
        /// Only these events, such as RESET, STOP, RESUME, SHUTDOWN or DEVICE_TRAY_MOVED.
        names: Vec<String> = Vec::new(),
        /// How long to wait if there is none yet, up to 3600.
        timeout_s: Millis = Millis(0),
    }

    pub struct QmpEvents {
        /// The events, each with its `event`, `timestamp` and `data`.
        events: Vec<Json>,
        /// The cursor to pass to the next call.
        cursor: u64,
        /// Whether it stopped at 200 events, so that there may be more.
        truncated: bool,
        /// Whether the guest's QEMU exists.
        running: bool,
    }
}

fn is_allowed(command: &str, arguments: &Value) -> bool {
    match command {
        "human-monitor-command" => arguments["command-line"].as_str().is_some_and(|line| {
            let is_plain =
                line.chars().all(|character| character.is_ascii_alphanumeric() || " /$_+-*".contains(character));
            is_plain && line.split([' ', '/']).next().is_some_and(|verb| ALLOWED_LINES.contains(&verb))
        }),
        _ if command.starts_with("query-") || command.starts_with("x-query-") => true,
        _ => ALLOWED.contains(&command) || INPUT.contains(&command),
    }
}

impl HostTool for Raw {
    type Reply = RawReply;
    const TITLE: &str = "qemu.qmp";
    const DESCRIPTION: &str = "\
        Sends one QMP command: any query-*, stop, cont, set_link, input-send-event and a few more, or \
        human-monitor-command with info, x or xp. Any that could run a program or write a file on this computer is refused.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RawReply> {
        let (target, command) = (call.target()?, self.command.as_str());
        let arguments = Value::Object(self.arguments.unwrap_or_default().0);
        if !is_allowed(command, &arguments) {
            let message = format!("{command:?} is refused here: it is not known to stay inside the guest");
            return Err(Error::new(ErrorCode::DENIED, message).about("command").hint(format!(
                "Use the other qemu_ tools, or query-*, {}, {}, or human-monitor-command with {}",
                ALLOWED.join(", "),
                INPUT.join(", "),
                ALLOWED_LINES.join(", ")
            )));
        }
        if INPUT.contains(&command) {
            super::keys::require_unlocked(&target.config)?;
        }
        if RESETTING.contains(&command) {
            flush_before_reset(call, false, "qemu_reset").await?;
        }
        let result = open_monitor(call).await?.run_named(command, arguments).await?;
        if command == "system_reset" {
            qemu::sever_link(target, "The guest was reset").await;
        }
        let length = result.to_string().len();
        if length > MAX_REPLY_BYTES {
            let message =
                format!("{command} ran, but its reply has {length} bytes, and the limit is {MAX_REPLY_BYTES}");
            return Err(Error::new(ErrorCode::REPLY_TOO_LARGE, message).hint("Ask for less"));
        }
        Ok(RawReply { response: Json([("return".into(), result)].into_iter().collect()) })
    }
}

impl HostTool for GetEvents {
    type Reply = QmpEvents;
    const TITLE: &str = "qemu.events";
    const DESCRIPTION: &str = "\
        The QMP events of a guest from qemu_start: resets, halts, tray moves, shutdown. It can wait for the next one.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<QmpEvents> {
        let target = call.target()?;
        let limit = Duration::from_millis(self.timeout_s.0);
        let begun = Instant::now();
        if limit > MAX_WAIT {
            return Err(Error::invalid("timeout_s", format!("timeout_s can be at most {}", MAX_WAIT.as_secs())));
        }
        qemu::require_guest(target)?;
        let (store, mut cursor) = (GuestStore::of(call.fleet, target), self.cursor);
        let is_wanted =
            |name: &str| self.names.is_empty() || self.names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        // A running guest must be from `qemu_start`, or `listen` fails. The log of one that has ended can still be
        // read.
        if qemu::state(call.fleet, target).await.is_some_and(|state| state.is_running) {
            events::listen(call.fleet, target).await?;
        }
        loop {
            let running = store.running().is_some();
            let (found, next_cursor) = events::read(&store, cursor, MAX_EVENTS, is_wanted)?;
            cursor = next_cursor;
            if !found.is_empty() || !running || begun.elapsed() >= limit {
                let events: Vec<Json> = found.iter().filter_map(|event| event.as_object().cloned().map(Json)).collect();
                let mut truncated = false;
                if events.len() == MAX_EVENTS {
                    let (further, _) = events::read(&store, cursor, 1, is_wanted)?;
                    truncated = !further.is_empty();
                }
                return Ok(QmpEvents { truncated, events, cursor, running });
            }
            call.watcher.cancel.run_until_cancelled(sleep(POLL_INTERVAL)).await.ok_or_else(Error::cancelled)?;
        }
    }
}
