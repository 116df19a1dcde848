//! Converts the model's screens and windows into the daemon's [`Scene`].

use amiga_desktop::flags::*;
use amiga_desktop::{self as model, BAR_HEIGHT, Rect};
use mcpd_core::platform::{
    Area, Detail, MenuEntry, Scene, SceneGadget, SceneGadgetKind, SceneRequester, SceneScreen, SceneWindow,
};

fn area(rect: Rect) -> Area {
    Area { x: rect.left, y: rect.top, width: rect.width, height: rect.height }
}

/// The daemon's id for a window. A window that opens again gets a new one.
fn id_of(window: &model::Window) -> u32 {
    window.opening as u32 + 1
}

/// Describes the desktop. Only the windows that `detail` selects include their gadgets and menus.
pub fn of(desktop: &model::DesktopModel, detail: Detail) -> Scene {
    let describe = |screen: &model::Screen| {
        let is_wanted = |window| detail == Detail::OfScreen(screen.id) || detail == Detail::OfWindow(id_of(window));
        let pointer = desktop.pointer_on(screen);
        SceneScreen {
            id: screen.id,
            title: screen.title.clone(),
            default_title: screen.default_title.clone(),
            area: area(screen.rect),
            bar_height: BAR_HEIGHT,
            flags: screen.flags,
            pointer: (pointer.x, pointer.y),
            windows: screen
                .windows
                .iter()
                .zip(0..)
                .map(|(window, depth)| describe_window(window, depth, is_wanted(window)))
                .collect(),
        }
    };
    Scene {
        screens: desktop.screens().iter().map(describe).collect(),
        active_screen: desktop.active_screen().map_or(0, |screen| screen.id),
        active_window: desktop.active_window().map_or(0, id_of),
        truncated: false,
    }
}

/// Describes a window. `depth` is its position from the front, and `with_contents` adds its gadgets and menus.
fn describe_window(window: &model::Window, depth: u32, with_contents: bool) -> SceneWindow {
    let outline = SceneWindow {
        id: id_of(window),
        title: window.title.clone(),
        area: area(window.rect),
        flags: window.flags,
        depth,
        ..SceneWindow::default()
    };
    if !with_contents {
        return outline;
    }

    let relative_to_window = |rect| area(rect).moved((-window.rect.left, -window.rect.top));
    let gadgets = |all: &[model::Gadget]| {
        let visible = all.iter().filter(|gadget| !gadget.is_hidden());
        visible.map(|gadget| describe_gadget(gadget, relative_to_window(window.gadget_box(gadget)))).collect()
    };
    let requester = window.requester.as_ref().zip(window.requester_box());
    let has_opaque_menus = window.menus.iter().any(|menu| menu.flags & BOOPSIMENU != 0);
    SceneWindow {
        gadgets: gadgets(&window.gadgets),
        requester: requester.map(|(requester, rect)| SceneRequester {
            area: relative_to_window(rect),
            text: requester.text.clone(),
            gadgets: gadgets(&requester.gadgets),
        }),
        menus: if has_opaque_menus { Vec::new() } else { window.menus.iter().map(describe_menu).collect() },
        has_opaque_menus,
        ..outline
    }
}

fn describe_gadget(gadget: &model::Gadget, area: Area) -> SceneGadget {
    let kind = match (gadget.system_kind(), gadget.kind()) {
        (Some(GTYP_CLOSE), _) => SceneGadgetKind::Close,
        (Some(GTYP_WDEPTH), _) => SceneGadgetKind::Depth,
        (Some(GTYP_WZOOM), _) => SceneGadgetKind::Zoom,
        (Some(GTYP_SIZING), _) => SceneGadgetKind::Size,
        (Some(GTYP_WDRAGGING), _) => SceneGadgetKind::Drag,
        (_, GTYP_BOOLGADGET) if gadget.activation & GACT_TOGGLESELECT != 0 => SceneGadgetKind::Toggle,
        (_, GTYP_BOOLGADGET) => SceneGadgetKind::Button,
        (_, GTYP_STRGADGET) => SceneGadgetKind::TextField,
        (_, GTYP_PROPGADGET) => SceneGadgetKind::Slider,
        _ => SceneGadgetKind::Custom,
    };
    SceneGadget {
        id: gadget.id,
        kind,
        number: gadget.gadget_id,
        area,
        label: gadget.readable_label().unwrap_or_default().into(),
        text: gadget.class.map_or_else(|| gadget.text.clone(), Into::into),
        selected: gadget.is_selected(),
        disabled: gadget.is_disabled(),
    }
}

fn describe_menu(menu: &model::Menu) -> MenuEntry {
    MenuEntry {
        id: menu.id,
        label: menu.title.clone(),
        area: area(menu.rect),
        enabled: menu.flags & MENUENABLED != 0,
        highlighted: menu.flags & MIDRAWN != 0,
        is_open: menu.flags & MIDRAWN != 0,
        entries: menu.items.iter().map(describe_item).collect(),
        ..MenuEntry::default()
    }
}

fn describe_item(item: &model::MenuItem) -> MenuEntry {
    let has = |flag| item.flags & flag != 0;
    MenuEntry {
        id: item.id,
        label: item.label.clone(),
        area: area(item.rect),
        enabled: has(ITEMENABLED),
        checked: has(CHECKIT).then(|| has(CHECKED)),
        shortcut: has(COMMSEQ).then_some(item.command),
        highlighted: has(HIGHITEM),
        is_open: has(ISDRAWN),
        entries: item.sub_items.iter().map(describe_item).collect(),
    }
}
