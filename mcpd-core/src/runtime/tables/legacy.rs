//! The state of the legacy wire that belongs to no single connection.

use alloc::vec::Vec;

/// The state that all legacy clients share.
#[derive(Default)]
pub struct LegacyWireState {
    /// Whether a command-line argument has opened the gate, so that it needs no file.
    pub is_open_for_this_run: bool,
    /// Set when the gate has just been shut, until the hub has dropped the clients.
    pub was_shut: bool,
    /// The ids of the latest jobs that legacy clients started with `sandboxed` set.
    pub sandboxed_jobs: Vec<u32>,
}
