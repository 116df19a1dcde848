//! Finding screens, windows, gadgets and menu items on the desktop, by name or by reference.
//!
//! A reference is a hash of what it names, and is looked up afresh at each use. So the daemon keeps no pointer into
//! another program, and a reference to something that has gone finds nothing.

pub(crate) mod aim;
pub(crate) mod pixels;
pub(crate) mod png;
pub(crate) mod scaling;
pub(crate) mod tiles;

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset;
use protocol::messages::wb;
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::{Xxh32, xxh32};

use crate::base::text;
use crate::platform::{Detail, MenuEntry, Platform, Scene, SceneGadget, SceneGadgetKind, SceneScreen, SceneWindow};

const MAX_CHOICES_SHOWN: usize = 8;

pub fn no_desktop() -> Error {
    Error::new(ErrorCode::NOT_CAPABLE, "intuition.library 50 or later does not open")
}

/// The desktop, with each screen's windows front to back.
pub fn scene(os: &dyn Platform, detail: Detail) -> Result<Scene> {
    let mut scene = os.scene(detail).ok_or_else(no_desktop)?;
    for screen in &mut scene.screens {
        screen.windows.sort_unstable_by_key(|window| (window.depth, window.id));
    }
    Ok(scene)
}

pub fn screen_at(scene: &Scene, index: u32) -> Result<&SceneScreen> {
    scene.screens.get(index as usize).ok_or_else(|| {
        let message = format!("There is no screen {index}: {} are open", scene.screens.len());
        Error::new(ErrorCode::NOT_FOUND, message).about("screen_index").hint("wb_screens lists them, from 0")
    })
}

/// The name by which a screen can be locked, unless it is private.
pub fn public_name(os: &dyn Platform, screen: u32) -> Option<CString> {
    let public = os.public_screens()?.into_iter().find(|public| public.screen == screen && public.takes_visitors)?;
    CString::new(public.name).ok()
}

/// Whether the front screen looks like a blanker's: private, in front of another, and with no window that has a title.
pub fn may_be_blanked(os: &dyn Platform, scene: &Scene) -> bool {
    let [front, _, ..] = &scene.screens[..] else { return false };
    front.windows.iter().all(|window| window.title.is_empty()) && public_name(os, front.id).is_none()
}

/// A window and where it is.
#[derive(Clone, Copy)]
pub struct PlacedWindow<'a> {
    pub screen_index: u32,
    pub screen: &'a SceneScreen,
    pub window: &'a SceneWindow,
    pub is_active: bool,
}

impl PlacedWindow<'_> {
    pub fn title(&self) -> String {
        text::decode(&self.window.title)
    }

    pub fn reference(&self) -> String {
        window_reference(self.window.id, &self.title())
    }

    /// The window's title and reference, for use in a message.
    pub fn name(&self) -> String {
        format!("{:?} ({})", self.title(), self.reference())
    }

    pub fn describe(&self) -> wb::Window {
        let area = self.window.area;
        wb::Window {
            r#ref: self.reference(),
            title: self.title(),
            screen: text::decode(&self.screen.default_title),
            screen_index: self.screen_index,
            left: area.x,
            top: area.y,
            width: area.width,
            height: area.height,
            flags: self.window.flags,
            active: self.is_active,
        }
    }
}

pub fn windows(scene: &Scene) -> impl Iterator<Item = PlacedWindow<'_>> {
    scene.screens.iter().zip(0..).flat_map(move |(screen, screen_index)| {
        let windows = screen.windows.iter();
        windows.map(move |window| PlacedWindow {
            screen_index,
            screen,
            window,
            is_active: scene.active_window == window.id,
        })
    })
}

pub fn active_window(scene: &Scene) -> Option<PlacedWindow<'_>> {
    windows(scene).find(|placed| placed.is_active)
}

/// How much of a window's title a name has to match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TitleMatch {
    /// The whole title. Input uses this: once the window "Work" has closed, that name must not match "Workbench".
    Whole,
    /// The whole title or, failing that, a part of it.
    OrPart,
}

/// The windows that `name` matches. It is tried as a reference, then as a whole title, then as a part of a title.
pub fn windows_named<'a>(scene: &'a Scene, name: &str, title: TitleMatch) -> Result<Vec<PlacedWindow<'a>>> {
    let wanted = folded(&text::encode("window", name.trim())?);
    if wanted.is_empty() {
        return Err(Error::invalid("window", "`window` is empty").hint("Give a reference or a title from wb_windows"));
    }

    let has_reference = |placed: &PlacedWindow<'_>| placed.reference().as_bytes() == wanted;
    let has_title = |placed: &PlacedWindow<'_>| folded(placed.window.title.trim_ascii()) == wanted;
    let has_in_title =
        |placed: &PlacedWindow<'_>| memchr::memmem::find(&folded(&placed.window.title), &wanted).is_some();
    let mut matching: Vec<PlacedWindow<'a>> = windows(scene).filter(has_reference).collect();
    if matching.is_empty() {
        matching = windows(scene).filter(has_title).collect();
    }
    if matching.is_empty() && title == TitleMatch::OrPart {
        matching = windows(scene).filter(has_in_title).collect();
    }
    Ok(matching)
}

