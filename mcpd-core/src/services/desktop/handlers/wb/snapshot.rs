//! Describing a screen's windows, gadgets and menus as a tree of elements.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;

use protocol::messages::wb::{Element, GetSnapshot, Rectangle, Snapshot};
use protocol::{Error, ErrorCode, Result};

use crate::base::text;
use crate::platform::{Area, Detail, MenuEntry, SceneGadget, SceneGadgetKind, SceneWindow};
use crate::runtime::worker::Context;
use crate::services::desktop::gui::{self, PlacedWindow, TitleMatch};

/// The state of an element whose contents cannot be read.
const OPAQUE: &str = "opaque";

pub fn snapshot(context: &mut Context<'_>, request: GetSnapshot) -> Result<Snapshot> {
    if request.contents && context.is_read_only() {
        let message = "A text field may hold a password, so a read-only key may not read it";
        return Err(Error::new(ErrorCode::DENIED, message).hint("Leave out `contents`"));
    }
    let outline = gui::scene(context.os, Detail::Outline)?;
    let (screen, only_window) = match &request.window {
        Some(name) => gui::window_named(&outline, name, TitleMatch::OrPart)
            .map(|placed| (placed.screen, Some(placed.window.id)))?,
        None => (gui::screen_at(&outline, request.screen_index)?, None),
    };
    let scene = gui::scene(context.os, only_window.map_or(Detail::OfScreen(screen.id), Detail::OfWindow))?;

    let mut tree = ElementTree { elements: Vec::new(), shows_contents: request.contents };
    tree.add(0, "screen", &screen.default_title).r#box = Some(rectangle(screen.area));
    let is_wanted = |placed: &PlacedWindow<'_>| {
        placed.screen.id == screen.id && only_window.is_none_or(|id| id == placed.window.id)
    };
    for placed in gui::windows(&scene).filter(is_wanted) {
        tree.add_window(placed, request.all_menus || placed.is_active || only_window.is_some());
    }
    let partial = tree.elements.iter().any(|element| element.states.iter().any(|state| state == OPAQUE));
    let (tree, elements) = if request.structured { (String::new(), tree.elements) } else { (tree.text(), Vec::new()) };
    Ok(Snapshot { tree, elements, partial, truncated: scene.truncated })
}

fn rectangle(Area { x, y, width, height }: Area) -> Rectangle {
    Rectangle { x, y, width, height }
}

/// The names whose condition is true.
fn states<const N: usize>(candidates: [(bool, &str); N]) -> Vec<String> {
    candidates.into_iter().filter(|(holds, _)| *holds).map(|(_, name)| name.into()).collect()
}

/// The elements in display order. Each one's `level` is its depth in the tree.
struct ElementTree {
    elements: Vec<Element>,
    /// Whether the contents of text fields are included.
    shows_contents: bool,
}

impl ElementTree {
    fn add(&mut self, level: u32, kind: &str, label: &[u8]) -> &mut Element {
        let label = (!label.is_empty()).then(|| text::decode(label));
        self.elements.push_mut(Element { level, kind: kind.into(), label, ..Element::default() })
    }

    fn add_window(&mut self, placed: PlacedWindow<'_>, with_menus: bool) {
        let window = placed.window;
        let element = self.add(1, "window", &window.title);
        element.r#ref = Some(placed.reference());
        element.r#box = Some(rectangle(window.area));
        element.states =
            states([(placed.is_active, "active"), (window.is_hidden, "hidden"), (gui::is_opaque(window), OPAQUE)]);

        for gadget in &window.gadgets {
            self.add_gadget(2, window, gadget);
        }
        if let Some(requester) = &window.requester {
            self.add(2, "requester", &requester.text).r#box = Some(rectangle(requester.area));
            for gadget in &requester.gadgets {
                self.add_gadget(3, window, gadget);
            }
        }
        if window.has_opaque_menus {
            self.add(2, "menus", b"").states = [OPAQUE.into()].into();
        }
        for menu in &window.menus {
            self.add(2, "menu", &menu.label).states = states([(!menu.enabled, "disabled"), (!with_menus, "folded")]);
            self.add_items(3, window, if with_menus { &menu.entries } else { &[] });
        }
    }

    fn add_gadget(&mut self, level: u32, window: &SceneWindow, gadget: &SceneGadget) {
        let shows_contents = self.shows_contents && gadget.kind == SceneGadgetKind::TextField;
        let element = self.add(level, gadget.kind.name(), &gadget.label);
        element.r#ref = Some(gui::gadget_reference(window, gadget));
        element.r#box = Some(rectangle(gadget.area));
        element.contents = shows_contents.then(|| text::decode(&gadget.text));
        let is_custom = gadget.kind == SceneGadgetKind::Custom;
        element.states = states([
            (gadget.number != 0 && !gadget.kind.is_border(), &format!("id={}", gadget.number)),
            (is_custom && !gadget.text.is_empty(), &format!("class={}", text::decode(&gadget.text).escape_debug())),
            (gadget.selected, "selected"),
            (gadget.disabled, "disabled"),
            (gui::is_container(window, gadget) || (is_custom && gadget.label.is_empty()), OPAQUE),
        ]);
    }

    fn add_items(&mut self, level: u32, window: &SceneWindow, items: &[MenuEntry]) {
        // Skip separators, which are disabled items without a label.
        for item in items.iter().filter(|item| item.enabled || !item.label.is_empty()) {
            let element = self.add(level, "item", &item.label);
            element.r#ref = item.entries.is_empty().then(|| gui::item_reference(window, item));
            element.states = states([
                (!item.enabled, "disabled"),
                (item.checked == Some(true), "checked"),
                (item.checked == Some(false), "unchecked"),
            ]);
            if let Some(key) = item.shortcut {
                element.states.push(format!("key={}", text::decode(&[key]).escape_debug()));
            }
            self.add_items(level + 1, window, &item.entries);
        }
    }

    /// Formats the tree with one indented line per element.
    fn text(&self) -> String {
        let mut text = String::new();
        for Element { level, kind, label, r#ref, r#box, states, contents } in &self.elements {
            let _ = write!(text, "{:indent$}{kind}", "", indent = *level as usize);
            if let Some(label) = label {
                let _ = write!(text, " {label:?}");
            }
            if let Some(reference) = r#ref {
                let _ = write!(text, " [{reference}]");
            }
            if let Some(Rectangle { x, y, width, height }) = r#box {
                let _ = write!(text, " {x},{y} {width}x{height}");
            }
            for state in states {
                let _ = write!(text, " {state}");
            }
            if let Some(contents) = contents {
                let _ = write!(text, " = {contents:?}");
            }
            text.push('\n');
        }
        text
    }
}
