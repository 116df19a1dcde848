//! The `Desktop` trait over the model's desktop. It exposes only what AmigaOS shows to another program.

use std::ffi::CStr;
use std::thread;
use std::time::Duration;

use amiga_desktop::flags::{IECODE_NOBUTTON, IEQUALIFIER_RELATIVEMOUSE};
use amiga_desktop::{self as model, InputAction, Point, PopUp, Rect};
use mcpd_core::platform::{
    Area, Desktop, Detail, InjectedEvent, InputDevice, MenuPreferences, PixelError, PixelFormat, PublicScreenEntry,
    Registration, Scene, Stroke,
};
use mcpd_core::text;
use protocol::messages::sys::Application;

use crate::scene;
use crate::simulator::Os;

/// The first version of graphics.library with which pixels can be read.
const MIN_GRAPHICS_VERSION: u16 = 54;

impl Os {
    /// Advances the desktop to the current uptime, and calls `action` with both under the lock.
    fn desktop<T>(&self, action: impl FnOnce(&mut model::DesktopModel, Duration) -> T) -> T {
        let state = &mut *self.simulator.lock();
        let now = state.uptime();
        state.desktop.advance(now);
        action(&mut state.desktop, now)
    }
}

impl Desktop for Os {
    fn scene(&self, detail: Detail) -> Option<Scene> {
        Some(self.desktop(|desktop, _| scene::of(desktop, detail)))
    }

    fn visit_windows(&self, visitor: &mut dyn FnMut(u32, &[u8])) -> Option<()> {
        for window in self.scene(Detail::Outline)?.screens.iter().flat_map(|screen| &screen.windows) {
            visitor(window.id, &window.title);
        }
        Some(())
    }

    fn public_screens(&self) -> Option<Vec<PublicScreenEntry>> {
        let public = |screen: &model::Screen| {
            Some(PublicScreenEntry {
                name: screen.public_name.clone()?,
                priority: 0,
                screen: screen.id,
                takes_visitors: true,
            })
        };
        Some(self.desktop(|desktop, _| desktop.screens().iter().filter_map(public).collect()))
    }

    fn read_pixels(
        &self,
        screen: u32,
        _: Option<&CStr>,
        area: Area,
        buffer: &mut [u8],
    ) -> Result<PixelFormat, PixelError> {
        self.desktop(|desktop, _| {
            if desktop.graphics_version().version < MIN_GRAPHICS_VERSION {
                return Err(PixelError::Unsupported);
            }
            let shown = desktop.screen(screen).ok_or(PixelError::Changed)?;
            let depth = shown.depth;
            let has_pens = shown.has_pens();

            let frame = desktop.frame(screen).ok_or(PixelError::Changed)?;
            let rect = Rect::new(area.x, area.y, area.width, area.height);
            let pixels = if has_pens { frame.pens(rect) } else { frame.rgb(rect) };
            let bytes = pixels.ok_or(PixelError::Changed)?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            Ok(PixelFormat { depth: depth.into(), palette: has_pens.then(|| frame.palette().into()) })
        })
    }

    fn menu_style(&self) -> MenuPreferences {
        let style = self.desktop(|desktop, _| desktop.menu_style());
        MenuPreferences { pops_up: style.pop_up, has_delay: style.open_delay != 0 }
    }

    fn open_input(&self) -> Option<Box<dyn InputDevice + '_>> {
        Some(Box::new(SimulatedInput(self)))
    }

    fn applications(&self, limit: usize) -> Option<Vec<Application>> {
        let decode = |bytes: &Option<Vec<u8>>| bytes.as_deref().map(text::decode);
        let describe = |application: &model::RegisteredApplication| Application {
            appID: application.id,
            name: Some(text::decode(&application.name)),
            url_identifier: decode(&application.url_identifier),
            filename: decode(&application.file_name),
            description: decode(&application.description),
            hidden: application.hidden,
            allows_blanker: !application.forbids_blanker,
        };
        self.desktop(|desktop, _| {
            let library = desktop.application_library();
            library.present.then(|| library.applications.iter().take(limit).map(describe).collect())
        })
    }

    fn register(&self) -> Option<Box<dyn Registration + '_>> {
        let application = model::RegisteredApplication { name: b"MCPd".into(), hidden: true, ..Default::default() };
        let id = self.desktop(|desktop, _| {
            if desktop.application_library().present { Some(desktop.register_application(application)) } else { None }
        })?;
        Some(Box::new(ApplicationRegistration { os: self, id }))
    }
}

struct SimulatedInput<'a>(&'a Os);

impl InputDevice for SimulatedInput<'_> {
    fn send(&mut self, event: InjectedEvent<'_>, qualifiers: u16) -> bool {
        let point = |x: i16, y: i16| Point::new(x.into(), y.into());
        self.0.desktop(|desktop, stamp| {
            let action = match event {
                InjectedEvent::Key(code, earlier) => InputAction::Key {
                    code: code.into(),
                    previous: earlier.map(|(code, qualifier)| model::Stroke { code, qualifier }),
                },
                InjectedEvent::Button(code) => InputAction::Mouse { code: code.into(), by: point(0, 0) },
                InjectedEvent::Move(right, down) => {
                    InputAction::Mouse { code: IECODE_NOBUTTON, by: point(right, down) }
                }
                InjectedEvent::Wheel(right, down) => InputAction::Wheel(point(right, down)),
                InjectedEvent::Point { screen, .. }
                    if desktop.screens().first().is_none_or(|front| front.id != screen) =>
                {
                    return false;
                }
                InjectedEvent::Point { screen, to: (x, y), .. } => InputAction::PointerTo { screen, to: point(x, y) },
            };
            let relative = if matches!(action, InputAction::Mouse { .. }) { IEQUALIFIER_RELATIVEMOUSE } else { 0 };
            desktop.set_device_qualifier(qualifiers | relative);
            desktop.input(model::InputEvent { action, qualifier: qualifiers | relative, stamp });
            true
        })
    }

    fn pause(&mut self, milliseconds: u32) {
        self.0.simulator.pause(Duration::from_millis(milliseconds.into()));
    }

    fn strokes(&mut self, character: u8) -> Vec<Stroke> {
        let keymap = self.0.desktop(|desktop, _| desktop.keymap());
        keymap.strokes(character).iter().map(|stroke| (stroke.code, stroke.qualifier)).collect()
    }
}

/// The daemon's entry in application.library. Dropping it unregisters the daemon.
struct ApplicationRegistration<'a> {
    os: &'a Os,
    id: u32,
}

impl Registration for ApplicationRegistration<'_> {
    fn notify(&mut self, title: &CStr, text: &CStr, priority: u32) -> u32 {
        let delay = self.os.desktop(|desktop, _| desktop.application_library().notify_delay);
        thread::sleep(delay.unwrap_or(Duration::MAX));
        let pop_up =
            PopUp { title: title.to_bytes().into(), text: text.to_bytes().into(), priority, ..PopUp::default() };
        self.os.desktop(|desktop, _| desktop.notify(self.id, &pop_up))
    }

    fn allow_blanker(&mut self, allowed: bool) {
        self.os.desktop(|desktop, _| desktop.allow_blanker(self.id, allowed));
    }
}

impl Drop for ApplicationRegistration<'_> {
    fn drop(&mut self) {
        self.os.desktop(|desktop, _| desktop.unregister_application(self.id));
    }
}
