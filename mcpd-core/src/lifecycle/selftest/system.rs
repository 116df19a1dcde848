//! Checks of exec, timer.device and the TCP/IP stack.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::{format, vec};
use core::cmp::Ordering;

use super::{CheckContext, CheckResult, NamedCheck, expect};
use crate::base::dos_error::DosError;
use crate::base::limits;
use crate::platform::{ExecList, FileOpenMode, NetError, SocketWatch};
use crate::runtime::charsets;
use crate::runtime::event_loop::{Message, with_workers};
use crate::runtime::worker::{Body, Finish, OrderKind, ReportKind, WorkerOrder, WorkerReport};

pub(super) const CHECKS: &[NamedCheck] = &[
    ("library versions", versions),
    ("memory figures", memory),
    ("memory is set, copied and compared at any alignment", bytes),
    ("exec's lists and last alert", exec_lists),
    ("a variable is set, read and removed", variable),
    ("the system's character set has a table", character_set),
    ("a wait without the network lasts as long as asked", timer),
    ("the entropy unit", entropy),
    ("a worker survives a panic, and its file is closed", panic),
    ("sockets do not block, and WaitSelect times out", sockets),
];

fn character_set(context: &mut CheckContext<'_>) -> CheckResult {
    let number = charsets::preferred_number(context.os).ok_or("locale.library does not open")?;
    let charset = charsets::load(context.os, number)
        .ok_or(format!("diskfont.library has no table for character set {number}"))?;
    Ok(format!("{}, in which byte 0xE8 is U+{:04X}", charset.name(), u32::from(charset.character(0xe8))))
}

/// Checks `memset`, `memcpy` and `memcmp` at every alignment of source and destination, for lengths up to 71.
fn bytes(_: &mut CheckContext<'_>) -> CheckResult {
    let source: [u8; 80] = core::array::from_fn(|index| 200 - index as u8);
    for case in 0..4 * 4 * 72 {
        // `black_box` keeps the compiler from replacing the calls with its own code.
        let (from, to, length) = core::hint::black_box((case % 4, case / 4 % 4, case / 16));
        let range = to..to + length;
        let (mut set, mut copy) = ([1; 80], [1; 80]);
        set[range.clone()].fill(0xa5);
        copy[range.clone()].copy_from_slice(&source[from..][..length]);
        let mut moved = source;
        moved.copy_within(from..from + length, to);
        for at in 0..80 {
            expect(moved[at], source[if range.contains(&at) { at - to + from } else { at }])?;
            let expected = if range.contains(&at) { (0xa5, source[at - to + from]) } else { (1, 1) };
            expect((set[at], copy[at]), expected)?;
        }
        expect(copy[range.clone()].cmp(&source[from..][..length]), Ordering::Equal)?;
        // Make the last byte smaller, and then an earlier one greater. `at` counts from 1.
        for (at, byte, order) in [(length, 0, Ordering::Less), (length / 2, 255, Ordering::Greater)] {
            if at > 0 {
                copy[to + at - 1] = byte;
                expect(copy[range.clone()].cmp(&source[from..][..length]), order)?;
            }
        }
    }
    Ok(String::new())
}

fn versions(context: &mut CheckContext<'_>) -> CheckResult {
    let mut report = String::new();
    for name in [c"exec.library", c"dos.library", c"version.library"] {
        let (version, revision) = context.os.library_version(name).ok_or(name)?;
        report += &format!("{} {version}.{revision} ", name.to_string_lossy());
    }
    Ok(report.trim_end().into())
}

fn memory(context: &mut CheckContext<'_>) -> CheckResult {
    let any = context.os.memory().any;
    expect((any.largest > 0, any.free <= any.total), (true, true))?;
    Ok(format!("{} of {} bytes free", any.free, any.total))
}

fn exec_lists(context: &mut CheckContext<'_>) -> CheckResult {
    let lists = [ExecList::Tasks, ExecList::Libraries, ExecList::Devices, ExecList::Ports];
    let nodes = lists.map(|list| context.os.exec_list(list, limits::LIST_NODES));
    expect(nodes[1].iter().any(|library| library.name == b"dos.library"), true)?;
    Ok(format!(
        "{:?} tasks, libraries, devices and ports; {:08x?}",
        nodes.map(|list| list.len()),
        context.os.last_alert()
    ))
}

fn variable(context: &mut CheckContext<'_>) -> CheckResult {
    let name = c"MCPd-selftest";
    let value = b"two\nlines \xe9";
    let mut buffer = vec![0; 32];
    context.os.write_variable(name, Some(value), false)?;
    let read = context.os.read_variable(name, &mut buffer);
    context.os.write_variable(name, None, false)?;
    expect(&buffer[..read?], value)?;
    expect(context.os.read_variable(name, &mut buffer), Err(DosError::OBJECT_NOT_FOUND))
}

/// Checks that a wait of 100 ms lasts about that long.
fn timed_wait(context: &mut CheckContext<'_>, watches: &mut [SocketWatch]) -> CheckResult {
    let start = context.os.uptime_ms();
    // A spurious wake-up is allowed, but not every time.
    for _ in 0..4 {
        expect(context.events.wait(watches, Some(100)).stack_failed, false)?;
        let elapsed = context.os.uptime_ms() - start;
        if elapsed >= 80 {
            return Ok(format!("100 ms took {elapsed}"));
        }
    }
    Err("the wait returns at once".into())
}

fn timer(context: &mut CheckContext<'_>) -> CheckResult {
    timed_wait(context, &mut []).map(|took| format!("{took}; E-clock {} Hz", context.os.eclock_frequency()))
}

fn entropy(context: &mut CheckContext<'_>) -> CheckResult {
    let mut bytes = vec![0; 64];
    let start = context.os.uptime_ms();
    expect(context.os.entropy(&mut bytes), true)?;
    let distinct = (0..=255).filter(|value| bytes.contains(value)).count();
    let remark = format!("64 bytes with {distinct} different values in {} ms", context.os.uptime_ms() - start);
    if distinct >= 16 { Ok(remark) } else { Err(remark.into()) }
}

fn panic(context: &mut CheckContext<'_>) -> CheckResult {
    let path = context.scratch.join(b"held");
    let held = path.clone();
    let body: Body = Box::new(move |worker| {
        let _open = worker.os.open(&held, FileOpenMode::New);
        panic!("the self-test's drill");
    });
    let survived = with_workers(context.events, &[limits::WORKER_STACK], |events| {
        events.post(0, WorkerOrder(OrderKind::Run(Box::default(), body)));
        loop {
            match events.next_message() {
                Some(Message::Worker(_, WorkerReport(kind))) => {
                    return matches!(kind, ReportKind::Finished(Finish::Broken(_)));
                }
                _ => drop(events.wait(&mut [], None)),
            }
        }
    })?;
    expect((survived, context.os.delete(&path)), (true, Ok(())))
}

fn sockets(context: &mut CheckContext<'_>) -> CheckResult {
    if !context.events.open_stack() {
        return Err("bsdsocket.library 4 does not open; start the network first".into());
    }
    let verdict = context.events.listen(0).map_err(Into::into).and_then(|(socket, port)| {
        let accepted = context.events.accept(socket).map(|(socket, _)| socket);
        let waited = timed_wait(context, &mut [SocketWatch::new(socket, true, false)]);
        if let Ok(unexpected) = accepted {
            context.events.close(unexpected);
        }
        context.events.close(socket);
        expect((accepted, port != 0), (Err(NetError::WouldBlock), true)).and(waited)
    });
    context.events.close_stack();
    verdict
}
