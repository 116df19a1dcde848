//! Turns the raw copy that `walk` made into a scene. No lock is held here.

use alloc::vec::Vec;

use mcpd_core::platform::{self, Area, MenuEntry, Scene, SceneGadget, SceneGadgetKind};

use super::walk::{DesktopCopy, DesktopPart, PartKind};
use crate::abi::*;

/// Reads the position and size from the copied head of a structure.
macro_rules! area {
    ($structure:ident, $head:expr) => {{
        let fields = [$structure::LeftEdge, $structure::TopEdge, $structure::Width, $structure::Height];
        let [x, y, width, height] = fields.map(|field| i32::from(field.of($head)));
        Area { x, y, width, height }
    }};
}

pub fn scene(copy: &DesktopCopy) -> Scene {
    let mut scene = Scene {
        screens: Vec::new(),
        active_screen: copy.active_screen,
        active_window: copy.active_window,
        truncated: copy.truncated,
    };
    // The first group has all screens and windows. Each further one is a marker, followed by one window's contents.
    let mut groups = copy.parts.chunk_by(|_, next| !matches!(next.kind, PartKind::WindowContents));

    for part @ DesktopPart { address: id, head, .. } in groups.next().unwrap_or_default() {
        let [title, default_title] = texts(copy, part);
        match part.kind {
            PartKind::Window { depth, is_hidden } => {
                let Some(screen) = scene.screens.last_mut() else { continue };
                let flags = Window::Flags.of(head);
                screen.windows.push(platform::SceneWindow {
                    id: *id,
                    title,
                    area: area!(Window, head),
                    flags,
                    depth,
                    is_hidden,
                    traps_menu_button: flags & WFLG_RMBTRAP != 0,
                    ..Default::default()
                });
            }
            _ => scene.screens.push(platform::SceneScreen {
                id: *id,
                title,
                default_title,
                area: area!(Screen, head),
                bar_height: Screen::BarHeight.of(head).into(),
                flags: Screen::Flags.of(head),
                pointer: (Screen::MouseX.of(head).into(), Screen::MouseY.of(head).into()),
                windows: Vec::new(),
            }),
        }
    }

    for (marker, parts) in groups.filter_map(<[DesktopPart]>::split_first) {
        let mut windows = scene.screens.iter_mut().flat_map(|screen| &mut screen.windows);
        if let Some(window) = windows.find(|window| window.id == marker.address) {
            fill_window(window, &marker.head, parts, copy);
        }
    }
    scene
}

fn texts(copy: &DesktopCopy, part: &DesktopPart) -> [Vec<u8>; 2] {
    part.texts.clone().map(|range| copy.text[range].into())
}

/// Adds the gadgets, the requester and the menus in `parts` to their window.
fn fill_window(window: &mut platform::SceneWindow, head: &[u8], parts: &[DesktopPart], copy: &DesktopCopy) {
    let whole = Area { x: 0, y: 0, ..window.area };
    let borders = [Window::BorderLeft, Window::BorderTop, Window::BorderRight, Window::BorderBottom];
    let [left, top, right, bottom] = borders.map(|field| i32::from(field.of(head)));
    let interior = Area { x: left, y: top, width: whole.width - left - right, height: whole.height - top - bottom };
    // The area that the program's own coordinates are relative to.
    let client_area = if window.flags & WFLG_GIMMEZEROZERO != 0 { interior } else { whole };

    for part in parts {
        let [label, text] = texts(copy, part);
        match (part.kind, &mut window.requester) {
            (PartKind::Gadget { is_hidden: false }, Some(requester)) => {
                requester.gadgets.push(gadget(part, requester.area, label, text))
            }
            (PartKind::Gadget { is_hidden: false }, None) => {
                let is_in_border = ExtGadget::GadgetType.of(&part.head) & GTYP_GZZGADGET != 0;
                window.gadgets.push(gadget(part, if is_in_border { whole } else { client_area }, label, text));
            }
            (PartKind::Requester, requester) => {
                let area = area!(Requester, &part.head).moved(client_area.corner());
                *requester = Some(platform::SceneRequester { area, text: label, gadgets: Vec::new() });
            }
            (PartKind::MenuEntry(level), _) => {
                // Go down `level` times, each time into the entry that was added last.
                let siblings =
                    (0..level).try_fold(&mut window.menus, |entries, _| Some(&mut entries.last_mut()?.entries));
                if let Some(siblings) = siblings {
                    siblings.push(menu_entry(part, level, label));
                }
            }
            (PartKind::OpaqueMenus, _) => window.has_opaque_menus = true,
            _ => {}
        }
    }
}

