//! A client for QMP, QEMU's monitor protocol. QEMU serves one client at a time, so a connection lasts only for one
//! call.
//!
//! The commands are qapi's. Replies stay JSON, since their fields differ between the versions of QEMU that people use.

use std::io;
use std::time::Duration;

use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result};
use qapi::{Command, qmp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::guest::{GuestHandles, require_guest};
use super::ports::{self, ControlPort};
use super::socket;
use super::store::GuestStore;

const MAX_MESSAGE_BYTES: u64 = 4 << 20;

/// A QMP connection that has completed the greeting and the capability negotiation.
pub struct QmpConnection {
    receiver: BufReader<socket::Receiver>,
    sender: socket::Sender,
}

impl QmpConnection {
    pub async fn open(endpoint: &str) -> io::Result<Self> {
        let (receiver, sender) = socket::connect(endpoint).await?;
        let mut connection = Self { receiver: BufReader::new(receiver), sender };
        // Skip to the greeting. Messages that were meant for the previous client can come before it.
        while connection.receive().await?.get("QMP").is_none() {}
        connection.exchange(qmp::qmp_capabilities::NAME, json!({})).await?;
        Ok(connection)
    }

    pub async fn receive(&mut self) -> io::Result<Value> {
        let mut line = Vec::new();
        match (&mut self.receiver).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => serde_json::from_slice(&line).map_err(|_| io::ErrorKind::InvalidData.into()),
        }
    }

    /// Sends a command and returns its reply, skipping other messages.
    async fn exchange(&mut self, command: &str, arguments: Value) -> io::Result<Value> {
        // A random id distinguishes our reply from a late reply to an earlier client.
        let id = u32::from_be_bytes(fleet_client::random().map_err(io::Error::other)?);
        let request = json!({"execute": command, "arguments": arguments, "id": id});
        self.sender.write_all(format!("{request}\n").as_bytes()).await?;
        loop {
            let message = self.receive().await?;
            if message["id"] == id {
                return Ok(message);
            }
        }
    }
}

/// A guest's monitor.
pub struct Monitor<'a> {
    connection: QmpConnection,
    peer: MonitorPeer<'a>,
    /// How long an answer may take.
    pub reply_timeout: Duration,
    _turn: MutexGuard<'a, ()>,
}

/// The QEMU at the other end, as error messages describe it.
struct MonitorPeer<'a> {
    name: &'a str,
    endpoint: String,
    /// QEMU's process id and files, if we started it.
    started: Option<(u32, GuestStore)>,
}

/// The endpoint of the target's monitor. Fails if there is none, or if it leads to another target's guest.
pub fn endpoint(fleet: &Fleet, target: &FleetTarget) -> Result<String> {
    require_guest(target)?;
    ports::require_own_endpoint(fleet, target, ControlPort::Qmp)?;
    let name = &target.config.name;
    ports::endpoint(fleet, target, ControlPort::Qmp).ok_or_else(|| {
        Error::new(ErrorCode::UNREACHABLE, format!("No guest from qemu_start is running for {name}"))
            .hint(format!("Start it with qemu_start, or add [targets.{name}.channels.qmp] for one that runs already"))
    })
}

impl<'a> Monitor<'a> {
    pub async fn open(fleet: &Fleet, target: &'a FleetTarget) -> Result<Self> {
        let store = GuestStore::of(fleet, target);
        let reply_timeout = target.config.qemu.timeout;
        let started = store.running().map(|record| (record.pid, store));
        let peer = MonitorPeer { name: &target.config.name, endpoint: endpoint(fleet, target)?, started };
        let opening = async {
            let turn = target.state::<GuestHandles>().monitor_turn.lock().await;
            (turn, QmpConnection::open(&peer.endpoint).await)
        };
        let (turn, connection) = timeout(reply_timeout, opening).await.map_err(|_| peer.timed_out(reply_timeout))?;
        Ok(Self { connection: connection.map_err(|error| peer.lost(&error))?, peer, reply_timeout, _turn: turn })
    }

    pub async fn run<C: Command>(&mut self, command: C) -> Result<Value> {
        let arguments = serde_json::to_value(command);
        self.run_named(C::NAME, arguments.map_err(|error| Error::new(ErrorCode::INTERNAL, error.to_string()))?).await
    }

