//! MCPd on AmigaOS 4: the platform traits of `mcpd-core` over real OS calls, with no SDK and no C runtime.
//!
//! All the daemon's `unsafe` is here, and none of its policy. The library also compiles on a host, but nothing in it
//! can run there: the only way in is [`start`], so every private function may assume that it runs in a process of ours
//! with exec, DOS, the timer and the heap open.
//!
//! The folders, from the bottom up:
//!
//! - `abi` declares the offsets, structures and constants of the OS.
//! - `runtime` stands in for a C runtime, and has the guards that release every resource.
//! - `debug`, `board`, `desktop`, `dos`, `rexx` and `net` each implement the platform traits of one subject.
//! - `daemon` starts the program, and runs the hub and its workers.

#![no_std]

extern crate alloc;

mod abi;
mod board;
mod daemon;
mod debug;
mod desktop;
mod dos;
mod net;
mod rexx;
mod runtime;

pub use abi::describe as describe_abi;
pub use daemon::startup::start;
pub use runtime::heap::Heap;
pub use runtime::recovery::handle_panic;

/// Implements the platform traits. It has no state: each call acts on behalf of the calling process.
struct Amiga;
