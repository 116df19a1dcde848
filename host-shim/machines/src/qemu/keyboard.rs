//! Translating key names and text into QEMU's key codes, for an American keyboard.

use protocol::{Error, Result};
use qapi::Enum;
use qapi::qmp::QKeyCode;

const MAX_KEYS_AT_ONCE: usize = 8;
/// Each key's name, and what it types without and with shift.
const SYMBOL_KEYS: &[(&str, char, char)] = &[
    ("1", '1', '!'),
    ("2", '2', '@'),
    ("3", '3', '#'),
    ("4", '4', '$'),
    ("5", '5', '%'),
    ("6", '6', '^'),
    ("7", '7', '&'),
    ("8", '8', '*'),
    ("9", '9', '('),
    ("0", '0', ')'),
    ("minus", '-', '_'),
    ("equal", '=', '+'),
    ("bracket_left", '[', '{'),
    ("bracket_right", ']', '}'),
    ("semicolon", ';', ':'),
    ("apostrophe", '\'', '"'),
    ("grave_accent", '`', '~'),
    ("backslash", '\\', '|'),
    ("comma", ',', '<'),
    ("dot", '.', '>'),
    ("slash", '/', '?'),
    ("spc", ' ', ' '),
    ("tab", '\t', '\t'),
    ("ret", '\n', '\n'),
];
/// Each alias, and QEMU's name for that key.
const ALIASES: &[(&str, &str)] = &[
    ("enter", "ret"),
    ("return", "ret"),
    ("space", "spc"),
    ("escape", "esc"),
    ("del", "delete"),
    ("control", "ctrl"),
    ("lamiga", "meta_l"),
    ("ramiga", "meta_r"),
];

/// Keys that are down together.
pub type Chord = Vec<QKeyCode>;

/// Parses a key combination such as `ctrl+alt+delete`.
pub fn chord(text: &str) -> Result<Chord> {
    let key = |name: &str| {
        let name = name.trim().to_ascii_lowercase();
        let qemu_name = match ALIASES.iter().find(|(alias, _)| *alias == name) {
            Some((_, qemu_name)) => qemu_name,
            None => name.as_str(),
        };
        QKeyCode::from_name(qemu_name).ok_or_else(|| {
            let meant = fleet_client::nearest(&name, QKeyCode::NAMES.iter().copied());
            let hint = meant.map_or(String::new(), |meant| format!("Did you mean {meant}? "));
            Error::invalid("keys", format!("There is no key {name:?}"))
                .hint(hint + "Keys have QEMU's names, such as a, f1, ret, esc, spc, up and ctrl; + joins them")
        })
    };
    match text.split('+').map(key).collect::<Result<Chord>>()? {
        keys if keys.len() <= MAX_KEYS_AT_ONCE => Ok(keys),
        _ => Err(Error::invalid("keys", format!("At most {MAX_KEYS_AT_ONCE} keys can be down together"))),
    }
}

/// Whether these keys restart an Amiga: Ctrl with both Amiga keys, both Alt keys, or Alt and Delete.
pub fn is_reset(chord: &Chord) -> bool {
    use QKeyCode::{alt, alt_r, ctrl, ctrl_r, delete, meta_l, meta_r};

    let has = |key| chord.contains(&key);
    let pairs = [[meta_l, meta_r], [alt, alt_r], [alt, delete], [alt_r, delete]];
    (has(ctrl) || has(ctrl_r)) && pairs.into_iter().any(|[first, second]| has(first) && has(second))
}

/// The chords that type a text.
pub fn typing(text: &str) -> Result<Vec<Chord>> {
    let keys = |character: char| match SYMBOL_KEYS
        .iter()
        .find(|(_, plain, shifted)| [*plain, *shifted].contains(&character))
    {
        Some((name, plain, _)) if *plain == character => chord(name),
        Some((name, ..)) => chord(&format!("shift+{name}")),
        None if character.is_ascii_lowercase() => chord(&character.to_string()),
        None if character.is_ascii_uppercase() => chord(&format!("shift+{character}")),
        None => Err(Error::invalid("text", format!("An American keyboard has no {character:?}, so nothing was typed"))
            .hint("Press its keys with qemu_key, or use input_type once the daemon is up")),
    };
    text.replace("\r\n", "\n").replace('\r', "\n").chars().map(keys).collect()
}
