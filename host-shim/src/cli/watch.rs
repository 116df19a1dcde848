//! `watch`: `dev_run`, again whenever the build changes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use fleet_workflows::dev::{DevRun, DevRunResult};
use fleet_workflows::mirror::{LocalFile, local_files};
use protocol::messages::dev::{Outcome, Sandboxing};
use protocol::messages::exec::{JobState, Stop, wait_for_limit};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::exit_codes::{CRASHED, INTERRUPTED, NOT_RUN, TIMED_OUT};
use super::job::{millis, report_survivor, seconds};
use super::output::{print, warn};
use super::session::{CliSession, TargetFlag};

/// How often the build is polled. A linker writes for a while, so a change counts only once two polls agree.
const POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct WatchCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// The drawer on the Amiga [default: this build's own in RAM:dev]
    #[arg(long, value_name = "DRAWER")]
    to: Option<String>,
    /// The program or script in the build [default: its only ELF program]
    #[arg(long, value_name = "PATH")]
    program: Option<String>,
    /// An AmigaDOS command line to run instead
    #[arg(long, value_name = "LINE", conflicts_with = "program")]
    command: Option<String>,
    /// Files that are neither sent nor watched; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// A library or device to remove from memory, besides those in the build; may be repeated
    #[arg(long, value_name = "NAME")]
    flush: Vec<String>,
    /// A library or device of the build that may stay in memory; may be repeated
    #[arg(long, value_name = "NAME")]
    may_stay: Vec<String>,
    /// The unstripped program or its folder, if the build is stripped
    #[arg(long, value_name = "PATH")]
    elf: Option<PathBuf>,
    /// Whether to use SandboxVM
    #[arg(long, value_name = "WHEN", default_value = "auto", value_parser = ["auto", "always", "never"])]
    sandbox: String,
    /// The stack size [default: 65536]
    #[arg(long, value_name = "BYTES")]
    stack: Option<u32>,
    /// How long to wait for its end; it then runs on until the next change, or with --once is stopped
    /// [default: 10, with --once 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Run it once, and exit with its return code
    #[arg(long)]
    once: bool,
    /// The build's folder, or a single program
    build: PathBuf,
    /// Its arguments
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl WatchCommand {
    /// Returns the exit code.
    pub async fn run(&self, session: &mut CliSession) -> Result<u8> {
        let mut seen = Some(local_files(&self.build, &self.exclude)?);
        loop {
            let ran = self.deploy_and_run(session).await?;
            let was_interrupted = session.cancel.is_cancelled();
            if self.once && !was_interrupted {
                return Ok(exit_code(ran));
            }
            let mut is_over = was_interrupted;
            if !is_over {
                print("Waiting for a change. Ctrl-C ends this.\n")?;
                tokio::select! {
                    () = self.await_change(&mut seen) => {}
                    () = session.interrupts.next() => is_over = true,
                }
            }
            if let Some(ran) = ran.as_ref().filter(|ran| ran.outcome == Outcome::RUNNING) {
                self.stop(session, ran).await;
            }
            if is_over || session.cancel.is_cancelled() {
                return Ok(INTERRUPTED);
            }
        }
    }

    /// Runs the build once and prints the result. A failed call is shown and gives `None`, since the next build may
    /// fix it.
    async fn deploy_and_run(&self, session: &mut CliSession) -> Result<Option<DevRunResult>> {
        match session.call_tool(&self.machine, &self.request()).await {
            Ok(ran) => {
                self.print_result(&ran)?;
                Ok(Some(ran))
            }
            Err(error) => {
                warn(error);
                Ok(None)
            }
        }
    }

    fn request(&self) -> DevRun {
        let timeout = millis(self.timeout.unwrap_or(Duration::from_secs(if self.once { 60 } else { 10 })));
        let (wait, time_limit) = if self.once { (wait_for_limit(timeout), Some(timeout)) } else { (timeout, None) };
        DevRun {
            local_path: self.build.to_string_lossy().into(),
            remote_path: self.to.clone(),
            program: self.program.clone(),
            command: self.command.clone(),
            args: Some(self.arguments.clone()),
            stack: self.stack,
            exclude: self.exclude.clone(),
            flush: self.flush.clone(),
            may_stay: self.may_stay.clone(),
            sandbox: match self.sandbox.as_str() {
                "always" => Sandboxing::ALWAYS,
                "never" => Sandboxing::NEVER,
                _ => Sandboxing::AUTO,
            },
            elf: self.elf.as_ref().map(|elf| elf.to_string_lossy().into()),
            timeout_s: wait,
            time_limit_s: time_limit,
            ..DevRun::default()
        }
    }

    fn print_result(&self, ran: &DevRunResult) -> Result<()> {
        let place = if ran.sandboxed { " in the sandbox" } else { "" };
        let all = ran.copied_count + ran.unchanged_count;
        print(&format!("Sent {} of {all} files to {}, and ran it{place}.\n", ran.copied_count, ran.remote_path))?;
        print(&ran.output)?;
        if !ran.output.is_empty() && !ran.output.ends_with('\n') {
            print("\n")?;
        }
        if ran.truncated {
            warn(format_args!("The output is cut. exec_output has the rest, for job {}.", ran.job_id));
        }
        print(&match &ran.crash {
            Some(crash) => crash.to_string(),
            None if ran.outcome == Outcome::RUNNING && !self.once => {
                format!("It is still running, as job {}.\n", ran.job_id)
            }
            None => format!("{}\n", ran.summary),
        })?;
        if !ran.removed.is_empty() {
            print(&format!("Removed what the build no longer has: {}.\n", ran.removed.join(", ")))?;
        }
        for note in &ran.notes {
            warn(note);
        }
        Ok(())
    }

    /// Waits until the build's files differ from `seen`, and updates that. A build that is missing or empty, as after
    /// `make clean`, does not count.
    async fn await_change(&self, seen: &mut Option<Vec<LocalFile>>) {
        let mut before = seen.clone();
        loop {
            sleep(POLL_INTERVAL).await;
            let (build, exclude) = (self.build.clone(), self.exclude.clone());
            let now = tokio::task::spawn_blocking(move || local_files(&build, &exclude).ok()).await.ok().flatten();
            if now == before && now != *seen && now.as_ref().is_some_and(|files| !files.is_empty()) {
                *seen = now;
                return;
            }
            before = now;
        }
    }

    async fn stop(&self, session: &mut CliSession, ran: &DevRunResult) {
        if session.cancel.is_cancelled() {
            // The first Ctrl-C must not keep the job from being stopped.
            session.cancel = CancellationToken::new();
        }
        let reply = session.call(&self.machine, &Stop { job_id: ran.job_id, ..Stop::default() }).await;
        if !reply.is_ok_and(|reply| reply.job.0.state != JobState::RUNNING) {
            report_survivor(ran.job_id);
        }
    }
}

fn exit_code(ran: Option<DevRunResult>) -> u8 {
    match ran.map(|ran| (ran.outcome, ran.exit_code)) {
        Some((Outcome::CRASHED, _)) => CRASHED,
        Some((Outcome::RUNNING | Outcome::TIMED_OUT, _)) => TIMED_OUT,
        // The daemon stopped it for printing too much.
        Some((Outcome::FAILED, Some(0))) => NOT_RUN,
        Some((_, Some(code))) => u8::try_from(code).unwrap_or(u8::MAX),
        _ => NOT_RUN,
    }
}
