//! The model's desktop, with only as much of it as AmigaOS shows to another program.

use std::ffi::CStr;
use std::thread;
use std::time::Duration;

use amiga_desktop::flags::{IECODE_NOBUTTON, IEQUALIFIER_RELATIVEMOUSE};
use amiga_desktop::{self as model, Action, Point, PopUp, Rect};
use mcpd_core::platform::{
    Area, Desktop, Detail, InputDevice, InputEvent, MenuStyle, PixelError, PixelFormat, PublicScreen, Registration,
    Scene, Stroke,
};
use mcpd_core::text;
use protocol::messages::sys::Application;

use crate::scene;
use crate::simulator::Os;

const PIXEL_READING_GRAPHICS: u16 = 54;

impl Os {
    /// Also gives the uptime, to which the desktop has been brought.
    fn desktop<T>(&self, action: impl FnOnce(&mut model::Desktop, Duration) -> T) -> T {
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

    fn public_screens(&self) -> Option<Vec<PublicScreen>> {
        let public = |screen: &model::Screen| {
            Some(PublicScreen {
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
            if desktop.graphics_version().version < PIXEL_READING_GRAPHICS {
                return Err(PixelError::Unsupported);
            }
            let (depth, has_pens) =
                desktop.screen(screen).map(|it| (it.depth, it.has_pens())).ok_or(PixelError::Changed)?;
            let (frame, rect) =
                (desktop.frame(screen).ok_or(PixelError::Changed)?, Rect::new(area.x, area.y, area.width, area.height));
            let bytes = if has_pens { frame.pens(rect) } else { frame.rgb(rect) }.ok_or(PixelError::Changed)?;
            buffer[..bytes.len()].copy_from_slice(&bytes);
            Ok(PixelFormat { depth: depth.into(), palette: has_pens.then(|| frame.palette().into()) })
        })
    }

    fn menu_style(&self) -> MenuStyle {
        let style = self.desktop(|desktop, _| desktop.menu_style());
        MenuStyle { pops_up: style.pop_up, has_delay: style.open_delay != 0 }
    }

    fn open_input(&self) -> Option<Box<dyn InputDevice + '_>> {
        Some(Box::new(Input(self)))
    }

    fn applications(&self, limit: usize) -> Option<Vec<Application>> {
        let decode = |bytes: &Option<Vec<u8>>| bytes.as_deref().map(text::decode);
        let describe = |it: &model::Application| Application {
            appID: it.id,
            name: Some(text::decode(&it.name)),
            url_identifier: decode(&it.url_identifier),
            filename: decode(&it.file_name),
            description: decode(&it.description),
            hidden: it.hidden,
            allows_blanker: !it.forbids_blanker,
        };
        self.desktop(|desktop, _| {
            let library = desktop.application_library();
            library.present.then(|| library.applications.iter().take(limit).map(describe).collect())
        })
    }

    fn register(&self) -> Option<Box<dyn Registration + '_>> {
        let application = model::Application { name: b"MCPd".into(), hidden: true, ..Default::default() };
        let id =
            self.desktop(|it, _| it.application_library().present.then(|| it.register_application(application)))?;
        Some(Box::new(Registered(self, id)))
    }
}

struct Input<'a>(&'a Os);

impl InputDevice for Input<'_> {
    fn send(&mut self, event: InputEvent<'_>, qualifiers: u16) -> bool {
        let point = |x: i16, y: i16| Point::new(x.into(), y.into());
        self.0.desktop(|desktop, stamp| {
            let action = match event {
                InputEvent::Key(code, earlier) => Action::Key {
                    code: code.into(),
                    previous: earlier.map(|(code, qualifier)| model::Stroke { code, qualifier }),
                },
                InputEvent::Button(code) => Action::Mouse { code: code.into(), by: point(0, 0) },
                InputEvent::Move(right, down) => Action::Mouse { code: IECODE_NOBUTTON, by: point(right, down) },
                InputEvent::Wheel(right, down) => Action::Wheel(point(right, down)),
                InputEvent::Point { screen, .. } if desktop.screens().first().is_none_or(|it| it.id != screen) => {
                    return false;
                }
                InputEvent::Point { screen, to: (x, y), .. } => Action::PointerTo { screen, to: point(x, y) },
            };
            let relative = if matches!(action, Action::Mouse { .. }) { IEQUALIFIER_RELATIVEMOUSE } else { 0 };
            desktop.set_device_qualifier(qualifiers | relative);
            desktop.input(model::InputEvent { action, qualifier: qualifiers | relative, stamp });
            true
        })
    }

    fn pause(&mut self, milliseconds: u32) {
        self.0.simulator.pause(Duration::from_millis(milliseconds.into()));
    }

    fn strokes(&mut self, character: u8) -> Vec<Stroke> {
        self.0
            .desktop(|desktop, _| desktop.keymap())
            .strokes(character)
            .iter()
            .map(|it| (it.code, it.qualifier))
            .collect()
    }
}

struct Registered<'a>(&'a Os, u32);

impl Registration for Registered<'_> {
    fn notify(&mut self, title: &CStr, text: &CStr, priority: u32) -> u32 {
        thread::sleep(self.0.desktop(|desktop, _| desktop.application_library().notify_takes).unwrap_or(Duration::MAX));
        let pop_up =
            PopUp { title: title.to_bytes().into(), text: text.to_bytes().into(), priority, ..PopUp::default() };
        self.0.desktop(|desktop, _| desktop.notify(self.1, &pop_up))
    }

    fn allow_blanker(&mut self, allowed: bool) {
        self.0.desktop(|desktop, _| desktop.allow_blanker(self.1, allowed));
    }
}

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.0.desktop(|desktop, _| desktop.unregister_application(self.1));
    }
}
