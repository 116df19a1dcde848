//! Debugging a whole guest through QEMU's GDB stub.

use crate::fleet::Target;

/// Leaves the stub, so that the guest runs on.
pub async fn release(_target: &Target) {}
