//! The housekeeping tasks that poll for crashes, tasks and windows, and turn what they find into events.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::events::{Action, AlertSeen, Change, Details, TaskSeen, WindowSeen};
use protocol::wire::Inline;

use crate::base::{limits, text};
use crate::platform::{Detail, ExecList, Trapped};
use crate::runtime::ids::Topic;
use crate::runtime::tables::Tables;
use crate::runtime::tables::crashes::SuspectedCrash;
use crate::runtime::tables::watches::{PollState, PolledObject, Polling, task_digest, window_digest};
use crate::runtime::worker::Context;
use crate::services::debug::{alert, crash};
use crate::services::desktop::gui;

const MAX_TRAPS_REMEMBERED: usize = 32;

fn alert_seen(source: &str, alert_code: u32) -> AlertSeen {
    AlertSeen { source: source.into(), alert_code, decoded: alert::decode(alert_code), ..AlertSeen::default() }
}

/// The traps that have proved to be crashes since the last poll. The others are kept to be checked a few more times.
fn fatal_traps(context: &mut Context<'_>, known_alert: [u32; 4]) -> Vec<Trapped> {
    let os = context.os;
    let now_ms = os.uptime_ms();
    let mut suspects = context.tables(|tables| core::mem::take(&mut tables.watches.suspects));
    for trapped in core::iter::from_fn(|| os.take_trap()).take(limits::EVENTS) {
        suspects.retain(|earlier| earlier.trapped.task != trapped.task);
        suspects.push(SuspectedCrash { trapped, known_alert, seen_ms: now_ms });
    }

    let fatal = suspects.extract_if(.., |suspect| suspect.was_fatal(os, now_ms)).map(|it| it.trapped).collect();
    suspects.retain(|suspect| suspect.next_check_ms(now_ms).is_some());
    suspects.drain(..suspects.len().saturating_sub(MAX_TRAPS_REMEMBERED));
    if let Some(due_ms) = suspects.iter().filter_map(|suspect| suspect.next_check_ms(now_ms)).min() {
        context.tables(move |tables| {
            tables.watches.suspects = suspects;
            tables.watches.suspects_due_ms = Some(due_ms);
        });
    }
    fatal
}

/// Turns fatal traps, and a change of exec's alert record, into events.
pub fn poll_crashes(context: &mut Context<'_>) {
    let os = context.os;
    let (look, known_alert) =
        context.tables(|tables| (tables.watches.alerts.begin(tables.events.now_ms()), tables.watches.last_alert));
    // Read the alert record before the traps: if the hook saw the trap behind this alert, that trap is queued by now.
    let record = os.last_alert();
    for trapped in fatal_traps(context, known_alert) {
        report_crash(context, trapped);
    }

    let (_, lost) = os.hook_counts();
    context.tables(move |tables| {
        if tables.watches.traps_lost != lost {
            tables.watches.traps_lost = lost;
            tables.events.note_loss(Topic::Crash);
        }
        note_alert(tables, record, look.is_backlog);
        if tables.watches.alerts.end(look) {
            tables.events.wake_readers();
        }
    });
}

/// Records a fatal trap as a crash, and raises its event.
fn report_crash(context: &mut Context<'_>, trapped: Trapped) {
    let pids = trapped.pids;
    let crash = crash::describe(context.os, trapped);
    let alert = alert_seen("crash_hook", alert::DEAD_END | crash.registers.0.traptype & 0xffff);
    context.tables(move |tables| {
        let hooked = &mut tables.watches.hooked;
        hooked.drain(..hooked.len().saturating_sub(MAX_TRAPS_REMEMBERED));
        hooked.push(crash.task_address);
        let crash = tables.jobs.note_crash(pids, crash);
        crash::remember(tables, crash.clone(), pids.map(|(pid, _)| pid));
        let details = Details { alert: Some(Inline(alert)), crash: Some(Inline(crash)), ..Details::default() };
        tables.events.push(Topic::Crash, &details, false);
    });
}

