//! The keyboard and the mouse.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::Inline;
use crate::{named, record};

named! {
    /// Which key makes which character.
    pub enum Keymap {
        /// The Amiga's own setting.
        SYSTEM = 0 "system",
        /// The keys of a US keyboard, whatever the Amiga makes of them.
        US = 1 "us",
    }

    /// A mouse button.
    pub enum Button {
        /// It selects.
        LEFT = 0 "left",
        /// It opens menus.
        RIGHT = 1 "right",
        /// The third.
        MIDDLE = 2 "middle",
    }

    /// How the pointer gets to a point.
    pub enum AbsoluteMode {
        /// By an event that names the point, read back, and corrected by distances.
        DELTA = 0 "delta",
        /// By one event that names the point.
        RAW = 1 "raw",
    }

    /// Where the wheel turns.
    pub enum Direction {
        /// Towards the user.
        DOWN = 0 "down",
        /// Away.
        UP = 1 "up",
        /// Sideways.
        LEFT = 2 "left",
        /// Sideways.
        RIGHT = 3 "right",
    }

    /// Which events stand for the wheel.
    pub enum WheelStyle {
        /// AmigaOS 4's.
        NATIVE = 0 "native",
        /// The raw keys of older systems, which do nothing on AmigaOS 4.
        NEWMOUSE = 1 "newmouse",
    }
}

record! {
    /// Asks for [`State`].
    pub struct GetState {}

    /// Where input would go.
    pub struct State {
        /// Whether the gate is open.
        enabled: bool,
        /// The pointer on the front screen.
        pointer_x: Option<i32>,
        /// The pointer on the front screen.
        pointer_y: Option<i32>,
        /// The front screen's title.
        frontmost_screen: Option<String>,
        /// The active screen's title.
        active_screen: Option<String>,
        /// The title of the window that gets the keys.
        active_window: Option<String>,
        /// Its left edge.
        active_window_left: Option<i32>,
        /// Its top edge.
        active_window_top: Option<i32>,
        /// Its width.
        active_window_width: Option<i32>,
        /// Its height.
        active_window_height: Option<i32>,
        /// The front screen's width.
        screen_width: Option<i32>,
        /// The front screen's height.
        screen_height: Option<i32>,
    }

    /// What every reply about input says.
    pub struct Sent {
        /// The method.
        op: String,
        /// How many events were sent.
        events: u32,
        /// How long that took.
        duration_ms: u64,
        /// For older clients. This daemon refuses beforehand what it would not finish.
        truncated: bool = false,
    }

    /// Types text.
    pub struct Type {
        /// Up to 512 characters of the Amiga's character set. A line end is the Return key.
        text: String,
        /// system types what the text says under the Amiga's keymap; us presses the keys of a US keyboard.
        keymap: Keymap = Keymap::SYSTEM,
        /// The pause after each event, up to 1000. Without it, 25.
        delay_ms: Option<u32> = None,
        /// Leave out characters that the keymap lacks. Without it they refuse the whole call.
        skip_unmapped: bool = false,
        /// Refuse unless this window is the active one: its reference or its whole title.
        window: Option<String> = None,
    }

    /// Text that was typed.
    pub struct Typed {
        /// The events.
        sent: Inline<Sent>,
        /// Characters in the text.
        text_len: u32,
        /// How many were typed.
        chars_mapped: u32,
        /// Those left out, as U+XXXX.
        unmapped: Vec<String>,
        /// keymap.library or us-fallback.
        keymap: String,
        /// The SHA-256 of the text in UTF-8.
        text_sha256: String,
    }

    /// Presses a key.
    pub struct Key {
        /// Up to 8 keys, all but the last being modifiers: shift, ctrl, alt, lamiga, ramiga, return, esc, tab, space,
        /// backspace, del, help, up, down, left, right, home, end, pageup, pagedown, f1 to f12, kp0, or a character.
        keys: Option<Vec<String>> = None,
        /// The same in one text, such as ramiga+q.
        chord: Option<String> = None,
        /// The pause after each event, up to 1000. Without it, 15.
        delay_ms: Option<u32> = None,
        /// Must be true for ctrl with both Amiga keys or both Alt keys, which restart the machine.
        confirm_reset: bool = false,
        /// Refuse unless this window is the active one: its reference or its whole title.
        window: Option<String> = None,
    }

    /// Keys that were pressed.
    pub struct Pressed {
        /// The events.
        sent: Inline<Sent>,
        /// The keys.
        keys: Vec<String>,
    }

