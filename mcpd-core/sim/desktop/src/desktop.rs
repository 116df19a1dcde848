//! The desktop as a whole: loading it, querying it, and opening, activating and closing its windows.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use amiga_model::{VersionNumber, from_latin1, same_name};
use serde_json::json;

use crate::config::DesktopConfig;
use crate::effects::PendingEffect;
use crate::flags::*;
use crate::input::InputState;
use crate::log::DesktopLog;
use crate::{ApplicationLibrary, FrameBuffer, Gadget, Id, Keymap, Point, Screen, Window, build, render};

/// The screens, the input devices and application.library of one machine.
pub struct DesktopModel {
    pub(crate) screens: Vec<Screen>,
    pub(crate) input: InputState,
    pub(crate) library: ApplicationLibrary,
    pub(crate) log: DesktopLog,
    /// The latest time that [`Self::advance`] was given.
    pub(crate) now: Duration,
    /// The effects that are not due yet, earliest first.
    pub(crate) pending: Vec<PendingEffect>,
    keymap: Keymap,
    menu_offset: Point,
    graphics_version: VersionNumber,
    /// The highest [`Window::opening`] so far.
    last_opening: u64,
    revision: u64,
    /// A cache of each screen's pixels, with the revision at which they were drawn.
    frames: HashMap<Id, (u64, FrameBuffer)>,
}

impl DesktopModel {
    /// The desktop that `desktop.toml` in `root` describes, or the default one. It appends to `desktop.log` there.
    pub fn start(root: &Path) -> io::Result<Self> {
        let text = match fs::read_to_string(root.join("desktop.toml")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(config_error)?,
        };
        Ok(Self { log: DesktopLog::in_root(root), ..Self::build(&text, root)? })
    }

    /// The desktop that the text of a `desktop.toml` describes. It keeps no log.
    pub fn from_toml(text: &str) -> io::Result<Self> {
        Self::build(text, Path::new(""))
    }

    /// The files that the text names are relative to `root`.
    fn build(text: &str, root: &Path) -> io::Result<Self> {
        let config: DesktopConfig = toml::from_str(text).map_err(config_error)?;
        let default: DesktopConfig = toml::from_str(include_str!("default.toml")).map_err(config_error)?;
        let input = InputState::new(&config);
        let applications = config.applications.or(default.applications).unwrap_or_default();
        let mut desktop = Self {
            screens: build::screens(config.screens.or(default.screens).unwrap_or_default(), root)
                .map_err(config_error)?,
            input,
            library: ApplicationLibrary::new(config.application_library, applications),
            log: DesktopLog::default(),
            now: Duration::ZERO,
            pending: Vec::new(),
            keymap: config.keymap,
            menu_offset: config.menu_offset,
            graphics_version: config.graphics.unwrap_or(VersionNumber { version: 54, revision: 248 }),
            last_opening: 0,
            revision: 0,
            frames: HashMap::new(),
        };
        build::check_targets(&desktop.screens).map_err(config_error)?;

        // The windows count as opened from back to front.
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
        let wanted = name.unwrap_or(b"Workbench");
        let is_wanted = |screen: &&Screen| screen.public_name.as_ref().is_some_and(|public| same_name(public, wanted));
        match self.screens.iter().find(is_wanted) {
            None if name.is_none() => self.screens.iter().find(|screen| screen.public_name.is_some()),
            found => found,
        }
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
        self.screens.iter().find(|screen| screen.windows.iter().any(|open| open.id == window))
    }

    /// The window that receives key presses.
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

    /// How far menus are drawn from the coordinates that Intuition stores. No Amiga program can read this offset.
    pub fn menu_offset(&self) -> Point {
        self.menu_offset
    }

    /// The version of graphics.library.
    pub fn graphics_version(&self) -> VersionNumber {
        self.graphics_version
    }

    /// A counter that grows whenever anything in [`Self::screens`] may have changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The pixels of a screen, without the pointer.
    pub fn frame(&mut self, screen: Id) -> Option<&FrameBuffer> {
        if self.frames.get(&screen).is_none_or(|(revision, _)| *revision != self.revision) {
            let frame = render::draw(self.screen(screen)?, self.menu_offset);
            self.frames.insert(screen, (self.revision, frame));
        }
        self.frames.get(&screen).map(|(_, frame)| frame)
    }

    /// The screens, for changing. Every change must go through this, since it invalidates the cached frames.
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

    /// Makes this window the only active one. With `None`, no window is active.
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

    /// Opens a closed window in front of the others, and activates it.
    pub(crate) fn open_window(&mut self, id: Id) {
        self.last_opening += 1;
        let opening = self.last_opening;
        for screen in self.screens_mut() {
            if let Some(index) = screen.closed_windows.iter().position(|window| window.id == id) {
                let window = screen.closed_windows.remove(index);
                screen.windows.insert(0, Window { opening, ..window });
                self.log.write(json!({"event": "window_opened", "window": self.title_of(id)}));
                self.activate(Some(id));
                return;
            }
        }
    }

    /// Closes a window. If it was active, the front window of its screen becomes active.
    pub(crate) fn close_window(&mut self, id: Id) {
        let Some(was_active) = self.window(id).map(Window::is_active) else { return };
        self.log.write(json!({"event": "window_closed", "window": self.title_of(id)}));
        self.cancel_input_in(id);
        let mut next_window = None;
        for screen in self.screens_mut() {
            let Some(index) = screen.windows.iter().position(|window| window.id == id) else { continue };
            let mut window = screen.windows.remove(index);
            window.set_flag(WFLG_WINDOWACTIVE, false);
            window.animation = None;
            screen.closed_windows.push(window);
            next_window = screen.windows.first().map(|window| window.id);
            break;
        }
        if was_active {
            self.activate(next_window);
        }
    }
}

fn config_error(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("desktop.toml: {error}"))
}
