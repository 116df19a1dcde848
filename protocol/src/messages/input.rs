//! The `input` messages: typing, pressing keys, using the mouse and picking menu items.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::Inline;
use crate::{named, record};

named! {
    /// The keymap that turns characters into key presses.
    pub enum Keymap {
        /// The Amiga's own setting.
        SYSTEM = 0 "system",
        /// The keys of a US keyboard, whatever keymap the Amiga uses.
        US = 1 "us",
    }

    /// A mouse button.
    pub enum Button {
        /// The select button.
        LEFT = 0 "left",
        /// The menu button.
        RIGHT = 1 "right",
        /// The middle button.
        MIDDLE = 2 "middle",
    }

    /// How the pointer is moved to an absolute position.
    pub enum AbsoluteMode {
        /// Send the position, read back where the pointer went, and correct that with relative moves.
        DELTA = 0 "delta",
        /// Send only one event with the position.
        RAW = 1 "raw",
    }

    /// The direction in which the wheel turns.
    pub enum Direction {
        /// Towards the user.
        DOWN = 0 "down",
        /// Away from the user.
        UP = 1 "up",
        /// To the left.
        LEFT = 2 "left",
        /// To the right.
        RIGHT = 3 "right",
    }

    /// The kind of events that are sent for the wheel.
    pub enum WheelStyle {
        /// AmigaOS 4's own wheel events.
        NATIVE = 0 "native",
        /// The raw keys of older systems, which do nothing on AmigaOS 4.
        NEWMOUSE = 1 "newmouse",
    }
}

record! {
    /// Asks for [`State`].
    pub struct GetState {}

    /// The state of the pointer, and of the window that would get input.
    pub struct State {
        /// Whether the input gate is open, which allows input to be sent.
        enabled: bool,
        /// The pointer's x on the front screen.
        pointer_x: Option<i32>,
        /// The pointer's y on the front screen.
        pointer_y: Option<i32>,
        /// The front screen's title.
        frontmost_screen: Option<String>,
        /// The active screen's title.
        active_screen: Option<String>,
        /// The title of the active window, which gets the keys.
        active_window: Option<String>,
        /// The active window's left edge.
        active_window_left: Option<i32>,
        /// The active window's top edge.
        active_window_top: Option<i32>,
        /// The active window's width.
        active_window_width: Option<i32>,
        /// The active window's height.
        active_window_height: Option<i32>,
        /// The front screen's width.
        screen_width: Option<i32>,
        /// The front screen's height.
        screen_height: Option<i32>,
    }

    /// The fields that every reply about input has.
    pub struct Sent {
        /// The method that was called.
        op: String,
        /// How many events were sent.
        events: u32,
        /// How long that took.
        duration_ms: u64,
        /// For older clients. This daemon never truncates: it refuses beforehand what it could not finish.
        truncated: bool = false,
    }

    /// Types text.
    pub struct Type {
        /// Up to 512 characters of the Amiga's character set. A line end is the Return key.
        text: String,
        /// system finds each character in the Amiga's keymap; us presses the keys of a US keyboard.
        keymap: Keymap = Keymap::SYSTEM,
        /// The pause after each event, up to 1000 ms. Default: 25.
        delay_ms: Option<u32> = None,
        /// Skip characters that the keymap lacks. Otherwise they make the whole call fail.
        skip_unmapped: bool = false,
        /// Fail unless this window is active. Give its reference or its whole title.
        window: Option<String> = None,
    }

    /// Text that was typed.
    pub struct Typed {
        /// The events.
        sent: Inline<Sent>,
        /// Characters in the text.
        text_len: u32,
        /// How many characters were typed.
        chars_mapped: u32,
        /// The characters that were skipped, as U+XXXX.
        unmapped: Vec<String>,
        /// The keymap that was used: keymap.library or us-fallback.
        keymap: String,
        /// The SHA-256 of the text in UTF-8.
        text_sha256: String,
    }