    /// Moves the pointer.
    pub struct MouseMove {
        /// With y, a point on the front screen.
        x: Option<i32> = None,
        /// With x, a point on the front screen.
        y: Option<i32> = None,
        /// Or a distance to the right, within 4096.
        dx: Option<i32> = None,
        /// Or a distance down, within 4096.
        dy: Option<i32> = None,
        /// delta sends distances and corrects them; raw sends the point, on a public screen.
        absolute_mode: AbsoluteMode = AbsoluteMode::DELTA,
        /// In how many steps, up to 64.
        steps: u32 = 1,
        /// The pause after each event, up to 1000. Without it, 10.
        delay_ms: Option<u32> = None,
    }

    /// Clicks.
    pub struct Click {
        /// Which button.
        button: Button = Button::LEFT,
        /// How often, up to 8.
        count: u32 = 1,
        /// With y, a point on the front screen or in `window`. With no place at all, the click is at the pointer.
        x: Option<i32> = None,
        /// With x, a point on the front screen or in `window`.
        y: Option<i32> = None,
        /// The pause after each event, up to 1000. Without it, 50.
        delay_ms: Option<u32> = None,
        /// A gadget's reference from wb_snapshot. A window's means its drag bar, which makes it active.
        r#ref: Option<String> = None,
        /// A gadget's label, or the kind of a border gadget, such as close.
        label: Option<String> = None,
        /// The window of `label` or of x and y: its reference or its whole title.
        window: Option<String> = None,
        /// The scale of the screenshot in which x and y were measured.
        scale: u32 = 1,
        /// With top, that screenshot's left. Then x and y count from there, and `window` only says where the click
        /// has to land.
        left: Option<i32> = None,
        /// With left, that screenshot's top.
        top: Option<i32> = None,
    }

    /// Drags.
    pub struct Drag {
        /// The start, on the front screen.
        from_x: i32,
        /// The start.
        from_y: i32,
        /// The end.
        to_x: i32,
        /// The end.
        to_y: i32,
        /// Which button.
        button: Button = Button::LEFT,
        /// In how many steps, up to 64.
        steps: u32 = 16,
        /// The pause after each event, up to 1000. Without it, 10.
        delay_ms: Option<u32> = None,
    }

    /// Turns the wheel.
    pub struct Scroll {
        /// How many notches, up to 32.
        clicks: u32 = 1,
        /// Which way.
        direction: Direction = Direction::DOWN,
        /// The pause after each event, up to 1000. Without it, 10.
        delay_ms: Option<u32> = None,
        /// newmouse answers not_capable, since AmigaOS 4 ignores it.
        style: WheelStyle = WheelStyle::NATIVE,
    }

    /// What the mouse did.
    pub struct Pointed {
        /// The events.
        sent: Inline<Sent>,
        /// absolute, relative, click, drag or scroll.
        mode: String,
        /// The button.
        button: Option<Button>,
        /// How often it was clicked.
        count: Option<u32>,
        /// Where the wheel turned.
        direction: Option<Direction>,
        /// By how many notches.
        clicks: Option<u32>,
        /// Where the pointer is now.
        x: Option<i32>,
        /// Where the pointer is now.
        y: Option<i32>,
    }

    /// Picks a menu item.
    pub struct Menu {
        /// Its reference from wb_snapshot, its labels as in Project/Open, or its own label if that is unique.
        item: String,
        /// The window whose menu it is: its reference or its whole title. Without it, the active one.
        window: Option<String> = None,
        /// The pause after each event, up to 1000. Without it, 50.
        delay_ms: Option<u32> = None,
    }

    /// An item that was picked.
    pub struct Picked {
        /// The events.
        sent: Inline<Sent>,
        /// Its labels.
        item: String,
        /// Its window's title.
        window: String,
        /// Whether the mouse failed, and its shortcut was pressed instead.
        by_shortcut: bool = false,
    }
}

/// Splits a chord such as `ctrl+c` into its key names. The last key may itself be a plus sign, as in `ctrl++`.
pub fn split_chord(chord: &str) -> Vec<String> {
    let chord = chord.trim();
    let split = |names: &str| -> Vec<String> { names.split_terminator('+').map(|name| name.trim().into()).collect() };
    match chord.strip_suffix('+').map(str::trim_end) {
        Some(modifiers) if modifiers.is_empty() || modifiers.ends_with('+') => {
            let mut names = split(modifiers);
            names.push("+".into());
            names
        }
        _ => split(chord),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plus_sign_can_end_a_chord() {
        assert_eq!(split_chord(" ramiga + Q "), ["ramiga", "Q"]);
        assert_eq!(split_chord("ctrl++"), ["ctrl", "+"]);
        assert_eq!(split_chord("+"), ["+"]);
    }
}
