//! `MCPd --take-over`: replaces the daemon of MCP-AmigaOS4, here called the original.
//!
//! The staged daemon stops the original, and then runs a second copy of itself on trial. Until the host has confirmed
//! that, the original's files stay as they were, and a failure starts it again.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::messages::exec::Signal;
use protocol::messages::proto::Role;
use protocol::messages::upgrade::{INSTALLED, MARK, ORIGINAL, TAKEOVER_FAILURE, TAKEOVER_KEY, TRIAL_SECONDS};
use protocol::{Error, ErrorCode, Result, SecretKey};

use super::{UpgradeRecord, trial};
use crate::base::limits;
use crate::base::path::Path;
use crate::base::places::config_drawer;
use crate::lifecycle::setup;
use crate::platform::{Console, NodeDetails, Platform};
use crate::runtime::config::keys::KeyStore;
use crate::runtime::config::settings::DaemonSettings;
use crate::runtime::event_loop::EventLoop;
use crate::runtime::files::{self, replace};

/// Time for the original to answer the call that started us.
const REPLY_MS: u64 = 1000;
const POLL_MS: u64 = 250;
/// How long the host waits for the original to stop. If it takes longer, there is no trial and it is only restarted.
const STOPPING_MS: u64 = 60_000;
/// How long we wait for the original to stop, in order to restart it.
const MAX_STOPPING_MS: u64 = 600_000;
/// The names of the original's helper processes. They run its code, but it neither stops them nor waits for them.
const HELPERS: [&[u8]; 2] = [b"MCPd Client", b"MCPd Discovery"];
const HELPERS_STOPPING_MS: u64 = 20_000;
const WATCHDOG: &str = "Execute SYS:System/MCPd/MCPd-Watchdog";

fn path(text: &str) -> Path {
    Path::from_bytes(text.as_bytes())
}

/// The running daemon of MCP-AmigaOS4.
struct OriginalDaemon {
    pid: u32,
    port: u16,
    executable: Vec<u8>,
}

/// Takes over from the original. `seconds` is the length of the trial, or `check` to only test whether that is
/// possible.
pub fn run(
    os: &dyn Platform,
    events: &mut dyn EventLoop,
    console: &dyn Console,
    seconds: &str,
    key: Option<&str>,
) -> Result<()> {
    if seconds.eq_ignore_ascii_case("check") {
        return find_original(os, events).map(drop);
    }
    let seconds = seconds.parse().ok().filter(|seconds| TRIAL_SECONDS.contains(seconds));
    let (Some(seconds), Some(key)) = (seconds, key) else {
        return Err(Error::invalid("take-over", "--take-over is used only by `amiga-fleet-mcp upgrade`")
            .hint("Run that on the PC, or MCPd-Install here"));
    };
    let outcome = take_over(os, events, console, 1000 * seconds, &key.parse()?);
    if let Err(error) = &outcome {
        os.debug_line(&format!("[MCPd] takeover state=failed reason={:?}", error.message));
        let _ = files::write_scratch(os, &path(TAKEOVER_FAILURE), format!("{}\n", error.message).as_bytes());
    }
    outcome
}

/// Finds the original's process, and checks that nothing stands in the way of a takeover.
fn find_original(os: &dyn Platform, events: &mut dyn EventLoop) -> Result<OriginalDaemon> {
    let cannot = |problem: String, hint: &str| Err(Error::new(ErrorCode::NOT_CAPABLE, problem).hint(hint));
    let by_hand = "Run MCPd-Install from the release archive on the Amiga, and restart it";
    let executable = files::read_whole(os, &path(INSTALLED), setup::MAX_DAEMON_BYTES)?;
    if memchr::memmem::find(&executable, MARK).is_some() {
        return cannot(format!("{INSTALLED} is ours already"), "Pair it with MCPd --pair, and restart the Amiga");
    }
    setup::check_start_scripts(os)?;
    KeyStore::load(os)?;
    let port = DaemonSettings::load(os)?.port;
    if !trial::is_port_taken(events, port) {
        let hint = "Store the port that it listens on, with SYS:System/MCPd/MCPd.new --port N --save";
        return cannot(format!("The running daemon is not on port {port}, where the new one would be"), hint);
    }

    // Its helpers have names such as "MCPd Client".
    let processes = os.processes(limits::LIST_NODES);
    let is_helper = |pid: &u32| {
        let mut named = processes.iter().filter(|process| process.name.starts_with(b"MCPd "));
        named.any(|process| matches!(process.details, NodeDetails::Task { pid: Some(own), .. } if own == *pid))
    };
    match os.shells_running(b"MCPd").into_iter().filter(|pid| !is_helper(pid)).collect::<Vec<_>>()[..] {
        [pid] => Ok(OriginalDaemon { pid, port, executable }),
        ref shells => cannot(format!("{} shells run a command called MCPd, not just one", shells.len()), by_hand),
    }
}

