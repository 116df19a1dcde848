//! The `exec` methods over the legacy wire.
//!
//! A daemon before 2.0 has no jobs, and a command blocks its connection, so this host tracks the job itself.
//! Later daemons delete the output of a command that ends within its call, so this host stores that output.

use std::time::{Duration, Instant};

use mcpd_core::jobs::JobIds;
use mcpd_core::limits;
use protocol::messages::exec::{GetOutput, GetStatus, JobState, Jobs, Kill, Killed, Output, Ran, Run, Status, Stop};
use protocol::shell::push_word;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::exchange::Exchange;
use super::files::parse_path;
use super::kept_jobs::KeptJob;
use super::mutex::locked;
use super::replies;

/// How long the daemon itself waits for a command. After that it is polled, and holds no connection.
const FIRST_WAIT_MS: u64 = 500;
const FIRST_POLL_PAUSE: Duration = Duration::from_millis(20);
const MAX_POLL_PAUSE: Duration = Duration::from_millis(500);
/// How many jobs this host remembers, which is the size of the daemon's own job table.
const MAX_KEPT_JOBS: usize = 32;

fn check_max_bytes(max_bytes: u32) -> Result<()> {
    if max_bytes > limits::OUTPUT_PER_CALL {
        return Err(Error::invalid("max_bytes", format!("`max_bytes` must be from 0 to {}", limits::OUTPUT_PER_CALL)));
    }
    Ok(())
}

/// The parameters of `exec.cmd`. Arguments are quoted here, since the original daemon leaves `;`, `<` and `>` unquoted.
fn parameters_of(request: &Run) -> Result<Value> {
    let mut line = request.command.trim().replace("\r\n", "\n");
    if line.is_empty() {
        return Err(Error::invalid("command", "The command is empty").hint("Give an AmigaDOS command, such as Version"));
    }
    for argument in request.args.iter().flatten() {
        line.push(' ');
        push_word(&mut line, argument)?;
    }
    // Only a check that the line can be encoded for the Amiga.
    mcpd_core::text::encode_c("command", &line)?;
    let mut parameters = json!({"command": line});
    if let Some(cwd) = request.cwd.as_deref().filter(|cwd| !cwd.is_empty()) {
        parameters["cwd"] = parse_path("cwd", cwd)?.to_string().into();
    }
    if let Some(priority) = request.priority {
        parameters["priority"] = priority.into();
    }
    Ok(parameters)
}

