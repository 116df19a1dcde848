//! The trial of a new daemon. The installed one, which no longer serves, starts the staged one and then installs or
//! discards it.
//!
//! It does not rely on the new daemon for anything: that may crash, hang or spin.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::sys::TaskState;
use protocol::messages::upgrade::{INSTALLED, STAGED};

use super::{UpgradeRecord, confirmation, mark_untried, previous};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{CommandLaunch, DaemonSignal, ExecList, ExecNode, NetError, NodeDetails, Platform, ResetKind};
use crate::runtime::event_loop::EventLoop;
use crate::runtime::files::{self, replace};
use crate::runtime::tables::Shutdown;

/// The script that runs the new daemon, and writes its return code to a file.
///
/// It is started with `Run`, since a child process of our own would keep us from exiting if it crashed.
const SCRIPT: &[u8] = b"\
FailAt 2147483647
SYS:System/MCPd/MCPd.new --trial
Echo >T:MCPd-Trial.ended $RC
";
const POLL_MS: u64 = 100;
/// The time between two requests to the new daemon to stop.
const STOP_INTERVAL_MS: u64 = 1000;
/// How often the new daemon is asked to stop. Its second CTRL-C frees the ports.
const STOP_ATTEMPTS: usize = 8;
/// In how many more samples a task must be ready to run before it counts as spinning.
const STARVATION_SAMPLES: usize = 25;
const MAX_TASKS: usize = 1024;

/// The path of one of the trial's temporary files.
fn scratch(suffix: &str) -> Path {
    Path::from_bytes(format!("T:MCPd-Trial{suffix}").as_bytes())
}

/// Runs the trial, and installs the new daemon if the host confirms it. The error says why it was not installed.
///
/// Returns once the watchdog can start the installed file, whether that is the old or the new one.
pub fn run(os: &dyn Platform, events: &mut dyn EventLoop, port: u16, trial_ms: u64) -> Result<(), String> {
    // The shell of a daemon that crashed keeps its script open, so each trial has its own.
    let script = scratch(&format!("-{}", os.uptime_ms()));
    let (verdict, needs_reboot) = match start(os, &script) {
        Ok(()) => {
            let verdict = await_verdict(os, events, trial_ms);
            let has_ended = stop(os, events);
            // A confirmation that came while it was stopping has been acknowledged to the host, so it counts.
            let verdict = if os.examine(&confirmation()).is_ok() { Ok(()) } else { verdict };
            (verdict, !has_ended && (is_starved(os) || is_port_taken(events, port)))
        }
        Err(error) => (Err(error.message), false),
    };

    let mut verdict = verdict.and_then(|()| commit(os).map_err(|error| error.message));
    if let Err(problem) = &mut verdict {
        if needs_reboot {
            *problem += ", and it took a reboot to get rid of it";
        }
        os.debug_line(&format!("[MCPd] upgrade state=rolled_back reason={problem:?}"));
        let _ = UpgradeRecord::load(os).and_then(|record| record.save(os, None, Some(problem)));
        let _ = replace::discard(os, &Path::from_bytes(STAGED.as_bytes()));
    } else {
        os.debug_line("[MCPd] upgrade state=installed");
    }

    let _ = os.delete(&script);
    let _ = clear_scratch(os);
    if needs_reboot {
        // AmigaOS cannot kill a process, so only a reboot gets rid of the new daemon.
        Shutdown::Reboot { reset: ResetKind::Hard, force: true }.carry_out(os);
    }
    verdict
}

/// Deletes the trial's temporary files. Only failing to delete the confirmation is an error, since only that could do
/// harm.
fn clear_scratch(os: &dyn Platform) -> Result<()> {
    for suffix in [".ended", ".log"] {
        let _ = os.delete(&scratch(suffix));
    }
    replace::discard(os, &confirmation()).or_cannot("delete", &confirmation())
}

fn start(os: &dyn Platform, script: &Path) -> Result<()> {
    clear_scratch(os)?;
    // Discard earlier traps, which would be blamed on the new daemon.
    while os.take_trap().is_some() {}
    files::write_scratch(os, script, SCRIPT).or_cannot("write", script)?;
    os.debug_line("[MCPd] upgrade state=trial");
    run_detached(os, &format!("Execute {script}"))
}

