//! The one ring of events, and where each client has got to in it.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::Record;
use protocol::messages::events::Details;

use super::SessionId;
use crate::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Alert,
    Task,
    Crash,
    Job,
    Window,
}

const TOPICS: usize = 5;
/// A cursor is a run's mark above a sequence number, and has to stay exact as a JSON number.
const RUN_MARKS: u32 = 1 << 20;

#[derive(Clone)]
pub struct Kept {
    pub sequence: u32,
    pub topic: Topic,
    pub uptime_ms: u64,
    /// Found by the first look after a time without any, so it may be old.
    is_backlog: bool,
    /// Encoded, which is a fraction of the size.
    pub details: Arc<[u8]>,
}

#[derive(Clone, Copy)]
struct Start {
    after: u32,
    wants_backlog: bool,
}

/// Where one call reads each of its topics from.
#[derive(Clone, Copy)]
pub struct Subscription {
    starts: [Option<Start>; TOPICS],
    is_from_another_run: bool,
}

pub struct Batch {
    pub events: Vec<Kept>,
    pub overflow: bool,
    pub cursor: u64,
}

pub struct Events {
    pub(super) now_ms: u64,
    run: u32,
    last_sequence: u32,
    ring: VecDeque<Kept>,
    last_dropped: [u32; TOPICS],
    /// What each session has read, by topic. The one that read last is at the back.
    positions: VecDeque<(SessionId, [Option<u32>; TOPICS])>,
    /// Changes whenever a waiting call has reason to look again.
    pub version: u32,
}

impl Events {
    pub fn new(random: u32) -> Self {
        let (ring, positions) = Default::default();
        let run = 1 + random % (RUN_MARKS - 1);
        Self { now_ms: 0, run, last_sequence: 0, ring, last_dropped: [0; TOPICS], positions, version: 0 }
    }

    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    pub fn push(&mut self, topic: Topic, details: &Details, is_backlog: bool) {
        if let Some(oldest) = self.ring.front().filter(|_| self.ring.len() >= limits::EVENTS) {
            self.last_dropped[oldest.topic as usize] = oldest.sequence;
            self.ring.pop_front();
        }
        let (sequence, details) = (self.next_sequence(), details.encode().into());
        self.ring.push_back(Kept { sequence, topic, uptime_ms: self.now_ms, is_backlog, details });
    }

    /// An event that never got into the ring.
    pub fn note_loss(&mut self, topic: Topic) {
        self.last_dropped[topic as usize] = self.next_sequence();
    }

    fn next_sequence(&mut self) -> u32 {
        self.wake_readers();
        self.last_sequence = self.last_sequence.saturating_add(1);
        self.last_sequence
    }

    pub fn wake_readers(&mut self) {
        self.version = self.version.wrapping_add(1);
    }

    fn positions_of(&mut self, session: SessionId) -> &mut [Option<u32>; TOPICS] {
        let known = self.positions.iter().position(|(id, _)| *id == session);
        let entry = known.and_then(|index| self.positions.remove(index)).unwrap_or((session, [None; TOPICS]));
        &mut self.positions.push_back_mut(entry).1
    }

    pub(super) fn forget(&mut self, session: SessionId) {
        self.positions.retain(|(id, _)| *id != session);
    }

    /// Starts at the cursor; without one where the session has got to; and without that, now.
    pub fn subscribe(&mut self, session: Option<SessionId>, topics: &[Topic], cursor: Option<u64>) -> Subscription {
        let is_ours = |cursor: u64| cursor >> 32 == u64::from(self.run) && cursor as u32 <= self.last_sequence;
        let is_from_another_run = cursor.is_some_and(|cursor| cursor != 0 && !is_ours(cursor));
        let given = cursor.map(|cursor| if is_from_another_run { 0 } else { cursor as u32 });
        let (now, mut starts, mut nobody) = (self.last_sequence, [None; TOPICS], [None; TOPICS]);
        let positions = session.map_or(&mut nobody, |session| self.positions_of(session));
        for topic in topics.iter().map(|topic| *topic as usize) {
            let known = given.or(positions[topic]);
            starts[topic].get_or_insert(Start { after: known.unwrap_or(now), wants_backlog: known.is_some() });
            positions[topic].get_or_insert(now);
        }
        Subscription { starts, is_from_another_run }
    }

    pub fn read(&self, subscription: &Subscription) -> Batch {
        let is_wanted = |kept: &&Kept| {
            let start = subscription.starts[kept.topic as usize];
            start.is_some_and(|start| kept.sequence > start.after && (start.wants_backlog || !kept.is_backlog))
        };
        let mut topics = subscription.starts.iter().zip(self.last_dropped);
        let has_lost = topics.any(|(start, dropped)| start.is_some_and(|start| dropped > start.after));
        Batch {
            events: self.ring.iter().filter(is_wanted).cloned().collect(),
            overflow: has_lost || subscription.is_from_another_run,
            cursor: u64::from(self.run) << 32 | u64::from(self.last_sequence),
        }
    }

    /// The session has been given all of these topics up to now.
    pub fn advance(&mut self, session: SessionId, subscription: &Subscription) {
        let now = self.last_sequence;
        let Some((_, positions)) = self.positions.iter_mut().find(|(id, _)| *id == session) else { return };
        positions.iter_mut().zip(subscription.starts).filter(|it| it.1.is_some()).for_each(|it| *it.0 = Some(now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequences(events: &mut Events, topic: Topic, cursor: Option<u64>) -> (Vec<u32>, bool) {
        let subscription = events.subscribe(None, &[topic], cursor);
        let batch = events.read(&subscription);
        (batch.events.iter().map(|it| it.sequence).collect(), batch.overflow)
    }

    #[test]
    fn an_overflow_is_reported_only_for_the_topics_that_lost_something() {
        let mut events = Events::new(7);
        events.push(Topic::Crash, &Details::default(), false);
        let subscription = events.subscribe(None, &[Topic::Crash], None);
        let cursor = events.read(&subscription).cursor;
        (0..=limits::EVENTS).for_each(|_| events.push(Topic::Task, &Details::default(), false));
        assert_eq!(sequences(&mut events, Topic::Crash, Some(cursor)), (Vec::new(), false));
        assert_eq!(sequences(&mut events, Topic::Crash, Some(0)), (Vec::new(), true));
        let (tasks, overflow) = sequences(&mut events, Topic::Task, Some(cursor));
        assert_eq!((tasks.len(), tasks[0], overflow), (limits::EVENTS, 3, true));
    }

    #[test]
    fn a_newcomer_gets_no_backlog() {
        let mut events = Events::new(7);
        let newcomer = events.subscribe(None, &[Topic::Window], None);
        events.push(Topic::Window, &Details::default(), true);
        assert!(events.read(&newcomer).events.is_empty());
        assert_eq!(sequences(&mut events, Topic::Window, Some(0)), ([1].into(), false));
    }
}
