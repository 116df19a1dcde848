//! Commands that steer a script.

use super::call::Call;
use super::command::{ERROR, FAIL, Outcome, WARN};
use super::process::{Frame, OK, Progress};
use crate::read_args::{next_word, parse_number};
use crate::{DosError, Result, names};

fn frame<'a>(call: &'a mut Call) -> Result<&'a mut Frame> {
    call.shell.frames.last_mut().ok_or(DosError::ACTION_NOT_KNOWN)
}

/// Steering leaves the last return code for the next `If` to test.
fn unchanged(call: &Call) -> Result<Progress> {
    let last = call.shell.last;
    let fails = call.shell.frames.last().is_some_and(|frame| last.code >= frame.fail_at);
    Ok(if fails { OK } else { Progress::Done(last) })
}

fn first_two_words(mut line: &[u8]) -> [Vec<u8>; 2] {
    [(); 2].map(|()| next_word(&mut line).ok().flatten().map(|word| names::fold(&word.text)).unwrap_or_default())
}

/// Moves past the matching `EndIf`, or `Else` if that is wanted.
fn skip_branch(frame: &mut Frame, stop_at_else: bool) -> Result<()> {
    let mut depth = 0;
    while let Some(line) = frame.lines.get(frame.next) {
        frame.next += 1;
        match first_two_words(line)[0].as_slice() {
            b"IF" => depth += 1,
            b"ELSE" if depth == 0 && stop_at_else => return Ok(()),
            b"ENDIF" if depth == 0 => return Ok(()),
            b"ENDIF" => depth -= 1,
            _ => {}
        }
    }
    Err(DosError::REQUIRED_ARG_MISSING)
}

pub(super) fn nothing(call: &mut Call) -> Result<Progress> {
    unchanged(call)
}

pub(super) fn condition(call: &mut Call) -> Result<Progress> {
    let level = [("WARN", WARN), ("ERROR", ERROR), ("FAIL", FAIL)].into_iter().find(|(name, _)| call.has(name));
    let holds = if let Some((_, level)) = level {
        call.shell.last.code >= level
    } else if call.has("EXISTS") {
        call.machine.examine(call.dir, &call.text("EXISTS")).is_ok()
    } else {
        let operator = ["EQ", "GT", "GE"].into_iter().find(|name| call.has(name));
        let operator = operator.ok_or(DosError::REQUIRED_ARG_MISSING)?;
        let (left, right) = (call.text("LEFT"), call.text(operator));
        let order = match call.has("VAL") {
            true => parse_number(&left).unwrap_or(0).cmp(&parse_number(&right).unwrap_or(0)),
            false => names::fold(&left).cmp(&names::fold(&right)),
        };
        (order.is_eq() && operator != "GT") || (order.is_gt() && operator != "EQ")
    };
    if holds == call.has("NOT") {
        skip_branch(frame(call)?, true)?;
    }
    unchanged(call)
}

pub(super) fn otherwise(call: &mut Call) -> Result<Progress> {
    skip_branch(frame(call)?, false)?;
    unchanged(call)
}

pub(super) fn skip(call: &mut Call) -> Result<Progress> {
    let (label, back) = (names::fold(&call.text("LABEL")), call.has("BACK"));
    let frame = frame(call)?;
    let found = (if back { 0 } else { frame.next }..frame.lines.len()).find(|&at| {
        let [command, name] = first_two_words(&frame.lines[at]);
        command == b"LAB" && (label.is_empty() || name == label)
    });
    frame.next = found.map_or(frame.lines.len(), |at| at + 1);
    found.ok_or(DosError::OBJECT_NOT_FOUND)?;
    unchanged(call)
}

pub(super) fn quit(call: &mut Call) -> Result<Progress> {
    let frame = frame(call)?;
    frame.next = frame.lines.len();
    Ok(Progress::Done(Outcome { code: call.number("RC").unwrap_or(0), io_err: 0 }))
}

pub(super) fn fail_at(call: &mut Call) -> Result<Progress> {
    match call.number("RCLIM") {
        Some(limit @ 1..) => frame(call)?.fail_at = limit,
        Some(_) => return Err(DosError::BAD_NUMBER),
        None => {
            let limit = frame(call)?.fail_at;
            return call.print_line(&[format!("Fail limit: {limit}").as_bytes()]);
        }
    }
    Ok(OK)
}

pub(super) fn execute(call: &mut Call) -> Result<Progress> {
    let mut arguments = call.line;
    let script = next_word(&mut arguments)?.ok_or(DosError::REQUIRED_ARG_MISSING)?;
    call.shell.load_script(call.machine, &script.text, arguments)
}
