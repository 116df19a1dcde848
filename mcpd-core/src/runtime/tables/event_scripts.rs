//! The ARexx scripts that the settings name for events. Each works through the ring of events, one run at a time.

use alloc::string::String;
use alloc::vec::Vec;

use super::events::{EventRing, StoredEvent};
use crate::runtime::ids::Topic;
use crate::runtime::jobs::table::JobTable;

/// A script, and how far it has got in the events of its topic.
struct ScriptTrigger {
    topic: Topic,
    script: String,
    /// The sequence number of the last event that has been dealt with.
    after: u32,
    /// The job of the latest run, which must end before the next one starts.
    job: Option<u32>,
}

#[derive(Default)]
pub struct EventScripts(Vec<ScriptTrigger>);

impl EventScripts {
    pub fn new(scripts: &[(Topic, String)]) -> Self {
        Self(
            scripts
                .iter()
                .cloned()
                .map(|(topic, script)| ScriptTrigger { topic, script, after: 0, job: None })
                .collect(),
        )
    }

    /// Finds a script that is not running and has an event to handle.
    fn due<'a>(&mut self, events: &'a EventRing, jobs: &JobTable) -> Option<(&mut ScriptTrigger, &'a StoredEvent)> {
        for trigger in &mut self.0 {
            let is_running = trigger.job.is_some_and(|job| jobs.is_at_work(job));
            if !is_running && let Some(event) = events.skip_to(trigger.topic, &mut trigger.after) {
                return Some((trigger, event));
            }
        }
        None
    }

    pub(in crate::runtime) fn any_due(&mut self, events: &EventRing, jobs: &JobTable) -> bool {
        self.due(events, jobs).is_some()
    }

    /// Returns a script to start now and its event, and marks that event as dealt with.
    pub fn take_due(&mut self, events: &EventRing, jobs: &JobTable) -> Option<(String, StoredEvent)> {
        let (trigger, event) = self.due(events, jobs)?;
        trigger.after = event.sequence;
        Some((trigger.script.clone(), event.clone()))
    }

    /// Records the job that is running a topic's script.
    pub fn started(&mut self, topic: Topic, job: u32) {
        for trigger in self.0.iter_mut().filter(|trigger| trigger.topic == topic) {
            trigger.job = Some(job);
        }
    }
}
