//! How other processes reach the hub: the death messages of its children, and its public port.

use alloc::sync::Arc;
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use mcpd_core::dos_error::DosResult;

use crate::abi::{Address, SIGBREAKF_CTRL_E};
use crate::runtime::ports::PortSender;

/// The name of a running daemon's public port. It takes no messages: its signal alone means that the keys have changed.
pub const KEYS_PORT: &CStr = c"MCPd.keys";
/// The signal that shuts the input gate, whether it comes from another `MCPd` or from the keyboard.
pub const SHUT_GATE: u32 = SIGBREAKF_CTRL_E;

/// The address of the hub's port for death messages, while there is a hub.
pub static DEATHS: AtomicU32 = AtomicU32::new(0);
/// The number of children whose death message is still to come. They use our code and memory.
pub static CHILDREN: AtomicUsize = AtomicUsize::new(0);

/// The process that a death message is about.
pub enum ChildProcess {
    /// The worker with this index.
    Worker(usize),
    /// The process of a job.
    Job {
        id: u32,
        /// Keeps the data that the process reads alive until it has ended.
        _keep_alive: Arc<dyn Send + Sync>,
    },
}

/// Creates the death message for a new process, and passes it to `start`, which starts the process.
///
/// If `start` fails, DOS must not have taken the message.
pub fn with_death_message(child: ChildProcess, start: impl FnOnce(Address) -> DosResult<()>) -> DosResult<()> {
    // SAFETY: commands start only while the hub exists, and that port takes `ChildProcess`.
    let hub = unsafe { PortSender::<ChildProcess>::at(DEATHS.load(Relaxed)) };
    let message = hub.new_message(child);
    // Counted first, since the child may die before `start` returns.
    CHILDREN.fetch_add(1, Relaxed);
    let started = start(message);
    if started.is_err() {
        CHILDREN.fetch_sub(1, Relaxed);
        // SAFETY: no process was made, so the message is still ours.
        unsafe { hub.discard(message) };
    }
    started
}
