//! A guest under QEMU.

/// What this process knows of a target's guest.
#[derive(Default)]
pub struct Guest {}
