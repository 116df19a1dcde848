//! The context that a handler runs in: its access to the OS, its caller and the hub's tables.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;

use protocol::link::chunk::Chunk;
use protocol::link::control::Credit;
use protocol::link::frame::LinkFrame;
use protocol::messages::proto::{Caller, Role};
use protocol::{Error, Result};

use super::local_stream::{CommandStream, LocalStream};
use super::{Answer, Finish, Mailbox, OrderKind, ReportKind, RunMethod, StreamEnd, WorkerOrder, WorkerReport};
use crate::base::errors::short_of_memory;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::Platform;
use crate::runtime::config::keys::NamedKey;
use crate::runtime::ids::SessionId;
use crate::runtime::tables::Tables;

/// The least time between two progress reports to the caller.
const PROGRESS_INTERVAL_MS: u64 = 250;

/// The state of a piece of work. The hub fills it in, and the worker updates it as the hub's messages arrive.
#[derive(Default)]
pub(crate) struct Setup {
    /// The caller's key; none for a local command, a legacy client and the daemon's own work.
    pub key: Option<NamedKey>,
    /// The session of a paired caller.
    pub session: Option<SessionId>,
    /// Whether the call is a command from ARexx or the Shell.
    pub is_local: bool,
    /// Who has made the call; none for the daemon's own work.
    pub caller: Option<Arc<Caller>>,
    /// Whether the caller is a read-only host, whatever its key may do.
    pub wants_no_change: bool,
    pub stream: Option<Box<StreamEnd>>,
    /// The stream's frames that have arrived and have yet to be read.
    pub frames: VecDeque<LinkFrame>,
    /// The same for the chunks of a legacy client's stream.
    pub unframed: VecDeque<Chunk>,
    /// The bytes that the work may send before it has to wait for the caller.
    pub credit: i64,
    /// Why the work should stop, once it should.
    pub abort: Option<Error>,
}

impl Setup {
    /// Adds the caller's credit, and applies what comes with it to the stream.
    pub fn take_credit(&mut self, credit: &Credit) {
        self.credit += i64::from(credit.bytes);
        if let Some(stream) = &mut self.stream {
            stream.take_credit(credit);
        }
    }
}

/// All that a handler can use while it runs on a worker.
pub(crate) struct Context<'a> {
    pub os: &'a dyn Platform,
    mailbox: &'a dyn Mailbox,
    run_method: RunMethod,
    pub(super) state: Setup,
    /// The stream of an ARexx or Shell command, which is used in place of the link's.
    pub content: Option<Box<dyn CommandStream + 'a>>,
    /// The stream of a legacy client or of a copy that runs this handler, which is used in place of the link's.
    pub local_stream: Option<LocalStream>,
    /// Whether the undo history has already freed all the disk space that could help this call.
    pub has_made_room: bool,
    next_progress_ms: Option<u64>,
    deadline_ms: Option<u64>,
    /// When a long reader next checks for waiting writers.
    pub(super) next_give_way_ms: u64,
    /// The drawer that the call's write lock is on, and until when it may rely on that without asking again.
    pub(super) claimed_drawer: Option<(Path, u64)>,
}

impl<'a> Context<'a> {
    pub(super) fn new(os: &'a dyn Platform, mailbox: &'a dyn Mailbox, state: Setup, run_method: RunMethod) -> Self {
        Self {
            os,
            mailbox,
            run_method,
            state,
            content: None,
            local_stream: None,
            has_made_room: false,
            next_progress_ms: None,
            deadline_ms: None,
            next_give_way_ms: 0,
            claimed_drawer: None,
        }
    }

    /// Runs a method's handler in this worker. The caller's permission must have been checked.
    pub fn run_method(&mut self, number: u32, request: &[u8]) -> Finish {
        (self.run_method)(self, number, request)
    }

    /// Fails if another caller holds the lease. It is for a method that the hub admits despite a lease, when the call
    /// turns out to change something that is not its caller's.
    pub fn require_lease_free(&mut self) -> Result<()> {
        let caller = self.caller().unwrap_or_default();
        let now_ms = self.os.uptime_ms();
        let is_local = self.state.is_local;
        self.tables(move |tables| tables.require_lease_free(&caller, is_local, now_ms))
    }

    pub fn key(&self) -> Option<&NamedKey> {
        self.state.key.as_ref()
    }

    pub fn caller(&self) -> Option<Arc<Caller>> {
        self.state.caller.clone()
    }

    pub fn session(&self) -> Option<SessionId> {
        self.state.session
    }

