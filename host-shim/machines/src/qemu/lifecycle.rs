//! Starting and stopping a guest.

use std::fs;
use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use fleet_client::config::DaemonLocation;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use protocol::{Error, ErrorCode, Result};
use qapi::qmp;
use tokio::time::{sleep, timeout};

use super::address::Address;
use super::channels::{Channels, ListenSocket};
use super::finding::SetupFinding;
use super::guest::{GuestHandles, POLL_INTERVAL, require_guest, sever_link};
use super::monitor::{self, Monitor};
use super::paths::absolute;
use super::plan::{CONSOLE, EVENTS, LaunchPlan};
use super::ports::open_ports_warning;
use super::store::{GuestRecord, GuestStore, POINTS, RECORD};
use super::{diagnosis, events, private, process};
use crate::daemon;
use crate::serial_log::RotatingLog;

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long QEMU or the recorder gets to react, such as to a signal.
const REACTION_TIMEOUT: Duration = Duration::from_secs(5);

/// A guest that has started.
pub struct LaunchedGuest {
    /// QEMU's process id.
    pub pid: u32,
    /// What it was started from.
    pub plan: LaunchPlan,
    /// Where its monitor, stub and console listen.
    pub channels: Channels,
    /// Its command line.
    pub words: Vec<String>,
    /// What it prints on its serial port.
    pub serial_log: RotatingLog,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// Makes the plan for starting a guest. Fails if one of its virtio disks could crash it.
pub async fn prepare(fleet: &Fleet, target: &FleetTarget) -> Result<LaunchPlan> {
    require_guest(target)?;
    let mut plan = LaunchPlan::of(&fleet.settings, &target.config).await?;
    for finding in diagnosis::check_virtio_disks(&fleet.settings, &plan).await {
        if finding.is_failure {
            return Err(Error::new(ErrorCode::FAILED, finding.problem).hint(finding.fix));
        }
        plan.notes.push(finding.text());
    }
    Ok(plan)
}

/// Starts QEMU. It returns when QEMU has built the machine, long before AmigaOS is up.
pub async fn start(fleet: &Fleet, target: &FleetTarget, plan: LaunchPlan, watcher: &Watcher) -> Result<LaunchedGuest> {
    let (store, name) = (GuestStore::of(fleet, target), &target.config.name);
    let _lock = store.lock()?;
    if let Some(GuestRecord { pid, .. }) = store.running() {
        return Err(Error::new(ErrorCode::IN_USE, format!("The guest {name} is running already, as process {pid}"))
            .hint("Use it as it is, or restart it with qemu_reset"));
    }
    store.remove_sockets();
    let serial_log = store.serial_logs().create_next()?;
    let launched = launch(fleet, target, &store, plan, serial_log.clone(), watcher).await;
    match &launched {
        Ok(_) => store.serial_logs().prune(fleet.settings.serial_log_keep, log_limit(fleet)),
        Err(_) => {
            await_recorder(&serial_log).await;
            // An empty log would hide that of the last run.
            if serial_log.size() == 0 {
                serial_log.remove();
            }
        }
    }
    launched
}

/// The bytes that a guest's serial logs may take together.
fn log_limit(fleet: &Fleet) -> u64 {
    fleet.settings.serial_log_max_total_mb << 20
}

/// Starts the recorder and QEMU, and waits until QEMU answers. The caller holds the store's lock.
async fn launch(
    fleet: &Fleet,
    target: &FleetTarget,
    store: &GuestStore,
    plan: LaunchPlan,
    serial_log: RotatingLog,
    watcher: &Watcher,
) -> Result<LaunchedGuest> {
    let private_folder = private::create(&store.folder())?;
    let folder = private_folder.as_ref().map(|folder| folder.path());
    let mut channels = Channels::choose(&target.config, &plan, folder, serial_log.path(), store.events().path())?;

    // Discard what is left of the previous run.
    crate::gdb::release(target).await;
    sever_link(target, "The guest was started afresh").await;
    for name in [RECORD, POINTS] {
        let _ = fs::remove_file(store.file(name));
    }
    store.events().remove();

    let _pipe = match folder {
        Some(folder) => Some(start_recorder(fleet, store, folder, &serial_log)?),
        None => None,
    };
    let words = plan.words(&channels);
    let child = process::spawn(&plan.binary, &plan.folder, &words, &store.output())?;
    let pid = child.pid;
    *target.state::<GuestHandles>().child.lock().unwrap_or_else(PoisonError::into_inner) = Some(child);
    if let Err(error) = store.save(&record_of(pid, &channels, folder, &serial_log)) {
        process::end(pid, true);
        return Err(error);
    }
    // The saved record names the folder, so from here on it is kept even if this call is dropped.
    let has_recorder = private_folder.is_some();
    if let Some(folder) = private_folder {
        let _ = folder.keep();
    }

    let ready = timeout(START_TIMEOUT, await_console(fleet, target, store, has_recorder));
    match watcher.cancel.run_until_cancelled(ready).await {
        Some(Ok(Some(console))) if !has_recorder => channels.console = ListenSocket::Tcp(Address::of(&console)),
        Some(Ok(Some(_))) => {}
        failure => {
            if store.running().is_some() {
                process::end(pid, true);
            }
            store.remove_sockets();
            let name = &target.config.name;
            return Err(match failure {
                None => Error::cancelled(),
                Some(waited) => not_started(name, store, waited.is_ok()),
            });
        }
    }

    if has_recorder {
        // Until the recorder has locked its log, it would look as if it had been killed.
        poll_until(REACTION_TIMEOUT, async || serial_log.has_writer()).await;
    }
    let _ = events::listen(fleet, target).await;

    let warnings = start_warnings(target, store, &plan);
    Ok(LaunchedGuest { pid, plan, channels, words, serial_log, warnings })
}

/// What the user should know about a guest that has just started.
fn start_warnings(target: &FleetTarget, store: &GuestStore, plan: &LaunchPlan) -> Vec<String> {
    let mut warnings = plan.notes.clone();
    warnings.extend(diagnosis::check_system(plan).iter().map(SetupFinding::text));
    if let Some((problem, fix)) = open_ports_warning(&target.config) {
        warnings.push(format!("{problem}. {fix}."));
    }
    let output = store.output_tail();
    if !output.is_empty() {
        warnings.push(format!("QEMU says: {output}"));
    }
    warnings
}

/// The content of guest.json for a QEMU that has just been started.
fn record_of(pid: u32, channels: &Channels, folder: Option<&Path>, serial_log: &RotatingLog) -> GuestRecord {
    let mut started = GuestRecord {
        pid,
        qmp: channels.qmp.endpoint(),
        serial_log: absolute(serial_log.path()),
        gdb: channels.gdb.as_ref().map(ListenSocket::endpoint),
        socket_folder: folder.map(absolute),
        ..GuestRecord::default()
    };
    for (device, listener) in [(CONSOLE, &channels.console), (EVENTS, &channels.events)] {
        if listener.path().is_some() {
            started.sockets.0.insert(device.into(), listener.endpoint().into());
        }
    }
    started
}

/// Starts a new recorder for a running guest whose own has been killed.
pub async fn revive_recorder(fleet: &Fleet, target: &FleetTarget) -> Result<()> {
    let store = GuestStore::of(fleet, target);
    let Some(GuestRecord { socket_folder: Some(folder), serial_log, .. }) = store.running() else { return Ok(()) };
    let serial_log = RotatingLog::at(serial_log.into());
    if !serial_log.has_writer() {
        let _pipe = start_recorder(fleet, &store, folder.as_ref(), &serial_log)?;
        poll_until(REACTION_TIMEOUT, async || serial_log.has_writer()).await;
    }
    Ok(())
}

/// Starts the recorder. Returns the writing end of its pipe, which keeps it alive until QEMU has opened the pipe.
#[cfg(unix)]
fn start_recorder(fleet: &Fleet, store: &GuestStore, folder: &Path, serial_log: &RotatingLog) -> Result<fs::File> {
    let (serial_log, event_log) = (serial_log.clone(), store.events());
    super::recorder::RecorderConfig { serial_log, event_log, sockets: folder.into(), max_bytes: log_limit(fleet) }
        .spawn()
}

/// Never called, since only a guest with a private folder has a recorder, and only Unix has those.
#[cfg(not(unix))]
fn start_recorder(_: &Fleet, _: &GuestStore, _: &Path, _: &RotatingLog) -> Result<fs::File> {
    Err(Error::new(ErrorCode::INTERNAL, "This system has no recorder"))
}

/// Waits until the recorder has finished writing, after its QEMU has ended.
async fn await_recorder(serial_log: &RotatingLog) {
    poll_until(REACTION_TIMEOUT, async || !serial_log.has_writer()).await;
}

/// Waits until QEMU answers, and returns the console's endpoint. None if QEMU ends instead.
async fn await_console(fleet: &Fleet, target: &FleetTarget, store: &GuestStore, has_recorder: bool) -> Option<String> {
    while store.running().is_some() {
        let console = async {
            Monitor::open(fleet, target).await?.run_state().await?;
            monitor::socket(fleet, target, CONSOLE).await
        };
        if let Ok(endpoint) = console.await {
            if has_recorder {
                poll_until(REACTION_TIMEOUT, async || events::is_recorded(store)).await;
            }
            return Some(endpoint);
        }
        sleep(POLL_INTERVAL).await;
    }
    None
}

/// The error for a QEMU that exited during its start (`has_ended`) or else timed out.
fn not_started(name: &str, store: &GuestStore, has_ended: bool) -> Error {
    let what =
        if has_ended { "ended at once".into() } else { format!("was not up after {} s", START_TIMEOUT.as_secs()) };
    let said = Some(store.output_tail()).filter(|it| !it.is_empty()).unwrap_or("nothing".into());
    let hint = match said.contains("'ide.0' not found") {
        true => "On a sam460ex, put `-device sii3112` before the disks",
        false => "Correct the guest's config; `amiga-fleet-mcp --doctor` checks its files",
    };
    Error::new(ErrorCode::FAILED, format!("The QEMU of {name} {what}. It said: {said}")).about(name).hint(hint)
}

/// How a guest ended.
pub struct StopOutcome {
    /// How QEMU was made to end.
    pub method: &'static str,
    /// QEMU's exit code, if it is known.
    pub exit_code: Option<i32>,
    /// How its disks were made safe first: `fs.sync`, `waited-<n>s`, `already-elapsed` or `skipped`.
    pub settled: String,
    /// The volumes that its daemon flushed.
    pub flushed: Vec<String>,
    /// Why the flush failed, if it did.
    pub flush_error: Option<String>,
}

/// How long a stop waits.
pub struct StopTimeouts {
    /// The time that QEMU gets to end when it is asked to.
    pub quit: Duration,
    /// The time that a guest that cannot be flushed gets to write its buffers by itself.
    pub settle: Duration,
}

/// What is done for a guest's disks before it is stopped.
#[derive(Clone, Copy)]
pub enum FlushPolicy {
    /// Its daemon flushes them. If that fails the guest runs on, unless `force` is set.
    Flush {
        /// Go on even if the flush fails.
        force: bool,
    },
    /// Nothing, because the guest is known to be dead.
    Nothing,
}

/// Saves a guest's disks as far as `saving` says, and ends its QEMU.
pub async fn stop(
    fleet: &Fleet,
    target: &FleetTarget,
    timeouts: StopTimeouts,
    saving: FlushPolicy,
    watcher: &Watcher,
) -> Result<StopOutcome> {
    require_guest(target)?;
    let store = GuestStore::of(fleet, target);
    let _lock = store.lock()?;
    let mut stopped = StopOutcome {
        method: "already-stopped",
        exit_code: None,
        settled: "skipped".into(),
        flushed: Vec::new(),
        flush_error: None,
    };
    crate::gdb::release(target).await;
    let Some(state) = super::state(fleet, target).await.filter(|state| state.is_running) else {
        store.remove_sockets();
        return Ok(stopped);
    };

    let started = store.running();
    let settling = async {
        let FlushPolicy::Flush { force } = saving else { return Ok(()) };
        // A halted guest can neither flush nor settle.
        if state.run_state.is_some_and(|run_state| run_state == "paused" || run_state == "debug") {
            let _ = async { Monitor::open(fleet, target).await?.run(qmp::cont {}).await }.await;
        }
        settle(target, timeouts.settle, force, &mut stopped).await
    };
    watcher.cancel.run_until_cancelled(settling).await.ok_or_else(Error::cancelled)??;

    stopped.method = end_qemu(fleet, target, &store, started.as_ref(), timeouts.quit).await?;

    sever_link(target, "The guest was stopped").await;
    if let Some(started) = &started {
        await_recorder(&RotatingLog::at(started.serial_log.as_str().into())).await;
        store.remove_sockets();
    }
    let child = target.state::<GuestHandles>().child.lock().unwrap_or_else(PoisonError::into_inner).take();
    // Only the process that started this QEMU can learn its exit code.
    if let Some(child) = child
        && started.is_some_and(|started| started.pid == child.pid)
    {
        poll_until(REACTION_TIMEOUT, async || child.exit.get().is_some()).await;
        stopped.exit_code = child.exit.get().copied().flatten();
    }
    Ok(stopped)
}

/// Asks QEMU to quit, and falls back to signals if `qemu_start` started it. Returns the method that ended it.
async fn end_qemu(
    fleet: &Fleet,
    target: &FleetTarget,
    store: &GuestStore,
    started: Option<&GuestRecord>,
    limit: Duration,
) -> Result<&'static str> {
    let quit = async { Monitor::open(fleet, target).await?.run(qmp::quit {}).await };
    let (_, has_ended) = tokio::join!(timeout(limit, quit), async {
        match started {
            Some(_) => poll_until(limit, async || store.running().is_none()).await,
            None => poll_until(limit, async || !is_listening(target).await).await,
        }
    });
    match started {
        Some(_) if has_ended => Ok("qmp"),
        None if has_ended => Ok("qmp-unowned"),
        Some(started) => end_by_signal(store, started.pid).await,
        None => {
            let (name, seconds) = (&target.config.name, limit.as_secs_f32());
            Err(Error::new(ErrorCode::BUSY, format!("The QEMU of {name} did not quit within {seconds} s"))
                .hint("It was not started by qemu_start, so end it where it was started"))
        }
    }
}

