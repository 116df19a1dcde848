//! Pop-ups about what has happened.

use alloc::string::String;

use crate::record;

record! {
    /// Waits for an alert or a crash.
    pub struct OnAlert {
        /// How long to wait, up to 3600000.
        timeout_ms: u32 = 60_000,
        /// The pop-up's heading, up to 64 characters.
        title: String = String::from("MCPd alert detected"),
    }

    /// How the wait ended.
    pub struct Announced {
        /// Whether a pop-up will be shown.
        notified: bool,
        /// How long the call took.
        elapsed_ms: u64,
        /// The alert's number.
        alert_code: Option<u32>,
        /// The alert's name, or the trap and its task.
        alert_name: Option<String>,
        /// application.library's result.
        notify_result_code: Option<u32>,
        /// Whether nothing happened in time.
        timeout: bool,
        /// Why an alert got no pop-up.
        reason: Option<String>,
    }
}
