//! Opens, tracks and picks from the menus of the active window.

use std::time::Duration;

use amiga_model::from_latin1;
use serde_json::json;

use super::MouseCapture;
use crate::flags::*;
use crate::menu::MenuPath;
use crate::{DesktopModel, Id, Point, Window};

/// The unit of [`crate::MenuBehaviour::open_delay`].
const DELAY_UNIT: Duration = Duration::from_millis(100);

impl DesktopModel {
    pub(super) fn open_menus(&mut self) {
        if let Some(window) = self.menu_window().map(|window| window.id) {
            self.stop_typing();
            self.input.pop_up_origin = self.pointer_for(window);
            self.track_menus(window, MenuPath::default());
        }
    }

    /// Updates the open menus for the pointer's position. `shown` is what was highlighted before.
    pub(super) fn track_menus(&mut self, window: Id, shown: MenuPath) {
        let Some(menus) = self.window(window).map(|window| &window.menus) else { return };
        let origin = if self.input.menu_style.pop_up { self.input.pop_up_origin } else { Point::new(0, 0) };
        let mut path = shown.follow(menus, self.menu_offset(), self.pointer_for(window) - origin);
        // The pointer cannot enter a panel that has not opened yet.
        if self.now < self.input.panel_opens_at {
            if path.sub_item.is_some() {
                path = MenuPath { menu: path.menu, ..MenuPath::default() };
            } else if path.item.is_some() && shown.item.is_none() {
                path = MenuPath::default();
            }
        }
        if (path.menu, path.item) != (shown.menu, shown.item) {
            self.input.panel_opens_at = self.now + DELAY_UNIT * self.input.menu_style.open_delay.into();
        }
        self.input.capture = Some(MouseCapture::Menus { window, path });
        self.show_menus(window, Some(path));
    }

    /// Shows the panel of a menu or sub-menu, if its delay has ended since the time `before`.
    pub(crate) fn open_due_panel(&mut self, before: Duration) {
        if let Some(MouseCapture::Menus { window, path }) = self.input.capture
            && before < self.input.panel_opens_at
        {
            self.show_menus(window, Some(path));
        }
    }

    /// Sets the flags that show `path` as open, or with `None` that the menus are closed.
    pub(super) fn show_menus(&mut self, window: Id, path: Option<MenuPath>) {
        let is_open = self.now >= self.input.panel_opens_at;
        if let Some(window) = self.window_mut(window) {
            window.set_flag(WFLG_MENUSTATE, path.is_some());
            path.unwrap_or_default().show(&mut window.menus, is_open);
        }
    }

    /// Picks the menu item that has this shortcut, if there is one.
    pub(super) fn shortcut(&mut self, key: u8) {
        if let Some(window) = self.menu_window()
            && let Some(path) = MenuPath::find_shortcut(&window.menus, key)
        {
            self.pick(window.id, path, "shortcut");
        }
    }

    /// Picks the item at `path`, if it can be picked. `by` says how, for the log.
    pub(super) fn pick(&mut self, window: Id, path: MenuPath, by: &str) {
        let mut entry = json!({"event": "menu_pick", "window": self.title_of(window), "by": by});
        let Some(owner) = self.window_mut(window) else { return };
        let Some((item, labels)) = path.pickable(&mut owner.menus) else { return };
        entry["path"] = labels.iter().map(|label| from_latin1(label)).collect();
        if item.flags & CHECKIT != 0 {
            item.flags ^= CHECKED;
            entry["checked"] = (item.flags & CHECKED != 0).into();
        }
        let effects = item.effects.clone();
        self.log.write(entry);
        self.start_effects(window, effects);
    }

    /// The active window, if it has menus and no requester blocks them.
    fn menu_window(&self) -> Option<&Window> {
        self.active_window().filter(|window| !window.menus.is_empty() && window.requester.is_none())
    }
}
