//! What pressing, dragging and releasing does to each kind of gadget.

use amiga_model::from_latin1;
use serde_json::json;

use super::MouseCapture;
use crate::flags::*;
use crate::{DesktopModel, Gadget, Id, Point, Rect, Window, WindowKind};

impl DesktopModel {
    /// Handles a press of the left button in the window `id`: starts typing into, or dragging, the gadget under the
    /// pointer.
    pub(super) fn press_gadget(&mut self, id: Id) {
        let point = self.pointer_for(id);
        let Some(window) = self.window(id) else { return };
        let is_layout = |gadget: &Gadget| gadget.class.is_some() && gadget.system_kind().is_none();
        let Some(hit) = window.gadget_at(point).filter(|hit| !hit.is_disabled() && !is_layout(hit)) else { return };
        let gadget = hit.id;
        let original_box = window.rect;
        if hit.kind() == GTYP_STRGADGET {
            self.start_typing(id, gadget);
        } else {
            self.input.capture =
                Some(MouseCapture::Gadget { window: id, gadget, from: self.input.pointer, original_box });
            self.drag_gadget(id, gadget, Point::default(), original_box);
        }
    }

    /// Handles a move while a gadget of the window `id` is held. `by` is the distance since the press, and
    /// `original_box` is where the window was then.
    pub(super) fn drag_gadget(&mut self, id: Id, gadget: Id, by: Point, original_box: Rect) {
        let point = self.pointer_for(id);
        let (Some(screen), Some((held, gadget_box))) = (self.screen_of(id), self.find_gadget(id, gadget)) else {
            return;
        };
        let screen = screen.area();
        match held.system_kind() {
            Some(GTYP_WDRAGGING | GTYP_SIZING) if by == Point::default() => self.place_window(id, original_box),
            Some(GTYP_WDRAGGING) => {
                // Where the top left corner can be without the window leaving the screen.
                let corners =
                    Rect::new(0, 0, screen.width - original_box.width + 1, screen.height - original_box.height + 1);
                self.place_window(
                    id,
                    original_box.moved(corners.nearest_point(original_box.origin() + by) - original_box.origin()),
                );
            }
            Some(GTYP_SIZING) => {
                let width = (original_box.width + by.x).min(screen.width - original_box.left).max(Window::MIN_SIZE.x);
                let height = (original_box.height + by.y).min(screen.height - original_box.top).max(Window::MIN_SIZE.y);
                self.place_window(id, Rect { width, height, ..original_box });
            }
            _ => match self.gadget_mut(id, gadget) {
                Some(prop) if prop.kind() == GTYP_PROPGADGET => {
                    let offset = i64::from(gadget_box.nearest_point(point).x - gadget_box.left);
                    prop.pot = (offset * i64::from(u16::MAX) / i64::from(gadget_box.width - 1).max(1)) as u16;
                }
                Some(button) if !button.is_toggle() => button.select(gadget_box.contains(point)),
                _ => {}
            },
        }
    }

    /// Abandons a press or a drag, and puts the window back where it was.
    pub(super) fn cancel_gadget(&mut self, window: Id, gadget: Id, original_box: Rect) {
        self.place_window(window, original_box);
        self.deselect_button(window, gadget);
    }

    /// Handles the release of the left button while a gadget is held.
    pub(super) fn release_gadget(&mut self, window: Id, gadget: Id, original_box: Rect) {
        self.deselect_button(window, gadget);
        let Some((held, gadget_box)) = self.find_gadget(window, gadget) else { return };
        match held.system_kind() {
            Some(GTYP_WDRAGGING | GTYP_SIZING) => self.log_new_box(window, original_box),
            // A release outside the gadget does nothing, unless it is a slider.
            _ if held.kind() != GTYP_PROPGADGET && !gadget_box.contains(self.pointer_for(window)) => {}
            Some(GTYP_CLOSE) => self.close_window(window),
            Some(GTYP_WDEPTH) => self.change_depth(window),
            Some(_) => self.zoom(window, original_box),
            None => self.gadget_up(window, gadget),
        }
    }

