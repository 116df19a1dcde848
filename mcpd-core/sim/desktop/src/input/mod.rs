//! Input events, and the state of the keyboard and mouse that they drive.

mod gadgets;
mod keys;
mod menus;
mod mouse;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::config::DesktopConfig;
use crate::flags::*;
use crate::menu::MenuPath;
use crate::{DesktopModel, Id, MenuBehaviour, Point, Rect, Screen, Stroke};

/// An event as it is passed to input.device with `IND_WRITEEVENT` or `IND_ADDEVENT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputEvent {
    /// The event's class, with the fields of that class.
    pub action: InputAction,
    /// `ie_Qualifier`: all the modifiers and buttons that are held.
    pub qualifier: u16,
    /// `ie_TimeStamp`. It is used only to detect double clicks.
    pub stamp: Duration,
}

/// The classes of event that the desktop understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputAction {
    /// `IECLASS_RAWKEY`.
    Key {
        /// The key's position, plus `IECODE_UP_PREFIX` for a release.
        code: u16,
        /// `ie_prev1Down` and `ie_prev2Down`.
        previous: [Stroke; 2],
    },
    /// `IECLASS_RAWMOUSE`.
    Mouse {
        /// `IECODE_NOBUTTON`, or a button plus `IECODE_UP_PREFIX` for a release.
        code: u16,
        /// The distance moved. Without `IEQUALIFIER_RELATIVEMOUSE` it is a position on the display.
        by: Point,
    },
    /// `IECLASS_NEWPOINTERPOS` with `IESUBCLASS_PIXEL`.
    PointerTo {
        /// The screen that the position is on.
        screen: Id,
        /// The position.
        to: Point,
    },
    /// `IECLASS_MOUSEWHEEL`: notches to the right and down.
    Wheel(Point),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MouseButton {
    Left,
    Right,
    Middle,
}

impl MouseButton {
    fn name(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
            Self::Middle => "middle",
        }
    }
}

#[derive(Clone, Copy)]
struct ButtonPress {
    button: MouseButton,
    position: Point,
    stamp: Duration,
}

/// The drag or menu operation that has captured the mouse.
#[derive(Clone, Copy)]
enum MouseCapture {
    /// A gadget is held. `from` is where it was pressed, and `original_box` is where its window was then.
    Gadget { window: Id, gadget: Id, from: Point, original_box: Rect },
    /// The menus are open, with `path` highlighted.
    Menus { window: Id, path: MenuPath },
}

/// The state of the keyboard and the mouse, and their preferences.
#[derive(Default)]
pub(crate) struct InputState {
    /// The pointer's position on the display.
    pointer: Point,
    acceleration_percent: u16,
    speed_percent: u16,
    ignores_absolute_moves: bool,
    menu_style: MenuBehaviour,
    /// When the panel of the menu or item under the pointer opens.
    panel_opens_at: Duration,
    /// Where a pop-up menu was opened.
    pop_up_origin: Point,
    /// What programs get from `PeekQualifier`.
    device_qualifier: u16,
    /// The longest time between the two presses of a double click.
    double_click: Duration,
    /// The raw codes of the keys that are held.
    keys: BTreeSet<u8>,
    buttons: BTreeSet<MouseButton>,
    /// The press that the next one may turn into a double click.
    last_press: Option<ButtonPress>,
    capture: Option<MouseCapture>,
    /// The window and the string gadget that receive key presses.
    typing: Option<(Id, Id)>,
}

impl InputState {
    pub fn new(config: &DesktopConfig) -> Self {
        Self {
            acceleration_percent: config.acceleration_percent.unwrap_or(100),
            speed_percent: config.speed_percent.unwrap_or(100),
            ignores_absolute_moves: config.ignores_absolute_moves,
            menu_style: config.menus,
            double_click: Duration::from_millis(config.double_click_ms.unwrap_or(500).into()),
            ..Self::default()
        }
    }
}

impl DesktopModel {
    /// Handles one event, at the time that [`Self::advance`] was last given.
    pub fn input(&mut self, event: InputEvent) {
        match event.action {
            InputAction::Key { code, previous } => self.key(code, event.qualifier, previous),
            InputAction::Mouse { code, by } => {
                let relative = event.qualifier & IEQUALIFIER_RELATIVEMOUSE != 0;
                let to = if relative { self.input.pointer + self.accelerated(by) } else { by };
                self.move_pointer(to, event.qualifier);
                self.button(code, event);
            }
            InputAction::PointerTo { screen, to } => {
                if !self.input.ignores_absolute_moves
                    && let Some(screen) = self.screen(screen)
                {
                    self.move_pointer(screen.rect.origin() + to, event.qualifier);
                }
            }
            InputAction::Wheel(Point { x, y }) => {
                self.log.write(json!({"event": "wheel", "window": self.active_title(), "x": x, "y": y}));
            }
        }
    }

    /// Records the qualifiers that input.device itself considers held. They appear only in the log.
    pub fn set_device_qualifier(&mut self, qualifier: u16) {
        self.input.device_qualifier = qualifier;
    }

    /// The pointer's position relative to a screen: `Screen.MouseX` and `MouseY`.
    pub fn pointer_on(&self, screen: &Screen) -> Point {
        self.input.pointer - screen.rect.origin()
    }

    /// The raw codes of the keys that are down.
    pub fn keys_held(&self) -> Vec<u8> {
        self.input.keys.iter().copied().collect()
    }

    /// Which of `left`, `right` and `middle` are down.
    pub fn buttons_held(&self) -> Vec<&'static str> {
        self.input.buttons.iter().map(|button| button.name()).collect()
    }

    /// The menu preferences, as `GetGUIAttrsA` reports them.
    pub fn menu_style(&self) -> MenuBehaviour {
        self.input.menu_style
    }

    /// Cancels any drag, open menu or typing in a window.
    pub(crate) fn cancel_input_in(&mut self, id: Id) {
        if let Some(MouseCapture::Gadget { window, .. } | MouseCapture::Menus { window, .. }) = self.input.capture
            && window == id
        {
            self.cancel_capture();
        }
        if self.input.typing.is_some_and(|(window, _)| window == id) {
            self.stop_typing();
        }
    }

    fn cancel_capture(&mut self) {
        match self.input.capture.take() {
            Some(MouseCapture::Gadget { window, gadget, original_box, .. }) => {
                self.cancel_gadget(window, gadget, original_box)
            }
            Some(MouseCapture::Menus { window, .. }) => self.show_menus(window, None),
            None => {}
        }
    }

    fn active_title(&self) -> Option<String> {
        self.title_of(self.active_window()?.id)
    }

    /// Logs `entry`, adding the keys and buttons that are held.
    fn log_with_held(&self, mut entry: Value) {
        entry["keys_held"] = json!(self.keys_held());
        entry["device_qualifier"] = self.input.device_qualifier.into();
        entry["buttons_held"] = json!(self.buttons_held());
        self.log.write(entry);
    }
}
