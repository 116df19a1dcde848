//! Commands that work on files and drawers.

use std::collections::VecDeque;

use super::call::BuiltinCall;
use super::command::copy_chunk;
use super::process::{CommandProgress, OK};
use crate::place::{join, split_last};
use crate::{DosOpenMode, IoErr, LockSharing, ObjectKind, Pattern, Result};

/// The letter of each protection bit, from bit 7 down to bit 0.
const PROTECTION_LETTERS: &[u8; 8] = b"hsparwed";
/// The protection bits that forbid when they are set, instead of granting.
const INVERTED_BITS: u32 = 0xF;

/// Expands a pattern in the last name of `path` into the paths that match. It fails if none does.
pub(super) fn expand(call: &mut BuiltinCall, path: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (drawer, name) = split_last(path);
    if !Pattern::is_wild(name) {
        return Ok(vec![path.to_vec()]);
    }
    let pattern = Pattern::parse(name)?;
    let names = call.machine.list(call.dir, drawer)?;
    let paths: Vec<_> = names.iter().filter(|name| pattern.matches(name)).map(|name| join(drawer, name)).collect();
    if paths.is_empty() { Err(IoErr::OBJECT_NOT_FOUND) } else { Ok(paths) }
}

/// Expands each path that was given for a `/M` option.
fn expand_all(call: &mut BuiltinCall, option: &str) -> Result<Vec<Vec<u8>>> {
    let lists: Result<Vec<_>> = call.texts(option).iter().map(|path| expand(call, path)).collect();
    Ok(lists?.concat())
}

fn children(call: &mut BuiltinCall, drawer: &[u8]) -> Result<Vec<Vec<u8>>> {
    Ok(call.machine.list(call.dir, drawer)?.iter().map(|name| join(drawer, name)).collect())
}

pub(super) fn is_drawer(call: &mut BuiltinCall, path: &[u8]) -> bool {
    call.machine.examine(call.dir, path).is_ok_and(|info| info.kind == ObjectKind::Directory)
}

fn create_drawer(call: &mut BuiltinCall, path: &[u8]) -> Result<()> {
    let lock = call.machine.create_dir(call.dir, path)?;
    call.machine.unlock(lock);
    Ok(())
}

/// Protection bits as `List` shows them, such as `----rwed`.
pub(super) fn protection_letters(protection: u32) -> String {
    let granted = protection ^ INVERTED_BITS;
    let letter = |(at, &letter): (usize, &u8)| if granted & (0x80 >> at) != 0 { char::from(letter) } else { '-' };
    PROTECTION_LETTERS.iter().enumerate().map(letter).collect()
}

pub(super) fn cd(call: &mut BuiltinCall) -> Result<CommandProgress> {
    if !call.has("DIR") {
        let name = call.machine.name_of(call.shell.dir)?;
        return call.print_line(&[&name]);
    }
    let path = call.text("DIR");
    if call.machine.examine(call.dir, &path)?.kind != ObjectKind::Directory {
        return Err(IoErr::OBJECT_WRONG_TYPE);
    }
    let lock = call.machine.lock(call.dir, &path, LockSharing::Shared)?;
    let previous = std::mem::replace(&mut call.shell.dir, lock);
    call.machine.unlock(previous);
    Ok(OK)
}

/// `Type`.
pub(super) fn type_out(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let paths = if call.has("FROM") { expand_all(call, "FROM")? } else { vec![b"*".to_vec()] };
    let to = if call.has("TO") { call.text("TO") } else { b"*".to_vec() };
    copy_streams(call, &paths, &to)
}

/// Opens the paths, and has the shell copy the sources to `to` in steps, since a stream may block or never end.
fn copy_streams(call: &mut BuiltinCall, from: &[Vec<u8>], to: &[u8]) -> Result<CommandProgress> {
    let mut open = |path: &[u8], mode| call.command.open(call.machine, call.shell.dir, path, mode);
    let sources = from.iter().map(|path| open(path, DosOpenMode::Old)).collect::<Result<_>>()?;
    Ok(CommandProgress::Pump { sources, to: open(to, DosOpenMode::New)? })
}

pub(super) fn copy(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let (sources, to) = (expand_all(call, "FROM")?, call.text("TO"));
    for path in sources.iter().chain([&to]) {
        if path == b"*" || !call.machine.is_file_system(call.dir, path)? {
            return copy_streams(call, &sources, &to);
        }
    }
    match &sources[..] {
        [drawer] if is_drawer(call, drawer) => copy_drawer(call, drawer, &to)?,
        [file] if !is_drawer(call, &to) => copy_file(call, file, &to)?,
        _ => copy_into(call, &sources, &to)?,
    }
    Ok(OK)
}

fn copy_drawer(call: &mut BuiltinCall, from: &[u8], to: &[u8]) -> Result<()> {
    let sources = children(call, from)?;
    if !is_drawer(call, to) {
        create_drawer(call, to)?;
    }
    // A copy into the source itself would never end.
    if call.has("ALL") && call.machine.find(call.dir, to, true)?.is_within(&call.machine.find(call.dir, from, true)?) {
        return Err(IoErr::OBJECT_IN_USE);
    }
    copy_into(call, &sources, to)
}

