//! Message ports that carry Rust values.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ptr;

use crate::abi::{
    ASOT_PORT, Address, DeathMessage, Message, MsgPort, NT_MESSAGE, Node, OsBuffer, address_of, pointer_to,
};
use crate::runtime::process::exec;
use crate::runtime::resource::{OsResource, ResourceKind};

/// A message in the shared heap. Its header has room for what DOS writes when a process dies.
#[repr(C)]
pub struct Envelope<T> {
    header: OsBuffer<{ DeathMessage::SIZE }>,
    pub content: T,
}

impl<T> Envelope<T> {
    /// The return code and `IoErr`, if this came back as a death message.
    pub fn death_results(&mut self) -> (i32, i32) {
        let header = self.header.address();
        // SAFETY: the header is ours, and of that size.
        unsafe { (DeathMessage::dm_ReturnCode.read(header), DeathMessage::dm_Result2.read(header)) }
    }
}

/// A port of the calling process, to which only envelopes of `T` are sent.
pub struct MessagePort<T> {
    port: OsResource,
    _content: PhantomData<T>,
}

impl<T> MessagePort<T> {
    pub fn new() -> Option<Self> {
        // SAFETY: without tags a port signals the calling task, on a bit of its own. The result is ours.
        let port = unsafe {
            OsResource::new(ResourceKind::SystemObject(ASOT_PORT), exec().AllocSysObject(ASOT_PORT, ptr::null()))
        }?;
        Some(Self { port, _content: PhantomData })
    }

    pub fn address(&self) -> Address {
        self.port.address()
    }

    pub fn sender(&self) -> PortSender<T> {
        PortSender(self.address(), PhantomData)
    }

    /// The mask of its signal.
    pub fn signal(&self) -> u32 {
        // SAFETY: the port is ours.
        1 << unsafe { MsgPort::mp_SigBit.read(self.address()) }
    }

    pub fn try_receive(&self) -> Option<Box<Envelope<T>>> {
        // SAFETY: the port is ours, and all that reaches it was boxed by `PortSender::new_message`.
        unsafe {
            let message = exec().GetMsg(self.address());
            (message != 0).then(|| Box::from_raw(pointer_to(message)))
        }
    }
}

impl<T> Drop for MessagePort<T> {
    fn drop(&mut self) {
        while self.try_receive().is_some() {}
    }
}

/// Sleeps until one of the signals comes, and returns those that came.
pub fn wait(signals: u32) -> u32 {
    // SAFETY: a process may wait for any signal.
    unsafe { exec().Wait(signals) }
}

/// The signal mask of a port that we did not create, and whose signal number may be anything.
///
/// # Safety
///
/// `port` must be the address of a live message port.
pub unsafe fn signal_of(port: Address) -> u32 {
    // SAFETY: the caller's promise.
    1u32.wrapping_shl(unsafe { MsgPort::mp_SigBit.read(port) }.into())
}

/// Sends values of `T` to another process's port.
pub struct PortSender<T>(Address, PhantomData<fn(T)>);

impl<T> Clone for PortSender<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for PortSender<T> {}

impl<T: Send> PortSender<T> {
    /// A sender for the port at this address.
    ///
    /// # Safety
    ///
    /// `port` must be the address of a `MessagePort<T>`.
    pub unsafe fn at(port: Address) -> Self {
        Self(port, PhantomData)
    }

    /// Boxes a value as a message with this port as its reply port. Used as a death message, DOS delivers it there.
    pub fn new_message(self, content: T) -> Address {
        let envelope = address_of(Box::into_raw(Box::new(Envelope { header: OsBuffer::zeroed(), content })));
        // SAFETY: the envelope is new and starts with room for a message. With less than this length DOS would not
        // fill in the results.
        unsafe {
            Node::ln_Type.write(envelope, NT_MESSAGE);
            Message::mn_ReplyPort.write(envelope, self.0);
            Message::mn_Length.write(envelope, DeathMessage::SIZE as u16);
        }
        envelope
    }

    /// Frees a message that was never sent.
    ///
    /// # Safety
    ///
    /// `envelope` must come from [`new_message`](Self::new_message), and nobody else may have it.
    pub unsafe fn discard(self, envelope: Address) {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(pointer_to::<Envelope<T>>(envelope)) });
    }

    /// Sends a value. The receiver frees the message and does not reply.
    ///
    /// # Safety
    ///
    /// The port must still exist.
    pub unsafe fn send(self, content: T) {
        // SAFETY: the caller's promise, and the message is in shared memory and now the receiver's.
        unsafe { exec().PutMsg(self.0, self.new_message(content)) };
    }
}