fn take_over(
    os: &dyn Platform,
    events: &mut dyn EventLoop,
    console: &dyn Console,
    trial_ms: u64,
    key: &SecretKey,
) -> Result<()> {
    let original = find_original(os, events)?;
    files::make_drawers(os, &config_drawer())?;
    replace::with_bytes(os, &path(ORIGINAL), &original.executable)?;
    UpgradeRecord::load(os)?.save(os, Some(0), Some("the machine restarted during the trial"))?;
    let mut store = KeyStore::load(os)?;
    store.add(Some(TAKEOVER_KEY), Role::FULL, key)?;
    store.save(os)?;

    events.wait(&mut [], Some(REPLY_MS));
    // Everything that the original has started, this process included, would otherwise call its crash hook after that
    // has been unloaded.
    os.remove_crash_hooks(original.pid);
    if !stop_helpers(os, events) {
        let _ = revoke_key(os);
        let problem = "a client of the original is busy. Close its other clients, or restart the Amiga, and try again";
        let _ = UpgradeRecord::load(os).and_then(|record| record.save(os, None, Some(problem)));
        return Err(Error::new(ErrorCode::FAILED, problem));
    }

    let stopped_after_ms = stop(os, events, &original);
    let verdict = match stopped_after_ms {
        Some(after_ms) if after_ms <= STOPPING_MS => trial::run(os, events, original.port, trial_ms),
        _ => Err(format!("the original did not stop within {} s", STOPPING_MS / 1000)),
    };
    if let Err(problem) = verdict {
        let _ = revoke_key(os);
        if stopped_after_ms.is_some() {
            trial::run_detached(os, &start_command(os, original.port))?;
        }
        return Err(Error::new(ErrorCode::FAILED, problem));
    }

    let installed = setup::install(os, console, INSTALLED, None).and_then(|()| super::mark_untried(os));
    trial::run_detached(os, if installed.is_ok() { WATCHDOG } else { INSTALLED })?;
    installed
}

/// Revokes the takeover's temporary key, which has crossed the network unencrypted. Fails if there is none.
pub fn revoke_key(os: &dyn Platform) -> Result<()> {
    let mut store = KeyStore::load(os)?;
    store.revoke(TAKEOVER_KEY).and_then(|()| store.save(os))
}

/// Stops the original's helpers, and returns whether they have all ended.
///
/// They must end first: once the original has exited, any signal or datagram crashes them.
fn stop_helpers(os: &dyn Platform, events: &mut dyn EventLoop) -> bool {
    let deadline_ms = os.uptime_ms() + HELPERS_STOPPING_MS;
    while os.uptime_ms() < deadline_ms {
        let mut helpers = os.processes(limits::LIST_NODES);
        helpers.retain(|process| HELPERS.contains(&&process.name[..]));
        if helpers.is_empty() {
            return true;
        }
        for helper in helpers {
            if let NodeDetails::Task { pid: Some(pid), .. } = helper.details {
                os.send_break(pid, Signal::C);
            }
        }
        events.wait(&mut [], Some(POLL_MS));
    }
    false
}

/// Stops the original. Returns how many milliseconds it took to free its port, or `None` if it never did.
fn stop(os: &dyn Platform, events: &mut dyn EventLoop, original: &OriginalDaemon) -> Option<u64> {
    // CTRL-D ends its watchdog, whose shell it runs in.
    for signal in [Signal::D, Signal::C] {
        os.send_break(original.pid, signal);
    }
    let started_ms = os.uptime_ms();
    while os.uptime_ms() < started_ms + MAX_STOPPING_MS {
        events.wait(&mut [], Some(POLL_MS));
        if !trial::is_port_taken(events, original.port) {
            return Some(os.uptime_ms() - started_ms);
        }
    }
    None
}

/// The command that starts the original as the boot would.
fn start_command(os: &dyn Platform, port: u16) -> String {
    match port {
        _ if setup::starts_watchdog(os) => WATCHDOG.into(),
        protocol::DEFAULT_PORT => INSTALLED.to_string(),
        other => format!("{INSTALLED} --port {other}"),
    }
}