    /// Presses a key.
    pub struct Key {
        /// Up to 8 keys to press together; all but the last must be modifiers. Names: shift, ctrl, alt, lamiga, ramiga,
        /// return, esc, tab, space, backspace, del, help, up, down, left, right, home, end, pageup, pagedown, f1 to
        /// f12, kp0, or a character.
        keys: Option<Vec<String>> = None,
        /// The keys as one string, such as ramiga+q, instead of `keys`.
        chord: Option<String> = None,
        /// The pause after each event, up to 1000 ms. Default: 15.
        delay_ms: Option<u32> = None,
        /// Must be true for ctrl with both Amiga keys or both Alt keys, which restart the machine.
        confirm_reset: bool = false,
        /// Fail unless this window is active. Give its reference or its whole title.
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
        /// The x of the destination on the front screen. Needs y.
        x: Option<i32> = None,
        /// The y of the destination on the front screen. Needs x.
        y: Option<i32> = None,
        /// A distance to the right, within 4096, instead of x and y.
        dx: Option<i32> = None,
        /// A distance down, within 4096, instead of x and y.
        dy: Option<i32> = None,
        /// delta checks the position and corrects it with relative moves; raw only sends it, on a public screen.
        absolute_mode: AbsoluteMode = AbsoluteMode::DELTA,
        /// How many steps the move takes, up to 64.
        steps: u32 = 1,
        /// The pause after each event, up to 1000 ms. Default: 10.
        delay_ms: Option<u32> = None,
    }

    /// Clicks a mouse button.
    pub struct Click {
        /// Which button.
        button: Button = Button::LEFT,
        /// How many clicks, up to 8.
        count: u32 = 1,
        /// The x to click at, on the front screen or in `window`. Without a position, ref or label, the click is at the
        /// pointer.
        x: Option<i32> = None,
        /// The y to click at, on the front screen or in `window`. Needs x.
        y: Option<i32> = None,
        /// The pause after each event, up to 1000 ms. Default: 50.
        delay_ms: Option<u32> = None,
        /// A gadget's reference from wb_snapshot. A window's reference clicks its drag bar, which activates it.
        r#ref: Option<String> = None,
        /// A gadget's label, or the kind of a border gadget, such as close.
        label: Option<String> = None,
        /// The window that `label`, or x and y, refer to: its reference or its whole title.
        window: Option<String> = None,
        /// The scale of the screenshot in which x and y were measured.
        scale: u32 = 1,
        /// That screenshot's `left`. With `top`, x and y count from this corner, and `window` only checks where the
        /// click lands.
        left: Option<i32> = None,
        /// That screenshot's `top`. Needs `left`.
        top: Option<i32> = None,
    }

    /// Drags with a mouse button held.
    pub struct Drag {
        /// The x of the start, on the front screen.
        from_x: i32,
        /// The y of the start.
        from_y: i32,
        /// The x of the end.
        to_x: i32,
        /// The y of the end.
        to_y: i32,
        /// Which button.
        button: Button = Button::LEFT,
        /// How many steps the move takes, up to 64.
        steps: u32 = 16,
        /// The pause after each event, up to 1000 ms. Default: 10.
        delay_ms: Option<u32> = None,
    }

    /// Turns the wheel.
    pub struct Scroll {
        /// How many notches, up to 32.
        clicks: u32 = 1,
        /// Which way.
        direction: Direction = Direction::DOWN,
        /// The pause after each event, up to 1000 ms. Default: 10.
        delay_ms: Option<u32> = None,
        /// The kind of wheel events. newmouse fails with not_capable, since AmigaOS 4 ignores those.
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
        /// How many times it was clicked.
        count: Option<u32>,
        /// The direction in which the wheel turned.
        direction: Option<Direction>,
        /// How many notches the wheel turned.
        clicks: Option<u32>,
        /// The pointer's x afterwards.
        x: Option<i32>,
        /// The pointer's y afterwards.
        y: Option<i32>,
    }

    /// Picks a menu item.
    pub struct Menu {
        /// The item: its reference from wb_snapshot, its path as in Project/Open, or its label if that is unique.
        item: String,
        /// The menu's window: its reference or its whole title. Default: the active one.
        window: Option<String> = None,
        /// The pause after each event, up to 1000 ms. Default: 50.
        delay_ms: Option<u32> = None,
    }

    /// An item that was picked.
    pub struct Picked {
        /// The events.
        sent: Inline<Sent>,
        /// The item's path of labels.
        item: String,
        /// Its window's title.
        window: String,
        /// Whether its shortcut was pressed, because picking it with the mouse failed.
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
