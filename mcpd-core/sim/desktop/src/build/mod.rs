//! Builds the screens that `desktop.toml` describes, and rejects those that could not exist on an Amiga.

mod effects;
mod gadgets;
mod menus;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use amiga_model::{from_latin1, same_name};

pub(crate) use self::effects::check_targets;
use crate::config::{ScreenConfig, WindowConfig};
use crate::flags::*;
use crate::{Borders, Id, Point, Rect, Rgb, Screen, Window, WindowKind, render};

/// The largest width or height of a screen, in pixels.
const MAX_SIDE: i32 = 4096;
/// The height of a window's title bar, in pixels.
const TITLE_HEIGHT: i32 = 20;

type Result<T> = std::result::Result<T, String>;

/// Builds all screens, front to back. The error is a message for the user.
pub(crate) fn screens(configs: Vec<ScreenConfig>, root: &Path) -> Result<Vec<Screen>> {
    let mut builder = Builder::default();
    let mut screens: Vec<Screen> = Vec::new();
    for config in configs {
        let title = from_latin1(&config.title.0);
        let screen = builder.screen(config, root).map_err(|error| format!("screen {title:?}: {error}"))?;
        if let Some(name) = &screen.public_name
            && screens.iter().filter_map(|other| other.public_name.as_ref()).any(|other| same_name(name, other))
        {
            return Err(format!("two screens have the public name {:?}", from_latin1(name)));
        }
        screens.push(screen);
    }
    Ok(screens)
}

/// Reads a backdrop, which is a file of red, green and blue bytes for each pixel of its screen.
fn backdrop(file: &Path, size: Point, depth: u8) -> Result<Arc<[Rgb]>> {
    if depth <= 8 {
        return Err("a backdrop needs a depth of 16 or more".into());
    }
    let bytes = fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let expected = 3 * (size.x * size.y) as usize;
    if bytes.len() != expected {
        return Err(format!("the backdrop must have {expected} bytes, three for each pixel"));
    }
    Ok(bytes.as_chunks().0.into())
}

/// Gives each object that it builds a new id.
#[derive(Default)]
struct Builder {
    last_id: Id,
}

impl Builder {
    fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    fn screen(&mut self, config: ScreenConfig, root: &Path) -> Result<Screen> {
        let size = config.size.unwrap_or(Point::new(800, 600));
        if ![size.x, size.y].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Err(format!("each side must be 1 to {MAX_SIDE}"));
        }
        let depth = config.depth.unwrap_or(32);
        if !matches!(depth, 1..=8 | 16 | 24 | 32) {
            return Err("the depth must be 1 to 8, 16, 24 or 32".into());
        }

        let public_name = config.public_name.map(|name| name.0);
        let screen_type = match &public_name {
            Some(name) if name == b"Workbench" => WBENCHSCREEN,
            Some(_) => PUBLICSCREEN,
            None => CUSTOMSCREEN,
        };
        let mut screen = Screen {
            id: self.id(),
            default_title: config.default_title.unwrap_or_else(|| config.title.clone()).0,
            title: config.title.0,
            public_name,
            rect: Rect::new(config.offset.x, config.offset.y, size.x, size.y),
            depth,
            flags: screen_type | SHOWTITLE,
            palette: Vec::new(),
            windows: Vec::new(),
            backdrop: config.backdrop.map(|file| backdrop(&root.join(file), size, depth)).transpose()?,
            is_blanker: config.blanker,
            closed_windows: Vec::new(),
        };

        for window in config.windows {
            let title = from_latin1(&window.title.0);
            let closed = window.closed;
            let window = self.window(window).map_err(|error| format!("window {title:?}: {error}"))?;
            if closed {
                screen.closed_windows.push(window);
            } else {
                screen.windows.push(window);
            }
        }

        let colours = screen.all_windows().flat_map(Window::all_gadgets).filter_map(|gadget| gadget.colour);
        screen.palette = render::palette(depth, colours);
        Ok(screen)
    }

    fn window(&mut self, config: WindowConfig) -> Result<Window> {
        let rect = config.rect.unwrap_or(Rect::new(40, 40, 320, 200));
        let Point { x: min_width, y: min_height } = Window::MIN_SIZE;
        if rect.width < min_width || rect.height < min_height {
            return Err(format!("the box must be at least {min_width} by {min_height}"));
        }
        let classic = config.kind == WindowKind::Classic;
        if !classic && (config.gimme_zero_zero || config.requester.is_some()) {
            return Err("only a classic window can have gimme_zero_zero or a requester".into());
        }

        let resizable = config.kind != WindowKind::Requester;
        let mut window = Window {
            id: self.id(),
            opening: 0,
            title: config.title.0,
            kind: config.kind,
            rect,
            borders: Borders { left: 4, top: TITLE_HEIGHT, right: 4, bottom: if resizable { 14 } else { 4 } },
            flags: WFLG_DRAGBAR
                | WFLG_DEPTHGADGET
                | bits_if(resizable, WFLG_CLOSEGADGET | WFLG_SIZEGADGET | WFLG_SIZEBBOTTOM | WFLG_HASZOOM)
                | bits_if(config.gimme_zero_zero, WFLG_GIMMEZEROZERO)
                | bits_if(config.active && !config.closed, WFLG_WINDOWACTIVE)
                | bits_if(config.requester.is_some(), WFLG_INREQUEST),
            gadgets: Vec::new(),
            painted_gadgets: Vec::new(),
            body: config.body.0,
            menus: self.menus(config.menus, !classic)?,
            requester: config.requester.map(|requester| self.requester(requester)).transpose()?,
            zoom_box: Rect { width: min_width * 2, height: min_height, ..rect },
            animation: None,
        };
        self.add_gadgets(&mut window, config.gadgets)?;
        Ok(window)
    }
}
