//! Lays out a menu strip.

use amiga_model::from_latin1;

use super::{Builder, Result};
use crate::config::{ItemConfig, MenuConfig};
use crate::flags::*;
use crate::render::text_width;
use crate::{Menu, MenuItem, Rect};

// These are the largest counts that fit in Intuition's menu numbers.
const MAX_MENUS: usize = 31;
const MAX_ITEMS: usize = 63;
const MAX_SUB_ITEMS: usize = 31;

const ITEM_HEIGHT: i32 = 16;
const SEPARATOR_HEIGHT: i32 = 6;
/// The width that an item needs beside its label, for a check mark and a shortcut.
const ROOM_FOR_MARKS: i32 = 52;

impl Builder {
    /// Builds the menus, left to right. With `boopsi` they are objects that other programs cannot read.
    pub(super) fn menus(&mut self, configs: Vec<MenuConfig>, boopsi: bool) -> Result<Vec<Menu>> {
        if configs.len() > MAX_MENUS {
            return Err(format!("more than {MAX_MENUS} menus"));
        }
        let class_flag = bits_if(boopsi, BOOPSIMENU);
        let mut menus: Vec<Menu> = Vec::new();
        for config in configs {
            let left = menus.last().map_or(0, |previous| previous.rect.right() + 8);
            let items = self.items(config.items, None, class_flag);
            menus.push(Menu {
                id: self.id(),
                rect: Rect::new(left, 0, text_width(&config.title.0) + 16, 0),
                flags: class_flag | bits_if(!config.disabled, MENUENABLED),
                items: items.map_err(|error| format!("menu {:?}: {error}", from_latin1(&config.title.0)))?,
                title: config.title.0,
            });
        }
        Ok(menus)
    }

    /// Builds the items of a menu or, given the width of the parent item, of a sub-menu.
    fn items(&mut self, configs: Vec<ItemConfig>, parent_width: Option<i32>, class_flag: u16) -> Result<Vec<MenuItem>> {
        let max_items = if parent_width.is_some() { MAX_SUB_ITEMS } else { MAX_ITEMS };
        if configs.len() > max_items {
            return Err(format!("more than {max_items} items"));
        }

        let width = configs.iter().map(|item| text_width(&item.label.0)).max().unwrap_or(0) + ROOM_FOR_MARKS;
        // A sub-menu must overlap its item.
        let (left, mut top) = match parent_width {
            Some(parent) => (parent - parent / 4, -1),
            None => (0, 0),
        };
        let mut items = Vec::new();
        for config in configs {
            if parent_width.is_some() && !config.items.is_empty() {
                return Err("a sub-item cannot have items".into());
            }
            let height = if config.separator { SEPARATOR_HEIGHT } else { ITEM_HEIGHT };
            items.push(MenuItem {
                id: self.id(),
                rect: Rect::new(left, top, width, height),
                flags: class_flag | item_flags(&config),
                command: config.shortcut.map_or(Ok(0), u8::try_from).map_err(|_| "a shortcut must be Latin-1")?,
                label: config.label.0,
                sub_items: self.items(config.items, Some(width), class_flag)?,
                effects: config.effects,
            });
            top += height;
        }
        Ok(items)
    }
}

fn item_flags(config: &ItemConfig) -> u16 {
    if config.separator {
        return HIGHNONE;
    }
    ITEMTEXT
        | HIGHCOMP
        | bits_if(!config.disabled, ITEMENABLED)
        | bits_if(config.shortcut.is_some(), COMMSEQ)
        | bits_if(config.checked.is_some(), CHECKIT | MENUTOGGLE)
        | bits_if(config.checked == Some(true), CHECKED)
}
