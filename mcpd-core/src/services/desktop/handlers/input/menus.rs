//! Picking a menu item with the mouse, or failing that with its keyboard shortcut.
//!
//! Where Intuition draws a menu is not documented to the pixel. It does highlight the item under the pointer, so the
//! button is released only once the right item is highlighted.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset;
use protocol::messages::input::{Menu, Picked};
use protocol::{Error, ErrorCode, Result};

use super::pointing::{approach, front_scene};
use crate::base::facts::{IECODE_LBUTTON, IECODE_RBUTTON, RAWKEY_RCOMMAND, WFLG_MENUSTATE};
use crate::base::text;
use crate::platform::{Detail, MenuEntry, Point, Scene, SceneScreen, SceneWindow};
use crate::runtime::worker::Context;
use crate::services::desktop::gui::{self, PlacedWindow, TitleMatch, aim};
use crate::services::desktop::input::{Injector, NO_EARLIER_KEYS};

/// The offsets from an entry's expected centre at which the pointer is tried, in halves of the entry's height.
const SEARCH_OFFSETS: [Point; 11] =
    [(0, 0), (0, 1), (0, -1), (0, 2), (0, -2), (0, 3), (0, 4), (4, 0), (4, 2), (-4, 0), (-4, 2)];

/// How long to wait for a menu's panel to open, or for the menus to close.
const PANEL_TIMEOUT_MS: u32 = 1500;

/// The path to an item: a menu, its item, and perhaps a sub-item.
type Chain<'a> = Vec<&'a MenuEntry>;

/// The path to every entry that has no entries of its own.
fn chains(entries: &[MenuEntry]) -> Vec<Chain<'_>> {
    let mut all = Vec::new();
    for entry in entries {
        let below = if entry.entries.is_empty() { [Vec::new()].into() } else { chains(&entry.entries) };
        all.extend(below.iter().map(|rest| [&[entry], &rest[..]].concat()));
    }
    all
}

/// A chain as text, such as `Project/Open`.
fn labels(chain: &[&MenuEntry]) -> String {
    chain.iter().map(|entry| text::decode(entry.label.trim_ascii())).collect::<Vec<_>>().join("/")
}

/// Splits a path into normalized labels. A label may itself hold a slash, so labels are split the same way to compare.
fn plain_path(path: &[u8]) -> Vec<Vec<u8>> {
    path.split(|byte| *byte == b'/').map(gui::plain_label).collect()
}

/// Finds the requested item: by reference in any window, or else by the end of its path in the named or active window.
fn find_item<'a>(scene: &'a Scene, request: &Menu) -> Result<(PlacedWindow<'a>, Chain<'a>)> {
    let items = |window: &'a SceneWindow| chains(&window.menus).into_iter().filter(|chain| chain.len() > 1);
    let reference = |window: &SceneWindow, chain: &Chain<'_>| gui::item_reference(window, chain[chain.len() - 1]);
    let mut everywhere = gui::windows(scene).flat_map(|placed| items(placed.window).map(move |chain| (placed, chain)));
    if let Some(found) = everywhere.find(|(placed, chain)| reference(placed.window, chain) == request.item.trim()) {
        return Ok(found);
    }

    let none_active = || Error::new(ErrorCode::NOT_FOUND, "No window is active").hint("Name one with `window`");
    let placed = match &request.window {
        Some(name) => gui::window_named(scene, name, TitleMatch::Whole)?,
        None => gui::active_window(scene).ok_or_else(none_active)?,
    };
    let placed = aim::in_front(placed)?;
    if placed.window.has_opaque_menus {
        let hint = "Use the item's shortcut with input_key, or input_drag with the right button";
        return Err(
            Error::new(ErrorCode::NOT_CAPABLE, format!("The menus of {} cannot be read", placed.name())).hint(hint)
        );
    }

    let wanted = plain_path(&text::encode("item", &request.item)?);
    let path_of = |chain: &Chain<'_>| chain.iter().flat_map(|entry| plain_path(&entry.label)).collect::<Vec<_>>();
    let labelled = || items(placed.window).filter(|chain| chain.iter().all(|entry| !entry.label.is_empty()));
    let mut matching: Vec<Chain<'_>> = labelled().filter(|chain| path_of(chain).ends_with(&wanted)).collect();
    if matching.iter().any(|chain| path_of(chain) == wanted) {
        matching.retain(|chain| path_of(chain) == wanted);
    }
    let describe = |chain: &Chain<'_>| format!("{} ({})", labels(chain), reference(placed.window, chain));
    let chain =
        gui::only(matching, "menu item", &request.item, describe, || labelled().map(|it| labels(&it)).collect())?;
    Ok((placed, chain))
}

