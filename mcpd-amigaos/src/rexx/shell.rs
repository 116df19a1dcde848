//! Both ends of the message that `MCPd CALL` sends to the running daemon. It needs no ARexx.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::slice;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use mcpd_core::limits;
use mcpd_core::platform::{Command, CommandSender};

use super::with_port;
use crate::abi::{
    AVT_Lock, AVT_Type, Address, MEMF_SHARED, Message, MsgPort, NT_MESSAGE, Node, SIGBREAKF_CTRL_C, TAG_END,
    address_of, pointer_to,
};
use crate::runtime::ports::{self, MessagePort};
use crate::runtime::process::exec;

pub const PORT: &CStr = c"MCPd.call";
/// The magic number of this layout of [`CallMessage`], which the executables of all releases share.
const FORMAT_1: u32 = u32::from_be_bytes(*b"MCC1");

/// The message that carries a command to the daemon, and its answer back.
#[repr(C)]
#[derive(Default)]
struct CallMessage {
    /// Space for exec's `Message`.
    header: [AtomicU32; Message::SIZE / 4],
    format: u32,
    line: Address,
    line_length: u32,
    is_cancelled: AtomicU32,
    /// The address of the answer. It comes from `AllocVecTagList`, and the sender frees it.
    answer: AtomicU32,
    answer_length: AtomicU32,
}

/// Sends a command to the running daemon and waits for the answer. CTRL-C asks the daemon to cancel it.
///
/// `None` if no daemon is running, or no reply port can be created.
pub fn send_command(line: &[u8]) -> Option<Vec<u8>> {
    // The daemon is another program, so all that it reads is in the shared heap.
    let replies = MessagePort::<()>::new()?;
    let line = [line, b"\0"].concat();
    let line_length = line.len() as u32 - 1;
    let call = Box::new(CallMessage {
        format: FORMAT_1,
        line: address_of(line.as_ptr()),
        line_length,
        ..CallMessage::default()
    });
    let message = address_of(&raw const *call);
    // SAFETY: the `CallMessage` starts with space for a `Message`. It, the line and our port live until it is back. The
    // answer is then ours, and of the stated length.
    unsafe {
        Node::ln_Type.write(message, NT_MESSAGE);
        Message::mn_ReplyPort.write(message, replies.address());
        Message::mn_Length.write(message, size_of::<CallMessage>() as u16);
        if !with_port(PORT, |port| exec().PutMsg(port, message)) {
            return None;
        }

        while exec().GetMsg(replies.address()) == 0 {
            if ports::wait(replies.signal() | SIGBREAKF_CTRL_C) & SIGBREAKF_CTRL_C != 0 {
                call.is_cancelled.store(1, SeqCst);
                // Wake the hub, so that it sees the flag.
                with_port(PORT, |port| exec().Signal(MsgPort::mp_SigTask.read(port), ports::signal_of(port)));
            }
        }

        let answer = call.answer.load(SeqCst);
        let length = call.answer_length.load(SeqCst);
        let mut copy = Vec::new();
        if answer != 0 {
            if copy.try_reserve_exact(length as usize).is_ok() {
                copy.extend_from_slice(slice::from_raw_parts(pointer_to(answer), length as usize));
            }
            exec().FreeVec(answer);
        }
        Some(copy)
    }
}

/// A command from `MCPd CALL`, as the daemon sees it.
pub struct ShellCommand {
    /// The address of the [`CallMessage`], or 0 once it has been replied to.
    message: AtomicU32,
    line: Vec<u8>,
}

impl ShellCommand {
    /// Wraps a [`CallMessage`]. Any other message is replied to at once, and gives `None`.
    ///
    /// # Safety
    ///
    /// The message must be ours to reply.
    pub unsafe fn new(message: Address) -> Option<Self> {
        // SAFETY: the caller's promise. It is read as a `CallMessage` only if it is long enough and aligned, and used
        // only if it has the magic number.
        unsafe {
            let is_long_enough = usize::from(Message::mn_Length.read(message)) >= size_of::<CallMessage>();
            let call = (is_long_enough && message.is_multiple_of(4)).then(|| &*pointer_to::<CallMessage>(message));
            let Some(call) = call.filter(|call| call.format == FORMAT_1) else {
                exec().ReplyMsg(message);
                return None;
            };
            // A line that is too long is cut to one byte over the limit, which is enough for it to be refused.
            let length = (call.line_length as usize).min(limits::REXX_STRING + 1);
            Some(Self { message: message.into(), line: slice::from_raw_parts(pointer_to(call.line), length).to_vec() })
        }
    }
}

impl Command for ShellCommand {
    fn sender(&self) -> CommandSender {
        CommandSender::Shell
    }

    fn line(&self) -> &[u8] {
        &self.line
    }

    fn set_variable(&self, _name: &CStr, _value: &CStr) -> bool {
        false
    }

    fn is_cancelled(&self) -> bool {
        // SAFETY: it is a `CallMessage` until it is replied, which only the hub does, and only the hub asks this.
        let call = unsafe { pointer_to::<CallMessage>(self.message.load(SeqCst)).as_ref() };
        call.is_some_and(|call| call.is_cancelled.load(SeqCst) != 0)
    }

    fn answer(&self, _code: i32, result: &[u8]) {
        let message = self.message.swap(0, SeqCst);
        let tags = [[AVT_Type, MEMF_SHARED], [AVT_Lock, 0], TAG_END];
        // SAFETY: the message is ours until it is replied, which happens once. The block has room for the result.
        unsafe {
            let Some(call) = pointer_to::<CallMessage>(message).as_ref() else { return };
            let block = if result.is_empty() { 0 } else { exec().AllocVecTagList(result.len() as u32, tags.as_ptr()) };
            if block != 0 {
                pointer_to::<u8>(block).copy_from_nonoverlapping(result.as_ptr(), result.len());
            }
            call.answer.store(block, SeqCst);
            call.answer_length.store(result.len() as u32, SeqCst);
            exec().ReplyMsg(message);
        }
    }
}

impl Drop for ShellCommand {
    fn drop(&mut self) {
        self.answer(0, &[]);
    }
}
