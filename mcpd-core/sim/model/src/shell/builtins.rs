//! The table of built-in commands, and those that deal with neither files nor control flow.

use std::time::{Duration, Instant};

use super::call::BuiltinCall;
use super::command::{FAIL, ShellOutcome, Streams};
use super::process::{CommandProgress, OK, ShellProcess, ShellSetup, WARNING};
use super::{command_path, file_commands as files, flow, listing, search, system_commands as system, version};
use crate::place::split_last;
use crate::{DosOpenMode, IoErr, Result, names, rexx, same_name};

type Handler = fn(&mut BuiltinCall) -> Result<CommandProgress>;

/// A built-in command.
pub(super) struct Builtin {
    template: &'static str,
    /// The options of the real command that this one refuses.
    not_implemented: &'static [&'static str],
    handler: Handler,
}

impl Builtin {
    /// The whole template, with the options that are not implemented.
    pub fn template(&self) -> String {
        [&[self.template], self.not_implemented].concat().join(",")
    }

    pub fn run(&self, call: &mut BuiltinCall) -> Result<CommandProgress> {
        for option in self.not_implemented {
            let name = option.split('/').next().unwrap_or_default();
            if call.has(name) {
                return call.not_implemented(name);
            }
        }
        (self.handler)(call)
    }
}

/// The name, the `ReadArgs` template and the handler of each built-in command.
const BUILTINS: &[(&str, &str, Handler)] = &[
    ("Assign", "NAME,TARGET/M,ADD/S,REMOVE/S,EXISTS/S", assign),
    ("Avail", "CHIP/S,FAST/S,TOTAL/S,FLUSH/S", system::avail),
    ("CD", "DIR", files::cd),
    ("Copy", "FROM/M/A,TO/A,ALL/S,CLONE/S,QUIET/S", files::copy),
    ("Date", "DAY,DATE,TIME,TO=VER/K", system::date),
    ("Delete", "FILE/M/A,ALL/S,QUIET/S,FORCE/S", files::delete),
    ("Dir", "DIR,ALL/S,DIRS/S,FILES/S", listing::dir),
    ("DumpDebugBuffer", "", dump_debug_buffer),
    ("Echo", "STRING/M,NOLINE/S", echo),
    ("Else", "", flow::else_branch),
    ("EndIf", "", flow::nothing),
    ("Execute", "FILE/A,/F", flow::execute),
    ("FailAt", "RCLIM/N", flow::fail_at),
    ("Filenote", "FILE/A,COMMENT,QUIET/S", files::filenote),
    ("Get", "NAME/A", get),
    ("GetEnv", "NAME/A", get_env),
    ("If", "NOT/S,WARN/S,ERROR/S,FAIL/S,LEFT,EQ/K,GT/K,GE/K,VAL/S,EXISTS/K", flow::condition),
    ("Info", "DEVICE", system::info),
    ("Lab", "LABEL", flow::nothing),
    (
        "List",
        "DIR/M,P=PAT/K,DATES/S,NODATES/S,TO/K,SUB/K,QUICK/S,BLOCK/S,NOHEAD/S,FILES/S,DIRS/S,LFORMAT/K,ALL/S",
        listing::list,
    ),
    ("MakeDir", "NAME/M/A,ALL/S", files::make_dir),
    ("MakeLink", "FROM/A,TO/A,SOFT/S,FORCE/S", files::make_link),
    ("Mount", "FILE/A", super::discs::mount),
    ("MountDiskImage", "U=UNIT/K/N,INSERT/K,EJECT/S", super::discs::mount_disk_image),
    ("NetShutdown", "TIMEOUT/N,QUIET/S", system::net_shutdown),
    ("Path", "PATH/M,ADD/S,SHOW/S,RESET/S,REMOVE/S,HEAD/S,QUIET/S", command_path::path),
    ("Protect", "FILE/A,FLAGS/A,ADD/S,SUB/S,QUIET/S", files::protect),
    ("Quit", "RC/N", flow::quit),
    ("Rename", "FROM/A,TO=AS/A,QUIET/S", files::rename),
    ("Run", "/F", run),
    ("RX", "/F", rx),
    ("Search", "FROM/M,SEARCH/A,ALL/S,NONUM/S,QUIET/S,QUICK/S,FILE/S,PATTERN/S,CASE/S", search::search),
    ("Set", "NAME/A,STRING/F", set),
    ("SetEnv", "NAME/A,SAVE/S,STRING/F", set_env),
    ("Skip", "LABEL,BACK/S", flow::skip),
    ("Stack", "SIZE/N", stack),
    ("Status", "PROCESS/N,FULL/S,TCB/S,CLI=ALL/S,COM=COMMAND/K", system::status),
    ("Type", "FROM/M,TO/K", files::type_out),
    ("UnSet", "NAME/A", unset),
    ("UnSetEnv", "NAME/A,SAVE/S", unset_env),
    ("Version", "NAME,VERSION/N,REVISION/N,FILE/S,FULL/S", version::version),
    ("Wait", "TIME/N,SEC=SECS/S,MIN=MINS/S", wait),
    ("Which", "FILE/A,NORES/S,RES/S,ALL/S", command_path::which),
    ("Why", "", system::why),
];

