//! Waiting for events without holding a worker.

pub(crate) mod notify;
pub(crate) mod observers;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::events::{Details, Event, Events, Wait};
use protocol::wire::Unknown;
use protocol::{Error, Record, Result};

use crate::base::errors::check_range;
use crate::base::limits;
use crate::runtime::dispatch::Later;
use crate::runtime::ids::{SessionId, Topic};
use crate::runtime::log;
use crate::runtime::tables::events::{Cursors, EventBatch, StoredEvent, Subscription};
use crate::runtime::tables::watches::PollRequests;
use crate::runtime::worker::{Awaited, Context};

/// Each topic with its short name and its long name, which is in the style of MCP-AmigaOS4.
const NAMES: [(Topic, &str, &str); 5] = [
    (Topic::Alert, "alert", "sys.lastalert"),
    (Topic::Task, "task", "sys.task"),
    (Topic::Crash, "crash", "debug.exception"),
    (Topic::Job, "job", "exec.job"),
    (Topic::Window, "window", "wb.window"),
];
/// How long a reply waits for the first poll of the machine. A desktop that hangs must not delay the report of a crash.
const FIRST_POLL_TIMEOUT_MS: u64 = 2000;

/// One call's wait for events.
#[derive(Clone, Copy)]
pub(super) struct EventWait {
    session: Option<SessionId>,
    subscription: Subscription,
    /// Identifies the polls that this call has asked for.
    ticket: PollRequests,
    pub started_ms: u64,
    end_ms: u64,
}

/// The result of checking for events.
enum EventPoll {
    Ready(EventBatch),
    /// Check again when the events are no longer at `version`, or at the uptime `until_ms`.
    Pending {
        version: u32,
        until_ms: u64,
    },
}

impl EventWait {
    /// Subscribes to the topics, and asks the hub to poll the machine for them.
    pub fn start(
        context: &mut Context<'_>,
        session: Option<SessionId>,
        topics: Vec<Topic>,
        cursors: Cursors,
        timeout_ms: u32,
    ) -> Self {
        let started_ms = context.os.uptime_ms();
        let end_ms = started_ms + u64::from(timeout_ms);
        let (subscription, ticket) = context.tables(move |tables| {
            (tables.events.subscribe(session, &topics, cursors), tables.watches.ask(&topics, tables.events.now_ms()))
        });
        Self { session, subscription, ticket, started_ms, end_ms }
    }

    /// Calls `then` once there are events to report or the time is up.
    pub fn listen<R: 'static>(
        self,
        context: &mut Context<'_>,
        then: impl FnOnce(&mut Context<'_>, EventBatch) -> Result<Later<R>> + Send + 'static,
    ) -> Result<Later<R>> {
        context.check_abort()?;
        let now_ms = context.os.uptime_ms();
        let first_poll_due_ms = self.started_ms + FIRST_POLL_TIMEOUT_MS;
        let outcome = context.tables(move |tables| {
            let batch = tables.events.read(&self.subscription);
            let is_due = batch.overflow || !batch.events.is_empty() || now_ms >= self.end_ms;
            let version = tables.events.version;
            if !is_due {
                return EventPoll::Pending { version, until_ms: self.end_ms };
            }
            if now_ms < first_poll_due_ms && !tables.watches.have_polled(self.ticket) {
                return EventPoll::Pending { version, until_ms: first_poll_due_ms };
            }
            if let Some(session) = self.session {
                tables.events.advance(session, &self.subscription);
            }
            EventPoll::Ready(batch)
        });
        match outcome {
            EventPoll::Ready(batch) => then(context, batch),
            EventPoll::Pending { version, until_ms } => {
                Ok(Later::after(Awaited::Events(version, self.ticket), until_ms - now_ms, move |context| {
                    self.listen(context, then)
                }))
            }
        }
    }
}

/// Decodes the details of a stored event.
pub(super) fn details(kept: &StoredEvent) -> Details {
    Details::decode(&kept.details, Unknown::Skip).unwrap_or_default()
}

/// The details for a read-only key, which is not shown a job's arguments.
fn details_without_arguments(kept: &StoredEvent) -> Details {
    let mut details = details(kept);
    if let (Topic::Job, Some(change)) = (kept.topic, &mut details.change) {
        change.0.name = log::program_of(&change.0.name);
    }
    details
}

/// A topic's short name.
pub fn name_of(topic: Topic) -> &'static str {
    NAMES.iter().find(|(known, ..)| *known == topic).map_or("", |(_, short, _)| short)
}

/// The topic with this short or long name, and that name in its standard letter case.
fn topic_named(name: &str) -> Result<(Topic, &'static str)> {
    let mut spellings = NAMES.iter().flat_map(|&(topic, short, long)| [(topic, short), (topic, long)]);
    spellings.find(|(_, known)| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let shown: String = name.chars().take(40).collect();
        Error::invalid("topics", format!("There is no topic {shown:?}")).hint("Use alert, task, crash, job or window")
    })
}

pub fn wait(context: &mut Context<'_>, request: Wait) -> Result<Later<Events>> {
    let timeout_ms = check_range("timeout_ms", request.timeout_ms, 0..=limits::WAIT_MS)?;
    // The reply names each topic the way the request did.
    let requested: Vec<(Topic, &str)> = match request.topics.filter(|topics| !topics.is_empty()) {
        Some(names) => names.iter().map(|name| topic_named(name)).collect::<Result<_>>()?,
        None => NAMES.iter().map(|&(topic, _, long)| (topic, long)).collect(),
    };
    let is_requested = |topic: &Topic| requested.iter().any(|(other, _)| other == topic);
    let topics = NAMES.iter().map(|(topic, ..)| *topic).filter(is_requested).collect();

    let listener =
        EventWait::start(context, context.session(), topics, [request.cursor, request.fallback_cursor], timeout_ms);
    // After a wait, the context no longer knows the key.
    let is_read_only = context.is_read_only();
    listener.listen(context, move |context, EventBatch { events, overflow, unwatched, cursor }| {
        let event = |kept: &StoredEvent| Event {
            sequence: kept.sequence,
            topic: requested.iter().find(|(topic, _)| *topic == kept.topic).map_or("", |(_, name)| name).into(),
            uptime_ms: kept.uptime_ms,
            data: if is_read_only { details_without_arguments(kept) } else { details(kept) },
        };
        let elapsed_ms = context.os.uptime_ms() - listener.started_ms;
        Ok(Later::Now(Events { events: events.iter().map(event).collect(), elapsed_ms, cursor, overflow, unwatched }))
    })
}
