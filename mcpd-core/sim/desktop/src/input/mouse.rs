//! Moves of the pointer, and presses and releases of the mouse buttons.

use serde_json::{Value, json};

use super::{ButtonPress, InputEvent, MouseButton, MouseCapture};
use crate::flags::*;
use crate::{DesktopModel, Id, Point, Rect, Screen};

/// A move of this many pixels or fewer is never accelerated.
const ACCELERATION_THRESHOLD: i64 = 4;
/// How many pixels apart the two presses of a double click may be, on each axis.
const DOUBLE_CLICK_DISTANCE: i32 = 4;

impl DesktopModel {
    /// Applies the acceleration and speed preferences to a relative move.
    pub(super) fn accelerated(&self, by: Point) -> Point {
        let accelerate = |distance: i32| {
            let slow = i64::from(distance).clamp(-ACCELERATION_THRESHOLD, ACCELERATION_THRESHOLD);
            let fast = (i64::from(distance) - slow) * i64::from(self.input.acceleration_percent) / 100;
            ((slow + fast) * i64::from(self.input.speed_percent) / 100).clamp(i32::MIN.into(), i32::MAX.into()) as i32
        };
        Point::new(accelerate(by.x), accelerate(by.y))
    }

    /// Puts the pointer at `to`, limited to the front screen and to what that leaves uncovered above it and to its
    /// left.
    pub(crate) fn place_pointer(&mut self, to: Point) {
        let corner = Rect::new(0, 0, 1, 1);
        let reachable = self.screens.first().map_or(corner, |front| front.rect.union(corner));
        self.input.pointer = reachable.nearest_point(to);
    }

    /// Moves the pointer. That closes a screen blanker, and continues a drag or a menu operation.
    pub(super) fn move_pointer(&mut self, to: Point, qualifier: u16) {
        let before = self.input.pointer;
        self.place_pointer(to);
        if self.input.pointer == before {
            return;
        }

        if self.screens.first().is_some_and(|front| front.is_blanker) {
            // This call only invalidates the cached frames.
            self.screens_mut();
            self.screens.remove(0);
        }

        let is_sticky = self.input.menu_style.sticky;
        match self.input.capture {
            Some(MouseCapture::Gadget { window, gadget, from, original_box })
                if qualifier & IEQUALIFIER_LEFTBUTTON != 0 =>
            {
                self.drag_gadget(window, gadget, self.input.pointer - from, original_box);
            }
            Some(MouseCapture::Menus { window, path }) if is_sticky || qualifier & IEQUALIFIER_RBUTTON != 0 => {
                self.track_menus(window, path)
            }
            // The move's qualifier shows that the button is no longer held.
            _ => self.cancel_capture(),
        }
    }

    /// Handles the button code of a mouse event, if it has one.
    pub(super) fn button(&mut self, code: u16, event: InputEvent) {
        let button = match code & !IECODE_UP_PREFIX {
            IECODE_LBUTTON => MouseButton::Left,
            IECODE_RBUTTON => MouseButton::Right,
            IECODE_MBUTTON => MouseButton::Middle,
            _ => return,
        };
        if code & IECODE_UP_PREFIX == 0 { self.press(button, event) } else { self.release(button, event) }
    }

    fn press(&mut self, button: MouseButton, event: InputEvent) {
        self.input.buttons.insert(button);
        self.log_with_held(self.button_entry("button_down", button, event));
        self.detect_double_click(button, event);
        match (button, self.input.capture) {
            (MouseButton::Left, None) => self.activate_under_pointer(),
            (MouseButton::Right, None) => self.open_menus(),
            (MouseButton::Right, Some(_)) => self.cancel_capture(),
            _ => {}
        }
    }

    /// Logs a double click if this press completes one, and otherwise remembers the press.
    fn detect_double_click(&mut self, button: MouseButton, event: InputEvent) {
        let position = self.input.pointer;
        let nearby = Rect::new(position.x, position.y, 1, 1).inset(-DOUBLE_CLICK_DISTANCE);
        if let Some(last) = self.input.last_press
            && last.button == button
            && nearby.contains(last.position)
            && last.stamp.abs_diff(event.stamp) <= self.input.double_click
        {
            self.input.last_press = None;
            self.log.write(self.button_entry("double_click", button, event));
        } else {
            self.input.last_press = Some(ButtonPress { button, position, stamp: event.stamp });
        }
    }

    fn release(&mut self, button: MouseButton, event: InputEvent) {
        self.input.buttons.remove(&button);
        self.log_with_held(self.button_entry("button_up", button, event));
        match (button, self.input.capture) {
            (MouseButton::Left, Some(MouseCapture::Gadget { window, gadget, original_box, .. })) => {
                self.input.capture = None;
                self.release_gadget(window, gadget, original_box);
            }
            (MouseButton::Right, Some(MouseCapture::Menus { window, path })) if !self.input.menu_style.sticky => {
                self.cancel_capture();
                self.pick(window, path, "mouse");
            }
            _ => {}
        }
    }

    /// Activates the window under the pointer, and presses the gadget there.
    fn activate_under_pointer(&mut self) {
        self.stop_typing();
        let Some(window) = self.window_under_pointer() else { return };
        self.activate(Some(window));
        self.press_gadget(window);
    }

    fn screen_under_pointer(&self) -> Option<&Screen> {
        self.screens.iter().find(|screen| screen.rect.contains(self.input.pointer))
    }

    fn window_under_pointer(&self) -> Option<Id> {
        let screen = self.screen_under_pointer()?;
        screen.window_at(self.pointer_on(screen)).map(|window| window.id)
    }

    /// The pointer's position relative to the screen that a window is on.
    pub(super) fn pointer_for(&self, window: Id) -> Point {
        self.screen_of(window).map_or(self.input.pointer, |screen| self.pointer_on(screen))
    }

    /// The log entry for a button event.
    fn button_entry(&self, name: &str, button: MouseButton, event: InputEvent) -> Value {
        let Point { x, y } = self.screen_under_pointer().map_or(self.input.pointer, |screen| self.pointer_on(screen));
        let window = self.window_under_pointer().and_then(|window| self.title_of(window));
        json!({"event": name, "button": button.name(), "x": x, "y": y, "window": window, "qualifier": event.qualifier})
    }
}
