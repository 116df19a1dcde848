//! Running ARexx scripts as jobs. They go to RexxMast as messages, so no shell parses their arguments.

use alloc::format;
use core::ffi::CStr;

use protocol::messages::rexx::{Ran, Run};
use protocol::{Error, ErrorCode, Result};

use super::{check_argstring_length, port_name};
use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::{limits, text};
use crate::platform::{ExecList, Platform, ScriptLaunch};
use crate::runtime::config::keys;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::files;
use crate::runtime::jobs::table::{NewJob, Purpose, Reserved};
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec;

/// The port of RexxMast.
pub const REXXMAST_PORT: &CStr = c"REXX";
/// ARexx's error number for a script that it cannot find.
const PROGRAM_NOT_FOUND: i32 = 1;
/// The comment put before a script's text, since ARexx runs only a file that starts with one. It shares the first line,
/// so line numbers stay the same.
const OPENING_COMMENT: &[u8] = b"/* */";

/// Whether RexxMast is running.
pub fn is_rexxmast_running(os: &dyn Platform) -> bool {
    os.exec_list(ExecList::Ports, limits::LIST_NODES).iter().any(|port| port.name == REXXMAST_PORT.to_bytes())
}

/// Validates a script's name. ARexx ends a name at a space, and treats one in quotes as the program's text.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    let is_plain = !name.is_empty() && !name.starts_with(['"', '\'']) && !name.contains(|character| character <= ' ');
    if is_plain {
        Ok(())
    } else {
        Err("must be a name with no space or opening quote; if its path has a space, use an assign")
    }
}

pub fn run(context: &mut Context<'_>, request: Run) -> Result<Later<Ran>> {
    let max_bytes = check_range("max_bytes", request.max_bytes, 0..=limits::OUTPUT_PER_CALL)?;
    let id = start(context, &request, Purpose::Callers)?;
    Ok(Later::after(Awaited::Job(id), request.timeout_s.0, move |context| {
        let ran = exec::answer(context, id, max_bytes);
        chain(context, ran, move |_, ran| match (ran?, request.script) {
            (ran, Some(name)) if ran.job.0.result2 == Some(PROGRAM_NOT_FOUND) => {
                Err(Error::new(ErrorCode::NOT_FOUND, format!("ARexx found no script {name}"))
                    .about(name)
                    .hint("Give its full path. The file has to start with a /* comment */"))
            }
            (ran, _) => Ok(Later::Now(ran)),
        })
    }))
}

/// Starts a script as a job, and returns the job's id.
pub fn start(context: &mut Context<'_>, request: &Run, purpose: Purpose) -> Result<u32> {
    let os = context.os;
    let (name, program) = match (&request.script, &request.text) {
        (Some(name), None) => {
            check_name(name).map_err(|problem| Error::invalid("script", format!("`script` {problem}")))?;
            (Some(text::encode_c("script", name)?), None)
        }
        (None, Some(program)) => {
            let source = text::encode_c("text", &program.replace("\r\n", "\n"))?;
            (None, Some([OPENING_COMMENT, source.as_bytes(), b"\n"].concat()))
        }
        _ => return Err(Error::invalid("script", "Give either `script` or `text`")),
    };
    let arguments = text::encode_c("arguments", &request.arguments)?;
    let host = match &request.port {
        Some(port) => port_name(port)?,
        None => REXXMAST_PORT.into(),
    };
    if !is_rexxmast_running(os) {
        let hint = if os.is_simulated() {
            "The simulator needs Regina and amiga-rexx for scripts; see docs/internals/os4run.md"
        } else {
            "Start it with exec_cmd: Run >NIL: SYS:System/RexxMast"
        };
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "RexxMast is not running").hint(hint));
    }
    context.need_memory(limits::SCRIPT_BUDGET)?;
    context.check_abort()?;

    let shown = format!("RX {} {}", request.script.as_deref().unwrap_or("(text)"), request.arguments);
    let job = NewJob {
        command: keys::redact(shown.trim_end()),
        is_command_line: false,
        purpose,
        caller: context.caller(),
        priority: limits::WORKER_PRIORITY.into(),
        free_memory: os.free_memory(),
        time_limit: request.time_limit_s,
    };
    let Reserved { id, pid, input, output, .. } = context.tables(move |tables| tables.jobs.reserve(job))?;

    // A script given as text is run from the job's input file.
    let name = name.as_ref().map_or(input.as_bytes(), |name| name.as_bytes());
    let space: &[u8] = if arguments.is_empty() { b"" } else { b" " };
    let line = check_argstring_length("arguments", [name, space, arguments.as_bytes()].concat())?;
    let start = || {
        if let Some(program) = &program {
            files::write_scratch(os, &input, program)?;
        }
        files::write_scratch(os, &output, b"")?;
        os.start_script(ScriptLaunch { job: id, line: &line, host: &host, output: &output, pid })
    };
    start().or_cannot("start the script with its output in", &output)?;
    context.tables(move |tables| tables.jobs.mark_started(id));
    Ok(id)
}
