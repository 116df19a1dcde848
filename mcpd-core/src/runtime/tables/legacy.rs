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
    /// The latest request to shut the gate that was carried out.
    last_shut_request: Option<Vec<u8>>,
}

impl LegacyWireState {
    /// Shuts the gate, unless this same request has done so before. An empty one cannot be told from another, so it
    /// always counts.
    pub fn shut_on_request(&mut self, request: Vec<u8>) {
        if request.is_empty() || self.last_shut_request.as_ref() != Some(&request) {
            self.is_open_for_this_run = false;
            self.was_shut = true;
            self.last_shut_request = Some(request);
        }
    }
}
