//! The ring buffer of events, and each session's position in it.
//!
//! A caller gets its position as a cursor: a random mark for this run of the daemon in the high 32 bits, and an event's
//! sequence number in the low 32.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::Record;
use protocol::messages::events::Details;

use crate::base::limits;
use crate::runtime::ids::{SessionId, Topic};

/// The number of topics. Arrays of this length are indexed by [`Topic`].
const TOPICS: usize = 5;
/// The bound on a run's mark, which keeps a cursor small enough to be exact as a JSON number.
const RUN_MARKS: u32 = 1 << 20;

/// An event in the ring.
#[derive(Clone)]
pub struct StoredEvent {
    pub sequence: u32,
    pub topic: Topic,
    pub uptime_ms: u64,
    /// Whether the first poll after a pause in polling found it, so that it may be old.
    is_backlog: bool,
    /// The event's details, encoded, which takes a fraction of the memory.
    pub details: Arc<[u8]>,
}

/// Where a reader starts in one topic.
#[derive(Clone, Copy)]
struct ReadPosition {
    /// The sequence number of the last event that the reader does not want.
    after: u32,
    /// Whether the reader also wants events that may be old.
    wants_backlog: bool,
    /// Whether the reader's cursor is from an earlier run of the daemon.
    is_after_restart: bool,
}

/// The topics that one call reads, and where it starts in each.
#[derive(Clone, Copy)]
pub struct Subscription([Option<ReadPosition>; TOPICS]);

/// The cursor that a call gives, and the fallback for a new session. See `subscribe`.
pub type Cursors = [Option<u64>; 2];

/// The result of reading a subscription.
pub struct EventBatch {
    pub events: Vec<StoredEvent>,
    /// Whether events of the subscribed topics have been lost.
    pub overflow: bool,
    /// Whether polling was paused for some of the time, so that changes may have been missed.
    pub unwatched: bool,
    /// The cursor that continues after these events.
    pub cursor: u64,
}

pub struct EventRing {
    pub(in crate::runtime) now_ms: u64,
    /// The random mark of this run of the daemon, which is never 0.
    run: u32,
    last_sequence: u32,
    ring: VecDeque<StoredEvent>,
    /// For each topic, the sequence number of the last event that was lost.
    last_dropped: [u32; TOPICS],
    /// For each topic, the sequence number at which polling last resumed after a pause.
    last_gap: [u32; TOPICS],
    /// Where each session continues reading, by topic.
    positions: Vec<(SessionId, [Option<ReadPosition>; TOPICS])>,
    /// A counter that changes whenever waiting calls should check for events again.
    pub version: u32,
}

