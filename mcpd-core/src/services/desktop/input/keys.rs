//! Raw key codes by name, and the keys of a US keyboard.

use core::ops::RangeInclusive;

use crate::base::facts::*;
use crate::platform::{ResetKind, Stroke};

/// The codes of the modifier keys. Their qualifier bits are in the same order.
pub const MODIFIERS: RangeInclusive<u8> = RAWKEY_LSHIFT..=RAWKEY_RCOMMAND;

/// Each key's names, separated by spaces, and its code.
const NAMED: &[(&str, u8)] = &[
    ("shift lshift", RAWKEY_LSHIFT),
    ("rshift", RAWKEY_RSHIFT),
    ("capslock", RAWKEY_CAPSLOCK),
    ("ctrl control", RAWKEY_LCTRL),
    ("alt lalt", RAWKEY_LALT),
    ("ralt", RAWKEY_RALT),
    ("amiga lamiga lcommand", RAWKEY_LCOMMAND),
    ("ramiga rcommand", RAWKEY_RCOMMAND),
    ("space", RAWKEY_SPACE),
    ("backspace", RAWKEY_BACKSPACE),
    ("tab", RAWKEY_TAB),
    ("return enter", RAWKEY_RETURN),
    ("esc escape", RAWKEY_ESC),
    ("del delete", RAWKEY_DEL),
    ("insert", RAWKEY_INSERT),
    ("help", RAWKEY_HELP),
    ("up", RAWKEY_CRSRUP),
    ("down", RAWKEY_CRSRDOWN),
    ("right", RAWKEY_CRSRRIGHT),
    ("left", RAWKEY_CRSRLEFT),
    ("home", RAWKEY_HOME),
    ("end", RAWKEY_END),
    ("pageup", RAWKEY_PAGEUP),
    ("pagedown", RAWKEY_PAGEDOWN),
    ("f11", RAWKEY_F11),
    ("f12", RAWKEY_F12),
];

const KEYPAD: &[(&str, u8)] = &[
    ("kp0", 0x0f),
    ("kp1", 0x1d),
    ("kp2", 0x1e),
    ("kp3", 0x1f),
    ("kp4", 0x2d),
    ("kp5", 0x2e),
    ("kp6", 0x2f),
    ("kp7", 0x3d),
    ("kp8", 0x3e),
    ("kp9", 0x3f),
    ("kpdot", 0x3c),
    ("kpenter", RAWKEY_ENTER),
    ("kpminus", 0x4a),
    ("kplparen", 0x5a),
    ("kprparen", 0x5b),
    ("kpdiv", 0x5c),
    ("kpmul", 0x5d),
    ("kpplus", 0x5e),
];

/// The first code of each row, and its characters without and with shift.
const US_ROWS: [(u8, &[u8], &[u8]); 5] = [
    (0x00, b"`1234567890-=\\", b"~!@#$%^&*()_+|"),
    (0x10, b"qwertyuiop[]", b"QWERTYUIOP{}"),
    (0x20, b"asdfghjkl;'", b"ASDFGHJKL:\""),
    (0x31, b"zxcvbnm,./", b"ZXCVBNM<>?"),
    (RAWKEY_SPACE, b" ", b""),
];

pub fn qualifier_of(modifier: u8) -> u16 {
    IEQUALIFIER_LSHIFT << (modifier - RAWKEY_LSHIFT)
}

pub fn is_on_keypad(code: u8) -> bool {
    KEYPAD.iter().any(|(_, known)| *known == code)
}

/// The code of the key with this name, in any letter case.
pub fn named(name: &str) -> Option<u8> {
    let has_name = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    if let Some((_, code)) = NAMED.iter().chain(KEYPAD).find(|(names, _)| has_name(names)) {
        return Some(*code);
    }
    // F1 to F10 have consecutive codes.
    let number: u8 = name.strip_prefix(['f', 'F'])?.parse().ok()?;
    (1..=10).contains(&number).then(|| RAWKEY_F1 + number - 1)
}

/// The keystroke for a character on a US keyboard.
pub fn on_us_keyboard(character: u8) -> Option<Stroke> {
    US_ROWS.iter().find_map(|&(first, plain, shifted)| {
        let find = |row: &[u8], qualifiers| {
            let column = row.iter().position(|key| *key == character)?;
            Some((first + column as u8, qualifiers))
        };
        find(plain, 0).or_else(|| find(shifted, IEQUALIFIER_LSHIFT as u8))
    })
}

/// The reset that pressing these keys together would cause, if any.
pub fn reset_of(codes: &[u8]) -> Option<ResetKind> {
    let has = |chord: [u8; 3]| chord.iter().all(|code| codes.contains(code));
    if has([RAWKEY_LCTRL, RAWKEY_LALT, RAWKEY_RALT]) {
        Some(ResetKind::Hard)
    } else {
        has([RAWKEY_LCTRL, RAWKEY_LCOMMAND, RAWKEY_RCOMMAND]).then_some(ResetKind::Soft)
    }
}
