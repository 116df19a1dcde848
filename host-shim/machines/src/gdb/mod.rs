//! Debugging a whole guest through QEMU's GDB stub.
//!
//! We stay attached only while a breakpoint or watchpoint (a "point") is set, or while we keep the CPU halted. Such a
//! halt ends at `debug_detach`, after `debug_hold_s` without a call, or when this process exits. Each call's work runs
//! on a thread, so that cancellation cannot cut it short.

pub(crate) mod cpu;
pub(crate) mod session;
pub(crate) mod stub;
pub mod tools;

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::{Error, ErrorCode, Result, record};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use self::cpu::CpuRegisters;
use self::session::{CpuHalt, GdbSession, HaltReason, StopPoint};
use self::stub::GdbStub;
use crate::qemu::monitor::Monitor;
use crate::qemu::store::{GuestStore, POINTS};
use crate::qemu::{self, ControlPort, POLL_INTERVAL};

/// How long QEMU may take to notice that a debugger has left.
const DETACH_TIMEOUT: Duration = Duration::from_secs(2);

record! {
    /// The content of breakpoints.json. A later version may add fields, but must not change these.
    struct StoredPoints {
        /// The version of this format.
        version: u32 = 1,
        /// The points.
        points: Vec<StopPoint>,
    }
}

/// A target's debug session, while we are attached.
#[derive(Default)]
struct SessionSlot(Arc<Mutex<Option<GdbSession>>>);

