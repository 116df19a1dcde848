//! The command `Version`, for the system, for a library or device in memory, or for a file.

use super::call::BuiltinCall;
use super::process::{CommandProgress, OK, WARNING};
use crate::kernel::LoadedModule;
use crate::place::split_last;
use crate::{IoErr, MachineModel, Result, VersionNumber, from_latin1, names, same_name};

const MAX_FILE: u64 = 64 << 20;
const TAG: &[u8] = b"$VER:";

pub(super) fn version(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let name = call.text("NAME");
    if name.is_empty() {
        let (kickstart, workbench) = (call.machine.identity().kickstart, call.machine.identity().workbench);
        call.shell.set_variable(b"Kickstart", kickstart.to_string().into());
        call.shell.set_variable(b"Workbench", workbench.to_string().into());
        call.print_line(&[format!("Kickstart {kickstart}, Workbench {workbench}").as_bytes()])?;
        return Ok(check_minimum(call, Some(kickstart)));
    }
    if !call.has("FILE")
        && let Some((module, version)) = find_module(call.machine, &name)
    {
        call.print_line(&[format!("{module} {version}").as_bytes()])?;
        return Ok(check_minimum(call, Some(version)));
    }

    let path = find_file(call, &name);
    let content = call.machine.read_file(call.dir, &path, MAX_FILE)?;
    let Some(at) = content.windows(TAG.len()).position(|window| window == TAG) else {
        return call.warn(IoErr::OBJECT_WRONG_TYPE);
    };
    let full = content[at + TAG.len()..].split(|byte| b"\0\n\r".contains(byte)).next().unwrap_or_default();
    let short = full.split(|&byte| byte == b'(').next().unwrap_or_default();
    let shown = if call.has("FULL") { full } else { short };
    call.print_line(&[shown.trim_ascii()])?;
    Ok(check_minimum(call, parse_version(short)))
}

/// Finds a library or device in memory. Returns its own spelling of its name, and its version.
fn find_module<'a>(machine: &'a MachineModel, name: &[u8]) -> Option<(&'a str, VersionNumber)> {
    let identity = machine.identity();
    let system =
        [("exec.library", identity.kickstart), ("dos.library", identity.dos), ("version.library", identity.workbench)];
    let loaded = machine.kernel().loaded.iter().map(|module| (module.name.as_str(), LoadedModule::VERSION));
    system.into_iter().chain(loaded).find(|(known, _)| same_name(known.as_bytes(), name))
}

/// The file that a name means: as typed, on the command path, or in `LIBS:` or `DEVS:`.
fn find_file(call: &mut BuiltinCall, name: &[u8]) -> Vec<u8> {
    if let Some((path, _)) = call.shell.find_commands(call.machine, name).next() {
        return path;
    }
    let is_bare = split_last(name).0.is_empty();
    match names::fold(name) {
        folded if is_bare && folded.ends_with(b".LIBRARY") => [b"LIBS:", name].concat(),
        folded if is_bare && folded.ends_with(b".DEVICE") => [b"DEVS:", name].concat(),
        _ => name.to_vec(),
    }
}

/// Parses the version in a `$VER:` string: the first word after the name that starts like `1.2`, or else a last word
/// like `1`.
fn parse_version(text: &[u8]) -> Option<VersionNumber> {
    let text = from_latin1(text);
    let words: Vec<_> = text.split_whitespace().skip(1).map(|word| word.trim_start_matches(['v', 'V'])).collect();
    let dotted = words.iter().find_map(|word| {
        let (version, rest) = word.split_once('.')?;
        let revision = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        Some(VersionNumber { version: version.parse().ok()?, revision: revision.parse().ok()? })
    });
    dotted.or_else(|| Some(VersionNumber { version: words.last()?.parse().ok()?, revision: 0 }))
}

/// Returns a warning if a minimum version was given, and `found` is older or unknown.
fn check_minimum(call: &BuiltinCall, found: Option<VersionNumber>) -> CommandProgress {
    if !call.has("VERSION") && !call.has("REVISION") {
        return OK;
    }
    let Some(found) = found else { return WARNING };
    let (version, revision) = (i32::from(found.version), i32::from(found.revision));
    let wanted = (call.number("VERSION").unwrap_or(version), call.number("REVISION").unwrap_or(0));
    if (version, revision) < wanted { WARNING } else { OK }
}
