//! Commands that report the machine's state: memory, volumes, shells, the clock and errors.

use std::time::{Duration, Instant};

use super::call::BuiltinCall;
use super::command::{IncrementalCommand, RunningCommand, ShellOutcome, write_line};
use super::process::{CommandProgress, OK, WARNING};
use crate::place::split_last;
use crate::{DateStamp, FileSystemKind, IoErr, MachineModel, Result, VolumeInfo, same_name};

pub(super) fn avail(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let kinds: Vec<_> = ["CHIP", "FAST", "TOTAL"].into_iter().filter(|kind| call.has(kind)).collect();
    if kinds.len() > 1 {
        return call.fail("give only one of CHIP, FAST and TOTAL", IoErr::TOO_MANY_ARGS);
    }
    if call.has("FLUSH") {
        call.machine.kernel_mut().loaded.retain(|module| module.open_count != 0);
    }
    // Only the files in RAM: take up the model's memory. It is all fast memory, in one piece.
    let total = call.machine.identity().memory;
    let used = call.machine.volume(None, b"RAM:")?.used.min(total);
    let rows = [("chip", 0, 0), ("fast", used, total), ("total", used, total)];

    if kinds.is_empty() {
        call.print_line(&[b"Type    Available      In-Use     Maximum     Largest"])?;
    }
    for (kind, used, total) in rows {
        let free = total - used;
        if kinds.is_empty() {
            call.print_line(&[format!("{kind:5} {free:11} {used:11} {total:11} {free:11}").as_bytes()])?;
        } else if call.has(kind) {
            call.print_line(&[free.to_string().as_bytes()])?;
        }
    }
    Ok(OK)
}

pub(super) fn info(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let volumes = if call.has("DEVICE") {
        let name = call.text("DEVICE");
        let path = if name.contains(&b':') { name } else { [&name[..], b":"].concat() };
        vec![call.machine.volume(call.dir, &path)?]
    } else {
        let listed = call.machine.volumes.iter_mut().filter(|volume| volume.file_system != FileSystemKind::Env);
        listed.map(|volume| volume.info()).collect()
    };
    call.print_line(&[b"Mounted disks:\nUnit      Size       Used       Free Full Errs   Status   Name"])?;
    for volume in &volumes {
        call.print_line(&[&disk_row(volume)])?;
    }
    call.print_line(&[b"\nVolumes available:"])?;
    for volume in volumes.iter().filter(|volume| !volume.name.is_empty()) {
        call.print_line(&[&volume.name, b" [Mounted]"])?;
    }
    Ok(OK)
}

/// A row of `Info`. Used and free space are in blocks. The model's disks have no soft errors.
fn disk_row(volume: &VolumeInfo) -> Vec<u8> {
    let mut unit = volume.device.clone();
    unit.resize(unit.len().max(8), b' ');
    if volume.name.is_empty() {
        return [&unit[..], b"  No disk present"].concat();
    }
    let block_size = u64::from(VolumeInfo::BLOCK_SIZE);
    let blocks = volume.capacity / block_size;
    let used = volume.used.div_ceil(block_size).min(blocks);
    let percent = (used * 100).checked_div(blocks).unwrap_or(100);
    let status = if volume.write_protected { "Read Only" } else { "Read/Write" };
    let size = short_size(volume.capacity);
    let columns = format!(" {size:>5} {used:10} {:10} {percent:3}%   0  {status:10} ", blocks - used);
    [&unit, columns.as_bytes(), &volume.name].concat()
}

/// A size in the smallest unit that needs at most four digits.
fn short_size(bytes: u64) -> String {
    let mut size = bytes >> 10;
    for unit in ['K', 'M', 'G'] {
        if size < 10_000 {
            return format!("{size}{unit}");
        }
        size >>= 10;
    }
    format!("{size}T")
}

pub(super) fn status(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let mut shells = call.machine.shells.clone();
    if let Some(wanted) = call.number("PROCESS") {
        shells.retain(|&number, _| number == wanted);
        if shells.is_empty() {
            return call.fail(&format!("process {wanted} does not exist"), IoErr::OBJECT_NOT_FOUND);
        }
    }
    if call.has("COMMAND") {
        let wanted = call.text("COMMAND");
        let is_wanted = |name: &Vec<u8>| same_name(name, &wanted) || same_name(split_last(name).1, &wanted);
        shells.retain(|_, shell| shell.command.as_ref().is_some_and(is_wanted));
        for number in shells.keys() {
            call.print_line(&[format!("{number:3}").as_bytes()])?;
        }
        return Ok(if shells.is_empty() { WARNING } else { OK });
    }

    for (number, shell) in shells {
        let mut line = format!("Process {number:2}:").into_bytes();
        if call.has("FULL") || call.has("TCB") {
            line.extend(format!(" stk {}", shell.stack).bytes());
        }
        if call.has("FULL") || !call.has("TCB") {
            match shell.command {
                Some(name) => line.extend(b" Loaded as command: ".iter().chain(&name)),
                None => line.extend(b" No command loaded"),
            }
        }
        call.print_line(&[&line])?;
    }
    Ok(OK)
}

pub(super) fn date(call: &mut BuiltinCall) -> Result<CommandProgress> {
    // The model's clock is the host's.
    if call.has("DAY") || call.has("DATE") || call.has("TIME") {
        return call.not_implemented("setting the clock");
    }
    let output = call.output_or_file("TO")?;
    write_line(call.machine, output, &[DateStamp::now().format("%A %d-%b-%y %H:%M:%S").as_bytes()])?;
    Ok(OK)
}

pub(super) fn why(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let last = call.shell.last;
    if last.code == 0 || last.io_err == 0 {
        return call.print_line(&[b"The last command did not set a return code"]);
    }
    call.print_line(&[format!("Last command failed because {}", IoErr(last.io_err)).as_bytes()])
}

/// `NetShutdown`. It cannot finish while any program has the TCP/IP library open.
pub(super) fn net_shutdown(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let seconds = call.number("TIMEOUT").unwrap_or(5).unsigned_abs();
    let stack = call.machine.stack.as_mut().ok_or(IoErr::NOT_IMPLEMENTED)?;
    stack.shutdown_requested = true;
    Ok(CommandProgress::Incremental(Box::new(NetShutdown {
        deadline: Instant::now() + Duration::from_secs(seconds.into()),
    })))
}

struct NetShutdown {
    deadline: Instant,
}

impl IncrementalCommand for NetShutdown {
    fn step(&mut self, machine: &mut MachineModel, _: &RunningCommand) -> Result<Option<ShellOutcome>> {
        if machine.stack.is_none_or(|stack| stack.openers == 0) {
            return Ok(Some(ShellOutcome::default()));
        }
        if Instant::now() < self.deadline { Ok(None) } else { Err(IoErr::OBJECT_IN_USE) }
    }
}
