//! application.library: who is registered, Ringhio's pop-ups, and the screen blanker.

use std::time::Duration;

use amiga_model::from_latin1;
use serde_json::json;

use crate::DesktopModel;
use crate::config::{ApplicationConfig, LibraryConfig};
use crate::flags::*;

/// The library truncates a pop-up's title to this many bytes.
const MAX_TITLE_LENGTH: usize = 31;

/// A registered application.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisteredApplication {
    /// The id assigned at registration. It is never zero, and never reused.
    pub id: u32,
    /// `APPATTR_Name`.
    pub name: Vec<u8>,
    /// `APPATTR_URLIdentifier`.
    pub url_identifier: Option<Vec<u8>>,
    /// `APPATTR_Description`.
    pub description: Option<Vec<u8>>,
    /// `APPATTR_FileName`.
    pub file_name: Option<Vec<u8>>,
    /// `APPATTR_Hidden`.
    pub hidden: bool,
    /// The opposite of `APPATTR_AllowsBlanker`.
    pub forbids_blanker: bool,
}

/// A notification that `Notify` is asked to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PopUp {
    /// `APPNOTIFY_Title`.
    pub title: Vec<u8>,
    /// `APPNOTIFY_Text`.
    pub text: Vec<u8>,
    /// `APPNOTIFY_PubScreenName`.
    pub screen: Option<Vec<u8>>,
    /// `APPNOTIFY_ImageFile`.
    pub image_file: Option<Vec<u8>>,
    /// `APPNOTIFY_Pri`.
    pub priority: u32,
    /// `APPNOTIFY_CloseOnDC`.
    pub close_on_double_click: bool,
}

/// The state of the library.
#[derive(Clone, Debug)]
pub struct ApplicationLibrary {
    /// Whether it can be opened.
    pub present: bool,
    /// Whether Ringhio, the program that shows pop-ups, is running.
    pub ringhio: bool,
    /// How long a call of `Notify` blocks, or `None` if it never returns. The driver does the waiting.
    pub notify_delay: Option<Duration>,
    /// The registered applications, oldest first.
    pub applications: Vec<RegisteredApplication>,
    last_id: u32,
}

impl ApplicationLibrary {
    pub(crate) fn new(config: LibraryConfig, applications: Vec<ApplicationConfig>) -> Self {
        let mut library = Self {
            present: config.present.unwrap_or(true),
            ringhio: config.ringhio.unwrap_or(true),
            notify_delay: if config.notify_hangs { None } else { Some(Duration::from_millis(config.notify_ms.into())) },
            applications: Vec::new(),
            last_id: 0,
        };
        for config in applications {
            library.add(RegisteredApplication {
                name: config.name.0,
                url_identifier: config.url_identifier.map(|text| text.0),
                description: config.description.map(|text| text.0),
                file_name: config.file_name.map(|text| text.0),
                hidden: config.hidden,
                ..RegisteredApplication::default()
            });
        }
        library
    }

    /// The application with this id.
    pub fn application(&self, id: u32) -> Option<&RegisteredApplication> {
        self.applications.iter().find(|application| application.id == id)
    }

    /// Whether no application forbids the blanker.
    pub fn blanker_allowed(&self) -> bool {
        !self.applications.iter().any(|application| application.forbids_blanker)
    }

    /// Adds an application under a new id, and returns that id.
    fn add(&mut self, application: RegisteredApplication) -> u32 {
        self.last_id += 1;
        self.applications.push(RegisteredApplication { id: self.last_id, ..application });
        self.last_id
    }
}

impl DesktopModel {
    /// The state of application.library.
    pub fn application_library(&self) -> &ApplicationLibrary {
        &self.library
    }

    /// Registers an application, and returns its new id. `application.id` is ignored.
    pub fn register_application(&mut self, application: RegisteredApplication) -> u32 {
        self.log.write(json!({"event": "registered", "application": from_latin1(&application.name)}));
        self.change_library(|library| library.add(application))
    }

    /// Removes an application; false if there is none with this id.
    pub fn unregister_application(&mut self, id: u32) -> bool {
        let Some(application) = self.library.application(id) else { return false };
        self.log.write(json!({"event": "unregistered", "application": from_latin1(&application.name)}));
        self.change_library(|library| library.applications.retain(|application| application.id != id));
        true
    }

    /// Sets `APPATTR_AllowsBlanker`; false if there is no application with this id.
    pub fn allow_blanker(&mut self, id: u32, allowed: bool) -> bool {
        self.change_library(|library| {
            let Some(application) = library.applications.iter_mut().find(|application| application.id == id) else {
                return false;
            };
            application.forbids_blanker = !allowed;
            true
        })
    }

    /// Shows a pop-up, and returns an `APPNOTIFY_` result. See [`ApplicationLibrary::notify_delay`].
    pub fn notify(&mut self, id: u32, pop_up: &PopUp) -> u32 {
        let Some(application) = self.library.application(id) else { return APPNOTIFY_ERROR_APPNOTREGISTERED };
        if !self.library.ringhio {
            return APPNOTIFY_ERROR_SERVERNOTRUNNING;
        }
        self.log.write(json!({
            "event": "pop_up",
            "application": from_latin1(&application.name),
            "title": from_latin1(&pop_up.title[..pop_up.title.len().min(MAX_TITLE_LENGTH)]),
            "text": from_latin1(&pop_up.text),
            "screen": pop_up.screen.as_deref().map(from_latin1),
            "image_file": pop_up.image_file.as_deref().map(from_latin1),
            "priority": pop_up.priority,
            "close_on_double_click": pop_up.close_on_double_click,
        }));
        APPNOTIFY_OK_MSGQUEUED
    }

    /// Applies `change`, and logs it if that has allowed or forbidden the blanker.
    fn change_library<T>(&mut self, change: impl FnOnce(&mut ApplicationLibrary) -> T) -> T {
        let before = self.library.blanker_allowed();
        let result = change(&mut self.library);
        if self.library.blanker_allowed() != before {
            self.log.write(json!({"event": "blanker", "allowed": !before}));
        }
        result
    }
}
