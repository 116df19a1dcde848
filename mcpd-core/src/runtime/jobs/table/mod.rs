//! The job table.

mod crashes;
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
use super::{Force, JobIds, StopSequence};
use crate::base::path::Path;
use crate::base::{errors, limits, unix_habits};

const COMMAND_SHOWN: usize = 200;
const SIGNALS_SHOWN: usize = 16;
/// Files that could not be deleted yet, because a program that the job left behind has them open.
const LITTER: usize = 256;

struct Ending {
    at_ms: u64,
    return_code: i32,
    io_error: i32,
    free_memory: u64,
}

#[derive(PartialEq)]
enum Output {
    Growing,
    Kept(u64),
    Deleted,
}

/// Whose job it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Callers,
    /// The daemon's own, which makes no events.
    Own,
    /// An event's script, which makes no further events.
    Event,
    /// Started by a command while such a script ran. Its events could start the script again, for ever.
    EventsCommand,
}

struct Job {
    id: u32,
    purpose: Purpose,
    caller: Option<Arc<Caller>>,
    command: String,
    is_command_line: bool,
    hint: Option<String>,
    priority: i32,
    pid: Arc<AtomicU32>,
    /// The worker that is still starting it.
    starter: Option<usize>,
    started_ms: u64,
    free_memory: u64,
    signals: Vec<Signal>,
    output: Output,
    order: Interleaving,
    output_limit_reached: bool,
    ending: Option<Ending>,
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
    /// As it is shown to clients.
    pub command: String,
    /// Whether that is a line for the shell, and not just a name.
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
        let (command, purpose) = ("test".into(), Purpose::Callers);
        Self { command, is_command_line: false, purpose, caller: None, priority: 0, free_memory: 0, time_limit }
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
    /// With whose it is, and its command.
    Reserved(Option<Arc<Caller>>, String),
    NotStarted,
    Crashed,
    /// With its return code.
    Ended(i32),
}

/// A job whose output has to be measured.
pub struct Unmeasured {
    pub files: JobFiles,
    pub has_ended: bool,
}

pub struct Jobs {
    pub(in crate::runtime) now_ms: u64,
    pub(in crate::runtime) asker: usize,
    /// Whether that worker is running a command from this machine.
    pub(in crate::runtime) asker_is_command: bool,
    /// Keeps this run's files apart from those of another daemon.
    run: u64,
    output_limit: u64,
    /// Oldest first.
    all: Vec<Job>,
    ids: JobIds,
    last_tag: u64,
    accepting: bool,
    litter: Vec<Path>,
    /// Events that have yet to be published.
    pub(in crate::runtime) news: Vec<Details>,
    /// What has yet to be logged, with each job's id.
    pub(in crate::runtime) milestones: Vec<(u32, Milestone)>,
}

impl Jobs {
    pub fn new(now_ms: u64, output_limit: u64, random: u32) -> Self {
        let (all, litter, news, milestones) = Default::default();
        Self {
            now_ms,
            asker: 0,
            asker_is_command: false,
            run: now_ms,
            output_limit,
            all,
            ids: JobIds::new(random),
            last_tag: 0,
            accepting: true,
            litter,
            news,
            milestones,
        }
    }

    fn file(&self, id: u32, ending: &str) -> Path {
        Path::from_bytes(format!("T:MCPd-{:x}-{id}.{ending}", self.run).as_bytes())
    }

    pub fn files(&self, id: u32) -> JobFiles {
        JobFiles { job: id, output: self.file(id, "out"), errors: self.file(id, "err") }
    }

    /// Gives what the job has printed since the last call its place, and returns the order of all of it.
    pub fn interleave(&mut self, id: u32, sizes: Sizes, has_ended: bool) -> Result<Interleaving> {
        let job = self.get(id)?;
        job.order.extend(sizes, has_ended);
        Ok(job.order.clone())
    }

    fn discard_output(&mut self, id: u32) {
        let JobFiles { output, errors, .. } = self.files(id);
        self.add_litter([output, errors]);
    }

    fn get(&mut self, id: u32) -> Result<&mut Job> {
        self.all.iter_mut().find(|job| job.id == id).ok_or_else(|| {
            let hint = format!("exec_list shows the last {} since the daemon started", limits::JOB_RECORDS);
            Error::new(ErrorCode::NOT_FOUND, format!("There is no job {id}")).about(format!("job {id}")).hint(hint)
        })
    }

    fn running(&self) -> impl Iterator<Item = &Job> {
        self.all.iter().filter(|job| job.ending.is_none())
    }

    pub fn any_running(&self) -> bool {
        self.running().next().is_some()
    }

