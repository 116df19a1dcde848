//! Gathers what a machine can tell of its crashes, and saves it before a restart wipes it out.

use std::time::Duration;

use fleet_client::fleet::{Fleet, Target};
use fleet_client::link::{Link, Watcher};
use fleet_client::objects::from_object;
use fleet_client::tool::{Call, Tool};
use fleet_machines::daemon::{self, Answer};
use fleet_machines::{gdb, qemu, serial};
use protocol::json::Object;
use protocol::messages::debug::{Crash, GetCrashes};
use protocol::messages::exec::Job;
use protocol::messages::sys::{GetDebugRing, GetUptime, Uptime};
use protocol::{Error, ErrorCode, Method, Result};
use tokio::time::{Instant, timeout};

use super::log;
use super::report::{Report, merged};
use super::sources::Sources;
use super::store::{Age, Store};

const SERIAL_SEARCHED: u64 = 4 << 20;
const RING_LINES: u32 = 10_000;
/// The most lines of either log that are kept with a report.
pub const TAIL_LINES: usize = 200;
const LINE_SHOWN: usize = 300;
/// How long a daemon has to show that it is alive.
const SIGN_OF_LIFE: Duration = Duration::from_secs(3);
/// For each later call, of which one reads the symbols of the crashed programs.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Evidence {
    /// Since the machine last started, oldest first.
    pub recent: Vec<Report>,
    /// Before that, from the serial log.
    pub earlier: Vec<Report>,
    pub debug_ring: Vec<String>,
    pub serial_tail: Vec<String>,
    pub daemon_answered: bool,
    pub notes: Vec<String>,
}

fn tail<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> Vec<String> {
    let shown = |line: &str| line.chars().filter(|it| !it.is_control() || *it == '\t').take(LINE_SHOWN).collect();
    let mut lines: Vec<String> =
        lines.rev().filter(|line| !line.trim().is_empty()).take(TAIL_LINES).map(shown).collect();
    lines.reverse();
    lines
}

/// The end of the serial log, and how long ago it last grew.
fn serial_log(fleet: &Fleet, target: &Target) -> Option<(String, Duration)> {
    let of_guest = || {
        let log = qemu::serial_log(fleet, target)?;
        Some((log.tail(SERIAL_SEARCHED).ok()?.bytes, log.last_growth()?))
    };
    let (bytes, grown) = of_guest().or_else(|| serial::recent_output(fleet, target, SERIAL_SEARCHED as usize))?;
    Some((serial::text_of(&bytes), grown.elapsed().unwrap_or_default()))
}

async fn ask<M: Method>(target: &Target, request: &M, watcher: &Watcher) -> Result<M::Reply> {
    let answer = timeout(PATIENCE, async { target.link().await?.call(request, watcher).await }).await;
    answer.unwrap_or_else(|_| Err(Error::new(ErrorCode::TIMEOUT, format!("No answer in {} s", PATIENCE.as_secs()))))
}

/// The first try has a connection of its own, so that a frozen machine does not leave the target's link waiting.
async fn uptime(fleet: &Fleet, target: &Target, watcher: &Watcher) -> Result<Uptime> {
    gdb::require_running(fleet, target).await?;
    match daemon::ask(target, Instant::now() + SIGN_OF_LIFE).await {
        Answer::Reply(_) => ask(target, &GetUptime {}, watcher).await,
        Answer::Failed(error) | Answer::NoRelay(error) => Err(error),
        _ => Err(Error::new(ErrorCode::UNREACHABLE, "fleet_target_status says why")),
    }
}

