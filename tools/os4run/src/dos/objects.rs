//! Locks, and calls on whole files and drawers.

use amiga_model::{DateStamp as Date, IoErr, Lock, LockComparison, LockSharing, MachineModel};

use super::{LOCK, SUCCESS, address_of, swap_field};
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Memory;
use crate::os::Os;

methods! {
    104 Delete [WAITS] |os, call| change(os, call, |machine, dir, path| machine.delete(dir, path));
    108 Rename [WAITS] |os, call| change_with_text(os, call, MachineModel::rename);
    112 Lock [WAITS] lock;
    116 UnLock [WAITS] unlock;
    120 DupLock [WAITS] dup_lock;
    136 CreateDir [WAITS] create_dir;
    140 SetCurrentDir [] set_current_dir;
    176 SetComment [WAITS] |os, call| change_with_text(os, call, MachineModel::set_comment);
    180 SetProtection [WAITS] |os, call| change(os, call, |machine, dir, path| machine.set_protection(dir, path, call.args[1]));
    184 DateStamp [] |os, call| put_date(&os.memory, call.args[0], Date::now()).map(|()| Flow::Return(call.args[0]));
    196 ParentDir [WAITS] parent_dir;
    356 SetDate [WAITS] set_date;
    360 NameFromLock [WAITS] |os, call| full_name(os, call.args[0]).and_then(|name| put_name(os, call, &name));
    364 NameFromFH [WAITS] |os, call| put_name(os, call, &os.machine.name_of_file(os.file(call.args[0])?)?);
    372 SameLock [WAITS] same_lock;
    388 MakeLink [WAITS] make_link;
    804 GetCurrentDir [] |os, _| os.field(Process::pr_CurrentDir).map(Flow::Return);
    920 DevNameFromLock [WAITS] dev_name_from_lock;
}

type TextChange = fn(&mut MachineModel, Option<Lock>, &[u8], &[u8]) -> amiga_model::Result<()>;

pub fn put_date(memory: &Memory, at: u32, date: Date) -> Result<()> {
    memory.set_all(
        at,
        &[(DateStamp::ds_Days, date.days), (DateStamp::ds_Minute, date.minutes), (DateStamp::ds_Tick, date.ticks)],
    )
}

fn change(
    os: &mut Os,
    call: &Call,
    operation: impl FnOnce(&mut MachineModel, Option<Lock>, &[u8]) -> amiga_model::Result<()>,
) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    operation(&mut os.machine, dir, &path)?;
    Ok(SUCCESS)
}

fn change_with_text(os: &mut Os, call: &Call, operation: TextChange) -> Result<Flow> {
    let text = os.memory.string(call.args[1])?;
    change(os, call, |machine, dir, path| operation(machine, dir, path, &text))
}

fn set_date(os: &mut Os, call: &Call) -> Result<Flow> {
    let get = |field| os.memory.get(call.args[1], field);
    let date =
        Date { days: get(DateStamp::ds_Days)?, minutes: get(DateStamp::ds_Minute)?, ticks: get(DateStamp::ds_Tick)? };
    change(os, call, |machine, dir, path| machine.set_date(dir, path, date))
}

fn make_link(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[2] != LINK_SOFT {
        return Err(IoErr::ACTION_NOT_KNOWN.into());
    }
    change_with_text(os, call, MachineModel::make_link)
}

fn lock(os: &mut Os, call: &Call) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    let access = match call.args[1] {
        SHARED_LOCK => LockSharing::Shared,
        EXCLUSIVE_LOCK => LockSharing::Exclusive,
        other => return violation!("{other:#x} is no mode for Lock"),
    };
    let lock = os.machine.lock(dir, &path, access)?;
    os.give_lock(lock).map(Flow::Return)
}

fn unlock(os: &mut Os, call: &Call) -> Result<Flow> {
    let handle = call.args[0];
    if handle != 0 {
        os.memory.free(address_of(handle), LOCK)?;
        os.dos.locks.remove(&handle).into_iter().for_each(|lock| os.machine.unlock(lock));
    }
    Ok(Flow::ReturnNothing)
}

fn dup_lock(os: &mut Os, call: &Call) -> Result<Flow> {
    let Some(lock) = os.lock(call.args[0])? else { return Ok(Flow::Return(0)) };
    let copy = os.machine.duplicate_lock(lock)?;
    os.give_lock(copy).map(Flow::Return)
}

fn create_dir(os: &mut Os, call: &Call) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    let lock = os.machine.create_dir(dir, &path)?;
    os.give_lock(lock).map(Flow::Return)
}

fn set_current_dir(os: &mut Os, call: &Call) -> Result<Flow> {
    os.lock(call.args[0])?;
    swap_field(os, call, Process::pr_CurrentDir)
}

fn parent_dir(os: &mut Os, call: &Call) -> Result<Flow> {
    let parent = os.lock(call.args[0])?.map(|lock| os.machine.parent(lock)).transpose()?.flatten();
    // A root has no parent, and that is no error.
    os.give_lock(parent.ok_or(IoErr(0))?).map(Flow::Return)
}

fn same_lock(os: &mut Os, call: &Call) -> Result<Flow> {
    let (Some(a), Some(b)) = (os.lock(call.args[0])?, os.lock(call.args[1])?) else {
        return Ok(Flow::Return(LOCK_DIFFERENT));
    };
    Ok(Flow::Return(match os.machine.same_lock(a, b)? {
        LockComparison::Same => LOCK_SAME,
        LockComparison::SameVolume => LOCK_SAME_VOLUME,
        LockComparison::Different => LOCK_DIFFERENT,
    }))
}

fn full_name(os: &mut Os, handle: u32) -> Result<Vec<u8>> {
    match os.lock(handle)? {
        Some(lock) => Ok(os.machine.name_of(lock)?),
        None => Ok([&os.machine.volume(None, b"")?.name[..], b":"].concat()),
    }
}

fn put_name(os: &Os, call: &Call, name: &[u8]) -> Result<Flow> {
    if os.memory.put_string(call.args[1], call.args[2], name)? < name.len() {
        return Err(IoErr::LINE_TOO_LONG.into());
    }
    Ok(SUCCESS)
}

fn dev_name_from_lock(os: &mut Os, call: &Call) -> Result<Flow> {
    let name = match os.lock(call.args[0])? {
        Some(lock) => os.machine.device_name_of(lock)?,
        None => [&os.machine.volume(None, b"")?.device[..], b":"].concat(),
    };
    match call.args[3] {
        DN_DEVICEONLY => put_name(os, call, name.split_inclusive(|byte| *byte == b':').next().unwrap_or_default()),
        DN_FULLPATH => put_name(os, call, &name),
        other => violation!("os4run does not implement mode {other} of DevNameFromLock"),
    }
}
