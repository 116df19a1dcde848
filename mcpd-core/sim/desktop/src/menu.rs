//! Menus, and where their parts appear.

use crate::effects::GadgetEffect;
use crate::flags::*;
use crate::{BAR_HEIGHT, Id, Point, Rect};

/// The user's preferences for menus.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MenuBehaviour {
    /// Whether menus open at the pointer, instead of at the screen's title bar.
    pub pop_up: bool,
    /// Whether menus stay open when the button is released, until a further press closes them.
    pub sticky: bool,
    /// The delay before a panel opens, from 0 to 8. Its unit is not documented, and is a tenth of a second here.
    pub open_delay: u8,
}

/// One menu of a menu strip. If `BOOPSIMENU` is set, no other program can read anything else about it.
#[derive(Clone, Debug)]
pub struct Menu {
    /// The model's id for it, which never changes.
    pub id: Id,
    /// `MenuName`.
    pub title: Vec<u8>,
    /// The title's box as Intuition stores it. Only `left` and `width` are meaningful.
    pub rect: Rect,
    /// `Flags`.
    pub flags: u16,
    /// Its items: the list at `FirstItem`.
    pub items: Vec<MenuItem>,
}

/// An item or a sub-item. A separator is a disabled image: it lacks `ITEMTEXT`.
#[derive(Clone, Debug)]
pub struct MenuItem {
    /// The model's id for it, which never changes.
    pub id: Id,
    /// Its text, which is empty for a separator.
    pub label: Vec<u8>,
    /// Its box as Intuition stores it. An item is relative to its menu's left edge and to the first row under the
    /// screen's bar. A sub-item is relative to the corner of its item.
    pub rect: Rect,
    /// `Flags`.
    pub flags: u16,
    /// The shortcut key, if `COMMSEQ` is set.
    pub command: u8,
    /// Its sub-items: the list at `SubItem`.
    pub sub_items: Vec<MenuItem>,
    pub(crate) effects: Vec<GadgetEffect>,
}

impl Menu {
    /// Where the title is on the screen. `offset` is [`crate::DesktopModel::menu_offset`].
    pub fn title_box(&self, offset: Point) -> Rect {
        Rect::new(self.rect.left + offset.x, 0, self.rect.width, BAR_HEIGHT + 1)
    }

    /// The point of the screen that its items are relative to.
    pub fn items_origin(&self, offset: Point) -> Point {
        Point::new(self.rect.left, BAR_HEIGHT + 1) + offset
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.flags & MENUENABLED != 0
    }
}

impl MenuItem {
    pub(crate) fn is_enabled(&self) -> bool {
        self.flags & ITEMENABLED != 0
    }
}

/// What is highlighted in a menu strip: the indexes of a menu, of an item in it, and of a sub-item of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MenuPath {
    pub menu: Option<usize>,
    pub item: Option<usize>,
    pub sub_item: Option<usize>,
}

impl MenuPath {
    /// The path that is highlighted once the pointer has moved to `point`, if `self` was highlighted before.
    pub fn follow(self, menus: &[Menu], offset: Point, point: Point) -> Self {
        if point.y <= BAR_HEIGHT {
            return Self {
                menu: menus.iter().position(|menu| menu.title_box(offset).contains(point)),
                ..Self::default()
            };
        }
        let Some(menu) = self.menu.and_then(|index| menus.get(index)) else { return Self::default() };
        let point = point - menu.items_origin(offset);
        let hit = |items: &[MenuItem], point| items.iter().position(|item| item.rect.contains(point));
        let open_item = self.item.and_then(|index| menu.items.get(index));
        match open_item.and_then(|item| hit(&item.sub_items, point - item.rect.origin())) {
            Some(index) => Self { sub_item: Some(index), ..self },
            None => Self { menu: self.menu, item: hit(&menu.items, point), sub_item: None },
        }
    }

    /// Sets the flags of all menus so that only this path is highlighted. `is_open` says whether its innermost panel
    /// has opened yet.
    pub fn show(self, menus: &mut [Menu], is_open: bool) {
        for (index, menu) in menus.iter_mut().enumerate() {
            let drawn = self.menu == Some(index) && (is_open || self.item.is_some());
            let enabled = menu.is_enabled();
            menu.flags = menu.flags & !MIDRAWN | bits_if(drawn, MIDRAWN);
            for (index, item) in menu.items.iter_mut().enumerate() {
                let under_pointer = drawn && self.item == Some(index);
                let highlighted = under_pointer && enabled && item.is_enabled();
                let opened = under_pointer && is_open && !item.sub_items.is_empty();
                item.flags =
                    item.flags & !(HIGHITEM | ISDRAWN) | bits_if(highlighted, HIGHITEM) | bits_if(opened, ISDRAWN);
                for (index, sub_item) in item.sub_items.iter_mut().enumerate() {
                    let highlighted = highlighted && self.sub_item == Some(index) && sub_item.is_enabled();
                    sub_item.flags = sub_item.flags & !HIGHITEM | bits_if(highlighted, HIGHITEM);
                }
            }
        }
    }

    /// The item at this path, and the labels that lead to it. `None` if it is disabled or only opens a sub-menu.
    pub fn pickable(self, menus: &mut [Menu]) -> Option<(&mut MenuItem, Vec<Vec<u8>>)> {
        let menu = menus.get_mut(self.menu?).filter(|menu| menu.is_enabled())?;
        let mut item = menu.items.get_mut(self.item?).filter(|item| item.is_enabled())?;
        let mut labels = vec![menu.title.clone(), item.label.clone()];
        if !item.sub_items.is_empty() {
            item = item.sub_items.get_mut(self.sub_item?).filter(|item| item.is_enabled())?;
            labels.push(item.label.clone());
        }
        Some((item, labels))
    }

    /// The path of the first item or sub-item that has this shortcut, ignoring case.
    pub fn find_shortcut(menus: &[Menu], key: u8) -> Option<Self> {
        let has_key = |item: &MenuItem| item.flags & COMMSEQ != 0 && amiga_model::same_name(&[item.command], &[key]);
        for (menu_index, menu) in menus.iter().enumerate() {
            for (item_index, item) in menu.items.iter().enumerate() {
                let sub_item = item.sub_items.iter().position(has_key);
                if has_key(item) || sub_item.is_some() {
                    return Some(Self { menu: Some(menu_index), item: Some(item_index), sub_item });
                }
            }
        }
        None
    }
}
