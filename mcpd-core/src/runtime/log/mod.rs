//! The log of connections, calls and jobs, which is one of the hub's tables.
//!
//! Finished entries are kept in four ring buffers, so that polling, reconnects and refused clients cannot push out the
//! record of what was changed.

pub(crate) mod object;
pub(crate) mod trace;

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::messages::proto::Caller;
use protocol::messages::sys::LogKind;
use protocol::wire::Unknown;
use protocol::{Effect, Error, MethodInfo, Record};

use crate::base::limits;
use crate::runtime::config::keys::redact;
use crate::runtime::ids::CallId;

/// What an entry is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Call(CallId, &'static MethodInfo),
    Job(u32),
    /// The connection with this id.
    Connection(u32),
    /// A client that was turned away.
    Refusal,
}

impl Subject {
    pub fn kind(self) -> LogKind {
        match self {
            Self::Call(..) => LogKind::CALL,
            Self::Job(_) => LogKind::JOB,
            Self::Connection(_) => LogKind::CONNECTION,
            Self::Refusal => LogKind::REFUSAL,
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Call(_, method) => method.name.into(),
            Self::Job(id) => format!("job {id}"),
            Self::Connection(_) | Self::Refusal => self.kind().name().into(),
        }
    }

    /// The index of the ring buffer that keeps such entries.
    fn ring(self) -> usize {
        match self {
            Self::Call(_, method) if method.traits.effect == Effect::Read => READS,
            Self::Call(..) | Self::Job(_) => CHANGES,
            Self::Connection(_) => CONNECTIONS,
            Self::Refusal => REFUSALS,
        }
    }
}

// The indexes of the ring buffers.
const CHANGES: usize = 0;
const READS: usize = 1;
const CONNECTIONS: usize = 2;
const REFUSALS: usize = 3;
const RINGS: usize = 4;

/// The first byte of an encoded outcome that is an error.
const ERROR_TAG: u8 = 1;

/// One call, job, connection or refusal in the log.
#[derive(Clone)]
pub struct ActivityEntry {
    pub subject: Subject,
    /// Who it is from. `None` for the daemon itself, and for a client that has not proved who it is.
    pub caller: Option<Arc<Caller>>,
    /// The path, command or address that it concerns. That may hold a key, so show it through [`Self::shown_object`].
    object: String,
    pub began_ms: u64,
    /// Once it has ended: its number in the order of ending, and the uptime at its end.
    pub ending: Option<(u64, u64)>,
    pub outcome: Option<String>,
}

impl ActivityEntry {
    /// The object, with any key in it redacted.
    pub fn shown_object(&self) -> String {
        redact(&self.object)
    }

    /// Like [`Self::shown_object`], but a command line is cut down to its program.
    pub fn object_without_arguments(&self) -> String {
        let is_command_line = match self.subject {
            Subject::Job(_) => true,
            Subject::Call(_, method) => method.request.first().is_some_and(|field| field.name == "command"),
            Subject::Connection(_) | Subject::Refusal => false,
        };
        let object = self.shown_object();
        if is_command_line { program_of(&object) } else { object }
    }

    /// The caller as text, or an empty string.
    pub fn who(&self) -> String {
        self.caller.as_ref().map(|caller| format!("{caller}")).unwrap_or_default()
    }

    /// The entry's number in the order of ending, or 0 while it is open.
    fn number(&self) -> u64 {
        self.ending.map_or(0, |(number, _)| number)
    }
}

/// A copy of a part of the log.
pub struct ActivityPage {
    /// The finished entries, in the order in which they ended.
    pub ended: Vec<ActivityEntry>,
    /// All entries that have yet to end.
    pub open: Vec<ActivityEntry>,
    /// The `before` that gives the next older page, if there is one.
    pub next_before: Option<u64>,
    /// How many entries the log has dropped for lack of room.
    pub dropped: u64,
}

#[derive(Default)]
pub struct ActivityLog {
    pub now_ms: u64,
    /// The entries that have yet to end. The hub's limits on connections, calls and jobs bound their number.
    open: Vec<ActivityEntry>,
    rings: [VecDeque<ActivityEntry>; RINGS],
    last_number: u64,
    dropped: u64,
    /// With `--trace`, the lines that the hub has yet to write.
    trace: Option<Vec<String>>,
}

impl ActivityLog {
    pub fn new(is_traced: bool) -> Self {
        Self { trace: is_traced.then(Vec::new), ..Self::default() }
    }

    /// Opens an entry.
    pub fn begin(&mut self, subject: Subject, caller: Option<Arc<Caller>>, object: String) {
        let object = object::shortened(object);
        let entry = ActivityEntry { subject, caller, object, began_ms: self.now_ms, ending: None, outcome: None };
        // Arguments are left out, since the debug output can be read with any key and goes into bug reports.
        self.trace(|| {
            format!("begin {} object={:?} who={:?}", subject.name(), entry.object_without_arguments(), entry.who())
        });
        self.open.push(entry);
    }

    /// Logs that a client at this address has been turned away.
    pub fn refuse(&mut self, address: String, reason: &str) {
        self.begin(Subject::Refusal, None, address);
        self.end(|subject| matches!(subject, Subject::Refusal), reason.into());
    }