    pub async fn run_named(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let reply = timeout(self.reply_timeout, self.connection.exchange(command, arguments)).await;
        let mut reply =
            reply.map_err(|_| self.peer.timed_out(self.reply_timeout))?.map_err(|error| self.peer.lost(&error))?;
        match reply["error"]["desc"].as_str() {
            Some(problem) => Err(self.refused(command, problem)),
            None => Ok(reply["return"].take()),
        }
    }

    /// Runs a command of the human monitor (HMP), which reports a failure as ordinary output.
    pub async fn run_line(&mut self, line: &str) -> Result<String> {
        let output = self.run(qmp::human_monitor_command { command_line: line.into(), cpu_index: None }).await?;
        Ok(output.as_str().unwrap_or_default().trim_end().replace("\r\n", "\n"))
    }

    pub fn refused(&self, command: &str, problem: &str) -> Error {
        let message = format!("The QEMU of {} refused {command}: {}", self.peer.name, problem.trim_end_matches('.'));
        Error::new(ErrorCode::FAILED, message)
    }

    /// The guest's run state, such as `running`, `paused` or `debug`.
    pub async fn run_state(&mut self) -> Result<String> {
        Ok(self.run(qmp::query_status {}).await?["status"].as_str().unwrap_or_default().into())
    }

    /// QEMU's description of a character device, such as `disconnected:tcp:127.0.0.1:5000,server=on`.
    pub async fn character_device(&mut self, label: &str) -> Result<Option<String>> {
        let devices = self.run(qmp::query_chardev {}).await?;
        let device = devices.as_array().into_iter().flatten().find(|device| device["label"] == label);
        Ok(device.and_then(|device| device["filename"].as_str()).map(String::from))
    }
}

impl MonitorPeer<'_> {
    fn error(&self, code: ErrorCode, problem: &str) -> Error {
        let pid = self.started.as_ref().map_or(String::new(), |(pid, _)| format!(", process {pid}"));
        let message = format!("The QEMU of {} (QMP at {}{pid}) {problem}", self.name, self.endpoint);
        Error::new(code, message).about(self.name)
    }

    fn timed_out(&self, reply_timeout: Duration) -> Error {
        self.error(ErrorCode::BUSY, &format!("timed out: no answer within {} s", reply_timeout.as_secs_f32()))
            .hint("It may be suspended or saving a snapshot, or another client may hold its monitor")
    }

    fn lost(&self, error: &io::Error) -> Error {
        let last_output = self.started.as_ref().map(|(_, store)| store.output_tail()).filter(|it| !it.is_empty());
        let (problem, hint) = match (error.kind(), last_output) {
            (io::ErrorKind::ConnectionRefused, _) => ("is not running".into(), "Start it with qemu_start"),
            (io::ErrorKind::InvalidData, _) => ("does not speak QMP".into(), "Check the endpoint in the config"),
            (_, Some(output)) => (format!("has gone ({error}). It last said: {output}"), "See qemu_status"),
            (_, None) => (format!("cannot be reached: {error}"), "See qemu_status"),
        };
        self.error(ErrorCode::UNREACHABLE, &problem).hint(hint)
    }
}

/// The endpoint of the character device `label`. If QEMU chose the port, it is asked once and the answer is saved.
pub async fn socket(fleet: &Fleet, target: &FleetTarget, label: &str) -> Result<String> {
    let store = GuestStore::of(fleet, target);
    if let Some(Value::String(known)) = store.running().and_then(|mut started| started.sockets.0.remove(label)) {
        return Ok(known);
    }
    let device = Monitor::open(fleet, target).await?.character_device(label).await?.unwrap_or_default();
    let endpoint = device.split_once("tcp:").and_then(|(_, rest)| rest.split([',', ' ']).next());
    let endpoint = endpoint.ok_or_else(|| Error::new(ErrorCode::FAILED, format!("QEMU has no socket {label}")))?;
    if let Some(mut started) = store.running() {
        started.sockets.0.insert(label.into(), endpoint.into());
        store.save(&started)?;
    }
    Ok(endpoint.into())
}