/// Copies each source into `drawer`, which is created if it is missing.
fn copy_into(call: &mut BuiltinCall, sources: &[Vec<u8>], drawer: &[u8]) -> Result<()> {
    if !is_drawer(call, drawer) {
        create_drawer(call, drawer)?;
    }
    for from in sources {
        let info = call.machine.examine_link(call.dir, from)?;
        let to = join(drawer, &info.name);
        match info.kind {
            ObjectKind::File => copy_file(call, from, &to)?,
            ObjectKind::Directory if call.has("ALL") => copy_drawer(call, from, &to)?,
            ObjectKind::Directory => {}
            ObjectKind::SoftLink(target) => call.machine.make_link(call.dir, &to, &target)?,
        }
    }
    Ok(())
}

fn copy_file(call: &mut BuiltinCall, from: &[u8], to: &[u8]) -> Result<()> {
    let clone = call.has("CLONE");
    let dir = call.dir;
    let machine = &mut *call.machine;
    let info = machine.examine(dir, from)?;
    let source = machine.open(dir, from, DosOpenMode::Old)?;
    let copied = machine.open(dir, to, DosOpenMode::New).and_then(|target| {
        let mut sources = VecDeque::from([source]);
        let mut result = Ok(());
        while result.is_ok() && !sources.is_empty() {
            result = copy_chunk(machine, &mut sources, target);
        }
        result.and(machine.close(target))
    });
    copied.and(machine.close(source))?;

    if clone {
        machine.set_comment(dir, to, &info.comment)?;
        machine.set_date(dir, to, info.date)?;
    }
    machine.set_protection(dir, to, info.protection)
}

pub(super) fn delete(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let deleted = expand_all(call, "FILE").and_then(|paths| paths.iter().try_for_each(|path| delete_one(call, path)));
    match deleted {
        Err(error @ IoErr::OBJECT_NOT_FOUND) => call.warn(error),
        other => other.map(|()| OK),
    }
}

fn delete_one(call: &mut BuiltinCall, path: &[u8]) -> Result<()> {
    let info = call.machine.examine_link(call.dir, path)?;
    if info.kind == ObjectKind::Directory && call.has("ALL") {
        children(call, path)?.iter().try_for_each(|child| delete_one(call, child))?;
    }
    if call.has("FORCE") && info.protection != 0 {
        call.machine.set_protection(call.dir, path, 0)?;
    }
    call.machine.delete(call.dir, path)?;
    if !call.has("QUIET") {
        call.print_line(&[path, b"  Deleted"])?;
    }
    Ok(())
}

pub(super) fn make_dir(call: &mut BuiltinCall) -> Result<CommandProgress> {
    for path in call.texts("NAME") {
        if call.has("ALL") {
            call.machine.create_parents(call.dir, &join(&path, b""))?;
        } else {
            create_drawer(call, &path)?;
        }
    }
    Ok(OK)
}

pub(super) fn make_link(call: &mut BuiltinCall) -> Result<CommandProgress> {
    call.machine.make_link(call.dir, &call.text("FROM"), &call.text("TO")).map(|()| OK)
}

pub(super) fn rename(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let to = call.text("TO");
    for from in expand(call, &call.text("FROM"))? {
        let moves_into_drawer =
            is_drawer(call, &to) && call.machine.find(call.dir, &to, true) != call.machine.find(call.dir, &from, true);
        let target = if moves_into_drawer { join(&to, split_last(&from).1) } else { to.clone() };
        call.machine.rename(call.dir, &from, &target)?;
    }
    Ok(OK)
}

pub(super) fn protect(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let flags = call.text("FLAGS").to_ascii_lowercase();
    let add = call.has("ADD") || flags.starts_with(b"+");
    let subtract = call.has("SUB") || flags.starts_with(b"-");
    let mut named_bits = 0;
    for letter in flags.iter().filter(|letter| !b"+-".contains(letter)) {
        named_bits |= 0x80 >> PROTECTION_LETTERS.iter().position(|known| known == letter).ok_or(IoErr::BAD_TEMPLATE)?;
    }
    for path in expand(call, &call.text("FILE"))? {
        let old = call.machine.examine(call.dir, &path)?.protection ^ INVERTED_BITS;
        let granted = match (add, subtract) {
            (true, _) => old | named_bits,
            (_, true) => old & !named_bits,
            _ => named_bits,
        };
        call.machine.set_protection(call.dir, &path, granted ^ INVERTED_BITS)?;
    }
    Ok(OK)
}

pub(super) fn filenote(call: &mut BuiltinCall) -> Result<CommandProgress> {
    for path in expand(call, &call.text("FILE"))? {
        call.machine.set_comment(call.dir, &path, &call.text("COMMENT"))?;
    }
    Ok(OK)
}
