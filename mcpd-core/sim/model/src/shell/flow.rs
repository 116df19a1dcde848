//! The control-flow commands of scripts: `If`, `Else`, `Skip`, `Quit`, `FailAt` and `Execute`.

use super::call::BuiltinCall;
use super::command::{ERROR, FAIL, ShellOutcome, WARN};
use super::process::{CommandProgress, OK, ScriptFrame};
use crate::read_args::{next_word, parse_number};
use crate::{IoErr, Result, names};

/// The script that is running.
fn frame<'a>(call: &'a mut BuiltinCall) -> Result<&'a mut ScriptFrame> {
    call.shell.frames.last_mut().ok_or(IoErr::ACTION_NOT_KNOWN)
}

/// Ends a control-flow command with the previous outcome, so that the next `If` can test it. An outcome that would stop
/// the script is cleared instead.
fn keep_last_outcome(call: &BuiltinCall) -> Result<CommandProgress> {
    let last = call.shell.last;
    let fails = call.shell.frames.last().is_some_and(|frame| last.code >= frame.fail_at);
    Ok(if fails { OK } else { CommandProgress::Done(last) })
}

/// The first two words of a line, case-folded. A missing word is empty.
fn first_two_words(mut line: &[u8]) -> [Vec<u8>; 2] {
    let mut take_word = || match next_word(&mut line) {
        Ok(Some(word)) => names::fold(&word.text),
        _ => Vec::new(),
    };
    [take_word(), take_word()]
}

/// Moves past the matching `EndIf`, or with `stop_at_else` past a matching `Else` that comes first.
fn skip_branch(frame: &mut ScriptFrame, stop_at_else: bool) -> Result<()> {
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
    Err(IoErr::REQUIRED_ARG_MISSING)
}

/// `EndIf` and `Lab`, which only mark a line.
pub(super) fn nothing(call: &mut BuiltinCall) -> Result<CommandProgress> {
    keep_last_outcome(call)
}

/// `If`.
pub(super) fn condition(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let level = [("WARN", WARN), ("ERROR", ERROR), ("FAIL", FAIL)].into_iter().find(|(name, _)| call.has(name));
    let holds = if let Some((_, level)) = level {
        call.shell.last.code >= level
    } else if call.has("EXISTS") {
        call.machine.examine(call.dir, &call.text("EXISTS")).is_ok()
    } else {
        let operator = ["EQ", "GT", "GE"].into_iter().find(|name| call.has(name));
        let operator = operator.ok_or(IoErr::REQUIRED_ARG_MISSING)?;
        let (left, right) = (call.text("LEFT"), call.text(operator));
        let order = if call.has("VAL") {
            parse_number(&left).unwrap_or(0).cmp(&parse_number(&right).unwrap_or(0))
        } else {
            names::fold(&left).cmp(&names::fold(&right))
        };
        match operator {
            "EQ" => order.is_eq(),
            "GT" => order.is_gt(),
            _ => order.is_ge(),
        }
    };
    let is_taken = if call.has("NOT") { !holds } else { holds };
    if !is_taken {
        skip_branch(frame(call)?, true)?;
    }
    keep_last_outcome(call)
}

/// `Else`. It runs only at the end of the branch that was taken, so it skips the other.
pub(super) fn else_branch(call: &mut BuiltinCall) -> Result<CommandProgress> {
    skip_branch(frame(call)?, false)?;
    keep_last_outcome(call)
}

pub(super) fn skip(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let label = names::fold(&call.text("LABEL"));
    let back = call.has("BACK");
    let frame = frame(call)?;
    let start = if back { 0 } else { frame.next };
    let found = (start..frame.lines.len()).find(|&at| {
        let [command, name] = first_two_words(&frame.lines[at]);
        command == b"LAB" && (label.is_empty() || name == label)
    });
    let Some(at) = found else {
        frame.next = frame.lines.len();
        return Err(IoErr::OBJECT_NOT_FOUND);
    };
    frame.next = at + 1;
    keep_last_outcome(call)
}

pub(super) fn quit(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let frame = frame(call)?;
    frame.next = frame.lines.len();
    Ok(CommandProgress::Done(ShellOutcome { code: call.number("RC").unwrap_or(0), io_err: 0 }))
}

pub(super) fn fail_at(call: &mut BuiltinCall) -> Result<CommandProgress> {
    match call.number("RCLIM") {
        Some(limit @ 1..) => frame(call)?.fail_at = limit,
        Some(_) => return Err(IoErr::BAD_NUMBER),
        None => {
            let limit = frame(call)?.fail_at;
            return call.print_line(&[format!("Fail limit: {limit}").as_bytes()]);
        }
    }
    Ok(OK)
}

pub(super) fn execute(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let mut arguments = call.line;
    let script = next_word(&mut arguments)?.ok_or(IoErr::REQUIRED_ARG_MISSING)?;
    call.shell.load_script(call.machine, &script.text, arguments)
}
