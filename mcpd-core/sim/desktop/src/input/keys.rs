//! Key events: menu shortcuts, and typing into a string gadget. The reset key combination does nothing here, since only
//! the real keyboard can reset the machine.

use amiga_model::from_latin1;
use serde_json::json;

use crate::flags::*;
use crate::{DesktopModel, Gadget, Id, Stroke};

impl DesktopModel {
    /// Handles a key press or release. `previous` holds the two earlier presses, which may be dead keys.
    pub(super) fn key(&mut self, code: u16, qualifier: u16, previous: [Stroke; 2]) {
        let Ok(key) = u8::try_from(code & !IECODE_UP_PREFIX) else { return };
        let mut entry = json!({"event": "key_up", "code": key, "qualifier": qualifier, "window": self.active_title()});
        if code & IECODE_UP_PREFIX != 0 {
            self.input.keys.remove(&key);
            self.log_with_held(entry);
            return;
        }

        self.input.keys.insert(key);
        let character = self.keymap().character(Stroke { code: key, qualifier: qualifier as u8 }, previous);
        entry["event"] = "key_down".into();
        entry["character"] = json!(character.map(char::from));
        self.log_with_held(entry);

        if qualifier & (IEQUALIFIER_LCOMMAND | IEQUALIFIER_RCOMMAND) == 0 {
            self.type_key(key, character);
        } else if let Some(character) = character
            && qualifier & IEQUALIFIER_RCOMMAND != 0
            && self.input.keys.contains(&RAWKEY_RCOMMAND)
        {
            self.shortcut(character);
        }
    }

    /// Activates a string gadget, with the cursor at the end of its text.
    pub(super) fn start_typing(&mut self, window: Id, id: Id) {
        self.input.typing = Some((window, id));
        if let Some(gadget) = self.gadget_mut(window, id) {
            gadget.select(true);
            gadget.cursor = gadget.text.len();
        }
    }

    pub(crate) fn stop_typing(&mut self) {
        let Some((window, id)) = self.input.typing.take() else { return };
        if let Some(gadget) = self.gadget_mut(window, id) {
            gadget.select(false);
        }
    }

    /// Passes a key to the active string gadget, if there is one. Return ends the typing.
    fn type_key(&mut self, key: u8, character: Option<u8>) {
        let Some((window, id)) = self.input.typing else { return };
        if character == Some(b'\r') {
            self.stop_typing();
            self.gadget_up(window, id);
            return;
        }
        let Some(gadget) = self.gadget_mut(window, id) else { return };
        let length = gadget.text.len();
        edit(gadget, key, character);
        if gadget.text.len() != length {
            let (label, text) = (from_latin1(&gadget.label), from_latin1(&gadget.text));
            self.log.write(json!({"event": "string", "window": self.title_of(window), "label": label, "text": text}));
        }
    }
}

/// Applies one key to the text and the cursor of a string gadget.
fn edit(Gadget { text, cursor, max_chars, .. }: &mut Gadget, key: u8, character: Option<u8>) {
    match (key, character) {
        (RAWKEY_CRSRLEFT, _) => *cursor = cursor.saturating_sub(1),
        (RAWKEY_CRSRRIGHT, _) => *cursor = text.len().min(*cursor + 1),
        (RAWKEY_BACKSPACE, _) if *cursor > 0 => {
            *cursor -= 1;
            text.remove(*cursor);
        }
        (RAWKEY_DEL, _) if *cursor < text.len() => {
            text.remove(*cursor);
        }
        (_, Some(character)) if !char::from(character).is_control() && text.len() + 1 < *max_chars => {
            text.insert(*cursor, character);
            *cursor += 1;
        }
        _ => {}
    }
}
