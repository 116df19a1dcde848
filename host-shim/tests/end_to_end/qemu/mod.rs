//! The `qemu_` tools and the whole-guest debugger, against real QEMU.

mod lifecycle;