/// Whether the QMP endpoint in the config accepts a connection.
async fn is_listening(target: &FleetTarget) -> bool {
    tokio::net::TcpStream::connect(target.config.qemu.qmp.as_deref().unwrap_or_default()).await.is_ok()
}

/// Polls until `is_true` holds, and returns whether it did within `limit`.
async fn poll_until<F: Future<Output = bool>>(limit: Duration, is_true: impl Fn() -> F) -> bool {
    let waiting = async {
        while !is_true().await {
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(limit, waiting).await.is_ok()
}

/// Terminates QEMU, and kills it if that fails. Returns the method that ended it.
async fn end_by_signal(store: &GuestStore, pid: u32) -> Result<&'static str> {
    for (method, by_force) in [("terminate", false), ("kill", true)] {
        if store.running().is_some() {
            process::end(pid, by_force);
        }
        if poll_until(REACTION_TIMEOUT, async || store.running().is_none()).await {
            return Ok(method);
        }
    }
    Err(Error::new(ErrorCode::FAILED, format!("QEMU, process {pid}, does not end"))
        .hint("It may belong to another user, or hang on a disk"))
}

/// Flushes the guest, or else gives it time to write by itself.
async fn settle(target: &FleetTarget, wait: Duration, force: bool, stopped: &mut StopOutcome) -> Result<()> {
    let begun = Instant::now();
    if !matches!(target.config.daemon, DaemonLocation::None) {
        let flush = daemon::flush(target).await;
        flush.require_safe(target, force, "qemu_stop or qemu_reset")?;
        stopped.flushed = flush.volumes;
        stopped.flush_error = flush.problem;
        if stopped.flush_error.is_none() {
            stopped.settled = "fs.sync".into();
            return Ok(());
        }
    }
    let left = wait.saturating_sub(begun.elapsed());
    sleep(left).await;
    stopped.settled = match (wait.is_zero(), left.is_zero()) {
        (true, _) => "skipped".into(),
        (_, true) => "already-elapsed".into(),
        _ => format!("waited-{}s", left.as_secs_f32().ceil()),
    };
    Ok(())
}