    /// Lets the next call in this method's queue start, once this one has finished with the shared part of the machine.
    pub fn leave_queue(&self) {
        self.report(ReportKind::LeftQueue);
    }

    /// Whether the caller's key is read-only.
    pub fn is_read_only(&self) -> bool {
        self.key().is_some_and(|key| key.role != Role::FULL)
    }

    /// Whether a read must not have side effects: the key is read-only, or the host that holds it.
    pub fn must_change_nothing(&self) -> bool {
        self.is_read_only() || self.state.wants_no_change
    }

    /// Runs `question` in the hub and waits for its result. It must be short, and must not panic.
    pub fn tables<T: Send + 'static>(&mut self, question: impl FnOnce(&mut Tables) -> T + Send + 'static) -> T {
        self.report(ReportKind::Ask(Box::new(|tables| Box::new(question(tables)))));
        loop {
            if let Some(answer) = self.take(self.mailbox.receive()) {
                return *answer.downcast().expect("the hub answers questions in order");
            }
        }
    }

    /// Fails unless `budget` bytes are free, beyond those reserved for other programs. Work that frees memory, such as
    /// a delete, does not call this.
    pub fn need_memory(&self, budget: u64) -> Result<()> {
        let has_enough = self.os.free_memory() >= budget + limits::MEMORY_FOR_OTHERS;
        if has_enough { Ok(()) } else { Err(short_of_memory()) }
    }

    /// Sets a timeout after which [`check_abort`](Self::check_abort) fails. Returns the current uptime.
    pub fn stop_after(&mut self, timeout: protocol::wire::Millis) -> u64 {
        let now_ms = self.os.uptime_ms();
        self.deadline_ms = Some(now_ms.saturating_add(timeout.0));
        now_ms
    }

    /// Fails if the call was cancelled, its stream was cut or its time is up.
    pub fn check_abort(&mut self) -> Result<()> {
        if self.deadline_ms.is_some_and(|deadline_ms| self.os.uptime_ms() >= deadline_ms) {
            return Err(Error::new(protocol::ErrorCode::TIMEOUT, "The time was up, and the work has stopped")
                .hint("Repeat the call with a greater timeout_s"));
        }
        while let Some(order) = self.mailbox.try_receive() {
            self.take(order);
        }
        self.fail_if_aborted()
    }

    /// Fails if an abort has been received already.
    fn fail_if_aborted(&self) -> Result<()> {
        match &self.state.abort {
            Some(reason) => Err(reason.clone()),
            None => Ok(()),
        }
    }

    /// Reports progress to the caller, and fails if the work should stop. Long work calls this often.
    pub fn checkpoint(&mut self, done: u64, total: Option<u64>) -> Result<()> {
        let now = self.os.uptime_ms();
        if now >= *self.next_progress_ms.get_or_insert(now + PROGRESS_INTERVAL_MS) {
            self.next_progress_ms = Some(now + PROGRESS_INTERVAL_MS);
            self.report(ReportKind::Progress(done, total));
        }
        self.check_abort()
    }

    /// Sleeps until the hub sends any message. Ask the hub for a wake-up first.
    pub fn sleep_until_woken(&mut self) {
        self.take(self.mailbox.receive());
    }

    pub(super) fn report(&self, report: ReportKind) {
        self.mailbox.report(WorkerReport(report));
    }

    /// Sleeps until `is_ready`, or until the call is aborted.
    pub(super) fn wait_until(&mut self, is_ready: impl Fn(&Setup) -> bool) -> Result<()> {
        while !is_ready(&self.state) {
            self.fail_if_aborted()?;
            self.take(self.mailbox.receive());
        }
        Ok(())
    }

    /// Applies a message from the hub to the work's state. The answer to [`tables`](Self::tables) is returned instead.
    fn take(&mut self, order: WorkerOrder) -> Option<Answer> {
        match order.0 {
            OrderKind::Answer(answer) => return Some(answer),
            OrderKind::Frame(frame) => self.state.frames.push_back(frame),
            OrderKind::Unframed(chunk) => self.state.unframed.push_back(chunk),
            OrderKind::Credit(credit) => self.state.take_credit(&credit),
            OrderKind::Abort(error) => {
                // The first reason stays.
                self.state.abort.get_or_insert(error);
            }
            OrderKind::Wake => {}
            OrderKind::Run(..) | OrderKind::AppRequest(_) | OrderKind::Exit => {
                unreachable!("the hub gives those only to an idle worker")
            }
        }
        None
    }
}
