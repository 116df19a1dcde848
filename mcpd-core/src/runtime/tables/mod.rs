//! The hub's tables that handlers use, through [`Context::tables`](crate::runtime::worker::Context::tables).

pub(crate) mod app_queue;
pub(crate) mod bookmarks;
pub(crate) mod crashes;
pub(crate) mod event_scripts;
pub(crate) mod events;
pub(crate) mod file_locks;
pub(crate) mod handle;
pub(crate) mod history;
pub(crate) mod input;
mod lease;
mod legacy;
pub(crate) mod lines;
pub(crate) mod pages;
pub(crate) mod read_ahead;
mod rexx;
pub(crate) mod sandbox;
pub(crate) mod screenshots;
mod searches;
pub(crate) mod tickets;
pub(crate) mod upgrade;
pub(crate) mod watches;
pub(crate) mod wire;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::messages::proto::{Caller, Departure};
use protocol::messages::upgrade::Stage;
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use self::app_queue::AppQueue;
use self::crashes::CrashRecord;
use self::event_scripts::EventScripts;
use self::events::EventRing;
use self::file_locks::FileLockTable;
use self::lease::LeaseSlot;
use self::legacy::LegacyWireState;
use self::lines::PeerLines;
use self::pages::PageEnds;
use self::read_ahead::ReadAhead;
use self::rexx::RexxOutbox;
use self::sandbox::CachedProbe;
use self::screenshots::SentScreenshots;
use self::searches::Searches;
use self::tickets::Tickets;
use self::upgrade::UpgradeState;
use self::watches::Polling;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::ResetKind;
use crate::runtime::config::keys::NamedKey;
use crate::runtime::ids::Topic;
use crate::runtime::jobs::table::{JobTable, Milestone};
use crate::runtime::log::{ActivityLog, Subject};
use crate::runtime::worker::Answer;

/// All the state that handlers share. Only the hub touches it.
pub struct Tables {
    pub jobs: JobTable,
    pub claims: HandlerClaims,
    pub file_locks: FileLockTable,
    /// The drawers in which a listing has found leftover temporary files.
    pub drawers_to_sweep: Vec<Path>,
    pub page_ends: PageEnds,
    pub read_ahead: ReadAhead,
    pub text_bookmarks: bookmarks::Bookmarks<bookmarks::LinePosition>,
    pub search_bookmarks: bookmarks::Bookmarks<bookmarks::SearchBookmark>,
    /// A random number that stands for this run of the daemon.
    pub daemon_id: u64,
    pub history: history::HistoryIndex,
    pub lease: LeaseSlot,
    pub log: ActivityLog,
    pub events: EventRing,
    pub watches: Polling,
    /// The latest crashes, oldest first.
    pub crashes: Vec<CrashRecord>,
    /// The report of the latest install.
    pub install: Option<protocol::messages::installer::Report>,
    pub app_queue: AppQueue,
    pub rexx: RexxOutbox,
    pub event_scripts: EventScripts,
    /// The connections to peers.
    pub lines: PeerLines,
    pub searches: Searches,
    pub tickets: Tickets,
    pub input: Arc<input::SharedInputState>,
    pub legacy: LegacyWireState,
    /// The screenshots that clients have.
    pub shown: SentScreenshots,
    /// The cached probe of SandboxVM.
    pub sandbox: Option<CachedProbe>,
    pub upgrade: UpgradeState,
    /// The restart or power-off that is pending.
    pub shutdown: Option<Shutdown>,
    /// When the shutdown is due. The hub takes this when it schedules the shutdown.
    pub(in crate::runtime) shutdown_due_ms: Option<u64>,
    /// Whether the daemon has been told to stop.
    pub(in crate::runtime) is_stopping: bool,
    /// The keys that each worker has just read or written.
    stored_keys: [Option<Vec<NamedKey>>; limits::WORKERS],
    /// The secret from which [`next_seed`](Self::next_seed) derives all others.
    seed: [u8; 32],
    seeds_given: u64,
}

impl Tables {
    pub fn new(now_ms: u64, job_output_limit: u64, seed: [u8; 32], last_alert: [u32; 4]) -> Self {
        // The random ids are public, so they come from a hash of the seed.
        let random = Sha256::digest(seed);
        let (words, _) = random.as_chunks();
        let word = |index: usize| u32::from_be_bytes(words[index]);
        Self {
            jobs: JobTable::new(now_ms, job_output_limit, word(0)),
            claims: HandlerClaims::default(),
            file_locks: FileLockTable::default(),
            drawers_to_sweep: Vec::new(),
            page_ends: PageEnds::default(),
            read_ahead: ReadAhead::default(),
            text_bookmarks: bookmarks::Bookmarks::default(),
            search_bookmarks: bookmarks::Bookmarks::default(),
            daemon_id: u64::from(word(1)) << 32 | u64::from(word(2)),
            history: history::HistoryIndex::default(),
            lease: LeaseSlot::default(),
            log: ActivityLog::default(),
            events: EventRing::new(word(3)),
            watches: Polling { last_alert, ..Polling::default() },
            crashes: Vec::new(),
            install: None,
            app_queue: AppQueue::default(),
            rexx: RexxOutbox::default(),
            event_scripts: EventScripts::default(),
            lines: PeerLines::default(),
            searches: Searches::new(word(4)),
            tickets: Tickets::default(),
            input: Arc::default(),
            legacy: Default::default(),
            shown: Default::default(),
            sandbox: None,
            upgrade: Default::default(),
            shutdown: None,
            shutdown_due_ms: None,
            is_stopping: false,
            stored_keys: Default::default(),
            seed,
            seeds_given: 0,
        }
    }

