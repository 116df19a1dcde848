//! The job table: the state of each running or recently finished job, and the limit on their number.

mod crashes;
mod output_limit;
pub(crate) mod own_work;
pub(crate) mod sandboxed;
mod stopping;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering};

use protocol::messages::events::{Action, Change, Details, JobSeen};
use protocol::messages::exec::{self, JobState, Signal, Status};
use protocol::messages::proto::Caller;
use protocol::wire::{Inline, Millis};
use protocol::{Error, ErrorCode, Result};

use self::crashes::Crashed;
use self::own_work::OwnWork;
use self::sandboxed::Sandboxed;
use super::output::JobFiles;
use super::streams::{Interleaving, Sizes};
use super::{JobIds, StopSequence};
use crate::base::path::Path;
use crate::base::{errors, limits, unix_habits};

/// The most characters of a job's command that are kept.
const COMMAND_SHOWN: usize = 200;
/// The most signals that a job's status lists.
const SIGNALS_SHOWN: usize = 16;
/// The most files that are queued for deletion. One stays queued while a program that its job left behind has it open.
const MAX_FILES_TO_DELETE: usize = 256;

/// How and when a job ended.
struct JobEnding {
    at_ms: u64,
    return_code: i32,
    io_error: i32,
    free_memory: u64,
}

/// The state of a job's output files.
#[derive(PartialEq)]
enum OutputState {
    /// Their final size has not been measured yet.
    Growing,
    /// The job has ended, and printed this many bytes.
    Kept(u64),
    /// They were deleted to stay within the limit.
    Deleted,
}

/// Why a job was started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A caller asked for it. Only these jobs produce events.
    Callers,
    /// The daemon runs it as a step of some call.
    Own,
    /// It is a script that the settings name for an event.
    Event,
    /// A local command started it while an event's script was running. Events about it could start that script again,
    /// for ever.
    EventsCommand,
}

/// One job in the table.
struct JobRecord {
    id: u32,
    purpose: Purpose,
    caller: Option<Arc<Caller>>,
    command: String,
    is_command_line: bool,
    /// Advice for a command that looks meant for a Unix shell.
    hint: Option<String>,
    priority: i32,
    /// Its process id, or 0 until the process has first run.
    pid: Arc<AtomicU32>,
    /// The worker that is still starting it.
    starter: Option<usize>,
    started_ms: u64,
    /// The machine's free memory before it started.
    free_memory: u64,
    signals: Vec<Signal>,
    output: OutputState,
    /// How its output and errors are merged into one text.
    order: Interleaving,
    output_limit_reached: bool,
    ending: Option<JobEnding>,
    /// The uptime at which it is to be stopped.
    time_limit_at_ms: Option<u64>,
    time_limit_reached: bool,
    /// The latest attempt to stop it.
    stop: Option<StopSequence>,
    crash: Option<Crashed>,
    sandbox: Option<Sandboxed>,
    own_work: Option<OwnWork>,
}

/// What the table has to know of a job before it starts.
pub struct NewJob {
    /// The command, as it is shown to clients.
    pub command: String,
    /// Whether `command` is a line for the shell, and not just a name.
    pub is_command_line: bool,
    pub purpose: Purpose,
    pub caller: Option<Arc<Caller>>,
    pub priority: i32,
    pub free_memory: u64,
    pub time_limit: Option<Millis>,
}

#[cfg(test)]
impl NewJob {
    fn for_test(time_limit: Option<Millis>) -> Self {
        Self {
            command: "test".into(),
            is_command_line: false,
            purpose: Purpose::Callers,
            caller: None,
            priority: 0,
            free_memory: 0,
            time_limit,
        }
    }
}

/// A place in the table for a job that is about to start.
pub struct Reserved {
    pub id: u32,
    pub pid: Arc<AtomicU32>,
    pub input: Path,
    pub output: Path,
    pub errors: Path,
}

