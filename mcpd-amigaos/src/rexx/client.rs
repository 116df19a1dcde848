//! Messages that the daemon sends to other programs' ARexx ports.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::{ptr, slice};

use mcpd_core::event_loop::Message;
use mcpd_core::limits;
use mcpd_core::platform::{NotSent, RexxReply};

use super::{LIBRARY_NAME, with_port};
use crate::abi::{Address, Node, RXCOMM, RXFF_RESULT, RexxMsg, RexxSys, address_of, pointer_to};
use crate::runtime::ports::{self, MessagePort};
use crate::runtime::process::exec;
use crate::runtime::resource::OpenLibrary;

/// The extra fields of a message that asks RexxMast to run a script.
#[derive(Clone, Copy)]
pub struct ScriptEnvironment<'a> {
    /// The port that the script's commands go to at first.
    pub host: &'a CStr,
    pub input: Address,
    pub output: Address,
}

/// The library and the reply port with which a process sends ARexx messages.
///
/// Only ARexx messages reach the port, and none may be left there when this is dropped.
pub struct RexxSender {
    replies: MessagePort<()>,
    library: OpenLibrary,
}

impl RexxSender {
    pub fn open() -> Result<Self, NotSent> {
        let library = OpenLibrary::new(LIBRARY_NAME, 0).ok_or(NotSent::NoLibrary)?;
        Ok(Self { replies: MessagePort::new().ok_or(NotSent::NoMemory)?, library })
    }

    fn library(&self) -> RexxSys {
        RexxSys(self.library.interface.address())
    }

    pub fn signal(&self) -> u32 {
        self.replies.signal()
    }

    /// Sends a command to `port`, and returns the message's address. `script` is given only when the port is
    /// RexxMast's.
    ///
    /// # Safety
    ///
    /// `self`, and all that `script` names, must stay until [`Self::next_reply`] has given the message back.
    pub unsafe fn send(
        &self,
        port: &CStr,
        line: &[u8],
        script: Option<ScriptEnvironment<'_>>,
    ) -> Result<Address, NotSent> {
        let library = self.library();
        let host = script.map_or(ptr::null(), |script| script.host.as_ptr());
        // An empty slice has no address that the OS could use.
        let start = if line.is_empty() { c"".as_ptr() } else { line.as_ptr().cast() };
        // SAFETY: the caller's promise. The message is ours until it is put, and the line is copied.
        unsafe {
            let message = library.CreateRexxMsg(self.replies.address(), ptr::null(), host);
            if message == 0 {
                return Err(NotSent::NoMemory);
            }
            // Hosts know an ARexx message by its name, which the library may not have set.
            if library.IsRexxMsg(message) == 0 {
                Node::ln_Name.write(message, address_of(c"REXX".as_ptr()));
            }
            let mut arguments = [0; 16];
            arguments[0] = library.CreateArgstring(start, line.len().min(limits::REXX_STRING) as u32);
            RexxMsg::rm_Args.write(message, arguments);
            // If no result is asked for, RexxMast makes the value of a script's EXIT its return code.
            RexxMsg::rm_Action.write(message, if script.is_some() { RXCOMM } else { RXCOMM | RXFF_RESULT });
            if let Some(ScriptEnvironment { input, output, .. }) = script {
                RexxMsg::rm_Stdin.write(message, input);
                RexxMsg::rm_Stdout.write(message, output);
            }

            if arguments[0] != 0 && with_port(port, |port| exec().PutMsg(port, message)) {
                return Ok(message);
            }
            self.delete(message);
            Err(if arguments[0] == 0 { NotSent::NoMemory } else { NotSent::NoPort })
        }
    }

    /// Takes the next message that has come back, and frees it. Returns its former address, which identifies it, and
    /// the reply.
    pub fn next_reply(&self) -> Option<(Address, RexxReply)> {
        let library = self.library();
        // SAFETY: the port is ours, and only `send`'s messages reach it. If a result was asked for and the code is 0,
        // the second result is null or an argstring for us to free.
        unsafe {
            let message = exec().GetMsg(self.replies.address());
            if message == 0 {
                return None;
            }
            let code = RexxMsg::rm_Result1.read(message);
            let second = RexxMsg::rm_Result2.read(message);
            let has_result = code == 0 && second != 0 && RexxMsg::rm_Action.read(message) & RXFF_RESULT != 0;
            let mut result = None;
            if has_result {
                let length = (library.LengthArgstring(second) as usize).min(limits::REXX_STRING);
                result = Some(slice::from_raw_parts(pointer_to::<u8>(second), length).to_vec());
                library.DeleteArgstring(second);
            }
            self.delete(message);
            Some((message, RexxReply { code, result, error: if code == 0 { 0 } else { second.cast_signed() } }))
        }
    }

    /// Frees a message and its argument.
    ///
    /// # Safety
    ///
    /// The message must be one of `send`'s that nobody else has.
    unsafe fn delete(&self, message: Address) {
        // SAFETY: the caller's promise.
        unsafe {
            self.library().ClearRexxMsg(message, 1);
            self.library().DeleteRexxMsg(message);
        }
    }
}

/// Sends the hub's commands to applications, and matches the replies to them.
#[derive(Default)]
pub struct RexxClient {
    /// Opened for the first command.
    sender: Option<RexxSender>,
    /// The address of each message that awaits its reply, with the number that the hub gave it.
    pending: Vec<(Address, u32)>,
}

impl RexxClient {
    pub fn send(&mut self, number: u32, port: &CStr, command: &[u8]) -> Result<(), NotSent> {
        let sender = match &mut self.sender {
            Some(sender) => sender,
            unopened @ None => unopened.insert(RexxSender::open()?),
        };
        self.pending.try_reserve(1).map_err(|_| NotSent::NoMemory)?;
        // SAFETY: `drop` waits for every message.
        let message = unsafe { sender.send(port, command, None) }?;
        self.pending.push((message, number));
        Ok(())
    }

    pub fn signal(&self) -> u32 {
        self.sender.as_ref().map_or(0, RexxSender::signal)
    }

    pub fn next_reply(&mut self) -> Option<Message> {
        if self.pending.is_empty() {
            return None;
        }
        let (message, reply) = self.sender.as_ref()?.next_reply()?;
        let index = self.pending.iter().position(|(sent, _)| *sent == message)?;
        let (_, number) = self.pending.remove(index);
        Some(Message::RexxReply(number, reply))
    }
}

impl Drop for RexxClient {
    fn drop(&mut self) {
        while !self.pending.is_empty() {
            if self.next_reply().is_none() {
                ports::wait(self.signal());
            }
        }
    }
}
