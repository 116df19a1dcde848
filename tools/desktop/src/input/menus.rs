//! Using the active window's menus.

use amiga_model::from_latin1;
use serde_json::json;

use super::Grip;
use crate::flags::*;
use crate::menu::MenuPath;
use crate::{Desktop, Id, Window};

impl Desktop {
    pub(super) fn open_menus(&mut self) {
        if let Some(window) = self.menu_window().map(|window| window.id) {
            self.stop_typing();
            self.track_menus(window, MenuPath::default());
        }
    }

    pub(super) fn track_menus(&mut self, window: Id, shown: MenuPath) {
        let Some(menus) = self.window(window).map(|window| &window.menus) else { return };
        let path = shown.follow(menus, self.menu_offset(), self.pointer_for(window));
        self.input.grip = Some(Grip::Menus { window, path });
        self.show_menus(window, Some(path));
    }

    pub(super) fn show_menus(&mut self, window: Id, path: Option<MenuPath>) {
        if let Some(window) = self.window_mut(window) {
            window.set_flag(WFLG_MENUSTATE, path.is_some());
            path.unwrap_or_default().show(&mut window.menus);
        }
    }

    pub(super) fn shortcut(&mut self, key: u8) {
        if let Some(window) = self.menu_window()
            && let Some(path) = MenuPath::of_shortcut(&window.menus, key)
        {
            self.pick(window.id, path, "shortcut");
        }
    }

    pub(super) fn pick(&mut self, window: Id, path: MenuPath, by: &str) {
        let mut entry = json!({"event": "menu_pick", "window": self.title_of(window), "by": by});
        let Some((item, labels)) = self.window_mut(window).and_then(|it| path.pickable(&mut it.menus)) else { return };
        entry["path"] = labels.iter().map(|label| from_latin1(label)).collect();
        if item.flags & CHECKIT != 0 {
            item.flags ^= CHECKED;
            entry["checked"] = (item.flags & CHECKED != 0).into();
        }
        let effects = item.effects.clone();
        self.log.write(entry);
        self.start_effects(window, effects);
    }

    fn menu_window(&self) -> Option<&Window> {
        self.active_window().filter(|window| !window.menus.is_empty() && window.requester.is_none())
    }
}
