//! What stands in for a C runtime: the heap, each process's own state, guards for resources, ports, devices and time.

pub mod block_cache;
pub mod bytes;
pub mod children;
pub mod device;
pub mod heap;
pub mod ports;
pub mod process;
pub mod recovery;
pub mod resource;
pub mod timer;
