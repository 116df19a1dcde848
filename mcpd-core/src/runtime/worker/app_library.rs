//! The worker that registers with application.library, for pop-ups and the screen blanker. It is kept apart from the
//! pool, since those calls can hang for good if another program does.

use alloc::boxed::Box;
use alloc::ffi::CString;

use crate::base::facts::APPNOTIFY_ERROR_APPNOTREGISTERED;
use crate::platform::{Platform, Registration};

/// How often a pop-up is tried. Ringhio, which shows them, learns of a new program only a moment after it has
/// registered.
const ATTEMPTS: usize = 10;
const PAUSES_BETWEEN_ATTEMPTS: usize = 10;

/// A notification to show on the desktop.
pub(crate) struct Popup {
    pub title: CString,
    pub text: CString,
    pub priority: u32,
}

/// A request from the hub to this worker.
pub(crate) enum AppRequest {
    Show(Popup),
    AllowBlanker(bool),
}

/// The worker's registration with application.library, which is made at the first request.
pub(super) struct AppLibrary<'a> {
    os: &'a dyn Platform,
    registration: Option<Box<dyn Registration + 'a>>,
}

impl<'a> AppLibrary<'a> {
    pub fn new(os: &'a dyn Platform) -> Self {
        Self { os, registration: None }
    }

    /// Carries out a request. Returns the library's result code for a pop-up, and `None` for a change to the blanker or
    /// if the library does not open.
    pub fn run(&mut self, request: &AppRequest) -> Option<u32> {
        if self.registration.is_none() {
            self.registration = self.os.register();
        }
        let registration = self.registration.as_mut()?;
        let Popup { title, text, priority } = match request {
            AppRequest::Show(popup) => popup,
            AppRequest::AllowBlanker(allowed) => {
                registration.allow_blanker(*allowed);
                return None;
            }
        };
        for _ in 1..ATTEMPTS {
            let result = registration.notify(title, text, *priority);
            if result != APPNOTIFY_ERROR_APPNOTREGISTERED {
                return Some(result);
            }
            for _ in 0..PAUSES_BETWEEN_ATTEMPTS {
                self.os.pause();
            }
        }
        Some(registration.notify(title, text, *priority))
    }
}
