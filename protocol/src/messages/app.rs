//! The messages of `app_notify`, which shows a pop-up on the desktop.

use alloc::string::String;

use crate::record;

record! {
    /// Shows a pop-up.
    pub struct Notify {
        /// The pop-up's heading, up to 64 characters. Beyond 31 it continues in the text.
        title: String,
        /// Its text, up to 160 characters.
        text: String,
        /// Its priority, from 0 to 10.
        priority: u32 = 0,
    }

    /// The result from Ringhio, the notification server.
    pub struct Notified {
        /// application.library's result; 0 and 1 are success.
        result_code: u32,
        /// Whether the pop-up will be shown.
        queued: bool,
        /// Why it will not be shown.
        reason: Option<String>,
    }
}