/// The options of the real commands that are refused with an error. Otherwise some would be taken for file names.
const NOT_IMPLEMENTED: &[(&str, &[&str])] = &[
    ("Date", &["LFORMAT/K", "SERVER/K"]),
    ("Dir", &["OPT/K", "INTER/S"]),
    ("List", &["KEYS/S", "SINCE/K", "UPTO/K", "SORT/K", "USERS/S", "GROUPS/S"]),
    ("Version", &["UNIT/N", "INTERNAL/S", "RES/S"]),
];

/// The built-in command with this name, which may start with `C:` or `SYS:C/`.
pub(super) fn find(name: &[u8]) -> Option<Builtin> {
    let (drawer, name) = split_last(name);
    let is_in_c = [&b""[..], b"C:", b"SYS:C/"].iter().any(|known| same_name(known, drawer));
    if !is_in_c {
        return None;
    }
    let &(name, template, handler) = BUILTINS.iter().find(|(known, ..)| same_name(known.as_bytes(), name))?;
    let not_implemented = NOT_IMPLEMENTED.iter().find(|(known, _)| *known == name).map(|&(_, options)| options);
    Some(Builtin { template, not_implemented: not_implemented.unwrap_or_default(), handler })
}

fn echo(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let text = call.texts("STRING").join(&b' ');
    if call.has("NOLINE") {
        return call.machine.write_all(call.command.streams.output, &text).map(|()| OK);
    }
    call.print_line(&[&text])
}

fn dump_debug_buffer(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let text = call.machine.kernel().debug_buffer().to_vec();
    call.machine.kernel_mut().note_dump();
    call.machine.write_all(call.command.streams.output, &text).map(|()| OK)
}

fn wait(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let time = u64::try_from(call.number("TIME").unwrap_or(1)).map_err(|_| IoErr::BAD_NUMBER)?;
    let duration = Duration::from_secs(if call.has("MIN") { time * 60 } else { time });
    Instant::now().checked_add(duration).map(CommandProgress::Sleep).ok_or(IoErr::BAD_NUMBER)
}

fn stack(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let Some(size) = call.number("SIZE") else {
        return call.print_line(&[format!("Current stack size is {} bytes", call.shell.stack).as_bytes()]);
    };
    call.shell.stack = u32::try_from(size).map_err(|_| IoErr::BAD_NUMBER)?;
    Ok(OK)
}

fn set(call: &mut BuiltinCall) -> Result<CommandProgress> {
    call.shell.variables.insert(names::fold(&call.text("NAME")), call.text("STRING"));
    Ok(OK)
}

