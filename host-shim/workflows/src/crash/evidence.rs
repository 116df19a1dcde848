//! Gathers a machine's crash reports from its daemon and its serial log, and saves them before a restart erases them.

use std::time::Duration;

use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::objects::from_object;
use fleet_client::tool::{Tool, ToolContext};
use fleet_machines::daemon::{self, DaemonProbe};
use fleet_machines::{gdb, qemu, serial};
use protocol::json::Object;
use protocol::messages::debug::{Crash, GetCrashes};
use protocol::messages::exec::Job;
use protocol::messages::sys::{GetDebugRing, GetUptime, Uptime};
use protocol::{Error, ErrorCode, Method, Result};
use tokio::time::{Instant, timeout};

use super::log;
use super::report::{CrashDetails, merge_reports};
use super::sources::DebugSources;
use super::store::{Age, CrashStore, LogTails};

/// How many bytes at the end of the serial log are searched for crashes.
const SERIAL_SEARCH_BYTES: u64 = 4 << 20;
/// How many lines of the kernel's debug buffer are fetched.
const RING_LINES: u32 = 10_000;
/// The most lines of either log that are kept with a report.
pub const TAIL_LINES: usize = 200;
/// The most characters that are kept of each such line.
const MAX_LINE_CHARS: usize = 300;
/// The timeout for the first call, which only checks that the daemon is alive.
const LIVENESS_TIMEOUT: Duration = Duration::from_secs(3);
/// The timeout for each later call. It is long because one of them reads the symbols of the crashed programs.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The crash reports and logs that could be gathered from one machine.
#[derive(Default)]
pub struct CrashEvidence {
    /// The crashes since the machine last booted, oldest first.
    pub recent: Vec<CrashDetails>,
    /// The crashes of earlier boots, from the serial log.
    pub earlier: Vec<CrashDetails>,
    pub debug_ring: Vec<String>,
    pub serial_tail: Vec<String>,
    pub daemon_answered: bool,
    /// What could not be fetched or saved, and why.
    pub notes: Vec<String>,
}

/// The last lines that are not blank, shortened and without control characters.
fn tail<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> Vec<String> {
    let shown = |line: &str| line.chars().filter(|c| !c.is_control() || *c == '\t').take(MAX_LINE_CHARS).collect();
    let mut lines: Vec<String> =
        lines.rev().filter(|line| !line.trim().is_empty()).take(TAIL_LINES).map(shown).collect();
    lines.reverse();
    lines
}

/// The end of the serial log, and how long ago it last grew.
fn serial_log(fleet: &Fleet, target: &FleetTarget) -> Option<(String, Duration)> {
    let from_qemu = || {
        let log = qemu::serial_log(fleet, target)?;
        Some((log.tail(SERIAL_SEARCH_BYTES).ok()?.bytes, log.last_growth()?))
    };
    let (bytes, last_growth) =
        from_qemu().or_else(|| serial::recent_output(fleet, target, SERIAL_SEARCH_BYTES as usize))?;
    Some((serial::text_of(&bytes), last_growth.elapsed().unwrap_or_default()))
}

/// Calls the daemon, with a timeout.
async fn ask<M: Method>(target: &FleetTarget, request: &M, watcher: &Watcher) -> Result<M::Reply> {
    let answer = timeout(CALL_TIMEOUT, async { target.link().await?.call(request, watcher).await }).await;
    answer.unwrap_or_else(|_| Err(Error::new(ErrorCode::TIMEOUT, format!("No answer in {} s", CALL_TIMEOUT.as_secs()))))
}

/// Fetches the machine's uptime, if its daemon answers.
///
/// The first check uses a connection of its own, so that a frozen machine does not leave the target's link waiting.
async fn uptime(fleet: &Fleet, target: &FleetTarget, watcher: &Watcher) -> Result<Uptime> {
    gdb::require_running(fleet, target).await?;
    match daemon::ask(target, Instant::now() + LIVENESS_TIMEOUT).await {
        DaemonProbe::Reply(_) => ask(target, &GetUptime {}, watcher).await,
        DaemonProbe::Failed(error) | DaemonProbe::NoRelay(error) => Err(error),
        _ => Err(Error::new(ErrorCode::UNREACHABLE, "fleet_target_status says why")),
    }
}

