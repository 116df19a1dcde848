//! Listing applications' ARexx ports, and sending commands to them. Waiting for an answer holds no worker.

pub(crate) mod scripts;

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::rexx::{Answered, GetPorts, Host, Ports, Send};
use protocol::{Error, ErrorCode, Result};

pub use self::scripts::{REXXMAST_PORT, check_name, is_rexxmast_running, run};
use crate::base::errors::{check_range, short_of_memory};
use crate::base::{limits, text};
use crate::platform::{ExecList, ExecNode, NodeDetails, NotSent, RexxReply};
use crate::runtime::config::keys;
use crate::runtime::dispatch::Later;
use crate::runtime::worker::{Awaited, Context};

const MAX_COMMAND_SHOWN: usize = 40;
/// The bits of a port's flags that select what an arriving message causes. 0 means a signal to the port's task.
const PF_ACTION: u8 = 3;

/// Why a command must not go to this port, and what to do instead.
fn refusal_for(port: &ExecNode) -> Option<(&'static str, &'static str)> {
    match (&port.name[..], port.details) {
        (b"MCPD", _) => Some(("is the daemon's own port", "Call the method itself")),
        (name, _) if name.starts_with(b"MCPd.") => Some(("is private to the daemon", "See rexx_ports")),
        (b"REXX" | b"AREXX", _) => Some(("is the port of RexxMast", "Start scripts with rexx_run")),
        (_, NodeDetails::Port(flags)) if flags & PF_ACTION != 0 => {
            Some(("signals no program, so it is not an ARexx host", "See rexx_ports"))
        }
        _ => None,
    }
}

/// Whether a port's name follows the convention for ARexx hosts: no lower case, spaces or control characters.
fn is_named_as_host(name: &str) -> bool {
    !name.contains(|character: char| character.is_ascii_lowercase() || character <= ' ')
}

pub fn ports(context: &mut Context<'_>, _: GetPorts) -> Result<Ports> {
    let all = context.os.exec_list(ExecList::Ports, limits::LIST_NODES + 1);
    let usable =
        all.iter().take(limits::LIST_NODES).filter(|port| !port.name.is_empty() && refusal_for(port).is_none());
    let mut names: Vec<String> = usable.map(|port| text::decode(&port.name)).collect();
    names.sort_unstable();
    names.dedup();

    let (host_names, others): (Vec<_>, _) = names.into_iter().partition(|name| is_named_as_host(name));
    let mut hosts = Vec::with_capacity(host_names.len());
    for name in host_names {
        let port = text::encode_for_display(&name);
        let unanswered = context.tables(move |tables| tables.rexx.unanswered(&port)) as u32;
        hosts.push(Host { name, unanswered });
    }
    let rexxmast = all.iter().any(|port| port.name == REXXMAST_PORT.to_bytes());
    Ok(Ports { hosts, others, rexxmast, truncated: all.len() > limits::LIST_NODES })
}

fn port_name(name: &str) -> Result<CString> {
    let encoded = text::encode_c("port", name)?;
    if !(1..=limits::PORT_NAME).contains(&encoded.count_bytes()) {
        let message = format!("`port` must have from 1 to {} characters", limits::PORT_NAME);
        return Err(Error::invalid("port", message).hint("See rexx_ports"));
    }
    Ok(encoded)
}

fn no_port(name: &str) -> Error {
    Error::new(ErrorCode::NOT_FOUND, format!("There is no port {name}"))
        .about(name)
        .hint("See rexx_ports: the case of a name counts, and the application has to be running")
}

/// Returns `text` if it is short enough for an ARexx argument string.
fn check_argstring_length(parameter: &str, text: Vec<u8>) -> Result<Vec<u8>> {
    if text.len() > limits::REXX_STRING {
        return Err(Error::invalid(parameter, format!("ARexx takes at most {} characters", limits::REXX_STRING)));
    }
    Ok(text)
}

pub fn send(context: &mut Context<'_>, request: Send) -> Result<Later<Answered>> {
    let Send { port: name, command, timeout_s, any_name } = request;
    check_range("timeout_s", timeout_s.0.div_ceil(1000), 0..=u64::from(limits::WAIT_MS / 1000))?;
    let port = port_name(&name)?;
    let line = check_argstring_length("command", text::encode_c("command", &command)?.into())?;
    if command.trim().is_empty() {
        return Err(Error::invalid("command", "The command is empty").hint("Give one from the application's manual"));
    }

    let all = context.os.exec_list(ExecList::Ports, limits::LIST_NODES);
    let found = all.iter().find(|node| node.name == port.to_bytes()).ok_or_else(|| no_port(&name))?;
    let unusual = "If its manual says that it is one, add any_name: true. Any other program may crash";
    let name_refusal = (!any_name && !is_named_as_host(&name)).then_some(("is not named like an ARexx host", unusual));
    if let Some((reason, hint)) = refusal_for(found).or(name_refusal) {
        return Err(Error::invalid("port", format!("{name} {reason}")).hint(hint));
    }
    context.need_memory(line.len() as u64)?;
    context.check_abort()?;

    let shown = crate::runtime::log::program_of(&keys::redact(&command)).chars().take(MAX_COMMAND_SHOWN).collect();
    let number =
        context.tables(move |tables| tables.rexx.post(port, line, shown, tables.events.now_ms(), timeout_s.0))?;
    Ok(Later::after(Awaited::Rexx(number), timeout_s.0, move |context| {
        match context.tables(move |tables| tables.rexx.collect(number)) {
            Some(Ok(RexxReply { code, result, error })) => Ok(Later::Now(Answered {
                rc: code,
                result: result.map(|result| text::decode(&result)),
                error_number: Some(error).filter(|error| *error != 0),
            })),
            Some(Err(NotSent::NoPort)) => Err(no_port(&name)),
            Some(Err(NotSent::NoMemory)) => Err(short_of_memory()),
            Some(Err(NotSent::NoLibrary)) => {
                Err(Error::new(ErrorCode::NOT_CAPABLE, "rexxsyslib.library does not open")
                    .hint("Copy it to LIBS: from the AmigaOS disc"))
            }
            None => {
                let timeout = Error::new(ErrorCode::TIMEOUT, format!("{name} has not answered in time")).about(name);
                let error = context.check_abort().err().unwrap_or(timeout);
                let hint =
                    "It has the command and may still carry it out. wb_snapshot shows whether a requester is open";
                Err(error.hint(hint))
            }
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_signals_nobody_is_no_host() {
        let port = |flags| ExecNode { address: 0, name: b"APP".into(), priority: 0, details: NodeDetails::Port(flags) };
        assert_eq!([0, 1, 2, 128].map(|flags| refusal_for(&port(flags)).is_some()), [false, true, true, false]);
    }

    #[test]
    fn a_command_or_a_script_with_its_arguments_has_up_to_65_535_characters() {
        let is_taken = |length| check_argstring_length("command", b"x".repeat(length)).is_ok();
        assert_eq!([65_535, 65_536].map(is_taken), [true, false]);
    }
}