impl Evidence {
    /// Whatever fails, the rest is still gathered.
    pub async fn gather(fleet: &Fleet, target: &Target, watcher: &Watcher) -> Self {
        let (mut evidence, mut tellings) = (Self::default(), Vec::new());
        let uptime = uptime(fleet, target, watcher).await;
        let uptime =
            evidence.or_note("The daemon does not answer", uptime).map(|it| Duration::from_millis(it.seconds.0));
        if uptime.is_some() {
            evidence.daemon_answered = true;
            tellings = evidence.ask_daemon(target, watcher).await;
        }
        let (text, age) = serial_log(fleet, target).unwrap_or_default();
        let is_stale = uptime.is_some_and(|uptime| uptime < age);
        let (before, since) = if is_stale { (text.as_str(), "") } else { log::split_at_boot(&text) };
        evidence.serial_tail = tail(text.split(['\n', '\r']));
        evidence.earlier = merged(log::parse(before));
        evidence.recent = merged(log::parse(since).into_iter().chain(tellings));
        evidence
    }

    /// The debug buffer comes first: it has all crashes in order, and what it lacks came after it was full.
    async fn ask_daemon(&mut self, target: &Target, watcher: &Watcher) -> Vec<Report> {
        let crashes = ask(target, &GetCrashes {}, watcher).await;
        let crashes = self.or_note("The daemon's own reports are missing", crashes).unwrap_or_default().crashes;
        let ring = GetDebugRing { max_lines: RING_LINES, ..GetDebugRing::default() };
        let ring = self.or_note("The debug buffer is missing", ask(target, &ring, watcher).await);
        let ring = ring.unwrap_or_default();
        self.notes.extend(ring.note);
        self.debug_ring = tail(ring.lines.iter().map(String::as_str));
        let own = crashes
            .iter()
            .map(|past| Report { code: past.code.clone(), ..Report::of_daemon(&past.crash.0, &past.symbols) });
        log::parse(&ring.lines.join("\n")).into_iter().chain(own).collect()
    }

    fn or_note<T>(&mut self, what: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.notes.push(format!("{what}: {}.", error.message.trim_end_matches('.')))).ok()
    }

    /// Saves the reports, which also gives them what was saved of them before.
    pub fn save(&mut self, store: &Store) {
        let earlier = store.save(&mut self.earlier, Age::Earlier, [&[], &[]]);
        if let Err(error) =
            store.save(&mut self.recent, Age::ThisBoot, [&self.debug_ring, &self.serial_tail]).and(earlier)
        {
            self.notes.push(format!("The reports were not saved: {error}. Check archive_root in the config."));
        }
    }
}

/// The trap of the job itself, or else of a program that it has started with `Run`.
pub async fn crash_of(link: &Link, job: &Job, watcher: &Watcher) -> Option<Crash> {
    if job.crash.is_some() {
        return job.crash.clone();
    }
    let crashes = link.call(&GetCrashes {}, watcher).await.ok()?.crashes;
    crashes.into_iter().map(|past| past.crash.0).find(|crash| crash.job_id == Some(job.job_id))
}

pub async fn keep_crash_reports(fleet: &Fleet, target: &Target) {
    Evidence::gather(fleet, target, &Watcher::default()).await.save(&Store::of(fleet, target));
}

/// Saves the machine's crash reports, if the tool is about to restart it.
pub async fn before_call(tool: &Tool, call: Call<'_>) {
    if let Some(target) = call.target().ok().filter(|_| tool.traits.restarts) {
        call.watcher.cancel.run_until_cancelled(keep_crash_reports(call.fleet, target)).await;
    }
}

/// Saves the crash that a reply about a job has, since the machine may not live to tell it again.
pub fn keep_crash_in(result: &Object, call: Call<'_>) {
    let crash = result.get("crash").and_then(|crash| from_object::<Crash>(crash.as_object()?).ok());
    if let Some((crash, target)) = crash.zip(call.target().ok()) {
        let mut report = Report::of_daemon(&crash, &[]);
        Sources::default().explain(&mut report);
        // The archive has the same reply, and says if its folder cannot be written.
        let _ = Store::of(call.fleet, target).save(&mut [report], Age::Earlier, [&[], &[]]);
    }
}
