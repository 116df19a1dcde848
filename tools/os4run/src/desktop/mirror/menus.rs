//! Menu strips.

use amiga_desktop as model;
use amiga_desktop::flags::{BOOPSIMENU, COMMSEQ, ITEMTEXT};

use super::{gadgets, place};
use crate::calls::Result;
use crate::desktop::abi::*;
use crate::desktop::blocks::{Owner, Writer};

pub fn strip(out: &mut Writer, window: Owner, menus: &[model::Menu]) -> Result<u32> {
    if menus.iter().any(|menu| menu.flags & BOOPSIMENU != 0) {
        let root = gadgets::object(out, window, Menu::SIZE, &["rootclass", "menuclass"])?;
        out.set(root, &[(Menu::Flags, BOOPSIMENU.into())]);
        return Ok(root);
    }
    out.chain(menus, |out, menu, next| {
        let owner = window.part(menu.id);
        let values = [
            (Menu::NextMenu, next),
            (Menu::Flags, menu.flags.into()),
            (Menu::MenuName, out.text(owner, "menu title", &menu.title)?),
            (Menu::FirstItem, items(out, window, &menu.items)?),
        ];
        let place = place([Menu::LeftEdge, Menu::TopEdge, Menu::Width, Menu::Height], menu.rect);
        out.record(owner, "Menu", Menu::SIZE, &[values, place].concat())
    })
}

fn items(out: &mut Writer, window: Owner, all: &[model::MenuItem]) -> Result<u32> {
    out.chain(all, |out, item, next| {
        let owner = window.part(item.id);
        let fill = match item.flags & ITEMTEXT {
            0 => gadgets::image(out, owner, item.rect)?,
            _ => gadgets::intui_text(out, owner, &item.label)?,
        };
        let values = [
            (MenuItem::NextItem, next),
            (MenuItem::Flags, item.flags.into()),
            (MenuItem::ItemFill, fill),
            // Without the flag the field means nothing, so it need not be zero.
            (MenuItem::Command, if item.flags & COMMSEQ != 0 { item.command } else { b'?' }.into()),
            (MenuItem::SubItem, items(out, window, &item.sub_items)?),
        ];
        let place = place([MenuItem::LeftEdge, MenuItem::TopEdge, MenuItem::Width, MenuItem::Height], item.rect);
        out.record(owner, "MenuItem", MenuItem::SIZE, &[&values[..], &place].concat())
    })
}
