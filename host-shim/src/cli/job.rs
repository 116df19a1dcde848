//! `run`: a job on the Amiga that behaves like a command of this computer.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use fleet_client::link::{DaemonLink, Watcher, polling};
use protocol::messages::exec::{GetOutput, GetStatus, Job, JobState, Run, STOP_TIME, Stop, wait_for_limit};
use protocol::wire::Millis;

use super::exit_codes::{BROKEN_PIPE, CRASHED, INTERRUPTED, NOT_RUN, TIMED_OUT};
use super::output::{is_broken_pipe, print, warn};
use super::session::{CliSession, TargetFlag};

const SHORTEST_POLL: Duration = Duration::from_millis(200);
/// A bound against endless input. The daemon has a lower limit, and its error says which.
const LONGEST_INPUT: u64 = 1 << 20;

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// The drawer to run in
    #[arg(long, value_name = "DRAWER")]
    cwd: Option<String>,
    /// Have the daemon stop it after this many seconds [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The stack size [default: 65536]
    #[arg(long, value_name = "BYTES")]
    stack: Option<u32>,
    /// The task priority, from -20 to 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Read standard input to its end first, and give it to the command
    #[arg(long)]
    stdin: bool,
    /// An AmigaDOS command line, and then arguments, each of which is quoted as one word
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
}

/// Parses a flag that is a positive number of seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number above 0")
}

/// A duration in milliseconds, rounded up so that no time limit becomes 0.
pub fn millis(duration: Duration) -> Millis {
    Millis(duration.as_nanos().div_ceil(1_000_000).clamp(1, u32::MAX.into()) as u64)
}

impl RunCommand {
    /// Returns the exit code.
    pub async fn run(&self, session: &mut CliSession) -> u8 {
        self.start_and_follow(session).await.unwrap_or_else(|error| {
            warn(format_args!("{error:#}"));
            if session.cancel.is_cancelled() { INTERRUPTED } else { NOT_RUN }
        })
    }

    async fn start_and_follow(&self, session: &mut CliSession) -> Result<u8> {
        let mut stdin = None;
        if self.stdin {
            tokio::select! {
                input = tokio::task::spawn_blocking(read_input) => stdin = Some(input??),
                () = session.interrupts.next() => return Ok(INTERRUPTED),
            }
        }
        let (command, args) = self.words.split_first().context("There is no command")?;
        let time_limit = self.timeout.map(millis);
        let defaults = Run::default();
        // The call returns at once, and the output is fetched while the job runs.
        let request = Run {
            command: command.clone(),
            args: Some(args.to_vec()),
            cwd: self.cwd.clone(),
            stack: self.stack.unwrap_or(defaults.stack),
            priority: self.priority,
            stdin,
            timeout_s: Millis(0),
            max_bytes: 0,
            time_limit_s: time_limit,
            ..defaults
        };
        let job_id = session.call(&self.machine, &request).await?.job.0.job_id;
        let link = session.fleet.target(self.machine.target.as_deref())?.link().await?;
        let mut job =
            JobFollower { link, job_id, offset: 0, can_print: true, give_up_after: time_limit.map(wait_for_limit) };

        let code = tokio::select! {
            ended = job.follow() => match ended {
                Ok(ended) => return Ok(exit_code(&ended)),
                Err(error) if is_broken_pipe(&error) => BROKEN_PIPE,
                Err(error) => return Err(error.context(format!("Job {job_id} may still run, but cannot be followed"))),
            },
            () = session.cancel.cancelled() => INTERRUPTED,
            () = session.interrupts.next() => INTERRUPTED,
        };
        // We are about to exit, so the job is stopped. Another interrupt gives up waiting for that.
        let stopped = tokio::select! {
            stopped = tokio::time::timeout(Duration::from_millis(STOP_TIME.0), job.stop()) => {
                stopped.ok().and_then(Result::ok)
            }
            () = session.interrupts.next() => None,
        };
        match stopped {
            Some(ended) if ended.state != JobState::RUNNING => report_crash(&ended),
            _ => report_survivor(job_id),
        }
        Ok(code)
    }
}