impl Exchange<'_> {
    /// Remembers a job. If the list is full, the oldest job that has ended is dropped.
    ///
    /// Without an id the job gets a random one, so that an id from an earlier host process is unlikely to match it.
    fn keep(&self, id: Option<u32>, command: &Value, outcome: watch::Receiver<Option<Result<Ran>>>) -> KeptJob {
        let mut kept = locked(self.kept_jobs);
        let mut own_ids = JobIds::new(getrandom::u32().unwrap_or_else(|_| std::process::id()));
        let id = id.unwrap_or_else(|| own_ids.allocate(|id| kept.iter().any(|other| other.id == id)));
        kept.retain(|other| other.id != id);
        if kept.len() >= MAX_KEPT_JOBS
            && let Some(oldest) = kept.iter().position(|job| !job.is_running())
        {
            kept.remove(oldest);
        }
        let command = mcpd_core::config::keys::redact(command.as_str().unwrap_or_default());
        let job = KeptJob { id, command, started: Instant::now(), outcome };
        kept.push_back(job.clone());
        job
    }

    /// Looks up a job that this host remembers.
    pub(super) fn kept(&self, id: u32) -> Result<KeptJob> {
        locked(self.kept_jobs).iter().find(|kept| kept.id == id).cloned().ok_or_else(|| {
            Error::new(ErrorCode::NOT_FOUND, format!("There is no job {id}"))
                .about(format!("job {id}"))
                .hint("MCP-AmigaOS4 before 2.0 has no jobs, so only the host process that started a command knows it")
        })
    }

    /// Starts a command, waits up to its `timeout_s`, and returns its state and the start of its output.
    pub async fn cmd(&self, request: Run) -> Result<Ran> {
        check_max_bytes(request.max_bytes)?;
        protocol::messages::exec::check_time_limit(request.time_limit_s)?;
        let first_wait = match request.time_limit_s {
            Some(limit) => Millis(limit.0.min(request.timeout_s.0)),
            None => request.timeout_s,
        };
        let parameters = parameters_of(&request)?;

        let started = Instant::now();
        let (job_id, ended) = match self.daemon.has_jobs() {
            true => self.start_job(parameters, first_wait).await?,
            false => (self.start_blocking(parameters).await?, None),
        };

        let wait_s = Millis(request.timeout_s.0.saturating_sub(started.elapsed().as_millis() as u64));
        let read = async {
            if let Some(kept) = ended {
                return kept.output(0, request.max_bytes);
            }
            if let Some(limit) = request.time_limit_s {
                self.enforce_time_limit(job_id, started, limit).await?;
            }
            self.await_end(job_id, wait_s).await?;
            self.output(GetOutput { job_id, offset: 0, max_bytes: request.max_bytes }).await
        };
        let range = match read.await {
            Ok(range) => range,
            Err(error) if error.code == ErrorCode::CANCELLED && self.daemon.has_jobs() => {
                self.stop(Stop { job_id, wait_s: Millis(0) }).await?;
                return Err(error.hint(format!("Job {job_id} was told to stop; exec_status says whether it has")));
            }
            // The command has run, so this must not look as if nothing was done.
            Err(error) if self.daemon.has_jobs() => {
                return Err(Error::may_have_run(&format!(
                    "it started as job {job_id}, but following that job failed: {}",
                    error.message
                )));
            }
            Err(error) => return Err(error),
        };
        let truncated = range.job.0.output_limit_reached || u64::from(range.bytes) < range.total_bytes;
        Ok(Ran { job: range.job, output: range.output, truncated, output_bytes: range.total_bytes, ..Ran::default() })
    }

    /// Starts a command on a daemon that has jobs. Returns its id, and the job itself if it has ended already.
    async fn start_job(&self, mut parameters: Value, timeout: Millis) -> Result<(u32, Option<KeptJob>)> {
        parameters["timeout_ms"] = timeout.0.clamp(1, FIRST_WAIT_MS).into();
        parameters["return_running"] = true.into();
        let ran: Ran = self.ask_for("exec.cmd", parameters.clone()).await?;
        let id = ran.job.0.job_id;
        // Forget any earlier job that had this id.
        locked(self.kept_jobs).retain(|kept| kept.id != id);
        locked(self.late_jobs).retain(|late| *late != id);
        if ran.job.0.state == JobState::RUNNING {
            return Ok((id, None));
        }
        let (_, outcome) = watch::channel(Some(Ok(ran)));
        Ok((id, Some(self.keep(Some(id), &parameters["command"], outcome))))
    }

    /// Starts a command on a daemon without jobs, and returns an id made up here. A background task awaits the reply.
    async fn start_blocking(&self, parameters: Value) -> Result<u32> {
        let mut lease = self.cancellable(self.pool.lease_for_long()).await?;
        let (sender, outcome) = watch::channel(None);
        let severed = self.pool.severed();
        // Send here and not in the task, since a host that makes a single call may exit once this returns.
        let sent = lease.send("exec.cmd", &parameters).await?;
        tokio::spawn(async move {
            let result = severed.run_until_cancelled(lease.await_reply("exec.cmd", Some(sent))).await;
            let ran = result.unwrap_or_else(|| Err(Error::may_have_run("the machine has gone"))).map(|mut result| {
                result["state"] = "exited".into();
                result["elapsed_ms"] = (sent.elapsed().as_millis() as u64).into();
                let ran: Ran = replies::typed(&result);
                // The daemon always sets `truncated`, so judge by the length instead.
                Ran { truncated: ran.output.chars().count() >= limits::OUTPUT_PER_CALL as usize, ..ran }
            });
            sender.send_replace(Some(ran));
        });
        Ok(self.keep(None, &parameters["command"], outcome).id)
    }

    /// Waits until the job has ended or `wait` is over. Running out of time is not an error.
    async fn await_end(&self, job_id: u32, wait: Millis) -> Result<()> {
        let waiting = async {
            if let Ok(mut kept) = self.kept(job_id) {
                let _ = kept.outcome.wait_for(Option::is_some).await;
                return Ok(());
            }
            let mut pause = FIRST_POLL_PAUSE;
            while self.daemon.has_jobs()
                && self.ask("exec.status", json!({"job_id": job_id})).await?["state"] == "running"
            {
                sleep(pause).await;
                pause = MAX_POLL_PAUSE.min(pause * 2);
            }
            Ok(())
        };
        match wait.0 {
            0 => Ok(()),
            ms => self.cancellable(async { timeout(Duration::from_millis(ms), waiting).await.unwrap_or(Ok(())) }).await,
        }
    }

    pub async fn status(&self, GetStatus { job_id, wait_s }: GetStatus) -> Result<Status> {
        self.await_end(job_id, wait_s).await?;
        let mut status = self.current_status(job_id).await?;
        self.mark_if_late(&mut status.job.0);
        Ok(status)
    }

    async fn current_status(&self, job_id: u32) -> Result<Status> {
        if !self.daemon.has_jobs() {
            return self.kept(job_id)?.status();
        }
        let status: Status = self.ask_for("exec.status", json!({"job_id": job_id})).await?;
        Ok(Status { output_available: status.output_available || self.kept(job_id).is_ok(), ..status })
    }

    pub async fn output(&self, request: GetOutput) -> Result<Output> {
        let mut range = self.read_output(request).await?;
        self.mark_if_late(&mut range.job.0);
        Ok(range)
    }

    async fn read_output(&self, GetOutput { job_id, offset, max_bytes }: GetOutput) -> Result<Output> {
        check_max_bytes(max_bytes)?;
        if !self.daemon.has_jobs() {
            return self.kept(job_id)?.output(offset, max_bytes);
        }
        let request = json!({"job_id": job_id, "offset": offset, "max_bytes": max_bytes.max(1)});
        match (self.ask_for::<Output>("exec.output", request).await, self.kept(job_id)) {
            // One byte was asked for in place of none, so drop it.
            (Ok(range), _) if max_bytes == 0 => {
                Ok(Output { output: String::new(), bytes: 0, eof: range.eof && range.bytes == 0, ..range })
            }
            (Ok(range), _) => match range.output.chars().count() as u32 {
                // The daemon cuts the text at the first NUL. Put that back, and end the range after it.
                count if count < range.bytes => {
                    let output = range.output + "\0";
                    let eof = range.eof && count + 1 == range.bytes;
                    Ok(Output { output, bytes: count + 1, eof, ..range })
                }
                _ => Ok(range),
            },
            (Err(_), Ok(kept)) => kept.output(offset, max_bytes),
            (Err(error), Err(_)) => Err(error),
        }
    }

    pub async fn kill(&self, Kill { job_id, signal, wait_s, force }: Kill) -> Result<Killed> {
        let request = json!({"job_id": job_id, "signal": signal.name(), "wait_ms": 0, "force": force});
        let killed: Killed = self.ask_for("exec.kill", request).await?;
        if killed.exited || wait_s.0 == 0 {
            return Ok(killed);
        }
        let job = self.status(GetStatus { job_id, wait_s }).await?.job;
        Ok(Killed { exited: job.0.state == JobState::EXITED, job, ..killed })
    }

    pub async fn jobs(&self) -> Result<Jobs> {
        let mut listed: Jobs = if self.daemon.has_jobs() {
            self.ask_for("exec.list", json!({})).await?
        } else {
            let jobs = locked(self.kept_jobs).iter().rev().filter_map(|kept| kept.status().ok()).collect();
            Jobs { jobs, ..Jobs::default() }
        };
        for status in &mut listed.jobs {
            self.mark_if_late(&mut status.job.0);
        }
        Ok(listed)
    }
}
