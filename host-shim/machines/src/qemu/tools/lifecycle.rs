//! The tools that start, stop and reset a guest, and report its status.

use std::time::Duration;

use fleet_client::config::DaemonLocation;
use fleet_client::link::Watcher;
use fleet_client::objects::to_object;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::json::Json;
use protocol::messages::proto::GetVersion;
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, Result, record};
use qapi::qmp;
use serde_json::json;
use tokio::time::timeout;

use super::common::flush_before_reset;
use crate::qemu::channels::ListenSocket;
use crate::qemu::lifecycle::{self, FlushPolicy, StopTimeouts};
use crate::qemu::monitor::Monitor;
use crate::qemu::plan::LaunchPlan;
use crate::qemu::store::GuestStore;
use crate::qemu::{self, absolute};

const DEFAULT_TIMEOUT: Millis = Millis(10_000);
const MAX_TIMEOUT: Millis = Millis(600_000);
/// How long `qemu_status` waits for the daemon.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(3);

record! {
    pub struct StartGuest {}

    pub struct GuestPorts {
        /// The TCP port forwarded to the daemon.
        mcpd: Option<u32>,
        /// QEMU's monitor (QMP).
        qmp: Option<u32>,
        /// The GDB stub.
        gdb: Option<u32>,
        /// The UDP port forwarded for discovery.
        discovery: Option<u32>,
        /// The first serial port.
        console: Option<u32>,
    }

    pub struct GuestSockets {
        /// QEMU's monitor (QMP).
        qmp: Option<String>,
        /// The GDB stub.
        gdb: Option<String>,
        /// The first serial port.
        console: Option<String>,
        /// The display, if this QEMU cannot open a window.
        vnc: Option<String>,
    }

    pub struct GuestStarted {
        /// QEMU's process id.
        pid: u32,
        /// Its ports on this computer, which every local user can reach.
        ports: GuestPorts,
        /// The paths of its Unix sockets, which only this user can reach.
        sockets: GuestSockets,
        /// Its command line.
        cmdline: Vec<String>,
        /// The file that gets the guest's serial output.
        serial_log: String,
        /// What QEMU has printed, and what may keep AmigaOS from starting.
        warnings: Vec<String>,
    }

    pub struct StopGuest {
        /// How long QEMU may take to quit before it is terminated, up to 600.
        qmp_timeout_s: Millis = DEFAULT_TIMEOUT,
        /// How long a guest that cannot be flushed gets to write its buffers: 10 unless given, up to 600.
        settle_s: Option<Millis> = None,
        /// Go on even if the daemon fails to flush a volume.
        force: bool = false,
    }

    pub struct GuestStopped {
        /// How QEMU was ended: qmp, qmp-unowned, terminate, kill or already-stopped.
        method: String,
        /// QEMU's exit code, if this server process started it.
        exit_code: Option<i32>,
        /// How the disks were saved: fs.sync (flushed), waited-<n>s, already-elapsed or skipped.
        settled: String,
        /// The volumes that were flushed.
        flushed: Vec<String>,
        /// Why the flush failed.
        flush_error: Option<String>,
    }

    pub struct ResetGuest {
        /// Only press the reset button after the flush. AmigaOS often does not come back from it.
        system_reset: bool = false,
        /// As for qemu_stop.
        settle_s: Option<Millis> = None,
        /// Go on even if the daemon fails to flush a volume.
        force: bool = false,
    }

    pub struct WasReset {
        /// The results of the stop and of the start; after system_reset, `flushed` and `flush_error`.
        response: Json,
        /// restart or system_reset.
        method: String,
        /// QEMU's process id, if qemu_start started it.
        pid: Option<u32>,
    }

    pub struct GetGuestStatus {}

    pub struct GuestStatus {
        /// Whether QEMU is running. qmp_status says whether its CPU runs.
        running: bool,
        /// Its process id, if qemu_start started it.
        pid: Option<u32>,
        /// The status from QEMU's monitor.
        qmp_status: Option<Json>,
        /// Why the monitor did not answer.
        qmp_error: Option<String>,
        /// Whether the daemon answered a call within 3 s. Null if the target has no daemon.
        mcpd_reachable: Option<bool>,
        /// Whether qemu_start started it, in this process or another.
        owned: bool,
        /// The newest serial log.
        serial_log: Option<String>,
        /// The end of what the last QEMU from qemu_start printed.
        qemu_output: String,
    }
}

async fn start(call: ToolContext<'_>, plan: LaunchPlan) -> Result<GuestStarted> {
    let launch = lifecycle::start(call.fleet, call.target()?, plan, call.watcher).await?;
    let (plan, channels) = (launch.plan, launch.channels);
    let port = |listener: &ListenSocket| listener.port().map(u32::from);
    let path = |listener: &ListenSocket| listener.path().map(absolute);
    Ok(GuestStarted {
        pid: launch.pid,
        ports: GuestPorts {
            mcpd: plan.daemon.map(|address| address.port.into()),
            qmp: port(&channels.qmp),
            gdb: channels.gdb.as_ref().and_then(port),
            discovery: plan.discovery_port.map(u32::from),
            console: port(&channels.console),
        },
        sockets: GuestSockets {
            qmp: path(&channels.qmp),
            gdb: channels.gdb.as_ref().and_then(path),
            console: path(&channels.console),
            vnc: channels.vnc.as_ref().and_then(path),
        },
        cmdline: [plan.binary.display().to_string()].into_iter().chain(launch.words).collect(),
        serial_log: absolute(launch.serial_log.path()),
        warnings: launch.warnings,
    })
}

