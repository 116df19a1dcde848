//! Checks of ARexx, with scripts that touch nothing.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;

use protocol::messages::exec::Signal;

use super::jobs::{EndedJob, POLL_MS, TIMEOUT_MS, await_end};
use super::{CheckContext, CheckFailure, CheckResult, NamedCheck, expect};
use crate::platform::{RexxReply, ScriptLaunch};
use crate::runtime::event_loop::Message;
use crate::runtime::files::write_scratch;
use crate::services::rexx::{REXXMAST_PORT, is_rexxmast_running};

pub(super) const CHECKS: &[NamedCheck] = &[
    ("an ARexx command brings back its result", |context| with_mast(context, result)),
    ("a script gets its argument and port, and gives output and a code", |context| with_mast(context, script)),
    ("a break reaches a script", |context| with_mast(context, interrupt)),
];

/// Runs a check if RexxMast is running, and skips it otherwise.
fn with_mast(context: &mut CheckContext<'_>, check: fn(&mut CheckContext<'_>) -> CheckResult) -> CheckResult {
    if is_rexxmast_running(context.os) { check(context) } else { Ok("not tried, since RexxMast is not running".into()) }
}

/// Writes a script to the scratch drawer, and returns its path.
fn write_script(context: &CheckContext<'_>, program: &str) -> Result<Vec<u8>, CheckFailure> {
    let path = context.scratch.join(b"script");
    write_scratch(context.os, &path, program.as_bytes())?;
    Ok(path.as_bytes().into())
}

fn result(context: &mut CheckContext<'_>) -> CheckResult {
    let name = write_script(context, "/* */ RETURN 6 * 7\n")?;
    context.events.send_rexx(0, REXXMAST_PORT, &name)?;
    let deadline = context.os.uptime_ms() + TIMEOUT_MS;
    while context.os.uptime_ms() < deadline {
        if let Some(Message::RexxReply(_, reply)) = context.events.next_message() {
            return expect(reply, RexxReply { result: Some(b"42".into()), ..RexxReply::default() });
        }
        context.events.wait(&mut [], Some(POLL_MS));
    }
    Err("no answer came, and MCPd cannot end before it does".into())
}

/// Runs a script as a job to its end. While it runs, `meanwhile` is called periodically with its process id.
fn run(context: &mut CheckContext<'_>, program: &str, meanwhile: impl FnMut(u32)) -> Result<EndedJob, CheckFailure> {
    let output = context.scratch.join(b"output");
    let pid = Arc::new(AtomicU32::new(0));
    let line = [&write_script(context, program)?[..], b" a \"b\" $c"].concat();
    write_scratch(context.os, &output, b"")?;
    context.os.start_script(ScriptLaunch {
        job: 0,
        line: &line,
        host: c"NOWHERE",
        output: &output,
        pid: pid.clone(),
    })?;
    await_end(context, &output, &pid, meanwhile)
}

fn script(context: &mut CheckContext<'_>) -> CheckResult {
    let ended = run(context, "/* */ SAY ADDRESS() ARG(1); EXIT 7\n", drop)?;
    expect((ended.return_code, ended.output), (7, String::from("NOWHERE a \"b\" $c\n")))
}

fn interrupt(context: &mut CheckContext<'_>) -> CheckResult {
    let os = context.os;
    let program = "/* */ DO WHILE TIME('E') < 8; END\n";
    let ended = run(context, program, |pid| {
        if pid != 0 {
            os.send_break(pid, Signal::C);
        }
    })?;
    expect(ended.return_code != 0, true)
}