    /// Those that have neither ended nor crashed.
    fn at_work(&self) -> impl Iterator<Item = &Job> {
        self.running().filter(|job| !job.is_crashed())
    }

    pub fn any_at_work(&self) -> bool {
        self.at_work().next().is_some()
    }

    /// Whether this caller has a job at work, or an event has.
    pub(in crate::runtime) fn any_at_work_for(&self, caller: &Caller) -> bool {
        let is_callers = |job: &Job| job.caller.as_ref().is_some_and(|own| own.is_same(caller));
        self.at_work().any(|job| is_callers(job) || job.purpose == Purpose::Event)
    }

    pub fn is_at_work(&self, id: u32) -> bool {
        self.at_work().any(|job| job.id == id)
    }

    pub fn is_running(&self, command: &str) -> bool {
        self.running().any(|job| job.command == command)
    }

    pub fn running_ids(&self) -> Vec<u32> {
        self.running().map(|job| job.id).collect()
    }

    /// Names the running jobs without their arguments, since the text can reach the debug output or a read-only key.
    pub fn describe_running(&self) -> String {
        let describe = |job: &Job| {
            let crashed = if job.is_crashed() { "crashed " } else { "" };
            format!("{crashed}job {} ({})", job.id, crate::runtime::log::program_of(&job.command))
        };
        self.running().map(describe).collect::<Vec<_>>().join(", ")
    }

    pub fn refuse_new(&mut self) {
        self.accepting = false;
    }

    /// Why a daemon that is stopping starts no job, and what would let it stop.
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