impl HostTool for StartGuest {
    type Reply = GuestStarted;
    const TITLE: &str = "qemu.start";
    const DESCRIPTION: &str = "\
        Starts a target's QEMU, which runs on until qemu_stop even if this server ends. It does not wait for AmigaOS: \
        follow with fleet_wait_ready.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestStarted> {
        start(call, lifecycle::prepare(call.fleet, call.target()?).await?).await
    }
}

/// Converts the timeout parameter `name` to a duration, and fails if it is over the limit.
fn parse_timeout(name: &str, given: Millis) -> Result<Duration> {
    match given.0 <= MAX_TIMEOUT.0 {
        true => Ok(Duration::from_millis(given.0)),
        false => Err(Error::invalid(name, format!("{name} can be at most {}", MAX_TIMEOUT.0 / 1000))),
    }
}

impl HostTool for StopGuest {
    type Reply = GuestStopped;
    const TITLE: &str = "qemu.stop";
    const DESCRIPTION: &str =
        "Has the daemon flush the guest's volumes, and then ends its QEMU. If the flush fails, the guest runs on.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target().restarting();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestStopped> {
        let quit = parse_timeout("qmp_timeout_s", self.qmp_timeout_s)?;
        let settle = parse_timeout("settle_s", self.settle_s.unwrap_or(DEFAULT_TIMEOUT))?;
        let saving = FlushPolicy::Flush { force: self.force };
        let lifecycle::StopOutcome { method, exit_code, settled, flushed, flush_error } =
            lifecycle::stop(call.fleet, call.target()?, StopTimeouts { quit, settle }, saving, call.watcher).await?;
        Ok(GuestStopped { method: method.into(), exit_code, settled, flushed, flush_error })
    }
}

impl HostTool for ResetGuest {
    type Reply = WasReset;
    const TITLE: &str = "qemu.reset";
    const DESCRIPTION: &str = "\
        Restarts a guest the reliable way: flushes it, ends its QEMU and starts a new one. Follow with \
        fleet_wait_ready.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target().restarting();

    async fn run(self, call: ToolContext<'_>) -> Result<WasReset> {
        let target = call.target()?;
        if self.system_reset {
            let flush = flush_before_reset(call, self.force, "qemu_reset").await?;
            Monitor::open(call.fleet, target).await?.run(qmp::system_reset {}).await?;
            qemu::sever_link(target, "The guest was reset").await;
            let pid = GuestStore::of(call.fleet, target).running().map(|started| started.pid);
            let response = [("flushed".into(), json!(flush.volumes)), ("flush_error".into(), json!(flush.problem))];
            return Ok(WasReset { response: Json(response.into_iter().collect()), method: "system_reset".into(), pid });
        }
        // A guest that cannot be started again is not stopped.
        let plan = lifecycle::prepare(call.fleet, target).await?;
        if let Some(missing) = qemu::missing_files(&plan).into_iter().next() {
            return Err(protocol::Error::new(protocol::ErrorCode::NOT_FOUND, missing.problem).hint(missing.fix));
        }
        let stopped =
            StopGuest { settle_s: self.settle_s, force: self.force, ..StopGuest::default() }.run(call).await?;
        let started = start(call, plan).await?;
        let response = [("stop".into(), to_object(&stopped)?.into()), ("start".into(), to_object(&started)?.into())];
        Ok(WasReset {
            response: Json(response.into_iter().collect()),
            method: "restart".into(),
            pid: Some(started.pid),
        })
    }
}

impl HostTool for GetGuestStatus {
    type Reply = GuestStatus;
    const TITLE: &str = "qemu.status";
    const DESCRIPTION: &str =
        "Whether a target's QEMU exists, its CPU runs and its daemon answers, and what QEMU printed.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestStatus> {
        let (fleet, target) = (call.fleet, call.target()?);
        let monitor = async {
            let exists = qemu::state(fleet, target).await.is_some_and(|state| state.is_running);
            let status = async { Monitor::open(fleet, target).await?.run(qmp::query_status {}).await }.await;
            (exists, status)
        };
        // A forwarded port accepts connections even if nothing listens behind it, so only a reply counts.
        let daemon =
            timeout(DAEMON_TIMEOUT, async { target.link().await?.call(&GetVersion {}, &Watcher::default()).await });
        let ((exists, status), daemon) = tokio::join!(monitor, daemon);
        let store = GuestStore::of(fleet, target);
        let answers = daemon.is_ok_and(|reply| reply.is_ok());
        let pid = store.running().map(|started| started.pid);
        Ok(GuestStatus {
            running: exists || (answers && qemu::is_guest(target) && target.config.qemu.qmp.is_none()),
            pid,
            qmp_error: status.as_ref().err().filter(|_| exists).map(Error::to_string),
            qmp_status: status.unwrap_or(json!(null)).as_object().cloned().map(Json),
            mcpd_reachable: (!matches!(target.config.daemon, DaemonLocation::None)).then_some(answers),
            owned: pid.is_some(),
            serial_log: qemu::serial_log(fleet, target).map(|log| absolute(log.path())),
            qemu_output: store.output_tail(),
        })
    }
}
