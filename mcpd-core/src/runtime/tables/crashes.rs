//! What the hub keeps of crashes and traps.

use alloc::vec::Vec;

use protocol::messages::debug::{Code, Crash, Symbol};

use crate::platform::Trapped;

/// The record of a crash, which `debug.crashes` lists.
#[derive(Clone)]
pub struct CrashRecord {
    /// Its serial number among the crashes that this daemon has seen.
    pub number: u32,
    pub crash: Crash,
    pub pid: Option<u32>,
    pub uptime_ms: u64,
    /// The symbols of its addresses, which are looked up when a caller first asks for them.
    pub symbols: Option<Vec<Symbol>>,
    /// The code at its addresses, which is read together with the symbols.
    pub code: Vec<Code>,
}

/// A trap that may yet turn out to be a crash. The kernel can still be busy with the task when the hook has run.
pub struct SuspectedCrash {
    pub trapped: Trapped,
    /// Exec's alert record before the trap.
    pub known_alert: [u32; 4],
    /// When the trap was taken from the hook.
    pub seen_ms: u64,
}
