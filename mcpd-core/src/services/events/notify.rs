//! Showing a pop-up when the next alert or crash happens.

use alloc::format;
use alloc::string::{String, ToString};

use protocol::Result;
use protocol::messages::notify::{Announced, OnAlert};
use protocol::wire::Inline;

use super::{EventWait, details};
use crate::base::errors::check_range;
use crate::base::text;
use crate::runtime::dispatch::Later;
use crate::runtime::ids::Topic;
use crate::runtime::worker::{Context, Popup};
use crate::services::desktop::handlers::app;

const MAX_WAIT_MS: u32 = 3_600_000;

pub fn on_alert(context: &mut Context<'_>, request: OnAlert) -> Result<Later<Announced>> {
    let title = app::encode("title", &request.title, app::MAX_TITLE_CHARS)?;
    let timeout_ms = check_range("timeout_ms", request.timeout_ms, 0..=MAX_WAIT_MS)?;
    let listener = EventWait::start(context, None, [Topic::Alert, Topic::Crash].into(), [None; 2], timeout_ms);
    let elapsed = move |context: &Context<'_>| context.os.uptime_ms() - listener.started_ms;
    listener.listen(context, move |context, batch| {
        let first = batch.events.first().map(details).unwrap_or_default();
        let Some(Inline(alert)) = first.alert else {
            return Ok(Later::Now(Announced { timeout: true, elapsed_ms: elapsed(context), ..Announced::default() }));
        };

        let alert_name =
            first.crash.map(|Inline(crash)| format!("{} in {}", crash.trap.name(), crash.task)).or(alert.decoded.name);
        let line = format!("{:08X} {}", alert.alert_code, alert_name.as_deref().unwrap_or_default());
        let text = text::encode_for_display(&line.trim_end().chars().take(app::MAX_TEXT_CHARS).collect::<String>());
        app::show(context, Popup { title, text, priority: 0 }, move |context, outcome| {
            Ok(Announced {
                notified: outcome.as_ref().is_ok_and(|reply| reply.queued),
                elapsed_ms: elapsed(context),
                alert_code: Some(alert.alert_code),
                alert_name,
                notify_result_code: outcome.as_ref().ok().map(|reply| reply.result_code),
                timeout: false,
                reason: outcome.map_or_else(|error| Some(error.to_string()), |reply| reply.reason),
            })
        })
    })
}
