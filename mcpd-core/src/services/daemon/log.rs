//! Reading the daemon's log, and the status text made from its open entries.

use alloc::format;
use alloc::string::String;

use protocol::messages::proto::{GetStatusText, StatusText};
use protocol::messages::sys::{GetLog, Log, LogEntry, LogKind};
use protocol::wire::Millis;
use protocol::{Method, MethodInfo, Result};

use crate::base::errors::check_range;
use crate::base::version::VERSION;
use crate::base::{charset, limits};
use crate::runtime::log::{ActivityEntry, Subject};
use crate::runtime::worker::Context;

/// Whether an entry records a call of `method`. This lets a call leave itself out of its own reply.
fn is_call_of(entry: &ActivityEntry, method: &MethodInfo) -> bool {
    matches!(entry.subject, Subject::Call(_, own) if own.number == method.number)
}

pub fn log(context: &mut Context<'_>, request: GetLog) -> Result<Log> {
    let limit = check_range("limit", request.limit, 1..=limits::LOG_PAGE)? as usize;
    let hides_arguments = request.hide_arguments || context.is_read_only();
    let page = context.tables(move |tables| tables.log.page(limit, request.before, request.changes_only));

    let now = context.os.now();
    let now_ms = context.os.uptime_ms();
    let describe = |entry: &ActivityEntry| LogEntry {
        number: entry.ending.map(|(number, _)| number),
        kind: entry.subject.kind(),
        date: now.earlier_by(now_ms - entry.began_ms).iso(),
        duration_s: Millis(entry.ending.map_or(now_ms, |(_, ended_ms)| ended_ms) - entry.began_ms),
        who: entry.who(),
        what: entry.subject.name(),
        object: if hides_arguments { entry.object_without_arguments() } else { entry.shown_object() },
        outcome: entry.outcome.clone(),
    };
    Ok(Log {
        entries: page.ended.iter().map(describe).collect(),
        open: page.open.iter().filter(|entry| !is_call_of(entry, GetLog::INFO)).map(describe).collect(),
        next_before: page.next_before,
        dropped: page.dropped,
    })
}

pub fn status(context: &mut Context<'_>, _: GetStatusText) -> Result<StatusText> {
    let (open, lease_holder) = context.tables(|tables| {
        let is_leased = tables.lease.status(&Default::default(), tables.log.now_ms).is_some();
        let holder = if is_leased { tables.lease.holder().cloned() } else { None };
        (tables.log.page(0, None, false).open, holder)
    });
    let now_ms = context.os.uptime_ms();
    let hides_arguments = context.is_read_only();

    let mut text = format!("MCPd {VERSION} is running.\n");
    if let Some(holder) = lease_holder {
        text += &format!("Reserved by {}.\n", printable(&format!("{holder}")));
    }
    for (heading, kind) in [("Connected", LogKind::CONNECTION), ("Calls", LogKind::CALL), ("Jobs", LogKind::JOB)] {
        let shown = |entry: &&ActivityEntry| entry.subject.kind() == kind && !is_call_of(entry, GetStatusText::INFO);
        let lines: String =
            open.iter().filter(shown).map(|entry| status_line(entry, now_ms, hides_arguments)).collect();
        if lines.is_empty() {
            text += &format!("{heading}: none\n");
        } else {
            text += &format!("{heading}:\n{lines}");
        }
    }
    Ok(StatusText { text })
}

fn status_line(entry: &ActivityEntry, now_ms: u64, hides_arguments: bool) -> String {
    let what = match entry.subject {
        Subject::Connection(_) => entry.shown_object(),
        subject if hides_arguments => format!("{} {}", subject.name(), entry.object_without_arguments()),
        subject => format!("{} {}", subject.name(), entry.shown_object()),
    };
    let state = entry.outcome.as_ref().map(|outcome| format!(", {outcome}")).unwrap_or_default();
    let who = if entry.caller.is_some() { entry.who() } else { "MCPd itself".into() };
    let line = format!("  {}{state} ({who}, {} s)", what.trim_end(), (now_ms - entry.began_ms) / 1000);
    printable(&line) + "\n"
}

/// Replaces control characters, and those that the Amiga's character set lacks, with `?` for display in a console.
fn printable(text: &str) -> String {
    let charset = charset::current();
    let is_shown = |character: char| !character.is_control() && charset.byte(character).is_some();
    text.chars().map(|character| if is_shown(character) { character } else { '?' }).collect()
}
