//! The desktop as a whole: how it starts, what can be read from it, and how its windows come and go.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use amiga_model::{Version, from_latin1, same_name};
use serde_json::json;

use crate::config::Config;
use crate::effects::Pending;
use crate::flags::*;
use crate::input::InputState;
use crate::log::Log;
use crate::{ApplicationLibrary, Frame, Gadget, Id, Keymap, Point, Screen, Window, build, render};

/// The screens, the input devices and application.library of one machine.
pub struct Desktop {
    pub(crate) screens: Vec<Screen>,
    pub(crate) input: InputState,
    pub(crate) library: ApplicationLibrary,
    pub(crate) log: Log,
    pub(crate) now: Duration,
    pub(crate) pending: Vec<Pending>,
    keymap: Keymap,
    menu_offset: Point,
    graphics_version: Version,
    last_opening: u64,
    revision: u64,
    frames: HashMap<Id, (u64, Frame)>,
}

impl Desktop {
    /// The desktop that `desktop.toml` in `root` describes, or the default one. It appends to `desktop.log` there.
    pub fn start(root: &Path) -> io::Result<Self> {
        let text = match fs::read_to_string(root.join("desktop.toml")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(mistake)?,
        };
        Ok(Self { log: Log::in_root(root), ..Self::from_toml(&text)? })
    }

    /// The desktop that the text of a `desktop.toml` describes. It keeps no log.
    pub fn from_toml(text: &str) -> io::Result<Self> {
        let config: Config = toml::from_str(text).map_err(mistake)?;
        let default: Config = toml::from_str(include_str!("default.toml")).map_err(mistake)?;
        let input = InputState::new(&config);
        let applications = config.applications.or(default.applications).unwrap_or_default();
        let mut desktop = Self {
            screens: build::screens(config.screens.or(default.screens).unwrap_or_default()).map_err(mistake)?,
            input,
            library: ApplicationLibrary::new(config.application_library, applications),
            log: Log::default(),
            now: Duration::ZERO,
            pending: Vec::new(),
            keymap: config.keymap,
            menu_offset: config.menu_offset,
            graphics_version: config.graphics.unwrap_or(Version { version: 54, revision: 248 }),
            last_opening: 0,
            revision: 0,
            frames: HashMap::new(),
        };
        build::check_targets(&desktop.screens).map_err(mistake)?;
        for window in desktop.screens.iter_mut().flat_map(|screen| screen.windows.iter_mut().rev()) {
            desktop.last_opening += 1;
            window.opening = desktop.last_opening;
        }
        let active = desktop.active_window().or(desktop.windows().next()).map(|window| window.id);
        desktop.activate(active);
        desktop.place_pointer(config.pointer);
        Ok(desktop)
    }

    /// The screens, front to back.
    pub fn screens(&self) -> &[Screen] {
        &self.screens
    }

    /// The screen with this id.
    pub fn screen(&self, id: Id) -> Option<&Screen> {
        self.screens.iter().find(|screen| screen.id == id)
    }

    /// The screen that `LockPubScreen` finds. Without a name that is Workbench, or else the first public one.
    pub fn public_screen(&self, name: Option<&[u8]>) -> Option<&Screen> {
        let mut public = self.screens.iter().filter_map(|screen| Some((screen, screen.public_name.as_ref()?)));
        let named = public.clone().find(|(_, it)| same_name(it, name.unwrap_or(b"Workbench")));
        named.or_else(|| public.next().filter(|_| name.is_none())).map(|(screen, _)| screen)
    }

    /// The open windows of all screens, front to back.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.screens.iter().flat_map(|screen| &screen.windows)
    }

    /// The window with this id, if it is open.
    pub fn window(&self, id: Id) -> Option<&Window> {
        self.windows().find(|window| window.id == id)
    }

    /// The screen that a window is open on.
    pub fn screen_of(&self, window: Id) -> Option<&Screen> {
        self.screens.iter().find(|screen| screen.windows.iter().any(|it| it.id == window))
    }

    /// The window that gets the keys.
    pub fn active_window(&self) -> Option<&Window> {
        self.windows().find(|window| window.is_active())
    }

    /// The active window's screen, or else the front one.
    pub fn active_screen(&self) -> Option<&Screen> {
        self.active_window().and_then(|window| self.screen_of(window.id)).or(self.screens.first())
    }

    /// The system's keymap.
    pub fn keymap(&self) -> Keymap {
        self.keymap
    }

    /// How far menus appear from where their numbers say. No program can read it.
    pub fn menu_offset(&self) -> Point {
        self.menu_offset
    }

    /// The version of graphics.library.
    pub fn graphics_version(&self) -> Version {
        self.graphics_version
    }

    /// Grows whenever anything in [`Self::screens`] may have changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The pixels of a screen, without the pointer.
    pub fn frame(&mut self, screen: Id) -> Option<&Frame> {
        if self.frames.get(&screen).is_none_or(|(revision, _)| *revision != self.revision) {
            let frame = render::draw(self.screen(screen)?, self.menu_offset);
            self.frames.insert(screen, (self.revision, frame));
        }
        self.frames.get(&screen).map(|(_, frame)| frame)
    }

    /// The way to every change, so that no stale frame is kept.
    pub(crate) fn screens_mut(&mut self) -> &mut [Screen] {
        self.revision += 1;
        &mut self.screens
    }

    pub(crate) fn window_mut(&mut self, id: Id) -> Option<&mut Window> {
        self.screens_mut().iter_mut().flat_map(|screen| &mut screen.windows).find(|window| window.id == id)
    }

    pub(crate) fn gadget_mut(&mut self, window: Id, id: Id) -> Option<&mut Gadget> {
        self.window_mut(window)?.all_gadgets_mut().find(|gadget| gadget.id == id)
    }

    pub(crate) fn title_of(&self, window: Id) -> Option<String> {
        self.window(window).map(|window| from_latin1(&window.title))
    }

    pub(crate) fn activate(&mut self, id: Option<Id>) {
        if let Some(id) = id
            && self.active_window().is_none_or(|active| active.id != id)
        {
            self.stop_typing();
            self.log.write(json!({"event": "window_activated", "window": self.title_of(id)}));
        }
        for window in self.screens_mut().iter_mut().flat_map(|screen| &mut screen.windows) {
            window.set_flag(WFLG_WINDOWACTIVE, Some(window.id) == id);
        }
    }

    pub(crate) fn open_window(&mut self, id: Id) {
        self.last_opening += 1;
        let opening = self.last_opening;
        let opened = self.screens_mut().iter_mut().find_map(|screen| {
            let window = screen.closed_windows.extract_if(.., |window| window.id == id).next()?;
            screen.windows.insert(0, Window { opening, ..window });
            Some(id)
        });
        if opened.is_some() {
            self.log.write(json!({"event": "window_opened", "window": self.title_of(id)}));
            self.activate(opened);
        }
    }

    pub(crate) fn close_window(&mut self, id: Id) {
        let Some(was_active) = self.window(id).map(Window::is_active) else { return };
        self.log.write(json!({"event": "window_closed", "window": self.title_of(id)}));
        self.let_go_of(id);
        let heir = self.screens_mut().iter_mut().find_map(|screen| {
            let mut window = screen.windows.extract_if(.., |window| window.id == id).next()?;
            window.set_flag(WFLG_WINDOWACTIVE, false);
            window.animation = None;
            screen.closed_windows.push(window);
            screen.windows.first().map(|window| window.id)
        });
        if was_active {
            self.activate(heir);
        }
    }
}

fn mistake(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("desktop.toml: {error}"))
}
