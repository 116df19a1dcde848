//! Starting and stopping a guest.

use std::fs;
use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use fleet_client::config::Daemon;
use fleet_client::fleet::{Fleet, Target};
use fleet_client::link::Watcher;
use protocol::{Error, ErrorCode, Result};
use qapi::qmp;
use tokio::time::{sleep, timeout};

use super::address::Address;
use super::channels::{Channels, Listener};
use super::finding::Finding;
use super::guest::{Guest, PAUSE, require_guest, sever_link};
use super::monitor::{self, Monitor};
use super::paths::absolute;
use super::plan::{CONSOLE, EVENTS, Plan};
use super::ports::open_ports_warning;
use super::store::{POINTS, RECORD, Started, Store};
use super::{diagnosis, events, private, process};
use crate::daemon;
use crate::serial_log::Log;

const START_LIMIT: Duration = Duration::from_secs(60);
const SIGNAL_LIMIT: Duration = Duration::from_secs(5);

/// A guest that has started.
pub struct Launch {
    /// QEMU's process id.
    pub pid: u32,
    /// What it was started from.
    pub plan: Plan,
    /// Where its monitor, stub and console listen.
    pub channels: Channels,
    /// Its command line.
    pub words: Vec<String>,
    /// What it prints on its serial port.
    pub serial_log: Log,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The plan, unless starting from it would do harm.
pub async fn prepare(fleet: &Fleet, target: &Target) -> Result<Plan> {
    require_guest(target)?;
    let mut plan = Plan::of(&fleet.settings, &target.config).await?;
    for finding in diagnosis::of_virtio_disks(&fleet.settings, &plan).await {
        if finding.is_failure {
            return Err(Error::new(ErrorCode::FAILED, finding.problem).hint(finding.fix));
        }
        plan.notes.push(finding.text());
    }
    Ok(plan)
}

/// Returns when QEMU has built the machine, long before AmigaOS is up.
pub async fn start(fleet: &Fleet, target: &Target, plan: Plan, watcher: &Watcher) -> Result<Launch> {
    let (store, name) = (Store::of(fleet, target), &target.config.name);
    let _lock = store.lock()?;
    if let Some(Started { pid, .. }) = store.running() {
        return Err(Error::new(ErrorCode::IN_USE, format!("The guest {name} is running already, as process {pid}"))
            .hint("Use it as it is, or start it afresh with qemu_reset"));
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

async fn launch(
    fleet: &Fleet,
    target: &Target,
    store: &Store,
    plan: Plan,
    serial_log: Log,
    watcher: &Watcher,
) -> Result<Launch> {
    let private_folder = private::create(&store.folder())?;
    let folder = private_folder.as_ref().map(|folder| folder.path());
    let mut channels = Channels::choose(&target.config, &plan, folder, serial_log.path(), store.events().path())?;
    crate::gdb::release(target).await;
    sever_link(target, "The guest was started afresh").await;
    let _ = [RECORD, POINTS].map(|name| fs::remove_file(store.file(name)));
    store.events().remove();

    let _pipe = folder.map(|folder| start_recorder(fleet, store, folder, &serial_log)).transpose()?;
    let words = plan.words(&channels);
    let child = process::spawn(&plan.binary, &plan.folder, &words, &store.output())?;
    let pid = child.pid;
    *target.state::<Guest>().child.lock().unwrap_or_else(PoisonError::into_inner) = Some(child);
    store.save(&record_of(pid, &channels, folder, &serial_log)).inspect_err(|_| process::end(pid, true))?;
    // From here on the record knows the folder, so it stays even if this call is dropped.
    let has_recorder = private_folder.is_some();
    if let Some(folder) = private_folder {
        let _ = folder.keep();
    }

    let ready = timeout(START_LIMIT, await_console(fleet, target, store, has_recorder));
    match watcher.cancel.run_until_cancelled(ready).await {
        Some(Ok(Some(console))) if !has_recorder => channels.console = Listener::Tcp(Address::of(&console)),
        Some(Ok(Some(_))) => {}
        failure => {
            if store.running().is_some() {
                process::end(pid, true);
            }
            store.remove_sockets();
            let name = &target.config.name;
            return Err(failure.map_or_else(Error::cancelled, |ended| not_started(name, store, ended.is_ok())));
        }
    }
    if has_recorder {
        // Until it has its log, it would look as if it had been killed.
        within(SIGNAL_LIMIT, async || serial_log.has_writer()).await;
    }
    let _ = events::listen(fleet, target).await;
    let mut warnings = plan.notes.clone();
    warnings.extend(diagnosis::of_system(&plan).iter().map(Finding::text));
    warnings.extend(open_ports_warning(&target.config).map(|(problem, fix)| format!("{problem}. {fix}.")));
    warnings.extend(Some(store.complaint()).filter(|it| !it.is_empty()).map(|it| format!("QEMU says: {it}")));
    Ok(Launch { pid, plan, channels, words, serial_log, warnings })
}

fn record_of(pid: u32, channels: &Channels, folder: Option<&Path>, serial_log: &Log) -> Started {
    let mut started = Started {
        pid,
        qmp: channels.qmp.endpoint(),
        serial_log: absolute(serial_log.path()),
        gdb: channels.gdb.as_ref().map(Listener::endpoint),
        socket_folder: folder.map(absolute),
        ..Started::default()
    };
    for (device, listener) in [(CONSOLE, &channels.console), (EVENTS, &channels.events)] {
        if listener.path().is_some() {
            started.sockets.0.insert(device.into(), listener.endpoint().into());
        }
    }
    started
}

/// Starts a new recorder for a running guest whose own has been killed.
pub async fn revive_recorder(fleet: &Fleet, target: &Target) -> Result<()> {
    let store = Store::of(fleet, target);
    let Some(Started { socket_folder: Some(folder), serial_log, .. }) = store.running() else { return Ok(()) };
    let serial_log = Log::at(serial_log.into());
    if !serial_log.has_writer() {
        let _pipe = start_recorder(fleet, &store, folder.as_ref(), &serial_log)?;
        within(SIGNAL_LIMIT, async || serial_log.has_writer()).await;
    }
    Ok(())
}

/// Returns the end of the recorder's pipe that keeps it waiting for QEMU.
#[cfg(unix)]
fn start_recorder(fleet: &Fleet, store: &Store, folder: &Path, serial_log: &Log) -> Result<fs::File> {
    let (serial_log, event_log) = (serial_log.clone(), store.events());
    super::recorder::Task { serial_log, event_log, sockets: folder.into(), most_bytes: log_limit(fleet) }.spawn()
}

/// Only a guest with a private folder has a recorder.
#[cfg(not(unix))]
fn start_recorder(_: &Fleet, _: &Store, _: &Path, _: &Log) -> Result<fs::File> {
    Err(Error::new(ErrorCode::INTERNAL, "This system has no recorder"))
}

/// Waits until the recorder of a QEMU that has ended has written all that it got.
async fn await_recorder(serial_log: &Log) {
    within(SIGNAL_LIMIT, async || !serial_log.has_writer()).await;
}

/// Waits until QEMU answers, and returns the console's endpoint. None if QEMU ends instead.
async fn await_console(fleet: &Fleet, target: &Target, store: &Store, has_recorder: bool) -> Option<String> {
    while store.running().is_some() {
        let console = async {
            Monitor::open(fleet, target).await?.run_state().await?;
            monitor::socket(fleet, target, CONSOLE).await
        };
        if let Ok(endpoint) = console.await {
            if has_recorder {
                within(SIGNAL_LIMIT, async || events::is_recorded(store)).await;
            }
            return Some(endpoint);
        }
        sleep(PAUSE).await;
    }
    None
}

fn not_started(name: &str, store: &Store, has_ended: bool) -> Error {
    let what = if has_ended { "ended at once".into() } else { format!("was not up after {} s", START_LIMIT.as_secs()) };
    let said = Some(store.complaint()).filter(|it| !it.is_empty()).unwrap_or("nothing".into());
    let hint = match said.contains("'ide.0' not found") {
        true => "On a sam460ex, put `-device sii3112` before the disks",
        false => "Correct the guest's config; `amiga-fleet-mcp --doctor` checks its files",
    };
    Error::new(ErrorCode::FAILED, format!("The QEMU of {name} {what}. It said: {said}")).about(name).hint(hint)
}

/// How a guest ended.
pub struct Stopped {
    /// How QEMU was made to end.
    pub method: &'static str,
    /// QEMU's exit code, if it is known.
    pub exit_code: Option<i32>,
    /// What was done for its disks before.
    pub settled: String,
    /// The volumes that its daemon flushed.
    pub flushed: Vec<String>,
    /// Why the flush failed, if it did.
    pub flush_error: Option<String>,
}

/// How long a stop waits.
pub struct StopTimeouts {
    /// For QEMU to end when it is asked to.
    pub quit: Duration,
    /// For a guest that cannot be flushed to write its buffers by itself.
    pub settle: Duration,
}

/// What is done for a guest's disks before it is stopped.
#[derive(Clone, Copy)]
pub enum Saving {
    /// Its daemon flushes them. If that fails the guest runs on, unless `force` is set.
    Flush {
        /// Go on even if the flush fails.
        force: bool,
    },
    /// Nothing, since it is known to be dead.
    Nothing,
}

/// Saves a guest's disks as far as `saving` says, and ends its QEMU.
pub async fn stop(
    fleet: &Fleet,
    target: &Target,
    timeouts: StopTimeouts,
    saving: Saving,
    watcher: &Watcher,
) -> Result<Stopped> {
    require_guest(target)?;
    let store = Store::of(fleet, target);
    let _lock = store.lock()?;
    let mut stopped = Stopped {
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
        let Saving::Flush { force } = saving else { return Ok(()) };
        // A halted guest can neither flush nor settle.
        if state.run_state.is_some_and(|it| it == "paused" || it == "debug") {
            let _ = async { Monitor::open(fleet, target).await?.run(qmp::cont {}).await }.await;
        }
        settle(target, timeouts.settle, force, &mut stopped).await
    };
    watcher.cancel.run_until_cancelled(settling).await.ok_or_else(Error::cancelled)??;

    let quit = async { Monitor::open(fleet, target).await?.run(qmp::quit {}).await };
    let (_, has_ended) = tokio::join!(timeout(timeouts.quit, quit), async {
        match &started {
            Some(_) => within(timeouts.quit, async || store.running().is_none()).await,
            None => within(timeouts.quit, async || !is_listening(target).await).await,
        }
    });
    stopped.method = match &started {
        Some(_) if has_ended => "qmp",
        None if has_ended => "qmp-unowned",
        Some(started) => end_by_signal(&store, started.pid).await?,
        None => {
            let (name, seconds) = (&target.config.name, timeouts.quit.as_secs_f32());
            return Err(Error::new(ErrorCode::BUSY, format!("The QEMU of {name} did not quit within {seconds} s"))
                .hint("It was not started by qemu_start, so end it where it was started"));
        }
    };
    sever_link(target, "The guest was stopped").await;
    if let Some(started) = &started {
        await_recorder(&Log::at(started.serial_log.as_str().into())).await;
        store.remove_sockets();
    }
    let child = target.state::<Guest>().child.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(child) = child.filter(|child| started.is_some_and(|it| it.pid == child.pid)) {
        within(SIGNAL_LIMIT, async || child.exit.get().is_some()).await;
        stopped.exit_code = child.exit.get().copied().flatten();
    }
    Ok(stopped)
}

async fn is_listening(target: &Target) -> bool {
    tokio::net::TcpStream::connect(target.config.qemu.qmp.as_deref().unwrap_or_default()).await.is_ok()
}

/// Whether something comes true in time.
async fn within<F: Future<Output = bool>>(limit: Duration, is_true: impl Fn() -> F) -> bool {
    let waiting = async {
        while !is_true().await {
            sleep(PAUSE).await;
        }
    };
    timeout(limit, waiting).await.is_ok()
}

async fn end_by_signal(store: &Store, pid: u32) -> Result<&'static str> {
    for (method, by_force) in [("terminate", false), ("kill", true)] {
        if store.running().is_some() {
            process::end(pid, by_force);
        }
        if within(SIGNAL_LIMIT, async || store.running().is_none()).await {
            return Ok(method);
        }
    }
    Err(Error::new(ErrorCode::FAILED, format!("QEMU, process {pid}, does not end"))
        .hint("It may belong to another user, or hang on a disk"))
}

/// Flushes the guest, or else gives it time to write by itself.
async fn settle(target: &Target, wait: Duration, force: bool, stopped: &mut Stopped) -> Result<()> {
    let begun = Instant::now();
    if !matches!(target.config.daemon, Daemon::None) {
        let flush = daemon::flush(target).await;
        flush.require_safe(target, force, "qemu_stop or qemu_reset")?;
        (stopped.flushed, stopped.flush_error) = (flush.volumes, flush.problem);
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
