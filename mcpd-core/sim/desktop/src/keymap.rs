//! Keymaps: from key positions to characters, and back.

use serde::Deserialize;

use crate::flags::*;

/// A key position and the low byte of its qualifier, as `MapANSI` pairs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stroke {
    /// The raw code.
    pub code: u8,
    /// The modifiers.
    pub qualifier: u8,
}

impl Stroke {
    /// The value for an unused previous-key field. Zero will not do, since it is a real key.
    pub const NONE: Self = Self { code: 0x80, qualifier: 0 };
}

/// A keyboard layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keymap {
    /// ASCII only.
    #[default]
    Us,
    /// German, with dead keys.
    De,
}

/// A row of keys: the code of the first, and their characters plain, with shift and with alt. A space means no
/// character, and a combining accent means a dead key.
type KeyRow = (u8, [&'static str; 3]);

const US: [KeyRow; 4] = [
    (0x00, ["`1234567890-=\\", "~!@#$%^&*()_+|", ""]),
    (0x10, ["qwertyuiop[]", "QWERTYUIOP{}", ""]),
    (0x20, ["asdfghjkl;'", "ASDFGHJKL:\"", ""]),
    (0x31, ["zxcvbnm,./", "ZXCVBNM<>?", ""]),
];

const DE: [KeyRow; 4] = [
    (0x00, ["\u{302}1234567890ß\u{301}", "°!\"§$%&/()=?\u{300}", "  ²³   {[]}\\"]),
    (0x10, ["qwertzuiopü+", "QWERTZUIOPÜ*", "@          \u{303}"]),
    (0x20, ["asdfghjklöä#", "ASDFGHJKLÖÄ'", ""]),
    (0x30, ["<yxcvbnm,.-", ">YXCVBNM;:_", "|      µ"]),
];

/// The rows of the numeric keypad: the code of the first key, and their characters.
const KEYPAD: [(u8, &str); 7] =
    [(0x0F, "0"), (0x1D, "123"), (0x2D, "456"), (0x3C, ".789"), (0x4A, "-"), (0x5A, "()/*+"), (RAWKEY_ENTER, "\r")];

/// The keys that give the same character in every layout and with any modifier.
const CONTROLS: [(u8, char); 6] = [
    (RAWKEY_SPACE, ' '),
    (RAWKEY_BACKSPACE, '\x08'),
    (RAWKEY_TAB, '\t'),
    (RAWKEY_RETURN, '\r'),
    (RAWKEY_ESC, '\x1B'),
    (RAWKEY_DEL, '\x7F'),
];

/// The dead keys pressed, the keys that may follow, and what each then gives. The diaeresis takes two dead keys, so
/// that the second previous-key field matters.
const ACCENTS: [(&str, &str, &str); 5] = [
    ("\u{300}", " aeiouAEIOU", "`àèìòùÀÈÌÒÙ"),
    ("\u{301}", " aeiouyAEIOUY", "´áéíóúýÁÉÍÓÚÝ"),
    ("\u{302}", " aeiouAEIOU", "^âêîôûÂÊÎÔÛ"),
    ("\u{303}", " anoANO", "~ãñõÃÑÕ"),
    ("\u{301}\u{301}", " aeiouyAEIOU", "¨äëïöüÿÄËÏÖÜ"),
];

impl Keymap {
    /// The key strokes that type `character`, as `MapANSI` gives them: up to two dead keys, then the key. The list is
    /// empty if the character cannot be typed. No key gives a line feed, so that is typed as Ctrl-J.
    pub fn strokes(self, character: u8) -> Vec<Stroke> {
        let wanted = char::from(character);
        if let Some(stroke) = self.stroke_for(wanted) {
            return vec![stroke];
        }
        let with_dead_keys = ACCENTS.iter().find_map(|(dead, plain, accented)| {
            let base = translate(wanted, accented, plain)?;
            dead.chars().chain([base]).map(|symbol| self.stroke_for(symbol)).collect()
        });
        with_dead_keys.unwrap_or_default()
    }

    /// The character that a key gives, after the keys in an event's previous-key fields (the latest first).
    pub fn character(self, stroke: Stroke, previous: [Stroke; 2]) -> Option<u8> {
        let symbol = self.symbol(stroke)?;
        // Combining accents are the only symbols outside Latin-1.
        let dead_key = |stroke: &Stroke| self.symbol(*stroke).filter(|symbol| u8::try_from(*symbol).is_err());
        let mut dead: Vec<char> = previous.iter().map_while(dead_key).collect();
        dead.reverse();
        let accent = ACCENTS.iter().find(|(keys, ..)| keys.chars().eq(dead.iter().copied()));
        let combined = accent.and_then(|(_, plain, accented)| translate(symbol, plain, accented));
        u8::try_from(combined.unwrap_or(symbol)).ok()
    }

    /// The single stroke, outside the keypad, that gives `symbol`.
    fn stroke_for(self, symbol: char) -> Option<Stroke> {
        let on_keypad = |code| keypad(code).is_some();
        [0, IEQUALIFIER_LSHIFT, IEQUALIFIER_LALT, IEQUALIFIER_CONTROL]
            .into_iter()
            .flat_map(|qualifier| (0..=RAWKEY_DEL).map(move |code| Stroke { code, qualifier: qualifier as u8 }))
            .find(|stroke| !on_keypad(stroke.code) && self.symbol(*stroke) == Some(symbol))
    }

    /// The character or dead key that a stroke gives by itself.
    fn symbol(self, Stroke { code, qualifier }: Stroke) -> Option<char> {
        let control = CONTROLS.iter().find(|(key, _)| *key == code).map(|(_, symbol)| *symbol);
        if let Some(symbol) = control.or(keypad(code)) {
            return Some(symbol);
        }

        let held = |bits| u16::from(qualifier) & bits != 0;
        let rows = if self == Self::Us { &US } else { &DE };
        let (first, layers) = rows.iter().rfind(|(first, _)| *first <= code)?;
        let [plain_layer, shift_layer, alt_layer] = *layers;
        let in_layer = |layer: &str| layer.chars().nth(usize::from(code - first)).filter(|symbol| *symbol != ' ');
        let plain = in_layer(plain_layer)?;
        if held(IEQUALIFIER_CONTROL) {
            plain.is_ascii_lowercase().then_some(char::from(plain as u8 & 0x1F))
        } else if held(IEQUALIFIER_LALT | IEQUALIFIER_RALT) {
            in_layer(alt_layer)
        } else if held(IEQUALIFIER_LSHIFT | IEQUALIFIER_RSHIFT) {
            in_layer(shift_layer)
        } else if held(IEQUALIFIER_CAPSLOCK) {
            in_layer(shift_layer).filter(|shifted| shifted.is_uppercase()).or(Some(plain))
        } else {
            Some(plain)
        }
    }
}

fn keypad(code: u8) -> Option<char> {
    KEYPAD.iter().find_map(|(first, keys)| keys.chars().nth(code.checked_sub(*first)?.into()))
}

/// Finds `symbol` in `from`, and returns the character at the same position in `to`.
fn translate(symbol: char, from: &str, to: &str) -> Option<char> {
    from.chars().zip(to.chars()).find(|(from, _)| *from == symbol).map(|(_, to)| to)
}

#[cfg(test)]
mod tests {
    use super::*;

    const E_ACUTE: u8 = 0xE9;
    const A_CIRCUMFLEX: u8 = 0xE2;

    fn typed(keymap: Keymap, character: u8, unused: Stroke) -> Option<u8> {
        let mut strokes = keymap.strokes(character).into_iter().rev();
        keymap.character(strokes.next()?, [(); 2].map(|()| strokes.next().unwrap_or(unused)))
    }

    #[test]
    fn what_is_mapped_types_the_same_character() {
        let accented = "äöüÄÖÜßáéíóúàèìòùâêîôûÁÈÎñõëïÿ".chars().map(|it| it as u8);
        for character in (b' '..=b'~').chain(*b"\r\n\t") {
            assert_eq!(typed(Keymap::Us, character, Stroke::NONE), Some(character));
        }
        for character in (b' '..=b'~').chain(accented) {
            assert_eq!(typed(Keymap::De, character, Stroke::NONE), Some(character));
        }
    }

    #[test]
    fn layouts_differ() {
        assert_eq!(Keymap::Us.strokes(b'y'), [Stroke { code: 0x15, qualifier: 0 }]);
        assert_eq!(Keymap::De.strokes(b'z'), Keymap::Us.strokes(b'y'));
        assert_eq!(['é', 'ë'].map(|it| Keymap::De.strokes(it as u8).len()), [2, 3]);
        assert_eq!(Keymap::Us.strokes(E_ACUTE), []);
    }

    #[test]
    fn zero_in_an_unused_field_is_a_dead_key() {
        let zero = Stroke { code: 0, qualifier: 0 };
        assert_eq!(typed(Keymap::De, E_ACUTE, zero), Some(b'e'));
        assert_eq!(Keymap::De.character(Keymap::De.strokes(b'a')[0], [zero, Stroke::NONE]), Some(A_CIRCUMFLEX));
    }
}