impl EventRing {
    pub fn new(random: u32) -> Self {
        let run = 1 + random % (RUN_MARKS - 1);
        Self {
            now_ms: 0,
            run,
            last_sequence: 0,
            ring: VecDeque::new(),
            last_dropped: [0; TOPICS],
            last_gap: [0; TOPICS],
            positions: Vec::new(),
            version: 0,
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// Adds an event, dropping the oldest if the ring is full.
    pub fn push(&mut self, topic: Topic, details: &Details, is_backlog: bool) {
        if self.ring.len() >= limits::EVENTS
            && let Some(oldest) = self.ring.pop_front()
        {
            self.last_dropped[oldest.topic as usize] = oldest.sequence;
        }
        let sequence = self.next_sequence();
        let details = details.encode().into();
        self.ring.push_back(StoredEvent { sequence, topic, uptime_ms: self.now_ms, is_backlog, details });
    }

    /// Records that an event was lost before it got into the ring.
    pub fn note_loss(&mut self, topic: Topic) {
        self.last_dropped[topic as usize] = self.next_sequence();
    }

    /// Records that polling for this topic has resumed after a pause.
    pub fn note_gap(&mut self, topic: Topic) {
        self.last_gap[topic as usize] = self.next_sequence();
    }

    /// Allocates a sequence number, and wakes the waiting calls.
    fn next_sequence(&mut self) -> u32 {
        self.wake_readers();
        self.last_sequence = self.last_sequence.saturating_add(1);
        self.last_sequence
    }

    pub fn wake_readers(&mut self) {
        self.version = self.version.wrapping_add(1);
    }

    fn positions_of(&mut self, session: SessionId) -> Option<&mut [Option<ReadPosition>; TOPICS]> {
        self.positions.iter_mut().find(|(id, _)| *id == session).map(|(_, positions)| positions)
    }

    pub(in crate::runtime) fn forget(&mut self, session: SessionId) {
        self.positions.retain(|(id, _)| *id != session);
    }

    /// Decodes a cursor. One from another run starts at the oldest event, and so does 0.
    fn start_at(&self, cursor: u64) -> ReadPosition {
        let run = cursor >> 32;
        let sequence = cursor as u32;
        let is_ours = run == u64::from(self.run) && sequence <= self.last_sequence;
        ReadPosition {
            after: if is_ours { sequence } else { 0 },
            wants_backlog: true,
            is_after_restart: !is_ours && cursor != 0,
        }
    }

    /// Subscribes a call to some topics. Each starts at the first of these that exists: the call's cursor, the
    /// session's position, the fallback if the session is new, and the present.
    pub fn subscribe(
        &mut self,
        session: Option<SessionId>,
        topics: &[Topic],
        [cursor, fallback]: Cursors,
    ) -> Subscription {
        let cursor = cursor.map(|cursor| self.start_at(cursor));
        let fallback = fallback.map(|fallback| self.start_at(fallback));
        let now = ReadPosition { after: self.last_sequence, wants_backlog: false, is_after_restart: false };
        if let Some(session) = session
            && self.positions_of(session).is_none()
        {
            // Drop the oldest entries: a call can outlive its session, and so leave one that nobody removes.
            self.positions.drain(..self.positions.len().saturating_sub(limits::ACTIVE_CALLS));
            self.positions.push((session, [fallback; TOPICS]));
        }

        let mut starts = [None; TOPICS];
        let mut without_session = [None; TOPICS];
        let positions = session.and_then(|session| self.positions_of(session)).unwrap_or(&mut without_session);
        for topic in topics.iter().map(|topic| *topic as usize) {
            let own = *positions[topic].get_or_insert(now);
            starts[topic] = Some(cursor.unwrap_or(own));
        }
        Subscription(starts)
    }

    /// Returns a subscription's events, without moving any position.
    pub fn read(&self, Subscription(starts): &Subscription) -> EventBatch {
        let is_wanted = |kept: &&StoredEvent| {
            starts[kept.topic as usize]
                .is_some_and(|start| kept.sequence > start.after && (start.wants_backlog || !kept.is_backlog))
        };
        let mut overflow = false;
        let mut unwatched = false;
        for (topic, start) in starts.iter().enumerate() {
            let Some(start) = start else { continue };
            overflow |= start.is_after_restart || self.last_dropped[topic] > start.after;
            unwatched |= start.wants_backlog && self.last_gap[topic] > start.after;
        }
        let earliest = starts.iter().flatten().map(|start| start.after).min().unwrap_or(self.last_sequence);
        let first_later = self.ring.partition_point(|kept| kept.sequence <= earliest);
        EventBatch {
            events: self.ring.range(first_later..).filter(is_wanted).cloned().collect(),
            overflow,
            unwatched,
            cursor: u64::from(self.run) << 32 | u64::from(self.last_sequence),
        }
    }

    /// Returns a subscription to the same topics that starts after the latest event.
    pub fn skip_all(&self, Subscription(starts): Subscription) -> Subscription {
        Subscription(starts.map(|start| start.map(|start| ReadPosition { after: self.last_sequence, ..start })))
    }

    /// Finds the first event of `topic` after the sequence number `after`. It moves `after` to just before that event,
    /// or to the end of the ring if there is none.
    pub(in crate::runtime) fn skip_to(&self, topic: Topic, after: &mut u32) -> Option<&StoredEvent> {
        let first_later = self.ring.partition_point(|kept| kept.sequence <= *after);
        let found = self.ring.range(first_later..).find(|kept| kept.topic == topic);
        *after = found.map_or(self.last_sequence, |kept| kept.sequence - 1);
        found
    }

    /// Moves a session's position in the subscribed topics to the present, once it has been given their events.
    pub fn advance(&mut self, session: SessionId, Subscription(starts): &Subscription) {
        let now = ReadPosition { after: self.last_sequence, wants_backlog: true, is_after_restart: false };
        let Some(positions) = self.positions_of(session) else { return };
        for (position, start) in positions.iter_mut().zip(starts) {
            if start.is_some() {
                *position = Some(now);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequences(events: &mut EventRing, topic: Topic, cursor: Option<u64>) -> (Vec<u32>, bool) {
        let subscription = events.subscribe(None, &[topic], [cursor, None]);
        let batch = events.read(&subscription);
        (batch.events.iter().map(|event| event.sequence).collect(), batch.overflow)
    }

    #[test]
    fn an_overflow_is_reported_only_for_the_topics_that_lost_something() {
        let mut events = EventRing::new(7);
        events.push(Topic::Crash, &Details::default(), false);
        let subscription = events.subscribe(None, &[Topic::Crash], [None; 2]);
        let cursor = events.read(&subscription).cursor;
        for _ in 0..=limits::EVENTS {
            events.push(Topic::Task, &Details::default(), false);
        }
        assert_eq!(sequences(&mut events, Topic::Crash, Some(cursor)), (Vec::new(), false));
        assert_eq!(sequences(&mut events, Topic::Crash, Some(0)), (Vec::new(), true));
        let (tasks, overflow) = sequences(&mut events, Topic::Task, Some(cursor));
        assert_eq!((tasks.len(), tasks[0], overflow), (limits::EVENTS, 3, true));
    }

    #[test]
    fn a_newcomer_gets_no_backlog() {
        let mut events = EventRing::new(7);
        let newcomer = events.subscribe(None, &[Topic::Window], [None; 2]);
        events.push(Topic::Window, &Details::default(), true);
        assert!(events.read(&newcomer).events.is_empty());
        assert_eq!(sequences(&mut events, Topic::Window, Some(0)), ([1].into(), false));
    }
}