fn window_with_id(scene: &Scene, window: u32) -> Result<PlacedWindow<'_>> {
    let closed = || Error::new(ErrorCode::NOT_FOUND, "The window closed meanwhile");
    gui::windows(scene).find(|placed| placed.window.id == window).ok_or_else(closed)
}

pub fn menu(context: &mut Context<'_>, request: Menu) -> Result<Picked> {
    let mut injector = Injector::take(context, request.delay_ms, 50)?;
    let os = injector.context.os;
    let scene = front_scene(os)?;
    let (placed, chain) = find_item(&scene, &request)?;
    let item = labels(&chain);
    let window = placed.window.id;
    let refuse = |code, why: &str| Error::new(code, format!("The menu item {item:?} {why}"));
    if chain.iter().any(|entry| !entry.enabled) {
        return Err(refuse(ErrorCode::PROTECTED, "is disabled"));
    }
    if placed.window.requester.is_some() {
        return Err(refuse(ErrorCode::IN_USE, "is blocked by a requester").hint("Answer the requester first"));
    }

    if !placed.is_active {
        approach(&mut injector, true, |scene| aim::drag_bar(window_with_id(scene, window)?))?;
        injector.click(IECODE_LBUTTON)?;
    }
    let bar_height = placed.screen.bar_height;
    injector.move_towards((chain[0].area.centre().0, bar_height / 2))?;

    let style = os.menu_style();
    let traps_menu_button = require_active(&injector, window)?;
    let why_not_by_mouse = if traps_menu_button {
        Some("is in a window that keeps the right button to itself")
    } else if style.pops_up {
        Some("is in a pop-up menu, whose place is not known")
    } else {
        pick_with_mouse(&mut injector, window, &chain, placed.screen, style.has_delay)?
    };

    let by_shortcut = why_not_by_mouse.is_some();
    if let Some(why) = why_not_by_mouse {
        let strokes = unique_shortcut(placed.window, &chain).map(|key| injector.strokes(key));
        let Some(&[stroke]) = strokes.as_deref() else {
            return Err(refuse(ErrorCode::NOT_CAPABLE, &format!("{why}, and has no shortcut of its own"))
                .hint("Nothing was picked"));
        };
        require_active(&injector, window)?;
        injector.key(RAWKEY_RCOMMAND, true)?;
        injector.tap(stroke, NO_EARLIER_KEYS)?;
        injector.key(RAWKEY_RCOMMAND, false)?;
    }
    Ok(Picked { sent: injector.sent("input.menu"), item, window: placed.title(), by_shortcut })
}

/// The item's shortcut key, unless it has none or shares it with another item of the window.
fn unique_shortcut(window: &SceneWindow, chain: &Chain<'_>) -> Option<u8> {
    let key_of = |chain: &Chain<'_>| chain[chain.len() - 1].shortcut.map(charset::fold);
    let is_unique = chains(&window.menus).iter().filter(|other| key_of(other) == key_of(chain)).count() == 1;
    key_of(chain).filter(|_| is_unique)
}

/// Fails unless the window is active. Returns whether it traps the menu button.
fn require_active(injector: &Injector<'_, '_>, window: u32) -> Result<bool> {
    let scene = gui::scene(injector.context.os, Detail::Outline)?;
    match window_with_id(&scene, window)? {
        placed if placed.is_active => Ok(placed.window.traps_menu_button),
        placed => {
            Err(Error::new(ErrorCode::IN_USE, format!("The window {} is not active", placed.name())).hint("Try again"))
        }
    }
}

