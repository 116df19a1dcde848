//! The port `MCPD`, and the commands that scripts send to it.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::limits;
use mcpd_core::platform::{Command, CommandSender, OpenedPorts};
use mcpd_core::return_codes::{RETURN_FAIL, RETURN_OK};

use super::shell::{self, ShellCommand};
use super::{LIBRARY, LIBRARY_NAME, PublicPort, library};
use crate::abi::{Address, Message, RXCODEMASK, RXCOMM, RXFF_RESULT, RexxMsg, RexxSys};
use crate::dos::files::copy_string;
use crate::runtime::process::exec;
use crate::runtime::resource::OpenLibrary;

const PORT: &CStr = c"MCPD";

/// The hub's public ports for commands, from ARexx scripts and from the Shell. It must outlive every command and every
/// worker.
#[derive(Default)]
pub struct CommandPorts {
    scripts: Option<PublicPort>,
    shell: Option<PublicPort>,
    library: Option<OpenLibrary>,
}

impl CommandPorts {
    /// Opens as many of the ports as it can. The port for scripts needs rexxsyslib.library and the Shell's port.
    pub fn open(&mut self) -> OpenedPorts {
        if self.library.is_none() {
            self.library = OpenLibrary::new(LIBRARY_NAME, 0);
        }
        LIBRARY.store(self.library.as_ref().map_or(0, |library| library.interface.address()), Relaxed);
        self.shell = PublicPort::new(shell::PORT);
        self.scripts = if self.library.is_some() && self.shell.is_some() { PublicPort::new(PORT) } else { None };
        match (&self.scripts, &self.shell) {
            (Some(_), _) => OpenedPorts::Both,
            (None, Some(_)) => OpenedPorts::ShellOnly,
            (None, None) => OpenedPorts::None,
        }
    }

    pub fn close(&mut self) {
        for port in self.scripts.iter_mut().chain(&mut self.shell) {
            port.withdraw();
        }
    }

    pub fn signals(&self) -> u32 {
        self.scripts.iter().chain(&self.shell).fold(0, |signals, public| signals | public.port.signal())
    }

    pub fn next_command(&self) -> Option<Arc<dyn Command>> {
        while let Some(message) = self.scripts.as_ref().and_then(PublicPort::next_message) {
            // SAFETY: we have just received it. The port exists only with the library.
            if let Some(command) = unsafe { ScriptCommand::new(library()?, message) } {
                return Some(Arc::new(command));
            }
        }
        while let Some(message) = self.shell.as_ref().and_then(PublicPort::next_message) {
            // SAFETY: we have just received it.
            if let Some(command) = unsafe { ShellCommand::new(message) } {
                return Some(Arc::new(command));
            }
        }
        None
    }
}

impl Drop for CommandPorts {
    fn drop(&mut self) {
        self.close();
        // Dropping a command fails it.
        while self.next_command().is_some() {}
        LIBRARY.store(0, Relaxed);
    }
}

/// A command from an ARexx script.
///
/// The hub answers it only when no worker has it, so a variable is never set during the answer.
struct ScriptCommand {
    library: RexxSys,
    /// The address of the `RexxMsg`, or 0 once it has been replied to.
    message: AtomicU32,
    line: Vec<u8>,
}

impl ScriptCommand {
    /// Wraps an ARexx message. Any other message is refused at once, and gives `None`.
    ///
    /// # Safety
    ///
    /// The message must be ours to reply, and the library open for as long as the result lives.
    unsafe fn new(library: RexxSys, message: Address) -> Option<Self> {
        // SAFETY: the caller's promise. Its fields are read only if it is a script's, whose argument is a C string.
        unsafe {
            if library.IsRexxMsg(message) == 0 {
                // Replied unchanged, it would look like a success. A shorter message has no field for a result.
                if usize::from(Message::mn_Length.read(message)) >= RexxMsg::SIZE {
                    RexxMsg::rm_Result1.write(message, RETURN_FAIL);
                    RexxMsg::rm_Result2.write(message, 0);
                }
                exec().ReplyMsg(message);
                return None;
            }
            let is_command = RexxMsg::rm_Action.read(message) & RXCODEMASK == RXCOMM;
            let line = if is_command { copy_string(RexxMsg::rm_Args.read(message)[0]) } else { Vec::new() };
            Some(Self { library, message: message.into(), line })
        }
    }
}

impl Command for ScriptCommand {
    fn sender(&self) -> CommandSender {
        CommandSender::Script
    }

    fn line(&self) -> &[u8] {
        &self.line
    }

    fn set_variable(&self, name: &CStr, value: &CStr) -> bool {
        let message = self.message.load(Relaxed);
        // SAFETY: the message is a script's, which waits for it, and both strings are copied.
        message != 0 && unsafe { self.library.SetRexxVarFromMsg(name.as_ptr(), value.as_ptr(), message) } == 0
    }

    fn is_cancelled(&self) -> bool {
        false
    }

    fn answer(&self, code: i32, result: &[u8]) {
        let message = self.message.swap(0, Relaxed);
        if message == 0 {
            return;
        }
        // An empty slice has no address that the OS could use.
        let start = if result.is_empty() { c"".as_ptr() } else { result.as_ptr().cast() };
        // SAFETY: the message is ours until it is replied, which happens once. The sender frees the argstring.
        unsafe {
            let wants_result = code == RETURN_OK && RexxMsg::rm_Action.read(message) & RXFF_RESULT != 0;
            let length = result.len().min(limits::REXX_STRING) as u32;
            let text = if wants_result { self.library.CreateArgstring(start, length) } else { 0 };
            RexxMsg::rm_Result1.write(message, if wants_result && text == 0 { RETURN_FAIL } else { code });
            RexxMsg::rm_Result2.write(message, text);
            exec().ReplyMsg(message);
        }
    }
}

impl Drop for ScriptCommand {
    fn drop(&mut self) {
        self.answer(RETURN_FAIL, &[]);
    }
}