impl CrashEvidence {
    /// Gathers the evidence. A source that fails gets a note, and the others are still read.
    pub async fn gather(fleet: &Fleet, target: &FleetTarget, watcher: &Watcher) -> Self {
        let mut evidence = Self::default();
        let uptime = uptime(fleet, target, watcher).await;
        let uptime = evidence.or_note("The daemon does not answer", uptime);
        let uptime = uptime.map(|uptime| Duration::from_millis(uptime.seconds.0));
        evidence.daemon_answered = uptime.is_some();
        let from_daemon =
            if evidence.daemon_answered { evidence.ask_daemon(target, watcher).await } else { Vec::new() };

        let (text, age) = serial_log(fleet, target).unwrap_or_default();
        let predates_boot = uptime.is_some_and(|uptime| uptime < age);
        let (before_boot, since_boot) = if predates_boot { (text.as_str(), "") } else { log::split_at_boot(&text) };
        evidence.serial_tail = tail(text.split(['\n', '\r']));
        evidence.earlier = merge_reports(log::parse(before_boot));
        evidence.recent = merge_reports(log::parse(since_boot).into_iter().chain(from_daemon));
        evidence
    }

    /// Returns the crashes in the kernel's debug buffer, followed by those that the daemon recorded itself.
    ///
    /// That keeps them in order: the buffer lacks only those that happened after it was full.
    async fn ask_daemon(&mut self, target: &FleetTarget, watcher: &Watcher) -> Vec<CrashDetails> {
        let crashes = ask(target, &GetCrashes {}, watcher).await;
        let crashes = self.or_note("The daemon's own reports are missing", crashes).unwrap_or_default().crashes;
        let ring = GetDebugRing { max_lines: RING_LINES, ..GetDebugRing::default() };
        let ring = self.or_note("The debug buffer is missing", ask(target, &ring, watcher).await);
        let ring = ring.unwrap_or_default();
        self.notes.extend(ring.note);
        self.debug_ring = tail(ring.lines.iter().map(String::as_str));
        let own = crashes.iter().map(|past| CrashDetails {
            code: past.code.clone(),
            ..CrashDetails::from_daemon(&past.crash.0, &past.symbols)
        });
        log::parse(&ring.lines.join("\n")).into_iter().chain(own).collect()
    }

    /// Returns the value, or adds a note that gives `what` and the error.
    fn or_note<T>(&mut self, what: &str, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome {
            self.notes.push(format!("{what}: {}.", error.message.trim_end_matches('.')));
        }
        outcome.ok()
    }

    /// Saves the reports, and merges into each what the store already had of the same crash.
    pub fn save(&mut self, store: &CrashStore) {
        let earlier = store.save(&mut self.earlier, Age::Earlier, LogTails::default());
        let logs = LogTails { debug_ring: &self.debug_ring, serial: &self.serial_tail };
        let recent = store.save(&mut self.recent, Age::ThisBoot, logs);
        if let Err(error) = recent.and(earlier) {
            self.notes.push(format!("The reports were not saved: {error}. Check archive_root in the config."));
        }
    }
}

/// Returns the crash of the job itself, or else of a program that it started with `Run`.
pub async fn crash_of(link: &DaemonLink, job: &Job, watcher: &Watcher) -> Option<Crash> {
    if job.crash.is_some() {
        return job.crash.clone();
    }
    let crashes = link.call(&GetCrashes {}, watcher).await.ok()?.crashes;
    crashes.into_iter().map(|past| past.crash.0).find(|crash| crash.job_id == Some(job.job_id))
}

/// Gathers the machine's crash reports and saves them on this computer.
pub async fn keep_crash_reports(fleet: &Fleet, target: &FleetTarget) {
    CrashEvidence::gather(fleet, target, &Watcher::default()).await.save(&CrashStore::of(fleet, target));
}

/// Saves the machine's crash reports, if the tool is about to restart it.
pub async fn before_call(tool: &Tool, call: ToolContext<'_>) {
    if let Ok(target) = call.target()
        && tool.traits.restarts
    {
        call.watcher.cancel.run_until_cancelled(keep_crash_reports(call.fleet, target)).await;
    }
}

/// Saves the crash in a reply about a job, if there is one, since the machine may go down before it is asked again.
pub fn keep_crash_in(result: &Object, call: ToolContext<'_>) {
    let crash = result.get("crash").and_then(|crash| from_object::<Crash>(crash.as_object()?).ok());
    if let Some(crash) = crash
        && let Ok(target) = call.target()
    {
        let mut report = CrashDetails::from_daemon(&crash, &[]);
        DebugSources::default().explain(&mut report);
        // An error is ignored: the same reply goes to the archive, which reports it if its folder cannot be written.
        let _ = CrashStore::of(call.fleet, target).save(&mut [report], Age::Earlier, LogTails::default());
    }
}
