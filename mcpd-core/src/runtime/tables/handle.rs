//! The handle that a call holds for a socket that the hub has opened for it.

use alloc::sync::Arc;

/// A reference-counted id that keeps a line or a search alive. A call can keep it across a wait. The hub closes the
/// socket once the call has dropped it.
#[derive(Clone)]
pub struct SocketHandle(pub(super) Arc<u32>);

impl SocketHandle {
    pub fn id(&self) -> u32 {
        *self.0
    }

    /// Whether only the table's own copy is left.
    pub(super) fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}