/// A step in a job's life that goes into the log.
pub enum Milestone {
    /// The job was added to the table, with its caller and its command.
    Reserved(Option<Arc<Caller>>, String),
    /// It was removed because it could not be started.
    NotStarted,
    Crashed,
    /// It ended with this return code.
    Ended(i32),
}

/// The job table.
pub struct JobTable {
    pub(in crate::runtime) now_ms: u64,
    /// The worker whose request the hub is running now.
    pub(in crate::runtime) asker: usize,
    /// Whether that worker is running a command from this machine.
    pub(in crate::runtime) asker_is_command: bool,
    /// The uptime at which the daemon started. It is part of each file name, to keep the files apart from another
    /// daemon's.
    run: u64,
    output_limit: u64,
    /// The jobs, oldest first.
    all: Vec<JobRecord>,
    /// How many jobs at the start of `all` are known to have ended. The hub looks for running ones in every turn.
    ended_prefix: usize,
    ids: JobIds,
    /// The latest result of `new_tag`.
    last_tag: u64,
    /// False once the daemon is stopping.
    accepting: bool,
    /// The files that housekeeping should delete.
    litter: Vec<Path>,
    /// Events that have yet to be published.
    pub(in crate::runtime) news: Vec<Details>,
    /// The steps that have yet to be logged, each with its job's id.
    pub(in crate::runtime) milestones: Vec<(u32, Milestone)>,
}

impl JobTable {
    pub fn new(now_ms: u64, output_limit: u64, random: u32) -> Self {
        Self {
            now_ms,
            asker: 0,
            asker_is_command: false,
            run: now_ms,
            output_limit,
            all: Vec::new(),
            ids: JobIds::new(random),
            last_tag: 0,
            ended_prefix: 0,
            accepting: true,
            litter: Vec::new(),
            news: Vec::new(),
            milestones: Vec::new(),
        }
    }

    /// The path of one of a job's temporary files.
    fn file(&self, id: u32, ending: &str) -> Path {
        Path::from_bytes(format!("T:MCPd-{:x}-{id}.{ending}", self.run).as_bytes())
    }

    pub fn files(&self, id: u32) -> JobFiles {
        JobFiles { job: id, output: self.file(id, "out"), errors: self.file(id, "err") }
    }

    /// Appends what the job has printed since the last call to its combined text, and returns the order of all of that
    /// text.
    pub fn interleave(&mut self, id: u32, sizes: Sizes, has_ended: bool) -> Result<Interleaving> {
        let job = self.get(id)?;
        job.order.extend(sizes, has_ended);
        Ok(job.order.clone())
    }

    fn discard_output(&mut self, id: u32) {
        let JobFiles { output, errors, .. } = self.files(id);
        self.delete_later([output, errors]);
    }

    fn get(&mut self, id: u32) -> Result<&mut JobRecord> {
        self.all.iter_mut().find(|job| job.id == id).ok_or_else(|| {
            let hint = format!("exec_list shows the last {} since the daemon started", limits::JOB_RECORDS);
            Error::new(ErrorCode::NOT_FOUND, format!("There is no job {id}")).about(format!("job {id}")).hint(hint)
        })
    }

    /// The jobs that have not ended, including crashed ones.
    fn running(&self) -> impl Iterator<Item = &JobRecord> {
        self.all[self.ended_prefix..].iter().filter(|job| job.ending.is_none())
    }

    /// Lets later searches for running jobs skip the oldest ones that have ended.
    pub(in crate::runtime) fn skip_ended(&mut self) {
        self.ended_prefix += self.all[self.ended_prefix..].iter().take_while(|job| job.ending.is_some()).count();
    }

    pub fn any_running(&self) -> bool {
        self.running().next().is_some()
    }

    /// The jobs that have neither ended nor crashed.
    fn at_work(&self) -> impl Iterator<Item = &JobRecord> {
        self.running().filter(|job| !job.is_crashed())
    }