/// Starts a command that may outlive this process.
pub(super) fn run_detached(os: &dyn Platform, command: &str) -> Result<()> {
    let line = &text::encode_for_display(&format!("Run >NIL: <NIL: {command}"));
    let output = scratch(".log");
    let launch = CommandLaunch {
        job: 0,
        line,
        input: None,
        output: &output,
        errors: &Path::from_bytes(b"NIL:"),
        drawer: None,
        priority: 0,
        stack: 65_536,
        pid: Arc::default(),
    };
    os.start_command(launch).or_cannot("run a command with its output in", &output)
}

/// The new daemon's return code, once it has ended.
fn return_code(os: &dyn Platform) -> Option<String> {
    let content = files::read_whole(os, &scratch(".ended"), 64).ok()?;
    Some(text::decode(content.strip_suffix(b"\n")?))
}

/// Waits until the host confirms the new daemon. The error says why it did not.
fn await_verdict(os: &dyn Platform, events: &mut dyn EventLoop, trial_ms: u64) -> Result<(), String> {
    let deadline_ms = os.uptime_ms() + trial_ms;
    while os.uptime_ms() < deadline_ms {
        if events.wait(&mut [], Some(POLL_MS)).stop {
            return Err("the old one was sent CTRL-C during the trial".into());
        } else if os.examine(&confirmation()).is_ok() {
            return Ok(());
        } else if let Some(code) = return_code(os) {
            return Err(format!("the new one ended with return code {code}"));
        } else if os.take_trap().is_some() {
            // It has inherited our crash hook.
            return Err("the new one crashed".into());
        }
    }
    Err(format!("the new one was not confirmed within {} s", trial_ms / 1000))
}

/// Asks the new daemon to stop, and returns whether it has ended.
fn stop(os: &dyn Platform, events: &mut dyn EventLoop) -> bool {
    for _ in 0..STOP_ATTEMPTS {
        let until_ms = os.uptime_ms() + STOP_INTERVAL_MS;
        while os.uptime_ms() < until_ms {
            if return_code(os).is_some() {
                return true;
            }
            events.wait(&mut [], Some(POLL_MS));
        }
        os.announce(DaemonSignal::Stop);
    }
    false
}

/// Whether a task of a priority above 0 is always ready to run.
///
/// A daemon that spins has the hub's priority, and leaves no time for the watchdog or the TCP/IP stack.
fn is_starved(os: &dyn Platform) -> bool {
    let is_busy = |task: &ExecNode| {
        task.priority > 0 && matches!(task.details, NodeDetails::Task { state: TaskState::READY, .. })
    };
    let sample = || {
        os.pause();
        os.exec_list(ExecList::Tasks, MAX_TASKS).iter().filter(|task| is_busy(task)).map(|task| task.address).collect()
    };
    let mut suspects: Vec<u32> = sample();
    for _ in 0..STARVATION_SAMPLES {
        let busy: Vec<u32> = sample();
        suspects.retain(|task| busy.contains(task));
    }
    !suspects.is_empty()
}

/// Whether another program holds a TCP port.
pub(super) fn is_port_taken(events: &mut dyn EventLoop, port: u16) -> bool {
    if !events.open_stack() {
        return false;
    }
    let listened = events.listen(port);
    if let Ok((listener, _)) = listened {
        events.close(listener);
    }
    events.close_stack();
    matches!(listened, Err(NetError::AddressInUse))
}

/// Installs the staged file, and keeps the old one as the previous daemon.
///
/// If the power fails between the renames, the watchdog puts the old file back.
fn commit(os: &dyn Platform) -> Result<()> {
    let [installed, staged] = [INSTALLED, STAGED].map(|path| Path::from_bytes(path.as_bytes()));
    let previous = previous();
    replace::discard(os, &previous).or_cannot("delete", &previous)?;
    UpgradeRecord::load(os)?.save(os, None, None)?;
    mark_untried(os)?;
    os.rename(&installed, &previous).or_cannot("rename", &installed)?;
    if let Err(error) = os.rename(&staged, &installed) {
        let _ = os.rename(&previous, &installed);
        return Err(error.while_trying("rename", &staged));
    }
    // A failed flush is harmless, since it leaves either the old or the new daemon, and both work.
    let _ = files::flush(os, &installed);
    Ok(())
}
