//! rexxsyslib.library.

pub mod messages;
pub mod scripts;
mod servers;

use std::collections::BTreeMap;

use amiga_model::rexx::MAX_ARGSTRING;
use amiga_model::{VersionNumber, from_latin1};

use self::messages::Journey;
pub use self::servers::start;
use crate::abi::*;
use crate::calls::{self, Call, Flow, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::memory::Request;
use crate::os::Os;

const ARGSTRING: &str = "argstring";
const MESSAGE: &str = "ARexx message";
const MESSAGE_NAME: &[u8] = b"REXX";
const VERSION: VersionNumber = VersionNumber { version: 53, revision: 1 };
const ARGUMENTS: u32 = 16;
/// The least that `GetRexxVarFromMsg` may be given.
const VARIABLE_BUFFER: u32 = 256;

pub static LIBRARY: calls::Library = calls::Library {
    key: "rexxsys",
    name: "rexxsyslib.library",
    interface_name: "main",
    version: 1,
    kind: "the rexxsys interface",
    tables: &[interface::METHODS, METHODS],
};

methods! {
    140 CreateArgstring [WAITS] create_argstring;
    144 DeleteArgstring [] |os, call| delete_argstring(os, call.args[0]).map(|()| Flow::ReturnNothing);
    148 LengthArgstring [] |os, call| Ok(Flow::Return(argstring(os, call.args[0])?.len() as u32));
    152 CreateRexxMsg [WAITS] |os, call| new_message(os, call.args[0], call.args[1], call.args[2]).map(Flow::Return);
    156 DeleteRexxMsg [] |os, call| delete_message(os, call.args[0]).map(|()| Flow::ReturnNothing);
    160 ClearRexxMsg [] |os, call| clear_message(os, call.args[0], call.args[1]).map(|()| Flow::ReturnNothing);
    168 IsRexxMsg [] is_rexx_msg;
    384 GetRexxVarFromMsg [WAITS] get_variable;
    388 SetRexxVarFromMsg [WAITS] set_variable;
}

#[derive(Default)]
pub struct State {
    /// The messages that have been sent and not replied.
    out: BTreeMap<u32, Journey>,
    /// The ports that `FindPort` has given since the outermost `Forbid` began.
    pub found: Vec<u32>,
    /// The ports of RexxMast and of the applications.
    served: Vec<u32>,
    /// The address of [`MESSAGE_NAME`], for the messages of scripts.
    message_name: u32,
}

fn header(argstring: u32) -> u32 {
    argstring.wrapping_sub(RexxArg::ra_Buff.offset)
}

fn argstring(os: &mut Os, address: u32) -> Result<Vec<u8>> {
    os.memory.expect(header(address), ARGSTRING)?;
    os.memory.read(address, os.memory.get(header(address), RexxArg::ra_Length)?)
}

fn new_argstring(os: &mut Os, text: &[u8]) -> Result<u32> {
    let (block, [address]) =
        os.memory.allocate_with_strings(Request::zeroed(ARGSTRING, RexxArg::ra_Buff.offset), [text])?;
    os.memory.set(block, RexxArg::ra_Length, text.len() as u32)?;
    Ok(address)
}

fn create_argstring(os: &mut Os, call: &Call) -> Result<Flow> {
    let [text, length, ..] = call.args;
    if length as usize > MAX_ARGSTRING {
        return violation!("an argstring holds at most {MAX_ARGSTRING} bytes, not {length}");
    }
    new_argstring(os, &os.memory.read(text, length)?).map(Flow::Return)
}

fn delete_argstring(os: &mut Os, address: u32) -> Result<()> {
    os.memory.free(header(address), ARGSTRING)
}

fn new_message(os: &mut Os, reply_port: u32, extension: u32, host: u32) -> Result<u32> {
    let message = os.memory.allocate(Request::zeroed(MESSAGE, RexxMsg::SIZE))?;
    let fields = [
        (Node::ln_Type, NT_MESSAGE),
        (Message::mn_ReplyPort, reply_port),
        (Message::mn_Length, RexxMsg::SIZE),
        (RexxMsg::rm_FileExt, extension),
        (RexxMsg::rm_CommAddr, host),
    ];
    os.memory.set_all(message, &fields).map(|()| message)
}

fn delete_message(os: &mut Os, message: u32) -> Result<()> {
    os.memory.free(message, MESSAGE)
}

fn clear_message(os: &mut Os, message: u32, count: u32) -> Result<()> {
    os.memory.expect(message, MESSAGE)?;
    if count > ARGUMENTS {
        return violation!("a message has {ARGUMENTS} arguments, not {count}");
    }
    for slot in (0..count).map(|index| RexxMsg::rm_Args.at(message) + 4 * index) {
        match os.memory.update(slot, Field::WORD, |_| 0)? {
            0 => {}
            text => delete_argstring(os, text)?,
        }
    }
    Ok(())
}

fn is_rexx_msg(os: &mut Os, call: &Call) -> Result<Flow> {
    os.memory.check(call.args[0], Message::SIZE, false)?;
    Ok(Flow::Return(is_named_rexx(os, call.args[0])?.into()))
}

/// A message is an ARexx message by its name. Whether `CreateRexxMsg` sets that is unknown, so here it does not.
fn is_named_rexx(os: &Os, message: u32) -> Result<bool> {
    let name = os.memory.get(message, Node::ln_Name)?;
    Ok(name != 0 && os.memory.string(name)? == MESSAGE_NAME)
}

/// The name in a call for a variable, and the script that has it, if the message is from one.
fn variable_of(os: &Os, call: &Call) -> Result<Option<(Vec<u8>, scripts::Shared)>> {
    let name = os.memory.string(call.args[0])?;
    let is_symbol = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b".!?_$#@".contains(byte);
    if !name.iter().all(is_symbol) || name.first().is_none_or(|first| first.is_ascii_digit() || *first == b'.') {
        return violation!("\"{}\" is no full upper-case name of a variable", from_latin1(&name));
    }
    match os.rexx.out.get(&call.args[2]).map(|journey| journey.script.clone()) {
        Some(script) => Ok(script.map(|script| (name, script))),
        None => violation!("variables are out of reach after the reply: {}", os.memory.describe(call.args[2])),
    }
}

fn get_variable(os: &mut Os, call: &Call) -> Result<Flow> {
    let Some((name, script)) = variable_of(os, call)? else { return Ok(Flow::Return(RETURN_ERROR)) };
    let value = script.borrow_mut().variable(&name);
    os.memory.put_string(call.args[1], VARIABLE_BUFFER, value.as_deref().unwrap_or_default())?;
    Ok(Flow::Return(if value.is_some() { 0 } else { RETURN_ERROR }))
}

fn set_variable(os: &mut Os, call: &Call) -> Result<Flow> {
    let Some((name, script)) = variable_of(os, call)? else { return Ok(Flow::Return(RETURN_ERROR)) };
    let value = os.memory.string(call.args[1])?;
    if value.len() > MAX_ARGSTRING {
        return violation!("a variable holds at most {MAX_ARGSTRING} bytes, not {}", value.len());
    }
    script.borrow_mut().set_variable(&name, &value);
    Ok(Flow::Return(0))
}