    pub fn any_at_work(&self) -> bool {
        self.at_work().next().is_some()
    }

    /// Whether a job of this caller's, or an event's script, is running and has not crashed.
    pub(in crate::runtime) fn any_at_work_for(&self, caller: &Caller) -> bool {
        let is_callers = |job: &JobRecord| job.caller.as_ref().is_some_and(|own| own.is_same(caller));
        self.at_work().any(|job| is_callers(job) || job.purpose == Purpose::Event)
    }

    pub fn is_at_work(&self, id: u32) -> bool {
        self.at_work().any(|job| job.id == id)
    }

    /// Whether a job with exactly this command has yet to end.
    pub fn is_running(&self, command: &str) -> bool {
        self.running().any(|job| job.command == command)
    }

    pub fn running_ids(&self) -> Vec<u32> {
        self.running().map(|job| job.id).collect()
    }

    /// Names the running jobs without their arguments, since the text can reach the debug output or a read-only key.
    pub fn describe_running(&self) -> String {
        let describe = |job: &JobRecord| {
            let crashed = if job.is_crashed() { "crashed " } else { "" };
            format!("{crashed}job {} ({})", job.id, crate::runtime::log::program_of(&job.command))
        };
        self.running().map(describe).collect::<Vec<_>>().join(", ")
    }

    pub fn refuse_new(&mut self) {
        self.accepting = false;
    }

    /// The error for a new job while the daemon is stopping. It names the jobs that delay the stop.
    fn refusal_while_stopping(&self) -> Error {
        if !self.any_running() {
            return errors::stopping();
        }
        let hint = if self.any_crashed() {
            "A crashed job never ends. Restart the machine with sys_cold_reboot, or send MCPd another CTRL-C to free \
             its port and start it again"
        } else {
            "It has been told to stop. Wait for that, or send MCPd another CTRL-C to free its port and start it again"
        };
        let message = format!("The daemon is stopping, once {} has ended", self.describe_running());
        Error::new(ErrorCode::BUSY, message).hint(hint)
    }

    /// Adds a job that is about to start. Unless its worker calls `mark_started`, it is removed when that worker's work
    /// ends.
    pub fn reserve(&mut self, job: NewJob) -> Result<Reserved> {
        let NewJob { command, is_command_line, purpose, caller, priority, free_memory, time_limit } = job;
        protocol::messages::exec::check_time_limit(time_limit)?;
        if !self.accepting {
            return Err(self.refusal_while_stopping());
        }
        let is_from_script = self.asker_is_command && self.at_work().any(|job| job.purpose == Purpose::Event);
        let purpose = if is_from_script && purpose == Purpose::Callers { Purpose::EventsCommand } else { purpose };
        self.make_room(purpose)?;

        let id = self.ids.allocate(|id| self.all.iter().any(|job| job.id == id));
        let pid = Arc::new(AtomicU32::new(0));
        self.milestones.push((id, Milestone::Reserved(caller.clone(), command.clone())));
        self.all.push(JobRecord {
            id,
            purpose,
            caller,
            is_command_line,
            hint: None,
            command: command.chars().take(COMMAND_SHOWN).collect(),
            priority,
            pid: pid.clone(),
            starter: Some(self.asker),
            started_ms: self.now_ms,
            free_memory,
            signals: Vec::new(),
            output: OutputState::Growing,
            order: Interleaving::default(),
            output_limit_reached: false,
            ending: None,
            time_limit_at_ms: time_limit.map(|limit| self.now_ms.saturating_add(limit.0)),
            time_limit_reached: false,
            stop: None,
            crash: None,
            own_work: None,
            sandbox: None,
        });
        let JobFiles { output, errors, .. } = self.files(id);
        Ok(Reserved { id, pid, input: self.file(id, "in"), output, errors })
    }

