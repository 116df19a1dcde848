//! The messages of `notify_on_alert`, which shows a pop-up when an alert or a crash happens.

use alloc::string::String;

use crate::record;

record! {
    /// Waits for an alert or a crash.
    pub struct OnAlert {
        /// How long to wait, up to 3600000 ms.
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
        /// application.library's result for the pop-up.
        notify_result_code: Option<u32>,
        /// Whether the wait ended without an alert.
        timeout: bool,
        /// Why no pop-up was shown for the alert.
        reason: Option<String>,
    }
}
