//! Open files.

use std::io::SeekFrom;

use amiga_model::{DosOpenMode, IoErr};

use super::{FILE, SUCCESS, address_of};
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::os::Os;
use crate::task::{Event, Wake};

methods! {
    76 Open [WAITS] open;
    80 Close [WAITS] close;
    84 Read [WAITS FAILS_NEGATIVE] read;
    88 Write [WAITS FAILS_NEGATIVE] write;
    92 Input [] |os, _| os.field(Process::pr_CIS).map(Flow::Return);
    96 Output [] |os, _| os.field(Process::pr_COS).map(Flow::Return);
    876 ErrorOutput [] |os, _| os.field(Process::pr_CES).map(Flow::Return);
    1076 GetFilePosition [WAITS FAILS_NEGATIVE] get_file_position;
    1080 ChangeFilePosition [WAITS] change_file_position;
    1088 GetFileSize [WAITS FAILS_NEGATIVE] get_file_size;
}

fn open(os: &mut Os, call: &Call) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    let mode = match call.args[1] {
        MODE_OLDFILE => DosOpenMode::Old,
        MODE_NEWFILE => DosOpenMode::New,
        MODE_READWRITE => DosOpenMode::ReadWrite,
        other => return violation!("{other} is no mode for Open"),
    };
    let file = os.machine.open(dir, &path, mode)?;
    os.give_file(file, &path).map(Flow::Return)
}

fn close(os: &mut Os, call: &Call) -> Result<Flow> {
    let handle = call.args[0];
    if handle != 0 {
        os.memory.free(address_of(handle), FILE)?;
        os.dos.files.remove(&handle).map_or(Ok(()), |file| os.machine.close(file))?;
    }
    Ok(SUCCESS)
}

fn read(os: &mut Os, call: &Call) -> Result<Flow> {
    let [handle, buffer, length, ..] = call.args;
    if handle == 0 || length == 0 {
        return Ok(Flow::Return(0));
    }
    os.memory.check(buffer, length, true)?;
    let mut data = vec![0; length as usize];
    let count = match os.machine.read(os.file(handle)?, &mut data) {
        Err(IoErr::WOULD_BLOCK) => return call.again_after(Wake::event(Event::MachineUsed)),
        other => other?,
    };
    os.memory.write(buffer, &data[..count])?;
    Ok(Flow::Return(count as u32))
}

fn write(os: &mut Os, call: &Call) -> Result<Flow> {
    let [handle, buffer, length, ..] = call.args;
    let data = os.memory.read(buffer, length)?;
    let count = if handle == 0 { 0 } else { os.machine.write(os.file(handle)?, &data)? };
    if count < data.len() {
        os.set_io_err(if handle == 0 { IoErr::INVALID_LOCK } else { IoErr::DISK_FULL }.0)?;
    }
    Ok(Flow::Return(count as u32))
}

fn get_file_position(os: &mut Os, call: &Call) -> Result<Flow> {
    Ok(Flow::ReturnWide(os.machine.seek(os.file(call.args[0])?, SeekFrom::Current(0))?))
}

fn change_file_position(os: &mut Os, call: &Call) -> Result<Flow> {
    let [handle, high, low, mode, ..] = call.args;
    let offset = u64::from(high) << 32 | u64::from(low);
    let to = match mode {
        OFFSET_BEGINNING => SeekFrom::Start(offset),
        OFFSET_CURRENT => SeekFrom::Current(offset as i64),
        OFFSET_END => SeekFrom::End(offset as i64),
        other => return violation!("{other:#x} is no mode for ChangeFilePosition"),
    };
    os.machine.seek(os.file(handle)?, to)?;
    Ok(SUCCESS)
}

fn get_file_size(os: &mut Os, call: &Call) -> Result<Flow> {
    Ok(Flow::ReturnWide(os.machine.examine_file(os.file(call.args[0])?)?.size))
}