    /// Fails if too many jobs are running or have crashed. If the table is full, it drops the job that ended first.
    fn make_room(&mut self, purpose: Purpose) -> Result<()> {
        let crashed = self.running().count() - self.at_work().count();
        if crashed >= limits::CRASHED_JOBS {
            let message = format!("{} jobs have crashed and still hold their memory", limits::CRASHED_JOBS);
            return Err(Error::new(ErrorCode::BUSY, message).hint("Restart the machine with sys_cold_reboot"));
        }
        if self.at_work().count() >= limits::RUNNING_JOBS {
            let message = format!("{} jobs are running, which is the limit", limits::RUNNING_JOBS);
            // `table_full` invites a retry, but the daemon's own job is a step of a call that cannot simply be retried.
            let full =
                if purpose == Purpose::Own { Error::new(ErrorCode::BUSY, message) } else { Error::table_full(message) };
            return Err(full.hint("See exec_list, and wait for one or use exec_stop"));
        }

        let records = self.all.iter().filter(|job| job.state() != JobState::CRASHED).count();
        if records >= limits::JOB_RECORDS
            && let Some(oldest) = self.first_ended(|_| true)
        {
            self.remove(oldest);
        }
        Ok(())
    }

    pub fn is_event_script(&self, id: u32) -> bool {
        self.all.iter().any(|job| job.id == id && job.purpose == Purpose::Event)
    }

    /// Whether the daemon runs this job as a step of some call, and not because the caller asked for it.
    pub fn is_own_step(&self, id: u32) -> bool {
        self.all.iter().any(|job| job.id == id && job.purpose == Purpose::Own)
    }

    /// Records that a reserved job has started. Calling it again does nothing.
    pub fn mark_started(&mut self, id: u32) {
        let Ok(job) = self.get(id) else { return };
        if job.starter.is_some() {
            job.starter = None;
            self.announce(id, Action::STARTED);
        }
    }

    /// Queues an event about a job, if a caller started it.
    fn announce(&mut self, id: u32, action: Action) {
        let Some(job) = self.all.iter().find(|job| job.id == id && job.purpose == Purpose::Callers) else { return };
        let exit_code = job.ending.as_ref().map(|ending| ending.return_code);
        self.news.push(Details {
            change: Some(Inline(Change { action, name: job.command.clone() })),
            job: Some(Inline(JobSeen { job_id: Some(id), state: job.state(), exit_code })),
            ..Details::default()
        });
    }

    /// Removes the job that this worker reserved and then could not start. Returns whether there was one.
    pub(in crate::runtime) fn drop_unstarted(&mut self, worker: usize) -> bool {
        let Some(unstarted) = self.all.iter().find(|job| job.starter == Some(worker)) else { return false };
        self.remove(unstarted.id);
        true
    }

    /// Removes a job that has ended or never started, and queues its files for deletion.
    pub fn remove(&mut self, id: u32) {
        if self.running().any(|job| job.id == id) {
            self.milestones.push((id, Milestone::NotStarted));
        }
        self.all.retain(|job| job.id != id);
        self.ended_prefix = 0;
        self.delete_later([self.file(id, "in")]);
        self.discard_output(id);
    }

    /// The id of the job that ended first, among those that are `wanted`.
    fn first_ended(&self, wanted: impl Fn(&JobRecord) -> bool) -> Option<u32> {
        let ended =
            self.all.iter().filter(|job| wanted(job)).filter_map(|job| Some((job.ending.as_ref()?.at_ms, job.id)));
        ended.min().map(|(_, id)| id)
    }

    /// Records the end of a job's process. A sandboxed job counts as ended only once its captures have been collected.
    pub(in crate::runtime) fn end(&mut self, id: u32, return_code: i32, io_error: i32, free_memory: u64) {
        let ending = JobEnding { at_ms: self.now_ms, return_code, io_error, free_memory };
        // A job can end before its worker has reported that it started.
        self.mark_started(id);
        if let Ok(job) = self.get(id)
            && let Some(sandbox) = &mut job.sandbox
            && !sandbox.is_collected()
        {
            sandbox.ending = Some(ending);
        } else {
            self.finish(id, ending);
        }
    }