/// Raises an alert event if exec's alert record has changed. A dead end that the hook missed raises a crash event too.
fn note_alert(tables: &mut Tables, record @ [code, task, ..]: [u32; 4], is_backlog: bool) {
    let previous = core::mem::replace(&mut tables.watches.last_alert, record);
    if previous == record || code == alert::NONE {
        return;
    }
    let seen =
        AlertSeen { previous: Some(previous[0]), payload: record[1..].into(), ..alert_seen("alert_record", code) };
    let hooked = &mut tables.watches.hooked;
    let reported = hooked.iter().position(|address| *address == task);
    if let Some(index) = reported {
        hooked.remove(index);
    }
    let is_unreported_crash = seen.decoded.dead_end && reported.is_none();
    let details = Details { alert: Some(Inline(seen)), ..Details::default() };
    tables.events.push(Topic::Alert, &details, is_backlog);
    if is_unreported_crash {
        tables.events.push(Topic::Crash, &details, is_backlog);
    }
}

/// Raises an event for each task that has started or ended since the last poll.
pub fn poll_tasks(context: &mut Context<'_>) {
    let os = context.os;
    let list = || {
        // A process that has crashed or is running is on neither of exec's task lists, but it still exists.
        let nodes = [os.exec_list(ExecList::Tasks, limits::LIST_NODES), os.processes(limits::LIST_NODES)].concat();
        let seen = nodes.iter().map(|node| {
            let id = (node.address, node.pid());
            PolledObject { id, name: text::decode(&node.name), place: String::new(), digest: task_digest(id.0, id.1) }
        });
        Some(seen.collect())
    };
    let describe = |seen: &PolledObject, is_new| Details {
        change: change(seen, if is_new { Action::ADDED } else { Action::REMOVED }),
        task: Some(Inline(TaskSeen { task_address: seen.id.0 })),
        ..Details::default()
    };
    report_differences(context, Topic::Task, |watches| &mut watches.tasks, list, describe);
}

/// Raises an event for each window that has opened or closed since the last poll.
pub fn poll_windows(context: &mut Context<'_>) {
    let os = context.os;
    let list = || {
        let scene = os.scene(Detail::Outline).filter(|scene| !scene.truncated)?;
        let seen = gui::windows(&scene).map(|placed| PolledObject {
            id: (placed.window.id, 0),
            name: text::decode(&placed.window.title),
            place: text::decode(&placed.screen.default_title),
            digest: window_digest(placed.window.id, &placed.window.title),
        });
        Some(seen.collect())
    };
    let describe = |seen: &PolledObject, is_new| Details {
        change: change(seen, if is_new { Action::OPENED } else { Action::CLOSED }),
        window: Some(Inline(WindowSeen {
            r#ref: gui::window_reference(seen.id.0, &seen.name),
            screen: seen.place.clone(),
        })),
        ..Details::default()
    };
    report_differences(context, Topic::Window, |watches| &mut watches.windows, list, describe);
}

fn change(seen: &PolledObject, action: Action) -> Option<Inline<Change>> {
    Some(Inline(Change { action, name: seen.name.clone() }))
}

/// Raises an event for each difference between what `list` returns and what it returned last time.
///
/// `list` returns `None` if it cannot get a complete list. The flag passed to `describe` is true for a new item.
fn report_differences(
    context: &mut Context<'_>,
    topic: Topic,
    watch: fn(&mut Polling) -> &mut PollState,
    list: impl FnOnce() -> Option<Vec<PolledObject>>,
    describe: fn(&PolledObject, bool) -> Details,
) {
    let (look, before) = context.tables(move |tables| {
        let watch = watch(&mut tables.watches);
        (watch.begin(tables.events.now_ms()), watch.seen.take())
    });

    let mut now = list();
    let mut differences = Vec::new();
    if let Some(now) = &mut now {
        now.sort_unstable_by_key(|seen| seen.id);
        now.dedup_by_key(|seen| seen.id);
        let missing_from =
            |list: &[PolledObject], seen: &PolledObject| list.binary_search_by_key(&seen.id, |it| it.id).is_err();
        if let Some(before) = &before {
            differences.extend(before.iter().filter(|gone| missing_from(now, gone)).map(|gone| describe(gone, false)));
            differences.extend(now.iter().filter(|new| missing_from(before, new)).map(|new| describe(new, true)));
        }
    }
    context.tables(move |tables| {
        if look.is_backlog && before.is_some() {
            tables.events.note_gap(topic);
        }
        for details in &differences {
            tables.events.push(topic, details, look.is_backlog);
        }
        let watch = watch(&mut tables.watches);
        watch.set_seen(now.or(before));
        if watch.end(look) {
            tables.events.wake_readers();
        }
    });
}
