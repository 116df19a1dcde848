//! ARexx in both directions, and the port by which `MCPd CALL` sends the same commands from a Shell.

mod client;
mod host;
mod script;
mod shell;

use core::ffi::CStr;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use client::RexxClient;
pub use host::CommandPorts;
pub use script::start_script;
pub use shell::send_command;

use crate::abi::{Address, Node, RexxSys, address_of};
use crate::runtime::ports::MessagePort;
use crate::runtime::process::exec;

const LIBRARY_NAME: &CStr = c"rexxsyslib.library";

/// The interface of rexxsyslib.library, from when the hub opens its ports until its last child has ended.
static LIBRARY: AtomicU32 = AtomicU32::new(0);

fn library() -> Option<RexxSys> {
    let interface = LIBRARY.load(Relaxed);
    (interface != 0).then_some(RexxSys(interface))
}

/// Finds a public port and runs `act` on it, under `Forbid` so that it cannot go away. Returns whether it was found.
fn with_port(name: &CStr, act: impl FnOnce(Address)) -> bool {
    // SAFETY: the name is a C string, and no caller waits or panics in `act`.
    unsafe {
        exec().Forbid();
        let port = exec().FindPort(name.as_ptr());
        if port != 0 {
            act(port);
        }
        exec().Permit();
        port != 0
    }
}

/// A public port of the calling process, with a unique name. The messages that reach it belong to other programs.
struct PublicPort {
    port: MessagePort<()>,
    is_listed: bool,
}

impl PublicPort {
    /// `None` if the name is taken, or the port cannot be created.
    fn new(name: &'static CStr) -> Option<Self> {
        let port = MessagePort::new()?;
        // SAFETY: the port is ours and its name is static. Under Forbid nobody can take the name in between.
        let is_listed = unsafe {
            Node::ln_Name.write(port.address(), address_of(name.as_ptr()));
            exec().Forbid();
            let is_free = exec().FindPort(name.as_ptr()) == 0;
            if is_free {
                exec().AddPort(port.address());
            }
            exec().Permit();
            is_free
        };
        is_listed.then(|| Self { port, is_listed })
    }

    /// Removes the port from the public list. Senders find and use a port within one `Forbid`, so no message comes
    /// after this.
    fn withdraw(&mut self) {
        if core::mem::take(&mut self.is_listed) {
            // SAFETY: `new` added it.
            unsafe { exec().RemPort(self.port.address()) };
        }
    }

    /// The next message, if one has come. The caller has to reply to it.
    fn next_message(&self) -> Option<Address> {
        // SAFETY: the port is ours.
        let message = unsafe { exec().GetMsg(self.port.address()) };
        (message != 0).then_some(message)
    }
}

impl Drop for PublicPort {
    fn drop(&mut self) {
        self.withdraw();
        while let Some(message) = self.next_message() {
            // SAFETY: it was sent to us, and is replied once.
            unsafe { exec().ReplyMsg(message) };
        }
    }
}
