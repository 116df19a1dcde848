//! Draws the menu strip while the right button is held.

use super::frame::{FrameBuffer, label};
use super::theme::{ACTIVE, INK, SHADOW, SHINE};
use crate::flags::*;
use crate::{Menu, MenuItem, Point, Rect};

/// The Latin-1 multiplication sign.
const CHECK_MARK: &[u8] = b"\xD7";
/// The Latin-1 closing guillemet.
const SUB_MENU_MARK: &[u8] = b"\xBB";

pub(super) fn draw(frame: &mut FrameBuffer, menus: &[Menu], offset: Point) {
    for menu in menus {
        let title = menu.title_box(offset);
        if menu.flags & MIDRAWN != 0 {
            frame.fill(title, ACTIVE);
            draw_items(frame, &menu.items, menu.items_origin(offset), menu.is_enabled());
        }
        label(frame, title, 8, &menu.title, if menu.is_enabled() { INK } else { SHADOW });
    }
}

/// Draws a panel of items, and then its open sub-menu, if there is one.
fn draw_items(frame: &mut FrameBuffer, items: &[MenuItem], origin: Point, enabled: bool) {
    let Some(panel) = items.iter().map(|item| item.rect.moved(origin).inset(-1)).reduce(Rect::union) else { return };
    frame.fill(panel, SHINE);
    frame.bevel(panel, INK, INK);
    for item in items {
        let rect = item.rect.moved(origin);
        let colour = if enabled && item.is_enabled() { INK } else { SHADOW };
        if item.flags & HIGHITEM != 0 {
            frame.fill(rect, ACTIVE);
        }
        if item.flags & ITEMTEXT == 0 {
            frame.fill(Rect { top: rect.centre().y, height: 1, ..rect }, SHADOW);
        }
        if item.flags & CHECKED != 0 {
            label(frame, rect, 4, CHECK_MARK, colour);
        }
        label(frame, rect, 14, &item.label, colour);
        if !item.sub_items.is_empty() {
            label(frame, rect, rect.width - 10, SUB_MENU_MARK, colour);
        } else if item.flags & COMMSEQ != 0 {
            label(frame, rect, rect.width - 22, &[b'A', b'-', item.command], colour);
        }
    }
    if let Some(item) = items.iter().find(|item| item.flags & ISDRAWN != 0) {
        draw_items(frame, &item.sub_items, origin + item.rect.origin(), enabled && item.is_enabled());
    }
}
