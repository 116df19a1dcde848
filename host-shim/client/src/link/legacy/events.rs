//! Events and pop-ups. That daemon sees only what happens during a wait, and has no cursor.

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

/// Each of its topics, and our short name for it.
const TOPICS: [(&str, &str); 3] = [("sys.lastalert", "alert"), ("sys.task", "task"), (CRASH, "crash")];
const CRASH: &str = "debug.exception";
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Before 2.5 a crash comes only ahead of a reply, so one is asked for this often.
const WAIT_FOR_CRASHES: Duration = Duration::from_secs(2);
const LONGEST_ALERT_WAIT_MS: u32 = 3_600_000;

pub fn event_of(told: &Value, topic: &str) -> Event {
    let mut data = told["data"].clone();
    if let Some(traptype) = data["traptype"].as_u64() {
        let trap = Trap::of_vector(traptype as u32);
        (data["source"], data["trap"]) = ("crash_hook".into(), trap.name().into());
        if trap == Trap::DSI {
            data["fault_address"] = data["dar"].clone();
        }
    } else if let Some(code) = data["alert_code"].as_u64() {
        data["source"] = "alert_record".into();
        data["decoded"] = crate::objects::to_object(&mcpd_core::alert::decode(code as u32)).unwrap_or_default().into();
    }
    replies::typed(&json!({"topic": topic, "data": data}))
}

fn check_timeout(timeout_ms: u32, most: u32) -> Result<Duration> {
    let too_long = || Error::invalid("timeout_ms", format!("`timeout_ms` must be from 0 to {most}, not {timeout_ms}"));
    if timeout_ms <= most { Ok(Duration::from_millis(timeout_ms.into())) } else { Err(too_long()) }
}

impl Exchange<'_> {
    pub async fn wait(&self, request: Wait) -> Result<Events> {
        let patience = check_timeout(request.timeout_ms, limits::WAIT_MS)?;
        let named = |name: &String| {
            let mut spellings = TOPICS.iter().flat_map(|&(theirs, short)| [(theirs, theirs), (theirs, short)]);
            let lacking = || self.daemon.lacks(&format!("has only the topics alert, task and crash, not {name:?}"));
            spellings.find(|(_, spelling)| spelling.eq_ignore_ascii_case(name)).ok_or_else(lacking)
        };
        let topics = match request.topics.filter(|topics| !topics.is_empty()) {
            Some(names) => names.iter().map(named).collect::<Result<_>>()?,
            None => TOPICS.map(|(theirs, _)| (theirs, theirs)).to_vec(),
        };
        self.listen(&topics, patience).await
    }

    /// `topics` has the daemon's name for each, and the caller's.
    async fn listen(&self, topics: &[(&str, &str)], patience: Duration) -> Result<Events> {
        let (started, names) = (Instant::now(), topics.iter().map(|(theirs, _)| *theirs).collect::<Vec<_>>());
        let wants_crashes = names.contains(&CRASH);
        let slice = if wants_crashes && self.daemon.is_before(2, 5) { WAIT_FOR_CRASHES } else { LONGEST_WAIT };
        let pushed = || if wants_crashes { locked(&self.pool.notifications).drain(..).collect() } else { Vec::new() };
        let mut told: Vec<Value> = pushed();
        while told.is_empty() {
            let timeout_ms = patience.saturating_sub(started.elapsed()).min(slice).as_millis() as u64;
            let result = self.ask_patiently("events.wait", json!({"topics": names, "timeout_ms": timeout_ms})).await?;
            told = [pushed(), result["events"].as_array().cloned().unwrap_or_default()].concat();
            if started.elapsed() >= patience || timeout_ms == 0 {
                break;
            }
        }
        let spelt = |told: &Value| Some(event_of(told, topics.iter().find(|(theirs, _)| told["topic"] == *theirs)?.1));
        let (events, elapsed_ms) = (told.iter().filter_map(spelt).collect(), started.elapsed().as_millis() as u64);
        Ok(Events { events, elapsed_ms, ..Events::default() })
    }

    fn require_popups(&self) -> Result<()> {
        match self.daemon.is_before(2, 5) {
            true => {
                Err(self.daemon.lacks("may hang for good in a pop-up, and file transfers with it, so none is sent"))
            }
            false => Ok(()),
        }
    }

    pub async fn notify(&self, Notify { title, text, priority }: Notify) -> Result<Notified> {
        self.require_popups()?;
        self.ask_for("app.notify", json!({"title": title, "text": text, "priority": priority})).await
    }

    pub async fn on_alert(&self, OnAlert { timeout_ms, title }: OnAlert) -> Result<Announced> {
        let patience = check_timeout(timeout_ms, LONGEST_ALERT_WAIT_MS)?;
        self.require_popups()?;
        let Events { events, elapsed_ms, .. } = self.listen(&[TOPICS[0], TOPICS[2]], patience).await?;
        let Some(alert) = events.into_iter().find_map(|event| event.data.alert).map(|alert| alert.0) else {
            return Ok(Announced { timeout: true, elapsed_ms, ..Announced::default() });
        };
        let text = format!("{:08X} {}", alert.alert_code, alert.decoded.name.as_deref().unwrap_or_default());
        let shown = self.notify(Notify { title, text: text.trim_end().into(), priority: 0 }).await;
        Ok(Announced {
            notified: shown.as_ref().is_ok_and(|it| it.queued),
            elapsed_ms,
            alert_code: Some(alert.alert_code),
            alert_name: alert.decoded.name,
            notify_result_code: shown.as_ref().ok().map(|it| it.result_code),
            timeout: false,
            reason: shown.err().map(|error| error.to_string()),
        })
    }
}