/// Whether the chain's last entry is still there, and has this property.
fn entry_satisfies(
    injector: &Injector<'_, '_>,
    window: u32,
    chain: &[&MenuEntry],
    property: fn(&MenuEntry) -> bool,
) -> Result<bool> {
    let scene = gui::scene(injector.context.os, Detail::OfWindow(window))?;
    let mut entries = &window_with_id(&scene, window)?.window.menus;
    let mut is_satisfied = false;
    for wanted in chain {
        let Some(entry) = entries.iter().find(|entry| entry.id == wanted.id && entry.label == wanted.label) else {
            return Ok(false);
        };
        entries = &entry.entries;
        is_satisfied = property(entry);
    }
    Ok(is_satisfied)
}

/// Releases the menu button, and returns whether that closed the menus. Sticky menus stay open, and are then cancelled
/// with a click at `away`.
fn release(injector: &mut Injector<'_, '_>, window: u32, away: Point) -> Result<bool> {
    let are_closed = |injector: &Injector<'_, '_>| {
        let scene = gui::scene(injector.context.os, Detail::Outline)?;
        Ok(window_with_id(&scene, window).ok().is_none_or(|placed| placed.window.flags & WFLG_MENUSTATE == 0))
    };
    injector.button(IECODE_RBUTTON, false)?;
    if injector.wait_until(PANEL_TIMEOUT_MS, are_closed)? {
        return Ok(true);
    }
    injector.move_to(away)?;
    injector.click(IECODE_RBUTTON)?;
    if injector.wait_until(PANEL_TIMEOUT_MS, are_closed)? {
        return Ok(false);
    }
    Err(Error::new(ErrorCode::FAILED, "The menus stay open, and nothing was picked").hint("Look with wb_screenshot"))
}

/// Picks the item with the mouse. Returns `None` on success, and otherwise the reason why nothing was picked.
fn pick_with_mouse(
    injector: &mut Injector<'_, '_>,
    window: u32,
    chain: &[&MenuEntry],
    screen: &SceneScreen,
    has_delay: bool,
) -> Result<Option<&'static str>> {
    let bar_height = screen.bar_height;
    // Releasing the button here picks nothing, since no item is ever in the screen's bar.
    let away = (screen.area.width - 1, 0);
    injector.retreat = Some(away);
    injector.button(IECODE_RBUTTON, true)?;

    // Level 0 is the menu's title, 1 its item and 2 the sub-item. Each entry's area is relative to `origin`.
    let mut origin = (0, 0);
    for (level, entry) in chain.iter().enumerate() {
        let mut area = entry.area.moved(origin);
        if level == 0 {
            (area.y, area.height) = (0, bar_height);
        }
        let (x, y) = area.centre();
        // Sideways first, so that the pointer crosses no other item, which would close the sub-menu.
        if level == 2 {
            let row = injector.pointer()?.1;
            injector.move_towards((x, row))?;
        }

        let so_far = &chain[..=level];
        let mut found = None;
        for (right, down) in SEARCH_OFFSETS.map(|(right, down)| (right * area.height / 2, down * area.height / 2)) {
            injector.move_towards((x + right, y + down))?;
            // A menu's title counts as highlighted only once its panel has opened.
            let limit_ms = if level == 0 && has_delay { PANEL_TIMEOUT_MS } else { 0 };
            if injector
                .wait_until(limit_ms, |injector| entry_satisfies(injector, window, so_far, |entry| entry.highlighted))?
            {
                found = Some((right, down));
                break;
            }
        }
        let Some((right, down)) = found else {
            injector.move_to(away)?;
            release(injector, window, away)?;
            return Ok(Some("was not highlighted under the pointer"));
        };
        if !entry.entries.is_empty() {
            injector.wait_until(PANEL_TIMEOUT_MS, |injector| {
                entry_satisfies(injector, window, so_far, |entry| entry.is_open)
            })?;
        }
        origin = if level == 0 { (area.x + right, bar_height + 1) } else { (area.x + right, area.y + down) };
    }
    let is_picked = release(injector, window, away)?;
    Ok(if is_picked { None } else { Some("is in a sticky menu, where releasing the button picks nothing") })
}