    /// Handles `IDCMP_GADGETUP` for a gadget of the window `id`: logs it, closes a requester that it ends, and starts
    /// its effects.
    pub(super) fn gadget_up(&mut self, id: Id, gadget: Id) {
        let mut entry = json!({"event": "gadget_up", "window": self.title_of(id)});
        let Some(gadget) = self.gadget_mut(id, gadget) else { return };
        entry["label"] = from_latin1(&gadget.label).into();
        entry["id"] = gadget.gadget_id.into();
        match gadget.kind() {
            GTYP_STRGADGET => entry["text"] = from_latin1(&gadget.text).into(),
            GTYP_PROPGADGET => entry["pot"] = gadget.pot.into(),
            _ if gadget.is_toggle() => {
                gadget.select(!gadget.is_selected());
                entry["selected"] = gadget.is_selected().into();
            }
            _ => {}
        }

        let is_button = gadget.kind() == GTYP_BOOLGADGET && !gadget.is_toggle();
        let ends_requester = gadget.activation & GACT_ENDGADGET != 0;
        let effects = gadget.effects.clone();
        self.log.write(entry);

        match self.window_mut(id) {
            Some(window) if ends_requester => {
                window.requester = None;
                window.set_flag(WFLG_INREQUEST, false);
            }
            Some(window) if window.kind == WindowKind::Requester && is_button => self.close_window(id),
            _ => {}
        }
        self.start_effects(id, effects);
    }

    /// A gadget of a window, and its box on the screen.
    fn find_gadget(&self, window: Id, id: Id) -> Option<(&Gadget, Rect)> {
        let window = self.window(window)?;
        window.all_gadgets().find(|gadget| gadget.id == id).map(|gadget| (gadget, window.gadget_box(gadget)))
    }

    /// Draws a gadget as no longer pressed. A toggle keeps its state.
    fn deselect_button(&mut self, window: Id, gadget: Id) {
        if let Some(gadget) = self.gadget_mut(window, gadget).filter(|gadget| !gadget.is_toggle()) {
            gadget.select(false);
        }
    }

    fn place_window(&mut self, id: Id, rect: Rect) {
        if let Some(window) = self.window_mut(id) {
            window.rect = rect;
        }
    }

    fn zoom(&mut self, id: Id, original_box: Rect) {
        if let Some(window) = self.window_mut(id) {
            std::mem::swap(&mut window.rect, &mut window.zoom_box);
            window.flags ^= WFLG_ZOOMED;
        }
        self.log_new_box(id, original_box);
    }

    /// Handles the depth gadget: a window that is partly covered comes to the front, and any other goes to the back.
    fn change_depth(&mut self, id: Id) {
        let mut is_covered = false;
        for screen in self.screens_mut() {
            let Some(index) = screen.windows.iter().position(|window| window.id == id) else { continue };
            let window = screen.windows.remove(index);
            let mut overlaps = screen.windows[..index].iter().map(|other| other.rect.intersection(window.rect));
            is_covered = overlaps.any(|overlap| overlap.width > 0 && overlap.height > 0);
            screen.windows.insert(if is_covered { 0 } else { screen.windows.len() }, window);
            break;
        }
        let event = if is_covered { "window_to_front" } else { "window_to_back" };
        self.log.write(json!({"event": event, "window": self.title_of(id)}));
    }

    /// Logs that the window has moved or changed size, if it has.
    fn log_new_box(&self, id: Id, original_box: Rect) {
        let Some(now) = self.window(id).map(|window| window.rect).filter(|now| *now != original_box) else { return };
        let event = if (now.width, now.height) == (original_box.width, original_box.height) {
            "window_moved"
        } else {
            "window_sized"
        };
        let numbers = [now.left, now.top, now.width, now.height];
        self.log.write(json!({"event": event, "window": self.title_of(id), "box": numbers}));
    }
}
