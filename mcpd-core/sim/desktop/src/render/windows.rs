//! Draws a window and its gadgets.

use super::font::{self, text_width};
use super::frame::{FrameBuffer, label};
use super::theme::{ACTIVE, FACE, INACTIVE, INK, SHADOW, SHINE};
use crate::effects::Animation;
use crate::flags::*;
use crate::{Gadget, Point, Rect, Window};

const TEXT_MARGIN: Point = Point::new(10, 8);

pub(super) fn draw(frame: &mut FrameBuffer, window: &Window) {
    draw_border(frame, window);
    draw_interior(frame, window);
}

fn draw_border(frame: &mut FrameBuffer, window: &Window) {
    let border = if window.is_active() { ACTIVE } else { INACTIVE };
    frame.clip = window.rect;
    frame.fill(window.rect, border);
    label(frame, Rect { height: window.borders.top, ..window.rect }, 26, &window.title, INK);
    for gadget in &window.gadgets {
        if let Some(kind) = gadget.system_kind().filter(|kind| *kind != GTYP_WDRAGGING) {
            let rect = window.gadget_box(gadget);
            frame.fill(rect, if gadget.is_selected() { SHADOW } else { border });
            frame.bevel(rect, SHINE, INK);
            draw_symbol(frame, kind, rect.centre());
        }
    }
    frame.bevel(window.rect, SHINE, INK);
}

fn draw_interior(frame: &mut FrameBuffer, window: &Window) {
    let interior = window.interior();
    frame.bevel(interior.inset(-1), INK, SHINE);
    frame.clip = interior;
    frame.fill(interior, FACE);
    frame.text(interior.origin() + TEXT_MARGIN, &window.body, INK);
    draw_gadgets(frame, window, &window.gadgets);
    draw_gadgets(frame, window, &window.painted_gadgets);
    if let Some(animation) = window.animation {
        draw_animation(frame, animation, window.drawing_area().origin());
    }
    if let (Some(requester), Some(rect)) = (&window.requester, window.requester_box()) {
        frame.fill(rect, INACTIVE);
        frame.bevel(rect, SHINE, INK);
        frame.text(rect.origin() + TEXT_MARGIN, &requester.text, INK);
        draw_gadgets(frame, window, &requester.gadgets);
    }
}

/// Draws the symbol of a border gadget.
fn draw_symbol(frame: &mut FrameBuffer, kind: u16, centre: Point) {
    let boxes: &[Rect] = match kind {
        GTYP_CLOSE => &[Rect::new(-3, -3, 6, 6)],
        GTYP_WDEPTH => &[Rect::new(-6, -5, 9, 7), Rect::new(-3, -2, 9, 7)],
        GTYP_WZOOM => &[Rect::new(-6, -5, 12, 10), Rect::new(-6, -5, 6, 5)],
        _ => &[Rect::new(-1, -1, 6, 5)],
    };
    for rect in boxes {
        frame.fill(rect.moved(centre), SHINE);
        frame.bevel(rect.moved(centre), INK, INK);
    }
}

fn draw_gadgets(frame: &mut FrameBuffer, window: &Window, gadgets: &[Gadget]) {
    // Backwards, since the first of two that overlap is the one that a click hits.
    for gadget in gadgets.iter().rev().filter(|gadget| gadget.class.is_none() && !gadget.is_hidden()) {
        let rect = window.gadget_box(gadget);
        let ink = if gadget.is_disabled() { SHADOW } else { INK };
        let label_beside = gadget.kind() != GTYP_BOOLGADGET;
        if label_beside {
            label(frame, rect, -text_width(&gadget.label) - 6, &gadget.label, ink);
        }
        let outer_clip = frame.clip;
        frame.clip = outer_clip.intersection(rect);
        match (gadget.colour, gadget.kind()) {
            (Some(colour), _) => frame.fill(rect, colour),
            (_, GTYP_STRGADGET) => draw_string(frame, gadget, rect),
            (_, GTYP_PROPGADGET) => draw_prop(frame, gadget, rect),
            _ => {
                let (face, light, dark) = if gadget.is_selected() { (ACTIVE, INK, SHINE) } else { (FACE, SHINE, INK) };
                frame.fill(rect, face);
                frame.bevel(rect, light, dark);
                label(frame, rect, (rect.width - text_width(&gadget.label)) / 2, &gadget.label, ink);
            }
        }
        frame.clip = outer_clip;
    }
}

fn draw_string(frame: &mut FrameBuffer, gadget: &Gadget, rect: Rect) {
    frame.fill(rect, SHINE);
    let first_visible = gadget.cursor.saturating_sub(((rect.width - 12) / font::WIDTH).max(0) as usize);
    if gadget.is_selected() {
        let left = rect.left + 4 + text_width(&gadget.text[first_visible..gadget.cursor]);
        frame.fill(Rect::new(left, rect.top + 3, font::WIDTH, rect.height - 6), ACTIVE);
    }
    label(frame, rect, 4, &gadget.text[first_visible..], INK);
    frame.bevel(rect, INK, SHADOW);
}

fn draw_prop(frame: &mut FrameBuffer, gadget: &Gadget, rect: Rect) {
    const KNOB_WIDTH: i32 = 12;
    let knob_offset = i64::from(rect.width - KNOB_WIDTH) * i64::from(gadget.pot) / i64::from(u16::MAX);
    frame.fill(rect, SHADOW);
    frame.fill(Rect { left: rect.left + knob_offset as i32, width: KNOB_WIDTH, ..rect }, ACTIVE);
    frame.bevel(rect, INK, SHINE);
}

/// Shows the bits of the step's number as stripes, so that two steps differ even with two pens.
fn draw_animation(frame: &mut FrameBuffer, Animation { region, step, .. }: Animation, origin: Point) {
    let (rect, outer_clip) = (region.moved(origin), frame.clip);
    frame.clip = outer_clip.intersection(rect);
    for x in 0..rect.width {
        let colour = if (step + 1) >> (x % 16) & 1 == 1 { INK } else { ACTIVE };
        frame.fill(Rect { left: rect.left + x, width: 1, ..rect }, colour);
    }
    frame.clip = outer_clip;
}