    pub fn end_call(&mut self, id: CallId, outcome: &str) {
        self.end(|subject| matches!(subject, Subject::Call(own, _) if own == id), outcome.into());
    }

    pub fn end_job(&mut self, id: u32, outcome: String) {
        self.end(|subject| matches!(subject, Subject::Job(own) if own == id), outcome);
    }

    pub fn end_connection(&mut self, id: u32) {
        self.end(|subject| matches!(subject, Subject::Connection(own) if own == id), "closed".into());
    }

    /// Marks a job as crashed. Its entry stays open, since its process still exists.
    pub fn mark_crashed(&mut self, id: u32) {
        if let Some(entry) = self.open.iter_mut().find(|entry| matches!(entry.subject, Subject::Job(own) if own == id))
        {
            entry.outcome = Some("crashed".into());
            self.trace(|| format!("crashed job {id}"));
        }
    }

    /// Ends the first open entry whose subject matches, and moves it to its ring buffer.
    fn end(&mut self, matches: impl Fn(Subject) -> bool, outcome: String) {
        let Some(index) = self.open.iter().position(|entry| matches(entry.subject)) else { return };
        let entry = self.open.remove(index);
        self.trace(|| format!("end {} outcome={outcome:?}", entry.subject.name()));
        self.last_number += 1;
        let limit = if entry.subject.ring() == CHANGES { limits::LOGGED_CHANGES } else { limits::LOGGED_OTHERS };
        let ring = &mut self.rings[entry.subject.ring()];
        if ring.len() == limit {
            ring.pop_front();
            self.dropped += 1;
        }
        ring.push_back(ActivityEntry {
            ending: Some((self.last_number, self.now_ms)),
            outcome: Some(outcome),
            ..entry
        });
    }

    /// The latest `limit` entries with a number below `before`.
    pub fn page(&self, limit: usize, before: Option<u64>, changes_only: bool) -> ActivityPage {
        let is_wanted = |entry: &&ActivityEntry| !changes_only || entry.subject.ring() == CHANGES;
        let is_early = |entry: &&ActivityEntry| before.is_none_or(|before| entry.number() < before);
        // Each ring is in order, so its latest entries are enough. One more shows whether there are older ones.
        let mut ended: Vec<&ActivityEntry> = Vec::new();
        for ring in &self.rings {
            ended.extend(ring.iter().rev().filter(is_wanted).filter(is_early).take(limit + 1));
        }
        ended.sort_by_cached_key(|entry| entry.number());
        let (older, latest) = ended.split_at(ended.len().saturating_sub(limit));
        ActivityPage {
            ended: latest.iter().copied().cloned().collect(),
            open: self.open.iter().filter(is_wanted).cloned().collect(),
            next_before: older.last().map(|entry| entry.number() + 1),
            dropped: self.dropped,
        }
    }

    /// Whether a call that starts a job has yet to be answered.
    pub fn is_any_job_call_open(&self) -> bool {
        self.open.iter().any(|entry| matches!(entry.subject, Subject::Call(_, method) if method.traits.starts_job))
    }

    /// Queues a line for `--trace`. Without that switch, `step` is not called.
    pub fn trace(&mut self, step: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.trace {
            lines.push(step());
        }
    }

    pub fn take_trace(&mut self) -> Vec<String> {
        self.trace.as_mut().map(core::mem::take).unwrap_or_default()
    }
}

/// The first word of a command line. The arguments may hold a password, so a read-only key is not shown them.
pub fn program_of(command: &str) -> String {
    command.split_whitespace().next().unwrap_or_default().into()
}

/// The name under which an encoded outcome is logged: `ok`, or the error's code. The error's message is left out, since
/// it can quote what a caller has typed.
pub fn outcome_name(encoded: &[u8]) -> &'static str {
    match encoded.split_first() {
        Some((&ERROR_TAG, error)) => Error::decode(error, Unknown::Skip).map_or("failed", |error| error.code.name()),
        _ => "ok",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_job(log: &mut ActivityLog, id: u32) {
        log.begin(Subject::Job(id), None, String::new());
        log.end_job(id, String::new());
    }

    #[test]
    fn each_ring_drops_only_its_own_oldest() {
        let mut log = ActivityLog::default();
        for id in 0..512 {
            run_job(&mut log, id);
        }
        for _ in 0..128 {
            log.refuse(String::new(), "");
        }
        assert_eq!(log.page(1000, None, false).dropped, 0);
        log.refuse(String::new(), "");
        assert_eq!(log.page(1000, None, true).ended[0].subject.name(), "job 0");
        run_job(&mut log, 512);
        let page = log.page(1000, None, false);
        assert_eq!((page.ended.len(), page.dropped, page.ended[0].subject.name()), (640, 2, "job 1".into()));
    }

    #[test]
    fn pages_go_back_without_a_gap() {
        let mut log = ActivityLog::default();
        for id in 1..=5 {
            run_job(&mut log, id);
        }
        let pages = [None, Some(4), Some(2)].map(|before| {
            let page = log.page(2, before, false);
            (page.ended.iter().map(ActivityEntry::number).collect::<Vec<_>>(), page.next_before)
        });
        assert_eq!(pages, [([4, 5].into(), Some(4)), ([2, 3].into(), Some(2)), ([1].into(), None)]);
    }
}
