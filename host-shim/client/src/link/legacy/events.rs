//! Events and pop-up notifications over the legacy wire.
//!
//! The original daemon reports only what happens during a wait, and has no cursor.

use std::time::{Duration, Instant};

use mcpd_core::limits;
use protocol::messages::app::{Notified, Notify};
use protocol::messages::debug::Trap;
use protocol::messages::events::{Event, Events, Wait};
use protocol::messages::notify::{Announced, OnAlert};
use protocol::{Error, Result};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::mutex::locked;
use super::replies;

const CRASH: &str = "debug.exception";
/// The daemon's topics, each with our short name for it.
const TOPICS: [(&str, &str); 3] = [("sys.lastalert", "alert"), ("sys.task", "task"), (CRASH, "crash")];
const MAX_SINGLE_WAIT: Duration = Duration::from_secs(60);
/// Before 2.5 a crash report is sent only ahead of a reply, so a wait is ended and repeated this often.
const CRASH_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_ALERT_WAIT_MS: u32 = 3_600_000;

/// A topic that a call waits for.
struct WantedTopic {
    daemon_name: &'static str,
    /// The name in the reply, which is the long or the short one as the caller wrote it.
    caller_name: &'static str,
}

/// Converts the daemon's report of an event, and gives it this topic.
pub fn event_of(report: &Value, topic: &str) -> Event {
    let mut data = report["data"].clone();
    if let Some(traptype) = data["traptype"].as_u64() {
        let trap = Trap::of_vector(traptype as u32);
        data["source"] = "crash_hook".into();
        data["trap"] = trap.name().into();
        if trap == Trap::DSI {
            data["fault_address"] = data["dar"].clone();
        }
    } else if let Some(code) = data["alert_code"].as_u64() {
        data["source"] = "alert_record".into();
        data["decoded"] = crate::objects::to_object(&mcpd_core::alert::decode(code as u32)).unwrap_or_default().into();
    }
    replies::typed(&json!({"topic": topic, "data": data}))
}

fn check_timeout(timeout_ms: u32, max_ms: u32) -> Result<Duration> {
    if timeout_ms > max_ms {
        return Err(Error::invalid("timeout_ms", format!("`timeout_ms` must be from 0 to {max_ms}, not {timeout_ms}")));
    }
    Ok(Duration::from_millis(timeout_ms.into()))
}

impl Exchange<'_> {
    pub async fn wait(&self, request: Wait) -> Result<Events> {
        let timeout = check_timeout(request.timeout_ms, limits::WAIT_MS)?;
        let topics: Vec<WantedTopic> = match request.topics.filter(|topics| !topics.is_empty()) {
            Some(names) => names.iter().map(|name| self.find_topic(name)).collect::<Result<_>>()?,
            None => TOPICS.map(|(name, _)| WantedTopic { daemon_name: name, caller_name: name }).into(),
        };
        self.listen(&topics, timeout).await
    }

    /// Looks up a topic by its long or its short name.
    fn find_topic(&self, name: &str) -> Result<WantedTopic> {
        for (daemon_name, short_name) in TOPICS {
            for caller_name in [daemon_name, short_name] {
                if caller_name.eq_ignore_ascii_case(name) {
                    return Ok(WantedTopic { daemon_name, caller_name });
                }
            }
        }
        Err(self.daemon.lacks(&format!("has only the topics alert, task and crash, not {name:?}")))
    }

    /// Repeats the daemon's `events.wait` until there is an event or the timeout is over.
    async fn listen(&self, topics: &[WantedTopic], timeout: Duration) -> Result<Events> {
        let started = Instant::now();
        let names: Vec<&str> = topics.iter().map(|topic| topic.daemon_name).collect();
        let wants_crashes = names.contains(&CRASH);
        let max_wait = if wants_crashes && self.daemon.is_before(2, 5) { CRASH_POLL_INTERVAL } else { MAX_SINGLE_WAIT };
        let take_crashes =
            || if wants_crashes { locked(&self.pool.notifications).drain(..).collect() } else { Vec::new() };

        let mut reports: Vec<Value> = take_crashes();
        while reports.is_empty() {
            let timeout_ms = timeout.saturating_sub(started.elapsed()).min(max_wait).as_millis() as u64;
            let result =
                self.ask_without_timeout("events.wait", json!({"topics": names, "timeout_ms": timeout_ms})).await?;
            reports = [take_crashes(), result["events"].as_array().cloned().unwrap_or_default()].concat();
            if started.elapsed() >= timeout || timeout_ms == 0 {
                break;
            }
        }

        let mut events = Vec::new();
        for report in &reports {
            if let Some(topic) = topics.iter().find(|topic| report["topic"] == topic.daemon_name) {
                events.push(event_of(report, topic.caller_name));
            }
        }
        Ok(Events { events, elapsed_ms: started.elapsed().as_millis() as u64, ..Events::default() })
    }

    /// Fails before 2.5, where a pop-up can hang the daemon.
    fn require_popups(&self) -> Result<()> {
        match self.daemon.is_before(2, 5) {
            true => Err(self.daemon.lacks("may hang for good on a pop-up and block file transfers, so none is sent")),
            false => Ok(()),
        }
    }

    pub async fn notify(&self, Notify { title, text, priority }: Notify) -> Result<Notified> {
        self.require_popups()?;
        self.ask_for("app.notify", json!({"title": title, "text": text, "priority": priority})).await
    }

    /// Waits for an alert, and shows it in a pop-up.
    pub async fn on_alert(&self, OnAlert { timeout_ms, title }: OnAlert) -> Result<Announced> {
        let timeout = check_timeout(timeout_ms, MAX_ALERT_WAIT_MS)?;
        self.require_popups()?;
        let topics = [self.find_topic("alert")?, self.find_topic("crash")?];
        let Events { events, elapsed_ms, .. } = self.listen(&topics, timeout).await?;
        let Some(alert) = events.into_iter().find_map(|event| event.data.alert).map(|alert| alert.0) else {
            return Ok(Announced { timeout: true, elapsed_ms, ..Announced::default() });
        };
        let text = format!("{:08X} {}", alert.alert_code, alert.decoded.name.as_deref().unwrap_or_default());
        let shown = self.notify(Notify { title, text: text.trim_end().into(), priority: 0 }).await;
        Ok(Announced {
            notified: shown.as_ref().is_ok_and(|notified| notified.queued),
            elapsed_ms,
            alert_code: Some(alert.alert_code),
            alert_name: alert.decoded.name,
            notify_result_code: shown.as_ref().ok().map(|notified| notified.result_code),
            timeout: false,
            reason: shown.err().map(|error| error.to_string()),
        })
    }
}