    /// Marks a job as ended, and queues its log entry and its event.
    fn finish(&mut self, id: u32, ending: JobEnding) {
        self.milestones.push((id, Milestone::Ended(ending.return_code)));
        if let Ok(job) = self.get(id) {
            if job.is_command_line {
                job.hint = unix_habits::command_hint(&job.command, ending.return_code);
            }
            job.ending = Some(ending);
        }
        self.announce(id, Action::EXITED);
        self.delete_later([self.file(id, "in")]);
    }

    /// The shared cell that receives the job's process id, or `None` if the job has ended.
    pub fn running_pid(&mut self, id: u32) -> Result<Option<Arc<AtomicU32>>> {
        self.get(id).map(|job| job.ending.is_none().then(|| job.pid.clone()))
    }

    /// Records a signal that was sent to a job, for its status.
    pub fn note_signal(&mut self, id: u32, signal: Signal) {
        if let Ok(job) = self.get(id)
            && job.signals.len() < SIGNALS_SHOWN
        {
            job.signals.push(signal);
        }
    }

    pub fn status(&mut self, id: u32) -> Result<Status> {
        let now_ms = self.now_ms;
        self.get(id).map(|job| job.status(now_ms))
    }

    /// The status of every job, newest first.
    pub fn all(&self) -> Vec<Status> {
        self.all.iter().rev().map(|job| job.status(self.now_ms)).collect()
    }

    /// Queues files for housekeeping to delete. If the queue is full, the oldest are forgotten.
    pub fn delete_later(&mut self, files: impl IntoIterator<Item = Path>) {
        self.litter.extend(files);
        self.litter.drain(..self.litter.len().saturating_sub(MAX_FILES_TO_DELETE));
    }

    pub fn take_files_to_delete(&mut self) -> Vec<Path> {
        core::mem::take(&mut self.litter)
    }

    /// Every file that jobs still have in `T:`.
    pub(in crate::runtime) fn into_files(mut self) -> Vec<Path> {
        let mut files = self.take_files_to_delete();
        files.extend(self.all.iter().map(|job| self.files(job.id)).flat_map(|files| [files.output, files.errors]));
        files
    }
}

impl JobRecord {
    fn state(&self) -> JobState {
        match self.ending {
            Some(_) => JobState::EXITED,
            None if self.is_crashed() => JobState::CRASHED,
            None => JobState::RUNNING,
        }
    }

    fn status(&self, now_ms: u64) -> Status {
        let ending = self.ending.as_ref();
        let until_ms = match (ending, &self.crash) {
            (Some(ending), _) => ending.at_ms,
            (None, Some(crashed)) if self.is_crashed() => crashed.at_ms,
            (None, _) => now_ms,
        };
        Status {
            job: Inline(exec::Job {
                job_id: self.id,
                state: self.state(),
                exit_code: ending.map(|ending| ending.return_code),
                result2: ending.map(|ending| ending.io_error),
                pid: Some(self.pid.load(Ordering::Relaxed)).filter(|pid| *pid != 0),
                priority: self.priority,
                elapsed_ms: until_ms - self.started_ms,
                output_limit_reached: self.output_limit_reached,
                time_limit_reached: self.time_limit_reached,
                hint: self.hint.clone(),
                crash: self.crash.as_ref().map(|crashed| (*crashed.crash).clone()),
                progress: self.own_work.as_ref().and_then(|work| work.progress.clone()),
            }),
            command: self.command.clone(),
            output_available: self.output != OutputState::Deleted,
            mem_free_before: self.free_memory,
            mem_free_after: ending.map(|ending| ending.free_memory),
            signals_sent: self.signals.clone(),
            sandbox: None,
            started_by: self.caller.as_deref().cloned(),
            foreign: false,
        }
    }
}