impl Drop for SessionSlot {
    /// Ends the session here. Otherwise it could end on a background thread that the process does not wait for.
    fn drop(&mut self) {
        let begun = Instant::now();
        loop {
            if let Ok(mut slot) = self.0.try_lock() {
                drop(slot.take());
                return;
            }
            if begun.elapsed() >= DETACH_TIMEOUT {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The guest's state at the end of a call.
pub struct GuestView {
    /// Whether the CPU runs.
    pub is_running: bool,
    /// Why the CPU halted. This stays set when a one-shot call detaches at its end and the guest runs again.
    pub halt: Option<CpuHalt>,
    /// The CPU's registers.
    pub registers: CpuRegisters,
    /// The breakpoints and watchpoints that are set.
    pub points: Vec<StopPoint>,
}

/// Clears all points and detaches. Returns whether the guest then runs, or `None` if we were not attached.
async fn leave(target: &FleetTarget) -> Option<bool> {
    let mut slot = target.state::<SessionSlot>().0.clone().lock_owned().await;
    slot.as_ref()?;
    spawn_blocking(move || slot.take().map(GdbSession::leave)).await.ok()?
}

/// Detaches from the stub, so that the guest runs on.
pub async fn release(target: &FleetTarget) {
    leave(target).await;
}

/// Whether the CPU is halted, or `None` if we are not attached.
pub async fn is_halted(target: &FleetTarget) -> Option<bool> {
    target.state::<SessionSlot>().0.lock().await.as_ref().map(|session| session.halt.is_some())
}

/// Fails if the debugger has halted the CPU, so that a call to the daemon need not wait for its timeout.
pub async fn require_running(fleet: &Fleet, target: &FleetTarget) -> Result<()> {
    let is_held = is_halted(target).await == Some(true)
        && qemu::state(fleet, target).await.and_then(|state| state.run_state).is_none_or(|state| state != "running");
    match is_held {
        true => Err(Error::new(ErrorCode::BUSY, format!("{} is halted in the debugger", target.config.name))
            .hint("Its daemon cannot answer until debug_continue or debug_detach")),
        false => Ok(()),
    }
}

/// Halts the guest, runs `work`, and resumes the guest unless the session says that it stays halted. A one-shot process
/// (`amiga-fleet-mcp call`) then detaches.
pub async fn call<T: Send + 'static>(
    fleet: &Fleet,
    target: &FleetTarget,
    work: impl FnOnce(&mut GdbSession) -> Result<T> + Send + 'static,
) -> Result<(T, GuestView)> {
    let mut outcome = call_staying_attached(fleet, target, work).await;
    if fleet.is_one_shot()
        && let (Some(runs), Ok((_, view))) = (leave(target).await, &mut outcome)
    {
        view.is_running = runs;
    }
    outcome
}

/// Like [`call`], but even a one-shot process stays attached. This is for a tool that has more steps to do.
pub async fn call_staying_attached<T: Send + 'static>(
    fleet: &Fleet,
    target: &FleetTarget,
    work: impl FnOnce(&mut GdbSession) -> Result<T> + Send + 'static,
) -> Result<(T, GuestView)> {
    let name = target.config.name.clone();
    let config = target.config.qemu.clone();
    let endpoint =
        qemu::endpoint(fleet, target, ControlPort::Gdb).filter(|_| config.gdb.is_some()).ok_or_else(|| {
            Error::new(ErrorCode::NOT_CAPABLE, format!("The target {name} has no GDB stub")).hint(format!(
                "Give a QEMU guest [targets.{name}.channels.gdb]. On any machine, debug_task_snapshot shows one task"
            ))
        })?;
    qemu::require_own_endpoint(fleet, target, ControlPort::Gdb)?;

    let shared = &target.state::<SessionSlot>().0;
    let mut slot = shared.clone().lock_owned().await;
    let weak = Arc::downgrade(shared);
    let was_paused = was_paused_by_others(fleet, target, slot.is_some()).await?;
    // A one-shot process keeps its points in a file, so that the next call can set them again.
    let store = fleet.is_one_shot().then(|| GuestStore::of(fleet, target));

    let task = spawn_blocking(move || {
        let stored = store.as_ref().and_then(|store| store.read::<StoredPoints>(POINTS)).unwrap_or_default();
        let is_new = slot.is_none();
        let mut session = match slot.take() {
            Some(session) => session,
            None => GdbSession::attach(GdbStub::connect(&name, &endpoint, config.timeout)?, was_paused)?,
        };
        let attempt = || {
            if is_new {
                for point in &stored.points {
                    session.set(point.clone())?;
                }
            } else {
                session.halt_for_call()?;
            }
            let result = work(&mut session)?;
            let view = view(&mut session)?;
            if let Some(store) = store
                && view.points != stored.points
            {
                store.write(POINTS, &StoredPoints { points: view.points.clone(), ..StoredPoints::default() })?;
            }
            Ok((result, view))
        };
        let outcome = attempt();

        let stays_attached = if session.stub.failure.is_none() { session.end_call() } else { Ok(false) };
        if let Ok(true) = stays_attached {
            *slot = Some(session);
            if is_new {
                thread::spawn(move || watch_between_calls(&weak, config.debug_hold));
            }
        } else {
            session.abandon();
            stays_attached?;
        }
        outcome
    });
    task.await.map_err(|error| Error::new(ErrorCode::INTERNAL, error.to_string()))?
}

/// Captures the guest's state for a reply, and marks the halt as reported.
fn view(session: &mut GdbSession) -> Result<GuestView> {
    let registers = session.stub.registers()?;
    if let Some(halt) = &mut session.halt {
        halt.is_reported = true;
    }
    Ok(GuestView {
        is_running: session.halt.is_none(),
        halt: session.halt.clone(),
        registers,
        points: session.points.clone(),
    })
}

/// Asks QEMU's monitor whether somebody else has paused the guest. Fails if another debugger is attached.
///
/// A stub that is suspended or in use would accept our connection later, after we have given up, and halt its guest
/// with nobody there to resume it. So the monitor, if there is one, is asked before we connect.
async fn was_paused_by_others(fleet: &Fleet, target: &FleetTarget, is_attached: bool) -> Result<bool> {
    let mut monitor = match Monitor::open(fleet, target).await {
        Ok(monitor) => monitor,
        Err(error) if error.code == ErrorCode::BUSY => return Err(error),
        Err(_) => return Ok(false),
    };
    let begun = Instant::now();
    while !is_attached && monitor.character_device("gdb").await?.is_some_and(|stub| is_connected(&stub)) {
        if begun.elapsed() > DETACH_TIMEOUT {
            return Err(Error::new(
                ErrorCode::IN_USE,
                format!("Another debugger is attached to {}", target.config.name),
            )
            .hint("Detach that one first; it may be another amiga-fleet-mcp"));
        }
        sleep(POLL_INTERVAL).await;
    }
    // The state `debug` with nobody attached means that a debugger has died, which does not count as a pause.
    Ok(!["running", "debug"].contains(&monitor.run_state().await?.as_str()))
}

/// Whether QEMU's description of a socket shows a client. Without one it begins with `disconnected:`.
fn is_connected(device: &str) -> bool {
    device.contains("<->") || device.starts_with("unix:")
}

/// Polls for halts between calls, and detaches once the guest has been halted for `hold` without a call.
fn watch_between_calls(slot: &Weak<Mutex<Option<GdbSession>>>, hold: Duration) {
    while let Some(shared) = slot.upgrade() {
        let mut slot = shared.blocking_lock();
        let Some(session) = slot.as_mut() else { return };
        let is_lost = session.listen().is_err();
        let is_ours = session.halt.is_some() && !session.is_halted_for(HaltReason::PAUSED);
        if is_lost || (is_ours && session.last_activity.elapsed() > hold) {
            slot.take().map(GdbSession::leave);
            return;
        }
        drop(slot);
        drop(shared);
        thread::sleep(POLL_INTERVAL);
    }
}