/// Decodes a gadget. `container` is the area that its position and size are relative to.
fn gadget(
    DesktopPart { address, head, .. }: &DesktopPart,
    container: Area,
    label: Vec<u8>,
    text: Vec<u8>,
) -> SceneGadget {
    let flags = ExtGadget::Flags.of(head);
    let kind = ExtGadget::GadgetType.of(head);
    let stored = area!(ExtGadget, head);
    let relative = |flag, size| if flags & flag != 0 { size } else { 0 };
    let is_toggle = ExtGadget::Activation.of(head) & GACT_TOGGLESELECT != 0;
    let border_kind = if kind & GTYP_SYSGADGET != 0 { kind & GTYP_SYSTYPEMASK } else { 0 };
    let kind = match (border_kind, kind & GTYP_GTYPEMASK) {
        (GTYP_CLOSE, _) => SceneGadgetKind::Close,
        (GTYP_WDEPTH, _) => SceneGadgetKind::Depth,
        (GTYP_WZOOM, _) => SceneGadgetKind::Zoom,
        (GTYP_SIZING, _) => SceneGadgetKind::Size,
        (GTYP_WDRAGGING, _) => SceneGadgetKind::Drag,
        (GTYP_ICONIFY, _) => SceneGadgetKind::Iconify,
        (_, GTYP_BOOLGADGET) if is_toggle => SceneGadgetKind::Toggle,
        (_, GTYP_BOOLGADGET) => SceneGadgetKind::Button,
        (_, GTYP_STRGADGET) => SceneGadgetKind::TextField,
        (_, GTYP_PROPGADGET) => SceneGadgetKind::Slider,
        _ => SceneGadgetKind::Custom,
    };
    SceneGadget {
        id: *address,
        kind,
        number: ExtGadget::GadgetID.of(head),
        area: Area {
            x: container.x + stored.x + relative(GFLG_RELRIGHT, container.width - 1),
            y: container.y + stored.y + relative(GFLG_RELBOTTOM, container.height - 1),
            width: stored.width + relative(GFLG_RELWIDTH, container.width),
            height: stored.height + relative(GFLG_RELHEIGHT, container.height),
        },
        label,
        text,
        selected: flags & GFLG_SELECTED != 0,
        disabled: flags & GFLG_DISABLED != 0,
    }
}

fn menu_entry(DesktopPart { address, head, .. }: &DesktopPart, level: u8, label: Vec<u8>) -> MenuEntry {
    let entry = MenuEntry { id: *address, label, ..MenuEntry::default() };
    if level == 0 {
        let has = |flag| Menu::Flags.of(head) & flag != 0;
        return MenuEntry {
            area: area!(Menu, head),
            enabled: has(MENUENABLED),
            highlighted: has(MIDRAWN),
            is_open: has(MIDRAWN),
            ..entry
        };
    }
    let has = |flag| MenuItem::Flags.of(head) & flag != 0;
    MenuEntry {
        area: area!(MenuItem, head),
        enabled: has(ITEMENABLED),
        checked: has(CHECKIT).then(|| has(CHECKED)),
        shortcut: has(COMMSEQ).then(|| MenuItem::Command.of(head)),
        highlighted: has(HIGHITEM),
        is_open: has(ISDRAWN),
        ..entry
    }
}
