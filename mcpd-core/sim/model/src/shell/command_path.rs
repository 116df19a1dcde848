//! The shell's search for commands, and the commands `Path` and `Which`.

use super::builtins;
use super::call::BuiltinCall;
use super::command::{ShellOutcome, WARN};
use super::process::{CommandProgress, OK, ShellProcess};
use crate::place::{join, split_last};
use crate::{IoErr, MachineModel, ObjectInfo, ObjectKind, Result, same_name};

impl ShellProcess {
    /// The drawers that are searched after the current directory. `C:` comes last unless it is on the path.
    fn command_drawers(&self) -> Vec<Vec<u8>> {
        let mut drawers = self.path.clone();
        if !drawers.iter().any(|drawer| drawer == b"C:") {
            drawers.push(b"C:".to_vec());
        }
        drawers
    }

    /// The path and the details of each file that a command's name can mean, in search order.
    pub(super) fn find_commands(
        &self,
        machine: &mut MachineModel,
        name: &[u8],
    ) -> impl Iterator<Item = (Vec<u8>, ObjectInfo)> {
        let mut paths = vec![name.to_vec()];
        if split_last(name).0.is_empty() {
            paths.extend(self.command_drawers().iter().map(|drawer| join(drawer, name)));
        }
        paths.into_iter().filter_map(|path| {
            let info = machine.examine(Some(self.dir), &path).ok()?;
            (info.kind == ObjectKind::File).then_some((path, info))
        })
    }
}

pub(super) fn path(call: &mut BuiltinCall) -> Result<CommandProgress> {
    // The change is made on a copy, so that one bad name leaves the path as it was.
    let mut path = if call.has("RESET") { Vec::new() } else { call.shell.path.clone() };
    let mut names = call.texts("PATH");
    if call.has("HEAD") {
        names.reverse();
    }
    for name in &names {
        let position = path.iter().position(|drawer| is_same_drawer(call, drawer, name));
        if call.has("REMOVE") {
            path.remove(position.ok_or(IoErr::OBJECT_NOT_FOUND)?);
            continue;
        }
        if call.machine.examine(call.dir, name)?.kind != ObjectKind::Directory {
            return Err(IoErr::OBJECT_WRONG_TYPE);
        }
        let drawer = call.machine.full_path(call.dir, name)?;
        match position {
            Some(at) if call.has("HEAD") => path[..=at].rotate_right(1),
            Some(_) => {}
            None if call.has("HEAD") => path.insert(0, drawer),
            None => path.push(drawer),
        }
    }
    call.shell.path = path;

    if call.has("SHOW") || (names.is_empty() && !call.has("RESET")) {
        call.print_line(&[b"Current_directory"])?;
        for drawer in call.shell.command_drawers() {
            call.print_line(&[&drawer])?;
        }
    }
    Ok(OK)
}

/// Whether two paths mean the same drawer. Equal names count too, so that a drawer can be removed from the path after
/// it has been deleted.
fn is_same_drawer(call: &mut BuiltinCall, a: &[u8], b: &[u8]) -> bool {
    let place = call.machine.find(call.dir, a, true);
    same_name(a, b) || (place.is_ok() && place == call.machine.find(call.dir, b, true))
}

pub(super) fn which(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let name = call.text("FILE");
    let mut found = Vec::new();
    if !call.has("NORES") && builtins::find(&name).is_some() {
        found.push([b"INTERNAL ", split_last(&name).1].concat());
    }
    if !call.has("RES") {
        let files: Vec<_> = call.shell.find_commands(call.machine, &name).collect();
        for (path, _) in files {
            let full_path = call.machine.full_path(call.dir, &path)?;
            if !found.contains(&full_path) {
                found.push(full_path);
            }
        }
    }

    if found.is_empty() {
        return Ok(CommandProgress::Done(ShellOutcome { code: WARN, io_err: IoErr::OBJECT_NOT_FOUND.0 }));
    }
    if !call.has("ALL") {
        found.truncate(1);
    }
    call.print_line(&[&found.join(&b'\n')])
}
