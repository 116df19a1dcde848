//! Translates the JSON-RPC errors of the legacy wire into our [`Error`].

use mcpd_core::dos_error::DosError;
use mcpd_core::path::Path;
use protocol::legacy::{self, DOS_MESSAGES, OTHER_DOS_MESSAGE};
use protocol::{Error, ErrorCode, Result};
use serde_json::Value;

use super::daemon::UPGRADE_HINT;

/// Takes the result out of a reply. Fails if the reply is an error, or the result is of the wrong JSON type.
pub fn result_of(method: &str, mut reply: Value) -> Result<Value> {
    let is_list = legacy::by_name(method).is_some_and(|row| row.list.is_some());
    if reply["error"].is_object() {
        return Err(translate(method, &reply["error"]));
    }
    match reply.get_mut("result").map(Value::take) {
        Some(result @ Value::Array(_)) if is_list => Ok(result),
        Some(result @ Value::Object(_)) if !is_list => Ok(result),
        _ => Err(Error::may_have_run(&format!("the reply to {method} has a missing or malformed result"))),
    }
}

fn translate(method: &str, error: &Value) -> Error {
    let data = &error["data"];
    let message = error["message"].as_str().unwrap_or("It gave no reason").trim_end_matches('.');
    let with_message = |code| Error::new(code, format!("{method} failed: {message}"));
    let path = data["path"].as_str().or(data["src"].as_str());
    // The AmigaDOS error number is in `ioerr`, or else is looked up by its message.
    let by_message = DOS_MESSAGES.iter().find(|(_, text)| *text == message).map(|(number, _)| *number);
    let number = data["ioerr"].as_i64().map(|number| number as i32).filter(|number| *number != 0).or(by_message);
    match error["code"].as_i64().unwrap_or(legacy::FAILED) {
        legacy::NOT_ENABLED => {
            Error::new(ErrorCode::DENIED, "This MCPd serves only paired hosts, and the target has no key").hint(
                "Run `amiga-fleet-mcp keygen`, put the result in the target's channels.mcpd as key = \"...\", and run \
             `MCPd --pair KEY` on the Amiga",
            )
        }
        legacy::NO_SUCH_METHOD => with_message(ErrorCode::NOT_CAPABLE).hint(UPGRADE_HINT),
        legacy::INVALID_PARAMS if data["job_id"].is_number() => {
            with_message(ErrorCode::NOT_FOUND).about(format!("job {}", data["job_id"])).hint("exec_list shows the jobs")
        }
        legacy::INVALID_PARAMS => {
            Error { object: data["missing"].as_str().map(Into::into), ..with_message(ErrorCode::INVALID_PARAMS) }
        }
        legacy::NOT_AVAILABLE if data["reason"] == "input_disabled" => {
            Error::new(ErrorCode::NOT_CAPABLE, "The daemon's gate for input is shut")
                .about("input_disabled")
                .hint("Somebody at the Amiga has to run MCPd-Enable-Input, and start MCPd again")
        }
        legacy::NOT_AVAILABLE => with_message(ErrorCode::NOT_CAPABLE),
        legacy::BUSY => with_message(ErrorCode::BUSY).hint("Try again shortly"),
        legacy::CANCELLED => Error::cancelled(),
        legacy::INTERNAL => with_message(ErrorCode::INTERNAL).hint("The Amiga may be short of memory"),
        _ => match (number, path) {
            (Some(number), _) => about_file(DosError(number), verb_of(method), path.unwrap_or("the file")),
            (None, Some(path)) if message == OTHER_DOS_MESSAGE => Error::new(
                ErrorCode::FAILED,
                format!("Cannot {} {path}, and this daemon does not say why", verb_of(method)),
            )
            .about(path)
            .hint("Check with sys_volumes that the volume is there, and the file's protection with List"),
            _ if data["name"].is_string() => with_message(ErrorCode::NOT_FOUND).hint("sys_tasks lists the tasks"),
            _ => match data["output"].as_str() {
                Some(output) => Error::new(ErrorCode::FAILED, format!("{method} failed: {}", output.trim())),
                None => Error { object: path.map(Into::into), ..with_message(ErrorCode::FAILED) },
            },
        },
    }
}

/// Whether the call ended without an answer from the daemon.
pub fn has_lost_the_link(error: &Error) -> bool {
    [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN, ErrorCode::UNREACHABLE].contains(&error.code)
}

/// Whether an error ends a call on many files, and not only the work on one of them.
pub fn ends_the_call(error: &Error) -> bool {
    has_lost_the_link(error) || error.code == ErrorCode::CANCELLED
}

/// The error that our own daemon would give for this AmigaDOS error on `path`.
pub fn about_file(error: DosError, verb: &str, path: &str) -> Error {
    error.while_trying(verb, &Path::from_bytes(mcpd_core::text::encode_for_display(path).as_bytes()))
}

/// What a method does to its path, as the verb of a message such as "Cannot read RAM:a".
fn verb_of(method: &str) -> &str {
    match method {
        "fs.stat" => "examine",
        "fs.makedir" => "make the drawer",
        "fs.stream_get" | "sys.executable.symbols" => "read",
        "fs.stream_put" | "fs.write_chunk" | "wb.screenshot" => "write",
        "exec.cmd" => "run in",
        other => other.strip_prefix("fs.").unwrap_or("use"),
    }
}