/// Warns that a job has not ended although it was sent a break.
pub fn report_survivor(job_id: u32) {
    warn(format_args!("Job {job_id} may still run: AmigaOS cannot end a program that ignores a break."));
}

fn read_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_INPUT + 1).read_to_end(&mut bytes).context("Cannot read standard input")?;
    ensure!(bytes.len() as u64 <= LONGEST_INPUT, "The input is too long. Send it with `put`, and redirect it with <.");
    // This is data for a program and no text file: its line ends stay, and so does each byte that is not UTF-8.
    let text =
        String::from_utf8(bytes).unwrap_or_else(|error| encoding_rs::mem::decode_latin1(error.as_bytes()).into());
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Polls a job for its output, and prints it.
struct JobFollower<'a> {
    link: &'a DaemonLink,
    job_id: u32,
    offset: u64,
    /// False once writing to standard output has failed.
    can_print: bool,
    /// A job that is older than this has ignored the breaks at its time limit.
    give_up_after: Option<Millis>,
}

impl JobFollower<'_> {
    /// Prints the output until the job ends, or outlasts its time limit.
    /// It can be dropped and called again without losing any.
    async fn follow(&mut self) -> Result<Job> {
        let (job_id, watcher) = (self.job_id, Watcher::default());
        let mut last_output = Instant::now();
        loop {
            let asked = Instant::now();
            let request = GetOutput { job_id, offset: self.offset, max_bytes: 256 << 10 };
            let range = self.link.call(&request, &watcher).await?;
            let answer_time = asked.elapsed();
            if range.bytes > 0 {
                last_output = Instant::now();
            }
            self.offset += u64::from(range.bytes);
            if self.can_print
                && let Err(error) = print(&range.output)
            {
                self.can_print = false;
                return Err(error);
            }
            if range.eof || self.has_ignored_its_limit(&range.job.0) {
                return Ok(range.job.0);
            }
            if range.bytes == 0 || self.offset >= range.total_bytes {
                // The job's end cuts this wait short.
                let pause = polling::pause(SHORTEST_POLL, last_output.elapsed(), answer_time);
                self.link.call(&GetStatus { job_id, wait_s: Millis(pause.as_millis() as u64) }, &watcher).await?;
            }
        }
    }

    fn has_ignored_its_limit(&self, job: &Job) -> bool {
        job.state == JobState::RUNNING && self.give_up_after.is_some_and(|limit| job.elapsed_ms > limit.0)
    }

    async fn stop(&mut self) -> Result<Job> {
        self.link.call(&Stop { job_id: self.job_id, wait_s: Millis(0) }, &Watcher::default()).await?;
        self.follow().await
    }
}

/// Warns of anything unusual about a job's end, and gives the exit code for it.
fn exit_code(job: &Job) -> u8 {
    report_crash(job);
    if let Some(hint) = &job.hint {
        warn(format_args!("{hint}."));
    }
    if job.output_limit_reached {
        warn("The output is incomplete: the job printed more than the daemon keeps (the setting job_output_mb).");
    }
    if job.time_limit_reached {
        warn("The time is up, so the job was sent a break.");
    }
    if job.state == JobState::RUNNING {
        report_survivor(job.job_id);
    }
    match job.exit_code {
        _ if job.time_limit_reached => TIMED_OUT,
        _ if job.state == JobState::CRASHED => CRASHED,
        Some(0) if job.output_limit_reached => NOT_RUN,
        // Only eight bits reach the shell, and 256 must not become success.
        Some(code) => u8::try_from(code).unwrap_or_else(|_| {
            warn(format_args!("The return code was {code}."));
            u8::MAX
        }),
        None => NOT_RUN,
    }
}

fn report_crash(job: &Job) {
    if job.state != JobState::CRASHED {
        return;
    }
    let trap = job.crash.as_ref().map(|crash| {
        let address = crash.fault_address.map(|address| format!(", address {address:#010x}")).unwrap_or_default();
        format!(": {} trap at {:#010x}{address}", crash.trap.name(), crash.registers.0.pc)
    });
    warn(format_args!(
        "Job {} crashed{}. `amiga-fleet-mcp crash --elf FILE` gives its source line.",
        job.job_id,
        trap.unwrap_or_default()
    ));
}