    /// Derives a new secret, which differs from every earlier one in this run.
    pub fn next_seed(&mut self) -> [u8; 32] {
        self.seeds_given += 1;
        Sha256::new().chain_update(self.seed).chain_update(self.seeds_given.to_be_bytes()).finalize().into()
    }

    /// Whether the daemon cannot exit yet: a job or an ARexx message still uses its memory, or a shutdown is pending.
    pub(in crate::runtime) fn delays_exit(&self) -> bool {
        self.jobs.any_running() || self.rexx.any_outstanding() || self.shutdown.is_some()
    }

    /// Why the daemon is about to go away, if it is.
    pub fn departure(&self) -> Option<Departure> {
        match self.shutdown {
            Some(Shutdown::Reboot { .. }) => Some(Departure::REBOOT),
            Some(Shutdown::PowerOff(..)) => Some(Departure::POWER_OFF),
            None if self.upgrade.stage() != Stage::SETTLED => Some(Departure::UPGRADE),
            None => self.is_stopping.then_some(Departure::STOP),
        }
    }

    /// Schedules a restart or power-off.
    pub fn plan_shutdown(&mut self, shutdown: Shutdown, delay_ms: u64) {
        self.shutdown = Some(shutdown);
        self.shutdown_due_ms = Some(self.events.now_ms() + delay_ms);
    }

    /// Moves the job table's new events into the ring of events, and its milestones into the log.
    pub(in crate::runtime) fn publish_job_changes(&mut self) {
        for details in self.jobs.news.drain(..) {
            self.events.push(Topic::Job, &details, false);
        }
        for (id, milestone) in self.jobs.milestones.drain(..) {
            match milestone {
                Milestone::Reserved(caller, command) => self.log.begin(Subject::Job(id), caller, command),
                Milestone::NotStarted => self.log.end_job(id, "not started".into()),
                Milestone::Crashed => self.log.mark_crashed(id),
                Milestone::Ended(return_code) => self.log.end_job(id, format!("exit code {return_code}")),
            }
        }
    }

    /// Runs a closure that a worker has sent, and returns its result. The tables learn first which worker is asking.
    pub fn answer(&mut self, worker: usize, question: Box<dyn FnOnce(&mut Self) -> Answer + Send>) -> Answer {
        self.claims.asker = worker;
        self.jobs.asker = worker;
        self.lines.asker = worker;
        self.file_locks.asker = worker;
        let answer = question(self);
        self.publish_job_changes();
        answer
    }

    /// Frees what a worker held, however its work ended. Returns whether that left files of a job to delete.
    pub fn release(&mut self, worker: usize) -> bool {
        self.claims.handlers[worker] = None;
        self.file_locks.release(worker);
        let has_left_files = self.jobs.drop_unstarted(worker);
        self.publish_job_changes();
        has_left_files
    }

    /// Fails if another caller holds the lease.
    ///
    /// A local command passes while the holder has a job running, or an event's script runs. Its sender is unknown, and
    /// may be that job.
    pub fn require_lease_free(&mut self, caller: &Caller, is_local: bool, now_ms: u64) -> Result<()> {
        let may_be_holders = is_local && self.lease.holder().is_some_and(|holder| self.jobs.any_at_work_for(holder));
        if may_be_holders { Ok(()) } else { self.lease.require_free_for(caller, now_ms) }
    }

    /// Drops what is kept for the next pages of listings, texts and searches, since files may have changed.
    pub(in crate::runtime) fn note_file_change(&mut self) {
        self.read_ahead.note_change();
        self.text_bookmarks.clear();
        self.search_bookmarks.clear();
    }

    /// Queues a drawer to have its leftovers deleted. If the queue is full, a later listing will find them again.
    pub fn add_drawer_to_sweep(&mut self, drawer: Path) {
        if self.drawers_to_sweep.len() < limits::DRAWERS_TO_SWEEP && !self.drawers_to_sweep.contains(&drawer) {
            self.drawers_to_sweep.push(drawer);
        }
    }

    /// Records which keys are stored. Once the asking worker has finished, the hub ends the sessions of all other keys.
    pub fn note_stored_keys(&mut self, keys: Vec<NamedKey>) {
        self.stored_keys[self.claims.asker] = Some(keys);
    }

    pub fn take_stored_keys(&mut self, worker: usize) -> Option<Vec<NamedKey>> {
        self.stored_keys[worker].take()
    }
}

/// Which DOS handler, such as `SER:`, each worker is using. A claim lasts until the worker's work ends.
#[derive(Default)]
pub struct HandlerClaims {
    /// The worker whose request the hub is running now.
    asker: usize,
    handlers: [Option<Path>; limits::WORKERS],
}

impl HandlerClaims {
    /// Records that the asking worker is about to use a DOS handler. Fails if too many workers are in one already.
    pub fn enter_handler(&mut self, path: Path) -> Result<()> {
        if self.handlers.iter().flatten().count() >= limits::HANDLER_WORKERS {
            let message = format!("Calls are waiting in {} already, which is the limit", self.describe_handlers());
            return Err(Error::new(ErrorCode::BUSY, message)
                .hint("Unblock those calls first, for example by sending them data with exec_cmd"));
        }
        self.handlers[self.asker] = Some(path);
        Ok(())
    }

    pub fn is_in_handler(&self, worker: usize) -> bool {
        self.handlers.get(worker).is_some_and(Option::is_some)
    }

    pub fn describe_handlers(&self) -> String {
        self.handlers.iter().flatten().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    }
}

/// A pending restart or power-off.
#[derive(Clone)]
pub enum Shutdown {
    /// Restart the machine. With `force`, do so even if a volume fails to flush.
    Reboot { reset: ResetKind, force: bool },
    /// Cut the power: the serial unit of the board's controller, and the request to send to it.
    PowerOff(u32, Vec<u8>),
}