    pub fn reserve(&mut self, job: NewJob) -> Result<Reserved> {
        let NewJob { command, is_command_line, purpose, caller, priority, free_memory, time_limit } = job;
        protocol::messages::exec::check_time_limit(time_limit)?;
        if !self.accepting {
            return Err(self.refusal_while_stopping());
        }
        let is_from_script = self.asker_is_command && self.at_work().any(|job| job.purpose == Purpose::Event);
        let purpose = if is_from_script && purpose == Purpose::Callers { Purpose::EventsCommand } else { purpose };
        if self.running().count() - self.at_work().count() >= limits::CRASHED_JOBS {
            let message = format!("{} jobs have crashed and still hold their memory", limits::CRASHED_JOBS);
            return Err(Error::new(ErrorCode::BUSY, message).hint("Restart the machine with sys_cold_reboot"));
        }
        if self.at_work().count() >= limits::RUNNING_JOBS {
            let message = format!("{} jobs are running, which is the limit", limits::RUNNING_JOBS);
            // The daemon's own job is a step of some call, which cannot simply be made again.
            let full =
                if purpose == Purpose::Own { Error::new(ErrorCode::BUSY, message) } else { Error::table_full(message) };
            return Err(full.hint("See exec_list, and wait for one or use exec_stop"));
        }
        let records = self.all.iter().filter(|job| job.state() != JobState::CRASHED).count();
        if let Some(oldest) = self.first_ended(|_| true).filter(|_| records >= limits::JOB_RECORDS) {
            self.remove(oldest);
        }
        let id = self.ids.allocate(|id| self.all.iter().any(|job| job.id == id));
        let pid = Arc::new(AtomicU32::new(0));
        self.milestones.push((id, Milestone::Reserved(caller.clone(), command.clone())));
        self.all.push(Job {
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
            output: Output::Growing,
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

    pub fn is_event_script(&self, id: u32) -> bool {
        self.all.iter().any(|job| job.id == id && job.purpose == Purpose::Event)
    }

    pub fn mark_started(&mut self, id: u32) {
        if self.get(id).is_ok_and(|job| job.starter.take().is_some()) {
            self.announce(id, Action::STARTED);
        }
    }

    fn announce(&mut self, id: u32, action: Action) {
        let Some(job) = self.all.iter().find(|job| job.id == id && job.purpose == Purpose::Callers) else { return };
        let exit_code = job.ending.as_ref().map(|ending| ending.return_code);
        self.news.push(Details {
            change: Some(Inline(Change { action, name: job.command.clone() })),
            job: Some(Inline(JobSeen { job_id: Some(id), state: job.state(), exit_code })),
            ..Details::default()
        });
    }

    /// Says whether the worker had reserved a job that it then could not start.
    pub(in crate::runtime) fn drop_unstarted(&mut self, worker: usize) -> bool {
        let unstarted = self.all.iter().find(|job| job.starter == Some(worker)).map(|job| job.id);
        unstarted.map(|id| self.remove(id)).is_some()
    }

    pub fn remove(&mut self, id: u32) {
        if self.running().any(|job| job.id == id) {
            self.milestones.push((id, Milestone::NotStarted));
        }
        self.all.retain(|job| job.id != id);
        self.add_litter([self.file(id, "in")]);
        self.discard_output(id);
    }

    fn first_ended(&self, wanted: impl Fn(&Job) -> bool) -> Option<u32> {
        let ended =
            self.all.iter().filter(|job| wanted(job)).filter_map(|job| Some((job.ending.as_ref()?.at_ms, job.id)));
        ended.min().map(|(_, id)| id)
    }

    pub(in crate::runtime) fn end(&mut self, id: u32, return_code: i32, io_error: i32, free_memory: u64) {
        let ending = Ending { at_ms: self.now_ms, return_code, io_error, free_memory };
        // It may end before its worker has heard that it began.
        self.mark_started(id);
        match self.get(id).ok().and_then(|job| job.sandbox.as_mut()).filter(|it| !it.is_collected()) {
            Some(sandbox) => sandbox.ending = Some(ending),
            None => self.finish(id, ending),
        }
    }

    fn finish(&mut self, id: u32, ending: Ending) {
        self.milestones.push((id, Milestone::Ended(ending.return_code)));
        if let Ok(job) = self.get(id) {
            if job.is_command_line {
                job.hint = unix_habits::command_hint(&job.command, ending.return_code);
            }
            job.ending = Some(ending);
        }
        self.announce(id, Action::EXITED);
        self.add_litter([self.file(id, "in")]);
    }

    /// Where the job's process id appears, while it runs.
    pub fn running_pid(&mut self, id: u32) -> Result<Option<Arc<AtomicU32>>> {
        self.get(id).map(|job| job.ending.is_none().then(|| job.pid.clone()))
    }

    pub fn note_signal(&mut self, id: u32, signal: Signal) {
        self.get(id)
            .into_iter()
            .filter(|job| job.signals.len() < SIGNALS_SHOWN)
            .for_each(|job| job.signals.push(signal));
    }

    pub fn status(&mut self, id: u32) -> Result<Status> {
        let now_ms = self.now_ms;
        self.get(id).map(|job| job.status(now_ms))
    }

    pub fn all(&self) -> Vec<Status> {
        self.all.iter().rev().map(|job| job.status(self.now_ms)).collect()
    }

    pub fn unmeasured(&self) -> Vec<Unmeasured> {
        let growing = self.all.iter().filter(|job| job.output == Output::Growing && job.starter.is_none());
        growing.map(|job| Unmeasured { files: self.files(job.id), has_ended: job.ending.is_some() }).collect()
    }

    /// Notes the size of a job's output, and says whether it may grow no more. A job that is past the limit is stopped,
    /// again and again until it ends.
    pub fn measured(&mut self, which: &Unmeasured, size: u64) -> bool {
        let (limit, now_ms) = (self.output_limit, self.now_ms);
        let Ok(job) = self.get(which.files.job) else { return false };
        if !which.has_ended {
            if size > limit {
                job.output_limit_reached = true;
                job.begin_stop(now_ms, Force::AtOnce);
            }
            return size > limit;
        }
        job.output = Output::Kept(size);
        // It is about to go, and may be serving the reply about the job that it would push out.
        if job.purpose == Purpose::Own {
            return false;
        }
        let kept = |job: &Job| if let Output::Kept(size) = job.output { size } else { 0 };
        // Small outputs are bounded by the number of records, and the latest has yet to be read.
        let is_worth_deleting = |job: &Job| job.id != which.files.job && kept(job) > limit / limits::JOB_RECORDS as u64;
        while let Some(id) =
            self.first_ended(is_worth_deleting).filter(|_| self.all.iter().map(kept).sum::<u64>() > limit)
        {
            self.get(id).into_iter().for_each(|job| job.output = Output::Deleted);
            self.discard_output(id);
        }
        false
    }

    pub fn add_litter(&mut self, files: impl IntoIterator<Item = Path>) {
        self.litter.extend(files);
        self.litter.drain(..self.litter.len().saturating_sub(LITTER));
    }

    pub fn take_litter(&mut self) -> Vec<Path> {
        core::mem::take(&mut self.litter)
    }

    /// Every file that jobs still have in `T:`.
    pub(in crate::runtime) fn into_files(mut self) -> Vec<Path> {
        let mut files = self.take_litter();
        files.extend(self.all.iter().map(|job| self.files(job.id)).flat_map(|files| [files.output, files.errors]));
        files
    }
}

impl Job {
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
            output_available: self.output != Output::Deleted,
            mem_free_before: self.free_memory,
            mem_free_after: ending.map(|ending| ending.free_memory),
            signals_sent: self.signals.clone(),
            sandbox: None,
            started_by: self.caller.as_deref().cloned(),
            foreign: false,
        }
    }
}
