//! Printing, error messages and variables. Nothing is buffered.

use amiga_model::{IoErr, same_name};

use super::SUCCESS;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods};
use crate::format::{Dialect, format};
use crate::os::Os;

methods! {
    312 FPuts [WAITS FAILS_NEGATIVE] |os, call| put_string(os, call.args[0], call.args[1]);
    324 VFPrintf [WAITS FAILS_NEGATIVE] |os, call| printf(os, call.args[0], call.args[1], call.array(2));
    328 FPrintf [WAITS FAILS_NEGATIVE VARARGS] |os, call| printf(os, call.args[0], call.args[1], call.array(2));
    332 FFlush [WAITS] |os, call| print(os, call.args[0], b"").map(|()| SUCCESS);
    404 Fault [WAITS] fault;
    408 PrintFault [WAITS] print_fault;
    716 SetVar [WAITS] set_var;
    720 GetVar [WAITS FAILS_NEGATIVE] get_var;
    724 DeleteVar [WAITS] |os, call| change_var(os, call.args[0], None, call.args[1]);
    748 PutStr [WAITS FAILS_NEGATIVE] |os, call| put_string(os, os.field(Process::pr_COS)?, call.args[0]);
    752 VPrintf [WAITS FAILS_NEGATIVE] |os, call| printf(os, os.field(Process::pr_COS)?, call.args[0], call.array(1));
    756 Printf [WAITS FAILS_NEGATIVE VARARGS] |os, call| printf(os, os.field(Process::pr_COS)?, call.args[0], call.array(1));
    872 PutErrStr [WAITS FAILS_NEGATIVE] |os, call| put_string(os, error_stream(os)?, call.args[0]);
}

/// Text for a process that has no such stream is dropped.
pub fn print(os: &mut Os, handle: u32, text: &[u8]) -> Result<()> {
    if handle != 0 {
        os.machine.write_all(os.file(handle)?, text)?;
    }
    Ok(())
}

fn error_stream(os: &Os) -> Result<u32> {
    match os.field(Process::pr_CES)? {
        0 => os.field(Process::pr_COS),
        handle => Ok(handle),
    }
}

fn put_string(os: &mut Os, handle: u32, text: u32) -> Result<Flow> {
    print(os, handle, &os.memory.string(text)?)?;
    Ok(Flow::Return(0))
}

fn printf(os: &mut Os, handle: u32, template: u32, arguments: u32) -> Result<Flow> {
    let text = format(&os.memory, Dialect::Raw, template, arguments)?;
    print(os, handle, &text)?;
    Ok(Flow::Return(text.len() as u32))
}

fn fault_text(os: &Os, call: &Call) -> Result<Vec<u8>> {
    let [code, header, ..] = call.args;
    os.set_io_err(code as i32)?;
    if code == 0 {
        return Ok(Vec::new());
    }
    let header = if header == 0 { Vec::new() } else { [&os.memory.string(header)?[..], b": "].concat() };
    Ok([header, IoErr(code as i32).to_string().into()].concat())
}

fn fault(os: &mut Os, call: &Call) -> Result<Flow> {
    Ok(Flow::Return(os.memory.put_string(call.args[2], call.args[3], &fault_text(os, call)?)? as u32))
}

fn print_fault(os: &mut Os, call: &Call) -> Result<Flow> {
    let text = fault_text(os, call)?;
    if !text.is_empty() {
        print(os, error_stream(os)?, &[&text[..], b"\n"].concat())?;
    }
    Ok(SUCCESS)
}

fn set_var(os: &mut Os, call: &Call) -> Result<Flow> {
    let [name, buffer, size, flags, ..] = call.args;
    let value = match (buffer, size) {
        (0, _) => None,
        (_, u32::MAX) => Some(os.memory.string(buffer)?),
        _ => Some(os.memory.read(buffer, size)?),
    };
    change_var(os, name, value, flags)
}

fn change_var(os: &mut Os, name: u32, value: Option<Vec<u8>>, flags: u32) -> Result<Flow> {
    let name = os.memory.string(name)?;
    if flags & GVF_GLOBAL_ONLY == 0 {
        let locals = &mut os.task_mut().process.variables;
        let existed = locals.extract_if(.., |(known, _)| same_name(known, &name)).count() > 0;
        if let Some(value) = value {
            locals.push((name, value));
            return Ok(SUCCESS);
        } else if existed {
            return Ok(SUCCESS);
        } else if flags & GVF_LOCAL_ONLY != 0 {
            return Err(IoErr::OBJECT_NOT_FOUND.into());
        }
    }
    os.machine.set_variable(&name, value.as_deref(), flags & GVF_SAVE_VAR != 0)?;
    Ok(SUCCESS)
}

fn get_var(os: &mut Os, call: &Call) -> Result<Flow> {
    let [name, buffer, size, flags, ..] = call.args;
    let name = os.memory.string(name)?;
    if size == 0 {
        return Err(IoErr::BAD_NUMBER.into());
    }
    let local =
        os.task().process.variables.iter().find(|(known, _)| flags & GVF_GLOBAL_ONLY == 0 && same_name(known, &name));
    let mut value = match local {
        Some((_, value)) => value.clone(),
        None if flags & GVF_LOCAL_ONLY != 0 => return Err(IoErr::OBJECT_NOT_FOUND.into()),
        None => os.machine.variable(&name)?,
    };
    if flags & GVF_BINARY_VAR == 0 {
        value.truncate(value.iter().take_while(|byte| !b"\n\0".contains(byte)).count());
    }
    os.set_io_err(value.len() as i32)?;
    if flags & GVF_BINARY_VAR != 0 && flags & GVF_DONT_NULL_TERM != 0 {
        value.truncate(size as usize);
        return os.memory.write(buffer, &value).map(|()| Flow::Return(value.len() as u32));
    }
    Ok(Flow::Return(os.memory.put_string(buffer, size, &value)? as u32))
}