/// The one window that `name` matches. Fails if there are none or several.
pub fn window_named<'a>(scene: &'a Scene, name: &str, title: TitleMatch) -> Result<PlacedWindow<'a>> {
    only(windows_named(scene, name, title)?, "window", name, PlacedWindow::name, || {
        windows(scene).map(|it| it.name()).collect()
    })
}

/// The single element of `matching`. If there are several, the error lists them with `describe`. If there are none, it
/// lists the choices that `all` returns.
pub fn only<T>(
    mut matching: Vec<T>,
    what: &str,
    name: &str,
    describe: impl Fn(&T) -> String,
    all: impl FnOnce() -> Vec<String>,
) -> Result<T> {
    let list = |choices: Vec<String>| {
        let more = if choices.len() > MAX_CHOICES_SHOWN { ", and more" } else { "" };
        choices[..choices.len().min(MAX_CHOICES_SHOWN)].join(", ") + more
    };
    let name: String = name.chars().take(80).collect();
    if matching.len() > 1 {
        let hint = format!("Use the reference of one: {}", list(matching.iter().map(describe).collect()));
        return Err(Error::new(ErrorCode::MISMATCH, format!("More than one {what} fits {name:?}"))
            .about(name)
            .hint(hint));
    }
    matching.pop().ok_or_else(|| {
        let hint = match all() {
            none if none.is_empty() => "wb_snapshot shows what can be read; use wb_screenshot for the rest".into(),
            choices => format!("There are: {}", list(choices)),
        };
        Error::new(ErrorCode::NOT_FOUND, format!("There is no {what} {name:?}")).about(name).hint(hint)
    })
}

fn folded(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().map(charset::fold).collect()
}

/// Normalizes a label for comparison: drops letter case, its shortcut's underscore, and trailing dots or a colon.
pub fn plain_label(label: &[u8]) -> Vec<u8> {
    let mut plain = folded(label.trim_ascii());
    plain.retain(|byte| *byte != b'_');
    let end = plain.iter().rposition(|byte| !b".: ".contains(byte)).map_or(plain.len(), |last| last + 1);
    plain.truncate(end);
    plain
}

/// A window's reference. The title is hashed too, since a new window often gets the address of one that has closed.
pub fn window_reference(id: u32, title: &str) -> String {
    format!("w{:06x}", xxh32(title.as_bytes(), id) >> 8)
}

/// The reference of a gadget or a menu item. The label is hashed too, since a program may reuse an old gadget.
fn part_reference(letter: char, window: &SceneWindow, id: u32, label: &[u8]) -> String {
    let mut hash = Xxh32::new(window.id);
    hash.update(&window.title);
    hash.update(&id.to_be_bytes());
    hash.update(label);
    format!("{letter}{:06x}", hash.digest() >> 8)
}

pub fn gadget_reference(window: &SceneWindow, gadget: &SceneGadget) -> String {
    part_reference('g', window, gadget.id, &gadget.label)
}

pub fn item_reference(window: &SceneWindow, item: &MenuEntry) -> String {
    part_reference('m', window, item.id, &item.label)
}

impl SceneGadgetKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Close => "close",
            Self::Depth => "depth",
            Self::Zoom => "zoom",
            Self::Size => "size",
            Self::Drag => "drag",
            Self::Iconify => "iconify",
            Self::Button => "button",
            Self::Toggle => "toggle",
            Self::TextField => "text_field",
            Self::Slider => "slider",
            Self::Custom => "custom",
        }
    }

    /// Whether this is one of the system's gadgets in a window's border.
    pub(crate) fn is_border(self) -> bool {
        matches!(self, Self::Close | Self::Depth | Self::Zoom | Self::Size | Self::Drag | Self::Iconify)
    }
}

/// Whether a gadget holds others that cannot be listed, so that a click at its middle could hit any of them.
pub fn is_container(window: &SceneWindow, gadget: &SceneGadget) -> bool {
    let is_large = gadget.area.pixels() * 2 >= window.area.pixels();
    gadget.kind == SceneGadgetKind::Custom && (is_large || memchr::memmem::find(&gadget.text, b"layout").is_some())
}

/// Whether a window shows things that cannot be read: a layout, a system requester's buttons, or its program's drawing.
pub fn is_opaque(window: &SceneWindow) -> bool {
    let mut inside = window.gadgets.iter().filter(|gadget| !gadget.kind.is_border());
    inside.clone().all(|gadget| gadget.kind == SceneGadgetKind::Custom && gadget.label.is_empty())
        || inside.any(|gadget| is_container(window, gadget))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_found_as_people_repeat_it() {
        assert_eq!(plain_label(b" _\xd6ffnen... "), plain_label(b"\xf6ffnen"));
        assert_eq!(plain_label(b"Name:"), b"name");
        assert_eq!(plain_label(b"..."), b"...");
    }
}
