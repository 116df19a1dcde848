//! Notification pop-ups. A separate worker shows them, so that a library that hangs blocks no caller.

use alloc::ffi::CString;
use alloc::format;

use protocol::messages::app::{Notified, Notify};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::facts::*;
use crate::base::{limits, text};
use crate::runtime::dispatch::Later;
use crate::runtime::tables::app_queue::unanswered;
use crate::runtime::worker::{Awaited, Context, Popup};

pub const MAX_TITLE_CHARS: usize = 64;
/// The characters of a title that application.library displays.
const MAX_TITLE_SHOWN: usize = 31;
pub const MAX_TEXT_CHARS: usize = 160;

/// Checks the length of a title or a text, and converts it to the Amiga's character set.
pub fn encode(parameter: &str, text: &str, max_chars: usize) -> Result<CString> {
    let length = text.chars().count();
    if !(1..=max_chars).contains(&length) {
        return Err(Error::invalid(
            parameter,
            format!("`{parameter}` must have 1 to {max_chars} characters, not {length}"),
        ));
    }
    text::encode_c(parameter, text)
}

pub fn notify(context: &mut Context<'_>, request: Notify) -> Result<Later<Notified>> {
    let title = encode("title", &request.title, MAX_TITLE_CHARS)?;
    let text = encode("text", &request.text, MAX_TEXT_CHARS)?;
    let priority = check_range("priority", request.priority, 0..=10)?;
    show(context, Popup { title, text, priority }, |_, outcome| outcome)
}

/// Queues a pop-up, and calls `then` with the outcome, at the latest after [`limits::NOTIFY_MS`].
pub fn show<R: 'static>(
    context: &mut Context<'_>,
    popup: Popup,
    then: impl FnOnce(&mut Context<'_>, Result<Notified>) -> Result<R> + Send + 'static,
) -> Result<Later<R>> {
    let popup = with_short_title(popup);
    let number = match context.tables(|tables| tables.app_queue.post(popup, tables.events.now_ms())) {
        Ok(number) => number,
        Err(refusal) => return then(context, Err(refusal)).map(Later::Now),
    };
    Ok(Later::after(Awaited::AppRequest(number), limits::NOTIFY_MS, move |context| {
        let outcome = match context.tables(move |tables| tables.app_queue.collect(number)) {
            Some(Some(result_code)) => Ok(explain(result_code)),
            Some(None) => Err(Error::new(ErrorCode::NOT_CAPABLE, "application.library 53.11 or later does not open")
                .hint("Update AmigaOS 4.1")),
            None => context.check_abort().and(Err(unanswered())),
        };
        then(context, outcome).map(Later::Now)
    }))
}

/// Moves the end of a long title to the front of the text, since application.library would silently cut it off.
fn with_short_title(popup: Popup) -> Popup {
    let title = popup.title.as_bytes();
    if title.len() <= MAX_TITLE_SHOWN {
        return popup;
    }
    let fitting = MAX_TITLE_SHOWN - "...".len();
    let last_space = title[..=fitting].iter().rposition(|byte| *byte == b' ');
    let (start, end) = title.split_at(last_space.unwrap_or(fitting));
    let title = CString::new([start, b"..."].concat()).unwrap_or_default();
    let text = [b"...", end.trim_ascii(), b": ", popup.text.as_bytes()].concat();
    Popup { title, text: CString::new(&text[..text.len().min(MAX_TEXT_CHARS)]).unwrap_or_default(), ..popup }
}

fn explain(result_code: u32) -> Notified {
    let reason = match result_code {
        APPNOTIFY_OK_MSGQUEUED | APPNOTIFY_OK_APPREGISTERED => None,
        APPNOTIFY_ERROR_SERVERNOTRUNNING => Some("Ringhio is not running"),
        APPNOTIFY_ERROR_TOOMANYMESSAGESQUEUED => Some("Ringhio has too many pop-ups waiting"),
        APPNOTIFY_ERROR_APPNOTALLOWED => Some("The Notifications preferences do not allow MCPd"),
        APPNOTIFY_ERROR_GAMEMODEACTIVE => Some("A game has asked not to be disturbed"),
        _ => Some("application.library refused it"),
    };
    Notified { result_code, queued: reason.is_none(), reason: reason.map(Into::into) }
}