fn unset(call: &mut BuiltinCall) -> Result<CommandProgress> {
    call.shell.variables.remove(&names::fold(&call.text("NAME")));
    Ok(OK)
}

fn get(call: &mut BuiltinCall) -> Result<CommandProgress> {
    match call.shell.variables.get(&names::fold(&call.text("NAME"))).cloned() {
        Some(value) => call.print_line(&[&value]),
        None => call.warn(IoErr::OBJECT_NOT_FOUND),
    }
}

fn set_env(call: &mut BuiltinCall) -> Result<CommandProgress> {
    call.machine.set_variable(&call.text("NAME"), Some(&call.text("STRING")), call.has("SAVE")).map(|()| OK)
}

fn unset_env(call: &mut BuiltinCall) -> Result<CommandProgress> {
    match call.machine.set_variable(&call.text("NAME"), None, call.has("SAVE")) {
        Ok(()) => Ok(OK),
        Err(error) => call.warn(error),
    }
}

fn get_env(call: &mut BuiltinCall) -> Result<CommandProgress> {
    match call.machine.variable(&call.text("NAME")) {
        Ok(value) => call.print_line(&[&value]),
        Err(error) => call.warn(error),
    }
}

fn assign(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let (name, targets) = (call.text("NAME"), call.texts("TARGET"));
    if name.is_empty() {
        for assign in call.machine.assigns() {
            call.print_line(&[&assign.name, b"\t", &assign.targets.join(&b"\n\t+ "[..])])?;
        }
        return Ok(OK);
    }

    let name = name.strip_suffix(b":").ok_or(IoErr::INVALID_COMPONENT_NAME)?;
    if call.has("EXISTS") {
        let exists = call.machine.volume_named(name).is_some()
            || call.machine.assigns.iter().any(|(known, _)| same_name(known, name));
        return Ok(if exists { OK } else { WARNING });
    }
    if call.has("REMOVE") || targets.is_empty() {
        return call.machine.unassign(name).map(|()| OK);
    }
    for (at, target) in targets.iter().enumerate() {
        call.machine.assign(call.dir, name, target, at > 0 || call.has("ADD"))?;
    }
    Ok(OK)
}

/// `Run`: starts the rest of the line in a new shell.
fn run(call: &mut BuiltinCall) -> Result<CommandProgress> {
    // The new shell may outlive this one's streams, so it gets only those that were redirected.
    let streams = call.command.streams;
    let mut redirected_or_nil = |file| {
        if call.command.opened.contains(&file) {
            Ok(file)
        } else {
            call.command.open(call.machine, call.shell.dir, b"NIL:", DosOpenMode::Old)
        }
    };
    let input = redirected_or_nil(streams.input)?;
    let output = redirected_or_nil(streams.output)?;
    let error = streams.error.filter(|file| call.command.opened.contains(file));

    let setup = ShellSetup { input, output, error, dir: call.dir, stack: call.shell.stack };
    let mut shell = ShellProcess::new(call.machine, call.line, setup)?;
    // The new shell takes over the files, and closes them when it ends.
    shell.frames[0].opened = std::mem::take(&mut call.command.opened);
    shell.path = call.shell.path.clone();
    shell.variables = call.shell.variables.clone();
    Ok(CommandProgress::Spawn(Box::new(shell)))
}

/// `RX`: asks the driver to run an ARexx script.
fn rx(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let streams = call.command.streams;
    if !call.machine.rexx().has_mast() {
        streams.report(call.machine, b"RX: RexxMast is not running\n");
        return Ok(CommandProgress::Done(ShellOutcome { code: FAIL, io_err: 0 }));
    }
    let Streams { input, output, error } = streams;
    Ok(CommandProgress::Rexx(rexx::RexxLaunch {
        command: call.line.trim_ascii().into(),
        is_text: false,
        wants_result: false,
        host: rexx::MAST.into(),
        setup: ShellSetup { input, output, error, dir: call.dir, stack: call.shell.stack },
    }))
}
